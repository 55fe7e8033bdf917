/* Operators that change how numbers are stored. */
#include "formats/tflite/convert/tables.h"

#include <math.h>

static void convert_quantise(tflite_op *op) {
    const lw_quantisation *steps = &op->results[0].quantisation;
    op->draft.declined |= steps->scales.count == 0;
    if (tflite_expect(op, 1, 1)) {
        TFLITE_FIELDS(op, quantise)->axis = steps->scales.count > 1 ? steps->axis : 1;
        lw_draft_add_quantisation(&op->draft, steps, op->results[0].dtype);
    }
}

static void convert_dequantise(tflite_op *op) {
    if (!tflite_expect(op, 1, 1)) {
        return;
    }
    const lw_tensor *input = lw_draft_input(&op->draft, 0);
    const lw_quantisation *steps = lw_tensor_quantisation(input);
    if (steps != NULL) {
        TFLITE_FIELDS(op, dequantise)->axis = steps->scales.count > 1 ? steps->axis : 1;
        lw_draft_add_quantisation(&op->draft, steps, input->array.dtype);
    } else if (lw_dtype_is_float(input->array.dtype)) {
        lw_draft_open(&op->draft, LW_KIND_CAST);
        TFLITE_FIELDS(op, cast)->to = op->results[0].dtype;
    } else {
        lw_draft_decline(&op->draft);
    }
}

/* The range is moved so that 0 is one of its levels. */
static void convert_fake_quantise(tflite_op *op) {
    enum {
        LOW,
        HIGH,
        BITS,
        IS_NARROW
    };
    float low = (float)lw_fb_float(op->options, LOW, 0);
    float high = (float)lw_fb_float(op->options, HIGH, 0);
    int64_t bits = tflite_int(op, BITS, 0);
    op->draft.declined |= !(low < high) || bits < 2 || bits > 16;
    if (!tflite_expect(op, 1, 1)) {
        return;
    }
    float steps = (float)((1 << bits) - 1 - (tflite_byte(op, IS_NARROW) != 0));
    float scale = (high - low) / steps;
    float zero = roundf(fminf(fmaxf(-low / scale, 0), steps));
    const char *bottom = lw_step_number(&op->draft, LW_FLOAT32, -zero * scale);
    const char *top = lw_step_number(&op->draft, LW_FLOAT32, (steps - zero) * scale);
    TFLITE_FIELDS(op, fake_quantise)->levels = (int64_t)steps + 1;
    lw_draft_set_inputs(&op->draft, LW_NAMES(tflite_input(op, 0), bottom, top, bottom, top));
}

static const tflite_converter rows[] = {
    {{"QUANTIZE", LW_KIND_QUANTISE}, convert_quantise, 0},
    {{"DEQUANTIZE", LW_KIND_DEQUANTISE}, convert_dequantise, 0},
    {{"FAKE_QUANT", LW_KIND_FAKE_QUANTISE}, convert_fake_quantise, 0},
    {{"DENSIFY", LW_KIND_COPY}, NULL, 0},
};

const lw_operator_table tflite_quantisation_table = LW_OPERATOR_TABLE(rows);
