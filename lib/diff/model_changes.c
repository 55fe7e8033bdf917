/* When each run is right by its own model, finds where the models part: side b's values are
 * replayed on side a's model, and the layers of a region that fails are compared field by field. */
#include "diff/probe.h"

#include <math.h>
#include <string.h>

/* How the layers of a region differ in the other model. */
typedef struct changes {
    lw_text text;
    lw_list layers;  /* Their ids. */
    bool is_rewired; /* The two may start from other tensors. */
    bool in_anchor;  /* In a convolution or a product. */
    bool has_stray;  /* See lw_is_stray() and lw_has_other_epsilon(). */
    bool is_gross;   /* A weight of several elements is off by over 2% of its largest. */
} changes;

static void forget(changes *found) {
    lw_text_free(&found->text);
    lw_list_free(&found->layers);
}

void lw_text_field_change(lw_text *text, const lw_descriptor *a, const lw_descriptor *b,
                          const lw_field *field) {
    if (!lw_field_equal(a, b, field)) {
        lw_text_format(text, "Field %s is ", field->name);
        lw_text_field(text, a, field);
        lw_text_append(text, " in a and ");
        lw_text_field(text, b, field);
        lw_text_append(text, " in b. ");
    }
}

static void compare_fields(const lw_layer *a, const lw_layer *b, lw_text *text) {
    const lw_kind_info *kind = lw_kind_describe(a->descriptor.kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        lw_text_field_change(text, &a->descriptor, &b->descriptor, &kind->fields[i]);
    }
}

static bool has_same_bytes(const lw_array *a, const lw_array *b) {
    return a->dtype == b->dtype && lw_dtype_is_numeric(a->dtype) &&
           lw_shape_equal(&a->shape, &b->shape) && memcmp(a->data, b->data, lw_array_bytes(a)) == 0;
}

static void compare_weights(const lw_layer *layer, size_t input, const lw_tensor *b,
                            changes *found) {
    const lw_tensor *a = layer->inputs[input];
    lw_text *text = &found->text;
    if (has_same_bytes(&a->array, &b->array)) {
        return;
    }
    /* A weight that was only stored in a narrower type is the same weight. */
    lw_limit limit = {0};
    if (a->array.dtype != b->array.dtype) {
        const lw_dtype_info *type = lw_dtype_describe(lw_coarser(a->array.dtype, b->array.dtype));
        limit = (lw_limit){.absolute = type->smallest, .relative = type->epsilon};
    }
    lw_measure measure = lw_measure_arrays(&a->array, &b->array, limit);
    found->is_gross |= lw_is_precision(a->array.dtype) && measure.count > 1 &&
                       measure.outside > 0 && measure.max_error > measure.peak / 50;
    found->has_stray |=
        lw_is_precision(a->array.dtype) &&
        lw_is_stray(measure.outside, measure.count, measure.max_error, measure.peak);
    if (measure.shapes_differ || measure.types_differ) {
        lw_text_format(text, "Weight \"%s\" has another shape or type in b. ", a->name);
    } else if (measure.outside > 0 && measure.count == 1) {
        lw_text_format(text, "Weight \"%s\" is %.7g in a and %.7g in b. ", a->name,
                       measure.expected, measure.actual);
    } else if (measure.outside > 0) {
        lw_text_format(text, "Weight \"%s\" differs in %zu of %zu elements, by up to %.3g. ",
                       a->name, measure.outside, measure.count, measure.max_error);
    }
}

static void compare_inputs(const lw_layer *a, const lw_layer *b, changes *found) {
    for (size_t i = 0; i < a->input_count || i < b->input_count; i++) {
        const lw_tensor *left = lw_layer_input(a, i);
        const lw_tensor *right = lw_layer_input(b, i);
        const char *left_name = left != NULL ? left->key : "";
        const char *right_name = right != NULL ? right->key : "";
        if (left != NULL && right != NULL && left->array.data != NULL &&
            right->array.data != NULL) {
            compare_weights(a, i, right, found);
        } else if (strcmp(left_name, right_name) != 0) {
            found->is_rewired = true;
            lw_text_format(&found->text, "Input %zu is \"%s\" in a and \"%s\" in b. ", i, left_name,
                           right_name);
        }
    }
}

static void compare_namesakes(const lw_layer *a, const lw_layer *b, changes *found) {
    size_t before = found->text.length;
    compare_fields(a, b, &found->text);
    size_t after_fields = found->text.length;
    compare_inputs(a, b, found);
    lw_family family = lw_kind_describe(a->descriptor.kind)->family;
    found->in_anchor |= found->text.length > before &&
                        (family == LW_FAMILY_CONVOLUTION || family == LW_FAMILY_MATRIX);
    /* An epsilon can be moved into a batch norm's variances. */
    bool has_both = after_fields > before && found->text.length > after_fields;
    found->has_stray |= !has_both && lw_has_other_epsilon(a, b);
}

