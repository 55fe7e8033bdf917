/* When runs are taken as twins, and the course of pairing one sample. */
#include "diff/twins/storage.h"
#include "diff/twins/twins.h"

#include <layerwalk/nearest.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Twins are paired by their elements, and only outside sub-graphs. */
static bool needs_names(const lw_recording *run) {
    bool needs = false;
    for (size_t id = 0; id < run->layer_count; id++) {
        needs = needs || (run->layers[id].owner != NULL &&
                          lw_recorded_kind(run->layers[id].owner) != LW_KIND_CALL);
    }
    for (size_t i = 0; i < run->values.count; i++) {
        needs = needs || !lw_recording_value(run, i)->has_elements;
    }
    return needs;
}

/* Every result of one has a namesake in the other that the same operator makes, or nearly every one
 * if names are all there is to go by. */
static bool are_versions_of_one_file(const lw_recording *a, const lw_recording *b,
                                     bool rounds_alike) {
    size_t counts[2] = {0};
    size_t shared = 0;
    for (size_t id = 0; id < b->tensor_count; id++) {
        counts[1] += b->tensors[id].producer != NULL;
    }
    for (const lw_recorded_tensor *own = a->tensors; own < a->tensors + a->tensor_count; own++) {
        const lw_recorded_tensor *other = lw_map_get(&b->tensors_by_name, own->name);
        counts[0] += own->producer != NULL;
        shared += own->producer != NULL && other != NULL && other->producer != NULL &&
                  strcmp(own->producer->source_op, other->producer->source_op) == 0 &&
                  lw_dtype_is_integer(own->dtype) == lw_dtype_is_integer(other->dtype);
    }
    size_t larger = counts[0] > counts[1] ? counts[0] : counts[1];
    return needs_names(a) || needs_names(b) ? shared > 0 && shared + 2 + larger / 10 >= larger
                                            : shared == larger && rounds_alike;
}

static lw_dtype coarsest_type(const lw_recording *run) {
    lw_dtype precision = LW_FLOAT32;
    for (size_t id = 0; id < run->tensor_count; id++) {
        precision = lw_coarser(precision, run->tensors[id].dtype);
    }
    return precision;
}

/* Of two quantised twins, the one with fewer codes is the nearer to the float model. */
static size_t count_codes(const lw_network *network) {
    size_t count = 0;
    for (size_t id = 0; id < network->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        count += tensor->producer != NULL && lw_steps_of(tensor).scale > 0;
    }
    return count;
}

/* Where both have the same sort of weights, neither has lost anything by them. Tells whether one
 * has. */
static bool allow_for_storage(lw_inquiry *inquiry, bool is_quantised[2], lw_dtype *precision) {
    bool is_rounded = false;
    lw_storage ways[] = {lw_guess_storage(inquiry->parties[0].network),
                         lw_guess_storage(inquiry->parties[1].network)};
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        const char *sort = NULL;
        if (ways[side].codes >= ways[1 - side].codes + 0.5 && !is_quantised[1 - side]) {
            is_quantised[side] = true;
            sort = "steps of 8 bits or fewer";
        } else if (ways[side].halves >= ways[1 - side].halves + 0.5 && *precision == LW_FLOAT32) {
            *precision = LW_FLOAT16;
            sort = "float16";
        }
        if (sort != NULL) {
            lw_diff_note(inquiry->storage, "The weights of %s are rounded to %s.",
                         lw_side_name(side), sort);
            is_rounded = true;
        }
    }
    return is_rounded;
}

lw_status lw_twins_open(lw_inquiry *inquiry) {
    lw_party *parties = inquiry->parties;
    if (!inquiry->models_differ && inquiry->options.pairs.count == 0) {
        return LW_OK;
    }
    bool is_quantised[2];
    for (size_t side = 0; side < 2; side++) {
        lw_replayer *replayer = NULL;
        LW_TRY(lw_party_replayer(inquiry, (lw_side)side, &replayer));
        is_quantised[side] = replayer != NULL && lw_network_is_quantised(parties[side].network);
    }
    const lw_recording *runs[] = {parties[0].recording, parties[1].recording};
    bool has_models = parties[0].network != NULL && parties[1].network != NULL;
    bool are_versions = inquiry->options.pairs.count == 0 &&
                        (is_quantised[0] == is_quantised[1] || !has_models) &&
                        are_versions_of_one_file(runs[0], runs[1],
                                                 coarsest_type(runs[0]) == coarsest_type(runs[1]));
    lw_dtype precision = LW_DTYPE_UNKNOWN;
    for (size_t side = 0; side < 2; side++) {
        precision = lw_coarser(
            precision, lw_coarser(coarsest_type(runs[side]), runs[side]->summary.precision));
    }
    /* Other formats say so in a file's layers or types, if only its storage is another. */
    bool may_be_packed = has_models && (!are_versions || lw_is_mnn(parties[0].network));
    bool is_packed = may_be_packed && allow_for_storage(inquiry, is_quantised, &precision);
    if (are_versions && !is_packed) {
        return LW_OK;
    }
    lw_twins *self = inquiry->twins = calloc(1, sizeof *self);
    if (self == NULL) {
        return LW_NO_MEMORY(inquiry->error);
    }
    self->inquiry = inquiry;
    self->error = inquiry->error;
    self->precision = precision;
    self->is_quantised = inquiry->models_differ && (is_quantised[0] || is_quantised[1]);
    self->are_both_quantised = is_quantised[0] && is_quantised[1];
    bool b_hosts = parties[1].network != NULL &&
                   (parties[0].network == NULL || (is_quantised[0] && !is_quantised[1]));
    if (self->are_both_quantised) {
        b_hosts = count_codes(parties[1].network) < count_codes(parties[0].network);
    }
    LW_TRY(lw_twin_open(self, &self->host, b_hosts ? LW_SIDE_B : LW_SIDE_A));
    LW_TRY(lw_twin_open(self, &self->guest, b_hosts ? LW_SIDE_A : LW_SIDE_B));
    return lw_view_open(self);
}

