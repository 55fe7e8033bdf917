/* Reading runs, and recording one of a network that has no file. */
#include "native.h"

#include <layerwalk/import.h>
#include <layerwalk/record.h>

static const char capsule_name[] = "layerwalk.run";

/* Imports the arrays as a new run of the trace, and gives the run's address. */
static PyObject *import_run(py_call *call, const lw_network *network, const char *address,
                            const lw_import_options *options) {
    size_t length = lw_trace_path_length(address);
    lw_recorder recorder = {.run_name = address[length] != '\0' ? address + length + 1 : NULL};
    char *path = py_keep(call, length, 1);
    if (path == NULL) {
        return NULL;
    }
    memcpy(path, address, length);
    if (lw_trace_open(path, LW_TRACE_APPEND, &recorder.trace, &call->error) != LW_OK) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    lw_status status = lw_import(network, options, lw_record_visitor(), &recorder, &call->error);
    PyEval_RestoreThread(state);
    PyObject *result = NULL;
    if (status == LW_OK) {
        lw_text text = {0};
        lw_text_format(&text, "%s@%s", path, recorder.summary->name);
        result = text.failed ? PyErr_NoMemory() : py_from_string(text.data);
        lw_text_free(&text);
    }
    lw_trace_close(recorder.trace);
    return result;
}

PyObject *py_record(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *handle = NULL;
    PyObject *given_address = NULL;
    PyObject *sets = NULL;
    const char *precision = NULL;
    lw_import_options options = {0};
    if (!PyArg_ParseTuple(arguments, "OUOszz|z", &handle, &given_address, &sets, &precision,
                          &options.source, &options.version, &options.note) ||
        lw_parse_numerics(precision, &options.numerics, &call.error) != LW_OK) {
        return py_finish(&call, NULL);
    }
    const lw_network *network = py_network(handle);
    const char *address = NULL;
    if (network == NULL || !py_to_string(&call, given_address, &address) ||
        !py_to_names(&call, sets, &options.sets)) {
        return py_finish(&call, NULL);
    }
    return py_finish(&call, import_run(&call, network, address, &options));
}

static void release(PyObject *capsule) {
    lw_recording_free(PyCapsule_GetPointer(capsule, capsule_name));
}

/* Gives the run, and a list of (tensor, sample, iteration, role). */
PyObject *py_open_run(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *given = NULL;
    const char *address = NULL;
    lw_recording *run = NULL;
    if (!PyArg_ParseTuple(arguments, "U", &given) || !py_to_string(&call, given, &address) ||
        lw_recording_open(address, &run, &call.error) != LW_OK) {
        return py_finish(&call, NULL);
    }
    PyObject *values = PyList_New(0);
    for (size_t i = 0; values != NULL && i < lw_recording_value_count(run); i++) {
        const lw_recorded_value *value = lw_recording_value(run, i);
        values = py_append(values, Py_BuildValue("Nnsi", py_from_string(value->tensor),
                                                 (Py_ssize_t)value->sample, value->iteration,
                                                 (int)value->role));
    }
    PyObject *capsule = PyCapsule_New(run, capsule_name, release);
    if (capsule == NULL) {
        lw_recording_free(run);
    }
    return py_finish(&call, Py_BuildValue("NN", capsule, values));
}

PyObject *py_read(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *capsule = NULL;
    Py_ssize_t index = 0;
    const lw_recording *run = PyArg_ParseTuple(arguments, "On", &capsule, &index)
                                  ? PyCapsule_GetPointer(capsule, capsule_name)
                                  : NULL;
    const lw_recorded_value *value = run != NULL ? lw_recording_value(run, (size_t)index) : NULL;
    lw_array array = {0};
    bool was_read = value != NULL && lw_recording_read(run, value, &array, &call.error) == LW_OK;
    PyObject *result = was_read ? py_from_array(&array) : NULL;
    lw_array_free(&array);
    return py_finish(&call, result);
}
