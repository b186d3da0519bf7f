#include "up/bundle/make.h"

#include <sys/stat.h>

#include "base/file.h"
#include "install/uv/locate.h"
#include "spec/lock.h"
#include "up/bundle/packer.h"
#include "up/lock_command.h"
#include "up/resolve.h"

static bool installer_check(Context *ctx, const Inputs *inputs)
{
    if (!installer_uses_spack(inputs_installer(inputs)))
        return true;
    error_set(ctx, STATUS_USAGE, "a bundle cannot hold a stack that Spack builds");
    return fail_hint(ctx, "use `dodai export spack` and `spack mirror create`; or add "
                          "`--installer uv` or `--installer conda`");
}

/* Without `targets`, a lock counts even if it was made on another kind of machine. */
static bool lock_stands(Context *ctx, Bundling *bundling)
{
    const Inputs *inputs = &bundling->inputs;
    bool stands = !inputs->target_name && !inputs->request.upgrade && !inputs->upgraded.count &&
                  inputs_lock_is_fresh(ctx->arena, inputs) &&
                  plan_make(ctx, inputs, PURPOSE_EXPORT, &bundling->plan);
    error_take(ctx); /* locking mends what is out of date, or reports it */
    return stands;
}

static bool lock_provide(Context *ctx, const Request *request, Bundling *bundling)
{
    Inputs *inputs = &bundling->inputs;
    Request all = *request;
    LockResult locked;
    all.for_all_targets = true;
    if (!inputs_read(ctx, &all, inputs) || !installer_check(ctx, inputs))
        return false;
    if (lock_stands(ctx, bundling))
        return true;
    if (!lock_command_run(ctx, request, false, &locked))
        return false;
    bundling->written = locked.written;
    bundling->plan = (Plan){.solution = {.conflict = locked.locking.conflict}};
    if (locked.locking.conflict.sentences.count)
        return true;
    *inputs = locked.inputs;
    /* The only target is meant even if this machine cannot run it. */
    inputs->request.for_all_targets = locked.locking.stacks.count == 1;
    return locking_adopt(ctx, &locked.locking, inputs) &&
           plan_make(ctx, inputs, PURPOSE_EXPORT, &bundling->plan);
}

static bool files_gather(Packer *packer)
{
    const Stack *stack = packer->stack;
    bool is_venv = installer_uses_wheels(stack->installer),
         needs_uv =
             is_venv || stack->builds.count || steps_find(packer->plan->steps, STEP_INSTALL_WHEELS);
    dodai_pack(packer);
    if (!project_pack(packer, packer->inputs->lock_text) || !conda_pack_locked(packer) ||
        (needs_uv && !(uv_locate_prepare(packer->workspace, packer->stack) && wheels_pack(packer) &&
                       uv_pack(packer))) ||
        !builds_pack(packer))
        return false;
    if (is_venv && !packer->inputs->base)
        python_pack(packer);
    return conda_pack_channel(packer) &&
           packer_add_text(packer, BUNDLE_MANIFEST, bundle_manifest_render(&packer->manifest));
}

static bool archive_make(Context *ctx, const char *scratch, const char *output, Bundling *bundling)
{
    Arena *arena = ctx->arena;
    const Stack *stack = &bundling->plan.solution.stack;
    Workspace workspace =
        workspace_for(ctx, &bundling->inputs, path_join(arena, scratch, "env"), scratch, NULL);
    workspace.target = &stack->target;
    workspace.base = NULL; /* a build's tools come from an index */
    Packer packer = {ctx,
                     &bundling->inputs,
                     &bundling->plan,
                     stack,
                     &workspace,
                     output,
                     .manifest = {lock_contents_digest(arena, &bundling->inputs.lock),
                                  bundling->inputs.target_name,
                                  .has_python = !installer_uses_wheels(stack->installer)},
                     .channel = json_object(),
                     .most_private = path_more_private(bundling->inputs.project.spec,
                                                       bundling->inputs.spec.most_private_file)};
    if (!files_gather(&packer))
        return false;
    bundling->manifest = packer.manifest;
    bundling->files = packer.files;

    report(ctx, EVENT_STAGE, "Writing %s", path_name(output));
    StagedFile staged = {path_join(arena, scratch, "bundle.tar"), output};
    struct stat status;
    if (!bundle_write(ctx, packer.files, scratch, staged.temporary))
        return false;
    bundling->size = stat(staged.temporary, &status) == 0 ? (uint64_t)status.st_size : 0;
    file_stage_permissions(arena, &staged, packer.most_private);
    return path_is_bundle(output) ? file_commit(ctx, &staged)
                                  : user_file_commit(ctx, &(UserFile){output, ""}, &staged);
}

bool bundle_make(Context *ctx, const Request *request, const char *output, Bundling *bundling)
{
    Arena *arena = ctx->arena;
    *bundling = (Bundling){0};
    if (!lock_provide(ctx, request, bundling))
        return false;
    if (!bundling->plan.solution.found)
        return true;
    if (!inputs_addresses_check(ctx, &bundling->inputs) ||
        !directory_create(ctx, path_directory(arena, output)))
        return false;
    interrupts_catch();
    /* The downloads wait beside the bundle, since /tmp is often too small for them. */
    Context beside = context_with(ctx, PAIRS({"TMPDIR", path_directory(arena, output)}));
    const char *scratch = directory_temporary(&beside);
    ctx->error = beside.error;
    bool is_made =
        scratch &&
        archive_make(ctx, scratch,
                     path_join(arena, path_directory(arena, scratch), path_name(output)), bundling);
    directory_discard(scratch);
    return is_made || (interrupts_pending() && fail(ctx, STATUS_FAILED, "interrupted"));
}
