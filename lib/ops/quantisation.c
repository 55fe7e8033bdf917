/* Quantising and dequantising, for a whole tensor, along an axis, or by blocks. */
#include "ops/rounding/quirks.h"
#include "ops/support/codes.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_scales(lw_call *call, lw_dtype to, int64_t *axis, int64_t block_size) {
    const lw_shape *input = &call->inputs[0]->shape;
    const lw_array *scale = call->inputs[1];
    int64_t count = lw_shape_count(&scale->shape);
    call->outputs[0] = (lw_array){to, *input, NULL};
    LW_TRY(lw_require_range(call, "block_size", LW_INTS(block_size), 0));
    LW_TRY(lw_require_count(call, "zero_point", call->inputs[2], count));
    if (count < 0 || count == 1 || input->rank < 0 || call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", axis, input->rank));
    int64_t size = input->dims[*axis];
    if (block_size == 0) {
        return lw_require_shape(call, "scale", scale, LW_SHAPE(size));
    }
    lw_shape blocks = *input;
    blocks.dims[*axis] = size >= 0 ? size / block_size + (size % block_size != 0) : LW_DIM_UNKNOWN;
    return lw_require_shape(call, "scale", scale, blocks);
}

/* Converts values in place, given the scale and the zero point of each. */
typedef void conversion(const lw_call *call, double *values, const double *scales,
                        const double *zeros, size_t count);

/* Consecutive input elements from `start` on, and the line of scales that goes with them. */
static void convert_line(lw_call *call, conversion *convert, lw_range focus, size_t start,
                         lw_line scale_line) {
    lw_range wanted = lw_line_within((lw_line){(int64_t)start, 1, scale_line.count}, focus);
    for (size_t done = wanted.first; done < wanted.end; done += LW_BLOCK) {
        double values[LW_BLOCK];
        double scales[LW_BLOCK];
        double zeros[LW_BLOCK] = {0};
        lw_line part = {scale_line.start + (int64_t)done * scale_line.step, scale_line.step,
                        lw_smaller(wanted.end - done, LW_BLOCK)};
        lw_array_read(call->inputs[0], start + done, part.count, values);
        lw_line_read(call->inputs[1], part, scales);
        if (call->inputs[2] != NULL) {
            lw_line_read(call->inputs[2], part, zeros);
        }
        convert(call, values, scales, zeros, part.count);
        lw_array_write(&call->outputs[0], start + done, part.count, values);
    }
}

static lw_status convert_all(lw_call *call, conversion *convert, int64_t axis, int64_t block_size) {
    lw_range focus = lw_take_focus(call);
    if (lw_array_count(call->inputs[1]) == 1) {
        convert_line(call, convert, focus, 0, (lw_line){0, 0, lw_array_count(call->inputs[0])});
        return LW_OK;
    }
    lw_around around = lw_around_axes(&call->inputs[0]->shape, axis, axis + 1);
    for (size_t outer = 0; outer < around.outer; outer++) {
        for (size_t index = 0; index < around.size; index++) {
            lw_line scales = {(int64_t)index, 0, around.inner};
            if (block_size > 0) {
                int64_t block = (int64_t)outer * call->inputs[1]->shape.dims[axis] +
                                (int64_t)index / block_size;
                scales = (lw_line){block * (int64_t)around.inner, 1, around.inner};
            }
            convert_line(call, convert, focus, (outer * around.size + index) * around.inner,
                         scales);
        }
    }
    return LW_OK;
}

static lw_status infer_quantise(lw_call *call) {
    lw_quantise_descriptor *quantise = &call->descriptor.as.quantise;
    if (quantise->to == LW_DTYPE_UNKNOWN) {
        quantise->to = call->inputs[2] != NULL ? call->inputs[2]->dtype : LW_UINT8;
    }
    LW_TRY(lw_require_float(call, "precision", &(lw_array){.dtype = quantise->precision}));
    return infer_scales(call, quantise->to, &quantise->axis, quantise->block_size);
}

/* The quotient is rounded to its own type first, since that decides what is a tie. */
static void quantise_values(const lw_call *call, double *values, const double *scales,
                            const double *zeros, size_t count) {
    const lw_quantise_descriptor *quantise = &call->descriptor.as.quantise;
    const lw_dtype_info *type = lw_dtype_describe(quantise->to);
    lw_dtype precision = quantise->precision;
    if (precision == LW_DTYPE_UNKNOWN) {
        const lw_dtype_info *scale = lw_dtype_describe(call->inputs[1]->dtype);
        precision = scale->is_float && scale->bits >= 16 ? call->inputs[1]->dtype : LW_FLOAT32;
    }
    for (size_t i = 0; i < count; i++) {
        values[i] /= scales[i];
    }
    double storage[LW_BLOCK];
    lw_array quotients = {.dtype = precision, .data = storage};
    lw_array_write(&quotients, 0, count, values);
    lw_array_read(&quotients, 0, count, values);
    lw_round_by_quirks(call->engine, values, count, zeros[0], quantise->to);
    bool saturates = type->is_integer || quantise->saturate;
    for (size_t i = 0; i < count; i++) {
        double code = (type->is_integer ? nearbyint(values[i]) : values[i]) + zeros[i];
        values[i] = saturates ? lw_min(lw_max(code, type->lowest), type->highest) : code;
    }
}

static lw_status run_quantise(lw_call *call) {
    const lw_quantise_descriptor *quantise = &call->descriptor.as.quantise;
    return convert_all(call, quantise_values, quantise->axis, quantise->block_size);
}

const lw_op lw_op_quantise = {infer_quantise, run_quantise, 0};

static lw_status infer_dequantise(lw_call *call) {
    lw_dequantise_descriptor *dequantise = &call->descriptor.as.dequantise;
    if (dequantise->to == LW_DTYPE_UNKNOWN) {
        dequantise->to = call->inputs[1]->dtype;
    }
    return infer_scales(call, dequantise->to, &dequantise->axis, dequantise->block_size);
}

static void dequantise_values(const lw_call *call, double *values, const double *scales,
                              const double *zeros, size_t count) {
    (void)call;
    for (size_t i = 0; i < count; i++) {
        values[i] = (values[i] - zeros[i]) * scales[i];
    }
}

static lw_status run_dequantise(lw_call *call) {
    const lw_dequantise_descriptor *dequantise = &call->descriptor.as.dequantise;
    return convert_all(call, dequantise_values, dequantise->axis, dequantise->block_size);
}

const lw_op lw_op_dequantise = {infer_dequantise, run_dequantise, 0};

static lw_status infer_dynamic_quantise(lw_call *call) {
    call->outputs[0] = (lw_array){LW_UINT8, call->inputs[0]->shape, NULL};
    call->outputs[1] = (lw_array){.dtype = LW_FLOAT32};
    call->outputs[2] = (lw_array){.dtype = LW_UINT8};
    return lw_require_float(call, "input", call->inputs[0]);
}

static lw_status run_dynamic_quantise(lw_call *call) {
    lw_array *outputs = call->outputs;
    return lw_quantise_by_range(call, call->inputs[0], &outputs[0], &outputs[1], &outputs[2]);
}

const lw_op lw_op_dynamic_quantise = {infer_dynamic_quantise, run_dynamic_quantise, 0};
