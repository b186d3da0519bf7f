/* Gives a new environment the bytecode of each module that is the same in an earlier one, whichever
 * installer it is from. A failure only leaves a module to be compiled again. */
#pragma once

void bytecode_carry_over(const char *old_env, const char *env);
