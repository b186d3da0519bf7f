/* The files in which a project says what it needs and where that comes from. */
#pragma once

#include "spec/spec_file.h"

/* Returns those in a directory that spec_read() reads, with the most authoritative first. */
Strings project_files_find(Arena *arena, const char *directory);
/* Reads one of them as a complete spec, whose packages are those of all its targets. */
bool project_file_read(Context *ctx, const Catalog *catalog, const char *path, Spec *spec);
/* Returns the files in the current directory that a new project could follow, with the best first.
 */
Strings project_files_to_follow(Arena *arena);
