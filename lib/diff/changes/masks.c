/* A mask lowers scores to minus infinity, or only to some very low number. Before a softmax the two
 * do the same, except in a row that is wholly masked, which has no right result. */
#include "diff/changes/changes.h"

#include <math.h>

static bool is_before_softmax(const lw_link *link) {
    const lw_tensor *tensor = link->spots[LW_SIDE_A]->declared;
    return tensor != NULL && lw_feeds_softmax(tensor->producer);
}

bool lw_equate_masks(const lw_link *link, lw_array arrays[2]) {
    const lw_shape *shape = &arrays[0].shape;
    if (!is_before_softmax(link) || shape->rank < 1 || !lw_shape_equal(shape, &arrays[1].shape) ||
        !lw_is_precision(arrays[0].dtype) || !lw_is_precision(arrays[1].dtype)) {
        return false;
    }
    size_t length = (size_t)shape->dims[shape->rank - 1];
    size_t masked = 0; /* In the current row. */
    bool has_masked_row = false;
    for (size_t i = 0, count = lw_array_count(&arrays[0]); i < count; i++) {
        double a = lw_array_get(&arrays[0], i);
        double b = lw_array_get(&arrays[1], i);
        masked = i % length == 0 ? 0 : masked;
        if (a <= lw_faintest_mask && b <= lw_faintest_mask && isinf(a) != isinf(b)) {
            lw_array_set(&arrays[0], i, -INFINITY);
            lw_array_set(&arrays[1], i, -INFINITY);
            has_masked_row |= ++masked == length;
        }
    }
    return has_masked_row;
}

/* Such rows may hold anything, and so may the outputs for their tokens, however many those are. */
static void note_masked_rows(lw_inquiry *inquiry) {
    inquiry->sample_has_tie = inquiry->sample_has_choice = inquiry->sample_has_masked_row = true;
    lw_diff_note(inquiry->storage,
                 "Some rows of attention are fully masked. The files mask with other numbers, "
                 "and so give other results for those tokens.");
}

