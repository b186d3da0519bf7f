/* Binds the tensors of a collective to the pieces that each rank sends and receives. */
#include "binding.h"

#include <stdlib.h>

/* Whom a side's one tensor is for or from. With EACH, every rank has a tensor or a share of one. */
typedef enum {
    NOBODY,
    ROOT,
    SELF,
    ALL,
    EACH
} Peers;

typedef struct {
    const char *name;
    Peers inputs, outputs;
} Shape;

static const Shape SHAPES[KIND_COUNT] = {
    [KIND_BARRIER] = {"barrier", NOBODY, NOBODY},
    [KIND_BROADCAST] = {"broadcast", ALL, ROOT},
    [KIND_ALL_GATHER] = {"all_gather", ALL, EACH},
    [KIND_GATHER] = {"gather", ROOT, EACH},
    [KIND_SCATTER] = {"scatter", EACH, ROOT},
    [KIND_ALL_TO_ALL] = {"all_to_all", EACH, EACH},
    [KIND_ALL_REDUCE] = {"all_reduce", ALL, SELF},
    [KIND_REDUCE] = {"reduce", ROOT, SELF},
    [KIND_REDUCE_SCATTER] = {"reduce_scatter", EACH, SELF},
};

typedef struct {
    const char *name;
    Peers peers;
    PyObject *given;  /* None, a tensor, or a tuple of them */
    PyObject *shares; /* None, or a tuple: the proportions in which one tensor is divided */
    Piece *pieces;
    Piece whole; /* if it is one tensor */
} Side;

typedef struct {
    const Queue *queue;
    Kind kind;
    int root;
    int is_on_device;
    PyObject *dtype;
    Side inputs, outputs;
} Binding;

/* How an operator treats a dtype. */
typedef struct {
    int label, width, type, operation;
} Code;

static bool is_sequence(PyObject *object)
{
    return PyType_GetFlags(Py_TYPE(object)) &
           (Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS);
}

/* The caller may change its list while the call waits in the queue. */
static PyObject *side_freeze(PyObject *given)
{
    return is_sequence(given) ? PySequence_Tuple(given) : reference_new(given);
}

static bool piece_read(Binding *binding, PyObject *tensor, Piece *piece)
{
    PyObject *dtype;
    if (!tensor_read(tensor, binding->is_on_device, piece, &dtype))
        return false;
    if (binding->dtype && dtype != binding->dtype)
        return PyErr_Format(PyExc_ValueError, "the tensors of one collective must have one dtype");
    binding->dtype = dtype;
    return true;
}

static bool list_read(Binding *binding, Side *side)
{
    Py_ssize_t count = PyTuple_Size(side->given);
    if (count != binding->queue->size)
        return PyErr_Format(PyExc_ValueError, "%s takes one entry for each of %d ranks, not %zd",
                            SHAPES[binding->kind].name, binding->queue->size, count);
    for (Py_ssize_t peer = 0; peer < count; peer++)
        if (!piece_read(binding, PyTuple_GetItem(side->given, peer), &side->pieces[peer]))
            return false;
    return true;
}

static int64_t share_of(const Side *side, int peer)
{
    return side->shares == Py_None ? 1 : PyLong_AsLongLong(PyTuple_GetItem(side->shares, peer));
}

static void whole_divide(Side *side, int size)
{
    int64_t shares = 0, start = 0;
    for (int peer = 0; peer < size; peer++)
        shares += share_of(side, peer);
    for (int peer = 0; peer < size && side->whole.bytes && shares; peer++) {
        int64_t bytes = side->whole.bytes / shares * share_of(side, peer);
        side->pieces[peer] = (Piece){side->whole.address + start, bytes};
        start += bytes;
    }
}

static void whole_place(const Binding *binding, Side *side)
{
    const Queue *queue = binding->queue;
    if (side->peers == EACH)
        whole_divide(side, queue->size);
    else if (side->peers == ALL)
        for (int peer = 0; peer < queue->size; peer++)
            side->pieces[peer] = side->whole;
    else
        side->pieces[side->peers == ROOT ? binding->root : queue->rank] = side->whole;
}

