/* The reference interpreter: values, their lifetimes, and the calls to kernels. */
#include "backends/reference/interpreter.h"

#include "backends/clock.h"

#include <stdlib.h>
#include <xxhash.h>

static const size_t never = SIZE_MAX;

static void find_last_uses(lw_interpreter *self) {
    for (size_t id = 0; id < self->network->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(self->network, id);
        for (size_t i = 0; i < layer->output_count; i++) {
            if (layer->outputs[i] != NULL) {
                self->last_use[layer->outputs[i]->id] = id;
            }
        }
        for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
            const lw_tensor *tensor = lw_layer_operand(layer, i);
            if (tensor != NULL && tensor->graph == layer->graph) {
                self->last_use[tensor->id] = id;
            }
        }
    }
    for (size_t id = 0; id < self->network->tensors.count; id++) {
        const lw_tensor *tensor = lw_network_tensor(self->network, id);
        if (tensor->is_output) {
            self->last_use[id] = never;
        }
        if (tensor->carried_from != NULL) {
            self->last_use[tensor->carried_from->id] = never;
        }
    }
}

void lw_interpreter_release(lw_interpreter *self, const lw_tensor *tensor) {
    lw_slot_value *value = &self->values[tensor->id];
    if (value->owned) {
        self->engine.bytes_alive -= (int64_t)lw_array_bytes(&value->array);
        lw_array_free(&value->array);
    }
    *value = (lw_slot_value){0};
}

static void keep(lw_interpreter *self, const lw_tensor *tensor, const lw_array *array, bool owned) {
    lw_interpreter_release(self, tensor);
    self->values[tensor->id] = (lw_slot_value){.array = *array, .owned = owned};
    self->engine.bytes_alive += owned ? (int64_t)lw_array_bytes(array) : 0;
}

lw_status lw_interpreter_set(lw_interpreter *self, const lw_tensor *tensor, const lw_array *array) {
    lw_dtype dtype = lw_engine_dtype(&self->engine, array->dtype);
    lw_array value = *array;
    if (dtype != array->dtype) {
        LW_TRY(lw_array_convert(array, dtype, &value, self->error));
    }
    keep(self, tensor, &value, dtype != array->dtype);
    return LW_OK;
}

const lw_array *lw_interpreter_get(const lw_interpreter *self, const lw_tensor *tensor) {
    const lw_array *array = &self->values[tensor->id].array;
    return array->data != NULL ? array : lw_tensor_constant(tensor);
}

lw_status lw_interpreter_take(lw_interpreter *self, const lw_tensor *tensor, lw_array *array) {
    const lw_array *value = lw_interpreter_get(self, tensor);
    if (!self->values[tensor->id].owned) {
        return lw_array_convert(value, value->dtype, array, self->error);
    }
    *array = *value;
    self->engine.bytes_alive -= (int64_t)lw_array_bytes(array);
    self->values[tensor->id] = (lw_slot_value){0};
    return LW_OK;
}

static lw_status require(const lw_interpreter *self, const lw_tensor *tensor,
                         const lw_array **array) {
    *array = lw_interpreter_get(self, tensor);
    if (*array != NULL) {
        return LW_OK;
    }
    if (tensor->missing != NULL) {
        return LW_FAIL(self->error, LW_ERROR_IO, "weight \"%s\" cannot be used: %s", tensor->name,
                       tensor->missing);
    }
    return LW_FAIL(self->error, LW_ERROR_INVALID, "tensor \"%s\" has no value", tensor->name);
}

/* Weights are brought to the engine's precision for the length of one call. */
static lw_status gather_operands(lw_interpreter *self, const lw_layer *layer,
                                 const lw_array **operands) {
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_tensor *tensor = layer->inputs[i];
        if (tensor == NULL) {
            continue;
        }
        if (tensor->array.dtype == LW_STRING) {
            return LW_FAIL(self->error, LW_ERROR_UNSUPPORTED,
                           "the reference backend does not compute with strings");
        }
        LW_TRY(require(self, tensor, &operands[i]));
        if (operands[i] == &tensor->array && i < lw_layer_data_input_count(layer) &&
            lw_engine_dtype(&self->engine, tensor->array.dtype) != tensor->array.dtype) {
            LW_TRY(lw_interpreter_set(self, tensor, operands[i]));
            operands[i] = &self->values[tensor->id].array;
        }
    }
    return LW_OK;
}

