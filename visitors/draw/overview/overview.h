/* An overview is a cut through the tree of groups: those above it are open, and each just below it
 * is one box. All its boxes are in one diagram, in the order of the tree. */
#ifndef LW_VISITORS_DRAW_OVERVIEW_OVERVIEW_H
#define LW_VISITORS_DRAW_OVERVIEW_OVERVIEW_H

#include "../layout.h"
#include "../rows.h"

enum {
    LW_MOST_OVERVIEW_BOXES = 60, /* With outlines and pills. A set of boxes fits a uint64_t. */
    LW_MOST_COLUMNS = 6,
};

/* The start that the names of some layers share. */
typedef struct lw_module {
    const char *name; /* NULL while there is no layer. */
    size_t length;
    bool is_python; /* It is written with dots, as in the model's source. */
} lw_module;

typedef struct lw_group_plan {
    size_t layer_count; /* Without those that are tucked away. */
    lw_module module;
    bool is_pinned; /* It holds a layer that must have a box of its own. */
    bool is_open;
    lw_box *box; /* For a group without children: the box that it is in. */
} lw_group_plan;

typedef struct lw_overview {
    lw_scene *scene;
    lw_plan *plan;
    const lw_grouping *grouping;
    const bool *pins;      /* By layer id; NULL if no layer gets a box for its mark. */
    lw_group_plan *groups; /* By id. */
    /* By tensor id: what it is before any tucked layers. NULL if no edge carries it. */
    const lw_tensor **origins;
    lw_box **boxes; /* By layer id. NULL for a layer that is tucked away. */
    lw_graphviz *graphviz;
    lw_error *error;
} lw_overview;

static inline lw_group_plan *lw_plan_of_group(const lw_overview *self, const lw_group *group) {
    return &self->groups[group->id];
}

/* Whether a box counts the layer, and it is not tucked away. */
static inline bool lw_is_boxed(const lw_overview *self, const lw_layer *layer) {
    return lw_membership_of(self->grouping, layer) == LW_MEMBER_COMPUTES ||
           (self->pins != NULL && self->pins[lw_layer_id(layer)]);
}

/* The first child of this idiom, or NULL. */
static inline const lw_group *lw_child_of(const lw_group *group, lw_idiom idiom) {
    for (size_t i = 0; i < group->child_count; i++) {
        if (group->children[i]->idiom == idiom) {
            return group->children[i];
        }
    }
    return NULL;
}

/* The outline at the top level that a box is in, or else the box. */
static inline lw_box *lw_outermost(lw_box *box) {
    while (box->outline != NULL) {
        box = box->outline;
    }
    return box;
}

/* modules.c */

/* Gives each group its count of layers, its module and its pin. */
void lw_survey_groups(lw_overview *self);
/* "encoder/layer.{0…11}", or nothing if the names say nothing of the group. */
void lw_text_module(lw_text *text, const lw_overview *self, const lw_group *group);
/* "mostly decoder", if two in three of a box's layers are in one outermost module. */
void lw_text_main_module(lw_text *text, const lw_overview *self, const lw_box *box);

/* cut.c: opens groups until there would be over `most` boxes, and says how many there are. */
size_t lw_choose_cut(lw_overview *self, size_t most);

/* boxes.c: fills an empty diagram with boxes, and tells each its layers. */
LW_MUST_USE lw_status lw_add_overview_boxes(lw_overview *self);

/* links.c */

void lw_trace_origins(lw_overview *self);
/* Adds the edges, and pills for the inputs and outputs. Sorts the diagram. */
LW_MUST_USE lw_status lw_link_overview(lw_overview *self);

/* words.c */

/* What of a group's sizes its words state. */
typedef struct lw_detail {
    bool has_sizes;
    bool has_stride;
} lw_detail;

/* What it is, in a line: "conv 3×3, 64, stride 2, ReLU". */
void lw_text_group(lw_text *text, const lw_group *group, lw_detail detail);
/* A word or two for groups of its kind: "conv", "residual block". */
void lw_text_group_noun(lw_text *text, const lw_group *group);
/* Lines on what it holds, each ended by a newline. */
void lw_text_contents(lw_text *text, const lw_group *group, lw_detail detail);

/* captions.c: gives the boxes their words and sizes, and the edges their labels. */
LW_MUST_USE lw_status lw_caption_overview(lw_overview *self);

/* These two place a diagram that flows down, and give LW_SKIP if they cannot. */

/* columns.c */
LW_MUST_USE lw_status lw_place_columns(const lw_overview *self, size_t count);
/* hourglass.c: a chain whose skips are nested goes down one column and up another. */
LW_MUST_USE lw_status lw_place_hourglass(const lw_overview *self);

/* columns.c: gives an edge a curve through the points, with round corners. It ends in its arrow. */
LW_MUST_USE lw_status lw_route_edge(lw_edge *edge, const lw_point *points, size_t count,
                                    lw_error *error);

#endif
