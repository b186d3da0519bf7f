/* The type that stands for a group in Python. */
#include "binding.h"

#include <stdlib.h>

#include "../clock.h"

static PyObject *queue_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)arguments, (void)keywords;
    Queue *queue = (Queue *)PyType_GenericAlloc(type, 0);
    if (!queue)
        return NULL;
    pthread_mutex_init(&queue->lock, NULL);
    condition_init(&queue->changed);
    condition_init(&queue->summons);
    return &queue->head;
}

static void queue_free(PyObject *self)
{
    Queue *queue = (Queue *)self;
    retired_release(queue);
    if (queue->group)
        group_close(queue->group);
    object_free(self);
}

static PyObject *queue_open(PyObject *self, PyObject *arguments)
{
    Queue *queue = (Queue *)self;
    PyObject *members;
    int rank, takes_cuda, outcome = 0;
    if (!PyArg_ParseTuple(arguments, "Oip", &members, &rank, &takes_cuda))
        return NULL;
    Py_ssize_t size = PyTuple_Size(members);
    int *ranks = size > 0 ? calloc((size_t)size, sizeof *ranks) : NULL;
    if (!ranks)
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < size; i++)
        ranks[i] = (int)PyLong_AsLongLong(PyTuple_GetItem(members, i));
    queue->ticks++;
    if (!PyErr_Occurred())
        WITHOUT_GIL(outcome = group_open(ranks, (int)size, takes_cuda, &queue->group));
    queue->ticks++;
    free(ranks);
    if (queue->group) {
        queue->rank = rank;
        queue->size = (int)size;
        queue->shares_memory = group_shares_memory(queue->group);
    }
    return PyErr_Occurred() ? NULL : PyLong_FromLongLong(outcome);
}

static PyObject *queue_advance(PyObject *self, PyObject *arguments)
{
    Call *call;
    long long until;
    if (!PyArg_ParseTuple(arguments, "O!L", call_type, &call, &until))
        return NULL;
    WITHOUT_GIL(call_advance((Queue *)self, call, until));
    return PyLong_FromLongLong(call->outcome);
}

static PyObject *queue_part_bytes(PyObject *self, PyObject *arguments)
{
    Call *call;
    if (!PyArg_ParseTuple(arguments, "O!", call_type, &call))
        return NULL;
    Kind kind = call->collective.whole.kind;
    return PyLong_FromLongLong(collective_part_bytes(((Queue *)self)->group, kind));
}

void queue_fail(Queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->has_failed = true;
    pthread_mutex_unlock(&queue->lock);
    group_abandon(queue->group);
}

static PyObject *queue_abandon(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    queue_fail((Queue *)self);
    return reference_new(Py_None);
}

static PyMethodDef methods[] = {
    {"open", queue_open, METH_VARARGS},
    {"bind", queue_bind, METH_VARARGS},
    {"submit", queue_submit, METH_VARARGS},
    {"wait", queue_wait, METH_VARARGS},
    {"notify", queue_notify, METH_VARARGS},
    {"serve", queue_serve, METH_NOARGS},
    {"advance", queue_advance, METH_VARARGS},
    {"part_bytes", queue_part_bytes, METH_VARARGS},
    {"abandon", queue_abandon, METH_NOARGS},
    {"post", queue_post, METH_VARARGS},
    {0},
};

static PyMemberDef members[] = {
    {"rank", T_INT, offsetof(Queue, rank), READONLY},
    {"size", T_INT, offsetof(Queue, size), READONLY},
    {"shares_memory", T_BOOL, offsetof(Queue, shares_memory), READONLY},
    {"has_failed", T_BOOL, offsetof(Queue, has_failed), READONLY},
    {"collectives", T_LONGLONG, offsetof(Queue, collectives), READONLY},
    {"transfers", T_LONGLONG, offsetof(Queue, transfers), READONLY},
    {"ticks", T_LONGLONG, offsetof(Queue, ticks), READONLY},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)queue_new},
    {Py_tp_dealloc, (void *)queue_free},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {0},
};

PyType_Spec queue_spec = {"dodai_mpi._native.Queue", sizeof(Queue), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