lw_status lw_copy_operand(const lw_array **operand, lw_arena *scratch, lw_array **copy,
                          lw_error *error) {
    *copy = lw_arena_copy(scratch, *operand, 1, sizeof **copy);
    void *data = lw_arena_copy(scratch, (*operand)->data, lw_array_bytes(*operand), 1);
    if (*copy == NULL || data == NULL) {
        return LW_NO_MEMORY(error);
    }
    (*copy)->data = data;
    *operand = *copy;
    return LW_OK;
}

static lw_status call_kernel(lw_interpreter *self, const lw_layer *layer, lw_arena *scratch) {
    const lw_array **operands = lw_arena_alloc(scratch, layer->input_count, sizeof *operands);
    if (operands == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    LW_TRY(gather_operands(self, layer, operands));
    const lw_interference *interference = &self->interference;
    if (interference->before != NULL) {
        LW_TRY(interference->before(interference->context, layer, operands, scratch, self->error));
    }
    self->engine.occasion = XXH3_64bits_withSeed(
        self->iteration, self->loop_depth * sizeof *self->iteration, self->sample);
    lw_call call;
    const lw_substitute *substitute = &self->substitute;
    LW_TRY(substitute->execute != NULL
               ? substitute->execute(substitute->context, &call, layer, operands, scratch)
               : lw_call_execute(&call, layer, operands, &self->engine, scratch, self->error));
    if (interference->after != NULL) {
        interference->after(interference->context, &call);
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            keep(self, layer->outputs[i], &call.outputs[i], true);
        } else {
            lw_array_free(&call.outputs[i]);
        }
    }
    return LW_OK;
}

lw_status lw_interpreter_execute(lw_interpreter *self, const lw_layer *layer) {
    self->failure_named = false;
    lw_arena scratch = {0};
    lw_status status = call_kernel(self, layer, &scratch);
    lw_arena_free(&scratch);
    /* A layer that holds this one may be using the same weights. */
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_tensor *input = layer->inputs[i];
        if (input != NULL && input->role == LW_TENSOR_CONSTANT && input->graph == layer->graph) {
            lw_interpreter_release(self, input);
        }
    }
    if (status != LW_OK && !self->failure_named) {
        lw_error_prefix(self->error, "layer \"%s\" (%s)", layer->name,
                        lw_kind_name(layer->descriptor.kind));
        self->failure_named = true;
    }
    return status;
}

lw_value lw_interpreter_value(const lw_interpreter *self, const lw_tensor *tensor) {
    return (lw_value){.tensor = tensor,
                      .array = *lw_interpreter_get(self, tensor),
                      .executed_name = self->values[tensor->id].is_lent ? LW_LENT_VALUE : NULL};
}

static bool may_borrow(const lw_interpreter *self, const lw_graph *graph) {
    return self->feed != NULL && self->feed->lend != NULL && graph == self->network->main;
}

/* The lender lacks what its runtime fused away, and all that is no array of numbers. */
static bool lacks_operand(const lw_interpreter *self, const lw_layer *layer) {
    bool lacks = false;
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        lacks |= operand != NULL && operand->producer != NULL &&
                 lw_interpreter_get(self, operand) == NULL;
    }
    return lacks;
}

static lw_status borrow_results(lw_interpreter *self, const lw_layer *layer) {
    size_t sample = lw_sample_number(self->feed->numbering, self->sample);
    for (size_t i = 0; i < layer->output_count; i++) {
        lw_array array = {0};
        if (layer->outputs[i] != NULL) {
            LW_TRY(self->feed->lend(self->feed->lender, sample, layer->outputs[i], &array,
                                    self->error));
        }
        if (array.data != NULL) {
            keep(self, layer->outputs[i], &array, true);
            self->values[layer->outputs[i]->id].is_lent = true;
        }
    }
    return LW_OK;
}

