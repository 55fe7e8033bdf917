/* The course of pairing: what the user said, the inputs, each tensor of the host, the outputs. */
#include "diff/pairing/twins.h"

#include <layerwalk/nearest.h>

#include <math.h>

/* An untouched output does not follow from the traced values before it, so the traced one leads. */
static void take_values(const lw_twin *twin) {
    const lw_party *party = twin->party;
    for (size_t place = 0; place < twin->count; place++) {
        twin->order[place]->value = NULL;
    }
    for (size_t i = party->first_value; i < party->end_value; i++) {
        const lw_recorded_value *value = lw_recording_value(party->recording, i);
        lw_spot *spot = &twin->spots[value->tensor_id];
        if (value->has_elements && !value->requantised &&
            (spot->value == NULL || spot->value->role == LW_VALUE_OUTPUT)) {
            spot->value = value;
        }
    }
}

static lw_status find_named(const lw_twins *self, const lw_twin *twin, const char *name,
                            lw_spot **spot) {
    *spot = name != NULL ? lw_find_spot(twin, name) : NULL;
    if (*spot != NULL || name == NULL) {
        return LW_OK;
    }
    lw_nearest_name nearest = {.given = name};
    for (size_t place = 0; place < twin->count; place++) {
        lw_offer_name(&nearest, twin->order[place]->recorded->name);
    }
    lw_error_set(self->error, LW_ERROR_INVALID,
                 "the pairs name \"%s\", which is no tensor of run %s", name,
                 lw_side_name(twin->side));
    lw_suggest_nearest(&nearest, self->error);
    return LW_ERROR_INVALID;
}

/* A mapped tensor is barred from any other link. Its own is made when its turn comes. */
static lw_status read_mapping(lw_twins *self) {
    lw_tensor_pairs pairs = self->inquiry->options.pairs;
    for (const lw_tensor_pair *pair = pairs.values;
         pair != NULL && pair < pairs.values + pairs.count; pair++) {
        lw_spot *spots[2];
        for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
            LW_TRY(find_named(self, &self->sides[side], pair->names[side], &spots[side]));
            if (spots[side] != NULL) {
                spots[side]->is_barred = true;
            }
        }
        if (spots[0] == NULL || spots[1] == NULL) {
            continue;
        }
        spots[self->host->side]->mapped = spots[self->guest->side];
        if (spots[0]->value == NULL || spots[1]->value == NULL) {
            lw_diff_note(self->inquiry->storage,
                         "The pair of \"%s\" and \"%s\" was not recorded on both sides.",
                         pair->names[0], pair->names[1]);
        }
    }
    return LW_OK;
}

static lw_status link_mapped(lw_twins *self, lw_spot *host, lw_link **link) {
    lw_match match = {0};
    if (host->value != NULL && host->mapped->value != NULL) {
        LW_TRY(lw_measure_match(self, host, host->mapped, NULL, &match));
    }
    LW_TRY(lw_add_link(self, host, host->mapped, match.order, LW_PAIRED_BY_MAPPING, link));
    return lw_align(self, *link);
}

/* The results of a branch or a loop's body must be the same, whether or not any sample took it. */
static lw_status link_inner_outputs(lw_twins *self, const lw_node *owner) {
    for (size_t i = owner->input_count; i < owner->operand_count; i++) {
        const lw_node *port = owner->operands[i].node;
        if (port->role != LW_NODE_OUTPUT || port->partner == NULL) {
            continue;
        }
        lw_spot *host = lw_find_spot(self->host, port->tensor->key);
        lw_spot *guest = lw_find_spot(self->guest, port->partner->tensor->key);
        lw_link *link = host->shown;
        if ((link == NULL || link != guest->shown) && host->is_data && guest->is_data) {
            LW_TRY(
                lw_add_link(self, host, guest, (lw_axis_order){0}, LW_PAIRED_BY_STRUCTURE, &link));
            LW_TRY(lw_align(self, link));
        }
        if (link != NULL) {
            link->is_port = true;
        }
    }
    return LW_OK;
}

