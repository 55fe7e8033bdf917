/* Whether both twins reach a link through nodes that are partners in the canonical form. */
#include "diff/pairing/twins.h"

#include <math.h>

lw_node *lw_node_of(const lw_twins *self, const lw_twin *twin, const lw_spot *spot) {
    const lw_outline *outline = &self->outlines[twin->side];
    return spot->declared != NULL && lw_is_node_result(outline, spot->declared)
               ? outline->values[spot->declared->id].node
               : NULL;
}

const lw_operand *lw_value_of(const lw_twins *self, const lw_twin *twin, const lw_tensor *tensor) {
    return &self->outlines[twin->side].values[tensor->id];
}

lw_axis_order lw_canonical_order(const lw_twins *self, const lw_spot *host, const lw_spot *guest) {
    return lw_order_then(lw_order_inverse(lw_value_of(self, self->guest, guest->declared)->order),
                         lw_value_of(self, self->host, host->declared)->order);
}

lw_status lw_add_differences(lw_twins *self, lw_link *link, const lw_list *from) {
    for (size_t i = 0; i < from->count; i++) {
        LW_TRY(lw_list_push(&link->differences, lw_difference_in(from, i),
                            sizeof(lw_node_difference), self->error));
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

/* Follows a node of side a and its partner back to links. `met` counts the layers on the way. */
static lw_status walk_back(lw_twins *self, const lw_node *node, lw_link *link, int *met) {
    bool is_given = node->role == LW_NODE_INPUT && node->graph->owner == NULL;
    *met += node->role == LW_NODE_LAYER;
    link->is_aligned = node->partner != NULL && !is_given && *met <= LW_LONGEST_STRETCH &&
                       count_sources(node) == count_sources(node->partner) &&
                       !is_unknown_quantised_form(node);
    if (link->is_aligned) {
        LW_TRY(lw_add_differences(self, link, &self->node_differences[node->index]));
    }
    for (size_t i = 0; link->is_aligned && i < node->operand_count; i++) {
        const lw_node *source = node->operands[i].node;
        link->is_aligned = source == NULL || has_operand(self, node->partner, source);
        if (link->is_aligned && source != NULL &&
            self->sides[0].node_links[source->index] == NULL) {
            LW_TRY(walk_back(self, source, link, met));
        }
    }
    return LW_OK;
}

bool lw_is_implied_clamp(const lw_node *node, const lw_steps *steps) {
    const lw_activation_descriptor *activation =
        node != NULL && node->partner == NULL ? lw_as_activation(&node->descriptor) : NULL;
    if (activation == NULL || steps->scale == 0 || node->input_count != 1) {
        return false;
    }
    bool is_clip = activation->function == LW_ACTIVATION_CLIP;
    double slack = lw_few_steps * steps->scale;
    return (is_clip || activation->function == LW_ACTIVATION_RELU) &&
           steps->lowest >= (is_clip ? activation->alpha : 0) - slack &&
           steps->highest <= (is_clip ? activation->beta : INFINITY) + slack;
}

/* The node behind one side of a link, past a clamp that the other side's codes stand in for. */
static const lw_node *node_behind(const lw_twins *self, const lw_link *link, lw_side side) {
    const lw_node *node = lw_node_of(self, &self->sides[side], link->spots[side]);
    bool is_implied = self->is_quantised && lw_is_implied_clamp(node, &link->spots[!side]->steps);
    return is_implied ? lw_node_source(node) : node;
}

static size_t output_of(const lw_twins *self, const lw_link *link, lw_side side) {
    return lw_value_of(self, &self->sides[side], link->spots[side]->declared)->output;
}

bool lw_joins_partners(const lw_twins *self, const lw_link *link) {
    const lw_node *node = node_behind(self, link, LW_SIDE_A);
    if (node == NULL || node->partner == NULL ||
        node->partner != node_behind(self, link, LW_SIDE_B) ||
        output_of(self, link, LW_SIDE_A) != output_of(self, link, LW_SIDE_B)) {
        return false;
    }
    const lw_spot *host = lw_host_of(self, link);
    const lw_spot *guest = lw_guest_of(self, link);
    const lw_shape *shape = &host->declared->array.shape;
    lw_axis_order between =
        lw_order_then(lw_order_inverse(lw_canonical_order(self, host, guest)), link->order);
    return shape->rank == guest->declared->array.shape.rank && lw_moves_no_element(between, shape);
}

lw_status lw_find_differences(lw_twins *self, lw_link *link) {
    const lw_node *node = node_behind(self, link, LW_SIDE_A);
    const lw_link *earlier = self->sides[LW_SIDE_A].node_links[node->index];
    /* A cast or a permute leads from an earlier link of the same result, which has them. */
    bool is_repeat = earlier != NULL &&
                     earlier == self->sides[LW_SIDE_B].node_links[node->partner->index] &&
                     output_of(self, earlier, LW_SIDE_A) == output_of(self, link, LW_SIDE_A);
    int met = 0;
    link->is_aligned = true;
    return is_repeat || node->role == LW_NODE_INPUT ? LW_OK : walk_back(self, node, link, &met);
}

lw_status lw_align(lw_twins *self, lw_link *link) {
    if (!self->has_models || !lw_joins_partners(self, link)) {
        return LW_OK;
    }
    LW_TRY(lw_find_differences(self, link));
    for (lw_twin *twin = self->sides; twin < self->sides + 2 && link->spots[0]->link == link;
         twin++) {
        lw_link **known = &twin->node_links[lw_node_of(self, twin, link->spots[twin->side])->index];
        *known = *known != NULL ? *known : link;
        link->is_strict = true;
    }
    return LW_OK;
}
