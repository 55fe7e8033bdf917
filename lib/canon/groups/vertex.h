/* The graph on which groups are found. It starts with a vertex for each node of the canonical form
 * that does more than rearrange. Each pass then merges some vertices, and the graph shrinks. */
#ifndef LW_CANON_GROUPS_VERTEX_H
#define LW_CANON_GROUPS_VERTEX_H

#include "canon/outline.h"

#include <layerwalk/groups.h>

enum {
    LW_MOST_MEMBERS = 96, /* Of an idiom or a block. It bounds every search. */
};

typedef struct lw_vertex {
    lw_group group;
    const lw_node *node;       /* NULL if it was merged from others. */
    struct lw_vertex **inputs; /* Each once. */
    size_t input_count;
    struct lw_vertex *user; /* The last. */
    size_t user_count;
    size_t index;            /* In its graph's order. */
    struct lw_vertex *proxy; /* The port that stands for it in a sub-graph. */
    uint64_t form;           /* As the signature, without sizes. */
    size_t stamp;            /* Scratch: `count` holds if this is the search's own stamp. */
    size_t count;
    bool is_port; /* An input, or a value from outside the graph. */
    bool is_output;
    bool has_weights;
    bool upsamples;
    bool is_apart;
} lw_vertex;

struct lw_grouping {
    lw_outline outline;
    lw_list groups; /* lw_vertex *, by id. */
    const lw_group *root;
    lw_vertex **by_node;
    lw_vertex **by_layer;
    lw_membership *memberships;
};

/* One graph's vertices. */
typedef struct lw_grouper {
    lw_grouping *grouping;
    const lw_graph *graph;
    const bool *apart;
    lw_list order; /* lw_vertex *, each after its inputs. */
    bool has_merged;
    size_t *stamps;
    lw_error *error;
} lw_grouper;

/* A few vertices. One that is full takes no more, and is then of no use. */
typedef struct lw_members {
    lw_vertex *items[LW_MOST_MEMBERS];
    size_t count;
    bool is_full;
} lw_members;

static inline lw_vertex *lw_vertex_at(const lw_grouper *self, size_t index) {
    return ((lw_vertex **)self->order.items)[index];
}

static inline lw_vertex *lw_vertex_child(const lw_vertex *vertex, size_t index) {
    return (lw_vertex *)vertex->group.children[index];
}

/* Whether it may still be merged. */
static inline bool lw_is_free(const lw_vertex *vertex) {
    return vertex != NULL && !vertex->is_port && vertex->group.parent == NULL;
}

static inline bool lw_is_idiom(const lw_vertex *vertex, lw_idiom idiom) {
    return lw_is_free(vertex) && vertex->group.idiom == idiom;
}

/* Whether it is one free layer of this kind. */
static inline bool lw_is_kind(const lw_vertex *vertex, lw_kind kind) {
    return vertex != NULL && vertex->node != NULL && vertex->group.parent == NULL &&
           vertex->node->descriptor.kind == kind;
}

static inline bool lw_does(const lw_vertex *vertex, lw_arithmetic_operation operation) {
    return lw_is_kind(vertex, LW_KIND_ARITHMETIC) && vertex->node->input_count == 2 &&
           vertex->node->descriptor.as.arithmetic.operation == operation;
}

/* The only thing that needs its results, or NULL. */
static inline lw_vertex *lw_sole_user(const lw_vertex *vertex) {
    return vertex != NULL && vertex->user_count == 1 && !vertex->is_output ? vertex->user : NULL;
}

static inline lw_vertex *lw_sole_input(const lw_vertex *vertex) {
    return vertex != NULL && vertex->input_count == 1 ? vertex->inputs[0] : NULL;
}

/* The next in a plain chain, or NULL. */
static inline lw_vertex *lw_follower(const lw_vertex *vertex) {
    lw_vertex *user = lw_sole_user(vertex);
    return lw_is_free(user) && user->input_count == 1 ? user : NULL;
}

