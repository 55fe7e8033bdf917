/* The visitor that turns each graph into a diagram of boxes and edges. */
#include "captions.h"

#include <layerwalk/visitor.h>

#include <stdlib.h>

/* The box that a tensor's edges start from. */
typedef struct source {
    const lw_diagram *diagram;
    lw_box *box;
} source;

/* A source that a sub-graph's own box stands in for, until that sub-graph ends. */
typedef struct hidden_source {
    size_t tensor;
    source source;
} hidden_source;

typedef struct level {
    lw_diagram *diagram;
    lw_box *last_layer;
    size_t first_hidden;
} level;

typedef struct scene {
    const lw_network *network;
    source *sources; /* By tensor id. */
    lw_list hidden;  /* hidden_source */
    level levels[LW_MAX_NESTING + 2];
    size_t depth;
} scene;

/* A tensor that no layer of this graph makes gets its box just before its first use. */
static lw_status find_source(scene *self, const lw_tensor *tensor, lw_box **box, lw_error *error) {
    lw_diagram *diagram = self->levels[self->depth].diagram;
    source *known = &self->sources[lw_tensor_id(tensor)];
    if (known->diagram != diagram) {
        hidden_source hidden = {lw_tensor_id(tensor), *known};
        LW_TRY(lw_list_push(&self->hidden, &hidden, sizeof hidden, error));
        bool is_input = lw_tensor_get_role(tensor) == LW_TENSOR_INPUT &&
                        lw_tensor_graph(tensor) == diagram->graph;
        lw_box model = {.role = is_input ? LW_BOX_INPUT : LW_BOX_REFERENCE, .tensor = tensor};
        LW_TRY(lw_diagram_add_box(diagram, self->network, model, &known->box, error));
        known->diagram = diagram;
    }
    *box = known->box;
    return LW_OK;
}

/* Weights are written inside the box instead. The edge's head is filled in by the caller. */
static lw_status add_incoming(scene *self, const lw_tensor *tensor, bool is_capture,
                              lw_error *error) {
    if (tensor == NULL || lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT) {
        return LW_OK;
    }
    lw_edge edge = {.tensor = tensor, .is_capture = is_capture};
    LW_TRY(find_source(self, tensor, &edge.from, error));
    return lw_diagram_add_edge(self->levels[self->depth].diagram, edge, error);
}

static lw_status add_layer(void *state, const lw_layer *layer, lw_error *error) {
    scene *self = state;
    level *current = &self->levels[self->depth];
    lw_diagram *diagram = current->diagram;
    size_t first_edge = diagram->edges.count;
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        LW_TRY(add_incoming(self, lw_layer_input(layer, i), false, error));
    }
    for (size_t i = 0; i < lw_layer_capture_count(layer); i++) {
        LW_TRY(add_incoming(self, lw_layer_capture(layer, i), true, error));
    }
    lw_box model = {.role = LW_BOX_LAYER, .layer = layer};
    LW_TRY(lw_diagram_add_box(diagram, self->network, model, &current->last_layer, error));
    for (size_t i = first_edge; i < diagram->edges.count; i++) {
        lw_diagram_edge(diagram, i)->to = current->last_layer;
    }
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        const lw_tensor *output = lw_layer_output(layer, i);
        if (output != NULL) {
            self->sources[lw_tensor_id(output)] = (source){diagram, current->last_layer};
        }
    }
    return LW_OK;
}

static lw_status add_output(scene *self, const lw_tensor *tensor, lw_error *error) {
    lw_diagram *diagram = self->levels[self->depth].diagram;
    lw_edge edge = {.tensor = tensor};
    LW_TRY(find_source(self, tensor, &edge.from, error));
    lw_box model = {.role = LW_BOX_OUTPUT, .tensor = tensor, .side = 1};
    LW_TRY(lw_diagram_add_box(diagram, self->network, model, &edge.to, error));
    edge.to->anchor = edge.from->anchor;
    return lw_diagram_add_edge(diagram, edge, error);
}

