/* Reading what is said of a layer: <layer>, the selectors of rules, and all that they hold. */
#include "reader.h"

#include <stdlib.h>

const lw_attribute_rule lw_tensor_aspects[LW_ASPECT_COUNT] = {
    [LW_ASPECT_DTYPE] = {"dtype", {.type = LW_VALUE_DTYPE}, "The type of its elements."},
    [LW_ASPECT_STORED_AS] = {"stored-as",
                             {.type = LW_VALUE_DTYPE},
                             "Its type before the layers that cast or dequantise it."},
    [LW_ASPECT_SHAPE] = {"shape",
                         {LW_VALUE_DIMENSION, true, NULL, "unknown"},
                         "Sizes, names, ranges, ? or *."},
    [LW_ASPECT_RANK] = {"rank", {.type = LW_VALUE_INTEGER}, "The number of its axes."},
    [LW_ASPECT_BYTES] = {"bytes", {.type = LW_VALUE_QUANTITY}, "What its elements take up."},
    [LW_ASPECT_CONSTANT] = {"constant", {.type = LW_VALUE_FLAG}, "Whether it is a weight."},
    [LW_ASPECT_QUANTISED] = {"quantised", {.type = LW_VALUE_FLAG}, "Whether it has scales."},
    [LW_ASPECT_SCALES] = {"scales", {.type = LW_VALUE_REAL, .is_list = true}, "Its scales."},
    [LW_ASPECT_ZERO_POINTS] = {"zero-points",
                               {.type = LW_VALUE_INTEGER, .is_list = true},
                               "Its zero points."},
    [LW_ASPECT_AXIS] = {"axis", {.type = LW_VALUE_INTEGER}, "The axis along which scales vary."},
    [LW_ASPECT_VALUES] = {"values",
                          {.type = LW_VALUE_NUMBER, .is_list = true},
                          "A constant's elements, as they are stored."},
    [LW_ASPECT_FROM_KIND] = {"from-kind", {.type = LW_VALUE_KIND}, "The kind that gives it."},
    [LW_ASPECT_TO_KIND] = {"to-kind", {.type = LW_VALUE_KIND}, "The kind of one of its users."},
    [LW_ASPECT_FROM] = {.name = "from", .summary = "A glob for the layer that gives it."},
    [LW_ASPECT_TO] = {.name = "to", .summary = "A glob for one of its users."},
    [LW_ASPECT_HASH] = {.name = "hash", .summary = "Of a constant's bytes."},
    [LW_ASPECT_QUANTISATION_HASH] = {.name = "quantisation-hash",
                                     .summary = "Of its scales and zero points."},
};

static const lw_grammar whole_number = {.type = LW_VALUE_INTEGER};

typedef struct tensor_element {
    lw_stated_tensor stated;
    lw_stated_aspect aspects[LW_ASPECT_COUNT];
    bool has_index;
    bool may_have_role;
} tensor_element;

static lw_status read_index(lw_spec_reader *self, const char *value, int64_t *index) {
    const char *word = NULL;
    LW_TRY(lw_spec_name(self, value, &word));
    if (strcmp(word, "all") == 0 || strcmp(word, "any") == 0) {
        *index = strcmp(word, "all") == 0 ? LW_PORT_ALL : LW_PORT_ANY;
    } else if (!lw_parse_int(word, index) || *index < 0 || *index > INT32_MAX) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "\"%s\" is not a number from 0, all or any",
                       word);
    }
    return LW_OK;
}

static lw_status take_tensor(lw_spec_reader *self, void *target, const char *value) {
    tensor_element *tensor = target;
    if (lw_spec_is(self, "name")) {
        return lw_spec_name(self, value, &tensor->stated.name);
    }
    for (int i = 0; i < LW_ASPECT_COUNT; i++) {
        if (lw_spec_is(self, lw_tensor_aspects[i].name)) {
            return i >= LW_FIRST_TEXT_ASPECT
                       ? lw_spec_name(self, value, &tensor->aspects[i].text)
                       : lw_spec_pattern(self, value, lw_tensor_aspects[i].grammar,
                                         &tensor->aspects[i].pattern);
        }
    }
    if (tensor->may_have_role && lw_spec_is(self, "role")) {
        return lw_spec_name(self, value, &tensor->stated.role);
    }
    if (!lw_spec_is(self, "index")) {
        return LW_SKIP;
    }
    tensor->has_index = true;
    return read_index(self, value, &tensor->stated.index);
}

