/* The errors of fixed-point arithmetic, by their causes. docs/judging.md gives the reasons. */
#include "ops/rounding/fixed_point.h"

#include "ops/real.h"
#include "ops/rounding/behaviour.h"
#include "ops/support/view.h"

#include <float.h>
#include <math.h>

enum {
    GROUP_LENGTH = 32,
};

/* How far, in steps, a result may be off before it is rounded: absolute + relative * its size. */
typedef struct slack {
    double absolute;
    double relative;
} slack;

/* How a runtime quantises a hybrid layer's float input to 8 bits, a row at a time. The rows of a
 * convolution are its samples, unless it is taken as a matrix product. */
typedef enum hybrid_scheme {
    HYBRID_SYMMETRIC,  /* Over a range that is symmetric about 0. */
    HYBRID_ASYMMETRIC, /* Over the least range that holds 0. */
    HYBRID_BY_PIXEL,   /* The same, along the last axis alone. */
    HYBRID_BY_GROUP,   /* Symmetric, over each group of elements along the last axis. */
    HYBRID_SCHEME_COUNT,
} hybrid_scheme;

static const double least_slack = 0x1p-8;
static const double coarse_slack = 0.5 - 0x1p-8;

static double largest_scale(const lw_tensor *tensor) {
    double largest = 0;
    for (size_t i = 0; i < tensor->quantisation.scales.count; i++) {
        largest = fmax(largest, tensor->quantisation.scales.values[i]);
    }
    return largest;
}

static bool is_operation(const lw_layer *layer, lw_arithmetic_operation operation) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&layer->descriptor);
    return arithmetic != NULL && arithmetic->operation == operation;
}

static double slack_of_rescaling(const lw_layer *layer, const lw_tensor *result) {
    lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
    if (is_operation(layer, LW_ARITHMETIC_ADD) || is_operation(layer, LW_ARITHMETIC_SUBTRACT) ||
        layer->descriptor.kind == LW_KIND_POOL) {
        return least_slack;
    }
    bool multiplies = family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_MATRIX ||
                      is_operation(layer, LW_ARITHMETIC_MULTIPLY);
    if (multiplies && lw_layer_data_input_count(layer) > 1 && lw_is_quantised(layer->inputs[0]) &&
        lw_is_quantised(layer->inputs[1])) {
        /* The exact sum is rounded twice, the first time by less than one of its own units. */
        double unit = largest_scale(layer->inputs[0]) * largest_scale(layer->inputs[1]);
        return least_slack + fmin(unit / largest_scale(result), 0.25);
    }
    return coarse_slack;
}

static slack slack_of(const lw_tensor *result) {
    const lw_layer *layer = result->producer;
    slack found = {slack_of_rescaling(layer, result), 0};
    if (lw_dtype_describe(result->array.dtype)->bits <= 8 || found.absolute == least_slack) {
        return found;
    }
    if (found.absolute < coarse_slack) {
        /* A 64-bit sum leaves room for only 16 bits of multiplier. */
        found.relative = 0x1p-15;
    } else if (lw_is_tabulated(&layer->descriptor)) {
        /* Between the 512 entries of a table, a function is taken to be straight. */
        found.absolute = 8;
    }
    return found;
}

static bool takes_means(const lw_descriptor *descriptor) {
    const lw_pool_descriptor *pool = lw_as_pool(descriptor);
    const lw_global_pool_descriptor *global = lw_as_global_pool(descriptor);
    return (pool != NULL && pool->type == LW_POOL_AVERAGE) ||
           (global != NULL && global->type == LW_POOL_AVERAGE);
}

void lw_shift_before_rounding(const lw_trial *trial, const lw_tensor *tensor, double *steps,
                              size_t count) {
    slack most = slack_of(tensor);
    bool floors = trial->numerics.floored_means && takes_means(&tensor->producer->descriptor);
    /* The first trial shifts all results up and its mirror down, to tip every tie within reach. */
    double common_side = trial->number == 1 ? 1 : -1;
    for (size_t i = 0; i < count; i++) {
        double side = trial->number <= 2 ? common_side : lw_trial_draw(trial->number, steps[i]);
        steps[i] += copysign(most.absolute + most.relative * fabs(steps[i]), side);
        steps[i] -= floors ? 0.5 : 0;
    }
}

static bool is_made_by(const lw_tensor *tensor, lw_kind kind) {
    return tensor != NULL && tensor->producer != NULL && tensor->producer->descriptor.kind == kind;
}

/* 0 unless a layer dequantises it, by constant scales. */
static double largest_step(const lw_tensor *tensor) {
    return is_made_by(tensor, LW_KIND_DEQUANTISE)
               ? lw_array_peak(lw_tensor_constant(tensor->producer->inputs[1]))
               : 0;
}

/* A scale that comes at run time shows in the least gap between neighbouring values. */
static double step_of_operand(const lw_tensor *tensor, const lw_array *operand) {
    if (!is_made_by(tensor, LW_KIND_DEQUANTISE) || largest_step(tensor) > 0) {
        return largest_step(tensor);
    }
    double step = INFINITY;
    double before = 0;
    for (size_t i = 0, count = lw_array_count(operand); i < count; i++) {
        double value = lw_array_get(operand, i);
        step = value != before ? fmin(step, fabs(value - before)) : step;
        before = value;
    }
    return isfinite(step) ? step : 0;
}

