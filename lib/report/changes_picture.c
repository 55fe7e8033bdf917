/* The changes between two networks, as an overlay on a picture of the second. */
#include "report/changes.h"

#include <layerwalk/draw.h>

#include <stdlib.h>

enum {
    MOST_LINES = 4, /* In a layer's box. */
    NEW_WEIGHTS = LW_CHANGE_CHANGED + 1,
};

static const lw_category categories[] = {
    [LW_CHANGE_ADDED] = {"added", LW_HUE_GREEN},
    [LW_CHANGE_REMOVED] = {"removed", LW_HUE_RED},
    [LW_CHANGE_CHANGED] = {"changed", LW_HUE_AMBER},
    [NEW_WEIGHTS] = {"new weights", LW_HUE_BLUE},
};

/* A change to an input or an output is shown on the layer beside it. */
static const lw_layer *layer_to_mark(const lw_change *change) {
    const lw_tensor *tensor = change->tensors[1];
    if (change->layers[1] != NULL || tensor == NULL) {
        return change->layers[change->layers[1] != NULL];
    }
    return lw_tensor_producer(tensor) != NULL ? lw_tensor_producer(tensor)
                                              : lw_tensor_user(tensor, 0);
}

static void extend_note(lw_text *text, const lw_change *change) {
    bool is_port = change->layers[0] == NULL && change->layers[1] == NULL;
    if (is_port) {
        lw_text_format(text, "%s%s %s %s", text->length > 0 ? "\n" : "", change->kind,
                       change->names[change->names[1] != NULL], lw_change_type_name(change->type));
    }
    for (size_t i = 0; i < change->difference_count && i < MOST_LINES; i++) {
        const lw_difference *difference = &change->differences[i];
        lw_text_append(text, text->length > 0 ? "\n" : "");
        if (i + 1 == MOST_LINES && change->difference_count > MOST_LINES) {
            lw_text_format(text, "and %zu more", change->difference_count - i);
        } else if (difference->differing > 0) {
            lw_text_format(text, "%s: relative L2 %.2g", difference->field,
                           difference->relative_l2);
        } else {
            lw_text_difference(text, difference);
        }
    }
}

static size_t category_of(const lw_change *change) {
    bool is_port = change->layers[0] == NULL && change->layers[1] == NULL;
    return lw_change_is_only_in_values(change) ? NEW_WEIGHTS
           : is_port                           ? LW_CHANGE_CHANGED
                                               : change->type;
}

/* `places` has, for each side and layer id, the mark's index plus one. Each mark has a note. */
static bool mark_changes(const lw_changes *changes, size_t *const places[2], lw_mark *marks,
                         lw_text *notes, size_t *count) {
    for (size_t i = 0; i < changes->change_count; i++) {
        const lw_change *change = &changes->changes[i];
        const lw_layer *layer = layer_to_mark(change);
        bool is_absent = change->type == LW_CHANGE_REMOVED && layer != NULL;
        layer = layer != NULL ? layer : change->after;
        if (layer == NULL) {
            continue;
        }
        size_t *place = &places[!is_absent][lw_layer_id(layer)];
        const lw_category *category = &categories[category_of(change)];
        if (*place == 0) {
            marks[*count] = (lw_mark){.layer = layer,
                                      .category = category,
                                      .is_absent = is_absent,
                                      .after = change->after};
            *place = ++*count;
        }
        lw_mark *mark = &marks[*place - 1];
        mark->category = mark->category == &categories[NEW_WEIGHTS] ? category : mark->category;
        extend_note(&notes[*place - 1], change);
        if (notes[*place - 1].failed) {
            return false;
        }
    }
    for (size_t i = 0; i < *count; i++) {
        marks[i].note = notes[i].length > 0 ? notes[i].data : NULL;
    }
    return true;
}

lw_status lw_draw_changes(const lw_changes *changes, const lw_draw_options *options, FILE *stream,
                          lw_error *error) {
    lw_mark *marks = calloc(changes->change_count + 1, sizeof *marks);
    lw_text *notes = calloc(changes->change_count + 1, sizeof *notes);
    size_t *places[] = {calloc(lw_network_layer_count(changes->networks[0]) + 1, sizeof(size_t)),
                        calloc(lw_network_layer_count(changes->networks[1]) + 1, sizeof(size_t))};
    lw_overlay overlay = {
        .title = changes->change_count > 0 ? "Changes" : "No changes",
        .marks = marks,
        .categories = categories,
        .category_count = LW_COUNT(categories),
    };
    lw_draw_options with_overlay = options != NULL ? *options : (lw_draw_options){0};
    with_overlay.overlay = &overlay;
    bool has_room = marks != NULL && notes != NULL && places[0] != NULL && places[1] != NULL;
    lw_status status = has_room && mark_changes(changes, places, marks, notes, &overlay.mark_count)
                           ? lw_draw(changes->networks[1], &with_overlay, stream, error)
                           : LW_NO_MEMORY(error);
    for (size_t i = 0; i < overlay.mark_count; i++) {
        lw_text_free(&notes[i]);
    }
    free(places[0]);
    free(places[1]);
    free(notes);
    free(marks);
    return status;
}
