/* Reductions and selections. */
#include "formats/mnn/convert/tables.h"

static void convert_reduce(mnn_op *op) {
    enum {
        OPERATION,
        AXES,
        KEEP_DIMS = 3
    };
    /* On truth values held as int32, any is max and all is min. */
    static const lw_reduction operations[] = {
        LW_REDUCE_SUM, LW_REDUCE_L1,      LW_REDUCE_SUM_SQUARE, LW_REDUCE_MEAN, LW_REDUCE_MAX,
        LW_REDUCE_MIN, LW_REDUCE_PRODUCT, LW_REDUCE_MAX,        LW_REDUCE_MIN};
    lw_reduce_descriptor *reduce = MNN_FIELDS(op, reduce);
    size_t operation = (size_t)mnn_byte(op, OPERATION);
    if (!mnn_expect(op, 1, 2) || !lw_draft_require(&op->draft, operation < LW_COUNT(operations))) {
        return;
    }
    reduce->operation = operations[operation];
    reduce->axes = mnn_ints(op, op->parameters, AXES);
    reduce->keep_dims = mnn_byte(op, KEEP_DIMS) != 0;
    if (reduce->axes.count == 0) {
        lw_array axes = mnn_known(op, 1);
        reduce->allow_no_axes = lw_shape_count(&axes.shape) == 0;
        lw_draft_bind(&op->draft, "axes", 1);
    }
    lw_draft_absorb(&op->draft, LW_INTS(1)); /* The parameters override it. */
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
}

/* On a packed tensor it is Caffe's layer, which gives several indices and values as floats. */
static void convert_arg(mnn_op *op) {
    enum {
        AXIS = 2
    };
    mnn_expect(op, 1, 1);
    lw_draft_require(&op->draft, op->order != MNN_PACKED);
    MNN_FIELDS(op, arg_reduce)->extreme = (lw_extreme)op->variant;
    MNN_FIELDS(op, arg_reduce)->axis = mnn_int(op, AXIS, 0);
    MNN_FIELDS(op, arg_reduce)->dtype = LW_INT32;
}

static void convert_top_k(mnn_op *op) {
    enum {
        LARGEST = 2
    };
    size_t count = op->draft.inputs.count;
    lw_draft_require(&op->draft, count >= 2 && count <= 3 && op->draft.outputs.count == 2);
    MNN_FIELDS(op, top_k)->extreme =
        lw_fb_bool(op->parameters, LARGEST, true) ? LW_EXTREME_MAX : LW_EXTREME_MIN;
    MNN_FIELDS(op, top_k)->dtype = LW_INT32;
    lw_draft_bind(&op->draft, "k", 1);
    lw_draft_bind(&op->draft, "axis", 2);
}

static void convert_cumulative(mnn_op *op) {
    enum {
        EXCLUSIVE,
        REVERSE
    };
    mnn_expect(op, 2, 2);
    MNN_FIELDS(op, cumulative)->operation = LW_REDUCE_SUM;
    MNN_FIELDS(op, cumulative)->exclusive = mnn_byte(op, EXCLUSIVE) != 0;
    MNN_FIELDS(op, cumulative)->reverse = mnn_byte(op, REVERSE) != 0;
    lw_draft_bind(&op->draft, "axis", 1);
}

static const mnn_converter rows[] = {
    {{"Reduction", LW_KIND_REDUCE}, convert_reduce, 0},
    {{"ArgMax", LW_KIND_ARG_REDUCE}, convert_arg, LW_EXTREME_MAX},
    {{"ArgMin", LW_KIND_ARG_REDUCE}, convert_arg, LW_EXTREME_MIN},
    {{"TopKV2", LW_KIND_TOP_K}, convert_top_k, 0},
    {{"CumSum", LW_KIND_CUMULATIVE}, convert_cumulative, 0},
};

const lw_operator_table mnn_reduction_table = LW_OPERATOR_TABLE(rows);
