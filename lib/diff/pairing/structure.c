/* Links that the two models show, without any values. */
#include "diff/pairing/twins.h"

#include <math.h>

enum {
    MOST_USERS = 16, /* Of one tensor, that are tried for an equal layer. */
};

lw_node *lw_node_of(const lw_twins *self, const lw_twin *twin, const lw_spot *spot) {
    const lw_outline *outline = &self->outlines[twin->side];
    return spot->declared != NULL && lw_is_node_result(outline, spot->declared)
               ? outline->values[spot->declared->id].node
               : NULL;
}

static const lw_operand *value_of(const lw_twins *self, const lw_twin *twin,
                                  const lw_tensor *tensor) {
    return &self->outlines[twin->side].values[tensor->id];
}

lw_axis_order lw_canonical_order(const lw_twins *self, const lw_spot *host, const lw_spot *guest) {
    return lw_order_then(lw_order_inverse(value_of(self, self->guest, guest->declared)->order),
                         value_of(self, self->host, host->declared)->order);
}

static lw_status add_differences(lw_twins *self, lw_list *to, const lw_list *from) {
    for (size_t i = 0; i < from->count; i++) {
        LW_TRY(lw_list_push(to, (lw_node_difference *)from->items + i, sizeof(lw_node_difference),
                            self->error));
    }
    return LW_OK;
}

static bool has_operand(const lw_twins *self, const lw_node *user, const lw_node *in_a) {
    const lw_link *link = self->sides[0].node_links[in_a->index];
    for (size_t i = 0; i < user->operand_count; i++) {
        const lw_node *node = user->operands[i].node;
        if (node != NULL && self->sides[1].node_links[node->index] == link &&
            (link != NULL || node == in_a->partner)) {
            return true;
        }
    }
    return false;
}

static size_t count_sources(const lw_node *node) {
    size_t count = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        count += node->operands[i].node != NULL;
    }
    return count;
}

/* Whether one of two partners works on codes, in a way that the canonical form does not restate. */
static bool is_unknown_quantised_form(const lw_node *node) {
    const lw_node *partner = node->partner;
    return node->role == LW_NODE_LAYER && node->descriptor.kind != partner->descriptor.kind &&
           (lw_roundings_in(node->layer) > 0 || lw_roundings_in(partner->layer) > 0);
}

/* Follows a node of side a and its partner back to links. `budget` bounds the nodes met. */
static lw_status walk_back(lw_twins *self, const lw_node *node, lw_link *link, int *budget) {
    bool is_given = node->role == LW_NODE_INPUT && node->graph->owner == NULL;
    link->is_aligned &= node->partner != NULL && !is_given && --*budget > 0 &&
                        count_sources(node) == count_sources(node->partner) &&
                        !is_unknown_quantised_form(node);
    if (link->is_aligned) {
        LW_TRY(add_differences(self, &link->differences, &self->node_differences[node->index]));
    }
    for (size_t i = 0; link->is_aligned && i < node->operand_count; i++) {
        const lw_node *source = node->operands[i].node;
        if (source != NULL) {
            link->is_aligned = has_operand(self, node->partner, source);
            bool is_linked = self->sides[0].node_links[source->index] != NULL;
            *budget += source->role != LW_NODE_LAYER;
            LW_TRY(is_linked ? LW_OK : walk_back(self, source, link, budget));
        }
    }
    return LW_OK;
}

/* The range of its codes may do what a ReLU or a clip does. */
static bool is_implied_clamp(const lw_node *node, const lw_steps *steps) {
    const lw_activation_descriptor *activation =
        node != NULL && node->partner == NULL ? lw_as_activation(&node->descriptor) : NULL;
    if (activation == NULL || steps->scale == 0 || node->input_count != 1) {
        return false;
    }
    bool is_clip = activation->function == LW_ACTIVATION_CLIP;
    return (is_clip || activation->function == LW_ACTIVATION_RELU) &&
           steps->lowest >= (is_clip ? activation->alpha : 0) - 1.5 * steps->scale &&
           steps->highest <= (is_clip ? activation->beta : INFINITY) + steps->scale;
}