static lw_status chain_aspects(lw_spec_reader *self, tensor_element *tensor) {
    for (int i = LW_ASPECT_COUNT - 1; i >= 0; i--) {
        if (tensor->aspects[i].pattern != NULL || tensor->aspects[i].text != NULL) {
            lw_stated_aspect *aspect = malloc(sizeof *aspect);
            LW_TRY(lw_spec_keep(self, aspect));
            *aspect = tensor->aspects[i];
            aspect->aspect = (lw_tensor_aspect)i;
            aspect->next = tensor->stated.aspects;
            tensor->stated.aspects = aspect;
        }
    }
    return LW_OK;
}

static bool may_be(const lw_stated_layer *layer, lw_kind kind) {
    return lw_pattern_allows(layer->kind, kind) &&
           lw_pattern_allows(layer->family, lw_kind_describe(kind)->family);
}

/* A misspelt role would make a <none> hold. */
static lw_status verify_role(lw_spec_reader *self, const lw_stated_layer *layer, const char *role) {
    lw_nearest_name nearest = {.given = role};
    char best[64] = "";
    for (int kind = 0; kind < LW_KIND_COUNT; kind++) {
        const lw_kind_info *info = lw_kind_describe((lw_kind)kind);
        if (may_be(layer, (lw_kind)kind) && lw_kind_find_field((lw_kind)kind, role) != NULL) {
            return LW_OK;
        }
        for (const char *next = may_be(layer, (lw_kind)kind) ? info->inputs : ""; *next != '\0';
             next += strspn(next, "?. ")) {
            char name[sizeof best];
            size_t length = strcspn(next, "?. ");
            snprintf(name, sizeof name, "%.*s", (int)length, next);
            next += length;
            if (strcmp(name, role) == 0) {
                return LW_OK;
            }
            lw_offer_name(&nearest, name);
            nearest.name = nearest.name == name ? memcpy(best, name, sizeof best) : best;
        }
    }
    return LW_FAIL(self->error, LW_ERROR_FORMAT,
                   "role: there is no input \"%s\"; did you mean \"%s\"?", role, best);
}

/* `layer` is NULL for the ports of a graph. */
static lw_status take_port(lw_spec_reader *self, xmlNode *element, lw_stated_ports *ports,
                           const lw_stated_layer *layer) {
    bool is_input = lw_spec_is(self, "input");
    if (!is_input && !lw_spec_is(self, "output")) {
        return LW_SKIP;
    }
    lw_stated_list *list = is_input ? &ports->inputs : &ports->outputs;
    tensor_element tensor = {.stated.line = self->line, .may_have_role = is_input && layer != NULL};
    lw_stated_tensor *stated = &tensor.stated;
    LW_TRY(lw_spec_read_attributes(self, element, take_tensor, &tensor));
    LW_TRY(lw_spec_read_children(self, element, NULL, NULL));
    LW_TRY(chain_aspects(self, &tensor));
    bool is_complete = self->specification->is_complete && (layer == NULL || !layer->is_in_rule);
    const lw_stated_tensor *earlier = list->items.items;
    size_t count = list->items.count;
    if (stated->role != NULL && layer != NULL) {
        if (tensor.has_index) {
            return LW_FAIL(self->error, LW_ERROR_FORMAT, "give a role or an index, not both");
        }
        LW_TRY(verify_role(self, layer, stated->role));
        stated->index = LW_PORT_BY_ROLE;
    } else if (!tensor.has_index && layer == NULL && !is_complete && stated->name != NULL) {
        stated->index = LW_PORT_BY_NAME;
    } else if (!tensor.has_index) {
        bool follows = count > 0 && earlier[count - 1].index >= 0;
        stated->index = follows ? earlier[count - 1].index + 1 : (int64_t)count;
        list->is_whole |= is_complete;
    }
    return lw_list_push(&list->items, stated, sizeof *stated, self->error);
}

lw_status lw_take_port_count(lw_spec_reader *self, void *target, const char *value) {
    lw_stated_ports *ports = target;
    if (lw_spec_is(self, "input-count")) {
        return lw_spec_pattern(self, value, whole_number, &ports->inputs.count);
    }
    return lw_spec_is(self, "output-count")
               ? lw_spec_pattern(self, value, whole_number, &ports->outputs.count)
               : LW_SKIP;
}

static lw_status take_pair(lw_spec_reader *self, void *target, const char *value) {
    lw_attribute *attribute = target;
    if (lw_spec_is(self, "name")) {
        return lw_spec_name(self, value, &attribute->name);
    }
    return lw_spec_is(self, "value") ? lw_spec_name(self, value, &attribute->value) : LW_SKIP;
}

