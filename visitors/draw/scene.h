/* What a picture shows. A walk makes the scene, layout gives it coordinates, and a renderer writes
 * it. Lengths are in points, and y grows downwards. */
#ifndef LW_VISITORS_DRAW_SCENE_H
#define LW_VISITORS_DRAW_SCENE_H

#include <layerwalk/list.h>
#include <layerwalk/network.h>

#include <stdio.h>

typedef struct lw_point {
    double x;
    double y;
} lw_point;

typedef struct lw_area {
    double left;
    double top;
    double width;
    double height;
} lw_area;

typedef enum lw_box_role {
    LW_BOX_LAYER,
    LW_BOX_INPUT,
    LW_BOX_OUTPUT,
    LW_BOX_REFERENCE, /* A tensor from elsewhere: captured, constant, or one end of a cut edge. */
} lw_box_role;

typedef struct lw_row {
    char *label;
    char *value;
} lw_row;

typedef struct lw_box {
    lw_box_role role;
    const lw_layer *layer;   /* For a layer. */
    const lw_tensor *tensor; /* For the rest. */
    bool is_nested;          /* In a sub-graph. */
    char *title;             /* All of a box's text is printable. */
    char *subtitle;          /* A tensor's type, or NULL. */
    lw_list rows;            /* lw_row */
    lw_list frames;          /* lw_diagram *: a layer's sub-graphs. */
    lw_area area;            /* Within its diagram. */
    size_t serial;           /* In the order of their making. */
    size_t position;         /* In its diagram's list. */
    /* Where lw_diagram_sort() puts it: before (-1), at (0) or after (1) a position. */
    size_t anchor;
    int side;
} lw_box;

typedef struct lw_edge {
    lw_box *from;
    lw_box *to;
    const lw_tensor *tensor;
    bool is_capture; /* Used by a layer's sub-graphs, and not by the layer itself. */
    size_t serial;
    lw_list curve; /* lw_point: a start, then three for each Bézier segment, up to the arrow. */
    char *label;   /* NULL if it has none. */
    lw_area label_area;
} lw_edge;

/* One graph. Once sorted, every edge points forwards, and edges are in the order of their heads. */
typedef struct lw_diagram {
    const lw_graph *graph;
    char *title;
    lw_list boxes;  /* lw_box * */
    lw_list edges;  /* lw_edge */
    lw_area bounds; /* Around all that it holds, in its own coordinates. */
    lw_area frame;  /* For a sub-graph: relative to the corner of its layer's box. */
} lw_diagram;

static inline lw_box *lw_diagram_box(const lw_diagram *diagram, size_t position) {
    return ((lw_box **)diagram->boxes.items)[position];
}

static inline lw_edge *lw_diagram_edge(const lw_diagram *diagram, size_t index) {
    return (lw_edge *)diagram->edges.items + index;
}

static inline lw_diagram *lw_box_frame(const lw_box *box, size_t index) {
    return ((lw_diagram **)box->frames.items)[index];
}

/* The caller frees the main graph's diagram, whatever the outcome. */
LW_MUST_USE lw_status lw_scene_build(const lw_network *network, lw_diagram **diagram,
                                     lw_error *error);

/* Appends a copy of `model`, anchored where it is, with its text and its size filled in. */
LW_MUST_USE lw_status lw_diagram_add_box(lw_diagram *diagram, const lw_network *network,
                                         lw_box model, lw_box **box, lw_error *error);
LW_MUST_USE lw_status lw_diagram_add_edge(lw_diagram *diagram, lw_edge edge, lw_error *error);
void lw_diagram_sort(lw_diagram *diagram);
void lw_diagram_free(lw_diagram *diagram);

LW_MUST_USE lw_status lw_render_svg(const lw_network *network, const lw_diagram *diagram,
                                    FILE *stream, lw_error *error);
/* Needs no layout. */
LW_MUST_USE lw_status lw_render_dot(const lw_network *network, const lw_diagram *diagram,
                                    FILE *stream, lw_error *error);

#endif
