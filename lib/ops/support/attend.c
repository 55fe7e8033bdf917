/* softmax(softcap(scale * query * key) + masks) * value, one head at a time. */
#include "ops/support/attend.h"

#include "ops/support/product.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <float.h>
#include <string.h>

lw_status lw_require_score_mask(lw_call *call, const lw_array *mask, const lw_shape *scores) {
    if (mask == NULL || mask->shape.rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_rank(call, "mask", mask, 1, LW_HEADS_RANK));
    lw_array padded = *mask;
    int64_t *keys = &padded.shape.dims[padded.shape.rank - 1];
    *keys = *keys < scores->dims[LW_FEATURE] ? 1 : *keys;
    return lw_require_broadcast(call, "mask", &padded, scores);
}

lw_status lw_require_padding_mask(lw_call *call, const lw_array *mask, const lw_shape *scores) {
    if (mask == NULL || mask->shape.rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_require_integer(call, "padding_mask", mask));
    LW_TRY(lw_require_rank(call, "padding_mask", mask, 1, 3));
    int64_t batch = scores->dims[LW_BATCH];
    int64_t keys = scores->dims[LW_FEATURE];
    if (mask->shape.rank == 1) {
        bool has_starts = mask->shape.dims[0] == lw_dim_multiply(batch, 2);
        return has_starts ? LW_OK : lw_require_count(call, "padding_mask", mask, batch);
    }
    lw_shape whole = mask->shape.rank == 2 ? LW_SHAPE(batch, keys)
                                           : LW_SHAPE(batch, scores->dims[LW_TOKEN], keys);
    return lw_require_broadcast(call, "padding_mask", mask, &whole);
}

lw_status lw_attend_to_all(lw_call *call, lw_attending *self, int64_t past) {
    size_t batch = (size_t)self->query.shape.dims[LW_BATCH];
    LW_SCRATCH(call, self->ranges, batch);
    for (size_t sample = 0; sample < batch; sample++) {
        self->ranges[sample] = (lw_key_range){past, self->key.shape.dims[LW_TOKEN], 0};
    }
    return LW_OK;
}

/* The scores of one query. */
typedef struct row {
    int64_t sample;
    int64_t head;
    int64_t query;
    int64_t keys;
    double *scores;
    lw_dtype precision; /* Adding a large mask to a score rounds it to this type. */
} row;

/* The flat index of an element of an array that is broadcast; `index` has one for each axis. */
static size_t locate(const lw_array *array, const int64_t *index) {
    int64_t place = 0;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        int64_t size = array->shape.dims[axis];
        place = place * size + (size > 1 ? index[axis] : 0);
    }
    return (size_t)place;
}

static double mask_score(const lw_array *mask, const row *at, int64_t key) {
    int rank = mask->shape.rank;
    if (key >= mask->shape.dims[rank - 1]) {
        return -INFINITY;
    }
    int64_t index[] = {at->sample, at->head, at->query, key};
    double value = lw_array_get(mask, locate(mask, index + LW_HEADS_RANK - rank));
    if (mask->dtype == LW_BOOL) {
        return value != 0 ? 0 : -INFINITY;
    }
    return value;
}

static bool is_padding(const lw_attending *self, const row *at, int64_t key) {
    const lw_array *mask = self->padding_mask;
    int64_t batch = self->query.shape.dims[LW_BATCH];
    if (mask->shape.rank == 1) {
        bool has_starts = mask->shape.dims[0] > batch;
        return key >= lw_array_get_int(mask, (size_t)at->sample) ||
               (has_starts && key < lw_array_get_int(mask, (size_t)(batch + at->sample)));
    }
    int64_t index[LW_MAX_RANK] = {at->sample, mask->shape.rank == 2 ? key : at->query, key};
    return lw_array_get_int(mask, locate(mask, index)) <= 0;
}

static void apply_masks(const lw_attending *self, const row *at) {
    lw_key_range range = self->ranges[at->sample];
    int64_t own = range.first_query + at->query;
    bool is_idle = at->query >= self->query.shape.dims[LW_TOKEN] - range.idle_queries;
    /* ONNX Runtime, which defines the layers with a padding mask, gives later keys the lowest
     * finite score. That shows in a query that has only padding before it. */
    double later = self->padding_mask != NULL ? lw_dtype_round(at->precision, -FLT_MAX) : -INFINITY;
    for (int64_t key = 0; key < at->keys; key++) {
        double added = self->mask != NULL ? mask_score(self->mask, at, key) : 0;
        if (self->padding_mask != NULL && is_padding(self, at, key)) {
            added += self->padding_score;
        }
        bool is_outside_window = (self->window > 0 && own - key >= self->window) ||
                                 (self->window_ahead > 0 && key - own >= self->window_ahead);
        if (is_idle || key >= range.length || is_outside_window) {
            at->scores[key] = -INFINITY;
        } else if (self->causal && key > own) {
            at->scores[key] = later;
        } else if (added != 0) {
            at->scores[key] = lw_dtype_round(at->precision, at->scores[key] + added);
        }
    }
}

