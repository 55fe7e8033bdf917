/* From a specification's outermost element and its rules to statements. */
#include "reader.h"

#include <stdlib.h>

const char *const lw_rule_names[LW_RULE_COUNT] = {
    [LW_RULE_EVERY] = "every", [LW_RULE_SOME] = "some",   [LW_RULE_NONE] = "none",
    [LW_RULE_ONLY] = "only",   [LW_RULE_ORDER] = "order", [LW_RULE_TOTAL] = "total",
};

const lw_attribute_rule lw_totals[LW_TOTAL_COUNT] = {
    [LW_TOTAL_LAYERS] = {"layers", {.type = LW_VALUE_QUANTITY}, "In all graphs."},
    [LW_TOTAL_PARAMETERS] = {"parameters", {.type = LW_VALUE_QUANTITY}, "Elements of constants."},
    [LW_TOTAL_WEIGHT_BYTES] = {"weight-bytes", {.type = LW_VALUE_QUANTITY}, "Bytes of constants."},
    [LW_TOTAL_MULTIPLY_ADDS] = {"multiply-adds", {.type = LW_VALUE_QUANTITY}, "For one run."},
    [LW_TOTAL_ACTIVATION_BYTES] = {"activation-bytes", {.type = LW_VALUE_QUANTITY}, "At the peak."},
};

static lw_status take_rule(lw_spec_reader *self, void *target, const char *value) {
    lw_rule *rule = target;
    for (int i = 0; rule->type == LW_RULE_TOTAL && i < LW_TOTAL_COUNT; i++) {
        if (lw_spec_is(self, lw_totals[i].name)) {
            return lw_spec_pattern(self, value, lw_totals[i].grammar, &rule->totals[i]);
        }
    }
    return lw_spec_is(self, "title") ? lw_spec_name(self, value, &rule->title) : LW_SKIP;
}

static lw_status take_step(lw_spec_reader *self, void *target, xmlNode *element) {
    return lw_spec_is(self, "step")
               ? lw_read_selector(self, element, LW_ELEMENT_COUNTED, NULL, target)
               : LW_SKIP;
}

static bool is_stated(const lw_stated_list *list) {
    return list->items.count > 0 || list->count != NULL;
}

static lw_status require_assertion(lw_spec_reader *self, const lw_rule *rule) {
    const lw_stated_layer *stated = *(lw_stated_layer **)rule->steps.items;
    bool has_details = stated->fields.count > 0 || is_stated(&stated->attributes) ||
                       is_stated(&stated->ports.inputs) || is_stated(&stated->ports.outputs);
    bool selects = stated->name != NULL || stated->source_op != NULL || stated->module != NULL ||
                   stated->kind != NULL || stated->family != NULL;
    if (rule->type == LW_RULE_EVERY && !has_details && stated->count == NULL) {
        self->line = rule->line;
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "<every> selects layers and asserts nothing of them; <only> says that there "
                       "are no others, and <some> that there is one");
    }
    if (rule->type == LW_RULE_ONLY && !has_details && !selects) {
        self->line = rule->line;
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "<only> states nothing");
    }
    return LW_OK;
}

static lw_status read_rule(lw_spec_reader *self, xmlNode *element, lw_rule_type type) {
    lw_rule *rule = calloc(1, sizeof *rule);
    LW_TRY(lw_spec_keep(self, rule));
    LW_TRY(lw_list_push(&self->specification->rules, &rule, sizeof rule, self->error));
    rule->line = self->line;
    rule->type = type;
    if (type != LW_RULE_ORDER && type != LW_RULE_TOTAL) {
        bool is_counted = type == LW_RULE_EVERY || type == LW_RULE_SOME;
        LW_TRY(lw_read_selector(self, element,
                                is_counted ? LW_ELEMENT_COUNTED : LW_ELEMENT_UNCOUNTED, rule,
                                &rule->steps));
        return require_assertion(self, rule);
    }
    LW_TRY(lw_spec_read_attributes(self, element, take_rule, rule));
    LW_TRY(lw_spec_read_children(self, element, type == LW_RULE_ORDER ? take_step : NULL,
                                 &rule->steps));
    bool states_any = rule->steps.count > 1;
    for (int i = 0; i < LW_TOTAL_COUNT; i++) {
        states_any |= rule->totals[i] != NULL;
    }
    return states_any ? LW_OK
                      : LW_FAIL(self->error, LW_ERROR_FORMAT, "%s",
                                type == LW_RULE_ORDER ? "<order> needs two <step>s or more"
                                                      : "<total> states nothing");
}

static lw_status take_root_part(lw_spec_reader *self, void *target, xmlNode *element) {
    lw_specification *specification = target;
    for (int type = 0; type < LW_RULE_COUNT; type++) {
        if (lw_spec_is(self, lw_rule_names[type])) {
            return read_rule(self, element, (lw_rule_type)type);
        }
    }
    lw_stated_place place = {.owner = specification->is_complete ? "" : NULL};
    return lw_take_graph_part(self, &specification->main, place, element);
}

