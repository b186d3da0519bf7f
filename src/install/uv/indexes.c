#include "install/uv/indexes.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/variable.h"
#include "catalog/index.h"
#include "install/download.h"
#include "install/pip_settings.h"
#include "install/tool.h"
#include "install/uv/config.h"
#include "install/uv/links.h"

/* Leaves out a directory that does not exist, where uv would stop even a locked install. */
static Strings links_present(Arena *arena, Strings links)
{
    Strings present = {0};
    array_each (link, links)
        if (!address_is_missing(arena, *link))
            strings_add_once(arena, &present, *link);
    return present;
}

/* Returns the spec's `extra` or `links`, without any that indexes_check_available() refuses. A
 * locked install can do without those, since hashes keep other files out. */
static Strings usable_addresses(const Workspace *workspace, const char *name)
{
    Strings usable = {0}, all = workspace_addresses(workspace, name);
    array_each (address, all)
        if (!variable_first_unset(workspace->ctx, *address) &&
            !address_is_missing(workspace->ctx->arena, *address))
            array_push(workspace->ctx->arena, &usable, *address);
    return usable;
}

bool uv_asks_indexes(const Workspace *workspace)
{
    const Context *ctx = workspace->ctx;
    const char *own = index_mirror(ctx, workspace->indexes, "default");
    return !text_equal(own, NO_INDEX) && !uv_has_no_index(workspace) &&
           (own || uv_has_default_index(workspace) ||
            !pip_has_no_index(ctx->arena, pip_settings(ctx, workspace->env)));
}

void uv_variables_set(const Workspace *workspace)
{
    const Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    Pairs pip = pip_settings(ctx, workspace->env), *variables = &uv_state(workspace)->variables;
    *variables = pip_network_variables(ctx, pip);
    const char *index = pairs_get(uv_destination(workspace).indexes, "default");
    Strings links = text_split(arena, context_variable(ctx, "UV_FIND_LINKS"), ",");
    strings_add_all(arena, &links, links_present(arena, pip_links(workspace)));
    if (text_empty(index) && !uv_has_default_index(workspace))
        index = pairs_get(pip, "index-url");
    /* The spec's links are an index like any other, unless uv is to use no index at all. */
    if (!uv_asks_indexes(workspace)) {
        pairs_set(arena, variables, "UV_NO_INDEX", "1");
        strings_add_all(arena, &links, usable_addresses(workspace, "links"));
    }
    if (!text_empty(index))
        pairs_set(arena, variables, "UV_DEFAULT_INDEX", index);
    /* Extra indexes go into the configuration, since these variables would go before it. Any other
     * strategy lets a public package stand in for a private one of the same name. */
    variables_override(arena, variables,
                       PAIRS({"UV_INDEX"}, {"UV_EXTRA_INDEX_URL"},
                             {"UV_INDEX_STRATEGY", "first-index"},
                             {"UV_FIND_LINKS", text_or(strings_join(arena, links, ","), NULL)}));
}

/* Asks uv for its default index, under these further variables. */
static const char *default_index_ask(const Workspace *workspace, Pairs variables)
{
    Arena *arena = workspace->ctx->arena;
    Action action =
        uv_action(arena, NULL,
                  STRINGS("pip", "compile", "--offline", "--no-header", "--emit-index-url", "-"));
    /* Otherwise uv looks for an interpreter, and may have to start it. */
    if (uv_state(workspace)->python)
        strings_add(arena, &action.arguments, "--python", uv_state(workspace)->python);
    action.variables = variables;
    Command command = uv_command(workspace, &action);
    command.is_progress = NULL;
    return text_between(arena, process_run(workspace->ctx, &command).output, "--index-url ", "\n");
}

static const char *default_index(const Workspace *workspace)
{
    const char *address = pairs_get(uv_state(workspace)->variables, "UV_DEFAULT_INDEX");
    return address ? address : default_index_ask(workspace, (Pairs){0});
}

