#include "up/resolve.h"

#include "base/file.h"
#include "catalog/index.h"
#include "catalog/recipe.h"
#include "install/index_probe.h"
#include "install/install.h"
#include "plan/steps.h"
#include "up/address_hashes.h"
#include "up/base.h"
#include "up/build_needs.h"
#include "up/builds.h"
#include "up/locked_files.h"
#include "up/members.h"
#include "up/named.h"
#include "up/partial_upgrade.h"
#include "up/pick_effects.h"
#include "up/pick_review.h"
#include "up/picks.h"
#include "up/prebuilt.h"
#include "up/providers.h"
#include "up/relax.h"
#include "up/resolution.h"

enum {
    MAX_ROUNDS = 32
};

Workspace workspace_for(Context *ctx, const Inputs *inputs, const char *env, const char *scratch,
                        const char *log)
{
    return workspace_open((Workspace){.ctx = ctx,
                                      .catalog = &inputs->catalog,
                                      .host = &inputs->host,
                                      .project = inputs->project.directory,
                                      .env = env,
                                      .scratch = scratch,
                                      .log = log,
                                      .indexes = inputs->spec.indexes,
                                      .variables = inputs->spec.env,
                                      .origins = inputs_asked(ctx->arena, inputs),
                                      .target = &inputs->target,
                                      .base = inputs->base});
}

bool workspace_aside(Context *ctx, const Inputs *inputs, Workspace *workspace)
{
    const char *scratch = inputs_addresses_check(ctx, inputs) ? directory_temporary(ctx) : NULL;
    if (!scratch)
        return false;
    interrupts_catch();
    *workspace = workspace_for(ctx, inputs, path_join(ctx->arena, scratch, "env"), scratch, NULL);
    return true;
}

/* Whether the lock must be installed as it is, or not at all. */
static bool is_lock_binding(const Resolver *resolver)
{
    return resolver->inputs->request.locked || !resolver->inputs->yaml;
}

/* Keeps the indexes from serving the names of the project's own packages. One that the lock has
 * from a source is the project's own until a line or an upgrade asks for it anew. */
static void names_reserve(const Resolver *resolver, Requirements *origins)
{
    Arena *arena = resolver->ctx->arena;
    const Inputs *inputs = resolver->inputs;
    Strings names = {0};
    strings_add_all(arena, &names, inputs->removed_private);
    strings_add_all(arena, &names, inputs->spec.reserved);
    array_each (package, inputs->lock.packages)
        if (package->source && !inputs->request.upgrade &&
            !strings_contain(inputs->upgraded, package->name) &&
            !catalog_component(&inputs->catalog, package->name) &&
            !requirements_find(*origins, package->name))
            array_push(arena, &names, package->name);
    array_each (name, names) {
        if (!requirements_find(*origins, *name))
            array_push(arena, origins, (Requirement){*name});
        Requirement *line = requirements_find(*origins, *name);
        line->index = line->source || line->index ? line->index : INDEX_NONE;
    }
}

/* Decides the spec's markers for the Python of this round. */
static bool lines_select(Resolver *resolver)
{
    Spec *selected = &resolver->selected;
    *selected = resolver->spec;
    if (!stack_select(resolver->ctx, resolver_stack(resolver), &selected->packages) ||
        !stack_select(resolver->ctx, resolver_stack(resolver), &selected->constraints))
        return false;
    members_select(resolver);
    if (!resolver->inputs->yaml)
        return true;
    Requirements *asked = &resolver->workspace->origins;
    *asked = spec_origins(resolver->ctx->arena, selected);
    names_reserve(resolver, asked);
    return true;
}

/* Drops the vendors' indexes that the stack needs and that are out of reach. */
static Round indexes_check(const Resolver *resolver)
{
    Context *ctx = resolver->ctx;
    Pairs indexes = resolver->spec.indexes, unreachable = {0};
    Pairs pages = plan_pages(ctx, &resolver->inputs->catalog, resolver_stack(resolver), indexes);
    array_each (page, pages)
        if (index_forbidden(ctx, indexes, page->key))
            pairs_set(ctx->arena, &unreachable, page->key, FORBIDDEN_INDEX);
    if (!indexes_find_unreachable(resolver->workspace, pages, &unreachable))
        return ROUND_FAILED;
    array_each (index, unreachable) {
        plan_drop_index(ctx->arena, resolver->plan, index->key, index->value);
        strings_add_once(ctx->arena, &resolver->plan->unanswering, index->key);
    }
    if (!unreachable.count || !is_lock_binding(resolver))
        return unreachable.count ? ROUND_AGAIN : ROUND_DONE;
    error_set(ctx, STATUS_FAILED,
              "dodai.lock takes packages from the %s index, which is out of reach",
              unreachable.items[0].key);
    strings_add(ctx->arena, &ctx->error.details,
                text_format(ctx->arena, "it %s", unreachable.items[0].value));
    error_add_hint(ctx, "name a mirror of it under `indexes` in dodai.yaml, or run `dodai up` "
                        "without --locked");
    return ROUND_FAILED;
}

