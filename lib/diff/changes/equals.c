/* Holding suspect layers against each other as their files have them. */
#include "diff/changes/narrowing.h"

#include <string.h>

static const lw_link *link_of(const lw_narrowing *self, int side, const lw_tensor *tensor) {
    const lw_link *link =
        tensor != NULL ? lw_find_spot(&self->twins->sides[side], tensor->key)->link : NULL;
    return link != NULL && !link->is_dropped ? link : NULL;
}

static bool are_other_links(const lw_narrowing *self, const lw_layer *a, const lw_layer *b,
                            size_t index) {
    const lw_link *own = link_of(self, 0, lw_layer_input(a, index));
    const lw_link *other = link_of(self, 1, lw_layer_input(b, index));
    return own != NULL && other != NULL && own != other;
}

/* Says so if two layers read different links. Tensors are called as a calls them. */
static void say_connections(const lw_narrowing *self, const lw_layer *a, const lw_layer *b) {
    lw_suspects *found = self->found;
    for (size_t i = 0; i < a->input_count; i++) {
        if (!are_other_links(self, a, b, i)) {
            continue;
        }
        const lw_link *links[] = {link_of(self, 0, a->inputs[i]), link_of(self, 1, b->inputs[i])};
        if (found->crossed[0] == NULL) {
            memcpy(found->crossed, links, sizeof links);
        }
        for (size_t moved = 0; moved < b->input_count; moved++) {
            if (link_of(self, 1, b->inputs[moved]) == links[0] &&
                are_other_links(self, a, b, moved)) {
                lw_text_format(&found->connections, "Input %zu of a is input %zu of b. ", i, moved);
                return;
            }
        }
        lw_text_format(&found->connections, "Input %zu is \"%.60s\" in a and \"%.60s\" in b. ", i,
                       a->inputs[i]->name, links[1]->spots[LW_SIDE_A]->declared->name);
    }
}

/* Leaves their differences with the comparer. */
static bool are_equal(const lw_narrowing *self, const lw_layer *a, const lw_layer *b) {
    lw_comparer *comparer = &self->twins->comparer;
    comparer->differences.count = 0;
    lw_compare_layers(comparer, a, b);
    bool equal = a->subgraph_count == 0;
    for (size_t i = 0; i < self->found->differences.count; i++) {
        const lw_node_difference *known = lw_difference_in(&self->found->differences, i);
        equal = equal && !(known->type == LW_DIFFERS_IN_CONNECTION && known->layers[0] == a);
    }
    for (size_t i = 0; i < a->input_count; i++) {
        equal = equal && !are_other_links(self, a, b, i);
    }
    for (size_t i = 0; i < comparer->differences.count; i++) {
        equal = equal && !lw_counts(self->twins, lw_difference_in(&comparer->differences, i));
    }
    return equal;
}

void lw_cancel_equal_layers(const lw_narrowing *self) {
    lw_list *layers = self->found->layers;
    for (size_t i = layers[0].count; i-- > 0 && layers[0].count <= LW_LONGEST_STRETCH;) {
        const lw_layer *a = lw_layer_in(self, 0, &layers[0], i);
        for (size_t j = layers[1].count; j-- > 0 && layers[1].count <= LW_LONGEST_STRETCH;) {
            const lw_layer *b = lw_layer_in(self, 1, &layers[1], j);
            if (a->descriptor.kind == b->descriptor.kind && are_equal(self, a, b)) {
                lw_remove_id(&layers[0], i);
                lw_remove_id(&layers[1], j);
                break;
            }
        }
    }
}

lw_status lw_restate_literally(const lw_narrowing *self) {
    lw_suspects *found = self->found;
    lw_comparer *comparer = &self->twins->comparer;
    size_t count = found->layers[0].count;
    bool line_up = count == found->layers[1].count;
    lw_list literal = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; line_up && i < count; i++) {
        const lw_layer *a = lw_layer_in(self, 0, &found->layers[0], i);
        const lw_layer *b = lw_layer_in(self, 1, &found->layers[1], i);
        if (self->twins->is_quantised && !lw_passes_codes_on(a)) {
            line_up = false; /* Its numbers are meant to differ. */
            break;
        }
        line_up = a->descriptor.kind == b->descriptor.kind && !are_equal(self, a, b);
        say_connections(self, a, b);
        for (size_t j = 0; status == LW_OK && j < comparer->differences.count; j++) {
            const lw_node_difference *difference = lw_difference_in(&comparer->differences, j);
            line_up = line_up &&
                      (found->differences.count == 0 ||
                       (difference->type != LW_DIFFERS_IN_FORM && !self->twins->layouts_differ));
            status =
                lw_counts(self->twins, difference)
                    ? lw_list_push(&literal, difference, sizeof *difference, self->twins->error)
                    : LW_OK;
        }
    }
    bool says_something = literal.count > 0 || found->connections.length > 0;
    line_up = line_up && (says_something || !self->twins->is_quantised) &&
              (found->differences.count == 0 || literal.count <= found->differences.count);
    lw_list_free(line_up ? &found->differences : &literal);
    if (line_up) {
        found->differences = literal;
        found->extras[0].count = found->extras[1].count = 0;
    }
    return status;
}

static bool handles_data(const lw_narrowing *self, int side, const lw_layer *layer) {
    return layer->outputs[0] == NULL ||
           lw_find_spot(&self->twins->sides[side], layer->outputs[0]->key)->is_data;
}

void lw_drop_folded_constants(const lw_narrowing *self, int side) {
    bool has_such = false;
    for (size_t i = 0; i < self->stretch.layers[!side].count; i++) {
        has_such |=
            !handles_data(self, !side, lw_layer_in(self, !side, &self->stretch.layers[!side], i));
    }
    lw_list *layers = &self->found->layers[side];
    for (size_t i = layers->count; !has_such && i-- > 0;) {
        if (!handles_data(self, side, lw_layer_in(self, side, layers, i))) {
            lw_remove_id(layers, i);
        }
    }
}
