/* If, Loop and TensorIterator. A Parameter that never changes is the outer tensor itself. */
#include "formats/openvino/convert/tables.h"

#include "formats/openvino/convert/port_map.h"

/* What a loop or a scan takes and gives, in the order that its kind wants. */
typedef struct repetition {
    lw_ir_node *node;
    lw_ir_port_map map;
    const char **inputs;
    size_t input_count;
    const char **outputs; /* The layer's, with NULL for a state that the file does not give out. */
    const char **results; /* The body's, after a loop's condition. */
    size_t output_count;
} repetition;

static void add_layers(lw_ir_node *node, const lw_ir_graph *body) {
    if (node->draft.status == LW_OK) {
        node->draft.status = lw_ir_add_layers(node->reader, body);
    }
}

static void end_graph(lw_ir_node *node) {
    node->draft.subgraphs[node->draft.subgraph_count++] = lw_draft_end_graph(&node->draft);
}

static const char *tensor_of(const lw_ir_layer *result) {
    return result->inputs[0]->tensor;
}

static void add_branch(lw_ir_node *node, const char *role, const char *body_tag,
                       const char *map_tag) {
    lw_ir_port_map map;
    if (!lw_ir_read_port_map(node, body_tag, map_tag, &map)) {
        return;
    }
    for (size_t i = 0; i < map.input_count; i++) {
        map.inputs[i].inner->outputs[0].tensor = map.inputs[i].outer;
    }
    lw_draft_begin_graph(&node->draft, role);
    add_layers(node, &map.body);
    for (size_t i = 0; i < map.output_count; i++) {
        lw_draft_add_graph_output(&node->draft, tensor_of(map.outputs[i].inner));
    }
    end_graph(node);
}

static void convert_if(lw_ir_node *node, int variant) {
    (void)variant;
    add_branch(node, "then", "then_body", "then_port_map");
    add_branch(node, "else", "else_body", "else_port_map");
    lw_draft_select_inputs(&node->draft, LW_INTS(0));
}

/* A loop has no sequences, and stacks its results on the first axis. */
static bool is_expressible(const lw_ir_link *link, bool is_loop, bool is_input) {
    bool fits_loop = !is_input && link->axis == 0 && !link->is_reversed;
    return !link->is_sliced || (link->is_plain && (!is_loop || fits_loop));
}

static bool open_repetition(repetition *self, lw_ir_node *node, bool is_loop) {
    *self = (repetition){.node = node};
    if (!lw_ir_read_port_map(node, "body", "port_map", &self->map)) {
        return false;
    }
    for (size_t i = 0; i < self->map.input_count; i++) {
        lw_draft_require(&node->draft, is_expressible(&self->map.inputs[i], is_loop, true));
    }
    for (size_t i = 0; i < self->map.output_count; i++) {
        lw_draft_require(&node->draft, is_expressible(&self->map.outputs[i], is_loop, false));
    }
    size_t most = 2 + self->map.input_count + self->map.output_count;
    self->inputs = lw_draft_scratch(&node->draft, most, sizeof *self->inputs);
    self->outputs = lw_draft_scratch(&node->draft, most, sizeof *self->outputs);
    self->results = lw_draft_scratch(&node->draft, most, sizeof *self->results);
    return lw_draft_is_well(&node->draft);
}

/* Takes the output that gives the last value of a Result, if there is one left. */
static const char *take_output(repetition *self, const lw_ir_layer *result) {
    for (lw_ir_link *link = self->map.outputs; link < self->map.outputs + self->map.output_count;
         link++) {
        if (link->inner == result && !link->is_sliced && link->outer != NULL) {
            const char *name = link->outer;
            link->outer = NULL;
            return name;
        }
    }
    return NULL;
}

static void add_state(repetition *self, const char *initial, lw_tensor_spec inner,
                      const lw_ir_layer *result) {
    lw_draft_add_graph_input(&self->node->draft, inner);
    self->inputs[self->input_count++] = initial;
    self->outputs[self->output_count] = take_output(self, result);
    self->results[self->output_count++] = tensor_of(result);
}

static bool is_fed_back(const lw_ir_port_map *map, const lw_ir_layer *result) {
    for (size_t i = 0; i < map->input_count; i++) {
        if (map->inputs[i].fed_from == result && !map->inputs[i].is_sliced) {
            return true;
        }
    }
    return false;
}