double lw_unit_of_bias(const lw_layer *layer, const lw_array *const *operands) {
    lw_kind kind = layer->descriptor.kind;
    bool has_float_bias =
        (kind == LW_KIND_CONV || kind == LW_KIND_CONV_TRANSPOSE || kind == LW_KIND_DENSE) &&
        layer->input_count > 2 && layer->inputs[2] != NULL && largest_step(layer->inputs[2]) == 0;
    return has_float_bias ? step_of_operand(layer->inputs[0], operands[0]) *
                                step_of_operand(layer->inputs[1], operands[1])
                          : 0;
}

/* The low or the high bound of what a fake_quantise gives; NULL unless it is a constant. */
static const lw_array *bound_of(const lw_tensor *tensor, bool high) {
    return is_made_by(tensor, LW_KIND_FAKE_QUANTISE)
               ? lw_tensor_constant(tensor->producer->inputs[high ? 4 : 3])
               : NULL;
}

double lw_error_of_codes(const lw_tensor *tensor, const lw_array *operand) {
    if (!is_made_by(tensor, LW_KIND_FAKE_QUANTISE) && !is_made_by(tensor, LW_KIND_DEQUANTISE)) {
        return 0;
    }
    double range =
        fmax(lw_array_peak(bound_of(tensor, false)), lw_array_peak(bound_of(tensor, true)));
    /* Where the bounds are not stated, the operand's own peak stands for them. */
    return 4 * FLT_EPSILON * (range > 0 ? range : lw_array_peak(operand));
}

double lw_skipped_step(const lw_trial *trial, const lw_layer *layer, size_t input) {
    const lw_tensor *tensor = layer->inputs[input];
    if (!trial->numerics.skipped_roundings || !is_operation(layer, LW_ARITHMETIC_ADD)) {
        return 0;
    }
    const lw_tensor *rounded =
        is_made_by(tensor, LW_KIND_DEQUANTISE) ? tensor->producer->inputs[0] : tensor;
    /* What the run recorded, it did round. */
    if (rounded->producer == NULL || lw_tensor_user_count(tensor) > 1 ||
        !trial->computes(trial->context, rounded->producer)) {
        return 0;
    }
    if (is_made_by(tensor, LW_KIND_FAKE_QUANTISE)) {
        double range =
            lw_array_peak(bound_of(tensor, false)) + lw_array_peak(bound_of(tensor, true));
        return range / (double)(tensor->producer->descriptor.as.fake_quantise.levels - 1);
    }
    return lw_is_quantised(tensor) ? largest_scale(tensor) : largest_step(tensor);
}

static size_t row_length(const lw_layer *layer, const lw_array *input, hybrid_scheme scheme) {
    const lw_dense_descriptor *dense = lw_as_dense(&layer->descriptor);
    const lw_shape *weights = &layer->inputs[1]->array.shape;
    if (input->shape.rank < 1 || lw_array_count(input) == 0) {
        return 1;
    }
    if (scheme == HYBRID_BY_GROUP) {
        return GROUP_LENGTH;
    }
    if (scheme != HYBRID_BY_PIXEL &&
        lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_CONVOLUTION) {
        return lw_array_count(input) / (size_t)input->shape.dims[0];
    }
    int64_t features =
        dense != NULL && weights->rank == 2 ? weights->dims[dense->transpose_weights ? 1 : 0] : 0;
    return (size_t)(features > 0 ? features : input->shape.dims[input->shape.rank - 1]);
}

/* The first trials round as runtimes do. The others are off by as much either way, for a runtime
 * whose rows, ties or ends of range differ from those. */
void lw_round_hybrid_input(const lw_trial *trial, const lw_layer *layer, const lw_array *input,
                           lw_array *rounded) {
    hybrid_scheme scheme = (hybrid_scheme)((trial->number - 1) % HYBRID_SCHEME_COUNT);
    bool is_faithful = trial->number <= HYBRID_SCHEME_COUNT;
    size_t count = lw_array_count(input);
    size_t length = row_length(layer, input, scheme);
    for (size_t start = 0; start < count; start += length) {
        size_t end = count - start < length ? count : start + length;
        double low = 0;
        double high = 0;
        for (size_t i = start; i < end; i++) {
            low = fmin(low, lw_array_get(input, i));
            high = fmax(high, lw_array_get(input, i));
        }
        double step = scheme == HYBRID_SYMMETRIC || scheme == HYBRID_BY_GROUP
                          ? fmax(-low, high) / INT8_MAX
                          : (high - low) / UINT8_MAX;
        for (size_t i = start; i < end; i++) {
            double value = lw_array_get(input, i);
            double error = step > 0 ? round(value / step) * step - value : 0;
            bool is_reversed = !is_faithful && lw_trial_draw(trial->number, value) < 0;
            lw_array_set(rounded, i, is_reversed ? value - error : value + error);
        }
    }
}
