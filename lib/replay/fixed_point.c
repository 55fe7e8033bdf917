/* The errors of fixed-point arithmetic, by their causes. docs/diffing.md gives the reasons. */
#include "replay/fixed_point.h"

#include "ops/real.h"
#include "replay/behaviour.h"

#include <layerwalk/trace.h>

#include <math.h>

enum {
    GROUP_LENGTH = 32,
};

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

lw_slack lw_slack_of(const lw_tensor *result) {
    const lw_layer *layer = result->producer;
    lw_slack slack = {slack_of_rescaling(layer, result), 0};
    if (lw_dtype_describe(result->array.dtype)->bits <= 8 || slack.absolute == least_slack) {
        return slack;
    }
    if (slack.absolute < coarse_slack) {
        /* A 64-bit sum leaves room for only 16 bits of multiplier. */
        slack.relative = 0x1p-15;
    } else if (lw_is_tabulated(&layer->descriptor)) {
        /* Between the 512 entries of a table, a function is taken to be straight. */
        slack.absolute = 8;
    }
    return slack;
}

/* 0 unless a layer dequantises it, by constant scales. */
static double largest_step(const lw_tensor *tensor) {
    const lw_layer *layer = tensor != NULL ? tensor->producer : NULL;
    const lw_array *scales = layer != NULL && layer->descriptor.kind == LW_KIND_DEQUANTISE
                                 ? lw_tensor_constant(layer->inputs[1])
                                 : NULL;
    double largest = scales != NULL ? lw_array_statistics(scales).max : 0;
    return isfinite(largest) ? fmax(largest, 0) : 0;
}

double lw_unit_of_bias(const lw_layer *layer, size_t input) {
    lw_kind kind = layer->descriptor.kind;
    bool is_bias =
        input == 2 && largest_step(layer->inputs[input]) == 0 &&
        (kind == LW_KIND_CONV || kind == LW_KIND_CONV_TRANSPOSE || kind == LW_KIND_DENSE);
    return is_bias ? largest_step(layer->inputs[0]) * largest_step(layer->inputs[1]) : 0;
}

static size_t row_length(const lw_layer *layer, const lw_array *input, lw_hybrid_scheme scheme) {
    const lw_dense_descriptor *dense = lw_as_dense(&layer->descriptor);
    const lw_shape *weights = &layer->inputs[1]->array.shape;
    if (input->shape.rank < 1 || lw_array_count(input) == 0) {
        return 1;
    }
    if (scheme == LW_HYBRID_BY_GROUP) {
        return GROUP_LENGTH;
    }
    if (scheme != LW_HYBRID_BY_PIXEL &&
        lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_CONVOLUTION) {
        return lw_array_count(input) / (size_t)input->shape.dims[0];
    }
    int64_t features =
        dense != NULL && weights->rank == 2 ? weights->dims[dense->transpose_weights ? 1 : 0] : 0;
    return (size_t)(features > 0 ? features : input->shape.dims[input->shape.rank - 1]);
}

void lw_round_hybrid_input(const lw_layer *layer, const lw_array *input, lw_hybrid_scheme scheme,
                           lw_array *rounded) {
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
        double step = scheme == LW_HYBRID_SYMMETRIC || scheme == LW_HYBRID_BY_GROUP
                          ? fmax(-low, high) / INT8_MAX
                          : (high - low) / UINT8_MAX;
        for (size_t i = start; i < end; i++) {
            double value = lw_array_get(input, i);
            lw_array_set(rounded, i, step > 0 ? round(value / step) * step : value);
        }
    }
}
