/* Rounds through MPI, for ranks on several hosts and for memory on a GPU. MPI's own collective is
 * used where it fits, since a cluster's MPI is tuned to its network. */
#include <string.h>

#include "internal.h"

enum {
    /* What a rank takes in from all others before it reduces, and the least from one of them. */
    OPERANDS_BYTES = 1 << 20,
    MIN_OPERAND_BYTES = 64 << 10,
    /* Up to this size of the result, an all-gather is bound by latency, where a ring is poor. */
    SMALL_GATHER_BYTES = 256 << 10,
};

bool network_reduces_by_mpi(const Exchange *exchange)
{
    return exchange->kind != KIND_REDUCE_SCATTER && exchange->reduction->operation != MPI_OP_NULL;
}

int64_t network_round_bytes(const Group *group, const Exchange *whole)
{
    if (!whole->reduction)
        return INT_MAX;
    if (network_reduces_by_mpi(whole))
        return (int64_t)SHARE_BYTES * group->size;
    int64_t lines = OPERANDS_BYTES / LINE_BYTES / (group->size - 1);
    return most(lines * LINE_BYTES, MIN_OPERAND_BYTES);
}

static int own_piece_copy(const Group *group, const Exchange *round, bool is_on_device)
{
    int rank = group->rank, tag = job_own_tag();
    Piece from = round->sends[rank], to = round->receives[rank];
    if (!to.bytes || to.address == from.address)
        return MPI_SUCCESS;
    if (is_on_device)
        return MPI_Sendrecv(from.address, (int)from.bytes, MPI_BYTE, rank, tag, to.address,
                            (int)to.bytes, MPI_BYTE, rank, tag, group->comm, MPI_STATUS_IGNORE);
    memcpy(to.address, from.address, (size_t)to.bytes);
    return MPI_SUCCESS;
}

/* Posts the messages to and from all other ranks. Each rank starts with a different peer, so that
 * they do not all send to the same one. */
static int pieces_post(Group *group, const Piece *sends, const Piece *receives, int *count)
{
    for (int step = 1; step < group->size; step++) {
        int from = (group->rank + group->size - step) % group->size;
        if (receives[from].bytes)
            TRY(MPI_Irecv(receives[from].address, (int)receives[from].bytes, MPI_BYTE, from,
                          job_own_tag(), group->comm, &group->requests[(*count)++]));
    }
    for (int step = 1; step < group->size; step++) {
        int to = (group->rank + step) % group->size;
        if (sends[to].bytes)
            TRY(MPI_Isend(sends[to].address, (int)sends[to].bytes, MPI_BYTE, to, job_own_tag(),
                          group->comm, &group->requests[(*count)++]));
    }
    return MPI_SUCCESS;
}

static int requests_wait(Group *group, int count)
{
    for (int i = 0; i < count; i++)
        TRY(MPI_Wait(&group->requests[i], MPI_STATUS_IGNORE));
    return MPI_SUCCESS;
}

static int pairwise_move(Group *group, const Exchange *round, bool is_on_device)
{
    int count = 0;
    TRY(pieces_post(group, round->sends, round->receives, &count));
    TRY(own_piece_copy(group, round, is_on_device));
    return requests_wait(group, count);
}

static int pairwise_reduce(Group *group, const Exchange *round)
{
    Piece result = round->receives[group->rank];
    char *scratch = group_scratch(group, result.bytes * group->size);
    if (!scratch)
        return MPI_ERR_NO_MEM;
    for (int peer = 0; peer < group->size; peer++) {
        Piece operand = {scratch + peer * result.bytes, result.bytes};
        round->receives[peer] = peer == group->rank ? round->sends[peer] : operand;
        group->operands[peer] = round->receives[peer].address;
    }
    int count = 0;
    TRY(pieces_post(group, round->sends, round->receives, &count));
    TRY(requests_wait(group, count));
    round->reduction->kernel(result.address, group->operands, group->size, result.bytes);
    return MPI_SUCCESS;
}

/* Each piece travels around the ranks, so it enters each host once. */
static int ring_gather(Group *group, const Exchange *round, bool is_on_device)
{
    int rank = group->rank, size = group->size, tag = job_own_tag();
    Piece out = round->sends[rank];
    for (int step = 1; step < size; step++) {
        Piece in = round->receives[(rank + size - step) % size];
        TRY(MPI_Sendrecv(out.address, (int)out.bytes, MPI_BYTE, (rank + 1) % size, tag, in.address,
                         (int)in.bytes, MPI_BYTE, (rank + size - 1) % size, tag, group->comm,
                         MPI_STATUS_IGNORE));
        out = in;
    }
    return own_piece_copy(group, round, is_on_device);
}

static int all_gather(Group *group, const Exchange *round, bool is_on_device)
{
    int64_t longest = 0;
    for (int peer = 0; peer < group->size; peer++)
        longest = most(longest, round->receives[peer].bytes);
    if (is_on_device || group->size == 2 || longest * group->size > SMALL_GATHER_BYTES)
        return ring_gather(group, round, is_on_device);
    char *scratch = group_scratch(group, longest * group->size);
    if (!scratch)
        return MPI_ERR_NO_MEM;
    Piece own = round->sends[group->rank];
    if (own.bytes)
        memcpy(scratch + group->rank * longest, own.address, (size_t)own.bytes);
    TRY(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, scratch, (int)longest, MPI_BYTE, group->comm));
    for (int peer = 0; peer < group->size; peer++) {
        Piece piece = round->receives[peer];
        if (piece.bytes)
            memcpy(piece.address, scratch + peer * longest, (size_t)piece.bytes);
    }
    return MPI_SUCCESS;
}

static int mpi_reduce(const Group *group, const Exchange *round, int root)
{
    const Reduction *how = round->reduction;
    Piece data = round->sends[root];
    char *result = root == group->rank ? round->receives[root].address : NULL;
    if (!data.bytes)
        return MPI_SUCCESS;
    return MPI_Reduce(result == data.address ? MPI_IN_PLACE : data.address, result,
                      (int)(data.bytes / how->width), how->type, how->operation, root, group->comm);
}

static int mpi_all_reduce(const Group *group, const Exchange *round)
{
    const Reduction *how = round->reduction;
    Piece data = round->receives[group->rank];
    return MPI_Allreduce(MPI_IN_PLACE, data.address, (int)(data.bytes / how->width), how->type,
                         how->operation, group->comm);
}

static int reduce(Group *group, const Exchange *round, bool is_on_device)
{
    if (network_reduces_by_mpi(round))
        return round->kind == KIND_REDUCE ? mpi_reduce(group, round, round->root)
                                          : mpi_all_reduce(group, round);
    if (!is_on_device)
        return pairwise_reduce(group, round);
    for (int root = 0; root < group->size; root++)
        TRY(mpi_reduce(group, round, root));
    return MPI_SUCCESS;
}

int network_round(Group *group, const Exchange *round, bool is_on_device)
{
    if (round->reduction)
        return reduce(group, round, is_on_device);
    if (round->kind == KIND_ALL_GATHER)
        return all_gather(group, round, is_on_device);
    if (round->kind != KIND_BROADCAST)
        return pairwise_move(group, round, is_on_device);
    Piece data = round->receives[round->root];
    return MPI_Bcast(data.address, (int)data.bytes, MPI_BYTE, round->root, group->comm);
}