static lw_status link_with_models(lw_twins *self, lw_spot *host, lw_link **link) {
    const lw_node *node = lw_node_of(self, self->host, host);
    if (node != NULL && node->role == LW_NODE_LAYER && node->layer->outputs[0] == host->declared) {
        LW_TRY(link_inner_outputs(self, node));
    }
    /* Quantised twins are linked where they round, and drift too far to be known by values. */
    if (!self->is_quantised) {
        LW_TRY(lw_link_equal_layer(self, host, link));
    }
    LW_TRY(*link == NULL ? lw_link_partner(self, host, false, link) : LW_OK);
    bool is_new = node != NULL && self->host->node_links[node->index] == NULL;
    if (*link == NULL && is_new && !self->is_quantised && host->is_data && lw_is_outermost(host) &&
        lw_dtype_is_float(host->recorded->dtype)) {
        LW_TRY(lw_link_by_values(self, host, link));
    }
    return *link == NULL ? lw_link_partner(self, host, true, link) : LW_OK;
}

static void look_back(const lw_twin *twin, lw_spot *spot) {
    const lw_recorded_layer *layer = spot->recorded->producer;
    spot->products = 0;
    for (size_t i = 0; layer != NULL && i < layer->input_count; i++) {
        const lw_spot *input = &twin->spots[layer->inputs[i]];
        const lw_link *latest = input->link != NULL ? input->link : input->latest;
        if (input->is_data && latest != NULL &&
            (spot->latest == NULL || latest->place > spot->latest->place)) {
            spot->latest = latest;
        }
        if (input->link == NULL && input->products > spot->products) {
            spot->products = input->products;
        }
    }
    spot->products += layer != NULL && lw_is_product(layer);
}

static lw_status link_spot(lw_twins *self, lw_spot *host) {
    lw_link *link = NULL;
    look_back(self->host, host);
    if (host->link != NULL) {
        return LW_OK;
    }
    if (host->mapped != NULL) {
        return link_mapped(self, host, &link);
    }
    if (host->is_barred || (host->recorded->producer == NULL && lw_is_outermost(host))) {
        return LW_OK;
    }
    if (self->has_models) {
        return host->declared != NULL ? link_with_models(self, host, &link) : LW_OK;
    }
    if (host->recorded->producer == NULL || !host->is_data) {
        return LW_OK;
    }
    LW_TRY(lw_is_outermost(host) ? lw_link_by_values(self, host, &link) : LW_OK);
    return link == NULL ? lw_link_namesake(self, host, &link) : LW_OK;
}

static void share_steps_of_outputs(const lw_twins *self) {
    for (size_t place = 0; place < self->host->count; place++) {
        lw_spot *host = self->host->order[place];
        lw_spot *namesake =
            host->recorded->is_output ? lw_find_spot(self->guest, host->recorded->name) : NULL;
        if (namesake != NULL && namesake->recorded->is_output) {
            lw_share_steps(host, namesake);
        }
    }
}

static lw_status make_links(lw_twins *self) {
    share_steps_of_outputs(self);
    LW_TRY(read_mapping(self));
    LW_TRY(lw_link_inputs(self));
    for (size_t place = 0; place < self->host->count; place++) {
        lw_spot *host = self->host->order[place];
        lw_link *guess = NULL;
        LW_TRY(link_spot(self, host));
        bool is_stalled =
            host->link == NULL && (host->products > LW_DEEPEST_FUSION || host->recorded->is_output);
        if (is_stalled && self->host->replayer != NULL &&
            !(self->is_quantised && self->has_models)) {
            LW_TRY(lw_link_by_guess(self, host, &guess));
        }
        place = guess != NULL ? lw_host_of(self, guess)->place : place;
    }
    LW_TRY(lw_link_outputs(self));
    return lw_fit_units(self);
}

lw_status lw_pair_twins(lw_twins *self) {
    take_values(self->host);
    take_values(self->guest);
    for (size_t i = 0; i < self->links.count; i++) {
        lw_link_in(&self->links, i)->pair = 0;
    }
    LW_TRY(self->is_paired ? LW_OK : make_links(self));
    self->is_paired = true;
    return lw_check_inputs(self);
}
