/* Normalisations. Those that ONNX gained late are spelt out for older opsets. */
#include "writers.h"

#include <float.h>
#include <math.h>

static int64_t channel_count(const lw_scribe *self, lw_layout layout) {
    const lw_shape *shape = lw_input_shape(self, 0);
    return shape->rank < 2 ? LW_DIM_UNKNOWN
                           : shape->dims[layout == LW_CHANNELS_FIRST ? 1 : shape->rank - 1];
}

static const char *scale_and_shift(lw_scribe *self, const char *x, const char *scale,
                                   const char *bias) {
    x = scale[0] != '\0' ? LW_NODE(self, "Mul", x, scale) : x;
    return bias[0] != '\0' ? LW_NODE(self, "Add", x, bias) : x;
}

static void write_batch_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_batch_norm_descriptor *norm = &descriptor->as.batch_norm;
    const char *x = lw_input(self, 0);
    if (norm->per_cell) {
        const char *deviation =
            LW_NODE(self, "Sqrt", lw_plus(self, lw_operand(self, 4), norm->epsilon));
        x = LW_NODE(self, "Div", LW_NODE(self, "Sub", x, lw_operand(self, 3)), deviation);
        lw_give(self, 0, scale_and_shift(self, x, lw_operand(self, 1), lw_operand(self, 2)));
        return;
    }
    x = LW_NODE(self, "BatchNormalization", lw_to_channels_first(self, x, norm->layout),
                lw_flat_operand(self, 1), lw_flat_operand(self, 2), lw_flat_operand(self, 3),
                lw_flat_operand(self, 4));
    lw_set_float(self, "epsilon", norm->epsilon);
    lw_give(self, 0, lw_from_channels_first(self, x, norm->layout));
}

static const char *normalise_instances(lw_scribe *self, const char *x, const char *scale,
                                       const char *bias, double epsilon) {
    const char *result = LW_NODE(self, "InstanceNormalization", x, scale, bias);
    lw_set_float(self, "epsilon", epsilon);
    return result;
}

static void write_instance_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_instance_norm_descriptor *norm = &descriptor->as.instance_norm;
    int64_t channels = channel_count(self, norm->layout);
    lw_dtype dtype = self->now.dtype;
    const char *scale = lw_has_input(self, 1) ? lw_flat_operand(self, 1)
                                              : lw_repeated(self, dtype, channels, norm->gamma);
    const char *bias = lw_has_input(self, 2) ? lw_flat_operand(self, 2)
                                             : lw_repeated(self, dtype, channels, norm->beta);
    const char *x = lw_to_channels_first(self, lw_input(self, 0), norm->layout);
    x = normalise_instances(self, x, scale, bias, norm->epsilon);
    lw_give(self, 0, lw_from_channels_first(self, x, norm->layout));
}

static void write_group_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_group_norm_descriptor *norm = &descriptor->as.group_norm;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), norm->layout);
    int64_t channels = channel_count(self, norm->layout);
    const char *factors[2];
    bool is_per_group[2];
    for (size_t i = 0; i < 2; i++) {
        is_per_group[i] =
            lw_shape_count(lw_input_shape(self, 1 + i)) == norm->groups && norm->groups != channels;
        if (lw_has_input(self, 1 + i) && lw_shape_count(lw_input_shape(self, 1 + i)) < 0) {
            lw_refuse(self, "a scale or a bias of unknown size");
        }
        factors[i] = is_per_group[i]
                         ? lw_reshape(self, lw_operand(self, 1 + i), LW_INTS(-1, 1))
                         : lw_along_channels(self, lw_operand(self, 1 + i), LW_CHANNELS_FIRST);
    }
    const char *groups = lw_reshape(self, x, LW_INTS(0, norm->groups, -1));
    groups =
        normalise_instances(self, groups, lw_repeated(self, self->now.dtype, norm->groups, 1),
                            lw_repeated(self, self->now.dtype, norm->groups, 0), norm->epsilon);
    if (is_per_group[1] && !is_per_group[0] && lw_has_input(self, 1)) {
        lw_refuse(self, "a scale for each channel with a bias for each group");
    }
    groups = scale_and_shift(self, groups, is_per_group[0] ? factors[0] : "",
                             is_per_group[1] ? factors[1] : "");
    x = scale_and_shift(self, lw_reshape_like(self, groups, x), is_per_group[0] ? "" : factors[0],
                        is_per_group[1] ? "" : factors[1]);
    lw_give(self, 0, lw_from_channels_first(self, x, norm->layout));
}

