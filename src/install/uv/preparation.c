#include "install/uv/preparation.h"

#include "base/file.h"
#include "install/uv/state.h"

Action venv_creation(const Workspace *workspace)
{
    Destination to = uv_destination(workspace);
    return action_create_venv(workspace->ctx->arena, &to,
                              text_or(path_name(workspace->project), "dodai"));
}

/* Returns those that come from the usual indexes and have hashes, or none if one is sure to move.
 */
static Packages packages_guess(Arena *arena, const PackageStep *wheels, Packages likely)
{
    Packages guessed = {0};
    array_each (package, likely) {
        if (package->provider != PROVIDER_WHEEL || !package->hashes.count || package->source ||
            package->index)
            continue;
        const Requirement *wanted = requirements_find(wheels->wanted, package->name);
        Version version = version_of(package->version);
        if (wanted && !range_admits(&wanted->range, &version, version.local))
            return (Packages){0};
        array_push(arena, &guessed, *package);
    }
    return guessed;
}

static Action filling_of(const Workspace *workspace, const PackageStep *wheels, Packages guessed)
{
    Arena *arena = workspace->ctx->arena;
    /* uv asks a new interpreter about itself once, and keeps the answer. */
    if (!guessed.count)
        return uv_action(arena, NULL,
                         STRINGS("pip", "freeze", "--python", workspace_python(workspace)));
    PackageStep step = uv_page_ties_expand(
        workspace,
        (PackageStep){.locked = guessed, .pages = wheels->pages, .page_ties = wheels->page_ties});
    Destination to = uv_destination(workspace);
    Action action = actions_install_wheels(arena, &to, &step).items[0];
    pairs_set(arena, &action.variables, "UV_OFFLINE", "1");
    return action;
}

static void preparation_run(Context *ctx, void *shared)
{
    const Preparation *preparation = shared;
    if (process_run(ctx, &preparation->create).status != 0 ||
        process_run(ctx, &preparation->fill).status != 0)
        directory_discard(preparation->env);
}

bool preparation_start(Preparation *preparation, const Workspace *workspace,
                       const PackageStep *wheels, Packages likely)
{
    Packages guessed = packages_guess(workspace->ctx->arena, wheels, likely);
    Action create = venv_creation(workspace), fill = filling_of(workspace, wheels, guessed);
    if (!action_files_write(workspace, &fill))
        return false;
    *preparation = (Preparation){workspace->env, guessed, uv_command(workspace, &create),
                                 uv_command(workspace, &fill)};
    task_start(&preparation->task, workspace->ctx, preparation_run, preparation);
    return true;
}

bool preparation_finish(Preparation *preparation, Context *ctx, Packages resolved)
{
    task_join(&preparation->task, ctx->arena);
    array_each (package, preparation->guessed)
        if (!packages_have_same_files(ctx->arena, resolved, package))
            return directory_remove(ctx, preparation->env);
    return true;
}
