/* The type that stands for a transfer in Python. One thread at a time may use it. */
#include "binding.h"

typedef struct {
    PyObject head;
    PyObject *queue, *tensor;
    Transfer *transfer; /* NULL once it has ended */
    Receipt receipt;
} Message;

PyObject *queue_post(PyObject *self, PyObject *arguments)
{
    Queue *queue = (Queue *)self;
    PyObject *tensor, *dtype;
    int is_send, is_on_device = false;
    Envelope envelope;
    Piece piece;
    if (!process_require_rank() || !PyArg_ParseTuple(arguments, "Opii|p", &tensor, &is_send,
                                                     &envelope.peer, &envelope.tag, &is_on_device))
        return NULL;
    if (!tensor_read(tensor, is_on_device, &piece, &dtype))
        return PyErr_Occurred() ? NULL : reference_new(Py_None);
    Message *message = (Message *)PyType_GenericAlloc(message_type, 0);
    if (!message)
        return NULL;
    message->queue = reference_new(self);
    message->tensor = reference_new(tensor);
    envelope.is_send = is_send;
    envelope.is_on_device = is_on_device;
    int outcome;
    WITHOUT_GIL(outcome = transfer_begin(queue->group, piece, envelope, &message->transfer));
    message->receipt.outcome = outcome ? outcome : OUTCOME_PENDING;
    queue->transfers++;
    return &message->head;
}

static PyObject *message_advance(PyObject *self, PyObject *blocking)
{
    Message *message = (Message *)self;
    int is_blocking = PyObject_IsTrue(blocking);
    if (is_blocking < 0)
        return NULL;
    if (message->transfer)
        WITHOUT_GIL(message->receipt = transfer_finish(message->transfer, is_blocking));
    if (message->receipt.outcome != OUTCOME_PENDING)
        message->transfer = NULL;
    return PyLong_FromLongLong(message->receipt.outcome);
}

static PyObject *message_abandon(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    Message *message = (Message *)self;
    if (message->transfer) {
        /* MPI may still access the memory, even while Python shuts down. */
        Py_IncRef(message->tensor);
        WITHOUT_GIL(transfer_abandon(message->transfer));
        message->transfer = NULL;
    }
    return reference_new(Py_None);
}

static void message_free(PyObject *self)
{
    Message *message = (Message *)self;
    /* A pending one is dropped only in a forked child, or by an interruption. */
    if (!message->transfer) {
        Py_DecRef(message->tensor);
        Py_DecRef(message->queue);
    }
    object_free(self);
}

static PyMethodDef methods[] = {
    {"advance", message_advance, METH_O},
    {"abandon", message_abandon, METH_NOARGS},
    {0},
};

static PyMemberDef members[] = {
    {"tensor", T_OBJECT, offsetof(Message, tensor), READONLY},
    {"source", T_INT, offsetof(Message, receipt.source), READONLY},
    {"bytes", T_LONGLONG, offsetof(Message, receipt.bytes), READONLY},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)message_free},
    {Py_tp_methods, methods},
    {Py_tp_members, members},
    {0},
};

PyType_Spec message_spec = {"dodai_mpi._native.Message", sizeof(Message), 0, Py_TPFLAGS_DEFAULT,
                            slots};
