/* Each target is first resolved with the versions of those before it as preferences. Where they
 * differ, all are offered the oldest of those versions, and then the newest. The catalog alone goes
 * through that first, which saves most of the questions to the index. */
#include "up/locking.h"

#include <string.h>

#include "spec/lock.h"
#include "up/agreement.h"
#include "up/origins.h"
#include "up/prebuilt_sources.h"
#include "up/resolve.h"
#include "up/targets.h"

typedef struct {
    Inputs inputs;
    Plan plan;
    Pairs agreed; /* the versions that it has taken over from other targets */
} TargetPlan;

typedef struct {
    Context *ctx;
    const Inputs *inputs;
    ARRAY(TargetPlan) targets;
    bool asks_index;
    Pairs refused[PROPOSAL_COUNT]; /* the versions that some target has not taken */
    Strings unreachable;           /* the indexes that an earlier target has found to be so */
} Locker;

static bool is_resolved(const TargetPlan *target)
{
    return target->plan.solution.stack.packages.count > 0;
}

static Stacks stacks_of(const Locker *locker)
{
    Stacks stacks = {0};
    array_each (target, locker->targets) {
        array_push(locker->ctx->arena, &stacks, target->plan.solution.stack);
        array_last(stacks)->name = target->inputs.target_name;
    }
    return stacks;
}

static const Stack *preferences_of(const Locker *locker, const TargetPlan *target)
{
    Arena *arena = locker->ctx->arena;
    Stacks own = {0}, others = {0};
    array_each (each, locker->targets) {
        Inputs resolved = each->inputs;
        resolved.lock = each->plan.solution.stack;
        if (is_resolved(each))
            array_push(arena,
                       text_equal(resolved.target_name, target->inputs.target_name) ? &own
                                                                                    : &others,
                       origins_preferred(locker->ctx, &resolved));
    }
    if (target->inputs.preferred)
        array_push(arena, &own, *target->inputs.preferred);
    return preferences_merge(arena, &locker->inputs->catalog, target->agreed, own, others);
}

/* Makes the target's plan anew, with its preferences as they are now. */
static bool target_solve(Locker *locker, TargetPlan *target)
{
    Context *ctx = locker->ctx;
    Inputs *inputs = arena_new(ctx->arena, Inputs, 1);
    Plan *plan = &target->plan;
    *inputs = target->inputs;
    inputs->preferred = preferences_of(locker, target);
    Query query = inputs_query(inputs);
    query.target = plan->query.target;
    strings_add_all(ctx->arena, &query.unreachable, locker->unreachable);
    *plan = (Plan){query, .warnings = plan->warnings, .notices = plan->notices};
    if (!plan_solve(ctx, inputs, PURPOSE_LOCK, plan) ||
        !prebuilt_suppose(ctx, inputs, PURPOSE_LOCK, plan))
        return false;
    if (!locker->asks_index || !plan->solution.found)
        return true;
    bool is_answered = plan_resolve_aside(ctx, inputs, RESOLVE_TO_LOCK, plan);
    array_each (index, plan->unanswering)
        strings_add_once(ctx->arena, &locker->unreachable, *index);
    return is_answered;
}

/* Has the target solved with the versions as preferences, and finds those that it does not take. */
static bool versions_offer(Locker *locker, TargetPlan *target, Pairs versions, Pairs *refused)
{
    Context *ctx = locker->ctx;
    Arena *arena = ctx->arena;
    *refused = versions_lacking(arena, &target->plan.solution.stack, versions);
    if (!refused->count)
        return true;
    Pairs agreed = target->agreed;
    target->agreed = (Pairs){0};
    array_each (version, agreed)
        pairs_set(arena, &target->agreed, version->key, version->value);
    array_each (version, versions)
        pairs_set(arena, &target->agreed, version->key, version->value);
    ctx->mutes++;
    bool is_answered = target_solve(locker, target);
    ctx->mutes--;
    /* An index that fails must not pass for one that lacks a version. */
    if (!is_answered && ctx->error.status == STATUS_FAILED)
        return false;
    error_take(ctx);
    if (is_answered && target->plan.solution.found)
        *refused = versions_lacking(arena, &target->plan.solution.stack, versions);
    return true;
}

static Pairs versions_unrefused(const Locker *locker, Proposal proposal, Pairs versions)
{
    Pairs rest = {0};
    array_each (version, versions)
        if (!text_equal(pairs_get(locker->refused[proposal], version->key), version->value))
            array_push(locker->ctx->arena, &rest, *version);
    return rest;
}

