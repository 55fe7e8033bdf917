/* Turning an operator into a layer: choosing its converter, its operands and its results' names. */
#include "formats/paddle/operator.h"

#include <string.h>

typedef struct choice {
    lw_paddle_slot slots[LW_PADDLE_MOST_OPERANDS];
    size_t count;
    size_t data_count; /* Those before the ";". */
} choice;

/* The slots that a row's list of names stands for. */
static choice choose(const char *names, const lw_paddle_slot *slots, size_t count, bool by_place) {
    choice chosen = {.data_count = SIZE_MAX};
    while (*names != '\0') {
        size_t length = strcspn(names, " ;");
        lw_paddle_slot *slot = &chosen.slots[chosen.count];
        if (by_place && length > 0 && *names != '-' && chosen.count < count) {
            *slot = slots[chosen.count];
        }
        for (size_t at = 0; !by_place && at < length && slot->count == 0;) {
            size_t word = strcspn(names + at, "| ;");
            for (size_t i = 0; i < count; i++) {
                *slot = lw_paddle_is_among(slots[i].name, names + at, word) ? slots[i] : *slot;
            }
            at += word + 1;
        }
        chosen.count += length > 0;
        chosen.data_count = names[length] == ';' ? chosen.count : chosen.data_count;
        names += length + (names[length] != '\0');
    }
    chosen.data_count = chosen.data_count < chosen.count ? chosen.data_count : chosen.count;
    return chosen;
}

static bool holds(const lw_paddle_slot *slots, size_t count, const lw_paddle_variable *variable) {
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < slots[i].count; k++) {
            if (slots[i].variables[k] == variable) {
                return true;
            }
        }
    }
    return false;
}

/* Whether the row accounts for every operand, and for every result that something uses. A batch
 * norm names its statistics as results too, and leaves them as they are. */
static bool covers(const lw_paddle_node *node, const choice *inputs, const choice *outputs,
                   const char *known_inputs) {
    for (size_t i = 0; i < node->input_count; i++) {
        const lw_paddle_slot *slot = &node->inputs[i];
        bool is_known = slot->name != NULL ? lw_paddle_is_among(slot->name, known_inputs, SIZE_MAX)
                                           : i < inputs->count;
        for (size_t k = 0; k < slot->count; k++) {
            if (!is_known || slot->variables[k]->tensor == NULL) {
                return false;
            }
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        for (size_t k = 0; k < node->outputs[i].count; k++) {
            const lw_paddle_variable *result = node->outputs[i].variables[k];
            if (result->is_read && !holds(outputs->slots, outputs->count, result) &&
                !holds(node->inputs, node->input_count, result)) {
                return false;
            }
        }
    }
    return true;
}

/* The name of a variable's next value. */
static const char *next_name(lw_paddle_reader *reader, const lw_paddle_variable *variable) {
    return variable->writes > 1
               ? lw_arena_format(&reader->arena, "%s@%zu", variable->name, variable->version + 1)
               : variable->name;
}

/* The tensors that some slots hold, or with a reader, those that they are about to. */
static lw_names list_names(lw_draft *draft, const lw_paddle_slot *slots, size_t count,
                           lw_paddle_reader *writer, bool keeps_places) {
    size_t total = count;
    for (size_t i = 0; i < count; i++) {
        total += slots[i].count;
    }
    const char **names = lw_draft_scratch(draft, total, sizeof *names);
    size_t at = 0;
    for (size_t i = 0; names != NULL && i < count; i++) {
        if (slots[i].count == 0 && keeps_places) {
            names[at++] = "";
        }
        for (size_t k = 0; k < slots[i].count; k++) {
            const lw_paddle_variable *variable = slots[i].variables[k];
            names[at] = writer != NULL ? next_name(writer, variable) : variable->tensor;
            at += names[at] != NULL;
        }
    }
    return (lw_names){names, at};
}

static lw_status commit_results(lw_paddle_reader *reader, const lw_paddle_slot *slots,
                                size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < slots[i].count; k++) {
            lw_paddle_variable *variable = slots[i].variables[k];
            variable->tensor = next_name(reader, variable);
            variable->version++;
            lw_paddle_open_sizes(reader, variable);
            lw_tensor_spec spec = {
                .name = variable->tensor, .dtype = variable->dtype, .shape = variable->shape};
            LW_TRY(lw_builder_declare(reader->builder, &spec, reader->error));
        }
    }
    lw_arena_reset(&reader->scratch);
    return LW_OK;
}

