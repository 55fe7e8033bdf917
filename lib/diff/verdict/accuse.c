/* Recording a culprit. One layer that is wrong in many samples or iterations is one culprit. */
#include "base/arrays.h"
#include "diff/inquiry.h"

#include <string.h>

static lw_status describe_layers(lw_inquiry *self, const lw_party *party, const size_t *ids,
                                 size_t count, lw_blamed_layer *layers) {
    lw_diff_storage *storage = self->storage;
    lw_text text = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < count; i++) {
        const lw_recorded_layer *layer = &party->recording->layers[ids[i]];
        status = lw_recording_describe_layer(party->recording, layer, &text, self->error);
        layers[i] = lw_diff_blamed(storage, layer, lw_text_string(&text), LW_SIDE_UNKNOWN);
    }
    lw_text_free(&text);
    return status;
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
    lw_case opened = {accusation->culprit, layer_id, accusation->growth,
                      .is_added = lw_sample_is_added(self)};
    lw_culprit *culprit = &opened.culprit;
    culprit->sample = self->sample;
    culprit->iteration = lw_diff_string(storage, accusation->value->iteration);
    culprit->occurrences = 1;
    culprit->effect = NAN;
    culprit->detail = culprit->detail != NULL ? lw_diff_string(storage, culprit->detail) : NULL;
    lw_diff_add_name(storage, &culprit->tensors, accusation->value->tensor);
    lw_blamed_layer *layers =
        lw_arena_alloc(&storage->arena, accusation->layer_count, sizeof *layers);
    culprit->layers = layers;
    culprit->layer_count = accusation->layer_count;
    LW_TRY(layers != NULL ? describe_layers(self, accusation->party, accusation->layers,
                                            accusation->layer_count, layers)
                          : LW_NO_MEMORY(self->error));
    size_t *place = lw_arena_copy(&self->arena, &storage->cases.count, 1, sizeof *place);
    LW_TRY(place != NULL ? lw_map_put(&self->case_places, key, place, self->error)
                         : LW_NO_MEMORY(self->error));
    return lw_list_push(&storage->cases, &opened, sizeof opened, self->error);
}

lw_status lw_accuse(lw_inquiry *inquiry, const lw_accusation *accusation) {
    const lw_party *party = accusation->party;
    const lw_recorded_value *value = accusation->value;
    /* An output is compared as the untouched run gave it, whichever of its values is wrong. */
    value =
        lw_recording_find_final(party->recording, value->sample, value->tensor, value->iteration);
    size_t pair = party->pair_of[value - lw_recording_value(party->recording, 0)];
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
    if (place == NULL) {
        return open_case(inquiry, accusation, layer_id, key);
    }
    lw_culprit *known = &((lw_case *)inquiry->storage->cases.items)[*place].culprit;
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

/* Layers that have the same names and titles on both sides are listed once. */
static size_t merge_namesakes(lw_blamed_layer *layers, const size_t counts[2]) {
    bool are_namesakes = counts[0] == counts[1];
    for (size_t i = 0; are_namesakes && i < counts[0]; i++) {
        are_namesakes = strcmp(layers[i].name, layers[counts[0] + i].name) == 0 &&
                        strcmp(layers[i].kind, layers[counts[0] + i].kind) == 0;
    }
    for (size_t i = 0; !are_namesakes && i < counts[0] + counts[1]; i++) {
        layers[i].side = i < counts[0] ? LW_SIDE_A : LW_SIDE_B;
    }
    return are_namesakes ? counts[0] : counts[0] + counts[1];
}

lw_status lw_accuse_both(lw_inquiry *inquiry, lw_model_finding *finding) {
    lw_diff_storage *storage = inquiry->storage;
    lw_list *ids = finding->layers;
    lw_sort_unique_ids(&ids[0]);
    lw_sort_unique_ids(&ids[1]);
    lw_blamed_layer *layers =
        lw_arena_alloc(&storage->arena, ids[0].count + ids[1].count, sizeof *layers);
    const char **names = lw_arena_alloc(&storage->arena, finding->tensors.count, sizeof *names);
    LW_TRY(layers != NULL && names != NULL ? LW_OK : LW_NO_MEMORY(inquiry->error));
    LW_TRY(describe_layers(inquiry, &inquiry->parties[0], ids[0].items, ids[0].count, layers));
    LW_TRY(describe_layers(inquiry, &inquiry->parties[1], ids[1].items, ids[1].count,
                           layers + ids[0].count));
    size_t name_count = 0;
    for (size_t i = 0; i < finding->tensors.count; i++) {
        const char *name = ((const char **)finding->tensors.items)[i];
        if (name_count == 0 || strcmp(name, names[name_count - 1]) != 0) {
            names[name_count++] = lw_diff_string(storage, name);
        }
    }
    lw_case opened = {
        .culprit = {.side = LW_SIDE_UNKNOWN,
                    .cause = finding->has_models ? LW_CAUSE_MODELS_DIFFER
                                                 : lw_measure_cause(&finding->measure),
                    .layers = layers,
                    .layer_count = merge_namesakes(layers, (size_t[]){ids[0].count, ids[1].count}),
                    .tensors = {names, name_count},
                    .sample = inquiry->sample,
                    .iteration = "",
                    .occurrences = 1,
                    .effect = NAN,
                    .measure = finding->measure,
                    .detail = finding->detail.length > 0
                                  ? lw_diff_string(storage, lw_text_string(&finding->detail))
                                  : NULL},
        .layer_id = finding->layer_id,
        .growth = finding->is_hidden ? -1 : 0,
        .is_added = lw_sample_is_added(inquiry),
    };
    return lw_list_push(&storage->cases, &opened, sizeof opened, inquiry->error);
}
