/* Kinds that take statistics over groups of elements. */
#include "ops/rounding/sum.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* The input as float64, with the chosen axes last, so that each group is a row. */
typedef struct grouped {
    lw_array array;
    int64_t order[LW_MAX_RANK];
    size_t rows;
    size_t size;
} grouped;

static lw_status group_by(lw_call *call, const lw_array *input, unsigned axes, grouped *self) {
    *self = (grouped){.array = {LW_FLOAT64, {0}, NULL}, .rows = 1, .size = 1};
    lw_shape *shape = &self->array.shape;
    for (int chosen = 0; chosen < 2; chosen++) {
        for (int axis = 0; axis < input->shape.rank; axis++) {
            if (lw_has_bit(axes, (size_t)axis) == (chosen == 1)) {
                self->order[shape->rank] = axis;
                shape->dims[shape->rank++] = input->shape.dims[axis];
                *(chosen == 1 ? &self->size : &self->rows) *= (size_t)input->shape.dims[axis];
            }
        }
    }
    LW_TRY(lw_scratch_array(call, &self->array));
    lw_permute(&self->array, input, self->order);
    return LW_OK;
}

static double *row_of(const grouped *self, size_t row) {
    return (double *)self->array.data + row * self->size;
}

static lw_status ungroup(lw_call *call, const grouped *self) {
    int64_t back[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < self->array.shape.rank; axis++) {
        back[self->order[axis]] = axis;
    }
    lw_permute(&call->outputs[0], &self->array, back);
    return LW_OK;
}

static void rescale(double *values, size_t count, double centre, double factor, double bias) {
    for (size_t i = 0; i < count; i++) {
        values[i] = (values[i] - centre) * factor + bias;
    }
}

static unsigned set_of(lw_ints axes) {
    unsigned set = 0;
    for (size_t i = 0; i < axes.count; i++) {
        set |= 1U << axes.values[i];
    }
    return set;
}

/* The rule of a float kind that keeps its input's shape. Gives the number of channels. */
static lw_status infer_channels(lw_call *call, lw_layout layout, int64_t *channels) {
    const lw_shape *shape = &call->inputs[0]->shape;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, LW_MAX_RANK));
    *channels =
        shape->rank < 0 ? LW_DIM_UNKNOWN : shape->dims[lw_channel_axis(layout, shape->rank)];
    return lw_infer_same(call);
}

static lw_status infer_over_axes(lw_call *call, lw_ints *axes) {
    int rank = call->inputs[0]->shape.rank;
    unsigned set = 0;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    if (rank >= 0) {
        LW_TRY(lw_resolve_axis_set(call, "axes", axes, rank, &set));
    }
    return lw_infer_same(call);
}

static lw_status infer_lp_norm(lw_call *call) {
    lw_lp_norm_descriptor *norm = &call->descriptor.as.lp_norm;
    int rank = call->inputs[0]->shape.rank;
    if (LW_IS_KNOWN(call, p) && !(norm->p > 0)) {
        return LW_REJECT(call, "p is %g, and must be positive", norm->p);
    }
    if (rank > 0 && norm->axes.count == 0 && LW_IS_KNOWN(call, axes)) {
        int axis = rank > 1 ? lw_channel_axis(norm->layout, rank) : 0;
        LW_TRY(lw_list_axes(call, 1U << axis, &norm->axes));
    }
    return infer_over_axes(call, &norm->axes);
}

static lw_status run_lp_norm(lw_call *call) {
    const lw_lp_norm_descriptor *norm = &call->descriptor.as.lp_norm;
    grouped groups;
    LW_TRY(group_by(call, call->inputs[0], set_of(norm->axes), &groups));
    for (size_t row = 0; row < groups.rows; row++) {
        double *values = row_of(&groups, row);
        lw_sum sum = lw_sum_begin(call->engine);
        for (size_t i = 0; i < groups.size; i++) {
            lw_sum_add(&sum, pow(fabs(values[i]), norm->p));
        }
        double length = pow(lw_max(lw_sum_end(&sum), norm->epsilon), 1 / norm->p);
        rescale(values, groups.size, 0, length != 0 ? 1 / length : 0, 0);
    }
    return ungroup(call, &groups);
}

const lw_op lw_op_lp_norm = {infer_lp_norm, run_lp_norm, 0};

