/* Causal attention with a cache that each sample fills to a length of its own. */
#include "ops/rounding/trial.h"
#include "ops/support/attend.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_KEYS,
    COS,
    SIN,
    POSITION_IDS,
    MASK,
    SINKS,
    QUERY_NORM,
    KEY_NORM,
    QUERY_LENGTHS,
};

/* Fills in the shapes of query, key and value as heads. */
static lw_status find_heads(lw_call *call, lw_shape *shapes) {
    const lw_cached_attention_descriptor *fields = &call->descriptor.as.cached_attention;
    const lw_array *const *inputs = call->inputs;
    LW_TRY(lw_require_range(call, "heads", LW_INTS(fields->heads, fields->key_heads), 1));
    LW_TRY(lw_require_head_groups(call, fields->heads, fields->key_heads));
    if ((inputs[KEY] == NULL) != (inputs[VALUE] == NULL) ||
        (inputs[PAST_KEY] == NULL) != (inputs[PAST_VALUE] == NULL) ||
        (inputs[COS] == NULL) != (inputs[SIN] == NULL)) {
        return LW_REJECT(call, "key and value, their caches, and cos and sin each come in pairs");
    }
    int64_t heads = fields->heads + (inputs[KEY] == NULL ? 2 * fields->key_heads : 0);
    LW_TRY(lw_require_rank(call, "query", inputs[QUERY], 3, 3));
    LW_TRY(lw_heads_shape(call, "query", inputs[QUERY], heads, &shapes[QUERY]));
    shapes[QUERY].dims[LW_HEAD] = fields->heads;
    shapes[KEY] = shapes[QUERY];
    shapes[KEY].dims[LW_HEAD] = fields->key_heads;
    shapes[VALUE] = shapes[KEY];
    LW_TRY(lw_require_shape(call, "key", inputs[KEY], lw_heads_merged(&shapes[KEY])));
    return lw_require_shape(call, "value", inputs[VALUE], lw_heads_merged(&shapes[KEY]));
}

static int64_t past_capacity(const lw_call *call) {
    const lw_array *past = call->inputs[PAST_KEY];
    return past != NULL ? lw_shape_or_open(&past->shape, LW_HEADS_RANK).dims[LW_TOKEN] : 0;
}

/* The length of the keys that are attended to. Those that were evicted still have their places. */
static int64_t count_keys(const lw_call *call, int64_t total) {
    int64_t capacity = past_capacity(call);
    if (call->descriptor.as.cached_attention.evicts) {
        return total;
    }
    return total < 0 || capacity < 0 ? LW_DIM_UNKNOWN : (total > capacity ? total : capacity);
}

/* How many of its first tokens a cache has dropped, once it has seen so many. */
static int64_t count_evicted(const lw_call *call, int64_t tokens) {
    const lw_cached_attention_descriptor *fields = &call->descriptor.as.cached_attention;
    int64_t excess = tokens - past_capacity(call);
    if (!fields->evicts || excess <= 0) {
        return 0;
    }
    int64_t at_once = past_capacity(call) - fields->window + 1;
    return (excess + at_once - 1) / at_once * at_once;
}

static bool holds_past(const lw_call *call, int64_t tokens) {
    return tokens - count_evicted(call, tokens) <= past_capacity(call);
}

