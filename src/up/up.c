#include "up/up.h"

#include <string.h>

#include "base/file.h"
#include "base/threads.h"
#include "base/variable.h"
#include "catalog/bundled.h"
#include "env/activation.h"
#include "env/inventory.h"
#include "install/uv/base.h"
#include "plan/steps.h"
#include "project/gc.h"
#include "project/generations.h"
#include "project/kernel.h"
#include "spec/lock.h"
#include "spec/spec_file.h"
#include "up/bundle/store.h"
#include "up/bundle/unpack.h"
#include "up/dependencies.h"
#include "up/from_changes.h"
#include "up/install.h"
#include "up/locking.h"
#include "up/named.h"
#include "up/own_files.h"
#include "up/prebuilt_sources.h"
#include "up/preferences.h"
#include "up/resolve.h"
#include "up/sources.h"
#include "up/targets.h"

static bool checks_on_gpu(const UpOptions *options, const Up *up)
{
    return up->plan.solution.stack.uses_gpu && !options->cpu_check;
}

static bool has_stale_bundled(Arena *arena, const char *env, const Stack *stack)
{
    array_each (build, stack->builds)
        if (build_is_bundled(arena, build) &&
            bundled_package_is_stale(arena, build->asked.name,
                                     text_or(env_site_packages(arena, env), env)))
            return true;
    return false;
}

static const char *changes_by_hand(Arena *arena, Up *up)
{
    HandEdits *edits = &up->by_hand;
    if (!edits->is_known && up->generation.finished)
        edits->changes = generation_changes(arena, &up->generation);
    edits->is_known = true;
    return edits->changes;
}

static void hand_edits_find(Context *ctx, void *shared)
{
    Up *up = shared;
    if (!changes_by_hand(ctx->arena, up) && up->generation.finished)
        up->by_hand.additions = generation_additions(ctx->arena, &up->generation);
}

static bool generation_matches(Arena *arena, Up *up, const Stack *stack)
{
    const Generation *generation = &up->generation;
    return generation->finished && !up->sources_changed && !up->must_move &&
           text_equal(generation->made_at, generation->path) &&
           text_equal(generation->contents, lock_contents_digest(arena, stack)) &&
           !changes_by_hand(arena, up) &&
           !env_differences_from_lock(arena, generation->path, stack).count &&
           base_links_are_current(arena, generation->path, up->inputs.base, stack->packages) &&
           !has_stale_bundled(arena, generation->path, stack);
}

/* It does not look at the other targets. */
static bool is_all_done(Context *ctx, const UpOptions *options, Up *up)
{
    const Inputs *inputs = &up->inputs;
    const Generation *current = &up->generation;
    if (inputs->target_name && !text_equal(inputs->target_name, current->target))
        return false;
    if (!up->plan.from_lock || inputs->from_edit.after ||
        !generation_matches(ctx->arena, up, &inputs->lock) ||
        (checks_on_gpu(options, up) && !current->checked_on_gpu) ||
        !text_equal(inputs->lock_text,
                    own_file_text(ctx->arena, generation_file(ctx->arena, current, "dodai.lock"))))
        return false;
    if (inputs->imported &&
        !text_equal(inputs->lock_text, own_file_text(ctx->arena, inputs->project.lock)))
        return false;
    return !inputs->yaml ||
           (text_equal(inputs->yaml, own_file_text(ctx->arena, generation_file(ctx->arena, current,
                                                                               "dodai.yaml"))) &&
            (text_equal(inputs->yaml, own_file_text(ctx->arena, inputs->project.spec)) ||
             !spec_is_to_be_saved(ctx->arena, inputs, current)));
}

static bool driver_reject(Context *ctx, const Host *host)
{
    const Finding *finding = host->findings.items;
    error_set(ctx, STATUS_NO, "the stack is for a GPU, and this machine has none that works");
    if (finding) {
        strings_add(ctx->arena, &ctx->error.details, finding->message);
        strings_add_all(ctx->arena, &ctx->error.details, finding->evidence);
        strings_add_all(ctx->arena, &ctx->error.hints, finding->fix);
    }
    return fail_hint(ctx, "`--gpu none` makes a stack for the CPU; `--cpu-check` installs this one "
                          "for a GPU that is not here yet");
}

