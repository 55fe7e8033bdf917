/* Kinds that make a tensor from a few numbers. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_fill(lw_call *call) {
    const lw_fill_descriptor *fill = &call->descriptor.as.fill;
    call->outputs[0].dtype = fill->dtype;
    if (!LW_IS_KNOWN(call, shape)) {
        return LW_OK;
    }
    lw_shape stated;
    lw_shape like = call->inputs[0] != NULL ? call->inputs[0]->shape : (lw_shape){0};
    LW_TRY(lw_shape_from_list(call, "shape", fill->shape, &stated));
    if (like.rank < 0) {
        return LW_OK;
    }
    lw_shape *result = &call->outputs[0].shape;
    LW_TRY(lw_set_rank(call, result, (size_t)like.rank + (size_t)stated.rank));
    for (int axis = 0; axis < result->rank; axis++) {
        result->dims[axis] = axis < like.rank ? like.dims[axis] : stated.dims[axis - like.rank];
    }
    return LW_OK;
}

static lw_status run_fill(lw_call *call) {
    lw_array_fill(&call->outputs[0], call->descriptor.as.fill.value);
    return LW_OK;
}

const lw_op lw_op_fill = {infer_fill, run_fill,
                          LW_OP_FOLDS | LW_OP_FIELDS_TAKE_SYMBOLS | LW_OP_EXACT};

static int64_t count_integers(const lw_call *call) {
    int64_t start = lw_array_get_int(call->inputs[0], 0);
    int64_t limit = lw_array_get_int(call->inputs[1], 0);
    int64_t step = lw_array_get_int(call->inputs[2], 0);
    if (lw_is_open(call, start) || lw_is_open(call, limit) || lw_is_open(call, step)) {
        return start == 0 && step == 1 ? lw_dim_from_element(limit) : LW_DIM_UNKNOWN;
    }
    if (step > 0 ? limit <= start : limit >= start) {
        return 0;
    }
    uint64_t distance = step > 0 ? (uint64_t)limit - start : (uint64_t)start - limit;
    uint64_t count = (distance - 1) / (step > 0 ? (uint64_t)step : 0 - (uint64_t)step) + 1;
    return count <= INT64_MAX ? (int64_t)count : LW_DIM_UNKNOWN;
}

static int64_t count_floats(const lw_call *call) {
    double distance = lw_array_get(call->inputs[1], 0) - lw_array_get(call->inputs[0], 0);
    double count = ceil(distance / lw_array_get(call->inputs[2], 0));
    return count < 0x1p62 ? (int64_t)fmax(count, 0) : LW_DIM_UNKNOWN;
}

static lw_status infer_range(lw_call *call) {
    static const char *const names[] = {"start", "limit", "step"};
    lw_array *output = &call->outputs[0];
    output->shape = LW_SHAPE(LW_DIM_UNKNOWN);
    LW_TRY(lw_common_dtype(call, 0, &output->dtype));
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        LW_TRY(lw_require_count(call, names[i], call->inputs[i], 1));
        if (call->inputs[i]->data == NULL) {
            return LW_OK;
        }
    }
    if (lw_array_get(call->inputs[2], 0) == 0) {
        return LW_REJECT(call, "step is 0");
    }
    bool integers = lw_dtype_is_integer(output->dtype);
    output->shape.dims[0] = integers ? count_integers(call) : count_floats(call);
    return LW_OK;
}

static lw_status run_range(lw_call *call) {
    lw_array *output = &call->outputs[0];
    const lw_array *start = call->inputs[0];
    const lw_array *step = call->inputs[2];
    for (size_t i = 0; i < (size_t)output->shape.dims[0]; i++) {
        if (lw_dtype_is_integer(output->dtype)) {
            uint64_t offset = i * (uint64_t)lw_array_get_int(step, 0);
            lw_array_set_int(output, i, (int64_t)((uint64_t)lw_array_get_int(start, 0) + offset));
        } else {
            lw_array_set(output, i, lw_array_get(start, 0) + (double)i * lw_array_get(step, 0));
        }
    }
    return LW_OK;
}

const lw_op lw_op_range = {infer_range, run_range, LW_OP_FOLDS};
