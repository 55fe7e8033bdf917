/* Operators that move, cut, join or repeat elements. */
#include "formats/mnn/convert/tables.h"

static void convert_permute(mnn_op *op) {
    LW_FB_IGNORE(op->parameters, 0); /* An input overrides it. */
    if (mnn_expect(op, 1, 2) && op->draft.inputs.count == 1) {
        MNN_FIELDS(op, permute)->order = mnn_ints(op, op->parameters, 0);
    }
    lw_draft_bind(&op->draft, "order", 1);
}

static void convert_by_list(mnn_op *op) {
    static const char *const fields[] = {"repeats", "shape", "axes"};
    mnn_expect(op, 2, 2);
    lw_draft_bind(&op->draft, fields[op->variant], 1);
}

static void convert_concat(mnn_op *op) {
    mnn_expect(op, 1, SIZE_MAX);
    MNN_FIELDS(op, concat)->axis = mnn_int(op, 0, 0);
}

static void convert_pack(mnn_op *op) {
    mnn_expect(op, 1, SIZE_MAX);
    MNN_FIELDS(op, stack)->axis = mnn_int(op, 1, 0);
}

static void convert_unpack(mnn_op *op) {
    lw_draft_require(&op->draft, op->draft.inputs.count == 1 && op->draft.outputs.count > 0);
    MNN_FIELDS(op, unstack)->axis = mnn_int(op, 0, 0);
}

/* Caffe lists where the cuts are, and the others list sizes, of which one may be -1. */
static void convert_split(mnn_op *op) {
    enum {
        AXIS,
        POINTS,
        SOURCE
    };
    lw_split_descriptor *split = MNN_FIELDS(op, split);
    lw_ints points = mnn_ints(op, op->parameters, POINTS);
    size_t count = op->draft.outputs.count;
    bool lists_cuts = mnn_byte(op, SOURCE) == 0;
    int64_t *sizes = lw_draft_scratch(&op->draft, count, sizeof *sizes);
    split->axis = mnn_int(op, AXIS, 0);
    if (!lw_draft_require(&op->draft, count > 0 && op->draft.inputs.count >= 1 &&
                                          op->draft.inputs.count <= 2)) {
        return;
    }
    lw_draft_bind(&op->draft, "sizes", 1);
    if (op->draft.inputs.count == 2 || (!lists_cuts && points.count <= 1) ||
        !lw_draft_require(&op->draft, points.count + lists_cuts == count)) {
        return;
    }
    lw_shape shape = mnn_known(op, 0).shape;
    int64_t axis = split->axis < 0 ? split->axis + shape.rank : split->axis;
    int64_t rest = axis >= 0 && axis < shape.rank ? shape.dims[axis] : -1;
    for (size_t i = 0; i < count; i++) {
        sizes[i] = i < points.count
                       ? points.values[i] - (lists_cuts && i > 0 ? points.values[i - 1] : 0)
                       : -1;
        rest -= sizes[i] > 0 ? sizes[i] : 0;
    }
    for (size_t i = 0; i < count; i++) {
        sizes[i] = sizes[i] < 0 && lw_draft_require(&op->draft, rest >= 0) ? rest : sizes[i];
    }
    split->sizes = (lw_ints){sizes, count};
}

static void convert_strided_slice(mnn_op *op) {
    enum {
        BEGIN_MASK = 2,
        END_MASK,
        ELLIPSIS_MASK,
        NEW_AXIS_MASK,
        SHRINK_MASK,
        IS_FROM_ONNX
    };
    lw_strided_slice_descriptor *slice = MNN_FIELDS(op, strided_slice);
    bool has_axes = mnn_int(op, IS_FROM_ONNX, 0) == 1;
    mnn_expect(op, 3, has_axes ? 5 : 4);
    slice->begin_mask = mnn_int(op, BEGIN_MASK, 0);
    slice->end_mask = mnn_int(op, END_MASK, 0);
    slice->ellipsis_mask = mnn_int(op, ELLIPSIS_MASK, 0);
    slice->new_axis_mask = mnn_int(op, NEW_AXIS_MASK, 0);
    slice->shrink_axis_mask = mnn_int(op, SHRINK_MASK, 0);
    lw_draft_bind(&op->draft, "begin", 1);
    lw_draft_bind(&op->draft, "end", 2);
    lw_draft_bind(&op->draft, "steps", has_axes ? 4 : 3);
    if (has_axes) {
        lw_draft_bind(&op->draft, "axes", 3);
    }
}

/* A size of -1 reaches the end, which min(size, 0) * -INT32_MAX does without a test. */
static void slice_at_run_time(mnn_op *op) {
    lw_draft *draft = &op->draft;
    lw_layer_spec slice = {.descriptor = op->draft.descriptor,
                           .inputs = LW_NAMES(mnn_input(op, 0)),
                           .field_input_count = 2};
    lw_draft_begin_body(draft);
    const char *open = lw_step_arithmetic(draft, LW_ARITHMETIC_MIN, mnn_input(op, 2),
                                          lw_step_number(draft, LW_INT32, 0));
    const char *far = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, open,
                                         lw_step_number(draft, LW_INT32, -INT32_MAX));
    const char *sum =
        lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, mnn_input(op, 1), mnn_input(op, 2));
    slice.field_inputs =
        (lw_field_input[]){{"begin", mnn_input(op, 1)},
                           {"end", lw_step_arithmetic(draft, LW_ARITHMETIC_MAX, sum, far)}};
    lw_draft_end_body(draft, LW_NAMES(lw_draft_step(draft, slice)));
}

