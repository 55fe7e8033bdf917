/* The export visitor. It keeps a frame for each graph that it is inside. */
#include "graph.h"

#include "wire.h"

#include <layerwalk/source.h>

#include <stdlib.h>

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_VALUE_INFO = 13,
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_GRAPH = 6,
    ATTRIBUTE_TYPE = 20,
    ATTRIBUTE_TYPE_GRAPH = 5,

    /* Runtimes read shapes and axes from the model itself, so small weights stay there. */
    LARGEST_KEPT_INSIDE = 1024,
    FILE_ALIGNMENT = 64,
};

typedef struct frame {
    const lw_graph *graph; /* NULL for the written model's main graph. */
    lw_text fields;
    lw_text node; /* The last one, which sub-graphs may still be added to. */
    size_t graphs_in_node;
} frame;

typedef struct encoder {
    const lw_network *network;
    const lw_export_part *part;
    size_t next_in_part;
    lw_weight_file *file;
    lw_list *weights;
    bool *is_written; /* By tensor id, for weights. */
    frame frames[LW_MAX_NESTING + 1];
    size_t depth;
} encoder;

lw_status lw_encode_weight(lw_text *buffer, const lw_tensor *weight, lw_weight_file *file,
                           lw_array *pending, lw_error *error) {
    const lw_array *array = lw_tensor_constant(weight);
    if (array == NULL) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED, "weight \"%s\" cannot be written: %s",
                       lw_tensor_name(weight), lw_tensor_missing(weight));
    }
    lw_text tensor = {0};
    *pending = *array;
    if (file->location != NULL && lw_array_bytes(array) > LARGEST_KEPT_INSIDE) {
        for (; file->size % FILE_ALIGNMENT != 0; file->size++) {
            fputc(0, file->stream);
        }
        lw_wire_external_tensor(&tensor, lw_tensor_name(weight), array, file->location, file->size);
        file->size += fwrite(array->data, 1, lw_array_bytes(array), file->stream);
        *pending = (lw_array){0};
    } else {
        lw_wire_tensor_start(&tensor, lw_tensor_name(weight), array);
    }
    lw_wire_header(buffer, LW_ONNX_GRAPH_INITIALIZER, tensor.length + lw_array_bytes(pending));
    lw_text_append_bytes(buffer, tensor.data, tensor.length);
    buffer->failed |= tensor.failed;
    lw_text_free(&tensor);
    return LW_OK;
}

/* A weight goes into the graph that it belongs to, or into the main one if that is not written. */
static lw_status require(encoder *self, const lw_tensor *tensor, lw_error *error) {
    if (tensor == NULL || lw_tensor_get_role(tensor) != LW_TENSOR_CONSTANT ||
        self->is_written[lw_tensor_id(tensor)]) {
        return LW_OK;
    }
    self->is_written[lw_tensor_id(tensor)] = true;
    for (size_t depth = self->depth; depth > 0; depth--) {
        if (self->frames[depth].graph == lw_tensor_graph(tensor)) {
            lw_array pending;
            LW_TRY(
                lw_encode_weight(&self->frames[depth].fields, tensor, self->file, &pending, error));
            lw_text_append_bytes(&self->frames[depth].fields, pending.data,
                                 lw_array_bytes(&pending));
            return LW_OK;
        }
    }
    return lw_list_push(self->weights, &tensor, sizeof tensor, error);
}

static void declare(encoder *self, unsigned field, const lw_tensor *tensor) {
    lw_text *fields = &self->frames[self->depth].fields;
    lw_encoding declared = lw_tensor_encoding(tensor);
    if (declared.size > 0) {
        lw_wire_bytes(fields, field, declared.bytes, declared.size);
    } else {
        lw_array type = {lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
        lw_wire_value_info(fields, field, self->network, lw_tensor_name(tensor), &type);
    }
}

static void finish_node(frame *current) {
    if (current->node.length > 0 || current->node.failed) {
        lw_wire_message(&current->fields, GRAPH_NODE, &current->node);
    }
    current->graphs_in_node = 0;
}

static lw_status finish_graph(encoder *self, const lw_graph *graph, lw_error *error) {
    finish_node(&self->frames[self->depth]);
    lw_wire_string(&self->frames[self->depth].fields, GRAPH_NAME,
                   self->depth > 0 ? lw_graph_role(graph) : "main");
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        declare(self, GRAPH_INPUT, lw_graph_input(graph, i));
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        LW_TRY(require(self, lw_graph_output(graph, i), error));
        declare(self, GRAPH_OUTPUT, lw_graph_output(graph, i));
    }
    return LW_OK;
}

