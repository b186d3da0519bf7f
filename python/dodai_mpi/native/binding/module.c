/* The extension module dodai_mpi._native: its constants, and the functions for the whole job. */
#include "binding.h"

PyTypeObject *call_type, *message_type;

PyObject *reference_new(PyObject *object)
{
    Py_IncRef(object);
    return object;
}

bool process_require_rank(void)
{
    return !job_is_forked() ||
           PyErr_Format(PyExc_RuntimeError, "MPI cannot be used in a forked child of a rank");
}

void object_free(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(object);
    Py_DecRef((PyObject *)type);
}

static PyObject *module_start(PyObject *module, PyObject *arguments)
{
    (void)module;
    int shares_memory, outcome;
    World world = {0};
    if (!PyArg_ParseTuple(arguments, "p", &shares_memory))
        return NULL;
    WITHOUT_GIL(outcome = job_start(shares_memory, &world));
    return Py_BuildValue("iiiiN", outcome, world.rank, world.size, world.highest_tag,
                         PyBool_FromLong(world.takes_cuda));
}

static PyObject *module_version(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    return Py_BuildValue("y", job_version());
}

static PyObject *module_error_text(PyObject *module, PyObject *arguments)
{
    (void)module;
    int code;
    if (!PyArg_ParseTuple(arguments, "i", &code))
        return NULL;
    return Py_BuildValue("y", job_error_text(code));
}

static PyObject *module_abort(PyObject *module, PyObject *arguments)
{
    (void)module;
    int status;
    if (!PyArg_ParseTuple(arguments, "i", &status))
        return NULL;
    job_abort(status);
}

static PyObject *signal_call(int (*function)(int, Signal), PyObject *arguments)
{
    int rank, signal, result;
    if (!PyArg_ParseTuple(arguments, "ii", &rank, &signal))
        return NULL;
    WITHOUT_GIL(result = function(rank, (Signal)signal));
    return PyLong_FromLongLong(result);
}

static PyObject *module_signal(PyObject *module, PyObject *arguments)
{
    (void)module;
    return signal_call(job_signal, arguments);
}

static PyObject *module_signal_take(PyObject *module, PyObject *arguments)
{
    (void)module;
    return signal_call(job_signal_take, arguments);
}

static PyObject *module_await_unattended(PyObject *module, PyObject *arguments)
{
    (void)module;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "d", &seconds))
        return NULL;
    WITHOUT_GIL(background_await_need(seconds));
    return reference_new(Py_None);
}

static PyObject *module_is_builtin(PyObject *module, PyObject *arguments)
{
    (void)module;
    int type, operation;
    if (!PyArg_ParseTuple(arguments, "ii", &type, &operation))
        return NULL;
    const Reduction *reduction = reduction_find((Type)type, (Operation)operation);
    return reduction ? PyBool_FromLong(reduction_is_builtin(reduction)) : reference_new(Py_None);
}

static PyMethodDef functions[] = {
    {"start", module_start, METH_VARARGS},
    {"version", module_version, METH_NOARGS},
    {"error_text", module_error_text, METH_VARARGS},
    {"abort", module_abort, METH_VARARGS},
    {"signal", module_signal, METH_VARARGS},
    {"signal_take", module_signal_take, METH_VARARGS},
    {"await_unattended", module_await_unattended, METH_VARARGS},
    {"is_builtin", module_is_builtin, METH_VARARGS},
    {"is_plain", tensor_is_plain, METH_O},
    {"set_tensor_types", tensor_types_set, METH_VARARGS},
    {0},
};

static const struct {
    const char *name;
    int value;
} CONSTANTS[] = {
    {"PENDING", OUTCOME_PENDING},
    {"DISAGREED", OUTCOME_DISAGREED},
    {"NO_THREADS", OUTCOME_NO_THREADS},
    {"FINALIZED", OUTCOME_FINALIZED},
    {"MISSIZED", OUTCOME_MISSIZED},
    {"WATCH", SIGNAL_WATCH},
    {"EXIT", SIGNAL_EXIT},
    {"WATCH_SENDS", SIGNAL_WATCH_SENDS},
    {"EXIT_SENT", SIGNAL_EXIT_SENT},
    {"MEET", SIGNAL_MEET},
    {"BARRIER", KIND_BARRIER},
    {"BROADCAST", KIND_BROADCAST},
    {"ALL_GATHER", KIND_ALL_GATHER},
    {"GATHER", KIND_GATHER},
    {"SCATTER", KIND_SCATTER},
    {"ALL_TO_ALL", KIND_ALL_TO_ALL},
    {"ALL_REDUCE", KIND_ALL_REDUCE},
    {"REDUCE", KIND_REDUCE},
    {"REDUCE_SCATTER", KIND_REDUCE_SCATTER},
    {"PRECHECK_BYTES", PRECHECK_BYTES},
};

static PyTypeObject *type_add(PyObject *module, const char *name, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    return type && PyModule_AddObject(module, name, reference_new(type)) == 0 ? (PyTypeObject *)type
                                                                              : NULL;
}

static bool module_fill(PyObject *module)
{
    for (size_t i = 0; i < sizeof CONSTANTS / sizeof *CONSTANTS; i++)
        if (PyModule_AddIntConstant(module, CONSTANTS[i].name, CONSTANTS[i].value) < 0)
            return false;
    return (call_type = type_add(module, "Call", &call_spec)) &&
           (message_type = type_add(module, "Message", &message_spec)) &&
           type_add(module, "Queue", &queue_spec);
}

PyMODINIT_FUNC PyInit__native(void); /* NOLINT: Python looks for this name */

PyMODINIT_FUNC PyInit__native(void) /* NOLINT */
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "dodai_mpi._native", NULL, -1,
                                     functions};
    PyObject *module = PyModule_Create(&definition);
    if (!module || module_fill(module))
        return module;
    Py_DecRef(module);
    return NULL;
}