/* Sets `is_aligned` and `differences`, and tells whether the two are the results of partners. */
static lw_status examine(lw_twins *self, lw_link *link, bool *are_partners) {
    const lw_node *nodes[2];
    size_t outputs[2];
    for (lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        const lw_node *node = lw_node_of(self, twin, link->spots[twin->side]);
        bool is_implied =
            self->is_quantised && is_implied_clamp(node, &link->spots[!twin->side]->steps);
        nodes[twin->side] = is_implied ? lw_node_source(node) : node;
        outputs[twin->side] =
            node != NULL ? value_of(self, twin, link->spots[twin->side]->declared)->output : 0;
    }
    *are_partners =
        nodes[0] != NULL && nodes[1] != NULL && nodes[0]->partner == nodes[1] &&
        outputs[0] == outputs[1] &&
        link->spots[0]->declared->array.shape.rank == link->spots[1]->declared->array.shape.rank;
    if (*are_partners) {
        const lw_spot *host = lw_host_of(self, link);
        lw_axis_order canonical = lw_canonical_order(self, host, lw_guest_of(self, link));
        lw_axis_order between = lw_order_then(lw_order_inverse(canonical), link->order);
        *are_partners =
            between.rank == 0 || (between.rank == host->declared->array.shape.rank &&
                                  lw_moves_no_element(between, &host->declared->array.shape));
    }
    link->is_aligned = *are_partners;
    if (!*are_partners || nodes[0]->role == LW_NODE_INPUT) {
        return LW_OK;
    }
    const lw_link *earlier = self->sides[0].node_links[nodes[0]->index];
    if (earlier != NULL && earlier == self->sides[1].node_links[nodes[1]->index] &&
        (earlier->is_aligned ||
         earlier->spots[0]->recorded->producer != link->spots[0]->recorded->producer)) {
        return LW_OK;
    }
    int budget = 256;
    return walk_back(self, nodes[0], link, &budget);
}

static void mark_nodes(lw_twins *self, lw_link *link) {
    link->is_strict = true;
    for (lw_twin *twin = self->sides; twin < self->sides + 2; twin++) {
        size_t index = lw_node_of(self, twin, link->spots[twin->side])->index;
        twin->node_links[index] = twin->node_links[index] != NULL ? twin->node_links[index] : link;
    }
}

lw_status lw_align(lw_twins *self, lw_link *link) {
    bool are_partners = false;
    LW_TRY(self->has_models ? examine(self, link, &are_partners) : LW_OK);
    if (are_partners && link->spots[0]->link == link) {
        mark_nodes(self, link);
    }
    return LW_OK;
}

static bool is_free(const lw_spot *spot) {
    return spot != NULL && spot->link == NULL && !spot->is_barred;
}

static bool has_unknown_steps(const lw_spot *spot) {
    const lw_layer *layer = spot->declared->producer;
    return lw_dtype_is_integer(spot->recorded->dtype) && !spot->steps.holds_codes &&
           layer != NULL &&
           lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION;
}

/* Quantised values are compared once they are rounded: at the last tensor that the run has for the
 * node, and past a clamp that the other side's codes stand in for. */
static lw_spot *settle(const lw_twins *self, const lw_twin *twin, lw_spot *spot,
                       const lw_steps *other) {
    const lw_node *node = lw_node_of(self, twin, spot);
    lw_spot *settled = NULL;
    for (; spot != NULL && (lw_node_of(self, twin, spot) == node ||
                            is_implied_clamp(lw_node_of(self, twin, spot), other));
         spot = spot->next) {
        settled = is_free(spot) && spot->value != NULL && !has_unknown_steps(spot) ? spot : settled;
    }
    return settled;
}

static lw_spot *find_partner(const lw_twins *self, const lw_spot *host) {
    const lw_node *node = lw_node_of(self, self->host, host);
    const lw_node *partner = node != NULL ? node->partner : NULL;
    if (partner == NULL || self->host->node_links[node->index] != NULL) {
        bool is_further_result = partner != NULL && node->role == LW_NODE_LAYER &&
                                 host->declared->producer == node->last;
        if (!is_further_result) {
            return NULL;
        }
    }
    size_t output = value_of(self, self->host, host->declared)->output;
    const lw_tensor *tensor = partner->role == LW_NODE_INPUT ? partner->tensor
                              : partner->last != NULL ? lw_layer_output(partner->last, output)
                                                      : NULL;
    return tensor != NULL ? lw_find_spot(self->guest, tensor->key) : NULL;
}

