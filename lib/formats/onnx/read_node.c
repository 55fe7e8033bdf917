/* Turning a NodeProto into a layer: decode it, convert it, read its sub-graphs, add it. */
#include "formats/onnx/function.h"
#include "formats/onnx/sequence.h"
#include "graph/signature.h"

#include <stdlib.h>
#include <string.h>

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_TYPE = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,
};

static int compare_attributes(const void *a, const void *b) {
    return strcmp(((const lw_onnx_attribute *)a)->name, ((const lw_onnx_attribute *)b)->name);
}

static lw_status decode_node(lw_onnx_node *node, lw_bytes message) {
    lw_arena *scratch = node->draft.scratch;
    lw_error *error = node->reader->error;
    const char **inputs =
        lw_draft_scratch(&node->draft, lw_pb_count(message, NODE_INPUT), sizeof *inputs);
    const char **outputs =
        lw_draft_scratch(&node->draft, lw_pb_count(message, NODE_OUTPUT), sizeof *outputs);
    node->attributes = lw_draft_scratch(&node->draft, lw_pb_count(message, NODE_ATTRIBUTE),
                                        sizeof *node->attributes);
    LW_TRY(node->draft.status);
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == NODE_INPUT) {
            LW_TRY(lw_pb_string(&field, scratch, &inputs[node->draft.inputs.count++], error));
        } else if (field.number == NODE_OUTPUT) {
            LW_TRY(lw_pb_string(&field, scratch, &outputs[node->draft.outputs.count++], error));
        } else if (field.number == NODE_NAME) {
            LW_TRY(lw_pb_string(&field, scratch, &node->draft.name, error));
        } else if (field.number == NODE_TYPE) {
            LW_TRY(lw_pb_string(&field, scratch, &node->draft.type, error));
        } else if (field.number == NODE_DOMAIN) {
            LW_TRY(lw_pb_string(&field, scratch, &node->draft.domain, error));
        } else if (field.number == NODE_OVERLOAD) {
            LW_TRY(lw_pb_string(&field, scratch, &node->overload, error));
        } else if (field.number == NODE_ATTRIBUTE) {
            lw_onnx_attribute *attribute = &node->attributes[node->attribute_count++];
            LW_TRY(lw_onnx_read_attribute(field.bytes, scratch, attribute, error));
            attribute->caller = node->caller;
        }
    }
    LW_TRY(lw_pb_status(&cursor, error));
    node->draft.inputs.values = inputs;
    LW_TRY(lw_onnx_read_origin(&node->draft, message));
    node->draft.outputs.values = outputs;
    node->draft.domain = lw_onnx_plain_domain(node->draft.domain);
    qsort(node->attributes, node->attribute_count, sizeof *node->attributes, compare_attributes);
    if (node->draft.type[0] == '\0') {
        return LW_FAIL(error, LW_ERROR_FORMAT, "node \"%s\" has no operator", node->draft.name);
    }
    node->opset = lw_onnx_opset_of(node->reader->opsets, node->draft.domain);
    return node->caller != NULL ? lw_onnx_instantiate(node, inputs) : LW_OK;
}

/* A known operator keeps its meaning even if the model also defines it as a function. */
static lw_status convert_unknown(lw_onnx_node *node) {
    LW_TRY(lw_onnx_convert_call(node));
    return node->function != NULL ? LW_OK : lw_onnx_make_opaque(node);
}

static lw_status convert(lw_onnx_node *node) {
    lw_draft *draft = &node->draft;
    const char *key = draft->domain[0] == '\0'
                          ? draft->type
                          : lw_arena_format(draft->scratch, "%s:%s", draft->domain, draft->type);
    if (key == NULL) {
        return LW_NO_MEMORY(draft->error);
    }
    const lw_onnx_operator *row = lw_map_get(&node->reader->operators, key);
    if (row == NULL || node->overload[0] != '\0' || strchr(draft->type, ':') != NULL ||
        lw_onnx_is_newer(draft->domain, node->opset)) {
        return convert_unknown(node);
    }
    lw_names inputs = draft->inputs;
    lw_draft_begin(draft, row->head.kind != LW_KIND_COUNT ? row->head.kind : LW_KIND_COPY);
    if (row->convert != NULL) {
        row->convert(node, row->variant);
    }
    LW_TRY(node->draft.status);
    if (node->opset < 6) {
        lw_onnx_ignore(node, "consumed_inputs"); /* A hint on reusing memory. */
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        /* ONNX reserves names that start with two underscores for tools' own notes. */
        const lw_onnx_attribute *attribute = &node->attributes[i];
        if (!attribute->was_read && strncmp(attribute->name, "__", 2) != 0) {
            lw_draft_decline(draft);
        }
    }
    if (!lw_draft_finish(draft)) {
        return LW_OK;
    }
    draft->inputs = inputs;
    node->sequence = NULL;
    node->takes_parts = false;
    return convert_unknown(node);
}

static lw_status read_subgraphs(lw_onnx_reader *reader, const lw_onnx_attribute *attribute,
                                const char *role, lw_list *graphs) {
    for (size_t i = 0; i < attribute->item_count; i++) {
        const lw_graph *graph = NULL;
        LW_TRY(lw_builder_begin_graph(reader->builder, role, reader->error));
        const lw_onnx_node *caller = reader->caller;
        reader->caller = attribute->caller;
        lw_status status = lw_onnx_read_graph(reader, attribute->items[i]);
        reader->caller = caller;
        LW_TRY(status);
        LW_TRY(lw_builder_end_graph(reader->builder, &graph, reader->error));
        LW_TRY(lw_list_push(graphs, &graph, sizeof graph, reader->error));
    }
    return LW_OK;
}

