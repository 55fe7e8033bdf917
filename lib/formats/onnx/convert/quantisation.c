/* ONNX's quantising operators, and the like ones that ONNX Runtime's quantiser writes. */
#include "formats/onnx/convert/tables.h"

static void convert_quantise(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_quantise_descriptor *quantise = &node->draft.descriptor.as.quantise;
    quantise->to = lw_onnx_dtype(node, "output_dtype", LW_DTYPE_UNKNOWN);
    quantise->axis = lw_onnx_int(node, "axis", 1);
    quantise->block_size = lw_onnx_int(node, "block_size", 0);
    quantise->saturate = lw_onnx_int(node, "saturate", 1) != 0;
    quantise->precision = lw_onnx_dtype(node, "precision", LW_DTYPE_UNKNOWN);
}

static void convert_dequantise(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_dequantise_descriptor *dequantise = &node->draft.descriptor.as.dequantise;
    dequantise->to = lw_onnx_dtype(node, "output_dtype", LW_DTYPE_UNKNOWN);
    dequantise->axis = lw_onnx_int(node, "axis", 1);
    dequantise->block_size = lw_onnx_int(node, "block_size", 0);
}

static const lw_onnx_operator rows[] = {
    {{"DequantizeLinear", LW_KIND_DEQUANTISE}, convert_dequantise, 0},
    {{"QuantizeLinear", LW_KIND_QUANTISE}, convert_quantise, 0},
    {{"com.microsoft:DequantizeLinear", LW_KIND_DEQUANTISE}, convert_dequantise, 0},
    {{"com.microsoft:QuantizeLinear", LW_KIND_QUANTISE}, convert_quantise, 0},
};

const lw_operator_table lw_onnx_quantisation_table = LW_OPERATOR_TABLE(rows);
