/* Holding one layer against what is stated of it. */
#include "checker.h"

#include <string.h>

static lw_attributes attributes_of(const lw_layer *layer) {
    const lw_kind_info *kind = lw_kind_describe(lw_layer_kind(layer));
    for (size_t i = 0; i < kind->field_count; i++) {
        if (kind->fields[i].type == LW_FIELD_ATTRIBUTES) {
            return lw_field_get(lw_layer_descriptor(layer), &kind->fields[i]).attributes;
        }
    }
    return (lw_attributes){0};
}

static void check_attribute(lw_judge *judge, const char *name, const char *expected,
                            const char *actual) {
    lw_text_append(&judge->field, "attributes.");
    lw_judge_name(judge, name, expected, actual);
}

static void check_attributes(lw_judge *judge, const lw_stated_list *list, lw_attributes actual) {
    const lw_stated_attribute *stated = list->items.items;
    bool is_whole = list->count == NULL
                        ? list->is_whole
                        : list->count->count == 1 &&
                              list->count->terms[0].form == LW_TERM_INTEGER &&
                              list->count->terms[0].integer == (int64_t)list->items.count;
    if (list->count != NULL && !is_whole) {
        lw_judge_count(judge, "attribute count", list->count, actual.count);
    }
    /* Where the list is whole, naming the attribute that it lacks says more than a count. */
    for (size_t i = 0; is_whole && i < actual.count; i++) {
        bool is_listed = false;
        for (size_t j = 0; j < list->items.count; j++) {
            is_listed |= strcmp(stated[j].attribute.name, actual.values[i].name) == 0;
        }
        if (!is_listed) {
            check_attribute(judge, actual.values[i].name, NULL, actual.values[i].value);
        }
    }
    for (size_t i = 0; i < list->items.count; i++) {
        const char *value = NULL;
        for (size_t j = 0; j < actual.count; j++) {
            if (strcmp(stated[i].attribute.name, actual.values[j].name) == 0) {
                value = actual.values[j].value;
            }
        }
        judge->line = stated[i].line;
        check_attribute(judge, stated[i].attribute.name, stated[i].attribute.value, value);
    }
}

static void check_graphs(lw_checker *self, const lw_stated_layer *stated, const lw_layer *layer) {
    lw_judge *judge = &self->judge;
    judge->line = stated->line;
    if (stated->graphs.is_whole) {
        lw_judge_number(judge, "graph count", (int64_t)stated->graphs.items.count,
                        (int64_t)lw_layer_subgraph_count(layer));
    }
    for (size_t i = 0; i < stated->graphs.items.count; i++) {
        const lw_stated_graph *expected = (const lw_stated_graph *)stated->graphs.items.items + i;
        const lw_graph *graph = lw_layer_subgraph(layer, i);
        judge->line = expected->line;
        lw_text_format(&judge->field, "graph %zu", i);
        if (expected->role != NULL) {
            lw_judge_name(judge, "", expected->role, graph != NULL ? lw_graph_role(graph) : NULL);
        } else {
            lw_judge_presence(judge, "", true, graph != NULL);
        }
        if (graph != NULL) {
            lw_check_ports(self, (lw_ports){.graph = graph}, &expected->ports, expected->line,
                           false);
        }
    }
}

static void append_place(lw_text *text, lw_stated_place place) {
    if (place.owner[0] == '\0') {
        lw_text_append(text, "the main graph");
    } else {
        lw_text_format(text, "graph %zu of \"%s\"", place.graph, place.owner);
    }
}

static void check_place(lw_judge *judge, lw_stated_place expected, const lw_graph *graph) {
    const lw_layer *owner = lw_graph_owner(graph);
    lw_stated_place actual = {.owner = owner != NULL ? lw_layer_name(owner) : ""};
    while (owner != NULL && lw_layer_subgraph(owner, actual.graph) != graph) {
        actual.graph++;
    }
    lw_text_append(&judge->field, "place");
    append_place(&judge->expected, expected);
    append_place(&judge->actual, actual);
    lw_judge_verdict(judge,
                     expected.graph == actual.graph && strcmp(expected.owner, actual.owner) == 0);
}

