/* Rounds through the memory that the ranks of a host share.
 *
 * In a round, each rank copies its sends into a slot of its outbox, waits for the others, and reads
 * from their slots. The rounds use two slots in turn. So one wait for each round is enough: a rank
 * that has arrived at one round is done with the slots of the round before. */
#include <linux/futex.h>
#include <sched.h>
#include <stdalign.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"
#include "internal.h"

enum {
    SLOT_BYTES = 256 << 10,
    /* Smaller rounds let a reader start sooner, and larger ones meet less often. */
    MAX_CELL_BYTES = 128 << 10,
    /* A result of this size would not stay in the cache until it is used. */
    UNCACHED_BYTES = 8 << 20,
    MAX_RANKS = SLOT_BYTES / LINE_BYTES,
};

static const double SPIN_SECONDS = 100e-6;
static const struct timespec SLEEP = {.tv_nsec = 1000000};

typedef struct {
    Summary summary;
    alignas(LINE_BYTES) char data[SLOT_BYTES];
} Slot;

/* NOLINTNEXTLINE(*.Padding): what changes in each round has a line of the cache to itself */
struct Outbox {
    /* Those of the first rank's outbox serve the whole group. */
    _Atomic uint32_t arrivals;
    atomic_int sleepers;
    alignas(LINE_BYTES) atomic_int processor; /* on which its rank last waited, counted from 1 */
    alignas(LINE_BYTES) Lender lender;
    Slot slots[2];
};

int window_open(Group *group)
{
    void *memory = NULL;
    if (group->size > 1 && group->size <= MAX_RANKS)
        TRY(segment_open(group, sizeof(Outbox), &memory));
    group->window.outboxes = memory;
    return MPI_SUCCESS;
}

void window_close(Group *group)
{
    if (group->window.outboxes)
        segment_close(group, sizeof(Outbox), group->window.outboxes);
}

Lender *window_lender(const Group *group, int rank)
{
    return &group->window.outboxes[rank].lender;
}

int64_t window_round_bytes(const Group *group, Kind kind)
{
    int64_t cells = kind_has_one_input(kind) ? 1 : group->size - 1;
    return least(SLOT_BYTES / LINE_BYTES / cells * LINE_BYTES, MAX_CELL_BYTES);
}

static Slot *slot_of(const Group *group, int rank)
{
    return &group->window.outboxes[rank].slots[group->window.round % 2];
}

/* Where one rank puts its piece for another. */
static char *cell_of(const Group *group, Kind kind, int from, int to)
{
    int index = kind_has_one_input(kind) ? 0 : to - (to > from);
    return slot_of(group, from)->data + index * window_round_bytes(group, kind);
}

static void sends_post(const Group *group, const Exchange *round)
{
    for (int peer = 0; peer < group->size; peer++) {
        Piece piece = round->sends[peer];
        if (peer == group->rank || !piece.bytes)
            continue;
        copy_past_cache(cell_of(group, round->kind, group->rank, peer), piece.address, piece.bytes);
        if (kind_has_one_input(round->kind))
            return;
    }
}

/* Spinning would then only keep the other rank from arriving. */
static bool processor_is_shared(const Group *group)
{
    Outbox *outboxes = group->window.outboxes;
    int own = sched_getcpu() + 1;
    if (outboxes[group->rank].processor != own)
        outboxes[group->rank].processor = own;
    for (int peer = 0; peer < group->size; peer++)
        if (peer != group->rank && outboxes[peer].processor == own)
            return true;
    return false;
}

/* Spinning has the lowest latency, but a backward pass may need the processor.
 * A rank may also be late because its message to this one has yet to be taken. */
static int arrivals_await(Outbox *first, uint32_t wanted, double spin_seconds)
{
    double start = seconds_now();
    for (uint32_t seen; (int32_t)((seen = first->arrivals) - wanted) < 0;) {
        double waited = seconds_now() - start;
        if (waited > SLICE_SECONDS)
            return OUTCOME_PENDING;
        if (waited < spin_seconds) {
            processor_pause();
            continue;
        }
        job_progress();
        receives_advance(false);
        first->sleepers++;
        syscall(SYS_futex, &first->arrivals, FUTEX_WAIT, seen, &SLEEP);
        first->sleepers--;
    }
    return MPI_SUCCESS;
}

int window_meet(Group *group, const Exchange *round, Summary *summary)
{
    Window *window = &group->window;
    Outbox *first = window->outboxes;
    window->round += !window->has_arrived;
    uint32_t wanted = window->round * (uint32_t)group->size;
    if (!window->has_arrived) {
        if (round)
            sends_post(group, round);
        if (summary)
            slot_of(group, group->rank)->summary = *summary;
        if (++first->arrivals == wanted && first->sleepers)
            syscall(SYS_futex, &first->arrivals, FUTEX_WAKE, INT_MAX);
        window->has_arrived = true;
    }
    TRY(arrivals_await(first, wanted, processor_is_shared(group) ? 0 : SPIN_SECONDS));
    window->has_arrived = false;
    for (int peer = 0; summary && peer < group->size; peer++)
        if (peer != group->rank)
            summary_add(summary, &slot_of(group, peer)->summary);
    return MPI_SUCCESS;
}

void window_collect(Group *group, const Exchange *round, int64_t longest)
{
    int rank = group->rank;
    const void **operands = group->operands;
    for (int peer = 0; peer < group->size; peer++)
        operands[peer] =
            peer == rank ? round->sends[rank].address : cell_of(group, round->kind, peer, rank);
    if (round->reduction) {
        Piece result = round->receives[rank];
        round->reduction->kernel(result.address, operands, group->size, result.bytes);
        return;
    }
    /* Its own piece comes first, while that is still in the cache. */
    for (int step = 0; step < group->size; step++) {
        int peer = (rank + step) % group->size;
        Piece piece = round->receives[peer];
        if (!piece.bytes || piece.address == operands[peer])
            continue;
        if (longest >= UNCACHED_BYTES)
            copy_past_cache(piece.address, operands[peer], piece.bytes);
        else
            memcpy(piece.address, operands[peer], (size_t)piece.bytes);
    }
}
