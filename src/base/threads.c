#include "base/threads.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/json.h"

enum {
    STACK_SIZE = 1 << 20,
    ITEMS_WORTH_A_THREAD = 8,
};

typedef struct {
    WorkFunction *work;
    void *shared;
    size_t count;
    atomic_size_t next;
} SharedWork;

typedef struct {
    SharedWork *shared_work;
    Arena *arena;
    pthread_t thread;
} Worker;

/* Returns the processors that may be used, except the one that runs the caller. */
static cpu_set_t other_processors(void)
{
    cpu_set_t spare;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof spare, &spare) != 0)
        CPU_ZERO(&spare);
    else
        CPU_CLR((size_t)own, &spare);
    return spare;
}

/* Left to itself, the kernel may queue a new thread behind its busy parent for longer than the
 * whole work takes. So it starts elsewhere, but may then go anywhere, as may what it starts. */
static bool thread_start(pthread_t *thread, const cpu_set_t *where, void *(*run)(void *),
                         void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (CPU_COUNT(where))
        pthread_attr_setaffinity_np(&attributes, sizeof *where, where);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    cpu_set_t all;
    if (started && sched_getaffinity(0, sizeof all, &all) == 0)
        pthread_setaffinity_np(*thread, sizeof all, &all);
    return started;
}

static void work_take(SharedWork *shared_work, Arena *arena)
{
    for (size_t index; (index = atomic_fetch_add(&shared_work->next, 1)) < shared_work->count;)
        shared_work->work(arena, shared_work->shared, index);
}

static void *worker_run(void *argument)
{
    const Worker *worker = argument;
    json_use_arena(worker->arena);
    work_take(worker->shared_work, worker->arena);
    return NULL;
}

/* If no thread can be started, the caller does all the work. */
void thread_pool_for_each(ThreadPool *pool, size_t count, WorkFunction *work, void *shared)
{
    SharedWork shared_work = {work, shared, count};
    Worker workers[MAX_WORKERS - 1];
    cpu_set_t spare = other_processors();
    size_t started = 0;
    for (; started < COUNT_OF(workers) && started < (size_t)CPU_COUNT(&spare) &&
           started < count / ITEMS_WORTH_A_THREAD;
         started++) {
        workers[started] = (Worker){&shared_work, &pool->worker_arenas[started]};
        if (!thread_start(&workers[started].thread, &spare, worker_run, &workers[started]))
            break;
    }
    work_take(&shared_work, pool->arena);
    for (size_t i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        arena_adopt(pool->arena, workers[i].arena);
    }
}

static void *task_run(void *argument)
{
    Task *task = argument;
    json_use_arena(&task->arena);
    task->function(&task->ctx, task->shared);
    return NULL;
}

void task_start(Task *task, const Context *ctx, TaskFunction *function, void *shared)
{
    cpu_set_t spare = other_processors();
    *task = (Task){function, shared, *ctx};
    task->ctx.arena = &task->arena;
    task->ctx.listener = NULL;
    task->ctx.error = (Error){0};
    task->started = thread_start(&task->thread, &spare, task_run, task);
}

void task_join(Task *task, Arena *owner)
{
    if (task->started)
        pthread_join(task->thread, NULL);
    else
        task->function(&task->ctx, task->shared);
    arena_adopt(owner, &task->arena);
}
