/* Reading FunctionProtos, and their bodies once for each call. */
#include "formats/onnx/function.h"

#include <string.h>

enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_NODE = 7,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_OVERLOAD = 13,
    /* In all bodies together. A few small functions that each call the next twice can exceed it. */
    MOST_NODES = 250000,
};

struct lw_onnx_function {
    lw_bytes message;
    lw_names inputs;
    lw_names outputs;
    lw_onnx_opsets opsets;
    lw_onnx_attribute *defaults;
    size_t default_count;
};

static lw_status read_names(lw_onnx_reader *reader, lw_bytes message, uint32_t number,
                            lw_names *names) {
    const char **values =
        lw_arena_alloc(&reader->arena, lw_pb_count(message, number), sizeof *values);
    if (values == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    *names = (lw_names){values, 0};
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        LW_TRY(lw_pb_string(&field, &reader->arena, &values[names->count++], reader->error));
    }
    return lw_pb_status(&cursor, reader->error);
}

static lw_status read_name(lw_onnx_reader *reader, lw_bytes message, uint32_t number,
                           const char **name) {
    lw_names names = {0};
    LW_TRY(read_names(reader, message, number, &names));
    *name = names.count > 0 ? names.values[names.count - 1] : "";
    return LW_OK;
}

static lw_status read_defaults(lw_onnx_reader *reader, lw_onnx_function *function) {
    function->defaults =
        lw_arena_alloc(&reader->arena, lw_pb_count(function->message, FUNCTION_DEFAULT),
                       sizeof(lw_onnx_attribute));
    if (function->defaults == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    lw_pb_cursor cursor = lw_pb_open(function->message);
    for (lw_pb_field field; lw_pb_find(&cursor, FUNCTION_DEFAULT, &field);) {
        LW_TRY(lw_onnx_read_attribute(field.bytes, &reader->arena,
                                      &function->defaults[function->default_count++],
                                      reader->error));
    }
    return LW_OK;
}

/* The lengths keep names that hold the separator apart. */
static const char *key_of(lw_arena *arena, const char *domain, const char *name,
                          const char *overload) {
    return lw_arena_format(arena, "%zu:%zu:%s%s%s", strlen(domain), strlen(name), domain, name,
                           overload);
}

lw_status lw_onnx_declare_function(lw_onnx_reader *reader, lw_bytes message) {
    const char *name = NULL;
    const char *domain = NULL;
    const char *overload = NULL;
    LW_TRY(read_name(reader, message, FUNCTION_NAME, &name));
    LW_TRY(read_name(reader, message, FUNCTION_DOMAIN, &domain));
    LW_TRY(read_name(reader, message, FUNCTION_OVERLOAD, &overload));
    const char *key = key_of(&reader->arena, lw_onnx_plain_domain(domain), name, overload);
    lw_onnx_function *function = lw_arena_alloc(&reader->arena, 1, sizeof *function);
    if (key == NULL || function == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    function->message = message;
    LW_TRY(read_names(reader, message, FUNCTION_INPUT, &function->inputs));
    LW_TRY(read_names(reader, message, FUNCTION_OUTPUT, &function->outputs));
    LW_TRY(lw_onnx_read_opsets(reader, message, FUNCTION_OPSET, &function->opsets));
    LW_TRY(read_defaults(reader, function));
    return lw_map_put(&reader->functions, key, function, reader->error);
}

static lw_status check_call(const lw_onnx_node *node, const lw_onnx_function *function) {
    lw_error *error = node->reader->error;
    for (const lw_onnx_node *outer = node->caller; outer != NULL; outer = outer->caller) {
        if (outer->function == function) {
            return LW_FAIL(error, LW_ERROR_FORMAT, "function \"%s\" calls itself",
                           node->draft.type);
        }
    }
    if (node->draft.inputs.count > function->inputs.count ||
        node->draft.outputs.count > function->outputs.count) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "function \"%s\" has %zu inputs and %zu outputs, and is called with more",
                       node->draft.type, function->inputs.count, function->outputs.count);
    }
    return LW_OK;
}