static inline void lw_members_start(lw_members *members) {
    members->count = 0;
    members->is_full = false;
}

/* vertex.c */

/* A blank vertex. Unless it is a port it is a group, and has an id. */
LW_MUST_USE lw_status lw_new_vertex(lw_grouper *self, bool is_port, lw_vertex **vertex);
/* What now gives one of a layer's operands; NULL for a weight, and past the last. */
lw_vertex *lw_feeder(const lw_grouper *self, const lw_vertex *vertex, size_t operand);
/* An operand that is one constant number; else NaN. */
double lw_number_at(const lw_vertex *vertex, size_t operand);

bool lw_members_have(const lw_members *members, const lw_vertex *vertex);
/* Unless it is there already. */
void lw_members_add(lw_members *members, lw_vertex *vertex);
/* How many of the members take a vertex as an input. */
size_t lw_members_using(const lw_members *members, const lw_vertex *vertex);
/* Whether all are free, and only `end` is needed by anything else. */
bool lw_members_end_in(const lw_members *members, const lw_vertex *end);
/* Adds `end`, and all that lies on a path to it from `start`. */
void lw_members_between(lw_grouper *self, lw_members *members, const lw_vertex *start,
                        lw_vertex *end);

/* Makes the items, which it sorts, the children of a new vertex. That takes the layer and the facts
 * of `chief`, which may be NULL. No path may leave the items and come back. */
LW_MUST_USE lw_status lw_merge(lw_grouper *self, lw_idiom idiom, lw_vertex **items, size_t count,
                               const lw_vertex *chief, lw_vertex **merged);
/* Puts merged vertices in the place of their last children, and counts users again. */
void lw_relink(lw_grouper *self);
/* The same for any merges: it orders the vertices afresh, and keeps each chain together. */
LW_MUST_USE lw_status lw_reorder_vertices(lw_grouper *self);

/* leaves.c */

/* Adds a node's vertex, if it needs one. `bodies` are the groups of its sub-graphs. */
LW_MUST_USE lw_status lw_add_node(lw_grouper *self, const lw_node *node, const lw_list *bodies);
/* Whether a layer of this kind only rearranges, repeats or rounds its first input. */
bool lw_only_passes(lw_kind kind);
/* Whether it is a layer that has no weights to speak of, and no idiom. */
bool lw_is_plain(const lw_vertex *vertex);
/* The size of a tensor's last axis, or 0. */
int64_t lw_last_size(const lw_tensor *tensor);

/* signatures.c: once its facts are final. */
void lw_sign_vertex(lw_vertex *vertex);

/* Each of these merges the idiom that is found from a free vertex, if there is one. */
typedef lw_status lw_matcher(lw_grouper *self, lw_vertex *vertex);

lw_matcher lw_match_activation; /* activations.c */
lw_matcher lw_match_norm;       /* norms.c */
lw_matcher lw_match_rotary;     /* attention.c */
lw_matcher lw_match_attention;
lw_matcher lw_match_trimmings; /* units.c */
lw_matcher lw_match_mlp;
lw_matcher lw_match_gated_mlp;
lw_matcher lw_match_squeeze_excite;
lw_matcher lw_match_inverted;
lw_matcher lw_match_separable;
lw_matcher lw_match_residual; /* blocks.c */
lw_matcher lw_match_branches;
lw_matcher lw_match_transformer;
lw_matcher lw_match_stage; /* stages.c */
lw_matcher lw_match_period;
lw_matcher lw_match_heads; /* heads.c */

/* These work on the whole graph. */
LW_MUST_USE lw_status lw_find_output_heads(lw_grouper *self);
LW_MUST_USE lw_status lw_find_pyramid(lw_grouper *self);    /* pyramid.c */
LW_MUST_USE lw_status lw_find_arithmetic(lw_grouper *self); /* sections.c */
/* Gives the graph's own group. */
LW_MUST_USE lw_status lw_find_sections(lw_grouper *self, lw_vertex **whole);

#endif