/* Better now than after gigabytes. */
static bool machine_check(Context *ctx, const UpOptions *options, const Up *up)
{
    const Inputs *inputs = &up->inputs;
    Stack stack = up->plan.solution.stack;
    stack.uses_gpu = checks_on_gpu(options, up);
    if (stack.uses_gpu) {
        Host host = host_probe(ctx, &inputs->catalog, PROBE_DRIVER);
        if (host.driver_state != DRIVER_WORKING)
            return driver_reject(ctx, &host);
    }
    Strings misfits = stack_incompatibilities(ctx->arena, &stack, &inputs->machine);
    if (misfits.count == 0)
        return true;
    error_set(ctx, STATUS_NO, "the stack for the spec's target does not run on this machine");
    ctx->error.details = misfits;
    if (inputs->target_name)
        return fail_hint(ctx, "without --target, `dodai up` takes the first target that runs here");
    return fail_hint(
        ctx, "take `target` out of dodai.yaml, or carry the stack there with `dodai export sh`");
}

/* Where the lock does not say what the indexes were, the generation's copy of the spec does. */
static bool indexes_changed(Context *ctx, const Up *up)
{
    Spec before;
    const char *yaml, *locked = up->inputs.lock.indexes_digest;
    if (!locked && up->generation.finished &&
        spec_read(ctx, &up->inputs.catalog,
                  generation_file(ctx->arena, &up->generation, "dodai.yaml"), &before, &yaml))
        locked = spec_indexes_digest(ctx->arena, &before);
    error_take(ctx); /* a damaged copy says nothing */
    return locked && !text_equal(locked, spec_indexes_digest(ctx->arena, &up->inputs.spec));
}

static bool up_read(Context *ctx, const UpOptions *options, Up *up)
{
    Request request = options->request;
    request.locked |= options->bundle != NULL;
    request.companion = options->kernel ? KERNEL_PACKAGE : NULL;
    request.may_lack_gpu = options->cpu_check;
    *up = (Up){0};
    if (!inputs_read(ctx, &request, &up->inputs) || !project_owns_link(ctx, &up->inputs.project) ||
        !env_path_check(ctx, up->inputs.project.directory))
        return false;
    up->generation = generation_current(ctx->arena, &up->inputs.project);
    up->must_move = options->number && options->number != up->generation.number;

    Inputs *inputs = &up->inputs;
    if (inputs->lock_text && !request.file && request.packages.count &&
        !path_lexists(inputs->project.spec))
        report(ctx, EVENT_WARNING,
               "there is a dodai.lock but no dodai.yaml, so only the packages that are named now "
               "are kept");
    up->from_store = store_adopt(ctx, inputs);
    /* The lock then says which GPU is meant. */
    if (options->cpu_check && inputs->target.gpus.count == 0 &&
        inputs_lock_is_fresh(ctx->arena, inputs)) {
        inputs->target.gpus = inputs->lock.target.gpus;
        inputs->target.driver = inputs->lock.target.driver;
    }
    return true;
}

static bool up_plan(Context *ctx, Up *up)
{
    Inputs *inputs = &up->inputs;
    if (!plan_make(ctx, inputs, PURPOSE_INSTALL, &up->plan) ||
        !prebuilt_suppose(ctx, inputs, PURPOSE_INSTALL, &up->plan))
        return false;
    up->sources_changed = sources_changed(ctx, &inputs->project, &up->generation, &inputs->lock);
    bool binding = inputs->request.locked || !inputs->yaml || inputs->target_name;
    /* An edited directory may need other packages now, and a new index may have some of the names.
     */
    return binding || !up->plan.from_lock || !(up->sources_changed || indexes_changed(ctx, up)) ||
           plan_solve(ctx, inputs, PURPOSE_INSTALL, &up->plan);
}

static void replacement_report(const Context *ctx, const Up *up)
{
    const Generation *current = &up->generation;
    if (!current->finished)
        return;
    if (*current->made_at && !text_equal(current->made_at, current->path)) {
        report(ctx, EVENT_NOTICE,
               "the project has moved, and an environment cannot: making a new one");
        return;
    }
    const char *changes = text_or(up->by_hand.changes, up->by_hand.additions);
    if (changes)
        report(ctx, EVENT_WARNING,
               "the environment was changed by hand (%s). The new one follows the lock, and "
               "generation %u keeps the changes; to keep a package, name it: `dodai up NAME`",
               changes, current->number);
}

