#include "install/uv/base.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/json.h"
#include "env/inventory.h"
#include "install/scripts.h"

#define LINKED_STATE BASE_LINKS "/.state"

/* uv reads a directory's requirements from this table, and so never builds it. */
static const char *stand_in_render(Arena *arena, const BasePackage *package)
{
    Strings requires = {0};
    array_each (need, package->requires)
        array_push(arena, &requires, requirement_for_pip(arena, need));
    return text_format(arena, "[project]\nname = \"%s\"\nversion = \"%s\"\ndependencies = %s",
                       package->name, package->version, json_render(json_from_strings(requires)));
}

bool base_constraints_add(const Workspace *workspace, PackageStep *wheels)
{
    Arena *arena = workspace->ctx->arena;
    if (!workspace->base)
        return true;
    wheels->constraints.capacity = 0; /* so that it grows into a copy */
    array_each (limit, workspace->base->limits)
        array_push(arena, &wheels->constraints, *limit);
    array_each (package, workspace->base->packages) {
        const char *file =
            scratch_write(workspace, text_format(arena, "system/%s/pyproject.toml", package->name),
                          stand_in_render(arena, package));
        if (!file)
            return false;
        Requirement stand_in = requirement_named(package->name);
        stand_in.source = text_format(arena, "file://%s",
                                      text_replace(arena, path_directory(arena, file), " ", "%20"));
        array_push(arena, &wheels->constraints, stand_in);
    }
    return true;
}

void base_package_settle(const Workspace *workspace, Package *package)
{
    const BasePackage *own = base_package_find(workspace->base, package->name);
    if (own)
        *package = (Package){own->name, own->version, .provider = PROVIDER_SYSTEM};
}

static bool package_link(const Workspace *workspace, const BasePackage *package, const char *links)
{
    Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    array_each (entry, package->entries) {
        const char *link = path_join(arena, links, *entry);
        /* Several packages may share a directory, as NVIDIA's do. */
        if (symlink(path_join(arena, package->site, *entry), link) != 0 && errno != EEXIST)
            return fail(ctx, STATUS_FAILED, "cannot make the link %s: %s", link, strerror(errno));
    }
    return scripts_redirect(ctx, workspace->env, package->scripts);
}

/* Describes the base's copies of these packages. One that is built again may keep its version, but
 * not its RECORD. */
static const char *linked_state(Arena *arena, const BasePython *base, Packages packages)
{
    Strings lines = {0};
    array_each (package, packages) {
        const BasePackage *own = base_package_find(base, package->name);
        if (package->provider != PROVIDER_SYSTEM || !own)
            continue;
        const char *record = text_format(arena, "%s/%s/RECORD", own->site, own->entries.items[0]);
        array_push(arena, &lines, text_or(digest_file(arena, record), "no RECORD"));
        array_each (entry, own->entries)
            if (path_exists(path_join(arena, own->site, *entry)))
                array_push(arena, &lines, path_join(arena, own->site, *entry));
    }
    strings_sort(lines);
    return strings_join(arena, lines, "\n");
}

/* In site-packages itself, uv would remove the system's files through the links when it is asked to
 * replace a package. */
bool base_packages_link(const Workspace *workspace, Packages *packages)
{
    Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    const char *links = path_join(arena, workspace->env, BASE_LINKS);
    Packages others = {0};
    array_each (package, *packages) {
        const BasePackage *own = base_package_find(workspace->base, package->name);
        if (package->provider != PROVIDER_SYSTEM)
            array_push(arena, &others, *package);
        else if (!own)
            return fail(ctx, STATUS_NO, "the system has no %s", package->name);
        else if (!directory_create(ctx, links) || !package_link(workspace, own, links))
            return false;
    }
    const char *state = linked_state(arena, workspace->base, *packages);
    *packages = others;
    return !*state || (file_write(ctx, path_join(arena, workspace->env, LINKED_STATE), state) &&
                       site_directories_add(ctx, workspace->env, BASE_SITES_FILE, STRINGS(links)));
}

bool base_links_are_current(Arena *arena, const char *env, const BasePython *base,
                            Packages packages)
{
    return text_equal(linked_state(arena, base, packages),
                      file_read(arena, path_join(arena, env, LINKED_STATE)));
}
