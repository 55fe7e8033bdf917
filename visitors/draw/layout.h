/* Giving a scene its coordinates. Graphviz's time grows far faster than a graph, so a diagram is
 * cut into pieces of bounded size, which are laid out one by one and stacked. */
#ifndef LW_VISITORS_DRAW_LAYOUT_H
#define LW_VISITORS_DRAW_LAYOUT_H

#include "scene.h"

/* A run of a diagram's boxes, and the edges that end in them. Neighbouring pieces share one box, a
 * joint, that no edge passes by: it is alone at the foot of one and at the head of the next. */
typedef struct lw_piece {
    lw_box **boxes;
    size_t box_count;
    lw_edge *edges;
    size_t edge_count;
    bool starts_at_joint; /* That box has its place already. */
    bool ends_at_joint;
    bool is_turned; /* It will flow right, so its boxes and labels have their sides swapped. */
} lw_piece;

static inline size_t lw_piece_index(const lw_piece *piece, const lw_box *box) {
    return box->position - piece->boxes[0]->position;
}

LW_MUST_USE lw_status lw_scene_place(lw_scene *scene, lw_error *error);
/* Sets a diagram's bounds, once all in it has a place. */
void lw_measure_bounds(lw_diagram *diagram);

/* Replaces the edges that keep a diagram from being cut by a pair of named stubs, and appends each
 * lw_piece to `pieces`. */
LW_MUST_USE lw_status lw_cut_diagram(const lw_plan *plan, lw_diagram *diagram, lw_list *pieces,
                                     lw_error *error);

typedef struct lw_effort {
    size_t ranks; /* The rows of boxes. */
    size_t spans; /* The ranks that the edges span in all. */
} lw_effort;

enum {
    LW_EASY_SPANS = 1500, /* Past this, a piece is tangled, and Graphviz cuts its searches short. */
};

LW_MUST_USE lw_status lw_estimate_effort(const lw_piece *piece, lw_effort *effort, lw_error *error);

typedef struct lw_graphviz lw_graphviz;

/* NULL if memory runs out. */
lw_graphviz *lw_graphviz_open(void);
void lw_graphviz_close(lw_graphviz *graphviz);
/* Places the boxes and routes the edges. LW_SKIP if the piece is more than Graphviz can do soon. */
LW_MUST_USE lw_status lw_graphviz_place(lw_graphviz *graphviz, const lw_piece *piece,
                                        lw_error *error);

/* What an edge adds to a path's claim to be the straight one. */
double lw_edge_worth(const lw_edge *edge);

/* From one rank to the next. Labels need more where they lie along their edges. */
double lw_rank_gap(const lw_piece *piece);
/* Finds room for the labels of a placed piece's edges. */
void lw_place_labels(const lw_piece *piece);
/* For an upright edge that has nothing on its right. */
void lw_label_upright(lw_edge *edge, bool is_turned);

/* The pieces that have been placed, by all that their layout depends on. Start from {0}. */
typedef struct lw_memory {
    void *tree;
} lw_memory;

/* Gives a piece the layout of an earlier one that is like it. If there is none, it returns LW_SKIP
 * and remembers this one, which the caller must then place. */
LW_MUST_USE lw_status lw_recall_piece(lw_memory *memory, const lw_piece *piece, lw_error *error);
void lw_memory_free(lw_memory *memory);

enum {
    LW_CURVE_STEPS = 8, /* Straight steps that stand for one Bézier segment. */
};

/* A point along an edge, for each step from 0 to lw_edge_steps(). */
size_t lw_edge_steps(const lw_edge *edge);
lw_point lw_edge_point(const lw_edge *edge, size_t step);

#endif
