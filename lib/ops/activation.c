/* Activations: a function of each element, PReLU and softmax. */
#include "base/simd.h"
#include "ops/rounding/sum.h"
#include "ops/support/activate.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <string.h>

static lw_status infer_activation(lw_call *call) {
    lw_activation function = call->descriptor.as.activation.function;
    if (function != LW_ACTIVATION_RELU && function != LW_ACTIVATION_CLIP &&
        function != LW_ACTIVATION_SHRINK) {
        LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    }
    return lw_infer_same(call);
}

/* Elements within the bounds are copied, since a double cannot hold every 64-bit integer. */
static void clip_integers(lw_array *output, const lw_array *input, double lowest, double highest) {
    size_t total = lw_array_count(input);
    lw_array_copy(output, 0, input, 0, total);
    for (size_t i = 0; i < total; i++) {
        double value = lw_array_get(input, i);
        if (value <= lowest || value >= highest) {
            lw_array_set(output, i, lw_min(lw_max(value, lowest), highest));
        }
    }
}

/* The commonest activation rounds nothing, and so needs no doubles. A constant may be unaligned. */
LW_VECTORISED static void rectify_floats(float *restrict results, const char *restrict values,
                                         lw_range range) {
    for (size_t i = range.first; i < range.end; i++) {
        float value = 0;
        memcpy(&value, values + i * sizeof value, sizeof value);
        results[i] = value < 0 ? 0 : value;
    }
}

static lw_status run_activation(lw_call *call) {
    const lw_activation_descriptor *activation = &call->descriptor.as.activation;
    const lw_array *input = call->inputs[0];
    if (lw_dtype_is_integer(input->dtype) && activation->function != LW_ACTIVATION_SHRINK) {
        bool is_clip = activation->function == LW_ACTIVATION_CLIP;
        clip_integers(&call->outputs[0], input, is_clip ? activation->alpha : 0,
                      is_clip ? activation->beta : INFINITY);
        return LW_OK;
    }
    lw_range focus = lw_take_focus(call);
    if (activation->function == LW_ACTIVATION_RELU && input->dtype == LW_FLOAT32 &&
        call->outputs[0].dtype == LW_FLOAT32) {
        rectify_floats(call->outputs[0].data, input->data, focus);
        return LW_OK;
    }
    for (size_t start = focus.first; start < focus.end; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t count = lw_smaller(focus.end - start, LW_BLOCK);
        lw_array_read(input, start, count, values);
        lw_activate(activation, values, count);
        lw_array_write(&call->outputs[0], start, count, values);
    }
    return LW_OK;
}

const lw_op lw_op_activation = {infer_activation, run_activation, LW_OP_FOLDS};

static lw_status infer_prelu(lw_call *call) {
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    LW_TRY(lw_align_second_input(call, call->descriptor.as.prelu.broadcast_axis));
    return lw_broadcast_inputs(call);
}

static void prelu_integers(lw_call *call, const lw_runs *runs) {
    int64_t values[LW_BLOCK];
    int64_t slopes[LW_BLOCK];
    lw_line_read_ints(call->inputs[0], lw_runs_line(runs, 0), values);
    lw_line_read_ints(call->inputs[1], lw_runs_line(runs, 1), slopes);
    for (size_t i = 0; i < runs->count; i++) {
        if (lw_int_less(values[i], 0, call->outputs[0].dtype)) {
            values[i] = (int64_t)((uint64_t)values[i] * (uint64_t)slopes[i]);
        }
    }
    lw_array_write_ints(&call->outputs[0], runs->start, runs->count, values);
}

static void prelu_floats(lw_call *call, const lw_runs *runs) {
    double values[LW_BLOCK];
    double slopes[LW_BLOCK];
    lw_line_read(call->inputs[0], lw_runs_line(runs, 0), values);
    lw_line_read(call->inputs[1], lw_runs_line(runs, 1), slopes);
    for (size_t i = 0; i < runs->count; i++) {
        values[i] = values[i] < 0 ? values[i] * slopes[i] : values[i];
    }
    lw_array_write(&call->outputs[0], runs->start, runs->count, values);
}

static lw_status run_prelu(lw_call *call) {
    return lw_for_each_run(call, lw_dtype_is_integer(call->outputs[0].dtype) ? prelu_integers
                                                                             : prelu_floats);
}

const lw_op lw_op_prelu = {infer_prelu, run_prelu, 0};

static lw_status infer_softmax(lw_call *call) {
    lw_softmax_descriptor *softmax = &call->descriptor.as.softmax;
    int rank = call->inputs[0]->shape.rank;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    if (rank >= 0) {
        LW_TRY(lw_resolve_axis(call, "axis", &softmax->axis, rank));
        softmax->flatten = softmax->flatten && softmax->axis < rank - 1;
    }
    return lw_infer_same(call);
}

static void softmax_line(const lw_call *call, double *values, size_t count) {
    const lw_softmax_descriptor *softmax = &call->descriptor.as.softmax;
    size_t best = 0;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] *= softmax->beta;
        if (i == 0 || values[i] > largest) {
            best = i;
            largest = values[i];
        }
    }
    if (softmax->function == LW_SOFTMAX_HARD) {
        for (size_t i = 0; i < count; i++) {
            values[i] = i == best;
        }
        return;
    }
    bool logarithms = softmax->function == LW_SOFTMAX_LOG;
    lw_sum weights = lw_sum_begin(call->engine);
    for (size_t i = 0; i < count; i++) {
        double weight = exp(values[i] - largest);
        values[i] = logarithms ? values[i] - largest : weight;
        lw_sum_add(&weights, weight);
    }
    double sum = lw_sum_end(&weights);
    double log_sum = log(sum);
    for (size_t i = 0; i < count; i++) {
        values[i] = logarithms ? values[i] - log_sum : values[i] / sum;
    }
}

typedef struct softmax_lines {
    lw_call *call;
    lw_around around;
    double *buffers; /* A line for each share. */
    lw_range focus;
} softmax_lines;

static void softmax_share(void *context, lw_share share) {
    const softmax_lines *lines = context;
    lw_call *call = lines->call;
    double *values = lines->buffers + share.number * lines->around.size;
    for (size_t i = share.first; i < share.end; i++) {
        lw_line line = lw_around_line(lines->around, i);
        if (lw_line_meets(line, lines->focus)) {
            lw_line_read(call->inputs[0], line, values);
            softmax_line(call, values, lines->around.size);
            lw_line_write(&call->outputs[0], line, values);
        }
    }
}

static lw_status run_softmax(lw_call *call) {
    const lw_softmax_descriptor *softmax = &call->descriptor.as.softmax;
    const lw_shape *shape = &call->inputs[0]->shape;
    int64_t end_axis = softmax->flatten ? shape->rank : softmax->axis + 1;
    softmax_lines lines = {call, lw_around_axes(shape, softmax->axis, end_axis), NULL,
                           lw_take_focus(call)};
    size_t count = lines.around.outer * lines.around.inner;
    size_t shares = lw_smaller(lw_share_count(call, &call->outputs[0]), count);
    LW_SCRATCH(call, lines.buffers, shares * lines.around.size);
    lw_crew_share(&call->engine->crew, shares, count, softmax_share, &lines);
    return LW_OK;
}

const lw_op lw_op_softmax = {infer_softmax, run_softmax, 0};
