/* Normalisations. */
#include "formats/openvino/convert/tables.h"

/* The first version lists the input third. */
static void convert_batch_norm(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.batch_norm.epsilon =
        lw_ir_float(node, "epsilon", lw_ir_float(node, "eps", 0));
    if (node->opset < 5 && lw_ir_input_port(node, 0)->shape.rank == 1) {
        lw_draft_select_inputs(&node->draft, LW_INTS(2, 0, 1, 3, 4));
    }
}

static void convert_group_norm(lw_ir_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.group_norm.groups = lw_ir_int(node, "num_groups", 1);
    node->draft.descriptor.as.group_norm.epsilon = lw_ir_float(node, "epsilon", 0);
}

static void convert_mvn(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option modes[] = {{"inside_sqrt", true}, {"outside_sqrt", false}};
    lw_mean_variance_norm_descriptor *norm = &node->draft.descriptor.as.mean_variance_norm;
    norm->divides = lw_ir_bool(node, "normalize_variance", true);
    norm->epsilon = lw_ir_float(node, "eps", 0);
    norm->epsilon_in_root = LW_IR_CHOICE(node, "eps_mode", modes) != 0;
    if (lw_draft_has_input(&node->draft, 1)) {
        lw_draft_bind(&node->draft, "axes", 1);
        return;
    }
    int rank = lw_ir_input_port(node, 0)->shape.rank;
    int first = lw_ir_bool(node, "across_channels", false) ? 1 : 2;
    norm->axes = lw_ir_ints(node, "reduction_axes");
    if (norm->axes.count == 0 && lw_draft_require(&node->draft, rank > first)) {
        norm->axes = lw_draft_axes(&node->draft, first, rank);
    }
}

static void convert_normalize_l2(lw_ir_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    static const lw_ir_option modes[] = {{"add", true}, {"max", false}};
    double epsilon = lw_ir_float(node, "eps", 0);
    bool adds = LW_IR_CHOICE(node, "eps_mode", modes) != 0;
    if (!lw_draft_require(draft, lw_ir_input_dim(node, 1, 0) != 0)) {
        return;
    }
    if (!adds) {
        node->draft.descriptor.as.lp_norm.epsilon = epsilon;
        lw_draft_bind(draft, "axes", 1);
        return;
    }
    /* In float16 the squares could overflow, and epsilon vanish. */
    lw_dtype dtype = lw_ir_input_port(node, 0)->dtype;
    bool widens = dtype == LW_FLOAT16 || dtype == LW_BFLOAT16;
    lw_draft_begin_body(draft);
    const char *input =
        widens ? lw_step_cast(draft, lw_ir_input(node, 0), LW_FLOAT32) : lw_ir_input(node, 0);
    const char *squares = lw_step_bound(
        draft, LW_STEP_FIELDS(REDUCE, reduce, .operation = LW_REDUCE_SUM_SQUARE, .keep_dims = true),
        input, (lw_field_input){"axes", lw_ir_input(node, 1)});
    const char *sum =
        lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, squares,
                           lw_step_number(draft, widens ? LW_FLOAT32 : dtype, epsilon));
    const char *result = lw_step_arithmetic(draft, LW_ARITHMETIC_DIVIDE, input,
                                            lw_step_unary(draft, LW_UNARY_SQRT, sum));
    lw_draft_end_body(draft, LW_NAMES(widens ? lw_step_cast(draft, result, dtype) : result));
}

static void convert_lrn(lw_ir_node *node, int variant) {
    (void)variant;
    lw_local_response_norm_descriptor *norm = &node->draft.descriptor.as.local_response_norm;
    lw_ints axes = lw_ir_constant_ints(node, 1);
    bool across = axes.count == 1 && axes.values[0] == 1;
    bool within = axes.count == 2 && axes.values[0] == 2 && axes.values[1] == 3 &&
                  lw_ir_input_port(node, 0)->shape.rank == 4;
    norm->channel_type = across ? LW_ACROSS_CHANNELS : LW_WITHIN_CHANNEL;
    norm->size = lw_ir_int(node, "size", 1);
    norm->alpha = lw_ir_float(node, "alpha", 0);
    norm->beta = lw_ir_float(node, "beta", 0);
    norm->k = lw_ir_float(node, "bias", 1);
    norm->averages = true;
    lw_draft_require(&node->draft, (across || within) && norm->size % 2 == 1);
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
}

static const lw_ir_operator rows[] = {
    {{"BatchNormInference", LW_KIND_BATCH_NORM}, convert_batch_norm, 0},
    {{"GroupNormalization", LW_KIND_GROUP_NORM}, convert_group_norm, 0},
    {{"LRN", LW_KIND_LOCAL_RESPONSE_NORM}, convert_lrn, 0},
    {{"MVN", LW_KIND_MEAN_VARIANCE_NORM}, convert_mvn, 0},
    {{"NormalizeL2", LW_KIND_LP_NORM}, convert_normalize_l2, 0},
};

const lw_operator_table lw_ir_normalisation_table = LW_OPERATOR_TABLE(rows);
