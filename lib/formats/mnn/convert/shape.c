/* Operators that read, change or fill a shape. */
#include "formats/mnn/convert/tables.h"

static void convert_plain(mnn_op *op) {
    mnn_expect(op, (size_t)op->variant, (size_t)op->variant);
}

static lw_ints move_channels(mnn_op *op, int rank, bool to_last) {
    int64_t order[LW_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++) {
        order[axis] = to_last ? axis + 1 : axis - 1;
    }
    order[to_last ? rank - 1 : 1] = to_last ? 1 : rank - 1;
    return lw_draft_ints(&op->draft, (lw_ints){order, (size_t)rank});
}

/* The stated source is not read, by MNN either. Packing channels changes no tensor's meaning. */
static void convert_order(mnn_op *op) {
    enum {
        DESTINATION = 1
    };
    int rank = mnn_known(op, 0).shape.rank;
    bool was_last = op->order == MNN_NHWC;
    op->order = (mnn_order)mnn_byte(op, DESTINATION);
    if (mnn_expect(op, 1, 1) && was_last != (op->order == MNN_NHWC) &&
        lw_draft_require(&op->draft, rank >= 0) && rank > 2) {
        lw_draft_open(&op->draft, LW_KIND_PERMUTE);
        MNN_FIELDS(op, permute)->order = move_channels(op, rank, !was_last);
    }
}

/* A packed tensor may be reshaped as if it were NHWC. A shape that is an input is then NHWC too. */
static void reshape_as_nhwc(mnn_op *op) {
    lw_draft *draft = &op->draft;
    lw_array stated = mnn_known(op, 1);
    lw_ints dims = MNN_FIELDS(op, reshape)->shape;
    int rank = mnn_known(op, 0).shape.rank;
    bool is_bound = op->draft.inputs.count > 1;
    if (!lw_draft_require(draft,
                          rank >= 2 && (is_bound ? lw_array_count(&stated) : dims.count) == 4)) {
        return;
    }
    lw_layer_spec reshape = {.descriptor = op->draft.descriptor,
                             .field_inputs = &(lw_field_input){"shape", mnn_input(op, 1)},
                             .field_input_count = is_bound};
    if (!is_bound) {
        const int64_t *size = dims.values;
        reshape.descriptor.as.reshape.shape =
            lw_draft_ints(draft, LW_INTS(size[0], size[2], size[3], size[1]));
    }
    lw_draft_begin_body(draft);
    reshape.inputs =
        LW_NAMES(lw_step_permute(draft, mnn_input(op, 0), move_channels(op, rank, true)));
    const char *result = lw_draft_step(draft, reshape);
    lw_draft_end_body(draft, LW_NAMES(lw_step_permute(draft, result, move_channels(op, 4, false))));
}

static void convert_reshape(mnn_op *op) {
    enum {
        DIMS,
        ORDER
    };
    if (mnn_expect(op, 1, 2) && op->draft.inputs.count == 1) {
        MNN_FIELDS(op, reshape)->shape = mnn_ints(op, op->parameters, DIMS);
    }
    LW_FB_IGNORE(op->parameters, DIMS,
                 ORDER); /* An input overrides one; the other is for packed tensors. */
    MNN_FIELDS(op, reshape)->allow_zero = mnn_input_order(op, 1) == MNN_NHWC;
    if (op->order == MNN_PACKED && mnn_byte(op, ORDER) == MNN_NHWC) {
        reshape_as_nhwc(op);
    } else {
        lw_draft_bind(&op->draft, "shape", 1);
    }
}

static void convert_flatten(mnn_op *op) {
    enum {
        AXIS,
        END_AXIS
    };
    MNN_FIELDS(op, flatten)->axis = mnn_int(op, AXIS, 0);
    mnn_expect(op, 1, 1);
    lw_draft_require(&op->draft, mnn_int(op, END_AXIS, 0) == 0);
}

static void convert_squeeze(mnn_op *op) {
    lw_ints axes = mnn_ints(op, op->parameters, 0);
    *(op->variant ? &MNN_FIELDS(op, unsqueeze)->axes : &MNN_FIELDS(op, squeeze)->axes) = axes;
    if (mnn_expect(op, 1, 2) && axes.count == 0) {
        lw_draft_bind(&op->draft, "axes", 1);
    }
    lw_draft_absorb(&op->draft, LW_INTS(1)); /* The parameters override it. */
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
}

