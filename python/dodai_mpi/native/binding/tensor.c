/* Tensors are read through their Python attributes, so that one build serves every torch. */
#include "binding.h"

typedef enum {
    NAME_IS_CPU,
    NAME_IS_NESTED,
    NAME_NBYTES,
    NAME_DTYPE,
    /* These are methods. */
    NAME_IS_CONTIGUOUS,
    NAME_IS_NEG,
    NAME_IS_CONJ,
    NAME_DATA_PTR,
    NAME_COUNT,
} Name;

static const char *const SPELLINGS[NAME_COUNT] = {
    "is_cpu", "is_nested", "nbytes", "dtype", "is_contiguous", "is_neg", "is_conj", "data_ptr",
};

static PyObject *names[NAME_COUNT];
/* Any other subclass may only wrap its values. */
static PyObject *tensor_type, *parameter_type;

PyObject *tensor_types_set(PyObject *module, PyObject *arguments)
{
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OO", &tensor_type, &parameter_type))
        return NULL;
    Py_IncRef(tensor_type);
    Py_IncRef(parameter_type);
    for (Name name = 0; name < NAME_COUNT; name++)
        if (!(names[name] = PyUnicode_InternFromString(SPELLINGS[name])))
            return NULL;
    return reference_new(Py_None);
}

static PyObject *property_get(PyObject *tensor, Name name)
{
    return name < NAME_IS_CONTIGUOUS ? PyObject_GetAttr(tensor, names[name])
                                     : PyObject_CallMethodObjArgs(tensor, names[name], NULL);
}

/* Returns -1 after an error. */
static long long number_get(PyObject *tensor, Name name)
{
    PyObject *value = property_get(tensor, name);
    long long number = value ? PyLong_AsLongLong(value) : -1;
    Py_DecRef(value);
    return number;
}

static bool plain_tensor_read(PyObject *tensor, bool is_on_device, Piece *piece, PyObject **dtype)
{
    if ((!is_on_device && number_get(tensor, NAME_IS_CPU) != 1) ||
        number_get(tensor, NAME_IS_NESTED) != 0 || number_get(tensor, NAME_IS_CONTIGUOUS) != 1 ||
        number_get(tensor, NAME_IS_NEG) != 0 || number_get(tensor, NAME_IS_CONJ) != 0)
        return false;
    long long address = number_get(tensor, NAME_DATA_PTR);
    long long bytes = address == -1 ? -1 : number_get(tensor, NAME_NBYTES);
    if (bytes < 0 || (bytes && !address))
        return false;
    *piece = (Piece){(char *)(uintptr_t)address, bytes}; /* NOLINT(performance-no-int-to-ptr) */
    *dtype = property_get(tensor, NAME_DTYPE);
    Py_DecRef(*dtype); /* torch keeps each dtype alive */
    return *dtype;
}

bool tensor_read(PyObject *tensor, bool is_on_device, Piece *piece, PyObject **dtype)
{
    PyObject *type = (PyObject *)Py_TYPE(tensor);
    if (type != tensor_type && type != parameter_type)
        return false;
    if (plain_tensor_read(tensor, is_on_device, piece, dtype))
        return true;
    /* A sparse tensor, for one, refuses to give an address. */
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    return false;
}

PyObject *tensor_is_plain(PyObject *module, PyObject *tensor)
{
    (void)module;
    Piece piece;
    PyObject *dtype;
    bool is_plain = tensor_read(tensor, true, &piece, &dtype);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(is_plain);
}