static void check_field(lw_judge *judge, const lw_stated_field *stated,
                        const lw_descriptor *descriptor) {
    const lw_field *field = stated->field;
    lw_field_value value = lw_field_get(descriptor, field);
    if (stated->text != NULL) {
        lw_judge_name(judge, field->name, stated->text, value.text);
        return;
    }
    lw_values values = lw_values_of_ints(&value.integer, 1);
    if (field->type == LW_FIELD_FLOAT) {
        values = lw_values_of_reals(&value.real, 1);
    } else if (field->type == LW_FIELD_FLOATS) {
        values = lw_values_of_reals(value.floats.values, value.floats.count);
    } else if (stated->pattern->is_list) {
        values = lw_values_of_ints(value.ints.values, value.ints.count);
    }
    values.are_field = true;
    values.is_unknown = lw_field_is_runtime(descriptor, field);
    if (!lw_pattern_matches(stated->pattern, &values)) {
        lw_text_field(&judge->actual, descriptor, field);
    }
    lw_judge_values(judge, field->name, stated->pattern, &values);
    /* Whoever writes <none kernel="9"/> means a 9x9 kernel too, and must not be let pass. */
    if (lw_pattern_is_lone_value_of(stated->pattern, &values)) {
        judge->doubts++;
        judge->advice = "put \"any\" or \"all\" before one value for a list";
    }
}

/* The layer's kind lacks the field, or has one of this name that the value does not suit. */
static void check_foreign_field(lw_judge *judge, const lw_stated_field *stated,
                                const lw_descriptor *descriptor) {
    const lw_field *own = lw_kind_find_field(descriptor->kind, stated->field->name);
    lw_text_append(&judge->field, stated->field->name);
    if (own != NULL) {
        lw_text_field(&judge->actual, descriptor, own);
    } else {
        lw_text_append(&judge->actual, "absent");
    }
    if (stated->pattern != NULL) {
        lw_text_pattern(&judge->expected, stated->pattern, "runtime");
    } else {
        lw_text_append(&judge->expected, stated->text);
    }
    /* One number against a list, say: the writer of a <none> may well have meant this layer. */
    bool is_numeric = own != NULL && own->words == NULL && stated->field->words == NULL &&
                      own->type != LW_FIELD_TEXT && stated->pattern != NULL;
    lw_judge_doubtful(judge, false, !is_numeric);
}

static void check_fields(lw_judge *judge, const lw_list *list, const lw_descriptor *descriptor) {
    const lw_stated_field *fields = list->items;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        const lw_stated_field *own = NULL;
        for (; end < list->count && strcmp(fields[end].field->name, fields[first].field->name) == 0;
             end++) {
            own = fields[end].kind == descriptor->kind ? &fields[end] : own;
        }
        if (own != NULL) {
            check_field(judge, own, descriptor);
        } else {
            check_foreign_field(judge, &fields[first], descriptor);
        }
    }
}

static bool check_word(lw_judge *judge, const char *field, const lw_pattern *pattern, int64_t value,
                       const char *word) {
    if (pattern == NULL) {
        return true;
    }
    lw_values values = lw_values_of_ints(&value, 1);
    lw_text_append(&judge->actual, word);
    lw_judge_values(judge, field, pattern, &values);
    return lw_pattern_allows(pattern, value);
}

static void check_own_details(lw_judge *judge, const lw_stated_layer *stated,
                              const lw_layer *layer) {
    judge->line = stated->line;
    check_fields(judge, &stated->fields, lw_layer_descriptor(layer));
    check_attributes(judge, &stated->attributes, attributes_of(layer));
}

void lw_check_details(lw_checker *self, const lw_stated_layer *stated, const lw_layer *layer) {
    check_own_details(&self->judge, stated, layer);
    lw_check_ports(self, (lw_ports){.layer = layer}, &stated->ports, stated->line, true);
}

bool lw_check_kind(lw_judge *judge, const lw_stated_layer *stated, const lw_layer *layer) {
    const lw_kind_info *kind = lw_kind_describe(lw_layer_kind(layer));
    check_word(judge, "family", stated->family, kind->family, lw_family_name(kind->family));
    return check_word(judge, "kind", stated->kind, lw_layer_kind(layer), kind->name);
}

void lw_check_statement(lw_checker *self, const lw_stated_layer *stated, const lw_layer *layer) {
    lw_judge *judge = &self->judge;
    judge->line = stated->line;
    lw_judge_presence(judge, "layer", true, true);
    if (stated->place.owner != NULL) {
        check_place(judge, stated->place, lw_layer_graph(layer));
    }
    if (stated->module != NULL) {
        lw_judge_name(judge, "module", stated->module, lw_layer_origin(layer)->module);
    }
    if (stated->source_op != NULL) {
        lw_judge_name(judge, "source-op", stated->source_op, lw_layer_source_op(layer));
    }
    if (lw_check_kind(judge, stated, layer)) {
        check_own_details(judge, stated, layer);
    }
    lw_check_ports(self, (lw_ports){.layer = layer}, &stated->ports, stated->line, false);
    check_graphs(self, stated, layer);
}
