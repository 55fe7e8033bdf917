/* The graphs of an ONNX file, node for node as the runtime sees it. A network will not do here:
 * loading one rewrites operators and lifts their inputs into fields. */
#ifndef LW_BACKENDS_ONNXRUNTIME_GRAPH_H
#define LW_BACKENDS_ONNXRUNTIME_GRAPH_H

#include "backends/onnxruntime/layout.h"
#include "backends/runner/child/onnx_fields.h"
#include "base/map.h"
#include "base/protobuf.h"

#include <layerwalk/list.h>

typedef struct ort_tensor ort_tensor;
typedef struct ort_node ort_node;
typedef struct ort_graph ort_graph;

/* What a tensor of either graph holds: a tensor of the source graph, transposed. Source tensors
 * that are sure to hold the same elements have one root. */
typedef struct ort_meaning {
    ort_tensor *root; /* NULL if it is not known. */
    ort_order order;
} ort_meaning;

typedef struct ort_use {
    const ort_node *node;
    struct ort_use *next;
} ort_use;

typedef enum ort_form {
    ORT_PLAIN,
    ORT_BLOCKED,      /* Claims to be NCHW, and holds blocks of channels. */
    ORT_BLOCKED_OPEN, /* The same, reshaped to five axes for a broadcast. */
} ort_form;

enum {
    ORT_CHANNELS_UNKNOWN = -1,
};

struct ort_tensor {
    const char *name;
    /* What it is called in a piece. The optimiser may give a tensor in a body the name of one
     * outside, and the runtime does not load such a model. */
    const char *alias;
    ort_node *producer; /* NULL for inputs and weights. */
    bool is_weight;
    bool is_static; /* A weight, or computed from weights alone. */
    bool is_input;
    bool is_output;
    ort_tensor *outer;      /* The same in the graph around, if a body takes it from there. */
    lw_pb_field definition; /* Of a weight: its field in a graph. */
    lw_bytes declaration;   /* Its name and type, if the graph states them. */
    lw_array weight;        /* Without data if that is external. */
    /* Where an operator quantised it; the zero point may still be NULL. */
    const ort_tensor *scale;
    const ort_tensor *zero_point;
    ort_meaning meaning;

    /* In the source graph. */
    const char *key;          /* What the host calls it; NULL if it is not wanted. */
    const char *inlined_name; /* What it is called once its branch has replaced its If. */
    bool is_dissolved;        /* That has happened, and `outer` stands for it. */
    bool is_folded;           /* It is a condition, and the optimiser has found it to be `truth`. */
    bool truth;
    ort_use *users;     /* Of a root: the nodes that compute something new from its elements. */
    ort_tensor *holder; /* Of a root: the first executed tensor that holds its elements. */
    ort_tensor *own;    /* The executed tensor that stands in its very place. */
    size_t visited;

    /* In the executed graph. */
    ort_form form;
    int64_t channels;          /* Of a blocked one, without the padding; 0 if there is none. */
    ort_meaning plain_meaning; /* Of a blocked one: what the name of its plain copy says. */
    bool altered;              /* The optimiser moved some computation to before it. */
    bool is_exposed;
    bool is_operand;   /* Of a piece that does not compute it. */
    size_t last_piece; /* That needs it. */
    struct ort_value *value;
};

struct ort_node {
    const char *name;
    const char *op;
    const char *domain;
    ort_tensor **inputs; /* NULL where one is left out, as in `outputs`. */
    size_t input_count;
    ort_tensor **outputs;
    size_t output_count;
    lw_bytes message;
    bool has_subgraphs;
    ort_graph *bodies;     /* The first; each has the next. */
    ort_tensor **captures; /* What they take from outside, at any depth. */
    size_t capture_count;
    size_t position; /* From 1, in `nodes`. */

    bool was_inlined; /* In the source graph: it has come from a branch. */

    /* In the executed graph. */
    size_t piece;
    double *seconds; /* For each profiled sample; negative or NULL if not known. */
};

struct ort_graph {
    lw_bytes file; /* Of the main graph. */
    const ort_graph *parent;
    ort_node *owner; /* Of a body. */
    lw_bytes role;   /* The attribute that holds it. */
    ort_graph *next;
    lw_list bodies;  /* ort_graph *: those of its own nodes. */
    lw_list inputs;  /* ort_tensor *, without weights. */
    lw_list outputs; /* ort_tensor * */
    lw_arena arena;
    lw_map tensors;
    lw_list all_tensors; /* ort_tensor * */
    lw_list nodes;       /* ort_node *, each after those that feed it. */
    bool has_subgraphs;
    lw_error *error;
};

/* Call ort_graph_free() whether or not this succeeds. */
LW_MUST_USE lw_status ort_graph_read(ort_graph *graph, const char *path, lw_error *error);
void ort_graph_free(ort_graph *graph);

ort_node *ort_graph_node(const ort_graph *graph, size_t index);
ort_tensor *ort_tensor_at(const lw_list *tensors, size_t index);
/* The inputs, then the captures. */
size_t ort_operand_count(const ort_node *node);
ort_tensor *ort_operand(const ort_node *node, size_t index);
/* The body in the attribute of this name, or NULL. */
ort_graph *ort_body(const ort_node *node, const char *role);
/* Says of the results whether they are static, and how they are quantised. */
void ort_describe_outputs(const ort_node *node);
/* NULL if it is left out or there are not so many. */
ort_tensor *ort_input(const ort_node *node, size_t index);
/* Whether the operator is one of the words. `node` may be NULL. */
bool ort_is(const ort_node *node, const char *words);
/* Whether it only rearranges or picks the elements of its first input. */
bool ort_moves_elements(const ort_node *node);

/* The message of the attribute with this name; empty if there is none. */
lw_bytes ort_attribute(const ort_node *node, const char *name);
/* An item of an attribute that is a list; 0 if there is none. */
int64_t ort_listed_int(const ort_node *node, const char *name, size_t index);
/* 0 also if no shape is stated. */
size_t ort_declared_rank(const ort_tensor *tensor);
/* False unless it is a Transpose that states its order. */
bool ort_transposes(const ort_node *node, ort_order *order);

#endif
