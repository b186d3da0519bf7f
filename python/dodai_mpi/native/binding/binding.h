/* What the files of the extension module share. dodai_mpi/_native.pyi describes it for Python.
 *
 * A function that returns NULL or false has set a Python error, unless it says otherwise. */
#pragma once

#include "python_abi.h"

#include <pthread.h>
#include <stdatomic.h>

#include "../dodai_mpi.h"

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        statement;                                                                                 \
        PyEval_RestoreThread(thread_);                                                             \
    } while (0)

typedef enum {
    HELD_OUTPUTS,
    HELD_INPUTS,
    HELD_CODES,
    HELD_OPTIONS,
    HELD_STAGING, /* if there is one, only Python can run the call */
    HELD_CALLBACK,
    HELD_ERROR,
    HELD_COUNT,
} Held;

/* A collective, and the objects that must live as long as it does. */
typedef struct Call {
    PyObject head;
    Collective collective;
    const char *name;
    int kind;
    int outcome; /* of its last advance */
    bool is_done;
    struct Call *next;
    PyObject *held[HELD_COUNT];
} Call;

/* A group, and its collectives in the order of their calls. */
typedef struct {
    PyObject head;
    Group *group;
    int rank, size;
    bool shares_memory;
    bool has_failed;
    long long collectives, transfers; /* that have begun */
    _Atomic long long ticks;          /* odd during a call into MPI */

    pthread_mutex_t lock; /* for all that follows. Nobody takes the GIL while holding it */
    pthread_cond_t changed, summons;
    Call *first, *last;
    Call *current;
    Call *calling_back; /* done, with a callback that has yet to run */
    Call *retired;      /* done, and waiting for a thread with the GIL to release them */
    pthread_t runner;
    int runner_depth; /* 0 if no thread runs collectives; more than 1 within a callback */
    bool runner_is_server, has_server;
    long long submitted;
} Queue;

extern PyType_Spec call_spec, message_spec, queue_spec;
extern PyTypeObject *call_type, *message_type;

/* module.c */
PyObject *reference_new(PyObject *object);
/* Fails in a forked child, whose calls would mix with its parent's. */
bool process_require_rank(void);
/* The last step of each type's tp_dealloc. */
void object_free(PyObject *object);

/* tensor.c */
PyObject *tensor_types_set(PyObject *module, PyObject *arguments);
PyObject *tensor_is_plain(PyObject *module, PyObject *tensor);
/* Finds the memory that holds exactly the tensor's values, and its dtype. Returns false with no
 * error if there is no such memory. */
bool tensor_read(PyObject *tensor, bool is_on_device, Piece *piece, PyObject **dtype);

/* queue.c */
/* Abandons the pending collective, and refuses all later ones. */
void queue_fail(Queue *queue);

/* call.c */
PyObject *queue_bind(PyObject *self, PyObject *arguments);

/* message.c */
PyObject *queue_post(PyObject *self, PyObject *arguments);

/* turns.c */
/* Advances the call, without the GIL. */
void call_advance(Queue *queue, Call *call, int64_t until);
void retired_release(Queue *queue);
PyObject *queue_submit(PyObject *self, PyObject *arguments);
PyObject *queue_wait(PyObject *self, PyObject *arguments);
PyObject *queue_notify(PyObject *self, PyObject *arguments);
PyObject *queue_serve(PyObject *self, PyObject *nothing);
