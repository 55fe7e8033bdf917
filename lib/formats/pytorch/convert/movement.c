/* Operators that reorder, repeat, join or pad elements. */
#include "formats/pytorch/convert/tables.h"

#include <string.h>

static void permute_by(lw_torch_op *op, const int64_t *order, int rank) {
    op->draft.descriptor.as.permute.order =
        lw_draft_ints(&op->draft, (lw_ints){order, (size_t)rank});
    lw_torch_take_tensor(op);
}

static void convert_permute(lw_torch_op *op) {
    op->draft.descriptor.as.permute.order = lw_torch_ints(op, "dims");
    lw_torch_take_tensor(op);
}

/* Without axes, as for mT, it swaps the last two. */
static void convert_transpose(lw_torch_op *op) {
    int rank = lw_torch_input_shape(op).rank;
    int first = lw_torch_axis(op, "dim0 axis0", -2);
    int second = lw_torch_axis(op, "dim1 axis1", -1);
    int64_t order[LW_MAX_RANK];
    for (int axis = 0; axis < LW_MAX_RANK; axis++) {
        order[axis] = axis;
    }
    order[first] = second;
    order[second] = first;
    permute_by(op, order, rank);
}

static void convert_move_axes(lw_torch_op *op) {
    int rank = lw_torch_input_shape(op).rank;
    lw_ints sources = lw_torch_ints(op, "source");
    lw_ints targets = lw_torch_ints_for(op, "destination", sources.count, 0);
    int64_t order[LW_MAX_RANK] = {0};
    bool is_moved[LW_MAX_RANK] = {0};
    bool is_taken[LW_MAX_RANK] = {0};
    for (size_t i = 0; i < targets.count; i++) {
        int source = lw_torch_wrap_axis(op, sources.values[i], rank);
        int target = lw_torch_wrap_axis(op, targets.values[i], rank);
        order[target] = source;
        is_moved[source] = is_taken[target] = true;
    }
    for (int target = 0, source = 0; target < rank; target++) {
        while (source < rank && is_moved[source]) {
            source++;
        }
        order[target] = is_taken[target] ? order[target] : source++;
    }
    permute_by(op, order, rank);
}

/* A size of -1 keeps the input's, as 1 does for the expand kind. */
static void convert_expand(lw_torch_op *op) {
    lw_torch_list given = lw_torch_has(op, "other")
                              ? lw_torch_sizes(op, lw_torch_item_of(op, "other"))
                              : lw_torch_list_of(op, "size");
    lw_torch_list sizes = lw_torch_new_list(op, given.count);
    for (size_t i = 0; i < sizes.count; i++) {
        sizes.items[i] = given.items[i].whole == -1 ? lw_torch_whole(1) : given.items[i];
    }
    lw_torch_set_list(op, "shape", sizes);
    lw_torch_take_tensor(op);
}

/* The shorter of the shape and the repeats gets ones in front. */
static void convert_repeat(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_list given = lw_torch_list_of(op, "repeats dims");
    size_t rank = (size_t)lw_torch_input_shape(op).rank;
    lw_torch_list repeats = lw_torch_new_list(op, given.count > rank ? given.count : rank);
    for (size_t i = 0; i < repeats.count; i++) {
        size_t ones = repeats.count - given.count;
        repeats.items[i] = i < ones ? lw_torch_whole(1) : given.items[i - ones];
    }
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    if (repeats.count > rank) {
        lw_ints added = lw_draft_axes(draft, 0, (int64_t)(repeats.count - rank));
        input = lw_step_unsqueeze(draft, input, added);
    }
    lw_torch_set_list(op, "repeats", repeats);
    lw_draft_set_inputs(draft, LW_NAMES(input));
}

/* Element i of the result is element i / repeats of the input. */
static void convert_repeat_each(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_item repeats = lw_torch_item_of(op, "repeats");
    lw_torch_ignore(op, "output_size");
    lw_draft_require(draft, lw_torch_has(op, "self") && lw_torch_shape_of(repeats).rank == 0);
    lw_draft_begin_body(draft);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    int axis = lw_torch_has(op, "dim") ? lw_torch_axis(op, "dim", 0) : 0;
    input = lw_torch_has(op, "dim") ? input : lw_step_reshape(draft, input, LW_INTS(-1));
    const char *column =
        lw_step_unsqueeze(draft, lw_step_places_along(draft, input, axis), LW_INTS(1));
    const char *width = lw_torch_list_tensor(op, (lw_torch_list){&repeats, 1});
    const char *table = lw_torch_step_shaped(draft, LW_KIND_EXPAND, column, width);
    const char *indices = lw_step_reshape(draft, table, LW_INTS(-1));
    lw_torch_end_body(op, lw_step_gather(draft, input, indices, axis));
}

