/* The JSON form of a program, which Paddle 3 writes: its blocks, lists and control flow. */
#include "formats/paddle/json_values.h"

#include <string.h>

enum {
    PARAMETER_NAME = 3, /* Among a parameter's attributes, which have no names. */
};

/* A block is read twice: first to learn which values are used, and then to add its layers. */
typedef struct block {
    lw_paddle_slot arguments;
    lw_paddle_node *nodes;
    struct block **bodies; /* For each node, two blocks, which most leave empty. */
    size_t count;
} block;

bool lw_paddle_is_json(lw_bytes file) {
    file = lw_without_byte_order_mark(file);
    size_t start = 0;
    while (start < file.size && strchr(" \t\r\n", file.data[start]) != NULL) {
        start++;
    }
    static const char key[] = "\"base_code\"";
    return start < file.size && file.data[start] == '{' &&
           memmem(file.data, file.size, key, strlen(key)) != NULL;
}

static bool is(const lw_paddle_node *node, const char *type) {
    return strcmp(node->type, type) == 0;
}

static lw_paddle_variable *only(const lw_paddle_slot *slots, size_t count) {
    return count == 1 && slots[0].count == 1 ? slots[0].variables[0] : NULL;
}

static lw_status read_parameter(lw_paddle_reader *reader, const json_t *source) {
    lw_paddle_variable *weight = NULL;
    LW_TRY(lw_paddle_define_value(reader, json_object_get(source, "O"), "p", &weight));
    weight->name = json_string_value(json_array_get(json_object_get(source, "A"), PARAMETER_NAME));
    if (weight->name == NULL) {
        return LW_PADDLE_DAMAGED(reader, "a parameter has no name");
    }
    const json_t *persists = json_array_get(json_object_get(source, "OA"), 0);
    weight->is_unsaved = json_is_integer(persists) && json_integer_value(persists) == 0;
    return lw_list_push(&reader->weights, &weight, sizeof weight, reader->error);
}

static lw_status combine(lw_paddle_reader *reader, const lw_paddle_node *node) {
    if (node->output_count != 1 || node->outputs[0].count != node->input_count) {
        return LW_PADDLE_DAMAGED(reader, "a list has another length than its type says");
    }
    for (size_t i = 0; i < node->input_count; i++) {
        lw_paddle_variable *member = only(&node->inputs[i], 1);
        if (member == NULL) {
            return LW_PADDLE_DAMAGED(reader, "a list has a member that is no tensor");
        }
        node->outputs[0].variables[i] = member;
    }
    return LW_OK;
}

static lw_status take_apart(lw_paddle_reader *reader, const lw_paddle_node *node,
                            const json_t *results) {
    const lw_paddle_attribute *index = lw_paddle_find(node, "index");
    size_t first = index != NULL && index->ints.count > 0 ? (size_t)index->ints.values[0] : 0;
    if (node->input_count != 1 || first > node->inputs[0].count ||
        node->output_count > node->inputs[0].count - first) {
        return LW_PADDLE_DAMAGED(reader, "a list has too few members");
    }
    for (size_t i = 0; i < node->output_count; i++) {
        LW_TRY(lw_paddle_alias_value(reader, json_array_get(results, i),
                                     node->inputs[0].variables[first + i]));
    }
    return LW_OK;
}

static bool changes_its_input(const lw_paddle_node *node) {
    size_t length = strlen(node->type);
    return length > 0 && node->type[length - 1] == '_' &&
           !lw_paddle_is_among(node->type, "1.batch_norm_|1.sync_batch_norm_", SIZE_MAX);
}

/* Sets `node->type` to NULL if it needs no layer. */
static lw_status read_operator(lw_paddle_reader *reader, const json_t *source,
                               lw_paddle_node *node) {
    LW_TRY(lw_builder_count_source_op(reader->builder, lw_paddle_json_tag(source), reader->error));
    if (strcmp(lw_paddle_json_tag(source), "p") == 0) {
        return read_parameter(reader, source);
    }
    LW_TRY(lw_paddle_read_json_node(reader, source, node));
    if (is(node, "0.combine") || is(node, "0.split") || is(node, "0.slice")) {
        LW_TRY(is(node, "0.combine") ? combine(reader, node)
                                     : take_apart(reader, node, json_object_get(source, "O")));
        node->type = NULL;
        return LW_OK;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        for (size_t k = 0; k < node->inputs[i].count; k++) {
            node->inputs[i].variables[k]->is_read = true;
        }
    }
    /* From here on, the changed operand is the result. */
    lw_paddle_variable *result = only(node->outputs, node->output_count > 0);
    if (changes_its_input(node) && result != NULL && node->input_count > 0) {
        size_t changed = is(node, "1.assign_out_") ? node->input_count - 1 : 0;
        return lw_paddle_alias_value(reader, json_array_get(json_object_get(source, "I"), changed),
                                     result);
    }
    return LW_OK;
}

/* Jansson's limit on nesting bounds the recursion. */
static lw_status read_block(lw_paddle_reader *reader, const json_t *region, block *self) {
    const json_t *source = json_array_get(json_object_get(region, "blocks"), 0);
    const json_t *arguments = json_object_get(source, "args");
    const json_t *operators = json_object_get(source, "ops");
    self->arguments.count = json_array_size(arguments);
    LW_PADDLE_ALLOCATE(reader, self->arguments.variables, self->arguments.count);
    for (size_t i = 0; i < self->arguments.count; i++) {
        LW_TRY(lw_paddle_define_value(reader, json_array_get(arguments, i), "state",
                                      &self->arguments.variables[i]));
    }
    self->count = json_array_size(operators);
    LW_PADDLE_ALLOCATE(reader, self->nodes, self->count);
    LW_PADDLE_ALLOCATE(reader, self->bodies, self->count);
    for (size_t i = 0; i < self->count; i++) {
        const json_t *regions = json_object_get(json_array_get(operators, i), "regions");
        LW_TRY(read_operator(reader, json_array_get(operators, i), &self->nodes[i]));
        LW_PADDLE_ALLOCATE(reader, self->bodies[i], json_array_size(regions) + 2);
        for (size_t k = 0; k < json_array_size(regions); k++) {
            LW_TRY(read_block(reader, json_array_get(regions, k), &self->bodies[i][k]));
        }
    }
    return LW_OK;
}

