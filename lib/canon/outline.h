/* A network as the comparer sees it: a node for each layer, input and output of every graph. A
 * normalised outline, the canonical form, has fewer and plainer nodes that compute the same. */
#ifndef LW_CANON_OUTLINE_H
#define LW_CANON_OUTLINE_H

#include "canon/weight.h"
#include "ops/op.h"
#include "ops/rounding/behaviour.h"

typedef struct lw_node lw_node;

/* A node's result, or a weight. With neither, an optional input that is left out. */
typedef struct lw_operand {
    lw_node *node;
    size_t output;
    /* Permutes are not nodes in a normalised outline. This takes the result to what its user sees.
     */
    lw_axis_order order;
    bool is_shared; /* Something else uses the result too. */
    const lw_weight *weight;
    const lw_tensor *tensor; /* As the file has it. */
} lw_operand;

/* How a result's real numbers are held. Without codes, as they are. */
typedef struct lw_coding {
    const lw_quantisation *codes;
    lw_dtype dtype;
} lw_coding;

typedef enum lw_outline_reading {
    LW_OUTLINE_LITERAL,
    LW_OUTLINE_NORMALISED,
    /* Also without any rounding: codes are the real numbers that they stand for. */
    LW_OUTLINE_REAL,
    /* The same, but an activation that is spelt out in several layers stays so. */
    LW_OUTLINE_STEPWISE,
    /* As LW_OUTLINE_REAL, for its structure alone: it has no hashes or users, and what depends only
     * on shapes and weights is a weight, which has no data unless it is tiny. */
    LW_OUTLINE_SKETCHED,
} lw_outline_reading;

typedef enum lw_node_role {
    LW_NODE_LAYER,
    LW_NODE_INPUT,
    LW_NODE_OUTPUT,
} lw_node_role;

/* Hashes by which two nodes are alike, each less strict than the last. */
typedef enum lw_likeness {
    LW_ALIKE_EXACTLY,
    LW_ALIKE_IN_FORM, /* All but the values of weights. */
    LW_ALIKE_IN_TITLE,
    LW_ALIKE_IN_KIND,
    LW_ALIKE_IN_ROLE,
    LW_LIKENESS_COUNT,
} lw_likeness;

struct lw_node {
    lw_node_role role;
    size_t index; /* In its outline. */
    const char *name;
    const lw_graph *graph;
    const lw_layer *layer;
    /* The layer whose results it gives. NULL for a step within a layer, whose result has no tensor.
     */
    const lw_layer *last;
    const lw_layer *norm;    /* A batch norm that it has taken in. */
    const lw_tensor *tensor; /* Of an input or an output, */
    size_t position;         /* and its place among them. */
    lw_axis_order frame; /* Takes the file's axes to those of the node's descriptor and result. */
    lw_descriptor descriptor;
    lw_coding *codings; /* For each result, if normalising gave some one. See lw_coding_of(). */
    /* The layer's inputs, then the inputs and outputs of its sub-graphs. */
    lw_operand *operands;
    size_t input_count;
    size_t operand_count;

    lw_node **users;
    size_t user_count;
    uint64_t likeness[LW_LIKENESS_COUNT];
    /* Exactly, and in form: of the node with all that it comes from, and all that it leads to. */
    uint64_t past[2];
    uint64_t future[2];
    bool has_large_weights;
    bool is_live;
    bool is_real;   /* Its outline is read without rounding. */
    bool is_listed; /* In the list of changes. */
    lw_node *partner;

    /* For the list of changes. */
    const lw_layer *after;
    size_t rank; /* Its position, among the ports that have a partner. */
};

typedef struct lw_outline {
    const lw_network *network;
    lw_outline_reading reading;
    lw_arena arena;
    lw_list nodes;      /* lw_node *, each after its operands. */
    lw_operand *values; /* By tensor id: what each tensor is, in the file's axes. */
    lw_node **owners;   /* By layer id, for layers with sub-graphs. */
    lw_engine engine;   /* Works out constants, */
    lw_list computed;   /* which are these lw_array. */
    lw_error *error;
} lw_outline;

/* For a float network and its quantised twin. A quantiser rounds after each layer of a spelt-out
 * activation, and drops its clip, so where both spell it out they are read step by step. */
lw_outline_reading lw_reading_of_twins(const lw_network *a, const lw_network *b);

/* The outline must not move. Close it even if this fails. */
LW_MUST_USE lw_status lw_outline_open(lw_outline *self, const lw_network *network,
                                      lw_outline_reading reading, lw_error *error);
void lw_outline_close(lw_outline *self);

static inline lw_node *lw_outline_node(const lw_outline *self, size_t index) {
    return ((lw_node **)self->nodes.items)[index];
}

/* Appends a copy of a node, and points `result` at it. */
LW_MUST_USE lw_status lw_outline_add(lw_outline *self, const lw_node *draft, lw_operand *result);
/* Says what one of a layer's results is. */
void lw_outline_define(lw_outline *self, const lw_tensor *tensor, lw_operand value);

lw_coding lw_coding_of(const lw_node *node, size_t output);
bool lw_codings_agree(lw_coding a, lw_coding b);
/* Whether its users take it as plain integers, even if those are codes. */
bool lw_is_raw(const lw_tensor *tensor);

/* Whether the tensor is its node's result, in some order, and not a step on the way to it. */
bool lw_is_node_result(const lw_outline *self, const lw_tensor *tensor);

/* Whether its first two operands may be swapped. */
bool lw_node_commutes(const lw_node *node);
/* Its first operand that is a node's result, or NULL. */
lw_node *lw_node_source(const lw_node *node);

/* Fills in the users and the hashes. */
LW_MUST_USE lw_status lw_outline_sign(lw_outline *self);
uint64_t lw_mix(uint64_t hash, uint64_t more);
uint64_t lw_mix_text(uint64_t hash, const char *text);

/* Sets the partners. */
LW_MUST_USE lw_status lw_outlines_match(lw_outline sides[2], lw_error *error);

#endif