static const char *spell(lw_draft *draft, const lw_paddle_attribute *attribute) {
    if (attribute->text != NULL) {
        return attribute->text;
    }
    lw_text text = {0};
    lw_text_format(&text, "%s", attribute->is_list ? "[" : "");
    for (size_t i = 0; i < attribute->ints.count; i++) {
        lw_text_format(&text, "%s", i > 0 ? ", " : "");
        if (attribute->is_real) {
            lw_text_number(&text, attribute->floats.values[i]);
        } else {
            lw_text_format(&text, "%lld", (long long)attribute->ints.values[i]);
        }
    }
    lw_text_format(&text, "%s", attribute->is_list ? "]" : "");
    return lw_draft_take_text(draft, &text);
}

static lw_draft new_draft(lw_paddle_reader *reader, const lw_paddle_node *node) {
    lw_draft draft = {.builder = reader->builder,
                      .scratch = &reader->scratch,
                      .error = reader->error,
                      .name = "",
                      .type = node->type,
                      .domain = ""};
    draft.inputs = list_names(&draft, node->inputs, node->input_count, NULL, false);
    draft.outputs = list_names(&draft, node->outputs, node->output_count, reader, false);
    return draft;
}

static lw_status add_opaque(lw_paddle_reader *reader, const lw_paddle_node *node) {
    static const char *const bookkeeping =
        "op_role|op_role_var|op_namescope|op_callstack|op_device|struct_name|with_quant_attr";
    lw_draft draft = new_draft(reader, node);
    /* An operand that is left out keeps its place, since that tells what the later ones are. */
    draft.inputs = list_names(&draft, node->inputs, node->input_count, NULL, true);
    lw_attribute *attributes = lw_draft_scratch(&draft, node->attribute_count, sizeof *attributes);
    size_t count = 0;
    for (size_t i = 0; attributes != NULL && i < node->attribute_count; i++) {
        const lw_paddle_attribute *attribute = &node->attributes[i];
        if (!lw_paddle_is_among(attribute->name, bookkeeping, SIZE_MAX)) {
            attributes[count++] = (lw_attribute){attribute->name, spell(&draft, attribute)};
        }
    }
    lw_draft_make_opaque(&draft, attributes, count);
    LW_TRY(lw_draft_add(&draft));
    return commit_results(reader, node->outputs, node->output_count);
}

lw_status lw_paddle_add_control(lw_paddle_reader *reader, const lw_paddle_node *node,
                                lw_layer_spec spec) {
    lw_draft draft = new_draft(reader, node);
    const char **inputs = lw_draft_scratch(&draft, draft.inputs.count + 1, sizeof *inputs);
    LW_TRY(draft.status);
    size_t first = spec.descriptor.kind == LW_KIND_LOOP ? 1 : 0; /* It has no count of trips. */
    memcpy(inputs + first, draft.inputs.values, draft.inputs.count * sizeof *inputs);
    spec.source_op = node->type;
    spec.inputs = (lw_names){inputs, draft.inputs.count + first};
    spec.outputs = draft.outputs;
    LW_TRY(lw_builder_add_layer(reader->builder, &spec, reader->error));
    return commit_results(reader, node->outputs, node->output_count);
}

lw_status lw_paddle_add_node(lw_paddle_reader *reader, const lw_paddle_node *node) {
    const lw_paddle_converter *row = lw_map_get(&reader->converters, node->type);
    bool is_json = node->output_count > 0 && node->outputs[0].name == NULL;
    if (row == NULL || node->output_count == 0) {
        return add_opaque(reader, node);
    }
    choice inputs = choose(row->inputs, node->inputs, node->input_count, is_json);
    choice outputs = choose(row->outputs, node->outputs, node->output_count, is_json);
    if (outputs.slots[0].count == 0 || !covers(node, &inputs, &outputs, row->inputs)) {
        return add_opaque(reader, node);
    }
    lw_paddle_op op = {.draft = new_draft(reader, node),
                       .node = node,
                       .is_json = is_json,
                       .variant = row->variant,
                       .result = outputs.slots[0].variables[0]};
    memcpy(op.operands, inputs.slots, sizeof op.operands);
    lw_draft *draft = &op.draft;
    draft->outputs = list_names(draft, outputs.slots, outputs.count, reader, false);
    draft->start = lw_builder_mark_now(reader->builder);
    lw_paddle_become(&op, row->source.kind,
                     list_names(draft, inputs.slots, inputs.data_count, NULL, true));
    LW_TRY(draft->status);
    if (row->convert != NULL) {
        row->convert(&op);
    }
    LW_TRY(draft->status);
    /* covers() has accounted for the inputs. */
    lw_draft_require(draft, draft->declined || lw_paddle_is_all_read(node));
    if (lw_draft_finish(draft)) {
        return add_opaque(reader, node);
    }
    if (!op.is_constant) {
        LW_TRY(lw_draft_add(draft));
    }
    return commit_results(reader, outputs.slots, outputs.count);
}