/* Appends how the layer of the other model that computes the same tensor differs from this one. */
static void compare_layer(const lw_layer *layer, const lw_network *other, changes *found) {
    lw_text *text = &found->text;
    const lw_layer *counterpart = NULL;
    for (size_t i = 0; counterpart == NULL && i < layer->output_count; i++) {
        const lw_tensor *same = layer->outputs[i] != NULL
                                    ? lw_network_find_tensor(other, layer->outputs[i]->key)
                                    : NULL;
        counterpart = same != NULL ? same->producer : NULL;
    }
    found->is_rewired |=
        counterpart == NULL || counterpart->descriptor.kind != layer->descriptor.kind;
    if (counterpart == NULL) {
        lw_text_format(text, "Only a has layer \"%s\". ", layer->name);
    } else if (counterpart->descriptor.kind != layer->descriptor.kind) {
        lw_text_format(text, "Its kind is %s in a and %s in b. ",
                       lw_kind_name(layer->descriptor.kind),
                       lw_kind_name(counterpart->descriptor.kind));
    } else {
        compare_namesakes(layer, counterpart, found);
    }
}

static lw_status find_changes(lw_inquiry *self, const lw_list *layers, changes *found) {
    for (size_t i = 0; i < layers->count; i++) {
        const lw_layer *layer = ((const lw_layer **)layers->items)[i];
        size_t before = found->text.length;
        compare_layer(layer, self->parties[LW_SIDE_B].network, found);
        if (found->text.length > before) {
            LW_TRY(lw_list_push(&found->layers, &layer->id, sizeof layer->id, self->error));
        }
    }
    if (found->text.length > 0) {
        found->text.data[--found->text.length] = '\0';
    }
    return LW_OK;
}

static lw_status accuse_changes(lw_inquiry *self, const lw_pair *pair, lw_region *region,
                                const lw_measure *measure, const changes *found) {
    LW_TRY(lw_text_status(&found->text, self->error));
    lw_accusation accusation = {
        .party = &self->parties[LW_SIDE_A],
        .value = pair->values[LW_SIDE_A],
        .layers = found->layers.items,
        .layer_count = found->layers.count,
        .culprit = {.side = LW_SIDE_UNKNOWN, .cause = LW_CAUSE_MODELS_DIFFER, .measure = *measure},
    };
    if (found->layers.count > 0) {
        accusation.culprit.detail = found->text.data;
        return lw_accuse(self, &accusation);
    }
    /* If the change lies inside a sub-graph, its own layer has been named. */
    bool has_bodies =
        region->target->producer != NULL && region->target->producer->subgraph_count > 0;
    return has_bodies && accusation.party->holds_culprit[region->target->producer->id]
               ? LW_OK
               : lw_accuse_region(self, region, accusation);
}

static lw_status examine(lw_inquiry *self, lw_pair *pair) {
    const lw_recorded_value *value = pair->values[LW_SIDE_B];
    lw_replay replay;
    LW_TRY(lw_region_find(&self->cross->region, value, LW_FROM_NEAREST, self->error));
    if (self->cross->region.has_nonfinite && self->sample_has_culprit) {
        return LW_OK;
    }
    LW_TRY(lw_replay_region(self->cross, value, &replay, self->error));
    pair->unexplained |= replay.judgement == LW_REPLAY_IMPOSSIBLE && !self->cross->region.is_random;
    if (replay.judgement != LW_REPLAY_IMPOSSIBLE) {
        lw_mark_replayed(&self->parties[LW_SIDE_A], &self->cross->region);
        lw_comparison *comparison = lw_comparison_of(self, pair);
        comparison->own_error = fmax(comparison->own_error, replay.measure.relative_l2);
    }
    if (replay.judgement != LW_REPLAY_FAULT) {
        return LW_OK;
    }
    changes found = {0};
    lw_region *region = &self->cross->region;
    lw_status status = find_changes(self, &region->layers, &found);
    status = status == LW_OK ? accuse_changes(self, pair, region, &replay.measure, &found) : status;
    forget(&found);
    return status;
}

