/* Turning a node into a layer: choosing its converter, and making it opaque if that declines. */
#include "formats/pytorch/operator.h"

#include <stdlib.h>
#include <string.h>

/* Arguments that cannot change a result's elements. Its type is the one that the file states. */
static const char hints[] = "device layout memory_format pin_memory non_blocking cudnn_enable "
                            "cudnn_enabled requires_grad implicit sparse_grad";

static size_t count_items(const lw_torch_node *node) {
    size_t count = 0;
    for (size_t i = 0; i < node->argument_count; i++) {
        count += node->arguments[i].count;
    }
    return count;
}

/* Numbers are left out of a converted layer's inputs. Steps in a body then take them from outside,
 * where the sizes that they stand for are known. */
static lw_names list_inputs(lw_draft *draft, const lw_torch_node *node, bool with_numbers) {
    const char **names = lw_draft_scratch(draft, count_items(node), sizeof *names);
    size_t count = 0;
    for (size_t i = 0; names != NULL && i < node->argument_count; i++) {
        for (size_t k = 0; k < node->arguments[i].count; k++) {
            const lw_torch_item *item = &node->arguments[i].items[k];
            if (item->value != NULL && (with_numbers || !item->value->type.is_number)) {
                names[count++] = item->tensor;
            }
        }
    }
    return (lw_names){names, count};
}

static lw_names list_outputs(lw_draft *draft, const lw_torch_node *node) {
    const char **names = lw_draft_scratch(draft, node->result_count + 1, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; names != NULL && i < node->result_count; i++) {
        names[count] = node->results[i].tensor;
        count += names[count] != NULL;
    }
    /* An operator without results is there for its effects, and every layer needs an output. */
    if (names != NULL && count == 0) {
        names[count++] = lw_draft_format(draft, "%s/effect_%zu", node->name,
                                         draft->builder->network->layers.count);
    }
    return (lw_names){names, count};
}

lw_draft lw_torch_new_draft(lw_torch_reader *reader, const lw_torch_node *node) {
    lw_draft draft = {.builder = reader->builder,
                      .scratch = &reader->scratch,
                      .error = reader->error,
                      .name = node->name,
                      .type = node->target,
                      .domain = "",
                      .origin = node->origin,
                      .start = lw_builder_mark_now(reader->builder)};
    draft.inputs = list_inputs(&draft, node, false);
    draft.outputs = list_outputs(&draft, node);
    return draft;
}

/* A graph is spelt by its operators and their literals, since names and origins do not matter. */
static void spell_graph(lw_text *text, const json_t *source) {
    const char *key = NULL;
    const json_t *member = NULL;
    json_object_foreach((json_t *)source, key, member) {
        if (!lw_is_listed(key, "metadata name as_name tensor_values sym_int_values "
                               "sym_bool_values sym_float_values")) {
            spell_graph(text, member);
        }
    }
    for (size_t i = 0; i < json_array_size(source); i++) {
        spell_graph(text, json_array_get(source, i));
    }
    const char *word = json_is_true(source) ? "true" : json_string_value(source);
    lw_text_format(text, "%s %.17g,", word != NULL ? word : "", json_number_value(source));
}

static void spell_item(lw_text *text, const lw_torch_item *item) {
    if (item->literal == LW_FLOAT64) {
        lw_text_number(text, item->real);
    } else if (item->literal != LW_DTYPE_UNKNOWN) {
        lw_text_format(text, "%lld", (long long)item->whole);
    } else {
        lw_text_append(text, item->value != NULL ? "input" : "None");
    }
}

