/* What a picture shows. The scene follows a plan, layout gives it coordinates, and a renderer
 * writes it. Lengths are in points, and y grows downwards. */
#ifndef LW_VISITORS_DRAW_SCENE_H
#define LW_VISITORS_DRAW_SCENE_H

#include "plan.h"

#include <layerwalk/groups.h>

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

static inline lw_area lw_area_moved(lw_area area, lw_point by) {
    return (lw_area){area.left + by.x, area.top + by.y, area.width, area.height};
}

static inline bool lw_areas_overlap(lw_area a, lw_area b) {
    return a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height &&
           b.top < a.top + a.height;
}

/* Mirrored in the diagonal. A picture that flows right is laid out downwards, and then turned. */
static inline lw_area lw_area_turned(lw_area area) {
    return (lw_area){area.top, area.left, area.height, area.width};
}

typedef enum lw_box_role {
    LW_BOX_LAYER,
    LW_BOX_INPUT,
    LW_BOX_OUTPUT,
    LW_BOX_REFERENCE, /* A tensor from elsewhere: captured, constant, or one end of a cut edge. */
    LW_BOX_BLOCK,     /* Around a frame with the first of some blocks that are alike. */
    LW_BOX_PORT,      /* Where the main tensor enters or leaves that frame. */
    LW_BOX_ABSENT,    /* A layer that only the overlay has. */
    LW_BOX_GROUP,     /* In an overview: an idiom, a block or a stage. */
    LW_BOX_OUTLINE,   /* In an overview: a group that is open. It lies behind the boxes in it. */
} lw_box_role;

typedef enum lw_row_role {
    LW_ROW_FACT,
    LW_ROW_FIGURE, /* The overlay's value. */
    LW_ROW_NOTE,
    LW_ROW_LINE, /* This and a name are centred, and have no value. */
    LW_ROW_NAME,
} lw_row_role;

typedef struct lw_row {
    lw_row_role role;
    char *label;
    char *value;
} lw_row;

typedef struct lw_box {
    lw_box_role role;
    const lw_layer *layer;   /* For a layer, absent or not. */
    const lw_mark *mark;     /* Its mark, if that has a category. */
    double value;            /* The greatest among the layers that it stands for, or NaN. */
    const lw_tensor *tensor; /* For a pill or a port. */
    const lw_tensor *twin;   /* The last of the tensors that it stands for, or NULL. */
    lw_repeat *repeat;       /* For a block, which owns it. */
    const lw_repeat *within; /* The innermost repeat around it. */
    bool is_nested;          /* In a sub-graph. */
    char *title;             /* All of a box's text is printable. */
    char *subtitle;          /* A tensor's type, a block's names, or a category; else NULL. */
    lw_list rows;            /* lw_row */
    lw_list frames;          /* lw_diagram *: a layer's sub-graphs, or a block's layers. */
    lw_area area;            /* Within its diagram. */
    double text_width;       /* Of its rows, or of a block's names. */
    size_t serial;           /* In the order of their making. */
    size_t position;         /* In its diagram's list. */
    size_t last_edge;        /* While the scene is made: 1 + the last edge that starts here. */
    /* Where lw_diagram_sort() puts it: before (-1), at (0) or after (1) a position. */
    size_t next_position;
    int side;

    /* In an overview: */
    const lw_group *group;
    struct lw_box *outline; /* The innermost around it. */
    lw_family family;
    lw_list members;    /* size_t: the ids of its layers, with those that are tucked into it. */
    size_t layer_count; /* Without those. */
    lw_area heading;    /* Of an outline, within the diagram. */
} lw_box;

typedef struct lw_edge {
    lw_box *from;
    lw_box *to;
    const lw_tensor *tensor;
    bool is_remote;    /* From a pill to a slice that was moved far from it. */
    bool is_straight;  /* It should be, even if it is not on the longest path. */
    size_t operand;    /* Of the layer that it ends in. */
    bool is_capture;   /* Used by a layer's sub-graphs, and not by the layer itself. */
    lw_dtype rounding; /* The codes that a tucked pair takes it through, if any. */
    size_t bundled;    /* The other tensors that it stands for. */
    size_t serial;
    lw_list curve; /* lw_point: a start, then three for each Bézier segment, up to the arrow. */
    char *label;   /* NULL if it has none. */
    lw_area label_area; /* Without width if there is no room for it. */
} lw_edge;

/* A graph or a block. Once sorted, every edge points forwards, and edges are in the order of their
 * heads. */
typedef struct lw_diagram {
    const lw_graph *graph;
    const lw_repeat *within;
    bool has_ports; /* As its first and its last box. */
    lw_list order;  /* Of a graph's layers; its repeats refer to it. */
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

typedef struct lw_scene {
    lw_plan plan;
    lw_diagram *diagram;
    size_t layer_boxes;
    lw_grouping *grouping; /* Of an overview, */
    size_t unused_ports;   /* which leaves out the inputs and outputs that have no edge. */
} lw_scene;

/* Follows the plan. The caller frees the diagram, whatever the outcome. */
LW_MUST_USE lw_status lw_scene_build(lw_scene *scene, lw_error *error);

/* overview/overview.c: builds the scene and lays it out, more coarsely until it fits a page. */
LW_MUST_USE lw_status lw_scene_overview(lw_scene *scene, lw_error *error);

/* As lw_diagram_add_box(), without text or size. */
LW_MUST_USE lw_status lw_diagram_add_blank(lw_diagram *diagram, lw_box model, lw_box **box,
                                           lw_error *error);
/* Appends a copy of `model`, with its text and its size filled in. */
LW_MUST_USE lw_status lw_diagram_add_box(lw_diagram *diagram, const lw_plan *plan, lw_box model,
                                         lw_box **box, lw_error *error);
LW_MUST_USE lw_status lw_diagram_add_edge(lw_diagram *diagram, lw_edge edge, lw_error *error);
/* Turns all that has a place in it, but for its frames. */
void lw_diagram_turn(lw_diagram *diagram);
void lw_diagram_sort(lw_diagram *diagram);
/* Moves to just before their first use the layers that depend on weights alone, and the slices of
 * an input that is cut into many, as a streaming model's cache is. Files often list them all at the
 * start, and their edges would then span the whole graph. */
LW_MUST_USE lw_status lw_diagram_defer(lw_diagram *diagram, lw_error *error);
void lw_diagram_free(lw_diagram *diagram);

/* The size of the whole picture, once it is laid out. An overview's page may be a little larger. */
lw_area lw_scene_extent(const lw_scene *scene);
lw_area lw_scene_page(const lw_scene *scene);

LW_MUST_USE lw_status lw_render_svg(const lw_scene *scene, FILE *stream, lw_error *error);
LW_MUST_USE lw_status lw_render_png(const lw_scene *scene, FILE *stream, lw_error *error);
LW_MUST_USE lw_status lw_render_pdf(const lw_scene *scene, FILE *stream, lw_error *error);
/* Needs no layout. */
LW_MUST_USE lw_status lw_render_dot(const lw_scene *scene, FILE *stream, lw_error *error);

#endif
