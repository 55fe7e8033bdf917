/* Keeping the parts of the file that a writer can repeat. */
#include "formats/onnx/reader.h"

#include <string.h>

enum {
    NODE_ATTRIBUTE = 5,
    ATTRIBUTE_GRAPH = 6,
    MODEL_DOMAIN = 4,
    MODEL_DOCUMENTATION = 6,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_METADATA = 14,
    OPSET_DOMAIN = 1,
    MODEL_TRAINING = 20,
};

static bool is_graph_attribute(const lw_pb_field *field) {
    return field->number == NODE_ATTRIBUTE && lw_pb_count(field->bytes, ATTRIBUTE_GRAPH) > 0;
}

/* Training information refers to the graph's weights, and goes with it. */
static bool is_model_graph(const lw_pb_field *field) {
    return field->number == MODEL_GRAPH || field->number == MODEL_TRAINING;
}

static bool is_not_a_note(const lw_pb_field *field) {
    if (field->number == MODEL_OPSET) {
        lw_pb_cursor cursor = lw_pb_open(field->bytes);
        lw_pb_field domain;
        return !lw_pb_find(&cursor, OPSET_DOMAIN, &domain) || domain.bytes.size == 0 ||
               lw_bytes_equal(domain.bytes, "ai.onnx");
    }
    return field->number != MODEL_METADATA &&
           (field->number < MODEL_DOMAIN || field->number > MODEL_DOCUMENTATION);
}

/* Copies the fields that are not dropped, if there is a target, and returns their size. */
static size_t copy_fields(lw_bytes message, bool (*is_dropped)(const lw_pb_field *field),
                          uint8_t *target) {
    size_t size = 0;
    lw_pb_cursor cursor = lw_pb_open(message);
    const uint8_t *start = cursor.rest.data;
    for (lw_pb_field field; lw_pb_next(&cursor, &field); start = cursor.rest.data) {
        size_t length = is_dropped(&field) ? 0 : (size_t)(cursor.rest.data - start);
        if (target != NULL) {
            memcpy(target + size, start, length);
        }
        size += length;
    }
    return size;
}

static lw_status keep_without(lw_onnx_reader *reader, lw_bytes message,
                              bool (*is_dropped)(const lw_pb_field *field), lw_encoding *kept) {
    size_t size = copy_fields(message, is_dropped, NULL);
    uint8_t *bytes = lw_arena_alloc(&reader->builder->network->arena, size, 1);
    if (bytes == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    *kept = (lw_encoding){bytes, copy_fields(message, is_dropped, bytes)};
    return LW_OK;
}

static int as_version(uint64_t number) {
    return number < INT16_MAX ? (int)number : INT16_MAX;
}

lw_status lw_onnx_keep_model(lw_onnx_reader *reader, lw_bytes file, uint64_t ir_version) {
    lw_network_source *source = &reader->builder->network->source;
    source->opset = as_version((uint64_t)lw_onnx_opset_of(reader->opsets, ""));
    source->ir_version = as_version(ir_version);
    LW_TRY(keep_without(reader, file, is_not_a_note, &source->notes));
    return keep_without(reader, file, is_model_graph, &source->header);
}

/* In the order in which the layer's sub-graphs were read. Returns how many there are. */
static size_t list_graph_attributes(const lw_onnx_node *node, const char **names) {
    size_t count = 0;
    for (; count < node->graph_count; count++) {
        names[count] = node->graphs[count]->name;
    }
    for (size_t i = 0; node->draft.descriptor.kind == LW_KIND_OPAQUE && i < node->attribute_count;
         i++) {
        if (node->attributes[i].type == LW_ONNX_GRAPH) {
            names[count++] = node->attributes[i].name;
        }
    }
    return count;
}

static const char **copy_names(lw_arena *arena, const char *const *names, size_t count) {
    const char **copies = lw_arena_alloc(arena, count, sizeof *copies);
    for (size_t i = 0; copies != NULL && i < count; i++) {
        copies[i] = lw_arena_string(arena, names[i]);
        if (copies[i] == NULL) {
            return NULL;
        }
    }
    return copies;
}

lw_status lw_onnx_keep_node(lw_onnx_node *node, lw_bytes message) {
    lw_network *network = node->reader->builder->network;
    lw_layer *layer = ((lw_layer **)network->layers.items)[network->layers.count - 1];
    const char **graphs = lw_draft_scratch(&node->draft, node->attribute_count, sizeof *graphs);
    LW_TRY(node->draft.status);
    size_t graph_count = list_graph_attributes(node, graphs);
    if (graph_count != layer->subgraph_count && node->draft.descriptor.kind == LW_KIND_OPAQUE) {
        return LW_OK;
    }
    layer->source.encoding = (lw_encoding){message.data, message.size};
    layer->source.domain = lw_arena_string(&network->arena, node->draft.domain);
    layer->source.input_count = node->draft.inputs.count;
    layer->source_input_names =
        copy_names(&network->arena, node->draft.inputs.values, node->draft.inputs.count);
    if (graph_count > 0) {
        layer->source.graph_attributes = copy_names(&network->arena, graphs, graph_count);
        LW_TRY(keep_without(node->reader, message, is_graph_attribute, &layer->source.encoding));
    }
    bool copied = layer->source_input_names != NULL && layer->source.domain != NULL &&
                  (graph_count == 0 || layer->source.graph_attributes != NULL);
    return copied ? LW_OK : LW_NO_MEMORY(node->reader->error);
}

void lw_onnx_keep_declaration(lw_onnx_reader *reader, const char *name, lw_bytes message) {
    lw_tensor *tensor = lw_map_get(&reader->builder->open->tensors, name);
    /* An input that is also an output keeps the declaration that says more. */
    if (tensor != NULL && (tensor->role != LW_TENSOR_INPUT || tensor->encoding.size == 0)) {
        tensor->encoding = (lw_encoding){message.data, message.size};
    }
}
