/* Operations that move, repeat, join or cut. */
#include "formats/openvino/convert/tables.h"

static void convert_transpose(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft_bind(&node->draft, "order", 1);
}

static void convert_concat(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.concat.axis = lw_ir_int(node, "axis", 0);
}

static void convert_split(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft_bind(&node->draft, "axis", 1);
    lw_draft_bind(&node->draft, "sizes", 2);
}

/* In the explicit mode, the third input says where each of the input's axes goes. */
static void convert_broadcast(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    static const lw_ir_option modes[] = {
        {"numpy", 0}, {"bidirectional", 0}, {"explicit", 1}, {"none", 1}};
    if (LW_IR_CHOICE(node, "mode", modes) == 0 || lw_ir_input_dim(node, 2, 0) == 0) {
        lw_draft_select_inputs(draft, LW_INTS(0));
        lw_draft_bind(draft, "shape", 1);
        return;
    }
    lw_ints mapping = lw_ir_constant_ints(node, 2);
    int64_t added[LW_MAX_RANK];
    size_t count = 0;
    size_t mapped = 0;
    for (int axis = 0; axis < lw_ir_output_port(node, 0)->shape.rank; axis++) {
        if (mapped < mapping.count && mapping.values[mapped] == axis) {
            mapped++;
        } else {
            added[count++] = axis;
        }
    }
    if (lw_draft_require(draft, mapped > 0 && mapped == mapping.count)) {
        lw_draft_begin_body(draft);
        const char *input = lw_ir_input(node, 0);
        input = count > 0 ? lw_step_unsqueeze(draft, input, (lw_ints){added, count}) : input;
        const char *result = lw_step_bound(draft, lw_descriptor_default(LW_KIND_EXPAND), input,
                                           (lw_field_input){"shape", lw_ir_input(node, 1)});
        lw_draft_end_body(draft, LW_NAMES(result));
    }
}

/* The shorter of the input's shape and the repeats gets ones in front. */
static void convert_tile(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    static const int64_t ones[LW_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    int64_t rank = lw_ir_input_port(node, 0)->shape.rank;
    int64_t length = lw_ir_input_dim(node, 1, 0);
    if (rank < 0 || length < 0 || length == rank || length > LW_MAX_RANK) {
        lw_draft_bind(draft, "repeats", 1);
        return;
    }
    lw_draft_begin_body(draft);
    const char *input = lw_ir_input(node, 0);
    const char *repeats = lw_ir_input(node, 1);
    if (length > rank) {
        input = lw_step_unsqueeze(draft, input, lw_draft_axes(draft, 0, length - rank));
    } else {
        const char *front = lw_step_list(draft, "ones", (lw_ints){ones, (size_t)(rank - length)});
        repeats = lw_step_concat(draft, LW_NAMES(front, lw_step_cast(draft, repeats, LW_INT64)), 0);
    }
    const char *result = lw_step_bound(draft, lw_descriptor_default(LW_KIND_TILE), input,
                                       (lw_field_input){"repeats", repeats});
    lw_draft_end_body(draft, LW_NAMES(result));
}

static int64_t mask_of(lw_ir_node *node, const char *name) {
    lw_ints flags = lw_ir_ints(node, name);
    int64_t mask = 0;
    for (size_t i = 0; i < flags.count && i < 32; i++) {
        mask |= flags.values[i] != 0 ? INT64_C(1) << i : 0;
    }
    return mask;
}

static void convert_slice(lw_ir_node *node, int variant) {
    (void)variant;
    lw_strided_slice_descriptor *slice = &node->draft.descriptor.as.strided_slice;
    slice->begin_mask = mask_of(node, "begin_mask");
    slice->end_mask = mask_of(node, "end_mask");
    slice->ellipsis_mask = mask_of(node, "ellipsis_mask");
    slice->new_axis_mask = mask_of(node, "new_axis_mask");
    slice->shrink_axis_mask = mask_of(node, "shrink_axis_mask");
    lw_draft_bind(&node->draft, "begin", 1);
    lw_draft_bind(&node->draft, "end", 2);
    lw_draft_bind(&node->draft, "steps", 3);
    lw_draft_bind(&node->draft, "axes", 4);
}

static const char *step_pad(lw_draft *draft, lw_descriptor pad, const char *input, const char *pads,
                            const char *value) {
    lw_field_input fields[] = {{"pads", pads}, {"value", value}};
    return lw_draft_step(draft, (lw_layer_spec){.descriptor = pad,
                                                .inputs = LW_NAMES(input),
                                                .field_inputs = fields,
                                                .field_input_count = LW_COUNT(fields)});
}

/* OpenVINO pads before it cuts, so it can repeat or mirror cells that are then cut off. */
static void pad_then_cut(lw_draft *draft, lw_ints pads) {
    int64_t *added = lw_draft_scratch(draft, pads.count, sizeof *added);
    int64_t *cut = lw_draft_scratch(draft, pads.count, sizeof *cut);
    bool cuts = false;
    for (size_t i = 0; added != NULL && cut != NULL && i < pads.count; i++) {
        (pads.values[i] < 0 ? cut : added)[i] = pads.values[i];
        cuts = cuts || pads.values[i] < 0;
    }
    if (cuts && lw_draft_is_well(draft)) {
        draft->descriptor.as.pad.pads = (lw_ints){added, pads.count};
        const char *padded = lw_step_wrap(draft);
        lw_descriptor step = lw_descriptor_default(LW_KIND_PAD);
        step.as.pad.pads = (lw_ints){cut, pads.count};
        lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, step, LW_NAMES(padded))));
    }
}