/* Has the installer get what it needs, such as an interpreter. */
static Round installer_prepare(const Resolver *resolver)
{
    Context *ctx = resolver->ctx;
    const InstallerOps *installer = installer_ops(resolver_stack(resolver)->installer);
    ResolveRequest request = resolver_request(resolver);
    Refusal refusal = {0};
    if (!installer->prepare || installer->prepare(resolver->workspace, &request, &refusal))
        return ROUND_DONE;
    if (is_lock_binding(resolver))
        return ROUND_FAILED;
    if (refusal.kind == REFUSAL_LOCK) {
        report(ctx, EVENT_WARNING,
               "dodai.lock does not fit this machine, so the stack is resolved again. %s",
               ctx->error.details.items[0]);
        return ROUND_AGAIN;
    }
    Range asked = range_of(ctx->arena, text_or(resolver->spec.python.value, ""));
    if (refusal.kind != REFUSAL_INTERPRETER || range_pin(&asked) ||
        strings_contain(resolver->plan->query.unreachable, "python"))
        return ROUND_FAILED;
    report(ctx, EVENT_NOTICE, "%s; looking among the installed ones", ctx->error.message);
    plan_drop_index(ctx->arena, resolver->plan, "python", NULL);
    return ROUND_AGAIN;
}

/* A framework that came along with another package must suit the machine like any other. */
static bool transitive_components_add(const Resolver *resolver, Packages packages)
{
    const Query *query = &resolver->plan->query;
    size_t before = query->implied.count;
    array_each (component, query->catalog->components) {
        const Package *package = packages_find(packages, component->name);
        package =
            package ? package : packages_find_from(packages, component->conda_name, PROVIDER_CONDA);
        if (package && package->provider != PROVIDER_SPACK && !package->source &&
            version_of(package->version).text && component->pinned &&
            component->kind <= KIND_PACKAGE &&
            !stack_choice(resolver_stack(resolver), component->name) &&
            !requirements_find(query->implied, component->name))
            query_bound(resolver->ctx->arena, &resolver->plan->query, component->name,
                        "<=", package->version);
    }
    return query->implied.count > before;
}

/* Most of dodai's choices are only preferences to Spack, so this takes over what Spack has chosen.
 */
static void spack_choice_settle(const Context *ctx, Stack *stack, const Package *package,
                                Choice *choice)
{
    Arena *arena = ctx->arena;
    Version exact = spack_version_number(arena, package->version),
            planned = version_of(choice->version);
    if (!exact.text || text_equal(package->version, choice->build))
        return;
    if (!version_reaches(&planned, &exact) || !version_reaches(&exact, &planned)) {
        choice->why = "Spack's choice";
        report(ctx, EVENT_NOTICE, "Spack has taken %s %s, where the plan had %s", choice->name,
               package->version, choice->version);
    }
    choice->version = exact.text;
    if (text_equal(choice->name, "python"))
        stack->python = range_of(arena, version_prefix(arena, &exact, 2));
}

/* Gives the stack its packages and their exact versions, and plans its steps again. */
static bool stack_settle(const Resolver *resolver, Packages packages)
{
    Arena *arena = resolver->ctx->arena;
    Stack *stack = resolver_stack(resolver);
    stack->packages = packages;
    stack->spec_digest = spec_digest(arena, &resolver->inputs->spec);
    stack->foreign_digest = resolver->inputs->foreign.digest;
    stack->indexes_digest = spec_indexes_digest(arena, &resolver->inputs->spec);
    array_each (choice, stack->choices) {
        const Package *package = choice->version_package
                                     ? packages_find(packages, choice->version_package)
                                     : choice_package(choice, packages);
        if (!package || text_empty(package->version))
            continue;
        if (package->provider == PROVIDER_SPACK) {
            spack_choice_settle(resolver->ctx, resolver_stack(resolver), package, choice);
            continue;
        }
        Version exact = version_of(package->version), planned = version_of(choice->version);
        choice->version = choice->version_package && exact.text
                              ? version_prefix(arena, &exact, planned.part_count)
                              : text_until(arena, package->version, "+");
    }
    named_settle(resolver->ctx, resolver->inputs, stack);
    picks_describe(resolver);
    /* A plan shows what the installer is asked for, and not all that it has answered. */
    ResolveRequest shown = {0};
    if (resolver->mode == RESOLVE_TO_PLAN)
        stack->packages = (Packages){0};
    if (!plan_steps(resolver->ctx, &resolver->inputs->catalog, stack,
                    inputs_distro(resolver->inputs, &stack->target), resolver->spec.indexes,
                    &shown.steps))
        return false;
    if (resolver->mode == RESOLVE_TO_PLAN)
        picks_apply(resolver, true, &shown);
    resolver->plan->steps = shown.steps;
    return true;
}

