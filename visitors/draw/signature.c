/* A hash of what each layer does: its descriptor, its operands' types and shapes, the numbers that
 * its box shows, what is tucked into it, and its sub-graphs. Names and weights play no part. */
#include "plan.h"

#include <string.h>
#include <xxhash.h>

typedef struct signer {
    lw_plan *plan;
    lw_text facts;
} signer;

static void add(signer *self, uint64_t fact) {
    lw_text_append_bytes(&self->facts, &fact, sizeof fact);
}

static void add_bytes(signer *self, const void *bytes, size_t size) {
    add(self, size);
    lw_text_append_bytes(&self->facts, bytes, size);
}

static void add_string(signer *self, const char *string) {
    add_bytes(self, string, string != NULL ? strlen(string) : 0);
}

static void add_descriptor(signer *self, const lw_descriptor *descriptor) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    add(self, (uint64_t)descriptor->kind << 32 | descriptor->runtime_fields);
    for (size_t i = 0; i < kind->field_count; i++) {
        lw_field_value value = lw_field_get(descriptor, &kind->fields[i]);
        add(self, (uint64_t)value.integer);
        add_bytes(self, &value.real, sizeof value.real);
        add_bytes(self, value.ints.values, value.ints.count * sizeof(int64_t));
        add_bytes(self, value.floats.values, value.floats.count * sizeof(double));
        add_string(self, value.text);
        for (size_t j = 0; j < value.attributes.count; j++) {
            add_string(self, value.attributes.values[j].name);
            add_string(self, value.attributes.values[j].value);
        }
    }
}

/* Exporters make up a new name for each open dimension, so all such count as one. */
static void add_type(signer *self, const lw_tensor *tensor) {
    if (tensor == NULL) {
        add(self, UINT64_MAX);
        return;
    }
    const lw_shape *shape = lw_tensor_shape(tensor);
    add(self, lw_tensor_dtype(tensor));
    add(self, (uint64_t)shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        add(self, shape->dims[axis] >= 0 ? (uint64_t)shape->dims[axis] : UINT64_MAX);
    }
}

/* The scales of tucked layers differ from block to block, as weights do. */
static bool takes_scales(const signer *self, const lw_layer *layer) {
    lw_fate fate = lw_plan_of(self->plan, layer)->fate;
    lw_family family = lw_kind_describe(lw_layer_kind(layer))->family;
    return fate == LW_FATE_ROUNDING ||
           (fate == LW_FATE_WEIGHT &&
            (family == LW_FAMILY_QUANTISATION || family == LW_FAMILY_ELEMENTWISE));
}

static void add_elements(signer *self, const lw_tensor *tensor) {
    if (lw_shows_elements(tensor)) {
        const lw_array *array = lw_tensor_constant(tensor);
        add_bytes(self, array->data, lw_array_bytes(array));
    }
}

static void add_operand(signer *self, const lw_layer *layer, size_t index) {
    const lw_tensor *operand = lw_layer_operand(layer, index);
    add_type(self, operand);
    if (operand == NULL) {
        return;
    }
    const lw_layer *producer = lw_tensor_producer(operand);
    bool is_tucked = producer != NULL && lw_tensor_fate(self->plan, operand) > LW_FATE_LEFT_OUT;
    add(self, is_tucked ? lw_plan_of(self->plan, producer)->signature
                        : lw_tensor_get_role(operand) == LW_TENSOR_CONSTANT);
    if (index == 0 || !takes_scales(self, layer)) {
        add_elements(self, operand);
    }
}

static void number_tensor(signer *self, const lw_tensor *tensor, size_t stamp, size_t *count) {
    if (tensor != NULL) {
        lw_plan_of_tensor(self->plan, tensor)->stamp = stamp;
        lw_plan_of_tensor(self->plan, tensor)->slot = ++*count;
    }
}

static void add_number(signer *self, const lw_tensor *tensor, size_t stamp) {
    const lw_tensor_plan *known = tensor != NULL ? lw_plan_of_tensor(self->plan, tensor) : NULL;
    add(self, known != NULL && known->stamp == stamp ? known->slot : 0);
}

/* Its layers have their signatures already. Tensors are numbered as they appear. */
static void add_subgraph(signer *self, const lw_graph *graph) {
    size_t stamp = ++self->plan->stamps;
    size_t count = 0;
    add_string(self, lw_graph_role(graph));
    for (size_t i = 0; i < lw_layer_capture_count(lw_graph_owner(graph)); i++) {
        number_tensor(self, lw_layer_capture(lw_graph_owner(graph), i), stamp, &count);
    }
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        number_tensor(self, lw_graph_input(graph, i), stamp, &count);
    }
    for (size_t i = 0; i < lw_graph_layer_count(graph); i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        add(self, lw_plan_of(self->plan, layer)->signature);
        for (size_t j = 0; j < lw_layer_operand_count(layer); j++) {
            add_number(self, lw_layer_operand(layer, j), stamp);
        }
        for (size_t j = 0; j < lw_layer_output_count(layer); j++) {
            number_tensor(self, lw_layer_output(layer, j), stamp, &count);
        }
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        add_number(self, lw_graph_output(graph, i), stamp);
        add_type(self, lw_graph_output(graph, i));
        add_elements(self, lw_graph_output(graph, i));
    }
}

static void sign_graph(signer *self, const lw_graph *graph);

static void sign_layer(signer *self, const lw_layer *layer) {
    lw_layer_plan *own = lw_plan_of(self->plan, layer);
    for (size_t i = 0; i < lw_layer_subgraph_count(layer); i++) {
        sign_graph(self, lw_layer_subgraph(layer, i));
    }
    lw_text_clear(&self->facts);
    add(self, own->is_pinned || lw_layer_problem(layer) != NULL ? lw_layer_id(layer) + 1 : 0);
    add(self, own->fate);
    add_descriptor(self, lw_layer_descriptor(layer));
    add(self, lw_layer_operand_count(layer));
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        add_operand(self, layer, i);
    }
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        add_type(self, lw_layer_output(layer, i));
    }
    for (size_t i = 0; i < lw_layer_subgraph_count(layer); i++) {
        add_subgraph(self, lw_layer_subgraph(layer, i));
    }
    own->signature = XXH3_64bits(self->facts.data, self->facts.length);
}

static void sign_graph(signer *self, const lw_graph *graph) {
    for (size_t i = 0; i < lw_graph_layer_count(graph); i++) {
        sign_layer(self, lw_graph_layer(graph, i));
    }
}

lw_status lw_plan_signatures(lw_plan *plan, lw_error *error) {
    signer self = {.plan = plan};
    sign_graph(&self, plan->root);
    lw_status status = lw_text_status(&self.facts, error);
    lw_text_free(&self.facts);
    return status;
}
