/* Decoding an AttributeProto. */
#include "formats/onnx/reader.h"

enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_REFERENCE = 21,
    UNHANDLED_TENSORS = 9,
    UNHANDLED_SPARSE_TENSORS = 12,
    UNHANDLED_TYPE = 13,
    UNHANDLED_TYPES = 14,
};

/* The field of the message that holds each type of value. */
static const uint32_t value_fields[] = {
    [LW_ONNX_FLOAT] = 2,          [LW_ONNX_INT] = 3,
    [LW_ONNX_STRING] = 4,         [LW_ONNX_TENSOR] = 5,
    [LW_ONNX_GRAPH] = 6,          [LW_ONNX_FLOATS] = 7,
    [LW_ONNX_INTS] = 8,           [LW_ONNX_STRINGS] = 9,
    [UNHANDLED_TENSORS] = 10,     [LW_ONNX_GRAPHS] = 11,
    [LW_ONNX_SPARSE_TENSOR] = 22, [UNHANDLED_SPARSE_TENSORS] = 23,
    [UNHANDLED_TYPE] = 14,        [UNHANDLED_TYPES] = 15,
};

static lw_status read_numbers(lw_bytes message, lw_arena *scratch, lw_onnx_attribute *attribute,
                              lw_error *error) {
    bool is_float = attribute->type == LW_ONNX_FLOAT || attribute->type == LW_ONNX_FLOATS;
    lw_pb_wire wire = is_float ? LW_PB_FIXED32 : LW_PB_VARINT;
    uint32_t number = value_fields[attribute->type];
    size_t count = 0;
    LW_TRY(lw_pb_repeated(message, number, wire, NULL, 0, &count, error));
    uint64_t *bits = lw_arena_alloc(scratch, count, sizeof *bits);
    double *floats = lw_arena_alloc(scratch, is_float ? count : 0, sizeof *floats);
    if (bits == NULL || floats == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(lw_pb_repeated(message, number, wire, bits, count, &count, error));
    if (!is_float) {
        attribute->ints = (lw_ints){(const int64_t *)bits, count};
        return LW_OK;
    }
    for (size_t i = 0; i < count; i++) {
        floats[i] = lw_pb_float(bits[i]);
    }
    attribute->floats = (lw_floats){floats, count};
    return LW_OK;
}

static lw_status read_items(lw_bytes message, lw_arena *scratch, lw_onnx_attribute *attribute,
                            lw_error *error) {
    uint32_t number = value_fields[attribute->type];
    size_t count = lw_pb_count(message, number);
    lw_bytes *items = lw_arena_alloc(scratch, count, sizeof *items);
    if (items == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        items[attribute->item_count++] = field.bytes;
    }
    attribute->items = items;
    return LW_OK;
}

lw_status lw_onnx_read_attribute(lw_bytes message, lw_arena *scratch, lw_onnx_attribute *attribute,
                                 lw_error *error) {
    *attribute = (lw_onnx_attribute){.name = "", .reference = ""};
    uint64_t stated = 0;
    uint64_t implied = 0; /* The oldest files state no type. */
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == ATTRIBUTE_NAME) {
            LW_TRY(lw_pb_string(&field, scratch, &attribute->name, error));
        } else if (field.number == ATTRIBUTE_REFERENCE) {
            LW_TRY(lw_pb_string(&field, scratch, &attribute->reference, error));
        } else if (field.number == ATTRIBUTE_TYPE) {
            stated = field.value;
        }
        for (size_t type = 1; type < LW_COUNT(value_fields); type++) {
            implied = field.number == value_fields[type] ? type : implied;
        }
    }
    LW_TRY(lw_pb_status(&cursor, error));
    uint64_t type = stated != 0 ? stated : implied;
    if (type == 0 || type >= LW_COUNT(value_fields)) {
        return LW_OK;
    }
    attribute->type = (lw_onnx_attribute_type)type;
    bool is_numeric = type == LW_ONNX_FLOAT || type == LW_ONNX_FLOATS || type == LW_ONNX_INT ||
                      type == LW_ONNX_INTS;
    return is_numeric ? read_numbers(message, scratch, attribute, error)
                      : read_items(message, scratch, attribute, error);
}
