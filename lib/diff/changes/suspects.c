/* Narrowing a stretch that differs down to the layers that make it so. The canonical form acquits
 * the nodes that agree with their partners, and the comparer then any two layers that are equal. */
#include "base/arrays.h"
#include "diff/changes/narrowing.h"

#include <stdlib.h>
#include <string.h>

const lw_layer *lw_layer_in(const lw_narrowing *self, int side, const lw_list *ids, size_t index) {
    return lw_network_layer(self->twins->outlines[side].network, lw_id_in(ids, index));
}

static bool has_layer(const lw_list *ids, const lw_layer *layer) {
    return layer != NULL && lw_has_id(ids, layer->id);
}

/* Adds what sets a node apart to what was found, and tells whether anything does. */
static lw_status examine_node(lw_narrowing *self, int side, const lw_node *node, bool is_new,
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
        bool counts = !lw_is_rounding(twins, all, difference);
        *is_suspect |= counts;
        if (counts && is_new && side == 0) {
            LW_TRY(lw_list_push(&self->found->differences, difference, sizeof *difference,
                                twins->error));
        }
    }
    return LW_OK;
}

/* Between quantised twins, rounding that the canonical form has passed over is no difference. */
static bool only_recodes(const lw_narrowing *self, int side, const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    bool recodes = kind == LW_KIND_QUANTISE || kind == LW_KIND_DEQUANTISE ||
                   kind == LW_KIND_FAKE_QUANTISE || kind == LW_KIND_DYNAMIC_QUANTISE ||
                   kind == LW_KIND_CAST;
    if (!self->twins->is_quantised || !recodes) {
        return false;
    }
    const lw_node *node = self->twins->outlines[side].values[layer->outputs[0]->id].node;
    return node == NULL || node->layer != layer;
}

/* A layer goes with the node that it is folded into. One that the canonical form took into a later
 * node, as it does a pad or a weight's layers, goes with its users. */
