/* Writing one layer as ONNX nodes, for a given opset.
 *
 * A kind's writer adds nodes, and says with lw_give() which of their results are the layer's. It
 * uses the older form of an operator where `opset` calls for it, and the scribe notes the lowest
 * opset that has what was used. Nothing here fails: a failed allocation is remembered. Names last
 * until the scribe is freed. */
#ifndef LW_VISITORS_EXPORT_SCRIBE_H
#define LW_VISITORS_EXPORT_SCRIBE_H

#include <layerwalk/builder.h>
#include <layerwalk/export.h>
#include <layerwalk/list.h>
#include <layerwalk/settle.h>

/* An initializer of the main graph. */
typedef struct lw_weight {
    const char *name;
    lw_array array;
} lw_weight;

typedef struct lw_scribe lw_scribe;

struct lw_scribe {
    const lw_network *network;
    lw_settlement *settlement; /* Owned. */
    int opset;
    bool is_literal;   /* As in lw_export_options. */
    bool is_rehearsal; /* Nothing is kept, so large weights need not be rearranged. */
    lw_list weights;   /* lw_weight */
    bool *is_listed;   /* By tensor id: whether it is among those. */
    const lw_tensor *missing_weight;
    lw_list blocks; /* void *, to be freed. */
    size_t name_count;
    bool failed;
    /* Appends a sub-graph's fields, or if `is_inlined` only its nodes. */
    void (*write_graph)(lw_scribe *self, const lw_graph *graph, bool is_inlined, lw_text *fields);
    void *owner;

    struct lw_passage {
        const lw_layer *layer;
        const lw_descriptor *descriptor; /* With the fields that could be settled. */
        lw_dtype dtype;                  /* In which it computes. */
        lw_list nodes;
        const char **results;
        bool gives_codes; /* The results are not to be quantised, since they already are. */
        uint32_t fields_used;
        int lowest_opset;
        const char *refusal; /* Why it cannot be written, or NULL. */
    } now;
};

/* Appends the layer's nodes to a graph's fields. Gives the lowest opset for them, and `refusal`. */
int lw_write_layer(lw_scribe *self, const lw_layer *layer, lw_text *fields, const char **refusal);
void lw_scribe_free(lw_scribe *self);

/* Zeroed memory, or NULL. */
void *lw_scribe_keep(lw_scribe *self, size_t count, size_t size);
/* A name that no tensor has. */
const char *lw_fresh_name(lw_scribe *self, const char *role);
void lw_need(lw_scribe *self, int opset);
/* `reason` completes "it has". Gives "", so that a writer can carry on. */
const char *lw_refuse(lw_scribe *self, const char *reason);

/* Adds a node and gives its result. An input that is left out is "". */
const char *lw_node(lw_scribe *self, const char *type, lw_names inputs);
#define LW_NODE(self, type, ...) lw_node(self, type, LW_NAMES(__VA_ARGS__))
/* The same with `count` results; NULL if memory has run out. */
const char **lw_node_with_results(lw_scribe *self, const char *type, lw_names inputs, size_t count);
/* The same for a node whose results are the layer's, each in its place. */
void lw_final_node(lw_scribe *self, const char *type, lw_names inputs);
/* Adds nodes that are already encoded. */
void lw_add_encoded(lw_scribe *self, lw_text *fields);
void lw_give(lw_scribe *self, size_t output, const char *name);

/* Attributes of the node that was added last. An empty list is left out. */
lw_text *lw_last_attributes(lw_scribe *self);
void lw_set_int(lw_scribe *self, const char *name, int64_t value);
void lw_set_float(lw_scribe *self, const char *name, double value);
void lw_set_string(lw_scribe *self, const char *name, const char *value);
void lw_set_ints(lw_scribe *self, const char *name, lw_ints values);
void lw_set_floats(lw_scribe *self, const char *name, lw_floats values);
void lw_set_strings(lw_scribe *self, const char *name, lw_names values);
void lw_set_tensor(lw_scribe *self, const char *name, const lw_array *value);
/* To any node's fields. Frees `fields`. */
void lw_attach_graph(lw_text *node, const char *name, lw_text *fields);
/* For an attribute that an opset added: it is left out if it has its default. */
void lw_set_new_int(lw_scribe *self, int opset, const char *name, int64_t value, int64_t usual);

/* The lowest opset in which an operator takes this type. */
int lw_operator_opset(const char *type, lw_dtype dtype);
/* The lowest opset in which any operator does. */
int lw_dtype_opset(lw_dtype dtype);

#endif