/* A loop's state may change its shape, and a scan's may not. */
static const char *make_zeros(lw_ir_node *node, const lw_ir_port *like) {
    const size_t most_bytes = 1 << 24;
    lw_array zeros = {like->dtype, like->shape, NULL};
    if (lw_shape_count(&zeros.shape) < 0 || lw_array_bytes(&zeros) > most_bytes) {
        zeros.shape = (lw_shape){0};
        lw_draft_require(&node->draft, node->draft.descriptor.kind == LW_KIND_LOOP);
    }
    if (!lw_draft_require(&node->draft, lw_dtype_is_numeric(zeros.dtype))) {
        return NULL;
    }
    zeros.data = lw_draft_scratch(&node->draft, lw_array_bytes(&zeros), 1);
    return lw_draft_add_constant(
        &node->draft, "unread",
        (lw_tensor_spec){.dtype = zeros.dtype, .shape = zeros.shape, .data = zeros.data});
}

/* Only a state gives its last value, so any other such Result becomes a state that is never read.
 * Its first value is made outside, before the body is begun. */
static const char **make_idle_states(repetition *self) {
    const char **zeros =
        lw_draft_scratch(&self->node->draft, self->map.output_count, sizeof *zeros);
    for (size_t i = 0; zeros != NULL && i < self->map.output_count; i++) {
        const lw_ir_link *link = &self->map.outputs[i];
        bool is_first = true;
        for (size_t j = 0; j < i; j++) {
            is_first = is_first && (self->map.outputs[j].inner != link->inner ||
                                    self->map.outputs[j].is_sliced);
        }
        if (!link->is_sliced && !(is_first && is_fed_back(&self->map, link->inner))) {
            zeros[i] = make_zeros(self->node, link->inner->inputs[0]);
        }
    }
    return zeros;
}

static void add_states(repetition *self, const char *const *idle) {
    for (const lw_ir_link *link = self->map.inputs; link < self->map.inputs + self->map.input_count;
         link++) {
        lw_ir_port *port = &link->inner->outputs[0];
        port->tensor = link->is_sliced || link->fed_from != NULL ? port->tensor : link->outer;
    }
    for (const lw_ir_link *link = self->map.inputs; link < self->map.inputs + self->map.input_count;
         link++) {
        const lw_ir_port *port = &link->inner->outputs[0];
        if (!link->is_sliced && link->fed_from != NULL) {
            add_state(
                self, link->outer,
                (lw_tensor_spec){.name = port->tensor, .dtype = port->dtype, .shape = port->shape},
                link->fed_from);
        }
    }
    for (size_t i = 0; idle != NULL && i < self->map.output_count; i++) {
        if (idle[i] != NULL) {
            add_state(self, idle[i],
                      (lw_tensor_spec){.name = idle[i], .shape.rank = LW_RANK_UNKNOWN},
                      self->map.outputs[i].inner);
        }
    }
}

/* Results are stacked on a new axis, where the file joins them along one of size 1. */
static void close_repetition(repetition *self) {
    lw_ir_node *node = self->node;
    for (const lw_ir_link *link = self->map.outputs;
         link < self->map.outputs + self->map.output_count; link++) {
        if (link->is_sliced) {
            self->outputs[self->output_count] = link->outer;
            self->results[self->output_count++] =
                lw_step_squeeze(&node->draft, tensor_of(link->inner), LW_INTS(link->axis));
        }
    }
    for (size_t i = 0; i < self->output_count; i++) {
        lw_draft_add_graph_output(&node->draft, self->results[i]);
    }
    end_graph(node);
    lw_draft_set_inputs(&node->draft, (lw_names){self->inputs, self->input_count});
    node->draft.layer_outputs = (lw_names){self->outputs, self->output_count};
}

static void add_counter(lw_ir_node *node, const lw_ir_layer *parameter) {
    lw_tensor_spec counter = {.name = lw_ir_step_name(node, "iteration"), .dtype = LW_INT64};
    const lw_ir_port *port = parameter != NULL ? &parameter->outputs[0] : NULL;
    if (port != NULL) {
        counter.shape = port->shape;
        counter.name = port->dtype == LW_INT64 ? port->tensor : counter.name;
    }
    lw_draft_add_graph_input(&node->draft, counter);
    if (port != NULL && port->dtype != LW_INT64) {
        lw_descriptor cast = lw_descriptor_default(LW_KIND_CAST);
        cast.as.cast.to = port->dtype;
        lw_draft_step(&node->draft, (lw_layer_spec){.descriptor = cast,
                                                    .inputs = LW_NAMES(counter.name),
                                                    .outputs = LW_NAMES(port->tensor)});
    }
}

