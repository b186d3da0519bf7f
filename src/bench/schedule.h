/* Divides the time of a benchmark into rounds, and orders the candidates in each. */
#pragma once

#include "base/context.h"

/* How long the user expects to wait. Times are those of clock_seconds(). */
typedef struct {
    double began, seconds;
    unsigned exact_rounds; /* 0 for as many as fit */
    unsigned least_rounds; /* these run even if they do not fit */
    double announced;      /* a longer wait that the user has been told of, or 0 */
} Budget;

typedef struct {
    Budget *budget;
    double end;
    bool is_elastic; /* a longer round is a better one */
    size_t done;
} Schedule;

typedef struct {
    size_t remaining; /* rounds, this one among them; 0 if the time is up */
    double spare;     /* the seconds that this one may take beyond its cost */
} Round;

/* Plans the next round so that the last one ends on time. `cost` is the least time that a round
 * takes, or 0 if that is not known yet. */
Round schedule_plan(const Schedule *schedule, double now, double cost);
/* Plans the next round and announces it. Returns false if there is none. */
bool schedule_next(const Context *ctx, const Schedule *schedule, double cost, Round *round);
/* Tells the user early if the time cannot suffice, given that the first round has cost this much so
 * far. */
void schedule_foresee(const Context *ctx, const Schedule *schedule, double cost_so_far);
/* Returns the candidate at that place in a round. Each round reverses the order. */
size_t schedule_candidate(size_t round, size_t place, size_t count);
