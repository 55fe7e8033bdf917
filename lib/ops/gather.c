/* Picking elements by index. */
#include "ops/support/rule.h"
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
    LW_TRY(lw_set_rank(call, result, (size_t)input->rank - 1 + (size_t)indices->rank));
    for (int i = 0; i < result->rank; i++) {
        if (i < *axis) {
            result->dims[i] = input->dims[i];
        } else if (i < *axis + indices->rank) {
            result->dims[i] = indices->dims[i - *axis];
        } else {
            result->dims[i] = input->dims[i - indices->rank + 1];
        }
    }
    return LW_OK;
}

static lw_status run_gather(lw_call *call) {
    int64_t axis = call->descriptor.as.gather.axis;
    lw_around around = lw_around_axes(&call->inputs[0]->shape, axis, axis + 1);
    int64_t size = (int64_t)around.size;
    size_t count = lw_array_count(call->inputs[1]);
    for (size_t outer = 0; outer < around.outer; outer++) {
        for (size_t i = 0; i < count; i++) {
            int64_t index = lw_array_get_int(call->inputs[1], i);
            if (index < -size || index >= size) {
                return LW_REJECT(call, "indices has %" PRId64 " for an axis of size %" PRId64,
                                 index, size);
            }
            size_t slice = outer * around.size + (size_t)(index < 0 ? index + size : index);
            lw_array_copy(&call->outputs[0], (outer * count + i) * around.inner, call->inputs[0],
                          slice * around.inner, around.inner);
        }
    }
    return LW_OK;
}

const lw_op lw_op_gather = {infer_gather, run_gather, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};
