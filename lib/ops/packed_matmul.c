/* The product of floats and weights that are packed as codes of a few bits. */
#include "base/simd.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    INPUT,
    WEIGHTS,
    SCALES,
    ZERO_POINTS,
    BLOCK_OF_FEATURE,
    BIAS,
};

static lw_dtype code_type(const lw_packed_matmul_descriptor *fields) {
    if (fields->bits == 2) {
        return LW_UINT2;
    }
    return fields->bits == 4 ? LW_UINT4 : LW_UINT8;
}

static int64_t block_count(const lw_packed_matmul_descriptor *fields) {
    return (fields->features + fields->block_size - 1) / fields->block_size;
}

/* The zero points of one output fill whole bytes, if they are packed. */
static int64_t zero_bytes(const lw_packed_matmul_descriptor *fields) {
    return (block_count(fields) * fields->bits + 7) / 8;
}

static lw_status check_weights(lw_call *call, const lw_packed_matmul_descriptor *fields) {
    const lw_array *const *inputs = call->inputs;
    LW_TRY(lw_require_range(call, "features", LW_INTS(fields->features), 1));
    LW_TRY(lw_require_range(call, "outputs", LW_INTS(fields->outputs), 1));
    LW_TRY(lw_require_range(call, "block_size", LW_INTS(fields->block_size), 1));
    if ((fields->bits != 2 && fields->bits != 4 && fields->bits != 8) ||
        fields->block_size * fields->bits % 8 != 0) {
        return LW_REJECT(call, "bits is %" PRId64 "; it must be 2, 4 or 8, and a block whole bytes",
                         fields->bits);
    }
    LW_TRY(lw_require_like(call, "weights", inputs[WEIGHTS], &(lw_array){.dtype = LW_UINT8}));
    int64_t blocks = fields->outputs * block_count(fields);
    LW_TRY(lw_require_count(call, "weights", inputs[WEIGHTS],
                            blocks * (fields->block_size * fields->bits / 8)));
    LW_TRY(lw_require_count(call, "scales", inputs[SCALES], blocks));
    const lw_array *zeros = inputs[ZERO_POINTS];
    if (zeros != NULL && zeros->dtype == LW_UINT8) {
        LW_TRY(lw_require_count(call, "zero_points", zeros, fields->outputs * zero_bytes(fields)));
    } else if (zeros != NULL && zeros->dtype != LW_DTYPE_UNKNOWN) {
        LW_TRY(lw_require_float(call, "zero_points", zeros));
        LW_TRY(lw_require_count(call, "zero_points", zeros, blocks));
    }
    return lw_require_count(call, "block_indices", inputs[BLOCK_OF_FEATURE], fields->features);
}

static lw_status infer_packed_matmul(lw_call *call) {
    lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    const lw_array *zeros = call->inputs[ZERO_POINTS];
    /* Integer kernels exist only for whole blocks of 4 or 8 bits, with integer zero points. */
    if (fields->bits == 2 || call->inputs[BLOCK_OF_FEATURE] != NULL ||
        (zeros != NULL && lw_dtype_is_float(zeros->dtype))) {
        fields->quantise_input = false;
    }
    LW_TRY(lw_require_float(call, "input", call->inputs[INPUT]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[INPUT], 1, LW_MAX_RANK));
    LW_TRY(check_weights(call, fields));
    LW_TRY(lw_require_shape(call, "bias", call->inputs[BIAS], LW_SHAPE(fields->outputs)));
    LW_TRY(lw_infer_same(call));
    lw_shape *shape = &call->outputs[0].shape;
    if (shape->rank > 0) {
        int64_t *last = &shape->dims[shape->rank - 1];
        LW_TRY(lw_merge_dim(call, "the input's size and features", last, fields->features));
        *last = fields->outputs;
    }
    return LW_OK;
}

static void read_zero_points(const lw_call *call, size_t output, double *zeros) {
    const lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    const lw_array *given = call->inputs[ZERO_POINTS];
    size_t blocks = (size_t)block_count(fields);
    if (given == NULL) {
        for (size_t i = 0; i < blocks; i++) {
            zeros[i] = (double)(1 << (fields->bits - 1));
        }
    } else if (given->dtype == LW_UINT8) {
        lw_array packed = {.dtype = code_type(fields), .data = given->data};
        lw_array_read(&packed, output * (size_t)(zero_bytes(fields) * 8 / fields->bits), blocks,
                      zeros);
    } else {
        lw_array_read(given, output * blocks, blocks, zeros);
    }
}

static lw_status find_blocks(lw_call *call, int64_t *block_of) {
    const lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    const lw_array *given = call->inputs[BLOCK_OF_FEATURE];
    for (int64_t i = 0; i < fields->features; i++) {
        block_of[i] = lw_array_get_int(given, (size_t)i);
        if (block_of[i] < 0 || block_of[i] >= block_count(fields)) {
            return LW_REJECT(call, "there is no block %" PRId64, block_of[i]);
        }
    }
    return LW_OK;
}

LW_VECTORISED
static void widen_codes(const uint8_t *restrict bytes, size_t count, int64_t bits,
                        float *restrict codes) {
    for (size_t i = 0; bits == 8 && i < count; i++) {
        codes[i] = bytes[i];
    }
    for (size_t i = 0; bits == 4 && i < count; i++) {
        codes[2 * i] = (float)(bytes[i] & 15);
        codes[2 * i + 1] = (float)(bytes[i] >> 4);
    }
    for (size_t i = 0; bits == 2 && i < 4 * count; i++) {
        codes[i] = (float)(bytes[i / 4] >> (i % 4 * 2) & 3);
    }
}

