/* Steps come from a tensor's own parameters, or from the inputs of the layer that made it. */
#include "canon/steps.h"

#include "graph/signature.h"

#include <math.h>
#include <string.h>

enum {
    MOST_MOVES = 16,
};

static lw_steps make_steps(double scale, double zero_point, lw_dtype codes, bool holds_codes) {
    const lw_dtype_info *type = lw_dtype_describe(codes);
    if (!type->is_integer || !(scale > 0) || isnan(zero_point)) {
        return (lw_steps){0};
    }
    return (lw_steps){scale, zero_point, (type->lowest - zero_point) * scale,
                      (type->highest - zero_point) * scale, holds_codes};
}

/* `absent` if the layer has no such input; NaN if it is not one constant number. */
static double number_in(const lw_layer *layer, const char *role, double absent) {
    const char *signature = lw_kind_describe(layer->descriptor.kind)->inputs;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        lw_slot slot = lw_signature_slot(signature, i);
        if (slot.name_length == strlen(role) && strncmp(slot.name, role, slot.name_length) == 0 &&
            layer->inputs[i] != NULL) {
            const lw_array *constant = lw_tensor_constant(layer->inputs[i]);
            return constant != NULL && lw_array_count(constant) == 1 ? lw_array_get(constant, 0)
                                                                     : NAN;
        }
    }
    return absent;
}

static lw_steps from_producer(const lw_tensor *tensor) {
    const lw_layer *layer = tensor->producer;
    lw_kind kind = layer->descriptor.kind;
    if (kind == LW_KIND_FAKE_QUANTISE) {
        double lowest = number_in(layer, "output_low", NAN);
        double highest = number_in(layer, "output_high", NAN);
        double scale = (highest - lowest) / (double)(layer->descriptor.as.fake_quantise.levels - 1);
        return scale > 0 ? (lw_steps){scale, -lowest / scale, lowest, highest, false}
                         : (lw_steps){0};
    }
    if (kind == LW_KIND_QUANTISE || kind == LW_KIND_DEQUANTISE) {
        const lw_tensor *codes = kind == LW_KIND_QUANTISE ? tensor : layer->inputs[0];
        return make_steps(number_in(layer, "scale", NAN), number_in(layer, "zero_point", 0),
                          codes->array.dtype, kind == LW_KIND_QUANTISE);
    }
    return make_steps(number_in(layer, "output_scale", NAN),
                      number_in(layer, "output_zero_point", 0), tensor->array.dtype, true);
}

bool lw_passes_codes_on(const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    lw_family family = lw_kind_describe(kind)->family;
    bool moves = family == LW_FAMILY_SHAPE || family == LW_FAMILY_MOVEMENT ||
                 kind == LW_KIND_RESIZE ||
                 (kind == LW_KIND_POOL && layer->descriptor.as.pool.type == LW_POOL_MAX);
    const lw_tensor *input = lw_layer_input(layer, 0);
    return moves && kind != LW_KIND_CONCAT && input != NULL &&
           input->array.dtype == layer->outputs[0]->array.dtype;
}

lw_steps lw_steps_of(const lw_tensor *tensor) {
    for (int moves = 0; moves < MOST_MOVES; moves++) {
        const lw_quantisation *own = &tensor->quantisation;
        if (own->scales.count == 1) {
            return make_steps(own->scales.values[0], (double)own->zero_points.values[0],
                              tensor->array.dtype, true);
        }
        if (tensor->producer == NULL) {
            break;
        }
        bool is_copy = tensor->producer->descriptor.kind == LW_KIND_COPY;
        if (!lw_passes_codes_on(tensor->producer) ||
            !(is_copy || lw_dtype_is_integer(tensor->array.dtype))) {
            return from_producer(tensor);
        }
        tensor = tensor->producer->inputs[0];
    }
    return (lw_steps){0};
}

static lw_status recode(lw_array *array, const lw_steps *steps, lw_dtype dtype, lw_error *error) {
    if (!steps->holds_codes) {
        return LW_OK;
    }
    lw_array result = {dtype, array->shape, NULL};
    LW_TRY(lw_array_allocate(&result, error));
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        double value = lw_array_get(array, i);
        value = dtype == LW_FLOAT32
                    ? (value - steps->zero_point) * steps->scale
                    : round(fmin(fmax(value, steps->lowest), steps->highest) / steps->scale) +
                          steps->zero_point;
        lw_array_set(&result, i, value);
    }
    lw_array_free(array);
    *array = result;
    return LW_OK;
}

lw_status lw_decode(lw_array *array, const lw_steps *steps, lw_error *error) {
    return recode(array, steps, LW_FLOAT32, error);
}

lw_status lw_encode(lw_array *array, const lw_steps *steps, lw_dtype codes, lw_error *error) {
    return recode(array, steps, codes, error);
}

double lw_steps_excess(const lw_steps *steps, double real, double quantised) {
    if (steps->scale > 0 && !isnan(real)) {
        real = fmin(fmax(real, steps->lowest), steps->highest);
    }
    if (real == quantised || (isnan(real) && isnan(quantised))) {
        return 0;
    }
    double excess = fabs(real - quantised) - steps->scale / 2;
    return isnan(excess) ? INFINITY : fmax(excess, 0);
}
