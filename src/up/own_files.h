/* Decides which of a project's dodai.yaml and dodai.lock a run writes, and what each may replace.
 * `current` is the generation whose copies tell what dodai wrote itself, or NULL. */
#pragma once

#include "base/user_file.h"
#include "up/inputs.h"

/* A spec from another file replaces dodai.yaml only if nobody has had a hand in that. */
bool spec_is_to_be_saved(Arena *arena, const Inputs *inputs, const Generation *current);
/* Returns those of the two that this run has changed, and adds their names to `written`. One that
 * it has not is left to whoever edits it meanwhile. `spec` is NULL if it is not to be saved. */
UserFiles own_files_changed(Context *ctx, const Inputs *inputs, const Generation *current,
                            UserFile *spec, UserFile *lock, Strings *written);
/* Returns the text of such a file or of a generation's copy, or NULL. */
const char *own_file_text(Arena *arena, const char *path);