/* A tensor of shape [0] can be joined to any other, and adds nothing. */
static void convert_concat(lw_torch_op *op) {
    lw_torch_list given = lw_torch_list_of(op, LW_TORCH_SELF);
    lw_torch_list parts = lw_torch_new_list(op, given.count);
    size_t count = 0;
    for (size_t i = 0; i < parts.count; i++) {
        lw_shape shape = lw_torch_shape_of(given.items[i]);
        parts.items[count] = given.items[i];
        count += shape.rank != 1 || shape.dims[0] != 0 || op->result->shape.rank == 1;
    }
    parts.count = count;
    op->draft.descriptor.as.concat.axis = lw_torch_int(op, "dim", 0);
    lw_draft_set_inputs(&op->draft, lw_torch_all_as(op, parts, op->result->dtype));
}

static void convert_stack(lw_torch_op *op) {
    lw_torch_list parts = lw_torch_list_of(op, LW_TORCH_SELF);
    op->draft.descriptor.as.stack.axis = lw_torch_int(op, "dim", 0);
    lw_draft_set_inputs(&op->draft, lw_torch_all_as(op, parts, op->result->dtype));
}

static void convert_flip(lw_torch_op *op) {
    lw_ints axes = lw_torch_ints(op, "dims");
    op->draft.descriptor.as.reverse.axes = axes;
    lw_draft_require(&op->draft, axes.count > 0);
    lw_torch_take_tensor(op);
}

