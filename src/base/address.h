/* The parts of an address. A literal secret is recognised by its place there: the login, a
 * parameter such as `?token=`, or conda's `/t/TOKEN/`. */
#pragma once

#include "base/text.h"

#define SCHEME_END "://"

/* Returns the `user:password` of an address, or NULL. */
const char *address_login(Arena *arena, const char *address);
/* A variable may hold a path that starts right after the scheme, as in `git+file://${DIR}@v1`, so
 * that the `@` ends no login. Returns the `}` of such a variable in the first address, or NULL. */
const char *address_variable_path_end(const char *text);
/* Returns the host and port of an address, or NULL for a path. */
const char *address_host(Arena *arena, const char *address);
/* Removes the login from each address, even if it is a `${NAME}`. Locks store a digest of the
 * result, so this rule must not change. */
const char *logins_remove(Arena *arena, const char *text);
/* Decodes a URL's escapes, such as `%2F`. */
const char *percent_decode(Arena *arena, const char *text);
/* Escapes a login for a URL. A `%` stays, since pip has taught users to escape passwords
 * themselves. */
const char *login_escape(Arena *arena, const char *login);

/* Whether a parameter or a variable is named like a secret. */
bool name_suggests_secret(Arena *arena, const char *name);
/* Redacts a text for display: literal logins are removed and tokens become `***`. A `${NAME}`
 * stays. */
const char *secrets_hide(Arena *arena, const char *text);
/* Like secrets_hide(), for text that is stored or exported: a token becomes a variable such as
 * `${DODAI_TOKEN}`. */
const char *secrets_replace(Arena *arena, const char *text);
