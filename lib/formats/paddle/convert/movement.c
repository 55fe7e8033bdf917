/* Operators that move, repeat, join, cut or pad. */
#include "formats/paddle/convert/tables.h"

#include <string.h>

static void convert_transpose(lw_paddle_op *op) {
    op->draft.descriptor.as.permute.order = lw_paddle_ints(op, "perm|axis");
}

static void convert_axis(lw_paddle_op *op) {
    lw_field_set(&op->draft.descriptor, lw_kind_find_field(op->draft.descriptor.kind, "axis"),
                 (lw_field_value){0});
    lw_paddle_supply(op, "axis", 1, "axis");
}

/* The operand that `variant` numbers gives the axis. One size may be -1, for what is left. */
static void convert_split(lw_paddle_op *op) {
    lw_split_descriptor *split = &op->draft.descriptor.as.split;
    split->axis = 0;
    lw_paddle_supply(op, "axis", (size_t)op->variant, "axis");
    if (op->variant == 1) {
        return;
    }
    lw_paddle_supply(op, "sizes", 1, "sections");
    split->sizes = lw_draft_ints(&op->draft, split->sizes);
    int64_t *sizes = (int64_t *)split->sizes.values;
    for (size_t open = 0; open < split->sizes.count; open++) {
        if (sizes[open] != -1) {
            continue;
        }
        int64_t left = lw_paddle_operand(op, 0)->shape.dims[lw_paddle_axis(op, split->axis)];
        for (size_t i = 0; i < split->sizes.count && left >= 0; i++) {
            left -= sizes[i] > 0 ? sizes[i] : 0;
        }
        if (left < 0 || op->draft.binding_count > 0) {
            lw_draft_decline(&op->draft);
        }
        sizes[open] = left;
    }
}

static void swap(lw_ints list, size_t i) {
    int64_t *values = (int64_t *)list.values;
    if (i < list.count) {
        int64_t kept = values[i];
        values[i] = values[i - 1];
        values[i - 1] = kept;
    }
}

static void sort_ranges(lw_draft *draft, lw_strided_slice_descriptor *slice) {
    lw_ints *lists[] = {&slice->begin, &slice->end, &slice->steps, &slice->axes};
    for (size_t k = 0; k < LW_COUNT(lists); k++) {
        *lists[k] = lw_draft_ints(draft, *lists[k]);
    }
    for (size_t next = 1; next < slice->axes.count; next++) {
        for (size_t i = next; i > 0 && slice->axes.values[i] < slice->axes.values[i - 1]; i--) {
            for (size_t k = 0; k < LW_COUNT(lists); k++) {
                swap(*lists[k], i);
            }
        }
    }
}

/* The operand that `variant` numbers gives the starts. */
static void convert_slice(lw_paddle_op *op) {
    lw_strided_slice_descriptor *slice = &op->draft.descriptor.as.strided_slice;
    slice->axes = lw_draft_ints(&op->draft, lw_paddle_ints(op, "axes"));
    for (size_t i = 0; i < slice->axes.count; i++) {
        ((int64_t *)slice->axes.values)[i] = lw_paddle_axis(op, slice->axes.values[i]);
    }
    if (op->draft.declined || slice->axes.count > LW_MAX_RANK) {
        lw_draft_decline(&op->draft);
        return;
    }
    size_t starts = (size_t)op->variant;
    lw_paddle_supply(op, "begin", starts, "starts");
    lw_paddle_supply(op, "end", starts + 1, "ends");
    lw_paddle_supply(op, "steps", starts + 2, "strides|steps");
    if (op->draft.binding_count == 0) {
        sort_ranges(&op->draft, slice);
    }
    /* Before Paddle had scalars, one axis always stayed. */
    lw_ints dropped = lw_paddle_ints(op, "decrease_axis|decrease_axes");
    bool keeps_one =
        (int)dropped.count == lw_paddle_operand(op, 0)->shape.rank && op->result->shape.rank == 1;
    for (size_t k = keeps_one ? 1 : 0; k < dropped.count; k++) {
        int64_t axis = lw_paddle_axis(op, dropped.values[k]);
        for (size_t i = 0; i < slice->axes.count; i++) {
            slice->shrink_axis_mask |= slice->axes.values[i] == axis ? 1 << i : 0;
        }
    }
}

