/* Measures workloads that span hosts. In each round a launcher starts one job per environment. */
#pragma once

#include "bench/workloads.h"

/* `end` is the time of clock_seconds() at which it is to finish. */
bool jobs_run(const Benchmark *benchmark, Builtins builtins, double end);
