/* Operators that move, join, cut and pad. */
#include "formats/tflite/convert/tables.h"

static void convert_permute(tflite_op *op) {
    lw_draft_bind(&op->draft, "order", 1);
}

static void convert_tile(tflite_op *op) {
    lw_draft_bind(&op->draft, "repeats", 1);
}

static void convert_reverse(tflite_op *op) {
    lw_draft_bind(&op->draft, "axes", 1);
}

/* No kernel applies the activation that the options have room for. */
static void convert_concat(tflite_op *op) {
    TFLITE_FIELDS(op, concat)->axis = tflite_int(op, 0, 0);
    op->draft.declined |= tflite_byte(op, 1) != 0;
}

static void convert_stack(tflite_op *op) {
    TFLITE_FIELDS(op, stack)->axis = tflite_int(op, 1, 0);
}

static void convert_unstack(tflite_op *op) {
    TFLITE_FIELDS(op, unstack)->axis = tflite_int(op, 1, 0);
}

static void convert_split(tflite_op *op) {
    lw_draft_select_inputs(&op->draft, LW_INTS(1));
    lw_draft_bind(&op->draft, "axis", 0);
}

/* One size may be -1, for what is left. */
static void convert_sized_split(tflite_op *op) {
    lw_ints sizes = lw_draft_read_ints(&op->draft, lw_draft_constant_input(&op->draft, 1));
    lw_ints axes = lw_draft_read_ints(&op->draft, lw_draft_constant_input(&op->draft, 2));
    lw_shape input = tflite_stated(op, 0).shape;
    int64_t *rest = NULL;
    uint64_t taken = 0;
    for (size_t i = 0; i < sizes.count; i++) {
        rest = sizes.values[i] == -1 ? (int64_t *)&sizes.values[i] : rest;
        taken += sizes.values[i] > 0 ? (uint64_t)sizes.values[i] : 0;
    }
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    lw_draft_bind(&op->draft, "axis", 2);
    if (rest == NULL) {
        lw_draft_bind(&op->draft, "sizes", 1);
        return;
    }
    int64_t axis = axes.count == 1 ? axes.values[0] : input.rank;
    axis += axis < 0 ? input.rank : 0;
    if (axis < 0 || axis >= input.rank || input.dims[axis] < 0) {
        lw_draft_decline(&op->draft);
        return;
    }
    *rest = (int64_t)((uint64_t)input.dims[axis] - taken);
    TFLITE_FIELDS(op, split)->sizes = sizes;
}

static void convert_update_slice(tflite_op *op) {
    lw_draft_bind(&op->draft, "begin", 2);
}

/* The input has a pair for each axis, which may be known only at run time. */
static void read_pairs(tflite_op *op, size_t place, const char *field, lw_ints *list) {
    const lw_array *constant = lw_draft_constant_input(&op->draft, place);
    if (!tflite_expect(op, place + 1, 1)) {
        return;
    }
    if (constant == NULL) {
        lw_layer_spec layer = tflite_begin_wrapper(op);
        const char *rows =
            lw_step_plain(&op->draft, LW_KIND_PERMUTE, LW_NAMES(tflite_input(op, place)));
        tflite_end_wrapper(op, layer, field, lw_step_reshape(&op->draft, rows, LW_INTS(-1)));
        return;
    }
    *list = lw_draft_unzip(&op->draft, lw_draft_read_ints(&op->draft, constant));
}

static void convert_pad(tflite_op *op) {
    lw_pad_descriptor *pad = TFLITE_FIELDS(op, pad);
    const lw_tensor *value = lw_draft_input(&op->draft, 2);
    const lw_quantisation *steps = value != NULL ? lw_tensor_quantisation(value) : NULL;
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    if (steps == NULL) {
        lw_draft_bind(&op->draft, "value", 2);
    } else if (lw_draft_constant_input(&op->draft, 2) != NULL &&
               lw_array_count(&value->array) == 1) {
        pad->value = (lw_array_get(&value->array, 0) - (double)steps->zero_points.values[0]) *
                     steps->scales.values[0];
    } else {
        lw_draft_decline(&op->draft);
    }
    read_pairs(op, 1, "pads", &pad->pads);
}

static void convert_mirror_pad(tflite_op *op) {
    TFLITE_FIELDS(op, pad)->mode = tflite_byte(op, 0) == 0 ? LW_PAD_REFLECT : LW_PAD_SYMMETRIC;
    convert_pad(op);
}

static void convert_space_to_batch(tflite_op *op) {
    TFLITE_FIELDS(op, space_to_batch)->layout = LW_CHANNELS_LAST;
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    lw_draft_bind(&op->draft, "block_shape", 1);
    read_pairs(op, 2, "pads", &TFLITE_FIELDS(op, space_to_batch)->pads);
}

static void convert_batch_to_space(tflite_op *op) {
    TFLITE_FIELDS(op, batch_to_space)->layout = LW_CHANNELS_LAST;
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    lw_draft_bind(&op->draft, "block_shape", 1);
    read_pairs(op, 2, "crops", &TFLITE_FIELDS(op, batch_to_space)->crops);
}

static void convert_space_to_depth(tflite_op *op) {
    TFLITE_FIELDS(op, space_to_depth)->block_size = tflite_int(op, 0, 0);
    TFLITE_FIELDS(op, space_to_depth)->layout = LW_CHANNELS_LAST;
}

static void convert_depth_to_space(tflite_op *op) {
    TFLITE_FIELDS(op, depth_to_space)->block_size = tflite_int(op, 0, 0);
    TFLITE_FIELDS(op, depth_to_space)->layout = LW_CHANNELS_LAST;
}

static const tflite_converter rows[] = {
    {{"TRANSPOSE", LW_KIND_PERMUTE}, convert_permute, 0},
    {{"TILE", LW_KIND_TILE}, convert_tile, 0},
    {{"REVERSE_V2", LW_KIND_REVERSE}, convert_reverse, 0},
    {{"CONCATENATION", LW_KIND_CONCAT}, convert_concat, 0},
    {{"PACK", LW_KIND_STACK}, convert_stack, 0},
    {{"UNPACK", LW_KIND_UNSTACK}, convert_unstack, 0},
    {{"SPLIT", LW_KIND_SPLIT}, convert_split, 0},
    {{"SPLIT_V", LW_KIND_SPLIT}, convert_sized_split, 0},
    {{"DYNAMIC_UPDATE_SLICE", LW_KIND_UPDATE_SLICE}, convert_update_slice, 0},
    {{"PAD", LW_KIND_PAD}, convert_pad, 0},
    {{"PADV2", LW_KIND_PAD}, convert_pad, 0},
    {{"MIRROR_PAD", LW_KIND_PAD}, convert_mirror_pad, 0},
    {{"SPACE_TO_BATCH_ND", LW_KIND_SPACE_TO_BATCH}, convert_space_to_batch, 0},
    {{"BATCH_TO_SPACE_ND", LW_KIND_BATCH_TO_SPACE}, convert_batch_to_space, 0},
    {{"SPACE_TO_DEPTH", LW_KIND_SPACE_TO_DEPTH}, convert_space_to_depth, 0},
    {{"DEPTH_TO_SPACE", LW_KIND_DEPTH_TO_SPACE}, convert_depth_to_space, 0},
};

const lw_operator_table tflite_movement_table = LW_OPERATOR_TABLE(rows);
