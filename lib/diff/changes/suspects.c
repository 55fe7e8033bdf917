/* Narrowing a stretch that differs down to the layers that make it so. The canonical form acquits
 * the nodes that agree with their partners, and the comparer then any two layers that are equal. */
#include "base/arrays.h"
#include "diff/changes/changes.h"

#include <stdlib.h>
#include <string.h>

typedef struct narrowing {
    lw_twins *twins;
    const lw_link *link;
    lw_stretch stretch;
    lw_suspects *found;
} narrowing;

static const lw_layer *layer_in(const narrowing *self, int side, const lw_list *ids, size_t index) {
    return lw_network_layer(self->twins->outlines[side].network, lw_id_in(ids, index));
}

static int compare_ids(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

static bool has_layer(const lw_list *ids, const lw_layer *layer) {
    return layer != NULL && ids->count > 0 &&
           bsearch(&layer->id, ids->items, ids->count, sizeof(size_t), compare_ids) != NULL;
}

/* Adds what sets a node apart to what was found, and tells whether anything does. */
static lw_status examine_node(narrowing *self, int side, const lw_node *node, bool is_new,
                              bool *is_suspect) {
    lw_twins *twins = self->twins;
    if (twins->is_quantised && lw_is_implied_clamp(node, &self->link->spots[!side]->steps)) {
        return LW_OK;
    }
    if (node->partner == NULL || !has_layer(&self->stretch.layers[!side], node->partner->layer)) {
        *is_suspect = true;
        return is_new ? lw_list_push(&self->found->extras[side], &node, sizeof node, twins->error)
                      : LW_OK;
    }
    const lw_list *all = &twins->node_differences[(side == 0 ? node : node->partner)->index];
    for (size_t i = 0; i < all->count; i++) {
        const lw_node_difference *difference = lw_difference_in(all, i);
        *is_suspect |= lw_counts(twins, difference);
        if (lw_counts(twins, difference) && is_new && side == 0) {
            LW_TRY(lw_list_push(&self->found->differences, difference, sizeof *difference,
                                twins->error));
        }
    }
    return LW_OK;
}

/* A layer goes with the node that it is folded into. One that the canonical form took into a later
 * node, as it does a pad or a weight's layers, goes with its users. */
static lw_status examine_layer(narrowing *self, int side, const lw_layer *layer, bool *is_suspect) {
    const lw_tensor *result = layer->outputs[0];
    const lw_node *node =
        result != NULL ? self->twins->outlines[side].values[result->id].node : NULL;
    if (node == NULL || !node->is_live) {
        const lw_list *later = &self->found->layers[side];
        bool only_rounds =
            lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION;
        for (size_t i = 0; result != NULL && !only_rounds && i < later->count * result->user_count;
             i++) {
            *is_suspect |=
                layer_in(self, side, later, i % later->count) == result->users[i / later->count];
        }
        return LW_OK;
    }
    if (node->last != NULL && layer->id > node->last->id) {
        return LW_OK; /* It has vanished. */
    }
    for (; node != NULL && has_layer(&self->stretch.layers[side], node->layer);
         node = lw_node_source(node)) {
        LW_TRY(examine_node(self, side, node, node->layer == layer, is_suspect));
        /* A fused activation is a node of its own. */
        if (lw_node_source(node) == NULL || lw_node_source(node)->layer != node->layer) {
            break;
        }
    }
    return LW_OK;
}

static lw_status acquit_by_nodes(narrowing *self) {
    for (int side = 0; side < 2; side++) {
        const lw_list *all = &self->stretch.layers[side];
        lw_list *kept = &self->found->layers[side];
        for (size_t i = all->count; i-- > 0;) {
            const lw_layer *layer = layer_in(self, side, all, i);
            bool is_suspect = false;
            LW_TRY(examine_layer(self, side, layer, &is_suspect));
            LW_TRY(is_suspect ? lw_list_push(kept, &layer->id, sizeof(size_t), self->twins->error)
                              : LW_OK);
        }
        lw_sort_ids(kept->items, kept->count);
    }
    return LW_OK;
}

static const lw_link *link_of(const narrowing *self, int side, const lw_tensor *tensor) {
    const lw_link *link =
        tensor != NULL ? lw_find_spot(&self->twins->sides[side], tensor->key)->link : NULL;
    return link != NULL && !link->is_dropped ? link : NULL;
}

static bool are_other_links(const narrowing *self, const lw_layer *a, const lw_layer *b,
                            size_t index) {
    const lw_link *own = link_of(self, 0, lw_layer_input(a, index));
    const lw_link *other = link_of(self, 1, lw_layer_input(b, index));
    return own != NULL && other != NULL && own != other;
}

/* Says so if two layers read different links. Tensors are called as a calls them. */
static void say_connections(const narrowing *self, const lw_layer *a, const lw_layer *b) {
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
static bool are_equal(const narrowing *self, const lw_layer *a, const lw_layer *b) {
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

static void remove_id(lw_list *ids, size_t index) {
    size_t *items = ids->items;
    memmove(items + index, items + index + 1, (--ids->count - index) * sizeof *items);
}

static void cancel_equal_layers(const narrowing *self) {
    lw_list *layers = self->found->layers;
    for (size_t i = layers[0].count; i-- > 0 && layers[0].count <= LW_LONGEST_STRETCH;) {
        const lw_layer *a = layer_in(self, 0, &layers[0], i);
        for (size_t j = layers[1].count; j-- > 0 && layers[1].count <= LW_LONGEST_STRETCH;) {
            const lw_layer *b = layer_in(self, 1, &layers[1], j);
            if (a->descriptor.kind == b->descriptor.kind && are_equal(self, a, b)) {
                remove_id(&layers[0], i);
                remove_id(&layers[1], j);
                break;
            }
        }
    }
}

/* Where the same kinds are left on both sides, the files' own fields and weights say it best. */
static lw_status restate_literally(const narrowing *self) {
    lw_suspects *found = self->found;
    lw_comparer *comparer = &self->twins->comparer;
    size_t count = found->layers[0].count;
    bool line_up = count == found->layers[1].count && !self->twins->is_quantised;
    lw_list literal = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; line_up && i < count; i++) {
        const lw_layer *a = layer_in(self, 0, &found->layers[0], i);
        const lw_layer *b = layer_in(self, 1, &found->layers[1], i);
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
    line_up =
        line_up && (found->differences.count == 0 || literal.count <= found->differences.count);
    lw_list_free(line_up ? &found->differences : &literal);
    if (line_up) {
        found->differences = literal;
        found->extras[0].count = found->extras[1].count = 0;
    }
    return status;
}

static bool has_kind(const narrowing *self, const lw_list layers[2], lw_kind kind) {
    bool has = false;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < layers[side].count; i++) {
            has |= layer_in(self, side, &layers[side], i)->descriptor.kind == kind;
        }
    }
    return has;
}

/* The canonical form carries a permute past layers that do not mind it. This goes back to it, and
 * leaves the stretch as it is if there is none. */
static lw_status find_turn(narrowing *self, const lw_link *link) {
    for (int step = 0;
         step < LW_LONGEST_STRETCH && !has_kind(self, self->stretch.layers, LW_KIND_PERMUTE);
         step++) {
        const lw_link *turned = NULL;
        for (size_t i = 0; i < self->stretch.sources.count; i++) {
            const lw_link *source = lw_link_in(&self->stretch.sources, i);
            turned = source->order.rank > 0 && (turned == NULL || source->place > turned->place)
                         ? source
                         : turned;
        }
        lw_stretch_free(&self->stretch);
        LW_TRY(lw_find_stretch(self->twins, turned != NULL ? turned : link, &self->stretch));
        if (turned == NULL) {
            break;
        }
    }
    return LW_OK;
}

static lw_status suspect_all(narrowing *self, size_t most) {
    for (int side = 0; side < 2; side++) {
        const lw_list *all = &self->stretch.layers[side];
        lw_list *kept = &self->found->layers[side];
        kept->count = 0;
        for (size_t i = all->count > most ? all->count - most : 0; i < all->count; i++) {
            LW_TRY(
                lw_list_push(kept, (size_t *)all->items + i, sizeof(size_t), self->twins->error));
        }
    }
    return LW_OK;
}

static void keep_extras_of_suspects(lw_suspects *found, int side) {
    const lw_node **extras = found->extras[side].items;
    size_t kept = 0;
    for (size_t i = 0; i < found->extras[side].count; i++) {
        if (has_layer(&found->layers[side], extras[i]->layer)) {
            extras[kept++] = extras[i];
        }
    }
    found->extras[side].count = kept;
}

/* NULL unless exactly one of a side's extras is a convolution or a product. */
static const lw_node *find_lone_product(const lw_list *extras) {
    const lw_node *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < extras->count; i++) {
        const lw_node *node = ((const lw_node **)extras->items)[i];
        if (lw_multiplies(node->descriptor.kind)) {
            found = node;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

/* Two that no neighbour has made partners are most likely the same. Leaves a field in which they
 * differ with the comparer, where fields come first. */
static void compare_lone_products(const narrowing *self) {
    lw_comparer *comparer = &self->twins->comparer;
    const lw_node *a = find_lone_product(&self->found->extras[0]);
    const lw_node *b = find_lone_product(&self->found->extras[1]);
    if (a != NULL && b != NULL) {
        lw_compare_nodes(comparer, a, b);
    }
    if (comparer->differences.count > 0 &&
        lw_difference_in(&comparer->differences, 0)->type != LW_DIFFERS_IN_FIELD) {
        comparer->differences.count = 0;
    }
}

/* Within a fused block, a weight that is partly another's is the likeliest cause. */
static lw_status look_into_packed(const narrowing *self) {
    lw_suspects *found = self->found;
    lw_comparer *comparer = &self->twins->comparer;
    keep_extras_of_suspects(found, 0);
    keep_extras_of_suspects(found, 1);
    comparer->differences.count = 0;
    lw_compare_packed(comparer, found->extras,
                      self->twins->precision == LW_FLOAT32 && !self->twins->is_quantised);
    if (comparer->differences.count == 0) {
        compare_lone_products(self);
    }
    const lw_node_difference *packed = comparer->differences.items;
    if (comparer->differences.count == 0) {
        return LW_OK;
    }
    for (int side = 0; side < 2; side++) {
        found->layers[side].count = found->extras[side].count = 0;
        LW_TRY(lw_list_push(&found->layers[side], &packed->layers[side]->id, sizeof(size_t),
                            self->twins->error));
    }
    found->differences.count = 0;
    return lw_list_push(&found->differences, packed, sizeof *packed, self->twins->error);
}

static bool handles_data(const narrowing *self, int side, const lw_layer *layer) {
    return layer->outputs[0] == NULL ||
           lw_find_spot(&self->twins->sides[side], layer->outputs[0]->key)->is_data;
}

/* Layers that work out a shape or a weight are no clue where the other side has only the result. */
static void drop_folded_constants(const narrowing *self, int side) {
    bool has_such = false;
    for (size_t i = 0; i < self->stretch.layers[!side].count; i++) {
        has_such |=
            !handles_data(self, !side, layer_in(self, !side, &self->stretch.layers[!side], i));
    }
    lw_list *layers = &self->found->layers[side];
    for (size_t i = layers->count; !has_such && i-- > 0;) {
        if (!handles_data(self, side, layer_in(self, side, layers, i))) {
            remove_id(layers, i);
        }
    }
}

static bool differs_only_in_order(const lw_suspects *found) {
    bool only = found->extras[0].count + found->extras[1].count == 0;
    for (size_t i = 0; i < found->differences.count; i++) {
        only = only && lw_difference_in(&found->differences, i)->type == LW_DIFFERS_IN_AXIS_ORDER;
    }
    return only;
}

static size_t count_suspects(const narrowing *self) {
    return self->found->layers[0].count + self->found->layers[1].count;
}

/* If some are among the suspects, they explain another order of axes. */
static void keep_only_permutes(const narrowing *self) {
    lw_list *layers = self->found->layers;
    if (!has_kind(self, layers, LW_KIND_PERMUTE)) {
        return;
    }
    self->found->differences.count = 0;
    for (int side = 0; side < 2; side++) {
        for (size_t i = layers[side].count; i-- > 0;) {
            if (layer_in(self, side, &layers[side], i)->descriptor.kind != LW_KIND_PERMUTE) {
                remove_id(&layers[side], i);
            }
        }
    }
}

static void acquit_by_layers(const narrowing *self) {
    drop_folded_constants(self, 0);
    drop_folded_constants(self, 1);
    cancel_equal_layers(self);
}

/* A product or many layers that only one side has may have been left out by a wrong connection. So
 * the layer that reads them is named too, as it is if nothing else is left. */
static lw_status suspect_reader(narrowing *self) {
    lw_list *layers = self->found->layers;
    int side = layers[0].count == 0;
    bool is_left_out = layers[side].count == 0 || layers[side].count > LW_MOST_FOLDED;
    for (size_t i = 0; i < layers[side].count; i++) {
        is_left_out |= lw_multiplies(layer_in(self, side, &layers[side], i)->descriptor.kind);
    }
    return layers[!side].count == 0 && is_left_out
               ? suspect_all(self, layers[side].count == 0 ? 1 : LW_MOST_FOLDED)
               : LW_OK;
}

/* NULL if no permute leads to the tensor through layers that only move elements. */
static const lw_layer *find_permute_before(const lw_tensor *tensor) {
    for (int step = 0; step < LW_LONGEST_STRETCH && tensor != NULL && tensor->producer != NULL;
         step++) {
        const lw_layer *layer = tensor->producer;
        lw_family family = lw_kind_describe(layer->descriptor.kind)->family;
        if (layer->descriptor.kind == LW_KIND_PERMUTE) {
            return layer;
        }
        tensor = family == LW_FAMILY_SHAPE || family == LW_FAMILY_MOVEMENT
                     ? lw_layer_input(layer, 0)
                     : NULL;
    }
    return NULL;
}

/* Slices of a tensor that one side has transposed change places, as if wrongly connected. */
static lw_status suspect_permute_before(const narrowing *self) {
    lw_suspects *found = self->found;
    const lw_layer *permutes[2] = {0};
    for (int side = 0; side < 2 && found->crossed[0] != NULL && !self->twins->layouts_differ;
         side++) {
        permutes[side] = find_permute_before(found->crossed[side]->spots[side]->declared);
    }
    int side = permutes[0] == NULL;
    return permutes[side] != NULL && permutes[!side] == NULL
               ? lw_list_push(&found->layers[side], &permutes[side]->id, sizeof(size_t),
                              self->twins->error)
               : LW_OK;
}

static lw_status narrow(narrowing *self, const lw_link *link) {
    lw_suspects *found = self->found;
    LW_TRY(lw_find_stretch(self->twins, link, &self->stretch));
    if (!self->twins->has_models) {
        return suspect_all(self, SIZE_MAX);
    }
    LW_TRY(acquit_by_nodes(self));
    acquit_by_layers(self);
    if (differs_only_in_order(found) || count_suspects(self) == 0) {
        LW_TRY(self->stretch.has_lone_source ? LW_OK : find_turn(self, link));
        LW_TRY(suspect_all(self, SIZE_MAX));
        acquit_by_layers(self);
        keep_only_permutes(self);
    }
    LW_TRY(look_into_packed(self));
    LW_TRY(suspect_reader(self));
    LW_TRY(restate_literally(self));
    return suspect_permute_before(self);
}

lw_status lw_find_suspects(lw_twins *self, const lw_link *link, lw_suspects *suspects) {
    narrowing search = {.twins = self, .link = link, .found = suspects};
    *suspects = (lw_suspects){0};
    lw_status status = narrow(&search, link);
    lw_stretch_free(&search.stretch);
    return status == LW_OK && self->comparer.failed ? LW_NO_MEMORY(self->error) : status;
}

void lw_suspects_free(lw_suspects *suspects) {
    for (int side = 0; side < 2; side++) {
        lw_list_free(&suspects->layers[side]);
        lw_list_free(&suspects->extras[side]);
    }
    lw_list_free(&suspects->differences);
    lw_text_free(&suspects->connections);
}
