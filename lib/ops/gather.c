/* Picking elements by index. */
#include "ops/support/index.h"
#include "ops/support/view.h"

static lw_status infer_gather(lw_call *call) {
    int64_t *axis = &call->descriptor.as.gather.axis;
    const lw_shape *input = &call->inputs[0]->shape;
    const lw_shape *indices = &call->inputs[1]->shape;
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    LW_TRY(lw_require_integer(call, "indices", call->inputs[1]));
    if (input->rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", axis, input->rank));
    if (indices->rank < 0) {
        return LW_OK;
    }
    int64_t *shared = &call->descriptor.as.gather.batch_axes;
    *shared += *shared < 0 ? indices->rank : 0;
    if (*shared < 0 || *shared > *axis || *shared > indices->rank) {
        return LW_REJECT(call, "batch_axes is %" PRId64 ", which is out of range", *shared);
    }
    int added = indices->rank - (int)*shared;
    LW_TRY(lw_set_rank(call, result, (size_t)input->rank - 1 + (size_t)added));
    for (int i = 0; i < result->rank; i++) {
        if (i < *axis) {
            result->dims[i] = input->dims[i];
        } else if (i < *axis + added) {
            result->dims[i] = indices->dims[i - *axis + *shared];
        } else {
            result->dims[i] = input->dims[i - added + 1];
        }
    }
    for (int i = 0; i < *shared; i++) {
        LW_TRY(lw_merge_dim(call, "the batch sizes of input and indices", &result->dims[i],
                            indices->dims[i]));
    }
    return LW_OK;
}

static lw_status run_gather(lw_call *call) {
    int64_t axis = call->descriptor.as.gather.axis;
    lw_around around = lw_around_axes(&call->inputs[0]->shape, axis, axis + 1);
    lw_around batches =
        lw_around_axes(&call->inputs[1]->shape, 0, call->descriptor.as.gather.batch_axes);
    size_t count = batches.inner;
    const lw_array zero = {.dtype = LW_INT64, .data = &(int64_t){0}};
    for (size_t outer = 0; outer < around.outer; outer++) {
        size_t first = outer / (around.outer / batches.size) * count;
        for (size_t i = 0; i < count; i++) {
            int64_t index = lw_array_get_int(call->inputs[1], first + i);
            bool is_outside = index < -(int64_t)around.size || index >= (int64_t)around.size;
            if (is_outside && call->descriptor.as.gather.zeros_outside) {
                lw_line_copy(&call->outputs[0], (outer * count + i) * around.inner, &zero,
                             (lw_line){0, 0, around.inner});
                continue;
            }
            LW_TRY(lw_read_index(call, call->inputs[1], first + i, (int64_t)around.size, &index));
            size_t slice = outer * around.size + (size_t)index;
            lw_array_copy(&call->outputs[0], (outer * count + i) * around.inner, call->inputs[0],
                          slice * around.inner, around.inner);
        }
    }
    return LW_OK;
}

const lw_op lw_op_gather = {infer_gather, run_gather, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static lw_status infer_one_hot(lw_call *call) {
    lw_one_hot_descriptor *hot = &call->descriptor.as.one_hot;
    const lw_shape *indices = &call->inputs[0]->shape;
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[1] != NULL ? call->inputs[1]->dtype : hot->dtype;
    LW_TRY(lw_require_count(call, "values", call->inputs[1], 2));
    LW_TRY(lw_require_range(call, "depth", LW_INTS(hot->depth), 0));
    if (indices->rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    LW_TRY(lw_set_rank(call, result, (size_t)indices->rank + 1));
    LW_TRY(lw_resolve_axis(call, "axis", &hot->axis, result->rank));
    for (int i = 0; i < indices->rank; i++) {
        result->dims[i < hot->axis ? i : i + 1] = indices->dims[i];
    }
    result->dims[hot->axis] = LW_IS_KNOWN(call, depth) ? hot->depth : LW_DIM_UNKNOWN;
    return LW_OK;
}

static lw_status run_one_hot(lw_call *call) {
    const lw_one_hot_descriptor *hot = &call->descriptor.as.one_hot;
    lw_array *output = &call->outputs[0];
    lw_array stated = {LW_FLOAT64, LW_SHAPE(2), (double[]){hot->off_value, hot->on_value}};
    const lw_array *values = call->inputs[1] != NULL ? call->inputs[1] : &stated;
    lw_around around = lw_around_axes(&output->shape, hot->axis, hot->axis + 1);
    lw_line_copy(output, 0, values, (lw_line){0, 0, lw_array_count(output)});
    for (size_t i = 0; i < around.outer * around.inner; i++) {
        int64_t index = lw_array_get_int(call->inputs[0], i);
        index += index < 0 && hot->wraps ? hot->depth : 0;
        if (index >= 0 && index < hot->depth) {
            lw_line line = lw_around_line(around, i);
            lw_array_copy(output, lw_line_at(line, (size_t)index), values, 1, 1);
        }
    }
    return LW_OK;
}

const lw_op lw_op_one_hot = {infer_one_hot, run_one_hot, LW_OP_EXACT};

static lw_status infer_reverse_sequence(lw_call *call) {
    lw_reverse_sequence_descriptor *reverse = &call->descriptor.as.reverse_sequence;
    const lw_shape *shape = &call->inputs[0]->shape;
    LW_TRY(lw_require_integer(call, "lengths", call->inputs[1]));
    if (shape->rank >= 0 && call->descriptor.runtime_fields == 0) {
        LW_TRY(lw_resolve_axis(call, "batch_axis", &reverse->batch_axis, shape->rank));
        LW_TRY(lw_resolve_axis(call, "time_axis", &reverse->time_axis, shape->rank));
        if (reverse->batch_axis == reverse->time_axis) {
            return LW_REJECT(call, "batch_axis and time_axis are the same");
        }
        LW_TRY(
            lw_require_count(call, "lengths", call->inputs[1], shape->dims[reverse->batch_axis]));
    }
    return lw_infer_same(call);
}

static lw_status run_reverse_sequence(lw_call *call) {
    const lw_reverse_sequence_descriptor *reverse = &call->descriptor.as.reverse_sequence;
    const lw_array *input = call->inputs[0];
    lw_around steps = lw_around_axes(&input->shape, reverse->time_axis, reverse->time_axis + 1);
    lw_around batch = lw_around_axes(&input->shape, reverse->batch_axis, reverse->batch_axis + 1);
    for (size_t i = 0; i < steps.outer * steps.inner; i++) {
        lw_line line = lw_around_line(steps, i);
        size_t sample = (size_t)line.start / batch.inner % batch.size;
        int64_t length = lw_array_get_int(call->inputs[1], sample);
        if (length < 0 || length > (int64_t)steps.size) {
            return LW_REJECT(call, "lengths has %" PRId64 " for %zu steps", length, steps.size);
        }
        for (int64_t step = 0; step < (int64_t)steps.size; step++) {
            int64_t from = step < length ? length - 1 - step : step;
            lw_array_copy(&call->outputs[0], lw_line_at(line, (size_t)step), input,
                          lw_line_at(line, (size_t)from), 1);
        }
    }
    return LW_OK;
}

const lw_op lw_op_reverse_sequence = {infer_reverse_sequence, run_reverse_sequence, LW_OP_EXACT};
