/* Reductions, products and attention. */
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
    node->draft.descriptor.as.top_k.dtype =
        lw_ir_dtype(lw_ir_text(node, "index_element_type", "i32"));
    lw_ir_require(node, !lw_ir_says(node, "sort", "index") || (k.count == 1 && k.values[0] == 1));
    lw_draft_bind(&node->draft, "k", 1);
}

static void convert_non_zero(lw_ir_node *node, int variant) {
    (void)variant;
    lw_ir_narrow_indices(node);
}

/* A vector is never transposed. */
static void convert_matmul(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.matmul.transpose_a =
        lw_ir_bool(node, "transpose_a", false) && lw_ir_input_port(node, 0)->shape.rank != 1;
    node->draft.descriptor.as.matmul.transpose_b =
        lw_ir_bool(node, "transpose_b", false) && lw_ir_input_port(node, 1)->shape.rank != 1;
}

static void convert_einsum(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.einsum.equation = lw_ir_text(node, "equation", "");
}

/* A causal layer ignores its mask, and a scalar mask only holds the place before a scale. */
static void convert_attention(lw_ir_node *node, int variant) {
    (void)variant;
    int rank = lw_ir_input_port(node, 0)->shape.rank;
    node->draft.descriptor.as.attention.causal = lw_ir_bool(node, "causal", false);
    node->draft.descriptor.as.attention.heads = rank == 3 ? 1 : 0;
    lw_ir_require(node, (rank == 3 || rank == 4) && lw_ir_input_port(node, 1)->shape.rank == rank &&
                            lw_ir_input_port(node, 2)->shape.rank == rank &&
                            !lw_draft_has_input(&node->draft, 5));
    bool is_masked =
        !node->draft.descriptor.as.attention.causal && lw_ir_input_port(node, 3)->shape.rank > 0;
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 1, 2, is_masked ? 3 : -1));
    lw_draft_bind(&node->draft, "scale", 4);
    if (node->draft.declined || !is_masked || rank != 3 ||
        lw_ir_input_port(node, 3)->shape.rank != 3) {
        return;
    }
    lw_layer_spec spec = lw_draft_spec(&node->draft);
    lw_draft_begin_body(&node->draft);
    const char *mask = lw_ir_unsqueeze(node, lw_ir_input(node, 3), LW_INTS(1));
    lw_layer_spec attention = {
        .descriptor = spec.descriptor,
        .inputs = LW_NAMES(lw_ir_input(node, 0), lw_ir_input(node, 1), lw_ir_input(node, 2), mask),
        .field_inputs = spec.field_inputs,
        .field_input_count = spec.field_input_count};
    lw_draft_end_body(&node->draft, LW_NAMES(lw_draft_step(&node->draft, attention)));
}

static const lw_ir_operator rows[] = {
    {{"CumSum", LW_KIND_CUMULATIVE}, convert_cum_sum, 0},
    {{"Einsum", LW_KIND_EINSUM}, convert_einsum, 0},
    {{"MatMul", LW_KIND_MATMUL}, convert_matmul, 0},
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
    {{"ScaledDotProductAttention", LW_KIND_ATTENTION}, convert_attention, 0},
    {{"TopK", LW_KIND_TOP_K}, convert_top_k, 0},
};

const lw_operator_table lw_ir_reduction_table = LW_OPERATOR_TABLE(rows);
