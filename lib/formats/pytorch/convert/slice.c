/* Operators that take or replace evenly spaced parts of a tensor. */
#include "formats/pytorch/convert/tables.h"

static void slice_between(lw_torch_op *op, lw_torch_item begin, lw_torch_item end) {
    lw_torch_item axis = lw_torch_whole(lw_torch_axis(op, "dim", 0));
    lw_torch_item step = lw_torch_item_or(op, "step", 1);
    op->draft.descriptor = lw_descriptor_default(LW_KIND_STRIDED_SLICE);
    lw_torch_set_list(op, "begin", (lw_torch_list){&begin, 1});
    lw_torch_set_list(op, "end", (lw_torch_list){&end, 1});
    lw_torch_set_list(op, "steps", (lw_torch_list){&step, 1});
    lw_torch_set_list(op, "axes", (lw_torch_list){&axis, 1});
    lw_torch_take_tensor(op);
}

static void convert_slice(lw_torch_op *op) {
    slice_between(op, lw_torch_item_or(op, "start", 0), lw_torch_item_or(op, "end", INT64_MAX));
}

static void convert_narrow(lw_torch_op *op) {
    lw_torch_item start = lw_torch_item_of(op, "start");
    if (start.whole < 0) {
        lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
        lw_torch_item size = lw_torch_size(op, input, lw_torch_axis(op, "dim", 0));
        start = lw_torch_combine(op, LW_ARITHMETIC_ADD, start, size);
    }
    lw_torch_item length = lw_torch_item_of(op, "length");
    slice_between(op, start, lw_torch_combine(op, LW_ARITHMETIC_ADD, start, length));
}

static void convert_select(lw_torch_op *op) {
    lw_descriptor gather = LW_STEP_FIELDS(GATHER, gather, .axis = lw_torch_axis(op, "dim", 0));
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    lw_torch_become(op, gather, LW_NAMES(input, lw_torch_tensor(op, "index")));
}

/* The layer so far takes a part of its input. This writes `src` to that part. */
static void replace_part(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    if (!lw_draft_is_well(draft)) {
        return;
    }
    lw_layer_spec part = lw_draft_spec(draft);
    const char **inputs = draft->layer_inputs;
    const char *input = inputs[0];
    part.name = part.source_op = NULL;
    part.outputs = (lw_names){0};
    lw_draft_begin_body(draft);
    inputs[0] = lw_torch_step_places(draft, input);
    const char *places = lw_draft_step(draft, part);
    const char *updates = lw_torch_operand(op, "src");
    lw_torch_end_body(op, lw_torch_step_write(draft, input, places, updates, LW_COMBINE_REPLACE));
}

static void convert_slice_scatter(lw_torch_op *op) {
    convert_slice(op);
    replace_part(op);
}

static void convert_select_scatter(lw_torch_op *op) {
    convert_select(op);
    replace_part(op);
}

/* The stated results tell the parts' sizes. Where those are open, the arguments must. */
static void convert_split(lw_torch_op *op) {
    const lw_torch_node *node = op->node;
    int axis = lw_torch_axis(op, "dim", 0);
    lw_torch_list sizes = lw_torch_new_list(op, node->result_count);
    bool is_open = false;
    for (size_t i = 0; i < sizes.count; i++) {
        sizes.items[i] = lw_torch_whole(node->results[i].type.shape.dims[axis]);
        is_open |= sizes.items[i].whole < 0;
    }
    op->draft.descriptor.as.split.axis = axis;
    lw_torch_take_tensor(op);
    lw_torch_ignore(op, "chunks");
    if (!is_open) {
        lw_torch_ignore(op, "split_size split_sizes sections indices");
        lw_torch_set_list(op, "sizes", sizes);
    } else if (lw_torch_has(op, "split_sizes")) {
        lw_torch_set_list(op, "sizes", lw_torch_list_of(op, "split_sizes"));
    }
}

static void convert_unbind(lw_torch_op *op) {
    op->draft.descriptor.as.unstack.axis = lw_torch_axis(op, "dim", 0);
    lw_torch_take_tensor(op);
}