/* Some outputs' weights, few enough to stay in the processor's cache until they are multiplied. */
typedef struct tile {
    size_t first;
    lw_array weights; /* A row for each output. */
    float *codes;     /* Of one row, with the padding of its last block. */
    double *scales;
    double *zeros;
    int64_t *block_of; /* For each feature; NULL if blocks follow one another. */
} tile;

LW_VECTORISED
static void scale_row(const tile *self, size_t features, size_t block_size, float *restrict row) {
    const float *restrict codes = self->codes;
    for (size_t i = 0; self->block_of != NULL && i < features; i++) {
        int64_t block = self->block_of[i];
        row[i] = (codes[i] - (float)self->zeros[block]) * (float)self->scales[block];
    }
    for (size_t block = 0; self->block_of == NULL && block * block_size < features; block++) {
        float zero = (float)self->zeros[block];
        float scale = (float)self->scales[block];
        size_t end = lw_smaller((block + 1) * block_size, features);
        for (size_t i = block * block_size; i < end; i++) {
            row[i] = (codes[i] - zero) * scale;
        }
    }
}

static void unpack(const lw_call *call, const tile *self) {
    const lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    size_t features = (size_t)fields->features;
    size_t blocks = (size_t)block_count(fields);
    size_t bytes = blocks * (size_t)(fields->block_size * fields->bits / 8);
    for (size_t row = 0; row < (size_t)self->weights.shape.dims[0]; row++) {
        size_t output = self->first + row;
        widen_codes((const uint8_t *)call->inputs[WEIGHTS]->data + output * bytes, bytes,
                    fields->bits, self->codes);
        lw_array_read(call->inputs[SCALES], output * blocks, blocks, self->scales);
        read_zero_points(call, output, self->zeros);
        scale_row(self, features, (size_t)fields->block_size,
                  (float *)self->weights.data + row * features);
    }
}

static lw_status open_tile(lw_call *call, size_t height, tile *self) {
    const lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    size_t blocks = (size_t)block_count(fields);
    *self = (tile){.weights = {LW_FLOAT32, LW_SHAPE((int64_t)height, fields->features), NULL}};
    LW_TRY(lw_scratch_array(call, &self->weights));
    LW_SCRATCH(call, self->codes, blocks * (size_t)fields->block_size);
    LW_SCRATCH(call, self->scales, blocks);
    LW_SCRATCH(call, self->zeros, blocks);
    if (call->inputs[BLOCK_OF_FEATURE] == NULL) {
        return LW_OK;
    }
    LW_SCRATCH(call, self->block_of, (size_t)fields->features);
    return find_blocks(call, self->block_of);
}

static void round_block(float *values, size_t count) {
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmaxf(largest, fabsf(values[i]));
    }
    for (size_t i = 0; largest > 0 && i < count; i++) {
        values[i] = nearbyintf(values[i] * (INT8_MAX / largest)) * (largest / INT8_MAX);
    }
}

static lw_status quantise_input(lw_call *call, lw_array *input) {
    const lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    size_t features = (size_t)fields->features;
    size_t block = (size_t)fields->block_size;
    LW_TRY(lw_working_copy(call, call->inputs[INPUT], LW_FLOAT32, input));
    for (size_t row = 0; row < lw_array_count(input); row += features) {
        for (size_t i = 0; i < features; i += block) {
            round_block((float *)input->data + row + i, lw_smaller(block, features - i));
        }
    }
    return LW_OK;
}

static lw_status multiply_by_tiles(lw_call *call, const lw_array *input, lw_array *sums) {
    const size_t tile_elements = (size_t)1 << 16;
    const lw_packed_matmul_descriptor *fields = &call->descriptor.as.packed_matmul;
    size_t outputs = (size_t)fields->outputs;
    size_t rows = lw_array_count(sums) / outputs;
    /* Each product goes over the whole input, so a long one gets tiles as large as itself. */
    size_t height = tile_elements / (size_t)fields->features;
    height = lw_smaller(height > rows ? height : rows, outputs);
    tile self;
    LW_TRY(open_tile(call, height, &self));
    lw_array part = {sums->dtype, sums->shape, NULL};
    int64_t *width = &part.shape.dims[part.shape.rank - 1];
    *width = (int64_t)height;
    LW_TRY(lw_scratch_array(call, &part));
    lw_descriptor matmul = lw_descriptor_default(LW_KIND_MATMUL);
    matmul.as.matmul.transpose_b = true;
    for (; self.first < outputs; self.first += height) {
        size_t count = lw_smaller(height, outputs - self.first);
        self.weights.shape.dims[0] = *width = (int64_t)count;
        unpack(call, &self);
        lw_arena scratch = {0};
        lw_call inner = *call;
        inner.scratch = &scratch;
        lw_status status = lw_nested_run(&inner, matmul, LW_OPERANDS(input, &self.weights), &part);
        lw_arena_free(&scratch);
        LW_TRY(status);
        for (size_t row = 0; row < rows; row++) {
            lw_array_copy(sums, row * outputs + self.first, &part, row * count, count);
        }
    }
    return LW_OK;
}

static lw_status run_packed_matmul(lw_call *call) {
    lw_array input = *call->inputs[INPUT];
    LW_TRY(call->descriptor.as.packed_matmul.quantise_input ? quantise_input(call, &input) : LW_OK);
    lw_array sums = {input.dtype, call->outputs[0].shape, NULL};
    LW_TRY(lw_scratch_array(call, &sums));
    LW_TRY(multiply_by_tiles(call, &input, &sums));
    LW_TRY(lw_apply(call, &sums, LW_ARITHMETIC_ADD, call->inputs[BIAS]));
    lw_array_copy(&call->outputs[0], 0, &sums, 0, lw_array_count(&sums));
    return LW_OK;
}

const lw_op lw_op_packed_matmul = {infer_packed_matmul, run_packed_matmul, 0};
