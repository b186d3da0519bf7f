#include "install/uv/resolve.h"

#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "env/inventory.h"
#include "install/download.h"
#include "install/index_probe.h"
#include "install/uv/base.h"
#include "install/uv/indexes.h"
#include "install/uv/run.h"
#include "spec/pylock.h"

/* Returns uv's name for the target's platform, or NULL if this machine's wheels suit the target. */
static const char *platform_of(const Workspace *workspace)
{
    /* The minor versions of glibc that uv has a name for. */
    static const unsigned named[] = {40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 28, 17};
    const Target *target = workspace->target;
    if (!target || !target->glibc.text || !workspace->host->glibc.text ||
        (version_reaches(&target->glibc, &workspace->host->glibc) &&
         text_equal(target->arch, workspace->host->arch)))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i] <= target->glibc.parts[1])
            return text_format(workspace->ctx->arena, "%s-manylinux_2_%u", target->arch, named[i]);
    return NULL;
}

/* Adds the interpreter and the wanted wheels to a `uv pip` command. */
static bool request_add(const Workspace *workspace, Action *action, const char *python,
                        const PackageStep *wheels, const char *input_option)
{
    Arena *arena = workspace->ctx->arena;
    if (!indexes_check_available(workspace) || !uv_ties_check(workspace, wheels))
        return false;
    strings_add(arena, &action->arguments, "--python", python);
    if (uv_state(workspace)->other_python &&
        !strings_contain(action->arguments, "--python-version"))
        strings_add(arena, &action->arguments, "--python-version",
                    uv_state(workspace)->other_python);
    if (platform_of(workspace))
        strings_add(arena, &action->arguments, "--python-platform", platform_of(workspace));
    array_each (name, wheels->wheels_only)
        strings_add(arena, &action->arguments, "--only-binary", *name);
    Destination to = uv_destination(workspace);
    PackageStep expanded = uv_page_ties_expand(workspace, *wheels);
    if (!base_constraints_add(workspace, &expanded))
        return false;
    action_add_request(arena, &to, action, &expanded, input_option);
    return true;
}

/* uv before 0.13 leaves a file without a hash where the index does, as PyTorch's sometimes does. */
static bool hashes_compute(const Workspace *workspace, Pairs unhashed, Packages packages)
{
    Context *ctx = workspace->ctx;
    const char *path = path_join(ctx->arena, workspace->scratch, "unhashed");
    array_each (file, unhashed) {
        report(ctx, EVENT_NOTICE, "the index gives no SHA-256 for %s, so it is fetched for one",
               percent_decode(ctx->arena, path_name(text_until(ctx->arena, file->value, "?#"))));
        const char *hash = download(ctx, uv_address_with_login(workspace, file->value), path)
                               ? digest_file(ctx->arena, path)
                               : NULL;
        unlink(path);
        if (!hash)
            return fail_hint(ctx, "uv 0.13 and later compute a missing hash themselves");
        array_each (package, packages)
            if (text_equal(package->name, file->key)) {
                strings_add_once(ctx->arena, &package->hashes, hash);
                strings_sort(package->hashes);
            }
    }
    return true;
}

/* uv keeps a directory's metadata until its pyproject.toml, setup.py or setup.cfg changes, though
 * those may read other files. --refresh-package misses a directory whose name is not known yet. */
static bool needs_refresh(const Workspace *workspace)
{
    /* uv refuses --refresh when it is offline. */
    if (context_flag(workspace->ctx, "UV_OFFLINE"))
        return false;
    array_each (origin, workspace->origins)
        if (origin->source && location_is_local(origin->source) &&
            !text_ends(origin->source, ".whl"))
            return true;
    return false;
}

