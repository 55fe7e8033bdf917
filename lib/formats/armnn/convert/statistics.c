/* Normalisations, reductions and selections. */
#include "formats/armnn/node.h"

static void convert_batch_norm(armnn_node *node) {
    ARMNN_FIELDS(node, batch_norm)->epsilon = armnn_float(node, 0, 0);
    ARMNN_FIELDS(node, batch_norm)->layout = armnn_layout(node, 1, LW_CHANNELS_LAST);
    const char *mean = armnn_add_weight(node, 2, "mean");
    const char *variance = armnn_add_weight(node, 3, "variance");
    const char *bias = armnn_add_weight(node, 4, "beta");
    const char *scale = armnn_add_weight(node, 5, "gamma");
    lw_draft_set_inputs(&node->draft,
                        LW_NAMES(node->draft.inputs.values[0], scale, bias, mean, variance));
}

static void convert_instance_norm(armnn_node *node) {
    lw_instance_norm_descriptor *norm = ARMNN_FIELDS(node, instance_norm);
    norm->gamma = armnn_float(node, 0, 0);
    norm->beta = armnn_float(node, 1, 0);
    norm->epsilon = armnn_float(node, 2, 0);
    norm->layout = armnn_layout(node, 3, LW_CHANNELS_LAST);
}

/* With fewer than four axes, the first ones are taken to be missing. */
static void convert_l2_norm(armnn_node *node) {
    lw_lp_norm_descriptor *norm = ARMNN_FIELDS(node, lp_norm);
    norm->layout = armnn_layout(node, 0, LW_CHANNELS_FIRST);
    norm->epsilon = armnn_float(node, 1, 1e-12F);
    int64_t axis = node->input.shape.rank - (norm->layout == LW_CHANNELS_LAST ? 1 : 3);
    norm->axes = lw_draft_ints(&node->draft, LW_INTS(axis));
    node->draft.declined |= axis < 0;
}

/* The window reaches half its size to each side, so an even one takes one more cell. */
static void convert_local_norm(armnn_node *node) {
    lw_local_response_norm_descriptor *norm = ARMNN_FIELDS(node, local_response_norm);
    norm->channel_type =
        (lw_neighbourhood)armnn_choose(node, 0, LW_INTS(LW_ACROSS_CHANNELS, LW_WITHIN_CHANNEL));
    norm->method = (lw_response_method)armnn_choose(
        node, 1, LW_INTS(LW_RESPONSE_BRIGHTNESS, LW_RESPONSE_CONTRAST));
    norm->size = armnn_count(node, 2, 0) / 2 * 2 + 1;
    norm->alpha = armnn_float(node, 3, 0);
    norm->beta = armnn_float(node, 4, 0);
    norm->k = armnn_float(node, 5, 0);
    norm->layout = armnn_layout(node, 6, LW_CHANNELS_FIRST);
}

static void convert_softmax(armnn_node *node) {
    ARMNN_FIELDS(node, softmax)->beta = armnn_float(node, 0, 0);
}

static void convert_log_softmax(armnn_node *node) {
    ARMNN_FIELDS(node, softmax)->function = LW_SOFTMAX_LOG;
    ARMNN_FIELDS(node, softmax)->beta = armnn_float(node, 0, 1);
    ARMNN_FIELDS(node, softmax)->axis = armnn_signed(node, 1, -1);
}

/* Arm NN mostly gives one axis of size 1 where none would be left. */
static bool wants_one_axis(const armnn_node *node, size_t removed) {
    return node->result.shape.rank == 1 && (int)removed == node->input.shape.rank;
}

static void reshape_to_one_axis(armnn_node *node) {
    lw_draft *draft = &node->draft;
    if (lw_draft_require(draft, node->layer->input_count == 1)) {
        const char *scalar = lw_step_wrap(draft);
        lw_draft_end_body(draft, LW_NAMES(lw_step_reshape(draft, scalar, LW_INTS(1))));
    }
}