lw_status lw_onnx_convert_call(lw_onnx_node *node) {
    const char *key =
        key_of(node->draft.scratch, node->draft.domain, node->draft.type, node->overload);
    const char **given = lw_draft_scratch(&node->draft, node->draft.inputs.count, sizeof *given);
    if (key == NULL || given == NULL) {
        return LW_NO_MEMORY(node->reader->error);
    }
    node->function = lw_map_get(&node->reader->functions, key);
    if (node->function == NULL) {
        return LW_OK;
    }
    node->draft.descriptor = lw_descriptor_default(LW_KIND_CALL);
    node->draft.descriptor.as.call =
        (lw_call_descriptor){node->draft.type, node->draft.domain, node->overload};
    node->draft.layer_inputs = given;
    node->draft.layer_input_count = 0;
    for (size_t i = 0; i < node->draft.inputs.count; i++) {
        if (lw_draft_has_input(&node->draft, i)) {
            given[node->draft.layer_input_count++] = node->draft.inputs.values[i];
        }
    }
    node->draft.binding_count = 0;
    node->graph_count = 0;
    return check_call(node, node->function);
}

static lw_status read_nodes(lw_onnx_reader *reader, lw_bytes message, lw_arena *scratch) {
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, FUNCTION_NODE, &field);) {
        LW_TRY(lw_onnx_read_node(reader, field.bytes, scratch));
        lw_arena_reset(scratch);
    }
    return LW_OK;
}

lw_status lw_onnx_read_body(const lw_onnx_node *call) {
    lw_onnx_reader *reader = call->reader;
    const lw_onnx_function *function = call->function;
    for (size_t i = 0; i < call->draft.inputs.count; i++) {
        lw_tensor_spec input = {.name = function->inputs.values[i], .shape.rank = LW_RANK_UNKNOWN};
        if (lw_draft_has_input(&call->draft, i)) {
            LW_TRY(lw_builder_add_input(reader->builder, &input, reader->error));
        }
    }
    lw_arena scratch = {0};
    reader->caller = call;
    lw_status status = read_nodes(reader, function->message, &scratch);
    reader->caller = call->caller;
    lw_arena_free(&scratch);
    for (size_t i = 0; status == LW_OK && i < call->draft.outputs.count; i++) {
        status = lw_builder_add_output(reader->builder, function->outputs.values[i], reader->error);
    }
    return status;
}

static const lw_onnx_attribute *find_in(const lw_onnx_attribute *attributes, size_t count,
                                        const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(attributes[i].name, name) == 0) {
            return &attributes[i];
        }
    }
    return NULL;
}

static void resolve_attributes(lw_onnx_node *node) {
    const lw_onnx_node *call = node->caller;
    size_t kept = 0;
    for (size_t i = 0; i < node->attribute_count; i++) {
        const lw_onnx_attribute own = node->attributes[i];
        const lw_onnx_attribute *value = &own;
        if (own.reference[0] != '\0') {
            value = find_in(call->attributes, call->attribute_count, own.reference);
        }
        if (value == NULL) {
            value = find_in(call->function->defaults, call->function->default_count, own.reference);
        }
        if (value != NULL) {
            node->attributes[kept] = *value;
            node->attributes[kept].was_read = false;
            node->attributes[kept++].name = own.name;
        }
    }
    node->attribute_count = kept;
}

lw_status lw_onnx_instantiate(lw_onnx_node *node, const char **inputs) {
    const lw_onnx_function *function = node->caller->function;
    if (++node->reader->nodes_in_bodies > MOST_NODES) {
        return LW_FAIL(node->reader->error, LW_ERROR_LIMIT,
                       "the calls of the model's functions expand to more than %d nodes",
                       MOST_NODES);
    }
    resolve_attributes(node);
    for (size_t formal = 0; formal < function->inputs.count; formal++) {
        for (size_t i = 0;
             !lw_draft_has_input(&node->caller->draft, formal) && i < node->draft.inputs.count;
             i++) {
            inputs[i] = strcmp(inputs[i], function->inputs.values[formal]) == 0 ? "" : inputs[i];
        }
    }
    int64_t own = lw_onnx_opset_of(function->opsets, node->draft.domain);
    node->opset = own != 0 ? own : node->opset;
    return LW_OK;
}
