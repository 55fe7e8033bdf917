/* Operators that read or change a shape and leave the order of the elements alone. */
#include "formats/pytorch/convert/tables.h"

static void reshape_to(lw_torch_op *op, lw_torch_list sizes) {
    bool may_be_zero = false;
    for (size_t i = 0; i < sizes.count; i++) {
        may_be_zero |= sizes.items[i].tensor != NULL || sizes.items[i].whole == 0;
    }
    op->draft.descriptor = LW_STEP_FIELDS(RESHAPE, reshape, .allow_zero = may_be_zero);
    lw_torch_set_list(op, "shape", sizes);
    lw_torch_take_tensor(op);
}

static void convert_reshape(lw_torch_op *op) {
    lw_draft_require(&op->draft, lw_torch_has(op, "size shape"));
    reshape_to(op, lw_torch_list_of(op, "size shape"));
}

static void convert_reshape_as(lw_torch_op *op) {
    reshape_to(op, lw_torch_sizes(op, lw_torch_item_of(op, "other")));
}

/* Puts `middle` in place of the axes from `first` to `last`. */
static void replace_axes(lw_torch_op *op, int first, int last, lw_torch_list middle) {
    lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
    int rank = lw_torch_shape_of(input).rank;
    lw_torch_list sizes = lw_torch_new_list(op, (size_t)rank + middle.count);
    if (!lw_draft_require(&op->draft, first <= last)) {
        return;
    }
    sizes.count = 0;
    for (int axis = 0; axis < first; axis++) {
        sizes.items[sizes.count++] = lw_torch_size(op, input, axis);
    }
    for (size_t i = 0; i < middle.count; i++) {
        sizes.items[sizes.count++] = middle.items[i];
    }
    for (int axis = last + 1; axis < rank; axis++) {
        sizes.items[sizes.count++] = lw_torch_size(op, input, axis);
    }
    reshape_to(op, sizes);
}

static void convert_flatten(lw_torch_op *op) {
    int rank = lw_torch_input_shape(op).rank;
    rank = rank > 0 ? rank : 1;
    int first = lw_torch_wrap_axis(op, lw_torch_int(op, "start_dim", 0), rank);
    int last = lw_torch_wrap_axis(op, lw_torch_int(op, "end_dim", -1), rank);
    int64_t size = op->result->shape.dims[first];
    lw_torch_item joined = lw_torch_whole(size >= 0 ? size : -1);
    replace_axes(op, first, last, (lw_torch_list){&joined, 1});
}

static void convert_unflatten(lw_torch_op *op) {
    int axis = lw_torch_axis(op, "dim", 0);
    replace_axes(op, axis, axis, lw_torch_list_of(op, "sizes"));
}

/* An axis that is longer than 1 stays. The export takes an open one to be so. */
static void convert_squeeze(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_shape input = lw_torch_input_shape(op);
    lw_ints named =
        lw_torch_has(op, "dim") ? lw_torch_ints(op, "dim") : lw_draft_axes(draft, 0, input.rank);
    int64_t axes[LW_MAX_RANK];
    size_t count = 0;
    for (size_t i = 0; input.rank > 0 && i < named.count && count < LW_MAX_RANK; i++) {
        axes[count] = lw_torch_wrap_axis(op, named.values[i], input.rank);
        count += input.dims[axes[count]] == 1;
    }
    draft->descriptor.as.squeeze.axes = lw_draft_ints(draft, (lw_ints){axes, count});
    if (count == 0) {
        draft->descriptor = lw_descriptor_default(LW_KIND_COPY);
    }
    lw_torch_take_tensor(op);
}

static void convert_unsqueeze(lw_torch_op *op) {
    op->draft.descriptor.as.unsqueeze.axes = lw_torch_ints(op, "dim");
    lw_torch_take_tensor(op);
}

static void convert_size(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    const char *list = lw_step_size_of(draft, input, lw_torch_axis(op, "dim", 0));
    draft->descriptor.as.squeeze.axes = lw_draft_ints(draft, LW_INTS(0));
    lw_draft_set_inputs(draft, LW_NAMES(list));
}

static const lw_torch_converter rows[] = {
    {{"aten.view", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"aten.view_copy", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"aten._unsafe_view", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"aten.reshape", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"aten.view_as", LW_KIND_RESHAPE}, convert_reshape_as, 0},
    {{"aten.reshape_as", LW_KIND_RESHAPE}, convert_reshape_as, 0},
    {{"aten.flatten", LW_KIND_RESHAPE}, convert_flatten, 0},
    {{"aten.ravel", LW_KIND_RESHAPE}, convert_flatten, 0},
    {{"aten.unflatten", LW_KIND_RESHAPE}, convert_unflatten, 0},
    {{"aten.squeeze", LW_KIND_SQUEEZE}, convert_squeeze, 0},
    {{"aten.unsqueeze", LW_KIND_UNSQUEEZE}, convert_unsqueeze, 0},
    {{"aten.sym_size", LW_KIND_SQUEEZE}, convert_size, 0},
    {{"aten.sym_numel", LW_KIND_SIZE}, lw_torch_take_tensor, 0},
};

const lw_operator_table lw_torch_shapes = LW_OPERATOR_TABLE(rows);
