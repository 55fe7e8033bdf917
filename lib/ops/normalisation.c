/* Normalisations. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_batch_norm(lw_call *call) {
    static const char *const names[] = {"input", "scale", "bias", "mean", "variance"};
    const lw_shape *shape = &call->inputs[0]->shape;
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 1, LW_MAX_RANK));
    int64_t channels = shape->rank == 1 ? 1 : LW_DIM_UNKNOWN;
    if (shape->rank > 1) {
        channels = shape->dims[lw_channel_axis(call->descriptor.as.batch_norm.layout, shape->rank)];
    }
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    for (size_t i = 1; i < LW_COUNT(names); i++) {
        LW_TRY(lw_require_count(call, names[i], call->inputs[i], channels));
    }
    return lw_infer_same(call);
}

static lw_status run_batch_norm(lw_call *call) {
    const lw_batch_norm_descriptor *norm = &call->descriptor.as.batch_norm;
    const lw_shape *shape = &call->inputs[0]->shape;
    lw_around planes =
        shape->rank > 1 ? lw_around_planes(shape, norm->layout) : lw_around_axes(shape, 0, 1);
    size_t channels = lw_array_count(call->inputs[1]);
    double *values = NULL;
    LW_SCRATCH(call, values, planes.size);
    for (size_t plane = 0; plane < planes.outer * planes.inner; plane++) {
        size_t channel = plane % channels;
        double deviation = sqrt(lw_array_get(call->inputs[4], channel) + norm->epsilon);
        double factor = lw_array_get(call->inputs[1], channel) / deviation;
        double bias = lw_array_get(call->inputs[2], channel);
        double mean = lw_array_get(call->inputs[3], channel);
        lw_line_read(call->inputs[0], lw_around_line(planes, plane), values);
        for (size_t i = 0; i < planes.size; i++) {
            values[i] = (values[i] - mean) * factor + bias;
        }
        lw_line_write(&call->outputs[0], lw_around_line(planes, plane), values);
    }
    return LW_OK;
}

const lw_op lw_op_batch_norm = {infer_batch_norm, run_batch_norm, 0};
