/* Keeps a command from starting a Python outside the environment. */
#pragma once

#include "base/context.h"

/* Fails if running the `arguments` through the context's PATH would start a Python from outside the
 * environment, or would skip a broken program of the environment. It sees through programs such as
 * `env` and `timeout`, and through `sh -c`. A program that is given by its path is the user's
 * choice. */
bool env_program_check(Context *ctx, const char *env, Strings arguments);
/* Returns the name of each of the environment's own programs that matches the pattern and would
 * start another Python, with that Python. */
Pairs env_stray_programs(const Context *ctx, const char *env, const char *pattern);

/* Holds the environment's interpreter, if `python` or `python3` beside that is another one. */
#define INTERPRETER_VARIABLE "DODAI_INTERPRETER"
