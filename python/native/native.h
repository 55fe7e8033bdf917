/* The extension module layerwalk._native: each function is one call of the library. */
#ifndef LW_PYTHON_NATIVE_H
#define LW_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#include <layerwalk/builder.h>
#include <layerwalk/list.h>

/* What a call borrows from Python, and the memory that it needs meanwhile. Start from {0}. */
typedef struct py_call {
    lw_list blocks;
    lw_error error;
} py_call;

/* Ends a call. Gives `result`; or, if there is none, raises the call's error unless one is raised.
 */
PyObject *py_finish(py_call *call, PyObject *result);

/* These raise an exception and give NULL or false on failure. */
void *py_keep(py_call *call, size_t count, size_t size);
/* Bytes that are not UTF-8 travel as surrogates, as in file names. None gives NULL with success. */
bool py_to_string(py_call *call, PyObject *object, const char **string);
bool py_to_names(py_call *call, PyObject *list, lw_names *names);
bool py_to_ints(py_call *call, PyObject *list, lw_ints *ints);
bool py_to_shape(py_call *call, PyObject *list, lw_shape *shape);
PyObject *py_from_string(const char *string);
/* (type, shape, bytes), in a type that numpy has. */
PyObject *py_from_array(const lw_array *array);
/* Appends `item` and releases it. On failure it releases the list too, and gives NULL. */
PyObject *py_append(PyObject *list, PyObject *item);

/* A stream whose text becomes a str. */
typedef struct py_stream {
    FILE *file;
    char *text;
    size_t length;
} py_stream;

bool py_open_stream(py_stream *stream);
/* NULL unless `status` is LW_OK. */
PyObject *py_close_stream(py_stream *stream, lw_status status);

lw_network *py_network(PyObject *capsule);

PyObject *py_load(PyObject *module, PyObject *arguments);
PyObject *py_build(PyObject *module, PyObject *arguments);
PyObject *py_describe(PyObject *module, PyObject *arguments);
PyObject *py_weight(PyObject *module, PyObject *arguments);
PyObject *py_expect(PyObject *module, PyObject *arguments);
PyObject *py_record(PyObject *module, PyObject *arguments);
PyObject *py_open_run(PyObject *module, PyObject *arguments);
PyObject *py_read(PyObject *module, PyObject *arguments);
PyObject *py_run(PyObject *module, PyObject *arguments);
PyObject *py_verdict_json(PyObject *module, PyObject *capsule);
PyObject *py_path_length(PyObject *module, PyObject *arguments);

#endif
