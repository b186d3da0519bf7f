/* Messages from one rank to another.
 *
 * MPI gets a receive only once its message has come and the size is known. Open MPI would otherwise
 * write all of a message that is too large, beyond the end of the memory for it. */
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "clock.h"
#include "internal.h"

enum {
    /* MPI counts in an int. */
    COUNTABLE_BYTES = 1 << 30,
    MIN_LOAN_BYTES = 256 << 10,
};

struct Transfer {
    Group *group;
    Piece piece;
    bool is_send, is_on_device;
    int peer, tag;
    bool is_matched;
    Piece carried;       /* what MPI reads or writes: the piece, the token or the discard */
    MPI_Request request; /* MPI_REQUEST_NULL unless MPI is doing that */
    Loan *loan;
    Token token;
    char *discard; /* for a message of another size */
    Receipt receipt;
    TAILQ_ENTRY(Transfer) link;
};

/* A thread that waits for anything takes these along, since their senders may be the ranks that it
 * waits for. */
static struct {
    pthread_mutex_t lock; /* for the list, and for advancing those on it */
    TAILQ_HEAD(, Transfer) list;
} receives = {PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(receives.list)};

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

/* Hands `carried` to MPI. `message` is the one that a receive has matched. */
static int carried_post(Transfer *transfer, MPI_Message *message)
{
    Piece piece = transfer->carried;
    MPI_Datatype type = MPI_BYTE;
    bool is_large = piece.bytes > COUNTABLE_BYTES;
    if (is_large)
        TRY(large_type_make(piece.bytes, &type));
    int count = is_large ? 1 : (int)piece.bytes;
    int outcome = message ? MPI_Imrecv(piece.address, count, type, message, &transfer->request)
                          : MPI_Isend(piece.address, count, type, transfer->peer, transfer->tag,
                                      transfer->group->comm, &transfer->request);
    if (is_large)
        MPI_Type_free(&type);
    return outcome;
}

static Piece token_piece(Transfer *transfer)
{
    return (Piece){(char *)&transfer->token, sizeof(Token)};
}

static int send_begin(Transfer *send)
{
    if (send->group->can_lend && send->piece.bytes >= MIN_LOAN_BYTES)
        send->loan = loan_offer(send->group, send->piece);
    if (send->loan) {
        send->token = send->loan->token;
        send->carried = token_piece(send);
    }
    return carried_post(send, NULL);
}

static int receive_begin(Transfer *receive, MPI_Message *message, MPI_Status *status)
{
    MPI_Count bytes;
    receive->is_matched = true;
    receive->peer = receive->receipt.source = status->MPI_SOURCE;
    TRY(MPI_Get_elements_x(status, MPI_BYTE, &bytes));
    if (receive->group->can_lend && bytes == sizeof(Token)) {
        receive->carried = token_piece(receive);
    } else if (bytes != receive->piece.bytes) {
        if (!(receive->discard = malloc((size_t)bytes + 1)))
            return MPI_ERR_NO_MEM;
        receive->carried = (Piece){receive->discard, bytes};
    }
    return carried_post(receive, message);
}

static bool receive_fits(const Transfer *receive, const Group *group, const MPI_Status *status)
{
    return !receive->is_matched && receive->group == group && receive->tag == status->MPI_TAG &&
           (receive->peer == MPI_ANY_SOURCE || receive->peer == status->MPI_SOURCE);
}

/* A message that fits this receive goes to the oldest one that it fits. */
static int receive_match(Transfer *receive)
{
    while (!receive->is_matched) {
        int is_there;
        MPI_Message message;
        MPI_Status status;
        TRY(MPI_Improbe(receive->peer, receive->tag, receive->group->comm, &is_there, &message,
                        &status));
        if (!is_there)
            return OUTCOME_PENDING;
        Transfer *oldest = TAILQ_FIRST(&receives.list);
        while (oldest != receive && !receive_fits(oldest, receive->group, &status))
            oldest = TAILQ_NEXT(oldest, link);
        int outcome = receive_begin(oldest, &message, &status);
        if (outcome != MPI_SUCCESS && oldest == receive)
            return outcome;
        if (outcome != MPI_SUCCESS)
            oldest->receipt.outcome = outcome;
    }
    return MPI_SUCCESS;
}