/* Returns the default index of this machine's uv or pip, whatever the spec says, or NULL. */
static const char *machine_index(const Workspace *workspace)
{
    const Context *ctx = workspace->ctx;
    if (!uv_has_default_index(workspace))
        return pairs_get(pip_settings(ctx, workspace->env), "index-url");
    const char *address = context_variable(ctx, "UV_DEFAULT_INDEX");
    return address && !strchr(address, '=')
               ? address
               : default_index_ask(workspace, PAIRS({"UV_DEFAULT_INDEX", address}));
}

static bool is_same_index(Arena *arena, const char *first, const char *second)
{
    return text_equal(
        strings_join(arena, text_split(arena, logins_remove(arena, first), "/"), "/"),
        strings_join(arena, text_split(arena, logins_remove(arena, second), "/"), "/"));
}

/* People often make their own index the default, and the public one or the machine's mirror of it
 * an extra. This makes that one the default, and asks theirs before it. */
static void public_index_demote(const Workspace *workspace)
{
    const Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    Uv *uv = uv_state(workspace);
    Strings extras = uv_config_extra_indexes(workspace);
    array_each (index, uv->indexes)
        if (!index->is_flat)
            array_push(arena, &extras, index->address);
    if (!extras.count)
        return;
    Pairs unconfigured = PAIRS({"UV_NO_CONFIG", "1"}, {"UV_CONFIG_FILE"}, {"UV_DEFAULT_INDEX"},
                               {"UV_INDEX_URL"}, {"UV_NO_INDEX"}, {"UV_FIND_LINKS"});
    const char *public = text_or(default_index_ask(workspace, unconfigured), ""),
               *mirror = text_or(machine_index(workspace), public), *last = NULL;
    array_each (extra, extras) {
        const char *host = address_host(arena, *extra);
        bool is_public = host && text_equal(host, address_host(arena, public));
        if (!is_public && !is_same_index(arena, *extra, mirror))
            continue;
        last = is_public ? public : text_or(last, *extra);
        array_push(arena, &uv->demoted, *extra);
    }
    if (!last)
        return;
    UvIndexes kept = {0};
    array_each (index, uv->indexes)
        if (index->is_flat || !strings_contain(uv->demoted, index->address))
            array_push(arena, &kept, *index);
    const char *own = default_index(workspace);
    if (own && !is_same_index(arena, own, last)) {
        array_push(arena, &kept, (UvIndex){own});
        uv->promoted = own;
    }
    uv->indexes = kept;
    pairs_set(arena, &uv->variables, "UV_DEFAULT_INDEX", last);
}

/* Reads an entry of UV_INDEX: an address, NAME=ADDRESS, or the name of an index in uv's files. */
static UvIndex index_parse(const Workspace *workspace, const char *entry)
{
    const char *mark = entry + strcspn(entry, "=:/");
    if (*mark == '=')
        return (UvIndex){mark + 1, text_until(workspace->ctx->arena, entry, "=")};
    UvIndex named = *mark || path_exists(entry) ? (UvIndex){0} : uv_config_index(workspace, entry);
    return named.address ? named : (UvIndex){entry};
}

UvIndexes uv_machine_indexes(const Workspace *workspace)
{
    const Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    Strings entries = text_split(arena, context_variable(ctx, "UV_INDEX"), " "),
            others = text_split(arena, context_variable(ctx, "UV_EXTRA_INDEX_URL"), " ");
    strings_add_all(
        arena, &others,
        text_split(arena, pairs_get(pip_settings(ctx, workspace->env), "extra-index-url"), " \n"));
    UvIndexes indexes = {0};
    array_each (entry, entries)
        array_push(arena, &indexes, index_parse(workspace, *entry));
    array_each (address, others)
        array_push(arena, &indexes, (UvIndex){home_expand(ctx, *address)});
    return indexes;
}

