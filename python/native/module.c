/* The module's table of functions. */
#include "native.h"

static PyObject *version(PyObject *module, PyObject *arguments) {
    (void)module;
    (void)arguments;
    return PyUnicode_FromString(lw_version());
}

static PyMethodDef functions[] = {
    {"load", py_load, METH_VARARGS, NULL},
    {"build", py_build, METH_VARARGS, NULL},
    {"describe", py_describe, METH_VARARGS, NULL},
    {"weight", py_weight, METH_VARARGS, NULL},
    {"expect", py_expect, METH_VARARGS, NULL},
    {"run", py_run, METH_VARARGS, NULL},
    {"record", py_record, METH_VARARGS, NULL},
    {"open_run", py_open_run, METH_VARARGS, NULL},
    {"read", py_read, METH_VARARGS, NULL},
    {"path_length", py_path_length, METH_VARARGS, NULL},
    {"verdict_json", py_verdict_json, METH_O, NULL},
    {"version", version, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "layerwalk._native", .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void); /* NOLINT(bugprone-reserved-identifier): Python's choice. */

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
