/* Matrix products and attention. */
#include "formats/openvino/convert/tables.h"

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

static bool has_one_sample(lw_ir_node *node, size_t input) {
    return lw_ir_input_port(node, input)->shape.dims[0] == 1;
}

/* Repeats an operand that serves the whole batch of another. */
static const char *fill_batch(lw_ir_node *node, size_t input, size_t other) {
    lw_draft *draft = &node->draft;
    if (!has_one_sample(node, input) || has_one_sample(node, other)) {
        return lw_ir_input(node, input);
    }
    const char *batch = lw_step_size_of(draft, lw_ir_input(node, other), 0);
    const char *rest = lw_step_list(
        draft, "sizes",
        lw_ir_input_port(node, input)->shape.rank == 3 ? LW_INTS(1, 1) : LW_INTS(1, 1, 1));
    const char *shape = lw_step_concat(draft, LW_NAMES(batch, rest), 0);
    return lw_step_bound(draft, lw_descriptor_default(LW_KIND_EXPAND), lw_ir_input(node, input),
                         (lw_field_input){"shape", shape});
}

static void convert_attention(lw_ir_node *node, int variant) {
    (void)variant;
    int rank = lw_ir_input_port(node, 0)->shape.rank;
    node->draft.descriptor.as.attention.causal = lw_ir_bool(node, "causal", false);
    node->draft.descriptor.as.attention.heads = rank == 3 ? 1 : 0;
    lw_draft_require(&node->draft, (rank == 3 || rank == 4) &&
                                       lw_ir_input_port(node, 1)->shape.rank == rank &&
                                       lw_ir_input_port(node, 2)->shape.rank == rank &&
                                       !lw_draft_has_input(&node->draft, 5));
    /* A causal layer ignores its mask, and a scalar mask only holds the place before a scale. */
    bool is_masked =
        !node->draft.descriptor.as.attention.causal && lw_ir_input_port(node, 3)->shape.rank > 0;
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 1, 2, is_masked ? 3 : -1));
    lw_draft_bind(&node->draft, "scale", 4);
    bool lacks_heads = is_masked && rank == 3 && lw_ir_input_port(node, 3)->shape.rank == 3;
    size_t widest = !has_one_sample(node, 0) ? 0 : !has_one_sample(node, 1) ? 1 : 2;
    bool is_broadcast =
        !has_one_sample(node, widest) &&
        (has_one_sample(node, 0) || has_one_sample(node, 1) || has_one_sample(node, 2));
    if (node->draft.declined || !(lacks_heads || is_broadcast)) {
        return;
    }
    lw_layer_spec spec = lw_draft_spec(&node->draft);
    lw_draft_begin_body(&node->draft);
    const char *operands[4] = {[3] = is_masked ? lw_ir_input(node, 3) : ""};
    for (size_t i = 0; i < 3; i++) {
        operands[i] = fill_batch(node, i, widest);
    }
    if (lacks_heads) {
        operands[3] = lw_step_unsqueeze(&node->draft, operands[3], LW_INTS(1));
    }
    lw_layer_spec attention = {.descriptor = spec.descriptor,
                               .inputs = {operands, LW_COUNT(operands)},
                               .field_inputs = spec.field_inputs,
                               .field_input_count = spec.field_input_count};
    lw_draft_end_body(&node->draft, LW_NAMES(lw_draft_step(&node->draft, attention)));
}

static const lw_ir_operator rows[] = {
    {{"Einsum", LW_KIND_EINSUM}, convert_einsum, 0},
    {{"MatMul", LW_KIND_MATMUL}, convert_matmul, 0},
    {{"ScaledDotProductAttention", LW_KIND_ATTENTION}, convert_attention, 0},
};

const lw_operator_table lw_ir_matrix_table = LW_OPERATOR_TABLE(rows);