void lw_twins_close(lw_twins *twins) {
    if (twins != NULL) {
        lw_list_free(&twins->stack);
        lw_arena_free(&twins->arena);
        free(twins);
    }
}

lw_spot *lw_twins_spot(const lw_twins *self, lw_side side, const lw_recorded_value *value) {
    return &lw_twin_of(self, side)->spots[value->tensor_id];
}

lw_spot *lw_host_spot(const lw_twins *self, const lw_pair *pair) {
    return lw_twins_spot(self, self->host.side, pair->values[self->host.side]);
}

static void begin_sample(const lw_twins *self, const lw_twin *twin) {
    for (size_t place = 0; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        const lw_recorded_value *value = lw_recording_find_final(
            twin->party->recording, self->inquiry->sample, spot->tensor->name, "");
        /* What is about to be rounded to codes is not yet what the quantised model works with. */
        bool is_unrounded = spot->tensor->producer != NULL && spot->steps.scale == 0 &&
                            spot->next != NULL && spot->next->steps.scale > 0 &&
                            !lw_lacks_units(twin, spot->next);
        bool is_usable = value != NULL && value->has_elements && !value->requantised &&
                         !spot->is_drawn && !is_unrounded;
        spot->value = is_usable ? value : NULL;
        spot->partner = NULL;
        spot->sketch = NULL;
        spot->was_tried = false;
        spot->was_open = false;
        spot->is_off = false;
        spot->follows_misshapen = false;
        spot->sources_tried = 0;
    }
}

static lw_status find_named(const lw_twins *self, lw_side side, const char *name, lw_spot **spot) {
    const lw_recording *run = lw_twin_of(self, side)->party->recording;
    const lw_recorded_tensor *tensor = lw_map_get(&run->tensors_by_name, name);
    if (tensor == NULL) {
        lw_nearest_name nearest = {.given = name};
        for (size_t id = 0; id < run->tensor_count; id++) {
            lw_offer_name(&nearest, run->tensors[id].name);
        }
        lw_error_set(self->error, LW_ERROR_INVALID,
                     "the pairs name \"%s\", which is no tensor of run %s", name,
                     lw_side_name(side));
        lw_suggest_nearest(&nearest, self->error);
        return LW_ERROR_INVALID;
    }
    *spot = &lw_twin_of(self, side)->spots[tensor - run->tensors];
    return LW_OK;
}

static lw_status link_nearest(lw_twins *self, lw_spot *host, lw_spot *guest, lw_pairing pairing) {
    lw_array values = {0};
    lw_match match = {0};
    lw_status status = lw_read_real(self, &self->host, host, &values);
    status = status == LW_OK ? lw_measure_match(self, host, &values, guest, &match) : status;
    lw_array_free(&values);
    lw_order order = match.guest != NULL ? match.order : lw_order_unchanged();
    lw_link(self, host, guest, &order, pairing);
    return status;
}

static lw_status follow_mapping(lw_twins *self) {
    lw_tensor_pairs pairs = self->inquiry->options.pairs;
    for (size_t i = 0; i < pairs.count; i++) {
        const lw_tensor_pair *pair = &pairs.values[i];
        lw_spot *spots[2] = {0};
        for (size_t side = 0; side < 2; side++) {
            LW_TRY(pair->names[side] != NULL
                       ? find_named(self, (lw_side)side, pair->names[side], &spots[side])
                       : LW_OK);
        }
        if (spots[0] == NULL || spots[1] == NULL) {
            lw_spot *barred = spots[spots[0] == NULL];
            if (barred != NULL) {
                lw_unlink(barred);
                barred->value = NULL;
            }
        } else if (spots[0]->value != NULL && spots[1]->value != NULL) {
            LW_TRY(link_nearest(self, spots[self->host.side], spots[self->guest.side],
                                LW_PAIRED_BY_MAPPING));
        } else {
            lw_diff_note(self->inquiry->storage,
                         "The pair of \"%s\" and \"%s\" was not recorded on both sides.",
                         pair->names[0], pair->names[1]);
        }
    }
    return LW_OK;
}