/* Moves all targets to as many of the proposed versions as fit them all. Where one target refuses a
 * version, the attempt is undone, so that the others do not move for nothing. */
static bool versions_share(Locker *locker, Proposal proposal)
{
    Arena *arena = locker->ctx->arena;
    Pairs open = versions_unrefused(
        locker, proposal,
        versions_proposed(arena, &locker->inputs->catalog, stacks_of(locker), proposal));
    if (locker->asks_index && open.count)
        report(locker->ctx, EVENT_STAGE, "Trying the %s of the versions that differ",
               proposal == PROPOSE_OLDEST ? "oldest" : "newest");
    size_t size = locker->targets.count * sizeof(TargetPlan);
    const TargetPlan *before =
        memcpy(arena_new(arena, TargetPlan, locker->targets.count), locker->targets.items, size);
    for (; open.count; open = versions_unrefused(locker, proposal, open)) {
        Pairs refused = {0};
        array_each (target, locker->targets)
            if (!refused.count && !versions_offer(locker, target, open, &refused))
                return false;
        if (!refused.count)
            break;
        memcpy(locker->targets.items, before, size);
        array_each (version, refused)
            pairs_set(arena, &locker->refused[proposal], version->key, version->value);
    }
    return true;
}

static bool target_fail(Context *ctx, const TargetPlan *target)
{
    const char *name = target->inputs.target_name;
    if (name && ctx->error.status != STATUS_USAGE && !interrupts_pending())
        ctx->error.message =
            text_format(ctx->arena, "for the target %s: %s", name, ctx->error.message);
    return false;
}

static bool has_same_targets(const Locker *locker)
{
    Arena *arena = locker->ctx->arena;
    return text_equal(strings_join(arena, stacks_names(arena, stacks_of(locker)), " "),
                      strings_join(arena, stacks_names(arena, locker->inputs->locks), " "));
}

/* Gives each target its locked stack, or else the one that the catalog gives it. */
static bool locker_open(Context *ctx, const Inputs *inputs, Locker *locker)
{
    Strings names = targets_names(ctx->arena, inputs);
    *locker = (Locker){ctx, inputs};
    locker->targets.count = names.count ? names.count : 1;
    locker->targets.items = arena_new(ctx->arena, TargetPlan, locker->targets.count);
    for (size_t i = 0; i < locker->targets.count; i++) {
        TargetPlan *target = &locker->targets.items[i];
        target->inputs = *inputs;
        target->inputs.target_warning = NULL;
        if ((names.count && !target_take(ctx, &target->inputs, names.items[i])) ||
            !plan_make(ctx, &target->inputs, PURPOSE_LOCK, &target->plan))
            return target_fail(ctx, target);
    }
    if (!inputs->request.locked || has_same_targets(locker))
        return true;
    error_set(ctx, STATUS_NO, "dodai.lock is out of date: the spec now has other targets");
    return fail_hint(ctx, "`dodai lock` updates it");
}

static bool is_current(const Locker *locker)
{
    array_each (target, locker->targets)
        if (!target->plan.from_lock)
            return false;
    return has_same_targets(locker);
}

bool locking_is_current(Context *ctx, const Inputs *inputs, bool *result)
{
    Locker locker;
    if (!locker_open(ctx, inputs, &locker))
        return false;
    *result = is_current(&locker);
    return true;
}

static bool conflict_take(const Locker *locker, Locking *locking)
{
    array_each (target, locker->targets)
        if (!target->plan.solution.found) {
            plan_report(locker->ctx, &target->plan);
            locking->conflict = target->plan.solution.conflict;
            locking->conflict.target = target->inputs.target_name;
            return true;
        }
    return false;
}

/* Solves each target that has no resolved stack. It stops at the first that has a conflict. */
static bool targets_solve(Locker *locker)
{
    Context *ctx = locker->ctx;
    array_each (target, locker->targets) {
        const char *name = target->inputs.target_name;
        if (is_resolved(target))
            continue;
        if (locker->asks_index)
            report(ctx, EVENT_STAGE, "Resolving packages%s%s", name ? " for " : "",
                   text_or(name, ""));
        if (!target_solve(locker, target))
            return target_fail(ctx, target);
        if (!target->plan.solution.found)
            return true;
    }
    return versions_share(locker, PROPOSE_OLDEST) && versions_share(locker, PROPOSE_NEWEST);
}

