/* The installer `uv`: a virtual environment with wheels. */
#include "base/file.h"
#include "install/installer.h"
#include "install/uv/change.h"
#include "install/uv/preparation.h"
#include "install/uv/python.h"
#include "install/uv/resolve.h"
#include "install/uv/run.h"
#include "install/uv/setup.h"
#include "install/uv/sync.h"

static bool prepare(const Workspace *workspace, const ResolveRequest *request, Refusal *refusal)
{
    Context *ctx = workspace->ctx;
    Uv *uv = uv_state(workspace);
    if (!request->needs_no_python) {
        uv->python = python_provide(workspace, request->stack);
        refusal->kind = uv->python ? REFUSAL_NONE : REFUSAL_INTERPRETER;
        return uv->python != NULL;
    }
    uv->python = python_find(ctx, workspace->host->pythons, &request->stack->python);
    uv->other_python = uv->python ? NULL : stack_python(ctx->arena, request->stack);
    if (!uv->python)
        uv->python = python_find(ctx, workspace->host->pythons, &(Range){0});
    return uv->python || fail(ctx, STATUS_FAILED, "there is no Python here, and uv needs one");
}

static bool resolve(const Workspace *workspace, const ResolveRequest *request, Packages *packages,
                    Refusal *refusal)
{
    Context *ctx = workspace->ctx;
    const PackageStep *wheels = &steps_find(request->steps, STEP_INSTALL_WHEELS)->packages;
    if (request->is_dry_run)
        return uv_resolve(workspace, wheels, request->preferred, packages, refusal);
    if (!directory_remove(ctx, workspace->env) || !uv_provide(workspace))
        return false;
    report(ctx, EVENT_STAGE, "Resolving packages");
    Preparation preparation;
    if (!preparation_start(&preparation, workspace, wheels, request->likely))
        return false;
    bool is_resolved = uv_resolve(workspace, wheels, request->preferred, packages, refusal);
    return preparation_finish(&preparation, ctx, *packages) && is_resolved;
}

static bool create(const Workspace *workspace, const Stack *stack, const Step *step,
                   Integrity *integrity)
{
    (void)stack, (void)step, (void)integrity;
    Action action = venv_creation(workspace);
    return path_exists(action.done) || uv_run(workspace, action, NULL);
}

static void caches_add(const Context *ctx, Caches *caches)
{
    const char *uv = uv_find(ctx);
    if (!uv || uv_links_symbolically(ctx))
        return;
    Cache cache = {"uv", uv_cache_directory(ctx, (Command){STRINGS(uv)})};
    strings_add(ctx->arena, &cache.clean.arguments, uv, "cache", "clean");
    array_push(ctx->arena, caches, cache);
}

const InstallerOps uv_ops = {prepare, resolve, create, uv_change, .caches = caches_add};
