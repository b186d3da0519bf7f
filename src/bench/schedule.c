#include "bench/schedule.h"

#include <math.h>

#include "base/process.h"

enum {
    FIRST_GUESS = 40,
    /* With fewer rounds than this, Student's factor outweighs what longer rounds would gain. */
    ENOUGH_ROUNDS = 20,
    MOST_ROUNDS = 300,
};

/* The length of an elastic round over its cost: the least, and that once there are enough. */
static const double LEAST_STRETCH = 1.05, USUAL_STRETCH = 2;
static const double TOLERATED_OVERRUN = 1.2;

static double rounds_fitting(const Schedule *schedule, double left, double cost)
{
    if (!(cost > 0))
        return FIRST_GUESS;
    double most = left / cost;
    if (!schedule->is_elastic || most < LEAST_STRETCH)
        return round(most);
    double lacking = ENOUGH_ROUNDS - (double)schedule->done;
    return fmax(round(most / USUAL_STRETCH), fmin(lacking, floor(most / LEAST_STRETCH)));
}

Round schedule_plan(const Schedule *schedule, double now, double cost)
{
    const Budget *budget = schedule->budget;
    double left = fmax(0, schedule->end - now), done = (double)schedule->done;
    double fitting = fmin(rounds_fitting(schedule, left, cost), MOST_ROUNDS - done);
    double remaining = budget->exact_rounds ? budget->exact_rounds - done
                                            : fmax(fitting, budget->least_rounds - done);
    return remaining > 0 ? (Round){(size_t)remaining, fmax(0, left / remaining - cost)}
                         : (Round){0};
}

static void overrun_announce(const Context *ctx, Budget *budget, double to_go, const char *how)
{
    double seconds = clock_seconds() + to_go - budget->began;
    if (budget->exact_rounds ||
        seconds <= TOLERATED_OVERRUN * fmax(budget->seconds, budget->announced))
        return;
    budget->announced = seconds;
    report(ctx, EVENT_NOTICE,
           "%.0f s cannot hold the start and the %u rounds that are needed; they take %s %.0f s",
           budget->seconds, budget->least_rounds, how, ceil(seconds));
}

bool schedule_next(const Context *ctx, const Schedule *schedule, double cost, Round *round)
{
    *round = schedule_plan(schedule, clock_seconds(), cost);
    if (interrupts_pending() || !round->remaining)
        return false;
    if (!(cost > 0)) {
        schedule_foresee(ctx, schedule, 0);
        report(ctx, EVENT_DETAIL, "round %zu", schedule->done + 1);
        return true;
    }
    double to_go = (cost + round->spare) * (double)round->remaining;
    if (schedule->done < schedule->budget->least_rounds)
        overrun_announce(ctx, schedule->budget, to_go, "about");
    report(ctx, EVENT_DETAIL, "round %zu, %.0f s to go", schedule->done + 1, to_go);
    return true;
}

void schedule_foresee(const Context *ctx, const Schedule *schedule, double cost_so_far)
{
    Budget *budget = schedule->budget;
    if (!schedule->done && !(budget->announced > 0))
        overrun_announce(ctx, budget, cost_so_far * (budget->least_rounds - 1), "more than");
}

size_t schedule_candidate(size_t round, size_t place, size_t count)
{
    return round % 2 ? count - 1 - place : place;
}
