/* Cutting an executed graph into pieces, and running one. The runtime keeps every exposed tensor
 * until a run ends, so a piece exposes no more than the budget. Each node still runs only once. */
#include "backends/onnxruntime/encode.h"
#include "backends/onnxruntime/tracer.h"

#include <stdlib.h>

static void expose(ort_tensor *tensor) {
    if (tensor != NULL) {
        tensor->is_exposed = true;
    }
}

/* A body is run again on the node's operands, and checked against its results. */
static void expose_for_step(const ort_step *step) {
    const ort_node *node = step->node;
    expose(step->delivery.held);
    for (size_t i = 0; step->bodies[0] != NULL && i < ort_operand_count(node); i++) {
        /* A body has its own copy of a weight, unless an input could override that. */
        ort_tensor *operand = ort_operand(node, i);
        expose(i < node->input_count || !operand->is_weight || operand->is_input ? operand : NULL);
    }
    for (size_t i = 0; step->bodies[0] != NULL && i < node->output_count; i++) {
        expose(node->outputs[i]);
    }
}

static bool has_exposed_result(const ort_node *node) {
    bool exposed = false;
    for (size_t i = 0; i < node->output_count; i++) {
        exposed |= node->outputs[i] != NULL && node->outputs[i]->is_exposed;
    }
    return exposed;
}

static lw_status cut(ort_tracer *tracer, ort_plan *plan) {
    ort_piece piece = {0};
    double bytes = 0;
    for (; piece.end < plan->executed->nodes.count; piece.end++) {
        ort_node *node = ort_graph_node(plan->executed, piece.end);
        double more = has_exposed_result(node) ? ort_profile_bytes(&tracer->profile, node) : 0;
        if (bytes > 0 && more > 0 && bytes + more > (double)tracer->server->memory) {
            LW_TRY(lw_list_push(&plan->pieces, &piece, sizeof piece, tracer->error));
            piece.first = piece.end;
            bytes = 0;
        }
        bytes += more;
        node->piece = plan->pieces.count;
    }
    return lw_list_push(&plan->pieces, &piece, sizeof piece, tracer->error);
}

/* Pieces come in order, so `last_piece` also says whether this one has the tensor already. */
static lw_status take_operand(ort_piece *piece, size_t index, ort_tensor *tensor, lw_error *error) {
    if (tensor == NULL || (tensor->producer != NULL && tensor->producer->piece == index) ||
        (tensor->is_operand && tensor->last_piece == index)) {
        return LW_OK;
    }
    tensor->is_operand = true;
    tensor->last_piece = index;
    tensor->is_exposed |= tensor->producer != NULL;
    return lw_list_push(tensor->is_weight ? &piece->weights : &piece->inputs, &tensor,
                        sizeof tensor, error);
}

/* The first piece also gives the weights that are needed as values. */
static lw_status find_operands(ort_plan *plan, lw_error *error) {
    const ort_graph *graph = plan->executed;
    ort_piece *pieces = plan->pieces.items;
    for (size_t i = 0; i < graph->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&graph->all_tensors, i);
        LW_TRY(take_operand(pieces, 0, tensor->is_weight && tensor->is_exposed ? tensor : NULL,
                            error));
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const ort_node *node = ort_graph_node(graph, i);
        for (size_t j = 0; j < ort_operand_count(node); j++) {
            LW_TRY(take_operand(&pieces[node->piece], node->piece, ort_operand(node, j), error));
        }
    }
    return LW_OK;
}

lw_status ort_cut_into_pieces(ort_tracer *tracer, ort_plan *plan) {
    const ort_graph *graph = plan->executed;
    const ort_step *steps = plan->steps.items;
    for (size_t i = 0; i < plan->steps.count; i++) {
        expose_for_step(&steps[i]);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        expose(ort_tensor_at(&graph->outputs, i));
    }
    LW_TRY(cut(tracer, plan));
    LW_TRY(find_operands(plan, tracer->error));
    ort_piece *pieces = plan->pieces.items;
    for (size_t i = 0; i < graph->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&graph->all_tensors, i);
        size_t index = tensor->producer != NULL ? tensor->producer->piece : 0;
        if (tensor->is_exposed && (tensor->producer != NULL || tensor->is_weight)) {
            tensor->last_piece = tensor->last_piece > index ? tensor->last_piece : index;
            LW_TRY(lw_list_push(&pieces[index].outputs, &tensor, sizeof tensor, tracer->error));
        }
    }
    for (size_t i = 0; i < plan->steps.count; i++) {
        LW_TRY(lw_list_push(&pieces[steps[i].node->piece].steps, &steps[i], sizeof steps[i],
                            tracer->error));
    }
    return LW_OK;
}

