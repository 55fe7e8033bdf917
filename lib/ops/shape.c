/* Kinds that read or change a shape and leave the order of the elements alone. */
#include "ops/support/rule.h"

const lw_op lw_op_copy = {lw_infer_same, lw_run_copy, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

/* Replaces each named dimension that both shapes have by 1, on both sides. */
static void cancel_names(lw_shape *a, lw_shape *b) {
    for (int i = 0; i < a->rank; i++) {
        for (int j = 0; j < b->rank && a->dims[i] < LW_DIM_UNKNOWN; j++) {
            if (a->dims[i] == b->dims[j]) {
                a->dims[i] = 1;
                b->dims[j] = 1;
            }
        }
    }
}

/* Checks that the element counts can match, and sizes the `free_axis`, if there is one. */
static lw_status settle_reshape(lw_call *call, int free_axis) {
    lw_shape *result = &call->outputs[0].shape;
    lw_shape from = call->inputs[0]->shape;
    lw_shape to = *result;
    if (free_axis >= 0) {
        to.dims[free_axis] = 1;
    }
    cancel_names(&from, &to);
    int64_t have = lw_shape_count(&from);
    int64_t want = lw_shape_count(&to);
    if (have < 0 || want < 0) {
        return LW_OK;
    }
    if (free_axis < 0 ? have != want : want == 0 || have % want != 0) {
        return LW_REJECT(call, "%" PRId64 " elements cannot be reshaped into %s%" PRId64, have,
                         free_axis < 0 ? "" : "a multiple of ", want);
    }
    if (free_axis >= 0) {
        result->dims[free_axis] = have / want;
    }
    return LW_OK;
}

static lw_status infer_reshape(lw_call *call) {
    const lw_reshape_descriptor *reshape = &call->descriptor.as.reshape;
    const lw_shape *input = &call->inputs[0]->shape;
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (!LW_IS_KNOWN(call, shape)) {
        return LW_OK;
    }
    if (reshape->shape.count > LW_MAX_RANK) {
        return LW_REJECT(call, "shape has more than %d axes", LW_MAX_RANK);
    }
    result->rank = (int)reshape->shape.count;
    int free_axis = -1;
    for (int axis = 0; axis < result->rank; axis++) {
        int64_t size = reshape->shape.values[axis];
        if (size == 0 && !reshape->allow_zero) {
            if (input->rank >= 0 && axis >= input->rank) {
                return LW_REJECT(call, "shape keeps axis %d, which the input does not have", axis);
            }
            size = input->rank >= 0 ? input->dims[axis] : LW_DIM_UNKNOWN;
        } else if (size == -1 && free_axis < 0) {
            free_axis = axis;
        } else if (size < 0 && !lw_is_open(call, size)) {
            return LW_REJECT(call, "shape has %" PRId64 " on axis %d", size, axis);
        }
        result->dims[axis] = lw_dim_from_element(size);
    }
    return settle_reshape(call, free_axis);
}

const lw_op lw_op_reshape = {infer_reshape, lw_run_copy,
                             LW_OP_FOLDS_SYMBOLS | LW_OP_FIELDS_TAKE_SYMBOLS | LW_OP_EXACT};

static int64_t clamp_axis(int64_t axis, int rank) {
    axis = axis < 0 ? axis + rank : axis;
    if (axis < 0) {
        return 0;
    }
    return axis < rank ? axis : rank;
}

static lw_status infer_shape(lw_call *call) {
    lw_shape_descriptor *shape = &call->descriptor.as.shape;
    int rank = call->inputs[0]->shape.rank;
    if (shape->dtype != LW_INT32 && shape->dtype != LW_INT64) {
        return LW_REJECT(call, "dtype is %s, and must be int32 or int64",
                         lw_dtype_name(shape->dtype));
    }
    call->outputs[0] = (lw_array){shape->dtype, LW_SHAPE(LW_DIM_UNKNOWN), NULL};
    if (rank >= 0) {
        int64_t first = clamp_axis(shape->first_axis, rank);
        int64_t end = clamp_axis(shape->end_axis, rank);
        call->outputs[0].shape.dims[0] = end > first ? end - first : 0;
        shape->first_axis = first;
        shape->end_axis = end < rank ? end : INT32_MAX;
    }
    return LW_OK;
}

static lw_status run_shape(lw_call *call) {
    const int64_t *dims = call->inputs[0]->shape.dims + call->descriptor.as.shape.first_axis;
    for (size_t i = 0; i < lw_array_count(&call->outputs[0]); i++) {
        lw_array_set_int(&call->outputs[0], i, lw_dim_to_element(dims[i]));
    }
    return LW_OK;
}

const lw_op lw_op_shape = {infer_shape, run_shape, LW_OP_READS_SHAPES | LW_OP_EXACT};

static lw_status infer_size(lw_call *call) {
    call->outputs[0] = (lw_array){.dtype = LW_INT64};
    return LW_OK;
}

static lw_status run_size(lw_call *call) {
    const lw_shape *shape = &call->inputs[0]->shape;
    int64_t count = lw_dim_product(shape, 0, shape->rank);
    lw_array_set_int(&call->outputs[0], 0, lw_dim_to_element(count));
    return LW_OK;
}

const lw_op lw_op_size = {infer_size, run_size, LW_OP_READS_SHAPES | LW_OP_EXACT};

static lw_status infer_flatten(lw_call *call) {
    int64_t *axis = &call->descriptor.as.flatten.axis;
    const lw_shape *input = &call->inputs[0]->shape;
    lw_array *output = &call->outputs[0];
    *output = (lw_array){call->inputs[0]->dtype, LW_SHAPE(LW_DIM_UNKNOWN, LW_DIM_UNKNOWN), NULL};
    if (input->rank < 0) {
        return LW_OK;
    }
    if (*axis != input->rank) {
        LW_TRY(lw_resolve_axis(call, "axis", axis, input->rank));
    }
    output->shape.dims[0] = lw_dim_product(input, 0, (int)*axis);
    output->shape.dims[1] = lw_dim_product(input, (int)*axis, input->rank);
    return LW_OK;
}

const lw_op lw_op_flatten = {infer_flatten, lw_run_copy, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

/* False if the size of one of the axes is open. */
static bool spare_longer_axes(const lw_shape *input, unsigned *removed) {
    for (int axis = 0; axis < input->rank; axis++) {
        if (lw_has_bit(*removed, axis) && input->dims[axis] < 0) {
            return false;
        }
        *removed &= input->dims[axis] != 1 ? ~(1U << axis) : ~0U;
    }
    return true;
}

static lw_status infer_squeeze(lw_call *call) {
    lw_ints *axes = &call->descriptor.as.squeeze.axes;
    const lw_shape *input = &call->inputs[0]->shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (input->rank < 0 || !LW_IS_KNOWN(call, axes)) {
        return LW_OK;
    }
    unsigned removed = 0;
    LW_TRY(lw_resolve_axis_set(call, "axes", axes, input->rank, &removed));
    for (int axis = 0; axes->count == 0 && axis < input->rank; axis++) {
        if (input->dims[axis] < 0) {
            return LW_OK;
        }
        removed |= input->dims[axis] == 1 ? 1U << axis : 0;
    }
    bool *keeps_longer = &call->descriptor.as.squeeze.keeps_longer;
    if (*keeps_longer) {
        LW_TRY(lw_list_axes(call, removed, axes));
        if (!spare_longer_axes(input, &removed)) {
            return LW_OK;
        }
        if (removed == 0) {
            call->outputs[0].shape = *input;
            return LW_OK;
        }
        *keeps_longer = false;
    }
    lw_shape result = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t size = input->dims[axis];
        if (!lw_has_bit(removed, axis)) {
            result.dims[result.rank++] = size;
        } else if (size >= 0 && size != 1) {
            return LW_REJECT(call, "axes has %d, whose size is %" PRId64 " and not 1", axis, size);
        }
    }
    call->outputs[0].shape = result;
    return lw_list_axes(call, removed, axes);
}

const lw_op lw_op_squeeze = {infer_squeeze, lw_run_copy, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static lw_status infer_unsqueeze(lw_call *call) {
    lw_ints *axes = &call->descriptor.as.unsqueeze.axes;
    const lw_shape *input = &call->inputs[0]->shape;
    lw_shape *result = &call->outputs[0].shape;
    call->outputs[0].dtype = call->inputs[0]->dtype;
    if (input->rank < 0 || !LW_IS_KNOWN(call, axes)) {
        return LW_OK;
    }
    unsigned inserted = 0;
    LW_TRY(lw_set_rank(call, result, (size_t)input->rank + axes->count));
    LW_TRY(lw_resolve_axes(call, "axes", axes, result->rank));
    LW_TRY(lw_resolve_axis_set(call, "axes", axes, result->rank, &inserted));
    for (int axis = 0, next = 0; axis < result->rank; axis++) {
        result->dims[axis] = lw_has_bit(inserted, axis) ? 1 : input->dims[next++];
    }
    return LW_OK;
}

const lw_op lw_op_unsqueeze = {infer_unsqueeze, lw_run_copy, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};
