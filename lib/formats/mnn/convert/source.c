/* Operators that stand for the model's inputs and weights, and become no layer. */
#include "formats/mnn/convert/tables.h"

#include <xxhash.h>

static lw_shape read_shape(mnn_op *op, unsigned field) {
    lw_ints dims = mnn_ints(op, op->parameters, field);
    lw_shape shape = {0};
    if (dims.count > LW_MAX_RANK) {
        lw_draft_try(&op->draft, LW_FAIL(op->draft.error, LW_ERROR_LIMIT,
                                         "\"%s\" has rank %zu; the limit is %d", op->draft.name,
                                         dims.count, LW_MAX_RANK));
        return shape;
    }
    for (; (size_t)shape.rank < dims.count; shape.rank++) {
        int64_t size = dims.values[shape.rank];
        shape.dims[shape.rank] = size >= 0 ? size : LW_DIM_UNKNOWN;
    }
    return shape;
}

static void convert_input(mnn_op *op) {
    enum {
        DIMS,
        DTYPE,
        ORDER
    };
    lw_tensor_spec spec = {.dtype = mnn_dtype(mnn_int(op, DTYPE, 1)),
                           .shape = read_shape(op, DIMS)};
    if (mnn_expect(op, 0, 0)) {
        spec.name = op->draft.outputs.values[0];
        op->order = (mnn_order)lw_fb_int(op->parameters, ORDER, LW_UINT8, MNN_PACKED);
        op->has_no_layer = true;
        lw_draft_try(&op->draft, lw_builder_add_input(op->draft.builder, &spec, op->draft.error));
    }
}

static mnn_stored find_elements(mnn_op *op) {
    enum {
        DTYPE = 2,
        BYTES,
        SIGNED_BYTES,
        INTS,
        LONGS,
        FLOATS,
        EXTERNAL = 9
    };
    enum {
        TYPE_LONG = 9,
        TYPE_HALF = 19
    };
    lw_ints external = mnn_external(op, EXTERNAL);
    int64_t type = mnn_int(op, DTYPE, 1);
    lw_dtype dtype = mnn_dtype(type);
    if (!lw_dtype_is_numeric(dtype)) {
        return (mnn_stored){.array.dtype = dtype, .missing = "its elements are not real numbers"};
    }
    if (type == TYPE_LONG && lw_fb_has(op->parameters, LONGS)) {
        return mnn_convert(op, mnn_find(op, op->parameters, LONGS, LW_INT64, external, 0), dtype);
    }
    if (type != TYPE_HALF && (dtype == LW_FLOAT32 || dtype == LW_INT32)) {
        return mnn_find(op, op->parameters, dtype == LW_INT32 ? INTS : FLOATS, dtype, external, 0);
    }
    mnn_stored bytes = mnn_find(op, op->parameters, dtype == LW_INT8 ? SIGNED_BYTES : BYTES,
                                LW_UINT8, external, 0);
    return mnn_convert(op, mnn_reread(bytes, type == TYPE_HALF ? LW_FLOAT16 : dtype), dtype);
}

/* From [channels / 4, batch, cells, 4], in which the last four are filled up with zeros. */
static mnn_stored unpack(mnn_op *op, mnn_stored packed, const lw_shape *shape) {
    int64_t count = lw_shape_count(shape);
    if (packed.array.data == NULL || shape->rank < 2 || count <= 0) {
        return packed;
    }
    size_t channels = (size_t)shape->dims[1];
    size_t fours = (channels + 3) / 4;
    size_t cells = (size_t)(count / shape->dims[0]) / channels;
    if (lw_array_count(&packed.array) != (size_t)count / channels * fours * 4) {
        return packed;
    }
    mnn_stored plain = mnn_make(op, packed.array.dtype, (size_t)count);
    for (size_t i = 0; i < lw_array_count(&plain.array); i++) {
        size_t channel = i / cells % channels;
        size_t four = channel / 4 * (size_t)shape->dims[0] + i / cells / channels;
        lw_array_copy(&plain.array, i, &packed.array, (four * cells + i % cells) * 4 + channel % 4,
                      1);
    }
    return plain;
}

static uint64_t hash_strings(const mnn_op *op) {
    enum {
        STRINGS = 8
    };
    uint64_t hash = XXH3_64bits("", 0);
    for (size_t i = 0; i < lw_fb_count(op->parameters, STRINGS); i++) {
        lw_bytes string = lw_fb_bytes_at(op->parameters, STRINGS, i);
        hash = XXH3_64bits_withSeed(string.data, string.size, hash);
    }
    return hash;
}

static void convert_constant(mnn_op *op) {
    enum {
        DIMS,
        ORDER
    };
    lw_shape shape = read_shape(op, DIMS);
    mnn_stored elements = find_elements(op);
    op->order = (mnn_order)mnn_byte(op, ORDER);
    lw_tensor_spec spec =
        mnn_weight(op, op->order == MNN_PACKED ? unpack(op, elements, &shape) : elements, shape);
    spec.fingerprint = spec.dtype == LW_STRING ? hash_strings(op) : spec.fingerprint;
    if (mnn_expect(op, 0, 0)) {
        spec.name = op->draft.outputs.values[0];
        op->has_no_layer = true;
        lw_draft_try(&op->draft,
                     lw_builder_add_constant(op->draft.builder, &spec, op->draft.error));
    }
}

static const mnn_converter rows[] = {
    {{"Input", LW_KIND_COUNT}, convert_input, 0},
    {{"Const", LW_KIND_COUNT}, convert_constant, 0},
    {{"TrainableParam", LW_KIND_COUNT}, convert_constant, 0},
};

const lw_operator_table mnn_source_table = LW_OPERATOR_TABLE(rows);