/* An input of the model is declared as the model does. Any other gets no shape, which may change
 * from one iteration to the next. */
static void encode_input(lw_text *model, const ort_graph *graph, const ort_tensor *input) {
    lw_dtype dtype = input->value->array.dtype;
    if (input->declaration.size > 0 &&
        (dtype == LW_DTYPE_UNKNOWN || (input->is_input && graph->owner == NULL))) {
        ort_encode_declared_input(model, input);
    } else {
        ort_encode_input(model, input->alias, dtype);
    }
}

static void encode(lw_text *model, const ort_tracer *tracer, const ort_graph *graph,
                   const ort_piece *piece) {
    bool may_override = ort_encode_header(model, tracer->executed.file);
    for (size_t i = 0; i < piece->weights.count; i++) {
        const ort_tensor *weight = ort_tensor_at(&piece->weights, i);
        ort_encode_weight(model, weight);
        if (weight->is_input && may_override) {
            ort_encode_declared_input(model, weight);
        }
    }
    for (size_t i = 0; i < piece->inputs.count; i++) {
        encode_input(model, graph, ort_tensor_at(&piece->inputs, i));
    }
    for (size_t i = piece->first; i < piece->end; i++) {
        ort_encode_node(model, ort_graph_node(graph, i));
    }
    for (size_t i = 0; i < piece->outputs.count; i++) {
        ort_encode_output(model, ort_tensor_at(&piece->outputs, i)->alias);
    }
}

static lw_status open_piece(ort_tracer *tracer, const ort_graph *graph, ort_piece *piece) {
    lw_text model = {0};
    encode(&model, tracer, graph, piece);
    ort_settings settings = tracer->traced_settings;
    settings.bytes = (lw_bytes){(const uint8_t *)model.data, model.length};
    lw_status status = lw_text_status(&model, tracer->error);
    if (status == LW_OK) {
        status = ort_open(&tracer->runtime, &settings, &piece->session);
    }
    lw_text_free(&model);
    return status;
}

/* `names` and `handles` have a place for each input, and then for each output. */
static lw_status run(ort_tracer *tracer, const ort_graph *graph, ort_piece *piece,
                     const char **names, void **handles) {
    size_t inputs = piece->inputs.count;
    size_t outputs = piece->outputs.count;
    for (size_t i = 0; i < inputs; i++) {
        const ort_tensor *input = ort_tensor_at(&piece->inputs, i);
        if (input->value == NULL) {
            return LW_FAIL(tracer->error, LW_ERROR_BACKEND, "nothing gives \"%s\"", input->name);
        }
        names[i] = input->alias;
        handles[i] = input->value->handle;
    }
    for (size_t i = 0; i < outputs; i++) {
        names[inputs + i] = ort_tensor_at(&piece->outputs, i)->alias;
    }
    LW_TRY(piece->session == NULL ? open_piece(tracer, graph, piece) : LW_OK);
    LW_TRY(ORT_CALL(&tracer->runtime, run, piece->session, NULL, names, handles, inputs,
                    names + inputs, outputs, handles + inputs));
    for (size_t i = 0; i < outputs; i++) {
        ort_tensor *output = ort_tensor_at(&piece->outputs, i);
        LW_TRY(ort_value_adopt(&tracer->runtime, &output->value, &handles[inputs + i]));
    }
    return LW_OK;
}

lw_status ort_run_piece(ort_tracer *tracer, const ort_graph *graph, ort_piece *piece) {
    if (piece->has_run || piece->outputs.count == 0) {
        return LW_OK;
    }
    size_t count = piece->inputs.count + piece->outputs.count;
    const char **names = calloc(count, sizeof *names);
    void **handles = calloc(count, sizeof *handles);
    lw_status status = names != NULL && handles != NULL ? run(tracer, graph, piece, names, handles)
                                                        : LW_NO_MEMORY(tracer->error);
    ort_release(&tracer->runtime, handles != NULL ? handles + piece->inputs.count : NULL,
                piece->outputs.count);
    free(names);
    free(handles);
    piece->has_run = status == LW_OK;
    return status;
}
