/* Overflow, unspecified NaN and undefined casts are told apart from plain wrong results. */
#include "replay/measure.h"
#include "replay/replay.h"

#include <math.h>

static double largest_input(const lw_region *region) {
    double largest = 0;
    const lw_region_input *inputs = region->inputs.items;
    for (size_t i = 0; i < region->inputs.count; i++) {
        largest = fmax(largest, lw_peak_of(inputs[i].value->statistics));
    }
    return largest;
}

static const lw_tensor *find_oversized_weight(const lw_region *region, double highest) {
    for (size_t i = 0; i < region->layers.count; i++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[i];
        for (size_t j = 0; j < lw_layer_data_input_count(layer); j++) {
            const lw_array *weight =
                layer->inputs[j] != NULL ? lw_tensor_constant(layer->inputs[j]) : NULL;
            if (weight != NULL && lw_is_precision(weight->dtype) &&
                lw_dtype_describe(weight->dtype)->highest > highest &&
                lw_peak_of(lw_array_statistics(weight)) > highest) {
                return layer->inputs[j];
            }
        }
    }
    return NULL;
}

void lw_find_cause(const lw_region *region, const lw_array *expected, lw_replay *replay) {
    const lw_measure *measure = &replay->measure;
    replay->cause = lw_measure_cause(measure);
    if (replay->cause == LW_CAUSE_SHAPE || replay->cause == LW_CAUSE_TYPE) {
        return;
    }
    if (region->has_nan && region->behaviour.selects &&
        (measure->nan_count == measure->outside || !lw_dtype_is_float(measure->expected_dtype))) {
        replay->cause = LW_CAUSE_UNSPECIFIED_NAN;
        return;
    }
    lw_dtype precision = lw_coarser(replay->precision, LW_FLOAT64);
    double highest = lw_dtype_describe(precision)->highest;
    replay->weight = find_oversized_weight(region, highest);
    /* Rounding may carry a result that is just below the largest value past it. */
    bool too_large = fmax(lw_peak_of(lw_array_statistics(expected)), largest_input(region)) >
                     highest * (1 - lw_limits_of(precision)->noise);
    if (replay->weight != NULL ||
        (replay->cause != LW_CAUSE_VALUES && too_large && isfinite(measure->expected))) {
        replay->cause = LW_CAUSE_OVERFLOW;
    }
}

lw_status lw_is_undefined_cast(const lw_region *region, const lw_recorded_value *value,
                               const lw_replay *replay, bool *is_undefined, lw_error *error) {
    const lw_region_input *input = region->inputs.items;
    *is_undefined = false;
    if (replay->cause != LW_CAUSE_VALUES || region->layers.count != 1 ||
        region->inputs.count != 1 || region->target->producer->descriptor.kind != LW_KIND_CAST ||
        input->tensor != region->target->producer->inputs[0] ||
        !lw_dtype_is_float(input->value->dtype) || !lw_dtype_is_integer(value->dtype)) {
        return LW_OK;
    }
    lw_array operand = {0};
    lw_array result = {0};
    lw_status status = lw_recording_read(input->recording, input->value, &operand, error);
    if (status == LW_OK) {
        status = lw_recording_read(region->recording, value, &result, error);
    }
    *is_undefined = status == LW_OK && lw_array_count(&operand) == lw_array_count(&result) &&
                    lw_casts_what_fits(&operand, &result);
    lw_array_free(&operand);
    lw_array_free(&result);
    return status;
}
