/* A frozen network: graphs of layers joined by tensors. The network owns all of them, and every
 * pointer that these functions return is borrowed until lw_network_free(). An index that is out of
 * range gives NULL. A network never changes, so threads may share it. */
#ifndef LAYERWALK_NETWORK_H
#define LAYERWALK_NETWORK_H

#include <layerwalk/descriptor.h>

LW_BEGIN_DECLS

typedef struct lw_network lw_network;
typedef struct lw_graph lw_graph;
typedef struct lw_layer lw_layer;
typedef struct lw_tensor lw_tensor;

enum {
    LW_MAX_NESTING = 64, /* Sub-graphs inside sub-graphs. */
};

typedef struct lw_named_shape {
    const char *name;
    lw_shape shape;
} lw_named_shape;

/* {0} gives the defaults. */
typedef struct lw_load_options {
    /* Sizes for inputs that the file leaves open; they must fit what the file does fix. */
    const lw_named_shape *shapes;
    size_t shape_count;
    /* For a format that keeps its weights in a second file, if that is not beside the model. */
    const char *weights;
    /* Paddle's files state only the usual sizes, and its runtime takes others. This leaves them
     * open, as `shapes` that need it also do. */
    bool open_sizes;
} lw_load_options;

/* Reads a model, whose format is recognised by content. Weights stay in the mapped file. `options`
 * may be NULL. The caller frees the network. */
LW_API LW_MUST_USE lw_status lw_network_load(const char *path, const lw_load_options *options,
                                             lw_network **network, lw_error *error);
LW_API void lw_network_free(lw_network *network);

/* One of lw_format_name()'s, such as "onnx", or "" for a network that a program built. */
LW_API const char *lw_network_format(const lw_network *network);

/* The files that the network was read from: the model, then any that hold its weights. */
LW_API size_t lw_network_file_count(const lw_network *network);
LW_API const char *lw_network_file(const lw_network *network, size_t index);
/* Fails if writing to `path` would replace one of those files. */
LW_API LW_MUST_USE lw_status lw_protect_model(const lw_network *network, const char *path,
                                              lw_error *error);
/* The `weights` that it was loaded with, or NULL. */
LW_API const char *lw_network_named_weights(const lw_network *network);

/* What the file says of itself, such as its producer and opset. */
LW_API lw_attributes lw_network_properties(const lw_network *network);

/* How often each operator occurs in the file, sub-graphs included, sorted by name. Operators that
 * became weights instead of layers are counted too. */
typedef struct lw_source_op {
    const char *name;
    size_t count;
} lw_source_op;

LW_API size_t lw_network_source_op_count(const lw_network *network);
LW_API const lw_source_op *lw_network_source_op(const lw_network *network, size_t index);

LW_API const lw_graph *lw_network_graph(const lw_network *network);

/* Layers and tensors of all graphs, by id. Layer ids follow the order of a walk. */
LW_API size_t lw_network_layer_count(const lw_network *network);
LW_API const lw_layer *lw_network_layer(const lw_network *network, size_t id);
LW_API size_t lw_network_tensor_count(const lw_network *network);
LW_API const lw_tensor *lw_network_tensor(const lw_network *network, size_t id);

/* By lw_layer_name() and lw_tensor_key(); NULL if there is none. */
LW_API const lw_layer *lw_network_find_layer(const lw_network *network, const char *name);
LW_API const lw_tensor *lw_network_find_tensor(const lw_network *network, const char *key);

/* The name of an open dimension, or NULL. */
LW_API const char *lw_network_dim_name(const lw_network *network, int64_t dim);

/* "[batch, 3, ?, 224]", "[]" for a scalar, or "?". `network` may be NULL. Not yet printable. */
LW_API void lw_text_shape(lw_text *text, const lw_network *network, const lw_shape *shape);

/* Graphs. Layers are sorted: each comes after those that feed it, else in the file's order. */

/* What the graph is to its layer, such as "then" or "body"; "" for the main graph. */
LW_API const char *lw_graph_role(const lw_graph *graph);
/* The layer that holds it; NULL for the main graph. */
LW_API const lw_layer *lw_graph_owner(const lw_graph *graph);
LW_API size_t lw_graph_layer_count(const lw_graph *graph);
LW_API const lw_layer *lw_graph_layer(const lw_graph *graph, size_t index);
LW_API size_t lw_graph_input_count(const lw_graph *graph);
LW_API const lw_tensor *lw_graph_input(const lw_graph *graph, size_t index);
LW_API size_t lw_graph_output_count(const lw_graph *graph);
LW_API const lw_tensor *lw_graph_output(const lw_graph *graph, size_t index);

/* Layers. */

/* Where a layer comes from in the program that made the model. What is not known is "" or 0. */
typedef struct lw_origin {
    const char *module; /* Such as "layers.28.self_attn.v_proj"; "" also for the model itself. */
    const char *file;   /* Without its folders. */
    int line;
    const char *code; /* The text of that line. */
} lw_origin;

LW_API size_t lw_layer_id(const lw_layer *layer);
/* Unique in the network. An unnamed layer is called after its first output, and a name that is
 * already taken gets "#2", "#3" and so on. */
LW_API const char *lw_layer_name(const lw_layer *layer);
/* What to call it for a reader. It is the path of its module if it is that
 * module's only layer, "MODULE/NAME" if there are more, and its name if it has no module. */
