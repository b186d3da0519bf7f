/* Passwords and tokens. A user writes one as `${NAME}`, and dodai carries it in that form up to the
 * moment when an installer is started. Literal ones are recognised by base/address.h. */
#pragma once

#include "base/address.h"
#include "base/context.h"

/* Expands each `${NAME}` for an installer, and escapes logins as a URL needs. */
const char *secrets_expand(const Context *ctx, const char *text);
/* Whether the text has a `${NAME}` or a literal secret. */
bool text_has_secret(Arena *arena, const char *text);
/* Turns the value of each of the context's `secrets` back into `${NAME}`. */
const char *secrets_unexpand(const Context *ctx, const char *text);
/* Redacts a program's output. It does what secrets_unexpand() does, also for any other variable
 * that looks like a secret and for the `secret_settings`, and then applies secrets_hide(). */
const char *secrets_mask(const Context *ctx, const char *text);
/* Adds the secrets that a spec's `env` writes out to the context's `secret_settings`. */
void secret_settings_register(Context *ctx, Pairs env);

/* Whether a variable is named like a secret, or holds an address with one. */
bool variable_is_secret(Arena *arena, Pair variable);
/* Returns the value of an entry of a spec's `env` without its secrets. One that is written out
 * becomes a variable of the entry's name, and one that is a variable's default is dropped. */
const char *setting_redact(Arena *arena, Pair setting);
