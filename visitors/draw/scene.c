/* Turning each graph, and the first block of each repeat, into a diagram of boxes and edges. */
#include "captions.h"

#include <stdlib.h>

/* The box that a tensor's edges start from. */
typedef struct source {
    const lw_diagram *diagram;
    lw_box *box;
} source;

/* A source that an inner diagram's own box stands in for, until that diagram ends. */
typedef struct hidden_source {
    size_t tensor;
    source source;
} hidden_source;

typedef struct builder {
    lw_scene *scene;
    lw_plan *plan;
    source *sources; /* By tensor id. */
    lw_list hidden;  /* hidden_source */
    lw_error *error;
} builder;

/* A diagram that is being filled, with a stretch of its graph's order. */
typedef struct sheet {
    lw_diagram *diagram;
    const lw_repeat *repeat; /* Whose first block it is; NULL for a graph. */
    const lw_layer *const *order;
    size_t start;
    size_t end;
    lw_list repeats;
} sheet;

static lw_status add_box(builder *self, const sheet *page, lw_box model, lw_box **box) {
    return lw_diagram_add_box(page->diagram, self->plan, model, box, self->error);
}

static lw_status set_source(builder *self, const sheet *page, const lw_tensor *tensor,
                            lw_box *box) {
    if (tensor == NULL) {
        return LW_OK;
    }
    hidden_source hidden = {lw_tensor_id(tensor), self->sources[lw_tensor_id(tensor)]};
    self->sources[hidden.tensor] = (source){page->diagram, box};
    return hidden.source.diagram != NULL
               ? lw_list_push(&self->hidden, &hidden, sizeof hidden, self->error)
               : LW_OK;
}

static bool has_source(const builder *self, const sheet *page, const lw_tensor *tensor) {
    return self->sources[lw_tensor_id(tensor)].diagram == page->diagram;
}

static bool is_input(const sheet *page, const lw_tensor *tensor) {
    return lw_tensor_get_role(tensor) == LW_TENSOR_INPUT &&
           lw_tensor_graph(tensor) == page->diagram->graph;
}

/* A tensor that no layer of this diagram makes gets its pill just before its first use. */
static lw_status find_source(builder *self, const sheet *page, const lw_tensor *tensor,
                             const lw_tensor *twin, lw_box **box) {
    if (has_source(self, page, tensor)) {
        *box = self->sources[lw_tensor_id(tensor)].box;
        return LW_OK;
    }
    bool is_own =
        is_input(page, tensor) && (twin == NULL || (twin != tensor && is_input(page, twin)));
    lw_box model = {
        .role = is_own ? LW_BOX_INPUT : LW_BOX_REFERENCE, .tensor = tensor, .twin = twin};
    LW_TRY(add_box(self, page, model, box));
    return set_source(self, page, tensor, *box);
}

static const lw_layer *last_twin(const builder *self, const sheet *page, const lw_layer *layer) {
    return lw_repeat_shift(self->plan, page->repeat, layer, page->repeat->count - 1);
}

static lw_dtype rounding_of(const builder *self, const lw_tensor *operand) {
    if (lw_tensor_fate(self->plan, operand) != LW_FATE_ROUNDING) {
        return LW_DTYPE_UNKNOWN;
    }
    return lw_tensor_dtype(lw_layer_input(lw_tensor_producer(operand), 0));
}

/* The edges into one box, whose head the caller fills in. */
typedef struct intake {
    size_t first_edge;
    size_t stamp;
    bool is_block;
} intake;

static intake start_intake(builder *self, const sheet *page, bool is_block) {
    return (intake){page->diagram->edges.count, ++self->plan->stamps, is_block};
}

/* Between a block and another box, one edge stands for all the tensors. */
static lw_status take_in(builder *self, const sheet *page, const intake *into,
                         const lw_layer *layer, size_t operand) {
    lw_edge edge = {
        .tensor = lw_plan_flow(self->plan, layer, operand),
        .operand = operand,
        .is_capture = !into->is_block && operand >= lw_layer_input_count(layer),
        .rounding = rounding_of(self, lw_layer_operand(layer, operand)),
    };
    const lw_tensor *twin = page->repeat != NULL
                                ? lw_plan_flow(self->plan, last_twin(self, page, layer), operand)
                                : NULL;
    LW_TRY(find_source(self, page, edge.tensor, twin, &edge.from));
    size_t *stamp = &lw_plan_of_tensor(self->plan, edge.tensor)->stamp;
    bool is_new = *stamp != into->stamp;
    *stamp = into->stamp;
    if ((into->is_block || edge.from->role == LW_BOX_BLOCK) &&
        edge.from->last_edge > into->first_edge) {
        lw_diagram_edge(page->diagram, edge.from->last_edge - 1)->bundled += is_new;
        return LW_OK;
    }
    edge.from->last_edge = page->diagram->edges.count + 1;
    return lw_diagram_add_edge(page->diagram, edge, self->error);
}

