/* Encoding ONNX's types and tensors. */
#include "wire.h"

enum {
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TYPE_ELEMENT = 1,
    TYPE_SHAPE = 2,
    SHAPE_DIM = 1,
    DIM_SIZE = 1,
    DIM_NAME = 2,

    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_EXTERNAL_ENTRY = 13,
    TENSOR_IS_EXTERNAL = 14,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

void lw_wire_identity(lw_text *buffer, const char *input, const char *output) {
    lw_text node = {0};
    lw_pb_put_string(&node, LW_NODE_INPUT, input);
    lw_pb_put_string(&node, LW_NODE_OUTPUT, output);
    lw_pb_put_string(&node, LW_NODE_TYPE, "Identity");
    lw_pb_put_message(buffer, LW_GRAPH_NODE, &node);
}

static void append_shape(lw_text *buffer, const lw_network *network, const lw_shape *shape) {
    lw_text dims = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *name = lw_network_dim_name(network, shape->dims[axis]);
        lw_text dim = {0};
        if (shape->dims[axis] >= 0) {
            lw_pb_put_number(&dim, DIM_SIZE, (uint64_t)shape->dims[axis]);
        } else if (name != NULL) {
            lw_pb_put_string(&dim, DIM_NAME, name);
        }
        lw_pb_put_message(&dims, SHAPE_DIM, &dim);
    }
    lw_pb_put_message(buffer, TYPE_SHAPE, &dims);
}

void lw_wire_value_info(lw_text *buffer, unsigned field, const lw_network *network,
                        const char *name, const lw_array *type) {
    lw_text value = {0};
    lw_pb_put_string(&value, VALUE_NAME, name);
    if (type->dtype != LW_DTYPE_UNKNOWN) {
        lw_text tensor = {0};
        lw_text wrapper = {0};
        lw_pb_put_number(&tensor, TYPE_ELEMENT, (uint64_t)lw_dtype_to_onnx(type->dtype));
        if (type->shape.rank >= 0) {
            append_shape(&tensor, network, &type->shape);
        }
        lw_pb_put_message(&wrapper, TYPE_TENSOR, &tensor);
        lw_pb_put_message(&value, VALUE_TYPE, &wrapper);
    }
    lw_pb_put_message(buffer, field, &value);
}

static void append_description(lw_text *buffer, const char *name, const lw_array *array) {
    for (int axis = 0; axis < array->shape.rank; axis++) {
        lw_pb_put_number(buffer, TENSOR_DIMS, (uint64_t)array->shape.dims[axis]);
    }
    lw_pb_put_number(buffer, TENSOR_TYPE, (uint64_t)lw_dtype_to_onnx(array->dtype));
    lw_pb_put_string(buffer, TENSOR_NAME, name);
}

void lw_wire_tensor_start(lw_text *buffer, const char *name, const lw_array *array) {
    append_description(buffer, name, array);
    lw_pb_put_header(buffer, TENSOR_RAW, lw_array_bytes(array));
}

static void append_entry(lw_text *buffer, const char *key, const char *value) {
    lw_text entry = {0};
    lw_pb_put_string(&entry, ENTRY_KEY, key);
    lw_pb_put_string(&entry, ENTRY_VALUE, value);
    lw_pb_put_message(buffer, TENSOR_EXTERNAL_ENTRY, &entry);
}

static void append_size_entry(lw_text *buffer, const char *key, size_t size) {
    lw_text digits = {0};
    lw_text_format(&digits, "%zu", size);
    append_entry(buffer, key, lw_text_string(&digits));
    buffer->failed |= digits.failed;
    lw_text_free(&digits);
}

void lw_wire_external_tensor(lw_text *buffer, const char *name, const lw_array *array,
                             const char *location, size_t offset) {
    append_description(buffer, name, array);
    append_entry(buffer, "location", location);
    append_size_entry(buffer, "offset", offset);
    append_size_entry(buffer, "length", lw_array_bytes(array));
    lw_pb_put_number(buffer, TENSOR_IS_EXTERNAL, 1);
}
