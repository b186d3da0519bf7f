#include "base/secret.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/variable.h"

enum {
    MIN_SECRET_LENGTH = 4,
    MAX_WORD_LENGTH = 8, /* a shorter value would be found all over an ordinary text */
};

const char *secrets_expand(const Context *ctx, const char *text)
{
    Arena *arena = ctx->arena;
    Buffer filled = {arena};
    for (const char *mark; (mark = strstr(text, SCHEME_END));) {
        const char *authority = mark + strlen(SCHEME_END),
                   *login = text_or(address_login(arena, text), "");
        buffer_add(&filled,
                   variables_expand(ctx, text_copy(arena, text, (size_t)(authority - text))));
        buffer_add(&filled, login_escape(arena, variables_expand(ctx, login)));
        text = authority + strlen(login);
    }
    buffer_add(&filled, variables_expand(ctx, text));
    return buffer_text(&filled);
}

bool text_has_secret(Arena *arena, const char *text)
{
    return strstr(text, "${") || !text_equal(text, secrets_hide(arena, text));
}

/* A key in base64 may start with a slash too. */
static bool looks_like_path(const char *value)
{
    enum {
        MIN_DIRECTORY_LENGTH = 3
    };
    if (*value != '/')
        return false;
    size_t top = strspn(value + 1, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return strchr(value, '.') || (top >= MIN_DIRECTORY_LENGTH && value[1 + top] == '/') ||
           path_exists(value);
}

bool variable_is_secret(Arena *arena, Pair variable)
{
    const char *value = text_or(variable.value, "");
    return (name_suggests_secret(arena, variable.key) && strlen(value) >= MIN_SECRET_LENGTH &&
            !looks_like_path(value) && !strstr(value, "${")) ||
           !text_equal(value, secrets_hide(arena, value));
}

/* In a spec's `env`, `PAD_TOKEN: <pad>` and `SORT_KEY: name` are not secrets. */
static bool setting_is_secret(Arena *arena, Pair setting)
{
    const char *value = text_or(setting.value, "");
    bool is_word =
        strlen(value) <= MAX_WORD_LENGTH && !value[strspn(value, "abcdefghijklmnopqrstuvwxyz")];
    bool is_plain = patterns_match(STRINGS("*token", "*key"), text_lower(arena, setting.key)) &&
                    (is_word || (strchr("<[", *value) && !strstr(value, "://")));
    return !is_plain && variable_is_secret(arena, setting);
}

const char *setting_redact(Arena *arena, Pair setting)
{
    Buffer public = {arena};
    const char *text = setting.value;
    for (Reference found; reference_find(arena, text, &found); text = found.end) {
        bool is_secret = setting_is_secret(arena, (Pair){found.name, found.fallback}) ||
                         setting_is_secret(arena, (Pair){setting.key, found.fallback});
        buffer_append(&public, text, (size_t)((is_secret ? found.start : found.end) - text));
        if (is_secret)
            buffer_format(&public, "${%s}", found.name);
    }
    buffer_add(&public, text);
    setting.value = buffer_text(&public);
    return setting_is_secret(arena, setting) ? text_format(arena, "${%s}", setting.key)
                                             : setting.value;
}

void secret_settings_register(Context *ctx, Pairs env)
{
    array_each (setting, env)
        if (!text_equal(setting_redact(ctx->arena, *setting), setting->value))
            array_push(ctx->arena, &ctx->secret_settings,
                       (Pair){setting->key, variables_expand(ctx, setting->value)});
}

static int longer_first(const void *left, const void *right)
{
    size_t first = strlen(((const Pair *)left)->value),
           second = strlen(((const Pair *)right)->value);
    return (first < second) - (first > second);
}

static const char *values_replace(const Context *ctx, const char *text, bool by_looks_too)
{
    Arena *arena = ctx->arena;
    Pairs secrets = {0};
    array_each (variable, ctx->environment) {
        const char *value = text_or(variable->value, "");
        if (strlen(value) < MIN_SECRET_LENGTH)
            continue;
        /* A directory such as ${HOME} is no secret, and paths must stay readable. */
        if (strings_contain(ctx->secrets, variable->key)
                ? !(*value == '/' && path_exists(value))
                : by_looks_too && !strstr(value, SCHEME_END) &&
                      variable_is_secret(arena, *variable))
            array_push(arena, &secrets, *variable);
    }
    array_each (setting, ctx->secret_settings)
        if (by_looks_too && strlen(setting->value) >= MIN_SECRET_LENGTH)
            array_push(arena, &secrets, *setting);
    /* One secret may be part of another. */
    if (secrets.count)
        qsort(secrets.items, secrets.count, sizeof(Pair), longer_first);
    array_each (secret, secrets) {
        const char *reference = text_format(arena, "${%s}", secret->key);
        Strings forms = STRINGS(secret->value, login_escape(arena, secret->value),
                                logins_remove(arena, secret->value));
        array_each (form, forms)
            if (strstr(text, *form) && !strstr(reference, *form))
                text = text_replace(arena, text, *form, reference);
    }
    return text;
}

const char *secrets_unexpand(const Context *ctx, const char *text)
{
    return values_replace(ctx, text, false);
}

const char *secrets_mask(const Context *ctx, const char *text)
{
    return secrets_hide(ctx->arena, values_replace(ctx, text, true));
}
