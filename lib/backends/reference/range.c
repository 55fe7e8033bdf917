/* Holding the operands and results of layers to the range of float16. */
#include "backends/reference/range.h"

#include "ops/rounding/behaviour.h"
#include "ops/support/view.h"

#include <math.h>

/* Notes a layer whose array does not fit, and says whether it is to overflow in this run. */
static bool overflows(lw_half_range *self, const lw_layer *layer, const lw_tensor *tensor,
                      const lw_array *array) {
    if (tensor == NULL || array->data == NULL || !lw_is_precision(array->dtype) ||
        (!self->everywhere && tensor->array.dtype != LW_FLOAT16)) {
        return false;
    }
    double peak = lw_array_peak(array);
    if (!isinf(lw_dtype_round(LW_FLOAT16, peak))) {
        return false;
    }
    if (self->place_of[layer->id] == 0) {
        self->excesses[self->excess_count++] = (lw_excess){layer, peak};
        self->place_of[layer->id] = self->excess_count;
    }
    return self->place_of[layer->id] <= self->held;
}

static void hold_to_range(lw_array *array) {
    double highest = lw_dtype_describe(LW_FLOAT16)->highest;
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        double value = lw_array_get(array, i);
        if (fabs(value) > highest) {
            lw_array_set(array, i, lw_dtype_round(LW_FLOAT16, value));
        }
    }
}

/* Weights and inputs overflow in the layer that takes them. */
static lw_status before_kernel(void *context, const lw_layer *layer, const lw_array **operands,
                               lw_arena *scratch, lw_error *error) {
    lw_half_range *self = context;
    for (size_t i = 0; self->everywhere && i < lw_layer_data_input_count(layer); i++) {
        const lw_tensor *tensor = layer->inputs[i];
        if (tensor != NULL && tensor->producer == NULL &&
            overflows(self, layer, tensor, operands[i])) {
            lw_array *copy = NULL;
            LW_TRY(lw_copy_operand(&operands[i], scratch, &copy, error));
            hold_to_range(copy);
        }
    }
    return LW_OK;
}

static void after_kernel(void *context, const lw_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        if (overflows(context, call->layer, call->layer->outputs[i], &call->outputs[i])) {
            hold_to_range(&call->outputs[i]);
        }
    }
}

lw_interference lw_half_range_interference(lw_half_range *range) {
    return (lw_interference){before_kernel, after_kernel, range};
}
