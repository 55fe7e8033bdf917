/* From links that differ to culprits. Links with a layer or a cause in common are one finding. */
#include "diff/changes/changes.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SENTENCES = 4, /* Of one sort. */
    MANY_WEIGHTS = 8,   /* Links with other weights, from which that is one finding. */
};

typedef struct docket {
    lw_twins *twins;
    lw_list findings; /* lw_model_finding */
    lw_map by_key;    /* A layer or a cause, to a link of the finding that has it. */
    size_t new_count;
} docket;

static void say_weight(lw_text *text, const lw_node_difference *difference) {
    const lw_gap *gap = &difference->gap;
    const char *const *names = difference->worded.values;
    if (difference->is_bias) {
        lw_text_format(text, "The bias differs in %zu of %zu channels, by up to %.3g. ",
                       difference->worded.differing, gap->count, gap->max_error);
    } else if (gap->count == 1) {
        lw_text_format(text, "Weight \"%.60s\" is %.7g in a and %.7g in b. ", names[0],
                       gap->first[0], gap->first[1]);
    } else if (gap->is_only_rescaled && difference->is_matrix && strcmp(names[0], names[1]) != 0) {
        lw_text_format(text,
                       "Weight \"%.60s\" of a and \"%.60s\" of b differ by a factor in %zu of %zu "
                       "channels, by up to %.3g%%. ",
                       names[0], names[1], gap->rescaled_rows, gap->rows, 100 * gap->most_drift);
    } else {
        lw_text_format(text, "Weight \"%.60s\" ", names[0]);
        lw_text_format(
            text, strcmp(names[0], names[1]) == 0 ? "differs" : "of a and \"%.60s\" of b differ",
            names[1]);
        lw_text_format(text, " in %zu of %zu elements, by up to %.3g. ",
                       difference->worded.differing, gap->count, gap->max_error);
    }
}

static void say_difference(lw_text *text, const lw_node_difference *difference) {
    const lw_difference *worded = &difference->worded;
    if (difference->type == LW_DIFFERS_IN_NUMBERS) {
        lw_side side = worded->values[0][0] != '\0' ? LW_SIDE_A : LW_SIDE_B;
        lw_text_format(text,
                       "Weight \"%.60s\" of %s has %zu number%s that the other's weights lack. ",
                       worded->values[side], lw_side_name(side), worded->differing,
                       worded->differing == 1 ? "" : "s");
    } else if (worded->count > 0) {
        say_weight(text, difference);
    } else if (difference->is_implied[0] || difference->is_implied[1]) {
        lw_side stating = difference->is_implied[0] ? LW_SIDE_B : LW_SIDE_A;
        lw_text_format(text, "Field epsilon is %s in %s, and %s's weights are those of %s. ",
                       worded->values[stating], lw_side_name(stating), lw_side_name(!stating),
                       worded->values[!stating]);
    } else {
        bool is_field =
            difference->type == LW_DIFFERS_IN_FIELD || difference->type == LW_DIFFERS_IN_EPSILON;
        lw_text_format(text, "%s %s is %.200s in a and %.200s in b. ", is_field ? "Field" : "Its",
                       worded->field, worded->values[0], worded->values[1]);
    }
}

/* Layers are listed if the other side has none left, and else only the nodes without a partner. */
static void say_extras(lw_text *text, const lw_twins *twins, const lw_suspects *suspects,
                       lw_side side) {
    bool by_layers = suspects->layers[!side].count == 0;
    const lw_list *extras = by_layers ? &suspects->layers[side] : &suspects->extras[side];
    for (size_t i = 0; i < extras->count && i < MOST_SENTENCES; i++) {
        const lw_node *node =
            by_layers ? NULL : ((const lw_node **)extras->items)[extras->count - 1 - i];
        const lw_layer *layer = by_layers ? lw_network_layer(twins->outlines[side].network,
                                                             ((size_t *)extras->items)[i])
                                          : node->layer;
        bool is_fused = node != NULL && node->descriptor.kind == LW_KIND_ACTIVATION &&
                        layer->descriptor.kind != LW_KIND_ACTIVATION;
        lw_text_format(text, i == 0 ? "Only %s has " : ", ", lw_side_name(side));
        lw_text_title(text, is_fused ? &node->descriptor : &layer->descriptor);
        lw_text_format(text, " %s\"%.60s\"", is_fused ? "in " : "", layer->name);
    }
    if (extras->count > MOST_SENTENCES) {
        lw_text_format(text, " and %zu more", extras->count - MOST_SENTENCES);
    }
    lw_text_append(text, extras->count > 0 ? ". " : "");
}

