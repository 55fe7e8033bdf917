/* Laying out each distinct piece once. */
#include "layout.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct remembered {
    lw_text key;
    lw_piece piece;
} remembered;

static void add_number(lw_text *key, double number) {
    lw_text_append_bytes(key, &number, sizeof number);
}

static void describe(lw_text *key, const lw_piece *piece) {
    add_number(key, piece->starts_at_joint + 2 * piece->ends_at_joint);
    add_number(key, (double)piece->box_count);
    for (size_t i = 0; i < piece->box_count; i++) {
        add_number(key, piece->boxes[i]->area.width);
        add_number(key, piece->boxes[i]->area.height);
    }
    for (size_t i = 0; i < piece->edge_count; i++) {
        const lw_edge *edge = &piece->edges[i];
        const char *label = edge->label != NULL ? edge->label : "";
        add_number(key, (double)lw_piece_index(piece, edge->from));
        add_number(key, (double)lw_piece_index(piece, edge->to));
        add_number(key, lw_edge_worth(edge));
        lw_text_append_bytes(key, label, strlen(label) + 1);
    }
}

static int compare_keys(const void *first, const void *second) {
    const lw_text *a = &((const remembered *)first)->key;
    const lw_text *b = &((const remembered *)second)->key;
    if (a->length != b->length) {
        return a->length < b->length ? -1 : 1;
    }
    return memcmp(a->data, b->data, a->length);
}

/* The first box stays where it is. */
static lw_status copy_layout(const lw_piece *piece, const lw_piece *model, lw_error *error) {
    lw_point shift = {piece->boxes[0]->area.left - model->boxes[0]->area.left,
                      piece->boxes[0]->area.top - model->boxes[0]->area.top};
    for (size_t i = 1; i < piece->box_count; i++) {
        piece->boxes[i]->area = lw_area_moved(model->boxes[i]->area, shift);
    }
    for (size_t i = 0; i < piece->edge_count; i++) {
        const lw_list *curve = &model->edges[i].curve;
        lw_point *points = calloc(curve->count, sizeof *points);
        if (points == NULL) {
            return LW_NO_MEMORY(error);
        }
        for (size_t j = 0; j < curve->count; j++) {
            lw_point point = ((const lw_point *)curve->items)[j];
            points[j] = (lw_point){point.x + shift.x, point.y + shift.y};
        }
        piece->edges[i].curve = (lw_list){points, curve->count, curve->count};
        piece->edges[i].label_area = lw_area_moved(model->edges[i].label_area, shift);
    }
    return LW_OK;
}

static void forget(void *item) {
    lw_text_free(&((remembered *)item)->key);
    free(item);
}

lw_status lw_recall_piece(lw_memory *memory, const lw_piece *piece, lw_error *error) {
    /* A block changes its width once it has its place. */
    for (size_t i = 0; i < piece->box_count; i++) {
        if (piece->boxes[i]->role == LW_BOX_BLOCK) {
            return LW_SKIP;
        }
    }
    remembered *item = calloc(1, sizeof *item);
    if (item == NULL) {
        return LW_NO_MEMORY(error);
    }
    item->piece = *piece;
    describe(&item->key, piece);
    remembered **found = item->key.failed ? NULL : tsearch(item, &memory->tree, compare_keys);
    if (found != NULL && *found == item) {
        return LW_SKIP;
    }
    forget(item);
    return found != NULL ? copy_layout(piece, &(*found)->piece, error) : LW_NO_MEMORY(error);
}

void lw_memory_free(lw_memory *memory) {
    tdestroy(memory->tree, forget);
}
