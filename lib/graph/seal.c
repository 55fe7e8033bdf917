/* Turning what was added to a builder into a connected, ordered network. */
#include "graph/origin.h"
#include "graph/signature.h"
#include "graph/sort.h"

#include <stdlib.h>
#include <string.h>

/* Finds a name in `graph` or around it. Each layer whose boundary it crosses captures it. */
static lw_status resolve(lw_graph *graph, const char *name, lw_tensor **tensor, lw_error *error) {
    *tensor = lw_graph_find_tensor(graph, name);
    if (*tensor == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "nothing defines tensor \"%s\"", name);
    }
    for (lw_graph *scope = graph; scope != NULL && scope != (*tensor)->graph;
         scope = scope->parent) {
        LW_TRY(lw_list_push(&scope->owner->captures, tensor, sizeof *tensor, error));
    }
    return LW_OK;
}

static lw_status resolve_all(lw_graph *graph, const char *const *names, size_t count,
                             lw_tensor **tensors, lw_error *error) {
    for (size_t i = 0; i < count; i++) {
        LW_TRY(lw_name_is_given(names[i]) ? resolve(graph, names[i], &tensors[i], error) : LW_OK);
    }
    return LW_OK;
}

static lw_status resolve_layer(lw_arena *arena, lw_layer *layer, lw_error *error) {
    lw_tensor **source_inputs =
        lw_arena_alloc(arena, layer->source.input_count, sizeof *source_inputs);
    if (source_inputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    layer->source.inputs = (const lw_tensor *const *)source_inputs;
    LW_TRY(resolve_all(layer->graph, layer->input_names, layer->input_count, layer->inputs, error));
    return resolve_all(layer->graph, layer->source_input_names, layer->source.input_count,
                       source_inputs, error);
}

static lw_status resolve_graph(lw_network *network, lw_graph *graph, lw_error *error) {
    lw_layer **layers = graph->layers.items;
    for (size_t i = 0; i < graph->layers.count; i++) {
        lw_status status = resolve_layer(&network->arena, layers[i], error);
        if (status != LW_OK) {
            lw_error_prefix(error, "layer \"%s\"", layers[i]->name);
            return status;
        }
    }
    const char **names = graph->output_names.items;
    graph->outputs =
        lw_arena_alloc(&network->arena, graph->output_names.count, sizeof *graph->outputs);
    if (graph->outputs == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < graph->output_names.count; i++) {
        LW_TRY(resolve(graph, names[i], &graph->outputs[i], error));
        graph->outputs[i]->is_output = true;
    }
    return LW_OK;
}

static int compare_tensor_ids(const void *a, const void *b) {
    size_t left = (*(lw_tensor *const *)a)->id;
    size_t right = (*(lw_tensor *const *)b)->id;
    return (left > right) - (left < right);
}

static void drop_repeated_captures(lw_layer *layer) {
    lw_tensor **captures = layer->captures.items;
    if (layer->captures.count < 2) {
        return;
    }
    qsort(captures, layer->captures.count, sizeof *captures, compare_tensor_ids);
    size_t kept = 1;
    for (size_t i = 1; i < layer->captures.count; i++) {
        if (captures[i] != captures[kept - 1]) {
            captures[kept++] = captures[i];
        }
    }
    layer->captures.count = kept;
}

static void number_layers(lw_network *network, const lw_graph *graph, size_t *next) {
    for (size_t i = 0; i < graph->layers.count; i++) {
        lw_layer *layer = ((lw_layer **)graph->layers.items)[i];
        layer->id = (*next)++;
        ((lw_layer **)network->layers.items)[layer->id] = layer;
        drop_repeated_captures(layer);
        for (size_t j = 0; j < layer->subgraph_count; j++) {
            number_layers(network, layer->subgraphs[j], next);
        }
    }
}

/* Registers `item` under the first free name among name#2, name#3 and so on. */
static lw_status claim_numbered(lw_arena *arena, lw_map *taken, size_t *namesakes, void *item,
                                const char **name, lw_error *error) {
    const char *numbered = NULL;
    do {
        numbered = lw_arena_format(arena, "%s#%zu", *name, ++*namesakes + 1);
        if (numbered == NULL) {
            return LW_NO_MEMORY(error);
        }
    } while (lw_map_get(taken, numbered) != NULL);
    *name = numbered;
    return lw_map_put(taken, numbered, item, error);
}

/* Given names have the first claim, then names taken from outputs; the rest are numbered. */
static lw_status name_layers(lw_network *network, lw_error *error) {
    lw_layer **layers = network->layers.items;
    lw_map *taken = &network->layers_by_name;
    for (int named = 1; named >= 0; named--) {
        for (size_t i = 0; i < network->layers.count; i++) {
            if (layers[i]->is_named == named && lw_map_get(taken, layers[i]->name) == NULL) {
                LW_TRY(lw_map_put(taken, layers[i]->name, layers[i], error));
            }
        }
    }
    for (size_t i = 0; i < network->layers.count; i++) {
        lw_layer *holder = lw_map_get(taken, layers[i]->name);
        if (holder != layers[i]) {
            LW_TRY(claim_numbered(&network->arena, taken, &holder->namesakes, layers[i],
                                  &layers[i]->name, error));
        }
    }
    return LW_OK;
}

/* The main graph's tensors have the first claim. */
static lw_status name_tensors(lw_network *network, lw_error *error) {
    lw_tensor **tensors = network->tensors.items;
    lw_map *taken = &network->tensors_by_key;
    for (size_t i = 0; i < network->tensors.count; i++) {
        tensors[i]->key = tensors[i]->name;
        if (tensors[i]->graph == network->main || lw_map_get(taken, tensors[i]->key) == NULL) {
            LW_TRY(lw_map_put(taken, tensors[i]->key, tensors[i], error));
        }
    }
    for (size_t i = 0; i < network->tensors.count; i++) {
        lw_tensor *holder = lw_map_get(taken, tensors[i]->key);
        if (holder != tensors[i]) {
            LW_TRY(claim_numbered(&network->arena, taken, &holder->namesakes, tensors[i],
                                  &tensors[i]->key, error));
        }
    }
    return LW_OK;
}

static int compare_source_ops(const void *a, const void *b) {
    return strcmp((*(lw_source_op *const *)a)->name, (*(lw_source_op *const *)b)->name);
}

lw_status lw_network_seal(lw_network *network, lw_error *error) {
    lw_graph **graphs = network->graphs.items;
    for (size_t i = 1; i < network->graphs.count; i++) {
        if (graphs[i]->owner == NULL) {
            return LW_FAIL(error, LW_ERROR_INVALID, "sub-graph \"%s\" was given to no layer",
                           graphs[i]->role);
        }
    }
    for (size_t i = 0; i < network->graphs.count; i++) {
        LW_TRY(resolve_graph(network, graphs[i], error));
    }
    for (size_t i = 0; i < network->graphs.count; i++) {
        LW_TRY(lw_graph_sort(graphs[i], error));
    }
    size_t next_id = 0;
    number_layers(network, network->main, &next_id);
    if (network->source_ops.count > 1) {
        qsort(network->source_ops.items, network->source_ops.count, sizeof(lw_source_op *),
              compare_source_ops);
    }
    LW_TRY(name_layers(network, error));
    LW_TRY(lw_network_label_layers(network, error));
    return name_tensors(network, error);
}

/* Counts each tensor's uses, and lists the users of those that have room for them. */
static void visit_uses(lw_network *network) {
    for (size_t i = 0; i < network->layers.count; i++) {
        lw_layer *layer = ((lw_layer **)network->layers.items)[i];
        for (size_t j = 0; j < layer->input_count; j++) {
            lw_tensor *tensor = layer->inputs[j];
            if (tensor == NULL) {
                continue;
            }
            if (tensor->users == NULL) {
                tensor->user_count++;
            } else if (tensor->user_count == 0 || tensor->users[tensor->user_count - 1] != layer) {
                tensor->users[tensor->user_count++] = layer;
            }
        }
    }
}

lw_status lw_network_link_users(lw_network *network, lw_error *error) {
    visit_uses(network);
    for (size_t i = 0; i < network->tensors.count; i++) {
        lw_tensor *tensor = ((lw_tensor **)network->tensors.items)[i];
        tensor->users = lw_arena_alloc(&network->arena, tensor->user_count, sizeof *tensor->users);
        tensor->user_count = 0;
        if (tensor->users == NULL) {
            return LW_NO_MEMORY(error);
        }
    }
    visit_uses(network);
    return LW_OK;
}
