/* Kinds that run sub-graphs. Codes pass through them as they are. */
#include "writers.h"

#include "../wire.h"

static void add_node(lw_scribe *self, const char *type, const char *const *first,
                     size_t first_count) {
    size_t count = lw_layer_data_input_count(self->now.layer);
    count = count > first_count ? count : first_count;
    const char **inputs = lw_scribe_keep(self, count, sizeof *inputs);
    for (size_t i = 0; inputs != NULL && i < count; i++) {
        inputs[i] = i < first_count ? first[i] : lw_stored_input(self, i);
    }
    self->now.gives_codes = true;
    lw_final_node(self, type, (lw_names){inputs, inputs != NULL ? count : 0});
}

static void attach_subgraph(lw_scribe *self, size_t index, const char *attribute) {
    lw_text fields = {0};
    self->write_graph(self, lw_layer_subgraph(self->now.layer, index), false, &fields);
    lw_attach_graph(lw_last_attributes(self), attribute, &fields);
}

static void write_branch(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const char *condition = lw_cast(self, lw_input(self, 0), lw_input_dtype(self, 0), LW_BOOL);
    add_node(self, "If", &condition, 1);
    attach_subgraph(self, 0, "then_branch");
    attach_subgraph(self, 1, "else_branch");
    const lw_layer *layer = self->now.layer;
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        const lw_tensor *a = lw_graph_output(lw_layer_subgraph(layer, 0), i);
        const lw_tensor *b = lw_graph_output(lw_layer_subgraph(layer, 1), i);
        /* Before opset 11, both branches give the same shapes. */
        bool same =
            a != NULL && b != NULL && lw_shape_equal(lw_tensor_shape(a), lw_tensor_shape(b));
        lw_need(self, same ? 0 : 11);
    }
}

static void write_loop(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const char *limits[] = {lw_indices(self, 0),
                            lw_cast(self, lw_input(self, 1), lw_input_dtype(self, 1), LW_BOOL)};
    lw_need(self, lw_layer_data_input_count(self->now.layer) < 3 ? 11 : 0);
    add_node(self, "Loop", limits, LW_COUNT(limits));
    attach_subgraph(self, 0, "body");
}

static void write_scan(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_scan_descriptor *scan = &descriptor->as.scan;
    add_node(self, "Scan", NULL, 0);
    lw_set_int(self, "num_scan_inputs", scan->sequences);
    lw_set_axes(self, "scan_input_axes", scan->input_axes);
    lw_set_ints(self, "scan_input_directions", scan->input_reversed);
    lw_set_axes(self, "scan_output_axes", scan->output_axes);
    lw_set_ints(self, "scan_output_directions", scan->output_reversed);
    attach_subgraph(self, 0, "body");
}

/* A body's plain integers are the codes of a quantised result. */
static const char *hand_out(lw_scribe *self, const lw_tensor *inner, const lw_tensor *outer) {
    if (outer == NULL || (lw_tensor_quantisation(inner) == NULL &&
                          lw_tensor_dtype(inner) == lw_tensor_dtype(outer))) {
        return lw_use(self, inner);
    }
    return lw_as_stored(self, outer, lw_real(self, inner));
}

/* The body takes the call's place. */
static void write_call(lw_scribe *self, const lw_descriptor *descriptor) {
    (void)descriptor;
    const lw_graph *body = lw_layer_subgraph(self->now.layer, 0);
    lw_text fields = {0};
    for (size_t i = 0; i < lw_graph_input_count(body); i++) {
        lw_wire_identity(&fields, lw_stored_input(self, i), lw_tensor_key(lw_graph_input(body, i)));
    }
    self->write_graph(self, body, true, &fields);
    lw_add_encoded(self, &fields);
    for (size_t i = 0; i < lw_graph_output_count(body); i++) {
        lw_give(self, i,
                hand_out(self, lw_graph_output(body, i), lw_layer_output(self->now.layer, i)));
    }
    self->now.gives_codes = true;
}

const lw_writer_row lw_control_writers[] = {
    {LW_KIND_BRANCH, write_branch},
    {LW_KIND_LOOP, write_loop},
    {LW_KIND_SCAN, write_scan},
    {LW_KIND_CALL, write_call},
    {0},
};
