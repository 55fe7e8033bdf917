/* Asserting a layer's descriptor from keyword arguments. */
#include "native.h"

#include <layerwalk/expect.h>

static bool to_word(py_call *call, const lw_field *field, PyObject *object, int64_t *number) {
    const char *word = NULL;
    if (!py_to_string(call, object, &word)) {
        return false;
    }
    if (field->type == LW_FIELD_DTYPE && word != NULL &&
        lw_dtype_from_name(word) != LW_DTYPE_UNKNOWN) {
        *number = lw_dtype_from_name(word);
        return true;
    }
    for (*number = 0; field->words != NULL && word != NULL && field->words[*number] != NULL;
         ++*number) {
        if (strcmp(field->words[*number], word) == 0) {
            return true;
        }
    }
    lw_error_set(&call->error, LW_ERROR_INVALID, "field %s cannot be \"%s\"", field->name,
                 word != NULL ? word : "None");
    return false;
}

static bool to_list(py_call *call, const lw_field *field, PyObject *object, lw_field_value *value) {
    Py_ssize_t count = PySequence_Size(object);
    double *reals = count >= 0 ? py_keep(call, (size_t)count, sizeof *reals) : NULL;
    int64_t *words = reals != NULL ? py_keep(call, (size_t)count, sizeof *words) : NULL;
    bool whole = words != NULL;
    for (Py_ssize_t i = 0; whole && i < count; i++) {
        PyObject *item = PySequence_GetItem(object, i);
        if (item != NULL && field->type == LW_FIELD_FLOATS) {
            reals[i] = PyFloat_AsDouble(item);
        }
        whole = PyErr_Occurred() == NULL &&
                (field->type == LW_FIELD_FLOATS || to_word(call, field, item, &words[i]));
        Py_DecRef(item);
    }
    value->floats = (lw_floats){reals, (size_t)count};
    value->ints = (lw_ints){words, (size_t)count};
    return whole;
}

static bool to_value(py_call *call, const lw_field *field, PyObject *object,
                     lw_field_value *value) {
    switch (field->type) {
    case LW_FIELD_BOOL:
    case LW_FIELD_INT:
        value->integer = PyLong_AsLongLong(object);
        return PyErr_Occurred() == NULL;
    case LW_FIELD_FLOAT:
        value->real = PyFloat_AsDouble(object);
        return PyErr_Occurred() == NULL;
    case LW_FIELD_INTS:
        return py_to_ints(call, object, &value->ints);
    case LW_FIELD_FLOATS:
    case LW_FIELD_CHOICES:
        return to_list(call, field, object, value);
    case LW_FIELD_TEXT:
        return py_to_string(call, object, &value->text);
    case LW_FIELD_DTYPE:
    case LW_FIELD_CHOICE:
        return to_word(call, field, object, &value->integer);
    default:
        lw_error_set(&call->error, LW_ERROR_UNSUPPORTED,
                     "field %s cannot be stated here; compare the layer's descriptor", field->name);
        return false;
    }
}

static bool state_fields(py_call *call, PyObject *fields, lw_descriptor *descriptor,
                         lw_text *stated) {
    PyObject *key = NULL;
    PyObject *object = NULL;
    for (Py_ssize_t place = 0; PyDict_Next(fields, &place, &key, &object);) {
        const char *name = NULL;
        lw_field_value value = {0};
        if (!py_to_string(call, key, &name) || name == NULL) {
            return false;
        }
        /* The library says what is wrong with a name that the kind lacks. */
        const lw_field *field = lw_kind_find_field(descriptor->kind, name);
        lw_text_format(stated, "%s%s", stated->length > 0 ? " " : "", name);
        if (field != NULL && !to_value(call, field, object, &value)) {
            return false;
        }
        if (field != NULL) {
            lw_field_set(descriptor, field, value);
        }
    }
    return lw_text_status(stated, &call->error) == LW_OK;
}

static PyObject *find_mismatches(py_call *call, const lw_network *network,
                                 const lw_expected_layer *expected) {
    lw_expectations expectations = {.layers = expected, .count = 1};
    PyObject *list = lw_walk(network, lw_expect_visitor(), &expectations, &call->error) == LW_OK
                         ? PyList_New(0)
                         : NULL;
    for (size_t i = 0; list != NULL && i < lw_findings_count(&expectations.findings); i++) {
        lw_text text = {0};
        lw_text_mismatch(&text, lw_findings_mismatch(&expectations.findings, i));
        list = py_append(list, py_from_string(lw_text_string(&text)));
        lw_text_free(&text);
    }
    lw_findings_free(&expectations.findings);
    return list;
}

PyObject *py_expect(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *given[3] = {0};
    const char *kind_name = NULL;
    lw_kind kind = LW_KIND_OPAQUE;
    lw_expected_layer expected = {0};
    if (!PyArg_ParseTuple(arguments, "OUsO!", &given[0], &given[1], &kind_name, &PyDict_Type,
                          &given[2]) ||
        py_network(given[0]) == NULL || !py_to_string(&call, given[1], &expected.name)) {
        return py_finish(&call, NULL);
    }
    if (!lw_kind_from_name(kind_name, &kind)) {
        lw_error_set(&call.error, LW_ERROR_INVALID, "there is no kind \"%s\"", kind_name);
        return py_finish(&call, NULL);
    }
    lw_text stated = {0};
    expected.descriptor = lw_descriptor_default(kind);
    bool is_stated = state_fields(&call, given[2], &expected.descriptor, &stated);
    expected.fields = lw_text_string(&stated);
    PyObject *mismatches =
        is_stated ? find_mismatches(&call, py_network(given[0]), &expected) : NULL;
    lw_text_free(&stated);
    return py_finish(&call, mismatches);
}
