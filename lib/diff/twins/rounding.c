/* Other weights in a quantised twin can pass for its noise. Most quantisers only round, so where
 * half the layers show that this one did, a layer that is further off has other weights. A
 * quantiser that tunes or trains them is held to a far looser limit. */
#include "diff/twins/distance.h"

#include <stdlib.h>

enum {
    MOST_EQUALISED = 4, /* Anchors in a row. */
};

/* What is known of one pair. */
typedef struct hearing {
    lw_spot *host;
    lw_spot *guest; /* Its partner, also while the two are parted. */
    lw_distance distance;
    bool has_other_weights;
} hearing;

static int vote(lw_likeness likeness) {
    return (likeness.closeness == LW_CLOSENESS_ROUNDED) -
           (likeness.closeness == LW_CLOSENESS_TUNED);
}

static void rejoin(const hearing *pairs, size_t count) {
    for (const hearing *pair = pairs; pair < pairs + count; pair++) {
        pair->host->partner = pair->guest;
        pair->guest->partner = pair->host;
    }
}

static lw_status compare_weights(lw_twins *self, hearing *pairs, bool *only_rounds) {
    const lw_list *all = &self->inquiry->pairs;
    ptrdiff_t for_weights = 0;
    ptrdiff_t for_biases = 0;
    bool any_rounded = false;
    for (size_t i = 0; i < all->count; i++) {
        if (lw_is_open_to_doubt(self, lw_pair_at(self->inquiry, i))) {
            LW_TRY(lw_measure_distance(self, pairs[i].host, &pairs[i].distance));
            for_weights += vote(pairs[i].distance.weights);
            any_rounded |= vote(pairs[i].distance.weights) > 0;
            for_biases += vote(pairs[i].distance.bias);
        }
    }
    *only_rounds = any_rounded && for_weights >= 0;
    for (hearing *pair = pairs; pair < pairs + all->count; pair++) {
        bool strays =
            pair->distance.weights.strays || (for_biases > 0 && pair->distance.bias.strays);
        pair->has_other_weights =
            pair->distance.relative > LW_BEYOND_QUANTISATION || (*only_rounds && strays);
    }
    return LW_OK;
}

static lw_status is_predicted_within(lw_twins *self, const lw_spot *host, double error,
                                     bool *is_within) {
    lw_array predicted = {0};
    lw_array actual = {0};
    lw_status status = lw_predict(self, host, &predicted);
    status = status == LW_OK ? lw_read_partner(self, host, &actual) : status;
    *is_within = status == LW_OK && predicted.data != NULL &&
                 lw_measure_arrays(&predicted, &actual, (lw_limit){0}).relative_l2 < error;
    lw_array_free(&predicted);
    lw_array_free(&actual);
    return status;
}

/* Equalisation scales a layer's channels, and a later layer's weights take that back. The later
 * result is then better predicted through both layers than through its own alone. Parts pairs. */
static lw_status excuse_equalised(lw_twins *self, hearing *pairs) {
    lw_inquiry *inquiry = self->inquiry;
    for (size_t last = 0; last < inquiry->pairs.count; last++) {
        lw_spot *host = pairs[last].host;
        if (!pairs[last].has_other_weights || host->partner == NULL) {
            continue;
        }
        lw_sources sources;
        bool is_taken_back = false;
        LW_TRY(lw_find_sources(self, &self->host, host, &sources, NULL));
        if (sources.anchors > 1 && sources.anchors <= MOST_EQUALISED) {
            double alone = lw_comparison_of(inquiry, lw_pair_at(inquiry, last))->own_error;
            LW_TRY(is_predicted_within(self, host, 0.7 * alone, &is_taken_back));
        }
        for (size_t i = 0; is_taken_back && i <= last; i++) {
            pairs[i].has_other_weights &= i < last && pairs[i].host->seen != self->search;
        }
        for (lw_spot *spot = host; !is_taken_back && spot != NULL; spot = spot->next) {
            lw_unlink(spot); /* Up to the next anchor. */
        }
    }
    return LW_OK;
}

/* A few steps of error pass for noise, unless the layers plainly differ in a way that causes it.
 * It may part the pair. */
static lw_status has_other_layer(lw_twins *self, lw_spot *host, bool only_rounds, bool *has) {
    lw_list layers[2] = {0};
    lw_text detail = {0};
    lw_differences findings = {0};
    lw_sources sources[2] = {0};
    lw_status status = lw_find_stretches(self, host, sources, layers);
    status = status == LW_OK ? lw_explain_twins(self, layers, &detail, &findings) : status;
    /* Fields can differ without effect, and an anchor's noise would pass for theirs. */
    bool is_suspect = (findings.in_fields || findings.has_stray) &&
                      sources[self->host.side].anchors == 0 && only_rounds;
    bool is_sure = findings.has_other_pool || (findings.is_shifted && findings.extras == 0);
    *has = host->is_off && (is_suspect || is_sure);
    /* What one side seems to lack may come just after the pair. The next pair will tell. */
    if (!*has && findings.ends_in_extra && lw_may_be_paired_early(self, host)) {
        lw_unlink(host);
    } else {
        *has = *has || findings.has_lone_activation;
    }
    lw_list_free(&layers[0]);
    lw_list_free(&layers[1]);
    lw_text_free(&detail);
    return status;
}

static lw_status judge_all(lw_twins *self, hearing *pairs) {
    lw_inquiry *inquiry = self->inquiry;
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        pairs[i].host = lw_host_spot(self, lw_pair_at(inquiry, i));
        pairs[i].guest = pairs[i].host->partner;
    }
    bool only_rounds = false;
    LW_TRY(compare_weights(self, pairs, &only_rounds));
    LW_TRY(excuse_equalised(self, pairs));
    rejoin(pairs, inquiry->pairs.count);
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        bool differs = pairs[i].has_other_weights;
        if (!differs && lw_is_open_to_doubt(self, pair)) {
            LW_TRY(has_other_layer(self, pairs[i].host, only_rounds, &differs));
        }
        LW_TRY(differs ? lw_accuse_twins(self, pair, &lw_comparison_of(inquiry, pair)->measure)
                       : LW_OK);
    }
    rejoin(pairs, inquiry->pairs.count);
    return LW_OK;
}

lw_status lw_blame_rounding(lw_twins *self) {
    hearing *pairs = calloc(self->inquiry->pairs.count + 1, sizeof *pairs);
    lw_status status = pairs != NULL ? judge_all(self, pairs) : LW_NO_MEMORY(self->error);
    free(pairs);
    return status;
}
