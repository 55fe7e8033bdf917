/* Adding up parameters, work and activation memory. */
#include "ops/support/view.h"
#include "ops/work.h"

#include <layerwalk/cost.h>

#include <math.h>
#include <stdlib.h>

static double bytes_of(const lw_network *network, const lw_tensor *tensor) {
    int bits = lw_dtype_describe(tensor->array.dtype)->bits;
    return bits > 0 ? ceil(lw_count_of(network, tensor) * bits / 8) : NAN;
}

static bool is_first_use(const lw_layer *layer, size_t position) {
    const lw_tensor *tensor = layer->inputs[position];
    bool first = tensor != NULL && tensor->users[0]->id == layer->id;
    for (size_t i = 0; first && i < position; i++) {
        first = layer->inputs[i] != tensor;
    }
    return first;
}

lw_cost lw_layer_cost(const lw_network *network, const lw_layer *layer) {
    lw_cost cost = {.layers = 1, .multiply_adds = lw_multiply_adds(network, layer)};
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_tensor *input = layer->inputs[i];
        if (input != NULL && input->role == LW_TENSOR_CONSTANT && is_first_use(layer, i)) {
            cost.parameters += (double)lw_array_count(&input->array);
            cost.parameter_bytes += (double)lw_array_bytes(&input->array);
        }
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        cost.output_bytes += layer->outputs[i] != NULL ? bytes_of(network, layer->outputs[i]) : 0;
    }
    return cost;
}

static void add_cost(lw_cost *sum, lw_cost cost) {
    sum->layers += cost.layers;
    sum->parameters += cost.parameters;
    sum->parameter_bytes += cost.parameter_bytes;
    sum->multiply_adds += cost.multiply_adds;
    sum->output_bytes += cost.output_bytes;
}

/* `freed` has, by layer id, the bytes whose last use that layer is. */
static double peak_of(const lw_network *network, const lw_graph *graph, const double *freed) {
    double alive = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        alive += bytes_of(network, lw_graph_input(graph, i));
    }
    double peak = alive;
    for (size_t i = 0; i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        for (size_t j = 0; j < layer->subgraph_count; j++) {
            peak = lw_max(peak, alive + peak_of(network, layer->subgraphs[j], freed));
        }
        alive += lw_layer_cost(network, layer).output_bytes;
        peak = lw_max(peak, alive);
        alive -= freed[layer->id];
    }
    return peak;
}

/* A use inside a sub-graph is a use by the layer that holds it. */
static const lw_layer *last_user(const lw_tensor *tensor) {
    const lw_layer *user =
        tensor->user_count > 0 ? tensor->users[tensor->user_count - 1] : tensor->producer;
    while (user != NULL && user->graph != tensor->graph) {
        user = user->graph->owner;
    }
    return user;
}

lw_status lw_network_get_cost(const lw_network *network, lw_network_cost *cost, lw_error *error) {
    *cost = (lw_network_cost){0};
    double *freed = calloc(network->layers.count + 1, sizeof *freed);
    if (freed == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t id = 0; id < network->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        if (tensor->role != LW_TENSOR_CONSTANT && !tensor->is_output && last_user(tensor) != NULL) {
            freed[last_user(tensor)->id] += bytes_of(network, tensor);
        }
        cost->assumes_batch_of_one |= tensor->role == LW_TENSOR_INPUT &&
                                      tensor->array.shape.rank > 0 &&
                                      lw_is_batch(network, tensor->array.shape.dims[0]);
    }
    cost->peak_activation_bytes = peak_of(network, network->main, freed);
    free(freed);
    for (size_t id = 0; id < network->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        lw_cost own = lw_layer_cost(network, layer);
        add_cost(&cost->total, own);
        add_cost(&cost->by_kind[layer->descriptor.kind], own);
    }
    return LW_OK;
}
