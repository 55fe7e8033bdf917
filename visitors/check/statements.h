/* A specification once it has been read. Text or a pattern that is NULL was not stated. */
#ifndef LW_VISITORS_CHECK_STATEMENTS_H
#define LW_VISITORS_CHECK_STATEMENTS_H

#include <layerwalk/specification.h>
#include <layerwalk/xml.h>

#include "pattern.h"

#include <libxml/tree.h>

/* The attributes of <input> and <output> that are patterns, and then those that are text. */
typedef enum lw_tensor_aspect {
    LW_ASPECT_DTYPE,
    LW_ASPECT_STORED_AS,
    LW_ASPECT_SHAPE,
    LW_ASPECT_RANK,
    LW_ASPECT_BYTES,
    LW_ASPECT_CONSTANT,
    LW_ASPECT_QUANTISED,
    LW_ASPECT_SCALES,
    LW_ASPECT_ZERO_POINTS,
    LW_ASPECT_AXIS,
    LW_ASPECT_VALUES,
    LW_ASPECT_FROM_KIND,
    LW_ASPECT_TO_KIND,
    LW_ASPECT_FROM,
    LW_ASPECT_TO,
    LW_ASPECT_HASH,
    LW_ASPECT_QUANTISATION_HASH,
    LW_ASPECT_COUNT,
} lw_tensor_aspect;

enum {
    LW_FIRST_TEXT_ASPECT = LW_ASPECT_FROM,
};

typedef enum lw_total {
    LW_TOTAL_LAYERS,
    LW_TOTAL_PARAMETERS,
    LW_TOTAL_WEIGHT_BYTES,
    LW_TOTAL_MULTIPLY_ADDS,
    LW_TOTAL_ACTIVATION_BYTES,
    LW_TOTAL_COUNT,
} lw_total;

typedef struct lw_attribute_rule {
    const char *name;
    lw_grammar grammar;
    const char *summary;
} lw_attribute_rule;

/* The reader and the schema both follow these. */
extern const lw_attribute_rule lw_tensor_aspects[LW_ASPECT_COUNT];
extern const lw_attribute_rule lw_totals[LW_TOTAL_COUNT];

typedef struct lw_stated_list {
    lw_list items;
    const lw_pattern *count;
    bool is_whole; /* The network has no more than these items. */
} lw_stated_list;

/* How a stated tensor is found among ports, if not by an index from 0. */
enum {
    LW_PORT_BY_NAME = -1,
    LW_PORT_BY_ROLE = -2,
    LW_PORT_ALL = -3,
    LW_PORT_ANY = -4,
};

typedef struct lw_stated_aspect {
    lw_tensor_aspect aspect;
    const lw_pattern *pattern;
    const char *text;
    const struct lw_stated_aspect *next;
} lw_stated_aspect;

typedef struct lw_stated_tensor {
    int line;
    int64_t index;
    const char *name; /* "" for an optional one that is left out. */
    const char *role;
    const lw_stated_aspect *aspects; /* In the order of their enum. */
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

/* One attribute gives a run of these: one for each kind that may be meant, and has the field. */
typedef struct lw_stated_field {
    lw_kind kind;
    const lw_field *field;
    const lw_pattern *pattern;
    const char *text;
} lw_stated_field;

/* What is said of a layer. In a rule, the name, the operator and the module are globs. */
typedef struct lw_stated_layer {
    int line;
    bool is_in_rule;
    const char *name;
    const char *source_op;
    const char *module;
    const lw_pattern *kind;
    const lw_pattern *family;
    lw_stated_place place;
    lw_list fields; /* lw_stated_field */
    lw_stated_ports ports;
    lw_stated_list attributes; /* lw_stated_attribute */
    lw_stated_list graphs;     /* lw_stated_graph */

    /* In a rule only: */
    bool asserts_kind; /* Its kind and family select no layers. */
    const lw_pattern *count;
    lw_list conditions; /* lw_stated_layer *, from <where>. All must hold. */
    lw_list exceptions; /* lw_stated_layer *, from <except>. None may hold. */
} lw_stated_layer;

typedef enum lw_rule_type {
    LW_RULE_EVERY,
    LW_RULE_SOME,
    LW_RULE_NONE,
    LW_RULE_ONLY,
    LW_RULE_ORDER,
    LW_RULE_TOTAL,
    LW_RULE_COUNT,
} lw_rule_type;

extern const char *const lw_rule_names[LW_RULE_COUNT];

typedef struct lw_rule {
    int line;
    lw_rule_type type;
    const char *title;
    lw_list steps; /* lw_stated_layer *: several in an order, none in a total, else one. */
    const lw_pattern *totals[LW_TOTAL_COUNT];
} lw_rule;

struct lw_specification {
    bool is_complete;
    bool is_graph_only; /* Matters only to an update. */
    lw_stated_graph main;
    lw_list layers;     /* lw_stated_layer *: each <layer>, of all graphs. */
    lw_list rules;      /* lw_rule * */
    lw_list statements; /* lw_stated_layer *: those of both, to be freed. */
    lw_list blocks;     /* Every allocation that the statements point to. */
};

/* `path` is for messages. The caller frees the specification. */
LW_MUST_USE lw_status lw_specification_read(xmlDocPtr document, const char *path,
                                            lw_specification **specification, lw_error *error);

#endif
