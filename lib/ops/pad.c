/* Padding. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

/* Rewrites pads for some axes as pads for all. */
static lw_status spread_pads(lw_call *call, size_t rank) {
    lw_pad_descriptor *pad = &call->descriptor.as.pad;
    size_t count = pad->axes.count;
    LW_TRY(lw_resolve_axes(call, "axes", &pad->axes, (int)rank));
    LW_TRY(lw_require_length(call, "pads", pad->pads.count, 2 * count));
    int64_t *pads = NULL;
    LW_SCRATCH(call, pads, 2 * rank);
    for (size_t i = 0; i < count; i++) {
        size_t axis = (size_t)pad->axes.values[i];
        pads[axis] = pad->pads.values[i];
        pads[rank + axis] = pad->pads.values[count + i];
    }
    pad->pads = (lw_ints){pads, 2 * rank};
    pad->axes = (lw_ints){0};
    return LW_OK;
}

static int64_t cut_by(int64_t pad) {
    return pad < 0 ? -pad : 0;
}

static lw_status pad_dim(lw_call *call, int64_t before, int64_t after, int64_t *size) {
    if (*size < 0 || *size > INT64_MAX / 2) {
        *size = before + after == 0 ? *size : LW_DIM_UNKNOWN;
    } else if (*size + before + after < 0) {
        return LW_REJECT(call, "pads cut %" PRId64 " cells from %" PRId64, -before - after, *size);
    } else {
        *size += before + after;
    }
    return LW_OK;
}

static lw_status infer_pad(lw_call *call) {
    const lw_pad_descriptor *pad = &call->descriptor.as.pad;
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_infer_same(call));
    if (shape->rank < 0) {
        return LW_OK;
    }
    size_t rank = (size_t)shape->rank;
    if (!LW_IS_KNOWN(call, pads) || !LW_IS_KNOWN(call, axes)) {
        return lw_set_rank(call, shape, rank);
    }
    if (pad->axes.count > 0) {
        LW_TRY(spread_pads(call, rank));
    }
    LW_TRY(lw_require_length(call, "pads", pad->pads.count, 2 * rank));
    LW_TRY(lw_require_range(call, "pads", pad->pads, -INT32_MAX));
    for (size_t axis = 0; axis < rank; axis++) {
        const int64_t *pads = pad->pads.values;
        LW_TRY(pad_dim(call, pads[axis], pads[rank + axis], &shape->dims[axis]));
    }
    return LW_OK;
}

static int64_t wrap(int64_t index, int64_t period) {
    return period > 0 ? (index % period + period) % period : 0;
}

/* Which of `size` cells shows at an index outside them. */
static int64_t fold_index(lw_pad_mode mode, int64_t index, int64_t size) {
    switch (mode) {
    case LW_PAD_REFLECT:
        index = wrap(index, 2 * size - 2);
        return index < size ? index : 2 * size - 2 - index;
    case LW_PAD_SYMMETRIC:
        index = wrap(index, 2 * size);
        return index < size ? index : 2 * size - 1 - index;
    case LW_PAD_WRAP:
        return wrap(index, size);
    default:
        return index < 0 ? 0 : size - 1;
    }
}

static lw_status run_pad(lw_call *call) {
    const lw_pad_descriptor *pad = &call->descriptor.as.pad;
    const lw_shape *shape = &call->outputs[0].shape;
    int64_t *maps[LW_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t before = pad->pads.values[axis];
        int64_t after = pad->pads.values[shape->rank + axis];
        int64_t kept = call->inputs[0]->shape.dims[axis] - cut_by(before) - cut_by(after);
        if (kept <= 0 && pad->mode != LW_PAD_CONSTANT) {
            return LW_REJECT(call, "axis %d has no cells to pad with", axis);
        }
        LW_SCRATCH(call, maps[axis], (size_t)shape->dims[axis]);
        for (int64_t i = 0; i < shape->dims[axis]; i++) {
            int64_t index = i - (before > 0 ? before : 0);
            if (index >= 0 && index < kept) {
                maps[axis][i] = cut_by(before) + index;
            } else if (pad->mode == LW_PAD_CONSTANT) {
                maps[axis][i] = -1;
            } else {
                maps[axis][i] = cut_by(before) + fold_index(pad->mode, index, kept);
            }
        }
    }
    lw_copy_mapped(&call->outputs[0], call->inputs[0], maps, pad->value);
    return LW_OK;
}

const lw_op lw_op_pad = {infer_pad, run_pad, LW_OP_FOLDS_SYMBOLS | LW_OP_EXACT};
