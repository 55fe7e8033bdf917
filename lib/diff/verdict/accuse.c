/* Recording a culprit. One layer that is wrong in many samples or iterations is one culprit. */
#include "diff/inquiry.h"

#include <string.h>

static lw_status describe_layers(lw_inquiry *self, const lw_accusation *accusation, lw_text *text,
                                 lw_culprit *culprit) {
    lw_diff_storage *storage = self->storage;
    size_t count = accusation->layer_count + accusation->twin_layer_count;
    lw_blamed_layer *layers = lw_arena_alloc(&storage->arena, count, sizeof *layers);
    if (layers == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < count; i++) {
        bool is_own = i < accusation->layer_count;
        const lw_party *party = is_own ? accusation->party : &self->parties[LW_SIDE_B];
        const lw_recording *recording = party->recording;
        size_t id =
            is_own ? accusation->layers[i] : accusation->twin_layers[i - accusation->layer_count];
        const lw_recorded_layer *layer = &recording->layers[id];
        LW_TRY(lw_recording_describe_layer(recording, layer, text, self->error));
        layers[i] = (lw_blamed_layer){
            .name = lw_diff_string(storage, layer->name),
            .kind = lw_diff_string(storage, layer->kind),
            .title = lw_diff_string(storage, layer->title),
            .source_op = lw_diff_string(storage, layer->source_op),
            .descriptor = lw_diff_string(storage, lw_text_string(text)),
            .side =
                accusation->twin_value != NULL ? (lw_side)(party - self->parties) : LW_SIDE_UNKNOWN,
        };
    }
    culprit->layers = layers;
    culprit->layer_count = count;
    return LW_OK;
}

/* What makes two accusations one culprit. One side's fault and the other's at the same layer do,
 * but not with a finding of another sort. Drift has no layer of its own. */
static const char *key_of(lw_inquiry *self, const lw_accusation *accusation, size_t layer_id) {
    bool by_tensor = accusation->layer_count == 0 || accusation->culprit.cause == LW_CAUSE_DRIFT;
    return lw_arena_format(&self->arena, "%d %d %s", accusation->culprit.side == LW_SIDE_UNKNOWN,
                           by_tensor,
                           by_tensor ? accusation->value->tensor
                                     : accusation->party->recording->layers[layer_id].name);
}

static lw_status open_case(lw_inquiry *self, const lw_accusation *accusation, size_t layer_id,
                           const char *key) {
    lw_diff_storage *storage = self->storage;
    lw_case opened = {accusation->culprit, layer_id, accusation->growth};
    lw_culprit *culprit = &opened.culprit;
    culprit->sample = self->sample;
    culprit->iteration = lw_diff_string(storage, accusation->value->iteration);
    culprit->occurrences = 1;
    culprit->detail = culprit->detail != NULL ? lw_diff_string(storage, culprit->detail) : NULL;
    lw_diff_add_name(storage, &culprit->tensors, accusation->value->tensor);
    if (accusation->twin_value != NULL) {
        lw_diff_add_name(storage, &culprit->tensors, accusation->twin_value->tensor);
    }
    lw_text text = {0};
    lw_status status = describe_layers(self, accusation, &text, culprit);
    lw_text_free(&text);
    LW_TRY(status);
    size_t *place = lw_arena_copy(&self->arena, &storage->cases.count, 1, sizeof *place);
    LW_TRY(place != NULL ? lw_map_put(&self->case_places, key, place, self->error)
                         : LW_NO_MEMORY(self->error));
    return lw_list_push(&storage->cases, &opened, sizeof opened, self->error);
}

static bool names_layer(const lw_culprit *culprit, lw_side side, const char *name) {
    for (size_t i = 0; i < culprit->layer_count; i++) {
        if (culprit->layers[i].side == side && strcmp(culprit->layers[i].name, name) == 0) {
            return true;
        }
    }
    return false;
}

/* Between twins, one layer can feed several pairs, as a pad does that two convolutions share. */
static lw_culprit *find_overlap(const lw_inquiry *self, const lw_accusation *accusation) {
    lw_case *cases = self->storage->cases.items;
    for (size_t i = 0; accusation->twin_value != NULL && i < self->storage->cases.count; i++) {
        for (size_t j = 0; j < accusation->layer_count + accusation->twin_layer_count; j++) {
            lw_side side = j < accusation->layer_count ? LW_SIDE_A : LW_SIDE_B;
            size_t id = side == LW_SIDE_A ? accusation->layers[j]
                                          : accusation->twin_layers[j - accusation->layer_count];
            if (names_layer(&cases[i].culprit, side,
                            self->parties[side].recording->layers[id].name)) {
                return &cases[i].culprit;
            }
        }
    }
    return NULL;
}

lw_status lw_accuse(lw_inquiry *inquiry, const lw_accusation *accusation) {
    const lw_party *party = accusation->party;
    size_t pair = party->pair_of[accusation->value - lw_recording_value(party->recording, 0)];
    if (pair > 0) {
        lw_comparison_of(inquiry, lw_pair_at(inquiry, pair - 1))->outcome = LW_OUTCOME_WRONG;
    }
    inquiry->sample_has_culprit = true;
    const lw_recorded_layer *producer = lw_producer_of(party, accusation->value);
    for (const lw_recorded_layer *owner = producer != NULL ? producer->owner : NULL; owner != NULL;
         owner = owner->owner) {
        party->holds_culprit[owner->id] = true;
    }
    size_t layer_id =
        accusation->layer_count > 0 ? accusation->layers[accusation->layer_count - 1] : 0;
    const char *key = key_of(inquiry, accusation, layer_id);
    if (key == NULL) {
        return LW_NO_MEMORY(inquiry->error);
    }
    const size_t *place = lw_map_get(&inquiry->case_places, key);
    lw_culprit *known = place != NULL ? &((lw_case *)inquiry->storage->cases.items)[*place].culprit
                                      : find_overlap(inquiry, accusation);
    if (known == NULL) {
        return open_case(inquiry, accusation, layer_id, key);
    }
    bool same_side = known->side == accusation->culprit.side;
    known->side = same_side ? known->side : LW_SIDE_BOTH;
    known->occurrences += same_side;
    lw_diff_add_name(inquiry->storage, &known->tensors, accusation->value->tensor);
    return LW_OK;
}

lw_status lw_accuse_region(lw_inquiry *inquiry, lw_region *region, lw_accusation accusation) {
    lw_list layers = {0};
    lw_list ids = {0};
    lw_status status = lw_region_data_layers(region, &layers, inquiry->error);
    for (size_t i = 0; status == LW_OK && i < layers.count; i++) {
        status = lw_list_push(&ids, &((const lw_layer **)layers.items)[i]->id, sizeof(size_t),
                              inquiry->error);
    }
    if (status == LW_OK) {
        accusation.layers = ids.items;
        accusation.layer_count = ids.count;
        status = lw_accuse(inquiry, &accusation);
    }
    lw_list_free(&layers);
    lw_list_free(&ids);
    return status;
}
