/* Runs a group's collectives one at a time, in the order of their calls.
 *
 * One thread at a time is the runner. A thread that waits for a call takes that role itself if it
 * is free, which saves two switches of threads. Otherwise a server in the background takes it. The
 * runner needs the GIL only for a call that is staged, fails, or waits for long, and hands that to
 * the method `conclude` of Python's subclass.
 *
 * Only the server runs callbacks, since a waiting thread may hold locks and get signals. No other
 * call begins before a callback has run. */
#include "binding.h"

#include <math.h>

#include "../clock.h"

static const double LONGEST_NAP_SECONDS = 2e-3;

void call_advance(Queue *queue, Call *call, int64_t until)
{
    queue->ticks++;
    call->outcome = collective_advance(queue->group, &call->collective, until);
    queue->ticks++;
}

/* From here on, a name that ends in `locked` needs the queue's lock, and not the GIL. */

static bool is_runner_locked(const Queue *queue)
{
    return queue->runner_depth && pthread_equal(queue->runner, pthread_self());
}

static bool role_take_locked(Queue *queue, bool is_server)
{
    if (is_runner_locked(queue) ? queue->current != NULL
                                : queue->runner_depth || (queue->calling_back && !is_server))
        return false;
    queue->runner = pthread_self();
    queue->runner_is_server = is_server || queue->runner_depth;
    queue->runner_depth++;
    return true;
}

static void role_leave_locked(Queue *queue)
{
    queue->runner_depth--;
    pthread_cond_broadcast(&queue->changed);
    if (queue->calling_back)
        pthread_cond_signal(&queue->summons);
}

static void call_retire_locked(Queue *queue, Call *call)
{
    call->next = queue->retired;
    queue->retired = call;
}

static void current_end_locked(Queue *queue)
{
    Call *call = queue->current;
    queue->current = NULL;
    call->is_done = true;
    if (call->held[HELD_CALLBACK])
        queue->calling_back = call;
    else
        call_retire_locked(queue, call);
    pthread_cond_broadcast(&queue->changed);
}

/* Runs calls until `awaited` is done, or all are. Returns false if Python is needed next, and then
 * keeps the role. */
static bool calls_run_locked(Queue *queue, const Call *awaited)
{
    while (queue->first && !queue->calling_back && !(awaited && awaited->is_done)) {
        Call *call = queue->current = queue->first;
        queue->first = call->next;
        queue->collectives += !queue->has_failed;
        if (queue->has_failed || call->held[HELD_STAGING])
            return false;
        pthread_mutex_unlock(&queue->lock);
        call_advance(queue, call, INT64_MAX);
        pthread_mutex_lock(&queue->lock);
        if (call->outcome)
            return false;
        current_end_locked(queue);
    }
    if (queue->calling_back && queue->runner_is_server)
        return false;
    role_leave_locked(queue);
    return true;
}

static bool has_work_locked(const Queue *queue)
{
    return queue->first || queue->calling_back;
}

void retired_release(Queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    Call *call = queue->retired;
    queue->retired = NULL;
    pthread_mutex_unlock(&queue->lock);
    for (Call *next; call; call = next) {
        next = call->next;
        Py_DecRef(&call->head);
    }
}

static PyObject *error_take(void)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_DecRef(type);
    Py_DecRef(traceback);
    return error;
}

static PyObject *error_raise(PyObject *error)
{
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return NULL;
}

static bool result_drop(PyObject *result)
{
    Py_DecRef(result);
    return result;
}

/* `conclude` returns an error that leaves the ranks in step. After one that it raises, which a
 * signal's handler can do at any point, they may not be. Either error stays with its call, and an
 * interruption such as KeyboardInterrupt is also raised here. */
static bool current_conclude(Queue *queue)
{
    Call *call = queue->current;
    PyObject *error = PyObject_CallMethod(&queue->head, "conclude", "O", call);
    if (!error) {
        error = error_take();
        queue_fail(queue);
    }
    call->held[HELD_ERROR] = error;
    bool goes_on = error == Py_None || PyErr_GivenExceptionMatches(error, PyExc_Exception) ||
                   error_raise(error);
    pthread_mutex_lock(&queue->lock);
    current_end_locked(queue);
    pthread_mutex_unlock(&queue->lock);
    return goes_on;
}

static bool callback_run(Queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    Call *call = queue->calling_back;
    queue->calling_back = NULL;
    pthread_mutex_unlock(&queue->lock);
    PyObject *callback = call->held[HELD_CALLBACK];
    call->held[HELD_CALLBACK] = NULL;
    Py_DecRef(&call->head);
    bool goes_on = result_drop(PyObject_CallFunctionObjArgs(callback, NULL));
    Py_DecRef(callback);
    return goes_on;
}

/* Does the runner's part that needs Python, and leaves the role. */
static bool turn_finish(Queue *queue)
{
    bool goes_on = !queue->current || current_conclude(queue);
    if (goes_on && queue->calling_back && queue->runner_is_server)
        goes_on = callback_run(queue);
    pthread_mutex_lock(&queue->lock);
    role_leave_locked(queue);
    pthread_mutex_unlock(&queue->lock);
    return goes_on;
}

/* Returns false if Python is needed next. A wait with an end leaves the running to the
 * server, since it could not stop a call in time. */
static bool call_await_slice(Queue *queue, const Call *call, double end)
{
    bool goes_on = true;
    pthread_mutex_lock(&queue->lock);
    if (!call->is_done && isinf(end) && role_take_locked(queue, false)) {
        goes_on = calls_run_locked(queue, call);
    } else if (!call->is_done) {
        double left = end - seconds_now();
        pthread_cond_signal(&queue->summons);
        condition_wait(&queue->changed, &queue->lock, left < SLICE_SECONDS ? left : SLICE_SECONDS);
    }
    pthread_mutex_unlock(&queue->lock);
    return goes_on;
}

