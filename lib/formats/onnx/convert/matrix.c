/* ONNX's matrix products. */
#include "formats/onnx/convert/tables.h"

static void convert_gemm(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_dense_descriptor *dense = &node->draft.descriptor.as.dense;
    dense->transpose_input = lw_onnx_int(node, "transA", 0) != 0;
    dense->transpose_weights = lw_onnx_int(node, "transB", 0) != 0;
    dense->alpha = lw_onnx_float(node, "alpha", 1);
    dense->beta = lw_onnx_float(node, "beta", 1);
    lw_onnx_ignore(node, "broadcast");
}

static void convert_einsum(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.einsum.equation = lw_onnx_string(node, "equation", "");
}

static const lw_onnx_operator rows[] = {
    {{"Det", LW_KIND_DETERMINANT}, NULL, 0},
    {{"Einsum", LW_KIND_EINSUM}, convert_einsum, 0},
    {{"Gemm", LW_KIND_DENSE}, convert_gemm, 0},
    {{"MatMul", LW_KIND_MATMUL}, NULL, 0},
};

const lw_operator_table lw_onnx_matrix_table = LW_OPERATOR_TABLE(rows);
