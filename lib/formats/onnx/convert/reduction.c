/* ONNX's reductions. */
#include "formats/onnx/convert/tables.h"

static void convert_reduce(lw_onnx_node *node, int operation) {
    lw_reduce_descriptor *reduce = &node->draft.descriptor.as.reduce;
    reduce->operation = (lw_reduction)operation;
    reduce->axes = lw_onnx_ints(node, "axes");
    reduce->keep_dims = lw_onnx_int(node, "keepdims", 1) != 0;
    reduce->allow_no_axes = lw_onnx_int(node, "noop_with_empty_axes", 0) != 0;
    lw_draft_bind(&node->draft, "axes", 1);
}

static void convert_arg_reduce(lw_onnx_node *node, int extreme) {
    lw_arg_reduce_descriptor *reduce = &node->draft.descriptor.as.arg_reduce;
    reduce->extreme = (lw_extreme)extreme;
    reduce->axis = lw_onnx_int(node, "axis", 0);
    reduce->keep_dims = lw_onnx_int(node, "keepdims", 1) != 0;
    reduce->last = lw_onnx_int(node, "select_last_index", 0) != 0;
}

static void convert_cumulative(lw_onnx_node *node, int operation) {
    lw_cumulative_descriptor *running = &node->draft.descriptor.as.cumulative;
    running->operation = (lw_reduction)operation;
    running->exclusive = lw_onnx_int(node, "exclusive", 0) != 0;
    running->reverse = lw_onnx_int(node, "reverse", 0) != 0;
    if (operation == LW_REDUCE_LOG_SUM_EXP) {
        running->axis = lw_onnx_int(node, "axis", 0);
    }
    lw_draft_bind(&node->draft, "axis", 1);
}

static const lw_onnx_operator rows[] = {
    {{"ArgMax", LW_KIND_ARG_REDUCE}, convert_arg_reduce, LW_EXTREME_MAX},
    {{"ArgMin", LW_KIND_ARG_REDUCE}, convert_arg_reduce, LW_EXTREME_MIN},
    {{"CumProd", LW_KIND_CUMULATIVE}, convert_cumulative, LW_REDUCE_PRODUCT},
    {{"LogCumSumExp", LW_KIND_CUMULATIVE}, convert_cumulative, LW_REDUCE_LOG_SUM_EXP},
    {{"CumSum", LW_KIND_CUMULATIVE}, convert_cumulative, LW_REDUCE_SUM},
    {{"ReduceL1", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_L1},
    {{"ReduceL2", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_L2},
    {{"ReduceLogSum", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_LOG_SUM},
    {{"ReduceLogSumExp", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_LOG_SUM_EXP},
    {{"ReduceMax", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MAX},
    {{"ReduceMean", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MEAN},
    {{"ReduceMin", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MIN},
    {{"ReduceProd", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_PRODUCT},
    {{"ReduceSum", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_SUM},
    {{"ReduceSumSquare", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_SUM_SQUARE},
};

const lw_operator_table lw_onnx_reduction_table = LW_OPERATOR_TABLE(rows);