static void convert_sized_slice(mnn_op *op) {
    lw_array known[] = {mnn_known(op, 1), mnn_known(op, 2)};
    lw_ints begin = lw_draft_read_ints(&op->draft, &known[0]);
    lw_ints sizes = lw_draft_read_ints(&op->draft, &known[1]);
    int64_t *end = lw_draft_scratch(&op->draft, begin.count, sizeof *end);
    if (!mnn_expect(op, 3, 3)) {
        return;
    }
    if (begin.count == 0 || begin.count != sizes.count) {
        slice_at_run_time(op);
        return;
    }
    for (size_t i = 0; i < begin.count; i++) {
        end[i] = begin.values[i] + sizes.values[i];
        end[i] = sizes.values[i] < 0 || (begin.values[i] < 0 && end[i] == 0) ? INT32_MAX : end[i];
    }
    MNN_FIELDS(op, strided_slice)->end = (lw_ints){end, begin.count};
    lw_draft_bind(&op->draft, "begin", 1);
    lw_draft_absorb(&op->draft, LW_INTS(2));
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
}

static lw_ints unzip(mnn_op *op, lw_ints pairs) {
    lw_draft_require(&op->draft, pairs.count > 0);
    return lw_draft_unzip(&op->draft, pairs);
}

static void convert_pad(mnn_op *op) {
    static const lw_pad_mode modes[] = {LW_PAD_CONSTANT, LW_PAD_REFLECT, LW_PAD_SYMMETRIC,
                                        LW_PAD_EDGE};
    lw_array pairs = mnn_known(op, 1);
    size_t mode = (size_t)mnn_byte(op, 0);
    if (mnn_expect(op, 2, 3) && lw_draft_require(&op->draft, mode < LW_COUNT(modes))) {
        MNN_FIELDS(op, pad)->mode = modes[mode];
        MNN_FIELDS(op, pad)->pads = unzip(op, lw_draft_read_ints(&op->draft, &pairs));
        lw_draft_absorb(&op->draft, LW_INTS(1));
        lw_draft_bind(&op->draft, "value", 2);
        lw_draft_select_inputs(&op->draft, LW_INTS(0));
    }
}

static void convert_depth(mnn_op *op) {
    enum {
        BLOCK_SIZE,
        MODE
    };
    lw_block_order order = mnn_byte(op, MODE) == 0 ? LW_BLOCKS_FIRST : LW_BLOCKS_LAST;
    mnn_expect(op, 1, 1);
    if (op->variant) {
        *MNN_FIELDS(op, depth_to_space) =
            (lw_depth_to_space_descriptor){mnn_int(op, BLOCK_SIZE, 0), order, mnn_layout(op)};
    } else {
        *MNN_FIELDS(op, space_to_depth) =
            (lw_space_to_depth_descriptor){mnn_int(op, BLOCK_SIZE, 0), order, mnn_layout(op)};
    }
}

/* Each of the two lists is an input, or a blob among the parameters. */
static lw_ints read_batch_list(mnn_op *op, unsigned place) {
    enum {
        BLOB_DIMS,
        BLOB_ORDER,
        BLOB_TYPE,
        BLOB_INTS = 5
    };
    lw_array known = mnn_known(op, place + 1);
    lw_fb_table blob = lw_fb_child(op->parameters, place);
    LW_FB_IGNORE(blob, BLOB_DIMS, BLOB_ORDER, BLOB_TYPE, BLOB_INTS);
    lw_draft_absorb(&op->draft, LW_INTS(place + 1));
    return op->draft.inputs.count > 1 ? lw_draft_read_ints(&op->draft, &known)
                                      : mnn_ints(op, blob, BLOB_INTS);
}

static void convert_batch(mnn_op *op) {
    lw_ints block = read_batch_list(op, 0);
    lw_ints pads = unzip(op, read_batch_list(op, 1));
    mnn_expect(op, 1, 3);
    lw_draft_require(&op->draft, block.count > 0);
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    if (op->variant) {
        *MNN_FIELDS(op, batch_to_space) =
            (lw_batch_to_space_descriptor){block, pads, mnn_layout(op)};
    } else {
        *MNN_FIELDS(op, space_to_batch) =
            (lw_space_to_batch_descriptor){block, pads, mnn_layout(op)};
    }
}

static const mnn_converter rows[] = {
    {{"Permute", LW_KIND_PERMUTE}, convert_permute, 0},
    {{"Transpose", LW_KIND_PERMUTE}, convert_permute, 0},
    {{"Tile", LW_KIND_TILE}, convert_by_list, 0},
    {{"BroadcastTo", LW_KIND_EXPAND}, convert_by_list, 1},
    {{"Reverse", LW_KIND_REVERSE}, convert_by_list, 2},
    {{"Concat", LW_KIND_CONCAT}, convert_concat, 0},
    {{"Pack", LW_KIND_STACK}, convert_pack, 0},
    {{"Unpack", LW_KIND_UNSTACK}, convert_unpack, 0},
    {{"Slice", LW_KIND_SPLIT}, convert_split, 0},
    {{"StridedSlice", LW_KIND_STRIDED_SLICE}, convert_strided_slice, 0},
    {{"SliceTf", LW_KIND_STRIDED_SLICE}, convert_sized_slice, 0},
    {{"Padding", LW_KIND_PAD}, convert_pad, 0},
    {{"DepthToSpace", LW_KIND_DEPTH_TO_SPACE}, convert_depth, 1},
    {{"SpaceToDepth", LW_KIND_SPACE_TO_DEPTH}, convert_depth, 0},
    {{"BatchToSpaceND", LW_KIND_BATCH_TO_SPACE}, convert_batch, 1},
    {{"SpaceToBatchND", LW_KIND_SPACE_TO_BATCH}, convert_batch, 0},
};

const lw_operator_table mnn_movement_table = LW_OPERATOR_TABLE(rows);
