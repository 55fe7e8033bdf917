/* What ONNX Runtime adds for language models, besides attention: mixtures of experts, gates, and
 * the rotation by three positions. */
#include "formats/onnx/convert/tables.h"

#include <math.h>

static void read_experts_activation(lw_onnx_node *node, lw_experts_descriptor *experts) {
    enum {
        GATED = 1 << 8,
    };
    static const lw_onnx_word words[] = {{"identity", LW_ACTIVATION_NONE},
                                         {"relu", LW_ACTIVATION_RELU},
                                         {"gelu", LW_ACTIVATION_GELU_TANH},
                                         {"silu", LW_ACTIVATION_SWISH},
                                         {"swiglu", LW_ACTIVATION_SWISH | GATED},
                                         {"geglu", LW_ACTIVATION_GELU_TANH | GATED},
                                         {0}};
    int choice = lw_onnx_choice(node, "activation_type", words, LW_ACTIVATION_RELU);
    int64_t fusion = lw_onnx_int(node, "swiglu_fusion", 0);
    double alpha = lw_onnx_float(node, "activation_alpha", 1);
    double beta = lw_onnx_float(node, "activation_beta", 0);
    double limit = lw_onnx_float(node, "swiglu_limit", INFINITY);
    experts->activation = (lw_activation)(choice & ~GATED);
    experts->activation_alpha = experts->activation == LW_ACTIVATION_SWISH;
    if (choice & GATED) {
        experts->gating = fusion == 1 ? LW_GATING_INTERLEAVED : LW_GATING_HALVES;
        lw_draft_require(&node->draft, fusion == 1 || fusion == 2);
    }
    if (choice == (LW_ACTIVATION_SWISH | GATED)) {
        experts->activation_alpha = alpha;
        experts->value_offset = beta;
        experts->limit = isfinite(limit) ? limit : 0;
        lw_draft_require(&node->draft, limit > 0);
    }
    lw_draft_require(&node->draft, lw_onnx_int(node, "swiglu_limit_after_activation", 0) == 0);
}

static void read_experts_codes(lw_onnx_node *node, lw_experts_descriptor *experts) {
    static const lw_onnx_word integers[] = {{"int", 0}, {0}};
    const int64_t int8_level = 4;
    int64_t bits = lw_onnx_int(node, "expert_weight_bits", 4);
    experts->up_bits = lw_onnx_int(node, "fc1_expert_weight_bits", bits);
    experts->down_bits = lw_onnx_int(node, "fc2_expert_weight_bits", bits);
    experts->block_size = lw_onnx_int(node, "block_size", 0);
    bool asks_for_int8 = lw_onnx_int(node, "accuracy_level", 0) == int8_level;
    /* For blocks of 8 bits, the runtime's newer releases have no other kernel. */
    experts->may_quantise_input =
        experts->block_size > 0 &&
        (asks_for_int8 || experts->up_bits == 8 || experts->down_bits == 8);
    lw_onnx_ignore(node, "fc3_expert_weight_bits");
    lw_onnx_choice(node, "quant_type", integers, 0);
    lw_draft_require(&node->draft, lw_onnx_int(node, "weights_prepacked", 0) <= 0 &&
                                       experts->up_bits != 3 && experts->down_bits != 3);
}

/* What only GPUs run stays opaque: a third layer, the sparse mixer, and codes that are floats. */
static void convert_experts(lw_onnx_node *node, int quantised) {
    lw_experts_descriptor *experts = &node->draft.descriptor.as.experts;
    experts->k = lw_onnx_int(node, "k", 1);
    experts->normalise = lw_onnx_int(node, "normalize_routing_weights", 0) == 1;
    lw_draft_require(&node->draft, lw_onnx_int(node, "use_sparse_mixer", 0) == 0);
    read_experts_activation(node, experts);
    if (quantised) {
        read_experts_codes(node, experts);
    }
    lw_draft_select_inputs(&node->draft, quantised ? LW_INTS(0, 1, 2, 4, 3, 11, 5, 7, 6, 12)
                                                   : LW_INTS(0, 1, 2, 3, -1, -1, 4, 5));
}

static bool has_inputs(lw_draft *draft, size_t count) {
    bool has = true;
    for (size_t i = 0; i < count; i++) {
        has &= lw_draft_has_input(draft, i);
    }
    return lw_draft_require(draft, has);
}

static const char *cast_like(lw_draft *draft, const char *input, const char *like) {
    return lw_step_plain(draft, LW_KIND_CAST, LW_NAMES(input, like));
}

static const char *apply(lw_draft *draft, lw_activation function, const char *input) {
    return lw_step_activate(
        draft, input,
        (lw_activation_descriptor){.function = function, .alpha = function == LW_ACTIVATION_SWISH});
}

static void convert_gated_add(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    const char *const *inputs = draft->inputs.values;
    if (has_inputs(draft, 3)) {
        lw_draft_begin_body(draft);
        const char *gated = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, inputs[1], inputs[2]);
        lw_draft_end_body(draft,
                          LW_NAMES(lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, inputs[0], gated)));
        lw_draft_require(draft, !lw_draft_has_input(draft, 3));
    }
}