static lw_status read_pair(lw_spec_reader *self, xmlNode *element, lw_list *list) {
    lw_stated_attribute stated = {.line = self->line};
    LW_TRY(lw_spec_read_attributes(self, element, take_pair, &stated.attribute));
    LW_TRY(lw_spec_read_children(self, element, NULL, NULL));
    if (stated.attribute.name == NULL || stated.attribute.value == NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "<attribute> needs a name and a value");
    }
    return lw_list_push(list, &stated, sizeof stated, self->error);
}

static lw_status read_field(lw_spec_reader *self, lw_stated_layer *layer, lw_stated_field stated,
                            const char *value) {
    if (stated.field->type == LW_FIELD_ATTRIBUTES) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "state each as <attribute name=\"\" value=\"\"/>");
    }
    LW_TRY(stated.field->type == LW_FIELD_TEXT
               ? lw_spec_name(self, value, &stated.text)
               : lw_spec_pattern(self, value, lw_field_grammar(stated.field), &stated.pattern));
    return lw_list_push(&layer->fields, &stated, sizeof stated, self->error);
}

/* Kinds give one name to fields of different types, so the value must suit only one of them. Text
 * suits anything, and so counts only where no other type is in question. */
static lw_status take_field(lw_spec_reader *self, lw_stated_layer *layer, const char *value) {
    const lw_pattern *kinds = layer->kind;
    bool is_one = kinds != NULL && kinds->count == 1 && kinds->terms[0].form == LW_TERM_INTEGER;
    int first = is_one ? (int)kinds->terms[0].integer : 0;
    lw_status outcomes[2] = {LW_SKIP, LW_SKIP};
    for (int kind = first; kind < (is_one ? first + 1 : LW_KIND_COUNT); kind++) {
        const lw_kind_info *info = lw_kind_describe((lw_kind)kind);
        for (size_t i = 0; (is_one || may_be(layer, (lw_kind)kind)) && i < info->field_count; i++) {
            if (!lw_spec_is(self, info->fields[i].name)) {
                continue;
            }
            lw_stated_field stated = {.kind = (lw_kind)kind, .field = &info->fields[i]};
            lw_status status = read_field(self, layer, stated, value);
            lw_status *outcome = &outcomes[info->fields[i].type == LW_FIELD_TEXT];
            if (status == LW_ERROR_MEMORY) {
                return status;
            }
            *outcome = *outcome == LW_OK ? LW_OK : status;
        }
    }
    return outcomes[0] != LW_SKIP ? outcomes[0] : outcomes[1];
}

typedef struct layer_element {
    lw_stated_layer *layer;
    lw_layer_element type;
    lw_rule *rule;
} layer_element;

static lw_status take_layer(lw_spec_reader *self, void *target, const char *value) {
    const layer_element *element = target;
    lw_stated_layer *layer = element->layer;
    if (lw_spec_is(self, "name")) {
        return lw_spec_name(self, value, &layer->name);
    }
    if (lw_spec_is(self, "module")) {
        return lw_spec_name(self, value, &layer->module);
    }
    if (lw_spec_is(self, "source-op")) {
        return lw_spec_name(self, value, &layer->source_op);
    }
    if (lw_spec_is(self, "kind")) {
        lw_grammar grammar = {.type = LW_VALUE_KIND};
        return layer->kind != NULL ? LW_OK : lw_spec_pattern(self, value, grammar, &layer->kind);
    }
    if (lw_spec_is(self, "family")) {
        return lw_spec_pattern(self, value, (lw_grammar){.type = LW_VALUE_FAMILY}, &layer->family);
    }
    if (lw_spec_is(self, "attribute-count")) {
        return lw_spec_pattern(self, value, whole_number, &layer->attributes.count);
    }
    if (element->type == LW_ELEMENT_COUNTED && lw_spec_is(self, "count")) {
        return lw_spec_pattern(self, value, whole_number, &layer->count);
    }
    if (element->rule != NULL && lw_spec_is(self, "title")) {
        return lw_spec_name(self, value, &element->rule->title);
    }
    lw_status status = lw_take_port_count(self, &layer->ports, value);
    return status != LW_SKIP ? status : take_field(self, layer, value);
}

static lw_status take_graph(lw_spec_reader *self, void *target, const char *value) {
    lw_stated_graph *graph = target;
    return lw_spec_is(self, "role") ? lw_spec_name(self, value, &graph->role)
                                    : lw_take_port_count(self, &graph->ports, value);
}

static lw_status take_graph_part(lw_spec_reader *self, void *target, xmlNode *element) {
    const lw_stated_layer *owner = target;
    size_t last = owner->graphs.items.count - 1;
    return lw_take_graph_part(self, (lw_stated_graph *)owner->graphs.items.items + last,
                              (lw_stated_place){owner->name, last}, element);
}

