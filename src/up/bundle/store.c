#include "up/bundle/store.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/variable.h"
#include "catalog/index.h"
#include "env/environment.h"
#include "install/build/cache.h"
#include "install/build/source.h"
#include "install/install.h"
#include "install/installer.h"
#include "install/tool.h"
#include "install/uv/config.h"
#include "plan/build_plan.h"
#include "spec/lock.h"
#include "up/origins.h"
#include "up/targets.h"

const char *store_path(Arena *arena, const Project *project)
{
    return path_join(arena, project->state, BUNDLE_STORE);
}

const char *store_sums(Arena *arena, const Project *project)
{
    return file_read_regular(arena, path_join(arena, store_path(arena, project), BUNDLE_SUMS));
}

Strings store_source_files(Arena *arena, const Project *project, const char *package)
{
    return directory_glob(
        arena, text_format(arena, "%s/" BUNDLE_SOURCES "/%s", store_path(arena, project), package),
        "*");
}

static const char *manifest_text(Arena *arena, const Project *project)
{
    return file_read_regular(arena, path_join(arena, store_path(arena, project), BUNDLE_MANIFEST));
}

static bool store_serves(Context *ctx, const char *text, Inputs *inputs)
{
    Arena *arena = ctx->arena;
    BundleManifest manifest;
    if (!bundle_manifest_parse(ctx, text, &manifest))
        return false;
    if (!inputs->request.target && strings_contain(targets_names(arena, inputs), manifest.target)) {
        inputs->request.target = manifest.target;
        inputs->target_warning = NULL;
        if (!target_choose(ctx, inputs))
            return false;
    }
    return inputs_lock_is_fresh(arena, inputs) && !origins_find_changed(arena, inputs) &&
           text_equal(manifest.stack, lock_contents_digest(arena, &inputs->lock));
}

bool store_adopt(Context *ctx, Inputs *inputs)
{
    const char *text = manifest_text(ctx->arena, &inputs->project);
    Inputs adopted = *inputs;
    adopted.request.locked = true;
    bool serves = text && !inputs->request.upgrade && !inputs->upgraded.count &&
                  store_serves(ctx, text, &adopted);
    error_take(ctx); /* a damaged store serves nothing */
    if (serves)
        *inputs = adopted;
    return serves;
}

static const char *file_url(Arena *arena, const char *path)
{
    Buffer url = {arena};
    buffer_add(&url, "file://");
    for (; *path; path++)
        buffer_format(&url,
                      isalnum((unsigned char)*path) || strchr("/._-+", *path) ? "%c" : "%%%02X",
                      (unsigned char)*path);
    return buffer_text(&url);
}

/* Of the installers' settings, only those stay that say where and how files are kept. */
static Pairs variables_make(const Context *ctx, const Stack *stack, const char *store)
{
    Arena *arena = ctx->arena;
    Strings settings = STRINGS("UV_*", "PIP_*", "DODAI_INDEX_*", "CONDA_CHANNELS"),
            kept = STRINGS("UV_CONCURRENT_*", "UV_PYTHON_INSTALL_DIR", "UV_COMPILE_BYTECODE",
                           "UV_NO_CACHE", "UV_PYTHON_DOWNLOADS_JSON_URL");
    Pairs variables = {0};
    array_each (variable, ctx->environment)
        if (patterns_match(settings, variable->key) && !patterns_match(kept, variable->key))
            pairs_set(arena, &variables, variable->key, NULL);
    const char *tools = path_join(arena, store, BUNDLE_TOOLS),
               *wheels = path_join(arena, store, BUNDLE_WHEELS),
               *path = text_or(context_variable(ctx, "PATH"), "/usr/bin:/bin");
    variables_override(
        arena, &variables,
        PAIRS({"UV_CACHE_DIR", uv_setting(ctx, "UV_CACHE_DIR", "cache-dir")},
              {"UV_LINK_MODE", uv_setting(ctx, "UV_LINK_MODE", "link-mode")}, {"UV_NO_CONFIG", "1"},
              {"UV_OFFLINE", "1"},
              {"UV_FIND_LINKS", path_exists(wheels) ? file_url(arena, wheels) : NULL},
              {"PIP_CONFIG_FILE", "/dev/null"}, {"PIP_NO_INDEX", "1"}, {"DODAI_MIRRORS_ONLY", "1"},
              {"PATH", text_format(arena, "%s:%s", tools, path)}));
    const char *micromamba = path_join(arena, tools, "micromamba");
    /* It demands a file of certificates even for a local channel, and a bare system has none. */
    if (path_exists(micromamba))
        variables_override(arena, &variables,
                           PAIRS({"DODAI_CONDA", micromamba}, {"MAMBA_SSL_VERIFY", "/dev/null"}));

    /* An add-on's address is checked before its source is found in the cache, and needs no login.
     */
    Strings names = {0};
    array_each (build, stack->builds)
        variable_names_collect(arena, text_or(build->asked.source, ""), &names);
    array_each (name, names)
        if (!context_variable(ctx, *name))
            pairs_set(arena, &variables, *name, "-");
    return variables;
}