static void end_intake(const sheet *page, const intake *into, lw_box *box) {
    for (size_t i = into->first_edge; i < page->diagram->edges.count; i++) {
        lw_diagram_edge(page->diagram, i)->to = box;
    }
}

static lw_status give_out(builder *self, const sheet *page, const lw_layer *layer, lw_box *box) {
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        LW_TRY(set_source(self, page, lw_layer_output(layer, i), box));
    }
    return LW_OK;
}

static lw_status add_absent(builder *self, const sheet *page, const lw_mark *mark, lw_box *after) {
    for (; mark != NULL;
         mark = self->plan->next_absent[mark - self->plan->options.overlay->marks]) {
        lw_edge edge = {
            .from = after, .tensor = lw_layer_output(mark->layer, 0), .is_capture = true};
        lw_box model = {.role = LW_BOX_ABSENT, .layer = mark->layer, .mark = mark};
        LW_TRY(add_box(self, page, model, &edge.to));
        if (after != NULL && edge.tensor != NULL) {
            LW_TRY(lw_diagram_add_edge(page->diagram, edge, self->error));
        }
    }
    return LW_OK;
}

static lw_status add_frame(builder *self, lw_box *box, const lw_graph *graph, lw_diagram **frame) {
    *frame = calloc(1, sizeof **frame);
    if (*frame == NULL || lw_list_push(&box->frames, frame, sizeof *frame, self->error) != LW_OK) {
        free(*frame);
        return LW_NO_MEMORY(self->error);
    }
    (*frame)->graph = graph;
    (*frame)->within = box->repeat != NULL ? box->repeat : box->within;
    return lw_caption_frame(*frame, self->error);
}

static lw_status fill_graph(builder *self, lw_diagram *diagram);
static lw_status fill_block(builder *self, lw_diagram *diagram, const lw_repeat *repeat);

static lw_status add_layer(builder *self, const sheet *page, const lw_layer *layer) {
    intake into = start_intake(self, page, false);
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        if (lw_plan_flow(self->plan, layer, i) != NULL) {
            LW_TRY(take_in(self, page, &into, layer, i));
        }
    }
    const lw_layer_plan *own = lw_plan_of(self->plan, layer);
    lw_box model = {.role = LW_BOX_LAYER, .layer = layer};
    model.mark = own->mark != NULL && own->mark->category != NULL ? own->mark : NULL;
    lw_box *box = NULL;
    LW_TRY(add_box(self, page, model, &box));
    end_intake(page, &into, box);
    self->scene->layer_boxes++;
    for (size_t i = 0; i < lw_layer_subgraph_count(layer); i++) {
        lw_diagram *frame = NULL;
        LW_TRY(add_frame(self, box, lw_layer_subgraph(layer, i), &frame));
        LW_TRY(fill_graph(self, frame));
    }
    LW_TRY(give_out(self, page, layer, box));
    return add_absent(self, page, own->absent, box);
}

static size_t end_of(const lw_repeat *repeat) {
    return repeat->start + repeat->count * repeat->period;
}

/* The layer at the same place in a neighbouring block. */
static const lw_layer *neighbour(const lw_repeat *repeat, size_t position) {
    bool is_first = position < repeat->start + repeat->period;
    return repeat->order[is_first ? position + repeat->period : position - repeat->period];
}

static bool is_made_in(const builder *self, const lw_repeat *repeat, const lw_tensor *tensor) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    if (producer == NULL) {
        return false;
    }
    size_t position = lw_plan_of(self->plan, producer)->position;
    return position >= repeat->start && position < end_of(repeat) &&
           repeat->order[position] == producer;
}

