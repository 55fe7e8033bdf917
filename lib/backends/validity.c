/* Refusing an invalid model before a runtime crashes on it, or makes something of it. */
#include "backends/validity.h"

#include "ops/infer.h"

#include <stdlib.h>

bool lw_has_problems(const lw_network *network) {
    for (size_t id = 0; id < network->layers.count; id++) {
        if (lw_network_layer(network, id)->problem != NULL) {
            return true;
        }
    }
    return false;
}

lw_status lw_refuse_invalid(const lw_network *network, const lw_layer *layer, lw_error *error) {
    lw_error_set(error, LW_ERROR_INVALID, "%s is invalid: layer \"%s\" (%s): %s",
                 lw_network_file_count(network) > 0 ? lw_network_file(network, 0) : "the network",
                 layer->name, lw_kind_name(layer->descriptor.kind), layer->problem);
    return LW_ERROR_INVALID;
}

static void mark_producer(const lw_tensor *tensor, bool *is_needed) {
    if (tensor != NULL && tensor->producer != NULL) {
        is_needed[tensor->producer->id] = true;
    }
}

/* A runtime may prune a layer that leads to no output. */
static lw_status leads_to_output(const lw_network *network, const lw_layer *layer, bool *leads,
                                 lw_error *error) {
    const lw_graph *graph = network->main;
    bool *is_needed = calloc(network->layers.count, sizeof *is_needed);
    if (is_needed == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        mark_producer(lw_graph_output(graph, i), is_needed);
    }
    for (size_t index = graph->layers.count; index-- > 0;) {
        const lw_layer *user = lw_graph_layer(graph, index);
        for (size_t i = 0; is_needed[user->id] && i < lw_layer_operand_count(user); i++) {
            mark_producer(lw_layer_operand(user, i), is_needed);
        }
    }
    *leads = is_needed[layer->id];
    free(is_needed);
    return LW_OK;
}

lw_status lw_check_valid_at(const lw_network *network, const lw_shape *shapes, lw_error *error) {
    const lw_layer *misfit = NULL;
    lw_error cause;
    /* What is only beyond Layerwalk is not invalid. A layer with sub-graphs may not run the one
     * that gives it its problem. */
    if (lw_network_try_shapes(network, shapes, &misfit, &cause) != LW_ERROR_INVALID ||
        misfit == NULL || misfit->problem == NULL || misfit->subgraph_count > 0) {
        return LW_OK;
    }
    bool is_needed = false;
    LW_TRY(leads_to_output(network, misfit, &is_needed, error));
    if (!is_needed) {
        return LW_OK;
    }
    lw_status status = lw_refuse_invalid(network, misfit, error);
    /* Where the file states only its usual sizes, others may cure the problem. */
    return network->has_usual_sizes ? lw_blame_sizes(network, error) : status;
}

lw_status lw_check_valid(const lw_network *network, const lw_feed *feed, lw_error *error) {
    if (feed->sample_count == 0 || !lw_has_problems(network)) {
        return LW_OK;
    }
    size_t count = network->main->inputs.count;
    lw_array *arrays = calloc(count + 1, sizeof *arrays);
    lw_shape *shapes = calloc(count + 1, sizeof *shapes);
    lw_status status = arrays != NULL && shapes != NULL ? feed->sample(feed->self, 0, arrays, error)
                                                        : LW_NO_MEMORY(error);
    for (size_t i = 0; status == LW_OK && i < count; i++) {
        shapes[i] = arrays[i].shape;
    }
    if (status == LW_OK) {
        status = lw_check_valid_at(network, shapes, error);
    }
    free(shapes);
    free(arrays);
    return status;
}