static Pairs indexes_make(const Workspace *workspace, const char *store)
{
    Arena *arena = workspace->ctx->arena;
    Pairs indexes = {0};
    array_each (vendor, workspace->catalog->indexes)
        pairs_set(arena, &indexes, row_text(vendor, "name"),
                  file_url(arena, path_join(arena, store, row_text(vendor, "name"))));
    pairs_set(arena, &indexes, "default", NO_INDEX);
    /* micromamba fails on a channel whose path has a space. It runs in the project's directory. */
    const char *channel = path_join(arena, store, BUNDLE_CHANNEL);
    if (strchr(file_url(arena, channel), '%'))
        channel = text_format(arena, "/proc/self/cwd%s", text_after(channel, workspace->project));
    pairs_set(arena, &indexes, "conda", file_url(arena, channel));
    return indexes;
}

/* uv takes no subdirectory of a local archive, so such a one is unpacked for it. */
static bool source_redirect(const Workspace *workspace, const char *archive, Package *package)
{
    Arena *arena = workspace->ctx->arena;
    const char *asked = package->source;
    package->source = file_url(arena, archive);
    package->editable = false;
    if (!strstr(asked, "subdirectory="))
        return true;
    Build build = {{package->name, package->name, .source = archive},
                   .sha256 = package->hashes.count ? package->hashes.items[0] : NULL};
    const char *root = source_fetch(workspace, NULL, &build);
    package->source = root ? file_url(arena, location_subdirectory(arena, asked, root)) : NULL;
    package->hashes = (Strings){0};
    return root != NULL;
}

/* The step keeps its versions and hashes, and forgets where they came from. */
static bool step_redirect(const Workspace *workspace, const Project *project, PackageStep *step)
{
    Arena *arena = workspace->ctx->arena;
    PackageStep local = {.excluded = step->excluded, .variables = step->variables};
    array_each (each, step->locked) {
        Package package = *each;
        Strings files = store_source_files(arena, project, package.name);
        package.index = package.channel = NULL;
        if (package.source && files.count && !source_redirect(workspace, files.items[0], &package))
            return false;
        array_push(arena, &local.locked, package);
    }
    *step = local;
    return true;
}

/* A build finds its source in the cache, and then asks for no address. */
static bool tree_cache(const Workspace *workspace, const char *archive)
{
    Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    const char *sources = cache_directory(ctx, "sources"),
               *pin = text_until(arena, path_name(archive), ".");
    if (!sources || path_exists(path_join(arena, sources, pin)))
        return sources != NULL;
    const char *scratch = text_format(arena, "%s/.%d", sources, getpid());
    bool is_unpacked =
        directory_create(ctx, scratch) &&
        tool_run(workspace,
                 (Command){STRINGS("tar", "--no-same-owner", "-xzf", archive, "-C", scratch)},
                 "unpack a source", &(Outcome){0}) &&
        filesystem_flush(ctx, scratch);
    /* This fails if another process has cached the same source meanwhile, which is as good. */
    if (is_unpacked)
        rename(path_join(arena, scratch, pin), path_join(arena, sources, pin));
    directory_discard(scratch);
    return is_unpacked;
}

/* A system's Python often lacks the headers that an add-on needs, and the bundle's has them. */
static bool pythons_narrow(Workspace *workspace, const Project *project)
{
    Context *ctx = workspace->ctx;
    BundleManifest manifest;
    if (!bundle_manifest_parse(ctx, manifest_text(ctx->arena, project), &manifest))
        return false;
    Host *host = arena_new(ctx->arena, Host, 1);
    *host = *workspace->host;
    host->pythons = (Tools){0};
    array_each (python, workspace->host->pythons) {
        Environment env;
        if (!manifest.has_python ||
            (env_locate(ctx, python->path, &env) && env_has_headers(ctx->arena, &env)))
            array_push(ctx->arena, &host->pythons, *python);
    }
    error_take(ctx);
    workspace->host = host;
    return true;
}

bool store_prepare(Workspace *workspace, const Inputs *inputs, ResolveMode mode, Plan *plan)
{
    Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    Stack *stack = &plan->solution.stack;
    const char *store = store_path(arena, &inputs->project);
    ctx->environment = context_with(ctx, variables_make(ctx, stack, store)).environment;
    workspace->indexes = indexes_make(workspace, store);
    workspace->origins = (Requirements){0};
    plan_report(ctx, plan);
    const InstallerOps *installer = installer_ops(stack->installer);
    ResolveRequest request = {stack, plan->steps, .is_locked = true};
    if (!root_steps_check(ctx, plan->steps, mode != RESOLVE_TO_INSTALL) ||
        (stack->builds.count && !pythons_narrow(workspace, &inputs->project)) ||
        (installer->prepare && !installer->prepare(workspace, &request, &(Refusal){0})))
        return false;
    array_each (step, plan->steps)
        if ((step->kind == STEP_CREATE_CONDA || step->kind == STEP_INSTALL_WHEELS) &&
            !step_redirect(workspace, &inputs->project, &step->packages))
            return false;
    Strings trees = directory_glob(arena, store, BUNDLE_TREES "/*.tar.gz");
    array_each (tree, trees)
        if (!tree_cache(workspace, *tree))
            return false;
    return true;
}
