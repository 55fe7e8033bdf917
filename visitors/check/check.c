/* The visitor that holds a network against a specification. */
#include "../ports.h"
#include "findings.h"
#include "statements.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct checker {
    const lw_specification *specification;
    const lw_network *network;
    lw_judge judge;
    /* Chains of the statements about each layer. Both hold an index plus one, and 0 ends one. */
    size_t *first; /* By layer id. */
    size_t *next;  /* By statement. */
} checker;

static bool shape_matches(const checker *self, const lw_shape_pattern *pattern,
                          const lw_shape *shape) {
    bool matches = pattern->shape.rank == shape->rank;
    for (int i = 0; matches && i < shape->rank; i++) {
        const char *name = lw_network_dim_name(self->network, shape->dims[i]);
        if (pattern->names[i] != NULL) {
            matches = name != NULL && strcmp(name, pattern->names[i]) == 0;
        } else if (pattern->shape.dims[i] == LW_DIM_UNKNOWN) {
            matches = shape->dims[i] < 0 && (name == NULL || name[0] == '\0');
        } else if (pattern->shape.dims[i] != LW_DIM_ANY) {
            matches = shape->dims[i] == pattern->shape.dims[i];
        }
    }
    return matches;
}

static void append_pattern(lw_text *text, const lw_shape_pattern *pattern) {
    lw_text_append(text, pattern->shape.rank == LW_RANK_UNKNOWN ? "?" : "[");
    for (int i = 0; i < pattern->shape.rank; i++) {
        int64_t dim = pattern->shape.dims[i];
        lw_text_append(text, i > 0 ? ", " : "");
        if (pattern->names[i] != NULL) {
            lw_text_append(text, pattern->names[i]);
        } else if (dim < 0) {
            lw_text_append(text, dim == LW_DIM_ANY ? "*" : "?");
        } else {
            lw_text_format(text, "%" PRId64, dim);
        }
    }
    lw_text_append(text, pattern->shape.rank == LW_RANK_UNKNOWN ? "" : "]");
}

/* Starts the next verdict's field with the sub-graph that the ports belong to, if any. */
static lw_judge *about_ports(checker *self, lw_ports ports) {
    if (ports.graph != NULL && lw_graph_owner(ports.graph) != NULL) {
        lw_text_format(&self->judge.field, "%s ", lw_graph_role(ports.graph));
    }
    lw_text_append(&self->judge.field, lw_ports_word(ports));
    return &self->judge;
}

static lw_judge *about_port(checker *self, lw_ports ports, const lw_stated_tensor *stated) {
    lw_judge *judge = about_ports(self, ports);
    if (stated->index == LW_UNSTATED) {
        lw_text_format(&judge->field, " \"%s\"", stated->name);
    } else {
        lw_text_format(&judge->field, " %" PRId64, stated->index);
    }
    return judge;
}

static const lw_tensor *find_port(lw_ports ports, const lw_stated_tensor *stated) {
    if (stated->index != LW_UNSTATED) {
        return lw_ports_tensor(ports, (size_t)stated->index);
    }
    for (size_t i = 0; i < lw_ports_count(ports); i++) {
        if (strcmp(lw_tensor_name(lw_ports_tensor(ports, i)), stated->name) == 0) {
            return lw_ports_tensor(ports, i);
        }
    }
    return NULL;
}

static void check_port(checker *self, lw_ports ports, const lw_stated_tensor *stated) {
    const lw_tensor *tensor = find_port(ports, stated);
    self->judge.line = stated->line;
    if (stated->name != NULL && stated->index != LW_UNSTATED) {
        bool is_left_out = stated->name[0] == '\0' && !stated->has_dtype && stated->shape == NULL;
        lw_judge_name(about_port(self, ports, stated), "", is_left_out ? NULL : stated->name,
                      tensor != NULL ? lw_tensor_name(tensor) : NULL);
    } else {
        lw_judge_presence(about_port(self, ports, stated), "", true, tensor != NULL);
    }
    if (tensor != NULL && stated->has_dtype) {
        lw_judge_word(about_port(self, ports, stated), " dtype", lw_dtype_name(stated->dtype),
                      lw_dtype_name(lw_tensor_dtype(tensor)));
    }
    if (tensor != NULL && stated->shape != NULL) {
        lw_judge *judge = about_port(self, ports, stated);
        lw_text_append(&judge->field, " shape");
        append_pattern(&judge->expected, stated->shape);
        lw_text_shape(&judge->actual, self->network, lw_tensor_shape(tensor));
        lw_judge_verdict(judge, shape_matches(self, stated->shape, lw_tensor_shape(tensor)));
    }
}