lw_status lw_blame_models(lw_inquiry *inquiry) {
    lw_replayer *a = NULL;
    lw_replayer *b = NULL;
    LW_TRY(lw_party_replayer(inquiry, LW_SIDE_A, &a));
    LW_TRY(lw_party_replayer(inquiry, LW_SIDE_B, &b));
    if (a != NULL && b != NULL && inquiry->cross == NULL) {
        LW_TRY(lw_replayer_new(a->region.network, b->region.recording, a->region.recording,
                               &inquiry->options, &inquiry->cross, inquiry->error));
    }
    for (size_t i = 0; i < inquiry->pairs.count; i++) {
        lw_pair *pair = lw_pair_at(inquiry, i);
        if (lw_comparison_of(inquiry, pair)->outcome != LW_OUTCOME_INHERITED) {
            continue;
        }
        pair->unexplained |= inquiry->cross == NULL;
        if (inquiry->cross != NULL) {
            LW_TRY(examine(inquiry, pair));
        }
    }
    return LW_OK;
}

static lw_status probe_pair(lw_inquiry *self, lw_probe *probe, lw_replayer *other,
                            const lw_pair *pair, changes *found) {
    const lw_recorded_value *value = pair->values[LW_SIDE_B];
    LW_TRY(lw_region_find(&other->region, value, LW_FROM_NEAREST, self->error));
    LW_TRY(find_changes(self, &other->region.layers, found));
    bool differs = found->has_stray && found->layers.count == 1 && !found->is_rewired;
    if (found->layers.count > 0 && !found->is_rewired && !differs) {
        LW_TRY(lw_probe_value(probe, value, other, value, found->in_anchor, &differs));
    }
    if (!differs) {
        return LW_OK;
    }
    lw_text_append(&found->text, " " LW_HIDDEN_BY_INPUTS);
    return accuse_changes(self, pair, &other->region, &lw_comparison_of(self, pair)->measure,
                          found);
}

/* A branch that these inputs do not take has no values to make others from. So its layers count
 * only if they are wired alike, and differ plainly. */
static lw_status compare_bodies(lw_inquiry *self, const lw_pair *pair, lw_region *region,
                                const lw_layer *owner) {
    for (size_t i = 0; i < owner->subgraph_count; i++) {
        const lw_graph *body = owner->subgraphs[i];
        changes found = {0};
        lw_status status = find_changes(self, &body->layers, &found);
        bool is_plain = found.is_gross || (found.has_stray && found.layers.count == 1);
        if (status == LW_OK && is_plain && !found.is_rewired) {
            lw_text_append(&found.text, " " LW_HIDDEN_BY_INPUTS);
            status =
                accuse_changes(self, pair, region, &lw_comparison_of(self, pair)->measure, &found);
        }
        forget(&found);
        LW_TRY(status);
        for (size_t j = 0; j < body->layers.count; j++) {
            LW_TRY(compare_bodies(self, pair, region, lw_graph_layer(body, j)));
        }
    }
    return LW_OK;
}

static lw_status probe_pairs(lw_inquiry *self, lw_probe *probe, lw_replayer *other) {
    const lw_party *party = &self->parties[LW_SIDE_B];
    for (size_t i = party->first_value; i < party->end_value; i++) {
        const lw_recorded_value *value = lw_recording_value(party->recording, i);
        probe->is_source[value->tensor_id] |=
            party->pair_of[i] > 0 || value->role == LW_VALUE_INPUT;
    }
    for (size_t i = 0; i < self->pairs.count; i++) {
        const lw_pair *pair = lw_pair_at(self, i);
        const lw_comparison *comparison = lw_comparison_of(self, pair);
        if (comparison->outcome != LW_OUTCOME_WRONG &&
            comparison->outcome != LW_OUTCOME_NOT_COMPARABLE && comparison->iteration[0] == '\0' &&
            lw_find_tolerance(&self->options, comparison->layer, comparison->tensor) == NULL) {
            changes found = {0};
            lw_status status = probe_pair(self, probe, other, pair, &found);
            forget(&found);
            LW_TRY(status);
            const lw_tensor *target = other->region.target;
            if (target != NULL && target->producer != NULL && !self->sample_has_culprit) {
                LW_TRY(compare_bodies(self, pair, &other->region, target->producer));
            }
        }
    }
    return LW_OK;
}

lw_status lw_blame_hidden_changes(lw_inquiry *inquiry) {
    const lw_party *a = &inquiry->parties[LW_SIDE_A];
    if (a->network == NULL || inquiry->parties[LW_SIDE_B].network == NULL) {
        return LW_OK;
    }
    lw_probe probe;
    lw_replayer *other = NULL;
    lw_status status = lw_probe_open(&probe, inquiry, LW_SIDE_B);
    if (status == LW_OK) {
        status = lw_replayer_new(a->network, &probe.view, a->recording, &inquiry->options, &other,
                                 inquiry->error);
    }
    status = status == LW_OK ? probe_pairs(inquiry, &probe, other) : status;
    lw_replayer_free(other);
    lw_probe_close(&probe);
    return status;
}
