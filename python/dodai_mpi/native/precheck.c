/* The agreement of ranks that share no memory. MPI's blocking collectives are its fastest, but they
 * cannot time out, and give garbage if the ranks' arguments differ. So the ranks first add up their
 * summaries without blocking, by recursive doubling. The data of a small all-reduce is sent inline,
 * and then no blocking collective follows. */
#include <string.h>

#include "clock.h"
#include "internal.h"

/* A rank beyond the largest power of two sends its word to a proxy below that. */
void precheck_init(Precheck *precheck, int rank, int size)
{
    *precheck = (Precheck){.next = -1, .receiving = MPI_REQUEST_NULL, .sending = MPI_REQUEST_NULL};
    int core = 1;
    while (core <= size / 2)
        core *= 2;
    if (rank >= core) {
        precheck->steps[precheck->step_count++] =
            (Step){rank - core, rank - core, .is_final = true};
        return;
    }
    bool is_proxy = rank < size - core;
    if (is_proxy)
        precheck->steps[precheck->step_count++] = (Step){MPI_PROC_NULL, rank + core};
    for (int bit = 1; bit < core; bit *= 2)
        precheck->steps[precheck->step_count++] = (Step){rank ^ bit, rank ^ bit};
    if (is_proxy)
        precheck->steps[precheck->step_count++] = (Step){rank + core, MPI_PROC_NULL};
}

static int request_await(MPI_Request *request)
{
    for (double start = seconds_now();;) {
        int is_done;
        TRY(MPI_Test(request, &is_done, MPI_STATUS_IGNORE));
        if (is_done)
            return MPI_SUCCESS;
        if (!job_linger(start, sizeof(Packet), false))
            return OUTCOME_PENDING;
    }
}

static int step_begin(Group *group, int bytes)
{
    Precheck *precheck = &group->precheck;
    if (precheck->next == precheck->step_count)
        return MPI_SUCCESS;
    const Step *step = &precheck->steps[precheck->next];
    TRY(MPI_Isend(&precheck->ours, (int)offsetof(Packet, data) + bytes, MPI_BYTE, step->to,
                  job_own_tag(), group->comm, &precheck->sending));
    return MPI_Irecv(&precheck->theirs, sizeof(Packet), MPI_BYTE, step->from, job_own_tag(),
                     group->comm, &precheck->receiving);
}

/* Both ends combine their data in the same order, so that their results are identical. */
static void step_end(Group *group, int bytes, const Reduction *reduction)
{
    Precheck *precheck = &group->precheck;
    const Step *step = &precheck->steps[precheck->next++];
    Packet *ours = &precheck->ours, *theirs = &precheck->theirs;
    if (step->is_final) {
        *ours = *theirs;
    } else if (step->from != MPI_PROC_NULL) {
        const void *operands[] = {ours->data, theirs->data, ours->data};
        summary_add(&ours->summary, &theirs->summary);
        if (bytes)
            reduction->kernel(ours->data, operands + (group->rank > step->from), 2, bytes);
    }
}

int precheck_run(Group *group, Summary *summary, Piece inlined, const Reduction *reduction)
{
    Precheck *precheck = &group->precheck;
    int bytes = (int)inlined.bytes;
    if (precheck->next < 0) {
        precheck->ours.summary = *summary;
        if (bytes)
            memcpy(precheck->ours.data, inlined.address, (size_t)bytes);
        precheck->is_whole_call = bytes == summary->longest;
        precheck->next = 0;
        TRY(step_begin(group, bytes));
    }
    while (precheck->next < precheck->step_count) {
        TRY(request_await(&precheck->receiving));
        TRY(request_await(&precheck->sending));
        step_end(group, bytes, reduction);
        TRY(step_begin(group, bytes));
    }
    precheck->next = -1;
    *summary = precheck->ours.summary;
    if (bytes && !summary->token)
        memcpy(inlined.address, precheck->ours.data, (size_t)bytes);
    return MPI_SUCCESS;
}

void precheck_abandon(Precheck *precheck)
{
    if (precheck->receiving != MPI_REQUEST_NULL && !precheck->is_whole_call)
        job_orphan(precheck->receiving, true);
    precheck->receiving = MPI_REQUEST_NULL;
}
