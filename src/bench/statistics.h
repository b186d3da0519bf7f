/* Ratios of noisy positive measurements. Everything is computed on logarithms, so that B over A is
 * exactly the inverse of A over B. */
#pragma once

#include "base/arena.h"

typedef ARRAY(double) Numbers;

typedef struct {
    double ratio;
    double low, high;
} Interval;

/* Returns the geometric mean of the middle half. */
double numbers_typical(Arena *arena, Numbers numbers);
/* Returns one figure for each of `count` candidates that ran the same slices. A disturbance that
 * affects all of them in one slice cancels out of the ratios of these figures. */
Numbers slices_summarise(Arena *arena, const Numbers *slices, size_t count);
/* Returns the trimmed geometric mean of the rounds, which the two ratios below also use. */
double rounds_summarise(Arena *arena, Numbers rounds);

/* Both return `second` over `first`, each of at least two independent rounds. The interval misses
 * the true ratio with probability `risk`. Paired rounds were measured at the same time. */
Interval ratio_paired(Arena *arena, Numbers first, Numbers second, double risk);
Interval ratio_unpaired(Arena *arena, Numbers first, Numbers second, double risk);
/* Returns the interval of one candidate's own figure. */
Interval rounds_interval(Arena *arena, Numbers rounds, double risk);
/* Returns the distance from the ratio to either bound, as a logarithm. */
double interval_reach(Interval interval);
/* Widens the interval for an error with that standard deviation which all rounds share. */
Interval interval_widen(Interval interval, double deviation, double risk);
/* Returns the risk for each of `count` intervals: 1 %, or less so that a report seldom has a wrong
 * one. */
double risk_of_each(size_t count);

/* Returns the two-sided critical value of Student's t for the probability `risk`. */
double student_bound(double freedom, double risk);