static lw_status examine_layer(lw_narrowing *self, int side, const lw_layer *layer,
                               bool *is_suspect) {
    const lw_tensor *result = layer->outputs[0];
    const lw_node *node =
        result != NULL ? self->twins->outlines[side].values[result->id].node : NULL;
    if (result != NULL && only_recodes(self, side, layer)) {
        return LW_OK;
    }
    if (node == NULL || !node->is_live) {
        const lw_list *later = &self->found->layers[side];
        bool only_rounds =
            lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION;
        for (size_t i = 0; result != NULL && !only_rounds && i < later->count * result->user_count;
             i++) {
            *is_suspect |=
                lw_layer_in(self, side, later, i % later->count) == result->users[i / later->count];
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

static lw_status acquit_by_nodes(lw_narrowing *self) {
    for (int side = 0; side < 2; side++) {
        const lw_list *all = &self->stretch.layers[side];
        lw_list *kept = &self->found->layers[side];
        for (size_t i = all->count; i-- > 0;) {
            const lw_layer *layer = lw_layer_in(self, side, all, i);
            bool is_suspect = false;
            LW_TRY(examine_layer(self, side, layer, &is_suspect));
            LW_TRY(is_suspect ? lw_list_push(kept, &layer->id, sizeof(size_t), self->twins->error)
                              : LW_OK);
        }
        lw_sort_ids(kept->items, kept->count);
    }
    return LW_OK;
}

void lw_remove_id(lw_list *ids, size_t index) {
    size_t *items = ids->items;
    memmove(items + index, items + index + 1, (--ids->count - index) * sizeof *items);
}

/* Exporters store equal weights once, and copy them for each further layer. */
static bool copies_weight(const lw_narrowing *self, int side, size_t id) {
    const lw_recording *run = self->twins->sides[side].party->recording;
    const lw_recorded_layer *layer = &run->layers[id];
    return lw_recorded_kind(layer) == LW_KIND_COPY && layer->input_count == 1 &&
           run->tensors[layer->inputs[0]].is_constant;
}

static lw_status suspect_all(lw_narrowing *self, size_t most) {
    for (int side = 0; side < 2; side++) {
        const lw_list *all = &self->stretch.layers[side];
        lw_list *kept = &self->found->layers[side];
        kept->count = 0;
        for (size_t i = all->count; i-- > 0 && kept->count < most;) {
            const lw_layer *layer =
                self->twins->has_models ? lw_layer_in(self, side, all, i) : NULL;
            bool is_plain = layer != NULL ? only_recodes(self, side, layer)
                                          : copies_weight(self, side, lw_id_in(all, i));
            LW_TRY(is_plain ? LW_OK
                            : lw_list_push(kept, (size_t *)all->items + i, sizeof(size_t),
                                           self->twins->error));
        }
        lw_sort_ids(kept->items, kept->count);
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
static void compare_lone_products(const lw_narrowing *self) {
    lw_comparer *comparer = &self->twins->comparer;
    const lw_node *a = find_lone_product(&self->found->extras[0]);
    const lw_node *b = find_lone_product(&self->found->extras[1]);
    if (a != NULL && b != NULL) {
        lw_compare_nodes(comparer, a, b);
    }
    /* Other rows or another factor may only tell that a file has those in layers of their own. */
    const lw_node_difference *first = comparer->differences.items;
    if (comparer->differences.count > 0 &&
        (first->type != LW_DIFFERS_IN_FIELD || strcmp(first->worded.field, "rows") == 0 ||
         (strcmp(first->worded.field, "alpha") == 0 &&
          self->found->extras[0].count + self->found->extras[1].count > 2))) {
        comparer->differences.count = 0;
    }
}

/* Within a fused block, a weight that is partly another's is the likeliest cause. */
static lw_status look_into_packed(const lw_narrowing *self) {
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

static bool differs_only_in_order(const lw_suspects *found) {
    bool only = found->extras[0].count + found->extras[1].count == 0;
    for (size_t i = 0; i < found->differences.count; i++) {
        only = only && lw_difference_in(&found->differences, i)->type == LW_DIFFERS_IN_AXIS_ORDER;
    }
    return only;
}

static size_t count_suspects(const lw_narrowing *self) {
    return self->found->layers[0].count + self->found->layers[1].count;
}

static void acquit_by_layers(const lw_narrowing *self) {
    lw_drop_folded_constants(self, 0);
    lw_drop_folded_constants(self, 1);
    lw_cancel_equal_layers(self);
}

static bool has_product(const lw_narrowing *self, int side) {
    const lw_list *layers = &self->found->layers[side];
    bool has = false;
    for (size_t i = 0; i < layers->count; i++) {
        has |= lw_multiplies(lw_layer_in(self, side, layers, i)->descriptor.kind);
    }
    return has;
}

/* A product or many layers that only one side has may have been left out by a wrong connection. So
 * the last layers are named, which read them; and the very last, if nothing else is left. */
static lw_status suspect_reader(lw_narrowing *self) {
    const lw_list *layers = self->found->layers;
    int longer = layers[1].count > layers[0].count;
    bool is_long = layers[longer].count > LW_MOST_FOLDED;
    bool lacks_product = has_product(self, longer) && !has_product(self, !longer);
    if (layers[longer].count == 0) {
        return suspect_all(self, 1);
    }
    if (is_long && (lacks_product || layers[!longer].count == 0)) {
        return suspect_all(self, LW_MOST_FOLDED);
    }
    const lw_list *all = &self->stretch.layers[!longer];
    for (size_t i = all->count; lacks_product && layers[!longer].count == 0 && i-- > 0;) {
        const lw_layer *reader = lw_layer_in(self, !longer, all, i);
        LW_TRY(only_recodes(self, !longer, reader)
                   ? LW_OK
                   : lw_list_push(&self->found->layers[!longer], &reader->id, sizeof reader->id,
                                  self->twins->error));
    }
    return LW_OK;
}

static lw_status narrow(lw_narrowing *self, const lw_link *link) {
    lw_suspects *found = self->found;
    LW_TRY(lw_find_stretch(self->twins, link, &self->stretch));
    if (!self->twins->has_models) {
        return suspect_all(self, SIZE_MAX);
    }
    LW_TRY(acquit_by_nodes(self));
    acquit_by_layers(self);
    if (differs_only_in_order(found) || count_suspects(self) == 0) {
        LW_TRY(self->stretch.has_lone_source ? LW_OK : lw_find_turn(self, link));
        LW_TRY(suspect_all(self, SIZE_MAX));
        acquit_by_layers(self);
        lw_keep_only_permutes(self);
    }
    if (!link->measure.shapes_differ && has_product(self, 0) && has_product(self, 1)) {
        lw_acquit_sizes(self);
    }
    LW_TRY(lw_acquit_equal_tables(self));
    LW_TRY(look_into_packed(self));
    LW_TRY(suspect_reader(self));
    LW_TRY(lw_restate_literally(self));
    LW_TRY(lw_suspect_permute_before(self));
    return lw_suspect_tables(self);
}

lw_status lw_find_suspects(lw_twins *self, const lw_link *link, lw_suspects *suspects) {
    lw_narrowing search = {.twins = self, .link = link, .found = suspects};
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