/* Returns false with no error if a tensor is not plain memory. */
static bool side_read(Binding *binding, Side *side)
{
    if (side->given == Py_None)
        return true;
    if (side->peers == EACH && is_sequence(side->given))
        return list_read(binding, side);
    if (side == &binding->outputs && side->given == binding->inputs.given)
        side->whole = binding->inputs.whole;
    else if (!piece_read(binding, side->given, &side->whole))
        return false;
    whole_place(binding, side);
    return !PyErr_Occurred();
}

/* Where one side has a single tensor, that is the size of this rank's entry on the other. */
static bool sizes_check(const Binding *binding, int width)
{
    const Side *one = &binding->inputs, *each = &binding->outputs;
    if (one->peers == EACH)
        one = &binding->outputs, each = &binding->inputs;
    if (one->peers == EACH || each->peers != EACH || each->given == Py_None)
        return true;
    bool is_list = is_sequence(each->given);
    long long wanted = one->whole.bytes * (is_list ? 1 : binding->queue->size);
    long long found = is_list ? each->pieces[binding->queue->rank].bytes : each->whole.bytes;
    /* Only a root has a list. Its fault is left to the agreement, which tells all ranks. */
    if (found == wanted || (is_list && one->peers == ROOT))
        return true;
    return PyErr_Format(PyExc_ValueError, "%s %s of %s must have %lld elements, and has %lld",
                        is_list ? "this rank's" : "the", each->name, SHAPES[binding->kind].name,
                        wanted / width, found / width);
}

static bool pieces_overlap(Piece a, Piece b)
{
    uintptr_t first = (uintptr_t)a.address, second = (uintptr_t)b.address;
    return a.bytes && b.bytes && first < second + (uintptr_t)b.bytes &&
           second < first + (uintptr_t)a.bytes;
}

static bool outputs_overlap_inputs(const Binding *binding)
{
    const Side *inputs = &binding->inputs;
    int rank = binding->queue->rank, size = binding->queue->size;
    bool is_divided = inputs->peers == EACH, is_list = is_sequence(inputs->given);
    for (int from = 0; from < size; from++) {
        Piece output = binding->outputs.pieces[from];
        if (!output.bytes || (!is_list && !pieces_overlap(output, inputs->whole)))
            continue;
        bool is_in_place = from == rank && output.address == inputs->pieces[rank].address;
        if (!is_divided && !is_in_place)
            return true;
        for (int to = 0; is_divided && to < size; to++)
            if (pieces_overlap(output, inputs->pieces[to]) && !(is_in_place && to == rank))
                return true;
    }
    return false;
}

static bool code_find(PyObject *codes, PyObject *dtype, Code *code)
{
    PyObject *found = PyObject_GetItem(codes, dtype);
    bool is_found = found && PyArg_ParseTuple(found, "iiii", &code->label, &code->width,
                                              &code->type, &code->operation);
    Py_DecRef(found);
    return is_found;
}

/* Returns false with no error if the tensors cannot be used in place. */
static bool call_bind(Call *call, Binding *binding)
{
    const Queue *queue = binding->queue;
    Exchange whole = {binding->kind, binding->root};
    if (!(whole.sends = calloc(2 * (size_t)queue->size, sizeof(Piece))))
        return PyErr_NoMemory();
    whole.receives = whole.sends + queue->size;
    call->collective.whole = whole;
    binding->inputs.pieces = whole.sends;
    binding->outputs.pieces = whole.receives;
    if (!side_read(binding, &binding->inputs) || !side_read(binding, &binding->outputs))
        return false;

    Code code = {.width = 1};
    if (binding->dtype && !code_find(call->held[HELD_CODES], binding->dtype, &code))
        return false;
    if (!sizes_check(binding, code.width) || outputs_overlap_inputs(binding))
        return false;
    if (whole.kind == KIND_BROADCAST && whole.root == queue->rank)
        whole.receives[whole.root] = whole.sends[whole.root];
    if (SHAPES[whole.kind].outputs == SELF)
        whole.reduction = reduction_find((Type)code.type, (Operation)code.operation);
    call->collective = collective_of(queue->group, whole, code.label, binding->is_on_device);
    return true;
}