static lw_status execute_or_borrow(lw_interpreter *self, const lw_layer *layer) {
    if (!may_borrow(self, layer->graph)) {
        return lw_interpreter_execute(self, layer);
    }
    bool can_try = layer->descriptor.kind != LW_KIND_OPAQUE && !lacks_operand(self, layer);
    lw_status status = can_try ? lw_interpreter_execute(self, layer) : LW_ERROR_UNSUPPORTED;
    return status == LW_ERROR_UNSUPPORTED ? borrow_results(self, layer) : status;
}

static lw_status report_layer(lw_interpreter *self, const lw_layer *layer, lw_step *step) {
    lw_value *outputs = calloc(layer->output_count + 1, sizeof *outputs);
    if (outputs == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        const lw_tensor *tensor = layer->outputs[i];
        if (tensor != NULL && self->values[tensor->id].array.data != NULL) {
            outputs[step->output_count++] = lw_interpreter_value(self, tensor);
        }
    }
    step->outputs = outputs;
    step->bytes_alive = self->engine.bytes_alive;
    lw_status status = lw_visit_layer(self->visit, layer, step);
    free(outputs);
    return status;
}

lw_status lw_interpreter_carry(lw_interpreter *self) {
    size_t count = self->network->tensors.count;
    self->states = self->states != NULL ? self->states : calloc(count + 1, sizeof *self->states);
    if (self->states == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t id = 0; id < count; id++) {
        const lw_tensor *source = lw_network_tensor(self->network, id)->carried_from;
        const lw_array *last = NULL;
        if (source != NULL) {
            LW_TRY(require(self, source, &last));
            lw_array_free(&self->states[id]);
            LW_TRY(lw_array_convert(last, last->dtype, &self->states[id], self->error));
        }
    }
    return LW_OK;
}

/* A state's layer has given its initial value, which holds only in the first sample. */
static void restore_states(lw_interpreter *self, const lw_layer *layer) {
    for (size_t i = 0; self->states != NULL && i < layer->output_count; i++) {
        const lw_tensor *result = layer->outputs[i];
        if (result != NULL && self->states[result->id].data != NULL) {
            keep(self, result, &self->states[result->id], true);
            self->states[result->id].data = NULL;
        }
    }
}

static lw_status execute_and_report(lw_interpreter *self, const lw_layer *layer) {
    if (self->visit == NULL) {
        return lw_interpreter_execute(self, layer);
    }
    lw_step step = {
        .sample = self->sample,
        .iteration = {self->iteration, self->loop_depth},
        .seconds = -1,
        .bytes_alive = self->engine.bytes_alive,
    };
    self->failure_named = true;
    LW_TRY(lw_visit_before_layer(self->visit, layer, &step));
    double start = lw_now();
    LW_TRY(execute_or_borrow(self, layer));
    restore_states(self, layer);
    step.seconds = lw_now() - start;
    self->failure_named = true;
    return report_layer(self, layer, &step);
}

static void release_if_last(lw_interpreter *self, const lw_layer *layer, const lw_tensor *tensor) {
    if (tensor != NULL && tensor->graph == layer->graph &&
        self->last_use[tensor->id] == layer->id) {
        lw_interpreter_release(self, tensor);
    }
}

void lw_interpreter_release_after(lw_interpreter *self, const lw_layer *layer) {
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        release_if_last(self, layer, lw_layer_operand(layer, i));
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        release_if_last(self, layer, layer->outputs[i]);
    }
}

lw_status lw_interpreter_run_graph(lw_interpreter *self, const lw_graph *graph) {
    for (size_t index = 0; index < graph->layers.count; index++) {
        const lw_layer *layer = lw_graph_layer(graph, index);
        LW_TRY(execute_and_report(self, layer));
        lw_interpreter_release_after(self, layer);
    }
    self->failure_named = false;
    for (size_t i = 0; i < graph->output_names.count && !may_borrow(self, graph); i++) {
        const lw_array *output = NULL;
        LW_TRY(require(self, graph->outputs[i], &output));
    }
    return LW_OK;
}

