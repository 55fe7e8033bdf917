/* The boxes and edges of one graph. */
#include "captions.h"

#include <stdlib.h>

lw_status lw_diagram_add_box(lw_diagram *diagram, const lw_plan *plan, lw_box model, lw_box **box,
                             lw_error *error) {
    lw_box *added = malloc(sizeof *added);
    model.is_nested = lw_graph_owner(diagram->graph) != NULL;
    model.within = diagram->within;
    model.serial = model.position = model.anchor = diagram->boxes.count;
    if (added == NULL || lw_list_push(&diagram->boxes, &added, sizeof added, error) != LW_OK) {
        free(added);
        free(model.repeat);
        return LW_NO_MEMORY(error);
    }
    *added = model;
    *box = added;
    return lw_caption_box(plan, added, error);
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
    if (a->anchor != b->anchor) {
        return compare_sizes(a->anchor, b->anchor);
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
        box->position = box->anchor = i;
        box->side = 0;
    }
    if (diagram->edges.count > 1) {
        qsort(diagram->edges.items, diagram->edges.count, sizeof(lw_edge), compare_edges);
    }
}

lw_status lw_diagram_defer_constants(lw_diagram *diagram, lw_error *error) {
    bool *is_constant = calloc(diagram->boxes.count + 1, sizeof *is_constant);
    if (is_constant == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        is_constant[i] = lw_diagram_box(diagram, i)->role == LW_BOX_LAYER;
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        is_constant[edge->to->position] &= is_constant[edge->from->position];
    }
    for (size_t i = diagram->edges.count; i-- > 0;) {
        lw_box *from = lw_diagram_edge(diagram, i)->from;
        size_t use = lw_diagram_edge(diagram, i)->to->anchor;
        if (is_constant[from->position] && (from->side == 0 || use < from->anchor)) {
            from->anchor = use;
            from->side = -1;
        }
    }
    free(is_constant);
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
