/* Attention on queries, keys and values that one product makes from the input. */
#include "ops/support/attend.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"

enum {
    INPUT,
    WEIGHTS,
    BIAS,
    PADDING_MASK,
    PAST,
    MASK,
    INPUT_SCALE,
    INPUT_ZERO,
    WEIGHT_SCALE,
    WEIGHT_ZERO,
};

enum {
    PARTS = 3, /* Query, key and value. */
    PAST_RANK = 5,
};

static lw_status project(lw_call *call, bool with_data, lw_array *result) {
    const lw_array *const *inputs = call->inputs;
    const lw_array *plain[] = {inputs[INPUT], inputs[WEIGHTS]};
    const lw_array *codes[] = {inputs[INPUT],   inputs[INPUT_SCALE],  inputs[INPUT_ZERO],
                               inputs[WEIGHTS], inputs[WEIGHT_SCALE], inputs[WEIGHT_ZERO]};
    bool is_plain = inputs[WEIGHT_SCALE] == NULL;
    lw_descriptor product =
        lw_descriptor_default(is_plain ? LW_KIND_MATMUL : LW_KIND_QUANTISED_MATMUL);
    lw_operands operands = {is_plain ? plain : codes, is_plain ? LW_COUNT(plain) : LW_COUNT(codes),
                            false};
    *result = (lw_array){0};
    return with_data ? lw_nested_run(call, product, operands, result)
                     : lw_nested_infer(call, &product, operands, result);
}

/* Fills in the shapes of query, key and value as heads. */
static lw_status find_heads(lw_call *call, const lw_array *projected, lw_shape *shapes) {
    const lw_self_attention_descriptor *fields = &call->descriptor.as.self_attention;
    lw_array part = {projected->dtype, lw_shape_or_open(&projected->shape, 3), NULL};
    int64_t width = part.shape.dims[2];
    int64_t third = width >= 0 ? width / PARTS : LW_DIM_UNKNOWN;
    int64_t total = 0;
    if (fields->sizes.count > 0) {
        LW_TRY(lw_require_length(call, "sizes", fields->sizes.count, PARTS));
        LW_TRY(lw_require_range(call, "sizes", fields->sizes, 1));
    }
    for (size_t i = 0; i < PARTS; i++) {
        part.shape.dims[2] = fields->sizes.count > 0 ? fields->sizes.values[i] : third;
        total = lw_dim_add(total, part.shape.dims[2]);
        LW_TRY(lw_heads_shape(call, "a projection", &part, fields->heads, &shapes[i]));
    }
    LW_TRY(lw_merge_dim(call, "the sizes of the weights and of the projections", &total, width));
    LW_TRY(lw_require_count(call, "bias", call->inputs[BIAS], total));
    return lw_merge_dim(call, "the head sizes of query and key", &shapes[0].dims[LW_FEATURE],
                        shapes[1].dims[LW_FEATURE]);
}

static int64_t past_length(const lw_call *call) {
    const lw_array *past = call->inputs[PAST];
    return past != NULL ? lw_shape_or_open(&past->shape, PAST_RANK).dims[1 + LW_TOKEN] : 0;
}

static lw_status infer_self_attention(lw_call *call) {
    LW_TRY(lw_require_rank(call, "input", call->inputs[INPUT], 3, 3));
    LW_TRY(lw_require_rank(call, "weights", call->inputs[WEIGHTS], 2, 2));
    lw_array projected;
    lw_shape shapes[PARTS];
    LW_TRY(project(call, false, &projected));
    LW_TRY(find_heads(call, &projected, shapes));
    int64_t *key = shapes[1].dims;
    if (call->inputs[PAST] != NULL || call->output_count > 1) {
        LW_TRY(lw_merge_dim(call, "the head sizes of key and value, which share a cache,",
                            &key[LW_FEATURE], shapes[2].dims[LW_FEATURE]));
    }
    lw_shape cache = LW_SHAPE(2, key[LW_BATCH], key[LW_HEAD], LW_DIM_UNKNOWN, key[LW_FEATURE]);
    LW_TRY(lw_require_shape(call, "past", call->inputs[PAST], cache));
    lw_shape scores = shapes[0];
    scores.dims[LW_FEATURE] = lw_dim_add(past_length(call), key[LW_TOKEN]);
    cache.dims[1 + LW_TOKEN] = scores.dims[LW_FEATURE];
    call->outputs[0] = (lw_array){projected.dtype, lw_heads_merged(&shapes[2]), NULL};
    call->outputs[1] = (lw_array){projected.dtype, cache, NULL};
    LW_TRY(lw_require_score_mask(call, call->inputs[MASK], &scores));
    return lw_require_padding_mask(call, call->inputs[PADDING_MASK], &scores);
}

/* The keys (0) or the values (1) of a cache, whose floats fill whole bytes. */
static lw_array half_of(const lw_array *cache, size_t half) {
    const int64_t *dims = cache->shape.dims;
    lw_array part = {cache->dtype, LW_SHAPE(dims[1], dims[2], dims[3], dims[4]), NULL};
    part.data = (uint8_t *)cache->data + half * (lw_array_bytes(cache) / 2);
    return part;
}

static lw_status use_cache(lw_call *call, size_t half, lw_array *heads) {
    if (call->inputs[PAST] != NULL) {
        lw_array past = half_of(call->inputs[PAST], half);
        LW_TRY(lw_heads_prepend(call, &past, heads));
    }
    if (call->outputs[1].data != NULL) {
        lw_array present = half_of(&call->outputs[1], half);
        lw_heads_write(&present, heads);
    }
    return LW_OK;
}

static lw_status run_self_attention(lw_call *call) {
    const lw_self_attention_descriptor *fields = &call->descriptor.as.self_attention;
    lw_attending self = {
        .scale = fields->scale,
        .mask = call->inputs[MASK],
        .padding_mask = call->inputs[PADDING_MASK],
        .padding_score = fields->padding_score,
        .causal = fields->causal,
    };
    lw_array projected;
    lw_shape shapes[PARTS];
    LW_TRY(project(call, true, &projected));
    LW_TRY(find_heads(call, &projected, shapes));
    lw_array *parts[] = {&self.query, &self.key, &self.value};
    int64_t column = 0;
    for (size_t i = 0; i < PARTS; i++) {
        lw_heads_source source = {&projected, column, call->inputs[BIAS], column};
        LW_TRY(lw_heads_read(call, source, shapes[i], parts[i]));
        column += lw_heads_merged(&shapes[i]).dims[2];
    }
    LW_TRY(use_cache(call, 0, &self.key));
    LW_TRY(use_cache(call, 1, &self.value));
    LW_TRY(lw_attend_to_all(call, &self, past_length(call)));
    return lw_attend(call, &self);
}

const lw_op lw_op_self_attention = {infer_self_attention, run_self_attention, 0};
