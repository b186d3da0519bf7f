#include "install/uv/errors.h"

#include <string.h>

#include "base/secret.h"
#include "catalog/index.h"
#include "install/credentials.h"
#include "install/tool.h"
#include "install/uv/indexes.h"

#define FOUND_ON "` was found on "

Strings uv_error_words(Arena *arena, const char *errors)
{
    return text_split(arena, errors, " \n`,[=<>!~");
}

bool uv_tie_page_give_up(const Workspace *workspace, const char *errors)
{
    Arena *arena = workspace->ctx->arena;
    Uv *uv = uv_state(workspace);
    const char *failed = text_between(arena, errors, "Failed to read `--find-links` URL: ", "\n");
    Destination to = uv_destination(workspace);
    UvIndexes pages = uv_tie_pages(arena, &to);
    array_each (page, pages) {
        if (!failed || !page->address || pairs_get(uv->unavailable, page->tie->name) ||
            !text_equal(logins_remove(arena, page->address), logins_remove(arena, failed)))
            continue;
        const char *why = strstr(errors, "404 Not Found") ? "" : "did not answer";
        if (denial_find(errors))
            why = text_format(arena, "answered %s", denial_find(errors));
        pairs_set(arena, &uv->unavailable, page->tie->name, why);
        return uv_config_write(workspace);
    }
    return false;
}

bool uv_tie_explain(const Workspace *workspace, const char *errors)
{
    Context *ctx = workspace->ctx;
    Strings words = uv_error_words(ctx->arena, errors);
    array_each (tie, workspace->origins) {
        if (!tie->index || !strings_contain(words, tie->name))
            continue;
        const char *why = pairs_get(uv_state(workspace)->unavailable, tie->name),
                   *address = index_mirror(ctx, workspace->indexes, tie->index);
        if (text_equal(tie->index, INDEX_NONE)) {
            /* A build from the package's own source names it too, if it fails. */
            if (!strstr(errors, "No solution found"))
                continue;
            error_set(ctx, STATUS_USAGE, "%s is needed, and would now come from a public index",
                      tie->name);
            error_add_hint(ctx,
                           "the project has it from a source of its own. Keep its line, or name "
                           "that source under "
                           "`constraints`; if the public one is the same package, write `%s: "
                           "{index: default}` there",
                           tie->name);
        } else if (why && !*why) {
            error_set_at(ctx, tie->where,
                         "unknown package `%s`: the index `%s` has none of that name", tie->name,
                         tie->index);
        } else if (why) {
            error_set(ctx, STATUS_FAILED, "the index `%s`, which has %s, %s", tie->index, tie->name,
                      why);
            strings_add(ctx->arena, &ctx->error.details,
                        secrets_hide(ctx->arena, text_or(address, "")));
            if (denial_find(why))
                error_add_hint(ctx, DENIAL_HINT);
        } else if (!address ||
                   address_check(ctx, address,
                                 text_format(ctx->arena, "the index `%s`", tie->index))) {
            continue;
        }
        return true;
    }
    return false;
}

static void machine_links_explain(const Workspace *workspace, const char *errors)
{
    Context *ctx = workspace->ctx;
    const Uv *uv = uv_state(workspace);
    Strings words = uv_error_words(ctx->arena, text_or(strstr(errors, "No solution found"), ""));
    array_each (name, words)
        if (uv->offers && map_get(uv->offers, *name) && !pairs_get(uv->copies, *name)) {
            error_add_hint(
                ctx,
                "pip's or uv's `find-links` have files of %s that no index has, so it is "
                "taken from there alone; to take it from the default index, write `%s: "
                "{index: default}` under `packages`",
                *name, *name);
            return;
        }
}

/* If an earlier index hides a version, says what to write. */
static void shadowing_explain(const Workspace *workspace, const char *errors)
{
    Context *ctx = workspace->ctx;
    const char *found = strstr(errors, FOUND_ON),
               *name = text_between(ctx->arena, errors, "there is no version of ", "=<>[ ");
    if (!found && name && index_mirror(ctx, workspace->indexes, "links"))
        error_add_hint(ctx,
                       "a name that the spec's `links` have is taken from there alone; to take it "
                       "from the default index, write `%s: {index: default}` under `packages`",
                       name);
    if (!found)
        return;
    const char *start = memrchr(errors, '`', (size_t)(found - errors));
    name = text_until(ctx->arena, start ? start + 1 : found, "`[");
    /* uv's own advice is to trust all indexes alike. */
    Strings details = {0};
    array_each (line, ctx->error.details)
        if (!strstr(*line, FOUND_ON))
            array_push(ctx->arena, &details, *line);
    ctx->error.details = details;
    error_add_hint(ctx, "%s is on %s, and a name is taken only from the first index that has it",
                   name, secrets_mask(ctx, text_between(ctx->arena, found, " on ", ", ")));
    /* A tie to `default` would not lead past a default index that is itself asked early. */
    bool is_promoted = uv_state(workspace)->promoted != NULL;
    error_add_hint(ctx,
                   "to take it from %s, write `%s: {index: %s}` under `packages`; to have the lock "
                   "follow the first index, run `dodai up --upgrade`",
                   is_promoted ? "another, which you name under `indexes`" : "the default index",
                   name, is_promoted ? "NAME" : "default");
}

/* `text` is uv's message on one line. */
static Refusal refusal_read(const Workspace *workspace, const char *text)
{
    Arena *arena = workspace->ctx->arena;
    Refusal refusal = {0};
    /* If an index has not answered, the package may only seem not to exist. */
    if (strstr(text, "No solution found") && !strstr(text, "could not be queried") &&
        !strstr(text, "Failed to fetch") && !denial_find(text)) {
        workspace->ctx->error.status = STATUS_NO;
        const char *end = strstr(text, " was not found in the"),
                   *space = end ? memrchr(text, ' ', (size_t)(end - text)) : NULL;
        if (space)
            array_push(arena, &refusal.names, text_until(arena, space + 1, " ["));
        Strings pythons =
            STRINGS("*Python ABI tag*", "*Python implementation tag*", "*Python version*");
        refusal.kind = space                           ? REFUSAL_UNKNOWN
                       : patterns_match(pythons, text) ? REFUSAL_PYTHON
                                                       : REFUSAL_VERSIONS;
        return refusal;
    }
    const char *module = text_between(arena, text, "No module named '", "'");
    const Component *imported = module ? catalog_component(workspace->catalog, module) : NULL;
    if (imported && imported->kind <= KIND_PACKAGE && strstr(text, "build backend")) {
        refusal.kind = REFUSAL_BUILD;
        refusal.requirement = text_or(text_between(arena, text, "build `", "`"), "");
        array_push(arena, &refusal.names, imported->name);
    }
    return refusal;
}

Refusal uv_error_read(const Workspace *workspace, const char *errors)
{
    Arena *arena = workspace->ctx->arena;
    if (uv_tie_explain(workspace, errors))
        return (Refusal){0};
    shadowing_explain(workspace, errors);
    machine_links_explain(workspace, errors);
    return refusal_read(workspace, strings_join(arena, text_split(arena, errors, " \n"), " "));
}