lw_status lw_weigh_masks(lw_twins *self, const lw_link *link, lw_pair *pair) {
    lw_inquiry *inquiry = self->inquiry;
    if (pair == NULL || pair->by_statistics || !is_before_softmax(link) ||
        !lw_measure_has_nonfinite(&lw_comparison_of(inquiry, pair)->measure)) {
        return LW_OK;
    }
    lw_array arrays[2];
    lw_status status = lw_read_pair(self, link, pair->values, arrays);
    if (status == LW_OK && lw_equate_masks(link, arrays)) {
        note_masked_rows(inquiry);
    }
    if (status == LW_OK) {
        lw_measure rest = lw_measure_arrays(&arrays[0], &arrays[1], (lw_limit){0});
        pair->is_mask = !lw_measure_has_nonfinite(&rest);
    }
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

static bool hides_whole_row(const lw_array *mask) {
    size_t length = mask->shape.rank > 0 ? (size_t)mask->shape.dims[mask->shape.rank - 1] : 1;
    double hidden = mask->dtype == LW_BOOL ? 0 : -INFINITY;
    size_t masked = 0; /* In the current row. */
    for (size_t i = 0, count = lw_array_count(mask); i < count; i++) {
        masked = (i % length == 0 ? 0 : masked) + (lw_array_get(mask, i) == hidden);
        if (masked == length) {
            return true;
        }
    }
    return false;
}

/* Sets `is_fused` if the twin has an attention in one layer, and `has_masked_row` if the run gave
 * one of those a mask that leaves some query no key. */
static lw_status survey_attention(lw_twins *self, const lw_twin *twin, bool *is_fused,
                                  bool *has_masked_row) {
    const size_t mask_input = 3;
    const lw_network *network = twin->party->network;
    const lw_tensor *last = NULL;
    for (size_t id = 0; id < network->layers.count && !*has_masked_row; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        bool is_attention = layer->descriptor.kind == LW_KIND_ATTENTION;
        const lw_tensor *mask = is_attention ? lw_layer_input(layer, mask_input) : NULL;
        const lw_spot *spot = mask != NULL && mask != last ? lw_find_spot(twin, mask->key) : NULL;
        *is_fused |= is_attention;
        if (spot != NULL && spot->value != NULL) {
            lw_array array;
            LW_TRY(lw_recording_read(twin->party->recording, spot->value, &array, self->error));
            *has_masked_row = hides_whole_row(&array);
            lw_array_free(&array);
            last = mask;
        }
    }
    return LW_OK;
}

lw_status lw_weigh_fused_masks(lw_twins *self) {
    bool is_fused[2] = {false, false};
    bool has_masked_row = false;
    for (size_t side = 0; self->has_models && self->inquiry->sample_differs && side < 2; side++) {
        bool own = false;
        LW_TRY(survey_attention(self, &self->sides[side], &is_fused[side], &own));
        has_masked_row |= own;
    }
    if (has_masked_row && is_fused[LW_SIDE_A] != is_fused[LW_SIDE_B]) {
        note_masked_rows(self->inquiry);
    }
    return LW_OK;
}

static const lw_layer *find_last(const lw_twins *self, const lw_stretch *stretch, lw_side side,
                                 lw_kind kind) {
    const lw_list *ids = &stretch->layers[side];
    for (size_t i = ids->count; i-- > 0;) {
        const lw_layer *layer = lw_network_layer(self->outlines[side].network, lw_id_in(ids, i));
        if (layer->descriptor.kind == kind) {
            return layer;
        }
    }
    return NULL;
}

static double share_of_masked_rows(const lw_array *scores) {
    size_t count = scores->data != NULL && scores->shape.rank > 0 ? lw_array_count(scores) : 0;
    size_t length = count > 0 ? (size_t)scores->shape.dims[scores->shape.rank - 1] : 1;
    size_t masked = 0;
    for (size_t start = 0; start < count; start += length) {
        size_t low = 0;
        while (low < length && lw_array_get(scores, start + low) <= lw_faintest_mask) {
            low++;
        }
        masked += low == length ? length : 0;
    }
    return count > 0 ? (double)masked / (double)count : 0;
}

static bool is_lone_zero(const lw_array *own, const lw_array *other, size_t index) {
    double value = lw_array_get(other, index);
    return lw_array_get(own, index) == 0 && value != 0 && isfinite(value);
}

static double share_of_lone_zeros(const lw_array *own, const lw_array *other) {
    size_t count = lw_shape_equal(&own->shape, &other->shape) ? lw_array_count(own) : 0;
    size_t zeros = 0;
    for (size_t i = 0; i < count; i++) {
        zeros += is_lone_zero(own, other, i);
    }
    return count > 0 ? (double)zeros / (double)count : 0;
}

lw_status lw_equate_masked_rows(lw_twins *self, const lw_stretch *stretch, lw_array results[2]) {
    for (lw_side fused = LW_SIDE_A; self->has_models && fused <= LW_SIDE_B; fused++) {
        lw_twin *other = &self->sides[!fused];
        lw_array *spelt = &results[other->side];
        const lw_layer *softmax = find_last(self, stretch, other->side, LW_KIND_SOFTMAX);
        if (softmax == NULL || find_last(self, stretch, fused, LW_KIND_ATTENTION) == NULL) {
            continue;
        }
        double zeros = share_of_lone_zeros(&results[fused], spelt);
        lw_spot *spot = lw_find_spot(other, softmax->inputs[0]->key);
        lw_array scores = {0};
        lw_status status = zeros > 0 ? lw_compute(self, other, spot, &scores) : LW_OK;
        bool are_masked = status == LW_OK && zeros > 0 && zeros <= share_of_masked_rows(&scores);
        lw_array_free(&scores);
        LW_TRY(status);
        for (size_t i = 0; are_masked && i < lw_array_count(spelt); i++) {
            if (is_lone_zero(&results[fused], spelt, i)) {
                lw_array_set(spelt, i, 0);
            }
        }
        if (are_masked) {
            note_masked_rows(self->inquiry);
        }
    }
    return LW_OK;
}
