/* Tensors: their names, what the file states of them, and the data of weights. */
#include "formats/tflite/reader.h"

#include <xxhash.h>

enum {
    QUANTISATION_SCALES = 2,
    QUANTISATION_ZERO_POINTS = 3,
    QUANTISATION_DETAILS_TYPE = 4,
    QUANTISATION_AXIS = 6,
    BUFFER_DATA = 0,
    BUFFER_OFFSET = 1,
    BUFFER_SIZE = 2,
    LARGEST_EXPANDED = 1 << 30, /* Bytes. */
};

const char *tflite_take_name(tflite_reader *reader, const char *wanted) {
    const char *name = wanted;
    while (name != NULL && lw_map_get(&reader->names, name) != NULL) {
        name = lw_arena_format(&reader->arena, "%s_%zu", name, reader->names.count);
    }
    return name != NULL && lw_map_put(&reader->names, name, reader, reader->error) == LW_OK ? name
                                                                                            : NULL;
}

/* Floats often carry parameters from training, which mean nothing at run time. */
static lw_status read_quantisation(lw_fb_table table, lw_arena *scratch, lw_tensor_spec *spec,
                                   lw_error *error) {
    lw_array scales = lw_fb_array(table, QUANTISATION_SCALES, LW_FLOAT32);
    lw_array zeros = lw_fb_array(table, QUANTISATION_ZERO_POINTS, LW_INT64);
    size_t count = lw_array_count(&scales);
    size_t zero_count = lw_array_count(&zeros);
    if (count == 0 || !lw_dtype_is_integer(spec->dtype) || spec->dtype == LW_BOOL ||
        (count == 1 && lw_array_get(&scales, 0) == 0)) {
        return LW_OK;
    }
    if (zero_count > 1 && zero_count != count) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "tensor \"%s\" has %zu scales and %zu zero points",
                       spec->name, count, zero_count);
    }
    double *scale_values = lw_arena_alloc(scratch, count, sizeof *scale_values);
    int64_t *zero_values = lw_arena_alloc(scratch, count, sizeof *zero_values);
    if (scale_values == NULL || zero_values == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_array_read(&scales, 0, count, scale_values);
    for (size_t i = 0; zero_count > 0 && i < count; i++) {
        zero_values[i] = lw_array_get_int(&zeros, i % zero_count);
    }
    /* Old converters gave a bias the axis of its weights. */
    int axis = count > 1 && spec->shape.rank > 1
                   ? (int)lw_fb_int(table, QUANTISATION_AXIS, LW_INT32, 0)
                   : 0;
    spec->quantisation = (lw_quantisation){{scale_values, count}, {zero_values, count}, axis};
    return LW_OK;
}

static lw_status describe(const tflite_scope *scope, size_t index, bool is_weight,
                          lw_arena *scratch, lw_tensor_spec *spec) {
    lw_fb_table table = lw_fb_child_at(scope->graph, GRAPH_TENSORS, index);
    lw_array dims = lw_fb_array(table, TENSOR_SHAPE, LW_INT32);
    lw_array signature = lw_fb_array(table, TENSOR_SIGNATURE, LW_INT32);
    dims = !is_weight && lw_array_count(&signature) > 0 ? signature : dims;
    *spec = (lw_tensor_spec){
        .name = scope->slots[index].name,
        .dtype = tflite_dtype(lw_fb_int(table, TENSOR_TYPE, LW_INT8, 0)),
    };
    if (lw_array_count(&dims) > LW_MAX_RANK) {
        return LW_FAIL(scope->reader->error, LW_ERROR_LIMIT,
                       "tensor \"%s\" has rank %zu; the limit is %d", spec->name,
                       lw_array_count(&dims), LW_MAX_RANK);
    }
    spec->shape.rank = (int)lw_array_count(&dims);
    for (int axis = 0; axis < spec->shape.rank; axis++) {
        int64_t size = lw_array_get_int(&dims, (size_t)axis);
        spec->shape.dims[axis] = size >= 0 ? size : LW_DIM_UNKNOWN;
    }
    return read_quantisation(lw_fb_child(table, TENSOR_QUANTISATION), scratch, spec,
                             scope->reader->error);
}

lw_status tflite_describe(const tflite_scope *scope, size_t index, lw_arena *scratch,
                          lw_tensor_spec *spec) {
    return describe(scope, index, false, scratch, spec);
}

lw_status tflite_buffer(const tflite_reader *reader, size_t index, lw_bytes *bytes) {
    *bytes = (lw_bytes){0};
    if (index == 0 && lw_fb_count(reader->model, MODEL_BUFFERS) == 0) {
        return LW_OK;
    }
    lw_fb_table buffer = lw_fb_child_at(reader->model, MODEL_BUFFERS, index);
    uint64_t offset = (uint64_t)lw_fb_int(buffer, BUFFER_OFFSET, LW_UINT64, 0);
    uint64_t size = (uint64_t)lw_fb_int(buffer, BUFFER_SIZE, LW_UINT64, 0);
    lw_bytes file = reader->file.bytes;
    if (offset <= 1) {
        *bytes = lw_fb_bytes(buffer, BUFFER_DATA);
    } else if (offset <= file.size && size <= file.size - offset) {
        *bytes = (lw_bytes){file.data + offset, size};
    } else {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the file is cut short: buffer %zu lies past its end", index);
    }
    return tflite_status(reader);
}