static lw_status infer_cached_attention(lw_call *call) {
    const lw_array *const *inputs = call->inputs;
    lw_shape shapes[VALUE + 1];
    LW_TRY(find_heads(call, shapes));
    const int64_t *dims = shapes[QUERY].dims;
    LW_TRY(lw_require_rank(call, "past_key", inputs[PAST_KEY], LW_HEADS_RANK, LW_HEADS_RANK));
    lw_shape cache = shapes[KEY];
    int64_t *capacity = &cache.dims[LW_TOKEN];
    *capacity = past_capacity(call);
    LW_TRY(lw_require_shape(call, "past_key", inputs[PAST_KEY], cache));
    LW_TRY(lw_require_shape(call, "past_value", inputs[PAST_VALUE], cache));
    int64_t total = LW_DIM_UNKNOWN;
    if (LW_IS_KNOWN(call, total_length)) {
        total = call->descriptor.as.cached_attention.total_length;
        LW_TRY(lw_require_range(call, "total_length", LW_INTS(total), 1));
    }
    const lw_cached_attention_descriptor *fields = &call->descriptor.as.cached_attention;
    if (fields->evicts && (fields->window < 1 || (*capacity >= 0 && *capacity < fields->window))) {
        return LW_REJECT(call, "a cache that evicts needs a window, and room for all of it");
    }
    int64_t keys = count_keys(call, total);
    *capacity = fields->evicts ? *capacity : keys;
    LW_TRY(lw_require_count(call, "last_keys", inputs[LAST_KEYS], dims[LW_BATCH]));
    LW_TRY(lw_require_count(call, "sinks", inputs[SINKS], dims[LW_HEAD]));
    LW_TRY(lw_require_count(call, "query_norm", inputs[QUERY_NORM], dims[LW_FEATURE]));
    LW_TRY(lw_require_count(call, "key_norm", inputs[KEY_NORM], dims[LW_FEATURE]));
    LW_TRY(lw_require_count(call, "query_lengths", inputs[QUERY_LENGTHS], dims[LW_BATCH]));
    LW_TRY(lw_require_rank(call, "cos", inputs[COS], 2, 2));
    LW_TRY(inputs[COS] != NULL ? lw_require_shape(call, "sin", inputs[SIN], inputs[COS]->shape)
                               : LW_OK);
    LW_TRY(lw_require_shape(call, "position_ids", inputs[POSITION_IDS],
                            LW_SHAPE(dims[LW_BATCH], dims[LW_TOKEN])));
    lw_shape scores = LW_SHAPE(dims[LW_BATCH], dims[LW_HEAD], dims[LW_TOKEN], keys);
    call->outputs[0] = (lw_array){inputs[QUERY]->dtype, lw_heads_merged(&shapes[QUERY]), NULL};
    call->outputs[KEY] = (lw_array){inputs[QUERY]->dtype, cache, NULL};
    call->outputs[VALUE] = call->outputs[KEY];
    return lw_require_score_mask(call, inputs[MASK], &scores);
}

/* A chunk of tokens that is padded at its end, with its real ones ending at the last key. */
static lw_status find_padded_range(lw_call *call, size_t sample, int64_t tokens,
                                   lw_key_range *range) {
    int64_t last = lw_array_get_int(call->inputs[LAST_KEYS], sample);
    int64_t real = lw_array_get_int(call->inputs[QUERY_LENGTHS], sample);
    int64_t capacity = count_keys(call, call->descriptor.as.cached_attention.total_length);
    if (last < 0 || last >= capacity || real < 0 || real > tokens || real > last + 1 ||
        !holds_past(call, last + 1 - real)) {
        return LW_REJECT(call,
                         "query_lengths has %" PRId64 ", which does not fit %" PRId64
                         " tokens, the last key %" PRId64 " and a cache of %" PRId64,
                         real, tokens, last, past_capacity(call));
    }
    *range = (lw_key_range){last + 1 - real, last + 1, tokens - real};
    return LW_OK;
}

/* A first prompt starts the cache, and may be padded. Any other tokens end at the last key. */
static lw_status find_ranges(lw_call *call, lw_attending *self) {
    int64_t total = call->descriptor.as.cached_attention.total_length;
    int64_t tokens = self->query.shape.dims[LW_TOKEN];
    int64_t capacity = count_keys(call, total);
    LW_TRY(lw_attend_to_all(call, self, 0));
    for (size_t i = 0; i < lw_array_count(call->inputs[LAST_KEYS]); i++) {
        if (call->inputs[QUERY_LENGTHS] != NULL) {
            LW_TRY(find_padded_range(call, i, tokens, &self->ranges[i]));
            continue;
        }
        int64_t last = lw_array_get_int(call->inputs[LAST_KEYS], i);
        bool exists = last >= 0 && last < capacity;
        int64_t past = !exists || tokens == total ? 0 : last + 1 - tokens;
        if (!exists || past < 0 || !holds_past(call, past)) {
            return LW_REJECT(call,
                             "last_keys has %" PRId64 ", which does not fit %" PRId64
                             " new tokens, %" PRId64 " past ones and a total of %" PRId64,
                             last, tokens, past_capacity(call), total);
        }
        self->ranges[i] = (lw_key_range){past, last + 1, 0};
    }
    return LW_OK;
}

