/* Attention on queries, keys and values that are given. */
#include "ops/support/attend.h"
#include "ops/support/rule.h"

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_LENGTHS,
    BIAS,
    PADDING_MASK,
};

/* Fills in the shapes of query, key and value as heads. */
static lw_status find_heads(lw_call *call, lw_shape *shapes) {
    const lw_attention_descriptor *fields = &call->descriptor.as.attention;
    int64_t key_heads = fields->key_heads != 0 ? fields->key_heads : fields->heads;
    LW_TRY(lw_heads_shape(call, "query", call->inputs[QUERY], fields->heads, &shapes[QUERY]));
    LW_TRY(lw_heads_shape(call, "key", call->inputs[KEY], key_heads, &shapes[KEY]));
    LW_TRY(lw_heads_shape(call, "value", call->inputs[VALUE], key_heads, &shapes[VALUE]));
    int64_t *query = shapes[QUERY].dims;
    int64_t *key = shapes[KEY].dims;
    LW_TRY(lw_merge_dim(call, "the batches of query and key", &query[LW_BATCH], key[LW_BATCH]));
    LW_TRY(
        lw_merge_dim(call, "the head sizes of query and key", &key[LW_FEATURE], query[LW_FEATURE]));
    LW_TRY(lw_require_head_groups(call, query[LW_HEAD], key[LW_HEAD]));
    return lw_require_shape(call, "value, as heads,", &(lw_array){.shape = shapes[VALUE]},
                            LW_SHAPE(key[LW_BATCH], key[LW_HEAD], key[LW_TOKEN], LW_DIM_UNKNOWN));
}

static int64_t past_length(const lw_call *call) {
    const lw_array *past = call->inputs[PAST_KEY];
    return past != NULL ? lw_shape_or_open(&past->shape, LW_HEADS_RANK).dims[LW_TOKEN] : 0;
}

static lw_status infer_present(lw_call *call, const lw_shape *shapes) {
    static const char *const names[] = {[KEY] = "past_key", [VALUE] = "past_value"};
    if ((call->inputs[PAST_KEY] == NULL) != (call->inputs[PAST_VALUE] == NULL)) {
        return LW_REJECT(call, "past_key and past_value must be given together");
    }
    LW_TRY(lw_require_rank(call, "past_key", call->inputs[PAST_KEY], LW_HEADS_RANK, LW_HEADS_RANK));
    for (size_t i = KEY; i <= VALUE; i++) {
        lw_shape shape = shapes[i];
        shape.dims[LW_TOKEN] = past_length(call);
        LW_TRY(lw_require_shape(call, names[i], call->inputs[PAST_KEY + i - KEY], shape));
        shape.dims[LW_TOKEN] = lw_dim_add(past_length(call), shapes[KEY].dims[LW_TOKEN]);
        call->outputs[i] = (lw_array){call->inputs[i]->dtype, shape, NULL};
    }
    return LW_OK;
}

static lw_status infer_attention(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    lw_shape shapes[VALUE + 1];
    LW_TRY(find_heads(call, shapes));
    LW_TRY(infer_present(call, shapes));
    const lw_attention_descriptor *fields = &call->descriptor.as.attention;
    LW_TRY(
        lw_require_range(call, "a window", LW_INTS(fields->left_window, fields->right_window), -1));
    lw_shape scores = shapes[QUERY];
    scores.dims[LW_FEATURE] = call->outputs[KEY].shape.dims[LW_TOKEN];
    LW_TRY(lw_require_score_mask(call, inputs[MASK], &scores));
    LW_TRY(lw_require_padding_mask(call, inputs[PADDING_MASK], &scores));
    LW_TRY(lw_require_count(call, "key_lengths", inputs[KEY_LENGTHS], scores.dims[LW_BATCH]));
    int64_t features = 0;
    for (size_t i = QUERY; i <= VALUE; i++) {
        features = lw_dim_add(features, lw_heads_merged(&shapes[i]).dims[2]);
    }
    LW_TRY(lw_require_count(call, "bias", inputs[BIAS], features));
    lw_shape result = shapes[QUERY];
    result.dims[LW_FEATURE] = shapes[VALUE].dims[LW_FEATURE];
    result = inputs[QUERY]->shape.rank == 3 ? lw_heads_merged(&result) : result;
    result.rank = inputs[QUERY]->shape.rank;
    call->outputs[0] = (lw_array){inputs[QUERY]->dtype, result, NULL};
    call->outputs[3] = (lw_array){inputs[QUERY]->dtype, scores, NULL};
    return LW_OK;
}

static lw_status run_attention(lw_call *call) {
    const lw_attention_descriptor *fields = &call->descriptor.as.attention;
    const lw_array *const *inputs = call->inputs;
    lw_attending self = {
        .scale = fields->scale,
        .softcap = fields->softcap,
        .mask = inputs[MASK],
        .padding_mask = inputs[PADDING_MASK],
        .padding_score = fields->padding_score,
        .causal = fields->causal,
        .window = fields->left_window + 1,
        .window_ahead = fields->right_window + 1,
        .stage = fields->score_stage,
        .scores = &call->outputs[3],
    };
    lw_shape shapes[VALUE + 1];
    LW_TRY(find_heads(call, shapes));
    lw_array *parts[] = {&self.query, &self.key, &self.value};
    int64_t bias_start = 0;
    for (size_t i = QUERY; i <= VALUE; i++) {
        lw_heads_source source = {inputs[i], 0, inputs[BIAS], bias_start};
        LW_TRY(lw_heads_read(call, source, shapes[i], parts[i]));
        bias_start += lw_heads_merged(&shapes[i]).dims[2];
    }
    for (size_t i = KEY; i <= VALUE; i++) {
        LW_TRY(lw_heads_prepend(call, inputs[PAST_KEY + i - KEY], parts[i]));
        lw_heads_write(&call->outputs[i], parts[i]);
    }
    LW_TRY(lw_attend_to_all(call, &self, past_length(call)));
    for (size_t i = 0; inputs[KEY_LENGTHS] != NULL && i < lw_array_count(inputs[KEY_LENGTHS]);
         i++) {
        lw_key_range *range = &self.ranges[i];
        range->length = lw_array_get_int(inputs[KEY_LENGTHS], i);
        LW_TRY(lw_require_range(call, "key_lengths", LW_INTS(range->length), INT32_MIN));
        if (inputs[PAST_KEY] == NULL) {
            range->first_query = range->length - shapes[QUERY].dims[LW_TOKEN];
        }
    }
    return lw_attend(call, &self);
}

const lw_op lw_op_attention = {infer_attention, run_attention, 0};
