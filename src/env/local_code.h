/* A package that comes from a directory or a repository may hold other code on each host, under
 * one version. */
#pragma once

#include "base/text.h"

/* Returns a short digest of the Python files of each such package, by its name. It leaves out the
 * files in which builds record themselves. */
Pairs env_local_code(Arena *arena, const char *env);
