#include "install/conda/conda.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "env/inventory.h"
#include "install/conda/change.h"
#include "install/conda/channels.h"
#include "install/installer.h"
#include "install/tool.h"
#include "install/uv/resolve.h"

/* The three programs word it differently, and differently again in JSON. */
static bool says_unknown(Arena *arena, const char *output, const char *name)
{
    Strings lines = text_split(arena, text_replace(arena, output, "\\n", "\n"), "\n");
    bool listing = strstr(output, "PackagesNotFound") != NULL;
    array_each (line, lines) {
        Strings words = text_split(arena, *line, " \"=<>[,");
        if (words.count && strings_contain(words, name) &&
            (strstr(*line, "does not exist") || strstr(*line, "nothing provides requested") ||
             (listing && text_equal(words.items[0], "-"))))
            return true;
    }
    return false;
}

static Refusal refusal_read(Context *ctx, Strings specs, const Outcome *outcome)
{
    Arena *arena = ctx->arena;
    Refusal refusal = {0};
    const char *output =
        text_printable(arena, text_format(arena, "%s\n%s", outcome->output, outcome->errors));
    if (denial_find(output))
        return refusal;
    array_each (spec, specs) {
        const char *name = text_until(arena, *spec, " =");
        if (says_unknown(arena, output, name))
            array_push(arena, &refusal.names, package_name_normal(arena, name));
    }
    Strings conflicts = STRINGS("*Could not solve*", "*Unsatisfiable*", "*solver_problems*",
                                "*problems while solving*");
    if (refusal.names.count)
        refusal.kind = REFUSAL_UNKNOWN;
    else if (patterns_match(conflicts, output))
        refusal.kind = REFUSAL_VERSIONS;
    if (refusal.kind)
        ctx->error.status = STATUS_NO;
    return refusal;
}

/* Returns the program, which is found on first use, or NULL. */
static const Conda *conda_provide(const Workspace *workspace)
{
    Context *ctx = workspace->ctx;
    Conda *conda = workspace_state(workspace, INSTALLER_CONDA, sizeof(Conda));
    if (!conda->path && conda_find(ctx))
        *conda = conda_identify(ctx, conda_find(ctx));
    if (conda->path)
        return conda;
    error_set(ctx, STATUS_FAILED,
              "the conda installer needs micromamba, mamba or conda, and none is on PATH");
    error_add_hint(ctx, "install one of them, or use `--installer uv`");
    return NULL;
}

/* One call of `conda create`. */
typedef struct {
    const char *prefix;
    Strings specs;
    Pairs variables;
    Strings options;
    Refusal *refusal; /* NULL if the specs leave nothing to solve */
    Outcome outcome;
} Creation;

static bool creation_run(const Workspace *workspace, Creation *creation)
{
    Context *ctx = workspace->ctx;
    const Conda *conda = conda_provide(workspace);
    if (!conda)
        return false;
    Destination to = workspace_destination(workspace);
    to.env = creation->prefix;
    to.conda = conda->path;
    /* What .condarc adds to every environment would be in no spec and no lock. */
    to.conda_option = conda->has_conda ? "--no-default-packages" : NULL;
    bool is_strict;
    Strings channels = conda_channels(workspace, conda, &is_strict);
    Action action = action_create_conda(ctx->arena, &to, channels, is_strict, creation->specs,
                                        creation->variables);
    strings_add_all(ctx->arena, &action.arguments, creation->options);
    /* conda itself has no such setting, and ignores it. */
    if (workspace->inherits_bytecode && text_equal(creation->prefix, workspace->env))
        pairs_set(ctx->arena, &action.variables, "MAMBA_COMPILE_PYC", "false");
    if (!channels_check(ctx, channels))
        return false;
    if (conda_execute(workspace, conda, &action, &creation->outcome))
        return true;
    if (creation->refusal)
        *creation->refusal = refusal_read(ctx, creation->specs, &creation->outcome);
    return false;
}

bool conda_create(const Workspace *workspace, const char *prefix, Strings specs)
{
    return creation_run(workspace, &(Creation){prefix, specs});
}

static bool dry_run(const Workspace *workspace, Strings specs, Pairs variables, Packages *packages,
                    Refusal *refusal)
{
    Arena *arena = workspace->ctx->arena;
    Creation creation = {path_join(arena, workspace->scratch, "dry-run"), specs, variables,
                         STRINGS("--dry-run", "--json"), refusal};
    if (!creation_run(workspace, &creation)) {
        /* Without --json, it explains the failure in words. */
        creation.options.count--;
        if (!interrupts_pending())
            creation_run(workspace, &creation);
        return false;
    }
    *packages = (Packages){0};
    size_t index;
    const json_t *link,
        *actions = json_object_get(json_parse(strchr(creation.outcome.output, '{')), "actions");
    json_array_foreach (json_object_get(actions, "LINK"), index, link)
        array_push(arena, packages, conda_record_package(arena, link));
    return true;
}