/* Where the graphs do not line up, partners may be so by chance. */
static bool is_plausible(const lw_twins *self, const lw_link *link) {
    const lw_node *node = lw_node_of(self, self->host, lw_host_of(self, link));
    const lw_recorded_value *values[] = {link->spots[0]->value, link->spots[1]->value};
    bool fits = values[0] == NULL || values[1] == NULL ||
                lw_shape_count(&values[0]->shape) == lw_shape_count(&values[1]->shape);
    return node->partner == NULL || lw_multiplies(node->descriptor.kind) ||
           (fits && node->likeness[LW_ALIKE_IN_FORM] == node->partner->likeness[LW_ALIKE_IN_FORM]);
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
    bool are_partners = false;
    lw_status status = examine(self, &draft, &are_partners);
    /* Shapes may be spelt in many ways, so only their use is judged. Where the guest's node has
     * taken in more layers, one of those may have the host's values. */
    const lw_node *partner = lw_node_of(self, self->guest, guest);
    bool may_be_late =
        !may_doubt && !self->is_quantised && partner != NULL && partner->layer != partner->last;
    bool is_sound =
        draft.is_aligned && (draft.differences.count == 0 || (host->is_data && !may_be_late));
    lw_list_free(&draft.differences);
    if (status != LW_OK || !are_partners ||
        !(is_sound || (may_doubt && host->is_data && is_plausible(self, &draft)))) {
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
        if (own != NULL && value_of(self, self->host, own)->weight == NULL) {
            same = guest->inputs[i] != NULL && counterpart_of(self, own) == guest->inputs[i];
        }
    }
    return same;
}

static lw_status try_layer(lw_twins *self, lw_spot *host, const lw_layer *layer, lw_link **link) {
    const lw_layer *layers[2];
    layers[self->host->side] = host->declared->producer;
    layers[self->guest->side] = layer;
    size_t output = 0;
    while (host->declared->producer->outputs[output] != host->declared) {
        output++;
    }
    const lw_tensor *result = layer != NULL ? lw_layer_output(layer, output) : NULL;
    lw_spot *guest = result != NULL ? lw_find_spot(self->guest, result->key) : NULL;
    if (!is_free(guest) || !has_same_operands(self, host->declared->producer, layer) ||
        !lw_quantisation_equal(lw_tensor_quantisation(host->declared),
                               lw_tensor_quantisation(result))) {
        return LW_OK;
    }
    lw_comparer *comparer = &self->comparer;
    comparer->differences.count = 0;
    lw_compare_layers(comparer, layers[0], layers[1]);
    for (size_t i = 0; i < comparer->differences.count; i++) {
        if (((lw_node_difference *)comparer->differences.items)[i].type != LW_DIFFERS_BY_ROUNDING) {
            return LW_OK;
        }
    }
    LW_TRY(comparer->failed ? LW_NO_MEMORY(self->error) : LW_OK);
    LW_TRY(lw_add_link(self, host, guest, (lw_axis_order){0}, LW_PAIRED_BY_STRUCTURE, link));
    LW_TRY(lw_align(self, *link));
    (*link)->is_aligned = (*link)->is_strict = true;
    (*link)->differences.count = 0;
    return add_differences(self, &(*link)->differences, &comparer->differences);
}

lw_status lw_link_equal_layer(lw_twins *self, lw_spot *host, lw_link **link) {
    const lw_layer *layer = host->declared->producer;
    const lw_node *node = value_of(self, self->host, host->declared)->node;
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
    LW_TRY(node->partner != NULL ? try_layer(self, host, node->partner->layer, link) : LW_OK);
    for (size_t i = 0; source != NULL && *link == NULL && i < source->user_count && i < MOST_USERS;
         i++) {
        LW_TRY(try_layer(self, host, source->users[i], link));
    }
    return LW_OK;
}
