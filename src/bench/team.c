#include "bench/team.h"

#include <math.h>
#include <stdlib.h>

#include "bench/failure.h"
#include "bench/schedule.h"
#include "bench/shares.h"

enum {
    DEFAULT_BATCH = 8,
    MIN_SLICES = 3,
    MAX_STEPS = 10000,
};

/* In seconds. A GPU needs longer slices, since each ends with a synchronisation. */
static const double CPU_SLICE = 0.01, GPU_SLICE = 0.03;
/* Rounds that are forks of one process have the same addresses. This is the standard deviation of
 * their effect on the speed. */
static const double FORK_SHARED_ERROR = 0.006;

/* Returns NULL if the candidate failed or skipped the workload, and records why in its result. */
static const json_t *runner_receive(const Team *team, Runner *runner)
{
    Worker *worker = &runner->worker;
    if (!result_is_active(runner->result))
        return NULL;
    const json_t *answer = worker_receive(worker, team->benchmark->deadline);
    if (!answer)
        result_fail(runner->result, failure_explain(team->benchmark, runner->candidate,
                                                    &worker->outcome, worker->message));
    else if (json_object_get(answer, "skip"))
        result_skip(runner->result, json_text(answer, "skip"));
    return result_is_active(runner->result) ? answer : NULL;
}

static void runner_send(const Runner *runner, const json_t *request)
{
    if (result_is_active(runner->result))
        worker_send(&runner->worker, request);
}

static const json_t *runner_ask(const Team *team, Runner *runner, const json_t *request)
{
    runner_send(runner, request);
    return runner_receive(team, runner);
}

static void runner_start(const Team *team, Runner *runner)
{
    Arena *arena = team->benchmark->ctx->arena;
    Strings arguments = {0};
    strings_add(arena, &arguments, team->script, text_format(arena, "%u", team->threads));
    array_each (builtin, team->builtins)
        if (result_is_active(&builtin->workload->results[runner->candidate]))
            array_each (module, builtin->imports)
                strings_add_once(arena, &arguments, *module);
    worker_start(team->benchmark->ctx, &team->benchmark->job_envs[runner->candidate], arguments,
                 &runner->worker);
}

/* A worker that cannot start fails, or skips, all of its workloads. */
static void runner_await_start(const Team *team, Runner *runner)
{
    Candidate *candidate = &team->benchmark->results->candidates.items[runner->candidate];
    const json_t *answer = runner_receive(team, runner);
    if (answer) {
        runner->has_gpu = text_equal(json_text(answer, "device"), "cuda");
        runner->is_forked = json_is_true(json_object_get(answer, "is_forked"));
        candidate->processor = json_text(answer, "processor");
        return;
    }
    worker_stop(&runner->worker);
    array_each (builtin, team->builtins)
        if (result_is_active(&builtin->workload->results[runner->candidate]))
            builtin->workload->results[runner->candidate] = *runner->result;
}

void team_start(Team *team, WorkloadResults *workload)
{
    bool is_new[MAX_CANDIDATES] = {0};
    size_t count = team->runners.count;
    if (team->runners.items->candidate !=
        schedule_candidate(workload_rounds(workload, count), 0, count))
        for (Runner *low = team->runners.items, *high = array_last(team->runners); low < high;) {
            Runner swapped = *low;
            *low++ = *high;
            *high-- = swapped;
        }
    array_each (runner, team->runners) {
        runner->result = &workload->results[runner->candidate];
        is_new[runner->candidate] = result_is_active(runner->result) && !runner->worker.ctx;
        if (is_new[runner->candidate])
            runner_start(team, runner);
    }
    array_each (runner, team->runners)
        if (is_new[runner->candidate])
            runner_await_start(team, runner);
}

static void team_build(Team *team, const Builtin *builtin)
{
    const BenchOptions *options = team->benchmark->options;
    const json_t *request =
        json_pack("{sssosssbsiso}", "do", "make", "call", json_from_strings(builtin->call),
                  "precision", builtin->precision, "large", team->is_large, "batch",
                  (int)(options->batch ? options->batch : DEFAULT_BATCH), "model",
                  json_from_text(options->model));
    array_each (runner, team->runners)
        runner_send(runner, request);
    array_each (runner, team->runners) {
        const json_t *answer = runner_receive(team, runner);
        runner->amount = json_number(answer, "amount");
        runner->speeds.count = 0;
        runner->result->about = json_text(answer, "about");
    }
}