static void finish_part(encoder *self) {
    const lw_export_part *part = self->part;
    lw_text *fields = &self->frames[0].fields;
    finish_node(&self->frames[0]);
    lw_wire_string(fields, GRAPH_NAME, "part");
    for (size_t i = 0; i < part->input_count + part->output_count; i++) {
        bool is_input = i < part->input_count;
        const lw_value *port = is_input ? &part->inputs[i] : &part->outputs[i - part->input_count];
        lw_wire_value_info(fields, is_input ? GRAPH_INPUT : GRAPH_OUTPUT, self->network,
                           lw_tensor_name(port->tensor), &port->array);
    }
}

static bool is_left_out(encoder *self, const lw_layer *layer) {
    if (self->part == NULL || self->depth > 0) {
        return false;
    }
    bool is_next = self->next_in_part < self->part->layer_count &&
                   self->part->layers[self->next_in_part] == layer;
    self->next_in_part += is_next;
    return !is_next;
}

static lw_status encode_layer(void *state, const lw_layer *layer, lw_error *error) {
    encoder *self = state;
    frame *current = &self->frames[self->depth];
    finish_node(current);
    if (is_left_out(self, layer)) {
        return LW_OK;
    }
    const lw_layer_source *source = lw_layer_get_source(layer);
    if (source->encoding.size == 0) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "layer \"%s\" has no ONNX operator of its own to be written as",
                       lw_layer_name(layer));
    }
    for (size_t i = 0; i < source->input_count; i++) {
        LW_TRY(require(self, source->inputs[i], error));
    }
    /* Nothing else can tell a reader what an opaque layer gives. */
    for (size_t i = 0; lw_layer_kind(layer) == LW_KIND_OPAQUE && i < lw_layer_output_count(layer);
         i++) {
        const lw_tensor *output = lw_layer_output(layer, i);
        if (output != NULL && !lw_tensor_is_output(output) && lw_tensor_encoding(output).size > 0) {
            declare(self, GRAPH_VALUE_INFO, output);
        }
    }
    lw_text_append_bytes(&current->node, source->encoding.bytes, source->encoding.size);
    return source->graph_attributes != NULL ? LW_OK : LW_SKIP;
}

/* A graph whose layer is left out is only passed through, on the way to the part. */
static lw_status enter_graph(void *state, const lw_graph *graph, lw_error *error) {
    (void)error;
    encoder *self = state;
    const lw_layer *owner = lw_graph_owner(graph);
    if (self->part == NULL || self->depth > 0 ||
        (self->next_in_part > 0 && self->part->layers[self->next_in_part - 1] == owner)) {
        self->frames[++self->depth] = (frame){.graph = graph};
    }
    return LW_OK;
}

static lw_status leave_graph(void *state, const lw_graph *graph, lw_error *error) {
    encoder *self = state;
    if (self->depth == 0) {
        return LW_OK;
    }
    LW_TRY(finish_graph(self, graph, error));
    frame *inner = &self->frames[self->depth--];
    frame *outer = &self->frames[self->depth];
    lw_text attribute = {0};
    lw_wire_string(
        &attribute, ATTRIBUTE_NAME,
        lw_layer_get_source(lw_graph_owner(graph))->graph_attributes[outer->graphs_in_node++]);
    lw_wire_message(&attribute, ATTRIBUTE_GRAPH, &inner->fields);
    lw_wire_number(&attribute, ATTRIBUTE_TYPE, ATTRIBUTE_TYPE_GRAPH);
    lw_wire_message(&outer->node, NODE_ATTRIBUTE, &attribute);
    return LW_OK;
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    encoder *self = state;
    if (outcome != LW_OK) {
        return LW_OK;
    }
    if (self->part == NULL) {
        return finish_graph(self, lw_network_graph(self->network), error);
    }
    finish_part(self);
    if (self->next_in_part < self->part->layer_count) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "the part's layers are out of order, or one lies inside another");
    }
    return LW_OK;
}

lw_status lw_encode_graph(const lw_network *network, const lw_export_part *part,
                          lw_weight_file *file, lw_text *buffer, lw_list *weights,
                          lw_error *error) {
    static const lw_visitor visitor = {
        .layer = encode_layer,
        .end = end,
        .enter_graph = enter_graph,
        .leave_graph = leave_graph,
    };
    encoder self = {.network = network, .part = part, .file = file, .weights = weights};
    self.is_written = calloc(lw_network_tensor_count(network) + 1, sizeof *self.is_written);
    lw_status status =
        self.is_written != NULL ? lw_walk(network, &visitor, &self, error) : LW_NO_MEMORY(error);
    *buffer = self.frames[0].fields;
    self.frames[0].fields = (lw_text){0};
    for (size_t depth = 0; depth <= self.depth; depth++) {
        lw_text_free(&self.frames[depth].fields);
        lw_text_free(&self.frames[depth].node);
    }
    free(self.is_written);
    return status;
}
