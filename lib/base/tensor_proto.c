/* Decoding a TensorProto, without copying its elements where their encoding allows. */
#include "base/tensor_proto.h"

#include <layerwalk/text.h>

#include <string.h>
#include <xxhash.h>

enum {
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_STRINGS = 6,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_EXTERNAL_ENTRY = 13,
    TENSOR_IS_EXTERNAL = 14,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

static const lw_dtype dtypes[] = {
    [1] = LW_FLOAT32,        [2] = LW_UINT8,
    [3] = LW_INT8,           [4] = LW_UINT16,
    [5] = LW_INT16,          [6] = LW_INT32,
    [7] = LW_INT64,          [8] = LW_STRING,
    [9] = LW_BOOL,           [10] = LW_FLOAT16,
    [11] = LW_FLOAT64,       [12] = LW_UINT32,
    [13] = LW_UINT64,        [14] = LW_COMPLEX64,
    [15] = LW_COMPLEX128,    [16] = LW_BFLOAT16,
    [17] = LW_FLOAT8_E4M3FN, [18] = LW_FLOAT8_E4M3FNUZ,
    [19] = LW_FLOAT8_E5M2,   [20] = LW_FLOAT8_E5M2FNUZ,
    [21] = LW_UINT4,         [22] = LW_INT4,
    [23] = LW_FLOAT4_E2M1,   [24] = LW_FLOAT8_E8M0,
    [25] = LW_UINT2,         [26] = LW_INT2,
};

lw_dtype lw_dtype_from_onnx(int64_t number) {
    return (uint64_t)number < LW_COUNT(dtypes) ? dtypes[number] : LW_DTYPE_UNKNOWN;
}

int lw_dtype_to_onnx(lw_dtype dtype) {
    for (int number = 0; number < (int)LW_COUNT(dtypes); number++) {
        if (dtypes[number] == dtype) {
            return number;
        }
    }
    return 0;
}

static lw_status read_external_entry(lw_bytes message, lw_arena *arena, lw_tensor_proto *tensor,
                                     lw_error *error) {
    const char *key = "";
    const char *value = "";
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == ENTRY_KEY || field.number == ENTRY_VALUE) {
            LW_TRY(lw_pb_string(&field, arena, field.number == ENTRY_KEY ? &key : &value, error));
        }
    }
    bool is_offset = strcmp(key, "offset") == 0;
    int64_t number = 0;
    if (strcmp(key, "location") == 0) {
        tensor->location = value;
    } else if (is_offset || strcmp(key, "length") == 0) {
        if (!lw_parse_int(value, &number) || number < 0) {
            return LW_FAIL(error, LW_ERROR_FORMAT, "its external %s is \"%s\"", key, value);
        }
        *(is_offset ? &tensor->offset : &tensor->length) = number;
    }
    return lw_pb_status(&cursor, error);
}

static lw_status read_shape(lw_bytes message, lw_shape *shape, lw_error *error) {
    size_t rank = 0;
    LW_TRY(lw_pb_repeated(message, TENSOR_DIMS, LW_PB_VARINT, (uint64_t *)shape->dims, LW_MAX_RANK,
                          &rank, error));
    if (rank > LW_MAX_RANK) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "it has rank %zu; the limit is %d", rank,
                       LW_MAX_RANK);
    }
    shape->rank = (int)rank;
    if (lw_shape_count(shape) < 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "its shape is negative or impossibly large");
    }
    return LW_OK;
}

static uint32_t typed_field(lw_dtype dtype, lw_pb_wire *wire) {
    *wire = LW_PB_VARINT;
    switch (dtype) {
    case LW_FLOAT32:
        *wire = LW_PB_FIXED32;
        return TENSOR_FLOATS;
    case LW_FLOAT64:
        *wire = LW_PB_FIXED64;
        return TENSOR_DOUBLES;
    case LW_INT64:
        return TENSOR_INT64S;
    case LW_UINT32:
    case LW_UINT64:
        return TENSOR_UINT64S;
    default:
        return TENSOR_INT32S;
    }
}

