/* A depthwise convolution along a sequence, which carries the sequence's end over as a state. */
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    INPUT,
    WEIGHTS,
    BIAS,
    PAST_STATE,
};

static lw_status infer_causal_conv(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    LW_TRY(lw_require_float(call, "input", inputs[INPUT]));
    LW_TRY(lw_require_rank(call, "input", inputs[INPUT], 3, 3));
    lw_shape shape = lw_shape_or_open(&inputs[INPUT]->shape, 3);
    LW_TRY(lw_require_shape(call, "weights", inputs[WEIGHTS],
                            LW_SHAPE(shape.dims[1], 1, LW_DIM_UNKNOWN)));
    LW_TRY(lw_require_count(call, "bias", inputs[BIAS], shape.dims[1]));
    int64_t taps = lw_shape_or_open(&inputs[WEIGHTS]->shape, 3).dims[2];
    if (taps == 0) {
        return LW_REJECT(call, "weights is empty");
    }
    call->outputs[0] = (lw_array){inputs[INPUT]->dtype, shape, NULL};
    int64_t dilation = call->descriptor.as.causal_conv.dilation;
    LW_TRY(lw_require_range(call, "dilation", LW_INTS(dilation), 1));
    shape.dims[2] = taps > 0 ? lw_dim_multiply(taps - 1, dilation) : LW_DIM_UNKNOWN;
    call->outputs[1] = (lw_array){inputs[INPUT]->dtype, shape, NULL};
    return lw_require_shape(call, "past_state", inputs[PAST_STATE], shape);
}

static lw_status run_causal_conv(lw_call *call) {
    const lw_causal_conv_descriptor *fields = &call->descriptor.as.causal_conv;
    const lw_array *const *inputs = call->inputs;
    lw_array *state = &call->outputs[1];
    lw_array past = {LW_FLOAT64, state->shape, NULL};
    LW_TRY(lw_scratch_array(call, &past));
    LW_TRY(lw_apply(call, &past, LW_ARITHMETIC_ADD, inputs[PAST_STATE]));
    lw_descriptor concat = lw_descriptor_default(LW_KIND_CONCAT);
    concat.as.concat.axis = 2;
    lw_array whole = {0};
    LW_TRY(lw_nested_run(call, concat, LW_OPERANDS(&past, inputs[INPUT]), &whole));
    lw_view end = lw_view_dense(&whole.shape);
    end.start = inputs[INPUT]->shape.dims[2];
    lw_view_copy(state, &state->shape, &whole, end);
    if (lw_array_count(inputs[INPUT]) == 0) {
        return LW_OK;
    }
    lw_descriptor conv = lw_descriptor_default(LW_KIND_CONV);
    conv.as.conv.groups = whole.shape.dims[1];
    conv.as.conv.dilations = (lw_ints){&fields->dilation, 1};
    conv.as.conv.activation = fields->activation;
    conv.as.conv.activation_alpha = fields->activation_alpha;
    conv.as.conv.activation_beta = fields->activation_beta;
    return lw_nested_run(call, conv, LW_OPERANDS(&whole, inputs[WEIGHTS], inputs[BIAS]),
                         &call->outputs[0]);
}

const lw_op lw_op_causal_conv = {infer_causal_conv, run_causal_conv, 0};
