/* Stacking tensors and taking them apart, reversing axes, and replacing a block. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_stack(lw_call *call) {
    int64_t *axis = &call->descriptor.as.stack.axis;
    lw_shape part = {.rank = LW_RANK_UNKNOWN};
    if (call->input_count == 0) {
        return LW_REJECT(call, "it has no inputs");
    }
    LW_TRY(lw_require_inputs(call, 0));
    for (size_t i = 0; i < call->input_count; i++) {
        const lw_shape *shape = &call->inputs[i]->shape;
        part = part.rank < 0 ? *shape : part;
        LW_TRY(lw_require_rank(call, "an input", call->inputs[i], part.rank, part.rank));
        for (int j = 0; j < shape->rank; j++) {
            LW_TRY(lw_merge_dim(call, "the inputs' sizes", &part.dims[j], shape->dims[j]));
        }
    }
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    if (part.rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    lw_shape *result = &call->outputs[0].shape;
    LW_TRY(lw_set_rank(call, result, (size_t)part.rank + 1));
    LW_TRY(lw_resolve_axis(call, "axis", axis, result->rank));
    for (int i = 0; i < part.rank; i++) {
        result->dims[i < *axis ? i : i + 1] = part.dims[i];
    }
    result->dims[*axis] = (int64_t)call->input_count;
    return LW_OK;
}

static lw_status run_stack(lw_call *call) {
    int64_t axis = call->descriptor.as.stack.axis;
    lw_around whole = lw_around_axes(&call->outputs[0].shape, axis, axis + 1);
    for (size_t outer = 0; outer < whole.outer; outer++) {
        for (size_t i = 0; i < whole.size; i++) {
            lw_array_copy(&call->outputs[0], (outer * whole.size + i) * whole.inner,
                          call->inputs[i], outer * whole.inner, whole.inner);
        }
    }
    return LW_OK;
}

const lw_op lw_op_stack = {infer_stack, run_stack, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static lw_status infer_unstack(lw_call *call) {
    int64_t *axis = &call->descriptor.as.unstack.axis;
    lw_shape input = call->inputs[0]->shape;
    lw_shape part = {.rank = LW_RANK_UNKNOWN};
    if (input.rank >= 0 && LW_IS_KNOWN(call, axis)) {
        LW_TRY(lw_resolve_axis(call, "axis", axis, input.rank));
        LW_TRY(lw_merge_dim(call, "the axis's size and the number of outputs", &input.dims[*axis],
                            (int64_t)call->output_count));
        part.rank = input.rank - 1;
        for (int i = 0; i < part.rank; i++) {
            part.dims[i] = input.dims[i < *axis ? i : i + 1];
        }
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i] = (lw_array){call->inputs[0]->dtype, part, NULL};
    }
    return LW_OK;
}

static lw_status run_unstack(lw_call *call) {
    int64_t axis = call->descriptor.as.unstack.axis;
    lw_around whole = lw_around_axes(&call->inputs[0]->shape, axis, axis + 1);
    for (size_t outer = 0; outer < whole.outer; outer++) {
        for (size_t i = 0; i < whole.size; i++) {
            lw_array_copy(&call->outputs[i], outer * whole.inner, call->inputs[0],
                          (outer * whole.size + i) * whole.inner, whole.inner);
        }
    }
    return LW_OK;
}

const lw_op lw_op_unstack = {infer_unstack, run_unstack, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static lw_status infer_reverse(lw_call *call) {
    int rank = call->inputs[0]->shape.rank;
    unsigned set = 0;
    if (rank >= 0 && LW_IS_KNOWN(call, axes)) {
        LW_TRY(lw_resolve_axis_set(call, "axes", &call->descriptor.as.reverse.axes, rank, &set));
    }
    return lw_infer_same(call);
}

static lw_status run_reverse(lw_call *call) {
    lw_ints axes = call->descriptor.as.reverse.axes;
    const lw_shape *shape = &call->inputs[0]->shape;
    lw_view view = lw_view_dense(shape);
    for (size_t i = 0; i < axes.count; i++) {
        view.start += (shape->dims[axes.values[i]] - 1) * view.strides[axes.values[i]];
        view.strides[axes.values[i]] *= -1;
    }
    lw_view_copy(&call->outputs[0], shape, call->inputs[0], view);
    return LW_OK;
}

const lw_op lw_op_reverse = {infer_reverse, run_reverse, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static lw_status infer_update_slice(lw_call *call) {
    const lw_shape *input = &call->inputs[0]->shape;
    const lw_shape *update = &call->inputs[1]->shape;
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    call->outputs[0].shape = *input;
    if (input->rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_rank(call, "update", call->inputs[1], input->rank, input->rank));
    for (int axis = 0; axis < update->rank; axis++) {
        if (input->dims[axis] >= 0 && update->dims[axis] > input->dims[axis]) {
            return LW_REJECT(call, "update is larger than input on axis %d", axis);
        }
    }
    size_t count = call->descriptor.as.update_slice.begin.count;
    return LW_IS_KNOWN(call, begin) ? lw_require_length(call, "begin", count, (size_t)input->rank)
                                    : LW_OK;
}

static lw_status run_update_slice(lw_call *call) {
    const lw_array *update = call->inputs[1];
    lw_array *output = &call->outputs[0];
    lw_array_copy(output, 0, call->inputs[0], 0, lw_array_count(output));
    lw_view view = lw_view_dense(&output->shape);
    for (int axis = 0; axis < output->shape.rank; axis++) {
        int64_t begin = call->descriptor.as.update_slice.begin.values[axis];
        int64_t last = output->shape.dims[axis] - update->shape.dims[axis];
        begin = begin < last ? begin : last;
        view.start += begin > 0 ? begin * view.strides[axis] : 0;
    }
    size_t row = update->shape.rank > 0 ? (size_t)update->shape.dims[update->shape.rank - 1] : 1;
    for (size_t start = 0; start < lw_array_count(update); start += row) {
        lw_array_copy(output, (size_t)lw_view_locate(&view, &update->shape, start), update, start,
                      row);
    }
    return LW_OK;
}

const lw_op lw_op_update_slice = {infer_update_slice, run_update_slice, LW_OP_EXACT};
