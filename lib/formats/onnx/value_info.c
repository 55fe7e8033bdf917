/* Decoding a ValueInfoProto: the declared type and shape of a tensor. Sequences, maps and optionals
 * are left with an unknown type. */
#include "base/tensor_proto.h"
#include "formats/onnx/reader.h"

#include <string.h>

enum {
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TENSOR_ELEMENT_TYPE = 1,
    TENSOR_SHAPE = 2,
    SHAPE_DIM = 1,
    DIM_SIZE = 1,
    DIM_NAME = 2,
};

static lw_status read_dim(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch,
                          int64_t *dim) {
    *dim = LW_DIM_UNKNOWN;
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        const char *name = "";
        if (field.number == DIM_SIZE && (int64_t)field.value >= 0) {
            *dim = (int64_t)field.value;
        } else if (field.number == DIM_NAME) {
            LW_TRY(lw_pb_string(&field, scratch, &name, reader->error));
        }
        /* Exporters write these for "unknown"; two such dimensions need not be equal. */
        if (name[0] != '\0' && strcmp(name, "?") != 0 && strcmp(name, "None") != 0 &&
            strcmp(name, "-1") != 0) {
            LW_TRY(lw_builder_dim(reader->builder, name, dim, reader->error));
        }
    }
    return lw_pb_status(&cursor, reader->error);
}

static lw_status read_shape(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch,
                            lw_shape *shape) {
    shape->rank = 0;
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, SHAPE_DIM, &field);) {
        if (shape->rank == LW_MAX_RANK) {
            return LW_FAIL(reader->error, LW_ERROR_LIMIT, "a tensor has rank %zu; the limit is %d",
                           lw_pb_count(message, SHAPE_DIM), LW_MAX_RANK);
        }
        LW_TRY(read_dim(reader, field.bytes, scratch, &shape->dims[shape->rank++]));
    }
    return lw_pb_status(&cursor, reader->error);
}

static lw_status read_type(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch,
                           lw_tensor_spec *spec) {
    lw_pb_cursor cursor = lw_pb_open(message);
    lw_pb_field field;
    if (lw_pb_find(&cursor, TYPE_TENSOR, &field)) {
        for (cursor = lw_pb_open(field.bytes); lw_pb_next(&cursor, &field);) {
            if (field.number == TENSOR_ELEMENT_TYPE) {
                spec->dtype = lw_dtype_from_onnx((int64_t)field.value);
            } else if (field.number == TENSOR_SHAPE) {
                LW_TRY(read_shape(reader, field.bytes, scratch, &spec->shape));
            }
        }
    }
    return lw_pb_status(&cursor, reader->error);
}

lw_status lw_onnx_read_value_info(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch,
                                  lw_tensor_spec *spec) {
    *spec = (lw_tensor_spec){.name = "", .shape.rank = LW_RANK_UNKNOWN};
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == VALUE_NAME) {
            LW_TRY(lw_pb_string(&field, scratch, &spec->name, reader->error));
        } else if (field.number == VALUE_TYPE) {
            LW_TRY(read_type(reader, field.bytes, scratch, spec));
        }
    }
    return lw_pb_status(&cursor, reader->error);
}
