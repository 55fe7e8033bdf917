/* ONNX's If, Loop and Scan. */
#include "formats/onnx/convert/tables.h"

static void convert_if(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_onnx_subgraph(node, "then_branch", "then");
    lw_onnx_subgraph(node, "else_branch", "else");
}

static void convert_loop(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_onnx_subgraph(node, "body", "body");
}

static void convert_batch_scan(lw_onnx_node *node) {
    node->draft.descriptor = lw_descriptor_default(LW_KIND_BATCH_SCAN);
    node->draft.descriptor.as.batch_scan.sequences = lw_onnx_int(node, "num_scan_inputs", 0);
    node->draft.descriptor.as.batch_scan.reversed = lw_onnx_ints(node, "directions");
    lw_onnx_subgraph(node, "body", "body");
}

static void convert_scan(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_scan_descriptor *scan = &node->draft.descriptor.as.scan;
    if (node->opset < 9) {
        convert_batch_scan(node);
        return;
    }
    scan->sequences = lw_onnx_int(node, "num_scan_inputs", 0);
    scan->input_axes = lw_onnx_ints(node, "scan_input_axes");
    scan->input_reversed = lw_onnx_ints(node, "scan_input_directions");
    scan->output_axes = lw_onnx_ints(node, "scan_output_axes");
    scan->output_reversed = lw_onnx_ints(node, "scan_output_directions");
    lw_onnx_subgraph(node, "body", "body");
}

static const lw_onnx_operator rows[] = {
    {{"If", LW_KIND_BRANCH}, convert_if, 0},
    {{"Loop", LW_KIND_LOOP}, convert_loop, 0},
    {{"Scan", LW_KIND_SCAN}, convert_scan, 0},
};

const lw_operator_table lw_onnx_control_table = LW_OPERATOR_TABLE(rows);
