/* Reading runs, and recording one of a network that has no file. */
#include "native.h"

#include <layerwalk/import.h>
#include <layerwalk/record.h>

static const char capsule_name[] = "layerwalk.run";

typedef struct recording_job {
    const lw_network *network;
    const char *address;
    lw_names sets;
    lw_recorder recorder;
    size_t path_length;
} recording_job;

static bool open_job(py_call *call, PyObject *const given[3], recording_job *job) {
    *job = (recording_job){.network = py_network(given[0])};
    if (job->network == NULL || !py_to_string(call, given[1], &job->address) ||
        !py_to_names(call, given[2], &job->sets)) {
        return false;
    }
    job->path_length = lw_trace_path_length(job->address);
    char *path = py_keep(call, job->path_length, 1);
    job->recorder.run_name =
        job->address[job->path_length] != '\0' ? job->address + job->path_length + 1 : NULL;
    return path != NULL &&
           lw_trace_open(memcpy(path, job->address, job->path_length), LW_TRACE_APPEND,
                         &job->recorder.trace, &call->error) == LW_OK;
}

/* Gives the new run's address. */
static PyObject *close_job(py_call *call, recording_job *job, lw_status status) {
    PyObject *address = NULL;
    if (status == LW_OK) {
        lw_text text = {0};
        lw_text_format(&text, "%.*s@%s", (int)job->path_length, job->address,
                       job->recorder.summary->name);
        address = text.failed ? PyErr_NoMemory() : py_from_string(text.data);
        lw_text_free(&text);
    }
    lw_trace_close(job->recorder.trace);
    return py_finish(call, address);
}

PyObject *py_record(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *given[3] = {0};
    const char *precision = NULL;
    lw_import_options options = {0};
    recording_job job;
    if (!PyArg_ParseTuple(arguments, "OUOszz|z", &given[0], &given[1], &given[2], &precision,
                          &options.source, &options.version, &options.note) ||
        lw_parse_numerics(precision, &options.numerics, &call.error) != LW_OK ||
        !open_job(&call, given, &job)) {
        return py_finish(&call, NULL);
    }
    options.sets = job.sets;
    PyThreadState *state = PyEval_SaveThread();
    lw_status status =
        lw_import(job.network, &options, lw_record_visitor(), &job.recorder, &call.error);
    PyEval_RestoreThread(state);
    return close_job(&call, &job, status);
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