LW_API const char *lw_layer_label(const lw_layer *layer);
/* Its name after the modules around it, parted by slashes, as many exporters name their layers:
 * "layers.0/mlp/node_mul_11". Layers whose paths start alike belong together. */
LW_API const char *lw_layer_path(const lw_layer *layer);
/* Whether a glob matches its name, its label or its module. */
LW_API bool lw_layer_matches(const lw_layer *layer, const char *pattern);
/* Never NULL. A layer of a sub-graph that has none of its own has that of the graph's owner. */
LW_API const lw_origin *lw_layer_origin(const lw_layer *layer);
/* Whether the file or the program gave it a name. */
LW_API bool lw_layer_is_named(const lw_layer *layer);
/* Whether its results are drawn at random, so that two backends need not agree on them. */
LW_API bool lw_layer_is_random(const lw_layer *layer);
LW_API lw_kind lw_layer_kind(const lw_layer *layer);
LW_API const lw_descriptor *lw_layer_descriptor(const lw_layer *layer);
/* The operator that it was in its file, such as "MaxPool"; "" if it had none. */
LW_API const char *lw_layer_source_op(const lw_layer *layer);
LW_API const lw_graph *lw_layer_graph(const lw_layer *layer);
/* Why the layer does not fit its inputs and cannot run, or NULL. */
LW_API const char *lw_layer_problem(const lw_layer *layer);

/* First the inputs that the kind lists, NULL where an optional one is left out; then one for each
 * field that is known only at run time, in the order of the fields. */
LW_API size_t lw_layer_input_count(const lw_layer *layer);
LW_API const lw_tensor *lw_layer_input(const lw_layer *layer, size_t index);
/* What an input is for: "weights", "bias", or the name of the field that it supplies. */
LW_API void lw_text_input_role(lw_text *text, const lw_layer *layer, size_t index);
/* The input that supplies a field at run time, or NULL if the descriptor holds its value. */
LW_API const lw_tensor *lw_layer_field_input(const lw_layer *layer, const lw_field *field);

/* NULL where an optional output is left out. */
LW_API size_t lw_layer_output_count(const lw_layer *layer);
LW_API const lw_tensor *lw_layer_output(const lw_layer *layer, size_t index);

LW_API size_t lw_layer_subgraph_count(const lw_layer *layer);
LW_API const lw_graph *lw_layer_subgraph(const lw_layer *layer, size_t index);
/* The tensors from outside that its sub-graphs use, at any depth. */
LW_API size_t lw_layer_capture_count(const lw_layer *layer);
LW_API const lw_tensor *lw_layer_capture(const lw_layer *layer, size_t index);

/* How many of its inputs are those that its kind lists. The rest supply fields at run time. */
LW_API size_t lw_layer_data_input_count(const lw_layer *layer);
/* All that it waits for: its inputs, which may be NULL, and then its captures. */
LW_API size_t lw_layer_operand_count(const lw_layer *layer);
LW_API const lw_tensor *lw_layer_operand(const lw_layer *layer, size_t index);

/* Tensors. */

typedef enum lw_tensor_role {
    LW_TENSOR_INPUT,    /* Of its graph. */
    LW_TENSOR_CONSTANT, /* A weight. */
    LW_TENSOR_RESULT,   /* Of a layer. */
} lw_tensor_role;

LW_API size_t lw_tensor_id(const lw_tensor *tensor);
/* As in the file. Separate sub-graphs may use the same name. */
LW_API const char *lw_tensor_name(const lw_tensor *tensor);
/* The name, made unique in the network by "#2", "#3" and so on. The main graph's are unchanged. */
LW_API const char *lw_tensor_key(const lw_tensor *tensor);
LW_API lw_tensor_role lw_tensor_get_role(const lw_tensor *tensor);
LW_API lw_dtype lw_tensor_dtype(const lw_tensor *tensor);
LW_API const lw_shape *lw_tensor_shape(const lw_tensor *tensor);
/* NULL if it is not quantised. */
LW_API const lw_quantisation *lw_tensor_quantisation(const lw_tensor *tensor);
/* A constant's read-only elements. NULL for other tensors, and if lw_tensor_missing() says why. */
LW_API const lw_array *lw_tensor_constant(const lw_tensor *tensor);
LW_API const char *lw_tensor_missing(const lw_tensor *tensor);
/* Stands for a constant's elements that cannot be read, such as strings: a hash of what the file
 * stores, or one of these. */
enum {
    LW_FINGERPRINT_NONE,     /* They are out of reach, as in a weights file that is absent. */
    LW_FINGERPRINT_STRIPPED, /* The model was saved without them. */
};
LW_API uint64_t lw_tensor_fingerprint(const lw_tensor *tensor);
LW_API const lw_graph *lw_tensor_graph(const lw_tensor *tensor);
/* NULL for inputs and constants. */
LW_API const lw_layer *lw_tensor_producer(const lw_tensor *tensor);
/* The layers that have it as an input, in any graph, each once and in the order of their ids. */
LW_API size_t lw_tensor_user_count(const lw_tensor *tensor);
LW_API const lw_layer *lw_tensor_user(const lw_tensor *tensor, size_t index);
/* Whether some graph has it as an output. */
LW_API bool lw_tensor_is_output(const lw_tensor *tensor);

LW_END_DECLS

#endif