/* Its strides count in memory, which is the order of the elements if the input is contiguous. */
static void convert_strided_view(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
    lw_torch_list sizes = lw_torch_list_of(op, "size");
    lw_torch_list strides = lw_torch_list_of(op, "stride");
    if (input.value == NULL || sizes.count != strides.count) {
        lw_draft_decline(draft);
        return;
    }
    const lw_torch_type *given = &input.value->type;
    lw_torch_item places = lw_torch_item_or(op, "storage_offset", 0);
    if (lw_torch_lie_alike(given, op->result) && given->offset == op->result->offset) {
        lw_torch_become(op, lw_descriptor_default(LW_KIND_COPY), LW_NAMES(input.tensor));
        return;
    }
    lw_draft_require(draft, lw_torch_is_contiguous(given) && given->offset == 0);
    lw_draft_begin_body(draft);
    const char *zero = lw_step_number(draft, LW_INT64, 0);
    for (size_t i = 0; i < sizes.count; i++) {
        const char *count = lw_torch_as(op, sizes.items[i], LW_INT64);
        lw_torch_item along = {.tensor = lw_torch_step_count(draft, zero, count)};
        along = lw_torch_combine(op, LW_ARITHMETIC_MULTIPLY, along, strides.items[i]);
        const char *before = lw_torch_as(op, places, LW_INT64);
        places = (lw_torch_item){.tensor = lw_step_unsqueeze(draft, before, LW_INTS(-1))};
        places = lw_torch_combine(op, LW_ARITHMETIC_ADD, places, along);
    }
    const char *memory = lw_step_reshape(draft, input.tensor, LW_INTS(-1));
    lw_torch_end_body(op, lw_step_gather(draft, memory, lw_torch_as(op, places, LW_INT64), 0));
}

static void convert_differences(lw_torch_op *op) {
    static const char *const names[] = {"prepend", "self", "append"};
    lw_draft *draft = &op->draft;
    int axis = lw_torch_axis(op, "dim", -1);
    lw_draft_require(draft, lw_torch_int(op, "n", 1) == 1 && op->result->dtype != LW_BOOL);
    lw_draft_begin_body(draft);
    const char *parts[LW_COUNT(names)];
    size_t count = 0;
    for (size_t i = 0; i < LW_COUNT(names); i++) {
        parts[count] = lw_torch_optional(op, names[i]);
        count += parts[count] != NULL;
    }
    const char *whole = lw_step_concat(draft, (lw_names){parts, count}, axis);
    const char *later = lw_step_slice(draft, whole, axis, 1, INT64_MAX);
    const char *earlier = lw_step_slice(draft, whole, axis, 0, -1);
    lw_torch_end_body(op, lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, later, earlier));
}

static const lw_torch_converter rows[] = {
    {{"aten.slice", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
    {{"aten.slice_copy", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
    {{"aten.narrow", LW_KIND_STRIDED_SLICE}, convert_narrow, 0},
    {{"aten.select", LW_KIND_GATHER}, convert_select, 0},
    {{"aten.select_copy", LW_KIND_GATHER}, convert_select, 0},
    {{"aten.slice_scatter", LW_KIND_CALL}, convert_slice_scatter, 0},
    {{"aten.select_scatter", LW_KIND_CALL}, convert_select_scatter, 0},
    {{"aten.split", LW_KIND_SPLIT}, convert_split, 0},
    {{"aten.split_with_sizes", LW_KIND_SPLIT}, convert_split, 0},
    {{"aten.tensor_split", LW_KIND_SPLIT}, convert_split, 0},
    {{"aten.chunk", LW_KIND_SPLIT}, convert_split, 0},
    {{"aten.unsafe_chunk", LW_KIND_SPLIT}, convert_split, 0},
    {{"aten.unbind", LW_KIND_UNSTACK}, convert_unbind, 0},
    {{"aten.as_strided", LW_KIND_CALL}, convert_strided_view, 0},
    {{"aten.diff", LW_KIND_CALL}, convert_differences, 0},
};

const lw_operator_table lw_torch_slices = LW_OPERATOR_TABLE(rows);
