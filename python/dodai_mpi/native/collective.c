/* The course of every collective. The ranks agree on the call, and then move its pieces in steps.
 * A step is a round through the window or through MPI. A large all-reduce or reduce takes two: each
 * rank reduces a share of the step, and then the shares are gathered. */
#include "internal.h"

enum {
    PART_BYTES = 4 << 20,
    MAX_PART_BYTES = 1 << 30,
    /* Up to so many bytes from all ranks, a second round costs more than it saves. */
    ONE_ROUND_BYTES = 32 << 10,
};

static uint64_t edge_hash(int from, int to, int64_t bytes)
{
    return bytes ? hash_add(hash_add((uint64_t)from << 32, to), bytes) : 0;
}

/* Each rank hashes the call for itself and for the next rank, and both ends of a piece hash its
 * size. So all that matches occurs twice. */
Collective collective_of(const Group *group, Exchange whole, int label, bool is_on_device)
{
    int rank = group->rank;
    uint64_t call = hash_add(hash_add(hash_add(0, whole.kind), label), whole.root);
    Summary summary = {hash_add(call, rank) ^ hash_add(call, (rank + 1) % group->size),
                       .is_on_device = is_on_device};
    for (int peer = 0; peer < group->size; peer++) {
        int64_t sent = whole.sends[peer].bytes;
        int64_t received = whole.receives[whole.reduction ? rank : peer].bytes;
        summary.token ^= edge_hash(rank, peer, sent) ^ edge_hash(peer, rank, received);
        summary.longest = most(summary.longest, most(sent, received));
    }
    /* A rank that is alone has only its own piece to copy. */
    if (group->size == 1)
        whole = (Exchange){KIND_ALL_TO_ALL, .sends = whole.sends, .receives = whole.receives};
    return (Collective){whole, summary};
}

static bool kind_reduces_one_piece(Kind kind)
{
    return kind == KIND_ALL_REDUCE || kind == KIND_REDUCE;
}

int64_t collective_part_bytes(const Group *group, Kind kind)
{
    bool is_divided = kind_reduces_one_piece(kind) || kind == KIND_BROADCAST;
    int64_t shares = is_divided ? (int64_t)SHARE_BYTES * group->size : 0;
    return least(most(shares, PART_BYTES), MAX_PART_BYTES);
}

static bool uses_window(const Group *group, const Collective *collective)
{
    return group_shares_memory(group) && !collective->summary.is_on_device;
}

static bool takes_two_rounds(const Group *group, const Collective *collective)
{
    const Exchange *whole = &collective->whole;
    if (!kind_reduces_one_piece(whole->kind) || group->size == 2)
        return false;
    if (uses_window(group, collective))
        return collective->summary.longest * group->size > ONE_ROUND_BYTES;
    return !network_reduces_by_mpi(whole);
}

static int64_t step_bytes(const Group *group, const Collective *collective)
{
    Exchange first = collective->whole;
    int shares = 1;
    if (takes_two_rounds(group, collective)) {
        first.kind = KIND_REDUCE_SCATTER;
        shares = group->size;
    }
    int64_t round = uses_window(group, collective) ? window_round_bytes(group, first.kind)
                                                   : network_round_bytes(group, &first);
    int64_t part = collective_part_bytes(group, collective->whole.kind);
    return least(round * shares, part - collective->done % part);
}

static Piece piece_slice(Piece piece, int64_t start, int64_t bytes)
{
    if (start >= piece.bytes)
        return (Piece){0};
    return (Piece){piece.address + start, least(piece.bytes - start, bytes)};
}

/* Turns a step of an all-reduce or a reduce into one of its two rounds. */
static int round_divide(Group *group, Exchange *round, bool is_gathering)
{
    int rank = group->rank;
    Piece data = round->sends[round->root];
    int64_t lines = (data.bytes + LINE_BYTES - 1) / LINE_BYTES;
    int64_t share = (lines + group->size - 1) / group->size * LINE_BYTES;
    bool is_for_all = round->kind == KIND_ALL_REDUCE, gets = is_for_all || rank == round->root;
    Piece own = piece_slice(data, rank * share, share);
    /* A reduce leaves the other ranks' data alone. Their scratch holds the share behind the room
     * that a round through MPI takes. */
    if (!gets) {
        char *scratch = group_scratch(group, share * (group->size + 1));
        if (!scratch)
            return MPI_ERR_NO_MEM;
        own.address = scratch + share * group->size;
    }
    for (int peer = 0; peer < group->size; peer++) {
        Piece theirs = piece_slice(data, peer * share, share), none = {0};
        if (is_gathering) {
            round->sends[peer] = is_for_all || peer == round->root ? own : none;
            round->receives[peer] = gets ? theirs : none;
        } else {
            round->sends[peer] = theirs;
            round->receives[peer] = peer == rank ? own : none;
        }
    }
    round->kind = !is_gathering ? KIND_REDUCE_SCATTER : is_for_all ? KIND_ALL_GATHER : KIND_GATHER;
    round->reduction = is_gathering ? NULL : round->reduction;
    return MPI_SUCCESS;
}

static int round_prepare(Group *group, const Collective *collective, Exchange *round)
{
    const Exchange *whole = &collective->whole;
    int64_t bytes = step_bytes(group, collective);
    *round = (Exchange){whole->kind, whole->root, whole->reduction, group->sends, group->receives};
    for (int peer = 0; peer < group->size; peer++) {
        round->sends[peer] = piece_slice(whole->sends[peer], collective->done, bytes);
        round->receives[peer] = piece_slice(whole->receives[peer], collective->done, bytes);
    }
    if (takes_two_rounds(group, collective))
        return round_divide(group, round, collective->is_gathering);
    return MPI_SUCCESS;
}

static int window_agree(Group *group, Collective *collective)
{
    Exchange round;
    TRY(round_prepare(group, collective, &round));
    TRY(window_meet(group, uses_window(group, collective) ? &round : NULL, &collective->summary));
    collective->is_posted = true;
    return MPI_SUCCESS;
}

static int network_agree(Group *group, Collective *collective)
{
    const Exchange *whole = &collective->whole;
    Piece inlined = {0};
    if (whole->kind == KIND_ALL_REDUCE && network_reduces_by_mpi(whole) &&
        collective->summary.longest <= PRECHECK_BYTES)
        inlined = whole->receives[group->rank];
    TRY(precheck_run(group, &collective->summary, inlined, whole->reduction));
    collective->done = inlined.bytes;
    return MPI_SUCCESS;
}

static int round_run(Group *group, Collective *collective)
{
    Exchange round;
    TRY(round_prepare(group, collective, &round));
    if (!uses_window(group, collective))
        return network_round(group, &round, collective->summary.is_on_device);
    if (!collective->is_posted)
        TRY(window_meet(group, &round, NULL));
    collective->is_posted = false;
    window_collect(group, &round, collective->summary.longest);
    return MPI_SUCCESS;
}

int collective_advance(Group *group, Collective *collective, int64_t until)
{
    if (!collective->is_agreed) {
        TRY((group_shares_memory(group) ? window_agree : network_agree)(group, collective));
        if (collective->summary.token)
            return OUTCOME_DISAGREED;
        collective->is_agreed = true;
    }
    while (collective->done < least(until, collective->summary.longest)) {
        TRY(round_run(group, collective));
        collective->is_gathering = takes_two_rounds(group, collective) && !collective->is_gathering;
        if (!collective->is_gathering)
            collective->done += step_bytes(group, collective);
    }
    return MPI_SUCCESS;
}
