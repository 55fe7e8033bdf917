/* Attention and its companions, from ONNX and from ONNX Runtime's transformer tools. */
#include "formats/onnx/convert/tables.h"

static void convert_attention(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_attention_descriptor *attention = &node->draft.descriptor.as.attention;
    attention->heads = lw_onnx_int(node, "q_num_heads", 0);
    attention->key_heads = lw_onnx_int(node, "kv_num_heads", 0);
    attention->causal = lw_onnx_int(node, "is_causal", 0) != 0;
    attention->scale = lw_onnx_float(node, "scale", 0);
    attention->softcap = lw_onnx_float(node, "softcap", 0);
    attention->left_window = lw_onnx_int(node, "left_window_size", -1);
    attention->right_window = lw_onnx_int(node, "right_window_size", -1);
    int64_t stage = lw_onnx_int(node, "qk_matmul_output_mode", 0);
    attention->score_stage = (lw_score_stage)stage;
    /* It names a working precision, which rounding alone tells from any other. */
    lw_onnx_ignore(node, "softmax_precision");
    lw_draft_require(&node->draft, stage >= LW_SCORES_SCALED && stage <= LW_SCORES_WEIGHTS);
    lw_draft_require(&node->draft, attention->scale != 0 || !lw_onnx_has(node, "scale"));
}

/* The packed forms, and those that share a cache among beams, stay opaque. */
static void convert_multi_head(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_attention_descriptor *attention = &node->draft.descriptor.as.attention;
    attention->heads = lw_onnx_int(node, "num_heads", 0);
    attention->causal = lw_onnx_int(node, "unidirectional", 0) != 0;
    attention->scale = lw_onnx_float(node, "scale", 0);
    attention->padding_score = lw_onnx_float(node, "mask_filter_value", -10000);
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 1, 2, 5, 6, 7, -1, 3, 4));
    node->draft.declined |=
        !lw_draft_has_input(&node->draft, 2) || lw_draft_has_output(&node->draft, 3);
}

static void convert_self_attention(lw_onnx_node *node, int quantised) {
    lw_self_attention_descriptor *attention = &node->draft.descriptor.as.self_attention;
    attention->heads = lw_onnx_int(node, "num_heads", 0);
    attention->sizes = lw_onnx_ints(node, "qkv_hidden_sizes");
    attention->causal = lw_onnx_int(node, "unidirectional", 0) != 0;
    attention->scale = lw_onnx_float(node, "scale", 0);
    attention->padding_score = lw_onnx_float(node, "mask_filter_value", -10000);
    lw_onnx_ignore(node, "rotary_embedding_dim");
    node->draft.declined |= lw_onnx_int(node, "do_rotary", 0) != 0 ||
                            lw_onnx_int(node, "past_present_share_buffer", 0) != 0;
    lw_draft_select_inputs(&node->draft, quantised ? LW_INTS(0, 1, 2, 5, 8, -1, 3, 6, 4, 7)
                                                   : LW_INTS(0, 1, 2, 3, 4, 5));
}

/* A quantised cache, attention that is not causal, and scores as an output stay opaque.
 */
static void convert_group_query(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word unquantised[] = {{"NONE", 0}, {0}};
    lw_cached_attention_descriptor *attention = &node->draft.descriptor.as.cached_attention;
    attention->heads = lw_onnx_int(node, "num_heads", 0);
    attention->key_heads = lw_onnx_int(node, "kv_num_heads", 0);
    attention->scale = lw_onnx_float(node, "scale", 0);
    attention->softcap = lw_onnx_float(node, "softcap", 0);
    attention->smooth = lw_onnx_int(node, "smooth_softmax", 0) == 1;
    attention->interleaved = lw_onnx_int(node, "rotary_interleaved", 0) == 1;
    int64_t window = lw_onnx_int(node, "local_window_size", -1);
    attention->window = window > 0 ? window : 0;
    attention->evicts = lw_onnx_int(node, "sliding_window_cache", 0) == 1;
    bool rotates = lw_onnx_int(node, "do_rotary", 0) == 1;
    lw_onnx_choice(node, "k_quant_type", unquantised, 0);
    lw_onnx_choice(node, "v_quant_type", unquantised, 0);
    double epsilon = lw_onnx_float(node, "qk_norm_epsilon", 1e-6F);
    double query_epsilon = lw_onnx_float(node, "q_norm_epsilon", epsilon);
    double key_epsilon = lw_onnx_float(node, "k_norm_epsilon", epsilon);
    attention->query_epsilon = lw_draft_has_input(&node->draft, 14) ? query_epsilon : 0;
    attention->key_epsilon = lw_draft_has_input(&node->draft, 15) ? key_epsilon : 0;
    lw_draft_select_inputs(&node->draft,
                           rotates ? LW_INTS(0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 14, 15, 16)
                                   : LW_INTS(0, 1, 2, 3, 4, 5, -1, -1, -1, 10, 11, 14, 15, 16));
    lw_draft_bind(&node->draft, "total_length", 6);
    lw_draft_absorb(&node->draft, LW_INTS(7, 8, 9)); /* They serve only to rotate. */
    node->draft.declined |= window == 0 || (rotates && !lw_draft_has_input(&node->draft, 7)) ||
                            lw_onnx_int(node, "qk_output", 0) != 0 ||
                            lw_onnx_int(node, "causal", 1) != 1;
}

