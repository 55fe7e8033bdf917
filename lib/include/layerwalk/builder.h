/* Builds a network. Programs and file readers use the same builder, which checks, sorts, infers
 * shapes and freezes. Tensors are referred to by name, in any order. The builder copies all that it
 * is given, except borrowed weights. */
#ifndef LAYERWALK_BUILDER_H
#define LAYERWALK_BUILDER_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

typedef struct lw_builder lw_builder;

typedef struct lw_names {
    const char *const *values;
    size_t count;
} lw_names;

#define LW_NAMES(...)                                                                              \
    ((lw_names){(const char *[]){__VA_ARGS__}, LW_COUNT(((const char *[]){__VA_ARGS__}))})

typedef struct lw_tensor_spec {
    const char *name;
    lw_dtype dtype;
    lw_shape shape;
    lw_quantisation quantisation;
    /* For constants only: */
    const void *data;
    bool borrow;          /* `data` outlives the network, and is not copied. */
    const char *missing;  /* In place of data: why there is none. */
    uint64_t fingerprint; /* With `missing`: see lw_tensor_fingerprint(). */
} lw_tensor_spec;

/* A field whose value is a tensor. If that is a constant, it is lifted into the descriptor. */
typedef struct lw_field_input {
    const char *field;
    const char *tensor;
} lw_field_input;

typedef struct lw_layer_spec {
    const char *name;         /* Optional. */
    const char *source_op;    /* Optional. */
    lw_descriptor descriptor; /* Start from lw_descriptor_default(). */
    lw_names inputs;          /* NULL or "" leaves out an optional one. */
    lw_names outputs;
    const lw_field_input *field_inputs;
    size_t field_input_count;
    const lw_graph *const *subgraphs; /* From lw_builder_end_graph(). */
    size_t subgraph_count;
    lw_origin origin; /* Optional, as is each of its parts. */
} lw_layer_spec;

/* The caller frees the builder, whether or not it was finished. */
LW_API LW_MUST_USE lw_status lw_builder_new(lw_builder **builder, lw_error *error);
LW_API void lw_builder_free(lw_builder *builder);

/* The number that stands for a named dimension, such as "batch", in this network's shapes. */
LW_API LW_MUST_USE lw_status lw_builder_dim(lw_builder *builder, const char *name, int64_t *dim,
                                            lw_error *error);

/* These add to the graph that is open. They fail if a name is defined twice in it, or if a layer
 * does not have the inputs and outputs that its kind lists. */
LW_API LW_MUST_USE lw_status lw_builder_add_input(lw_builder *builder, const lw_tensor_spec *spec,
                                                  lw_error *error);
LW_API LW_MUST_USE lw_status lw_builder_add_constant(lw_builder *builder,
                                                     const lw_tensor_spec *spec, lw_error *error);
LW_API LW_MUST_USE lw_status lw_builder_add_layer(lw_builder *builder, const lw_layer_spec *spec,
                                                  lw_error *error);
LW_API LW_MUST_USE lw_status lw_builder_add_output(lw_builder *builder, const char *name,
                                                   lw_error *error);

/* States the type, shape and quantisation of a result of a layer already in the open graph; other
 * names are ignored. The shape is relied on only where no shape rule can give one. */
LW_API LW_MUST_USE lw_status lw_builder_declare(lw_builder *builder, const lw_tensor_spec *spec,
                                                lw_error *error);

/* Opens a sub-graph, which may use the tensors of the graphs around it. Once ended, it must be
 * given to exactly one layer of the graph that it was begun in. */
LW_API LW_MUST_USE lw_status lw_builder_begin_graph(lw_builder *builder, const char *role,
                                                    lw_error *error);
LW_API LW_MUST_USE lw_status lw_builder_end_graph(lw_builder *builder, const lw_graph **graph,
                                                  lw_error *error);

/* Hands over the network, which the caller frees. Fails on an undefined tensor, a cycle, or a layer
 * that does not fit its inputs. Either way the builder can then only be freed. */
LW_API LW_MUST_USE lw_status lw_builder_finish(lw_builder *builder, lw_network **network,
                                               lw_error *error);

LW_END_DECLS

#ifdef __cplusplus
#undef LW_NAMES
#define LW_NAMES(...) LW_KEPT_LIST(lw_names, const char *, __VA_ARGS__)
#endif

#endif
