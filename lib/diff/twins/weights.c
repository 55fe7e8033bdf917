/* The weights of a twin as real numbers, however its file stores or prepares them. */
#include "diff/twins/explain.h"

#include <math.h>

const char *lw_weight_name(const lw_tensor *tensor) {
    while (tensor->producer != NULL && lw_layer_input(tensor->producer, 0) != NULL) {
        tensor = tensor->producer->inputs[0];
    }
    return tensor->name;
}

bool lw_weights_differ(const lw_explainer *self, double a, double b, double peak) {
    const lw_dtype_info *type = lw_dtype_describe(self->twins->precision);
    double rounding = 8 * type->epsilon;
    double allowed = self->twins->is_quantised ? peak / 100 : rounding * (fabs(a) + peak / 16);
    return !(fabs(a - b) <= allowed + 2 * type->smallest) && a != b;
}

static lw_status compute_weight(lw_explainer *self, lw_replayer *replayer, const lw_tensor *tensor,
                                lw_array *computed) {
    lw_recorded_value wanted = {
        .tensor = tensor->key, .sample = SIZE_MAX, .iteration = "", .dtype = tensor->array.dtype};
    LW_TRY(lw_region_find(&replayer->region, &wanted, LW_FROM_INPUTS, self->error));
    return replayer->region.is_random
               ? LW_OK
               : lw_replayer_compute(replayer, &wanted, computed, self->error);
}

static void dequantise(lw_array *weight, const lw_quantisation *steps) {
    size_t stretch = 1;
    for (int axis = steps->axis + 1; axis > 0 && axis < weight->shape.rank; axis++) {
        stretch *= (size_t)weight->shape.dims[axis];
    }
    double *values = weight->data;
    for (size_t i = 0, count = steps->scales.count > 0 ? lw_array_count(weight) : 0; i < count;
         i++) {
        size_t channel = i / stretch % steps->scales.count;
        values[i] = (values[i] - (double)steps->zero_points.values[channel]) *
                    steps->scales.values[channel];
    }
}

lw_status lw_explainer_weight(lw_explainer *self, lw_side side, const lw_tensor *tensor,
                              lw_array *weight) {
    const lw_twin *twin = lw_twin_of(self->twins, side);
    *weight = (lw_array){0};
    if (tensor == NULL || twin->spots[tensor->id].is_data) {
        return LW_OK;
    }
    lw_array computed = {0};
    LW_TRY(tensor->producer != NULL
               ? compute_weight(self, self->sides[side].replayer, tensor, &computed)
               : LW_OK);
    const lw_array *source = computed.data != NULL ? &computed : lw_tensor_constant(tensor);
    if (source != NULL) {
        *weight = (lw_array){LW_FLOAT64, source->shape,
                             lw_arena_alloc(&self->arena, lw_array_count(source), sizeof(double))};
    }
    if (weight->data != NULL) {
        lw_array_read(source, 0, lw_array_count(source), weight->data);
        dequantise(weight, &tensor->quantisation);
    }
    lw_array_free(&computed);
    return source == NULL || weight->data != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}