/* Returns the spec's `extra` and `links`, then the machine's. */
static UvIndexes extra_indexes(const Workspace *workspace)
{
    Arena *arena = workspace->ctx->arena;
    Strings extras = usable_addresses(workspace, "extra"),
            links = usable_addresses(workspace, "links");
    UvIndexes indexes = {0}, others = uv_machine_indexes(workspace);
    array_each (address, extras)
        array_push(arena, &indexes, (UvIndex){*address});
    array_each (address, links)
        array_push(arena, &indexes, (UvIndex){*address, .is_flat = true});
    array_each (index, others)
        array_push(arena, &indexes, *index);
    return indexes;
}

bool uv_configure(const Workspace *workspace)
{
    Uv *uv = uv_state(workspace);
    /* A tie means the default that the user has named, whichever index is then asked last. */
    array_each (origin, workspace->origins)
        if (text_equal(origin->index, "default") && !uv->default_index)
            uv->default_index = default_index(workspace);
    uv->indexes = extra_indexes(workspace);
    if (uv_asks_indexes(workspace))
        uv->links = links_present(workspace->ctx->arena, machine_links(workspace));
    public_index_demote(workspace);
    return uv_config_write(workspace);
}

bool uv_copies_release(const Workspace *workspace, Strings names)
{
    Arena *arena = workspace->ctx->arena;
    Uv *uv = uv_state(workspace);
    if (!uv->links.count || context_flag(workspace->ctx, "UV_OFFLINE"))
        return false;
    if (!uv->last_index)
        uv->last_index = default_index(workspace);
    Strings later = uv_config_extra_indexes(workspace),
            defaults = STRINGS(uv->promoted, uv->last_index);
    array_each (address, defaults)
        if (*address)
            strings_add_once(arena, &later, *address);
    return links_find_copies(workspace, later, names) && uv_config_write(workspace);
}

/* Returns a directory with a wheel of that name that suits no Python. As an index, it keeps uv from
 * asking any other for the name. */
static const char *name_block(const Workspace *workspace, const char *name)
{
    Arena *arena = workspace->ctx->arena;
    const char *wheel = scratch_write(workspace,
                                      text_format(arena, "blocked/%s/%s-0-py1-none-any.whl", name,
                                                  text_replace(arena, name, "-", "_")),
                                      "");
    return wheel ? path_directory(arena, wheel) : NULL;
}

/* Returns a directory of links to those files of a directory that are one package's. */
static const char *directory_narrow(const Workspace *workspace, const char *directory,
                                    const char *name)
{
    Arena *arena = workspace->ctx->arena;
    const char *narrow = text_format(arena, "%s/tied/%s", workspace->scratch, name),
               *prefix = text_format(arena, "%s-", name);
    if (!directory_create(workspace->ctx, narrow))
        return NULL;
    bool is_empty = true;
    Strings files = directory_glob(arena, directory, "*");
    array_each (file, files) {
        const char *version = text_after(package_name_normal(arena, path_name(*file)), prefix);
        if (version && isdigit((unsigned char)*version)) {
            (void)!symlink(*file, path_join(arena, narrow, path_name(*file)));
            is_empty = false;
        }
    }
    return is_empty ? name_block(workspace, name) : narrow;
}

/* Leaves `path` NULL where uv's own files will do. */
static bool config_file_write(const Workspace *workspace, const char *name, UvIndexes first,
                              Strings ignored, const char **path)
{
    Context *ctx = workspace->ctx;
    const char *text = uv_config_render(workspace, first, ignored, uv_state(workspace)->demoted);
    *path = !text ? NULL
            : text_has_secret(ctx->arena, text) || ctx->secrets.count
                ? scratch_write_secret(workspace, name, text)
                : scratch_write(workspace, name, text);
    return !text || *path;
}

