#include "bench/format.h"

#include <math.h>

const char *candidate_letter(Arena *arena, size_t candidate)
{
    return text_format(arena, "%c", (int)('A' + candidate));
}

const char *candidate_text(Arena *arena, const Candidate *candidate)
{
    const char *stack = contents_describe(arena, &candidate->contents);
    return text_empty(candidate->processor)
               ? stack
               : text_format(arena, "%s; on %s", stack, candidate->processor);
}

const char *host_text(Arena *arena, const json_t *host)
{
    Strings facts = {0}, gpus = json_strings(host, "gpus");
    json_int_t cores = json_integer_value(json_object_get(host, "cores"));
    array_push(arena, &facts,
               text_format(arena, "%lld core%s of %s", cores, cores == 1 ? "" : "s",
                           text_or(json_text(host, "cpu"), json_text(host, "arch"))));
    array_push(arena, &facts, gpus.count ? strings_join(arena, gpus, ", ") : "no GPU");
    if (*json_text(host, "driver"))
        array_push(arena, &facts, text_format(arena, "driver %s", json_text(host, "driver")));
    array_push(arena, &facts, json_text(host, "os"));
    return strings_join(arena, facts, ", ");
}

bool workload_has_run(const BenchResults *results, const WorkloadResults *workload)
{
    for (size_t i = 0; i < results->candidates.count; i++)
        if (workload->results[i].status == RESULT_MEASURED ||
            workload->results[i].status == RESULT_FAILED)
            return true;
    return false;
}

const char *workload_description(const BenchResults *results, const WorkloadResults *workload)
{
    for (size_t i = 0; i < results->candidates.count; i++)
        if (workload->results[i].status == RESULT_MEASURED)
            return text_or(workload->results[i].about, "");
    return "";
}

static const char *skip_reason(const Result *result)
{
    return text_or(result->reason, "it was not among the workloads");
}

Pairs skips_list(Arena *arena, const BenchResults *results)
{
    Pairs skips = {0};
    array_each (workload, results->workloads) {
        if (workload_has_run(results, workload))
            continue;
        Strings reasons = {0}, each = {0};
        for (size_t i = 0; i < results->candidates.count; i++) {
            strings_add_once(arena, &reasons, skip_reason(&workload->results[i]));
            array_push(arena, &each,
                       text_format(arena, "in %s, %s", candidate_letter(arena, i),
                                   skip_reason(&workload->results[i])));
        }
        const char *reason = strings_join(arena, reasons.count > 1 ? each : reasons, "; ");
        const char *known = pairs_get(skips, reason);
        pairs_set(arena, &skips, reason,
                  known ? text_format(arena, "%s, %s", known, workload->name) : workload->name);
    }
    return skips;
}

const char *skip_text(Arena *arena, const Pair *skip)
{
    return text_format(arena, "Skipped (%s): %s.", skip->key, skip->value);
}

/* Shows at least three significant digits. */
static const char *figure_text(Arena *arena, double value)
{
    if (value < 1e-3 || value >= 1e9)
        return text_format(arena, "%.3g", value);
    return text_format(arena, "%.*f", (int)fmax(0, 2 - floor(log10(value))), value);
}

const char *result_text(Arena *arena, const WorkloadResults *workload, const Result *result)
{
    if (result->status == RESULT_FAILED)
        return text_format(arena, "failed: %s", result->reason);
    if (result->status != RESULT_MEASURED)
        return text_format(arena, "skipped: %s", skip_reason(result));
    return text_format(arena, "%s%s%s", figure_text(arena, rounds_summarise(arena, result->values)),
                       text_empty(workload->unit) ? "" : " ", text_or(workload->unit, ""));
}

const char *memory_text(Arena *arena, const Result *result)
{
    return result->status == RESULT_MEASURED && result->peak_bytes > 0
               ? text_size(arena, (unsigned long long)result->peak_bytes)
               : "";
}

static double speed_of(Arena *arena, const WorkloadResults *workload, size_t candidate)
{
    const Result *result = &workload->results[candidate];
    if (result->status != RESULT_MEASURED)
        return 0;
    return pow(rounds_summarise(arena, result->values), workload->is_cost ? -1 : 1);
}

double result_share(Arena *arena, const BenchResults *results, const WorkloadResults *workload,
                    size_t candidate)
{
    double best = 0;
    for (size_t i = 0; i < results->candidates.count; i++)
        best = fmax(best, speed_of(arena, workload, i));
    return best > 0 ? speed_of(arena, workload, candidate) / best : 0;
}