static lw_status add_block(lw_paddle_reader *reader, const block *self);

static lw_status add_counters(lw_paddle_reader *reader, const lw_paddle_node *loop) {
    const lw_paddle_variable *condition = only(loop->inputs, loop->input_count > 0);
    if (condition == NULL) {
        return LW_PADDLE_DAMAGED(reader, "a loop has no condition");
    }
    size_t depth = (size_t)reader->builder->depth;
    lw_paddle_variable counters[] = {
        {.name = lw_arena_format(&reader->arena, "iteration/%zu", depth), .dtype = LW_INT64},
        {.name = lw_arena_format(&reader->arena, "condition/%zu", depth), .dtype = LW_BOOL},
    };
    counters[1].shape = condition->shape;
    LW_TRY(lw_paddle_add_input(reader, &counters[0]));
    return lw_paddle_add_input(reader, &counters[1]);
}

static lw_status add_body(lw_paddle_reader *reader, const lw_paddle_node *node, const block *body,
                          const char *role, const lw_graph **graph) {
    LW_TRY(lw_builder_begin_graph(reader->builder, role, reader->error));
    if (is(node, "1.while")) {
        LW_TRY(add_counters(reader, node));
    }
    for (size_t i = 0; i < body->arguments.count; i++) {
        LW_TRY(lw_paddle_add_input(reader, body->arguments.variables[i]));
    }
    LW_TRY(add_block(reader, body));
    return lw_builder_end_graph(reader->builder, graph, reader->error);
}

static lw_status add_control(lw_paddle_reader *reader, const lw_paddle_node *node,
                             const block *bodies) {
    bool loops = is(node, "1.while");
    const lw_graph *graphs[2] = {NULL, NULL};
    LW_TRY(add_body(reader, node, &bodies[0], loops ? "body" : "then", &graphs[0]));
    if (!loops) {
        LW_TRY(add_body(reader, node, &bodies[1], "else", &graphs[1]));
    }
    lw_layer_spec spec = {
        .descriptor = lw_descriptor_default(loops ? LW_KIND_LOOP : LW_KIND_BRANCH),
        .subgraphs = graphs,
        .subgraph_count = loops ? 1 : 2,
    };
    return lw_paddle_add_control(reader, node, spec);
}

static lw_status add_port(lw_paddle_reader *reader, const lw_paddle_node *node, bool is_input) {
    const lw_paddle_attribute *name = lw_paddle_find(node, "name");
    lw_paddle_variable *port =
        is_input ? only(node->outputs, node->output_count) : only(node->inputs, node->input_count);
    if (port == NULL || name == NULL || name->text == NULL) {
        return LW_PADDLE_DAMAGED(reader, "an input or output has no name or no tensor");
    }
    if (!is_input) {
        return lw_paddle_add_output(reader, port, name->text);
    }
    port->name = name->text;
    return lw_paddle_add_input(reader, port);
}

static lw_status add_results(lw_paddle_reader *reader, const lw_paddle_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const lw_paddle_variable *result = only(&node->inputs[i], 1);
        LW_TRY(lw_builder_add_output(reader->builder, result != NULL ? result->tensor : NULL,
                                     reader->error));
    }
    return LW_OK;
}

static lw_status add_block(lw_paddle_reader *reader, const block *self) {
    for (size_t i = 0; i < self->count; i++) {
        const lw_paddle_node *node = &self->nodes[i];
        if (node->type == NULL) {
            continue;
        }
        if (is(node, "1.data") || is(node, "1.feed") || is(node, "1.fetch")) {
            LW_TRY(add_port(reader, node, !is(node, "1.fetch")));
        } else if (is(node, "2.yield")) {
            LW_TRY(add_results(reader, node));
        } else if ((is(node, "1.if") || is(node, "1.while")) && node->output_count > 0) {
            LW_TRY(add_control(reader, node, self->bodies[i]));
        } else {
            LW_TRY(lw_paddle_add_node(reader, node));
        }
    }
    return LW_OK;
}

static lw_status read_program(lw_paddle_reader *reader, const json_t *root) {
    const json_t *regions = json_object_get(json_object_get(root, "program"), "regions");
    block top = {0};
    LW_TRY(read_block(reader, json_array_get(regions, 0), &top));
    if (top.count == 0) {
        return LW_PADDLE_DAMAGED(reader, "it has no operators");
    }
    LW_TRY(lw_paddle_add_weights(reader));
    return add_block(reader, &top);
}

lw_status lw_paddle_read_json(lw_paddle_reader *reader) {
    lw_bytes text = lw_without_byte_order_mark(reader->file->bytes);
    json_error_t problem;
    json_t *root = json_loadb((const char *)text.data, text.size, 0, &problem);
    if (root == NULL) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the program is cut short or damaged: line %d, column %d: %s", problem.line,
                       problem.column, problem.text);
    }
    lw_status status = read_program(reader, root);
    json_decref(root);
    return status;
}