/* Each run of as many elements as the scale has is normalised by itself, in float32. */
static void convert_gated_norm(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word words[] = {{"silu", LW_ACTIVATION_SWISH},
                                         {"swish", LW_ACTIVATION_SWISH},
                                         {"sigmoid", LW_ACTIVATION_SIGMOID},
                                         {0}};
    lw_draft *draft = &node->draft;
    const char *const *inputs = draft->inputs.values;
    lw_activation function = lw_onnx_choice(node, "activation", words, LW_ACTIVATION_SWISH);
    lw_descriptor norm = lw_descriptor_default(LW_KIND_LAYER_NORM);
    norm.as.layer_norm.type = LW_LAYER_NORM_RMS;
    norm.as.layer_norm.epsilon = lw_onnx_float(node, "epsilon", 1e-5F);
    const lw_tensor *scale = lw_draft_input(draft, 1);
    int64_t size = scale != NULL ? lw_shape_count(&scale->array.shape) : 0;
    if (!has_inputs(draft, 3) || !lw_draft_require(draft, size > 0)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *result = lw_step_cast(draft, inputs[0], LW_FLOAT32);
    result = lw_step_reshape(draft, result, LW_INTS(-1, size));
    const char *factors = lw_step_cast(draft, inputs[1], LW_FLOAT32);
    result = lw_step_layer(draft, norm, LW_NAMES(result, factors));
    const char *shape = lw_step_plain(draft, LW_KIND_SHAPE, LW_NAMES(inputs[0]));
    result = lw_step_bound(draft, LW_STEP_FIELDS(RESHAPE, reshape, .allow_zero = true), result,
                           (lw_field_input){"shape", shape});
    const char *gate = apply(draft, function, lw_step_cast(draft, inputs[2], LW_FLOAT32));
    result = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, result, gate);
    lw_draft_end_body(draft, LW_NAMES(cast_like(draft, result, inputs[0])));
}

static void convert_attention_gate(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    const char *const *inputs = draft->inputs.values;
    bool gives_rate = draft->outputs.count == 2;
    if (!has_inputs(draft, gives_rate ? 4 : 3)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *decay = lw_step_cast(draft, inputs[0], LW_FLOAT32);
    decay = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, decay, inputs[1]);
    decay = apply(draft, LW_ACTIVATION_SOFTPLUS, decay);
    decay = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, decay, inputs[2]);
    const char *results[2] = {cast_like(draft, decay, inputs[0])};
    results[1] = gives_rate ? apply(draft, LW_ACTIVATION_SIGMOID, inputs[3]) : NULL;
    lw_draft_end_body(draft, (lw_names){results, gives_rate ? 2 : 1});
}

enum {
    STREAMS = 3, /* Of positions: time, height and width. */
    MOST_PAIRS = 1 << 16,
};

/* A weight that tells which pairs of features turn by one stream's position. */
static const char *add_section_mask(lw_draft *draft, lw_ints sections, bool take_turns,
                                    int64_t stream) {
    const int64_t *sizes = sections.values;
    int64_t pairs = sizes[0] + sizes[1] + sizes[2];
    int64_t first = stream == 1 ? sizes[0] : sizes[0] + sizes[1];
    bool *mask = lw_draft_scratch(draft, (size_t)pairs, sizeof *mask);
    for (int64_t i = 0; mask != NULL && i < pairs; i++) {
        mask[i] = take_turns ? i % STREAMS == stream && i < STREAMS * sizes[stream]
                             : i >= first && i < first + sizes[stream];
    }
    return lw_draft_add_constant(
        draft, "section",
        (lw_tensor_spec){.dtype = LW_BOOL, .shape = LW_SHAPE(pairs), .data = mask});
}

/* The row of a table for each token, pieced together from those of its three positions. */
static const char *look_up(lw_draft *draft, const char *table, const char *const *masks) {
    const char *rows = lw_step_gather(draft, table, draft->inputs.values[1], 0);
    const char *pieced = NULL;
    for (int64_t stream = 0; stream < STREAMS; stream++) {
        const char *own = lw_step_slice(draft, rows, 0, stream, stream + 1);
        own = lw_step_squeeze(draft, own, LW_INTS(0));
        pieced = stream == 0 ? own : lw_step_where(draft, masks[stream], own, pieced);
    }
    return pieced;
}

static void convert_sectioned_rotary(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    lw_descriptor rotary = lw_descriptor_default(LW_KIND_ROTARY);
    lw_onnx_read_rotation(node, &rotary.as.rotary);
    lw_ints sections = lw_onnx_ints(node, "mrope_section");
    int64_t layout = lw_onnx_int(node, "mrope_layout", 0);
    bool is_valid = sections.count == STREAMS && (layout == 0 || layout == 1);
    for (size_t i = 0; i < sections.count; i++) {
        is_valid &= sections.values[i] >= 0 && sections.values[i] < MOST_PAIRS;
    }
    if (!has_inputs(draft, 4) || !lw_draft_require(draft, is_valid)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *masks[STREAMS] = {NULL};
    for (int64_t stream = 1; stream < STREAMS; stream++) {
        masks[stream] = add_section_mask(draft, sections, layout == 1, stream);
    }
    const char *cosines = look_up(draft, draft->inputs.values[2], masks);
    const char *sines = look_up(draft, draft->inputs.values[3], masks);
    lw_draft_end_body(
        draft,
        LW_NAMES(lw_step_layer(draft, rotary, LW_NAMES(draft->inputs.values[0], cosines, sines))));
}

static const lw_onnx_operator rows[] = {
    {{"com.microsoft:GatedAdd", LW_KIND_CALL}, convert_gated_add, 0},
    {{"com.microsoft:GatedRMSNorm", LW_KIND_CALL}, convert_gated_norm, 0},
    {{"com.microsoft:LinearAttentionGate", LW_KIND_CALL}, convert_attention_gate, 0},
    {{"com.microsoft:MRotaryEmbedding", LW_KIND_CALL}, convert_sectioned_rotary, 0},
    {{"com.microsoft:MoE", LW_KIND_EXPERTS}, convert_experts, false},
    {{"com.microsoft:QMoE", LW_KIND_EXPERTS}, convert_experts, true},
};

const lw_operator_table lw_onnx_decoders_table = LW_OPERATOR_TABLE(rows);
