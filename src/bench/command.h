/* Measures the user's own command, which runs in each environment in turn. */
#pragma once

#include "bench/benchmark.h"

/* `end` is the time of clock_seconds() at which it is to finish. */
void command_run(const Benchmark *benchmark, double end);
