/* Graphs, and the operators that hold graphs. The wrappers for no_grad and autocast only set a
 * mode, whose effect shows in the stated types, so their nodes are taken into the graph around
 * them.
 *
 * An inner graph's names start with the first result of its node, as in "getitem_3/mul". The runner
 * python/runners/pt2_program.py names them alike. */
#include "formats/pytorch/convert/tables.h"

#include <string.h>

enum {
    MOST_NESTED = 32,
    /* The arguments of cond. */
    CONDITION = 0,
    THEN,
    ELSE,
    OPERANDS,
    BRANCH_ARGUMENTS,
};

static const lw_torch_converter rows[] = {
    {{"higher_order.cond", LW_KIND_BRANCH}, NULL, 0},
    {{"higher_order.wrap_with_autocast", LW_KIND_COUNT}, NULL, 0},
    {{"higher_order.wrap_with_set_grad_enabled", LW_KIND_COUNT}, NULL, 0},
};

const lw_operator_table lw_torch_wrappers = LW_OPERATOR_TABLE(rows);

void lw_torch_scope_free(lw_torch_scope *scope) {
    lw_map_free(&scope->values);
    lw_map_free(&scope->used);
    lw_map_free(&scope->renamed);
}

static const char *port_of(const lw_torch_scope *scope, const char *ports, size_t index) {
    return lw_torch_reference(json_array_get(json_object_get(scope->graph, ports), index));
}

static lw_status open_inner(lw_torch_reader *reader, const lw_torch_scope *outer,
                            const lw_torch_node *node, size_t place, const char *role,
                            lw_torch_scope *inner) {
    inner->graph = json_object_get(node->arguments[place].content, "graph");
    inner->depth = outer->depth + 1;
    if (inner->depth > MOST_NESTED) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT, "graphs are nested over %d deep",
                       MOST_NESTED);
    }
    bool has_result = node->result_count > 0 && node->results[0].key != NULL;
    LW_TORCH_FORMAT(reader, inner->prefix, "%s/%s",
                    has_result ? node->results[0].tensor : node->name, role);
    return LW_OK;
}

static lw_status pass_operand(lw_torch_reader *reader, lw_torch_scope *inner, size_t place,
                              lw_torch_value *value) {
    const char *key = port_of(inner, "inputs", place);
    return key != NULL && value != NULL ? lw_map_put(&inner->values, key, value, reader->error)
                                        : LW_OK;
}

/* The operands of a wrapper follow its graph, which is at `place`. */
static lw_status inline_graph(lw_torch_reader *reader, lw_torch_scope *outer,
                              const lw_torch_node *node, size_t place, lw_torch_scope *inner) {
    LW_TRY(open_inner(reader, outer, node, place, "", inner));
    for (size_t i = place + 1; i < node->argument_count; i++) {
        const lw_torch_argument *operand = &node->arguments[i];
        lw_torch_value *value = operand->count == 1 ? operand->items[0].value : NULL;
        LW_TRY(pass_operand(reader, inner, i - place - 1, value));
    }
    for (size_t i = 0; i < node->result_count; i++) {
        const char *key = port_of(inner, "outputs", i);
        if (key != NULL && lw_map_get(&inner->renamed, key) == NULL) {
            LW_TRY(
                lw_map_put(&inner->renamed, key, (void *)node->results[i].tensor, reader->error));
        }
    }
    LW_TRY(lw_torch_read_graph(reader, inner));
    for (size_t i = 0; i < node->result_count; i++) {
        lw_torch_value *value = NULL;
        if (node->results[i].key != NULL) {
            LW_TRY(lw_torch_use(reader, inner, port_of(inner, "outputs", i), &value));
            LW_TRY(lw_map_put(&outer->values, node->results[i].key, value, reader->error));
        }
    }
    return LW_OK;
}

