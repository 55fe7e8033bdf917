/* From links that differ to culprits. Links with a layer or a cause in common are one finding. */
#include "diff/changes/changes.h"

#include <string.h>

enum {
    MOST_DESCRIBED = 4, /* Links of one finding. */
};

typedef struct docket {
    lw_twins *twins;
    lw_list findings;    /* lw_model_finding */
    lw_list first_links; /* lw_link *, of each. */
    lw_map by_key;       /* A layer or a cause, to a link of the finding that has it. */
    size_t new_count;
} docket;

/* Makes the link one with the finding that has the key, or else claims the key for its own. */
static lw_status join_by(docket *self, lw_link *link, const char *key) {
    if (key == NULL) {
        return LW_NO_MEMORY(self->twins->error);
    }
    const lw_link *earlier = lw_map_get(&self->by_key, key);
    if (earlier == NULL) {
        return lw_map_put(&self->by_key, key, link, self->twins->error);
    }
    link->finding = link->finding > 0 ? link->finding : earlier->finding;
    return LW_OK;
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
        weights += lw_difference_in(&suspects->differences, i)->gap.count > 1;
    }
    if (weights > 0) {
        return weights == suspects->differences.count && self->new_count >= LW_MANY_WEIGHTS
                   ? "weights"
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

/* A way from a tensor with several readers to the next such, without a convolution or a product. */
typedef struct branch {
    const lw_spot *fork;
    const lw_spot *first; /* After the fork. */
    const lw_spot *end;
} branch;

static const lw_spot *first_data_input(const lw_twin *twin, const lw_spot *spot) {
    const lw_recorded_layer *layer = spot->recorded->producer;
    for (size_t i = 0; layer != NULL && !lw_is_product(layer) && i < layer->input_count; i++) {
        if (twin->spots[layer->inputs[i]].is_data) {
            return &twin->spots[layer->inputs[i]];
        }
    }
    return NULL;
}

/* Its `fork` is NULL if the tensor is on no short one. */
static branch find_branch(const lw_twin *twin, const lw_spot *spot) {
    branch found = {first_data_input(twin, spot), spot, spot};
    for (int step = 0; found.fork != NULL && found.fork->user_count == 1; step++) {
        found.first = found.fork;
        found.fork = step < LW_LONGEST_STRETCH ? first_data_input(twin, found.fork) : NULL;
    }
    for (int step = 0; step < LW_LONGEST_STRETCH && found.end->next != NULL &&
                       !lw_is_product(found.end->next->recorded->producer);
         step++) {
        found.end = found.end->next;
    }
    return found;
}

/* Branches that part and meet again with no product on them are one formula, as the halves of a
 * rotation are. Another formula differs on several of them. */
static lw_status join_parallel(docket *self, lw_link *link) {
    const lw_twin *twin = &self->twins->sides[LW_SIDE_A];
    branch own = find_branch(twin, link->spots[LW_SIDE_A]);
    if (own.fork == NULL) {
        return LW_OK;
    }
    const char *key =
        lw_arena_format(&self->twins->arena, "parallel %zu %zu", own.fork->place, own.end->place);
    const lw_link *earlier = key != NULL ? lw_map_get(&self->by_key, key) : NULL;
    bool is_in_line =
        earlier != NULL && find_branch(twin, earlier->spots[LW_SIDE_A]).first == own.first;
    return is_in_line ? LW_OK : join_by(self, link, key);
}

static lw_status join_by_place(docket *self, lw_link *link, const lw_suspects *suspects) {
    LW_TRY(join_crossed(self, link, suspects->crossed[0], suspects->crossed[1]));
    LW_TRY(join_crossed(self, link, link->spots[0]->link, link->spots[1]->link));
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < suspects->layers[side].count; i++) {
            size_t id = lw_id_in(&suspects->layers[side], i);
            LW_TRY(join_by(self, link, lw_arena_format(&self->twins->arena, "%zu %zu", side, id)));
        }
    }
    /* The same sort of layer, added in many places or moved from one to another. */
    if (suspects->layers[0].count + suspects->layers[1].count == 1) {
        int side = suspects->layers[0].count == 0;
        const lw_recording *run = self->twins->sides[side].party->recording;
        const char *title = run->layers[lw_id_in(&suspects->layers[side], 0)].title;
        LW_TRY(join_by(self, link, lw_arena_format(&self->twins->arena, "lone %s", title)));
    }
    LW_TRY(join_parallel(self, link));
    return join_neighbour(self, link);
}

static lw_status open_finding(docket *self, lw_link *link) {
    const lw_recorded_layer *layer = link->spots[LW_SIDE_A]->recorded->producer;
    lw_model_finding opened = {.layer_id = layer != NULL ? layer->id : 0,
                               .measure = link->measure,
                               .is_hidden = true,
                               .has_models = self->twins->has_models};
    link->finding = self->twins->finding_count + self->findings.count + 1;
    LW_TRY(lw_list_push(&self->first_links, &link, sizeof link, self->twins->error));
    return lw_list_push(&self->findings, &opened, sizeof opened, self->twins->error);
}

static lw_status add_to_finding(docket *self, const lw_link *link, const lw_suspects *suspects,
                                const char *detail) {
    lw_error *error = self->twins->error;
    lw_model_finding *finding =
        (lw_model_finding *)self->findings.items + (link->finding - self->twins->finding_count - 1);
    finding->is_hidden &= link->is_hidden;
    if (finding->tensors.count / 2 < MOST_DESCRIBED &&
        strstr(lw_text_string(&finding->detail), detail) == NULL) {
        lw_text_format(&finding->detail, "%s%s", finding->detail.length > 0 ? " " : "", detail);
    }
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < suspects->layers[side].count; i++) {
            size_t id = lw_id_in(&suspects->layers[side], i);
            LW_TRY(lw_list_push(&finding->layers[side], &id, sizeof id, error));
        }
        LW_TRY(lw_list_push(&finding->tensors, &link->spots[side]->recorded->name, sizeof(char *),
                            error));
    }
    return LW_OK;
}

static lw_status file_link(docket *self, lw_link *link, const lw_suspects *suspects,
                           lw_text *text) {
    lw_twins *twins = self->twins;
    lw_describe_suspects(text, twins, link, suspects);
    const char *detail =
        lw_arena_substring(&twins->arena, lw_text_string(text), text->length - (text->length > 0));
    LW_TRY(detail != NULL ? lw_text_status(text, twins->error) : LW_NO_MEMORY(twins->error));
    const char *cause = cause_of(self, suspects, detail);
    LW_TRY(cause != NULL ? join_by(self, link, cause) : LW_OK);
    bool is_repeat = link->finding > 0;
    LW_TRY(join_by_place(self, link, suspects));
    LW_TRY(link->finding == 0 ? open_finding(self, link) : LW_OK);
    return add_to_finding(self, link, suspects, is_repeat ? "" : detail);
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
        size_t place = self->inquiry->storage->cases.count;
        status = status == LW_OK ? lw_accuse_both(self->inquiry, finding) : status;
        status = status == LW_OK ? lw_present_link(self, lw_link_in(&cases.first_links, i), place)
                                 : status;
        lw_list_free(&finding->layers[0]);
        lw_list_free(&finding->layers[1]);
        lw_list_free(&finding->tensors);
        lw_text_free(&finding->detail);
    }
    self->finding_count += cases.findings.count;
    lw_list_free(&cases.findings);
    lw_list_free(&cases.first_links);
    lw_map_free(&cases.by_key);
    return status;
}
