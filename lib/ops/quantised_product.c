/* Quantised convolutions and matrix products: a plain one in float64, which sums the codes exactly,
 * and then a rescaling. */
#include "ops/support/codes.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* The inputs of both kinds. */
enum {
    A,
    A_SCALE,
    A_ZERO,
    B,
    B_SCALE,
    B_ZERO,
    OUTPUT_SCALE,
    OUTPUT_ZERO,
    BIAS,
    INPUT_COUNT,
};

/* The inputs, with each list of scales, zero points or biases turned along its axis. */
typedef struct operands {
    const lw_array *at[INPUT_COUNT];
    lw_array turned[INPUT_COUNT];
} operands;

static void open_operands(operands *self, const lw_call *call) {
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        self->at[i] = call->inputs[i];
    }
}

/* Makes a list run along the axis that has `following` more after it. */
static void turn(operands *self, size_t input, int following) {
    const lw_array *list = self->at[input];
    if (list == NULL || list->shape.rank != 1) {
        return;
    }
    lw_array *turned = &self->turned[input];
    *turned = *list;
    while (turned->shape.rank <= following) {
        turned->shape.dims[turned->shape.rank++] = 1;
    }
    self->at[input] = turned;
}

static lw_status infer_result_type(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    LW_TRY(lw_require_count(call, "output_scale", inputs[OUTPUT_SCALE], 1));
    LW_TRY(lw_require_count(call, "output_zero_point", inputs[OUTPUT_ZERO], 1));
    lw_dtype *dtype = &call->outputs[0].dtype;
    if (inputs[OUTPUT_SCALE] != NULL) {
        *dtype = inputs[inputs[OUTPUT_ZERO] != NULL ? OUTPUT_ZERO : A]->dtype;
    } else {
        *dtype = inputs[B_SCALE] != NULL ? inputs[B_SCALE]->dtype : LW_INT32;
    }
    if (inputs[B_SCALE] == NULL && (inputs[A_SCALE] != NULL || inputs[OUTPUT_SCALE] != NULL)) {
        return LW_REJECT(call, "it has scales, but none for its second operand");
    }
    return LW_OK;
}

/* Applies the plain kind's rule to the shapes of the codes. */
static lw_status infer_plain(lw_call *call, lw_descriptor *plain) {
    lw_array a = {LW_FLOAT64, call->inputs[A]->shape, NULL};
    lw_array b = {LW_FLOAT64, call->inputs[B]->shape, NULL};
    lw_array sums;
    LW_TRY(lw_nested_infer(call, plain, LW_OPERANDS(&a, &b), &sums));
    call->outputs[0].shape = sums.shape;
    return LW_OK;
}

/* What one unit of each sum is worth in the output. */
static lw_status find_factors(lw_call *call, const operands *self, double alpha,
                              lw_array *factors) {
    *factors = (lw_array){LW_FLOAT32, call->outputs[0].shape, NULL};
    LW_TRY(lw_scratch_array(call, factors));
    lw_array_fill(factors, alpha);
    LW_TRY(lw_apply(call, factors, LW_ARITHMETIC_MULTIPLY, self->at[A_SCALE]));
    LW_TRY(lw_apply(call, factors, LW_ARITHMETIC_MULTIPLY, self->at[B_SCALE]));
    return lw_apply(call, factors, LW_ARITHMETIC_DIVIDE, self->at[OUTPUT_SCALE]);
}

static lw_status multiply_codes(lw_call *call, const operands *self, lw_descriptor plain,
                                double alpha) {
    lw_array *output = &call->outputs[0];
    const lw_array *bias = self->at[BIAS];
    bool bias_is_real = bias != NULL && lw_dtype_is_float(bias->dtype);
    lw_array a;
    lw_array b;
    lw_array sums = {0};
    LW_TRY(lw_centre_codes(call, self->at[A], self->at[A_ZERO], &a));
    LW_TRY(lw_centre_codes(call, self->at[B], self->at[B_ZERO], &b));
    lw_operands centred = LW_OPERANDS(&a, &b);
    centred.keeps_focus = true;
    LW_TRY(lw_nested_run(call, plain, centred, &sums));
    LW_TRY(lw_apply(call, &sums, LW_ARITHMETIC_ADD, bias_is_real ? NULL : bias));
    if (self->at[B_SCALE] == NULL) {
        lw_array_copy(output, 0, &sums, 0, lw_array_count(output));
        return LW_OK;
    }
    lw_array scaled;
    lw_array factors;
    LW_TRY(lw_working_copy(call, &sums, LW_FLOAT32, &scaled));
    LW_TRY(find_factors(call, self, alpha, &factors));
    LW_TRY(lw_apply(call, &scaled, LW_ARITHMETIC_MULTIPLY, &factors));
    if (self->at[OUTPUT_SCALE] != NULL) {
        lw_store_codes(call->engine, output, &scaled, self->at[OUTPUT_ZERO]);
        return LW_OK;
    }
    LW_TRY(lw_apply(call, &scaled, LW_ARITHMETIC_ADD, bias_is_real ? bias : NULL));
    lw_array_copy(output, 0, &scaled, 0, lw_array_count(output));
    return LW_OK;
}

static lw_descriptor plain_conv(const lw_quantised_conv_descriptor *fields) {
    lw_descriptor plain = lw_descriptor_default(LW_KIND_CONV);
    plain.as.conv.kernel = fields->kernel;
    plain.as.conv.strides = fields->strides;
    plain.as.conv.dilations = fields->dilations;
    plain.as.conv.pads = fields->pads;
    plain.as.conv.padding = fields->padding;
    plain.as.conv.groups = fields->groups;
    plain.as.conv.layout = fields->layout;
    return plain;
}

