/* The builder's state, and what file readers may do with it beyond the public interface. */
#ifndef LW_GRAPH_BUILDER_H
#define LW_GRAPH_BUILDER_H

#include "graph/network.h"

#include <layerwalk/builder.h>

struct lw_builder {
    lw_network *network;
    lw_graph *open; /* The graph that is being added to. */
    int depth;
    /* A layer that does not fit its inputs is kept, with its problem, so that a broken file can
     * still be looked at. */
    bool tolerant;
    bool failed;       /* A layer was left half added, so the network cannot be finished. */
    lw_map dims;       /* Name to int64_t *. */
    lw_map source_ops; /* Name to lw_source_op *. */
    lw_map files;      /* Path to lw_bytes *. */
};

/* Maps a file, once, for as long as the network lives. */
LW_MUST_USE lw_status lw_builder_map_file(lw_builder *builder, const char *path, lw_bytes *bytes,
                                          lw_error *error);
LW_MUST_USE lw_status lw_builder_add_property(lw_builder *builder, const char *name,
                                              const char *value, lw_error *error);
/* Counts one more of an operator in the file. Adding a layer does not count. */
LW_MUST_USE lw_status lw_builder_count_source_op(lw_builder *builder, const char *name,
                                                 lw_error *error);

/* The tensor of this name in the open graph or one around it, or NULL if there is none so far. */
const lw_tensor *lw_builder_find_tensor(const lw_builder *builder, const char *name);

/* Defines a tensor in the open graph, of unknown type and shape. */
LW_MUST_USE lw_status lw_builder_new_tensor(lw_builder *builder, const char *name,
                                            lw_tensor_role role, lw_tensor **tensor,
                                            lw_error *error);

/* States that a result of the main graph has, in each later run, what `last` had in the one before.
 */
void lw_builder_carry(lw_builder *builder, const char *state, const char *last);
/* States that a tensor holds a state which cannot be carried so. */
void lw_builder_lose_state(lw_builder *builder, const char *state);

/* How much a builder held at some moment. */
typedef struct lw_builder_mark {
    size_t graphs;
    size_t layers;
    size_t tensors;
    size_t own_layers; /* Of the open graph, as are the inputs. */
    size_t own_inputs;
} lw_builder_mark;

lw_builder_mark lw_builder_mark_now(const lw_builder *builder);
/* Takes back the graphs, layers and tensors that were added since. The same graph must be open. */
void lw_builder_rewind(lw_builder *builder, lw_builder_mark mark);

#endif
