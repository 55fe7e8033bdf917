/* An ONNX node as a converter sees it.
 *
 * A converter fills in the draft. The accessors never fail:
 * they give the fallback for an attribute that is absent. A node becomes opaque, and is never given
 * a meaning that it may not have, if an attribute has the wrong type, if the converter leaves one
 * unread, or if the converter declines. */
#ifndef LW_FORMATS_ONNX_NODE_H
#define LW_FORMATS_ONNX_NODE_H

#include "formats/format.h"
#include "formats/steps.h"

typedef struct lw_onnx_reader lw_onnx_reader;
typedef struct lw_onnx_function lw_onnx_function;

/* ONNX's own numbers. */
typedef enum lw_onnx_attribute_type {
    LW_ONNX_FLOAT = 1,
    LW_ONNX_INT = 2,
    LW_ONNX_STRING = 3,
    LW_ONNX_TENSOR = 4,
    LW_ONNX_GRAPH = 5,
    LW_ONNX_FLOATS = 6,
    LW_ONNX_INTS = 7,
    LW_ONNX_STRINGS = 8,
    LW_ONNX_GRAPHS = 10,
    LW_ONNX_SPARSE_TENSOR = 11,
} lw_onnx_attribute_type;

typedef struct lw_onnx_attribute {
    const char *name;
    lw_onnx_attribute_type type;
    /* A single value is a list of one. */
    lw_ints ints;
    lw_floats floats;
    const lw_bytes *items; /* Strings, tensors or graphs, as they stand in the file. */
    size_t item_count;
    const char *reference; /* In a function: the call's attribute that gives the value, or "". */
    const struct lw_onnx_node *caller; /* That of the node on which the value was written. */
    bool was_read;
} lw_onnx_attribute;

typedef struct lw_onnx_node {
    lw_draft draft;
    lw_onnx_reader *reader;
    const char *overload;
    const struct lw_onnx_node *caller; /* The call in whose body it is, or NULL. */
    int64_t opset;                     /* Of its domain. */
    lw_onnx_attribute *attributes;     /* Sorted by name. */
    size_t attribute_count;

    /* The converter's sub-graphs, which are read once it is done. */
    const lw_onnx_attribute *graphs[2];
    const char *graph_roles[2];
    size_t graph_count;
    const lw_onnx_function *function; /* If it is a call. */
    struct lw_onnx_sequence
        *sequence;    /* If it makes one, and so has no layer yet; see sequence.h. */
    bool takes_parts; /* The draft's inputs are a sequence's parts, not the file's. */
} lw_onnx_node;

/* A row of a converters' table. */
typedef struct lw_onnx_operator {
    lw_operator head;
    /* NULL if the default descriptor is all there is to say. `variant` comes from the row. */
    void (*convert)(lw_onnx_node *node, int variant);
    int variant;
} lw_onnx_operator;

bool lw_onnx_has(lw_onnx_node *node, const char *name);
int64_t lw_onnx_int(lw_onnx_node *node, const char *name, int64_t fallback);
double lw_onnx_float(lw_onnx_node *node, const char *name, double fallback);
const char *lw_onnx_string(lw_onnx_node *node, const char *name, const char *fallback);
/* Empty if absent. */
lw_ints lw_onnx_ints(lw_onnx_node *node, const char *name);
lw_floats lw_onnx_floats(lw_onnx_node *node, const char *name);
lw_names lw_onnx_strings(lw_onnx_node *node, const char *name);
/* Without data if absent. */
lw_array lw_onnx_tensor(lw_onnx_node *node, const char *name);
/* An attribute that holds one of ONNX's type numbers. */
lw_dtype lw_onnx_dtype(lw_onnx_node *node, const char *name, lw_dtype fallback);

typedef struct lw_onnx_word {
    const char *word; /* NULL ends a table. */
    int value;
} lw_onnx_word;

/* Looks a string attribute up in `words`, and declines the node if it is not there. */
int lw_onnx_choice(lw_onnx_node *node, const char *name, const lw_onnx_word *words, int fallback);

/* Accepts an attribute that has no bearing on the result. */
void lw_onnx_ignore(lw_onnx_node *node, const char *name);

/* Makes a graph attribute the layer's next sub-graph. */
void lw_onnx_subgraph(lw_onnx_node *node, const char *name, const char *role);

#endif
