/* Classification losses. */
#include "ops/support/index.h"
#include "ops/support/view.h"

static lw_status infer_loss(lw_call *call) {
    const lw_array *input = call->inputs[0];
    LW_TRY(lw_require_float(call, "input", input));
    LW_TRY(lw_require_rank(call, "input", input, 2, LW_MAX_RANK));
    LW_TRY(lw_require_integer(call, "indices", call->inputs[1]));
    lw_shape each = input->shape;
    if (each.rank >= 0) {
        LW_TRY(lw_require_count(call, "weights", call->inputs[2], each.dims[1]));
        each.rank--;
        for (int axis = 1; axis < each.rank; axis++) {
            each.dims[axis] = each.dims[axis + 1];
        }
    }
    LW_TRY(lw_require_shape(call, "indices", call->inputs[1], each));
    bool is_total = call->descriptor.as.loss.reduction != LW_LOSS_EACH;
    call->outputs[0] = (lw_array){input->dtype, is_total ? (lw_shape){0} : each, NULL};
    call->outputs[1] = (lw_array){input->dtype, input->shape, NULL};
    return LW_OK;
}

static void log_softmax(double *values, size_t count) {
    double largest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        largest = lw_max(largest, values[i]);
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += exp(values[i] - largest);
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = values[i] - largest - log(sum);
    }
}

static bool is_ignored(lw_ints ignored, int64_t index) {
    for (size_t i = 0; i < ignored.count; i++) {
        if (ignored.values[i] == index) {
            return true;
        }
    }
    return false;
}

static lw_status run_loss(lw_call *call) {
    const lw_loss_descriptor *loss = &call->descriptor.as.loss;
    lw_around classes = lw_around_axes(&call->inputs[0]->shape, 1, 2);
    double *values = NULL;
    LW_SCRATCH(call, values, classes.size);
    double total = 0;
    double total_weight = 0;
    for (size_t i = 0; i < classes.outer * classes.inner; i++) {
        lw_line_read(call->inputs[0], lw_around_line(classes, i), values);
        if (loss->function == LW_LOSS_CROSS_ENTROPY) {
            log_softmax(values, classes.size);
        }
        if (call->output_count > 1) {
            lw_line_write(&call->outputs[1], lw_around_line(classes, i), values);
        }
        double each = 0;
        if (!is_ignored(loss->ignored, lw_array_get_int(call->inputs[1], i))) {
            int64_t right = 0;
            LW_TRY(lw_read_index(call, call->inputs[1], i, (int64_t)classes.size, &right));
            const lw_array *weights = call->inputs[2];
            double weight = weights != NULL ? lw_array_get(weights, (size_t)right) : 1;
            each = -values[right] * weight;
            total_weight += weight;
        }
        total += each;
        if (loss->reduction == LW_LOSS_EACH) {
            lw_array_set(&call->outputs[0], i, each);
        }
    }
    if (loss->reduction != LW_LOSS_EACH) {
        lw_array_set(&call->outputs[0], 0,
                     loss->reduction == LW_LOSS_MEAN ? total / total_weight : total);
    }
    return LW_OK;
}

const lw_op lw_op_loss = {infer_loss, run_loss, 0};