static const char *spell(lw_draft *draft, const lw_torch_argument *argument) {
    bool is_list = json_is_array(argument->content);
    bool is_plain = argument->count != 1 || lw_torch_is_given(argument->items[0]) ||
                    strcmp(argument->tag, "as_none") == 0;
    lw_text text = {0};
    if (strcmp(argument->tag, "as_graph") == 0) {
        spell_graph(&text, argument->content);
        const char *whole = lw_draft_take_text(draft, &text);
        return lw_draft_pin(draft, "", (lw_bytes){(const uint8_t *)whole, strlen(whole)}).value;
    }
    if (is_plain) {
        lw_text_append(&text, is_list ? "[" : "");
        for (size_t i = 0; i < argument->count; i++) {
            lw_text_append(&text, i > 0 ? ", " : "");
            spell_item(&text, &argument->items[i]);
        }
        lw_text_append(&text, is_list ? "]" : "");
    } else if (json_is_string(argument->content)) {
        lw_text_append(&text, json_string_value(argument->content));
    } else {
        char *dumped = json_dumps(argument->content, JSON_ENCODE_ANY | JSON_SORT_KEYS);
        lw_text_append(&text, dumped != NULL ? dumped : "");
        free(dumped);
    }
    return lw_draft_take_text(draft, &text);
}

static lw_status add_opaque(lw_torch_reader *reader, const lw_torch_node *node) {
    lw_draft draft = lw_torch_new_draft(reader, node);
    draft.inputs = list_inputs(&draft, node, true);
    lw_attribute *attributes = lw_draft_scratch(&draft, node->argument_count, sizeof *attributes);
    size_t count = 0;
    for (size_t i = 0; attributes != NULL && i < node->argument_count; i++) {
        const lw_torch_argument *argument = &node->arguments[i];
        const char *name =
            argument->name[0] != '\0' ? argument->name : lw_draft_format(&draft, "argument_%zu", i);
        if (!lw_is_listed(argument->tag, "as_tensor as_tensors") && !lw_is_listed(name, hints)) {
            attributes[count++] = (lw_attribute){name, spell(&draft, argument)};
        }
    }
    lw_draft_make_opaque(&draft, attributes, count);
    return lw_draft_add(&draft);
}

static bool is_all_read(const lw_torch_node *node) {
    for (size_t i = 0; i < node->argument_count; i++) {
        const lw_torch_argument *argument = &node->arguments[i];
        if (!argument->was_read && strcmp(argument->tag, "as_none") != 0 &&
            !lw_is_listed(argument->name, hints)) {
            return false;
        }
    }
    return true;
}

/* Converters rely on the stated types, and compute only with real numbers. */
static bool has_known_types(const lw_torch_node *node) {
    bool known = node->result_count > 0;
    for (size_t i = 0; i < node->result_count; i++) {
        known = known && lw_dtype_is_numeric(node->results[i].type.dtype);
    }
    for (size_t i = 0; i < node->argument_count; i++) {
        for (size_t k = 0; k < node->arguments[i].count; k++) {
            const lw_torch_value *value = node->arguments[i].items[k].value;
            known = known && (value == NULL || lw_dtype_is_numeric(value->type.dtype));
        }
    }
    return known;
}

lw_status lw_torch_add_node(lw_torch_reader *reader, const lw_torch_node *node) {
    const lw_torch_converter *row = lw_map_get(&reader->converters, node->function);
    bool is_assertion = row != NULL && row->source.kind == LW_KIND_COUNT;
    if (is_assertion && (node->result_count == 0 || node->results[0].key == NULL)) {
        return LW_OK;
    }
    if (row == NULL || row->convert == NULL || !has_known_types(node)) {
        return add_opaque(reader, node);
    }
    lw_torch_op op = {.draft = lw_torch_new_draft(reader, node),
                      .node = node,
                      .variant = row->variant,
                      .result = &node->results[0].type};
    lw_draft_open(&op.draft, row->source.kind);
    LW_TRY(op.draft.status);
    row->convert(&op);
    LW_TRY(op.draft.status);
    lw_draft_require(&op.draft, is_all_read(node));
    return lw_draft_finish(&op.draft) ? add_opaque(reader, node) : lw_draft_add(&op.draft);
}

lw_status lw_torch_declare_results(lw_torch_reader *reader, const lw_torch_node *node) {
    for (size_t i = 0; i < node->result_count; i++) {
        const lw_torch_result *result = &node->results[i];
        lw_tensor_spec spec = {
            .name = result->tensor, .dtype = result->type.dtype, .shape = result->type.shape};
        LW_TRY(lw_builder_declare(reader->builder, &spec, reader->error));
    }
    return LW_OK;
}
