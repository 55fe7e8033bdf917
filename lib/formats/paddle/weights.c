/* Paddle's weights: all in one file in the order of their names, or each in a file of its name. */
#include "base/protobuf.h"
#include "formats/paddle/reader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DESC_TYPE = 1,
    DESC_DIMS = 2,
};

lw_dtype lw_paddle_dtype_of(int64_t code) {
    static const lw_dtype dtypes[] = {
        [0] = LW_BOOL,           [1] = LW_INT16,        [2] = LW_INT32,      [3] = LW_INT64,
        [4] = LW_FLOAT16,        [5] = LW_FLOAT32,      [6] = LW_FLOAT64,    [20] = LW_UINT8,
        [21] = LW_INT8,          [22] = LW_BFLOAT16,    [23] = LW_COMPLEX64, [24] = LW_COMPLEX128,
        [32] = LW_FLOAT8_E4M3FN, [33] = LW_FLOAT8_E5M2, [36] = LW_UINT16,    [37] = LW_UINT32,
        [38] = LW_UINT64,
    };
    return (uint64_t)code < LW_COUNT(dtypes) ? dtypes[code] : LW_DTYPE_UNKNOWN;
}

lw_status lw_paddle_read_tensor_desc(lw_bytes message, lw_dtype *dtype, lw_shape *shape,
                                     lw_error *error) {
    uint64_t dims[LW_MAX_RANK];
    size_t rank = 0;
    LW_TRY(lw_pb_repeated(message, DESC_DIMS, LW_PB_VARINT, dims, LW_MAX_RANK, &rank, error));
    if (rank > LW_MAX_RANK) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "a tensor has rank %zu; the limit is %d", rank,
                       LW_MAX_RANK);
    }
    *shape = (lw_shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++) {
        shape->dims[axis] = dims[axis] > INT64_MAX ? LW_DIM_UNKNOWN : (int64_t)dims[axis];
    }
    lw_pb_cursor cursor = lw_pb_open(message);
    lw_pb_field type;
    bool has_type = lw_pb_find(&cursor, DESC_TYPE, &type);
    *dtype = has_type ? lw_paddle_dtype_of((int64_t)type.value) : LW_DTYPE_UNKNOWN;
    return LW_OK;
}

static lw_status take(lw_bytes *rest, uint64_t size, lw_bytes *taken, lw_error *error) {
    if (size > rest->size) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "the file is cut short, or is not this model's");
    }
    *taken = (lw_bytes){rest->data, size};
    *rest = size > 0 ? (lw_bytes){rest->data + size, rest->size - size} : *rest;
    return LW_OK;
}

static lw_status take_number(lw_bytes *rest, size_t size, uint64_t *number, lw_error *error) {
    lw_bytes bytes;
    LW_TRY(take(rest, size, &bytes, error));
    *number = 0;
    for (size_t i = 0; i < size; i++) {
        *number |= (uint64_t)bytes.data[i] << (8 * i);
    }
    return LW_OK;
}

/* A version, some levels of sequence offsets, another version, and a TensorDesc. */
static lw_status take_header(lw_bytes *rest, lw_array *stored, lw_error *error) {
    uint64_t version = 0;
    uint64_t levels = 0;
    uint64_t size = 0;
    lw_bytes bytes;
    LW_TRY(take_number(rest, 4, &version, error));
    if (version != 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the file is damaged, or holds no weights of an exported model");
    }
    LW_TRY(take_number(rest, 8, &levels, error));
    for (uint64_t i = 0; i < levels; i++) {
        LW_TRY(take_number(rest, 8, &size, error));
        LW_TRY(take(rest, size, &bytes, error));
    }
    LW_TRY(take_number(rest, 4, &version, error));
    LW_TRY(take_number(rest, 4, &size, error));
    LW_TRY(take(rest, size, &bytes, error));
    return lw_paddle_read_tensor_desc(bytes, &stored->dtype, &stored->shape, error);
}

