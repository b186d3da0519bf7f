/* Measures the built-in workloads on this machine. All environments load the same workload and run
 * it in alternating slices of a few steps, so that a disturbance affects them all alike. */
#pragma once

#include "bench/workloads.h"

/* `end` is the time of clock_seconds() at which it is to finish. */
bool interleave_run(const Benchmark *benchmark, Builtins builtins, double end);
