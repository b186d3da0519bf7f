#include "base/address.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/variable.h"

#define BLANKS " \t\r\n"
#define ADDRESS_END BLANKS "\"'`<>"

bool name_suggests_secret(Arena *arena, const char *name)
{
    Strings words = text_split(arena, text_lower(arena, name), "-_.");
    return words.count &&
           patterns_match(STRINGS("*token", "*secret", "*password", "*passwd", "pass", "passphrase",
                                  "key", "apikey", "credential", "credentials", "signature", "sig",
                                  "pat"),
                          *array_last(words));
}

const char *address_variable_path_end(const char *text)
{
    const char *mark = strstr(text, SCHEME_END), *scheme = mark;
    if (!mark)
        return NULL;
    while (scheme > text && (isalpha((unsigned char)scheme[-1]) || scheme[-1] == '+'))
        scheme--;
    const char *authority = mark + strlen(SCHEME_END);
    if (text_after(text_or(text_after(scheme, "git+"), scheme), "file://${"))
        return strchr(authority, '}');
    size_t length = strcspn(authority, "/#" ADDRESS_END);
    const char *at = memrchr(authority, '@', length);
    /* A repository has a path, so what has none after its `@` is no host. */
    return text_after(scheme, "git+") && authority[length] != '/' && at && at[-1] == '}' &&
                   at[1] != '$'
               ? at - 1
               : NULL;
}

/* Returns how far into its `authority` the login of the text's first address may reach. */
static size_t login_limit(const char *text, const char *authority)
{
    const char *end = address_variable_path_end(text);
    return end ? (size_t)(end - authority) : strcspn(authority, "/\"`" BLANKS);
}

/* Returns the `@` after the login that `authority` starts with, or NULL. */
static const char *login_end(const char *text, const char *authority)
{
    size_t length = login_limit(text, authority);
    const char *at = memrchr(authority, '@', length), *colon = memchr(authority, ':', length);
    /* ssh://git@host names an account that everyone shares. */
    if (at || !colon || *authority == '[')
        return text_after(authority, "git@") ? NULL : at;
    /* What follows the colon is no port, so it is a password with a raw `/` or quote in it. */
    size_t digits = strspn(colon + 1, "0123456789");
    if (text_after(colon + 1, "${") || (digits && !isalnum((unsigned char)colon[1 + digits])))
        return NULL;
    return memchr(colon, '@', strcspn(colon, BLANKS));
}

const char *address_login(Arena *arena, const char *address)
{
    const char *mark = strstr(address, SCHEME_END);
    const char *authority = mark ? mark + strlen(SCHEME_END) : NULL,
               *at = mark ? login_end(address, authority) : NULL;
    return at ? text_copy(arena, authority, (size_t)(at - authority)) : NULL;
}

const char *login_escape(Arena *arena, const char *login)
{
    Buffer escaped = {arena};
    for (; *login; login++)
        if (isalnum((unsigned char)*login) || strchr("-._~%:", *login))
            buffer_append(&escaped, login, 1);
        else
            buffer_format(&escaped, "%%%02X", (unsigned char)*login);
    return buffer_text(&escaped);
}

const char *percent_decode(Arena *arena, const char *text)
{
    Buffer decoded = {arena};
    while (*text) {
        bool is_escape = *text == '%' && isxdigit((unsigned char)text[1]) &&
                         isxdigit((unsigned char)text[2]) && !text_after(text, "%00");
        char byte = (char)(is_escape ? strtol(text_copy(arena, text + 1, 2), NULL, 16) : *text);
        buffer_append(&decoded, &byte, 1);
        text += is_escape ? strlen("%2F") : 1;
    }
    return buffer_text(&decoded);
}

/* The secret is the password, or else the user's name. */
static bool login_is_variable(const char *login)
{
    const char *password = strchr(login, ':');
    bool is_dummy = !password || strings_contain(STRINGS(":", ":x-oauth-basic"), password);
    return strstr(is_dummy ? login : password, "${") != NULL;
}