static void apply_softmax(const lw_attending *self, const row *at) {
    double sink = self->sinks != NULL ? lw_array_get(self->sinks, (size_t)at->head) : -INFINITY;
    double largest = sink;
    for (int64_t key = 0; key < at->keys; key++) {
        largest = lw_max(largest, at->scores[key]);
    }
    if (largest == -INFINITY) {
        memset(at->scores, 0, (size_t)at->keys * sizeof *at->scores);
        return;
    }
    double sum = exp(sink - largest);
    for (int64_t key = 0; key < at->keys; key++) {
        at->scores[key] = exp(at->scores[key] - largest);
        sum += at->scores[key];
    }
    for (int64_t key = 0; key < at->keys; key++) {
        at->scores[key] /= sum;
    }
}

static void reach_stage(const lw_attending *self, const row *at, lw_score_stage stage) {
    if (self->scores != NULL && self->scores->data != NULL && stage == self->stage) {
        size_t start = locate(self->scores, (int64_t[]){at->sample, at->head, at->query, 0});
        lw_array_write(self->scores, start, (size_t)at->keys, at->scores);
    }
}

static void weigh_keys(const lw_attending *self, const row *at) {
    double size = (double)self->query.shape.dims[LW_FEATURE];
    double scale = self->scale != 0 ? self->scale : 1 / sqrt(size);
    for (int64_t key = 0; key < at->keys; key++) {
        at->scores[key] *= scale;
    }
    reach_stage(self, at, LW_SCORES_SCALED);
    for (int64_t key = 0; self->softcap > 0 && key < at->keys; key++) {
        at->scores[key] = self->softcap * tanh(at->scores[key] / self->softcap);
    }
    reach_stage(self, at, LW_SCORES_CAPPED);
    apply_masks(self, at);
    reach_stage(self, at, LW_SCORES_MASKED);
    apply_softmax(self, at);
    reach_stage(self, at, LW_SCORES_WEIGHTS);
}

static lw_matrix matrix_of(const lw_array *heads, int64_t sample, int64_t head, bool transposed) {
    size_t start = (size_t)(lw_heads_at(heads, sample, head, 0) - (double *)heads->data);
    return (lw_matrix){heads, start, transposed};
}

static lw_status attend_head(lw_call *call, const lw_attending *self, row at, lw_array *scores,
                             lw_array *result) {
    const int64_t *dims = self->query.shape.dims;
    int64_t key_head = at.head / (dims[LW_HEAD] / self->key.shape.dims[LW_HEAD]);
    size_t queries = (size_t)dims[LW_TOKEN];
    lw_product scoring = {matrix_of(&self->query, at.sample, at.head, false),
                          matrix_of(&self->key, at.sample, key_head, true), queries,
                          (size_t)dims[LW_FEATURE], (size_t)at.keys};
    LW_TRY(lw_multiply(call, &scoring, scores, 0));
    for (at.query = 0; at.query < dims[LW_TOKEN]; at.query++) {
        at.scores = (double *)scores->data + at.query * at.keys;
        weigh_keys(self, &at);
    }
    lw_product mixing = {{scores, 0, false},
                         matrix_of(&self->value, at.sample, key_head, false),
                         queries,
                         (size_t)at.keys,
                         (size_t)result->shape.dims[LW_FEATURE]};
    return lw_multiply(call, &mixing, result, matrix_of(result, at.sample, at.head, false).start);
}

lw_status lw_attend(lw_call *call, const lw_attending *self) {
    const int64_t *dims = self->query.shape.dims;
    if (dims[LW_TOKEN] == 0) {
        return LW_OK;
    }
    row at = {.keys = self->key.shape.dims[LW_TOKEN],
              .precision = lw_product_dtype(call->outputs[0].dtype)};
    lw_array scores = {LW_FLOAT64, LW_SHAPE(dims[LW_TOKEN], at.keys), NULL};
    lw_array result = {LW_FLOAT64, self->query.shape, NULL};
    result.shape.dims[LW_FEATURE] = self->value.shape.dims[LW_FEATURE];
    LW_TRY(lw_scratch_array(call, &scores));
    LW_TRY(lw_scratch_array(call, &result));
    for (at.sample = 0; at.sample < dims[LW_BATCH]; at.sample++) {
        for (at.head = 0; at.head < dims[LW_HEAD]; at.head++) {
            LW_TRY(attend_head(call, self, at, &scores, &result));
        }
    }
    lw_heads_write(&call->outputs[0], &result);
    return LW_OK;
}
