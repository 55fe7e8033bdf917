/* Reductions, searches and running totals. */
#include "formats/paddle/convert/tables.h"

/* Before Paddle had scalars, a result without axes was a list of one. */
static void keep_one_axis(lw_draft *draft) {
    const char *scalar = lw_step_wrap(draft);
    lw_draft_end_body(draft, LW_NAMES(lw_step_reshape(draft, scalar, LW_INTS(1))));
}

static void take_as_result_type(lw_paddle_op *op) {
    if (lw_paddle_operand(op, 0)->dtype != op->result->dtype) {
        op->draft.layer_inputs[0] =
            lw_step_cast(&op->draft, lw_paddle_name(op, 0), op->result->dtype);
    }
}

static void convert_reduce(lw_paddle_op *op) {
    lw_reduce_descriptor *reduce = &op->draft.descriptor.as.reduce;
    reduce->operation = (lw_reduction)op->variant;
    reduce->keep_dims = lw_paddle_int(op, "keep_dim|keepdim", 0) != 0;
    if (!lw_paddle_int(op, "reduce_all|asvector", 0)) {
        lw_paddle_supply(op, "axes", 1, "dim|axis");
    }
    take_as_result_type(op);
    bool takes_all =
        reduce->axes.count == 0 || (int)reduce->axes.count == lw_paddle_operand(op, 0)->shape.rank;
    if (takes_all && op->draft.binding_count == 0 && !reduce->keep_dims &&
        op->result->shape.rank == 1) {
        keep_one_axis(&op->draft);
    }
}

static void convert_norm(lw_paddle_op *op) {
    double order = lw_paddle_float(op, "porder", 2);
    if (order != 1 && order != 2) {
        lw_draft_decline(&op->draft);
        return;
    }
    op->variant = order == 1 ? LW_REDUCE_L1 : LW_REDUCE_L2;
    convert_reduce(op);
}

static void flatten_if_asked(lw_paddle_op *op, int64_t *axis) {
    *axis = 0;
    if (lw_paddle_int(op, "flatten", 0)) {
        op->draft.layer_inputs[0] =
            lw_step_reshape(&op->draft, op->draft.layer_inputs[0], LW_INTS(-1));
    } else {
        lw_paddle_supply(op, "axis", 1, "axis");
    }
}

static void convert_search(lw_paddle_op *op) {
    lw_arg_reduce_descriptor *search = &op->draft.descriptor.as.arg_reduce;
    bool flattens = lw_paddle_int(op, "flatten", 0) != 0;
    if (flattens && op->result->shape.rank > 1) {
        lw_draft_decline(&op->draft);
        return;
    }
    bool is_list = flattens || lw_paddle_operand(op, 0)->shape.rank == 1;
    search->extreme = (lw_extreme)op->variant;
    search->keep_dims =
        is_list ? op->result->shape.rank == 1 : lw_paddle_int(op, "keepdims", 0) != 0;
    search->dtype = op->result->dtype;
    flatten_if_asked(op, &search->axis);
}

static void convert_top_k(lw_paddle_op *op) {
    lw_top_k_descriptor *top = &op->draft.descriptor.as.top_k;
    top->axis = lw_paddle_int(op, "axis", -1);
    top->extreme = lw_paddle_int(op, "largest", 1) ? LW_EXTREME_MAX : LW_EXTREME_MIN;
    top->sorted = lw_paddle_int(op, "sorted", 1) != 0;
    lw_paddle_supply(op, "k", 1, "k");
}

static void convert_sort(lw_paddle_op *op) {
    lw_top_k_descriptor *top = &op->draft.descriptor.as.top_k;
    top->axis = lw_paddle_axis(op, lw_paddle_int(op, "axis", -1));
    top->extreme = lw_paddle_int(op, "descending", 0) ? LW_EXTREME_MAX : LW_EXTREME_MIN;
    top->k = lw_paddle_operand(op, 0)->shape.dims[top->axis];
    if (top->k < 0) {
        lw_paddle_bind(op, "k", lw_step_size_of(&op->draft, lw_paddle_name(op, 0), top->axis));
    }
}

static void convert_running_sum(lw_paddle_op *op) {
    lw_cumulative_descriptor *sum = &op->draft.descriptor.as.cumulative;
    sum->operation = LW_REDUCE_SUM;
    sum->exclusive = lw_paddle_int(op, "exclusive", 0) != 0;
    sum->reverse = lw_paddle_int(op, "reverse", 0) != 0;
    take_as_result_type(op);
    flatten_if_asked(op, &sum->axis);
}

#define REDUCE(type, json_type, operation)                                                         \
    LW_PADDLE_ROWS(type, json_type, REDUCE, convert_reduce, LW_REDUCE_##operation, "X;dim", "Out")

static const lw_paddle_converter rows[] = {
    REDUCE("reduce_sum", "sum", SUM),
    REDUCE("reduce_mean", "mean", MEAN),
    REDUCE("reduce_max", "max", MAX),
    REDUCE("reduce_min", "min", MIN),
    REDUCE("reduce_amax", "amax", MAX),
    REDUCE("reduce_amin", "amin", MIN),
    REDUCE("reduce_prod", "prod", PRODUCT),
    REDUCE("reduce_any", "any", ANY),
    REDUCE("reduce_all", "all", ALL),
    REDUCE("logsumexp", "logsumexp", LOG_SUM_EXP),
    LW_PADDLE_ROWS("p_norm", "p_norm", REDUCE, convert_norm, 0, "X", "Out"),
    LW_PADDLE_ROWS("arg_max", "argmax", ARG_REDUCE, convert_search, LW_EXTREME_MAX, "X;axis",
                   "Out"),
    LW_PADDLE_ROWS("arg_min", "argmin", ARG_REDUCE, convert_search, LW_EXTREME_MIN, "X;axis",
                   "Out"),
    LW_PADDLE_ROWS("top_k_v2", "topk", TOP_K, convert_top_k, 0, "X;K", "Out Indices"),
    LW_PADDLE_ROWS("argsort", "argsort", TOP_K, convert_sort, 0, "X", "Out Indices"),
    LW_PADDLE_ROWS("cumsum", "cumsum", CUMULATIVE, convert_running_sum, 0, "X;axis", "Out"),
};

const lw_operator_table lw_paddle_reductions = LW_OPERATOR_TABLE(rows);