PyObject *queue_bind(PyObject *self, PyObject *arguments)
{
    Binding binding = {(Queue *)self, .inputs = {"input", .shares = Py_None},
                       .outputs = {"output", .shares = Py_None}};
    PyObject *outputs, *inputs, *codes;
    int kind;
    if (!process_require_rank() ||
        !PyArg_ParseTuple(arguments, "iOOOi|OOp", &kind, &outputs, &inputs, &codes, &binding.root,
                          &binding.outputs.shares, &binding.inputs.shares, &binding.is_on_device))
        return NULL;
    if (kind < 0 || kind >= KIND_COUNT)
        return PyErr_Format(PyExc_ValueError, "there is no collective %d", kind);
    if (binding.root < 0 || binding.root >= binding.queue->size)
        return PyErr_Format(PyExc_ValueError, "there is no rank %d in a group of %d", binding.root,
                            binding.queue->size);
    Call *call = (Call *)PyType_GenericAlloc(call_type, 0);
    if (!call)
        return NULL;
    call->name = SHAPES[kind].name;
    call->kind = kind;
    call->outcome = OUTCOME_PENDING;
    call->held[HELD_CODES] = reference_new(codes);
    binding.kind = (Kind)kind;
    binding.inputs.peers = SHAPES[kind].inputs;
    binding.outputs.peers = SHAPES[kind].outputs;
    if ((binding.inputs.given = call->held[HELD_INPUTS] = side_freeze(inputs)) &&
        (binding.outputs.given = call->held[HELD_OUTPUTS] = side_freeze(outputs)) &&
        call_bind(call, &binding))
        return &call->head;
    Py_DecRef(&call->head);
    return PyErr_Occurred() ? NULL : reference_new(Py_None);
}

static PyObject *pieces_tuple(const Piece *pieces, Py_ssize_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++) {
        PyObject *pair = Py_BuildValue("KL", (unsigned long long)(uintptr_t)pieces[i].address,
                                       (long long)pieces[i].bytes);
        if (!pair || PyTuple_SetItem(tuple, i, pair) < 0) {
            Py_DecRef(tuple);
            return NULL;
        }
    }
    return tuple;
}

static PyObject *call_pieces(PyObject *self, PyObject *nothing)
{
    (void)nothing;
    const Exchange *whole = &((Call *)self)->collective.whole;
    Py_ssize_t size = whole->receives - whole->sends;
    return Py_BuildValue("NN", pieces_tuple(whole->receives, size),
                         pieces_tuple(whole->sends, size));
}

static int call_traverse(PyObject *self, visitproc visit, void *state)
{
    PyObject **held = ((Call *)self)->held;
    int stop = 0;
    for (Held i = 0; i < HELD_COUNT && !stop; i++)
        stop = held[i] ? visit(held[i], state) : 0;
    return stop;
}

static int call_clear(PyObject *self)
{
    PyObject **held = ((Call *)self)->held;
    for (Held i = 0; i < HELD_COUNT; i++) {
        PyObject *object = held[i];
        held[i] = NULL;
        Py_DecRef(object);
    }
    return 0;
}

static void call_free(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    call_clear(self);
    free(((Call *)self)->collective.whole.sends);
    object_free(self);
}

static PyMethodDef methods[] = {{"pieces", call_pieces, METH_NOARGS}, {0}};

static PyMemberDef members[] = {
    {"name", T_STRING, offsetof(Call, name), READONLY},
    {"kind", T_INT, offsetof(Call, kind), READONLY},
    {"root", T_INT, offsetof(Call, collective.whole.root), READONLY},
    {"outcome", T_INT, offsetof(Call, outcome), READONLY},
    {"is_done", T_BOOL, offsetof(Call, is_done), READONLY},
    {"outputs", T_OBJECT, offsetof(Call, held[HELD_OUTPUTS]), READONLY},
    {"inputs", T_OBJECT, offsetof(Call, held[HELD_INPUTS]), READONLY},
    {"codes", T_OBJECT, offsetof(Call, held[HELD_CODES]), READONLY},
    {"options", T_OBJECT, offsetof(Call, held[HELD_OPTIONS]), READONLY},
    {"staging", T_OBJECT, offsetof(Call, held[HELD_STAGING])},
    {"error", T_OBJECT, offsetof(Call, held[HELD_ERROR]), READONLY},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, (void *)call_free}, {Py_tp_traverse, (void *)call_traverse},
    {Py_tp_clear, (void *)call_clear},  {Py_tp_methods, methods},
    {Py_tp_members, members},           {0},
};

PyType_Spec call_spec = {"dodai_mpi._native.Call", sizeof(Call), 0,
                         Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots};