/* Element i of the result is element (i - shift) mod size of the input. */
static void convert_roll(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_item input = lw_torch_item_of(op, LW_TORCH_SELF);
    lw_torch_list shifts = lw_torch_list_of(op, "shifts");
    lw_ints axes = lw_torch_ints(op, "dims");
    if (!lw_draft_require(draft, axes.count > 0 && axes.count == shifts.count)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *result = lw_torch_tensor(op, LW_TORCH_SELF);
    for (size_t i = 0; i < axes.count; i++) {
        int axis = lw_torch_wrap_axis(op, axes.values[i], lw_torch_shape_of(input).rank);
        lw_torch_item places = {.tensor = lw_step_places_along(draft, result, axis)};
        places = lw_torch_combine(op, LW_ARITHMETIC_SUBTRACT, places, shifts.items[i]);
        places = lw_torch_combine(op, LW_ARITHMETIC_MOD, places, lw_torch_size(op, input, axis));
        result = lw_step_gather(draft, result, places.tensor, axis);
    }
    lw_torch_end_body(op, result);
}

/* PyTorch lists a pair for each axis, from the last. */
static void pad_as(lw_torch_op *op, lw_pad_mode mode) {
    lw_torch_list given = lw_torch_list_of(op, "pad padding");
    size_t rank = (size_t)lw_torch_input_shape(op).rank;
    lw_torch_list pads = lw_torch_new_list(op, 2 * rank);
    if (!lw_draft_require(&op->draft, given.count % 2 == 0 && given.count <= pads.count)) {
        return;
    }
    for (size_t i = 0; i < given.count; i++) {
        pads.items[i % 2 * rank + rank - 1 - i / 2] = given.items[i];
    }
    op->draft.descriptor.as.pad.mode = mode;
    lw_torch_set_number(op, "value", lw_torch_item_or(op, "value", 0));
    lw_torch_set_list(op, "pads", pads);
    lw_torch_take_tensor(op);
}

static void convert_pad(lw_torch_op *op) {
    static const struct {
        const char *word;
        lw_pad_mode mode;
    } modes[] = {{"constant", LW_PAD_CONSTANT},
                 {"reflect", LW_PAD_REFLECT},
                 {"replicate", LW_PAD_EDGE},
                 {"circular", LW_PAD_WRAP}};
    const char *word = lw_torch_text(op, "mode", "constant");
    for (size_t i = 0; i < LW_COUNT(modes); i++) {
        if (strcmp(word, modes[i].word) == 0) {
            pad_as(op, modes[i].mode);
            return;
        }
    }
    lw_draft_decline(&op->draft);
}

static void convert_pad_of_mode(lw_torch_op *op) {
    pad_as(op, (lw_pad_mode)op->variant);
}

/* The variant tells whether the upper part stays. */
static void convert_triangle(lw_torch_op *op) {
    op->draft.descriptor.as.triangle.upper = op->variant;
    lw_torch_set_number(op, "diagonal", lw_torch_item_or(op, "diagonal", 0));
    lw_torch_take_tensor(op);
}

static void convert_grid(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_list lines = lw_torch_list_of(op, LW_TORCH_SELF);
    bool swaps = strcmp(lw_torch_text(op, "indexing", "ij"), "xy") == 0 && lines.count > 1;
    lw_torch_item sizes[LW_MAX_RANK];
    const char *results[LW_MAX_RANK];
    if (!lw_draft_require(draft,
                          lines.count <= LW_MAX_RANK && lines.count == draft->outputs.count)) {
        return;
    }
    lw_draft_begin_body(draft);
    for (size_t i = 0; i < lines.count; i++) {
        sizes[swaps && i < 2 ? 1 - i : i] = lw_torch_size(op, lines.items[i], 0);
    }
    const char *shape = lw_torch_list_tensor(op, (lw_torch_list){sizes, lines.count});
    for (size_t i = 0; i < lines.count; i++) {
        int64_t along[LW_MAX_RANK];
        for (size_t axis = 0; axis < lines.count; axis++) {
            along[axis] = axis == (swaps && i < 2 ? 1 - i : i) ? -1 : 1;
        }
        const char *line = lw_torch_as(op, lines.items[i], op->result->dtype);
        const char *turned = lw_step_reshape(draft, line, (lw_ints){along, lines.count});
        results[i] = lw_torch_step_shaped(draft, LW_KIND_EXPAND, turned, shape);
    }
    lw_draft_end_body(draft, (lw_names){results, lines.count});
}

static const lw_torch_converter rows[] = {
    {{"aten.permute", LW_KIND_PERMUTE}, convert_permute, 0},
    {{"aten.permute_copy", LW_KIND_PERMUTE}, convert_permute, 0},
    {{"aten.transpose", LW_KIND_PERMUTE}, convert_transpose, 0},
    {{"aten.swapaxes", LW_KIND_PERMUTE}, convert_transpose, 0},
    {{"aten.swapdims", LW_KIND_PERMUTE}, convert_transpose, 0},
    {{"aten.mT", LW_KIND_PERMUTE}, convert_transpose, 0},
    {{"aten.t", LW_KIND_PERMUTE}, lw_torch_take_tensor, 0},
    {{"aten.numpy_T", LW_KIND_PERMUTE}, lw_torch_take_tensor, 0},
    {{"aten.movedim", LW_KIND_PERMUTE}, convert_move_axes, 0},
    {{"aten.moveaxis", LW_KIND_PERMUTE}, convert_move_axes, 0},
    {{"aten.expand", LW_KIND_EXPAND}, convert_expand, 0},
    {{"aten.expand_copy", LW_KIND_EXPAND}, convert_expand, 0},
    {{"aten.expand_as", LW_KIND_EXPAND}, convert_expand, 0},
    {{"aten.broadcast_to", LW_KIND_EXPAND}, convert_expand, 0},
    {{"aten.repeat", LW_KIND_TILE}, convert_repeat, 0},
    {{"aten.tile", LW_KIND_TILE}, convert_repeat, 0},
    {{"aten.repeat_interleave", LW_KIND_CALL}, convert_repeat_each, 0},
    {{"aten.cat", LW_KIND_CONCAT}, convert_concat, 0},
    {{"aten.concat", LW_KIND_CONCAT}, convert_concat, 0},
    {{"aten.concatenate", LW_KIND_CONCAT}, convert_concat, 0},
    {{"aten.stack", LW_KIND_STACK}, convert_stack, 0},
    {{"aten.flip", LW_KIND_REVERSE}, convert_flip, 0},
    {{"aten.roll", LW_KIND_CALL}, convert_roll, 0},
    {{"aten.pad", LW_KIND_PAD}, convert_pad, 0},
    {{"aten.constant_pad_nd", LW_KIND_PAD}, convert_pad, 0},
    {{"aten.reflection_pad1d", LW_KIND_PAD}, convert_pad_of_mode, LW_PAD_REFLECT},
    {{"aten.reflection_pad2d", LW_KIND_PAD}, convert_pad_of_mode, LW_PAD_REFLECT},
    {{"aten.reflection_pad3d", LW_KIND_PAD}, convert_pad_of_mode, LW_PAD_REFLECT},
    {{"aten.replication_pad1d", LW_KIND_PAD}, convert_pad_of_mode, LW_PAD_EDGE},
    {{"aten.replication_pad2d", LW_KIND_PAD}, convert_pad_of_mode, LW_PAD_EDGE},
    {{"aten.replication_pad3d", LW_KIND_PAD}, convert_pad_of_mode, LW_PAD_EDGE},
    {{"aten.tril", LW_KIND_TRIANGLE}, convert_triangle, false},
    {{"aten.triu", LW_KIND_TRIANGLE}, convert_triangle, true},
    {{"aten.meshgrid", LW_KIND_CALL}, convert_grid, 0},
};

const lw_operator_table lw_torch_movement = LW_OPERATOR_TABLE(rows);