/* Returns the modules that the current generation was not checked for, as when the spec now names a
 * package that had come along with another. */
static Strings modules_unchecked(Context *ctx, const Up *up)
{
    Stack old = {0};
    generation_stack(ctx, &up->generation, &old);
    error_take(ctx); /* a damaged copy has proven nothing */
    Strings unchecked = {0}, checked = plan_checked_modules(ctx->arena, &old),
            due = plan_checked_modules(ctx->arena, &up->plan.solution.stack);
    array_each (module, due)
        if (!strings_contain(checked, *module))
            array_push(ctx->arena, &unchecked, *module);
    return unchecked;
}

/* Leaves in `up` the generation that holds the stack: `fresh`, or the current one if it does. */
static bool stack_install(Workspace *workspace, const UpOptions *options, const Generation *fresh,
                          Up *up)
{
    Context *ctx = workspace->ctx;
    Stack *stack = &up->plan.solution.stack;
    const Generation before = up->generation;
    Proof proof = {steps_find(up->plan.steps, STEP_CHECK)->check,
                   !options->no_doctor,
                   up->by_hand.changes ? NULL : &before,
                   {.rehashes_all = up->by_hand.changes != NULL}};
    proof.check.may_lack_gpu = options->cpu_check;
    proof.check.may_lack_library = options->no_doctor;
    if (proof.check.on_gpu && options->cpu_check) {
        proof.check.on_gpu = false;
        report(ctx, EVENT_WARNING,
               "nothing is checked on a GPU; run `dodai up` again where there is one");
    }
    up->locked_contents = lock_contents_digest(ctx->arena, stack);
    up->built = !generation_matches(ctx->arena, up, stack);
    if (!up->built)
        named_settle_installed(ctx, &up->inputs, up->generation.path, stack);
    if (up->built) {
        replacement_report(ctx, up);
        up->generation = *fresh;
        if (!generation_install(workspace, &up->inputs, &up->plan, &proof, &up->generation))
            return false;
    } else if (!dependencies_check(ctx, &up->inputs, &up->plan, up->generation.path)) {
        return false;
    } else {
        bool is_first_on_gpu = proof.check.on_gpu && !up->generation.checked_on_gpu;
        if (!is_first_on_gpu)
            proof.check.modules = modules_unchecked(ctx, up);
        workspace->env = up->generation.path;
        if ((is_first_on_gpu || proof.check.modules.count) &&
            !smoke_test_run(workspace, stack, &proof.check, &proof.smoke_test))
            return false;
    }
    up->checks = proof.smoke_test.checks;
    if (proof.compilers.name)
        array_push(ctx->arena, &up->checks, proof.compilers);
    up->check_seconds = proof.smoke_test.seconds;
    up->integrity_seconds = proof.integrity.seconds;
    up->generation.checked_on_gpu |= proof.check.on_gpu;
    return true;
}

static void generation_describe(Context *ctx, const Generation *before, Up *up)
{
    enum {
        MAX_SUMMARIZED = 8
    };
    Arena *arena = ctx->arena;
    const Stack *stack = &up->plan.solution.stack;
    Generation *generation = &up->generation;
    Strings parts = stack_describe(arena, stack, up->inputs.spec.packages);
    generation->summary = parts.count > MAX_SUMMARIZED ? strings_brief(arena, parts, MAX_SUMMARIZED)
                                                       : strings_join(arena, parts, ", ");
    Stack old;
    if (up->built && before->finished && generation_stack(ctx, before, &old))
        generation->change =
            packages_difference(arena, stack_contents(arena, &old), stack_contents(arena, stack),
                                up->inputs.spec.packages);
    error_take(ctx); /* a damaged generation must not stand in the way of its successor */
    generation->target = up->inputs.target_name;
    generation->contents =
        up->plan.from_lock ? up->locked_contents : lock_contents_digest(arena, stack);
    generation->inventory = env_inventory(arena, generation->path);
}

