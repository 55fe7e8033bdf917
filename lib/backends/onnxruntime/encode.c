/* Writing protobuf messages from the inside out. */
#include "backends/onnxruntime/encode.h"

#include "base/protobuf.h"
#include "base/tensor_proto.h"

#include <string.h>

enum {
    MODEL_IR_VERSION = 1,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2,
    GRAPH_NODE = 1,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_OP = 4,
    NODE_DOMAIN = 7,
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TENSOR_ELEMENT = 1,
};

static void put_varint(lw_text *message, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        lw_text_append_bytes(message, &byte, 1);
        value >>= 7;
    } while (value > 0);
}

static void put_number(lw_text *message, uint64_t field, uint64_t value) {
    put_varint(message, field << 3 | LW_PB_VARINT);
    put_varint(message, value);
}

static void put_bytes(lw_text *message, uint64_t field, const char *bytes, size_t count) {
    put_varint(message, field << 3 | LW_PB_BYTES);
    put_varint(message, count);
    lw_text_append_bytes(message, bytes, count);
}

static void put_string(lw_text *message, uint64_t field, const char *string) {
    put_bytes(message, field, string, strlen(string));
}

/* Releases `inner`. */
static void put_message(lw_text *message, uint64_t field, lw_text *inner) {
    put_bytes(message, field, lw_text_string(inner), inner->length);
    message->failed |= inner->failed;
    lw_text_free(inner);
}

bool ort_encode_header(lw_text *model, lw_bytes file) {
    /* Before this version, every weight had to be listed as an input. */
    const uint64_t first_with_overrides = 4;
    uint64_t version = 0;
    lw_pb_cursor cursor = lw_pb_open(file);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == MODEL_IR_VERSION) {
            version = field.value;
        } else if (field.number != MODEL_GRAPH && field.wire == LW_PB_BYTES) {
            put_bytes(model, field.number, (const char *)field.bytes.data, field.bytes.size);
        }
    }
    put_number(model, MODEL_IR_VERSION,
               version > first_with_overrides ? version : first_with_overrides);
    return version >= first_with_overrides;
}

/* A message that occurs again is merged into the first, so each part can bring its own graph. */
void ort_encode_part(lw_text *model, uint32_t field, lw_bytes part) {
    lw_text opening = {0};
    put_varint(&opening, (uint64_t)field << 3 | LW_PB_BYTES);
    put_varint(&opening, part.size);
    put_varint(model, MODEL_GRAPH << 3 | LW_PB_BYTES);
    put_varint(model, opening.length + part.size);
    lw_text_append_bytes(model, lw_text_string(&opening), opening.length);
    lw_text_append_bytes(model, part.data, part.size);
    model->failed |= opening.failed;
    lw_text_free(&opening);
}

void ort_encode_input(lw_text *model, const char *name, lw_dtype dtype) {
    lw_text tensor = {0};
    lw_text type = {0};
    lw_text input = {0};
    lw_text graph = {0};
    put_number(&tensor, TENSOR_ELEMENT, (uint64_t)lw_dtype_to_onnx(dtype));
    put_message(&type, TYPE_TENSOR, &tensor);
    put_string(&input, VALUE_NAME, name);
    put_message(&input, VALUE_TYPE, &type);
    put_message(&graph, GRAPH_INPUT, &input);
    put_message(model, MODEL_GRAPH, &graph);
}

void ort_encode_output(lw_text *model, const char *name) {
    lw_text value = {0};
    lw_text graph = {0};
    put_string(&value, VALUE_NAME, name);
    put_message(&graph, GRAPH_OUTPUT, &value);
    put_message(model, MODEL_GRAPH, &graph);
}

static void put_opset(lw_text *model, const char *domain, uint64_t version) {
    lw_text opset = {0};
    put_string(&opset, OPSET_DOMAIN, domain);
    put_number(&opset, OPSET_VERSION, version);
    put_message(model, MODEL_OPSET, &opset);
}

void ort_encode_unary_model(lw_text *model, const char *domain, const char *op) {
    lw_text graph = {0};
    lw_text node = {0};
    put_string(&node, NODE_INPUT, "x");
    put_string(&node, NODE_OUTPUT, "y");
    put_string(&node, NODE_OP, op);
    put_string(&node, NODE_DOMAIN, domain);
    put_message(&graph, GRAPH_NODE, &node);

    put_number(model, MODEL_IR_VERSION, 7);
    put_opset(model, "", 13);
    if (domain[0] != '\0') {
        put_opset(model, domain, 1);
    }
    put_message(model, MODEL_GRAPH, &graph);
    ort_encode_input(model, "x", LW_FLOAT32);
    ort_encode_output(model, "y");
}
