/* ONNX's matrix products. */
#include "formats/onnx/convert/tables.h"

/* The dense kind transposes only a matrix, and has a bias for each column or for a matrix. */
static void multiply_in_steps(lw_draft *draft) {
    lw_dense_descriptor dense = draft->descriptor.as.dense;
    lw_descriptor product = lw_descriptor_default(LW_KIND_MATMUL);
    const lw_tensor *input = lw_draft_input(draft, 0);
    product.as.matmul.transpose_a =
        dense.transpose_input && (input == NULL || input->array.shape.rank != 1);
    product.as.matmul.transpose_b = dense.transpose_weights;
    product.as.matmul.alpha = dense.alpha;
    lw_draft_begin_body(draft);
    const char *result = lw_step_layer(draft, product, (lw_names){draft->inputs.values, 2});
    if (lw_draft_has_input(draft, 2) && dense.beta != 0) {
        lw_activation_descriptor scaling = {
            dense.beta != 1 ? LW_ACTIVATION_AFFINE : LW_ACTIVATION_NONE, dense.beta, 0};
        const char *bias = lw_step_activate(draft, draft->inputs.values[2], scaling);
        result = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, result, bias);
    }
    lw_draft_absorb(draft, LW_INTS(2));
    lw_draft_end_body(draft, LW_NAMES(result));
}

/* From opset 29, the input has any rank. */
static void allow_any_rank(lw_draft *draft) {
    const lw_tensor *input = lw_draft_input(draft, 0);
    const lw_tensor *bias = lw_draft_input(draft, 2);
    if (draft->inputs.count < 2 || (input != NULL && input->array.shape.rank == 2)) {
        return;
    }
    bool has_plain_bias =
        !lw_draft_has_input(draft, 2) ||
        (bias != NULL && (bias->array.shape.rank == 0 || bias->array.shape.rank == 1));
    if (has_plain_bias && !draft->descriptor.as.dense.transpose_input) {
        draft->descriptor.as.dense.rows = LW_ROWS_LAST_AXIS;
    } else {
        multiply_in_steps(draft);
    }
}

void lw_onnx_read_gemm(lw_onnx_node *node, lw_dense_descriptor *dense) {
    dense->transpose_input = lw_onnx_int(node, "transA", 0) != 0;
    dense->transpose_weights = lw_onnx_int(node, "transB", 0) != 0;
    dense->alpha = lw_onnx_float(node, "alpha", 1);
    dense->beta = lw_onnx_float(node, "beta", 1);
}

static void convert_gemm(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_onnx_read_gemm(node, &node->draft.descriptor.as.dense);
    lw_onnx_ignore(node, "broadcast");
    if (node->opset >= 29) {
        allow_any_rank(&node->draft);
    }
}

/* Each row of [rows, features] meets the matrices of the groups that it has chosen. */
static void convert_grouped(lw_onnx_node *node, int variant) {
    (void)variant;
    enum {
        INPUT,
        WEIGHTS,
        GROUPS,
        BIAS
    };
    lw_draft *draft = &node->draft;
    const char *const *inputs = draft->inputs.values;
    lw_descriptor product = lw_descriptor_default(LW_KIND_MATMUL);
    product.as.matmul.transpose_b = lw_onnx_int(node, "transB", 0) != 0;
    if (!lw_draft_require(draft, draft->inputs.count > GROUPS)) {
        return;
    }
    /* All groups' results are computed, since each row's own matrices would take far more memory.
     */
    lw_draft_begin_body(draft);
    const char *all = lw_step_layer(draft, product, LW_NAMES(inputs[INPUT], inputs[WEIGHTS]));
    all = lw_step_permute(draft, all, LW_INTS(1, 0, 2));
    if (lw_draft_has_input(draft, BIAS)) {
        all = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, all, inputs[BIAS]);
    }
    lw_descriptor choice = LW_STEP_FIELDS(GATHER, gather, .axis = 1, .batch_axes = 1);
    lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, choice, LW_NAMES(all, inputs[GROUPS]))));
}

static void convert_einsum(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.einsum.equation = lw_onnx_string(node, "equation", "");
}

static const lw_onnx_operator rows[] = {
    {{"Det", LW_KIND_DETERMINANT}, NULL, 0},
    {{"Einsum", LW_KIND_EINSUM}, convert_einsum, 0},
    {{"Gemm", LW_KIND_DENSE}, convert_gemm, 0},
    {{"GroupedMatMul", LW_KIND_CALL}, convert_grouped, 0},
    {{"MatMul", LW_KIND_MATMUL}, NULL, 0},
};

const lw_operator_table lw_onnx_matrix_table = LW_OPERATOR_TABLE(rows);