static UserFiles files_to_write(Context *ctx, const Generation *before, bool with_spec, Up *up)
{
    const Project *project = &up->inputs.project;
    UserFile spec = project_file_from(ctx->arena, project, project->spec, &up->generation),
             lock = project_file_from(ctx->arena, project, project->lock, &up->generation);
    UserFiles files =
        own_files_changed(ctx, &up->inputs, before, with_spec ? &spec : NULL, &lock, &up->written);
    from_edit_commit(ctx, &up->inputs, &files, &up->written);
    return files;
}

static void notices_report(const Context *ctx, const Up *up)
{
    enum {
        MAX_NAMED = 5
    };
    Arena *arena = ctx->arena;
    const Inputs *inputs = &up->inputs;
    const Stack *stack = &up->plan.solution.stack;
    array_each (name, inputs->request.removed)
        if (packages_find(stack->packages, package_name_normal(arena, *name)))
            report(ctx, EVENT_NOTICE,
                   "%s has left the spec, but stays installed: another package needs it", *name);
    Strings missed = preferences_missed(arena, inputs, stack->packages);
    if (missed.count)
        report(ctx, EVENT_WARNING,
               "these versions of %s do not fit the spec or this machine, so it is %s",
               inputs->foreign.path, strings_brief(arena, missed, MAX_NAMED));
    else if (inputs->foreign.packages.count && inputs->foreign_is_new)
        report(ctx, EVENT_NOTICE, "the versions are those of %s", inputs->foreign.path);
    array_each (variable, inputs->spec.env)
        if (variable_first_unset(ctx, variable->value))
            report(ctx, EVENT_WARNING,
                   "%s under `env` needs the variable %s, which must be set for `dodai run`",
                   variable->key, variable_first_unset(ctx, variable->value));
}

/* The candidate stays on disk, for the user to look into or to take after all. */
static bool generation_reject(Context *ctx, const Generation *before, Up *up)
{
    up->generation = *before;
    up->built = false;
    up->checks = (Checks){0};
    up->plan.solution.stack = (Stack){0};
    return generation_stack(ctx, before, &up->plan.solution.stack);
}

/* An older lock does not list the named packages, which alone is no reason to rewrite it. */
static const char *lock_to_keep(Arena *arena, const Up *up)
{
    const Stack *stack = &up->plan.solution.stack;
    Stack older = named_omit(arena, *stack);
    return up->plan.from_lock ||
                   text_equal(targets_lock_render(arena, &up->inputs, &older), up->inputs.lock_text)
               ? up->inputs.lock_text
               : targets_lock_render(arena, &up->inputs, stack);
}

static bool generation_adopt(Context *ctx, const UpgradePolicy *policy, const Generation *before,
                             Up *up)
{
    Arena *arena = ctx->arena;
    const Inputs *inputs = &up->inputs;
    const Project *project = &inputs->project;
    const char *lock = lock_to_keep(arena, up);
    bool with_spec = spec_is_to_be_saved(arena, inputs, before);
    bool is_compared = policy->compares && up->built && before->finished &&
                       text_equal(before->made_at, before->path);
    Generation *generation = &up->generation;
    generation_describe(ctx, before, up);
    generation->spec_imported = inputs->imported && with_spec;
    /* So it stays if dodai is killed while it measures. */
    generation->passed_over = is_compared && policy->bench_options;
    if (!generation_store(ctx, generation, "dodai.yaml", inputs->yaml,
                          text_or(inputs->spec.most_private_file,
                                  text_or(inputs->request.file, project->spec))) ||
        !generation_store(ctx, generation, "dodai.lock", lock, project->lock) ||
        !generation_store_from(ctx, generation, &inputs->spec, inputs->flat, &inputs->from_edit) ||
        !generation_finish(ctx, generation) ||
        (is_compared &&
         !upgrade_report_make(ctx, project, before, generation, policy, &up->upgrade)))
        return false;
    if (up->upgrade.objections.count)
        return generation_reject(ctx, before, up);
    if (!generation_switch(ctx, project, generation, files_to_write(ctx, before, with_spec, up)))
        return false;
    if (inputs->imported && !with_spec)
        report(ctx, EVENT_NOTICE,
               "dodai.yaml is left as it is; the environment and the lock follow %s",
               inputs->request.file);
    notices_report(ctx, up);
    if (up->built)
        generation_report_users(ctx, before);
    return true;
}