static lw_status wrong_size(const lw_array *array, size_t bytes, lw_error *error) {
    return LW_FAIL(error, LW_ERROR_FORMAT, "it has %zu bytes of data, and its shape needs %zu",
                   bytes, lw_array_bytes(array));
}

/* Each entry of a typed field holds the bits of one element, or of one byte of packed elements. */
static lw_status read_typed_data(lw_bytes message, lw_arena *arena, lw_array *array,
                                 lw_error *error) {
    lw_pb_wire wire = LW_PB_VARINT;
    uint32_t number = typed_field(array->dtype, &wire);
    size_t bytes = lw_array_bytes(array);
    lw_pb_cursor cursor = lw_pb_open(message);
    lw_pb_field field;
    if (wire != LW_PB_VARINT && lw_pb_find(&cursor, number, &field) && field.bytes.size == bytes) {
        array->data = (void *)field.bytes.data;
        return LW_OK;
    }
    size_t width = ((size_t)lw_dtype_describe(array->dtype)->bits + 7) / 8;
    size_t count = 0;
    LW_TRY(lw_pb_repeated(message, number, wire, NULL, 0, &count, error));
    if (count * width != bytes) {
        return wrong_size(array, count * width, error);
    }
    uint8_t *next = lw_arena_alloc(arena, count, width);
    if (next == NULL) {
        return LW_NO_MEMORY(error);
    }
    array->data = next;
    for (cursor = lw_pb_open(message); lw_pb_find(&cursor, number, &field);) {
        lw_pb_cursor entries = lw_pb_open(field.bytes);
        for (uint64_t entry = 0; lw_pb_next_scalar(&entries, wire, &entry); next += width) {
            memcpy(next, &entry, width);
        }
    }
    return LW_OK;
}

/* Each string is hashed by itself, so where one ends counts. */
static uint64_t hash_elements(lw_bytes message) {
    uint64_t hash = XXH3_64bits("", 0);
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number >= TENSOR_FLOATS && field.number <= TENSOR_UINT64S &&
            field.number != TENSOR_NAME) {
            hash = XXH3_64bits_withSeed(field.bytes.data, field.bytes.size, hash);
        }
    }
    return hash;
}

static lw_status read_tensor(lw_bytes message, lw_arena *arena, lw_tensor_proto *tensor,
                             lw_error *error) {
    lw_bytes raw = {0};
    bool external = false;
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == TENSOR_NAME) {
            LW_TRY(lw_pb_string(&field, arena, &tensor->name, error));
        } else if (field.number == TENSOR_TYPE) {
            tensor->array.dtype = lw_dtype_from_onnx((int64_t)field.value);
        } else if (field.number == TENSOR_RAW) {
            raw = field.bytes;
        } else if (field.number == TENSOR_EXTERNAL_ENTRY) {
            LW_TRY(read_external_entry(field.bytes, arena, tensor, error));
        } else if (field.number == TENSOR_IS_EXTERNAL) {
            external = field.value != 0;
        }
    }
    LW_TRY(lw_pb_status(&cursor, error));
    LW_TRY(read_shape(message, &tensor->array.shape, error));
    if (external) {
        return tensor->location != NULL
                   ? LW_OK
                   : LW_FAIL(error, LW_ERROR_FORMAT, "its data is external, but has no location");
    }
    tensor->location = NULL;
    if (!lw_dtype_is_numeric(tensor->array.dtype)) {
        tensor->fingerprint = hash_elements(message);
        return LW_OK;
    }
    if (raw.size == 0) {
        return read_typed_data(message, arena, &tensor->array, error);
    }
    tensor->array.data = (void *)raw.data;
    return raw.size == lw_array_bytes(&tensor->array) ? LW_OK
                                                      : wrong_size(&tensor->array, raw.size, error);
}

lw_status lw_tensor_proto_read(lw_bytes message, lw_arena *arena, lw_tensor_proto *tensor,
                               lw_error *error) {
    *tensor = (lw_tensor_proto){.name = "", .length = -1};
    lw_status status = read_tensor(message, arena, tensor, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "tensor \"%s\"", tensor->name);
    }
    return status;
}
