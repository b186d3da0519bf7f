#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/quote.h"
#include "base/secret.h"
#include "bench/command.h"
#include "bench/failure.h"
#include "env/program.h"

static const double LOSS_TOLERANCE = 0.03;

/* Like strtod(), but reads 1,204.5 as one number, and does not take `info` for infinity. */
static bool number_read(const char *text, double *number)
{
    char digits[64] = "", *end;
    size_t whole = strspn(text, "0123456789,"), length = 0;
    for (size_t i = 0; text[i] && text[i] != '\n' && length + 1 < sizeof digits; i++)
        if (!(text[i] == ',' && i && i < whole && strspn(text + i + 1, "0123456789") == 3))
            digits[length++] = text[i];
    *number = strtod(digits, &end);
    return end != digits && (isfinite(*number) || !isalpha((unsigned char)*end));
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Finds the last number that follows `name`, as in `NAME = 8.5` or `"NAME": 8.5`. With `is_whole`,
 * the end of a longer name does not match. */
static bool figure_find(const char *output, const char *name, bool is_whole, double *figure)
{
    bool is_found = false;
    for (const char *at = output; (at = strcasestr(at, name)); at++) {
        const char *after = at + strlen(name);
        double number;
        if ((is_whole && at > output && is_in_word(at[-1])) ||
            (is_in_word(after[-1]) && is_in_word(*after)) ||
            !number_read(after + strspn(after, " \t:=\"'"), &number))
            continue;
        *figure = number;
        is_found = true;
    }
    return is_found;
}

static Finding metric_finding(const Context *ctx, const char *name, const char *output,
                              bool is_found)
{
    Arena *arena = ctx->arena;
    Finding finding = {"workload-failed", SEVERITY_ERROR};
    Strings lines = text_split(arena, output, "\r\n");
    finding.message = is_found ? text_format(arena, "its `%s` is no number above 0", name)
                               : text_format(arena, "it printed no number after `%s`", name);
    if (!is_found && figure_find(output, name, false, &(double){0}))
        strings_add(arena, &finding.fix, "a longer name ends in that one: give all of it");
    if (lines.count)
        array_push(
            arena, &finding.evidence,
            text_format(arena, "its last line: %.200s", secrets_mask(ctx, *array_last(lines))));
    return finding;
}

static const char *command_describe(const Context *ctx, Strings command)
{
    Strings masked = {0};
    array_each (word, command)
        array_push(ctx->arena, &masked, secrets_mask(ctx, *word));
    return quote_shell_words(ctx->arena, masked);
}

/* Records each metric of one run. Without metrics, the only workload is the elapsed time. */
static void run_record(const Benchmark *benchmark, size_t candidate, const char *output,
                       double seconds, double peak_bytes)
{
    Arena *arena = benchmark->ctx->arena;
    const BenchOptions *options = benchmark->options;
    double loss;
    bool has_loss = figure_find(output, "loss", false, &loss);
    array_each (workload, benchmark->results->workloads) {
        Result *result = &workload->results[candidate];
        double value = seconds;
        bool is_found =
            !options->metrics.count || figure_find(output, workload->name, true, &value);
        if (result_is_active(result) && (!is_found || !value_is_sane(value)))
            result_fail(result, metric_finding(benchmark->ctx, workload->name, output, is_found));
        if (!result_is_active(result))
            continue;
        result->status = RESULT_MEASURED;
        if (!result->about)
            result->about = command_describe(benchmark->ctx, options->command);
        result->peak_bytes = fmax(result->peak_bytes, peak_bytes);
        array_push(arena, &result->values, value);
        if (has_loss)
            array_push(arena, &result->losses, loss);
    }
}

static bool candidate_is_active(const Benchmark *benchmark, size_t candidate)
{
    array_each (workload, benchmark->results->workloads)
        if (result_is_active(&workload->results[candidate]))
            return true;
    return false;
}

static void command_run_once(const Benchmark *benchmark, size_t candidate)
{
    /* The output of each run is freed, since there may be hundreds. */
    Arena scratch = {0};
    Context passing = context_with_arena(benchmark->ctx, &scratch);
    const Command *entry = &benchmark->job_envs[candidate].entry;
    Command command = {.variables = entry->variables, .time_limit = benchmark->options->deadline};
    strings_add_all(&scratch, &command.arguments, entry->arguments);
    strings_add_all(&scratch, &command.arguments, benchmark->options->command);
    /* Not every environment has both names, and PATH would then find another Python. */
    const char **program = &command.arguments.items[entry->arguments.count];
    if (strings_contain(STRINGS("python", "python3"), *program))
        *program = benchmark->job_envs[candidate].python;
    Context inside = context_with(&passing, entry->variables);
    const char *env =
        path_directory(&scratch, path_directory(&scratch, benchmark->job_envs[candidate].python));
    bool is_own =
        env_program_check(&inside, env, (Strings){program, benchmark->options->command.count});
    double began = clock_seconds();
    Outcome outcome = is_own ? process_run(&passing, &command)
                             : (Outcome){NOT_STARTED, .output = "", .errors = inside.error.message};
    double seconds = clock_seconds() - began;
    if (outcome.status || outcome.timed_out) {
        Finding finding = failure_explain(benchmark, candidate, &outcome, NULL);
        array_each (workload, benchmark->results->workloads)
            result_fail(&workload->results[candidate], finding);
        arena_adopt(benchmark->ctx->arena, &scratch);
        return;
    }
    const char *output = text_format(&scratch, "%s\n%s", outcome.errors, outcome.output);
    run_record(benchmark, candidate,
               text_printable(&scratch, text_replace(&scratch, output, "\r", "\n")), seconds,
               outcome.peak_bytes);
    arena_free(&scratch);
}

/* Runs the command once in each candidate. Returns false if it has failed in all. */
static bool pass_run(const Benchmark *benchmark, size_t pass)
{
    size_t count = benchmark->results->candidates.count;
    bool any = false;
    for (size_t place = 0; place < count && !interrupts_pending(); place++) {
        size_t candidate = schedule_candidate(pass, place, count);
        if (candidate_is_active(benchmark, candidate))
            command_run_once(benchmark, candidate);
        any |= candidate_is_active(benchmark, candidate);
    }
    return any;
}

/* Replaces the figures from `round` on by one typical figure, and keeps one loss for it. */
static void passes_fold(const Benchmark *benchmark, size_t round)
{
    Arena scratch = {0};
    array_each (workload, benchmark->results->workloads)
        for (size_t i = 0; i < benchmark->results->candidates.count; i++) {
            Numbers *values = &workload->results[i].values, *losses = &workload->results[i].losses;
            if (values->count <= round + 1)
                continue;
            values->items[round] =
                numbers_typical(&scratch, (Numbers){values->items + round, values->count - round});
            values->count = round + 1;
            losses->count = losses->count < round + 1 ? losses->count : round + 1;
        }
    arena_free(&scratch);
}

/* `cost` is the time of a pass. A round has several passes only if there is time for more passes
 * than there can be rounds. */
static void rounds_run(const Benchmark *benchmark, Schedule *schedule, double cost)
{
    double began = clock_seconds();
    size_t passes = 0;
    bool any = true;
    for (Round round; any && schedule_next(benchmark->ctx, schedule, cost, &round);
         schedule->done++) {
        double last_start = schedule->budget->exact_rounds ? 0 : clock_seconds() + round.spare;
        do
            any = pass_run(benchmark, passes++);
        while (any && clock_seconds() < last_start);
        passes_fold(benchmark, schedule->done);
        cost = (clock_seconds() - began) / (double)passes;
    }
}

void command_run(const Benchmark *benchmark, double end)
{
    Arena *arena = benchmark->ctx->arena;
    const BenchOptions *options = benchmark->options;
    array_each (metric, options->metrics) {
        const char *cost = text_after(*metric, COST_PREFIX);
        results_workload(
            arena, benchmark->results,
            &(WorkloadResults){text_or(cost, *metric), "", !text_empty(cost), LOSS_TOLERANCE});
    }
    if (!options->metrics.count)
        results_workload(arena, benchmark->results,
                         &(WorkloadResults){"command", "s", true, LOSS_TOLERANCE});

    /* The first run fills the caches of the disk and of Python, and is not counted. */
    report(benchmark->ctx, EVENT_STAGE, "Warming up");
    double began = clock_seconds();
    if (!pass_run(benchmark, 0))
        return;
    array_each (workload, benchmark->results->workloads)
        for (size_t candidate = 0; candidate < benchmark->results->candidates.count; candidate++)
            workload->results[candidate].values.count = workload->results[candidate].losses.count =
                0;
    report(benchmark->ctx, EVENT_STAGE, "Measuring");
    rounds_run(benchmark, &(Schedule){benchmark->budget, end}, clock_seconds() - began);
}
