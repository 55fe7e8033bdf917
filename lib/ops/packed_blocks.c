/* GGUF's formats of weights. A block has a float16 scale or two, in the larger formats small scales
 * for its parts, and a code for each element. Each function here gives one element of a block. */
#include "ops/support/rule.h"

#include <math.h>

static float half_at(const uint8_t *bytes) {
    uint16_t bits = (uint16_t)(bytes[0] | bytes[1] << 8);
    return (float)lw_array_get(&(lw_array){.dtype = LW_FLOAT16, .data = &bits}, 0);
}

/* Codes lie in runs of `width` bytes: first the lowest bits of each byte, then the next higher. */
static int code_at(const uint8_t *bytes, size_t bits, size_t width, size_t index) {
    size_t in_run = width * 8 / bits;
    uint8_t byte = bytes[index / in_run * width + index % width];
    return byte >> (index % in_run / width * bits) & ((1 << bits) - 1);
}

static int five_bit_code(const uint8_t *bytes, size_t i) {
    return code_at(bytes + 4, 4, 16, i) | code_at(bytes, 1, 1, i) << 4;
}

static float uneven_level(int code) {
    static const int8_t levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
    return levels[code];
}

static float q4_0(const uint8_t *block, size_t i) {
    return half_at(block) * (float)(code_at(block + 2, 4, 16, i) - 8);
}

static float q4_1(const uint8_t *block, size_t i) {
    return half_at(block) * (float)code_at(block + 4, 4, 16, i) + half_at(block + 2);
}

static float q5_0(const uint8_t *block, size_t i) {
    return half_at(block) * (float)(five_bit_code(block + 2, i) - 16);
}

static float q5_1(const uint8_t *block, size_t i) {
    return half_at(block) * (float)five_bit_code(block + 4, i) + half_at(block + 2);
}

static float q8_0(const uint8_t *block, size_t i) {
    return half_at(block) * (float)(int8_t)block[2 + i];
}

static float q2_k(const uint8_t *block, size_t i) {
    float scale = half_at(block + 80) * (float)(block[i / 16] & 15);
    float offset = half_at(block + 82) * (float)(block[i / 16] >> 4);
    return scale * (float)code_at(block + 16, 2, 32, i) - offset;
}

static float q3_k(const uint8_t *block, size_t i) {
    int scale = code_at(block + 96, 4, 8, i / 16) | code_at(block + 104, 2, 4, i / 16) << 4;
    int code = code_at(block + 32, 2, 32, i) | code_at(block, 1, 32, i) << 2;
    return half_at(block + 108) * (float)(scale - 32) * (float)(code - 4);
}

/* Twelve bytes hold eight scales and eight offsets of six bits. The first four of each have a byte,
 * whose spare bits are the high ones of the last four. */
static float scale_in_eighths(const uint8_t *block, size_t i, int code) {
    size_t part = i / 32;
    float factors[2];
    for (size_t which = 0; which < 2; which++) {
        uint8_t own = block[4 + 4 * which + part % 4];
        int low = block[12 + part % 4] >> (4 * which) & 15;
        factors[which] =
            half_at(block + 2 * which) * (float)(part < 4 ? own & 63 : low | own >> 6 << 4);
    }
    return factors[0] * (float)code - factors[1];
}

static float q4_k(const uint8_t *block, size_t i) {
    return scale_in_eighths(block, i, code_at(block + 16, 4, 32, i));
}

static float q5_k(const uint8_t *block, size_t i) {
    return scale_in_eighths(block, i,
                            code_at(block + 48, 4, 32, i) | code_at(block + 16, 1, 32, i) << 4);
}

static float q6_k(const uint8_t *block, size_t i) {
    int code = code_at(block, 4, 64, i) | code_at(block + 128, 2, 32, i) << 4;
    return half_at(block + 208) * (float)(int8_t)block[192 + i / 16] * (float)(code - 32);
}

static float iq4_nl(const uint8_t *block, size_t i) {
    return half_at(block) * uneven_level(code_at(block + 2, 4, 16, i));
}

static float iq4_xs(const uint8_t *block, size_t i) {
    int scale = code_at(block + 4, 4, 1, i / 32) | code_at(block + 2, 2, 1, i / 32) << 4;
    return half_at(block) * (float)(scale - 32) * uneven_level(code_at(block + 8, 4, 16, i));
}

/* Four-bit floats, and a power of two. */
static float mxfp4(const uint8_t *block, size_t i) {
    uint8_t code = (uint8_t)code_at(block + 1, 4, 16, i);
    double value = lw_array_get(&(lw_array){.dtype = LW_FLOAT4_E2M1, .data = &code}, 0);
    return (float)ldexp(value, block[0] - 127);
}

static const struct format {
    int64_t elements;
    int64_t bytes;
    float (*element)(const uint8_t *block, size_t index);
} formats[] = {
    [LW_GGUF_Q4_0] = {32, 18, q4_0},     [LW_GGUF_Q4_1] = {32, 20, q4_1},
    [LW_GGUF_Q5_0] = {32, 22, q5_0},     [LW_GGUF_Q5_1] = {32, 24, q5_1},
    [LW_GGUF_Q8_0] = {32, 34, q8_0},     [LW_GGUF_Q2_K] = {256, 84, q2_k},
    [LW_GGUF_Q3_K] = {256, 110, q3_k},   [LW_GGUF_Q4_K] = {256, 144, q4_k},
    [LW_GGUF_Q5_K] = {256, 176, q5_k},   [LW_GGUF_Q6_K] = {256, 210, q6_k},
    [LW_GGUF_IQ4_NL] = {32, 18, iq4_nl}, [LW_GGUF_IQ4_XS] = {256, 136, iq4_xs},
    [LW_GGUF_MXFP4] = {32, 17, mxfp4},
};

static lw_status infer_dequantise_blocks(lw_call *call) {
    const lw_dequantise_blocks_descriptor *fields = &call->descriptor.as.dequantise_blocks;
    const struct format *format = &formats[fields->format];
    lw_array *result = &call->outputs[0];
    result->dtype = fields->dtype;
    LW_TRY(lw_require_float(call, "dtype", result));
    LW_TRY(lw_require_like(call, "input", call->inputs[0], &(lw_array){.dtype = LW_UINT8}));
    LW_TRY(lw_require_range(call, "shape", fields->shape, 0));
    LW_TRY(lw_shape_from_list(call, "shape", fields->shape, &result->shape));
    LW_TRY(lw_require_rank(call, "shape", result, 1, LW_MAX_RANK));
    lw_shape bytes = result->shape;
    LW_TRY(lw_divide_dim(call, "the last axis", &bytes.dims[bytes.rank - 1], format->elements));
    int64_t size = lw_dim_multiply(lw_dim_product(&bytes, 0, bytes.rank), format->bytes);
    return lw_require_shape(call, "input", call->inputs[0], LW_SHAPE(size));
}

static lw_status run_dequantise_blocks(lw_call *call) {
    const struct format *format = &formats[call->descriptor.as.dequantise_blocks.format];
    const uint8_t *bytes = call->inputs[0]->data;
    size_t elements = (size_t)format->elements;
    for (size_t i = 0, count = lw_array_count(&call->outputs[0]); i < count; i++) {
        const uint8_t *block = bytes + i / elements * (size_t)format->bytes;
        lw_array_set(&call->outputs[0], i, format->element(block, i % elements));
    }
    return LW_OK;
}

const lw_op lw_op_dequantise_blocks = {infer_dequantise_blocks, run_dequantise_blocks, 0};