static const char *mean_square(lw_scribe *self, const char *x, lw_ints axes) {
    return lw_reduce_over(self, "ReduceMean", LW_NODE(self, "Mul", x, x), axes, true);
}

/* The squares of 16-bit floats overflow, so their statistics are taken in float32. */
static const char *spell_layer_norm(lw_scribe *self, const lw_layer_norm_descriptor *norm,
                                    const char *x) {
    lw_dtype dtype = self->now.dtype;
    lw_axes axes = lw_axis_range(norm->axis, norm->axis < 0 ? 0 : lw_input_rank(self, 0));
    self->now.dtype = lw_dtype_describe(dtype)->bits == 16 ? LW_FLOAT32 : dtype;
    x = lw_cast(self, x, dtype, self->now.dtype);
    if (norm->type == LW_LAYER_NORM_CENTRED) {
        const char *mean = lw_reduce_over(self, "ReduceMean", x, lw_listed(&axes), true);
        x = LW_NODE(self, "Sub", x, mean);
        if (lw_layer_output(self->now.layer, 1) != NULL) {
            lw_give(self, 1, lw_cast(self, mean, self->now.dtype, norm->statistics_dtype));
        }
    }
    const char *deviation =
        LW_NODE(self, "Sqrt", lw_plus(self, mean_square(self, x, lw_listed(&axes)), norm->epsilon));
    if (lw_layer_output(self->now.layer, 2) != NULL) {
        lw_give(self, 2,
                lw_cast(self, LW_NODE(self, "Reciprocal", deviation), self->now.dtype,
                        norm->statistics_dtype));
    }
    x = lw_cast(self, LW_NODE(self, "Div", x, deviation), self->now.dtype, dtype);
    self->now.dtype = dtype;
    return x;
}

static void write_layer_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_layer_norm_descriptor *norm = &descriptor->as.layer_norm;
    const char *x = lw_input(self, 0);
    if (self->opset >= 17 && norm->type == LW_LAYER_NORM_CENTRED && lw_has_input(self, 1) &&
        norm->statistics_dtype == LW_FLOAT32) {
        lw_final_node(self, "LayerNormalization",
                      LW_NAMES(x, lw_operand(self, 1), lw_operand(self, 2)));
        lw_set_int(self, "axis", norm->axis);
        lw_set_float(self, "epsilon", norm->epsilon);
        return;
    }
    x = spell_layer_norm(self, norm, x);
    lw_give(self, 0, scale_and_shift(self, x, lw_operand(self, 1), lw_operand(self, 2)));
}

static void write_mean_variance_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_mean_variance_norm_descriptor *norm = &descriptor->as.mean_variance_norm;
    const char *x = lw_input(self, 0);
    x = LW_NODE(self, "Sub", x, lw_reduce_over(self, "ReduceMean", x, norm->axes, true));
    if (norm->divides) {
        double inside = norm->epsilon_in_root ? norm->epsilon : 0;
        const char *variance = lw_plus(self, mean_square(self, x, norm->axes), inside);
        const char *deviation = LW_NODE(self, "Sqrt", variance);
        x = LW_NODE(self, "Div", x, lw_plus(self, deviation, norm->epsilon - inside));
    }
    lw_give(self, 0, x);
}

