/* Running one of the library's commands. Other threads may run meanwhile, and may stop it. */
#include "native.h"

#include <layerwalk/command.h>
#include <layerwalk/trace.h>

enum {
    TEXT,
    JSON,
    REMARKS,
    STREAM_COUNT,
};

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

static lw_status run_unlocked(const lw_command *command, lw_request *request,
                              const py_stream *streams, bool *differ, lw_error *error) {
    request->console = (lw_console){.text = streams[TEXT].file,
                                    .json = streams[JSON].file,
                                    .remark = keep_remark,
                                    .self = streams[REMARKS].file};
    PyThreadState *state = PyEval_SaveThread();
    lw_status status = lw_command_run(command, request, differ, error);
    PyEval_RestoreThread(state);
    return status;
}

/* Gives (differ, text, JSON, remarks), with a NUL after each remark. */
static PyObject *run(py_call *call, const lw_command *command, lw_request *request) {
    py_stream streams[STREAM_COUNT];
    PyObject *texts[STREAM_COUNT] = {0};
    size_t opened = 0;
    while (opened < STREAM_COUNT && py_open_stream(&streams[opened])) {
        opened++;
    }
    bool differ = false;
    lw_status status = opened == STREAM_COUNT
                           ? run_unlocked(command, request, streams, &differ, &call->error)
                           : LW_ERROR_MEMORY;
    for (size_t i = 0; i < opened; i++) {
        texts[i] = py_close_stream(&streams[i], status);
    }
    return status == LW_OK ? Py_BuildValue("NNNN", PyBool_FromLong(differ), texts[TEXT], texts[JSON], texts[REMARKS]) : NULL;
}

/* The last argument is a bytearray, whose first byte stops the command once it is 1. */
PyObject *py_run(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    const char *name = NULL;
    PyObject *given[4] = {0};
    lw_names operands = {0};
    lw_request request = {0};
    bool is_ready =
        PyArg_ParseTuple(arguments, "sO!O!UY", &name, &PyList_Type, &given[0], &PyList_Type,
                         &given[1], &given[2], &given[3]) &&
        find_command(name) != NULL && py_to_names(&call, given[0], &operands) &&
        to_options(&call, given[1], &request.options) &&
        py_to_string(&call, given[2], &request.caller.python);
    if (!is_ready) {
        return py_finish(&call, NULL);
    }
    request.operands = operands.values;
    request.operand_count = operands.count;
    request.caller.stop = (const bool *)PyByteArray_AsString(given[3]);
    return py_finish(&call, run(&call, find_command(name), &request));
}

/* The length of the path in a trace's address, in bytes. */
PyObject *py_path_length(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *address = NULL;
    return PyArg_ParseTuple(arguments, "y", &address)
               ? PyLong_FromSize_t(lw_trace_path_length(address))
               : NULL;
}
