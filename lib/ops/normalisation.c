/* Normalisations. */
#include "ops/rounding/sum.h"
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
    if (shape->rank > 1 && call->descriptor.as.batch_norm.per_cell) {
        channels = lw_dim_product(shape, 1, shape->rank);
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
    if (norm->per_cell) {
        planes = lw_around_axes(shape, 0, 1);
    }
    size_t channels = lw_array_count(call->inputs[1]);
    double *values = NULL;
    LW_SCRATCH(call, values, planes.size);
    lw_range focus = lw_take_focus(call);
    for (size_t plane = 0; plane < planes.outer * planes.inner; plane++) {
        if (!lw_line_meets(lw_around_line(planes, plane), focus)) {
            continue;
        }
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

typedef struct statistics {
    double mean;
    double inverse_deviation;
} statistics;

/* Brings the values to a variance of 1 around their mean, or else around 0. */
static statistics standardise(const lw_call *call, double *values, size_t count, bool centred,
                              double epsilon) {
    lw_moments found = lw_moments_of(call->engine, values, count, centred);
    double inverse = 1 / sqrt(found.variance + epsilon);
    for (size_t i = 0; i < count; i++) {
        values[i] = (values[i] - found.mean) * inverse;
    }
    return (statistics){found.mean, inverse};
}

static lw_status infer_instance_norm(lw_call *call) {
    const lw_shape *shape = &call->inputs[0]->shape;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 3, LW_MAX_RANK));
    if (shape->rank >= 0) {
        int axis = lw_channel_axis(call->descriptor.as.instance_norm.layout, shape->rank);
        LW_TRY(lw_require_count(call, "scale", call->inputs[1], shape->dims[axis]));
        LW_TRY(lw_require_count(call, "bias", call->inputs[2], shape->dims[axis]));
    }
    return lw_infer_same(call);
}

static double of_channel(const lw_array *array, size_t plane, double fallback) {
    return array != NULL ? lw_array_get(array, plane % lw_array_count(array)) : fallback;
}

static lw_status run_instance_norm(lw_call *call) {
    const lw_instance_norm_descriptor *norm = &call->descriptor.as.instance_norm;
    lw_around planes = lw_around_planes(&call->inputs[0]->shape, norm->layout);
    double *values = NULL;
    LW_SCRATCH(call, values, planes.size);
    lw_range focus = lw_take_focus(call);
    for (size_t plane = 0; plane < planes.outer * planes.inner; plane++) {
        if (!lw_line_meets(lw_around_line(planes, plane), focus)) {
            continue;
        }
        double scale = of_channel(call->inputs[1], plane, norm->gamma);
        double bias = of_channel(call->inputs[2], plane, norm->beta);
        lw_line_read(call->inputs[0], lw_around_line(planes, plane), values);
        standardise(call, values, planes.size, true, norm->epsilon);
        for (size_t i = 0; i < planes.size; i++) {
            values[i] = values[i] * scale + bias;
        }
        lw_line_write(&call->outputs[0], lw_around_line(planes, plane), values);
    }
    return LW_OK;
}

const lw_op lw_op_instance_norm = {infer_instance_norm, run_instance_norm, 0};

static lw_status infer_layer_norm(lw_call *call) {
    lw_layer_norm_descriptor *norm = &call->descriptor.as.layer_norm;
    const lw_array *input = call->inputs[0];
    LW_TRY(lw_require_float(call, "input", input));
    LW_TRY(lw_infer_same(call));
    if (norm->type == LW_LAYER_NORM_RMS && call->inputs[1] != NULL) {
        call->outputs[0].dtype = call->inputs[1]->dtype;
    }
    lw_shape reduced = input->shape;
    if (reduced.rank >= 0) {
        LW_TRY(lw_resolve_axis(call, "axis", &norm->axis, reduced.rank));
    }
    for (int64_t axis = norm->axis; reduced.rank >= 0 && axis < reduced.rank; axis++) {
        reduced.dims[axis] = 1;
    }
    for (size_t i = 1; i <= 2; i++) {
        call->outputs[i] = (lw_array){norm->statistics_dtype, reduced, NULL};
        LW_TRY(lw_require_broadcast(call, "the broadcast scale or bias", call->inputs[i],
                                    &input->shape));
    }
    return LW_OK;
}

/* Multiplies the output's elements, held in `values`, by input 1, or adds input 2. */
static void apply_broadcast(const lw_call *call, size_t input, lw_range part, double *values) {
    const lw_shape *shape = &call->outputs[0].shape;
    lw_view view = lw_view_broadcast(&call->inputs[input]->shape, shape);
    for (lw_runs runs = lw_runs_within(lw_runs_open(shape, &view, 1), part); lw_runs_next(&runs);) {
        double operands[LW_BLOCK];
        double *run = values + (runs.start - part.first);
        lw_line_read(call->inputs[input], lw_runs_line(&runs, 0), operands);
        for (size_t i = 0; i < runs.count; i++) {
            run[i] = input == 1 ? run[i] * operands[i] : run[i] + operands[i];
        }
    }
}

static lw_status run_layer_norm(lw_call *call) {
    const lw_layer_norm_descriptor *norm = &call->descriptor.as.layer_norm;
    const lw_array *input = call->inputs[0];
    lw_around rows = lw_around_axes(&input->shape, norm->axis, input->shape.rank);
    lw_range focus = lw_take_focus(call);
    size_t first_row = rows.size > 0 ? focus.first / rows.size : 0;
    size_t end_row = rows.size > 0 ? (focus.end + rows.size - 1) / rows.size : rows.outer;
    lw_range part = {first_row * rows.size, end_row * rows.size};
    double *values = NULL;
    LW_SCRATCH(call, values, part.end - part.first);
    lw_array_read(input, part.first, part.end - part.first, values);
    for (size_t row = first_row; row < end_row; row++) {
        statistics found = standardise(call, values + (row - first_row) * rows.size, rows.size,
                                       norm->type == LW_LAYER_NORM_CENTRED, norm->epsilon);
        for (size_t i = 1; i <= 2 && i < call->output_count; i++) {
            lw_array_set(&call->outputs[i], row, i == 1 ? found.mean : found.inverse_deviation);
        }
    }
    for (size_t i = 1; i <= 2; i++) {
        if (call->inputs[i] != NULL) {
            apply_broadcast(call, i, part, values);
        }
    }
    lw_array_write(&call->outputs[0], part.first, part.end - part.first, values);
    return LW_OK;
}

const lw_op lw_op_layer_norm = {infer_layer_norm, run_layer_norm, 0};
