/* Reading the nodes and weights of an ONNX file's graphs. */
#include "backends/onnxruntime/graph.h"

#include "base/tensor_proto.h"

#include <string.h>

static lw_status copy_string(ort_graph *graph, lw_bytes bytes, const char **string) {
    *string = lw_arena_substring(&graph->arena, bytes.data, bytes.size);
    return *string != NULL ? LW_OK : LW_NO_MEMORY(graph->error);
}

/* Makes the tensor at its first mention. The empty name gives NULL. */
static lw_status find_tensor(ort_graph *graph, lw_bytes name, ort_tensor **tensor) {
    const char *key = NULL;
    LW_TRY(copy_string(graph, name, &key));
    *tensor = lw_map_get(&graph->tensors, key);
    if (*tensor != NULL || key[0] == '\0') {
        return LW_OK;
    }
    *tensor = lw_arena_alloc(&graph->arena, 1, sizeof **tensor);
    if (*tensor == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    (*tensor)->name = key;
    LW_TRY(lw_list_push(&graph->all_tensors, tensor, sizeof *tensor, graph->error));
    return lw_map_put(&graph->tensors, key, *tensor, graph->error);
}

/* A weight that cannot be read is still a weight. */
static void make_weight(ort_graph *graph, ort_tensor *tensor, const lw_pb_field *definition,
                        lw_bytes message) {
    lw_tensor_proto proto;
    if (tensor == NULL) {
        return;
    }
    tensor->definition = *definition;
    tensor->is_weight = true;
    tensor->is_static = true;
    if (message.size > 0 && lw_tensor_proto_read(message, &graph->arena, &proto, NULL) == LW_OK) {
        tensor->weight = proto.array;
    }
}

static lw_status read_tensors(ort_graph *graph, lw_bytes node, uint32_t number,
                              ort_tensor ***tensors, size_t *count) {
    *tensors = lw_arena_alloc(&graph->arena, lw_pb_count(node, number) + 1, sizeof **tensors);
    if (*tensors == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    lw_pb_cursor cursor = lw_pb_open(node);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        LW_TRY(find_tensor(graph, field.bytes, &(*tensors)[(*count)++]));
    }
    return lw_pb_status(&cursor, graph->error);
}

static lw_status read_parts(ort_graph *graph, lw_bytes message);

/* The host has loaded the model, so bodies are not nested beyond its limit. */
static lw_status read_body(ort_graph *graph, ort_node *node, lw_bytes attribute,
                           lw_list *captures) {
    ort_graph *body = lw_arena_alloc(&graph->arena, 1, sizeof *body);
    if (body == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    *body = (ort_graph){.parent = graph,
                        .owner = node,
                        .role = lw_pb_first(attribute, ATTRIBUTE_NAME).bytes,
                        .next = node->bodies,
                        .error = graph->error};
    node->bodies = body;
    LW_TRY(lw_list_push(&graph->bodies, &body, sizeof body, graph->error));
    LW_TRY(read_parts(body, lw_pb_first(attribute, ATTRIBUTE_GRAPH).bytes));
    for (size_t i = 0; i < body->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&body->all_tensors, i);
        if (tensor->producer == NULL && !tensor->is_weight && !tensor->is_input) {
            lw_bytes name = {(const uint8_t *)tensor->name, strlen(tensor->name)};
            LW_TRY(find_tensor(graph, name, &tensor->outer));
            LW_TRY(lw_list_push(captures, &tensor->outer, sizeof tensor->outer, graph->error));
        }
    }
    return LW_OK;
}

static lw_status read_bodies(ort_graph *graph, ort_node *node) {
    lw_list captures = {0};
    lw_status status = LW_OK;
    lw_pb_cursor cursor = lw_pb_open(node->message);
    for (lw_pb_field field; status == LW_OK && lw_pb_find(&cursor, NODE_ATTRIBUTE, &field);) {
        if (lw_pb_count(field.bytes, ATTRIBUTE_GRAPH) > 0) {
            node->has_subgraphs = true;
            status = read_body(graph, node, field.bytes, &captures);
        }
    }
    node->captures =
        lw_arena_copy(&graph->arena, captures.items, captures.count, sizeof *node->captures);
    node->capture_count = captures.count;
    lw_list_free(&captures);
    LW_TRY(status);
    return node->captures != NULL ? LW_OK : LW_NO_MEMORY(graph->error);
}

static lw_status read_node(ort_graph *graph, const lw_pb_field *field) {
    lw_bytes message = field->bytes;
    ort_node *node = lw_arena_alloc(&graph->arena, 1, sizeof *node);
    if (node == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    node->message = message;
    LW_TRY(copy_string(graph, lw_pb_first(message, NODE_NAME).bytes, &node->name));
    LW_TRY(copy_string(graph, lw_pb_first(message, NODE_OP).bytes, &node->op));
    LW_TRY(copy_string(graph, lw_pb_first(message, NODE_DOMAIN).bytes, &node->domain));
    LW_TRY(read_tensors(graph, message, NODE_INPUT, &node->inputs, &node->input_count));
    LW_TRY(read_tensors(graph, message, NODE_OUTPUT, &node->outputs, &node->output_count));
    if (ort_is(node, "Constant")) {
        lw_bytes value = lw_pb_first(ort_attribute(node, "value"), ATTRIBUTE_TENSOR).bytes;
        make_weight(graph, node->outputs[0], field, value);
        return LW_OK;
    }
    LW_TRY(read_bodies(graph, node));
    graph->has_subgraphs |= node->has_subgraphs;
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] != NULL) {
            node->outputs[i]->producer = node;
        }
    }
    return lw_list_push(&graph->nodes, &node, sizeof node, graph->error);
}

