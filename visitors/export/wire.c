/* Encoding protobuf fields, types and tensors. */
#include "wire.h"

#include <string.h>

enum {
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,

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

static void append_varint(lw_text *buffer, uint64_t value) {
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        lw_text_append_bytes(buffer, &byte, 1);
        value >>= 7;
    } while (value != 0);
}

void lw_wire_number(lw_text *buffer, unsigned field, uint64_t value) {
    append_varint(buffer, field << 3);
    append_varint(buffer, value);
}

void lw_wire_float(lw_text *buffer, unsigned field, float value) {
    append_varint(buffer, field << 3 | WIRE_FIXED32);
    lw_text_append_bytes(buffer, &value, sizeof value);
}

void lw_wire_header(lw_text *buffer, unsigned field, size_t size) {
    append_varint(buffer, field << 3 | WIRE_BYTES);
    append_varint(buffer, size);
}

void lw_wire_bytes(lw_text *buffer, unsigned field, const void *bytes, size_t size) {
    lw_wire_header(buffer, field, size);
    lw_text_append_bytes(buffer, bytes, size);
}

void lw_wire_string(lw_text *buffer, unsigned field, const char *string) {
    lw_wire_bytes(buffer, field, string, strlen(string));
}

void lw_wire_append(lw_text *buffer, lw_text *fields) {
    lw_text_append_bytes(buffer, fields->data, fields->length);
    buffer->failed |= fields->failed;
    lw_text_free(fields);
}

void lw_wire_message(lw_text *buffer, unsigned field, lw_text *message) {
    lw_wire_header(buffer, field, message->length);
    lw_wire_append(buffer, message);
}

void lw_wire_identity(lw_text *buffer, const char *input, const char *output) {
    lw_text node = {0};
    lw_wire_string(&node, LW_NODE_INPUT, input);
    lw_wire_string(&node, LW_NODE_OUTPUT, output);
    lw_wire_string(&node, LW_NODE_TYPE, "Identity");
    lw_wire_message(buffer, LW_GRAPH_NODE, &node);
}

static void append_shape(lw_text *buffer, const lw_network *network, const lw_shape *shape) {
    lw_text dims = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *name = lw_network_dim_name(network, shape->dims[axis]);
        lw_text dim = {0};
        if (shape->dims[axis] >= 0) {
            lw_wire_number(&dim, DIM_SIZE, (uint64_t)shape->dims[axis]);
        } else if (name != NULL) {
            lw_wire_string(&dim, DIM_NAME, name);
        }
        lw_wire_message(&dims, SHAPE_DIM, &dim);
    }
    lw_wire_message(buffer, TYPE_SHAPE, &dims);
}

void lw_wire_value_info(lw_text *buffer, unsigned field, const lw_network *network,
                        const char *name, const lw_array *type) {
    lw_text value = {0};
    lw_wire_string(&value, VALUE_NAME, name);
    if (type->dtype != LW_DTYPE_UNKNOWN) {
        lw_text tensor = {0};
        lw_text wrapper = {0};
        lw_wire_number(&tensor, TYPE_ELEMENT, (uint64_t)lw_dtype_to_onnx(type->dtype));
        if (type->shape.rank >= 0) {
            append_shape(&tensor, network, &type->shape);
        }
        lw_wire_message(&wrapper, TYPE_TENSOR, &tensor);
        lw_wire_message(&value, VALUE_TYPE, &wrapper);
    }
    lw_wire_message(buffer, field, &value);
}

static void append_description(lw_text *buffer, const char *name, const lw_array *array) {
    for (int axis = 0; axis < array->shape.rank; axis++) {
        lw_wire_number(buffer, TENSOR_DIMS, (uint64_t)array->shape.dims[axis]);
    }
    lw_wire_number(buffer, TENSOR_TYPE, (uint64_t)lw_dtype_to_onnx(array->dtype));
    lw_wire_string(buffer, TENSOR_NAME, name);
}

void lw_wire_tensor_start(lw_text *buffer, const char *name, const lw_array *array) {
    append_description(buffer, name, array);
    lw_wire_header(buffer, TENSOR_RAW, lw_array_bytes(array));
}

static void append_entry(lw_text *buffer, const char *key, const char *value) {
    lw_text entry = {0};
    lw_wire_string(&entry, ENTRY_KEY, key);
    lw_wire_string(&entry, ENTRY_VALUE, value);
    lw_wire_message(buffer, TENSOR_EXTERNAL_ENTRY, &entry);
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
    lw_wire_number(buffer, TENSOR_IS_EXTERNAL, 1);
}
