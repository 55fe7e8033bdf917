/* Choosing what to expose, and cutting the model where its tensors exceed the memory. */
#include "backends/openvino/tracer.h"

#include <string.h>

static void survey_layer(vino_tracer *tracer, const lw_layer *layer) {
    bool is_fixed = !layer->is_random;
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        if (operand != NULL) {
            vino_tensor *known = &tracer->tensors[operand->id];
            is_fixed = is_fixed && (known->is_fixed || operand->role == LW_TENSOR_CONSTANT);
            known->last_use = layer->id;
        }
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            bool varies = tracer->server->carries_state && layer->outputs[i]->carried_from != NULL;
            tracer->tensors[layer->outputs[i]->id].is_fixed = is_fixed && !varies;
        }
    }
}

static lw_status survey(vino_tracer *tracer) {
    const lw_network *network = tracer->network;
    lw_server *server = tracer->server;
    tracer->tensors =
        lw_arena_alloc(&server->arena, network->tensors.count, sizeof *tracer->tensors);
    if (tracer->tensors == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    for (size_t i = 0; i < network->main->layers.count; i++) {
        survey_layer(tracer, lw_graph_layer(network->main, i));
    }
    for (size_t i = 0; i < lw_graph_output_count(network->main); i++) {
        tracer->tensors[lw_graph_output(network->main, i)->id].last_use = SIZE_MAX;
    }
    for (size_t i = 0; i < server->tensors.count; i++) {
        const lw_tensor *tensor = lw_network_find_tensor(network, server->tensors.values[i]);
        if (tensor != NULL) {
            tracer->tensors[tensor->id].is_wanted = true;
        }
    }
    return LW_OK;
}

/* OpenVINO does not make all the optional outputs of ONNX's operators, and refuses a further use of
 * the result of a Multinomial or an Assign. */
static bool can_expose(const vino_tracer *tracer, const lw_tensor *tensor) {
    const lw_layer *producer = tensor->producer;
    bool is_made = tracer->tensors[tensor->id].last_use > 0 ||
                   producer->descriptor.kind == LW_KIND_SPLIT || tracer->read != vino_read_onnx;
    return is_made &&
           (tensor->array.dtype == LW_DTYPE_UNKNOWN || lw_dtype_is_numeric(tensor->array.dtype)) &&
           strcmp(producer->source_op, "Multinomial") != 0 &&
           strcmp(producer->source_op, "Assign") != 0;
}

/* Exposing what only computes a weight would keep OpenVINO from using it in its compressed form. */
static bool is_exposed(const vino_tracer *tracer, const lw_tensor *tensor, size_t end) {
    if (tensor == NULL || tracer->tensors[tensor->id].is_fixed) {
        return false;
    }
    const vino_tensor *known = &tracer->tensors[tensor->id];
    return known->last_use >= end || (known->is_wanted && can_expose(tracer, tensor));
}

static lw_status list_ports(vino_tracer *tracer, const lw_layer *layer, vino_piece *piece) {
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        if (operand == NULL || operand->producer == NULL || operand->producer->id >= piece->first) {
            continue;
        }
        vino_tensor *known = &tracer->tensors[operand->id];
        if (!known->is_fixed && known->fed_to != piece->end) {
            known->fed_to = piece->end;
            LW_TRY(lw_list_push(&piece->inputs, &operand, sizeof operand, tracer->error));
        }
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        if (is_exposed(tracer, layer->outputs[i], piece->end)) {
            LW_TRY(lw_list_push(&piece->outputs, &layer->outputs[i], sizeof *layer->outputs,
                                tracer->error));
        }
    }
    return LW_OK;
}

/* The piece has the main graph's layers from place `first` to before place `end`. */
static lw_status add_piece(vino_tracer *tracer, size_t first, size_t end) {
    const lw_graph *graph = tracer->network->main;
    vino_piece bounds = {.first = lw_graph_layer(graph, first)->id,
                         .end = lw_graph_layer(graph, end - 1)->id + 1};
    LW_TRY(lw_list_push(&tracer->pieces, &bounds, sizeof bounds, tracer->error));
    vino_piece *piece = (vino_piece *)tracer->pieces.items + tracer->pieces.count - 1;
    for (size_t i = first; i < end; i++) {
        LW_TRY(list_ports(tracer, lw_graph_layer(graph, i), piece));
    }
    return LW_OK;
}

/* A tensor whose size only a run tells is taken to be as large as any before it. */
static size_t exposed_bytes(const vino_tracer *tracer, const lw_layer *layer, size_t *largest) {
    size_t bytes = 0;
    for (size_t i = 0; i < layer->output_count; i++) {
        if (is_exposed(tracer, layer->outputs[i], SIZE_MAX)) {
            const lw_array *array = &layer->outputs[i]->array;
            *largest = lw_array_bytes(array) > *largest ? lw_array_bytes(array) : *largest;
            bytes += lw_shape_count(&array->shape) >= 0 ? lw_array_bytes(array) : *largest;
        }
    }
    return bytes;
}

lw_status vino_cut_into_pieces(vino_tracer *tracer) {
    LW_TRY(survey(tracer));
    const lw_graph *graph = tracer->network->main;
    size_t first = 0;
    size_t total = 0;
    size_t largest = 0;
    for (size_t i = 0; i < graph->layers.count; i++) {
        size_t bytes = exposed_bytes(tracer, lw_graph_layer(graph, i), &largest);
        /* Pieces are compiled anew for each sample, and would lose their state. */
        if (total > 0 && bytes > 0 && total + bytes > tracer->server->memory &&
            !tracer->server->carries_state) {
            LW_TRY(add_piece(tracer, first, i));
            first = i;
            total = 0;
        }
        total += bytes;
    }
    return first < graph->layers.count ? add_piece(tracer, first, graph->layers.count) : LW_OK;
}

void vino_free_pieces(vino_tracer *tracer) {
    vino_piece *pieces = tracer->pieces.items;
    for (size_t i = 0; i < tracer->pieces.count; i++) {
        lw_list_free(&pieces[i].inputs);
        lw_list_free(&pieces[i].outputs);
    }
    lw_list_free(&tracer->pieces);
    for (size_t id = 0; tracer->tensors != NULL && id < tracer->network->tensors.count; id++) {
        lw_array_free(&tracer->tensors[id].held);
    }
}

bool vino_piece_drops(const vino_tracer *tracer, const vino_piece *piece, const char *tensor) {
    const lw_tensor *found = lw_map_get(&tracer->network->main->tensors, tensor);
    return found != NULL && found->producer != NULL && !tracer->tensors[found->id].is_fixed &&
           (found->producer->id < piece->first || found->producer->id >= piece->end);
}
