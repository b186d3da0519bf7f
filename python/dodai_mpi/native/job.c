/* MPI's start and end. A rank's exit must neither leave the others waiting, nor cut short those
 * that still have work of their own. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"
#include "internal.h"

/* Some releases of Open MPI and MPICH define this, each in a different header. */
#pragma GCC visibility push(default)
extern int MPIX_Query_cuda_support(void) __attribute__((weak));
#pragma GCC visibility pop

static const double SPIN_SECONDS = 300e-6, YIELD_SECONDS = 2e-3;
/* Over TCP, a message moves only while its ends are awake. */
static const double SLOW_BYTES_PER_SECOND = 1e9;

typedef struct Orphan {
    MPI_Request request;
    bool is_fatal;
    struct Orphan *next;
} Orphan;

static struct {
    MPI_Comm comm, host_comm;
    World world;
    bool has_handlers;
    bool is_forked; /* a child has no part in the job */
    bool is_ours;   /* else mpi4py or the like has started MPI, and will end it */
    Orphan *orphans;
    pthread_mutex_t orphans_lock;
} job = {.orphans_lock = PTHREAD_MUTEX_INITIALIZER};

MPI_Comm job_comm(void)
{
    return job.comm;
}

MPI_Comm job_host_comm(void)
{
    return job.host_comm;
}

int job_own_tag(void)
{
    return job.world.highest_tag + 1;
}

bool job_is_forked(void)
{
    return job.is_forked;
}

static void job_note_fork(void)
{
    job.is_forked = true;
}

bool job_is_running(void)
{
    int is_finalized;
    return !job.is_forked && MPI_Finalized(&is_finalized) == MPI_SUCCESS && !is_finalized;
}

void job_progress(void)
{
    int is_there;
    MPI_Iprobe(MPI_ANY_SOURCE, SIGNAL_COUNT, job.comm, &is_there, MPI_STATUS_IGNORE);
}

/* Spinning has the lowest latency, but takes a processor from the backward pass. */
bool job_linger(double start, int64_t bytes, bool has_device)
{
    receives_advance(has_device);
    double waited = seconds_now() - start;
    if (waited > YIELD_SECONDS + (double)bytes / SLOW_BYTES_PER_SECOND)
        usleep(50);
    else if (waited > SPIN_SECONDS)
        sched_yield();
    else
        processor_pause();
    return waited < SLICE_SECONDS;
}

void job_orphan(MPI_Request request, bool is_fatal)
{
    Orphan *orphan = malloc(sizeof *orphan);
    if (!orphan)
        return;
    pthread_mutex_lock(&job.orphans_lock);
    *orphan = (Orphan){request, is_fatal, job.orphans};
    job.orphans = orphan;
    pthread_mutex_unlock(&job.orphans_lock);
}

/* Returns whether all abandoned sends have completed. */
static bool orphans_poll(void)
{
    bool all_sent = true;
    for (Orphan *orphan = job.orphans; orphan; orphan = orphan->next) {
        int is_done = true;
        MPI_Test(&orphan->request, &is_done, MPI_STATUS_IGNORE);
        all_sent &= is_done || orphan->is_fatal;
        if (is_done && orphan->is_fatal) {
            fprintf(stderr,
                    "dodai_mpi: rank %d has exited without finishing a collective that the others "
                    "have now begun; ending the job\n",
                    job.world.rank);
            job_abort(1);
        }
    }
    return all_sent;
}

int job_signal(int rank, Signal signal)
{
    MPI_Request request;
    TRY(MPI_Isend(NULL, 0, MPI_BYTE, rank, (int)signal, job.comm, &request));
    return MPI_Request_free(&request);
}

int job_signal_take(int rank, Signal signal)
{
    int is_there = false;
    MPI_Message message;
    MPI_Status status;
    MPI_Improbe(rank < 0 ? MPI_ANY_SOURCE : rank, (int)signal, job.comm, &is_there, &message,
                &status);
    if (!is_there)
        return -1;
    MPI_Mrecv(NULL, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    return status.MPI_SOURCE;
}

static void watchers_answer(Signal question, Signal answer, bool is_needed)
{
    for (int watcher; (watcher = job_signal_take(-1, question)) >= 0;)
        if (is_needed)
            job_signal(watcher, answer);
    /* Some MPIs complain of messages that nobody took. */
    while (job_signal_take(-1, answer) >= 0)
        continue;
}

/* MPI_Finalize calls this first, whoever calls that. Until all ranks have arrived, it answers the
 * ranks that ask whether this one has exited. */
static int job_await_others(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)key, (void)value, (void)state;
    MPI_Request everyone;
    TRY(MPI_Ibarrier(job.comm, &everyone));
    for (int is_done = false; !is_done; usleep(1000)) {
        TRY(MPI_Test(&everyone, &is_done, MPI_STATUS_IGNORE));
        watchers_answer(SIGNAL_WATCH, SIGNAL_EXIT, !is_done);
        if (orphans_poll())
            watchers_answer(SIGNAL_WATCH_SENDS, SIGNAL_EXIT_SENT, !is_done);
    }
    return MPI_SUCCESS;
}

/* Python's own exit handlers are not told the status. */
static void job_exit(int status, void *unused)
{
    (void)unused;
    if (!job_is_running())
        return;
    if (status != 0 && job.world.size > 1)
        job_abort(status);
    if (job.is_ours)
        MPI_Finalize();
}

void job_abort(int status)
{
    fflush(NULL);
    /* Let the launcher read this rank's last output before it kills the job. */
    usleep(100 * 1000);
    MPI_Abort(MPI_COMM_WORLD, status);
    _exit(status);
}

int job_start(bool shares_memory, World *world)
{
    int is_started, is_finalized, threads, key, has_bound, *bound;
    TRY(MPI_Finalized(&is_finalized));
    if (is_finalized)
        return OUTCOME_FINALIZED;
    TRY(MPI_Initialized(&is_started));
    TRY(is_started ? MPI_Query_thread(&threads)
                   : MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threads));
    TRY(MPI_Comm_rank(MPI_COMM_WORLD, &job.world.rank));
    TRY(MPI_Comm_size(MPI_COMM_WORLD, &job.world.size));
    if (!job.has_handlers) {
        job.has_handlers = true;
        pthread_atfork(NULL, NULL, job_note_fork);
        job.is_ours = !is_started;
        on_exit(job_exit, NULL);
    }
    if (threads < MPI_THREAD_MULTIPLE)
        return OUTCOME_NO_THREADS;

    TRY(MPI_Comm_dup(MPI_COMM_WORLD, &job.comm));
    TRY(MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN));
    /* MPI reports to these two what concerns no communicator, and some failed requests. */
    TRY(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    TRY(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    TRY(MPI_Comm_split_type(job.comm, shares_memory ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0,
                            MPI_INFO_NULL, &job.host_comm));
    if (!shares_memory)
        job.host_comm = MPI_COMM_SELF;
    TRY(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, job_await_others, &key, NULL));
    TRY(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    TRY(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &bound, &has_bound));
    job.world.highest_tag = (has_bound ? *bound : INT16_MAX) - 1;
    job.world.takes_cuda = MPIX_Query_cuda_support && MPIX_Query_cuda_support() == 1;
    *world = job.world;
    background_init();
    return reductions_define();
}

const char *job_version(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    return MPI_Get_library_version(text, &length) == MPI_SUCCESS ? text : "";
}

const char *job_error_text(int code)
{
    static _Thread_local char text[MPI_MAX_ERROR_STRING];
    int length;
    return MPI_Error_string(code, text, &length) == MPI_SUCCESS ? text : "an unknown error";
}
