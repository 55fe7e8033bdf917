/* ONNX's operators that move elements. Many attributes of older opsets became inputs later; a
 * converter reads both, and an input wins. */
#include "formats/onnx/convert/tables.h"

static void convert_transpose(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.permute.order = lw_onnx_ints(node, "perm");
}

static void convert_expand(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft_bind(&node->draft, "shape", 1);
}

static void convert_tile(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft_bind(&node->draft, "repeats", 1);
    if (node->opset < 6) {
        lw_draft_decline(&node->draft);
    }
}

static void convert_concat(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.concat.axis = lw_onnx_int(node, "axis", 1);
}

static void convert_split(lw_onnx_node *node, int variant) {
    (void)variant;
    int64_t parts = (int64_t)node->draft.outputs.count;
    node->draft.descriptor.as.split.axis = lw_onnx_int(node, "axis", 0);
    node->draft.descriptor.as.split.sizes = lw_onnx_ints(node, "split");
    lw_draft_bind(&node->draft, "sizes", 1);
    if (lw_onnx_int(node, "num_outputs", parts) != parts) {
        lw_draft_decline(&node->draft);
    }
}

static void convert_slice(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_strided_slice_descriptor *slice = &node->draft.descriptor.as.strided_slice;
    slice->begin = lw_onnx_ints(node, "starts");
    slice->end = lw_onnx_ints(node, "ends");
    slice->axes = lw_onnx_ints(node, "axes");
    lw_draft_bind(&node->draft, "begin", 1);
    lw_draft_bind(&node->draft, "end", 2);
    lw_draft_bind(&node->draft, "axes", 3);
    lw_draft_bind(&node->draft, "steps", 4);
}

static void convert_gather(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.gather.axis = lw_onnx_int(node, "axis", 0);
}

static void convert_pad(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word modes[] = {
        {"constant", LW_PAD_CONSTANT},
        {"reflect", LW_PAD_REFLECT},
        {"edge", LW_PAD_EDGE},
        {"wrap", LW_PAD_WRAP},
        {0},
    };
    lw_pad_descriptor *pad = &node->draft.descriptor.as.pad;
    pad->mode = lw_onnx_choice(node, "mode", modes, LW_PAD_CONSTANT);
    pad->pads = lw_onnx_ints(node, "pads");
    pad->value = lw_onnx_float(node, "value", 0);
    lw_draft_bind(&node->draft, "pads", 1);
    lw_draft_bind(&node->draft, "value", 2);
    lw_draft_bind(&node->draft, "axes", 3);
}

static const lw_onnx_word block_orders[] = {{"DCR", LW_BLOCKS_FIRST}, {"CRD", LW_BLOCKS_LAST}, {0}};

static void convert_depth_to_space(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.depth_to_space.block_size = lw_onnx_int(node, "blocksize", 0);
    node->draft.descriptor.as.depth_to_space.order =
        lw_onnx_choice(node, "mode", block_orders, LW_BLOCKS_FIRST);
}

static void convert_space_to_depth(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.space_to_depth.block_size = lw_onnx_int(node, "blocksize", 0);
    node->draft.descriptor.as.space_to_depth.order =
        lw_onnx_choice(node, "mode", block_orders, LW_BLOCKS_FIRST);
}

static const lw_onnx_operator rows[] = {
    {{"Concat", LW_KIND_CONCAT}, convert_concat, 0},
    {{"DepthToSpace", LW_KIND_DEPTH_TO_SPACE}, convert_depth_to_space, 0},
    {{"DynamicSlice", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
    {{"Expand", LW_KIND_EXPAND}, convert_expand, 0},
    {{"Gather", LW_KIND_GATHER}, convert_gather, 0},
    {{"Pad", LW_KIND_PAD}, convert_pad, 0},
    {{"Slice", LW_KIND_STRIDED_SLICE}, convert_slice, 0},
    {{"SpaceToDepth", LW_KIND_SPACE_TO_DEPTH}, convert_space_to_depth, 0},
    {{"Split", LW_KIND_SPLIT}, convert_split, 0},
    {{"Tile", LW_KIND_TILE}, convert_tile, 0},
    {{"Transpose", LW_KIND_PERMUTE}, convert_transpose, 0},
};

const lw_operator_table lw_onnx_movement_table = LW_OPERATOR_TABLE(rows);
