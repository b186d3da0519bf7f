/* Only the width of an interval counts here, never its position, since measuring until a verdict
 * appears would produce one sooner or later. A few rounds can also agree by chance, so a workload
 * that looks settled still comes back regularly. */
#include "bench/shares.h"

#include <math.h>

enum {
    ROUNDS_TO_JUDGE = 3,
    LONGEST_REST = 2, /* in rounds */
};

/* A workload rests while its interval is below this part of the widest, and also narrow enough to
 * show a change of a tenth. */
static const double SMALL_NEED = 0.6, NARROW_REACH = 0.06;

size_t workload_rounds(const WorkloadResults *workload, size_t candidates)
{
    for (size_t i = 0; i < candidates; i++)
        if (workload->results[i].values.count)
            return workload->results[i].values.count;
    return 0;
}

static bool workload_is_active(const WorkloadResults *workload, size_t candidates)
{
    for (size_t i = 0; i < candidates; i++)
        if (result_is_active(&workload->results[i]))
            return true;
    return false;
}

/* Returns the half-width of the workload's widest interval, as a logarithm. */
static double reach_of(Arena *arena, const WorkloadResults *workload, size_t candidates,
                       double risk)
{
    const Result *first = workload->results;
    double reach = 0;
    if (first->values.count < MIN_ROUNDS)
        return 0;
    if (candidates == 1)
        return interval_reach(rounds_interval(arena, first->values, risk));
    for (const Result *other = first + 1; other < first + candidates; other++)
        if (other->values.count == first->values.count)
            reach = fmax(reach, interval_reach(interval_widen(
                                    ratio_paired(arena, first->values, other->values, risk),
                                    hypot(first->shared_error, other->shared_error), risk)));
    return reach;
}

double shares_set(Shares shares, size_t candidates, size_t done, bool may_rest)
{
    Arena scratch = {0};
    size_t active = 0;
    array_each (share, shares)
        active += workload_is_active(share->workload, candidates);
    double risk = risk_of_each(active * (candidates - 1));
    double *reaches = arena_new(&scratch, double, shares.count), widest = 0, total = 0, cost = 0;
    for (size_t i = 0; i < shares.count && done >= ROUNDS_TO_JUDGE; i++) {
        reaches[i] = reach_of(&scratch, shares.items[i].workload, candidates, risk);
        widest = fmax(widest, reaches[i]);
    }
    for (size_t i = 0; i < shares.count; i++) {
        Share *share = &shares.items[i];
        double need = widest > 0 ? reaches[i] / widest : 1;
        bool rests = may_rest && need < SMALL_NEED && reaches[i] < NARROW_REACH &&
                     share->rested < LONGEST_REST;
        share->rested = rests ? share->rested + 1 : 0;
        share->takes_part = !rests && workload_is_active(share->workload, candidates);
        share->fraction = share->takes_part ? share->weight * need : 0;
        total += share->fraction;
        cost += share->takes_part ? share->cost : 0;
    }
    array_each (share, shares)
        share->fraction /= total > 0 ? total : 1;
    arena_free(&scratch);
    return cost;
}