/* Finds the specs that express the step's constraints and the preferred versions. The three
 * programs share no way to bound a package without installing it, so a bound becomes a spec once a
 * dry run shows that its package comes along. */
static bool specs_settle(const Workspace *workspace, const PackageStep *step, Packages preferred,
                         Strings *specs, Packages *packages, Refusal *refusal)
{
    Arena *arena = workspace->ctx->arena;
    Requirements asked = step->wanted;
    asked.capacity = 0; /* so that it grows into a copy */
    for (size_t count = 0; count < specs->count;) {
        count = specs->count;
        if (!dry_run(workspace, *specs, step->variables, packages, refusal))
            return false;
        array_each (constraint, step->constraints)
            if (packages_find(*packages, constraint->spelled)) {
                strings_add_once(arena, specs, requirement_for_conda(arena, constraint));
                array_push(arena, &asked, *constraint);
            }
    }
    Strings kept = {0};
    strings_add_all(arena, &kept, *specs);
    array_each (package, *packages) {
        const Package *old = packages_find_from(preferred, package->name, PROVIDER_CONDA);
        const Requirement *bound =
            requirements_find(asked, package_name_normal(arena, package->name));
        if (old && old->provider == PROVIDER_CONDA &&
            !(bound && (bound->range.clauses.count || bound->range.foreign || bound->build)) &&
            !text_equal(old->version, package->version))
            array_push(arena, &kept, text_format(arena, "%s ==%s", old->name, old->version));
    }
    if (kept.count > specs->count && dry_run(workspace, kept, step->variables, packages, NULL))
        *specs = kept;
    return true;
}

static const char *channel_asked(const PackageStep *step, const char *name)
{
    const Requirement *wanted = requirements_find(step->wanted, name),
                      *constraint = requirements_find(step->constraints, name);
    return text_or(wanted ? wanted->channel : NULL, constraint ? constraint->channel : NULL);
}

/* Returns the step with the variables that have conda resolve for the target, and not for this
 * machine. */
static PackageStep step_for_target(const Workspace *workspace, PackageStep step, bool is_for_lock)
{
    Arena *arena = workspace->ctx->arena;
    const Target *target = workspace->target;
    step.variables.capacity = 0; /* so that it grows into a copy */
    bool is_foreign = target && !text_equal(target->arch, workspace->host->arch);
    if (is_foreign)
        pairs_set(arena, &step.variables, "CONDA_SUBDIR",
                  text_equal(target->arch, "x86_64") ? "linux-64" : "linux-aarch64");
    if (target && target->glibc.text &&
        (is_for_lock || is_foreign || !version_reaches(&target->glibc, &workspace->host->glibc)))
        pairs_set(arena, &step.variables, "CONDA_OVERRIDE_GLIBC", target->glibc.text);
    return step;
}

static bool are_hashed(Packages packages)
{
    array_each (package, packages)
        if (!package->hashes.count)
            return false;
    return true;
}

static int package_order(const void *left, const void *right)
{
    return strcmp(((const Package *)left)->name, ((const Package *)right)->name);
}

/* Finds conda's packages. It installs them where a dry run does not tell all that is asked for:
 * conda itself gives no hashes, and wheels can be resolved only against what is installed. */
static bool packages_resolve(const Workspace *workspace, const ResolveRequest *request,
                             const PackageStep *step, Packages *packages, Refusal *refusal)
{
    Context *ctx = workspace->ctx;
    Strings specs = package_step_items(ctx->arena, step, PROVIDER_CONDA);
    bool has_wheels =
        steps_find(request->steps, STEP_INSTALL_WHEELS) || steps_find(request->steps, STEP_BUILD);
    if (!request->is_dry_run)
        report(ctx, EVENT_STAGE, "Resolving and installing conda packages");
    if ((request->is_dry_run || step->constraints.count || request->preferred.count) &&
        !specs_settle(workspace, step, request->preferred, &specs, packages, refusal))
        return false;
    if (request->is_dry_run && !(request->is_for_lock && (has_wheels || !are_hashed(*packages)))) {
        if (packages->count)
            qsort(packages->items, packages->count, sizeof(Package), package_order);
        return true;
    }
    if (request->is_dry_run && has_wheels && pairs_get(step->variables, "CONDA_SUBDIR")) {
        error_set(
            ctx, STATUS_FAILED,
            "wheels on top of conda's packages can be resolved only on the target's processor");
        return fail_hint(ctx,
                         "take all of this target's packages from conda, or use `installer: uv`");
    }
    if (!directory_remove(ctx, workspace->env) ||
        !creation_run(workspace,
                      &(Creation){workspace->env, specs, step->variables, .refusal = refusal}))
        return false;
    *packages = env_conda_packages(ctx->arena, workspace->env);
    return true;
}