/* The same for pads that are known only at run time. */
static void pad_in_steps(lw_ir_node *node) {
    lw_draft *draft = &node->draft;
    lw_descriptor pad = draft->descriptor;
    lw_draft_begin_body(draft);
    const char *input = lw_ir_input(node, 0);
    const char *begin = lw_step_cast(draft, lw_ir_input(node, 1), LW_INT64);
    const char *end = lw_step_cast(draft, lw_ir_input(node, 2), LW_INT64);
    const char *pads = lw_step_concat(draft, LW_NAMES(begin, end), 0);
    if (pad.as.pad.mode != LW_PAD_CONSTANT) {
        const char *zero = lw_step_number(draft, LW_INT64, 0);
        const char *added = lw_step_arithmetic(draft, LW_ARITHMETIC_MAX, pads, zero);
        input = step_pad(draft, pad, input, added, NULL);
        pads = lw_step_arithmetic(draft, LW_ARITHMETIC_SUBTRACT, pads, added);
        pad.as.pad.mode = LW_PAD_CONSTANT;
    }
    lw_draft_end_body(draft, LW_NAMES(step_pad(draft, pad, input, pads, lw_ir_input(node, 3))));
}

static void convert_pad(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    static const lw_ir_option modes[] = {{"constant", LW_PAD_CONSTANT},
                                         {"edge", LW_PAD_EDGE},
                                         {"reflect", LW_PAD_REFLECT},
                                         {"symmetric", LW_PAD_SYMMETRIC}};
    lw_pad_descriptor *pad = &draft->descriptor.as.pad;
    lw_ints before = lw_ir_constant_ints(node, 1);
    lw_ints after = lw_ir_constant_ints(node, 2);
    pad->mode = LW_IR_CHOICE(node, "pad_mode", modes);
    lw_draft_select_inputs(draft, LW_INTS(0));
    if (pad->mode != LW_PAD_CONSTANT) {
        lw_draft_absorb(draft, LW_INTS(3));
    }
    if (before.count == 0 || after.count == 0) {
        if (!draft->declined) {
            pad_in_steps(node);
        }
        return;
    }
    pad->pads = lw_ir_join(node, before, after);
    if (pad->mode == LW_PAD_CONSTANT) {
        lw_draft_bind(draft, "value", 3);
    } else {
        pad_then_cut(draft, pad->pads);
    }
}

static lw_block_order block_order_of(lw_ir_node *node) {
    static const lw_ir_option modes[] = {{"blocks_first", LW_BLOCKS_FIRST},
                                         {"depth_first", LW_BLOCKS_LAST}};
    return LW_IR_CHOICE(node, "mode", modes);
}

static void convert_depth_to_space(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.depth_to_space.block_size = lw_ir_int(node, "block_size", 1);
    node->draft.descriptor.as.depth_to_space.order = block_order_of(node);
}

static void convert_space_to_depth(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.space_to_depth.block_size = lw_ir_int(node, "block_size", 1);
    node->draft.descriptor.as.space_to_depth.order = block_order_of(node);
}

