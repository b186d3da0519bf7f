/* Collectives and messages on plain memory. This layer knows addresses and sizes, and nothing of
 * torch or of Python; binding/ adds those.
 *
 * A function that returns int returns 0, an error code of MPI, or one of the outcomes below. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    OUTCOME_PENDING = -1,    /* others have not arrived; call again with the same arguments */
    OUTCOME_DISAGREED = -2,  /* the ranks made different calls, and nothing was moved */
    OUTCOME_NO_THREADS = -3, /* this MPI serves one thread at a time */
    OUTCOME_FINALIZED = -4,  /* somebody has ended MPI */
    OUTCOME_MISSIZED = -5,   /* a message differed in size from the memory for it */
};

enum {
    /* The data of an all-reduce up to this size must be in the host's memory. */
    PRECHECK_BYTES = 224,
    /* A background thread that was needed a moment ago is not woken, since that would take longer
     * than a small call. It looks for work this often, and rests after so many looks in vain. */
    NAP_MICROSECONDS = 500,
    NAPS_BEFORE_REST = 8,
};

typedef enum {
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT16,
    TYPE_INT32,
    TYPE_INT64,
    TYPE_FLOAT16,
    TYPE_BFLOAT16,
    TYPE_FLOAT32,
    TYPE_FLOAT64,
    TYPE_COUNT,
} Type;

typedef enum {
    OPERATION_SUM,
    OPERATION_PRODUCT,
    OPERATION_MIN,
    OPERATION_MAX,
    OPERATION_AVG,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_COUNT,
} Operation;

typedef enum {
    KIND_BARRIER,
    KIND_BROADCAST,
    KIND_ALL_GATHER,
    KIND_GATHER,
    KIND_SCATTER,
    KIND_ALL_TO_ALL,
    KIND_ALL_REDUCE,
    KIND_REDUCE,
    KIND_REDUCE_SCATTER,
    KIND_COUNT,
} Kind;

/* A rank that exits answers a WATCH with an EXIT, and a WATCH_SENDS with an EXIT_SENT once all that
 * it has sent is on its way. */
typedef enum {
    SIGNAL_WATCH,
    SIGNAL_EXIT,
    SIGNAL_WATCH_SENDS,
    SIGNAL_EXIT_SENT,
    SIGNAL_MEET,
    SIGNAL_COUNT,
} Signal;

typedef struct Group Group;
typedef struct Reduction Reduction;
typedef struct Transfer Transfer;

typedef struct {
    int rank, size;
    int highest_tag;
    bool takes_cuda; /* whether an address may be a GPU's */
} World;

typedef struct {
    char *address;
    int64_t bytes;
} Piece;

/* One rank's side of any collective. `sends[r]` is what it gives to rank r, and `receives[r]` is
 * for what rank r gives to it. A reduction combines all of those in the rank's own receive. That
 * receive may be the rank's own send, and must be in an all-reduce or a reduce. No other receive
 * may overlap a send. */
typedef struct {
    Kind kind;
    int root;
    const Reduction *reduction;
    Piece *sends, *receives;
} Exchange;

/* What the ranks tell each other before a collective moves any data. */
typedef struct {
    uint64_t token;    /* the tokens of matching calls cancel out under XOR */
    int64_t longest;   /* the size of the largest piece */
    bool is_on_device; /* some piece is in a GPU's memory, which only MPI may touch */
} Summary;

/* A collective goes through all of its pieces side by side, from their starts to their ends. */
typedef struct {
    Exchange whole;
    Summary summary; /* this rank's at first, and that of all ranks once they have agreed */
    int64_t done;    /* so many bytes of each receive are complete */
    bool is_agreed;
    bool is_posted;    /* the agreement has brought the data of the first round along */
    bool is_gathering; /* the second round of a step is next */
} Collective;

typedef struct {
    bool is_send, is_on_device;
    int peer; /* negative: any rank */
    int tag;
} Envelope;

typedef struct {
    int outcome;
    int source;
    int64_t bytes;
} Receipt;

/* job.c */
/* After this call, an exit with a status other than 0 aborts the whole job. */
int job_start(bool shares_memory, World *world);
bool job_is_forked(void);
const char *job_version(void);
/* Valid until this thread's next call. */
const char *job_error_text(int code);
_Noreturn void job_abort(int status);
/* Signals are empty messages between ranks of the world. */
int job_signal(int rank, Signal signal);
/* Takes a signal from `rank`, or from any if that is negative. Returns its sender, or -1. */
int job_signal_take(int rank, Signal signal);

/* group.c. Only the members call, each with the same ranks of the world. */
int group_open(const int *ranks, int count, bool takes_cuda, Group **opened);
bool group_shares_memory(const Group *group);
/* Abandons the pending collective. The group cannot be used for another afterwards. */
void group_abandon(Group *group);
void group_close(Group *group);

/* collective.c */
/* The ranks must agree on `label`, which stands for what only the caller knows. */
Collective collective_of(const Group *group, Exchange whole, int label, bool is_on_device);
/* A collective can be interrupted at each multiple of this offset. */
int64_t collective_part_bytes(const Group *group, Kind kind);
/* Goes on up to that offset, and reads nothing beyond it. The group's next collective may begin
 * after a call with INT64_MAX has succeeded. */
int collective_advance(Group *group, Collective *collective, int64_t until);

/* reductions.c */
/* Returns NULL if the type has no such operation. */
const Reduction *reduction_find(Type type, Operation operation);
/* Whether MPI computes it; if not, the data must be in the host's memory. */
bool reduction_is_builtin(const Reduction *reduction);

/* transfers.c */
int transfer_begin(Group *group, Piece piece, Envelope envelope, Transfer **begun);
/* Frees the transfer unless it is still pending. With `blocking`, waits for up to 0.1 s. */
Receipt transfer_finish(Transfer *transfer, bool blocking);
/* Withdraws a receive that has no message yet. Any other transfer goes on, so its memory must never
 * be freed. */
void transfer_abandon(Transfer *transfer);

/* background.c. Sleeps until a transfer is pending that nobody waits for, or for that long. */
void background_await_need(double seconds);
