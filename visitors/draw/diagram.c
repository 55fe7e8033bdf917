/* The boxes and edges of one graph. */
#include "captions.h"

#include <stdlib.h>

lw_status lw_diagram_add_box(lw_diagram *diagram, const lw_network *network, lw_box model,
                             lw_box **box, lw_error *error) {
    lw_box *added = malloc(sizeof *added);
    model.is_nested = lw_graph_owner(diagram->graph) != NULL;
    model.serial = model.position = model.anchor = diagram->boxes.count;
    if (added == NULL || lw_list_push(&diagram->boxes, &added, sizeof added, error) != LW_OK) {
        free(added);
        return LW_NO_MEMORY(error);
    }
    *added = model;
    *box = added;
    return lw_caption_box(network, added, error);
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
    free(diagram->title);
    free(diagram);
}
