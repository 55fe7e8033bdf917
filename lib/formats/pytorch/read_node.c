/* From a node's JSON to its arguments, its results and its origin. */
#include "formats/pytorch/reader.h"
#include "graph/origin.h"

#include <math.h>
#include <string.h>

static const char lists[] = "as_tensors as_optional_tensors as_ints as_sym_ints as_floats "
                            "as_sym_floats as_bools as_sym_bools";

/* An argument that is no list counts as its own only member. */
static size_t count_members(const json_t *argument) {
    const json_t *content = NULL;
    const char *tag = lw_torch_open_union(argument, &content);
    return lw_is_listed(tag, lists) ? json_array_size(content) : 1;
}

static const json_t *member_of(const json_t *argument, size_t index) {
    const json_t *content = NULL;
    const char *tag = lw_torch_open_union(argument, &content);
    return lw_is_listed(tag, lists) ? json_array_get(content, index) : argument;
}

static lw_status note_use(lw_torch_reader *reader, lw_torch_scope *scope, const json_t *argument) {
    size_t count = count_members(argument);
    for (size_t i = 0; i < count; i++) {
        const char *key = lw_torch_reference(member_of(argument, i));
        LW_TRY(key != NULL ? lw_map_put(&scope->used, key, scope, reader->error) : LW_OK);
    }
    return LW_OK;
}

static bool only_checks_a_type(const json_t *node) {
    return strstr(lw_torch_string(node, "target"), "aten._assert_tensor_metadata") != NULL;
}

lw_status lw_torch_note_uses(lw_torch_reader *reader, lw_torch_scope *scope) {
    const json_t *nodes = json_object_get(scope->graph, "nodes");
    const json_t *outputs = json_object_get(scope->graph, "outputs");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const json_t *inputs = only_checks_a_type(node) ? NULL : json_object_get(node, "inputs");
        for (size_t k = 0; k < json_array_size(inputs); k++) {
            LW_TRY(note_use(reader, scope, json_object_get(json_array_get(inputs, k), "arg")));
        }
    }
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        LW_TRY(note_use(reader, scope, json_array_get(outputs, i)));
    }
    return LW_OK;
}

lw_status lw_torch_use(lw_torch_reader *reader, const lw_torch_scope *scope, const char *key,
                       lw_torch_value **value) {
    *value = key != NULL ? lw_map_get(&scope->values, key) : NULL;
    if (*value == NULL) {
        return LW_TORCH_DAMAGED(reader, "\"%s\" is used before anything gives it",
                                key != NULL ? key : "");
    }
    lw_tensor_spec *weight = (*value)->weight;
    (*value)->weight = NULL;
    LW_TRY(weight != NULL ? lw_builder_add_constant(reader->builder, weight, reader->error)
                          : LW_OK);
    return lw_torch_refresh(reader, *value);
}

/* JSON has no infinities, so they are strings. */
static lw_torch_item read_real(const json_t *number) {
    const char *word = json_string_value(number);
    lw_torch_item item = {.literal = LW_FLOAT64, .real = json_number_value(number)};
    if (word != NULL) {
        item.real = strstr(word, "Infinity") != NULL ? INFINITY : NAN;
        item.real = word[0] == '-' ? -item.real : item.real;
    }
    return item;
}

/* `tag` is that of the union or the list around it. */
static lw_torch_item read_literal(const char *tag, const json_t *source) {
    if (json_is_object(source)) {
        const json_t *content = NULL;
        const char *inner = lw_torch_open_union(source, &content);
        return read_literal(inner, content);
    }
    if (lw_is_listed(tag, "as_float as_floats")) {
        return read_real(source);
    }
    if (lw_is_listed(tag, "as_bool as_bools")) {
        bool holds = json_is_true(source);
        return (lw_torch_item){.literal = LW_BOOL, .whole = holds, .real = holds};
    }
    if (!json_is_integer(source)) {
        return (lw_torch_item){0};
    }
    int64_t whole = json_integer_value(source);
    return (lw_torch_item){.literal = LW_INT64, .whole = whole, .real = (double)whole};
}

static lw_status read_argument(lw_torch_reader *reader, const lw_torch_scope *scope,
                               const json_t *source, lw_torch_argument *argument) {
    const json_t *given = json_object_get(source, "arg");
    argument->name = lw_torch_string(source, "name");
    argument->tag = lw_torch_open_union(given, &argument->content);
    argument->count = count_members(given);
    LW_TORCH_ALLOCATE(reader, argument->items, argument->count);
    for (size_t i = 0; i < argument->count; i++) {
        lw_torch_item *item = &argument->items[i];
        const json_t *member = member_of(given, i);
        const char *key = lw_torch_reference(member);
        if (key != NULL) {
            LW_TRY(lw_torch_use(reader, scope, key, &item->value));
            item->tensor = item->value->tensor;
        } else {
            *item = read_literal(argument->tag, member);
        }
    }
    return LW_OK;
}

