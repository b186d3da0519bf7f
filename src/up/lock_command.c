#include "up/lock_command.h"

#include "up/own_files.h"

bool lock_command_run(Context *ctx, const Request *request, bool is_dry_run, LockResult *result)
{
    Arena *arena = ctx->arena;
    Inputs *inputs = &result->inputs;
    Request all = *request;
    all.for_all_targets = true;
    *result = (LockResult){0};
    if (!inputs_read(ctx, &all, inputs))
        return false;
    if (installer_uses_spack(inputs_installer(inputs))) {
        error_set(ctx, STATUS_USAGE, "a stack that Spack builds is locked only once it is built");
        return fail_hint(ctx, "`dodai up` does that");
    }
    if (!locking_run(ctx, inputs, &result->locking))
        return false;
    if (result->locking.conflict.sentences.count || request->locked)
        return true;
    bool with_spec = spec_is_to_be_saved(arena, inputs, NULL);
    if (inputs->imported && !with_spec)
        report(ctx, EVENT_NOTICE, "dodai.yaml is left as it is; the lock follows %s",
               inputs->request.file);
    const Project *project = &inputs->project;
    UserFile spec = project_file(arena, project, project->spec, inputs->yaml),
             lock = project_file(arena, project, project->lock, result->locking.text);
    spec.original = text_or(inputs->spec.most_private_file, inputs->request.file);
    UserFiles files =
        own_files_changed(ctx, inputs, NULL, with_spec ? &spec : NULL, &lock, &result->written);
    return is_dry_run || !files.count ||
           (project_lock(ctx, project) && project_files_write(ctx, project, files));
}
