/* Operators that read or change a shape. */
#include "formats/paddle/convert/tables.h"

static void convert_shape(lw_paddle_op *op) {
    op->draft.descriptor.as.shape.dtype = (lw_dtype)op->variant;
}

static void convert_reshape(lw_paddle_op *op) {
    lw_paddle_supply(op, "shape", 1, "shape");
}

static lw_ints axes_in(lw_paddle_op *op, unsigned set) {
    int64_t axes[LW_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < LW_MAX_RANK; axis++) {
        if ((set >> axis & 1) != 0) {
            axes[count++] = axis;
        }
    }
    return lw_draft_ints(&op->draft, (lw_ints){axes, count});
}

/* An axis may be named twice, and one that is longer than 1 stays. */
static void convert_squeeze(lw_paddle_op *op) {
    lw_paddle_numbers axes = lw_paddle_numbers_of(op, 1, "axes");
    const lw_shape *shape = &lw_paddle_operand(op, 0)->shape;
    if (!axes.known || axes.count == 0) {
        lw_paddle_supply(op, "axes", 1, "axes");
        return;
    }
    unsigned removed = 0;
    for (size_t i = 0; i < axes.ints.count && shape->rank != 0; i++) {
        int64_t axis = lw_paddle_axis(op, axes.ints.values[i]);
        removed |= shape->dims[axis] == 1 || shape->dims[axis] < 0 ? 1U << axis : 0;
        op->draft.descriptor.as.squeeze.keeps_longer |= shape->dims[axis] < 0;
    }
    op->draft.descriptor.as.squeeze.axes = axes_in(op, removed);
    if (removed == 0) {
        lw_paddle_become(op, LW_KIND_COPY, LW_NAMES(lw_paddle_name(op, 0)));
    }
}

static void unsqueeze_in_steps(lw_paddle_op *op, int64_t count) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *result = lw_paddle_name(op, 0);
    const char *axes = lw_paddle_joined(op, 1);
    for (int64_t i = 0; i < count; i++) {
        lw_field_input axis = {"axes", lw_step_slice(draft, axes, 0, i, i + 1)};
        result = lw_step_bound(draft, lw_descriptor_default(LW_KIND_UNSQUEEZE), result, axis);
    }
    lw_draft_end_body(draft, LW_NAMES(result));
}

/* The axes go in one after another, so a later one can move an earlier one. */
static void convert_unsqueeze(lw_paddle_op *op) {
    lw_paddle_numbers axes = lw_paddle_numbers_of(op, 1, "axes");
    int64_t rank = lw_paddle_operand(op, 0)->shape.rank;
    if (rank < 0 || axes.count < 0 || rank + axes.count > LW_MAX_RANK) {
        lw_draft_decline(&op->draft);
        return;
    }
    if (!axes.known && axes.count > 1) {
        unsqueeze_in_steps(op, axes.count);
        return;
    }
    unsigned inserted = 0;
    for (size_t i = 0; i < axes.ints.count; i++, rank++) {
        int64_t axis = axes.ints.values[i] + (axes.ints.values[i] < 0 ? rank + 1 : 0);
        if (axis < 0 || axis > rank) {
            lw_draft_decline(&op->draft);
            return;
        }
        unsigned before = (1U << axis) - 1;
        inserted = (inserted & before) | 1U << axis | (inserted & ~before) << 1;
    }
    op->draft.descriptor.as.unsqueeze.axes = axes_in(op, inserted);
    if (!axes.known) {
        lw_paddle_supply(op, "axes", 1, "axes");
    }
}

static void convert_flatten(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    const lw_shape *shape = &lw_paddle_operand(op, 0)->shape;
    int64_t first = lw_paddle_axis(op, lw_paddle_int(op, "start_axis", 1));
    int64_t last = lw_paddle_axis(op, lw_paddle_int(op, "stop_axis", 1));
    if (op->draft.declined || first > last) {
        lw_draft_decline(draft);
        return;
    }
    if (first == 1 && last == shape->rank - 1) {
        return;
    }
    lw_paddle_become(op, LW_KIND_RESHAPE, LW_NAMES(lw_paddle_name(op, 0)));
    int64_t sizes[LW_MAX_RANK] = {0};
    size_t count = (size_t)first;
    sizes[count++] = -1;
    bool is_known = true;
    for (int64_t axis = last + 1; axis < shape->rank; axis++) {
        sizes[count++] = shape->dims[axis];
        is_known = is_known && shape->dims[axis] > 0;
    }
    op->draft.descriptor.as.reshape.shape = lw_draft_ints(draft, (lw_ints){sizes, count});
    if (!is_known) {
        lw_descriptor rest = lw_descriptor_default(LW_KIND_SHAPE);
        rest.as.shape.first_axis = last + 1;
        const char *head = lw_step_list(draft, "sizes", (lw_ints){sizes, (size_t)first + 1});
        const char *tail = lw_step_layer(draft, rest, LW_NAMES(lw_paddle_name(op, 0)));
        lw_paddle_bind(op, "shape", lw_step_concat(draft, LW_NAMES(head, tail), 0));
    }
}

#define AXES "X;AxesTensor|AxesTensorList|axes"

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("assign", "assign", COPY, NULL, 0, "X", "Out"),
    LW_PADDLE_ROWS("shape", "shape", SHAPE, convert_shape, LW_INT32, "Input", "Out"),
    LW_PADDLE_ROW("1.shape64", SHAPE, convert_shape, LW_INT64, "Input", "Out"),
    LW_PADDLE_ROWS("size", "numel", SIZE, NULL, 0, "Input", "Out"),
    LW_PADDLE_ROWS("reshape2", "reshape", RESHAPE, convert_reshape, 0, "X;ShapeTensor|Shape",
                   "Out"),
    LW_PADDLE_ROWS("squeeze2", "squeeze", SQUEEZE, convert_squeeze, 0, AXES, "Out"),
    LW_PADDLE_ROWS("unsqueeze2", "unsqueeze", UNSQUEEZE, convert_unsqueeze, 0, AXES, "Out"),
    LW_PADDLE_ROWS("flatten_contiguous_range", "flatten", FLATTEN, convert_flatten, 0, "X", "Out"),
};

const lw_operator_table lw_paddle_shapes = LW_OPERATOR_TABLE(rows);
