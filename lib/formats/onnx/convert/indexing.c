/* ONNX's operators that pick or place elements by index, by position or by value. */
#include "formats/onnx/convert/tables.h"

static void convert_gather_elements(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.gather_elements.axis = lw_onnx_int(node, "axis", 0);
}

static void convert_gather_nd(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.gather_nd.batch_axes = lw_onnx_int(node, "batch_dims", 0);
}

static lw_combination read_combination(lw_onnx_node *node) {
    static const lw_onnx_word words[] = {
        {"none", LW_COMBINE_REPLACE},
        {"add", LW_COMBINE_ADD},
        {"mul", LW_COMBINE_MULTIPLY},
        {"min", LW_COMBINE_MIN},
        {"max", LW_COMBINE_MAX},
        {"mean", LW_COMBINE_MEAN},
        {0},
    };
    return lw_onnx_choice(node, "reduction", words, LW_COMBINE_REPLACE);
}

static void convert_scatter_elements(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.scatter_elements.axis = lw_onnx_int(node, "axis", 0);
    node->draft.descriptor.as.scatter_elements.combination = read_combination(node);
}

static void convert_scatter_nd(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.scatter_nd.combination = read_combination(node);
}

static void convert_tensor_scatter(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word modes[] = {{"linear", false}, {"circular", true}, {0}};
    node->draft.descriptor.as.scatter_steps.axis = lw_onnx_int(node, "axis", -2);
    node->draft.descriptor.as.scatter_steps.circular =
        lw_onnx_choice(node, "mode", modes, false) != 0;
}

static void convert_one_hot(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.one_hot.axis = lw_onnx_int(node, "axis", -1);
    node->draft.descriptor.as.one_hot.wraps = node->opset >= 11;
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 2));
    lw_draft_bind(&node->draft, "depth", 1);
}

static void convert_reverse_sequence(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.reverse_sequence.batch_axis = lw_onnx_int(node, "batch_axis", 1);
    node->draft.descriptor.as.reverse_sequence.time_axis = lw_onnx_int(node, "time_axis", 0);
}

static void convert_trilu(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.triangle.upper = lw_onnx_int(node, "upper", 1) != 0;
    lw_draft_bind(&node->draft, "diagonal", 1);
}

static void convert_eye_like(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.eye.diagonal = lw_onnx_int(node, "k", 0);
    node->draft.descriptor.as.eye.dtype = lw_onnx_dtype(node, "dtype", LW_DTYPE_UNKNOWN);
}

static void convert_centre_crop(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.centre_crop.axes = lw_onnx_ints(node, "axes");
    lw_draft_bind(&node->draft, "sizes", 1);
}

static void convert_bit_cast(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.bit_cast.to = lw_onnx_dtype(node, "to", LW_DTYPE_UNKNOWN);
}

static void convert_top_k(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_top_k_descriptor *top = &node->draft.descriptor.as.top_k;
    top->k = lw_onnx_int(node, "k", 0);
    top->axis = lw_onnx_int(node, "axis", -1);
    top->extreme = lw_onnx_int(node, "largest", 1) != 0 ? LW_EXTREME_MAX : LW_EXTREME_MIN;
    top->sorted = lw_onnx_int(node, "sorted", 1) != 0;
    lw_draft_bind(&node->draft, "k", 1);
}

static void convert_compress(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.compress.axis = lw_onnx_int(node, "axis", 0);
    node->draft.descriptor.as.compress.flatten = !lw_onnx_has(node, "axis");
}

static void convert_unique(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_unique_descriptor *unique = &node->draft.descriptor.as.unique;
    unique->axis = lw_onnx_int(node, "axis", 0);
    unique->flatten = !lw_onnx_has(node, "axis");
    unique->sorted = lw_onnx_int(node, "sorted", 1) != 0;
}

static void convert_suppression(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.non_max_suppression.centred =
        lw_onnx_int(node, "center_point_box", 0) != 0;
    lw_draft_bind(&node->draft, "max_boxes", 2);
    lw_draft_bind(&node->draft, "iou_threshold", 3);
    lw_draft_bind(&node->draft, "score_threshold", 4);
}

static const lw_onnx_operator rows[] = {
    {{"BitCast", LW_KIND_BIT_CAST}, convert_bit_cast, 0},
    {{"CenterCropPad", LW_KIND_CENTRE_CROP}, convert_centre_crop, 0},
    {{"Compress", LW_KIND_COMPRESS}, convert_compress, 0},
    {{"EyeLike", LW_KIND_EYE}, convert_eye_like, 0},
    {{"GatherElements", LW_KIND_GATHER_ELEMENTS}, convert_gather_elements, 0},
    {{"GatherND", LW_KIND_GATHER_ND}, convert_gather_nd, 0},
    {{"NonMaxSuppression", LW_KIND_NON_MAX_SUPPRESSION}, convert_suppression, 0},
    {{"NonZero", LW_KIND_NON_ZERO}, NULL, 0},
    {{"OneHot", LW_KIND_ONE_HOT}, convert_one_hot, 0},
    {{"ReverseSequence", LW_KIND_REVERSE_SEQUENCE}, convert_reverse_sequence, 0},
    {{"Scatter", LW_KIND_SCATTER_ELEMENTS}, convert_scatter_elements, 0},
    {{"ScatterElements", LW_KIND_SCATTER_ELEMENTS}, convert_scatter_elements, 0},
    {{"ScatterND", LW_KIND_SCATTER_ND}, convert_scatter_nd, 0},
    {{"TensorScatter", LW_KIND_SCATTER_STEPS}, convert_tensor_scatter, 0},
    {{"TopK", LW_KIND_TOP_K}, convert_top_k, 0},
    {{"Trilu", LW_KIND_TRIANGLE}, convert_trilu, 0},
    {{"Unique", LW_KIND_UNIQUE}, convert_unique, 0},
};

const lw_operator_table lw_onnx_indexing_table = LW_OPERATOR_TABLE(rows);