static void read_reduction(armnn_node *node, lw_reduction operation, unsigned axes, unsigned keep) {
    lw_reduce_descriptor *reduce = ARMNN_FIELDS(node, reduce);
    reduce->operation = operation;
    reduce->axes = armnn_list(node, axes);
    reduce->keep_dims = armnn_byte(node, keep, 0) != 0;
    size_t removed = reduce->axes.count > 0 ? reduce->axes.count : (size_t)node->input.shape.rank;
    if (!reduce->keep_dims && wants_one_axis(node, removed)) {
        reshape_to_one_axis(node);
    }
}

static void convert_mean(armnn_node *node) {
    read_reduction(node, LW_REDUCE_MEAN, 0, 1);
}

static void convert_reduce(armnn_node *node) {
    lw_ints operations = LW_INTS(LW_REDUCE_SUM, LW_REDUCE_MAX, LW_REDUCE_MEAN, LW_REDUCE_MIN);
    read_reduction(node, (lw_reduction)armnn_choose(node, 2, operations), 1, 0);
}

static void convert_arg(armnn_node *node) {
    lw_arg_reduce_descriptor *arg = ARMNN_FIELDS(node, arg_reduce);
    arg->extreme = (lw_extreme)armnn_choose(node, 0, LW_INTS(LW_EXTREME_MIN, LW_EXTREME_MAX));
    arg->axis = armnn_signed(node, 1, 0);
    arg->keep_dims = wants_one_axis(node, 1);
    arg->dtype = node->result.dtype;
}

static void convert_detection(armnn_node *node) {
    *ARMNN_FIELDS(node, detection_postprocess) = (lw_detection_postprocess_descriptor){
        .max_detections = armnn_count(node, 0, 0),
        .classes_per_box = armnn_count(node, 1, 0),
        .max_per_class = armnn_count(node, 2, 0),
        .score_threshold = armnn_float(node, 3, 0),
        .iou_threshold = armnn_float(node, 4, 0),
        .classes = armnn_count(node, 5, 0),
        .per_class = armnn_byte(node, 6, 0) != 0,
        .scales = lw_draft_floats(&node->draft,
                                  LW_FLOATS(armnn_float(node, 8, 0), armnn_float(node, 7, 0),
                                            armnn_float(node, 10, 0), armnn_float(node, 9, 0))),
    };
    const char *const *inputs = node->draft.inputs.values;
    lw_draft_set_inputs(&node->draft,
                        LW_NAMES(inputs[0], inputs[1], armnn_add_weight(node, 2, "anchors")));
}

static const armnn_converter rows[] = {
    {{"BatchNormalizationLayer", LW_KIND_BATCH_NORM}, 4, 1, convert_batch_norm, 0},
    {{"InstanceNormalizationLayer", LW_KIND_INSTANCE_NORM}, 51, 1, convert_instance_norm, 0},
    {{"L2NormalizationLayer", LW_KIND_LP_NORM}, 32, 1, convert_l2_norm, 0},
    {{"NormalizationLayer", LW_KIND_LOCAL_RESPONSE_NORM}, 21, 1, convert_local_norm, 0},
    {{"SoftmaxLayer", LW_KIND_SOFTMAX}, 15, 1, convert_softmax, 0},
    {{"LogSoftmaxLayer", LW_KIND_SOFTMAX}, 52, 1, convert_log_softmax, 0},
    {{"MeanLayer", LW_KIND_REDUCE}, 30, 1, convert_mean, 0},
    {{"ReduceLayer", LW_KIND_REDUCE}, 61, 1, convert_reduce, 0},
    {{"ArgMinMaxLayer", LW_KIND_ARG_REDUCE}, 48, 1, convert_arg, 0},
    {{"DetectionPostProcessLayer", LW_KIND_DETECTION_POSTPROCESS}, 34, 2, convert_detection, 0},
};

const lw_operator_table armnn_statistics_table = LW_OPERATOR_TABLE(rows);
