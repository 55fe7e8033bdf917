/* Most of a layer's behaviour follows from its traits, family and types. The rest is by function.
 */
#include "ops/rounding/behaviour.h"

#include "ops/real.h"

#include <math.h>

static const lw_behaviour exact = {0};
static const lw_behaviour selecting = {.selects = true};
static const lw_behaviour stepping = {.steps = true};
static const lw_behaviour rounding = {.rounds = true};
static const lw_behaviour approximated = {.rounds = true, .is_approximated = true};
static const lw_behaviour choosing = {.steps = true, .selects = true};
static const lw_behaviour rounding_to_steps = {.rounds = true, .steps = true};
static const lw_behaviour summing = {.rounds = true, .sums = true};

static lw_behaviour of_activation(lw_activation function) {
    switch (function) {
    case LW_ACTIVATION_NONE:
    case LW_ACTIVATION_RELU:
    case LW_ACTIVATION_CLIP:
        return selecting;
    case LW_ACTIVATION_THRESHOLDED_RELU:
    case LW_ACTIVATION_SHRINK:
        return choosing;
    case LW_ACTIVATION_LEAKY_RELU:
    case LW_ACTIVATION_SOFTSIGN:
    case LW_ACTIVATION_AFFINE:
        return rounding;
    default:
        return approximated;
    }
}

static lw_behaviour of_unary(lw_unary_function function) {
    switch (function) {
    case LW_UNARY_ABS:
    case LW_UNARY_NEGATE:
        return exact;
    case LW_UNARY_SIGN:
    case LW_UNARY_FLOOR:
    case LW_UNARY_CEIL:
    case LW_UNARY_ROUND:
    case LW_UNARY_ROUND_AWAY:
        return stepping;
    case LW_UNARY_RECIPROCAL:
    case LW_UNARY_SQRT:
    case LW_UNARY_RSQRT:
    case LW_UNARY_SQUARE:
    case LW_UNARY_EXP:
        return rounding;
    default:
        return approximated;
    }
}

static lw_behaviour of_arithmetic(lw_arithmetic_operation operation) {
    switch (operation) {
    case LW_ARITHMETIC_MIN:
    case LW_ARITHMETIC_MAX:
        return selecting;
    case LW_ARITHMETIC_MOD:
    case LW_ARITHMETIC_FMOD:
        return stepping;
    case LW_ARITHMETIC_FLOOR_DIVIDE:
        return rounding_to_steps;
    default:
        return rounding;
    }
}

static lw_behaviour of_softmax(lw_softmax_function function) {
    if (function == LW_SOFTMAX_HARD) {
        return choosing;
    }
    return (lw_behaviour){
        .rounds = true, .sums = true, .is_approximated = function == LW_SOFTMAX_LOG};
}

static lw_behaviour of_reduction(lw_reduction operation) {
    return operation == LW_REDUCE_MAX || operation == LW_REDUCE_MIN ? selecting : summing;
}

static lw_behaviour of_combination(lw_combination combination) {
    if (combination == LW_COMBINE_REPLACE) {
        return exact;
    }
    return combination == LW_COMBINE_MIN || combination == LW_COMBINE_MAX ? selecting : summing;
}

static lw_behaviour of_family(lw_family family) {
    switch (family) {
    case LW_FAMILY_ACTIVATION:
    case LW_FAMILY_ELEMENTWISE:
    case LW_FAMILY_QUANTISATION:
        return rounding;
    case LW_FAMILY_RECURRENT:
        return (lw_behaviour){.rounds = true, .sums = true, .is_approximated = true};
    default:
        return summing;
    }
}

