/* Other weights in a quantised twin can pass for its noise. Most quantisers only round, so where
 * most layers show that this one did, a layer that is further off has other weights. A quantiser
 * that tunes or trains them is held to a far looser limit. */
#include "diff/twins/distance.h"

#include <stdlib.h>

static int vote(lw_likeness likeness) {
    return (likeness.closeness == LW_CLOSENESS_ROUNDED) -
           (likeness.closeness == LW_CLOSENESS_TUNED);
}

/* A few steps of error pass for noise, unless the layers plainly differ in a way that causes it. */
static lw_status has_other_layer(lw_twins *self, lw_spot *host, bool only_rounds, bool *has) {
    lw_list layers[2] = {0};
    lw_text detail = {0};
    lw_findings findings = {0};
    lw_sources sources;
    lw_status status = lw_find_sources(self, &self->host, host, &sources, NULL);
    status = status == LW_OK ? lw_find_stretches(self, host, layers) : status;
    status = status == LW_OK ? lw_explain_twins(self, layers, &detail, &findings) : status;
    /* Fields can differ without effect, and an anchor's noise would pass for theirs. */
    bool is_suspect =
        (findings.in_fields || findings.has_stray) && sources.anchors == 0 && only_rounds;
    bool is_sure = findings.has_other_pool || (findings.is_shifted && findings.extras == 0);
    *has = findings.has_lone_activation || (host->is_off && (is_suspect || is_sure));
    lw_list_free(&layers[0]);
    lw_list_free(&layers[1]);
    lw_text_free(&detail);
    return status;
}

static lw_status judge_all(lw_twins *self, lw_distance *distances) {
    lw_inquiry *inquiry = self->inquiry;
    ptrdiff_t for_weights = 0;
    ptrdiff_t for_biases = 0;
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        if (lw_is_open_to_doubt(self, pair)) {
            LW_TRY(lw_measure_distance(self, lw_host_spot(self, pair), &distances[i]));
            for_weights += vote(distances[i].weights);
            for_biases += vote(distances[i].bias);
        }
    }
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        lw_spot *host = lw_host_spot(self, pair);
        bool only_rounds = for_weights > 0;
        bool differs = distances[i].relative > LW_BEYOND_QUANTISATION ||
                       (only_rounds && distances[i].weights.strays) ||
                       (only_rounds && for_biases > 0 && distances[i].bias.strays);
        if (!differs && lw_is_open_to_doubt(self, pair)) {
            LW_TRY(has_other_layer(self, host, only_rounds, &differs));
        }
        LW_TRY(differs ? lw_accuse_twins(self, pair, &lw_comparison_of(inquiry, pair)->measure)
                       : LW_OK);
    }
    return LW_OK;
}

lw_status lw_blame_rounding(lw_twins *self) {
    lw_distance *distances = calloc(self->inquiry->pairs.count + 1, sizeof *distances);
    lw_status status = distances != NULL ? judge_all(self, distances) : LW_NO_MEMORY(self->error);
    free(distances);
    return status;
}
