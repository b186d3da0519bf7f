/* What the files of this layer share. */
#pragma once

#include <limits.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/types.h>

#include "dodai_mpi.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int outcome_ = (call);                                                                     \
        if (outcome_ != MPI_SUCCESS)                                                               \
            return outcome_;                                                                       \
    } while (0)

enum {
    /* Data is divided at multiples of this, so that no element or line of the cache is split. */
    LINE_BYTES = 64,
    /* For each rank, where the ranks divide a piece among themselves. With this much, MPI's
     * temporary memory stays in the processor's cache. */
    SHARE_BYTES = 1 << 20,
    /* The loans that a rank may have out in a group. Further messages go through MPI. */
    LOAN_COUNT = 16,
};

/* Combines two or more inputs in their order. The output may be one of them. */
typedef void Kernel(void *output, const void *const *inputs, int ranks, int64_t bytes);

struct Reduction {
    Kernel *kernel;
    /* The same for MPI's collectives, which combine in pairs. A mean has MPI_OP_NULL. */
    MPI_Op operation;
    MPI_Datatype type;
    int width;
    bool is_builtin;
};

/* One exchange of the precheck. Either rank may be MPI_PROC_NULL. */
typedef struct {
    int to, from;
    bool is_final; /* the received packet is the final result */
} Step;

typedef struct {
    Summary summary;
    char data[PRECHECK_BYTES];
} Packet;

typedef struct {
    Step steps[sizeof(int) * CHAR_BIT];
    int step_count;
    int next;           /* the step that is under way, or -1 */
    bool is_whole_call; /* no blocking collective follows the precheck */
    MPI_Request sending, receiving;
    Packet ours, theirs;
} Precheck;

typedef uint64_t Token;

/* A message whose two ends copy it from one process to the other. */
typedef struct {
    atomic_int holders;  /* the ends that have yet to release it */
    _Atomic Token token; /* 0 once it is accepted */
    Piece source;
    char *_Atomic target;
    _Atomic int64_t claimed, copied; /* bytes */
    atomic_bool has_failed;
} Loan;

typedef struct {
    pid_t process;
    Token proof, *proof_address; /* a word that others find at that address in this process */
    Loan loans[LOAN_COUNT];
} Lender;

typedef struct Outbox Outbox;

typedef struct {
    Outbox *outboxes; /* one for each rank, or NULL if they share no memory */
    uint32_t round;
    bool has_arrived; /* at this round, where it now waits for the others */
} Window;

struct Group {
    MPI_Comm comm;
    int rank, size;
    bool is_pinned; /* a message for it may yet come, so it is never freed */
    bool can_lend;
    Token proof;
    Precheck precheck;
    Window window;
    /* Room for one round. */
    Piece *sends, *receives;
    const void **operands;
    MPI_Request *requests;
    char *scratch;
    int64_t scratch_bytes;
};

static inline int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t hash_add(uint64_t hash, int64_t value)
{
    static const uint64_t ODD = 0x9e3779b97f4a7c15U;
    hash = (hash ^ (uint64_t)value) * ODD;
    hash = (hash ^ (hash >> 29)) * ODD;
    return (hash ^ (hash >> 32)) + 1;
}

/* Whether a rank gives the same piece to all that it gives any to. */
static inline bool kind_has_one_input(Kind kind)
{
    return kind != KIND_SCATTER && kind != KIND_ALL_TO_ALL && kind != KIND_REDUCE_SCATTER;
}

static inline void summary_add(Summary *sum, const Summary *other)
{
    sum->token ^= other->token;
    sum->longest = most(sum->longest, other->longest);
    sum->is_on_device |= other->is_on_device;
}

/* job.c */
MPI_Comm job_comm(void);
/* Has the ranks with which this one may share memory. */
MPI_Comm job_host_comm(void);
/* Returns the tag above those that users may use. */
int job_own_tag(void);
/* Whether MPI may be called, which it may not after its end or in a forked child. */
bool job_is_running(void);
/* Lets MPI move the messages that are under way. */
void job_progress(void);
/* Takes over a request that nobody waits for. If `is_fatal`, its completion ends the job, since the
 * other ranks then enter a collective that this one has abandoned. */
void job_orphan(MPI_Request request, bool is_fatal);
/* Passes the time between two polls of a wait for so many bytes. Returns false once its slice of
 * time is over. */
bool job_linger(double start, int64_t bytes, bool has_device);

/* group.c. Returns memory that lasts until the next call with a larger size, or NULL. */
char *group_scratch(Group *group, int64_t bytes);

/* precheck.c */
void precheck_init(Precheck *precheck, int rank, int size);
/* Replaces the summary with that of all ranks. If they agree, it also all-reduces `inlined`. */
int precheck_run(Group *group, Summary *summary, Piece inlined, const Reduction *reduction);
void precheck_abandon(Precheck *precheck);

/* copy.c */
void copy_past_cache(char *to, const char *from, int64_t bytes);

/* segment.c. All ranks get the same zeroed memory, or all get NULL. */
int segment_open(const Group *group, size_t part_bytes, void **opened);
void segment_close(const Group *group, size_t part_bytes, void *memory);

/* window.c */
int window_open(Group *group);
void window_close(Group *group);
Lender *window_lender(const Group *group, int rank);
/* The most that one round takes of each piece. */
int64_t window_round_bytes(const Group *group, Kind kind);
/* Posts the round's sends, and waits until all ranks have. It also replaces the summary with that
 * of all ranks. Either of the two may be NULL. */
int window_meet(Group *group, const Exchange *round, Summary *summary);
/* Fills the round's receives after a meeting. `longest` is that of the whole collective. */
void window_collect(Group *group, const Exchange *round, int64_t longest);

/* network.c */
/* Whether MPI's own collective serves for this reduction. */
bool network_reduces_by_mpi(const Exchange *exchange);
int64_t network_round_bytes(const Group *group, const Exchange *whole);
/* Blocks until the round is complete. */
int network_round(Group *group, const Exchange *round, bool is_on_device);

/* reductions.c */
int reductions_define(void);

/* kernels.c */
extern Kernel *const KERNELS[TYPE_COUNT][OPERATION_COUNT];

/* loan.c. The group has a window. */
int loans_open(Group *group, bool is_wanted);
/* Returns NULL if too many loans are out. */
Loan *loan_offer(const Group *group, Piece source);
/* Returns NULL if the token is no loan's. A loan of another size than the target ends at once. */
Loan *loan_accept(const Group *group, int sender, Token token, Piece target);
/* Copies all that the other end has not begun with. */
int loan_advance(const Group *group, Loan *loan, bool is_send, int peer);
void loan_release(Loan *loan);

/* transfers.c */
/* Only a thread with a CUDA context may have MPI write to a GPU. */
void receives_advance(bool has_device);

/* background.c */
void background_init(void);
/* One more transfer, or one fewer, has no thread that waits for it. */
void background_ask(void);
void background_relieve(void);