/* NULL if no attribute holds any. */
static const char *add_stated_values(lw_paddle_op *op) {
    const lw_paddle_attribute *values = NULL;
    static const char *const spellings[] = {"values",       "fp32_values",  "fp64_values",
                                            "int32_values", "int64_values", "bool_values"};
    for (size_t i = 0; i < LW_COUNT(spellings) && (values == NULL || values->ints.count == 0);
         i++) {
        values = lw_paddle_find(op->node, spellings[i]);
    }
    lw_ints sizes = lw_paddle_ints(op, "shape");
    lw_dtype dtype = op->result->dtype;
    if (values == NULL || values->ints.count == 0 || !lw_dtype_is_numeric(dtype)) {
        return NULL;
    }
    size_t count = values->ints.count;
    lw_array list = {dtype, LW_SHAPE((int64_t)count),
                     lw_draft_scratch(&op->draft, count, sizeof(double))};
    if (list.data == NULL) {
        return NULL;
    }
    if (values->is_real) {
        lw_array_write(&list, 0, count, values->floats.values);
    } else {
        lw_array_write_ints(&list, 0, count, values->ints.values);
    }
    const char *flat = lw_draft_add_constant(
        &op->draft, "values",
        (lw_tensor_spec){.dtype = dtype, .shape = list.shape, .data = list.data});
    return count > 1 ? lw_step_reshape(&op->draft, flat, sizes) : flat;
}

static const char *step_like(lw_draft *draft, lw_kind kind, const char *input, const char *like) {
    const char *shape = lw_step_plain(draft, LW_KIND_SHAPE, LW_NAMES(like));
    return lw_step_bound(draft, lw_descriptor_default(kind), input,
                         (lw_field_input){"shape", shape});
}

/* Assigning to a slice. The same slice of the elements' numbers says where the values go. */
static void convert_set_value(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    const char *input = lw_paddle_name(op, 0);
    lw_paddle_become(op, LW_KIND_STRIDED_SLICE, LW_NAMES(input));
    convert_slice(op);
    if (!lw_draft_require(draft, lw_paddle_ints(op, "none_axes").count == 0)) {
        return;
    }
    const char *values = op->variant > 1 ? lw_paddle_name(op, 1) : NULL;
    values = values != NULL ? values : add_stated_values(op);
    if (!lw_draft_require(draft, values != NULL)) {
        return;
    }
    lw_layer_spec slice = {.descriptor = draft->descriptor,
                           .field_inputs = draft->bindings,
                           .field_input_count = draft->binding_count};
    lw_draft_begin_body(draft);
    const char *flat = lw_step_reshape(draft, input, LW_INTS(-1));
    const char *numbers =
        step_like(draft, LW_KIND_RESHAPE, lw_step_places_along(draft, flat, 0), input);
    slice.inputs = (lw_names){&numbers, 1};
    const char *places = lw_draft_step(draft, slice);
    values = lw_step_reshape(draft, step_like(draft, LW_KIND_EXPAND, values, places), LW_INTS(-1));
    places = lw_step_reshape(draft, places, LW_INTS(-1, 1));
    flat = lw_step_plain(draft, LW_KIND_SCATTER_ND, LW_NAMES(flat, places, values));
    lw_draft_end_body(draft, LW_NAMES(step_like(draft, LW_KIND_RESHAPE, flat, input)));
}

/* A size of -1 keeps the input's, as 1 does in a broadcast. */
static void convert_expand(lw_paddle_op *op) {
    lw_paddle_numbers sizes = lw_paddle_numbers_of(op, 1, "shape|target_shape");
    if (!sizes.known) {
        const char *joined = lw_paddle_joined(op, 1);
        lw_paddle_bind(op, "shape", lw_step_unary(&op->draft, LW_UNARY_ABS, joined));
        return;
    }
    lw_ints shape = lw_draft_ints(&op->draft, sizes.ints);
    for (size_t i = 0; i < shape.count; i++) {
        ((int64_t *)shape.values)[i] = shape.values[i] == -1 ? 1 : shape.values[i];
    }
    op->draft.descriptor.as.expand.shape = shape;
}