static void describe(lw_text *text, const lw_twins *twins, const lw_link *link,
                     const lw_suspects *suspects) {
    if (!twins->has_models) {
        lw_text_format(
            text,
            "Given the values that run %s had before it, the layers of %s give another result. ",
            lw_side_name(twins->guest->side), lw_side_name(twins->host->side));
        return;
    }
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        const lw_spot *own = link->spots[side];
        const lw_spot *other = own->link != NULL ? own->link->spots[!side] : NULL;
        if (own->link != link && other != NULL && other != link->spots[!side] &&
            other->recorded->is_output) {
            lw_text_format(text, "Output \"%.60s\" of %s is \"%.60s\" in %s. ", own->recorded->name,
                           lw_side_name(side), other->recorded->name, lw_side_name(!side));
            return;
        }
    }
    lw_text_append(text, lw_text_string(&suspects->connections));
    for (size_t i = 0; i < suspects->differences.count && i < MOST_SENTENCES; i++) {
        const lw_node_difference *difference =
            (lw_node_difference *)suspects->differences.items + i;
        say_difference(text, difference);
        /* The other fields and operands then mean other things. */
        if (difference->type == LW_DIFFERS_IN_KIND ||
            strcmp(difference->worded.field, "function") == 0) {
            break;
        }
    }
    say_extras(text, twins, suspects, LW_SIDE_A);
    say_extras(text, twins, suspects, LW_SIDE_B);
}

/* Makes the link one with the finding that has the key, or else claims the key for its own. */
static lw_status join_by(docket *self, lw_link *link, const char *key) {
    const lw_link *earlier = key != NULL ? lw_map_get(&self->by_key, key) : NULL;
    if (earlier != NULL && link->finding == 0) {
        link->finding = earlier->finding;
    }
    return key == NULL       ? LW_NO_MEMORY(self->twins->error)
           : earlier == NULL ? lw_map_put(&self->by_key, key, link, self->twins->error)
                             : LW_OK;
}

/* Two tensors that have changed places are one mistake, wherever that shows. */
static lw_status join_crossed(docket *self, lw_link *link, const lw_link *a, const lw_link *b) {
    if (a == NULL || b == NULL || a == b) {
        return LW_OK;
    }
    size_t first = a->place < b->place ? a->place : b->place;
    return join_by(self, link,
                   lw_arena_format(&self->twins->arena, "crossed %zu %zu", first,
                                   a->place + b->place - first));
}

/* The same field in many layers has one cause, and so have other weights in very many. */
static const char *cause_of(const docket *self, const lw_suspects *suspects, const char *detail) {
    size_t weights = 0;
    for (size_t i = 0; i < suspects->differences.count; i++) {
        weights += ((lw_node_difference *)suspects->differences.items)[i].gap.count > 1;
    }
    if (weights > 0) {
        return weights == suspects->differences.count && self->new_count >= MANY_WEIGHTS ? "weights"
                                                                                         : NULL;
    }
    return suspects->differences.count > 0 ? detail : NULL;
}

/* Where the graphs do not line up, a link next to a difference may be misplaced. */
static lw_status join_neighbour(docket *self, lw_link *link) {
    lw_stretch stretch = {0};
    lw_status status = lw_find_stretch(self->twins, link, &stretch);
    for (size_t i = 0; i < stretch.sources.count && link->finding == 0; i++) {
        const lw_link *source = lw_link_in(&stretch.sources, i);
        bool is_new = source->finding > self->twins->finding_count;
        link->finding = is_new && !(link->is_aligned && source->is_aligned) ? source->finding : 0;
    }
    lw_stretch_free(&stretch);
    return status;
}

