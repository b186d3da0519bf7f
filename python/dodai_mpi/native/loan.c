/* Large messages between the ranks of one host. MPI has the receiver copy such a message while the
 * sender idles. Here the sender lends its memory, and MPI carries only the loan's token, so it
 * still does the matching. Both ends then copy between their address spaces, a chunk at a time. */
#include <sys/uio.h>
#include <unistd.h>

#include "clock.h"
#include "internal.h"

enum {
    MIN_CHUNK_BYTES = 128 << 10,
    MAX_CHUNK_BYTES = 1 << 20,
    CHUNKS_WANTED = 16,
};

/* No message of a user's is going to equal it. */
static Token token_make(void)
{
    static _Atomic int64_t made;
    return hash_add(hash_add((uint64_t)(seconds_now() * 1e9), getpid()), made++) | 1;
}

/* The kernel may forbid it, and in a container the number may be another process's. */
static bool lender_is_readable(const Lender *lender)
{
    Token read = 0;
    struct iovec local = {&read, sizeof read}, remote = {lender->proof_address, sizeof read};
    process_vm_readv(lender->process, &local, 1, &remote, 1, 0);
    return read == lender->proof;
}

int loans_open(Group *group, bool is_wanted)
{
    Lender *own = window_lender(group, group->rank);
    own->process = getpid();
    own->proof = group->proof = token_make();
    own->proof_address = &group->proof;
    TRY(MPI_Barrier(group->comm));
    int can_all = is_wanted;
    for (int peer = 0; peer < group->size && can_all; peer++)
        can_all = lender_is_readable(window_lender(group, peer));
    TRY(MPI_Allreduce(MPI_IN_PLACE, &can_all, 1, MPI_INT, MPI_LAND, group->comm));
    group->can_lend = can_all;
    return MPI_SUCCESS;
}

Loan *loan_offer(const Group *group, Piece source)
{
    Loan *loans = window_lender(group, group->rank)->loans;
    for (Loan *loan = loans; loan < loans + LOAN_COUNT; loan++)
        if (atomic_compare_exchange_strong(&loan->holders, &(int){0}, 2)) {
            loan->source = source;
            loan->target = NULL;
            loan->claimed = loan->copied = 0;
            loan->has_failed = false;
            loan->token = token_make();
            return loan;
        }
    return NULL;
}

Loan *loan_accept(const Group *group, int sender, Token token, Piece target)
{
    Loan *loans = window_lender(group, sender)->loans;
    for (Loan *loan = loans; token && loan < loans + LOAN_COUNT; loan++)
        if (atomic_compare_exchange_strong(&loan->token, &(Token){token}, 0)) {
            if (loan->source.bytes == target.bytes)
                loan->target = target.address;
            else
                loan->copied = loan->source.bytes;
            return loan;
        }
    return NULL;
}

int loan_advance(const Group *group, Loan *loan, bool is_send, int peer)
{
    pid_t other = window_lender(group, peer)->process;
    char *target = loan->target;
    int64_t bytes = loan->source.bytes;
    int64_t chunk = least(most(bytes / CHUNKS_WANTED, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
    while (target && loan->claimed < bytes) {
        int64_t start = atomic_fetch_add(&loan->claimed, chunk);
        if (start >= bytes)
            break;
        int64_t count = least(chunk, bytes - start);
        struct iovec from = {loan->source.address + start, (size_t)count};
        struct iovec to = {target + start, (size_t)count};
        ssize_t moved = is_send ? process_vm_writev(other, &from, 1, &to, 1, 0)
                                : process_vm_readv(other, &to, 1, &from, 1, 0);
        if (moved != count)
            loan->has_failed = true;
        loan->copied += count;
    }
    return loan->copied < bytes ? OUTCOME_PENDING : loan->has_failed ? MPI_ERR_BUFFER : MPI_SUCCESS;
}

void loan_release(Loan *loan)
{
    loan->holders--;
}