static Pairs differences_describe(Arena *arena, const Catalog *catalog, Stacks stacks)
{
    Pairs differences = versions_proposed(arena, catalog, stacks, PROPOSE_OLDEST);
    array_each (difference, differences) {
        Strings versions = {0}, parts = {0};
        array_each (stack, stacks)
            if (stack_version(arena, stack, difference->key))
                strings_add_once(arena, &versions, stack_version(arena, stack, difference->key));
        array_each (version, versions) {
            Strings names = {0};
            array_each (stack, stacks)
                if (text_equal(*version, stack_version(arena, stack, difference->key)))
                    array_push(arena, &names, stack->name);
            array_push(
                arena, &parts,
                text_format(arena, "%s on %s", *version, strings_prose(arena, names, "and")));
        }
        difference->value = strings_join(arena, parts, "; ");
    }
    return differences;
}

static bool locker_run(Locker *locker, Locking *locking)
{
    Context *ctx = locker->ctx;
    const Inputs *inputs = locker->inputs;
    *locking = (Locking){.text = inputs->lock_text};
    bool is_new = !is_current(locker);
    for (int pass = 0; pass < 2 && is_new; pass++) {
        locker->asks_index = pass == 1;
        if (!targets_solve(locker))
            return false;
        if (conflict_take(locker, locking))
            return true;
    }
    array_each (target, locker->targets) {
        strings_add_all(ctx->arena, &target->plan.notices, target->plan.solution.stack.notices);
        plan_report(ctx, &target->plan);
        /* A stack that has stayed as it was is not rewritten for what was tried on the way. */
        Stack *stack = &target->plan.solution.stack;
        const Stack *old = &target->inputs.lock;
        if (inputs->lock_text && text_equal(lock_contents_digest(ctx->arena, stack),
                                            lock_contents_digest(ctx->arena, old)))
            stack->unreachable = old->unreachable;
    }
    locking->stacks = stacks_of(locker);
    locking->differences = differences_describe(ctx->arena, &inputs->catalog, locking->stacks);
    if (is_new)
        locking->text = lock_render(ctx->arena, locking->stacks);
    return true;
}

bool locking_run(Context *ctx, const Inputs *inputs, Locking *locking)
{
    Locker locker;
    return locker_open(ctx, inputs, &locker) && locker_run(&locker, locking);
}

bool plan_make_shared(Context *ctx, Inputs *inputs, Purpose purpose, Plan *plan)
{
    Locker locker;
    ctx->mutes++;
    if (inputs->target_name && locker_open(ctx, inputs, &locker) && !is_current(&locker) &&
        targets_solve(&locker))
        array_each (target, locker.targets)
            if (text_equal(target->inputs.target_name, inputs->target_name))
                inputs->preferred = preferences_of(&locker, target);
    ctx->mutes--;
    error_take(ctx); /* what is wrong with another target is not this one's to report */
    return plan_make(ctx, inputs, purpose, plan);
}

bool locking_adopt(Context *ctx, const Locking *locking, Inputs *inputs)
{
    inputs->lock_is_new = !text_equal(inputs->lock_text, locking->text);
    inputs->lock_text = locking->text;
    inputs->request.upgrade = false;
    inputs->upgraded = (Strings){0};
    return lock_parse(ctx, locking->text, "dodai.lock", &inputs->locks) &&
           target_choose(ctx, inputs);
}

static bool locker_plan(Locker *locker, Inputs *inputs, Purpose purpose, Plan *plan)
{
    Context *ctx = locker->ctx;
    Locking locking;
    if (!locker_run(locker, &locking))
        return false;
    *plan = (Plan){.solution = {.conflict = locking.conflict}};
    return locking.conflict.sentences.count ||
           (locking_adopt(ctx, &locking, inputs) && plan_make(ctx, inputs, purpose, plan));
}

bool locking_plan(Context *ctx, Inputs *inputs, Purpose purpose, Plan *plan)
{
    Locker locker;
    return locker_open(ctx, inputs, &locker) && locker_plan(&locker, inputs, purpose, plan);
}

bool locking_renew(Context *ctx, Inputs *inputs, Plan *plan, bool *is_renewed)
{
    Locker locker;
    if (!locker_open(ctx, inputs, &locker))
        return false;
    *is_renewed = !is_current(&locker);
    return !*is_renewed || locker_plan(&locker, inputs, PURPOSE_INSTALL, plan);
}