static lw_status read_body(const lw_onnx_node *call, lw_list *graphs) {
    lw_onnx_reader *reader = call->reader;
    const lw_graph *graph = NULL;
    LW_TRY(lw_builder_begin_graph(reader->builder, "body", reader->error));
    LW_TRY(lw_onnx_read_body(call));
    LW_TRY(lw_builder_end_graph(reader->builder, &graph, reader->error));
    return lw_list_push(graphs, &graph, sizeof graph, reader->error);
}

static lw_status add_layer(const lw_onnx_node *node, lw_list *graphs) {
    lw_onnx_reader *reader = node->reader;
    if (node->function != NULL) {
        LW_TRY(read_body(node, graphs));
    }
    for (size_t i = 0; i < node->graph_count; i++) {
        LW_TRY(read_subgraphs(reader, node->graphs[i], node->graph_roles[i], graphs));
    }
    for (size_t i = 0; node->draft.descriptor.kind == LW_KIND_OPAQUE && i < node->attribute_count;
         i++) {
        const lw_onnx_attribute *attribute = &node->attributes[i];
        if (attribute->type == LW_ONNX_GRAPH || attribute->type == LW_ONNX_GRAPHS) {
            LW_TRY(read_subgraphs(reader, attribute, attribute->name, graphs));
        }
    }
    LW_TRY(node->draft.status);
    lw_layer_spec spec = lw_draft_spec(&node->draft);
    if (graphs->count > 0) {
        spec.subgraphs = graphs->items;
        spec.subgraph_count = graphs->count;
    }
    return lw_builder_add_layer(reader->builder, &spec, reader->error);
}

static lw_onnx_node new_node(lw_onnx_reader *reader, lw_arena *scratch) {
    return (lw_onnx_node){
        .draft = {reader->builder, scratch, reader->error, .name = "", .type = "", .domain = ""},
        .reader = reader,
        .overload = "",
        .caller = reader->caller,
    };
}

static lw_status add_node(lw_onnx_node *node, lw_bytes message) {
    for (size_t i = 0; i < node->draft.inputs.count; i++) {
        LW_TRY(lw_onnx_realise_sequence(node->reader, node->draft.inputs.values[i]));
    }
    lw_list graphs = {0};
    lw_status status = add_layer(node, &graphs);
    lw_list_free(&graphs);
    /* A node that takes a sequence cannot be repeated without the one that makes it. */
    return status == LW_OK && !node->takes_parts ? lw_onnx_keep_node(node, message) : status;
}

const lw_onnx_sequence *lw_onnx_find_sequence(const lw_onnx_reader *reader, const char *name) {
    const lw_onnx_sequence *sequence = reader->caller == NULL && lw_name_is_given(name)
                                           ? lw_map_get(&reader->sequences, name)
                                           : NULL;
    return sequence != NULL && lw_builder_find_tensor(reader->builder, name) == NULL ? sequence
                                                                                     : NULL;
}

static lw_status add_opaque(lw_onnx_node *node, lw_bytes message) {
    LW_TRY(decode_node(node, message));
    LW_TRY(lw_onnx_make_opaque(node));
    return add_node(node, message);
}

lw_status lw_onnx_realise_sequence(lw_onnx_reader *reader, const char *name) {
    const lw_onnx_sequence *sequence = lw_onnx_find_sequence(reader, name);
    if (sequence == NULL) {
        return LW_OK;
    }
    /* A damaged file may make a sequence of itself. */
    lw_map_forget(&reader->sequences, name);
    lw_arena scratch = {0};
    lw_onnx_node node = new_node(reader, &scratch);
    lw_status status = add_opaque(&node, sequence->node);
    lw_arena_free(&scratch);
    LW_TRY(status);
    /* Its layer may be in a branch, and the other branch may need one too. */
    return lw_map_put(&reader->sequences, sequence->name, (void *)sequence, reader->error);
}

static lw_status put_off(lw_onnx_node *node, lw_bytes message) {
    lw_onnx_reader *reader = node->reader;
    node->sequence->node = message;
    node->sequence->name = lw_arena_string(&reader->arena, node->draft.outputs.values[0]);
    return node->sequence->name != NULL
               ? lw_map_put(&reader->sequences, node->sequence->name, node->sequence, reader->error)
               : LW_NO_MEMORY(reader->error);
}

lw_status lw_onnx_read_node(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    lw_onnx_node node = new_node(reader, scratch);
    LW_TRY(decode_node(&node, message));
    if (node.caller == NULL) {
        LW_TRY(lw_builder_count_source_op(reader->builder, node.draft.type, reader->error));
    }
    if (node.opset == 0 && node.draft.domain[0] == '\0') {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the model uses %s but imports no ONNX opset; is the file truncated?",
                       node.draft.type);
    }
    bool added = false;
    LW_TRY(lw_onnx_add_constant_node(&node, &added));
    if (added) {
        return LW_OK;
    }
    LW_TRY(convert(&node));
    return node.sequence != NULL ? put_off(&node, message) : add_node(&node, message);
}