static void check_count(lw_judge *judge, const char *field, int64_t expected, size_t actual) {
    lw_text_append(&judge->field, field);
    lw_text_format(&judge->expected, "%" PRId64, expected);
    lw_text_format(&judge->actual, "%zu", actual);
    lw_judge_verdict(judge, (size_t)expected == actual);
}

static void check_ports(checker *self, lw_ports ports, const lw_stated_ports *both, int line) {
    for (int side = 0; side < 2; side++) {
        ports.are_outputs = side == 1;
        const lw_stated_list *stated = ports.are_outputs ? &both->outputs : &both->inputs;
        self->judge.line = line;
        if (stated->count != LW_UNSTATED) {
            check_count(about_ports(self, ports), " count", stated->count, lw_ports_count(ports));
        }
        for (size_t i = 0; i < stated->items.count; i++) {
            check_port(self, ports, (const lw_stated_tensor *)stated->items.items + i);
        }
    }
}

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
    if (list->count != LW_UNSTATED && (size_t)list->count != list->items.count) {
        check_count(judge, "attribute count", list->count, actual.count);
    }
    /* Where the list is whole, naming the attribute that it lacks says more than a count. */
    for (size_t i = 0; list->count == (int64_t)list->items.count && i < actual.count; i++) {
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

static void check_graphs(checker *self, const lw_stated_layer *stated, const lw_layer *layer) {
    lw_judge *judge = &self->judge;
    judge->line = stated->line;
    if (stated->graphs.count != LW_UNSTATED) {
        check_count(judge, "graph count", stated->graphs.count, lw_layer_subgraph_count(layer));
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
            check_ports(self, (lw_ports){.graph = graph}, &expected->ports, expected->line);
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

static void check_statement(checker *self, const lw_stated_layer *stated, const lw_layer *layer) {
    lw_judge *judge = &self->judge;
    judge->line = stated->line;
    lw_judge_presence(judge, "layer", true, true);
    if (stated->place.owner != NULL) {
        check_place(judge, stated->place, lw_layer_graph(layer));
    }
    if (stated->source_op != NULL) {
        lw_judge_name(judge, "source-op", stated->source_op, lw_layer_source_op(layer));
    }
    if (!stated->has_kind || lw_judge_descriptor(judge, &stated->descriptor, stated->fields,
                                                 lw_layer_descriptor(layer))) {
        check_attributes(judge, &stated->attributes, attributes_of(layer));
    }
    check_ports(self, (lw_ports){.layer = layer}, &stated->ports, stated->line);
    check_graphs(self, stated, layer);
}

static lw_status check_layer(void *state, const lw_layer *layer, lw_error *error) {
    (void)error;
    checker *self = state;
    const lw_stated_layer *const *statements = self->specification->layers.items;
    size_t link = self->first[lw_layer_id(layer)];
    if (link != 0 || self->specification->is_complete) {
        lw_judge_subject(&self->judge, lw_layer_name(layer), layer);
    }
    if (link == 0 && self->specification->is_complete) {
        self->judge.line = self->specification->main.line;
        lw_judge_presence(&self->judge, "layer", false, true);
    }
    for (; link != 0; link = self->next[link - 1]) {
        check_statement(self, statements[link - 1], layer);
    }
    return LW_OK;
}

static lw_status begin(void *state, const lw_network *network, lw_error *error) {
    checker *self = state;
    const lw_specification *specification = self->specification;
    const lw_stated_layer *const *statements = specification->layers.items;
    self->network = network;
    self->first = calloc(lw_network_layer_count(network) + 1, sizeof *self->first);
    self->next = calloc(specification->layers.count + 1, sizeof *self->next);
    if (self->first == NULL || self->next == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_judge_subject(&self->judge, "", NULL);
    check_ports(self, (lw_ports){.graph = lw_network_graph(network)}, &specification->main.ports,
                specification->main.line);
    for (size_t i = 0; i < specification->layers.count; i++) {
        const lw_layer *layer = lw_network_find_layer(network, statements[i]->name);
        if (layer != NULL) {
            self->next[i] = self->first[lw_layer_id(layer)];
            self->first[lw_layer_id(layer)] = i + 1;
        } else {
            self->judge.line = statements[i]->line;
            lw_judge_subject(&self->judge, statements[i]->name, NULL);
            lw_judge_presence(&self->judge, "layer", true, false);
        }
    }
    return LW_OK;
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    (void)outcome;
    checker *self = state;
    free(self->first);
    free(self->next);
    return lw_judge_finish(&self->judge, error);
}

lw_status lw_check(const lw_network *network, const lw_specification *specification,
                   lw_findings *findings, lw_error *error) {
    static const lw_visitor visitor = {.begin = begin, .layer = check_layer, .end = end};
    checker self = {.specification = specification, .judge = {.findings = findings}};
    return lw_walk(network, &visitor, &self, error);
}