static bool is_free_input(const lw_spot *spot) {
    return spot->value != NULL && spot->value->role == LW_VALUE_INPUT && spot->partner == NULL;
}

/* A run may hold its inputs as it rounded them. */
static lw_status has_same_elements(lw_twins *self, const lw_spot *host, bool *same) {
    lw_array arrays[2];
    lw_status status = lw_read_pair(self, host, arrays);
    const lw_array *own = &arrays[self->host.side];
    const lw_array *other = &arrays[self->guest.side];
    const lw_dtype_info *type =
        lw_dtype_describe(lw_coarser(lw_coarser(own->dtype, other->dtype), LW_FLOAT32));
    double rounding = lw_dtype_describe(self->precision)->epsilon;
    *same = status == LW_OK && !host->is_misshapen;
    for (size_t i = 0, count = *same ? lw_array_count(own) : 0; *same && i < count; i++) {
        double a = lw_array_get(own, i);
        double b = lw_array_get(other, i);
        double excess =
            fmin(lw_steps_excess(&host->partner->steps, a, b), lw_steps_excess(&host->steps, b, a));
        *same = excess == 0 || excess <= rounding * fabs(a) + type->smallest;
    }
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

/* A conversion may take and give the very same codes, and state their steps only in its layers. */
static void share_steps(lw_spot *own, lw_spot *other) {
    if (lw_shares_codes(&own->steps, own->tensor->dtype, &other->steps, other->tensor->dtype)) {
        own->steps = other->steps = own->steps.holds_codes ? own->steps : other->steps;
    }
}

static void share_steps_of_outputs(const lw_twins *self) {
    const lw_recording *run = self->guest.party->recording;
    for (size_t place = 0; place < self->host.count; place++) {
        lw_spot *host = self->host.order[place];
        const lw_recorded_tensor *namesake =
            host->tensor->is_output ? lw_map_get(&run->tensors_by_name, host->tensor->name) : NULL;
        if (namesake != NULL && namesake->is_output) {
            share_steps(host, &self->guest.spots[namesake - run->tensors]);
        }
    }
}

/* `by_name` takes only a namesake. */
static lw_status pair_input(lw_twins *self, lw_spot *host, bool by_name) {
    for (size_t place = 0; place < self->guest.count && host->partner == NULL; place++) {
        lw_spot *guest = self->guest.order[place];
        if (is_free_input(guest) &&
            (!by_name || strcmp(host->tensor->name, guest->tensor->name) == 0)) {
            bool same = false;
            lw_steps stated[] = {host->steps, guest->steps};
            share_steps(host, guest);
            LW_TRY(
                link_nearest(self, host, guest, by_name ? LW_PAIRED_BY_NAME : LW_PAIRED_BY_VALUES));
            LW_TRY(has_same_elements(self, host, &same));
            if (!same) {
                lw_unlink(host);
                host->steps = stated[0];
                guest->steps = stated[1];
            }
        }
    }
    return LW_OK;
}

static const lw_spot *find_free_input(const lw_twin *twin) {
    for (size_t place = 0; place < twin->count; place++) {
        if (is_free_input(twin->order[place])) {
            return twin->order[place];
        }
    }
    return NULL;
}

static lw_status pair_inputs(lw_twins *self) {
    for (int by_name = 1; by_name >= 0; by_name--) {
        for (size_t place = 0; place < self->host.count; place++) {
            lw_spot *host = self->host.order[place];
            LW_TRY(is_free_input(host) ? pair_input(self, host, by_name) : LW_OK);
        }
    }
    const lw_spot *left[] = {find_free_input(lw_twin_of(self, LW_SIDE_A)),
                             find_free_input(lw_twin_of(self, LW_SIDE_B))};
    if (left[0] != NULL && left[1] != NULL) {
        return lw_refuse_inputs(self->inquiry, left[0]->tensor->name,
                                "other values or another size");
    }
    for (size_t side = 0; side < 2; side++) {
        if (left[side] != NULL) {
            lw_diff_note(self->inquiry->storage, "Only run %s has input \"%s\".",
                         lw_side_name((lw_side)side), left[side]->tensor->name);
        }
    }
    return LW_OK;
}

lw_status lw_twins_pair(lw_twins *self) {
    lw_arena_reset(&self->arena);
    begin_sample(self, &self->host);
    begin_sample(self, &self->guest);
    LW_TRY(lw_fit_units(self, &self->guest, &self->host));
    LW_TRY(lw_fit_units(self, &self->host, &self->guest));
    share_steps_of_outputs(self);
    LW_TRY(follow_mapping(self));
    LW_TRY(pair_inputs(self));
    bool can_predict = self->inquiry->cross != NULL;
    /* Quantised values drift too far from the recorded ones to be known by them. */
    LW_TRY(can_predict && self->is_quantised ? LW_OK : lw_pair_equals(self, false));
    for (bool paired = true; paired;) {
        LW_TRY(can_predict ? lw_pair_equals(self, true) : LW_OK);
        LW_TRY(lw_suggest_pair(self, &paired));
    }
    return lw_pair_outputs(self);
}