static lw_status infer_mean_variance_norm(lw_call *call) {
    return infer_over_axes(call, &call->descriptor.as.mean_variance_norm.axes);
}

static lw_status run_mean_variance_norm(lw_call *call) {
    const lw_mean_variance_norm_descriptor *norm = &call->descriptor.as.mean_variance_norm;
    grouped groups;
    LW_TRY(group_by(call, call->inputs[0], set_of(norm->axes), &groups));
    for (size_t row = 0; row < groups.rows; row++) {
        lw_moments found = lw_moments_of(call->engine, row_of(&groups, row), groups.size, true);
        double deviation = norm->epsilon_in_root ? sqrt(found.variance + norm->epsilon)
                                                 : sqrt(found.variance) + norm->epsilon;
        double factor = norm->divides ? 1 / deviation : 1;
        rescale(row_of(&groups, row), groups.size, found.mean, factor, 0);
    }
    return ungroup(call, &groups);
}

const lw_op lw_op_mean_variance_norm = {infer_mean_variance_norm, run_mean_variance_norm, 0};

/* Each row is one channel of one sample. */
static lw_status group_planes(lw_call *call, lw_layout layout, grouped *planes, size_t *channels) {
    const lw_array *input = call->inputs[0];
    int axis = lw_channel_axis(layout, input->shape.rank);
    *channels = (size_t)input->shape.dims[axis];
    return group_by(call, input, ~(1U | 1U << axis), planes);
}

/* Requires an element for each channel, or else `other` of them. */
static lw_status require_spread(lw_call *call, const char *what, const lw_array *array,
                                int64_t channels, int64_t other) {
    if (array != NULL && lw_shape_count(&array->shape) == other) {
        return LW_OK;
    }
    return lw_require_count(call, what, array, channels);
}

/* The array's elements are spread evenly over the channels. */
static double of_channel(const lw_array *array, size_t channel, size_t channels, double fallback) {
    if (array == NULL) {
        return fallback;
    }
    return lw_array_get(array, channel / (channels / lw_array_count(array)));
}

static lw_status infer_group_norm(lw_call *call) {
    const lw_group_norm_descriptor *norm = &call->descriptor.as.group_norm;
    int64_t channels = 0;
    LW_TRY(infer_channels(call, norm->layout, &channels));
    if (!LW_IS_KNOWN(call, groups)) {
        return LW_OK;
    }
    LW_TRY(lw_require_range(call, "groups", LW_INTS(norm->groups), 1));
    if (channels >= 0 && channels % norm->groups != 0) {
        return LW_REJECT(call, "%" PRId64 " groups do not divide %" PRId64 " channels",
                         norm->groups, channels);
    }
    LW_TRY(require_spread(call, "scale", call->inputs[1], channels, norm->groups));
    return require_spread(call, "bias", call->inputs[2], channels, norm->groups);
}

static lw_status run_group_norm(lw_call *call) {
    const lw_group_norm_descriptor *norm = &call->descriptor.as.group_norm;
    grouped planes;
    size_t channels = 0;
    LW_TRY(group_planes(call, norm->layout, &planes, &channels));
    size_t in_group = channels / (size_t)norm->groups;
    for (size_t first = 0; first < planes.rows; first += in_group) {
        lw_moments found =
            lw_moments_of(call->engine, row_of(&planes, first), in_group * planes.size, true);
        for (size_t row = first; row < first + in_group; row++) {
            double scale = of_channel(call->inputs[1], row % channels, channels, 1);
            double bias = of_channel(call->inputs[2], row % channels, channels, 0);
            rescale(row_of(&planes, row), planes.size, found.mean,
                    scale / sqrt(found.variance + norm->epsilon), bias);
        }
    }
    return ungroup(call, &planes);
}

const lw_op lw_op_group_norm = {infer_group_norm, run_group_norm, 0};

/* An input, or else a list field in `storage`, or else NULL. */
static const lw_array *input_or_list(const lw_array *input, lw_floats list, lw_array *storage) {
    *storage = (lw_array){LW_FLOAT64, LW_SHAPE((int64_t)list.count), (void *)list.values};
    return input == NULL && list.count > 0 ? storage : input;
}