static bool fits(const lw_array *stored, const lw_paddle_variable *weight) {
    int64_t count = lw_shape_count(&stored->shape);
    bool both_single = count == 1 && lw_shape_count(&weight->shape) == 1;
    bool is_open = lw_shape_count(&weight->shape) < 0;
    return count >= 0 && stored->dtype == weight->dtype &&
           (both_single || is_open || lw_shape_equal(&stored->shape, &weight->shape));
}

static lw_status add_stored(lw_paddle_reader *reader, lw_paddle_variable *weight, lw_bytes *rest) {
    lw_array stored = {0};
    lw_bytes data;
    LW_TRY(take_header(rest, &stored, reader->error));
    if (!fits(&stored, weight)) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the file has another type or shape for it, so it is not this model's");
    }
    LW_TRY(take(rest, lw_array_bytes(&stored), &data, reader->error));
    lw_tensor_spec spec = {.name = weight->name,
                           .dtype = stored.dtype,
                           .shape = stored.shape,
                           .data = data.data,
                           .borrow = true};
    return lw_builder_add_constant(reader->builder, &spec, reader->error);
}

/* NULL unless there is such a file in the model's own folder. */
static const char *own_file(lw_paddle_reader *reader, const char *name) {
    const char *model = reader->file->path;
    const char *slash = strrchr(model, '/');
    int folder = slash != NULL ? (int)(slash + 1 - model) : 0;
    const char *path = lw_arena_format(&reader->arena, "%.*s%s", folder, model, name);
    bool stays_inside = strchr(name, '/') == NULL && strspn(name, ".") < strlen(name);
    return stays_inside && path != NULL && access(path, F_OK) == 0 ? path : NULL;
}

static lw_status add_missing(lw_paddle_reader *reader, const lw_paddle_variable *weight,
                             const char *why) {
    lw_tensor_spec spec = {
        .name = weight->name, .dtype = weight->dtype, .shape = weight->shape, .missing = why};
    return lw_builder_add_constant(reader->builder, &spec, reader->error);
}

static lw_status add_separate(lw_paddle_reader *reader, lw_paddle_variable *weight,
                              const char *missing) {
    const char *path = own_file(reader, weight->name);
    if (path == NULL) {
        return add_missing(reader, weight, missing);
    }
    lw_bytes bytes;
    LW_TRY(lw_map_companion(reader->builder, path, &bytes, reader->error));
    return add_stored(reader, weight, &bytes);
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(lw_paddle_variable *const *)a)->name, (*(lw_paddle_variable *const *)b)->name);
}

lw_status lw_paddle_add_weights(lw_paddle_reader *reader) {
    lw_paddle_variable **weights = reader->weights.items;
    size_t count = reader->weights.count;
    if (count == 0) {
        return LW_OK;
    }
    qsort(weights, count, sizeof *weights, compare_names);
    lw_bytes rest;
    const char *missing = NULL;
    LW_TRY(lw_map_weights(reader->builder, reader->file,
                          LW_NAMES(".pdiparams", "__params__", "params"), &rest, &missing,
                          reader->error));
    for (size_t i = 0; missing != NULL && i < count; i++) {
        if (own_file(reader, weights[i]->name) != NULL) {
            missing = "the model's folder has no file of that name";
            break;
        }
    }
    for (size_t i = 0; i < count; i++) {
        weights[i]->tensor = weights[i]->name;
        if (i > 0 && compare_names(&weights[i - 1], &weights[i]) == 0) {
            continue; /* A JSON program may name one parameter several times. */
        }
        if (weights[i]->is_unsaved) {
            LW_TRY(add_missing(reader, weights[i], "Paddle does not save it"));
            continue;
        }
        lw_status status = missing != NULL ? add_separate(reader, weights[i], missing)
                                           : add_stored(reader, weights[i], &rest);
        if (status != LW_OK) {
            lw_error_prefix(reader->error, "weight \"%s\"", weights[i]->name);
            return status;
        }
    }
    if (rest.size > 0) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the weights file has %zu bytes too many, so it is not this model's",
                       rest.size);
    }
    return LW_OK;
}