static lw_behaviour of_float_layer(const lw_descriptor *descriptor) {
    switch (descriptor->kind) {
    case LW_KIND_ACTIVATION:
        return of_activation(descriptor->as.activation.function);
    case LW_KIND_BIASED_ACTIVATION:
        return approximated;
    case LW_KIND_DETECTION_OUTPUT:
    case LW_KIND_FAKE_QUANTISE:
    case LW_KIND_DYNAMIC_QUANTISE:
        return (lw_behaviour){.rounds = true, .steps = true, .selects = true};
    case LW_KIND_PACKED_MATMUL:
        return (lw_behaviour){
            .rounds = true, .sums = true, .steps = descriptor->as.packed_matmul.quantise_input};
    case LW_KIND_EXPERTS:
        return (lw_behaviour){.rounds = true, .sums = true, .steps = true, .selects = true};
    case LW_KIND_QUANTISED_MATMUL:
        return (lw_behaviour){
            .rounds = true, .sums = true, .steps = descriptor->as.quantised_matmul.dynamic};
    case LW_KIND_QUANTISED_LSTM:
        return (lw_behaviour){.rounds = true, .sums = true, .steps = true, .is_approximated = true};
    case LW_KIND_UNARY:
        return of_unary(descriptor->as.unary.function);
    case LW_KIND_ARITHMETIC:
        return of_arithmetic(descriptor->as.arithmetic.operation);
    case LW_KIND_SOFTMAX:
        return of_softmax(descriptor->as.softmax.function);
    case LW_KIND_REDUCE:
        return of_reduction(descriptor->as.reduce.operation);
    case LW_KIND_POOL:
        return descriptor->as.pool.type == LW_POOL_MAX ? selecting : summing;
    case LW_KIND_GLOBAL_POOL:
        return descriptor->as.global_pool.type == LW_POOL_MAX ? selecting : summing;
    case LW_KIND_SCATTER_ELEMENTS:
        return of_combination(descriptor->as.scatter_elements.combination);
    case LW_KIND_SCATTER_ND:
        return of_combination(descriptor->as.scatter_nd.combination);
    case LW_KIND_RESIZE:
        return descriptor->as.resize.method == LW_RESIZE_NEAREST ? exact : summing;
    case LW_KIND_GRID_SAMPLE:
        return descriptor->as.grid_sample.method == LW_RESIZE_NEAREST ? rounding_to_steps : summing;
    case LW_KIND_SIGNAL_WINDOW:
        return approximated;
    case LW_KIND_ROI_ALIGN:
        return (lw_behaviour){.rounds = true, .sums = true, .steps = true};
    case LW_KIND_CAST:
        return exact;
    default:
        return of_family(lw_kind_describe(descriptor->kind)->family);
    }
}

/* It is approximated as it would be in a layer of its own. */
static lw_behaviour with_fused_activation(const lw_descriptor *descriptor, lw_behaviour own) {
    const lw_field *field = lw_kind_find_field(descriptor->kind, "activation");
    if (field != NULL) {
        lw_activation function = (lw_activation)lw_field_get(descriptor, field).integer;
        own.is_approximated |= of_activation(function).is_approximated;
    }
    return own;
}

static bool has_float(lw_tensor *const *tensors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tensors[i] != NULL && (lw_is_precision(tensors[i]->array.dtype) ||
                                   tensors[i]->array.dtype == LW_DTYPE_UNKNOWN)) {
            return true;
        }
    }
    return false;
}

lw_behaviour lw_behaviour_of(const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    lw_family family = lw_kind_describe(kind)->family;
    if (layer->subgraph_count > 0) {
        /* The layers inside it do the rounding. */
        return (lw_behaviour){.sums = true};
    }
    if (lw_layer_is_hybrid(layer)) {
        return (lw_behaviour){.rounds = true, .sums = true, .steps = true};
    }
    if (lw_layer_takes_reals(layer) && layer->output_count > 0 &&
        lw_is_quantised(layer->outputs[0])) {
        return rounding_to_steps;
    }
    if (kind == LW_KIND_TOP_K || kind == LW_KIND_NON_ZERO || kind == LW_KIND_UNIQUE ||
        kind == LW_KIND_ROI_POOL) {
        return choosing;
    }
    if (kind == LW_KIND_DETECTION_POSTPROCESS || kind == LW_KIND_NON_MAX_SUPPRESSION) {
        return (lw_behaviour){.rounds = true, .steps = true, .selects = true};
    }
    if (lw_op_of(kind)->traits & LW_OP_EXACT) {
        return family == LW_FAMILY_REDUCTION ? selecting : exact;
    }
    if (has_float(layer->outputs, layer->output_count)) {
        return with_fused_activation(&layer->descriptor, of_float_layer(&layer->descriptor));
    }
    if (!has_float(layer->inputs, lw_layer_data_input_count(layer))) {
        return exact;
    }
    /* From floats to integers: comparisons and casts decide exactly, but scaling rounds first. */
    bool decides = kind == LW_KIND_COMPARE || kind == LW_KIND_CAST || kind == LW_KIND_UNARY ||
                   family == LW_FAMILY_REDUCTION || family == LW_FAMILY_MOVEMENT;
    return (lw_behaviour){.rounds = !decides, .steps = true, .selects = true};
}

