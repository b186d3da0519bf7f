/* The inputs of a benchmark, which runs the same work in each environment, in rounds. Memory layout
 * biases a process's timings for its whole life, so each round starts new processes. */
#pragma once

#include "bench/results.h"
#include "bench/schedule.h"
#include "launch/placement.h"

#define BENCH_SCRIPTS "python/bench/"
#define ANSWER_PREFIX "dodai-answer "
#define COST_PREFIX "1/"

/* What to measure. Zero or NULL selects a default. */
typedef struct {
    Strings workloads, precisions;
    const char *model;
    unsigned batch;
    Strings command; /* replaces the built-in workloads */
    Strings metrics; /* figures that the command prints; `1/NAME` if lower is faster */
    unsigned seconds;
    unsigned rounds;   /* an exact number, which overrides `seconds` */
    unsigned deadline; /* seconds to wait for one answer */
    bool has_max_slowdown;
    double max_slowdown; /* in percent */
    bool is_upgrade;     /* the first environment is being replaced */
} BenchOptions;

typedef struct {
    Context *ctx;
    const BenchOptions *options;
    const Placement *placement; /* NULL unless a launcher is to start the ranks of all-reduce */
    HostList host_list;
    double deadline;
    Budget *budget;
    JobEnv job_envs[MAX_CANDIDATES];
    BenchResults *results;
} Benchmark;