/* Gives the weight data of its own, all of which stands for 0. */
static lw_status fill_with_zeros(lw_tensor_spec *spec, lw_arena *scratch, lw_array *array,
                                 lw_error *error) {
    *array = (lw_array){spec->dtype, spec->shape, NULL};
    if (lw_array_bytes(array) > LARGEST_EXPANDED) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "tensor \"%s\" would expand to more than 1 GiB",
                       spec->name);
    }
    array->data = lw_arena_alloc(scratch, lw_array_bytes(array), 1);
    spec->data = array->data;
    return array->data != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static const char *why_missing(lw_fb_table table, const lw_tensor_spec *spec) {
    if (!lw_dtype_is_numeric(spec->dtype)) {
        return "its elements are not real numbers";
    }
    if (lw_fb_int(table, TENSOR_EXTERNAL_BUFFER, LW_UINT32, 0) != 0) {
        return "it is kept in another file, which Layerwalk does not read";
    }
    if (lw_fb_int(lw_fb_child(table, TENSOR_QUANTISATION), QUANTISATION_DETAILS_TYPE, LW_UINT8,
                  0) != 0) {
        return "it is quantised by blocks or in a custom way, which Layerwalk does not read";
    }
    return lw_shape_count(&spec->shape) < 0 ? "its shape is not known" : NULL;
}

static lw_status find_data(const tflite_reader *reader, lw_fb_table table, lw_arena *scratch,
                           lw_tensor_spec *spec) {
    lw_bytes bytes = {0};
    LW_TRY(tflite_buffer(reader, (size_t)lw_fb_int(table, TENSOR_BUFFER, LW_UINT32, 0), &bytes));
    lw_array array = {spec->dtype, spec->shape, NULL};
    if (lw_fb_has(table, TENSOR_SPARSITY)) {
        LW_TRY(fill_with_zeros(spec, scratch, &array, reader->error));
        lw_status status =
            tflite_expand(lw_fb_child(table, TENSOR_SPARSITY), bytes, &array, reader->error);
        if (status != LW_OK) {
            lw_error_prefix(reader->error, "tensor \"%s\"", spec->name);
        }
        return status;
    }
    if (bytes.size == 0 && lw_fb_bool(table, TENSOR_IS_VARIABLE, false)) {
        LW_TRY(fill_with_zeros(spec, scratch, &array, reader->error));
        for (size_t i = 0; spec->quantisation.scales.count == 1 && i < lw_array_count(&array);
             i++) {
            lw_array_set_int(&array, i, spec->quantisation.zero_points.values[0]);
        }
    } else if (bytes.size == 0 && lw_array_bytes(&array) > 0) {
        spec->missing = "the file holds no data for it";
        spec->fingerprint = LW_FINGERPRINT_STRIPPED;
    } else if (bytes.size < lw_array_bytes(&array)) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the file is damaged: tensor \"%s\" needs %zu bytes and has %zu", spec->name,
                       lw_array_bytes(&array), bytes.size);
    } else {
        spec->data = bytes.data;
        spec->borrow = true;
    }
    return LW_OK;
}

static lw_status hash_buffer(const tflite_reader *reader, lw_fb_table tensor, uint64_t *hash) {
    lw_bytes bytes = {0};
    LW_TRY(tflite_buffer(reader, (size_t)lw_fb_int(tensor, TENSOR_BUFFER, LW_UINT32, 0), &bytes));
    *hash = XXH3_64bits_withSeed(bytes.data, bytes.size, *hash);
    return LW_OK;
}

/* Codes that are quantised by blocks have their scales and zero points in two other tensors. */
static lw_status take_fingerprint(const tflite_scope *scope, lw_fb_table table, uint64_t *hash) {
    enum {
        BY_BLOCKS = 2,
        BLOCK_SIZE = 2
    };
    lw_fb_table codes = lw_fb_child(table, TENSOR_QUANTISATION);
    int64_t type = lw_fb_int(codes, QUANTISATION_DETAILS_TYPE, LW_UINT8, 0);
    if (lw_fb_int(table, TENSOR_EXTERNAL_BUFFER, LW_UINT32, 0) != 0 ||
        (type != 0 && type != BY_BLOCKS)) {
        return LW_OK;
    }
    lw_fb_table blocks = lw_fb_child(codes, QUANTISATION_DETAILS_TYPE + 1);
    *hash = (uint64_t)lw_fb_int(blocks, BLOCK_SIZE, LW_INT32, 0);
    for (unsigned field = 0; type == BY_BLOCKS && field < BLOCK_SIZE; field++) {
        size_t index = (size_t)lw_fb_int(blocks, field, LW_INT32, 0);
        if (index < lw_fb_count(scope->graph, GRAPH_TENSORS)) {
            LW_TRY(hash_buffer(scope->reader, lw_fb_child_at(scope->graph, GRAPH_TENSORS, index),
                               hash));
        }
    }
    return hash_buffer(scope->reader, table, hash);
}

lw_status tflite_define(const tflite_scope *scope, size_t index, lw_arena *scratch) {
    if (scope->slots[index].is_defined) {
        return LW_OK;
    }
    scope->slots[index].is_defined = true;
    lw_fb_table table = lw_fb_child_at(scope->graph, GRAPH_TENSORS, index);
    lw_tensor_spec spec;
    LW_TRY(describe(scope, index, true, scratch, &spec));
    spec.missing = why_missing(table, &spec);
    LW_TRY(spec.missing == NULL ? find_data(scope->reader, table, scratch, &spec)
                                : take_fingerprint(scope, table, &spec.fingerprint));
    return lw_builder_add_constant(scope->reader->builder, &spec, scope->reader->error);
}