/* Where each block has inputs of its own, as with a KV cache, the frame alone shows them. */
static lw_status take_into_block(builder *self, const sheet *page, const intake *into,
                                 const lw_repeat *repeat, size_t position) {
    const lw_layer *layer = repeat->order[position];
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *flow = lw_plan_flow(self->plan, layer, i);
        if (flow == NULL || is_made_in(self, repeat, flow)) {
            continue;
        }
        const lw_tensor *other = lw_plan_flow(self->plan, neighbour(repeat, position), i);
        if (is_input(page, flow) && other != flow && is_input(page, other) &&
            !has_source(self, page, flow) &&
            lw_plan_of_tensor(self->plan, flow)->last_use < end_of(repeat)) {
            continue;
        }
        LW_TRY(take_in(self, page, into, layer, i));
    }
    return LW_OK;
}

static lw_status add_block(builder *self, const sheet *page, const lw_repeat *found) {
    intake into = start_intake(self, page, true);
    for (size_t position = found->start; position < end_of(found); position++) {
        LW_TRY(take_into_block(self, page, &into, found, position));
    }
    lw_box model = {.role = LW_BOX_BLOCK, .repeat = malloc(sizeof *found)};
    if (model.repeat == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    *model.repeat = *found;
    model.repeat->outer = page->diagram->within;
    lw_box *box = NULL;
    lw_diagram *frame = NULL;
    LW_TRY(add_box(self, page, model, &box));
    end_intake(page, &into, box);
    LW_TRY(add_frame(self, box, page->diagram->graph, &frame));
    LW_TRY(fill_block(self, frame, box->repeat));
    for (size_t position = found->start; position < end_of(found); position++) {
        LW_TRY(give_out(self, page, found->order[position], box));
    }
    return LW_OK;
}

static lw_status add_layers(builder *self, const sheet *page) {
    const lw_repeat *repeats = page->repeats.items;
    size_t next = 0;
    for (size_t position = page->start; position < page->end;) {
        if (next < page->repeats.count && repeats[next].start == position) {
            LW_TRY(add_block(self, page, &repeats[next]));
            position = end_of(&repeats[next++]);
        } else {
            LW_TRY(add_layer(self, page, page->order[position++]));
        }
    }
    return LW_OK;
}

/* Whether a tensor is an output that every block has one of, so that their frame shows it. */
static bool is_shown_inside(const builder *self, const lw_box *from, const lw_tensor *tensor) {
    if (from->role != LW_BOX_BLOCK || !lw_tensor_is_output(tensor)) {
        return false;
    }
    const lw_repeat *repeat = from->repeat;
    const lw_layer *producer = lw_tensor_producer(tensor);
    size_t offset = (lw_plan_of(self->plan, producer)->position - repeat->start) % repeat->period;
    size_t index = 0;
    while (lw_layer_output(producer, index) != tensor) {
        index++;
    }
    return lw_tensor_is_output(lw_layer_output(repeat->order[repeat->start + offset], index));
}

/* A pill or a port that a tensor ends in. */
static lw_status add_end(builder *self, const sheet *page, lw_box model) {
    lw_edge edge = {.tensor = model.tensor};
    LW_TRY(find_source(self, page, model.tensor, NULL, &edge.from));
    if (model.role == LW_BOX_OUTPUT && is_shown_inside(self, edge.from, model.tensor)) {
        return LW_OK;
    }
    model.side = 1;
    LW_TRY(add_box(self, page, model, &edge.to));
    edge.to->next_position =
        model.role == LW_BOX_PORT ? edge.to->next_position : edge.from->next_position;
    return lw_diagram_add_edge(page->diagram, edge, self->error);
}

/* Results that go to layers outside a block or a part. A block's outputs are among them. */
static lw_status add_taps(builder *self, const sheet *page) {
    const lw_repeat *repeat = page->repeat;
    for (size_t position = page->start; position < page->end; position++) {
        const lw_layer *layer = page->order[position];
        for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
            lw_box model = {.role = LW_BOX_REFERENCE, .tensor = lw_layer_output(layer, i)};
            if (model.tensor == NULL) {
                continue;
            }
            size_t last_use = lw_plan_of_tensor(self->plan, model.tensor)->last_use;
            bool is_tap = last_use == SIZE_MAX && !lw_tensor_is_output(model.tensor);
            if (repeat != NULL) {
                is_tap = last_use >= (model.tensor == repeat->exit ? end_of(repeat) : page->end);
                model.role = lw_tensor_is_output(model.tensor) ? LW_BOX_OUTPUT : model.role;
                model.twin = lw_layer_output(last_twin(self, page, layer), i);
            }
            LW_TRY(is_tap ? add_end(self, page, model) : LW_OK);
        }
    }
    return LW_OK;
}

