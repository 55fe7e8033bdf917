/* Counting parameters, multiply-adds and activation memory. */
#include "graph/network.h"
#include "graph/signature.h"

#include <layerwalk/cost.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_batch(const lw_network *network, int64_t dim) {
    for (size_t i = 0; dim < LW_DIM_UNKNOWN && i < network->main->inputs.count; i++) {
        const lw_shape *shape = &lw_graph_input(network->main, i)->array.shape;
        if (shape->rank > 1 && shape->dims[0] == dim) {
            return true;
        }
    }
    return false;
}

/* A negative axis counts from the end. */
static double size_of(const lw_network *network, const lw_tensor *tensor, int axis) {
    int rank = tensor != NULL ? tensor->array.shape.rank : 0;
    axis = axis < 0 ? axis + rank : axis;
    if (axis < 0 || axis >= rank) {
        return NAN;
    }
    int64_t dim = tensor->array.shape.dims[axis];
    if (dim >= 0) {
        return (double)dim;
    }
    return is_batch(network, dim) ? 1 : NAN;
}

static double count_of(const lw_network *network, const lw_tensor *tensor) {
    if (tensor == NULL || tensor->array.shape.rank < 0) {
        return NAN;
    }
    double count = 1;
    for (int axis = 0; axis < tensor->array.shape.rank; axis++) {
        count *= size_of(network, tensor, axis);
    }
    return count;
}

static double bytes_of(const lw_network *network, const lw_tensor *tensor) {
    int bits = lw_dtype_describe(tensor->array.dtype)->bits;
    return bits > 0 ? ceil(count_of(network, tensor) * bits / 8) : NAN;
}

static const lw_tensor *input_called(const lw_layer *layer, const char *role) {
    const char *signature = lw_kind_describe(layer->descriptor.kind)->inputs;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        lw_slot slot = lw_signature_slot(signature, i);
        if (slot.name_length == strlen(role) && strncmp(slot.name, role, slot.name_length) == 0) {
            return layer->inputs[i];
        }
    }
    return NULL;
}

/* 0 if the kind has no such field. */
static int64_t field_called(const lw_layer *layer, const char *name) {
    const lw_field *field = lw_kind_find_field(layer->descriptor.kind, name);
    return field != NULL ? lw_field_get(&layer->descriptor, field).integer : 0;
}

/* Every weight is used once for each position: of the output, or of the input if transposed. */
static double convolution_work(const lw_network *network, const lw_layer *layer) {
    const lw_tensor *weights = input_called(layer, "weights");
    const lw_tensor *image =
        layer->descriptor.kind == LW_KIND_CONV_TRANSPOSE ? layer->inputs[0] : layer->outputs[0];
    double channels =
        size_of(network, image, field_called(layer, "layout") == LW_CHANNELS_LAST ? -1 : 1);
    return weights != NULL && channels != 0
               ? count_of(network, image) / channels * count_of(network, weights)
               : 0;
}

static double product_work(const lw_network *network, const lw_layer *layer) {
    bool transposed =
        field_called(layer, "transpose_a") != 0 || field_called(layer, "transpose_input") != 0;
    bool is_vector = layer->inputs[0]->array.shape.rank == 1;
    return count_of(network, layer->outputs[0]) *
           size_of(network, layer->inputs[0], transposed && !is_vector ? -2 : -1);
}

static double recurrent_work(const lw_network *network, const lw_layer *layer) {
    double steps = size_of(network, layer->inputs[0], 0) * size_of(network, layer->inputs[0], 1);
    return steps * (count_of(network, input_called(layer, "weights")) +
                    count_of(network, input_called(layer, "recurrence")));
}

static double multiply_adds(const lw_network *network, const lw_layer *layer) {
    switch (lw_kind_describe(layer->descriptor.kind)->family) {
    case LW_FAMILY_CONVOLUTION:
        return convolution_work(network, layer);
    case LW_FAMILY_MATRIX:
        return product_work(network, layer);
    case LW_FAMILY_RECURRENT:
        return recurrent_work(network, layer);
    default:
        return 0;
    }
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
    lw_cost cost = {.layers = 1, .multiply_adds = multiply_adds(network, layer)};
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

static double larger(double a, double b) {
    return isnan(a) || a > b ? a : b;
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
            peak = larger(peak, alive + peak_of(network, layer->subgraphs[j], freed));
        }
        alive += lw_layer_cost(network, layer).output_bytes;
        peak = larger(peak, alive);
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
                                      is_batch(network, tensor->array.shape.dims[0]);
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