static lw_status infer_scale_bias(lw_call *call) {
    const lw_scale_bias_descriptor *fields = &call->descriptor.as.scale_bias;
    lw_array lists[2];
    const lw_array *scale = input_or_list(call->inputs[1], fields->scales, &lists[0]);
    const lw_array *bias = input_or_list(call->inputs[2], fields->biases, &lists[1]);
    int64_t channels = 0;
    LW_TRY(infer_channels(call, fields->layout, &channels));
    LW_TRY(require_spread(call, "scale", scale, channels, 1));
    return require_spread(call, "bias", bias, channels, 1);
}

static lw_status run_scale_bias(lw_call *call) {
    const lw_scale_bias_descriptor *fields = &call->descriptor.as.scale_bias;
    lw_array lists[2];
    const lw_array *scale = input_or_list(call->inputs[1], fields->scales, &lists[0]);
    const lw_array *bias = input_or_list(call->inputs[2], fields->biases, &lists[1]);
    grouped planes;
    size_t channels = 0;
    LW_TRY(group_planes(call, fields->layout, &planes, &channels));
    for (size_t row = 0; row < planes.rows; row++) {
        rescale(row_of(&planes, row), planes.size, 0,
                of_channel(scale, row % channels, channels, 1),
                of_channel(bias, row % channels, channels, 0));
    }
    return ungroup(call, &planes);
}

const lw_op lw_op_scale_bias = {infer_scale_bias, run_scale_bias, 0};

static lw_status infer_training_batch_norm(lw_call *call) {
    static const char *const names[] = {"input", "scale", "bias", "mean", "variance"};
    int64_t channels = 0;
    LW_TRY(infer_channels(call, call->descriptor.as.training_batch_norm.layout, &channels));
    for (size_t i = 1; i < LW_COUNT(names); i++) {
        LW_TRY(lw_require_count(call, names[i], call->inputs[i], channels));
    }
    for (size_t i = 1; i <= 2; i++) {
        call->outputs[i] = (lw_array){call->inputs[2 + i]->dtype, LW_SHAPE(channels), NULL};
    }
    return LW_OK;
}

static lw_status run_training_batch_norm(lw_call *call) {
    const lw_training_batch_norm_descriptor *norm = &call->descriptor.as.training_batch_norm;
    int axis = lw_channel_axis(norm->layout, call->inputs[0]->shape.rank);
    grouped channels;
    LW_TRY(group_by(call, call->inputs[0], ~(1U << axis), &channels));
    for (size_t row = 0; row < channels.rows; row++) {
        lw_moments found = lw_moments_of(call->engine, row_of(&channels, row), channels.size, true);
        double factor = lw_array_get(call->inputs[1], row) / sqrt(found.variance + norm->epsilon);
        rescale(row_of(&channels, row), channels.size, found.mean, factor,
                lw_array_get(call->inputs[2], row));
        for (size_t i = 1; i <= 2 && i < call->output_count; i++) {
            double kept = lw_array_get(call->inputs[2 + i], row) * norm->momentum;
            double added = (i == 1 ? found.mean : found.variance) * (1 - norm->momentum);
            lw_array_set(&call->outputs[i], row, kept + added);
        }
    }
    return ungroup(call, &channels);
}

const lw_op lw_op_training_batch_norm = {infer_training_batch_norm, run_training_batch_norm, 0};

static lw_status infer_global_moments(lw_call *call) {
    lw_layout layout = call->descriptor.as.global_moments.layout;
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 3, LW_MAX_RANK));
    LW_TRY(infer_channels(call, layout, &(int64_t){0}));
    for (int i = 0; i < shape->rank - 2; i++) {
        shape->dims[lw_first_spatial_axis(layout) + i] = i == 0 ? 2 : 1;
    }
    return LW_OK;
}

static lw_status run_global_moments(lw_call *call) {
    lw_layout layout = call->descriptor.as.global_moments.layout;
    lw_around results = lw_around_planes(&call->outputs[0].shape, layout);
    grouped planes;
    LW_TRY(group_planes(call, layout, &planes, &(size_t){0}));
    for (size_t row = 0; row < planes.rows; row++) {
        lw_moments found = lw_moments_of(call->engine, row_of(&planes, row), planes.size, true);
        lw_line_write(&call->outputs[0], lw_around_line(results, row),
                      (double[]){found.mean, found.variance});
    }
    return LW_OK;
}

const lw_op lw_op_global_moments = {infer_global_moments, run_global_moments, 0};