/* Takes what MPI has brought. Data of a token's size looks like one until no loan has it. */
static int arrival_take(Transfer *receive)
{
    bool is_token = receive->carried.address == (char *)&receive->token;
    if (is_token)
        receive->loan = loan_accept(receive->group, receive->peer, receive->token, receive->piece);
    receive->receipt.bytes = receive->loan ? receive->loan->source.bytes : receive->carried.bytes;
    if (receive->receipt.bytes != receive->piece.bytes)
        return OUTCOME_MISSIZED;
    if (is_token && !receive->loan)
        memcpy(receive->piece.address, &receive->token, sizeof(Token));
    return MPI_SUCCESS;
}

static int transfer_test(Transfer *transfer)
{
    if (!transfer->is_send)
        TRY(receive_match(transfer));
    if (transfer->request != MPI_REQUEST_NULL) {
        int is_done;
        TRY(MPI_Test(&transfer->request, &is_done, MPI_STATUS_IGNORE));
        if (!is_done)
            return OUTCOME_PENDING;
        if (!transfer->is_send)
            TRY(arrival_take(transfer));
    }
    if (!transfer->loan)
        return MPI_SUCCESS;
    job_progress();
    return loan_advance(transfer->group, transfer->loan, transfer->is_send, transfer->peer);
}

/* Returns whether the transfer has ended. */
static bool transfer_advance(Transfer *transfer)
{
    if (transfer->receipt.outcome == OUTCOME_PENDING)
        transfer->receipt.outcome = transfer_test(transfer);
    return transfer->receipt.outcome != OUTCOME_PENDING;
}

void receives_advance(bool has_device)
{
    if (pthread_mutex_trylock(&receives.lock) != 0)
        return;
    for (Transfer *each = TAILQ_FIRST(&receives.list); each; each = TAILQ_NEXT(each, link))
        if (has_device || !each->is_on_device)
            transfer_advance(each);
    pthread_mutex_unlock(&receives.lock);
}

/* Returns whether the transfer has ended. It is then off the list, as it is with `is_last_try`. */
static bool transfer_poll(Transfer *transfer, bool is_last_try)
{
    if (transfer->is_send)
        return transfer_advance(transfer);
    pthread_mutex_lock(&receives.lock);
    bool has_ended = (is_last_try && !transfer->is_matched) || transfer_advance(transfer);
    if (has_ended || is_last_try)
        TAILQ_REMOVE(&receives.list, transfer, link);
    pthread_mutex_unlock(&receives.lock);
    return has_ended;
}

static Receipt transfer_free(Transfer *transfer)
{
    Receipt receipt = transfer->receipt;
    if (transfer->loan)
        loan_release(transfer->loan);
    free(transfer->discard);
    free(transfer);
    return receipt;
}

int transfer_begin(Group *group, Piece piece, Envelope envelope, Transfer **begun)
{
    Transfer *transfer = malloc(sizeof *transfer);
    if (!transfer)
        return MPI_ERR_NO_MEM;
    *transfer = (Transfer){
        .group = group,
        .piece = piece,
        .is_send = envelope.is_send,
        .is_on_device = envelope.is_on_device,
        .peer = envelope.peer < 0 ? MPI_ANY_SOURCE : envelope.peer,
        .tag = envelope.tag,
        .carried = piece,
        .request = MPI_REQUEST_NULL,
        .receipt = {OUTCOME_PENDING},
    };
    int outcome = envelope.is_send ? send_begin(transfer) : MPI_SUCCESS;
    if (outcome != MPI_SUCCESS) {
        transfer_free(transfer);
        return outcome;
    }
    if (!envelope.is_send) {
        pthread_mutex_lock(&receives.lock);
        TAILQ_INSERT_TAIL(&receives.list, transfer, link);
        pthread_mutex_unlock(&receives.lock);
    }
    background_ask();
    *begun = transfer;
    return MPI_SUCCESS;
}

Receipt transfer_finish(Transfer *transfer, bool blocking)
{
    background_relieve();
    for (double start = seconds_now(); !transfer_poll(transfer, false);)
        if (!blocking || !job_linger(start, transfer->piece.bytes, transfer->is_on_device)) {
            background_ask();
            return (Receipt){OUTCOME_PENDING};
        }
    return transfer_free(transfer);
}

void transfer_abandon(Transfer *transfer)
{
    background_relieve();
    /* Its message may yet come, and MPICH would hand it to the next group that is made. */
    transfer->group->is_pinned = true;
    if (transfer_poll(transfer, true))
        transfer_free(transfer);
    else /* MPI or the other rank may still use the transfer's memory, so that is never freed. */
        job_orphan(transfer->request, false);
}