static void convert_expand_as(lw_paddle_op *op) {
    if (lw_paddle_name(op, 1) == NULL) {
        convert_expand(op);
        return;
    }
    lw_descriptor shape = lw_descriptor_default(LW_KIND_SHAPE);
    lw_paddle_bind(op, "shape", lw_step_layer(&op->draft, shape, LW_NAMES(lw_paddle_name(op, 1))));
}

/* The shorter of the input's shape and the repeats gets leading ones. */
static void convert_tile(lw_paddle_op *op) {
    lw_paddle_numbers repeats = lw_paddle_numbers_of(op, 1, "repeat_times");
    int rank = lw_paddle_operand(op, 0)->shape.rank;
    if (rank < 0 || repeats.count > LW_MAX_RANK || (!repeats.known && repeats.count < rank)) {
        lw_draft_decline(&op->draft);
        return;
    }
    if (repeats.count > rank) {
        lw_ints added = lw_draft_axes(&op->draft, 0, repeats.count - rank);
        const char *input = lw_step_unsqueeze(&op->draft, lw_paddle_name(op, 0), added);
        lw_draft_set_inputs(&op->draft, LW_NAMES(input));
    }
    lw_paddle_supply(op, "repeats", 1, "repeat_times");
    if (repeats.count < rank) {
        int64_t all[LW_MAX_RANK];
        for (int64_t axis = 0, spare = rank - repeats.count; axis < rank; axis++) {
            all[axis] = axis < spare ? 1 : repeats.ints.values[axis - spare];
        }
        op->draft.descriptor.as.tile.repeats =
            lw_draft_ints(&op->draft, (lw_ints){all, (size_t)rank});
    }
}

static void convert_flip(lw_paddle_op *op) {
    op->draft.descriptor.as.reverse.axes = lw_paddle_ints(op, "axis");
}

static void convert_triangle(lw_paddle_op *op) {
    op->draft.descriptor.as.triangle.upper = !lw_paddle_int(op, "lower", op->variant);
    op->draft.descriptor.as.triangle.diagonal = lw_paddle_int(op, "diagonal", 0);
}

/* `pairs` has the pads before and after each axis from `first` on, in steps of `step`. */
static void set_pads(lw_paddle_op *op, lw_ints pairs, int first, int step) {
    int64_t rank = lw_paddle_operand(op, 0)->shape.rank;
    int64_t last = first + step * ((int64_t)pairs.count / 2 - 1);
    if (pairs.count < 2 || first >= rank || last < 0 || last >= rank) {
        lw_draft_decline(&op->draft);
        return;
    }
    int64_t pads[2 * LW_MAX_RANK] = {0};
    for (int64_t i = 0; i < (int64_t)pairs.count / 2; i++) {
        pads[first + step * i] = pairs.values[2 * i];
        pads[rank + first + step * i] = pairs.values[2 * i + 1];
    }
    op->draft.descriptor.as.pad.pads = lw_draft_ints(&op->draft, (lw_ints){pads, 2 * (size_t)rank});
}

static void convert_pad(lw_paddle_op *op) {
    set_pads(op, lw_paddle_ints(op, "paddings"), 0, 1);
    lw_paddle_supply(op, "value", 1, "pad_value");
}

/* Its pairs start with the last spatial axis. */
static void convert_pad3d(lw_paddle_op *op) {
    static const char *const modes[] = {
        [LW_PAD_CONSTANT] = "constant",   [LW_PAD_REFLECT] = "reflect",
        [LW_PAD_SYMMETRIC] = "symmetric", [LW_PAD_EDGE] = "replicate",
        [LW_PAD_WRAP] = "circular",
    };
    lw_pad_descriptor *pad = &op->draft.descriptor.as.pad;
    const char *stated = lw_paddle_text(op, "mode", modes[LW_PAD_CONSTANT]);
    size_t mode = 0;
    while (mode < LW_COUNT(modes) && strcmp(stated, modes[mode]) != 0) {
        mode++;
    }
    if (mode == LW_COUNT(modes)) {
        lw_draft_decline(&op->draft);
        return;
    }
    pad->mode = (lw_pad_mode)mode;
    pad->value = lw_paddle_float(op, "pad_value|value", 0);
    set_pads(op, lw_paddle_numbers_of(op, 1, "paddings").ints,
             lw_paddle_layout(op) == LW_CHANNELS_FIRST ? 4 : 3, -1);
}

