/* A specification once it has been read. Text that is NULL was not stated. */
#ifndef LW_VISITORS_CHECK_STATEMENTS_H
#define LW_VISITORS_CHECK_STATEMENTS_H

#include <layerwalk/specification.h>

#include "spelling.h"

#include <libxml/tree.h>

enum {
    LW_UNSTATED = -1,
};

typedef struct lw_stated_list {
    lw_list items;
    int64_t count; /* How many the network must have, or LW_UNSTATED. */
} lw_stated_list;

typedef struct lw_stated_tensor {
    int line;
    int64_t index;    /* LW_UNSTATED if it is to be found by its name. */
    const char *name; /* "" for an optional one that is left out. */
    bool has_dtype;
    lw_dtype dtype;
    const lw_shape_pattern *shape;
} lw_stated_tensor;

typedef struct lw_stated_attribute {
    int line;
    lw_attribute attribute;
} lw_stated_attribute;

/* The inputs and outputs of a layer or a graph, as lists of lw_stated_tensor. */
typedef struct lw_stated_ports {
    lw_stated_list inputs;
    lw_stated_list outputs;
} lw_stated_ports;

typedef struct lw_stated_graph {
    int line;
    const char *role;
    lw_stated_ports ports;
} lw_stated_graph;

typedef struct lw_stated_place {
    const char *owner; /* The layer that holds the graph: "" for the main graph, NULL for any. */
    size_t graph;      /* Among the owner's. */
} lw_stated_place;

typedef struct lw_stated_layer {
    int line;
    const char *name;
    const char *source_op;
    lw_stated_place place;
    bool has_kind;
    lw_descriptor descriptor;
    uint32_t fields; /* Bit i: field i is stated. */
    lw_stated_ports ports;
    lw_stated_list attributes; /* lw_stated_attribute */
    lw_stated_list graphs;     /* lw_stated_graph */
} lw_stated_layer;

struct lw_specification {
    bool is_complete;
    lw_stated_graph main;
    lw_list layers; /* lw_stated_layer *, of all graphs. */
    lw_list blocks; /* Every allocation that the statements point to. */
};

/* Parses a file, which may refer to no other. The caller frees the document. */
LW_MUST_USE lw_status lw_document_load(const char *path, xmlDocPtr *document, lw_error *error);
int lw_document_line(const xmlNode *element);

#endif
