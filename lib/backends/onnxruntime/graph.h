/* The main graph of an ONNX file, node for node as the runtime sees it. A network will not do here:
 * loading one rewrites operators and lifts their inputs into fields. */
#ifndef LW_BACKENDS_ONNXRUNTIME_GRAPH_H
#define LW_BACKENDS_ONNXRUNTIME_GRAPH_H

#include "backends/onnxruntime/layout.h"
#include "base/map.h"
#include "base/protobuf.h"

#include <layerwalk/list.h>

typedef struct ort_tensor ort_tensor;
typedef struct ort_node ort_node;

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
    ORT_ALL_CHANNELS = 0,
    ORT_CHANNELS_UNKNOWN = -1,
};

struct ort_tensor {
    const char *name;
    ort_node *producer; /* NULL for inputs and weights. */
    bool is_weight;
    bool is_static; /* A weight, or computed from weights alone. */
    bool is_output;
    lw_array weight; /* Without data if that is external. */
    /* Where an operator quantised it; the zero point may still be NULL. */
    const ort_tensor *scale;
    const ort_tensor *zero_point;
    ort_meaning meaning;

    /* In the source graph. */
    ort_use *users;     /* Of a root: the nodes that compute something new from its elements. */
    ort_tensor *holder; /* Of a root: the first executed tensor that holds its elements. */
    ort_tensor *own;    /* The executed tensor that stands in its very place. */
    size_t visited;

    /* In the executed graph. */
    ort_form form;
    int64_t channels;   /* Of a blocked one, without the padding. */
    ort_meaning anchor; /* Of a blocked one: what the name of its plain copy says. */
    bool altered;       /* The optimiser moved some computation to before it. */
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
    size_t position; /* From 1, in `nodes`. */
};

typedef struct ort_graph {
    lw_bytes file;
    lw_arena arena;
    lw_map tensors;
    lw_list all_tensors; /* ort_tensor * */
    lw_list nodes;       /* ort_node *, each after those that feed it. */
    bool has_subgraphs;
    lw_error *error;
} ort_graph;

/* Call ort_graph_free() whether or not this succeeds. */
LW_MUST_USE lw_status ort_graph_read(ort_graph *graph, const char *path, lw_error *error);
void ort_graph_free(ort_graph *graph);

ort_node *ort_graph_node(const ort_graph *graph, size_t index);
/* NULL if it is left out or there are not so many. */
ort_tensor *ort_input(const ort_node *node, size_t index);
/* Whether the operator is one of the words. `node` may be NULL. */
bool ort_is(const ort_node *node, const char *words);
/* Whether it only rearranges or picks the elements of its first input. */
bool ort_moves_elements(const ort_node *node);

/* The fields of an attribute that hold its value. */
typedef enum ort_attribute_field {
    ORT_ATTRIBUTE_NAME = 1,
    ORT_ATTRIBUTE_FLOAT = 2,
    ORT_ATTRIBUTE_INT = 3,
    ORT_ATTRIBUTE_STRING = 4,
    ORT_ATTRIBUTE_TENSOR = 5,
    ORT_ATTRIBUTE_GRAPH = 6,
    ORT_ATTRIBUTE_INTS = 8,
} ort_attribute_field;

enum {
    ORT_NODE_ATTRIBUTE = 5,
};

/* The message of the attribute with this name; empty if there is none. */
lw_bytes ort_attribute(const ort_node *node, const char *name);
/* Zero if the message lacks the field. */
lw_pb_field ort_field(lw_bytes message, uint32_t number);
/* False unless it is a Transpose that states its order. */
bool ort_transposes(const ort_node *node, ort_order *order);

#endif