static void convert_shuffle(lw_paddle_op *op) {
    op->draft.descriptor.as.depth_to_space = (lw_depth_to_space_descriptor){
        lw_paddle_int(op, "upscale_factor", 1), LW_BLOCKS_LAST, lw_paddle_layout(op)};
}

static void convert_unshuffle(lw_paddle_op *op) {
    op->draft.descriptor.as.space_to_depth = (lw_space_to_depth_descriptor){
        lw_paddle_int(op, "downscale_factor", 1), LW_BLOCKS_LAST, lw_paddle_layout(op)};
}

static void convert_channel_shuffle(lw_paddle_op *op) {
    int64_t axis = lw_paddle_axis(op, lw_paddle_layout(op) == LW_CHANNELS_FIRST ? 1 : -1);
    const char *order =
        lw_step_shuffled_order(&op->draft, lw_paddle_operand(op, 0)->shape.dims[axis],
                               lw_paddle_int(op, "groups|group", 1));
    op->draft.descriptor.as.gather.axis = axis;
    lw_draft_set_inputs(&op->draft, LW_NAMES(lw_paddle_name(op, 0), order));
}

static void convert_roll(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_ints axes = lw_paddle_ints(op, "axis");
    lw_ints shifts = lw_paddle_numbers_of(op, 1, "shifts").ints;
    const int64_t *sizes = lw_paddle_operand(op, 0)->shape.dims;
    bool is_sized = axes.count > 0 && shifts.count == axes.count;
    for (size_t i = 0; i < axes.count; i++) {
        is_sized = is_sized && sizes[lw_paddle_axis(op, axes.values[i])] > 0;
    }
    if (!is_sized || op->draft.declined) {
        lw_draft_decline(draft);
        return;
    }
    lw_draft_begin_body(draft);
    const char *result = lw_paddle_name(op, 0);
    for (size_t i = 0; i < axes.count; i++) {
        int64_t axis = lw_paddle_axis(op, axes.values[i]);
        int64_t seam = -(shifts.values[i] % sizes[axis]);
        const char *tail = lw_step_slice(draft, result, axis, seam, sizes[axis]);
        result = lw_step_concat(draft, LW_NAMES(tail, lw_step_slice(draft, result, axis, 0, seam)),
                                axis);
    }
    lw_draft_end_body(draft, LW_NAMES(result));
}

static void convert_meshgrid(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    size_t count = op->operands[0].count;
    if (count == 0 || count > LW_MAX_RANK) {
        lw_draft_decline(draft);
        return;
    }
    const char *lines[LW_MAX_RANK];
    const char *sizes[LW_MAX_RANK];
    lw_draft_begin_body(draft);
    for (size_t i = 0; i < count; i++) {
        const char *input = op->operands[0].variables[i]->tensor;
        int64_t shape[LW_MAX_RANK];
        for (size_t axis = 0; axis < count; axis++) {
            shape[axis] = axis == i ? -1 : 1;
        }
        lines[i] = lw_step_reshape(draft, input, (lw_ints){shape, count});
        sizes[i] = lw_step_size_of(draft, lines[i], (int64_t)i);
    }
    lw_field_input whole = {"shape", lw_step_concat(draft, (lw_names){sizes, count}, 0)};
    for (size_t i = 0; i < count; i++) {
        lines[i] = lw_step_bound(draft, lw_descriptor_default(LW_KIND_EXPAND), lines[i], whole);
    }
    lw_draft_end_body(draft, (lw_names){lines, count});
}

