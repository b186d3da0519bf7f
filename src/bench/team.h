/* The candidates' workers, which run one built-in workload at a time and take turns at it. */
#pragma once

#include "bench/worker.h"
#include "bench/workloads.h"

typedef struct {
    size_t candidate;
    Worker worker;
    bool has_gpu, is_forked;
    /* For the current workload: */
    Result *result;
    double amount, step_seconds;
    Numbers speeds;
} Runner;

typedef struct {
    const Benchmark *benchmark;
    Builtins builtins;
    const char *script;
    unsigned threads; /* the most threads that an environment may use */
    bool is_large;
    ARRAY(Runner) runners; /* in the order of their turns */
} Team;

/* Moves on to a workload, and starts the workers that it needs and that do not run yet. */
void team_start(Team *team, WorkloadResults *workload);
/* Adds a round to the results of the workload that was moved on to. It measures for about `spare`
 * seconds longer than it must, and returns how much longer that was. */
double team_measure(Team *team, const Builtin *builtin, double spare);
/* Gives each candidate a new process. */
void team_restart(Team *team);
void team_stop(Team *team);
