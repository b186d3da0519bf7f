#include "bench/measure.h"

#include <stdlib.h>

#include "bench/command.h"
#include "bench/interleave.h"
#include "bench/jobs.h"
#include "host/probe.h"
#include "host/resources.h"

enum {
    DEFAULT_SECONDS = 120,
    DEFAULT_DEADLINE = 900,
    ROUNDS_FOR_VERDICT = 5,
};

/* The part of the time that goes to work between hosts, if there is other work too. */
static const double DISTRIBUTED_SHARE = 0.4;

static json_t *host_facts(const Context *ctx, const Catalog *catalog)
{
    Arena *arena = ctx->arena;
    Host host = host_probe_devices(ctx, catalog, true);
    const char *model = text_between(arena, host_read(ctx, "/proc/cpuinfo"), "model name", "\n");
    const char *memory = text_between(arena, host_read(ctx, "/proc/meminfo"), "MemTotal:", "k");
    Strings gpus = {0};
    array_each (gpu, host.gpus)
        array_push(arena, &gpus, text_or(gpu->name, "an unknown GPU"));
    json_t *facts = json_object();
    json_put_text(facts, "os", host.os);
    json_put_text(facts, "arch", host.arch);
    json_put_text(facts, "kernel", host.kernel);
    json_put_text(facts, "glibc", host.glibc.text);
    json_put(facts, "cpu", json_from_text(text_between(arena, model, ": ", "")));
    json_put(facts, "cores", json_integer(host_processors(ctx)));
    json_put(facts, "memory_mib", json_integer(strtoll(text_or(memory, "0"), NULL, 10) / 1024));
    json_put(facts, "gpus", json_from_strings(gpus));
    json_put(facts, "driver", json_from_text(host.driver.text));
    json_put(facts, "load", json_real(strtod(host_read(ctx, "/proc/loadavg"), NULL)));
    return facts;
}

static bool workloads_run(const Benchmark *benchmark, double end)
{
    Arena *arena = benchmark->ctx->arena;
    Builtins all, here = {0}, distributed = {0};
    if (!workloads_list(benchmark->ctx, benchmark->options, benchmark->results, &all))
        return false;
    array_each (builtin, all)
        array_push(arena, benchmark->placement && builtin->job.count ? &distributed : &here,
                   *builtin);
    if (benchmark->placement && !distributed.count)
        return fail(benchmark->ctx, STATUS_USAGE,
                    "hosts and ranks are for all-reduce, which is not among the workloads");
    double kept = here.count ? (1 - DISTRIBUTED_SHARE) * (end - clock_seconds()) : 0;
    return (!distributed.count || jobs_run(benchmark, distributed, end - kept)) &&
           (!here.count || interleave_run(benchmark, here, end));
}

/* The fewest rounds give an interval but seldom a verdict. That is for the user to choose, by
 * giving little time, and never enough for --max-slowdown, which would then let everything pass. */
static Budget budget_make(const BenchOptions *options)
{
    return (Budget){
        clock_seconds(), options->seconds ? options->seconds : DEFAULT_SECONDS, options->rounds,
        options->seconds && !options->has_max_slowdown ? MIN_ROUNDS : ROUNDS_FOR_VERDICT};
}

bool environments_measure(Context *ctx, Operands operands, const BenchOptions *options,
                          const Placement *placement, BenchResults *results)
{
    Budget budget = budget_make(options);
    Catalog catalog = catalog_load(ctx);
    Benchmark benchmark = {ctx,
                           options,
                           placement,
                           .budget = &budget,
                           .results = results,
                           .deadline = options->deadline ? options->deadline : DEFAULT_DEADLINE};
    if (placement && !placement_host_list_asked(ctx, *placement, &benchmark.host_list))
        return false;
    array_each (operand, operands) {
        Candidate candidate = {.path = operand->path};
        if (operand->kind == OPERAND_RESULTS)
            continue;
        if (!operand_examine(ctx, &catalog, operand, &candidate.contents) ||
            (placement && placement->launcher &&
             !launcher_choose(ctx, placement->launcher, &operand->job_env, &benchmark.host_list)))
            return false;
        benchmark.job_envs[results->candidates.count] = operand->job_env;
        array_push(ctx->arena, &results->candidates, candidate);
    }
    if (!results->candidates.count)
        return true;
    BenchSession session = {clock_timestamp(ctx->arena), .host = host_facts(ctx, &catalog)};
    double end = budget.began + budget.seconds;
    interrupts_catch();
    if (options->command.count)
        command_run(&benchmark, end);
    else if (!workloads_run(&benchmark, end))
        return false;
    session.seconds = clock_seconds() - budget.began;
    array_push(ctx->arena, &results->sessions, session);
    return !interrupts_pending() || fail(ctx, STATUS_FAILED, "interrupted");
}