static bool generation_make(Context *ctx, const UpOptions *options, Up *up)
{
    Arena *arena = ctx->arena;
    const Inputs *inputs = &up->inputs;
    const Project *project = &inputs->project;
    Generation fresh, before = up->generation;
    if (!(up->from_store || inputs_addresses_check(ctx, inputs)) ||
        !generation_reserve(ctx, project, up->must_move ? options->number : 0, &fresh))
        return false;
    Workspace workspace =
        workspace_for(ctx, inputs, fresh.path, generation_scratch(arena, project, &fresh),
                      text_format(arena, "%s/logs/%u.log", project->state, fresh.number));
    workspace.inherits_bytecode = before.finished;
    Plan *plan = &up->plan;
    bool in_place = plan->from_lock && generation_matches(arena, up, &inputs->lock);
    Pairs outside = ctx->environment;
    /* The current generation's files are read while the installer waits for the index. */
    Task reading;
    task_start(&reading, ctx, hand_edits_find, up);
    bool answered =
        in_place || (up->from_store ? store_prepare : plan_resolve)(
                        &workspace, inputs,
                        options->cpu_check ? RESOLVE_FOR_OTHER_MACHINE : RESOLVE_TO_INSTALL, plan);
    task_join(&reading, arena);
    bool made = answered && plan->solution.found;
    if (made)
        array_each (notice, plan->solution.stack.notices)
            report(ctx, EVENT_NOTICE, "%s", *notice);
    made = made && stack_install(&workspace, options, &fresh, up);
    ctx->environment = outside;
    made = made && generation_adopt(ctx, &options->policy, &before, up);

    Error failure = error_take(ctx);
    if ((made && (up->built || up->upgrade.objections.count)) ||
        generation_current(arena, project).number == fresh.number) {
        directory_discard(workspace.scratch);
    } else {
        /* This notes the hard links that the files have gained. Otherwise the next `up` would find
         * them touched for no reason that it can see, and read gigabytes. */
        if (up->built && before.finished && !interrupts_pending())
            generation_changes(arena, &before);
        generation_remove(ctx, project, &fresh);
    }
    ctx->error = failure;
    return made || (answered && !plan->solution.found);
}

/* After the lock has proven incomplete, resolves the spec again unless the lock is binding. */
static bool generation_make_from_spec(Context *ctx, const UpOptions *options, Up *up)
{
    if (!up->plan.lock_is_incomplete || options->request.locked || options->bundle ||
        !up->inputs.yaml)
        return false;
    report(ctx, EVENT_NOTICE, "%s, so dodai.lock is resolved again",
           error_take(ctx).details.items[0]);
    up->generation = generation_current(ctx->arena, &up->inputs.project);
    up->from_store = up->inputs.request.locked = false;
    return plan_solve(ctx, &up->inputs, PURPOSE_INSTALL, &up->plan) &&
           (!up->plan.solution.found || generation_make(ctx, options, up));
}

/* After an import has failed, resolves the spec again with the bounds that were found for it. If
 * they leave no stack, that import is still the error. */
static bool generation_make_with_bounds(Context *ctx, const UpOptions *options, Up *up)
{
    enum {
        MAX_ATTEMPTS = 4
    };
    Plan *plan = &up->plan;
    for (size_t i = 0; i < MAX_ATTEMPTS && plan->has_new_bounds; i++) {
        Error failure = error_take(ctx);
        plan->has_new_bounds = false;
        plan->query.implied = plan->query.needs = (Requirements){0};
        up->generation = generation_current(ctx->arena, &up->inputs.project);
        bool is_answered = plan_solve(ctx, &up->inputs, PURPOSE_INSTALL, plan) &&
                           (!plan->solution.found || generation_make(ctx, options, up));
        if (is_answered && plan->solution.found)
            return true;
        if (is_answered) {
            ctx->error = failure;
            strings_add_all(ctx->arena, &ctx->error.details, plan->solution.conflict.sentences);
        }
    }
    return false;
}