/* Gives a resolved package its tie, and takes the secrets out of its source. */
static void origin_record(const Workspace *workspace, Package *package)
{
    Arena *arena = workspace->ctx->arena;
    const Requirement *origin = requirements_find(workspace->origins, package->name);
    const Requirement *tie = tie_find(workspace->origins, package->name);
    package->index = tie ? tie->index : NULL;
    if (!package->source || location_is_local(package->source))
        return;
    const char *written = uv_source_as_written(workspace, package->source);
    package->source = secrets_replace(arena, written);
    /* Another package's metadata may hold a token, which this install still needs. */
    if (!(origin && origin->source) && !text_equal(written, package->source))
        array_push(arena, &uv_state(workspace)->found_sources,
                   (Requirement){package->name, .source = written});
}

typedef struct {
    const char *python;
    Strings options;
    Packages preferred;
    bool is_look_up; /* nothing is locked, so a hash may be missing */
} CompileOptions;

static bool compile_once(const Workspace *workspace, const PackageStep *wheels,
                         const CompileOptions *options, Packages *packages, Refusal *refusal)
{
    Context *ctx = workspace->ctx;
    /* uv keeps the versions that it finds in its output file. */
    const char *output = scratch_write(workspace, "pylock.toml",
                                       pylock_render_preferences(ctx->arena, options->preferred));
    Action action = uv_action(
        ctx->arena, "resolve the packages",
        STRINGS("pip", "compile", "--no-header", "--generate-hashes", "--output-file", output));
    if (needs_refresh(workspace))
        strings_add(ctx->arena, &action.arguments, "--refresh");
    strings_add(ctx->arena, &action.arguments, "--quiet");
    strings_add_all(ctx->arena, &action.arguments, options->options);
    if (!output || !request_add(workspace, &action, options->python, wheels, NULL))
        return false;

    UvResult result;
    Packages found = {0};
    Pairs unhashed = {0};
    bool is_resolved = uv_run(workspace, action, &result) &&
                       pylock_read(ctx, output, workspace->project, &found, &unhashed);
    unlink(output); /* it has the addresses with their secrets */
    *refusal = result.refusal;
    if (!is_resolved || (!options->is_look_up && !hashes_compute(workspace, unhashed, found)))
        return false;
    array_each (package, found) {
        origin_record(workspace, package);
        base_package_settle(workspace, package);
        array_push(ctx->arena, packages, *package);
    }
    return true;
}

static bool uv_compile(const Workspace *workspace, const PackageStep *wheels,
                       const CompileOptions *options, Packages *packages, Refusal *refusal)
{
    Arena *arena = workspace->ctx->arena;
    Packages found;
    Strings names;
    do {
        found = (Packages){0};
        names = (Strings){0};
        if (!compile_once(workspace, wheels, options, &found, refusal))
            return false;
        array_each (package, found)
            if (!package->source && !package->index)
                array_push(arena, &names, package->name);
    } while (uv_copies_release(workspace, names));
    array_each (package, found)
        array_push(arena, packages, *package);
    return true;
}

/* A tied package that only others need is read from a page of links, where uv takes no notice that
 * a release is yanked. Adds each such one to the wanted wheels, which uv takes from the index
 * itself, and returns whether there was any. A preferred version stays, as a yanked one does in any
 * lock. */
static bool ties_want(const Workspace *workspace, Packages found, Packages preferred,
                      PackageStep *wheels)
{
    size_t count = wheels->wanted.count;
    wheels->wanted.capacity = 0; /* so that it grows into a copy */
    array_each (package, found) {
        const Package *kept = packages_find(preferred, package->name);
        if (tie_find(workspace->origins, package->name) && package->version && !package->source &&
            !(kept && text_equal(kept->version, package->version)) &&
            !requirements_find(wheels->wanted, package->name))
            array_push(workspace->ctx->arena, &wheels->wanted, requirement_named(package->name));
    }
    return wheels->wanted.count > count;
}