static lw_status normalise(lw_call *call, const lw_array *weights, double epsilon,
                           lw_array *heads) {
    lw_descriptor norm = lw_descriptor_default(LW_KIND_LAYER_NORM);
    norm.as.layer_norm.type = LW_LAYER_NORM_RMS;
    norm.as.layer_norm.axis = -1;
    norm.as.layer_norm.epsilon = epsilon;
    lw_array result = {LW_FLOAT64, heads->shape, NULL};
    if (weights == NULL) {
        return LW_OK;
    }
    LW_TRY(lw_scratch_array(call, &result));
    LW_TRY(lw_nested_run(call, norm, LW_OPERANDS(heads, weights), &result));
    *heads = result;
    return LW_OK;
}

static lw_status rotate(lw_call *call, lw_attending *self) {
    const lw_array *const *inputs = call->inputs;
    int64_t tokens = self->query.shape.dims[LW_TOKEN];
    int64_t count = self->query.shape.dims[LW_BATCH] * tokens;
    int64_t *positions = NULL;
    LW_SCRATCH(call, positions, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        lw_key_range range = self->ranges[i / tokens];
        if (i % tokens < tokens - range.idle_queries) {
            positions[i] = inputs[POSITION_IDS] != NULL
                               ? lw_array_get_int(inputs[POSITION_IDS], (size_t)i)
                               : range.first_query + i % tokens;
        }
    }
    lw_rotation rotation = {inputs[COS], inputs[SIN], positions, inputs[COS]->shape.dims[1],
                            call->descriptor.as.cached_attention.interleaved};
    LW_TRY(lw_heads_rotate(call, &rotation, &self->query));
    return lw_heads_rotate(call, &rotation, &self->key);
}

/* Writes what is left of each whole cache after eviction, and then zeros. */
static void write_residents(lw_call *call, const lw_key_range *ranges, const lw_array *cache,
                            lw_array *present) {
    const int64_t *dims = cache->shape.dims;
    size_t size = (size_t)dims[LW_FEATURE];
    lw_array_fill(present, 0);
    for (size_t i = 0; i < (size_t)(dims[LW_BATCH] * dims[LW_HEAD]); i++) {
        int64_t length = ranges[i / (size_t)dims[LW_HEAD]].length;
        int64_t evicted = count_evicted(call, length);
        lw_array_copy(present, i * (size_t)past_capacity(call) * size, cache,
                      (i * (size_t)dims[LW_TOKEN] + (size_t)evicted) * size,
                      (size_t)(length - evicted) * size);
    }
}

/* Replaces the new keys or values by a cache of the past ones, the new ones, and then zeros. */
static lw_status fill_cache(lw_call *call, const lw_key_range *ranges, size_t part,
                            lw_array *heads) {
    const lw_cached_attention_descriptor *fields = &call->descriptor.as.cached_attention;
    lw_array cache = {LW_FLOAT64, call->outputs[part].shape, NULL};
    cache.shape.dims[LW_TOKEN] = count_keys(call, fields->total_length);
    LW_TRY(lw_scratch_array(call, &cache));
    const int64_t *dims = cache.shape.dims;
    size_t size = (size_t)dims[LW_FEATURE];
    size_t fresh = (size_t)heads->shape.dims[LW_TOKEN] * size;
    for (size_t i = 0; i < (size_t)(dims[LW_BATCH] * dims[LW_HEAD]); i++) {
        size_t start = i * (size_t)dims[LW_TOKEN] * size;
        lw_key_range range = ranges[i / (size_t)dims[LW_HEAD]];
        size_t past = (size_t)range.first_query * size;
        size_t evicted = (size_t)count_evicted(call, range.first_query) * size;
        if (past > evicted) {
            lw_array_copy(&cache, start + evicted, call->inputs[PAST_KEY + part - KEY],
                          i * (size_t)past_capacity(call) * size, past - evicted);
        }
        lw_array_copy(&cache, start + past, heads, i * fresh,
                      fresh - (size_t)range.idle_queries * size);
    }
    *heads = cache;
    if (!fields->evicts) {
        lw_heads_write(&call->outputs[part], heads);
    } else if (call->outputs[part].data != NULL) {
        write_residents(call, ranges, heads, &call->outputs[part]);
    }
    return LW_OK;
}