static bool is_unused(const builder *self, const lw_tensor *input) {
    for (size_t i = 0; i < lw_tensor_user_count(input); i++) {
        if (lw_plan_of(self->plan, lw_tensor_user(input, i))->fate != LW_FATE_SHAPE) {
            return false;
        }
    }
    return true;
}

static lw_status add_graph_ends(builder *self, const sheet *page) {
    const lw_graph *graph = page->diagram->graph;
    bool is_whole = graph != self->plan->root ||
                    self->plan->layer_count == lw_network_layer_count(self->plan->network);
    for (size_t i = 0; is_whole && i < lw_graph_input_count(graph); i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        lw_box *unused = NULL;
        if (!has_source(self, page, input) && is_unused(self, input)) {
            LW_TRY(find_source(self, page, input, NULL, &unused));
            unused->next_position = 0;
            unused->side = -1;
        }
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        lw_box model = {.role = LW_BOX_OUTPUT, .tensor = lw_graph_output(graph, i)};
        if (is_whole || has_source(self, page, model.tensor)) {
            LW_TRY(add_end(self, page, model));
        }
    }
    return LW_OK;
}

static lw_status fill_sheet(builder *self, sheet *page) {
    const lw_repeat *repeat = page->repeat;
    if (page->diagram->has_ports) {
        lw_box *port = NULL;
        LW_TRY(add_box(self, page, (lw_box){.role = LW_BOX_PORT, .tensor = repeat->entry}, &port));
        LW_TRY(set_source(self, page, repeat->entry, port));
    }
    if (page->diagram == self->scene->diagram) {
        LW_TRY(add_absent(self, page, self->plan->absent, NULL));
    }
    LW_TRY(add_layers(self, page));
    LW_TRY(add_taps(self, page));
    if (page->diagram->has_ports) {
        LW_TRY(add_end(self, page, (lw_box){.role = LW_BOX_PORT, .tensor = repeat->exit}));
    }
    LW_TRY(repeat == NULL ? add_graph_ends(self, page) : LW_OK);
    lw_diagram_sort(page->diagram);
    return lw_diagram_defer(page->diagram, self->error);
}

/* Fills a sheet unless finding its repeats failed, and then forgets it. */
static lw_status finish(builder *self, sheet *page, lw_status status) {
    size_t first_hidden = self->hidden.count;
    status = status == LW_OK ? fill_sheet(self, page) : status;
    const hidden_source *hidden = self->hidden.items;
    while (self->hidden.count > first_hidden) {
        self->hidden.count--;
        self->sources[hidden[self->hidden.count].tensor] = hidden[self->hidden.count].source;
    }
    lw_list_free(&page->repeats);
    return status;
}

static lw_status fill_block(builder *self, lw_diagram *diagram, const lw_repeat *repeat) {
    sheet page = {diagram, repeat, repeat->order, repeat->start,
                  .end = repeat->start + repeat->period};
    diagram->has_ports = repeat->entry != NULL;
    return finish(
        self, &page,
        lw_find_repeats(self->plan, page.order, page.start, page.end, &page.repeats, self->error));
}

static lw_status fill_graph(builder *self, lw_diagram *diagram) {
    sheet page = {.diagram = diagram};
    lw_status status =
        lw_plan_order(self->plan, diagram->graph, &diagram->order, &page.repeats, self->error);
    page.order = diagram->order.items;
    page.end = diagram->order.count;
    return finish(self, &page, status);
}

lw_status lw_scene_build(lw_scene *scene, lw_error *error) {
    builder self = {.scene = scene, .plan = &scene->plan, .error = error};
    self.sources = calloc(lw_network_tensor_count(scene->plan.network) + 1, sizeof *self.sources);
    scene->diagram = calloc(1, sizeof *scene->diagram);
    lw_status status = LW_OK;
    if (self.sources == NULL || scene->diagram == NULL) {
        status = LW_NO_MEMORY(error);
    } else {
        scene->diagram->graph = scene->plan.root;
        status = fill_graph(&self, scene->diagram);
    }
    free(self.sources);
    lw_list_free(&self.hidden);
    return status;
}
