/* Suspects that no input's elements reach. They work out sizes, or tables such as positions and
 * rotary angles: once when loading if the sizes are fixed, and otherwise in each run. */
#include "base/arrays.h"
#include "diff/changes/narrowing.h"

#include <string.h>

/* Whether a tensor follows from shapes, and its users take it as a field or make such a tensor. */
static bool is_only_a_size(const lw_twin *twin, const lw_tensor *tensor, int steps) {
    bool is = tensor != NULL && steps > 0 && !lw_find_spot(twin, tensor->key)->is_data &&
              lw_dtype_is_integer(tensor->array.dtype);
    if (is && tensor->producer->descriptor.kind == LW_KIND_SHAPE) {
        return true;
    }
    for (size_t i = 0; is && i < tensor->user_count && i < LW_MOST_USERS; i++) {
        const lw_layer *user = tensor->users[i];
        bool is_operand = false;
        for (size_t k = 0; k < lw_layer_data_input_count(user); k++) {
            is_operand |= user->inputs[k] == tensor;
        }
        is = !is_operand || is_only_a_size(twin, lw_layer_output(user, 0), steps - 1);
    }
    return is;
}

void lw_acquit_sizes(const lw_narrowing *self) {
    lw_suspects *found = self->found;
    for (int side = 0; side < 2; side++) {
        for (size_t i = found->layers[side].count; i-- > 0;) {
            const lw_layer *layer = lw_layer_in(self, side, &found->layers[side], i);
            if (is_only_a_size(&self->twins->sides[side], layer->outputs[0], LW_MOST_FOLDED)) {
                lw_remove_id(&found->layers[side], i);
            }
        }
    }
    lw_node_difference *differences = found->differences.items;
    size_t kept = 0;
    for (size_t i = 0; i < found->differences.count; i++) {
        differences[kept] = differences[i];
        kept += differences[i].type != LW_DIFFERS_IN_CONNECTION ||
                strcmp(differences[i].worded.field, "shape") != 0;
    }
    found->differences.count = kept;
}

static const lw_spot *result_of(const lw_narrowing *self, int side, const lw_layer *layer) {
    const lw_tensor *result = layer->output_count == 1 ? layer->outputs[0] : NULL;
    const lw_spot *spot =
        result != NULL ? lw_find_spot(&self->twins->sides[side], result->key) : NULL;
    return spot != NULL && !spot->is_data ? spot : NULL;
}

