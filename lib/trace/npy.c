/* The .npy header is a magic string, a version, a length, and a Python dictionary of three keys. */
#include "trace/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_LENGTH = sizeof magic - 1,
    ALIGNMENT = 64,
};

static const char *const codes[LW_DTYPE_COUNT] = {
    [LW_BOOL] = "b1",   [LW_INT8] = "i1",    [LW_UINT8] = "u1",   [LW_INT16] = "i2",
    [LW_UINT16] = "u2", [LW_INT32] = "i4",   [LW_UINT32] = "u4",  [LW_INT64] = "i8",
    [LW_UINT64] = "u8", [LW_FLOAT16] = "f2", [LW_FLOAT32] = "f4", [LW_FLOAT64] = "f8",
};

typedef struct layout {
    bool big_endian;
    bool column_major;
} layout;

bool lw_npy_recognise(lw_bytes file) {
    return file.size >= MAGIC_LENGTH && memcmp(file.data, magic, MAGIC_LENGTH) == 0;
}

/* Where the key's value starts, or an empty string. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    const char *colon = found != NULL ? strchr(found, ':') : NULL;
    return colon != NULL ? colon + 1 + strspn(colon + 1, " ") : "";
}

static lw_status parse_type(const char *header, lw_dtype *dtype, layout *stored, lw_error *error) {
    const char *code = value_of(header, "descr");
    code += strspn(code, "'\"");
    int length = (int)strcspn(code, "'\"");
    stored->big_endian = code[0] == '>';
    const char *plain = code + strspn(code, "<>|=");
    if (plain[0] == 'O') {
        return LW_FAIL(
            error, LW_ERROR_UNSUPPORTED,
            "it holds pickled Python objects, which are never loaded; save plain arrays");
    }
    /* numpy saves the types that it lacks as plain bytes, and only bfloat16 has two. */
    if (code + length == plain + 2 && strncmp(plain, "V2", 2) == 0) {
        *dtype = LW_BFLOAT16;
        return LW_OK;
    }
    for (int candidate = 0; candidate < LW_DTYPE_COUNT; candidate++) {
        if (codes[candidate] != NULL && code + length == plain + 2 &&
            strncmp(plain, codes[candidate], 2) == 0) {
            *dtype = (lw_dtype)candidate;
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                   "its type \"%.*s\" is not a real number type that numpy has built in", length,
                   code);
}

static lw_status parse_header(const char *header, lw_array *array, layout *stored,
                              lw_error *error) {
    LW_TRY(parse_type(header, &array->dtype, stored, error));
    stored->column_major = value_of(header, "fortran_order")[0] == 'T';
    const char *next = value_of(header, "shape");
    bool valid = next[0] == '(';
    /* Python 2 wrote an L after each size. */
    for (next += strspn(next, "( "); valid && *next != ')'; next += strspn(next, "L, ")) {
        char *end = NULL;
        int64_t dim = strtoll(next, &end, 10);
        valid = end != next && array->shape.rank < LW_MAX_RANK;
        if (valid) {
            array->shape.dims[array->shape.rank++] = dim;
        }
        next = end;
    }
    if (!valid || lw_shape_count(&array->shape) < 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "its shape is damaged, or has more than %d axes",
                       LW_MAX_RANK);
    }
    return LW_OK;
}

static void reorder(const uint8_t *source, layout stored, lw_array *array) {
    const lw_shape *shape = &array->shape;
    size_t width = (size_t)lw_dtype_describe(array->dtype)->bits / 8;
    uint8_t *target = array->data;
    size_t count = lw_array_count(array);
    for (size_t index = 0; index < count; index++) {
        size_t position = stored.column_major ? 0 : index;
        size_t rest = index;
        for (int axis = shape->rank - 1; stored.column_major && axis >= 0; axis--) {
            position = position * (size_t)shape->dims[axis] + rest % (size_t)shape->dims[axis];
            rest /= (size_t)shape->dims[axis];
        }
        for (size_t byte = 0; byte < width; byte++) {
            *target++ = source[position * width + (stored.big_endian ? width - 1 - byte : byte)];
        }
    }
}

lw_status lw_npy_decode(lw_bytes file, lw_array *array, lw_error *error) {
    *array = (lw_array){0};
    if (!lw_npy_recognise(file)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it is not a numpy array");
    }
    size_t length_size = file.size > MAGIC_LENGTH && file.data[MAGIC_LENGTH] == 1 ? 2 : 4;
    size_t start = MAGIC_LENGTH + 2 + length_size;
    uint32_t length = 0;
    if (file.size >= start) {
        memcpy(&length, file.data + start - length_size, length_size);
    }
    if (file.size < start + length) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it is truncated inside its header");
    }
    char *header = strndup((const char *)file.data + start, length);
    layout stored = {0};
    lw_status status =
        header != NULL ? parse_header(header, array, &stored, error) : LW_NO_MEMORY(error);
    free(header);
    LW_TRY(status);
    lw_bytes elements = {file.data + start + length, file.size - start - length};
    if (elements.size < lw_array_bytes(array)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it is truncated: it has %zu of its %zu bytes",
                       elements.size, lw_array_bytes(array));
    }
    LW_TRY(lw_array_allocate(array, error));
    if (stored.big_endian || stored.column_major) {
        reorder(elements.data, stored, array);
    } else {
        memcpy(array->data, elements.data, lw_array_bytes(array));
    }
    return LW_OK;
}

lw_dtype lw_dtype_for_numpy(lw_dtype dtype) {
    const lw_dtype_info *type = lw_dtype_describe(dtype);
    if (!lw_dtype_is_numeric(dtype) || codes[dtype] != NULL) {
        return dtype;
    }
    if (type->is_float) {
        return LW_FLOAT32;
    }
    return type->is_signed ? LW_INT8 : LW_UINT8;
}

void lw_npy_header(lw_text *header, lw_dtype dtype, const lw_shape *shape) {
    lw_text_clear(header);
    lw_text_append(header, magic);
    lw_text_append_bytes(header, "\1\0\0", 4);
    size_t start = header->length;
    lw_text_format(header, "{'descr': '<%s', 'fortran_order': False, 'shape': (", codes[dtype]);
    for (int axis = 0; axis < shape->rank; axis++) {
        lw_text_format(header, "%" PRId64 ", ", shape->dims[axis]);
    }
    lw_text_append(header, "), }");
    lw_text_format(header, "%*s\n", (int)(ALIGNMENT - 1 - header->length % ALIGNMENT), "");
    if (!header->failed) {
        uint16_t length = (uint16_t)(header->length - start);
        memcpy(header->data + start - sizeof length, &length, sizeof length);
    }
}

void lw_npz_key(lw_text *key, const char *tensor) {
    lw_text_printable(key, tensor);
    for (char *dots = key->data; dots != NULL && (dots = strstr(dots, "../")) != NULL; dots++) {
        if (dots == key->data || dots[-1] == '/') {
            dots[0] = dots[1] = '_';
        }
    }
}
