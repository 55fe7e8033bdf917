/* Loading, building and describing networks. */
#include "native.h"

#include <layerwalk/print.h>

static const char capsule_name[] = "layerwalk.network";

lw_network *py_network(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, capsule_name);
}

static void release(PyObject *capsule) {
    lw_network_free(py_network(capsule));
}

static PyObject *wrap(lw_network *network) {
    PyObject *capsule = network != NULL ? PyCapsule_New(network, capsule_name, release) : NULL;
    if (capsule == NULL) {
        lw_network_free(network);
    }
    return capsule;
}

/* From a list of (name, shape). */
static bool to_shapes(py_call *call, PyObject *list, lw_load_options *options) {
    options->shape_count = (size_t)PyList_Size(list);
    lw_named_shape *shapes = py_keep(call, options->shape_count, sizeof *shapes);
    bool whole = shapes != NULL;
    for (size_t i = 0; whole && i < options->shape_count; i++) {
        PyObject *name = NULL;
        PyObject *shape = NULL;
        whole = PyArg_ParseTuple(PyList_GetItem(list, (Py_ssize_t)i), "UO", &name, &shape) &&
                py_to_string(call, name, &shapes[i].name) &&
                py_to_shape(call, shape, &shapes[i].shape);
    }
    options->shapes = shapes;
    return whole;
}

PyObject *py_load(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *given[3] = {0};
    const char *path = NULL;
    lw_load_options options = {0};
    lw_network *network = NULL;
    bool loaded =
        PyArg_ParseTuple(arguments, "UOO!", &given[0], &given[1], &PyList_Type, &given[2]) &&
        py_to_string(&call, given[0], &path) && py_to_string(&call, given[1], &options.weights) &&
        to_shapes(&call, given[2], &options) &&
        lw_network_load(path, &options, &network, &call.error) == LW_OK;
    return py_finish(&call, loaded ? wrap(network) : NULL);
}

/* From (name, type, description, inputs, outputs). */
static bool add_opaque(py_call *call, lw_builder *builder, PyObject *layer) {
    PyObject *given[5] = {0};
    lw_attribute description = {"description", NULL};
    lw_layer_spec spec = {.descriptor = lw_descriptor_default(LW_KIND_OPAQUE)};
    bool parsed =
        PyArg_ParseTuple(layer, "UUUOO", &given[0], &given[1], &given[2], &given[3], &given[4]) &&
        py_to_string(call, given[0], &spec.name) && py_to_string(call, given[1], &spec.source_op) &&
        py_to_string(call, given[2], &description.value) &&
        py_to_names(call, given[3], &spec.inputs) && py_to_names(call, given[4], &spec.outputs);
    spec.descriptor.as.opaque.type = spec.source_op;
    spec.descriptor.as.opaque.attributes =
        (lw_attributes){&description, parsed && description.value[0] != '\0'};
    return parsed && lw_builder_add_layer(builder, &spec, &call->error) == LW_OK;
}

/* From (name, type, shape, is an input). A result is only declared, since its layer has defined it.
 */
static bool add_tensor(py_call *call, lw_builder *builder, PyObject *tensor) {
    PyObject *name = NULL;
    PyObject *shape = NULL;
    const char *dtype = NULL;
    int is_input = 0;
    lw_tensor_spec spec = {0};
    if (!PyArg_ParseTuple(tensor, "UsOp", &name, &dtype, &shape, &is_input) ||
        !py_to_string(call, name, &spec.name) || !py_to_shape(call, shape, &spec.shape)) {
        return false;
    }
    spec.dtype = lw_dtype_from_name(dtype);
    return (is_input ? lw_builder_add_input : lw_builder_declare)(builder, &spec, &call->error) ==
           LW_OK;
}

PyObject *py_build(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *given[3] = {0};
    lw_names outputs = {0};
    lw_builder *builder = NULL;
    lw_network *network = NULL;
    bool whole = PyArg_ParseTuple(arguments, "O!O!O", &PyList_Type, &given[0], &PyList_Type,
                                  &given[1], &given[2]) &&
                 py_to_names(&call, given[2], &outputs) &&
                 lw_builder_new(&builder, &call.error) == LW_OK;
    for (Py_ssize_t i = 0; whole && i < PyList_Size(given[0]); i++) {
        whole = add_opaque(&call, builder, PyList_GetItem(given[0], i));
    }
    for (Py_ssize_t i = 0; whole && i < PyList_Size(given[1]); i++) {
        whole = add_tensor(&call, builder, PyList_GetItem(given[1], i));
    }
    for (size_t i = 0; whole && i < outputs.count; i++) {
        whole = lw_builder_add_output(builder, outputs.values[i], &call.error) == LW_OK;
    }
    whole = whole && lw_builder_finish(builder, &network, &call.error) == LW_OK;
    lw_builder_free(builder);
    return py_finish(&call, whole ? wrap(network) : NULL);
}

PyObject *py_describe(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *capsule = NULL;
    py_stream stream;
    if (!PyArg_ParseTuple(arguments, "O", &capsule) || py_network(capsule) == NULL ||
        !py_open_stream(&stream)) {
        return NULL;
    }
    return py_finish(&call, py_close_stream(&stream, lw_print_json(py_network(capsule), stream.file,
                                                                   &call.error)));
}

PyObject *py_weight(PyObject *module, PyObject *arguments) {
    (void)module;
    py_call call = {0};
    PyObject *given[2] = {0};
    const char *name = NULL;
    if (!PyArg_ParseTuple(arguments, "OU", &given[0], &given[1]) || py_network(given[0]) == NULL ||
        !py_to_string(&call, given[1], &name)) {
        return py_finish(&call, NULL);
    }
    const lw_tensor *tensor = lw_network_find_tensor(py_network(given[0]), name);
    const lw_array *weight = tensor != NULL ? lw_tensor_constant(tensor) : NULL;
    const char *missing = tensor != NULL ? lw_tensor_missing(tensor) : NULL;
    lw_error_set(&call.error, LW_ERROR_INVALID, "weight \"%s\": %s", name,
                 missing != NULL ? missing : "the model has none of that name");
    return py_finish(&call, weight != NULL ? py_from_array(weight) : NULL);
}
