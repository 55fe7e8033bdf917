/* An ONNX node as a converter sees it.
 *
 * A converter fills in `descriptor`, which starts as its kind's default. The accessors never fail:
 * they give the fallback for an attribute that is absent. A node becomes opaque, and is never given
 * a meaning that it may not have, if an attribute has the wrong type, if the converter leaves one
 * unread, or if the converter declines. */
#ifndef LW_FORMATS_ONNX_NODE_H
#define LW_FORMATS_ONNX_NODE_H

#include "base/arena.h"
#include "base/mapping.h"

#include <layerwalk/builder.h>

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

enum {
    LW_ONNX_MAX_BINDINGS = 8,
};

typedef struct lw_onnx_node {
    lw_onnx_reader *reader;
    lw_arena *scratch; /* Lasts until the layer is added. */
    const char *name;
    const char *type;
    const char *domain;
    const char *overload;
    const struct lw_onnx_node *caller; /* The call in whose body it is, or NULL. */
    int64_t opset;                     /* Of its domain. */
    lw_names inputs;                   /* As in the file, with "" for one that is left out. */
    lw_names outputs;
    lw_onnx_attribute *attributes; /* Sorted by name. */
    size_t attribute_count;

    /* What the converter makes of it. */
    lw_descriptor descriptor;
    const char **layer_inputs; /* Starts as a copy of `inputs`. */
    size_t layer_input_count;
    lw_names layer_outputs; /* Empty if they are those of the file. */
    lw_field_input bindings[LW_ONNX_MAX_BINDINGS];
    size_t binding_count;
    const lw_onnx_attribute *graphs[2];
    const char *graph_roles[2];
    size_t graph_count;
    const lw_onnx_function *function; /* If it is a call. */
    bool declined;
    lw_status status; /* The first failure to allocate or to read, with the reader's error. */
} lw_onnx_node;

/* A row of a converters' table. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of reading. */
typedef struct lw_onnx_operator {
    const char *domain;
    const char *type;
    lw_kind kind;
    /* NULL if the default descriptor is all there is to say. `variant` comes from the row. */
    void (*convert)(lw_onnx_node *node, int variant);
    int variant;
} lw_onnx_operator;

typedef struct lw_onnx_table {
    const lw_onnx_operator *rows;
    size_t count;
} lw_onnx_table;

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
void lw_onnx_decline(lw_onnx_node *node);

bool lw_onnx_has_input(const lw_onnx_node *node, size_t index);
/* Makes input `index`, if the node has it, supply a field. Its place among the inputs is emptied.
 */
void lw_onnx_bind(lw_onnx_node *node, const char *field, size_t index);
/* Chooses the layer's inputs by their places in the file, with -1 for one that is left out. */
void lw_onnx_select_inputs(lw_onnx_node *node, lw_ints places);
bool lw_onnx_has_output(const lw_onnx_node *node, size_t index);
/* The same choice for the outputs. The converter declines if it would drop one that is named. */
void lw_onnx_select_outputs(lw_onnx_node *node, lw_ints places);
/* Makes a graph attribute the layer's next sub-graph. */
void lw_onnx_subgraph(lw_onnx_node *node, const char *name, const char *role);

/* Zeroed memory that lasts until the layer is added. NULL if there is none, which is noted. */
void *lw_onnx_scratch(lw_onnx_node *node, size_t count, size_t size);

#endif
