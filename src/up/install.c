#include "up/install.h"

#include <string.h>

#include "base/file.h"
#include "doctor/doctor.h"
#include "env/activation.h"
#include "env/inventory.h"
#include "install/build/jit_tools.h"
#include "install/credentials.h"
#include "install/import_findings.h"
#include "install/install.h"
#include "plan/steps.h"
#include "project/changes.h"
#include "up/builds.h"
#include "up/bytecode.h"
#include "up/dependencies.h"
#include "up/named.h"
#include "up/proofs.h"
#include "up/skew.h"
#include "up/sources.h"

/* A fix that would change the generation is of no use: that is about to be removed. */
static void finding_report(Context *ctx, const Finding *finding)
{
    if (finding->severity == SEVERITY_WARNING)
        report(ctx, EVENT_WARNING, "%s [%s]; `dodai doctor` tells more", finding->message,
               finding->cause);
    if (finding->severity != SEVERITY_ERROR)
        return;
    if (!ctx->error.message)
        error_set(ctx, STATUS_NO, "the new environment is broken");
    finding_attach(ctx->arena, finding, &ctx->error);
    array_each (fix, finding->fix)
        if (!strstr(*fix, "/.dodai/gen/"))
            error_add_hint(ctx, "%s", *fix);
}

/* Returns a context with the variables that a new generation will run with. */
static Context generation_context(const Context *ctx, const Inputs *inputs, const Stack *stack,
                                  const char *path)
{
    Command command =
        env_command(ctx, path, stack, inputs->host.toolkits, inputs->spec.env, (Strings){0});
    return context_with(ctx, command.variables);
}

/* Runs `doctor` on a new generation. Warnings are reported, and an error is STATUS_NO. */
static bool generation_examine(Context *ctx, const Inputs *inputs, const Stack *stack,
                               const char *path, Proof *proof)
{
    Context inside = generation_context(ctx, inputs, stack, path);
    Environment env;
    const Target *described = proof->check.on_gpu ? NULL : &stack->target;
    DoctorOptions options = {&inputs->catalog,
                             described,
                             .for_cpu = !stack->uses_gpu,
                             .files_are_verified = true,
                             .ignores_variables = true,
                             .skips_imports = true};
    if (!env_locate(&inside, path, &env)) {
        ctx->error = inside.error;
        return false;
    }
    proof->diagnosis = doctor_examine(&inside, &options, env);
    error_take(ctx);
    array_each (finding, proof->diagnosis.findings)
        finding_report(ctx, finding);
    return !ctx->error.message ||
           fail_hint(ctx, "with --no-doctor it is kept, and `dodai doctor` then tells more");
}

static BuildOptions build_options(const Inputs *inputs, const Plan *plan, bool on_gpu)
{
    const Stack *stack = &plan->solution.stack;
    const Choice *cuda = stack_choice(stack, "cuda");
    const Step *wheels = steps_find(plan->steps, STEP_INSTALL_WHEELS);
    return (BuildOptions){.mode = plan->from_lock ? BUILD_FROM_LOCK : BUILD_FOR_NEW_LOCK,
                          .gpus = stack->uses_gpu || cuda ? stack->target.gpus : (Gpus){0},
                          .on_gpu = on_gpu,
                          .cuda = cuda ? cuda->version : NULL,
                          .gcc = stack_choice(stack, "gcc"),
                          .exclude_newer = stack->exclude_newer,
                          .pages = wheels ? wheels->packages.pages : (Strings){0},
                          .constraints = stack->wheels.constraints,
                          .preferred =
                              inputs->preferred ? inputs->preferred->packages : (Packages){0}};
}

static bool packages_install(const Workspace *workspace, const Inputs *inputs, Plan *plan,
                             Proof *proof, Generation *generation)
{
    Context *ctx = workspace->ctx;
    Stack *stack = &plan->solution.stack;
    BuildOptions options = build_options(inputs, plan, proof->check.on_gpu);
    BuildResults built = {0};
    SourcesSnapshot sources = sources_snapshot(ctx->arena, &inputs->project, stack);
    if (!steps_install(workspace, stack, plan->steps, &options, &built, &proof->integrity) ||
        !origins_scrub(ctx, workspace->env))
        return false;
    builds_record(ctx->arena, &built, stack);
    named_settle_installed(ctx, inputs, generation->path, stack);
    proof->check.modules = plan_checked_modules(ctx->arena, stack);
    sources_record(ctx, &inputs->project, stack, &sources, generation);
    Strings differences = env_differences_from_lock(ctx->arena, generation->path, stack);
    if (!differences.count)
        return dependencies_check(ctx, inputs, plan, generation->path) &&
               jit_tools_provide(workspace, stack, &options, &inputs->spec, &proof->compilers);
    error_set(ctx, STATUS_FAILED, "the new environment is not what the lock says");
    ctx->error.details = differences;
    return false;
}

