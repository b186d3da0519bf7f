/* Messages from one rank to another. MPI moves one only while some thread calls it, so this file
 * also tells a background thread when it is needed. */
#include <stdatomic.h>
#include <stdlib.h>

#include "clock.h"
#include "internal.h"

enum {
    /* MPI counts in an int. */
    COUNTABLE_BYTES = 1 << 30,
};

struct Transfer {
    Group *group;
    MPI_Request request;
    int64_t bytes;
    bool is_send;
};

static struct {
    atomic_int unattended; /* the pending transfers that no thread waits for */
    atomic_int quiet_naps; /* since a transfer was last left unattended */
    pthread_mutex_t lock;
    pthread_cond_t needed;
} background = {.lock = PTHREAD_MUTEX_INITIALIZER};

void transfers_init(void)
{
    condition_init(&background.needed);
}

static void background_ask(void)
{
    background.unattended++;
    if (atomic_exchange(&background.quiet_naps, 0) < NAPS_BEFORE_REST)
        return;
    pthread_mutex_lock(&background.lock);
    pthread_cond_signal(&background.needed);
    pthread_mutex_unlock(&background.lock);
}

void transfers_await_unattended(double seconds)
{
    double end = seconds_now() + seconds;
    pthread_mutex_lock(&background.lock);
    do {
        if (background.unattended)
            background.quiet_naps = 0;
        if (background.quiet_naps < NAPS_BEFORE_REST)
            background.quiet_naps++;
        else
            condition_wait(&background.needed, &background.lock, end - seconds_now());
        if (background.quiet_naps < NAPS_BEFORE_REST)
            condition_wait(&background.needed, &background.lock, NAP_MICROSECONDS * 1e-6);
    } while (!background.unattended && seconds_now() < end);
    pthread_mutex_unlock(&background.lock);
}

/* Makes a type whose one element has that many bytes, for sizes beyond an int. */
static int large_type_make(int64_t bytes, MPI_Datatype *type)
{
    MPI_Datatype part;
    TRY(MPI_Type_contiguous(COUNTABLE_BYTES, MPI_BYTE, &part));
    int rest = (int)(bytes % COUNTABLE_BYTES);
    int outcome = MPI_Type_create_struct(2, (int[]){(int)(bytes / COUNTABLE_BYTES), rest},
                                         (MPI_Aint[]){0, bytes - rest},
                                         (MPI_Datatype[]){part, MPI_BYTE}, type);
    MPI_Type_free(&part);
    TRY(outcome);
    return MPI_Type_commit(type);
}

static int bytes_post(const Group *group, Piece piece, bool is_send, int peer, int tag,
                      MPI_Request *request)
{
    MPI_Datatype type = MPI_BYTE;
    bool is_large = piece.bytes > COUNTABLE_BYTES;
    if (is_large)
        TRY(large_type_make(piece.bytes, &type));
    int count = is_large ? 1 : (int)piece.bytes;
    int outcome = is_send ? MPI_Isend(piece.address, count, type, peer, tag, group->comm, request)
                          : MPI_Irecv(piece.address, count, type, peer, tag, group->comm, request);
    if (is_large)
        MPI_Type_free(&type);
    return outcome;
}

int transfer_begin(Group *group, Piece piece, bool is_send, int peer, int tag, Transfer **begun)
{
    Transfer *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return MPI_ERR_NO_MEM;
    *transfer = (Transfer){group, MPI_REQUEST_NULL, piece.bytes, is_send};
    int outcome = bytes_post(group, piece, is_send, peer < 0 ? MPI_ANY_SOURCE : peer, tag,
                             &transfer->request);
    if (outcome != MPI_SUCCESS) {
        free(transfer);
        return outcome;
    }
    background_ask();
    *begun = transfer;
    return MPI_SUCCESS;
}

static Receipt receipt_of(const Transfer *transfer, MPI_Status *status)
{
    MPI_Count bytes = 0;
    int outcome = MPI_Get_elements_x(status, MPI_BYTE, &bytes);
    if (outcome == MPI_SUCCESS && bytes != transfer->bytes)
        outcome = OUTCOME_SHORT;
    return (Receipt){outcome, status->MPI_SOURCE, bytes};
}

Receipt transfer_finish(Transfer *transfer, bool blocking)
{
    MPI_Status status;
    int is_done = true;
    background.unattended--;
    Receipt receipt = {blocking ? request_await(&transfer->request, &status)
                                : MPI_Test(&transfer->request, &is_done, &status)};
    if (receipt.outcome == OUTCOME_PENDING || (receipt.outcome == MPI_SUCCESS && !is_done)) {
        background_ask();
        return (Receipt){OUTCOME_PENDING};
    }
    if (receipt.outcome == MPI_SUCCESS && !transfer->is_send)
        receipt = receipt_of(transfer, &status);
    free(transfer);
    return receipt;
}

void transfer_abandon(Transfer *transfer)
{
    background.unattended--;
    /* Its message may yet come, and MPICH would hand it to the next group that is made. */
    transfer->group->is_pinned = true;
    if (!transfer->is_send)
        MPI_Cancel(&transfer->request);
    /* A receive that has already matched its message cannot be cancelled. */
    if (transfer->is_send || request_await(&transfer->request, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        job_orphan(transfer->request, false);
    free(transfer);
}
