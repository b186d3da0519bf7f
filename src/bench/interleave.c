#include "bench/interleave.h"

#include "base/embedded.h"
#include "base/file.h"
#include "bench/shares.h"
#include "bench/team.h"
#include "host/resources.h"

/* Returns the seconds that went into new processes, which each round pays whatever its workloads.
 */
static double round_run(Team *team, const Schedule *schedule, Shares shares, double spare)
{
    double began = clock_seconds(), cost = 0;
    if (schedule->done)
        team_restart(team);
    double starting = clock_seconds() - began;
    for (size_t i = 0; i < shares.count && !interrupts_pending(); i++) {
        Share *share = &shares.items[i];
        if (!share->takes_part)
            continue;
        double before = clock_seconds();
        team_start(team, team->builtins.items[i].workload);
        double started = clock_seconds();
        double extra = team_measure(team, &team->builtins.items[i], spare * share->fraction);
        starting += started - before;
        share->cost = clock_seconds() - started - extra;
        cost += share->cost;
        schedule_foresee(team->benchmark->ctx, schedule, cost);
    }
    return starting;
}

static bool any_takes_part(Shares shares)
{
    array_each (share, shares)
        if (share->takes_part)
            return true;
    return false;
}

static void rounds_run(Team *team, Schedule schedule)
{
    Context *ctx = team->benchmark->ctx;
    report(ctx, EVENT_STAGE, "Starting torch");
    double began = clock_seconds();
    team_start(team, team->builtins.items[0].workload);
    /* The large models need a GPU in every candidate. On a CPU they would take hours. */
    bool all_fork = team->is_large = true;
    array_each (runner, team->runners) {
        team->is_large &= runner->has_gpu || !result_is_active(runner->result);
        all_fork &= runner->is_forked || !result_is_active(runner->result);
    }
    double first_start = all_fork ? 0 : clock_seconds() - began, starting = 0;
    Shares shares = {0};
    array_each (builtin, team->builtins)
        array_push(ctx->arena, &shares, (Share){builtin->workload, builtin->weight});
    for (Round round;; schedule.done++) {
        double cost = starting + shares_set(shares, team->runners.count, schedule.done,
                                            !schedule.budget->exact_rounds);
        if (!any_takes_part(shares))
            break;
        if (!schedule.done)
            report(ctx, EVENT_STAGE, "Measuring");
        if (!schedule_next(ctx, &schedule, cost, &round))
            break;
        starting =
            round_run(team, &schedule, shares, round.spare) + (schedule.done ? 0 : first_start);
    }
    team_stop(team);
}

/* Returns the number of idle processors. Threads that synchronise take ten times as long if one of
 * them has to wait for a processor. */
static unsigned threads_allow(const Context *ctx)
{
    unsigned all = host_processors(ctx), idle = host_idle_processors(ctx);
    if (idle < all)
        report(ctx, EVENT_NOTICE,
               "other work keeps %u of %u processors busy; the workloads keep to the rest, and the "
               "intervals will be wider",
               all - idle, all);
    return idle;
}

bool interleave_run(const Benchmark *benchmark, Builtins builtins, double end)
{
    Context *ctx = benchmark->ctx;
    const char *directory = directory_temporary(ctx);
    if (!directory)
        return false;
    Pairs scripts = embedded_directory(ctx->arena, BENCH_SCRIPTS);
    bool is_ready = true;
    array_each (script, scripts)
        is_ready = is_ready &&
                   file_write(ctx, path_join(ctx->arena, directory, script->key), script->value);
    Team team = {benchmark, builtins, path_join(ctx->arena, directory, "worker.py"),
                 threads_allow(ctx)};
    for (size_t i = 0; i < benchmark->results->candidates.count; i++)
        array_push(ctx->arena, &team.runners, (Runner){i});
    if (is_ready)
        rounds_run(&team, (Schedule){benchmark->budget, end, .is_elastic = true});
    directory_discard(directory);
    return is_ready;
}