/* A branch may change none of its operands, so it gets them as values of its own. */
static lw_status read_branch(lw_torch_reader *reader, const lw_torch_scope *outer,
                             const lw_torch_node *node, size_t place, lw_torch_scope *inner) {
    const lw_torch_argument *operands = &node->arguments[OPERANDS];
    LW_TRY(open_inner(reader, outer, node, place, place == THEN ? "then/" : "else/", inner));
    for (size_t i = 0; i < operands->count; i++) {
        const lw_torch_item *given = &operands->items[i];
        lw_torch_value *value = NULL;
        if (given->value != NULL) {
            LW_TORCH_ALLOCATE(reader, value, 1);
            *value = (lw_torch_value){
                .name = given->tensor, .type = given->value->type, .tensor = given->tensor};
        }
        LW_TRY(pass_operand(reader, inner, i, value));
    }
    LW_TRY(lw_builder_begin_graph(reader->builder, place == THEN ? "then" : "else", reader->error));
    LW_TRY(lw_torch_read_graph(reader, inner));
    for (size_t i = 0; i < node->result_count; i++) {
        lw_torch_value *value = NULL;
        LW_TRY(lw_torch_use(reader, inner, port_of(inner, "outputs", i), &value));
        LW_TRY(lw_builder_add_output(reader->builder, value->tensor, reader->error));
    }
    return LW_OK;
}

static bool is_plain_branch(const lw_torch_node *node) {
    const lw_torch_argument *arguments = node->arguments;
    return strcmp(node->function, "higher_order.cond") == 0 &&
           node->argument_count == BRANCH_ARGUMENTS && node->result_count > 0 &&
           arguments[CONDITION].count == 1 && arguments[CONDITION].items[0].value != NULL &&
           lw_is_listed(arguments[OPERANDS].tag, "as_tensors as_sym_ints");
}

static lw_status add_branch(lw_torch_reader *reader, const lw_torch_scope *scope,
                            const lw_torch_node *node) {
    const lw_graph *graphs[2] = {0};
    for (size_t place = THEN; place <= ELSE; place++) {
        lw_torch_scope inner = {0};
        lw_status status = read_branch(reader, scope, node, place, &inner);
        lw_torch_scope_free(&inner);
        LW_TRY(status);
        LW_TRY(lw_builder_end_graph(reader->builder, &graphs[place - THEN], reader->error));
    }
    lw_draft draft = lw_torch_new_draft(reader, node);
    lw_draft_open(&draft, LW_KIND_BRANCH);
    lw_draft_set_inputs(&draft, LW_NAMES(node->arguments[CONDITION].items[0].tensor));
    memcpy(draft.subgraphs, graphs, sizeof graphs);
    draft.subgraph_count = LW_COUNT(graphs);
    return lw_draft_add(&draft);
}

/* The place of a wrapper's graph among its arguments; their count if the node is no wrapper. */
static size_t find_wrapped(const lw_torch_node *node) {
    bool wraps = lw_is_listed(node->function, "higher_order.wrap_with_autocast "
                                              "higher_order.wrap_with_set_grad_enabled");
    size_t place = wraps ? 0 : node->argument_count;
    while (place < node->argument_count && strcmp(node->arguments[place].tag, "as_graph") != 0) {
        place++;
    }
    return place;
}

static lw_status add_node(lw_torch_reader *reader, lw_torch_scope *scope, lw_torch_node *node) {
    size_t wrapped = find_wrapped(node);
    if (wrapped < node->argument_count) {
        lw_torch_scope inner = {0};
        lw_status status = inline_graph(reader, scope, node, wrapped, &inner);
        lw_torch_scope_free(&inner);
        return status;
    }
    LW_TRY(is_plain_branch(node) ? add_branch(reader, scope, node)
                                 : lw_torch_add_node(reader, node));
    LW_TRY(lw_torch_declare_results(reader, node));
    for (size_t i = 0; i < node->result_count; i++) {
        lw_torch_value *value = NULL;
        if (node->results[i].key != NULL) {
            LW_TRY(lw_torch_define(reader, node, i, &value));
            LW_TRY(lw_map_put(&scope->values, node->results[i].key, value, reader->error));
        }
    }
    return LW_OK;
}

lw_status lw_torch_read_graph(lw_torch_reader *reader, lw_torch_scope *scope) {
    const json_t *nodes = json_object_get(scope->graph, "nodes");
    if (!json_is_array(nodes)) {
        return LW_TORCH_DAMAGED(reader, "a graph has no list of nodes");
    }
    LW_TRY(lw_torch_note_uses(reader, scope));
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        lw_torch_node *node = NULL;
        LW_TRY(lw_torch_read_node(reader, scope, json_array_get(nodes, i), &node));
        LW_TRY(lw_builder_count_source_op(reader->builder, node->target, reader->error));
        LW_TRY(add_node(reader, scope, node));
        lw_arena_reset(&reader->scratch);
    }
    return LW_OK;
}
