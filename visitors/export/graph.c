/* The export visitor. A layer is written from its descriptor, or repeated from its ONNX file. */
#include "graph.h"

#include "operands.h"
#include "wire.h"

#include <layerwalk/source.h>

#include <string.h>

enum {
    /* Runtimes read shapes and axes from the model itself, so small weights stay there. */
    LARGEST_KEPT_INSIDE = 1024,
    FILE_ALIGNMENT = 64,
};

/* A sub-graph that is being written. */
typedef struct lw_frame {
    const lw_graph *graph;
    lw_text *fields;
    struct lw_frame *outer;
} lw_frame;

void lw_encode_weight(lw_text *buffer, const lw_weight *weight, lw_weight_file *file,
                      lw_array *pending) {
    const lw_array *array = &weight->array;
    lw_text tensor = {0};
    *pending = *array;
    if (file != NULL && file->location != NULL && lw_array_bytes(array) > LARGEST_KEPT_INSIDE) {
        for (; file->size % FILE_ALIGNMENT != 0; file->size++) {
            fputc(0, file->stream);
        }
        lw_wire_external_tensor(&tensor, weight->name, array, file->location, file->size);
        file->size += fwrite(array->data, 1, lw_array_bytes(array), file->stream);
        *pending = (lw_array){0};
    } else {
        lw_wire_tensor_start(&tensor, weight->name, array);
    }
    lw_pb_put_header(buffer, LW_GRAPH_INITIALIZER, tensor.length + lw_array_bytes(pending));
    lw_pb_put_fields(buffer, &tensor);
}

/* Repeated nodes use the file's names, which only a sub-graph of their own keeps apart. */
static const char *require(lw_encoder *self, const lw_tensor *tensor) {
    lw_scribe *scribe = &self->scribe;
    if (tensor == NULL || !self->repeats_source) {
        return lw_use(scribe, tensor);
    }
    size_t listed = scribe->weights.count;
    lw_use(scribe, tensor);
    if (scribe->weights.count > listed) {
        lw_weight *weight = (lw_weight *)scribe->weights.items + listed;
        weight->name = lw_tensor_name(tensor);
        for (lw_frame *frame = self->frame; frame != NULL; frame = frame->outer) {
            if (frame->graph == lw_tensor_graph(tensor)) {
                lw_array pending;
                lw_encode_weight(frame->fields, weight, self->file, &pending);
                lw_text_append_bytes(frame->fields, pending.data, lw_array_bytes(&pending));
                scribe->weights.count = listed;
            }
        }
    }
    return lw_tensor_name(tensor);
}

/* The file's own declaration may say more, but an input's sizes may have been settled since. */
static void declare(lw_encoder *self, lw_text *fields, unsigned field, const lw_tensor *tensor,
                    const char *name) {
    lw_encoding declared = lw_tensor_encoding(tensor);
    lw_array type = {lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
    bool is_sized = field == LW_GRAPH_INPUT && self->frame == NULL &&
                    lw_dtype_is_numeric(type.dtype) && type.shape.rank >= 0;
    /* ONNX requires a shape of a model's output, and has none that leaves the rank open. */
    if (field == LW_GRAPH_OUTPUT && self->frame == NULL && type.shape.rank < 0 &&
        lw_dtype_is_numeric(type.dtype) && lw_tensor_user_count(tensor) == 0) {
        type.shape.rank = 0;
    }
    if (declared.size > 0 && !is_sized && strcmp(name, lw_tensor_name(tensor)) == 0) {
        lw_pb_put_bytes(fields, field, declared.bytes, declared.size);
    } else {
        lw_wire_value_info(fields, field, self->scribe.network, name, &type);
    }
}

/* A sub-graph must make each of its outputs itself, and each separately. */
static const char *own_output(lw_encoder *self, const lw_graph *graph, size_t index,
                              lw_text *fields) {
    const lw_tensor *output = lw_graph_output(graph, index);
    const char *name = require(self, output);
    bool is_own = lw_tensor_producer(output) != NULL && lw_tensor_graph(output) == graph;
    for (size_t earlier = 0; earlier < index; earlier++) {
        is_own = is_own && lw_graph_output(graph, earlier) != output;
    }
    if (is_own || self->repeats_source || self->frame == NULL) {
        return name;
    }
    const char *copy = lw_fresh_name(&self->scribe, "output");
    lw_wire_identity(fields, name, copy);
    return copy;
}

static void finish_graph(lw_encoder *self, const lw_graph *graph, lw_text *fields) {
    lw_pb_put_string(fields, LW_GRAPH_NAME, self->frame != NULL ? lw_graph_role(graph) : "main");
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        const lw_tensor *input = lw_graph_input(graph, i);
        declare(self, fields, LW_GRAPH_INPUT, input, require(self, input));
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        const char *name = own_output(self, graph, i, fields);
        declare(self, fields, LW_GRAPH_OUTPUT, lw_graph_output(graph, i), name);
    }
}

static void encode_layer(lw_encoder *self, const lw_layer *layer, lw_text *fields);

