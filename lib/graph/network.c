/* Accessors of networks and graphs. */
#include "graph/network.h"

#include <layerwalk/output.h>

#include <inttypes.h>
#include <stdlib.h>

static void *pointer_at(const lw_list *list, size_t index) {
    return index < list->count ? ((void **)list->items)[index] : NULL;
}

lw_tensor *lw_graph_find_tensor(const lw_graph *graph, const char *name) {
    lw_tensor *tensor = NULL;
    for (; graph != NULL && tensor == NULL; graph = graph->parent) {
        tensor = lw_map_get(&graph->tensors, name);
    }
    return tensor;
}

void lw_graph_release(lw_graph *graph) {
    lw_list_free(&graph->layers);
    lw_list_free(&graph->inputs);
    lw_list_free(&graph->output_names);
    lw_map_free(&graph->tensors);
}

void lw_network_free(lw_network *network) {
    if (network == NULL) {
        return;
    }
    for (size_t i = 0; i < network->layers.count; i++) {
        lw_layer *layer = pointer_at(&network->layers, i);
        lw_list_free(&layer->captures);
    }
    for (size_t i = 0; i < network->graphs.count; i++) {
        lw_graph_release(pointer_at(&network->graphs, i));
    }
    lw_network_file_entry *files = network->files.items;
    for (size_t i = 0; i < network->files.count; i++) {
        lw_file_unmap(&files[i].bytes);
    }
    lw_list_free(&network->graphs);
    lw_list_free(&network->layers);
    lw_list_free(&network->tensors);
    lw_list_free(&network->dim_names);
    lw_list_free(&network->files);
    lw_list_free(&network->properties);
    lw_list_free(&network->source_ops);
    lw_map_free(&network->layers_by_name);
    lw_map_free(&network->tensors_by_key);
    lw_arena_free(&network->arena);
    free(network);
}

const char *lw_network_format(const lw_network *network) {
    return network->format;
}

const lw_network_source *lw_network_get_source(const lw_network *network) {
    return &network->source;
}

const char *lw_network_named_weights(const lw_network *network) {
    return network->named_weights;
}

size_t lw_network_file_count(const lw_network *network) {
    return network->files.count;
}

const char *lw_network_file(const lw_network *network, size_t index) {
    const lw_network_file_entry *files = network->files.items;
    return index < network->files.count ? files[index].path : NULL;
}

lw_status lw_protect_model(const lw_network *network, const char *path, lw_error *error) {
    for (size_t i = 0; i < lw_network_file_count(network); i++) {
        if (lw_same_file(lw_network_file(network, i), path)) {
            return LW_FAIL(error, LW_ERROR_INVALID,
                           "%s is part of the model; choose another output", path);
        }
    }
    return LW_OK;
}

lw_attributes lw_network_properties(const lw_network *network) {
    return (lw_attributes){network->properties.items, network->properties.count};
}

size_t lw_network_source_op_count(const lw_network *network) {
    return network->source_ops.count;
}

const lw_source_op *lw_network_source_op(const lw_network *network, size_t index) {
    return pointer_at(&network->source_ops, index);
}

const lw_graph *lw_network_graph(const lw_network *network) {
    return network->main;
}

size_t lw_network_layer_count(const lw_network *network) {
    return network->layers.count;
}

const lw_layer *lw_network_layer(const lw_network *network, size_t id) {
    return pointer_at(&network->layers, id);
}

size_t lw_network_tensor_count(const lw_network *network) {
    return network->tensors.count;
}

const lw_tensor *lw_network_tensor(const lw_network *network, size_t id) {
    return pointer_at(&network->tensors, id);
}

const lw_layer *lw_network_find_layer(const lw_network *network, const char *name) {
    return lw_map_get(&network->layers_by_name, name);
}

const lw_tensor *lw_network_find_tensor(const lw_network *network, const char *key) {
    return lw_map_get(&network->tensors_by_key, key);
}

const char *lw_network_dim_name(const lw_network *network, int64_t dim) {
    return dim < LW_DIM_NAMED ? pointer_at(&network->dim_names, LW_DIM_NAMED - dim - 1) : NULL;
}

void lw_text_shape(lw_text *text, const lw_network *network, const lw_shape *shape) {
    if (shape->rank < 0) {
        lw_text_append(text, "?");
        return;
    }
    lw_text_append(text, "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        const char *name = network != NULL ? lw_network_dim_name(network, dim) : NULL;
        lw_text_append(text, axis > 0 ? ", " : "");
        if (dim >= 0) {
            lw_text_format(text, "%" PRId64, dim);
        } else {
            lw_text_append(text, name != NULL ? name : "?");
        }
    }
    lw_text_append(text, "]");
}

const char *lw_graph_role(const lw_graph *graph) {
    return graph->role;
}

const lw_layer *lw_graph_owner(const lw_graph *graph) {
    return graph->owner;
}

size_t lw_graph_layer_count(const lw_graph *graph) {
    return graph->layers.count;
}

const lw_layer *lw_graph_layer(const lw_graph *graph, size_t index) {
    return pointer_at(&graph->layers, index);
}

size_t lw_graph_input_count(const lw_graph *graph) {
    return graph->inputs.count;
}

const lw_tensor *lw_graph_input(const lw_graph *graph, size_t index) {
    return pointer_at(&graph->inputs, index);
}

size_t lw_graph_output_count(const lw_graph *graph) {
    return graph->output_names.count;
}

const lw_tensor *lw_graph_output(const lw_graph *graph, size_t index) {
    return index < graph->output_names.count ? graph->outputs[index] : NULL;
}
