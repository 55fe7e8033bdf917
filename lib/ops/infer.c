/* Applies each layer's shape rule in order, sub-graphs included. */
#include "ops/infer.h"

#include "graph/descriptor.h"
#include "ops/fold.h"
#include "ops/real.h"

#include <layerwalk/settle.h>

#include <stdlib.h>
#include <string.h>

struct lw_settlement {
    const lw_descriptor **descriptors; /* By layer id; NULL where nothing was settled. */
    lw_arena arena;
};

typedef struct pass {
    lw_network *written;       /* NULL when shapes are only tried. */
    lw_settlement *settlement; /* NULL unless one is wanted. */
    bool tolerant;
    bool in_trial;
    lw_facts *facts;     /* By tensor id. */
    bool *owner_is_done; /* By layer id: whether the rule has gone into the layer's sub-graphs. */
    const lw_layer *misfit;
    lw_arena arena;
    lw_engine engine;
    lw_error *error;
} pass;

static lw_status infer_graph(pass *self, const lw_graph *graph);

lw_status lw_blame_sizes(const lw_network *network, lw_error *error) {
    lw_status status = network->has_usual_sizes ? LW_ERROR_SIZES : LW_ERROR_INVALID;
    if (error != NULL) {
        error->status = status;
    }
    return status;
}

bool lw_shape_allows(const lw_shape *declared, const lw_shape *actual) {
    bool allowed = declared->rank < 0 || declared->rank == actual->rank;
    for (int axis = 0; allowed && axis < declared->rank; axis++) {
        allowed = declared->dims[axis] < 0 || declared->dims[axis] == actual->dims[axis];
    }
    return allowed;
}

static void set_facts(pass *self, lw_tensor *tensor, const lw_array *array) {
    self->facts[tensor->id] = (lw_facts){.array = {array->dtype, array->shape, NULL}};
    if (self->written != NULL) {
        tensor->array = self->facts[tensor->id].array;
    }
}

static lw_status evaluate_graph(lw_call *call, size_t subgraph, int64_t iteration,
                                const lw_array *inputs, lw_array *outputs) {
    (void)iteration;
    pass *self = call->engine->owner;
    const lw_graph *graph = call->layer->subgraphs[subgraph];
    for (size_t i = 0; i < graph->inputs.count; i++) {
        set_facts(self, ((lw_tensor **)graph->inputs.items)[i], &inputs[i]);
    }
    LW_TRY(infer_graph(self, graph));
    self->owner_is_done[call->layer->id] = true;
    for (size_t i = 0; i < graph->output_names.count; i++) {
        outputs[i] = self->facts[graph->outputs[i]->id].array;
        outputs[i].data = NULL;
    }
    return LW_OK;
}

/* A trial inside a trial learns nothing, which keeps nested loops from taking exponential time. */
static lw_status try_graph(lw_call *call, size_t subgraph, const lw_array *inputs,
                           lw_array *outputs) {
    pass *self = call->engine->owner;
    if (self->in_trial) {
        for (size_t i = 0; i < call->layer->subgraphs[subgraph]->output_names.count; i++) {
            outputs[i] = (lw_array){.shape.rank = LW_RANK_UNKNOWN};
        }
        return LW_OK;
    }
    lw_network *written = self->written;
    self->written = NULL;
    self->in_trial = true;
    lw_status status = evaluate_graph(call, subgraph, 0, inputs, outputs);
    self->written = written;
    self->in_trial = false;
    return status;
}

/* Moves each field that a constant supplies into the descriptor, and drops that input. */
static lw_status lift_constants(lw_network *network, lw_layer *layer, lw_error *error) {
    const lw_kind_info *kind = lw_kind_describe(layer->descriptor.kind);
    size_t position = lw_layer_data_input_count(layer);
    for (size_t i = 0; i < kind->field_count; i++) {
        if (!lw_field_is_runtime(&layer->descriptor, &kind->fields[i])) {
            continue;
        }
        const lw_array *constant = lw_tensor_constant(layer->inputs[position]);
        if (constant == NULL) {
            position++;
            continue;
        }
        LW_TRY(
            lw_field_fill(&layer->descriptor, &kind->fields[i], constant, &network->arena, error));
        layer->input_count--;
        memmove(&layer->inputs[position], &layer->inputs[position + 1],
                (layer->input_count - position) * sizeof *layer->inputs);
    }
    return LW_OK;
}