bool uv_config_write(const Workspace *workspace)
{
    Arena *arena = workspace->ctx->arena;
    Uv *uv = uv_state(workspace);
    /* Where the packages go, and for which Python and device, is dodai's to say. */
    Strings ignored = {0};
    strings_add(arena, &ignored, "target", "prefix", "system", "python", "python-version",
                "python-platform", "universal", "torch-backend", "no-deps", "no-emit-package",
                "output-file", "extra", "all-extras", "group", "upgrade", "upgrade-package");
    array_each (origin, workspace->origins)
        if (origin->index)
            strings_add(arena, &ignored, "no-sources", "no-sources-package");

    Destination to = uv_destination(workspace);
    UvIndexes first = uv_tie_pages(arena, &to);
    array_each (page, first) {
        if (text_empty(page->address) || pairs_get(uv->unavailable, page->tie->name))
            page->address = name_block(workspace, page->tie->name);
        else if (!strstr(page->address, "://"))
            page->address = directory_narrow(workspace, page->address, page->tie->name);
        if (!page->address)
            return false;
    }
    UvIndexes with_links = first;
    with_links.capacity = 0; /* so that it grows into a copy */
    array_each (index, uv->indexes) {
        array_push(arena, &first, *index);
        if (index->address != uv->promoted)
            array_push(arena, &with_links, *index);
    }
    if (!links_add_indexes(workspace, &with_links))
        return false;
    if (uv->promoted)
        array_push(arena, &with_links, (UvIndex){uv->promoted});
    if (!config_file_write(workspace, "uv.toml", with_links, ignored, &uv->config))
        return false;
    /* What is locked has been through these already, and hashes keep its namesakes out. */
    strings_add(arena, &ignored, "override-dependencies", "constraint-dependencies",
                "exclude-dependencies");
    return config_file_write(workspace, "uv-locked.toml", first, ignored, &uv->locked_config);
}

/* uv takes the login of a named index from two variables. */
static const char *address_with_named_login(const Context *ctx, const UvIndex *index)
{
    Arena *arena = ctx->arena;
    const char *rest = index->name && index->address ? strstr(index->address, "://") : NULL;
    if (!rest || address_login(arena, index->address))
        return index->address;
    const char *stem = text_after(index_variable(arena, index->name), "DODAI_"),
               *user = context_variable(ctx, text_format(arena, "UV_%s_USERNAME", stem)),
               *password = context_variable(ctx, text_format(arena, "UV_%s_PASSWORD", stem));
    if (!password)
        return index->address;
    const char *login = text_format(arena, "%s:%s", text_or(user, ""), password);
    return text_format(arena, "%s://%s@%s", text_until(arena, index->address, ":"),
                       login_escape(arena, text_replace(arena, login, "%", "%25")),
                       rest + strlen("://"));
}

const char *uv_address_with_login(const Workspace *workspace, const char *address)
{
    const Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    const Uv *uv = uv_state(workspace);
    Strings indexes = {0}, names = STRINGS("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_FIND_LINKS");
    Pairs own = uv_destination(workspace).indexes;
    array_each (index, own)
        array_push(arena, &indexes, index->value);
    strings_add_all(arena, &indexes, uv->demoted);
    strings_add_all(arena, &indexes, usable_addresses(workspace, "links"));
    array_each (index, uv->indexes)
        array_push(arena, &indexes, address_with_named_login(ctx, index));
    array_each (name, names)
        strings_add_all(
            arena, &indexes,
            text_split(arena,
                       text_or(pairs_get(uv->variables, *name), context_variable(ctx, *name)),
                       ","));
    const char *host = text_between(arena, address, "://", "/");
    array_each (index, indexes) {
        const char *authority = text_between(arena, *index, "://", "/");
        bool is_downgrade = text_after(*index, "https:") && !text_after(address, "https:");
        if (host && authority && !is_downgrade &&
            text_ends(authority, text_format(arena, "@%s", host)))
            return text_format(arena, "%s://%s%s", text_until(arena, address, ":"), authority,
                               strstr(address, host) + strlen(host));
    }
    return address;
}