/* On a GPU the first steps mostly load kernels, which all can do at once. Threads and ranks that
 * spin while they wait for each other would get in one another's way. */
static void team_warm(Team *team, const Builtin *builtin)
{
    const json_t *check = json_pack("{ss}", "do", "check"),
                 *step = json_pack("{sssi}", "do", "run", "steps", 1);
    bool is_at_once = team->is_large && !builtin->job.count;
    if (is_at_once)
        array_each (runner, team->runners)
            runner_send(runner, check);
    array_each (runner, team->runners) {
        const json_t *answer =
            is_at_once ? runner_receive(team, runner) : runner_ask(team, runner, check);
        if (answer)
            array_push(team->benchmark->ctx->arena, &runner->result->losses,
                       strtod(json_text(answer, "loss"), NULL));
    }
    array_each (runner, team->runners)
        runner->step_seconds = json_number(runner_ask(team, runner, step), "seconds");
}

/* Gives each worker one turn of that many steps. Returns false if none is left. */
static bool slice_run(Team *team, const json_t *request)
{
    bool any = false;
    array_each (runner, team->runners) {
        const json_t *answer = runner_ask(team, runner, request);
        if (answer)
            array_push(team->benchmark->ctx->arena, &runner->speeds,
                       runner->amount * json_number(request, "steps") /
                           fmax(json_number(answer, "seconds"), 1e-9));
        any |= answer != NULL;
    }
    return any;
}

static double slices_run(Team *team, double spare)
{
    double slowest = 0;
    array_each (runner, team->runners)
        slowest = fmax(slowest, runner->step_seconds);
    if (!(slowest > 0))
        return 0;
    double seconds = team->is_large ? GPU_SLICE : CPU_SLICE;
    const json_t *request =
        json_pack("{sssi}", "do", "run", "steps", (int)fmin(MAX_STEPS, ceil(seconds / slowest)));
    double began = clock_seconds();
    bool any = true;
    for (size_t done = 0; any && done < MIN_SLICES; done++)
        any = slice_run(team, request);
    double extra = clock_seconds(), half_slice = (extra - began) / MIN_SLICES / 2;
    while (any && clock_seconds() + half_slice < extra + spare)
        any = slice_run(team, request);
    return clock_seconds() - extra;
}

static void team_finish(Team *team)
{
    Arena *arena = team->benchmark->ctx->arena;
    const json_t *request = json_pack("{ss}", "do", "end");
    Numbers slices[MAX_CANDIDATES];
    Result *finishers[MAX_CANDIDATES];
    size_t count = 0;
    array_each (runner, team->runners)
        runner_send(runner, request);
    array_each (runner, team->runners) {
        const json_t *answer = runner_receive(team, runner);
        if (!answer)
            continue;
        Result *result = runner->result;
        result->status = RESULT_MEASURED;
        result->shared_error = runner->is_forked ? FORK_SHARED_ERROR : 0;
        result->peak_bytes = fmax(result->peak_bytes, json_number(answer, "peak_bytes"));
        slices[count] = runner->speeds;
        finishers[count++] = result;
    }
    Numbers speeds = count ? slices_summarise(arena, slices, count) : (Numbers){0};
    for (size_t i = 0; i < speeds.count && i < count; i++)
        array_push(arena, &finishers[i]->values, speeds.items[i]);
}

double team_measure(Team *team, const Builtin *builtin, double spare)
{
    team_build(team, builtin);
    team_warm(team, builtin);
    double extra = slices_run(team, spare);
    team_finish(team);
    return extra;
}

/* A worker that cannot fork is stopped, and team_start() starts it again. */
void team_restart(Team *team)
{
    array_each (runner, team->runners)
        if (runner->is_forked && runner->worker.ctx)
            worker_send(&runner->worker, json_pack("{ss}", "do", "restart"));
        else
            worker_stop(&runner->worker);
    array_each (runner, team->runners)
        if (runner->worker.ctx)
            worker_receive(&runner->worker, team->benchmark->deadline);
}

void team_stop(Team *team)
{
    array_each (runner, team->runners)
        worker_stop(&runner->worker);
}