static bool stack_check(const Workspace *workspace, const Inputs *inputs, const Stack *stack,
                        Proof *proof, const Generation *generation)
{
    Succession succession = succession_find(workspace->ctx, proof->before, workspace->env, stack);
    if (succession.before)
        bytecode_carry_over(succession.before->path, workspace->env);
    return (!proof->with_doctor ||
            generation_examine(workspace->ctx, inputs, stack, workspace->env, proof)) &&
           proofs_provide(workspace, stack, &proof->check, &succession, generation,
                          &proof->smoke_test);
}

/* Damage is rare, so where nothing is compiled against the files they are read while the check
 * runs. If any is damaged, the check has proven nothing, and all is done again in order. */
static bool stack_prove(const Workspace *workspace, const Inputs *inputs, Plan *plan, Proof *proof,
                        Generation *generation)
{
    const Stack *stack = &plan->solution.stack;
    Integrity *integrity = &proof->integrity;
    integrity->is_deferred = installer_uses_wheels(stack->installer) && !stack->builds.count;
    if (integrity->is_deferred) {
        BackgroundCheck files;
        if (!packages_install(workspace, inputs, plan, proof, generation))
            return false;
        background_check_start(&files, workspace, stack->packages, integrity);
        bool works = stack_check(workspace, inputs, stack, proof, generation);
        if (background_check_finish(&files, workspace->ctx->arena, integrity) ||
            interrupts_pending())
            return works && files.is_intact;
        integrity->is_deferred = false;
    }
    return packages_install(workspace, inputs, plan, proof, generation) &&
           stack_check(workspace, inputs, stack, proof, generation);
}

/* Looks for version skew in a generation that has failed its check, unless it is a lock's. */
static bool skew_find(const Workspace *workspace, const Inputs *inputs, Plan *plan, Proof *proof)
{
    const Stack *stack = &plan->solution.stack;
    if (!proof->diagnosis.env.prefix || workspace->ctx->error.status != STATUS_NO ||
        (plan->from_lock && !inputs->lock_is_new) || !installer_uses_wheels(stack->installer))
        return false;
    Context inside = generation_context(workspace->ctx, inputs, stack, workspace->env);
    return (findings_count(proof->diagnosis.findings, SEVERITY_ERROR) ||
            diagnosis_add_imports(&inside, &proof->diagnosis)) &&
           skew_learn(workspace, inputs, &proof->diagnosis, plan);
}

static const char *builds_names(Arena *arena, const Stack *stack)
{
    Strings names = {0};
    array_each (build, stack->builds)
        if (build->asked.source)
            array_push(arena, &names, build->asked.name);
    return strings_join(arena, names, " ");
}

static void flush_run(Context *ctx, void *path)
{
    filesystem_flush(ctx, path);
}

/* Records the files while they go to the disk. The record alone then follows them there. */
static bool generation_flush(Context *ctx, const Generation *generation, FileRecords proven)
{
    Task flush;
    task_start(&flush, ctx, flush_run, (void *)generation->path);
    bool is_recorded = generation_record_files(ctx, generation, proven);
    task_join(&flush, ctx->arena);
    if (flush.ctx.error.message) {
        ctx->error = flush.ctx.error;
        return false;
    }
    return is_recorded && file_flush(ctx, path_join(ctx->arena, generation->path, FILE_RECORDS)) &&
           directory_flush(ctx, generation->path);
}

bool generation_install(const Workspace *workspace, const Inputs *inputs, Plan *plan, Proof *proof,
                        Generation *generation)
{
    Context *ctx = workspace->ctx;
    const char *names = builds_names(ctx->arena, &plan->solution.stack);
    if (!stack_prove(workspace, inputs, plan, proof, generation)) {
        plan->has_new_bounds = !interrupts_pending() && skew_find(workspace, inputs, plan, proof);
        return interrupts_pending() && fail(ctx, STATUS_FAILED, "interrupted");
    }
    /* A lock that was made without building may have had to guess the name of a package. */
    if (!inputs->request.locked &&
        !text_equal(names, builds_names(ctx->arena, &plan->solution.stack)))
        plan->from_lock = false;
    double start = clock_seconds();
    bool is_on_disk = generation_flush(ctx, generation, proof->integrity.files);
    proof->integrity.seconds += clock_seconds() - start;
    return is_on_disk;
}