bool lw_chooses(const lw_layer *layer) {
    lw_behaviour behaviour = lw_behaviour_of(layer);
    return behaviour.steps && behaviour.selects &&
           lw_kind_describe(layer->descriptor.kind)->family != LW_FAMILY_QUANTISATION;
}

bool lw_has_spare_rows(const lw_tensor *tensor) {
    const lw_layer *layer = tensor->producer;
    return layer != NULL && layer->descriptor.kind == LW_KIND_CACHED_ATTENTION &&
           layer->descriptor.as.cached_attention.evicts && tensor != layer->outputs[0];
}

bool lw_clips_result(const lw_layer *layer) {
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, "activation");
    int64_t function = field != NULL ? lw_field_get(&layer->descriptor, field).integer : -1;
    return function == LW_ACTIVATION_RELU || function == LW_ACTIVATION_CLIP;
}

bool lw_casts_what_fits(const lw_array *operand, const lw_array *result) {
    const lw_dtype_info *type = lw_dtype_describe(result->dtype);
    for (size_t i = 0, count = lw_array_count(result); i < count; i++) {
        double whole = trunc(lw_array_get(operand, i));
        if (whole >= type->lowest && whole < type->highest + 1 &&
            whole != lw_array_get(result, i)) {
            return false;
        }
    }
    return true;
}

bool lw_multiplies(lw_kind kind) {
    lw_family family = lw_kind_describe(kind)->family;
    return family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_MATRIX ||
           family == LW_FAMILY_RECURRENT || family == LW_FAMILY_ATTENTION;
}

size_t lw_roundings_in(const lw_layer *layer) {
    if (layer->descriptor.kind == LW_KIND_QUANTISED_LSTM) {
        return SIZE_MAX;
    }
    bool gives_codes = layer->output_count > 0 && lw_is_quantised(layer->outputs[0]);
    bool has_grid = gives_codes || lw_multiplies(layer->descriptor.kind) ||
                    lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION;
    bool takes_data = layer->input_count > 0 && layer->inputs[0] != NULL &&
                      layer->inputs[0]->role != LW_TENSOR_CONSTANT;
    return has_grid && takes_data && lw_behaviour_of(layer).steps;
}

bool lw_is_approximated(const lw_descriptor *descriptor) {
    return of_float_layer(descriptor).is_approximated;
}

bool lw_has_single_constants(const lw_descriptor *descriptor) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    return kind->family == LW_FAMILY_RESAMPLING || kind->family == LW_FAMILY_ATTENTION ||
           descriptor->kind == LW_KIND_ROI_ALIGN ||
           (kind->family == LW_FAMILY_ACTIVATION && lw_is_approximated(descriptor));
}

bool lw_is_tabulated(const lw_descriptor *descriptor) {
    lw_kind kind = descriptor->kind;
    return kind == LW_KIND_SOFTMAX || of_float_layer(descriptor).is_approximated ||
           (kind == LW_KIND_UNARY && of_float_layer(descriptor).rounds);
}

bool lw_is_precision(lw_dtype dtype) {
    return lw_dtype_is_float(dtype) && lw_dtype_describe(dtype)->bits >= 16;
}

lw_dtype lw_coarser(lw_dtype a, lw_dtype b) {
    if (!lw_is_precision(b)) {
        return lw_is_precision(a) ? a : LW_DTYPE_UNKNOWN;
    }
    if (!lw_is_precision(a)) {
        return b;
    }
    return lw_dtype_describe(a)->epsilon > lw_dtype_describe(b)->epsilon ? a : b;
}
