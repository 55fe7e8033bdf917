/* Reductions and selections. */
#include "formats/openvino/convert/tables.h"

static void convert_reduce(lw_ir_node *node, int variant) {
    node->draft.descriptor.as.reduce.operation = (lw_reduction)variant;
    node->draft.descriptor.as.reduce.keep_dims = lw_ir_bool(node, "keep_dims", false);
    node->draft.descriptor.as.reduce.allow_no_axes =
        lw_shape_count(&lw_ir_input_port(node, 1)->shape) <= 0;
    lw_draft_bind(&node->draft, "axes", 1);
}

static void convert_cum_sum(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.cumulative =
        (lw_cumulative_descriptor){.operation = LW_REDUCE_SUM,
                                   .exclusive = lw_ir_bool(node, "exclusive", false),
                                   .reverse = lw_ir_bool(node, "reverse", false)};
    lw_draft_bind(&node->draft, "axis", 1);
}

static void convert_top_k(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option modes[] = {{"max", LW_EXTREME_MAX}, {"min", LW_EXTREME_MIN}};
    lw_ints k = lw_ir_constant_ints(node, 1);
    node->draft.descriptor.as.top_k.axis = lw_ir_int(node, "axis", -1);
    node->draft.descriptor.as.top_k.extreme = LW_IR_CHOICE(node, "mode", modes);
    node->draft.descriptor.as.top_k.sorted = !lw_ir_says(node, "sort", "none");
    node->draft.descriptor.as.top_k.any_tie_order = !lw_ir_says(node, "stable", "true");
    node->draft.descriptor.as.top_k.dtype =
        lw_ir_dtype(lw_ir_text(node, "index_element_type", "i32"));
    lw_draft_require(&node->draft,
                     !lw_ir_says(node, "sort", "index") || (k.count == 1 && k.values[0] == 1));
    lw_draft_bind(&node->draft, "k", 1);
}

/* The kind gives int64, and the file may ask for int32. */
static void convert_non_zero(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    if (lw_ir_output_port(node, 0)->dtype == LW_INT32) {
        lw_draft_end_body(draft, LW_NAMES(lw_step_cast(draft, lw_step_wrap(draft), LW_INT32)));
    }
}

static const lw_ir_operator rows[] = {
    {{"CumSum", LW_KIND_CUMULATIVE}, convert_cum_sum, 0},
    {{"NonZero", LW_KIND_NON_ZERO}, convert_non_zero, 0},
    {{"ReduceL1", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_L1},
    {{"ReduceL2", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_L2},
    {{"ReduceLogicalAnd", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_ALL},
    {{"ReduceLogicalOr", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_ANY},
    {{"ReduceMax", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MAX},
    {{"ReduceMean", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MEAN},
    {{"ReduceMin", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_MIN},
    {{"ReduceProd", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_PRODUCT},
    {{"ReduceSum", LW_KIND_REDUCE}, convert_reduce, LW_REDUCE_SUM},
    {{"TopK", LW_KIND_TOP_K}, convert_top_k, 0},
};

const lw_operator_table lw_ir_reduction_table = LW_OPERATOR_TABLE(rows);