void lw_onnx_read_rotation(lw_onnx_node *node, lw_rotary_descriptor *rotary) {
    rotary->heads = lw_onnx_int(node, "num_heads", 0);
    rotary->size = lw_onnx_int(node, "rotary_embedding_dim", 0);
    rotary->interleaved = lw_onnx_int(node, "interleaved", 0) != 0;
    node->draft.declined |=
        lw_onnx_float(node, "scale", 1) != 1 || lw_onnx_int(node, "is_packed_batching", 0) != 0;
}

static void convert_rotary(lw_onnx_node *node, int ids_come_second) {
    lw_onnx_read_rotation(node, &node->draft.descriptor.as.rotary);
    if (ids_come_second) {
        lw_draft_select_inputs(&node->draft, LW_INTS(0, 2, 3, 1));
    }
}

/* The update rule only repeats which of the gates are given. */
static void convert_linear_attention(lw_onnx_node *node, int variant) {
    (void)variant;
    enum {
        DECAY = 1,
        RATE = 2
    };
    static const lw_onnx_word rules[] = {
        {"linear", 0}, {"gated", DECAY}, {"delta", RATE}, {"gated_delta", DECAY | RATE}, {0}};
    lw_linear_attention_descriptor *attention = &node->draft.descriptor.as.linear_attention;
    attention->heads = lw_onnx_int(node, "q_num_heads", 0);
    attention->key_heads = lw_onnx_int(node, "kv_num_heads", 0);
    attention->scale = lw_onnx_float(node, "scale", 0);
    attention->value_heads = lw_onnx_int(node, "v_num_heads", 0);
    lw_onnx_ignore(node, "chunk_size");
    int given = (lw_draft_has_input(&node->draft, 4) ? DECAY : 0) |
                (lw_draft_has_input(&node->draft, 5) ? RATE : 0);
    node->draft.declined |= lw_onnx_choice(node, "update_rule", rules, DECAY | RATE) != given;
}

static void convert_causal_conv(lw_onnx_node *node, int variant) {
    (void)variant;
    static const lw_onnx_word words[] = {{"none", LW_ACTIVATION_NONE},
                                         {"silu", LW_ACTIVATION_SWISH},
                                         {"swish", LW_ACTIVATION_SWISH},
                                         {0}};
    lw_causal_conv_descriptor *conv = &node->draft.descriptor.as.causal_conv;
    conv->activation = lw_onnx_choice(node, "activation", words, LW_ACTIVATION_NONE);
    conv->dilation = lw_onnx_int(node, "dilation", 1);
    conv->activation_alpha = conv->activation == LW_ACTIVATION_SWISH;
}

/* ONNX Runtime's own forms of the two, which can keep several past states for drafting tokens. */
static void convert_runtimes_conv(lw_onnx_node *node, int variant) {
    convert_causal_conv(node, variant);
    node->draft.declined |=
        lw_onnx_int(node, "ndim", 1) != 1 || lw_onnx_int(node, "state_window", 0) != 0;
}

static int64_t declared_width(const lw_draft *draft, size_t place) {
    const lw_tensor *input = lw_draft_input(draft, place);
    return input != NULL && input->array.shape.rank == 3 ? input->array.shape.dims[2]
                                                         : LW_DIM_UNKNOWN;
}

static void convert_runtimes_linear_attention(lw_onnx_node *node, int variant) {
    convert_linear_attention(node, variant);
    node->draft.declined |= lw_onnx_int(node, "state_window", 0) != 0;
    /* Its kv_num_heads counts the states. Where those are more, keys go with the queries. */
    lw_linear_attention_descriptor *attention = &node->draft.descriptor.as.linear_attention;
    if (attention->key_heads > attention->heads) {
        attention->value_heads = attention->key_heads;
        attention->key_heads = attention->heads;
    }
    int64_t queries = declared_width(&node->draft, 0);
    int64_t keys = declared_width(&node->draft, 1);
    bool is_known = queries > 0 && keys > 0 && attention->heads > 0 && attention->key_heads > 0;
    lw_draft_require(&node->draft,
                     !is_known || queries / attention->heads == keys / attention->key_heads);
}

static const lw_onnx_operator rows[] = {
    {{"Attention", LW_KIND_ATTENTION}, convert_attention, 0},
    {{"CausalConvWithState", LW_KIND_CAUSAL_CONV}, convert_causal_conv, 0},
    {{"LinearAttention", LW_KIND_LINEAR_ATTENTION}, convert_linear_attention, 0},
    {{"RotaryEmbedding", LW_KIND_ROTARY}, convert_rotary, false},
    {{"com.microsoft:Attention", LW_KIND_SELF_ATTENTION}, convert_self_attention, false},
    {{"com.microsoft:CausalConvWithState", LW_KIND_CAUSAL_CONV}, convert_runtimes_conv, 0},
    {{"com.microsoft:GroupQueryAttention", LW_KIND_CACHED_ATTENTION}, convert_group_query, 0},
    {{"com.microsoft:LinearAttention", LW_KIND_LINEAR_ATTENTION},
     convert_runtimes_linear_attention,
     0},
    {{"com.microsoft:MultiHeadAttention", LW_KIND_ATTENTION}, convert_multi_head, 0},
    {{"com.microsoft:QAttention", LW_KIND_SELF_ATTENTION}, convert_self_attention, true},
    {{"com.microsoft:RotaryEmbedding", LW_KIND_ROTARY}, convert_rotary, true},
};

const lw_operator_table lw_onnx_attention_table = LW_OPERATOR_TABLE(rows);