static bool is_mentioned(ort_graph *graph, lw_bytes declaration) {
    const char *name = NULL;
    return copy_string(graph, lw_pb_first(declaration, VALUE_NAME).bytes, &name) == LW_OK &&
           lw_map_get(&graph->tensors, name) != NULL;
}

/* A weight may be listed among the inputs too. */
static lw_status read_declaration(ort_graph *graph, const lw_pb_field *field) {
    ort_tensor *tensor = NULL;
    LW_TRY(find_tensor(graph, lw_pb_first(field->bytes, VALUE_NAME).bytes, &tensor));
    if (tensor == NULL) {
        return LW_FAIL(graph->error, LW_ERROR_FORMAT, "an input or an output has no name");
    }
    if (!tensor->is_input && (!tensor->is_output || field->number != GRAPH_DECLARATION)) {
        tensor->declaration = field->bytes;
    }
    tensor->is_input |= field->number == GRAPH_INPUT;
    tensor->is_output |= field->number == GRAPH_OUTPUT;
    if (field->number == GRAPH_INPUT && !tensor->is_weight) {
        return lw_list_push(&graph->inputs, &tensor, sizeof tensor, graph->error);
    }
    return field->number == GRAPH_OUTPUT
               ? lw_list_push(&graph->outputs, &tensor, sizeof tensor, graph->error)
               : LW_OK;
}

static lw_status read_parts(ort_graph *graph, lw_bytes message) {
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        bool is_sparse = field.number == GRAPH_SPARSE_WEIGHT;
        if (field.number == GRAPH_NODE) {
            LW_TRY(read_node(graph, &field));
        } else if (field.number == GRAPH_WEIGHT || is_sparse) {
            ort_tensor *tensor = NULL;
            lw_bytes values =
                is_sparse ? lw_pb_first(field.bytes, SPARSE_VALUES).bytes : field.bytes;
            LW_TRY(find_tensor(graph, lw_pb_first(values, TENSOR_NAME).bytes, &tensor));
            make_weight(graph, tensor, &field, is_sparse ? (lw_bytes){0} : values);
        }
    }
    cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        /* A body may declare a tensor that it never uses, and does not capture it by that. */
        if (field.number == GRAPH_INPUT || field.number == GRAPH_OUTPUT ||
            (field.number == GRAPH_DECLARATION && is_mentioned(graph, field.bytes))) {
            LW_TRY(read_declaration(graph, &field));
        }
    }
    return lw_pb_status(&cursor, graph->error);
}