static lw_status read_flag(lw_spec_reader *self, const char *value, bool *flag) {
    const lw_pattern *pattern = NULL;
    LW_TRY(lw_spec_pattern(self, value, (lw_grammar){.type = LW_VALUE_FLAG}, &pattern));
    *flag = lw_pattern_allows(pattern, true);
    return *flag != lw_pattern_allows(pattern, false)
               ? LW_OK
               : LW_FAIL(self->error, LW_ERROR_FORMAT, "it must be either true or false");
}

static lw_status read_version(lw_spec_reader *self, const char *value) {
    int64_t version = 0;
    if (!lw_parse_int(value, &version) || version < 1) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "\"%s\" is not a version; write %d", value,
                       LW_SPECIFICATION_VERSION);
    }
    if (version > LW_SPECIFICATION_VERSION) {
        return LW_FAIL(self->error, LW_ERROR_UNSUPPORTED,
                       "version %lld needs a later Layerwalk; %s reads up to version %d",
                       (long long)version, lw_version(), LW_SPECIFICATION_VERSION);
    }
    return LW_OK;
}

static lw_status take_root(lw_spec_reader *self, void *target, const char *value) {
    lw_specification *specification = target;
    if (lw_spec_is(self, "complete")) {
        return read_flag(self, value, &specification->is_complete);
    }
    if (lw_spec_is(self, "graph-only")) {
        return read_flag(self, value, &specification->is_graph_only);
    }
    return lw_spec_is(self, "version")
               ? read_version(self, value)
               : lw_take_port_count(self, &specification->main.ports, value);
}

static lw_status read_root(lw_spec_reader *self, xmlNode *root) {
    lw_specification *specification = self->specification;
    lw_stated_graph *graph = &specification->main;
    graph->line = self->line = lw_document_line(root);
    if (!xmlStrEqual(root->name, BAD_CAST "specification") ||
        xmlHasProp(root, BAD_CAST "version") == NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "the outermost element must be <specification version=\"%d\">",
                       LW_SPECIFICATION_VERSION);
    }
    LW_TRY(lw_spec_read_attribute(self, root, "version", take_root, specification));
    LW_TRY(lw_spec_read_attributes(self, root, take_root, specification));
    LW_TRY(lw_spec_read_children(self, root, take_root_part, specification));
    if (specification->layers.count == 0 && specification->rules.count == 0 &&
        !is_stated(&graph->ports.inputs) && !is_stated(&graph->ports.outputs)) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT, "the specification asserts nothing");
    }
    return LW_OK;
}

lw_status lw_specification_read(xmlDocPtr document, const char *path,
                                lw_specification **specification, lw_error *error) {
    *specification = NULL;
    lw_spec_reader self = {.specification = calloc(1, sizeof **specification), .error = error};
    if (self.specification == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = read_root(&self, xmlDocGetRootElement(document));
    if (status == LW_OK) {
        *specification = self.specification;
    } else {
        lw_error_prefix(error, "%s:%d", path, self.line);
        lw_specification_free(self.specification);
    }
    return status;
}

lw_status lw_specification_load(const char *path, lw_specification **specification,
                                lw_error *error) {
    *specification = NULL;
    xmlDocPtr document = NULL;
    lw_status status = lw_document_load(path, &document, error);
    if (status == LW_OK) {
        status = lw_specification_read(document, path, specification, error);
    }
    xmlFreeDoc(document);
    return status;
}

static void free_ports(lw_stated_ports *ports) {
    lw_list_free(&ports->inputs.items);
    lw_list_free(&ports->outputs.items);
}

static void free_statement(lw_stated_layer *layer) {
    for (size_t i = 0; i < layer->graphs.items.count; i++) {
        free_ports(&((lw_stated_graph *)layer->graphs.items.items)[i].ports);
    }
    free_ports(&layer->ports);
    lw_list_free(&layer->fields);
    lw_list_free(&layer->attributes.items);
    lw_list_free(&layer->graphs.items);
    lw_list_free(&layer->conditions);
    lw_list_free(&layer->exceptions);
}

void lw_specification_free(lw_specification *specification) {
    if (specification == NULL) {
        return;
    }
    for (size_t i = 0; i < specification->statements.count; i++) {
        free_statement(((lw_stated_layer **)specification->statements.items)[i]);
    }
    for (size_t i = 0; i < specification->rules.count; i++) {
        lw_list_free(&((lw_rule **)specification->rules.items)[i]->steps);
    }
    for (size_t i = 0; i < specification->blocks.count; i++) {
        free(((void **)specification->blocks.items)[i]);
    }
    free_ports(&specification->main.ports);
    lw_list_free(&specification->layers);
    lw_list_free(&specification->rules);
    lw_list_free(&specification->statements);
    lw_list_free(&specification->blocks);
    free(specification);
}