static lw_status prepare_call(pass *self, const lw_layer *layer, lw_arena *scratch, lw_call *call) {
    const lw_array **operands = lw_arena_alloc(scratch, layer->input_count, sizeof *operands);
    if (operands == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    bool symbolic = false;
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        if (layer->inputs[i] != NULL) {
            operands[i] = &self->facts[layer->inputs[i]->id].array;
            symbolic = symbolic || self->facts[layer->inputs[i]->id].symbolic;
        }
    }
    LW_TRY(lw_call_prepare(call, layer, operands, &self->engine, scratch, self->error));
    call->symbolic = symbolic;
    return LW_OK;
}

static bool lacks_weights(const lw_layer *layer) {
    bool lacks = false;
    for (size_t i = 0; i < layer->input_count; i++) {
        lacks = lacks || (layer->inputs[i] != NULL && layer->inputs[i]->missing != NULL);
    }
    return lacks;
}

/* The file's own statement is trusted only for what no rule knows. It also names the open
 * dimensions of a graph's outputs. */
static void merge_declared(const lw_tensor *tensor, lw_array *inferred) {
    const lw_array *declared = &tensor->array;
    if (inferred->dtype == LW_DTYPE_UNKNOWN) {
        inferred->dtype = declared->dtype;
    }
    if (tensor->producer->descriptor.kind == LW_KIND_OPAQUE ||
        (lacks_weights(tensor->producer) && lw_shape_allows(&inferred->shape, &declared->shape))) {
        inferred->shape = declared->shape;
    }
    if (!tensor->is_output || tensor->graph->parent != NULL ||
        declared->shape.rank != inferred->shape.rank) {
        return;
    }
    for (int axis = 0; axis < declared->shape.rank; axis++) {
        if (inferred->shape.dims[axis] == LW_DIM_UNKNOWN && declared->shape.dims[axis] < 0) {
            inferred->shape.dims[axis] = declared->shape.dims[axis];
        }
    }
}

/* A state that starts empty is a cache, which later runs find longer. */
static void open_empty_state(const lw_tensor *tensor, lw_shape *shape) {
    for (int axis = 0; tensor->carried_from != NULL && axis < shape->rank; axis++) {
        shape->dims[axis] = shape->dims[axis] == 0 ? LW_DIM_UNKNOWN : shape->dims[axis];
    }
}

static lw_status settle_fields(pass *self, const lw_layer *layer, lw_arena *scratch) {
    const lw_kind_info *kind = lw_kind_describe(layer->descriptor.kind);
    lw_arena *arena = &self->settlement->arena;
    lw_call call;
    LW_TRY(prepare_call(self, layer, scratch, &call));
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_tensor *supplier = lw_layer_field_input(layer, &kind->fields[i]);
        const lw_facts *known = supplier != NULL ? &self->facts[supplier->id] : NULL;
        if (known != NULL && known->array.data != NULL && !known->symbolic) {
            LW_TRY(lw_field_fill(&call.descriptor, &kind->fields[i], &known->array, scratch,
                                 self->error));
        }
    }
    LW_TRY(lw_call_infer(&call));
    LW_TRY(lw_descriptor_own(&call.descriptor, arena, self->error));
    const lw_descriptor *kept = lw_arena_copy(arena, &call.descriptor, 1, sizeof *kept);
    self->settlement->descriptors[layer->id] = kept;
    return kept != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

static lw_status apply_rule(pass *self, lw_layer *layer, lw_arena *scratch) {
    if (self->written != NULL) {
        LW_TRY(lift_constants(self->written, layer, self->error));
        layer->is_random = lw_descriptor_draws(&layer->descriptor);
    }
    lw_call call;
    LW_TRY(prepare_call(self, layer, scratch, &call));
    LW_TRY(lw_call_infer(&call));
    if (self->written != NULL && !lw_descriptor_equal(&call.descriptor, &layer->descriptor)) {
        LW_TRY(lw_descriptor_own(&call.descriptor, &self->written->arena, self->error));
        if (layer->stated == NULL) {
            layer->stated = lw_arena_copy(&self->written->arena, &layer->descriptor, 1,
                                          sizeof layer->descriptor);
        }
        if (layer->stated == NULL) {
            return LW_NO_MEMORY(self->error);
        }
        layer->descriptor = call.descriptor;
    }
    /* What can be worked out for run-time fields serves the shapes, but is not the file's word, so
     * it stays out of the descriptor. */
    if (layer->descriptor.runtime_fields != 0) {
        LW_TRY(self->settlement != NULL && !self->in_trial ? settle_fields(self, layer, scratch)
                                                           : LW_OK);
        LW_TRY(prepare_call(self, layer, scratch, &call));
        LW_TRY(lw_fold_fields(&call, self->facts));
        LW_TRY(lw_call_infer(&call));
    }
    bool is_state = false;
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            lw_array merged = call.outputs[i];
            merge_declared(layer->outputs[i], &merged);
            open_empty_state(layer->outputs[i], &merged.shape);
            set_facts(self, layer->outputs[i], &merged);
            is_state |= layer->outputs[i]->carried_from != NULL;
        }
    }
    return is_state ? LW_OK : lw_fold_outputs(&call, self->facts, &self->arena);
}

