#include "bench/statistics.h"

#include <math.h>
#include <stdlib.h>

static const double RISK_OF_ONE = 0.01, RISK_OF_ALL = 0.025;

/* A trimmed mean, with the square of its standard error, after Yuen. */
typedef struct {
    double mean;
    double variance;
    double freedom;
} Estimate;

static int number_order(const void *left, const void *right)
{
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

static Numbers logarithms(Arena *arena, Numbers numbers)
{
    Numbers result = {arena_new(arena, double, numbers.count), numbers.count};
    for (size_t i = 0; i < numbers.count; i++)
        result.items[i] = log(numbers.items[i]);
    return result;
}

/* Sorts the numbers in place, and trims `cut` of them at each end. */
static Estimate estimate_of(Numbers numbers, size_t cut)
{
    size_t count = numbers.count, last = count - cut - 1;
    double *items = numbers.items, kept = (double)(count - 2 * cut), sum = 0, squares = 0;
    qsort(items, count, sizeof *items, number_order);
    for (size_t i = cut; i <= last; i++)
        sum += items[i];
    double centre = (sum + (double)cut * (items[cut] + items[last])) / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(fmin(fmax(items[i], items[cut]), items[last]) - centre, 2);
    return (Estimate){sum / kept, kept > 1 ? squares / (kept * (kept - 1)) : 0, kept - 1};
}

static double middle_of(Numbers numbers)
{
    return estimate_of(numbers, (numbers.count + 1) / 4).mean;
}

/* From ten rounds on, trims 20 % at each end, so that a disturbed round hides no difference. */
static Estimate rounds_estimate(Numbers numbers)
{
    return estimate_of(numbers, numbers.count < 10 ? 0 : numbers.count / 5);
}

double numbers_typical(Arena *arena, Numbers numbers)
{
    return exp(middle_of(logarithms(arena, numbers)));
}

Numbers slices_summarise(Arena *arena, const Numbers *slices, size_t count)
{
    size_t length = slices[0].count;
    Numbers common = {arena_new(arena, double, length), length}, figures = {0};
    for (size_t candidate = 0; candidate < count; candidate++)
        for (size_t i = 0; i < length; i++)
            common.items[i] += log(slices[candidate].items[i]) / (double)count;
    for (size_t candidate = 0; candidate < count; candidate++) {
        Numbers own = logarithms(arena, slices[candidate]);
        for (size_t i = 0; i < length; i++)
            own.items[i] -= common.items[i];
        array_push(arena, &figures, middle_of(own));
    }
    double level = middle_of(common);
    array_each (figure, figures)
        *figure = exp(level + *figure);
    return figures;
}

double rounds_summarise(Arena *arena, Numbers rounds)
{
    return exp(rounds_estimate(logarithms(arena, rounds)).mean);
}

static Interval interval_of(Estimate estimate, double risk)
{
    double reach = student_bound(estimate.freedom, risk) * sqrt(estimate.variance);
    return (Interval){exp(estimate.mean), exp(estimate.mean - reach), exp(estimate.mean + reach)};
}

Interval ratio_paired(Arena *arena, Numbers first, Numbers second, double risk)
{
    Numbers ratios = logarithms(arena, second);
    for (size_t i = 0; i < ratios.count; i++)
        ratios.items[i] -= log(first.items[i]);
    return interval_of(rounds_estimate(ratios), risk);
}

Interval ratio_unpaired(Arena *arena, Numbers first, Numbers second, double risk)
{
    Estimate one = rounds_estimate(logarithms(arena, first)),
             other = rounds_estimate(logarithms(arena, second));
    double variance = one.variance + other.variance;
    double doubt = pow(one.variance, 2) / one.freedom + pow(other.variance, 2) / other.freedom;
    return interval_of(
        (Estimate){other.mean - one.mean, variance, doubt > 0 ? pow(variance, 2) / doubt : 1},
        risk);
}

Interval rounds_interval(Arena *arena, Numbers rounds, double risk)
{
    return interval_of(rounds_estimate(logarithms(arena, rounds)), risk);
}

double interval_reach(Interval interval)
{
    return log(interval.high / interval.ratio);
}

Interval interval_widen(Interval interval, double deviation, double risk)
{
    enum {
        NEARLY_NORMAL = 200
    };
    double reach = hypot(interval_reach(interval), student_bound(NEARLY_NORMAL, risk) * deviation);
    return (Interval){interval.ratio, interval.ratio * exp(-reach), interval.ratio * exp(reach)};
}

double risk_of_each(size_t count)
{
    return count ? fmin(RISK_OF_ONE, RISK_OF_ALL / (double)count) : RISK_OF_ONE;
}

/* With t = sqrt(freedom) / tan(angle), the tail beyond t is the area under sin^(freedom - 1) up to
 * that angle. This integrates it by Simpson's rule, up to a constant factor. */
static double tail_area(double freedom, double angle)
{
    enum {
        PIECES = 512
    };
    double sum = 0;
    for (int i = 0; i <= PIECES; i++) {
        int weight = i == 0 || i == PIECES ? 1 : 2 + 2 * (i % 2);
        sum += weight * pow(sin(angle * i / PIECES), freedom - 1);
    }
    return sum * angle;
}

double student_bound(double freedom, double risk)
{
    enum {
        HALVINGS = 36
    };
    double low = 0, high = M_PI_2, wanted = risk * tail_area(freedom, M_PI_2);
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        *(tail_area(freedom, middle) < wanted ? &low : &high) = middle;
    }
    return sqrt(freedom) / tan(high);
}
