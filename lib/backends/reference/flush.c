/* Flushing the operands and results of each layer. */
#include "backends/reference/flush.h"

#include "ops/rounding/behaviour.h"
#include "ops/rounding/trial.h"
#include "ops/support/view.h"

static void flush(lw_array *array) {
    double least = lw_least_normal(array->dtype);
    for (size_t start = 0, count = lw_array_count(array); start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(array, start, length, values);
        for (size_t i = 0; i < length; i++) {
            values[i] = fabs(values[i]) < least ? copysign(0, values[i]) : values[i];
        }
        lw_array_write(array, start, length, values);
    }
}

/* What a layer gave has been flushed already. */
static lw_status flush_operands(void *context, const lw_layer *layer, const lw_array **operands,
                                lw_arena *scratch, lw_error *error) {
    (void)context;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        if (operands[i] != NULL && layer->inputs[i]->producer == NULL &&
            lw_is_precision(operands[i]->dtype)) {
            lw_array *copy = NULL;
            LW_TRY(lw_copy_operand(&operands[i], scratch, &copy, error));
            flush(copy);
        }
    }
    return LW_OK;
}

static void flush_results(void *context, const lw_call *call) {
    (void)context;
    for (size_t i = 0; i < call->output_count; i++) {
        if (call->outputs[i].data != NULL && lw_is_precision(call->outputs[i].dtype)) {
            flush(&call->outputs[i]);
        }
    }
}

lw_interference lw_flushing_interference(void) {
    return (lw_interference){flush_operands, flush_results, NULL};
}