#define BOUNDS "Input;StartsTensor|StartsTensorList EndsTensor|EndsTensorList"

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("transpose2", "transpose", PERMUTE, convert_transpose, 0, "X", "Out"),
    LW_PADDLE_ROWS("concat", "concat", CONCAT, convert_axis, 0, "X;AxisTensor", "Out"),
    LW_PADDLE_ROWS("stack", "stack", STACK, convert_axis, 0, "X", "Y"),
    LW_PADDLE_ROWS("unstack", "unstack", UNSTACK, convert_axis, 0, "X", "Y"),
    LW_PADDLE_ROWS("unbind", "unbind", UNSTACK, convert_axis, 0, "X", "Out"),
    LW_PADDLE_ROWS("split", "split", SPLIT, convert_split, 2, "X;SectionsTensorList AxisTensor",
                   "Out"),
    LW_PADDLE_ROW("1.split_with_num", SPLIT, convert_split, 1, "x;axis", "Out"),
    LW_PADDLE_ROWS("slice", "slice", STRIDED_SLICE, convert_slice, 1, BOUNDS, "Out"),
    LW_PADDLE_ROWS("strided_slice", "strided_slice", STRIDED_SLICE, convert_slice, 1,
                   BOUNDS " StridesTensor|StridesTensorList", "Out"),
    LW_PADDLE_ROW("set_value", CALL, convert_set_value, 2,
                  "Input;ValueTensor StartsTensorList EndsTensorList StepsTensorList", "Out"),
    LW_PADDLE_ROW("1.set_value", CALL, convert_set_value, 1, "x;starts ends steps", "Out"),
    LW_PADDLE_ROW("1.set_value_", CALL, convert_set_value, 1, "x;starts ends steps", "Out"),
    LW_PADDLE_ROW("1.set_value_with_tensor", CALL, convert_set_value, 2,
                  "x;values starts ends steps", "Out"),
    LW_PADDLE_ROW("1.set_value_with_tensor_", CALL, convert_set_value, 2,
                  "x;values starts ends steps", "Out"),
    LW_PADDLE_ROWS("channel_shuffle", "channel_shuffle", GATHER, convert_channel_shuffle, 0, "X",
                   "Out"),
    LW_PADDLE_ROWS("shuffle_channel", "shuffle_channel", GATHER, convert_channel_shuffle, 0, "X",
                   "Out"),
    LW_PADDLE_ROWS("expand_v2", "expand", EXPAND, convert_expand, 0, "X;Shape|expand_shapes_tensor",
                   "Out"),
    LW_PADDLE_ROWS("expand_as_v2", "expand_as", EXPAND, convert_expand_as, 0, "X;Y", "Out"),
    LW_PADDLE_ROWS("tile", "tile", TILE, convert_tile, 0, "X;RepeatTimes|repeat_times_tensor",
                   "Out"),
    LW_PADDLE_ROWS("roll", "roll", CALL, convert_roll, 0, "X;ShiftsTensor", "Out"),
    LW_PADDLE_ROWS("meshgrid", "meshgrid", CALL, convert_meshgrid, 0, "X", "Out"),
    LW_PADDLE_ROWS("flip", "flip", REVERSE, convert_flip, 0, "X", "Out"),
    LW_PADDLE_ROWS("tril_triu", "tril", TRIANGLE, convert_triangle, 1, "X", "Out"),
    LW_PADDLE_ROW("1.triu", TRIANGLE, convert_triangle, 0, "X", "Out"),
    LW_PADDLE_ROWS("pad", "pad", PAD, convert_pad, 0, "X;pad_value", "Out"),
    LW_PADDLE_ROWS("pad3d", "pad3d", PAD, convert_pad3d, 0, "X;Paddings", "Out"),
    LW_PADDLE_ROWS("pixel_shuffle", "pixel_shuffle", DEPTH_TO_SPACE, convert_shuffle, 0, "X",
                   "Out"),
    LW_PADDLE_ROWS("pixel_unshuffle", "pixel_unshuffle", SPACE_TO_DEPTH, convert_unshuffle, 0, "X",
                   "Out"),
};

const lw_operator_table lw_paddle_movement = LW_OPERATOR_TABLE(rows);