/* A negative count of trips sets no limit. */
static void convert_loop(lw_ir_node *node, int variant) {
    (void)variant;
    repetition self;
    if (!open_repetition(&self, node, true)) {
        return;
    }
    lw_ints trips = lw_ir_constant_ints(node, 0);
    self.inputs[self.input_count++] =
        trips.count == 1 && trips.values[0] < 0 ? NULL : lw_ir_input(node, 0);
    self.inputs[self.input_count++] = lw_ir_input(node, 1);
    const char **idle = make_idle_states(&self);
    if (node->draft.declined) {
        return;
    }
    const char *goes_on = lw_ir_step_name(node, "condition");
    lw_draft_begin_graph(&node->draft, "body");
    add_counter(node, self.map.iteration);
    lw_draft_add_graph_input(&node->draft, (lw_tensor_spec){.name = goes_on, .dtype = LW_BOOL});
    add_states(&self, idle);
    add_layers(node, &self.map.body);
    lw_draft_add_graph_output(&node->draft,
                              self.map.condition != NULL ? tensor_of(self.map.condition) : goes_on);
    close_repetition(&self);
}

static void list_slicing(lw_ir_node *node, const lw_ir_link *links, size_t count, lw_ints *axes,
                         lw_ints *reversed) {
    int64_t *values = lw_draft_scratch(&node->draft, count, 2 * sizeof *values);
    size_t sliced = 0;
    for (size_t i = 0; values != NULL && i < count; i++) {
        values[sliced] = links[i].axis;
        values[count + sliced] = links[i].is_reversed;
        sliced += links[i].is_sliced;
    }
    *axes = (lw_ints){values, sliced};
    *reversed = (lw_ints){values != NULL ? values + count : NULL, sliced};
}

/* A scan's slices lack the axis that the file's keep. */
static void add_sequence(repetition *self, const lw_ir_link *link) {
    const lw_ir_port *port = &link->inner->outputs[0];
    const char *slice = lw_ir_step_name(self->node, port->tensor);
    self->inputs[self->input_count++] = link->outer;
    lw_draft_add_graph_input(
        &self->node->draft,
        (lw_tensor_spec){.name = slice, .dtype = port->dtype, .shape.rank = LW_RANK_UNKNOWN});
    lw_draft_step(&self->node->draft,
                  (lw_layer_spec){.descriptor = LW_STEP_FIELDS(UNSQUEEZE, unsqueeze,
                                                               .axes = LW_INTS(link->axis)),
                                  .inputs = LW_NAMES(slice),
                                  .outputs = LW_NAMES(port->tensor)});
}

static void convert_tensor_iterator(lw_ir_node *node, int variant) {
    (void)variant;
    lw_scan_descriptor *scan = &node->draft.descriptor.as.scan;
    repetition self;
    if (!open_repetition(&self, node, false)) {
        return;
    }
    list_slicing(node, self.map.inputs, self.map.input_count, &scan->input_axes,
                 &scan->input_reversed);
    list_slicing(node, self.map.outputs, self.map.output_count, &scan->output_axes,
                 &scan->output_reversed);
    scan->sequences = (int64_t)scan->input_axes.count;
    const char **idle = make_idle_states(&self);
    if (node->draft.declined) {
        return;
    }
    lw_draft_begin_graph(&node->draft, "body");
    add_states(&self, idle);
    for (size_t i = 0; i < self.map.input_count; i++) {
        if (self.map.inputs[i].is_sliced) {
            add_sequence(&self, &self.map.inputs[i]);
        }
    }
    add_layers(node, &self.map.body);
    close_repetition(&self);
}

static const lw_ir_operator rows[] = {
    {{"If", LW_KIND_BRANCH}, convert_if, 0},
    {{"Loop", LW_KIND_LOOP}, convert_loop, 0},
    {{"TensorIterator", LW_KIND_SCAN}, convert_tensor_iterator, 0},
};

const lw_operator_table lw_ir_control_table = LW_OPERATOR_TABLE(rows);