bool uv_resolve(const Workspace *workspace, const PackageStep *wheels, Packages preferred,
                Packages *packages, Refusal *refusal)
{
    CompileOptions options = {uv_python(workspace), .preferred = preferred};
    PackageStep asked = *wheels;
    Packages found;
    do {
        found = (Packages){0};
        if (!uv_compile(workspace, &asked, &options, &found, refusal))
            return false;
    } while (ties_want(workspace, found, preferred, &asked));
    array_each (package, found)
        array_push(workspace->ctx->arena, packages, *package);
    return true;
}

bool uv_look_up(const Workspace *workspace, const PackageStep *wheels, Packages preferred,
                Packages *packages, Refusal *refusal)
{
    Workspace unlogged = *workspace;
    unlogged.log = NULL;
    CompileOptions options = {uv_python(workspace), STRINGS("--no-deps"), preferred, true};
    return uv_compile(&unlogged, wheels, &options, packages, refusal);
}

bool refusal_take_absence(Context *ctx, const Refusal *refusal)
{
    Arena *arena = ctx->arena;
    Strings words = text_split(arena, strings_join(arena, error_take(ctx).details, " "), " ");
    return refusal->kind == REFUSAL_UNKNOWN ||
           strstr(strings_join(arena, words, " "), "there is no version of");
}

bool uv_find_source(const Workspace *workspace, Requirement wanted, const char *exclude_newer,
                    Package *found)
{
    Packages packages = {0};
    Refusal refusal;
    CompileOptions options = {uv_python(workspace), STRINGS("--no-deps", "--no-binary", ":all:")};
    if (!uv_compile(workspace,
                    &(PackageStep){.wanted = {&wanted, 1}, .exclude_newer = exclude_newer},
                    &options, &packages, &refusal))
        return false;
    if (packages.count != 1 || !packages.items[0].address)
        return fail(workspace->ctx, STATUS_FAILED, "the index has no source of %s%s", wanted.name,
                    wanted.range.text);
    *found = packages.items[0];
    found->address = uv_address_with_login(workspace, found->address);
    return true;
}

bool wheel_exists(const Workspace *workspace, const Package *package, const char *python)
{
    Arena *arena = workspace->ctx->arena;
    Requirement wanted = requirement_bounded(arena, package->name, "==", package->version);
    Action action = uv_action(arena, NULL,
                              STRINGS("pip", "compile", "--quiet", "--no-deps", "--only-binary",
                                      ":all:", "--python-version", python));
    return request_add(workspace, &action, uv_python(workspace),
                       &(PackageStep){.wanted = {&wanted, 1}}, NULL) &&
           uv_try(workspace, action);
}

/* Returns the step with its constraints in a list of its own, and with these versions pinned. */
static PackageStep with_pins(Arena *arena, const PackageStep *wheels, Packages pinned)
{
    PackageStep copy = *wheels;
    copy.constraints = (Requirements){0};
    array_each (constraint, wheels->constraints)
        array_push(arena, &copy.constraints, *constraint);
    array_each (package, pinned)
        if (version_of(package->version).text)
            array_push(arena, &copy.constraints,
                       requirement_bounded(arena, package->name, "==", package->version));
    return copy;
}

Packages dry_run_read(Arena *arena, const char *output)
{
    Packages additions = {0};
    Strings lines = text_split(arena, output, "\n");
    array_each (line, lines)
        if (text_after(*line, "+ "))
            array_push(
                arena, &additions,
                (Package){text_between(arena, *line, "+ ", "= "),
                          strstr(*line, " @ ") ? NULL : text_between(arena, *line, "==", " ")});
    return additions;
}

bool uv_additions_find(const Workspace *workspace, const PackageStep *wheels, Packages *additions,
                       Refusal *refusal)
{
    Arena *arena = workspace->ctx->arena;
    Action action = uv_action(arena, "fit the wheels to what is installed",
                              STRINGS("pip", "install", "--dry-run"));
    UvResult result = {0};
    bool fits = request_add(workspace, &action, workspace_python(workspace), wheels, "-r") &&
                uv_run(workspace, action, &result);
    *refusal = result.refusal;
    *additions = dry_run_read(arena, fits ? result.outcome.errors : NULL);
    return fits;
}