static bool resolve(const Workspace *workspace, const ResolveRequest *request, Packages *packages,
                    Refusal *refusal)
{
    Context *ctx = workspace->ctx;
    PackageStep step = step_for_target(
        workspace, steps_find(request->steps, STEP_CREATE_CONDA)->packages, request->is_for_lock);
    const Step *wheels = steps_find(request->steps, STEP_INSTALL_WHEELS);
    if (!packages_resolve(workspace, request, &step, packages, refusal))
        return false;
    if (request->is_dry_run && !request->is_for_lock)
        return true;
    array_each (package, *packages)
        package->channel = channel_asked(&step, package_name_normal(ctx->arena, package->name));
    array_each (package, *packages)
        if (package->hashes.count == 0) {
            error_set(ctx, STATUS_FAILED,
                      "the channel gives no SHA-256 for %s %s, so it cannot be locked",
                      package->name, package->version);
            return conda_age_hint(ctx, conda_provide(workspace));
        }
    return !wheels ||
           uv_resolve_on_top(workspace, &wheels->packages, request->preferred, packages, refusal);
}

static bool locked_install(const Workspace *workspace, const PackageStep *step)
{
    Context *ctx = workspace->ctx;
    if (!creation_run(workspace, &(Creation){workspace->env,
                                             package_step_items(ctx->arena, step, PROVIDER_CONDA),
                                             step->variables}))
        return false;
    Packages installed = env_conda_packages(ctx->arena, workspace->env);
    array_each (package, installed) {
        const Package *locked = packages_find(step->locked, package->name);
        if (!locked)
            return fail(ctx, STATUS_FAILED, "conda installed %s %s, which is not in the lock",
                        package->name, package->version);
        if (package->hashes.count == 0 ||
            !strings_contain(locked->hashes, package->hashes.items[0])) {
            error_set(ctx, STATUS_FAILED,
                      "the channel's %s %s does not have the SHA-256 that is locked", package->name,
                      package->version);
            return conda_age_hint(ctx, conda_provide(workspace));
        }
    }
    return true;
}

/* conda has no command for one package of its cache, but unpacks again what is missing there. */
static bool cache_evict(const Workspace *workspace, const Package *package)
{
    Context *ctx = workspace->ctx;
    const char *unpacked = conda_unpacked_directory(
        json_parse(file_read(ctx->arena, conda_record_path(workspace, package))));
    if (!text_equal(path_name(unpacked), text_format(ctx->arena, "%s-%s-%s", package->name,
                                                     package->version, package->build))) {
        error_set(ctx, STATUS_FAILED, "conda does not say where it has unpacked %s", package->name);
        return fail_hint(ctx, "name an empty directory in CONDA_PKGS_DIRS");
    }
    return directory_remove(ctx, unpacked) ||
           fail_hint(ctx, "have the owner of that cache remove the directory, or name a cache "
                          "of your own in CONDA_PKGS_DIRS");
}

static bool create(const Workspace *workspace, const Stack *stack, const Step *step,
                   Integrity *integrity)
{
    (void)stack;
    Context *ctx = workspace->ctx;
    Packages locked = step->packages.locked;
    if (!path_exists(workspace_python(workspace))) {
        report(ctx, EVENT_STAGE, "Installing %zu conda packages", locked.count);
        if (!locked_install(workspace, &step->packages))
            return false;
    }
    Packages damaged = damage_find(workspace, locked, integrity).packages;
    array_each (package, damaged)
        if (!cache_evict(workspace, package))
            return false;
    /* The whole environment is made again, so the other packages' files are new ones too. */
    if (damaged.count) {
        if (!directory_remove(ctx, workspace->env) || !locked_install(workspace, &step->packages))
            return false;
        integrity->files.count = 0;
        packages_record(workspace, locked, integrity);
    }
    return packages_match_lock(workspace, locked);
}

static void caches_add(const Context *ctx, Caches *caches)
{
    const char *conda = conda_find(ctx);
    if (!conda)
        return;
    Outcome outcome =
        process_run(ctx, &(Command){STRINGS(conda, "info", "--json"), .time_limit = 60});
    const json_t *info = json_parse(strchr(outcome.output, '{'));
    Strings directories =
        json_strings(info, json_object_get(info, "pkgs_dirs") ? "pkgs_dirs" : "package cache");
    array_each (directory, directories) {
        Cache cache = {path_name(conda), *directory};
        strings_add(ctx->arena, &cache.clean.arguments, conda, "clean", "--all", "--yes");
        array_push(ctx->arena, caches, cache);
    }
}

const InstallerOps conda_ops = {
    .resolve = resolve, .create = create, .change = conda_change, .caches = caches_add};
