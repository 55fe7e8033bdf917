/* Between Python's objects and the library's. */
#include "native.h"

static void raise_error(const lw_error *error) {
    lw_text message = {0};
    PyObject *module = PyImport_ImportModule("layerwalk._errors");
    PyObject *type = module != NULL ? PyObject_GetAttrString(module, "Error") : NULL;
    lw_text_printable(&message, error->message);
    if (type != NULL) {
        PyErr_SetString(type, lw_text_string(&message));
    }
    lw_text_free(&message);
    Py_DecRef(type);
    Py_DecRef(module);
}

PyObject *py_finish(py_call *call, PyObject *result) {
    if (result == NULL && PyErr_Occurred() == NULL) {
        raise_error(&call->error);
    }
    for (size_t i = 0; i < call->blocks.count; i++) {
        free(((void **)call->blocks.items)[i]);
    }
    lw_list_free(&call->blocks);
    return result;
}

void *py_keep(py_call *call, size_t count, size_t size) {
    void *block = calloc(count + 1, size);
    if (block == NULL || lw_list_push(&call->blocks, &block, sizeof block, NULL) != LW_OK) {
        free(block);
        return PyErr_NoMemory();
    }
    return block;
}

bool py_to_string(py_call *call, PyObject *object, const char **string) {
    *string = NULL;
    if (object == NULL || object == Py_None) {
        return object != NULL;
    }
    char *text = NULL;
    PyObject *bytes = PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape");
    bool is_text = bytes != NULL && PyBytes_AsStringAndSize(bytes, &text, NULL) == 0;
    char *copy = is_text ? py_keep(call, strlen(text), 1) : NULL;
    *string = copy != NULL ? memcpy(copy, text, strlen(text) + 1) : NULL;
    Py_DecRef(bytes);
    return *string != NULL;
}

bool py_to_names(py_call *call, PyObject *list, lw_names *names) {
    Py_ssize_t count = PyList_Size(list);
    const char **values = count >= 0 ? py_keep(call, (size_t)count, sizeof *values) : NULL;
    bool whole = values != NULL;
    for (Py_ssize_t i = 0; whole && i < count; i++) {
        whole = py_to_string(call, PyList_GetItem(list, i), &values[i]);
    }
    *names = (lw_names){values, whole ? (size_t)count : 0};
    return whole;
}

bool py_to_ints(py_call *call, PyObject *list, lw_ints *ints) {
    Py_ssize_t count = PySequence_Size(list);
    int64_t *values = count >= 0 ? py_keep(call, (size_t)count, sizeof *values) : NULL;
    for (Py_ssize_t i = 0; values != NULL && i < count && PyErr_Occurred() == NULL; i++) {
        PyObject *item = PySequence_GetItem(list, i);
        values[i] = item != NULL ? PyLong_AsLongLong(item) : 0;
        Py_DecRef(item);
    }
    *ints = (lw_ints){values, values != NULL ? (size_t)count : 0};
    return PyErr_Occurred() == NULL;
}

bool py_to_shape(py_call *call, PyObject *list, lw_shape *shape) {
    lw_ints sizes;
    if (!py_to_ints(call, list, &sizes)) {
        return false;
    }
    if (sizes.count > LW_MAX_RANK) {
        lw_error_set(&call->error, LW_ERROR_LIMIT, "a shape has %zu axes; the limit is %d",
                     sizes.count, LW_MAX_RANK);
        return false;
    }
    for (shape->rank = 0; (size_t)shape->rank < sizes.count; shape->rank++) {
        shape->dims[shape->rank] = sizes.values[shape->rank];
    }
    return true;
}

PyObject *py_from_string(const char *string) {
    return PyUnicode_DecodeUTF8(string, (Py_ssize_t)strlen(string), "surrogateescape");
}

PyObject *py_append(PyObject *list, PyObject *item) {
    if (list != NULL && (item == NULL || PyList_Append(list, item) != 0)) {
        Py_DecRef(list);
        list = NULL;
    }
    Py_DecRef(item);
    return list;
}

PyObject *py_from_array(const lw_array *array) {
    lw_array wide = {lw_dtype_for_numpy(array->dtype), array->shape, NULL};
    PyObject *shape = PyList_New(0);
    for (int axis = 0; axis < array->shape.rank; axis++) {
        shape = py_append(shape, PyLong_FromLongLong(array->shape.dims[axis]));
    }
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)lw_array_bytes(&wide));
    if (bytes != NULL) {
        wide.data = PyByteArray_AsString(bytes);
        lw_array_copy(&wide, 0, array, 0, lw_array_count(array));
    }
    return Py_BuildValue("sNN", lw_dtype_name(wide.dtype), shape, bytes);
}

bool py_open_stream(py_stream *stream) {
    *stream = (py_stream){0};
    stream->file = open_memstream(&stream->text, &stream->length);
    return stream->file != NULL || PyErr_NoMemory() != NULL;
}

PyObject *py_close_stream(py_stream *stream, lw_status status) {
    bool is_whole = fclose(stream->file) == 0;
    PyObject *text = status != LW_OK ? NULL
                     : is_whole ? PyUnicode_DecodeUTF8(stream->text, (Py_ssize_t)stream->length,
                                                       "surrogateescape")
                                : PyErr_NoMemory();
    free(stream->text);
    return text;
}