static lw_status note_problem(pass *self, lw_layer *layer, lw_status status) {
    /* A branch that cannot work with these shapes may well be one that is never taken. */
    bool forgiven = self->tolerant || (self->written == NULL && layer->graph->parent != NULL);
    if (status == LW_ERROR_MEMORY || !forgiven) {
        self->misfit = layer;
        lw_error_prefix(self->error, "layer \"%s\" (%s)", layer->name,
                        lw_kind_name(layer->descriptor.kind));
        return status;
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            lw_array unknown = {layer->outputs[i]->array.dtype, {.rank = LW_RANK_UNKNOWN}, NULL};
            set_facts(self, layer->outputs[i], &unknown);
        }
    }
    if (self->written != NULL) {
        layer->problem = lw_arena_string(&self->written->arena, self->error->message);
        return layer->problem != NULL ? LW_OK : LW_NO_MEMORY(self->error);
    }
    return LW_OK;
}

static lw_status infer_layer(pass *self, lw_layer *layer, lw_arena *scratch) {
    self->owner_is_done[layer->id] = false;
    lw_status status = apply_rule(self, layer, scratch);
    if (status != LW_OK) {
        LW_TRY(note_problem(self, layer, status));
    }
    for (size_t i = 0; !self->owner_is_done[layer->id] && i < layer->subgraph_count; i++) {
        LW_TRY(infer_graph(self, layer->subgraphs[i]));
    }
    return LW_OK;
}

static lw_status infer_graph(pass *self, const lw_graph *graph) {
    lw_arena scratch = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < graph->layers.count; i++) {
        status = infer_layer(self, ((lw_layer **)graph->layers.items)[i], &scratch);
        lw_arena_reset(&scratch);
    }
    lw_arena_free(&scratch);
    return status;
}

static lw_status run_pass(pass *self, const lw_network *network, const lw_shape *shapes) {
    self->engine =
        (lw_engine){.evaluate_graph = evaluate_graph, .try_graph = try_graph, .owner = self};
    self->facts = lw_arena_alloc(&self->arena, network->tensors.count, sizeof *self->facts);
    self->owner_is_done = lw_arena_alloc(&self->arena, network->layers.count, sizeof(bool));
    lw_status status = LW_OK;
    if (self->facts == NULL || self->owner_is_done == NULL) {
        status = LW_NO_MEMORY(self->error);
    } else {
        for (size_t id = 0; id < network->tensors.count; id++) {
            self->facts[id].array = lw_network_tensor(network, id)->array;
        }
        for (size_t i = 0; shapes != NULL && i < network->main->inputs.count; i++) {
            self->facts[lw_graph_input(network->main, i)->id].array.shape = shapes[i];
        }
        status = infer_graph(self, network->main);
    }
    lw_arena_free(&self->arena);
    return status;
}

lw_status lw_network_infer(lw_network *network, bool tolerant, lw_error *error) {
    pass self = {.written = network, .tolerant = tolerant, .error = error};
    return run_pass(&self, network, NULL);
}

lw_status lw_network_try_shapes(const lw_network *network, const lw_shape *shapes,
                                const lw_layer **misfit, lw_error *error) {
    pass self = {.error = error};
    lw_status status = run_pass(&self, network, shapes);
    *misfit = status != LW_OK ? self.misfit : NULL;
    return status;
}

lw_status lw_network_settle(const lw_network *network, lw_settlement **settlement,
                            lw_error *error) {
    pass self = {.settlement = calloc(1, sizeof(lw_settlement)), .tolerant = true, .error = error};
    *settlement = NULL;
    if (self.settlement == NULL) {
        return LW_NO_MEMORY(error);
    }
    self.settlement->descriptors =
        lw_arena_alloc(&self.settlement->arena, network->layers.count, sizeof(lw_descriptor *));
    lw_status status =
        self.settlement->descriptors != NULL ? run_pass(&self, network, NULL) : LW_NO_MEMORY(error);
    if (status != LW_OK) {
        lw_settlement_free(self.settlement);
        return status;
    }
    *settlement = self.settlement;
    return LW_OK;
}

const lw_descriptor *lw_settled_descriptor(const lw_settlement *settlement, const lw_layer *layer) {
    const lw_descriptor *settled = settlement->descriptors[layer->id];
    return settled != NULL ? settled : &layer->descriptor;
}

void lw_settlement_free(lw_settlement *settlement) {
    if (settlement != NULL) {
        lw_arena_free(&settlement->arena);
        free(settlement);
    }
}
