/* Takes the secrets out of the files that say what a project needs, before they leave the machine.
 */
#pragma once

#include "base/text.h"

/* Returns the text without the passwords and tokens in its addresses. In a YAML file, a secret
 * under `env` or conda's `variables` keeps its line, with a variable in its place. */
const char *spec_text_redact(Arena *arena, const char *path, const char *text);
