#include <math.h>

#include "bench/schedule.h"
#include "bench/shares.h"
#include "unit.h"

/* Plays a benchmark on an exact clock, and returns when it ends. The first round is cold. */
static double rounds_play(Schedule *schedule, double start, double cost)
{
    double now = start, seen = schedule->is_elastic ? 0 : cost;
    for (Round round; (round = schedule_plan(schedule, now, seen)).remaining; schedule->done++) {
        seen = cost * (schedule->done ? 1 + 0.1 * sin((double)schedule->done) : 1.3);
        now += seen + (schedule->is_elastic ? round.spare : cost * floor(round.spare / cost));
    }
    return now;
}

static void any_time_that_holds_the_least_rounds_is_kept(void **state)
{
    (void)state;
    const double starts[] = {0.5, 9, 40}, costs[] = {0.01, 0.4, 3, 11, 31};
    for (unsigned seconds = 1; seconds < 100000; seconds += 1 + seconds / 16)
        for (size_t i = 0; i < 2 * COUNT_OF(starts) * COUNT_OF(costs); i++) {
            double cost = costs[i % COUNT_OF(costs)];
            double start = fmax(cost, starts[i % COUNT_OF(starts)]);
            Schedule schedule = {&(Budget){0, seconds, 0, MIN_ROUNDS}, seconds, i % 2};
            double end = rounds_play(&schedule, start, cost);
            assert_in_range(schedule.done, MIN_ROUNDS, MAX_ROUNDS);
            if (start + 2.4 * cost <= seconds)
                assert_float_equal(end, seconds, seconds / 5.0);
            else if (start + 2 * cost > seconds)
                assert_int_equal(schedule.done, MIN_ROUNDS);
        }
}

static void scarce_time_goes_into_more_rounds_and_ample_time_into_longer_ones(void **state)
{
    (void)state;
    Schedule schedule = {&(Budget){0, 100, 0, MIN_ROUNDS}, 100, true, .done = 1};
    Round scarce = schedule_plan(&schedule, 0, 9), ample = schedule_plan(&schedule, 0, 1);
    assert_int_equal(scarce.remaining, 10);
    assert_float_equal(scarce.spare, 1, 1e-6);
    assert_int_equal(ample.remaining, 50);
    assert_float_equal(ample.spare, 1, 1e-6);
}

static void an_exact_number_of_rounds_runs_whatever_the_time(void **state)
{
    (void)state;
    for (unsigned seconds = 1; seconds <= 10000; seconds *= 100) {
        Schedule schedule = {&(Budget){0, seconds, 7, MIN_ROUNDS}, seconds, true};
        rounds_play(&schedule, 5, 3);
        assert_int_equal(schedule.done, 7);
    }
}

/* Ten rounds whose ratios lie `spread` to either side of `ratio`. */
static Share share_with(double ratio, double spread)
{
    WorkloadResults *workload = arena_new(&arena, WorkloadResults, 1);
    for (int i = 0; i < 10; i++) {
        array_push(&arena, &workload->results[0].values, 1);
        array_push(&arena, &workload->results[1].values, ratio * exp(i % 2 ? spread : -spread));
    }
    return (Share){workload, .weight = 1, .cost = 1};
}

static void time_follows_the_width_of_an_interval_and_not_its_verdict(void **state)
{
    (void)state;
    const WorkloadResults skipped = {.results = {{RESULT_SKIPPED}, {RESULT_SKIPPED}}};
    Share all[] = {share_with(1, 0.1), share_with(0.5, 0.1), share_with(1, 0.05), {&skipped, 1, 1}};
    assert_float_equal(shares_set((Shares){all, COUNT_OF(all)}, 2, 10, true), 3, 1e-6);
    const double expected[] = {0.4, 0.4, 0.2, 0};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        assert_float_equal(all[i].fraction, expected[i], 1e-6);
}

static void a_settled_workload_rests_but_comes_back(void **state)
{
    (void)state;
    Share all[] = {share_with(1, 0.1), share_with(1, 0.001)};
    Shares shares = {all, COUNT_OF(all)};
    for (size_t round = 0; round < 6; round++) {
        shares_set(shares, 2, 10, true);
        assert_true(all[0].takes_part);
        assert_int_equal(all[1].takes_part, round % 3 == 2);
    }
    assert_float_equal(shares_set(shares, 2, 10, false), 2, 1e-6);
    assert_float_equal(shares_set(shares, 2, 2, true), 2, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_time_that_holds_the_least_rounds_is_kept),
        cmocka_unit_test(scarce_time_goes_into_more_rounds_and_ample_time_into_longer_ones),
        cmocka_unit_test(an_exact_number_of_rounds_runs_whatever_the_time),
        cmocka_unit_test(time_follows_the_width_of_an_interval_and_not_its_verdict),
        cmocka_unit_test(a_settled_workload_rests_but_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
