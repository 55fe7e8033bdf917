/* Running one of the library's commands. Other threads may run meanwhile, and may stop it. */
#include "native.h"

#include <layerwalk/command.h>
#include <layerwalk/report.h>
#include <layerwalk/trace.h>

enum {
    TEXT,
    JSON,
    REMARKS,
    STREAM_COUNT,
};

static const char capsule_name[] = "layerwalk.verdict";

static const lw_command *find_command(const char *name) {
    size_t index = 0;
    while (lw_command_at(index) != NULL && strcmp(lw_command_at(index)->name, name) != 0) {
        index++;
    }
    if (lw_command_at(index) == NULL) {
        PyErr_Format(PyExc_KeyError, "there is no command %s", name);
    }
    return lw_command_at(index);
}

/* From a list of (name, value or None). */
static bool to_options(py_call *call, PyObject *list, lw_attributes *options) {
    size_t count = (size_t)PyList_Size(list);
    lw_attribute *values = py_keep(call, count, sizeof *values);
    bool whole = values != NULL;
    for (size_t i = 0; whole && i < count; i++) {
        PyObject *name = NULL;
        PyObject *value = NULL;
        whole = PyArg_ParseTuple(PyList_GetItem(list, (Py_ssize_t)i), "UO", &name, &value) &&
                py_to_string(call, name, &values[i].name) &&
                py_to_string(call, value, &values[i].value);
    }
    *options = (lw_attributes){values, count};
    return whole;
}

static void keep_remark(void *stream, const char *remark) {
    fwrite(remark, 1, strlen(remark) + 1, stream);
}

static void release(PyObject *capsule) {
    lw_diff_free(PyCapsule_GetPointer(capsule, capsule_name));
}

/* Takes over the verdict, which may be NULL. */
static PyObject *wrap(lw_diff *verdict) {
    if (verdict == NULL) {
        Py_RETURN_NONE;
    }
    PyObject *capsule = PyCapsule_New(verdict, capsule_name, release);
    if (capsule == NULL) {
        lw_diff_free(verdict);
    }
    return capsule;
}

/* Gives (differ, text, JSON, remarks, verdict), with a NUL after each remark. */
static PyObject *run(py_call *call, const lw_command *command, lw_request request, bool with_json) {
    py_stream streams[STREAM_COUNT];
    size_t opened = 0;
    while (opened < STREAM_COUNT && py_open_stream(&streams[opened])) {
        opened++;
    }
    bool differ = false;
    lw_diff *verdict = NULL;
    lw_status status = LW_ERROR_MEMORY;
    if (opened == STREAM_COUNT) {
        request.console = (lw_console){.text = streams[TEXT].file,
                                       .json = with_json ? streams[JSON].file : NULL,
                                       .verdict = &verdict,
                                       .remark = keep_remark,
                                       .self = streams[REMARKS].file};
        PyThreadState *state = PyEval_SaveThread();
        status = lw_command_run(command, &request, &differ, &call->error);
        PyEval_RestoreThread(state);
    }
    PyObject *texts[STREAM_COUNT] = {0};
    for (size_t i = 0; i < opened; i++) {
        texts[i] = py_close_stream(&streams[i], status);
    }
    if (status != LW_OK) {
        lw_diff_free(verdict);
        return NULL;
    }
    return Py_BuildValue("NNNNN", PyBool_FromLong(differ), texts[TEXT], texts[JSON], texts[REMARKS],
                         wrap(verdict));
}

/* The last argument is a bytearray, whose first byte stops the command once it is 1. */
PyObject *py_run(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    const char *name = NULL;
    PyObject *given[4] = {0};
    int with_json = 0;
    lw_names operands = {0};
    lw_request request = {0};
    bool is_ready = PyArg_ParseTuple(arguments, "sO!O!pUY", &name, &PyList_Type, &given[0],
                                     &PyList_Type, &given[1], &with_json, &given[2], &given[3]) &&
                    find_command(name) != NULL && py_to_names(&call, given[0], &operands) &&
                    to_options(&call, given[1], &request.options) &&
                    py_to_string(&call, given[2], &request.caller.python);
    if (!is_ready) {
        return py_finish(&call, NULL);
    }
    request.operands = operands.values;
    request.operand_count = operands.count;
    request.caller.stop = (const bool *)PyByteArray_AsString(given[3]);
    return py_finish(&call, run(&call, find_command(name), request, with_json != 0));
}

/* A verdict's JSON lists every tensor, so it is made only when it is asked for. */
PyObject *py_verdict_json(PyObject *module, PyObject *capsule) {
    (void)module;
    py_call call = {0};
    py_stream stream;
    const lw_diff *verdict = PyCapsule_GetPointer(capsule, capsule_name);
    if (verdict == NULL || !py_open_stream(&stream)) {
        return NULL;
    }
    return py_finish(
        &call, py_close_stream(&stream, lw_report_diff_json(verdict, stream.file, &call.error)));
}

/* The length of the path in a trace's address, in bytes. */
PyObject *py_path_length(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *address = NULL;
    return PyArg_ParseTuple(arguments, "y", &address)
               ? PyLong_FromSize_t(lw_trace_path_length(address))
               : NULL;
}
