#include <math.h>
#include <stdlib.h>

#include "base/embedded.h"
#include "bench/failure.h"
#include "bench/jobs.h"
#include "bench/saved.h"
#include "launch/fan_out.h"
#include "launch/launch.h"
#include "launch/preflight.h"

/* What each job measures for even when time is short. */
static const double LEAST_JOB_SECONDS = 0.3;

/* Returns the candidate's launcher, or NULL if there is none or the preflight fails. */
static const Launcher *candidate_check(const Benchmark *benchmark, Cluster *cluster,
                                       size_t candidate, Result *result)
{
    const JobEnv *job_env = &benchmark->job_envs[candidate];
    const Placement *placement = benchmark->placement;
    const Launcher *launcher =
        launcher_find(benchmark->ctx, placement->launcher, job_env, &benchmark->host_list);
    if (!placement->launcher && text_equal(launcher->name, "horovodrun"))
        launcher = launcher_named("torchrun");
    const char *reason =
        contents_find(&benchmark->results->candidates.items[candidate].contents, "torch")
            ? launcher_check(benchmark->ctx, launcher, job_env, &benchmark->host_list).message
            : "torch is not installed";
    if (reason) {
        result_skip(result, reason);
        return NULL;
    }
    Findings findings = {0};
    PreflightOptions checks = preflight_options(cluster, job_env, placement, launcher);
    checks.counts_gpus = checks.needs_two_ranks = true;
    if (preflight_run(cluster, &checks, &findings))
        return launcher;
    if (findings.count)
        result_fail(result, findings.items[0]);
    return NULL;
}

static bool answer_record(Arena *arena, const JobResult *job, Result *result)
{
    const char *line = text_between(arena, job->ranks.items[0].tail.bytes, ANSWER_PREFIX, "\n");
    const json_t *answer = json_parse(line);
    Numbers speeds = numbers_read(arena, answer, "speeds");
    if (job->status || job->timed_out || !speeds.count)
        return false;
    result->status = RESULT_MEASURED;
    result->about = json_text(answer, "about");
    result->peak_bytes = json_number(answer, "peak_bytes");
    array_push(arena, &result->values, numbers_typical(arena, speeds));
    array_push(arena, &result->losses, strtod(json_text(answer, "loss"), NULL));
    return true;
}

static void job_run(const Benchmark *benchmark, Cluster *cluster, const Launcher *launcher,
                    const Builtin *builtin, size_t candidate, double seconds)
{
    Arena *arena = benchmark->ctx->arena;
    JobEnv job_env = job_env_copy(arena, &benchmark->job_envs[candidate]);
    pairs_set(arena, &job_env.entry.variables, "PYTHONSAFEPATH", "");
    hosts_each (node, cluster)
        if (node->gpus < node->slots || job_env.is_for_cpu)
            pairs_set(arena, &job_env.entry.variables, "CUDA_VISIBLE_DEVICES", "");
    Launch launch = {launcher, &job_env, .time_limit = benchmark->deadline};
    strings_add(arena, &launch.arguments, job_env.python);
    strings_add_all(arena, &launch.arguments, builtin->job);
    strings_add(arena, &launch.arguments, text_format(arena, "%.3f", seconds));
    JobResult job = launch_run(cluster, &launch);
    Result *result = &builtin->workload->results[candidate];
    if (answer_record(arena, &job, result)) {
        if (cluster->host_count > 1)
            result->about =
                text_format(arena, "%s, on %zu hosts", result->about, cluster->host_count);
        return;
    }
    Outcome outcome = {job.status, job.timed_out, "", text_or(job.ranks.items[0].tail.bytes, "")};
    result_fail(result, job.findings.count ? job.findings.items[0]
                                           : failure_explain(benchmark, candidate, &outcome, NULL));
}

static void workload_run(const Benchmark *benchmark, Cluster *cluster, const Builtin *builtin,
                         double end)
{
    size_t count = benchmark->results->candidates.count, active = 0;
    Result *results = builtin->workload->results;
    const Launcher *launchers[MAX_CANDIDATES] = {0};
    report(benchmark->ctx, EVENT_STAGE, "Measuring %s", builtin->workload->name);
    for (size_t candidate = 0; candidate < count; candidate++) {
        launchers[candidate] = candidate_check(benchmark, cluster, candidate, &results[candidate]);
        active += launchers[candidate] != NULL;
    }
    if (!active)
        return;
    hosts_each (node, cluster)
        texts_send(node, embedded_directory(benchmark->ctx->arena, BENCH_SCRIPTS));
    Schedule schedule = {benchmark->budget, end, .is_elastic = true};
    double cost = 0;
    for (Round round; active && schedule_next(benchmark->ctx, &schedule, cost, &round);
         schedule.done++) {
        double extra = round.spare / (double)active;
        cost = 0;
        for (size_t place = 0; place < count && !interrupts_pending(); place++) {
            size_t candidate = schedule_candidate(schedule.done, place, count);
            if (!launchers[candidate] || !result_is_active(&results[candidate]))
                continue;
            double began = clock_seconds();
            job_run(benchmark, cluster, launchers[candidate], builtin, candidate,
                    LEAST_JOB_SECONDS + extra);
            active -= !result_is_active(&results[candidate]);
            cost += fmax(LEAST_JOB_SECONDS, clock_seconds() - began - extra);
            schedule_foresee(benchmark->ctx, &schedule, cost);
        }
    }
}

bool jobs_run(const Benchmark *benchmark, Builtins builtins, double end)
{
    Cluster cluster;
    if (!cluster_open(benchmark->ctx, &benchmark->host_list, benchmark->placement->login, &cluster))
        return false;
    for (size_t i = 0; i < builtins.count; i++) {
        double now = clock_seconds();
        workload_run(benchmark, &cluster, &builtins.items[i],
                     now + (end - now) / (double)(builtins.count - i));
    }
    cluster_close(&cluster);
    return true;
}