static lw_status have_equal_elements(const lw_twins *self, const lw_recorded_value *values[2],
                                     bool *equal) {
    lw_array arrays[2] = {{0}};
    lw_status status = lw_read_real(self, &self->sides[0], values[0], &arrays[0]);
    status = status == LW_OK ? lw_read_real(self, &self->sides[1], values[1], &arrays[1]) : status;
    if (status == LW_OK) {
        arrays[1].shape = arrays[0].shape;
        const lw_precision_limits *limits = lw_limits_of(lw_precision_of_runs(self));
        lw_limit limit = {.spread = lw_dtype_is_float(arrays[0].dtype) ? limits->own : 0};
        lw_measure measure = lw_measure_arrays(&arrays[0], &arrays[1], limit);
        *equal = lw_measure_passes(&measure);
    }
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

/* Whether the other side's stretch has a table with the same recorded elements. */
static lw_status has_equal(const lw_narrowing *self, int side, const lw_spot *spot, bool *has) {
    const lw_list *others = &self->stretch.layers[!side];
    *has = false;
    for (size_t i = 0; spot->value != NULL && !*has && i < others->count; i++) {
        const lw_spot *other = result_of(self, !side, lw_layer_in(self, !side, others, i));
        const lw_recorded_value *values[2];
        values[side] = spot->value;
        values[!side] = other != NULL ? other->value : NULL;
        if (values[!side] != NULL && values[0]->dtype == values[1]->dtype &&
            lw_dtype_is_numeric(values[0]->dtype) &&
            lw_shape_count(&values[0]->shape) == lw_shape_count(&values[1]->shape) &&
            lw_are_alike(self->twins, &values[0]->statistics, &values[1]->statistics)) {
            LW_TRY(have_equal_elements(self->twins, values, has));
        }
    }
    return LW_OK;
}

static bool serves_only(const lw_list *stretch, const lw_tensor *tensor, const lw_list *cleared) {
    bool only = true;
    for (size_t i = 0; i < tensor->user_count; i++) {
        size_t id = tensor->users[i]->id;
        only = only && (!lw_has_id(stretch, id) || lw_has_id(cleared, id));
    }
    return only;
}

/* Lists the layers that give such a table, and those that serve only them. */
static lw_status list_cleared(const lw_narrowing *self, int side, lw_list *cleared) {
    const lw_list *all = &self->stretch.layers[side];
    for (size_t i = all->count - 1; i-- > 0;) {
        const lw_layer *layer = lw_layer_in(self, side, all, i);
        const lw_spot *spot = result_of(self, side, layer);
        bool is_cleared = spot != NULL && serves_only(all, layer->outputs[0], cleared);
        LW_TRY(spot != NULL && !is_cleared ? has_equal(self, side, spot, &is_cleared) : LW_OK);
        if (is_cleared) {
            LW_TRY(lw_list_push(cleared, &layer->id, sizeof layer->id, self->twins->error));
            lw_sort_ids(cleared->items, cleared->count);
        }
    }
    return LW_OK;
}

static void acquit(lw_suspects *found, int side, const lw_list *cleared) {
    for (size_t i = found->layers[side].count; i-- > 0;) {
        if (lw_has_id(cleared, lw_id_in(&found->layers[side], i))) {
            lw_remove_id(&found->layers[side], i);
        }
    }
    lw_node_difference *differences = found->differences.items;
    size_t kept = 0;
    for (size_t i = 0; i < found->differences.count; i++) {
        const lw_layer *layer = differences[i].layers[side];
        differences[kept] = differences[i];
        kept += layer == NULL || !lw_has_id(cleared, layer->id);
    }
    found->differences.count = kept;
}

lw_status lw_acquit_equal_tables(const lw_narrowing *self) {
    const lw_list *layers = self->stretch.layers;
    /* What the inputs hide, equal values cannot acquit. */
    bool is_possible = !self->link->is_hidden && layers[0].count > 0 && layers[1].count > 0 &&
                       layers[0].count + layers[1].count <= LW_SEARCH_WINDOW;
    for (int side = 0; is_possible && side < 2; side++) {
        lw_list cleared = {0};
        lw_status status = list_cleared(self, side, &cleared);
        acquit(self->found, side, &cleared);
        lw_list_free(&cleared);
        LW_TRY(status);
    }
    return LW_OK;
}

/* Of the other side's extras that have a node's form, how the nearest differs in a table that was
 * worked out. Without a count if there is none, or one has the same weights. */
static lw_node_difference find_other_table(const lw_narrowing *self, const lw_node *node) {
    lw_comparer *comparer = &self->twins->comparer;
    const lw_list *others = &self->found->extras[LW_SIDE_B];
    lw_node_difference nearest = {0};
    for (size_t i = 0; i < others->count && i < LW_LONGEST_STRETCH; i++) {
        const lw_node *other = ((const lw_node **)others->items)[i];
        if (other->likeness[LW_ALIKE_IN_FORM] != node->likeness[LW_ALIKE_IN_FORM]) {
            continue;
        }
        comparer->differences.count = 0;
        lw_compare_nodes(comparer, node, other);
        const lw_node_difference *found = NULL;
        for (size_t k = 0; k < comparer->differences.count; k++) {
            const lw_node_difference *next = lw_difference_in(&comparer->differences, k);
            found = next->type == LW_DIFFERS_IN_WEIGHT ? next : found;
        }
        if (found == NULL || (found->makers[0] == NULL && found->makers[1] == NULL)) {
            return (lw_node_difference){0};
        }
        bool is_nearer = nearest.gap.count == 0 || found->gap.max_error < nearest.gap.max_error;
        nearest = is_nearer ? *found : nearest;
    }
    return nearest;
}

/* Queries and keys are rotated alike, so with another table neither's layers find partners. */
static lw_status compare_tables(const lw_narrowing *self) {
    lw_suspects *found = self->found;
    const lw_list *extras = &found->extras[LW_SIDE_A];
    bool is_open = !self->twins->is_quantised && found->differences.count == 0;
    for (size_t i = 0; is_open && i < extras->count && i < LW_LONGEST_STRETCH; i++) {
        const lw_node *node = ((const lw_node **)extras->items)[i];
        lw_node_difference difference = find_other_table(self, node);
        if (difference.gap.count > 1) {
            return lw_list_push(&found->differences, &difference, sizeof difference,
                                self->twins->error);
        }
    }
    return LW_OK;
}

/* The maker then stands for the layers of other modules that lead up to it. */
static void acquit_before(const lw_narrowing *self, int side, const lw_layer *maker) {
    lw_list *layers = &self->found->layers[side];
    for (size_t i = layers->count; i-- > 0;) {
        const lw_layer *layer = lw_layer_in(self, side, layers, i);
        if (layer->id < maker->id && result_of(self, side, layer) != NULL &&
            strcmp(lw_layer_origin(layer)->module, lw_layer_origin(maker)->module) != 0) {
            lw_remove_id(layers, i);
        }
    }
}

/* A table that another module works out, such as the angles of a rotary embedding, is that module's
 * result. The layer that reads it is only where a difference in it shows. */
static lw_status suspect_makers(const lw_narrowing *self) {
    lw_suspects *found = self->found;
    for (size_t i = 0; i < found->differences.count; i++) {
        lw_node_difference *difference = (lw_node_difference *)found->differences.items + i;
        for (int side = 0; side < 2 && difference->type == LW_DIFFERS_IN_WEIGHT; side++) {
            const lw_layer *maker = difference->makers[side];
            const char *module = maker != NULL ? lw_layer_origin(maker)->module : "";
            if (module[0] != '\0' &&
                strcmp(module, lw_layer_origin(difference->layers[side])->module) != 0) {
                acquit_before(self, side, maker);
                difference->worded.values[side] = lw_layer_label(maker);
                LW_TRY(lw_list_push(&found->layers[side], &maker->id, sizeof(size_t),
                                    self->twins->error));
                lw_sort_unique_ids(&found->layers[side]);
            }
        }
    }
    return LW_OK;
}

lw_status lw_suspect_tables(const lw_narrowing *self) {
    LW_TRY(compare_tables(self));
    return suspect_makers(self);
}