/* Adds the project itself, of which the installer has resolved only the requirements. */
static void project_add(const Resolver *resolver, Packages *packages)
{
    Arena *arena = resolver->ctx->arena;
    array_each (line, resolver_stack(resolver)->wheels.packages)
        if (line->is_project && !packages_find_from(*packages, line->name, PROVIDER_WHEEL))
            array_push(arena, packages,
                       (Package){line->name, "", .provider = PROVIDER_WHEEL, .source = line->source,
                                 .editable = true});
}

/* An addition seldom moves what is there, unless it has taken a second try to fit it in. */
static Packages packages_likely(const Resolver *resolver)
{
    const Inputs *inputs = resolver->inputs;
    bool is_addition = inputs->request.packages.count && !inputs->request.upgrade &&
                       !inputs->upgraded.count && !inputs->request.removed.count;
    /* The system's packages must be linked in before any other. */
    return is_addition && !resolver->has_asked && !inputs->base ? inputs->lock.packages
                                                                : (Packages){0};
}

/* Has the installer resolve the stack, and looks at what it has chosen. */
static Round packages_resolve(Resolver *resolver)
{
    Context *ctx = resolver->ctx;
    const Inputs *inputs = resolver->inputs;
    Plan *plan = resolver->plan;
    Stack *stack = resolver_stack(resolver);
    const Stack *lock = inputs->request.upgrade ? &(Stack){0} : &inputs->lock;

    /* A source that is compiled against a framework is dodai's to build, not the installer's. */
    if (builds_mark_sources(resolver->workspace, &resolver->spec, lock->packages)) {
        resolver_require(resolver, recipe_general_base(ctx));
        return ROUND_AGAIN;
    }

    prebuilt_pages_confine(resolver);
    Round round = prebuilt_find(resolver, picks_make(resolver));
    if (round != ROUND_DONE)
        return round;

    ResolveRequest request = resolver_request(resolver);
    picks_apply(resolver, true, &request);
    request.likely = packages_likely(resolver);
    resolver->has_asked = true;
    Packages packages = {0};
    Refusal refusal = {0};
    if (!installer_ops(stack->installer)
             ->resolve(resolver->workspace, &request, &packages, &refusal))
        return refusal_handle(resolver, refusal);
    project_add(resolver, &packages);

    /* The resolved packages may tell the solver something that it did not know. */
    if (query_learn_packages(ctx, &plan->query, packages) ||
        transitive_components_add(resolver, packages) || python_step_back(resolver, packages) ||
        builds_mark_archives(resolver->workspace, &resolver->spec, stack, packages, lock->packages))
        return ROUND_AGAIN;
    round = picks_review(resolver, packages);
    if (round != ROUND_DONE)
        return round;
    const Choice *unhashed =
        choice_without_allowed_hash(ctx->arena, &resolver->selected, stack, packages);
    if (unhashed) {
        plan_drop_index(ctx->arena, plan, unhashed->index, "has no file with the spec's hashes");
        return ROUND_AGAIN;
    }

    /* Both agree. What is left is to pin the sources, and to check the result against the spec.
     * A dry run of conda resolves no wheels, so it cannot be held to that. */
    bool lacks_wheels = request.is_dry_run && !request.is_for_lock &&
                        installer_uses_conda(stack->installer) && stack->wheels.packages.count;
    Builds previous = inputs->preferred ? inputs->preferred->builds : (Builds){0};
    return (resolver->mode == RESOLVE_TO_PLAN ||
            builds_pin(resolver->workspace, stack, previous)) &&
                   (resolver->mode != RESOLVE_TO_LOCK ||
                    build_needs_foresee(resolver, &packages)) &&
                   (lacks_wheels ||
                    resolution_check(ctx, inputs, &resolver->selected, stack, packages)) &&
                   locked_files_check(resolver, packages) &&
                   address_hashes_check(resolver, packages) && stack_settle(resolver, packages)
               ? ROUND_DONE
               : ROUND_FAILED;
}

/* Tries the plan's stack. The cheap checks come first, and each may ask for another round. */
static Round round_run(Resolver *resolver)
{
    Plan *plan = resolver->plan;
    Round round = lines_select(resolver) ? indexes_check(resolver) : ROUND_FAILED;
    if (round != ROUND_DONE)
        return round;
    plan_report(resolver->ctx, plan);
    if (resolver->mode < RESOLVE_TO_LOCK &&
        !root_steps_check(resolver->ctx, plan->steps, resolver->mode != RESOLVE_TO_INSTALL))
        return ROUND_FAILED;
    round = installer_prepare(resolver);
    return round != ROUND_DONE || plan->from_lock ? round : packages_resolve(resolver);
}