static ort_node *unplaced_producer(const ort_node *node) {
    for (size_t i = 0; i < ort_operand_count(node); i++) {
        const ort_tensor *operand = ort_operand(node, i);
        if (operand != NULL && operand->producer != NULL && operand->producer->position == 0) {
            return operand->producer;
        }
    }
    return NULL;
}

/* The runtime accepts nodes in any order. */
static lw_status sort_nodes(ort_graph *graph, const lw_list *unsorted) {
    ort_node **stack = lw_arena_alloc(&graph->arena, unsorted->count + 1, sizeof *stack);
    if (stack == NULL) {
        return LW_NO_MEMORY(graph->error);
    }
    for (size_t i = 0; i < unsorted->count; i++) {
        stack[0] = ((ort_node **)unsorted->items)[i];
        for (size_t depth = stack[0]->position == 0 ? 1 : 0; depth > 0;) {
            if (depth > unsorted->count) {
                return LW_FAIL(graph->error, LW_ERROR_FORMAT, "the graph has a cycle");
            }
            ort_node *node = stack[depth - 1];
            stack[depth] = unplaced_producer(node);
            if (stack[depth] != NULL) {
                depth++;
                continue;
            }
            LW_TRY(lw_list_push(&graph->nodes, &node, sizeof node, graph->error));
            node->position = graph->nodes.count;
            depth--;
        }
    }
    return LW_OK;
}

static const char *choose_alias(ort_graph *graph, const char *name) {
    size_t namesakes = 0;
    for (const ort_graph *around = graph->parent; around != NULL; around = around->parent) {
        namesakes += lw_map_get(&around->tensors, name) != NULL;
    }
    return namesakes == 0 ? name
                          : lw_arena_format(&graph->arena, "%s (inner %zu)", name, namesakes);
}

/* Bodies come after their graph, whose weights and their types they may use. */
static lw_status finish(ort_graph *graph) {
    for (size_t i = 0; i < graph->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&graph->all_tensors, i);
        const ort_tensor *outer = tensor->outer;
        if (outer != NULL) {
            tensor->is_weight = outer->is_weight && !outer->is_input;
            tensor->is_static = tensor->is_weight;
            tensor->weight = tensor->is_weight ? outer->weight : (lw_array){0};
            tensor->definition = outer->definition;
            tensor->declaration = tensor->is_output ? tensor->declaration : outer->declaration;
        }
        tensor->alias = outer != NULL ? outer->alias : choose_alias(graph, tensor->name);
        LW_TRY(tensor->alias != NULL ? LW_OK : LW_NO_MEMORY(graph->error));
    }
    lw_list unsorted = graph->nodes;
    graph->nodes = (lw_list){0};
    lw_status status = sort_nodes(graph, &unsorted);
    lw_list_free(&unsorted);
    for (size_t i = 0; status == LW_OK && i < graph->nodes.count; i++) {
        const ort_node *node = ort_graph_node(graph, i);
        ort_describe_outputs(node);
        for (ort_graph *body = node->bodies; status == LW_OK && body != NULL; body = body->next) {
            status = finish(body);
        }
    }
    return status;
}

lw_status ort_graph_read(ort_graph *graph, const char *path, lw_error *error) {
    *graph = (ort_graph){.error = error};
    LW_TRY(lw_file_map(path, &graph->file, error));
    lw_pb_cursor cursor = lw_pb_open(graph->file);
    for (lw_pb_field field; lw_pb_find(&cursor, MODEL_GRAPH, &field);) {
        LW_TRY(read_parts(graph, field.bytes));
    }
    LW_TRY(lw_pb_status(&cursor, error));
    return finish(graph);
}

void ort_graph_free(ort_graph *graph) {
    for (size_t i = 0; i < graph->bodies.count; i++) {
        ort_graph_free(((ort_graph **)graph->bodies.items)[i]);
    }
    lw_file_unmap(&graph->file);
    lw_map_free(&graph->tensors);
    lw_list_free(&graph->bodies);
    lw_list_free(&graph->inputs);
    lw_list_free(&graph->outputs);
    lw_list_free(&graph->all_tensors);
    lw_list_free(&graph->nodes);
    lw_arena_free(&graph->arena);
    *graph = (ort_graph){0};
}