/* The default in `${TOKEN:-literal}` is a secret that is written out. */
static const char *secret_defaults_remove(Arena *arena, const char *text)
{
    Buffer out = {arena};
    for (Reference found; reference_find(arena, text, &found); text = found.end) {
        bool is_secret = !text_empty(found.fallback) && name_suggests_secret(arena, found.name);
        buffer_append(&out, text, (size_t)((is_secret ? found.start : found.end) - text));
        if (is_secret)
            buffer_format(&out, "${%s}", found.name);
    }
    buffer_add(&out, text);
    return buffer_text(&out);
}

/* If a token follows, sets its `name` and returns the length of the marker before it, or else 0. */
static size_t token_marker(Arena *arena, const char *at, bool starts_path, const char **name)
{
    enum {
        MAX_NAME_LENGTH = 64
    };
    *name = "token";
    if (starts_path && text_after(at, "/t/"))
        return strlen("/t/");
    if (*at != '?' && *at != '&')
        return 0;
    size_t length = 0;
    while (length < MAX_NAME_LENGTH && at[1 + length] && !strchr("=&?" ADDRESS_END, at[1 + length]))
        length++;
    *name = at[1 + length] == '=' ? text_copy(arena, at + 1, length) : "";
    return name_suggests_secret(arena, *name) ? length + strlen("?=") : 0;
}

typedef const char *Replacement(Arena *arena, const char *name);

/* Copies one address from its host on, and returns where it ends. */
static const char *tokens_rewrite(Buffer *out, const char *at, Replacement *replacement)
{
    const char *path = at + strcspn(at, "/" ADDRESS_END);
    while (*at && !strchr(ADDRESS_END, *at) && !text_after(at, SCHEME_END)) {
        const char *name;
        size_t marker = token_marker(out->arena, at, at == path, &name);
        size_t length =
            marker ? strcspn(at + marker, *at == '/' ? "/?)" ADDRESS_END : "&#)" ADDRESS_END) : 0;
        buffer_append(out, at, marker ? marker : 1);
        at += marker ? marker : 1;
        if (length && !memmem(at, length, "${", strlen("${"))) {
            buffer_add(out, replacement(out->arena, name));
            at += length;
        }
    }
    return at;
}

static const char *addresses_rewrite(Arena *arena, const char *text, Replacement *replacement)
{
    Buffer out = {arena};
    if (strstr(text, SCHEME_END))
        text = secret_defaults_remove(arena, text);
    for (const char *mark; (mark = strstr(text, SCHEME_END));) {
        const char *authority = mark + strlen(SCHEME_END), *login = address_login(arena, text);
        const char *host = login ? authority + strlen(login) + 1 : authority;
        buffer_append(&out, text,
                      (size_t)((login && login_is_variable(login) ? host : authority) - text));
        /* `file:///t/` is a directory. */
        text = *host == '/' ? host : tokens_rewrite(&out, host, replacement);
    }
    buffer_add(&out, text);
    return buffer_text(&out);
}

static const char *stars_for(Arena *arena, const char *name)
{
    (void)arena, (void)name;
    return "***";
}

static const char *variable_for(Arena *arena, const char *name)
{
    char *variable = text_format(arena, "DODAI_%s", name);
    for (char *at = variable; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
    return text_format(arena, "${%s}", variable);
}

const char *secrets_hide(Arena *arena, const char *text)
{
    return addresses_rewrite(arena, text, stars_for);
}

const char *secrets_replace(Arena *arena, const char *text)
{
    return addresses_rewrite(arena, text, variable_for);
}

const char *logins_remove(Arena *arena, const char *text)
{
    Buffer clean = {arena};
    for (const char *mark; (mark = strstr(text, SCHEME_END));) {
        const char *authority = mark + strlen(SCHEME_END);
        buffer_append(&clean, text, (size_t)(authority - text));
        const char *at = memrchr(authority, '@', login_limit(text, authority));
        text = at && !text_after(authority, "git@") ? at + 1 : authority;
    }
    buffer_add(&clean, text);
    return buffer_text(&clean);
}

const char *address_host(Arena *arena, const char *address)
{
    return text_between(arena, logins_remove(arena, text_or(address, "")), SCHEME_END, "/");
}