static lw_status read_result(lw_torch_reader *reader, const lw_torch_scope *scope, const char *key,
                             lw_torch_result *result) {
    *result = (lw_torch_result){.key = key,
                                .tensor = lw_map_get(&scope->renamed, key),
                                .is_used = lw_map_get(&scope->used, key) != NULL};
    if (result->tensor == NULL) {
        LW_TORCH_FORMAT(reader, result->tensor, "%s%s", scope->prefix, key);
    }
    return lw_torch_find_type(reader, scope->graph, key, &result->type);
}

/* A result that is None has no key, and keeps its place. */
static lw_status read_results(lw_torch_reader *reader, const lw_torch_scope *scope,
                              const json_t *outputs, lw_torch_node *node) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        count += count_members(json_array_get(outputs, i));
    }
    LW_TORCH_ALLOCATE(reader, node->results, count);
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        size_t members = count_members(output);
        for (size_t k = 0; k < members; k++) {
            const char *key = lw_torch_reference(member_of(output, k));
            lw_torch_result *result = &node->results[node->result_count++];
            LW_TRY(key != NULL ? read_result(reader, scope, key, result) : LW_OK);
        }
    }
    return LW_OK;
}

/* "torch.ops.aten.add_.Tensor" and "torch.ops.aten.__iand__.Tensor" work in place. */
static lw_status read_target(lw_torch_reader *reader, const char *target, lw_torch_node *node) {
    static const char operators[] = "torch.ops.";
    bool is_operator = strncmp(target, operators, strlen(operators)) == 0;
    node->target = is_operator ? target + strlen(operators) : target;
    node->function = node->target;
    const char *dot = strchr(node->target, '.');
    if (!is_operator || dot == NULL) {
        return LW_OK;
    }
    const char *name = dot + 1;
    size_t length = strcspn(name, ".");
    bool is_marked = length > 1 && name[length - 1] == '_' && name[length - 2] != '_';
    int kept = (int)(name - node->target) + (int)length - is_marked;
    LW_TORCH_FORMAT(reader, node->function, "%.*s", kept, node->target);
    node->is_in_place =
        is_marked || lw_is_listed(node->function, "aten.__iand__ aten.__ior__ aten.__ixor__ "
                                                  "aten.__ilshift__ aten.__irshift__");
    return LW_OK;
}

/* The modules around a node are "KEY,PATH,CLASS;KEY,PATH,CLASS", from the outermost. */
static lw_status read_origin(lw_torch_reader *reader, const json_t *metadata, lw_origin *origin) {
    const char *modules = lw_torch_string(metadata, "nn_module_stack");
    const char *last = strrchr(modules, ';');
    const char *comma = strchr(last != NULL ? last : modules, ',');
    if (last != NULL && comma != NULL) {
        LW_TORCH_FORMAT(reader, origin->module, "%.*s", (int)strcspn(comma + 1, ","), comma + 1);
    }
    const char *stack = lw_torch_string(metadata, "stack_trace");
    lw_bytes text = {(const uint8_t *)stack, strlen(stack)};
    return lw_origin_from_stack(origin, text, &reader->arena, reader->error);
}

lw_status lw_torch_read_node(lw_torch_reader *reader, const lw_torch_scope *scope,
                             const json_t *source, lw_torch_node **node) {
    const json_t *inputs = only_checks_a_type(source) ? NULL : json_object_get(source, "inputs");
    LW_TORCH_ALLOCATE(reader, *node, 1);
    lw_torch_node *self = *node;
    LW_TRY(read_target(reader, lw_torch_string(source, "target"), self));
    if (self->target[0] == '\0') {
        return LW_TORCH_DAMAGED(reader, "a node has no operator");
    }
    self->argument_count = json_array_size(inputs);
    LW_TORCH_ALLOCATE(reader, self->arguments, self->argument_count);
    for (size_t i = 0; i < self->argument_count; i++) {
        LW_TRY(read_argument(reader, scope, json_array_get(inputs, i), &self->arguments[i]));
    }
    LW_TRY(read_results(reader, scope, json_object_get(source, "outputs"), self));
    const char *name = lw_torch_string(source, "name");
    if (name[0] == '\0') {
        name = self->result_count > 0 && self->results[0].key != NULL ? self->results[0].key
                                                                      : self->function;
    }
    LW_TORCH_FORMAT(reader, self->name, "%s%s", scope->prefix, name);
    return read_origin(reader, json_object_get(source, "metadata"), &self->origin);
}