static lw_status require_one_or_each(lw_call *call, const char *what, const lw_array *list) {
    const lw_shape *weights = &call->inputs[B]->shape;
    if (list == NULL || lw_shape_count(&list->shape) == 1 || weights->rank < 1) {
        return LW_OK;
    }
    return lw_require_shape(call, what, list, LW_SHAPE(weights->dims[0]));
}

static lw_status infer_quantised_conv(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    LW_TRY(lw_require_codes(call, "input", inputs[A]));
    LW_TRY(lw_require_codes(call, "weights", inputs[B]));
    LW_TRY(lw_require_count(call, "input_scale", inputs[A_SCALE], 1));
    LW_TRY(lw_require_count(call, "input_zero_point", inputs[A_ZERO], 1));
    LW_TRY(require_one_or_each(call, "weight_scale", inputs[B_SCALE]));
    LW_TRY(require_one_or_each(call, "weight_zero_point", inputs[B_ZERO]));
    LW_TRY(require_one_or_each(call, "bias", inputs[BIAS]));
    LW_TRY(inputs[BIAS] != NULL ? lw_require_integer(call, "bias", inputs[BIAS]) : LW_OK);
    LW_TRY(infer_result_type(call));
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    lw_quantised_conv_descriptor *fields = &call->descriptor.as.quantised_conv;
    lw_descriptor plain = plain_conv(fields);
    LW_TRY(infer_plain(call, &plain));
    const lw_conv_descriptor *conv = &plain.as.conv;
    *fields =
        (lw_quantised_conv_descriptor){conv->kernel,  conv->strides, conv->dilations, conv->pads,
                                       conv->padding, conv->groups,  conv->layout};
    return LW_OK;
}

static lw_status run_quantised_conv(lw_call *call) {
    const lw_quantised_conv_descriptor *fields = &call->descriptor.as.quantised_conv;
    int spatial = (int)fields->kernel.count;
    int after_channels = fields->layout == LW_CHANNELS_FIRST ? spatial : 0;
    operands self;
    open_operands(&self, call);
    turn(&self, B_ZERO, spatial + 1);
    turn(&self, B_SCALE, after_channels);
    turn(&self, BIAS, after_channels);
    return multiply_codes(call, &self, plain_conv(fields), 1);
}

const lw_op lw_op_quantised_conv = {infer_quantised_conv, run_quantised_conv, 0};

static lw_descriptor open_matmul(operands *self, const lw_call *call) {
    const lw_quantised_matmul_descriptor *fields = &call->descriptor.as.quantised_matmul;
    open_operands(self, call);
    turn(self, A_SCALE, 1);
    turn(self, A_ZERO, fields->transpose_a ? 0 : 1);
    turn(self, B_ZERO, fields->transpose_b ? 1 : 0);
    lw_descriptor plain = lw_descriptor_default(LW_KIND_MATMUL);
    plain.as.matmul.transpose_a = fields->transpose_a;
    plain.as.matmul.transpose_b = fields->transpose_b;
    return plain;
}

static lw_status require_fit(lw_call *call, const char *what, const lw_array *array,
                             const lw_array *target) {
    bool is_single = array != NULL && lw_shape_count(&array->shape) == 1;
    return is_single ? LW_OK : lw_require_broadcast(call, what, array, &target->shape);
}

static lw_status infer_quantised_matmul(lw_call *call) {
    operands self;
    lw_descriptor plain = open_matmul(&self, call);
    if (call->descriptor.as.quantised_matmul.dynamic) {
        LW_TRY(lw_require_float(call, "a", self.at[A]));
    } else if (lw_dtype_describe(self.at[A]->dtype)->bits != 8) {
        LW_TRY(lw_require_codes(call, "a", self.at[A]));
    }
    if (lw_dtype_describe(self.at[B]->dtype)->bits != 8) {
        LW_TRY(lw_require_codes(call, "b", self.at[B]));
    }
    if (self.at[BIAS] != NULL && (self.at[OUTPUT_SCALE] != NULL || self.at[B_SCALE] == NULL)) {
        LW_TRY(lw_require_integer(call, "bias", self.at[BIAS]));
    }
    LW_TRY(infer_result_type(call));
    LW_TRY(infer_plain(call, &plain));
    LW_TRY(require_fit(call, "a_zero_point", self.at[A_ZERO], self.at[A]));
    LW_TRY(require_fit(call, "b_zero_point", self.at[B_ZERO], self.at[B]));
    LW_TRY(require_fit(call, "a_scale", self.at[A_SCALE], &call->outputs[0]));
    LW_TRY(require_fit(call, "b_scale", self.at[B_SCALE], &call->outputs[0]));
    return require_fit(call, "bias", self.at[BIAS], &call->outputs[0]);
}

static lw_status run_quantised_matmul(lw_call *call) {
    const lw_quantised_matmul_descriptor *fields = &call->descriptor.as.quantised_matmul;
    operands self;
    lw_descriptor plain = open_matmul(&self, call);
    lw_array found[] = {
        [A] = {LW_UINT8, call->inputs[A]->shape, NULL},
        [A_SCALE] = {.dtype = LW_FLOAT32},
        [A_ZERO] = {.dtype = LW_UINT8},
    };
    if (fields->dynamic) {
        for (size_t i = 0; i < LW_COUNT(found); i++) {
            LW_TRY(lw_scratch_array(call, &found[i]));
            self.at[i] = &found[i];
        }
        LW_TRY(lw_quantise_by_range(call, call->inputs[A], &found[A], &found[A_SCALE],
                                    &found[A_ZERO]));
    }
    return multiply_codes(call, &self, plain, fields->alpha);
}

const lw_op lw_op_quantised_matmul = {infer_quantised_matmul, run_quantised_matmul, 0};
