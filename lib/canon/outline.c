/* From a network's graphs to nodes. */
#include "canon/normalise.h"

enum {
    SPARE_OPERANDS = 2, /* Normalising may add a scale and a bias. */
};

bool lw_node_commutes(const lw_node *node) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&node->descriptor);
    return node->role == LW_NODE_LAYER && arithmetic != NULL && node->input_count == 2 &&
           arithmetic->broadcast_axis == -1 &&
           (arithmetic->operation == LW_ARITHMETIC_ADD ||
            arithmetic->operation == LW_ARITHMETIC_MULTIPLY);
}

bool lw_is_node_result(const lw_outline *self, const lw_tensor *tensor) {
    const lw_node *node = self->values[tensor->id].node;
    return node != NULL && node->is_live &&
           (node->role != LW_NODE_LAYER ||
            (node->last != NULL && tensor->producer->id >= node->last->id));
}

lw_node *lw_node_source(const lw_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->operands[i].node != NULL) {
            return node->operands[i].node;
        }
    }
    return NULL;
}

lw_status lw_outline_add(lw_outline *self, const lw_node *draft, lw_operand *result) {
    lw_node *node = lw_arena_copy(&self->arena, draft, 1, sizeof *draft);
    if (node == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    node->is_real = self->reading >= LW_OUTLINE_REAL;
    *result = (lw_operand){.node = node};
    return lw_list_push(&self->nodes, &node, sizeof node, self->error);
}

/* The users that read its elements, and not only its shape. */
static size_t count_readers(const lw_tensor *tensor) {
    size_t count = 0;
    for (size_t i = 0; i < tensor->user_count; i++) {
        count += tensor->users[i]->descriptor.kind != LW_KIND_SHAPE;
    }
    return count;
}

void lw_outline_define(lw_outline *self, const lw_tensor *tensor, lw_operand value) {
    if (tensor != NULL) {
        value.tensor = tensor;
        value.is_shared |= count_readers(tensor) > 1 || tensor->is_output;
        self->values[tensor->id] = value;
    }
}

static lw_status operand_for(lw_outline *self, const lw_tensor *tensor, lw_operand *operand) {
    if (tensor != NULL && tensor->role == LW_TENSOR_CONSTANT &&
        self->values[tensor->id].weight == NULL) {
        lw_weight weight = lw_weight_of(tensor, lw_tensor_constant(tensor));
        lw_operand value = {0};
        LW_TRY(lw_set_weight(self, &value, weight));
        lw_outline_define(self, tensor, value);
    }
    *operand = tensor != NULL ? self->values[tensor->id] : (lw_operand){0};
    return LW_OK;
}

static lw_status add_graph(lw_outline *self, const lw_graph *graph, lw_node *owner);

static lw_status add_layer(lw_outline *self, const lw_layer *layer);

static bool is_call_on_weights(const lw_outline *self, const lw_node *draft) {
    const lw_layer *layer = draft->layer;
    bool is = self->reading != LW_OUTLINE_LITERAL && layer->descriptor.kind == LW_KIND_CALL &&
              layer->problem == NULL;
    /* A call that does not fold is read again, which calls within calls would make exponential. */
    for (size_t i = 0; is && i < layer->subgraphs[0]->layers.count; i++) {
        is = lw_graph_layer(layer->subgraphs[0], i)->subgraph_count == 0;
    }
    for (size_t i = 0; is && i < draft->input_count; i++) {
        is = draft->operands[i].weight != NULL;
    }
    for (size_t i = 0; is && i < layer->captures.count; i++) {
        is = self->values[((lw_tensor **)layer->captures.items)[i]->id].node == NULL;
    }
    return is;
}

/* Its steps are taken as layers of the graph around it, so that they fold. */
static lw_status add_steps(lw_outline *self, const lw_node *call) {
    const lw_graph *body = call->layer->subgraphs[0];
    for (size_t i = 0; i < body->inputs.count; i++) {
        lw_outline_define(self, lw_graph_input(body, i), call->operands[i]);
    }
    for (size_t i = 0; i < body->layers.count; i++) {
        LW_TRY(add_layer(self, lw_graph_layer(body, i)));
    }
    return LW_OK;
}

/* It adds no node: either all the steps give weights, or the call is left to be read whole. */
static lw_status fold_call(lw_outline *self, const lw_node *call, bool *folded) {
    const lw_layer *layer = call->layer;
    size_t node_count = self->nodes.count;
    LW_TRY(add_steps(self, call));
    *folded = self->nodes.count == node_count;
    self->nodes.count = node_count;
    for (size_t i = 0; *folded && i < layer->output_count; i++) {
        lw_operand result;
        LW_TRY(operand_for(self, lw_graph_output(layer->subgraphs[0], i), &result));
        lw_outline_define(self, layer->outputs[i], result);
    }
    return LW_OK;
}

static lw_status add_layer(lw_outline *self, const lw_layer *layer) {
    bool is_normalised = self->reading != LW_OUTLINE_LITERAL;
    size_t capacity = layer->input_count + (is_normalised ? SPARE_OPERANDS : 0);
    for (size_t i = 0; i < layer->subgraph_count; i++) {
        capacity += layer->subgraphs[i]->inputs.count + layer->subgraphs[i]->output_names.count;
    }
    lw_node draft = {
        .name = layer->name,
        .graph = layer->graph,
        .layer = layer,
        .last = layer,
        .is_real = self->reading >= LW_OUTLINE_REAL,
        .descriptor = layer->descriptor,
        .operands = lw_arena_alloc(&self->arena, capacity, sizeof *draft.operands),
        .input_count = layer->input_count,
        .operand_count = layer->input_count,
    };
    if (draft.operands == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < layer->input_count; i++) {
        LW_TRY(operand_for(self, layer->inputs[i], &draft.operands[i]));
    }
    if (is_normalised && layer->subgraph_count == 0 && layer->problem == NULL &&
        layer->output_count > 0 && layer->outputs[0] != NULL) {
        return lw_add_normalised(self, &draft);
    }
    bool folded = false;
    LW_TRY(is_call_on_weights(self, &draft) ? fold_call(self, &draft, &folded) : LW_OK);
    if (folded) {
        return LW_OK;
    }
    for (size_t i = 0; i < layer->subgraph_count; i++) {
        LW_TRY(add_graph(self, layer->subgraphs[i], &draft));
    }
    lw_operand result;
    LW_TRY(lw_outline_add(self, &draft, &result));
    self->owners[layer->id] = result.node;
    for (result.output = 0; result.output < layer->output_count; result.output++) {
        lw_outline_define(self, layer->outputs[result.output], result);
    }
    return LW_OK;
}

static lw_status add_port(lw_outline *self, lw_node draft, lw_node *owner) {
    draft.name = draft.tensor->name;
    if (draft.role == LW_NODE_OUTPUT) {
        draft.operands = lw_arena_alloc(&self->arena, 1, sizeof *draft.operands);
        draft.input_count = draft.operand_count = 1;
        LW_TRY(draft.operands != NULL ? operand_for(self, draft.tensor, draft.operands)
                                      : LW_NO_MEMORY(self->error));
    } else if (self->reading != LW_OUTLINE_LITERAL && owner == NULL) {
        draft.frame = lw_frame_for_users(draft.tensor);
    }
    lw_operand result;
    LW_TRY(lw_outline_add(self, &draft, &result));
    if (owner != NULL) {
        owner->operands[owner->operand_count++] = result;
    }
    if (draft.role == LW_NODE_INPUT) {
        result.order = lw_order_inverse(draft.frame);
        lw_outline_define(self, draft.tensor, result);
    }
    return LW_OK;
}

static lw_status add_graph(lw_outline *self, const lw_graph *graph, lw_node *owner) {
    lw_node port = {.role = LW_NODE_INPUT, .graph = graph};
    for (port.position = 0; port.position < graph->inputs.count; port.position++) {
        port.tensor = lw_graph_input(graph, port.position);
        LW_TRY(add_port(self, port, owner));
    }
    for (size_t i = 0; i < graph->layers.count; i++) {
        LW_TRY(add_layer(self, lw_graph_layer(graph, i)));
    }
    port.role = LW_NODE_OUTPUT;
    for (port.position = 0; port.position < graph->output_names.count; port.position++) {
        port.tensor = lw_graph_output(graph, port.position);
        LW_TRY(add_port(self, port, owner));
    }
    return LW_OK;
}

/* Normalising leaves behind the nodes that it went around. */
static void drop_unused(lw_outline *self) {
    lw_node **nodes = self->nodes.items;
    for (size_t i = self->nodes.count; i-- > 0;) {
        lw_node *node = nodes[i];
        node->is_live |= node->role != LW_NODE_LAYER && node->graph->owner == NULL;
        for (size_t j = 0; node->is_live && j < node->operand_count; j++) {
            if (node->operands[j].node != NULL) {
                node->operands[j].node->is_live = true;
            }
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < self->nodes.count; i++) {
        if (nodes[i]->is_live) {
            nodes[kept++] = nodes[i];
        }
    }
    self->nodes.count = kept;
}

lw_status lw_outline_open(lw_outline *self, const lw_network *network, lw_outline_reading reading,
                          lw_error *error) {
    *self =
        (lw_outline){.network = network, .reading = reading, .engine.threads = 1, .error = error};
    self->values = lw_arena_alloc(&self->arena, network->tensors.count, sizeof *self->values);
    self->owners = lw_arena_alloc(&self->arena, network->layers.count, sizeof *self->owners);
    if (self->values == NULL || self->owners == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(add_graph(self, network->main, NULL));
    if (reading != LW_OUTLINE_LITERAL) {
        drop_unused(self);
    }
    return reading != LW_OUTLINE_SKETCHED ? lw_outline_sign(self) : LW_OK;
}

void lw_outline_close(lw_outline *self) {
    for (size_t i = 0; i < self->computed.count; i++) {
        lw_array_free((lw_array *)self->computed.items + i);
    }
    lw_list_free(&self->computed);
    lw_crew_dismiss(&self->engine.crew);
    lw_list_free(&self->nodes);
    lw_arena_free(&self->arena);
}