lw_status lw_interpreter_run_main(lw_interpreter *self, const lw_array *inputs) {
    const lw_graph *graph = self->network->main;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        LW_TRY(lw_interpreter_set(self, lw_graph_input(graph, i), &inputs[i]));
    }
    return lw_interpreter_run_graph(self, graph);
}

void lw_interpreter_release_graph(lw_interpreter *self, const lw_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        lw_interpreter_release(self, lw_graph_input(graph, i));
    }
    for (size_t i = 0; i < graph->output_names.count; i++) {
        if (graph->outputs[i]->graph == graph) {
            lw_interpreter_release(self, graph->outputs[i]);
        }
    }
}

static lw_status report_graph_inputs(lw_interpreter *self, const lw_graph *graph) {
    lw_value *inputs = calloc(graph->inputs.count + 1, sizeof *inputs);
    if (inputs == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const lw_tensor *tensor = lw_graph_input(graph, i);
        inputs[i] = (lw_value){.tensor = tensor, .array = self->values[tensor->id].array};
    }
    lw_step step = {
        self->sample, {self->iteration, self->loop_depth}, inputs, graph->inputs.count, -1, -1};
    lw_status status = lw_visit_graph_inputs(self->visit, graph, &step);
    self->failure_named = status != LW_OK;
    free(inputs);
    return status;
}

static lw_status run_subgraph(lw_interpreter *self, const lw_graph *graph, const lw_array *inputs,
                              lw_array *outputs) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        LW_TRY(lw_interpreter_set(self, lw_graph_input(graph, i), &inputs[i]));
    }
    if (self->visit != NULL && graph->inputs.count > 0) {
        LW_TRY(report_graph_inputs(self, graph));
    }
    LW_TRY(lw_interpreter_run_graph(self, graph));
    for (size_t i = 0; i < graph->output_names.count; i++) {
        const lw_array *output = lw_interpreter_get(self, graph->outputs[i]);
        LW_TRY(lw_array_convert(output, lw_engine_dtype(&self->engine, output->dtype), &outputs[i],
                                self->error));
    }
    return LW_OK;
}

static lw_status evaluate_graph(lw_call *call, size_t subgraph, int64_t iteration,
                                const lw_array *inputs, lw_array *outputs) {
    lw_interpreter *self = call->engine->owner;
    const lw_graph *graph = call->layer->subgraphs[subgraph];
    for (size_t i = 0; i < graph->output_names.count; i++) {
        outputs[i].data = NULL;
    }
    size_t outer_depth = self->loop_depth;
    if (iteration >= 0) {
        self->iterations = iteration == 0 && outer_depth == 0 ? 1 : self->iterations + 1;
        LW_TRY(lw_require_iterations(call, self->iterations));
        self->iteration[self->loop_depth++] = iteration;
    }
    lw_status status = run_subgraph(self, graph, inputs, outputs);
    self->loop_depth = outer_depth;
    lw_interpreter_release_graph(self, graph);
    for (size_t i = 0; status != LW_OK && i < graph->output_names.count; i++) {
        lw_array_free(&outputs[i]);
    }
    return status;
}

lw_status lw_interpreter_open(lw_interpreter *self, const lw_network *network, lw_error *error) {
    *self = (lw_interpreter){
        .network = network,
        .engine = {.threads = (int)lw_usual_thread_count(),
                   .evaluate_graph = evaluate_graph,
                   .owner = self},
        .error = error,
        .values = calloc(network->tensors.count + 1, sizeof *self->values),
        .last_use = calloc(network->tensors.count + 1, sizeof *self->last_use),
    };
    if (self->values == NULL || self->last_use == NULL) {
        return LW_NO_MEMORY(error);
    }
    find_last_uses(self);
    return LW_OK;
}

void lw_interpreter_close(lw_interpreter *self) {
    for (size_t id = 0; self->values != NULL && id < self->network->tensors.count; id++) {
        lw_interpreter_release(self, lw_network_tensor(self->network, id));
        if (self->states != NULL) {
            lw_array_free(&self->states[id]);
        }
    }
    free(self->states);
    lw_crew_dismiss(&self->engine.crew);
    free(self->values);
    free(self->last_use);
    *self = (lw_interpreter){0};
}
