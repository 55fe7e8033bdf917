/* Pairing the outputs that are left over, however their values differ. */
#include "diff/twins/twins.h"

#include <math.h>

static bool is_spare_output(const lw_spot *spot) {
    return spot->tensor->is_output && spot->value != NULL && spot->tensor->producer != NULL &&
           (spot->partner == NULL ||
            (!spot->partner->tensor->is_output && spot->pairing != LW_PAIRED_BY_MAPPING));
}

/* One that is paired already is given up only for an output that is made from its partner alone. */
static lw_status may_pair(lw_twins *self, lw_spot *host, lw_spot *guest, bool *may) {
    *may = host->partner == NULL && guest->partner == NULL;
    lw_spot *taken = host->partner != NULL ? host->partner : guest->partner;
    if ((host->partner == NULL) != (guest->partner == NULL) &&
        lw_shape_count(&host->value->shape) == lw_shape_count(&guest->value->shape)) {
        lw_sources sources;
        bool host_is_free = host->partner == NULL;
        LW_TRY(lw_find_sources(self, host_is_free ? &self->host : &self->guest,
                               host_is_free ? host : guest, &sources, NULL));
        *may = sources.anchors == 0 && taken->seen == self->search;
    }
    return LW_OK;
}

/* Whether it only rearranges what is paired, as when one file joins outputs that the other lists.
 */
static lw_status is_rearranged(lw_twins *self, const lw_twin *twin, lw_spot *spot,
                               bool *rearranged) {
    lw_sources sources;
    lw_list layers = {0};
    lw_status status = lw_find_sources(self, twin, spot, &sources, &layers);
    *rearranged = sources.signature != 0;
    for (size_t i = 0; i < layers.count; i++) {
        lw_kind kind =
            lw_recorded_kind(&twin->party->recording->layers[((size_t *)layers.items)[i]]);
        lw_family family = lw_kind_describe(kind)->family;
        *rearranged = *rearranged && (family == LW_FAMILY_SHAPE || family == LW_FAMILY_MOVEMENT);
    }
    lw_list_free(&layers);
    return status;
}

static lw_status pair_output(lw_twins *self, lw_spot *host, const lw_array *values, bool any_size) {
    lw_match best = {.score = INFINITY};
    for (size_t place = 0; place < self->guest.count; place++) {
        lw_spot *guest = self->guest.order[place];
        bool may = false;
        lw_match next = {0};
        LW_TRY(is_spare_output(guest) ? may_pair(self, host, guest, &may) : LW_OK);
        LW_TRY(may ? lw_measure_match(self, host, values, guest, &next) : LW_OK);
        bool rearranged[2] = {true, true};
        if (may && next.guest == NULL && any_size) {
            LW_TRY(is_rearranged(self, &self->host, host, &rearranged[0]));
            LW_TRY(is_rearranged(self, &self->guest, guest, &rearranged[1]));
        }
        if (!rearranged[0] && !rearranged[1]) {
            next = (lw_match){guest, lw_order_unchanged(), INFINITY, INFINITY};
        }
        if (next.guest != NULL && (best.guest == NULL || next.score < best.score)) {
            best = next;
        }
    }
    if (best.guest != NULL) {
        lw_link_match(self, host, &best, LW_PAIRED_BY_STRUCTURE);
    }
    return LW_OK;
}

lw_status lw_pair_outputs(lw_twins *self) {
    for (int any_size = 0; any_size < 2; any_size++) {
        for (size_t place = 0; place < self->host.count; place++) {
            lw_spot *host = self->host.order[place];
            if (is_spare_output(host)) {
                lw_array values = {0};
                lw_status status = lw_read_real(self, &self->host, host, &values);
                status = status == LW_OK ? pair_output(self, host, &values, any_size) : status;
                lw_array_free(&values);
                LW_TRY(status);
            }
        }
    }
    return LW_OK;
}