static void write_graph(lw_scribe *scribe, const lw_graph *graph, bool is_inlined,
                        lw_text *fields) {
    lw_encoder *self = scribe->owner;
    lw_frame frame = {graph, fields, self->frame};
    self->frame = &frame;
    for (size_t i = 0; i < lw_graph_layer_count(graph); i++) {
        encode_layer(self, lw_graph_layer(graph, i), fields);
    }
    if (!is_inlined) {
        finish_graph(self, graph, fields);
    }
    self->frame = frame.outer;
}

static void repeat_node(lw_encoder *self, const lw_layer *layer, lw_text *fields) {
    const lw_layer_source *source = lw_layer_get_source(layer);
    for (size_t i = 0; i < source->input_count; i++) {
        require(self, source->inputs[i]);
    }
    /* Nothing else can tell a reader what an operator of another domain gives. */
    bool is_foreign = lw_layer_kind(layer) == LW_KIND_OPAQUE || source->domain[0] != '\0';
    for (size_t i = 0; is_foreign && i < lw_layer_output_count(layer); i++) {
        const lw_tensor *output = lw_layer_output(layer, i);
        if (output != NULL && !lw_tensor_is_output(output) && lw_tensor_encoding(output).size > 0) {
            declare(self, fields, LW_GRAPH_VALUE_INFO, output, lw_tensor_name(output));
        }
    }
    lw_text node = {0};
    lw_text_append_bytes(&node, source->encoding.bytes, source->encoding.size);
    for (size_t i = 0; source->graph_attributes != NULL && i < lw_layer_subgraph_count(layer);
         i++) {
        lw_text graph = {0};
        write_graph(&self->scribe, lw_layer_subgraph(layer, i), false, &graph);
        lw_attach_graph(&node, source->graph_attributes[i], &graph);
    }
    lw_pb_put_message(fields, LW_GRAPH_NODE, &node);
}

/* A node of another domain does not depend on the opset. Among rewritten nodes it can stay as it is
 * in the main graph, where tensors keep their names. */
static bool can_stay(const lw_layer *layer) {
    const lw_layer_source *source = lw_layer_get_source(layer);
    return source->encoding.size > 0 && source->domain[0] != '\0' &&
           lw_layer_subgraph_count(layer) == 0 && lw_graph_owner(lw_layer_graph(layer)) == NULL;
}

static void encode_layer(lw_encoder *self, const lw_layer *layer, lw_text *fields) {
    lw_demand *demand = &self->demands[lw_layer_id(layer)];
    /* A layer that takes the parts of a sequence has no node that could be repeated. */
    bool is_rewritten =
        lw_layer_get_source(layer)->encoding.size == 0 && lw_layer_kind(layer) != LW_KIND_OPAQUE;
    if (is_rewritten || (!self->repeats_source && !can_stay(layer))) {
        demand->opset = lw_write_layer(&self->scribe, layer, fields, &demand->refusal);
    } else if (lw_layer_get_source(layer)->encoding.size > 0) {
        repeat_node(self, layer, fields);
    } else {
        demand->refusal = "a list of sub-graphs";
    }
}

static lw_status visit_layer(void *state, const lw_layer *layer, lw_error *error) {
    (void)error;
    lw_encoder *self = state;
    encode_layer(self, layer, &self->fields);
    return LW_SKIP;
}

static void encode_part(lw_encoder *self) {
    const lw_export_part *part = self->part;
    for (size_t i = 0; i < part->layer_count; i++) {
        encode_layer(self, part->layers[i], &self->fields);
    }
    lw_pb_put_string(&self->fields, LW_GRAPH_NAME, "part");
    for (size_t i = 0; i < part->input_count + part->output_count; i++) {
        bool is_input = i < part->input_count;
        const lw_value *port = is_input ? &part->inputs[i] : &part->outputs[i - part->input_count];
        lw_wire_value_info(&self->fields, is_input ? LW_GRAPH_INPUT : LW_GRAPH_OUTPUT,
                           self->scribe.network, require(self, port->tensor), &port->array);
    }
}

lw_status lw_encode_graph(lw_encoder *self, lw_error *error) {
    lw_scribe *scribe = &self->scribe;
    const lw_network *network = scribe->network;
    scribe->write_graph = write_graph;
    scribe->owner = self;
    scribe->is_listed = lw_scribe_keep(scribe, lw_network_tensor_count(network), sizeof(bool));
    self->demands = lw_scribe_keep(scribe, lw_network_layer_count(network), sizeof(lw_demand));
    if (scribe->failed) {
        return LW_NO_MEMORY(error);
    }
    if (!self->repeats_source) {
        LW_TRY(lw_network_settle(network, &scribe->settlement, error));
    }
    if (self->part != NULL) {
        encode_part(self);
    } else {
        LW_TRY(lw_walk(network, &(lw_visitor){.layer = visit_layer}, self, error));
        finish_graph(self, lw_network_graph(network), &self->fields);
    }
    if (scribe->missing_weight != NULL) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED, "weight \"%s\" cannot be written: %s",
                       lw_tensor_name(scribe->missing_weight),
                       lw_tensor_missing(scribe->missing_weight));
    }
    return scribe->failed ? LW_NO_MEMORY(error) : lw_text_status(&self->fields, error);
}

void lw_encoder_free(lw_encoder *self) {
    lw_text_free(&self->fields);
    lw_scribe_free(&self->scribe);
}