/* Moves layers that depend on weights alone to just before their first use. Files often list them
 * all at the start, and their edges would then span the whole graph. */
static lw_status defer_constant_layers(lw_diagram *diagram, lw_error *error) {
    bool *is_constant = calloc(diagram->boxes.count + 1, sizeof *is_constant);
    if (is_constant == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        is_constant[i] = lw_diagram_box(diagram, i)->role == LW_BOX_LAYER;
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        is_constant[edge->to->position] &= is_constant[edge->from->position];
    }
    for (size_t i = diagram->edges.count; i-- > 0;) {
        lw_box *from = lw_diagram_edge(diagram, i)->from;
        size_t use = lw_diagram_edge(diagram, i)->to->anchor;
        if (is_constant[from->position] && (from->side == 0 || use < from->anchor)) {
            from->anchor = use;
            from->side = -1;
        }
    }
    free(is_constant);
    lw_diagram_sort(diagram);
    return LW_OK;
}

static lw_status finish_diagram(scene *self, lw_error *error) {
    lw_diagram *diagram = self->levels[self->depth].diagram;
    for (size_t i = 0; i < lw_graph_input_count(diagram->graph); i++) {
        const lw_tensor *input = lw_graph_input(diagram->graph, i);
        lw_box *unused = NULL;
        if (self->sources[lw_tensor_id(input)].diagram != diagram) {
            LW_TRY(find_source(self, input, &unused, error));
            unused->anchor = 0;
            unused->side = -1;
        }
    }
    for (size_t i = 0; i < lw_graph_output_count(diagram->graph); i++) {
        LW_TRY(add_output(self, lw_graph_output(diagram->graph, i), error));
    }
    lw_diagram_sort(diagram);
    return defer_constant_layers(diagram, error);
}

static lw_status enter_graph(void *state, const lw_graph *graph, lw_error *error) {
    scene *self = state;
    lw_list *frames = &self->levels[self->depth].last_layer->frames;
    lw_diagram *diagram = calloc(1, sizeof *diagram);
    if (diagram == NULL || lw_list_push(frames, &diagram, sizeof diagram, error) != LW_OK) {
        free(diagram);
        return LW_NO_MEMORY(error);
    }
    diagram->graph = graph;
    self->levels[++self->depth] = (level){.diagram = diagram, .first_hidden = self->hidden.count};
    return lw_caption_frame(diagram, error);
}

static lw_status leave_graph(void *state, const lw_graph *graph, lw_error *error) {
    (void)graph;
    scene *self = state;
    LW_TRY(finish_diagram(self, error));
    const hidden_source *hidden = self->hidden.items;
    while (self->hidden.count > self->levels[self->depth].first_hidden) {
        self->hidden.count--;
        self->sources[hidden[self->hidden.count].tensor] = hidden[self->hidden.count].source;
    }
    self->depth--;
    return LW_OK;
}

static lw_status begin(void *state, const lw_network *network, lw_error *error) {
    scene *self = state;
    self->network = network;
    self->sources = calloc(lw_network_tensor_count(network) + 1, sizeof *self->sources);
    self->levels[0].diagram = calloc(1, sizeof(lw_diagram));
    if (self->sources == NULL || self->levels[0].diagram == NULL) {
        return LW_NO_MEMORY(error);
    }
    self->levels[0].diagram->graph = lw_network_graph(network);
    return LW_OK;
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    scene *self = state;
    lw_status status = outcome == LW_OK ? finish_diagram(self, error) : LW_OK;
    free(self->sources);
    lw_list_free(&self->hidden);
    return status;
}

lw_status lw_scene_build(const lw_network *network, lw_diagram **diagram, lw_error *error) {
    static const lw_visitor visitor = {
        .begin = begin,
        .layer = add_layer,
        .end = end,
        .enter_graph = enter_graph,
        .leave_graph = leave_graph,
    };
    scene self = {0};
    lw_status status = lw_walk(network, &visitor, &self, error);
    *diagram = self.levels[0].diagram;
    return status;
}