/* The lists cover every axis. The batch and the channels, first or last, must be left alone. */
static lw_layout read_blocks(lw_ir_node *node, lw_ints *blocks, lw_ints *margins) {
    lw_ints all = lw_ir_constant_ints(node, 1);
    lw_ints before = lw_ir_constant_ints(node, 2);
    lw_ints after = lw_ir_constant_ints(node, 3);
    if (!lw_draft_require(&node->draft, all.count >= 3 && before.count == all.count &&
                                            after.count == all.count)) {
        return LW_CHANNELS_FIRST;
    }
    bool is_first = all.values[1] == 1 && before.values[1] == 0 && after.values[1] == 0;
    size_t channels = is_first ? 1 : all.count - 1;
    size_t start = is_first ? 2 : 1;
    size_t count = all.count - 2;
    lw_draft_require(&node->draft, all.values[channels] == 1 && before.values[channels] == 0 &&
                                       after.values[channels] == 0);
    *blocks = (lw_ints){all.values + start, count};
    *margins = lw_ir_join(node, (lw_ints){before.values + start, count},
                          (lw_ints){after.values + start, count});
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
    return is_first ? LW_CHANNELS_FIRST : LW_CHANNELS_LAST;
}

static void convert_space_to_batch(lw_ir_node *node, int variant) {
    (void)variant;
    lw_space_to_batch_descriptor *fields = &node->draft.descriptor.as.space_to_batch;
    fields->layout = read_blocks(node, &fields->block_shape, &fields->pads);
}

static void convert_batch_to_space(lw_ir_node *node, int variant) {
    (void)variant;
    lw_batch_to_space_descriptor *fields = &node->draft.descriptor.as.batch_to_space;
    fields->layout = read_blocks(node, &fields->block_shape, &fields->crops);
}

static void convert_shuffle_channels(lw_ir_node *node, int variant) {
    (void)variant;
    int64_t axis = lw_ir_int(node, "axis", 1);
    const char *indices = lw_step_shuffled_order(&node->draft, lw_ir_input_dim(node, 0, axis),
                                                 lw_ir_int(node, "group", 1));
    node->draft.descriptor.as.gather.axis = axis;
    lw_draft_set_inputs(&node->draft, LW_NAMES(lw_ir_input(node, 0), indices));
}

static void convert_roll(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_ints shifts = lw_ir_constant_ints(node, 1);
    lw_ints axes = lw_ir_constant_ints(node, 2);
    bool is_known = axes.count > 0 && (shifts.count == 1 || shifts.count == axes.count);
    for (size_t i = 0; i < axes.count; i++) {
        is_known = is_known && lw_ir_input_dim(node, 0, axes.values[i]) > 0;
    }
    if (!lw_draft_require(draft, is_known)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *rolled = lw_ir_input(node, 0);
    for (size_t i = 0; i < axes.count; i++) {
        int64_t cut = -(shifts.values[i % shifts.count] % lw_ir_input_dim(node, 0, axes.values[i]));
        const char *tail = lw_step_slice(draft, rolled, axes.values[i], cut, INT64_MAX);
        const char *head = lw_step_slice(draft, rolled, axes.values[i], 0, cut);
        rolled = lw_step_concat(draft, LW_NAMES(tail, head), axes.values[i]);
    }
    lw_draft_end_body(draft, LW_NAMES(rolled));
}

static const lw_ir_operator rows[] = {
    {{"BatchToSpace", LW_KIND_BATCH_TO_SPACE}, convert_batch_to_space, 0},
    {{"Broadcast", LW_KIND_EXPAND}, convert_broadcast, 0},
    {{"Concat", LW_KIND_CONCAT}, convert_concat, 0},
    {{"DepthToSpace", LW_KIND_DEPTH_TO_SPACE}, convert_depth_to_space, 0},
    {{"Pad", LW_KIND_PAD}, convert_pad, 0},
    {{"Roll", LW_KIND_CALL}, convert_roll, 0},
    {{"ShuffleChannels", LW_KIND_GATHER}, convert_shuffle_channels, 0},
    {{"Slice", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
    {{"SpaceToBatch", LW_KIND_SPACE_TO_BATCH}, convert_space_to_batch, 0},
    {{"SpaceToDepth", LW_KIND_SPACE_TO_DEPTH}, convert_space_to_depth, 0},
    {{"Split", LW_KIND_SPLIT}, convert_split, 0},
    {{"StridedSlice", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
    {{"Tile", LW_KIND_TILE}, convert_tile, 0},
    {{"Transpose", LW_KIND_PERMUTE}, convert_transpose, 0},
    {{"VariadicSplit", LW_KIND_SPLIT}, convert_split, 0},
};

const lw_operator_table lw_ir_movement_table = LW_OPERATOR_TABLE(rows);