/* A sum of 0 is raised to the least normal float32, so that the result is 0. */
static void write_lp_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_lp_norm_descriptor *norm = &descriptor->as.lp_norm;
    const char *x = lw_input(self, 0);
    if (norm->axes.count == 1 && norm->epsilon == 0 && (norm->p == 1 || norm->p == 2)) {
        lw_give(self, 0, LW_NODE(self, "LpNormalization", x));
        lw_set_int(self, "axis", norm->axes.values[0]);
        lw_set_int(self, "p", (int64_t)norm->p);
        return;
    }
    const char *powers =
        norm->p == 2 ? LW_NODE(self, "Mul", x, x)
                     : LW_NODE(self, "Pow", LW_NODE(self, "Abs", x), lw_number(self, norm->p));
    const char *sum = lw_reduce_over(self, "ReduceSum", powers, norm->axes, true);
    sum = lw_clip(self, sum, fmax(norm->epsilon, FLT_MIN), INFINITY);
    const char *length = norm->p == 2 ? LW_NODE(self, "Sqrt", sum)
                                      : LW_NODE(self, "Pow", sum, lw_number(self, 1 / norm->p));
    lw_give(self, 0, LW_NODE(self, "Div", x, length));
}

/* The mean of the squares in each window of a channel, in which cells outside count as 0. */
static const char *mean_square_within(lw_scribe *self, const char *x, int64_t size) {
    size_t count = (size_t)(lw_input_rank(self, 0) > 2 ? lw_input_rank(self, 0) - 2 : 0);
    lw_axes window = {.count = count};
    lw_axes pads = {.count = 2 * count};
    for (size_t i = 0; i < count; i++) {
        window.values[i] = size;
        pads.values[i] = (size - 1) / 2;
        pads.values[count + i] = size / 2;
    }
    const char *means = LW_NODE(self, "AveragePool", LW_NODE(self, "Mul", x, x));
    lw_set_window(self, lw_listed(&window), (lw_ints){0}, LW_PADDING_EXPLICIT, lw_listed(&pads));
    lw_set_int(self, "count_include_pad", 1);
    return means;
}

static void write_local_response_norm(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_local_response_norm_descriptor *norm = &descriptor->as.local_response_norm;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), norm->layout);
    bool is_across = norm->channel_type == LW_ACROSS_CHANNELS;
    double cells = pow((double)norm->size, is_across ? 1 : lw_input_rank(self, 0) - 2);
    double alpha = norm->averages ? norm->alpha : norm->alpha * cells;
    if (norm->method != LW_RESPONSE_BRIGHTNESS) {
        lw_refuse(self, "a method that ONNX lacks");
    } else if (is_across) {
        x = LW_NODE(self, "LRN", x);
        lw_set_int(self, "size", norm->size);
        lw_set_float(self, "alpha", alpha);
        lw_set_float(self, "beta", norm->beta);
        lw_set_float(self, "bias", norm->k);
    } else {
        const char *base =
            lw_plus(self, lw_times(self, mean_square_within(self, x, norm->size), alpha), norm->k);
        x = LW_NODE(self, "Div", x, LW_NODE(self, "Pow", base, lw_number(self, norm->beta)));
    }
    lw_give(self, 0, lw_from_channels_first(self, x, norm->layout));
}

static void write_scale_bias(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_scale_bias_descriptor *affine = &descriptor->as.scale_bias;
    const char *scale = lw_has_input(self, 1) ? lw_operand(self, 1)
                                              : lw_field_list(self, "scales", self->now.dtype);
    const char *bias = lw_has_input(self, 2) ? lw_operand(self, 2)
                                             : lw_field_list(self, "biases", self->now.dtype);
    scale = lw_along_channels(self, scale, affine->layout);
    bias = lw_along_channels(self, bias, affine->layout);
    lw_give(self, 0, scale_and_shift(self, lw_input(self, 0), scale, bias));
}

const lw_writer_row lw_normalisation_writers[] = {
    {LW_KIND_BATCH_NORM, write_batch_norm},
    {LW_KIND_INSTANCE_NORM, write_instance_norm},
    {LW_KIND_GROUP_NORM, write_group_norm},
    {LW_KIND_LAYER_NORM, write_layer_norm},
    {LW_KIND_MEAN_VARIANCE_NORM, write_mean_variance_norm},
    {LW_KIND_LP_NORM, write_lp_norm},
    {LW_KIND_LOCAL_RESPONSE_NORM, write_local_response_norm},
    {LW_KIND_SCALE_BIAS, write_scale_bias},
    {0},
};
