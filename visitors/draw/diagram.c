/* The boxes and edges of one graph. */
#include "captions.h"

#include <stdlib.h>

enum {
    MANY_SLICES = 6,
    NEAR = 4, /* Boxes. */
};

lw_status lw_diagram_add_blank(lw_diagram *diagram, lw_box model, lw_box **box, lw_error *error) {
    lw_box *added = malloc(sizeof *added);
    model.is_nested = lw_graph_owner(diagram->graph) != NULL;
    model.within = diagram->within;
    model.serial = model.position = model.next_position = diagram->boxes.count;
    if (added == NULL || lw_list_push(&diagram->boxes, &added, sizeof added, error) != LW_OK) {
        free(added);
        free(model.repeat);
        return LW_NO_MEMORY(error);
    }
    *added = model;
    *box = added;
    return LW_OK;
}

lw_status lw_diagram_add_box(lw_diagram *diagram, const lw_plan *plan, lw_box model, lw_box **box,
                             lw_error *error) {
    LW_TRY(lw_diagram_add_blank(diagram, model, box, error));
    return lw_caption_box(plan, *box, error);
}

void lw_diagram_turn(lw_diagram *diagram) {
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        lw_box *box = lw_diagram_box(diagram, i);
        box->area = lw_area_turned(box->area);
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        lw_point *points = edge->curve.items;
        for (size_t j = 0; j < edge->curve.count; j++) {
            points[j] = (lw_point){points[j].y, points[j].x};
        }
        edge->label_area = lw_area_turned(edge->label_area);
    }
    diagram->bounds = lw_area_turned(diagram->bounds);
    diagram->frame = lw_area_turned(diagram->frame);
}

lw_status lw_diagram_add_edge(lw_diagram *diagram, lw_edge edge, lw_error *error) {
    edge.serial = diagram->edges.count;
    return lw_list_push(&diagram->edges, &edge, sizeof edge, error);
}

static int compare_sizes(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int compare_boxes(const void *first, const void *second) {
    const lw_box *a = *(lw_box *const *)first;
    const lw_box *b = *(lw_box *const *)second;
    if (a->next_position != b->next_position) {
        return compare_sizes(a->next_position, b->next_position);
    }
    return a->side != b->side ? a->side - b->side : compare_sizes(a->serial, b->serial);
}

static int compare_edges(const void *first, const void *second) {
    const lw_edge *a = first;
    const lw_edge *b = second;
    return a->to != b->to ? compare_sizes(a->to->position, b->to->position)
                          : compare_sizes(a->serial, b->serial);
}

void lw_diagram_sort(lw_diagram *diagram) {
    if (diagram->boxes.count > 1) {
        qsort(diagram->boxes.items, diagram->boxes.count, sizeof(lw_box *), compare_boxes);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        lw_box *box = lw_diagram_box(diagram, i);
        box->position = box->next_position = i;
        box->side = 0;
    }
    if (diagram->edges.count > 1) {
        qsort(diagram->edges.items, diagram->edges.count, sizeof(lw_edge), compare_edges);
    }
}

/* What deferring knows of a box. */
typedef struct deferral {
    size_t slices; /* The layers that take it, and only cut or rearrange. */
    bool is_deferred;
} deferral;

static bool rearranges(const lw_box *box) {
    lw_family family = box->role == LW_BOX_LAYER
                           ? lw_kind_describe(lw_layer_kind(box->layer))->family
                           : LW_FAMILY_OTHER;
    return family == LW_FAMILY_MOVEMENT || family == LW_FAMILY_SHAPE;
}

static void choose_deferred(const lw_diagram *diagram, deferral *boxes) {
    for (size_t i = 0; i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        boxes[edge->from->position].slices += rearranges(edge->to);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        lw_box_role role = lw_diagram_box(diagram, i)->role;
        bool is_pill = role == LW_BOX_INPUT || role == LW_BOX_REFERENCE;
        boxes[i].slices = is_pill && boxes[i].slices >= MANY_SLICES ? boxes[i].slices : 0;
        boxes[i].is_deferred = role == LW_BOX_LAYER || boxes[i].slices > 0;
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        const deferral *from = &boxes[edge->from->position];
        deferral *to = &boxes[edge->to->position];
        to->is_deferred &= from->is_deferred && (from->slices == 0 || rearranges(edge->to));
        to->slices = from->slices > to->slices ? from->slices : to->slices;
    }
}

lw_status lw_diagram_defer(lw_diagram *diagram, lw_error *error) {
    deferral *boxes = calloc(diagram->boxes.count + 1, sizeof *boxes);
    if (boxes == NULL) {
        return LW_NO_MEMORY(error);
    }
    choose_deferred(diagram, boxes);
    for (size_t i = diagram->edges.count; i-- > 0;) {
        lw_box *from = lw_diagram_edge(diagram, i)->from;
        size_t use = lw_diagram_edge(diagram, i)->to->next_position;
        if (boxes[from->position].is_deferred && (from->side == 0 || use < from->next_position)) {
            from->next_position = use;
            from->side = -1;
        }
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        edge->is_remote = edge->from->tensor != NULL && boxes[edge->from->position].is_deferred &&
                          boxes[edge->to->position].is_deferred &&
                          edge->to->next_position > edge->from->next_position + NEAR;
    }
    free(boxes);
    lw_diagram_sort(diagram);
    return LW_OK;
}

static void free_box(lw_box *box) {
    for (size_t i = 0; i < box->rows.count; i++) {
        free(((lw_row *)box->rows.items)[i].label);
        free(((lw_row *)box->rows.items)[i].value);
    }
    for (size_t i = 0; i < box->frames.count; i++) {
        lw_diagram_free(lw_box_frame(box, i));
    }
    lw_list_free(&box->rows);
    lw_list_free(&box->frames);
    lw_list_free(&box->members);
    free(box->repeat);
    free(box->title);
    free(box->subtitle);
    free(box);
}

void lw_diagram_free(lw_diagram *diagram) {
    if (diagram == NULL) {
        return;
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        free_box(lw_diagram_box(diagram, i));
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_list_free(&lw_diagram_edge(diagram, i)->curve);
        free(lw_diagram_edge(diagram, i)->label);
    }
    lw_list_free(&diagram->boxes);
    lw_list_free(&diagram->edges);
    lw_list_free(&diagram->order);
    free(diagram->title);
    free(diagram);
}
