/* A file is the length of a header, the header as JSON, and the elements of all arrays. */
#include "trace/safetensors.h"

#include <jansson.h>
#include <string.h>

static const char *const codes[LW_DTYPE_COUNT] = {
    [LW_BOOL] = "BOOL",
    [LW_INT8] = "I8",
    [LW_UINT8] = "U8",
    [LW_INT16] = "I16",
    [LW_UINT16] = "U16",
    [LW_INT32] = "I32",
    [LW_UINT32] = "U32",
    [LW_INT64] = "I64",
    [LW_UINT64] = "U64",
    [LW_FLOAT16] = "F16",
    [LW_FLOAT32] = "F32",
    [LW_FLOAT64] = "F64",
    [LW_BFLOAT16] = "BF16",
    [LW_FLOAT8_E4M3FN] = "F8_E4M3",
    [LW_FLOAT8_E5M2] = "F8_E5M2",
};

static lw_dtype type_of(const char *code) {
    for (int dtype = 0; dtype < LW_DTYPE_COUNT; dtype++) {
        if (codes[dtype] != NULL && strcmp(codes[dtype], code) == 0) {
            return (lw_dtype)dtype;
        }
    }
    return LW_DTYPE_UNKNOWN;
}

static bool read_shape(const json_t *dims, lw_shape *shape) {
    if (!json_is_array(dims) || json_array_size(dims) > LW_MAX_RANK) {
        return false;
    }
    shape->rank = (int)json_array_size(dims);
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *dim = json_array_get(dims, (size_t)axis);
        shape->dims[axis] = json_is_integer(dim) ? json_integer_value(dim) : LW_DIM_UNKNOWN;
    }
    return lw_shape_count(shape) >= 0;
}

static lw_status describe(json_t *description, lw_bytes elements, lw_array *array,
                          lw_error *error) {
    const char *code = NULL;
    json_t *dims = NULL;
    json_int_t start = 0;
    json_int_t end = 0;
    if (json_unpack(description, "{s:s, s:o, s:[II]}", "dtype", &code, "shape", &dims,
                    "data_offsets", &start, &end) != 0 ||
        !read_shape(dims, &array->shape)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "its description is damaged");
    }
    array->dtype = type_of(code);
    if (array->dtype == LW_DTYPE_UNKNOWN) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED, "its type \"%s\" is not read", code);
    }
    if (start < 0 || end < start || (size_t)end > elements.size ||
        (size_t)(end - start) != lw_array_bytes(array)) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "it is truncated or damaged");
    }
    array->data = (void *)(elements.data + start);
    return LW_OK;
}

static lw_status add_arrays(lw_bundle *bundle, json_t *header, lw_bytes elements, lw_error *error) {
    for (void *at = json_object_iter(header); at != NULL; at = json_object_iter_next(header, at)) {
        const char *name = lw_arena_string(&bundle->arena, json_object_iter_key(at));
        if (name == NULL) {
            return LW_NO_MEMORY(error);
        }
        if (strcmp(name, "__metadata__") == 0) {
            continue;
        }
        lw_bundle_entry entry = {.name = name, .stem = name};
        lw_status status = describe(json_object_iter_value(at), elements, &entry.mapped, error);
        if (status != LW_OK) {
            lw_error_prefix(error, "array \"%s\"", name);
            return status;
        }
        LW_TRY(lw_list_push(&bundle->entries, &entry, sizeof entry, error));
    }
    return LW_OK;
}

static lw_status read_header(lw_bundle *bundle, lw_error *error) {
    LW_TRY(lw_file_map(bundle->path, &bundle->file, error));
    lw_bytes file = bundle->file;
    uint64_t length = 0;
    if (file.size >= sizeof length) {
        memcpy(&length, file.data, sizeof length);
    }
    json_t *header = NULL;
    if (length > 0 && length <= file.size - sizeof length) {
        header = json_loadb((const char *)file.data + sizeof length, length, 0, NULL);
    }
    size_t start = sizeof length + length;
    lw_status status =
        json_is_object(header)
            ? add_arrays(bundle, header, (lw_bytes){file.data + start, file.size - start}, error)
            : LW_FAIL(error, LW_ERROR_FORMAT, "its header is truncated or damaged");
    json_decref(header);
    return status;
}

lw_status lw_safetensors_list(lw_bundle *bundle, lw_error *error) {
    lw_status status = read_header(bundle, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", bundle->path);
    }
    return status;
}
