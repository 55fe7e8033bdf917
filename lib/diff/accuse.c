/* Recording a culprit. One layer that is wrong in many samples or iterations is one culprit. */
#include "diff/inquiry.h"

#include <string.h>

static lw_status describe_layers(lw_inquiry *self, const lw_accusation *accusation, lw_text *text,
                                 lw_culprit *culprit) {
    lw_diff_storage *storage = self->storage;
    const lw_recording *recording = accusation->party->recording;
    lw_blamed_layer *layers =
        lw_arena_alloc(&storage->arena, accusation->layer_count, sizeof *layers);
    if (layers == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < accusation->layer_count; i++) {
        const lw_recorded_layer *layer = &recording->layers[accusation->layers[i]];
        LW_TRY(lw_recording_describe_layer(recording, layer, text, self->error));
        layers[i] = (lw_blamed_layer){
            .name = lw_diff_string(storage, layer->name),
            .kind = lw_diff_string(storage, layer->kind),
            .title = lw_diff_string(storage, layer->title),
            .source_op = lw_diff_string(storage, layer->source_op),
            .descriptor = lw_diff_string(storage, lw_text_string(text)),
        };
    }
    culprit->layers = layers;
    culprit->layer_count = accusation->layer_count;
    return LW_OK;
}

static bool is_same(const lw_case *known, const lw_accusation *accusation, size_t layer_id) {
    const lw_culprit *culprit = &known->culprit;
    if (culprit->layer_count == 0 || accusation->layer_count == 0) {
        return culprit->layer_count == accusation->layer_count;
    }
    /* A single side's fault and the other's make one culprit, but not with a finding of another
     * sort. */
    return (culprit->side == LW_SIDE_UNKNOWN) == (accusation->culprit.side == LW_SIDE_UNKNOWN) &&
           strcmp(culprit->layers[culprit->layer_count - 1].name,
                  accusation->party->recording->layers[layer_id].name) == 0;
}

lw_status lw_accuse(lw_inquiry *inquiry, const lw_accusation *accusation) {
    lw_diff_storage *storage = inquiry->storage;
    const lw_party *party = accusation->party;
    size_t pair = party->pair_of[accusation->value - lw_recording_value(party->recording, 0)];
    if (pair > 0) {
        lw_comparison_of(inquiry, lw_pair_at(inquiry, pair - 1))->outcome = LW_OUTCOME_WRONG;
    }
    inquiry->sample_has_culprit = true;
    size_t layer_id =
        accusation->layer_count > 0 ? accusation->layers[accusation->layer_count - 1] : 0;
    for (size_t i = storage->cases.count; i-- > 0;) {
        lw_case *known = &((lw_case *)storage->cases.items)[i];
        if (is_same(known, accusation, layer_id)) {
            bool same_side = known->culprit.side == accusation->culprit.side;
            known->culprit.side = same_side ? known->culprit.side : LW_SIDE_BOTH;
            known->culprit.occurrences += same_side;
            known->last_sample = inquiry->sample;
            lw_diff_add_name(storage, &known->culprit.tensors, accusation->value->tensor);
            return LW_OK;
        }
    }
    lw_case opened = {accusation->culprit, layer_id, inquiry->sample, accusation->growth};
    lw_culprit *culprit = &opened.culprit;
    culprit->sample = inquiry->sample;
    culprit->iteration = lw_diff_string(storage, accusation->value->iteration);
    culprit->occurrences = 1;
    culprit->detail = culprit->detail != NULL ? lw_diff_string(storage, culprit->detail) : NULL;
    lw_diff_add_name(storage, &culprit->tensors, accusation->value->tensor);
    lw_text text = {0};
    lw_status status = describe_layers(inquiry, accusation, &text, culprit);
    lw_text_free(&text);
    LW_TRY(status);
    return lw_list_push(&storage->cases, &opened, sizeof opened, inquiry->error);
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