static void convert_expand_dims(mnn_op *op) {
    enum {
        AXIS = 2
    };
    LW_FB_IGNORE(op->parameters, AXIS); /* An input overrides it. */
    if (mnn_expect(op, 1, 2) && op->draft.inputs.count == 1) {
        MNN_FIELDS(op, unsqueeze)->axes = lw_draft_ints(&op->draft, LW_INTS(mnn_int(op, AXIS, 0)));
    }
    lw_draft_bind(&op->draft, "axes", 1);
}

static void convert_shape(mnn_op *op) {
    lw_draft *draft = &op->draft;
    enum {
        HAS_START,
        START,
        HAS_END,
        END
    };
    lw_shape_descriptor *fields = MNN_FIELDS(op, shape);
    fields->dtype = LW_INT32;
    LW_FB_IGNORE(op->parameters, START, END); /* Each counts only with its flag. */
    fields->first_axis = mnn_byte(op, HAS_START) ? mnn_int(op, START, 0) : 0;
    fields->end_axis = mnn_byte(op, HAS_END) ? mnn_int(op, END, 0) : fields->end_axis;
    bool reports_nhwc = op->order == MNN_PACKED && op->usual_order == MNN_NHWC;
    op->order = op->usual_order;
    if (mnn_expect(op, 1, 1) && reports_nhwc &&
        lw_draft_require(draft, mnn_known(op, 0).shape.rank == 4)) {
        lw_descriptor shape = op->draft.descriptor;
        lw_draft_begin_body(draft);
        const char *moved = lw_step_permute(draft, mnn_input(op, 0), move_channels(op, 4, true));
        lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, shape, LW_NAMES(moved))));
    }
}

static void convert_rank(mnn_op *op) {
    int rank = mnn_known(op, 0).shape.rank;
    op->order = op->usual_order;
    if (mnn_expect(op, 1, 1) && lw_draft_require(&op->draft, rank >= 0)) {
        MNN_FIELDS(op, fill)->value = rank;
        MNN_FIELDS(op, fill)->dtype = LW_INT32;
        op->draft.layer_input_count = 0;
        lw_draft_absorb(&op->draft, LW_INTS(0));
    }
}

static void convert_size(mnn_op *op) {
    lw_draft *draft = &op->draft;
    op->order = op->usual_order;
    if (mnn_expect(op, 1, 1)) {
        lw_draft_begin_body(draft);
        const char *size = lw_step_plain(draft, LW_KIND_SIZE, op->draft.inputs);
        lw_draft_end_body(draft, LW_NAMES(lw_step_cast(draft, size, LW_INT32)));
    }
}

static void convert_fill(mnn_op *op) {
    mnn_expect(op, 2, 2);
    lw_draft_bind(&op->draft, "shape", 0);
    lw_draft_select_inputs(&op->draft, LW_INTS(1));
}

static void convert_zeros_like(mnn_op *op) {
    MNN_FIELDS(op, fill)->value = 0;
    MNN_FIELDS(op, fill)->dtype = mnn_known(op, 0).dtype;
    mnn_expect(op, 1, 1);
    lw_draft_require(&op->draft, lw_dtype_is_numeric(mnn_known(op, 0).dtype));
}

static const mnn_converter rows[] = {
    {{"Identity", LW_KIND_COPY}, convert_plain, 1},
    {{"ConvertTensor", LW_KIND_COPY}, convert_order, 0},
    {{"Reshape", LW_KIND_RESHAPE}, convert_reshape, 0},
    {{"Flatten", LW_KIND_FLATTEN}, convert_flatten, 0},
    {{"Squeeze", LW_KIND_SQUEEZE}, convert_squeeze, 0},
    {{"Unsqueeze", LW_KIND_UNSQUEEZE}, convert_squeeze, 1},
    {{"ExpandDims", LW_KIND_UNSQUEEZE}, convert_expand_dims, 0},
    {{"Shape", LW_KIND_SHAPE}, convert_shape, 0},
    {{"Rank", LW_KIND_FILL}, convert_rank, 0},
    {{"Size", LW_KIND_CALL}, convert_size, 0},
    {{"Fill", LW_KIND_EXPAND}, convert_fill, 0},
    {{"ZerosLike", LW_KIND_FILL}, convert_zeros_like, 0},
    {{"Range", LW_KIND_RANGE}, convert_plain, 3},
    {{"CastLike", LW_KIND_CAST}, convert_plain, 2},
};

const lw_operator_table mnn_shape_table = LW_OPERATOR_TABLE(rows);
