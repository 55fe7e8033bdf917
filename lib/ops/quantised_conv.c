/* The quantised convolution: a plain one in float64, which sums the codes exactly, and a rescaling.
 */
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    INPUT,
    INPUT_SCALE,
    INPUT_ZERO,
    WEIGHTS,
    WEIGHT_SCALE,
    WEIGHT_ZERO,
    OUTPUT_SCALE,
    OUTPUT_ZERO,
    BIAS,
};

typedef struct plain_conv {
    lw_call call;
    lw_array operands[3];
    const lw_array *inputs[LW_CALL_SLOTS];
    lw_array outputs[LW_CALL_SLOTS];
} plain_conv;

/* Sets up the plain convolution, without data, and applies its rule. */
static lw_status infer_plain(lw_call *call, plain_conv *plain) {
    static const size_t sources[] = {INPUT, WEIGHTS, BIAS};
    lw_quantised_conv_descriptor *fields = &call->descriptor.as.quantised_conv;
    *plain = (plain_conv){.call = *call, .outputs[0].shape.rank = LW_RANK_UNKNOWN};
    for (size_t i = 0; i < LW_COUNT(sources); i++) {
        if (call->inputs[sources[i]] != NULL) {
            plain->operands[i] = (lw_array){LW_FLOAT64, call->inputs[sources[i]]->shape, NULL};
            plain->inputs[i] = &plain->operands[i];
        }
    }
    plain->call.inputs = plain->inputs;
    plain->call.input_count = LW_COUNT(sources);
    plain->call.outputs = plain->outputs;
    plain->call.descriptor = lw_descriptor_default(LW_KIND_CONV);
    lw_conv_descriptor *conv = &plain->call.descriptor.as.conv;
    conv->kernel = fields->kernel;
    conv->strides = fields->strides;
    conv->dilations = fields->dilations;
    conv->pads = fields->pads;
    conv->padding = fields->padding;
    conv->groups = fields->groups;
    LW_TRY(lw_op_conv.infer(&plain->call));
    *fields = (lw_quantised_conv_descriptor){conv->kernel, conv->strides, conv->dilations,
                                             conv->pads,   conv->padding, conv->groups};
    return LW_OK;
}

static lw_status require_one_or_each(lw_call *call, const char *what, size_t input) {
    const lw_shape *weights = &call->inputs[WEIGHTS]->shape;
    if (lw_shape_count(&call->inputs[input]->shape) == 1 || weights->rank < 1) {
        return LW_OK;
    }
    return lw_require_count(call, what, call->inputs[input], weights->dims[0]);
}

static lw_status infer_quantised_conv(lw_call *call) {
    LW_TRY(lw_require_integer(call, "input", call->inputs[INPUT]));
    LW_TRY(lw_require_integer(call, "weights", call->inputs[WEIGHTS]));
    LW_TRY(lw_require_integer(call, "output_zero_point", call->inputs[OUTPUT_ZERO]));
    LW_TRY(lw_require_count(call, "input_scale", call->inputs[INPUT_SCALE], 1));
    LW_TRY(lw_require_count(call, "input_zero_point", call->inputs[INPUT_ZERO], 1));
    LW_TRY(lw_require_count(call, "output_scale", call->inputs[OUTPUT_SCALE], 1));
    LW_TRY(lw_require_count(call, "output_zero_point", call->inputs[OUTPUT_ZERO], 1));
    LW_TRY(require_one_or_each(call, "weight_scale", WEIGHT_SCALE));
    LW_TRY(require_one_or_each(call, "weight_zero_point", WEIGHT_ZERO));
    call->outputs[0].dtype = call->inputs[OUTPUT_ZERO]->dtype;
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    plain_conv plain;
    LW_TRY(infer_plain(call, &plain));
    call->outputs[0].shape = plain.outputs[0].shape;
    return LW_OK;
}

/* `zeros` has one element, or one for each index of the first axis. */
static lw_status centre(lw_call *call, const lw_array *codes, const lw_array *zeros,
                        lw_array *result) {
    LW_TRY(lw_scratch_array(call, result));
    double *values = result->data;
    size_t parts = lw_array_count(zeros);
    lw_array_read(codes, 0, lw_array_count(codes), values);
    for (size_t part = 0; part < parts; part++) {
        size_t length = lw_array_count(codes) / parts;
        double zero = lw_array_get(zeros, part);
        for (size_t i = 0; i < length; i++) {
            values[part * length + i] -= zero;
        }
    }
    return LW_OK;
}

/* The scales are float32, and so is the arithmetic on them. */
static void rescale(lw_call *call, double *sums) {
    const lw_array *const *inputs = call->inputs;
    lw_array *output = &call->outputs[0];
    const lw_dtype_info *type = lw_dtype_describe(output->dtype);
    lw_around planes = lw_around_planes(&output->shape, LW_CHANNELS_FIRST);
    double zero = lw_array_get(inputs[OUTPUT_ZERO], 0);
    for (size_t plane = 0; plane < planes.outer; plane++) {
        size_t channel = plane % lw_array_count(inputs[WEIGHT_SCALE]);
        float factor = (float)lw_array_get(inputs[INPUT_SCALE], 0) *
                       (float)lw_array_get(inputs[WEIGHT_SCALE], channel) /
                       (float)lw_array_get(inputs[OUTPUT_SCALE], 0);
        for (size_t i = plane * planes.size; i < (plane + 1) * planes.size; i++) {
            double code = nearbyintf((float)sums[i] * factor) + zero;
            sums[i] = lw_min(lw_max(code, type->lowest), type->highest);
        }
    }
    lw_array_write(output, 0, lw_array_count(output), sums);
}

static lw_status run_quantised_conv(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    plain_conv plain;
    LW_TRY(infer_plain(call, &plain));
    LW_TRY(centre(call, inputs[INPUT], inputs[INPUT_ZERO], &plain.operands[0]));
    LW_TRY(centre(call, inputs[WEIGHTS], inputs[WEIGHT_ZERO], &plain.operands[1]));
    plain.inputs[2] = inputs[BIAS];
    LW_TRY(lw_scratch_array(call, &plain.outputs[0]));
    LW_TRY(lw_op_conv.run(&plain.call));
    rescale(call, plain.outputs[0].data);
    return LW_OK;
}

const lw_op lw_op_quantised_conv = {infer_quantised_conv, run_quantised_conv, 0};