/* The needs of the picks may be in the way of what a later round has learned. They are then left
 * out, and the next round picks again. */
static bool stack_solve_again(const Resolver *resolver)
{
    Plan *plan = resolver->plan;
    Purpose purpose = resolver_purpose(resolver);
    if (!plan_solve(resolver->ctx, resolver->inputs, purpose, plan))
        return false;
    if (plan->solution.found || !plan->query.needs.count)
        return true;
    plan->query.needs = (Requirements){0};
    return plan_solve(resolver->ctx, resolver->inputs, purpose, plan);
}

/* The first round takes the plan as it comes, unless a package's provider has just changed. Each
 * later one solves again with what the one before has added to the query. */
static Round rounds_run(Resolver *resolver)
{
    Plan *plan = resolver->plan;
    bool is_stale = (providers_settle(resolver) || resolver->has_floors) && !plan->from_lock;
    plan->query.spec = &resolver->spec;
    Round round = is_stale ? ROUND_AGAIN : round_run(resolver);
    for (size_t count = 1; round == ROUND_AGAIN && count < MAX_ROUNDS && !interrupts_pending();
         count++) {
        if (!stack_solve_again(resolver) ||
            (prebuilt_withdraw(resolver) && !stack_solve_again(resolver)))
            round = ROUND_FAILED;
        else if (plan->solution.found)
            round = round_run(resolver);
        else
            break;
    }
    plan->query.spec = &resolver->inputs->spec;
    return round;
}

/* The installer would rather hold an upgraded package back than move one that it is told to keep.
 * So this finds the newest versions with nothing kept, and demands those of the upgraded packages.
 */
static bool floors_add(Resolver *resolver)
{
    Context *ctx = resolver->ctx;
    Inputs unbound = partial_upgrade_widen(ctx->arena, resolver->inputs);
    Purpose purpose = resolver_purpose(resolver);
    Plan newest;
    report(ctx, EVENT_STAGE, "Looking for the newest %s",
           strings_prose(ctx->arena, resolver->inputs->upgraded, "and"));
    ctx->mutes++;
    bool is_answered =
        plan_make(ctx, &unbound, purpose, &newest) &&
        (!newest.solution.found || plan_resolve_aside(ctx, &unbound, RESOLVE_TO_LOCK, &newest));
    ctx->mutes--;
    if (!is_answered)
        return false;
    resolver->has_floors = partial_upgrade_bound(ctx->arena, resolver->inputs,
                                                 &newest.solution.stack, &resolver->spec);
    return true;
}

bool plan_resolve(Workspace *workspace, const Inputs *inputs, ResolveMode mode, Plan *plan)
{
    Context *ctx = workspace->ctx;
    Resolver resolver = {ctx, workspace, inputs, plan, mode, inputs->spec};
    if (!plan_read_spack_index(ctx, inputs, PURPOSE_INSTALL, plan) ||
        (inputs->upgraded.count && !plan->query.spack_index && !floors_add(&resolver)))
        return false;
    Round round = rounds_run(&resolver);
    inspector_close(&resolver.judge.inspector);
    if (interrupts_pending())
        return fail(ctx, STATUS_FAILED, "interrupted");
    if (round == ROUND_DONE)
        return true;

    /* The picks say best why there is no stack, and next to them the installer's own words. */
    bool is_refused =
        resolver.first_refusal.message &&
        (round == ROUND_AGAIN || ctx->error.message == resolver.first_refusal.message);
    Conflict conflict = picks_conflict(&resolver);
    if (round == ROUND_CONFLICT || (is_refused && conflict.sentences.count)) {
        error_take(ctx);
        base_conflict_explain(ctx->arena, inputs, &conflict);
        plan->solution = (Solution){.conflict = conflict};
        return true;
    }
    if (is_refused) {
        ctx->error = resolver.first_refusal;
        base_refusal_explain(ctx, inputs);
    }
    if (is_refused || round == ROUND_FAILED)
        return false;
    plan_report(ctx, plan);
    return !plan->solution.found ||
           fail(ctx, STATUS_FAILED, "dodai and the installer found no versions that both accept");
}

bool plan_resolve_aside(Context *ctx, const Inputs *inputs, ResolveMode mode, Plan *plan)
{
    Workspace workspace;
    if (!workspace_aside(ctx, inputs, &workspace))
        return false;
    bool is_answered = plan_resolve(&workspace, inputs, mode, plan);
    directory_discard(workspace.scratch);
    return is_answered;
}