const char *verdict_name(Verdict verdict)
{
    static const char *const names[] = {"unclear", "faster", "slower"};
    return names[verdict];
}

const char *verdict_text(Arena *arena, const Comparison *comparison)
{
    return text_format(arena, "%s%s",
                       comparison->verdict ? verdict_name(comparison->verdict)
                                           : "no clear difference",
                       comparison->losses_differ ? "; losses differ" : "");
}

const char *ratio_text(Arena *arena, const Comparison *comparison)
{
    const Interval *interval = &comparison->interval;
    if (interval->high >= 1000 || interval->low < 0.01)
        return text_format(arena, "%.3g (%.3g to %.3g)", interval->ratio, interval->low,
                           interval->high);
    /* A bound that is rounded to 1.00 would seem to contradict the verdict. */
    int digits =
        comparison->verdict && fmin(fabs(interval->low - 1), fabs(interval->high - 1)) < 0.005 ? 3
                                                                                               : 2;
    return text_format(arena, "%.*f (%.*f to %.*f)", digits, interval->ratio, digits, interval->low,
                       digits, interval->high);
}

static const char *conclusion_of(Arena *arena, const BenchResults *results, size_t candidate)
{
    size_t counts[VERDICT_SLOWER + 1] = {0}, total = 0;
    array_each (comparison, results->comparisons)
        if (comparison->candidate == candidate) {
            counts[comparison->verdict]++;
            total++;
        }
    const char *name = results->candidates.items[candidate].contents.name,
               *first = results->candidates.items[0].contents.name;
    if (!total)
        return text_format(arena, "Nothing could be compared between %s and %s.", first, name);
    if (counts[VERDICT_UNCLEAR] == total)
        return text_format(arena, "No clear difference between %s and %s.", first, name);
    Strings parts = {0};
    for (Verdict verdict = VERDICT_FASTER; verdict <= VERDICT_SLOWER; verdict++)
        if (counts[verdict])
            array_push(arena, &parts,
                       total == 1 ? verdict_name(verdict)
                                  : text_format(arena, "%s in %zu", verdict_name(verdict),
                                                counts[verdict]));
    return text_format(arena, "Against %s, %s is %s%s.", first, name,
                       strings_prose(arena, parts, "and"),
                       total == 1 ? "" : text_format(arena, " of %zu workloads", total));
}

Strings results_conclusions(Arena *arena, const BenchResults *results)
{
    Strings sentences = {0};
    for (size_t i = 1; i < results->candidates.count; i++)
        array_push(arena, &sentences, conclusion_of(arena, results, i));
    return sentences;
}

static const char *rounds_text(Arena *arena, const BenchResults *results, size_t session)
{
    size_t least = SIZE_MAX, most = 0;
    array_each (workload, results->workloads)
        for (size_t i = 0; i < results->candidates.count; i++) {
            size_t count = workload->results[i].values.count;
            if (results->candidates.items[i].session != session || !count)
                continue;
            least = count < least ? count : least;
            most = count > most ? count : most;
        }
    return least < most ? text_format(arena, "%zu to %zu", least, most)
                        : text_format(arena, "%zu", most);
}

/* Warns of wide intervals, so that "no clear difference" is not read as "no difference". */
static void wide_intervals_note(Arena *arena, const BenchResults *results, Strings *sentences)
{
    size_t count = 0;
    array_each (each, results->comparisons)
        count += !each->verdict && each->interval.high / each->interval.ratio > 1.1;
    if (count)
        array_push(arena, sentences,
                   text_format(arena,
                               "%zu %s wide enough to hide a change of 10 %%; more --seconds, or a "
                               "quieter machine, would narrow that.",
                               count, count > 1 ? "intervals are" : "interval is"));
}

Strings results_method(Arena *arena, const BenchResults *results)
{
    Strings sentences = {0};
    if (results->comparisons.count)
        array_push(arena, &sentences,
                   text_format(arena, "A ratio is the speed over A's, with its %.4g %% interval.",
                               100 * results->confidence));
    wide_intervals_note(arena, results, &sentences);
    array_each (session, results->sessions)
        array_push(
            arena, &sentences,
            text_format(arena,
                        "%s rounds in %.0f s, at %.16s UTC, on %s, with a load of %.1f before.",
                        rounds_text(arena, results, (size_t)(session - results->sessions.items)),
                        session->seconds, text_replace(arena, session->created, "T", " "),
                        host_text(arena, session->host), json_number(session->host, "load")));
    return sentences;
}