static bool is_installed_by_uv(const Workspace *workspace, const char *name)
{
    Arena *arena = workspace->ctx->arena;
    const char *dist_info = pairs_get(env_wheels(arena, workspace->env), name);
    return dist_info &&
           text_after(text_or(file_read(arena, path_join(arena, dist_info, "INSTALLER")), ""),
                      "uv");
}

/* A wheel is never installed over another installer's package, so such a package must not have a
 * name that the spec takes from a source or an index of its own. */
static bool origins_check(const Workspace *workspace, const PackageStep *wheels, Packages installed,
                          Packages additions)
{
    Context *ctx = workspace->ctx;
    array_each (package, installed) {
        const Requirement *tie = tie_find(workspace->origins, package->name);
        const Package *addition = packages_find(additions, package->name);
        bool is_private = tie ? !text_equal(tie->index, "default")
                              : requirements_find(wheels->wanted, package->name) &&
                                    private_index_has(workspace, package->name);
        if (!(is_private || (addition && !addition->version)) ||
            is_installed_by_uv(workspace, package->name))
            continue;
        error_set(ctx, STATUS_NO,
                  "the spec takes %s from %s of its own, but a package that is not a wheel has "
                  "brought in another %s",
                  package->name, is_private ? "an index" : "a source", package->name);
        return fail_hint(ctx,
                         "write `provider: wheel` for the packages that need %s, or use "
                         "`--installer uv`",
                         package->name);
    }
    return true;
}

static Requirements additions_missing(Arena *arena, Packages additions, Packages found)
{
    Requirements missing = {0};
    array_each (addition, additions)
        if (addition->version && !packages_find(found, addition->name))
            array_push(arena, &missing,
                       requirement_bounded(arena, addition->name, "==", addition->version));
    return missing;
}

bool uv_resolve_on_top(const Workspace *workspace, const PackageStep *wheels, Packages preferred,
                       Packages *packages, Refusal *refusal)
{
    Arena *arena = workspace->ctx->arena;
    /* `uv pip compile` does not look at the environment. A dry run of `install` does, and so tells
     * which versions get along with what is there. */
    Packages installed = env_distributions(arena, workspace->env), additions, fresh = {0};
    PackageStep beside = with_pins(arena, wheels, installed);
    do {
        if (!uv_additions_find(workspace, &beside, &additions, refusal))
            return false;
    } while (ties_want(workspace, additions, preferred, &beside));
    if (!origins_check(workspace, wheels, installed, additions))
        return false;

    /* Those versions are then locked, with the installed packages left out. */
    array_each (addition, additions)
        if (!packages_find_from(preferred, addition->name, PROVIDER_WHEEL))
            array_push(arena, &fresh, *addition);
    PackageStep rest = with_pins(arena, wheels, fresh);
    rest.wanted = beside.wanted;
    rest.excluded.capacity = rest.wanted.capacity = 0; /* so that they grow into copies */
    array_each (package, installed)
        array_push(arena, &rest.excluded, package->name);
    CompileOptions options = {workspace_python(workspace), .preferred = preferred};
    Packages found = {0};
    if (!uv_compile(workspace, &rest, &options, &found, refusal))
        return false;

    /* Leaving a package out also leaves out what its extras need, so those are asked for by name.
     */
    if (additions_missing(arena, additions, found).count) {
        beside = with_pins(arena, &beside, found);
        if (!uv_additions_find(workspace, &beside, &additions, refusal))
            return false;
        Requirements missing = additions_missing(arena, additions, found);
        array_each (wanted, missing)
            array_push(arena, &rest.wanted, *wanted);
        found = (Packages){0};
        if (!uv_compile(workspace, &rest, &options, &found, refusal))
            return false;
    }
    array_each (package, found)
        array_push(arena, packages, *package);
    return true;
}
