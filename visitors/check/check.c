/* The visitor that holds a network against a specification. */
#include "checker.h"

#include <stdlib.h>

typedef struct visit {
    lw_checker checker;
    const lw_specification *specification;
    /* Chains of the statements about each layer. Both hold an index plus one, and 0 ends one. */
    size_t *first; /* By layer id. */
    size_t *next;  /* By statement. */
} visit;

static lw_status check_layer(void *state, const lw_layer *layer, lw_error *error) {
    (void)error;
    visit *self = state;
    lw_judge *judge = &self->checker.judge;
    const lw_stated_layer *const *statements = self->specification->layers.items;
    size_t link = self->first[lw_layer_id(layer)];
    if (link != 0 || self->specification->is_complete) {
        lw_judge_subject(judge, lw_layer_name(layer), layer);
    }
    if (link == 0 && self->specification->is_complete) {
        judge->line = self->specification->main.line;
        lw_judge_presence(judge, "layer", false, true);
    }
    for (; link != 0; link = self->next[link - 1]) {
        lw_check_statement(&self->checker, statements[link - 1], layer);
    }
    return LW_OK;
}

static lw_status begin(void *state, const lw_network *network, lw_error *error) {
    visit *self = state;
    lw_judge *judge = &self->checker.judge;
    const lw_specification *specification = self->specification;
    const lw_stated_layer *const *statements = specification->layers.items;
    self->checker.network = network;
    self->first = calloc(lw_network_layer_count(network) + 1, sizeof *self->first);
    self->next = calloc(specification->layers.count + 1, sizeof *self->next);
    if (self->first == NULL || self->next == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < specification->rules.count; i++) {
        LW_TRY(lw_check_rule(&self->checker, ((lw_rule **)specification->rules.items)[i], error));
    }
    lw_judge_subject(judge, "", NULL);
    lw_check_ports(&self->checker, (lw_ports){.graph = lw_network_graph(network)},
                   &specification->main.ports, specification->main.line, false);
    for (size_t i = 0; i < specification->layers.count; i++) {
        const lw_layer *layer = lw_network_find_layer(network, statements[i]->name);
        if (layer != NULL) {
            self->next[i] = self->first[lw_layer_id(layer)];
            self->first[lw_layer_id(layer)] = i + 1;
        } else {
            judge->line = statements[i]->line;
            /* Nobody typed a snapshot's names. */
            lw_judge_layer(judge, statements[i]->name, NULL,
                           specification->is_complete ? NULL : network);
        }
    }
    return LW_OK;
}

static lw_status end(void *state, lw_status outcome, lw_error *error) {
    (void)outcome;
    visit *self = state;
    free(self->first);
    free(self->next);
    return lw_judge_finish(&self->checker.judge, error);
}

lw_status lw_check(const lw_network *network, const lw_specification *specification,
                   lw_findings *findings, lw_error *error) {
    static const lw_visitor visitor = {.begin = begin, .layer = check_layer, .end = end};
    visit self = {.specification = specification, .checker.judge.findings = findings};
    return lw_walk(network, &visitor, &self, error);
}

lw_status lw_specification_admits(const lw_specification *specification, const lw_network *network,
                                  bool *admits, lw_error *error) {
    lw_findings findings = {0};
    lw_checker checker = {.network = network, .judge.findings = &findings, .ignores_counts = true};
    size_t applied = 0;
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < specification->rules.count; i++) {
        const lw_rule *rule = ((lw_rule **)specification->rules.items)[i];
        if (rule->type == LW_RULE_EVERY || rule->type == LW_RULE_NONE ||
            rule->type == LW_RULE_ONLY) {
            status = lw_check_rule(&checker, rule, error);
            applied++;
        }
    }
    lw_status finished = lw_judge_finish(&checker.judge, error);
    *admits = lw_findings_count(&findings) == 0;
    lw_findings_free(&findings);
    LW_TRY(status);
    return applied > 0 ? finished
                       : LW_FAIL(error, LW_ERROR_INVALID,
                                 "the specification has no <every>, <none> or <only> rule, so it "
                                 "does not say what a target supports");
}

bool lw_specification_holds(const lw_network *network, const char *path, lw_text *report) {
    lw_specification *specification = NULL;
    lw_findings findings = {0};
    lw_error error;
    lw_status status = network != NULL ? lw_specification_load(path, &specification, &error)
                                       : LW_FAIL(&error, LW_ERROR_INVALID, "the network is NULL");
    if (status == LW_OK) {
        status = lw_check(network, specification, &findings, &error);
    }
    lw_specification_free(specification);
    return lw_findings_conclude(&findings, status, &error, report);
}
