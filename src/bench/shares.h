/* Shares a round's time among the workloads, so that most of it goes to the widest intervals. */
#pragma once

#include "bench/results.h"

typedef struct {
    const WorkloadResults *workload;
    double weight;
    double cost; /* the least seconds that it adds to a round, as last seen */
    /* For the next round: */
    bool takes_part;
    unsigned rested; /* the rounds in a row that it has been left out of */
    double fraction; /* of the spare time */
} Share;

typedef ARRAY(Share) Shares;

/* Returns the number of rounds that the workload has had. */
size_t workload_rounds(const WorkloadResults *workload, size_t candidates);
/* Sets the shares for the round after `done` others, and returns the cost of those that take part.
 * With `may_rest`, a workload whose interval is already narrow may be left out. */
double shares_set(Shares shares, size_t candidates, size_t done, bool may_rest);