static bool up_install(Context *ctx, const UpOptions *options, Up *up)
{
    /* All targets are resolved together, and this machine's is then installed from the new lock. */
    bool is_renewed = false;
    if (up->inputs.target_name && !locking_renew(ctx, &up->inputs, &up->plan, &is_renewed))
        return false;
    if (!up->plan.solution.found || (!is_renewed && is_all_done(ctx, options, up)))
        return true;
    if (generation_make(ctx, options, up) || generation_make_from_spec(ctx, options, up) ||
        generation_make_with_bounds(ctx, options, up))
        return true;
    Generation current = generation_current(ctx->arena, &up->inputs.project);
    const Inputs *inputs = &up->inputs;
    bool is_as_it_was =
        text_equal(inputs->spec_as_read, own_file_text(ctx->arena, inputs->project.spec)) &&
        (inputs->imported ||
         text_equal(inputs->lock_as_read, own_file_text(ctx->arena, inputs->project.lock)));
    if (!up->from_store && store_sums(ctx->arena, &inputs->project))
        error_add_hint(ctx, "this project came from a bundle, which has only the packages of its "
                            "own lock; with no network, bring a new one for `dodai up --bundle`");
    if (current.finished)
        error_add_hint(ctx, "generation %u stays in place%s", current.number,
                       is_as_it_was
                           ? ", with its spec and lock"
                           : ", but the spec or the lock is new; `dodai up` installs that");
    return false;
}

static bool up_change(Context *ctx, const UpOptions *options, Up *up)
{
    interrupts_catch();
    /* Another run may have finished meanwhile, so everything is read again. */
    if (!project_lock(ctx, &up->inputs.project) || !up_read(ctx, options, up) ||
        !up_plan(ctx, up) || !from_edit_begin(ctx, &up->inputs))
        return false;
    up->sources_changed |= up->inputs.from_edit.is_written;
    bool is_answered = up_install(ctx, options, up);
    if (!is_answered || !up->plan.solution.found)
        from_edit_abandon(ctx, &up->inputs);
    return is_answered;
}

static void pins_report(const Context *ctx, const Inputs *inputs)
{
    Strings pinned = {0};
    array_each (package, inputs->spec.packages)
        if (range_pin(&package->range) && !package->source && package->where.file)
            array_push(ctx->arena, &pinned, package->name);
    if (pinned.count)
        report(ctx, EVENT_NOTICE, "the spec pins %s; `dodai up --upgrade %s` goes beyond that",
               strings_prose(ctx->arena, pinned, "and"), pinned.items[0]);
}

static bool up_answer(Context *ctx, const UpOptions *options, Up *up)
{
    bool are_locked = true;
    if (!up_read(ctx, options, up) ||
        (up->inputs.target_name && !locking_is_current(ctx, &up->inputs, &are_locked)) ||
        !up_plan(ctx, up))
        return false;
    return !up->plan.solution.found || (are_locked && is_all_done(ctx, options, up)) ||
           (machine_check(ctx, options, up) && up_change(ctx, options, up));
}

bool up_run(Context *ctx, const UpOptions *options, Up *up)
{
    Unpacked unpacked = {0};
    bool is_answered =
        (!options->bundle || bundle_unpack(ctx, options->bundle, options->request.target,
                                           options->cpu_check, &unpacked)) &&
        up_answer(ctx, options, up);
    bundle_settle(ctx, &unpacked,
                  is_answered && up->plan.solution.found && !up->upgrade.objections.count);
    if (!is_answered)
        return false;
    plan_report(ctx, &up->plan);
    if (!up->plan.solution.found || up->upgrade.objections.count)
        return true;
    named_settle_installed(ctx, &up->inputs, up->generation.path, &up->plan.solution.stack);
    if (options->request.upgrade && !options->request.packages.count)
        pins_report(ctx, &up->inputs);
    const Project *project = &up->inputs.project;
    if (options->kernel)
        up->kernel = kernel_title(ctx->arena, project);
    bool changed = up->built || up->written.count;
    return !(options->kernel || (changed && kernel_is_registered(ctx, project))) ||
           kernel_register(ctx, project);
}