static lw_status file_link(docket *self, lw_link *link, const lw_suspects *suspects,
                           lw_text *text) {
    lw_twins *twins = self->twins;
    describe(text, twins, link, suspects);
    const char *detail =
        lw_arena_substring(&twins->arena, lw_text_string(text), text->length - (text->length > 0));
    const char *cause = cause_of(self, suspects, detail);
    LW_TRY(cause != NULL ? join_by(self, link, cause) : LW_OK);
    bool is_repeat = link->finding > 0;
    LW_TRY(join_crossed(self, link, suspects->crossed[0], suspects->crossed[1]));
    LW_TRY(join_crossed(self, link, link->spots[0]->link, link->spots[1]->link));
    for (size_t i = 0; i < suspects->layers[0].count + suspects->layers[1].count; i++) {
        size_t side = i >= suspects->layers[0].count;
        size_t id = ((size_t *)suspects->layers[side].items)[i - side * suspects->layers[0].count];
        LW_TRY(join_by(self, link, lw_arena_format(&twins->arena, "%zu %zu", side, id)));
    }
    LW_TRY(join_neighbour(self, link));
    if (link->finding == 0) {
        const lw_recorded_layer *layer = link->spots[LW_SIDE_A]->recorded->producer;
        lw_model_finding opened = {.layer_id = layer != NULL ? layer->id : 0,
                                   .measure = link->measure,
                                   .is_hidden = true,
                                   .has_models = twins->has_models};
        LW_TRY(lw_list_push(&self->findings, &opened, sizeof opened, twins->error));
        link->finding = twins->finding_count + self->findings.count;
    }
    lw_model_finding *finding =
        (lw_model_finding *)self->findings.items + (link->finding - twins->finding_count - 1);
    finding->is_hidden &= link->is_hidden;
    if (!is_repeat && finding->tensors.count < 2 * MOST_SENTENCES && detail != NULL &&
        strstr(lw_text_string(&finding->detail), detail) == NULL) {
        lw_text_format(&finding->detail, "%s%s", finding->detail.length > 0 ? " " : "", detail);
    }
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < suspects->layers[side].count; i++) {
            LW_TRY(lw_list_push(&finding->layers[side], (size_t *)suspects->layers[side].items + i,
                                sizeof(size_t), twins->error));
        }
        LW_TRY(lw_list_push(&finding->tensors, &link->spots[side]->recorded->name, sizeof(char *),
                            twins->error));
    }
    return lw_text_status(text, twins->error);
}

/* A loop or a branch differs by what is inside it, if something is. */
static bool holds_difference(const lw_twins *self, const lw_link *link) {
    const lw_recorded_layer *layer = link->spots[0]->recorded->producer;
    for (size_t place = link->place; layer != NULL && place-- > 0;) {
        const lw_link *earlier = lw_link_in(&self->links, place);
        const lw_recorded_layer *inner = earlier->spots[0]->recorded->producer;
        if (inner != NULL && inner != layer && (inner->id < layer->id || inner->owner == NULL)) {
            break;
        }
        if (inner != layer && earlier->standing == LW_STANDING_DIFFERENT) {
            return true;
        }
    }
    return false;
}

static lw_status file_all(docket *self) {
    lw_twins *twins = self->twins;
    for (size_t i = 0; i < twins->links.count; i++) {
        const lw_link *link = lw_link_in(&twins->links, i);
        self->new_count += link->standing == LW_STANDING_DIFFERENT && link->finding == 0;
    }
    for (size_t i = 0; i < twins->links.count; i++) {
        lw_link *link = lw_link_in(&twins->links, i);
        const lw_pair *pair = lw_pair_of_link(twins, link);
        lw_comparison *comparison = pair != NULL ? lw_comparison_of(twins->inquiry, pair) : NULL;
        if (link->is_dropped && comparison != NULL) {
            comparison->outcome = LW_OUTCOME_NOT_COMPARABLE;
            comparison->reason = "later layers make up for its difference";
        }
        if (link->standing != LW_STANDING_DIFFERENT || holds_difference(twins, link)) {
            continue;
        }
        twins->inquiry->sample_has_culprit = true;
        if (comparison != NULL && (link->finding == 0 || comparison->outcome > LW_OUTCOME_CLOSE)) {
            comparison->outcome = LW_OUTCOME_WRONG;
        }
        if (link->finding == 0) {
            lw_suspects suspects;
            lw_text text = {0};
            lw_status status = lw_find_suspects(twins, link, &suspects);
            status = status == LW_OK ? file_link(self, link, &suspects, &text) : status;
            lw_suspects_free(&suspects);
            lw_text_free(&text);
            LW_TRY(status);
        }
    }
    return LW_OK;
}

lw_status lw_accuse_models(lw_twins *self) {
    docket cases = {.twins = self};
    lw_status status = file_all(&cases);
    for (size_t i = 0; i < cases.findings.count; i++) {
        lw_model_finding *finding = (lw_model_finding *)cases.findings.items + i;
        if (finding->is_hidden) {
            lw_text_format(&finding->detail, "%sThese inputs hide it.",
                           finding->detail.length > 0 ? " " : "");
        }
        status = status == LW_OK ? lw_accuse_both(self->inquiry, finding) : status;
        lw_list_free(&finding->layers[0]);
        lw_list_free(&finding->layers[1]);
        lw_list_free(&finding->tensors);
        lw_text_free(&finding->detail);
    }
    self->finding_count += cases.findings.count;
    lw_list_free(&cases.findings);
    lw_map_free(&cases.by_key);
    return status;
}
