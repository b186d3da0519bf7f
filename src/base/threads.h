/* A parallel for-loop, and background tasks. Each
 * thread has an arena of its own, whose memory then passes to the caller's. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/context.h"

enum {
    MAX_WORKERS = 8
};

typedef void WorkFunction(Arena *arena, void *shared, size_t index);

/* Initialise it with `arena` alone. */
typedef struct {
    Arena *arena;
    Arena worker_arenas[MAX_WORKERS - 1];
} ThreadPool;

/* Returns when `work` has run for each index below `count`. */
void thread_pool_for_each(ThreadPool *pool, size_t count, WorkFunction *work, void *shared);

/* The function gets a copy of the context, with an arena of its own, no listener and no error. */
typedef void TaskFunction(Context *ctx, void *shared);

typedef struct {
    TaskFunction *function;
    void *shared;
    Context ctx;
    Arena arena;
    pthread_t thread;
    bool started;
} Task;

void task_start(Task *task, const Context *ctx, TaskFunction *function, void *shared);
void task_join(Task *task, Arena *owner);