static bool call_is_done(Queue *queue, const Call *call)
{
    pthread_mutex_lock(&queue->lock);
    bool is_done = call->is_done;
    pthread_mutex_unlock(&queue->lock);
    return is_done;
}

/* Returns false if it was interrupted. */
static bool call_await(Queue *queue, const Call *call, double end)
{
    bool goes_on = true;
    while (goes_on && !call_is_done(queue, call) && seconds_now() < end) {
        WITHOUT_GIL(goes_on = call_await_slice(queue, call, end));
        goes_on = (goes_on || turn_finish(queue)) && PyErr_CheckSignals() == 0;
    }
    retired_release(queue);
    return goes_on;
}

static bool server_ensure(Queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool is_needed = has_work_locked(queue) && !queue->has_server;
    queue->has_server |= is_needed;
    pthread_mutex_unlock(&queue->lock);
    if (!is_needed || result_drop(PyObject_CallMethod(&queue->head, "summon", NULL)))
        return true;
    pthread_mutex_lock(&queue->lock);
    queue->has_server = false;
    pthread_mutex_unlock(&queue->lock);
    return false;
}

/* The calls that an interrupted thread leaves behind go on in the background. */
static PyObject *interruption_raise(Queue *queue)
{
    PyObject *error = error_take();
    if (server_ensure(queue))
        error_raise(error);
    Py_DecRef(error);
    return NULL;
}

/* A callback's collective runs at once, so that it directly follows its parent on every rank. */
PyObject *queue_submit(PyObject *self, PyObject *arguments)
{
    Queue *queue = (Queue *)self;
    Call *call;
    PyObject *options;
    int is_blocking;
    if (!PyArg_ParseTuple(arguments, "O!Op", call_type, &call, &options, &is_blocking))
        return NULL;
    if (call->held[HELD_OPTIONS])
        return PyErr_Format(PyExc_ValueError, "a call can be submitted only once");

    pthread_mutex_lock(&queue->lock);
    bool is_nested = is_runner_locked(queue);
    if (is_nested && queue->current) {
        pthread_mutex_unlock(&queue->lock);
        return PyErr_Format(PyExc_RuntimeError,
                            "a signal's handler cannot call a collective in the middle of another");
    }
    Py_IncRef(&call->head);
    call->held[HELD_OPTIONS] = reference_new(options);
    call->next = is_nested ? queue->first : NULL;
    *(is_nested || !queue->first ? &queue->first : &queue->last->next) = call;
    queue->last = call->next ? queue->last : call;
    queue->submitted++;
    pthread_mutex_unlock(&queue->lock);

    if (!is_blocking && !is_nested) {
        retired_release(queue);
        return server_ensure(queue) ? reference_new(Py_None) : NULL;
    }
    if (!call_await(queue, call, INFINITY))
        return interruption_raise(queue);
    PyObject *error = call->held[HELD_ERROR];
    return error && error != Py_None && is_blocking ? error_raise(error) : reference_new(Py_None);
}

PyObject *queue_wait(PyObject *self, PyObject *arguments)
{
    Queue *queue = (Queue *)self;
    Call *call;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "O!d", call_type, &call, &seconds))
        return NULL;
    if (!call_await(queue, call, seconds_now() + seconds))
        return interruption_raise(queue);
    return PyBool_FromLong(call_is_done(queue, call));
}

PyObject *queue_notify(PyObject *self, PyObject *arguments)
{
    Queue *queue = (Queue *)self;
    Call *call;
    PyObject *callback;
    if (!PyArg_ParseTuple(arguments, "O!O", call_type, &call, &callback))
        return NULL;
    pthread_mutex_lock(&queue->lock);
    bool is_taken = !call->is_done;
    if (is_taken && !call->held[HELD_CALLBACK]) {
        call->held[HELD_CALLBACK] = reference_new(callback);
        pthread_cond_signal(&queue->summons);
    }
    pthread_mutex_unlock(&queue->lock);
    return PyBool_FromLong(is_taken);
}

/* Returns false if Python is needed next, and true once the server has retired. */
static bool calls_serve(Queue *queue)
{
    bool goes_on = true;
    double nap = NAP_MICROSECONDS * 1e-6;
    pthread_mutex_lock(&queue->lock);
    for (int naps = 0;
         goes_on && (has_work_locked(queue) || queue->current || naps < NAPS_BEFORE_REST);) {
        if (has_work_locked(queue) && role_take_locked(queue, true)) {
            goes_on = calls_run_locked(queue, NULL);
            nap = NAP_MICROSECONDS * 1e-6;
            continue;
        }
        long long submitted = queue->submitted;
        condition_wait(&queue->summons, &queue->lock, nap);
        /* Each look in vain takes a processor from a thread that runs its own calls. */
        nap = nap < LONGEST_NAP_SECONDS ? 2 * nap : nap;
        naps = queue->submitted == submitted && !queue->first ? naps + 1 : 0;
    }
    queue->has_server = !goes_on;
    pthread_mutex_unlock(&queue->lock);
    return goes_on;
}

PyObject *queue_serve(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    Queue *queue = (Queue *)self;
    for (bool is_idle = false; !is_idle; retired_release(queue)) {
        WITHOUT_GIL(is_idle = calls_serve(queue));
        if (!is_idle && !turn_finish(queue)) {
            pthread_mutex_lock(&queue->lock);
            queue->has_server = false;
            pthread_mutex_unlock(&queue->lock);
            return interruption_raise(queue);
        }
    }
    return reference_new(Py_None);
}
