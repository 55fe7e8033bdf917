/* Links that the two models show, without any values. */
#include "diff/pairing/twins.h"

static bool is_free(const lw_spot *spot) {
    return spot != NULL && spot->link == NULL && !spot->is_barred;
}

/* Codes are no use without their steps. */
static bool has_unknown_steps(const lw_spot *spot) {
    const lw_dtype_info *type = lw_dtype_describe(spot->recorded->dtype);
    const lw_layer *layer = spot->declared->producer;
    return type->is_integer && !spot->steps.holds_codes && layer != NULL &&
           !spot->recorded->is_output &&
           (type->bits <= 8 ||
            lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION);
}

/* Quantised values are compared once they are rounded: at the last tensor that the run has for the
 * node, and past a clamp that the other side's codes stand in for. */
static lw_spot *settle(const lw_twins *self, const lw_twin *twin, lw_spot *spot,
                       const lw_steps *other) {
    const lw_node *node = lw_node_of(self, twin, spot);
    lw_spot *settled = NULL;
    for (; spot != NULL && (lw_node_of(self, twin, spot) == node ||
                            lw_is_implied_clamp(lw_node_of(self, twin, spot), other));
         spot = spot->next) {
        settled = is_free(spot) && spot->value != NULL && !has_unknown_steps(spot) ? spot : settled;
    }
    return settled;
}

static lw_spot *find_partner(const lw_twins *self, const lw_spot *host) {
    const lw_node *node = lw_node_of(self, self->host, host);
    if (node == NULL || node->partner == NULL) {
        return NULL;
    }
    if (node->role == LW_NODE_INPUT) {
        return lw_find_spot(self->guest, node->partner->tensor->key);
    }
    bool is_new =
        self->host->node_links[node->index] == NULL || host->declared->producer == node->last;
    const lw_layer *last = is_new ? node->partner->last : NULL;
    size_t output = lw_value_of(self, self->host, host->declared)->output;
    const lw_tensor *tensor = last != NULL ? lw_layer_output(last, output) : NULL;
    return tensor != NULL ? lw_find_spot(self->guest, tensor->key) : NULL;
}

/* Where the graphs do not line up, partners may be so by chance. */
static bool is_plausible(const lw_twins *self, const lw_link *link) {
    const lw_node *node = lw_node_of(self, self->host, lw_host_of(self, link));
    const lw_recorded_value *values[] = {link->spots[0]->value, link->spots[1]->value};
    bool fits = values[0] == NULL || values[1] == NULL ||
                lw_shape_count(&values[0]->shape) == lw_shape_count(&values[1]->shape);
    if (node->partner == NULL) {
        return true;
    }
    /* The canonical form carries a permute along, but not through every reshape. So the order
     * between these may be only how far each side has got, and without values nothing bears it out.
     */
    fits = fits && (link->order.rank == 0 || (values[0] != NULL && values[1] != NULL));
    /* One reshape is much like another, and those with the same values are linked by them. */
    if (lw_kind_describe(node->descriptor.kind)->family == LW_FAMILY_SHAPE) {
        return false;
    }
    /* A quantiser may give a product another kind, but no other shape. */
    bool is_same_kind = node->descriptor.kind == node->partner->descriptor.kind;
    bool is_packed = self->is_quantised && values[0] != NULL && values[1] != NULL &&
                     lw_multiplies(node->partner->descriptor.kind) &&
                     lw_shape_equal(&values[0]->shape, &values[1]->shape);
    return (lw_multiplies(node->descriptor.kind) && (is_same_kind || is_packed)) ||
           (fits && node->likeness[LW_ALIKE_IN_FORM] == node->partner->likeness[LW_ALIKE_IN_FORM]);
}

/* Shapes may be spelt in many ways, so only their use is judged. Where the guest's node has taken
 * in more layers than the host's, one of those may have the host's values, so that is tried first.
 */
static bool is_worth_linking(const lw_twins *self, const lw_link *draft, bool may_doubt) {
    if (draft->is_aligned && draft->differences.count == 0) {
        return true;
    }
    if (!lw_host_of(self, draft)->is_data) {
        return false;
    }
    if (!draft->is_aligned) {
        return may_doubt && is_plausible(self, draft);
    }
    const lw_node *partner = lw_node_of(self, self->guest, lw_guest_of(self, draft));
    return may_doubt || self->is_quantised || partner->layer == partner->last;
}

lw_status lw_link_partner(lw_twins *self, lw_spot *host, bool may_doubt, lw_link **link) {
    lw_spot *guest = find_partner(self, host);
    if (guest != NULL && self->is_quantised && guest->recorded->producer != NULL) {
        lw_spot *rounded = settle(self, self->guest, guest, &(lw_steps){0});
        host = rounded != NULL ? settle(self, self->host, host, &rounded->steps) : NULL;
        guest = host != NULL ? settle(self, self->guest, guest, &host->steps) : NULL;
    }
    if (!is_free(guest) || guest->declared == NULL) {
        return LW_OK;
    }
    lw_link draft = {.order = lw_canonical_order(self, host, guest)};
    draft.spots[self->host->side] = host;
    draft.spots[self->guest->side] = guest;
    if (!lw_joins_partners(self, &draft)) {
        return LW_OK;
    }
    lw_status status = lw_find_differences(self, &draft);
    bool is_worth_it = status == LW_OK && is_worth_linking(self, &draft, may_doubt);
    lw_list_free(&draft.differences);
    if (!is_worth_it) {
        return status;
    }
    LW_TRY(lw_add_link(self, host, guest, draft.order, LW_PAIRED_BY_STRUCTURE, link));
    return lw_align(self, *link);
}

