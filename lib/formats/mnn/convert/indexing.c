/* Operators that read or write elements at places that a tensor gives. */
#include "formats/mnn/convert/tables.h"

static void convert_gather(mnn_op *op) {
    enum {
        AXIS_TABLE = 4
    };
    if (mnn_expect(op, 2, 3) && op->parameter_type == AXIS_TABLE) {
        MNN_FIELDS(op, gather)->axis = mnn_int(op, 0, 0);
    }
    if (op->parameter_type != AXIS_TABLE) {
        lw_draft_bind(&op->draft, "axis", 2);
    }
    lw_draft_absorb(&op->draft, LW_INTS(2)); /* The parameters override it. */
    lw_draft_select_inputs(&op->draft, LW_INTS(0, 1));
}

static void convert_gather_nd(mnn_op *op) {
    mnn_expect(op, 2, 2);
    MNN_FIELDS(op, gather_nd)->batch_axes = mnn_int(op, 0, 0);
}

static void convert_gather_elements(mnn_op *op) {
    mnn_expect(op, 2, 3);
    lw_draft_bind(&op->draft, "axis", 2);
}

/* The parameters are those of a BinaryOp, whose operation is -1 for none. */
static lw_combination read_combination(mnn_op *op) {
    enum {
        ADD = 0,
        MULTIPLY = 2
    };
    int64_t operation = op->parameters.at != 0 ? mnn_int(op, 0, ADD) : -1;
    lw_draft_require(&op->draft, operation < 0 || operation == ADD || operation == MULTIPLY);
    return operation < 0      ? LW_COMBINE_REPLACE
           : operation == ADD ? LW_COMBINE_ADD
                              : LW_COMBINE_MULTIPLY;
}

static void convert_scatter_elements(mnn_op *op) {
    mnn_expect(op, 3, 4);
    MNN_FIELDS(op, scatter_elements)->combination = read_combination(op);
    lw_draft_bind(&op->draft, "axis", 3);
}

/* Its inputs are the indices, the updates, the result's shape and what is updated. */
static void convert_scatter_nd(mnn_op *op) {
    mnn_expect(op, 4, 4);
    op->order = mnn_input_order(op, 1);
    MNN_FIELDS(op, scatter_nd)->combination = read_combination(op);
    lw_draft_select_inputs(&op->draft, LW_INTS(3, 0, 1));
    lw_draft_absorb(&op->draft, LW_INTS(2));
}

static void convert_one_hot(mnn_op *op) {
    enum {
        AXIS = 1
    };
    mnn_expect(op, 4, 4);
    MNN_FIELDS(op, one_hot)->axis = mnn_int(op, AXIS, -1);
    MNN_FIELDS(op, one_hot)->wraps = false;
    MNN_FIELDS(op, one_hot)->dtype = mnn_known(op, 2).dtype;
    lw_draft_bind(&op->draft, "depth", 1);
    lw_draft_bind(&op->draft, "on_value", 2);
    lw_draft_bind(&op->draft, "off_value", 3);
}

static void convert_reverse_sequence(mnn_op *op) {
    mnn_expect(op, 2, 2);
    MNN_FIELDS(op, reverse_sequence)->batch_axis = mnn_int(op, 0, 0);
    MNN_FIELDS(op, reverse_sequence)->time_axis = mnn_int(op, 1, 0);
}

/* A row for each element that is above 0. Without parameters, it has further rows of no meaning. */
static void convert_where(mnn_op *op) {
    lw_draft *draft = &op->draft;
    lw_dtype dtype = mnn_known(op, 0).dtype;
    if (mnn_expect(op, 1, 1) &&
        lw_draft_require(draft, op->parameters.at != 0 && lw_dtype_is_numeric(dtype))) {
        lw_draft_begin_body(draft);
        const char *zero = lw_step_number(draft, dtype, 0);
        const char *found = lw_step_compare(draft, LW_RELATION_GREATER, mnn_input(op, 0), zero);
        found = lw_step_plain(draft, LW_KIND_NON_ZERO, LW_NAMES(found));
        found = lw_step_permute(draft, found, LW_INTS(1, 0));
        lw_draft_end_body(draft, LW_NAMES(lw_step_cast(draft, found, LW_INT32)));
    }
}

static const mnn_converter rows[] = {
    {{"Where", LW_KIND_CALL}, convert_where, 0},
    {{"Gather", LW_KIND_GATHER}, convert_gather, 0},
    {{"GatherV2", LW_KIND_GATHER}, convert_gather, 0},
    {{"GatherND", LW_KIND_GATHER_ND}, convert_gather_nd, 0},
    {{"GatherElements", LW_KIND_GATHER_ELEMENTS}, convert_gather_elements, 0},
    {{"ScatterElements", LW_KIND_SCATTER_ELEMENTS}, convert_scatter_elements, 0},
    {{"ScatterNd", LW_KIND_SCATTER_ND}, convert_scatter_nd, 0},
    {{"OneHot", LW_KIND_ONE_HOT}, convert_one_hot, 0},
    {{"ReverseSequence", LW_KIND_REVERSE_SEQUENCE}, convert_reverse_sequence, 0},
};

const lw_operator_table mnn_indexing_table = LW_OPERATOR_TABLE(rows);
