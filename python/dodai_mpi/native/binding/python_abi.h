/* The part of Python's stable ABI that the binding uses, as of Python 3.8. It is declared here
 * because many machines have a Python without its headers. A Python without the GIL has another
 * ABI, so there the build defines WITH_PYTHON_H. */
#pragma once

#ifdef WITH_PYTHON_H
#include <Python.h>
#include <structmember.h>
#else

#include <stddef.h>
#include <sys/types.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,*.Padding) */
typedef ssize_t Py_ssize_t;
typedef struct PyTypeObject PyTypeObject;
typedef struct PyThreadState PyThreadState;

typedef struct {
    Py_ssize_t ob_refcnt;
    PyTypeObject *ob_type;
} PyObject;

typedef PyObject *(*PyCFunction)(PyObject *, PyObject *);
typedef int (*visitproc)(PyObject *, void *);

typedef struct {
    const char *ml_name;
    PyCFunction ml_meth;
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

typedef struct {
    const char *name;
    int type;
    Py_ssize_t offset;
    int flags;
    const char *doc;
} PyMemberDef;

typedef struct {
    int slot;
    void *pfunc;
} PyType_Slot;

typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    PyType_Slot *slots;
} PyType_Spec;

typedef struct {
    struct {
        PyObject ob_base;
        void *m_init;
        Py_ssize_t m_index;
        PyObject *m_copy;
    } m_base;
    const char *m_name, *m_doc;
    Py_ssize_t m_size;
    PyMethodDef *m_methods;
    void *m_slots, *m_traverse, *m_clear, *m_free;
} PyModuleDef;

enum {
    METH_VARARGS = 1,
    METH_NOARGS = 4,
    METH_O = 8
};
enum {
    T_INT = 1,
    T_STRING = 5,
    T_OBJECT = 6,
    T_BOOL = 14,
    T_LONGLONG = 17,
    READONLY = 1
};
enum {
    Py_tp_clear = 51,
    Py_tp_dealloc = 52,
    Py_tp_methods = 64,
    Py_tp_new = 65,
    Py_tp_traverse = 71,
    Py_tp_members = 72,
    Py_tp_free = 74,
};
enum {
    Py_TPFLAGS_BASETYPE = 1 << 10,
    Py_TPFLAGS_HAVE_GC = 1 << 14,
    Py_TPFLAGS_DEFAULT = 1 << 18,
    Py_TPFLAGS_LIST_SUBCLASS = 1 << 25,
    Py_TPFLAGS_TUPLE_SUBCLASS = 1 << 26,
};

/* clang-format off */
#define PyModuleDef_HEAD_INIT {{1}}
/* clang-format on */
#define PyModule_Create(definition) PyModule_Create2(definition, 3)
#define PyMODINIT_FUNC __attribute__((visibility("default"))) PyObject *
#define Py_TYPE(object) ((object)->ob_type)
#define Py_None (&_Py_NoneStruct)

extern PyObject _Py_NoneStruct;
extern PyObject *PyExc_Exception, *PyExc_RuntimeError, *PyExc_ValueError;

void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
PyObject *Py_BuildValue(const char *format, ...);
int PyArg_ParseTuple(PyObject *arguments, const char *format, ...);
PyObject *PyBool_FromLong(long value);
int PyErr_CheckSignals(void);
void PyErr_Clear(void);
int PyErr_ExceptionMatches(PyObject *type);
void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
PyObject *PyErr_Format(PyObject *type, const char *format, ...);
int PyErr_GivenExceptionMatches(PyObject *given, PyObject *type);
PyObject *PyErr_NoMemory(void);
void PyErr_NormalizeException(PyObject **type, PyObject **value, PyObject **traceback);
PyObject *PyErr_Occurred(void);
void PyErr_SetObject(PyObject *type, PyObject *value);
void PyEval_RestoreThread(PyThreadState *state);
PyThreadState *PyEval_SaveThread(void);
int PyException_SetTraceback(PyObject *exception, PyObject *traceback);
long long PyLong_AsLongLong(PyObject *number);
PyObject *PyLong_FromLongLong(long long value);
int PyModule_AddIntConstant(PyObject *module, const char *name, long value);
int PyModule_AddObject(PyObject *module, const char *name, PyObject *value);
PyObject *PyModule_Create2(PyModuleDef *definition, int abi_version);
PyObject *PyObject_CallFunctionObjArgs(PyObject *function, ...);
PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format, ...);
PyObject *PyObject_CallMethodObjArgs(PyObject *object, PyObject *name, ...);
void PyObject_GC_UnTrack(void *object);
PyObject *PyObject_GetAttr(PyObject *object, PyObject *name);
PyObject *PyObject_GetItem(PyObject *object, PyObject *key);
int PyObject_IsTrue(PyObject *object);
PyObject *PySequence_Tuple(PyObject *sequence);
PyObject *PyTuple_GetItem(PyObject *tuple, Py_ssize_t index);
PyObject *PyTuple_New(Py_ssize_t size);
int PyTuple_SetItem(PyObject *tuple, Py_ssize_t index, PyObject *item);
Py_ssize_t PyTuple_Size(PyObject *tuple);
PyObject *PyType_FromSpec(PyType_Spec *spec);
PyObject *PyType_GenericAlloc(PyTypeObject *type, Py_ssize_t items);
unsigned long PyType_GetFlags(PyTypeObject *type);
void *PyType_GetSlot(PyTypeObject *type, int slot);
PyObject *PyUnicode_InternFromString(const char *text);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,*.Padding) */

#endif
