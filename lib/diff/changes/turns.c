/* Finding the permute behind another order of axes, which may show only several layers later. */
#include "diff/changes/narrowing.h"

static bool has_kind(const lw_narrowing *self, const lw_list layers[2], lw_kind kind) {
    bool has = false;
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < layers[side].count; i++) {
            has |= lw_layer_in(self, side, &layers[side], i)->descriptor.kind == kind;
        }
    }
    return has;
}

lw_status lw_find_turn(lw_narrowing *self, const lw_link *link) {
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

void lw_keep_only_permutes(const lw_narrowing *self) {
    lw_list *layers = self->found->layers;
    if (!has_kind(self, layers, LW_KIND_PERMUTE)) {
        return;
    }
    self->found->differences.count = 0;
    for (int side = 0; side < 2; side++) {
        for (size_t i = layers[side].count; i-- > 0;) {
            if (lw_layer_in(self, side, &layers[side], i)->descriptor.kind != LW_KIND_PERMUTE) {
                lw_remove_id(&layers[side], i);
            }
        }
    }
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
        bool only_moves = family == LW_FAMILY_SHAPE || family == LW_FAMILY_MOVEMENT ||
                          layer->descriptor.kind == LW_KIND_QUANTISE ||
                          layer->descriptor.kind == LW_KIND_DEQUANTISE;
        tensor = only_moves ? lw_layer_input(layer, 0) : NULL;
    }
    return NULL;
}

lw_status lw_suspect_permute_before(const lw_narrowing *self) {
    lw_suspects *found = self->found;
    const lw_layer *permutes[2] = {0};
    for (int side = 0; side < 2 && found->crossed[0] != NULL && !self->twins->layouts_differ;
         side++) {
        permutes[side] = find_permute_before(found->crossed[side]->spots[side]->declared);
    }
    int side = permutes[0] == NULL;
    if (permutes[side] == NULL || permutes[!side] != NULL) {
        return LW_OK;
    }
    /* The layers after the first reader only pass the slices on. */
    found->layers[0].count = found->layers[1].count = 1;
    return lw_list_push(&found->layers[side], &permutes[side]->id, sizeof(size_t),
                        self->twins->error);
}
