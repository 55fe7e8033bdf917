/* Joining tensors along an axis, and cutting one apart. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* Where each part starts; none if a size is open. */
static lw_status find_origins(lw_call *call, lw_ints sizes, lw_ints *origins) {
    int64_t *starts = NULL;
    LW_SCRATCH(call, starts, sizes.count);
    *origins = (lw_ints){starts, sizes.count};
    for (size_t i = 1; i < sizes.count; i++) {
        starts[i] = lw_dim_add(starts[i - 1], sizes.values[i - 1]);
        origins->count = starts[i] < 0 ? 0 : origins->count;
    }
    return LW_OK;
}

static lw_status find_concat_rank(lw_call *call, int *rank) {
    *rank = LW_RANK_UNKNOWN;
    if (call->input_count == 0) {
        return LW_REJECT(call, "it has no inputs");
    }
    LW_TRY(lw_require_inputs(call, 0));
    for (size_t i = 0; i < call->input_count; i++) {
        *rank = *rank < 0 ? call->inputs[i]->shape.rank : *rank;
        LW_TRY(lw_require_rank(call, "an input", call->inputs[i], *rank, *rank));
    }
    return LW_OK;
}

static lw_status infer_concat(lw_call *call) {
    lw_concat_descriptor *concat = &call->descriptor.as.concat;
    lw_shape *result = &call->outputs[0].shape;
    int rank = LW_RANK_UNKNOWN;
    LW_TRY(find_concat_rank(call, &rank));
    LW_TRY(lw_common_dtype(call, 0, &call->outputs[0].dtype));
    if (rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", &concat->axis, rank));
    LW_TRY(lw_set_rank(call, result, (size_t)rank));
    int64_t *sizes = NULL;
    LW_SCRATCH(call, sizes, call->input_count);
    result->dims[concat->axis] = 0;
    for (size_t i = 0; i < call->input_count; i++) {
        lw_shape part = lw_shape_or_open(&call->inputs[i]->shape, rank);
        sizes[i] = part.dims[concat->axis];
        for (int axis = 0; axis < rank; axis++) {
            if (axis == concat->axis) {
                result->dims[axis] = lw_dim_add(result->dims[axis], sizes[i]);
            } else {
                LW_TRY(lw_merge_dim(call, "the inputs' sizes off the axis", &result->dims[axis],
                                    part.dims[axis]));
            }
        }
    }
    return find_origins(call, (lw_ints){sizes, call->input_count}, &concat->origins);
}

static lw_status run_concat(lw_call *call) {
    const lw_concat_descriptor *concat = &call->descriptor.as.concat;
    lw_around whole = lw_around_axes(&call->outputs[0].shape, concat->axis, concat->axis + 1);
    for (size_t i = 0; i < call->input_count; i++) {
        size_t length = (size_t)call->inputs[i]->shape.dims[concat->axis] * whole.inner;
        for (size_t outer = 0; outer < whole.outer; outer++) {
            size_t start = (outer * whole.size + (size_t)concat->origins.values[i]) * whole.inner;
            lw_array_copy(&call->outputs[0], start, call->inputs[i], outer * length, length);
        }
    }
    return LW_OK;
}

const lw_op lw_op_concat = {infer_concat, run_concat, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};

static size_t find_rest(lw_ints sizes) {
    size_t place = 0;
    while (place < sizes.count && sizes.values[place] != -1) {
        place++;
    }
    return place;
}

/* One size of -1 takes what the others leave. */
static lw_status settle_rest(lw_call *call, int64_t total) {
    lw_ints *sizes = &call->descriptor.as.split.sizes;
    size_t rest = find_rest(*sizes);
    if (rest == sizes->count) {
        return LW_OK;
    }
    int64_t *settled = NULL;
    int64_t others = 0;
    LW_SCRATCH(call, settled, sizes->count);
    for (size_t i = 0; i < sizes->count; i++) {
        settled[i] = sizes->values[i];
        others = i != rest ? lw_dim_add(others, settled[i]) : others;
    }
    settled[rest] = others >= 0 && others <= total ? total - others : -1;
    sizes->values = settled;
    return LW_OK;
}

static lw_status settle_sizes(lw_call *call, int64_t total) {
    lw_ints *sizes = &call->descriptor.as.split.sizes;
    int64_t parts = (int64_t)call->output_count;
    if (sizes->count == 0) {
        int64_t *equal = NULL;
        LW_SCRATCH(call, equal, call->output_count);
        int64_t each = total / parts + (total % parts != 0);
        for (int64_t i = 0, left = total; i < parts; left -= equal[i++]) {
            equal[i] = each < left ? each : left;
        }
        *sizes = (lw_ints){equal, call->output_count};
    }
    LW_TRY(settle_rest(call, total));
    LW_TRY(lw_require_length(call, "sizes", sizes->count, call->output_count));
    int64_t sum = 0;
    for (size_t i = 0; i < sizes->count; i++) {
        sum = lw_dim_add(sum, sizes->values[i]);
        if (sum < 0) {
            return LW_REJECT(call, "sizes has %" PRId64, sizes->values[i]);
        }
    }
    LW_TRY(lw_merge_dim(call, "the sum of sizes and the axis's size", &sum, total));
    return find_origins(call, *sizes, &call->descriptor.as.split.origins);
}

static lw_status infer_split(lw_call *call) {
    lw_split_descriptor *split = &call->descriptor.as.split;
    const lw_array *input = call->inputs[0];
    if (call->output_count == 0) {
        return LW_REJECT(call, "it has no outputs");
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = input->dtype;
    }
    if (input->shape.rank < 0 || !LW_IS_KNOWN(call, axis)) {
        return LW_OK;
    }
    LW_TRY(lw_resolve_axis(call, "axis", &split->axis, input->shape.rank));
    int64_t total = input->shape.dims[split->axis];
    bool needs_total = split->sizes.count == 0 || find_rest(split->sizes) < split->sizes.count;
    bool settled = LW_IS_KNOWN(call, sizes) && (!needs_total || total >= 0);
    if (settled) {
        LW_TRY(settle_sizes(call, total));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].shape = input->shape;
        call->outputs[i].shape.dims[split->axis] =
            settled ? split->sizes.values[i] : LW_DIM_UNKNOWN;
    }
    return LW_OK;
}

static lw_status run_split(lw_call *call) {
    const lw_split_descriptor *split = &call->descriptor.as.split;
    for (size_t i = 0; i < call->output_count; i++) {
        lw_view view = lw_view_dense(&call->inputs[0]->shape);
        view.start = split->origins.values[i] * view.strides[split->axis];
        lw_view_copy(&call->outputs[i], &call->outputs[i].shape, call->inputs[0], view);
    }
    return LW_OK;
}

const lw_op lw_op_split = {infer_split, run_split, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};
