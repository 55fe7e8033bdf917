/* Local response normalisation. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_local_response(lw_call *call) {
    int64_t size = call->descriptor.as.local_response_norm.size;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, LW_MAX_RANK));
    LW_TRY(lw_require_range(call, "size", LW_INTS(size), LW_IS_KNOWN(call, size) ? 1 : 0));
    return lw_infer_same(call);
}

/* Replaces each element with the sum of the window around it on one axis. */
static lw_status sum_windows(lw_call *call, lw_array *sums, int axis, size_t size) {
    lw_around around = lw_around_axes(&sums->shape, axis, axis + 1);
    size_t before = (size - 1) / 2;
    double *terms = NULL;
    double *totals = NULL;
    LW_SCRATCH(call, terms, around.size);
    LW_SCRATCH(call, totals, around.size);
    for (size_t line = 0; line < around.outer * around.inner; line++) {
        lw_line_read(sums, lw_around_line(around, line), terms);
        for (size_t i = 0; i < around.size; i++) {
            size_t end = lw_smaller(around.size, i + size - before);
            totals[i] = 0;
            for (size_t j = i - lw_smaller(i, before); j < end; j++) {
                totals[i] += terms[j];
            }
        }
        lw_line_write(sums, lw_around_line(around, line), totals);
    }
    return LW_OK;
}

static lw_status run_local_response(lw_call *call) {
    const lw_local_response_norm_descriptor *norm = &call->descriptor.as.local_response_norm;
    const lw_array *input = call->inputs[0];
    if (norm->method != LW_RESPONSE_BRIGHTNESS) {
        return LW_FAIL(call->error, LW_ERROR_UNSUPPORTED,
                       "method is contrast, which has no kernel");
    }
    lw_array sums = {LW_FLOAT64, input->shape, NULL};
    LW_TRY(lw_scratch_array(call, &sums));
    double *values = sums.data;
    size_t count = lw_array_count(input);
    lw_array_read(input, 0, count, values);
    for (size_t i = 0; i < count; i++) {
        values[i] *= values[i];
    }
    double alpha = norm->alpha;
    for (int axis = 1; axis < input->shape.rank; axis++) {
        bool is_channels = axis == lw_channel_axis(norm->layout, input->shape.rank);
        if (is_channels == (norm->channel_type == LW_ACROSS_CHANNELS)) {
            LW_TRY(sum_windows(call, &sums, axis, (size_t)norm->size));
            alpha /= norm->averages ? (double)norm->size : 1;
        }
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = lw_array_get(input, i) / pow(norm->k + alpha * values[i], norm->beta);
    }
    lw_array_write(&call->outputs[0], 0, count, values);
    return LW_OK;
}

const lw_op lw_op_local_response_norm = {infer_local_response, run_local_response, 0};