bool lw_gives_padding(const lw_layer *layer) {
    return layer->descriptor.kind == LW_KIND_CACHED_ATTENTION &&
           lw_layer_input_count(layer) > QUERY_LENGTHS &&
           lw_layer_input(layer, QUERY_LENGTHS) != NULL;
}

/* With query_lengths or eviction, the rows of padding and the cache past its last key may hold
 * anything. */
static void follow_unspecified(lw_call *call, const lw_key_range *ranges, size_t output) {
    const lw_trial *trial = call->engine->hearing;
    lw_array *result = &call->outputs[output];
    if (trial == NULL || trial->target == NULL || trial->target != call->layer->outputs[output] ||
        !lw_shape_equal(&trial->recorded->shape, &result->shape)) {
        return;
    }
    int token_axis = result->shape.rank - 2;
    lw_around tokens = lw_around_axes(&result->shape, token_axis, token_axis + 1);
    for (size_t i = 0; i < tokens.outer; i++) {
        lw_key_range range = ranges[i / (tokens.outer / (size_t)result->shape.dims[LW_BATCH])];
        size_t real = output == 0 ? tokens.size - (size_t)range.idle_queries
                                  : (size_t)(range.length - count_evicted(call, range.length));
        size_t start = (i * tokens.size + real) * tokens.inner;
        lw_array_copy(result, start, trial->recorded, start, (tokens.size - real) * tokens.inner);
    }
}

static lw_status run_cached_attention(lw_call *call) {
    const lw_cached_attention_descriptor *fields = &call->descriptor.as.cached_attention;
    const lw_array *const *inputs = call->inputs;
    lw_attending self = {
        .scale = fields->scale,
        .softcap = fields->softcap,
        .mask = inputs[MASK],
        .causal = true,
        .window = fields->window,
        .sinks = inputs[SINKS],
    };
    lw_array zeros = {LW_FLOAT64, LW_SHAPE(fields->heads), NULL};
    if (fields->smooth && self.sinks == NULL) {
        LW_TRY(lw_scratch_array(call, &zeros));
        self.sinks = &zeros;
    }
    lw_shape shapes[VALUE + 1];
    LW_TRY(find_heads(call, shapes));
    lw_array *parts[] = {&self.query, &self.key, &self.value};
    lw_heads_source packed = {.array = inputs[QUERY]};
    for (size_t i = QUERY; i <= VALUE; i++) {
        lw_heads_source source = inputs[i] != NULL ? (lw_heads_source){.array = inputs[i]} : packed;
        LW_TRY(lw_heads_read(call, source, shapes[i], parts[i]));
        packed.column += lw_heads_merged(&shapes[i]).dims[2];
    }
    if (fields->evicts && shapes[QUERY].dims[LW_TOKEN] > fields->total_length) {
        return LW_REJECT(call, "there are more new tokens than total_length");
    }
    LW_TRY(find_ranges(call, &self));
    LW_TRY(normalise(call, inputs[QUERY_NORM], fields->query_epsilon, &self.query));
    LW_TRY(normalise(call, inputs[KEY_NORM], fields->key_epsilon, &self.key));
    LW_TRY(inputs[COS] != NULL ? rotate(call, &self) : LW_OK);
    LW_TRY(fill_cache(call, self.ranges, KEY, &self.key));
    LW_TRY(fill_cache(call, self.ranges, VALUE, &self.value));
    LW_TRY(lw_attend(call, &self));
    bool has_padding = inputs[QUERY_LENGTHS] != NULL || fields->evicts;
    for (size_t i = 0; has_padding && i < call->output_count; i++) {
        follow_unspecified(call, self.ranges, i);
    }
    return LW_OK;
}

const lw_op lw_op_cached_attention = {infer_cached_attention, run_cached_attention, 0};