static lw_status read_graph(lw_spec_reader *self, xmlNode *element, lw_stated_layer *owner) {
    if (++self->depth > LW_MAX_NESTING) {
        return LW_FAIL(self->error, LW_ERROR_LIMIT, "graphs nest more than %d deep",
                       LW_MAX_NESTING);
    }
    lw_stated_graph graph = {.line = self->line};
    LW_TRY(lw_spec_read_attributes(self, element, take_graph, &graph));
    LW_TRY(lw_list_push(&owner->graphs.items, &graph, sizeof graph, self->error));
    LW_TRY(lw_spec_read_children(self, element, take_graph_part, owner));
    self->depth--;
    return LW_OK;
}

static lw_status read_statement(lw_spec_reader *self, xmlNode *node, layer_element element,
                                lw_list *list);

static lw_status take_layer_part(lw_spec_reader *self, void *target, xmlNode *node) {
    const layer_element *element = target;
    lw_stated_layer *layer = element->layer;
    bool is_complete = self->specification->is_complete && !layer->is_in_rule;
    bool has_clauses = layer->is_in_rule && element->type != LW_ELEMENT_CLAUSE;
    if (lw_spec_is(self, "attribute")) {
        layer->attributes.is_whole = is_complete;
        return read_pair(self, node, &layer->attributes.items);
    }
    if (!layer->is_in_rule && lw_spec_is(self, "graph")) {
        layer->graphs.is_whole = is_complete;
        return read_graph(self, node, layer);
    }
    if (has_clauses && (lw_spec_is(self, "where") || lw_spec_is(self, "except"))) {
        lw_list *list = lw_spec_is(self, "where") ? &layer->conditions : &layer->exceptions;
        return read_statement(self, node, (layer_element){layer, LW_ELEMENT_CLAUSE, NULL}, list);
    }
    return take_port(self, node, &layer->ports, layer);
}

/* For a clause, `element.layer` is its selector, whose kinds it takes unless it has its own. */
static lw_status read_statement(lw_spec_reader *self, xmlNode *node, layer_element element,
                                lw_list *list) {
    const lw_stated_layer *selector = element.layer;
    lw_stated_layer *layer = element.layer = calloc(1, sizeof *layer);
    LW_TRY(lw_spec_keep(self, layer));
    LW_TRY(lw_list_push(&self->specification->statements, &layer, sizeof layer, self->error));
    LW_TRY(lw_list_push(list, &layer, sizeof layer, self->error));
    layer->line = self->line;
    layer->is_in_rule = element.type != LW_ELEMENT_LAYER;
    layer->asserts_kind = element.rule != NULL && element.rule->type == LW_RULE_ONLY;
    if (selector != NULL && node->properties == NULL && xmlFirstElementChild(node) == NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "<%s> states nothing", node->name);
    }
    /* These two tell which fields there are. */
    LW_TRY(lw_spec_read_attribute(self, node, "kind", take_layer, &element));
    LW_TRY(lw_spec_read_attribute(self, node, "family", take_layer, &element));
    /* The clauses of an <only> are about layers of other kinds than those that it allows. */
    if (selector != NULL && !selector->asserts_kind) {
        layer->kind = layer->kind != NULL ? layer->kind : selector->kind;
        layer->family = layer->family != NULL ? layer->family : selector->family;
    }
    LW_TRY(lw_spec_read_attributes(self, node, take_layer, &element));
    if (!layer->is_in_rule && (layer->name == NULL || layer->name[0] == '\0')) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "<layer> needs a name; <every>, <some> and <none> select by other means");
    }
    return lw_spec_read_children(self, node, take_layer_part, &element);
}

lw_status lw_read_selector(lw_spec_reader *self, xmlNode *element, lw_layer_element type,
                           lw_rule *rule, lw_list *list) {
    return read_statement(self, element, (layer_element){NULL, type, rule}, list);
}

lw_status lw_take_graph_part(lw_spec_reader *self, lw_stated_graph *graph, lw_stated_place place,
                             xmlNode *element) {
    if (!lw_spec_is(self, "layer")) {
        return take_port(self, element, &graph->ports, NULL);
    }
    lw_list *layers = &self->specification->layers;
    size_t index = layers->count;
    LW_TRY(read_statement(self, element, (layer_element){.type = LW_ELEMENT_LAYER}, layers));
    ((lw_stated_layer **)layers->items)[index]->place = place;
    return LW_OK;
}