/* The guest's tensor that is linked with one of the host's, in the same layout. */
static const lw_tensor *counterpart_of(const lw_twins *self, const lw_tensor *tensor) {
    const lw_link *link = tensor != NULL ? lw_find_spot(self->host, tensor->key)->link : NULL;
    return link != NULL && link->order.rank == 0 && link->is_strict
               ? lw_guest_of(self, link)->declared
               : NULL;
}

static bool has_same_operands(const lw_twins *self, const lw_layer *host, const lw_layer *guest) {
    bool same = host->descriptor.kind == guest->descriptor.kind && guest->subgraph_count == 0 &&
                host->input_count == guest->input_count;
    for (size_t i = 0; same && i < host->input_count; i++) {
        const lw_tensor *own = host->inputs[i];
        if (own != NULL && lw_value_of(self, self->host, own)->weight == NULL) {
            same = guest->inputs[i] != NULL && counterpart_of(self, own) == guest->inputs[i];
        }
    }
    return same;
}

/* Leaves what differs only by rounding with the comparer. */
static bool are_equal(lw_twins *self, const lw_layer *host, const lw_layer *guest) {
    lw_comparer *comparer = &self->comparer;
    bool hosts_a = self->host->side == LW_SIDE_A;
    comparer->differences.count = 0;
    lw_compare_layers(comparer, hosts_a ? host : guest, hosts_a ? guest : host);
    bool equal = !comparer->failed;
    for (size_t i = 0; i < comparer->differences.count; i++) {
        equal =
            equal && lw_difference_in(&comparer->differences, i)->type == LW_DIFFERS_BY_ROUNDING;
    }
    return equal;
}

static lw_status try_layer(lw_twins *self, lw_spot *host, const lw_layer *layer, lw_link **link) {
    const lw_layer *own = host->declared->producer;
    size_t output = 0;
    while (own->outputs[output] != host->declared) {
        output++;
    }
    const lw_tensor *result = layer != NULL ? lw_layer_output(layer, output) : NULL;
    lw_spot *guest = result != NULL ? lw_find_spot(self->guest, result->key) : NULL;
    if (!is_free(guest) || !has_same_operands(self, own, layer) ||
        !lw_quantisation_equal(lw_tensor_quantisation(host->declared),
                               lw_tensor_quantisation(result)) ||
        !are_equal(self, own, layer)) {
        return LW_OK;
    }
    LW_TRY(lw_add_link(self, host, guest, (lw_axis_order){0}, LW_PAIRED_BY_STRUCTURE, link));
    LW_TRY(lw_align(self, *link));
    (*link)->is_aligned = (*link)->is_strict = true;
    (*link)->differences.count = 0;
    return lw_add_differences(self, *link, &self->comparer.differences);
}

/* Products with the same weights are meant to read the same, even where their values differ. */
static lw_status link_what_is_read(lw_twins *self, const lw_layer *own, const lw_layer *other) {
    if (!lw_multiplies(own->descriptor.kind) || other == NULL ||
        other->descriptor.kind != own->descriptor.kind) {
        return LW_OK;
    }
    lw_spot *host = lw_find_spot(self->host, own->inputs[0]->key);
    lw_spot *guest = lw_find_spot(self->guest, other->inputs[0]->key);
    lw_link *link = NULL;
    if (is_free(host) && is_free(guest) && host->value != NULL && guest->value != NULL &&
        host->recorded->producer != NULL && guest->recorded->producer != NULL &&
        lw_shape_equal(&host->value->shape, &guest->value->shape) && are_equal(self, own, other)) {
        LW_TRY(lw_add_link(self, host, guest, (lw_axis_order){0}, LW_PAIRED_BY_STRUCTURE, &link));
    }
    return link != NULL ? lw_align(self, link) : LW_OK;
}

lw_status lw_link_equal_layer(lw_twins *self, lw_spot *host, lw_link **link) {
    const lw_layer *layer = host->declared->producer;
    const lw_node *node = lw_value_of(self, self->host, host->declared)->node;
    if (layer == NULL || layer->subgraph_count > 0 || node == NULL) {
        return LW_OK;
    }
    const lw_tensor *source = NULL;
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_tensor *other = counterpart_of(self, layer->inputs[i]);
        bool is_less_used =
            other != NULL && (source == NULL || other->user_count < source->user_count);
        source = is_less_used ? other : source;
    }
    if (node->partner != NULL && node->layer == layer && node->has_large_weights) {
        LW_TRY(link_what_is_read(self, layer, node->partner->layer));
    }
    LW_TRY(node->partner != NULL ? try_layer(self, host, node->partner->layer, link) : LW_OK);
    for (size_t i = 0;
         source != NULL && *link == NULL && i < source->user_count && i < LW_MOST_USERS; i++) {
        LW_TRY(try_layer(self, host, source->users[i], link));
    }
    return LW_OK;
}
