/* The structures behind the public network handles. Only the builder and the inference pass write
 * to them. */
#ifndef LW_GRAPH_NETWORK_H
#define LW_GRAPH_NETWORK_H

#include "base/arena.h"
#include "base/map.h"
#include "base/mapping.h"

#include <layerwalk/list.h>
#include <layerwalk/run.h>
#include <layerwalk/source.h>

/* Named dimension i is LW_DIM_NAMED - 1 - i. The range fits int32 and is far from any real size, so
 * that a name can also travel as an element of a shape tensor. LW_DIM_NAMED itself has no name. */
enum {
    LW_DIM_NAMED = -2000000000,
    LW_MAX_DIM_NAMES = 10000000,
};

struct lw_tensor {
    size_t id;
    const char *name;
    const char *key;
    size_t namesakes; /* How many later tensors wanted this key. */
    lw_tensor_role role;
    bool is_output;
    lw_array array;           /* With data only for a constant. */
    const lw_shape *declared; /* As the file states it for a result, before inference; or NULL. */
    lw_quantisation quantisation;
    const char *missing;
    uint64_t fingerprint;
    lw_encoding encoding;
    lw_graph *graph;
    lw_layer *producer;
    /* Of a state that the model keeps between runs: the tensor whose value it has in the next. Its
     * producer gives the value that it has in the first. */
    const lw_tensor *carried_from;
    lw_layer **users;
    size_t user_count;
};

struct lw_layer {
    size_t id;
    const char *name;
    const char *label; /* This and the path are set when the network is sealed. */
    const char *path;
    lw_origin origin;
    size_t namesakes;
    bool is_named;
    bool is_random;
    const char *source_op;
    const char *problem;
    lw_descriptor descriptor;
    const lw_descriptor *stated; /* As it was before its shape rule changed it, or NULL. */
    lw_graph *graph;
    const char **input_names; /* Resolved into `inputs` when the network is sealed. */
    lw_tensor **inputs;
    size_t input_count;
    lw_tensor **outputs;
    size_t output_count;
    lw_layer_source source;
    const char **source_input_names; /* Resolved likewise. */
    lw_graph **subgraphs;
    size_t subgraph_count;
    lw_list captures;    /* lw_tensor * */
    const lw_step *step; /* Set only in the copy that a visitor sees during a run. */
};

struct lw_graph {
    const char *role;
    lw_graph *parent;
    lw_layer *owner;
    lw_list layers;       /* lw_layer * */
    lw_list inputs;       /* lw_tensor * */
    lw_list output_names; /* const char *, resolved into `outputs` when the network is sealed. */
    lw_tensor **outputs;
    lw_map tensors; /* By name. */
};

typedef struct lw_network_file_entry {
    const char *path;
    lw_bytes bytes;
} lw_network_file_entry;

struct lw_network {
    lw_arena arena;
    const char *format;
    bool
        ports_go_by_name; /* Its file has inputs and outputs in no order that a caller relies on. */
    bool outputs_go_by_place; /* No caller sees their names. */
    bool has_usual_sizes;     /* It could be loaded again with them open. */
    bool has_state;           /* Some tensor is carried from one run to the next. */
    const char *lost_state;   /* A tensor that holds a state which cannot be carried, or NULL. */
    const char *named_weights;
    lw_network_source source;
    lw_graph *main;
    lw_list graphs;     /* lw_graph *, the main graph first. */
    lw_list layers;     /* lw_layer *, by id. */
    lw_list tensors;    /* lw_tensor *, by id. */
    lw_list dim_names;  /* const char * */
    lw_list files;      /* lw_network_file_entry */
    lw_list properties; /* lw_attribute */
    lw_list source_ops; /* lw_source_op * */
    lw_map layers_by_name;
    lw_map tensors_by_key;
};

/* The tensor of this name in the graph or one around it, or NULL. */
lw_tensor *lw_graph_find_tensor(const lw_graph *graph, const char *name);

/* Frees what a graph holds outside the network's arena. */
void lw_graph_release(lw_graph *graph);

/* Resolves names, sorts each graph, and gives out ids and unique names. */
LW_MUST_USE lw_status lw_network_seal(lw_network *network, lw_error *error);
/* Tells each tensor its users, once the layers' inputs are final. */
LW_MUST_USE lw_status lw_network_link_users(lw_network *network, lw_error *error);

#endif
