/* One fault, one finding: culprits with the same explanation are merged into the first of them. So
 * are many that have none, if their layers are alike. */
#include "explain/explainer.h"

typedef struct group {
    lw_list places; /* size_t: of its cases, in the order in which they were found. */
    bool is_proven; /* They have one cause, and do not only look alike. */
} group;

/* NULL for a culprit that stands for itself. */
static const char *key_of(lw_arena *arena, const lw_case *found, lw_text *text) {
    const lw_culprit *culprit = &found->culprit;
    bool has_cause = found->cause_key != NULL && !found->is_symptom;
    if (!(culprit->against_replay || has_cause) || culprit->cause == LW_CAUSE_DRIFT ||
        culprit->cause == LW_CAUSE_HIDDEN_BY_TRACING) {
        return NULL;
    }
    lw_text_clear(text);
    lw_text_format(text, "%d %d %s", culprit->side, culprit->against_replay,
                   found->cause_key != NULL ? found->cause_key : lw_cause_name(culprit->cause));
    for (size_t i = 0; !has_cause && i < culprit->layer_count; i++) {
        lw_text_format(text, ", %s", culprit->layers[i].title);
    }
    const char *key = lw_arena_string(arena, lw_text_string(text));
    text->failed |= key == NULL;
    return key;
}

static lw_status sort_into_groups(lw_inquiry *inquiry, group *groups, lw_map *by_key,
                                  lw_text *text) {
    const lw_case *cases = inquiry->storage->cases.items;
    for (size_t place = 0; place < inquiry->storage->cases.count; place++) {
        const char *key = key_of(&inquiry->arena, &cases[place], text);
        LW_TRY(lw_text_status(text, inquiry->error));
        group *own = key != NULL ? lw_map_get(by_key, key) : NULL;
        if (own == NULL) {
            own = &groups[place];
            own->is_proven = cases[place].cause_key != NULL && !cases[place].is_symptom;
            LW_TRY(key != NULL ? lw_map_put(by_key, key, own, inquiry->error) : LW_OK);
        }
        LW_TRY(lw_list_push(&own->places, &place, sizeof place, inquiry->error));
    }
    return LW_OK;
}

/* Regions overlap where a run lacks a tensor that several layers read. */
static lw_status add_layers(const lw_culprit *member, lw_map *seen, lw_list *layers,
                            lw_error *error) {
    for (const lw_blamed_layer *layer = member->layers;
         layer < member->layers + member->layer_count; layer++) {
        if (lw_map_get(seen, layer->name) == NULL) {
            LW_TRY(lw_map_put(seen, layer->name, seen, error));
            LW_TRY(lw_list_push(layers, layer, sizeof *layer, error));
        }
    }
    return LW_OK;
}

static lw_status merge(lw_diff_storage *storage, const group *members, lw_error *error) {
    lw_case *cases = storage->cases.items;
    const size_t *places = members->places.items;
    lw_culprit *lead = &cases[places[0]].culprit;
    lw_map seen = {0};
    lw_list layers = {0};
    lw_list tensors = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < members->places.count; i++) {
        const lw_culprit *member = &cases[places[i]].culprit;
        status = add_layers(member, &seen, &layers, error);
        for (size_t j = 0; status == LW_OK && j < member->tensors.count; j++) {
            status = lw_list_push(&tensors, &member->tensors.values[j], sizeof(char *), error);
        }
        lead->occurrences += i > 0 ? member->occurrences : 0;
    }
    lead->repeat_count = members->places.count - 1;
    lead->repeated_layer_count = layers.count - lead->layer_count;
    lead->layers = lw_arena_copy(&storage->arena, layers.items, layers.count, sizeof *lead->layers);
    lead->layer_count = layers.count;
    lead->tensors =
        (lw_names){lw_arena_copy(&storage->arena, tensors.items, tensors.count, sizeof(char *)),
                   tensors.count};
    lw_map_free(&seen);
    lw_list_free(&layers);
    lw_list_free(&tensors);
    return lead->layers != NULL && lead->tensors.values != NULL ? status : LW_NO_MEMORY(error);
}

/* `new_places` gets, for each case, the place of the one that stands for it afterwards. */
static lw_status merge_groups(lw_diff_storage *storage, const group *groups, size_t *new_places,
                              lw_error *error) {
    lw_case *cases = storage->cases.items;
    size_t kept = 0;
    for (size_t place = 0; place < storage->cases.count; place++) {
        new_places[place] = SIZE_MAX;
    }
    for (size_t place = 0; place < storage->cases.count; place++) {
        const lw_list *members = &groups[place].places;
        bool merges = members->count >= (groups[place].is_proven ? 2 : LW_MANY_PLACES);
        LW_TRY(merges ? merge(storage, &groups[place], error) : LW_OK);
        for (size_t i = 1; merges && i < members->count; i++) {
            new_places[((size_t *)members->items)[i]] = kept;
        }
        if (new_places[place] == SIZE_MAX) {
            new_places[place] = kept;
            cases[kept++] = cases[place];
        }
    }
    storage->cases.count = kept;
    return LW_OK;
}

lw_status lw_group_cases(lw_explainer *self, lw_inquiry *inquiry) {
    size_t count = inquiry->storage->cases.count;
    group *groups = lw_arena_alloc(&inquiry->arena, count, sizeof *groups);
    size_t *new_places = lw_arena_alloc(&inquiry->arena, count, sizeof *new_places);
    LW_TRY(groups != NULL && new_places != NULL ? LW_OK : LW_NO_MEMORY(inquiry->error));
    lw_map by_key = {0};
    lw_text text = {0};
    lw_status status = sort_into_groups(inquiry, groups, &by_key, &text);
    status = status == LW_OK ? merge_groups(inquiry->storage, groups, new_places, inquiry->error)
                             : status;
    for (size_t i = 0; status == LW_OK && i < self->errors.count; i++) {
        lw_own_error *own = (lw_own_error *)self->errors.items + i;
        own->place = new_places[own->place];
    }
    for (size_t i = 0; i < count; i++) {
        lw_list_free(&groups[i].places);
    }
    lw_map_free(&by_key);
    lw_text_free(&text);
    return status;
}
