/* Differences between float twins that the recorded values do not show. */
#include "diff/probe.h"
#include "diff/twins/explain.h"

#include <string.h>

/* The result of the next layer that changes a tensor's values, if no other uses them. */
static const lw_spot *next_change(const lw_twin *twin, const lw_spot *spot) {
    const lw_spot *later = spot->next;
    while (
        later != NULL && later->partner == NULL &&
        lw_layer_only_moves(lw_network_layer(twin->party->network, later->tensor->producer->id))) {
        later = later->next;
    }
    return later;
}

static bool may_be_folded(const lw_spot *spot) {
    if (spot == NULL || spot->partner != NULL) {
        return false;
    }
    lw_family family = lw_kind_describe(lw_recorded_kind(spot->tensor->producer))->family;
    return family == LW_FAMILY_ACTIVATION || family == LW_FAMILY_ELEMENTWISE ||
           family == LW_FAMILY_NORMALISATION;
}

bool lw_may_be_paired_early(const lw_twins *self, const lw_spot *host) {
    const lw_spot *own = next_change(&self->host, host);
    const lw_spot *other = next_change(&self->guest, host->partner);
    bool go_on_alike = own != NULL && other != NULL &&
                       strcmp(own->tensor->producer->title, other->tensor->producer->title) == 0;
    return !go_on_alike && (may_be_folded(own) || may_be_folded(other));
}

static bool is_flat(const lw_recorded_value *value) {
    return value->statistics.min == value->statistics.max;
}

/* Values that are all alike tell neither their layout nor which of two such tensors they are. */
static bool is_ambiguous(const lw_twins *self, const lw_spot *host) {
    if (!is_flat(host->value)) {
        return false;
    }
    lw_orders orders = lw_find_orders(&host->partner->value->shape, &host->value->shape);
    size_t ways = 0;
    for (size_t i = 0; i < orders.count; i++) {
        ways += orders.items[i].keeps_sizes;
    }
    for (size_t i = 0; ways < 2 && i < self->inquiry->pairs.count; i++) {
        const lw_spot *other = lw_host_spot(self, lw_pair_at(self->inquiry, i));
        ways += other != host && is_flat(other->value) &&
                lw_shape_equal(&other->value->shape, &host->value->shape);
    }
    return ways != 1;
}

static bool is_loose(const lw_twins *self, const lw_pair *pair) {
    const lw_spot *host = lw_host_spot(self, pair);
    return lw_comparison_of(self->inquiry, pair)->outcome != LW_OUTCOME_WRONG &&
           (is_ambiguous(self, host) || lw_may_be_paired_early(self, host));
}

static lw_status examine(lw_twins *self, lw_probe *probe, const lw_pair *pair, lw_list layers[2],
                         lw_text *detail) {
    lw_spot *host = lw_host_spot(self, pair);
    lw_sources sources[2];
    lw_differences findings = {0};
    LW_TRY(lw_find_stretches(self, host, sources, layers));
    bool start_alike = sources[0].signature == sources[1].signature;
    LW_TRY(start_alike ? lw_explain_twins(self, layers, detail, &findings) : LW_OK);
    /* A second difference may make up for the first, as a factor before a product can. */
    bool differs =
        findings.has_stray && findings.in_anchors + findings.in_others == 1 && findings.extras == 0;
    if (detail->length > 0 && !differs) {
        self->guest.stand_in = &probe->view;
        const lw_recorded_value *lent = &self->lent[host->value->tensor_id];
        lw_status status = lw_probe_value(probe, host->partner->value, self->inquiry->cross, lent,
                                          findings.in_anchors > 0 || findings.is_shifted, &differs);
        self->guest.stand_in = NULL;
        LW_TRY(status);
    }
    if (!differs) {
        return LW_OK;
    }
    lw_text_append(detail, " " LW_HIDDEN_BY_INPUTS);
    return lw_accuse_stretches(self, pair, layers, detail,
                               &lw_comparison_of(self->inquiry, pair)->measure);
}

static lw_status examine_all(lw_twins *self, lw_probe *probe) {
    for (size_t place = 0; place < self->guest.count; place++) {
        const lw_spot *guest = self->guest.order[place];
        if (guest->partner != NULL) {
            probe->is_source[guest->value->tensor_id] = true;
        }
    }
    for (size_t i = 0; i < self->inquiry->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(self->inquiry, i);
        lw_list layers[2] = {0};
        lw_text detail = {0};
        lw_status status =
            lw_is_open_to_doubt(self, pair) ? examine(self, probe, pair, layers, &detail) : LW_OK;
        lw_list_free(&layers[0]);
        lw_list_free(&layers[1]);
        lw_text_free(&detail);
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_blame_hidden(lw_twins *self) {
    for (size_t i = self->inquiry->pairs.count; i-- > 0;) {
        const lw_pair *pair = lw_pair_at(self->inquiry, i);
        if (is_loose(self, pair)) {
            lw_unlink(lw_host_spot(self, pair));
        }
    }
    lw_probe probe;
    lw_status status = lw_probe_open(&probe, self->inquiry, self->guest.side);
    status = status == LW_OK ? examine_all(self, &probe) : status;
    lw_probe_close(&probe);
    return status;
}
