/* Holding a network against a rule: <every>, <some>, <none>, <only>, <order> or <total>. */
#include <layerwalk/cost.h>

#include "checker.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_named(const lw_stated_layer *stated, const lw_layer *layer) {
    lw_kind kind = lw_layer_kind(layer);
    return lw_pattern_allows(stated->kind, kind) &&
           lw_pattern_allows(stated->family, lw_kind_describe(kind)->family) &&
           (stated->name == NULL || lw_glob_matches(stated->name, lw_layer_name(layer))) &&
           (stated->module == NULL ||
            lw_glob_matches(stated->module, lw_layer_origin(layer)->module)) &&
           (stated->source_op == NULL ||
            lw_glob_matches(stated->source_op, lw_layer_source_op(layer)));
}

static lw_answer fits(lw_checker *self, const lw_stated_layer *stated, const lw_layer *layer) {
    if (!is_named(stated, layer)) {
        return LW_ANSWER_NO;
    }
    lw_question question = lw_ask(&self->judge);
    lw_check_details(self, stated, layer);
    return lw_hear(&self->judge, question);
}

static lw_answer weaker(lw_answer a, lw_answer b) {
    return a < b ? a : b;
}

static lw_answer passes_clauses(lw_checker *self, const lw_stated_layer *stated,
                                const lw_layer *layer) {
    const lw_stated_layer *const *conditions = stated->conditions.items;
    const lw_stated_layer *const *exceptions = stated->exceptions.items;
    lw_answer answer = LW_ANSWER_YES;
    for (size_t i = 0; answer != LW_ANSWER_NO && i < stated->conditions.count; i++) {
        answer = weaker(answer, fits(self, conditions[i], layer));
    }
    for (size_t i = 0; answer != LW_ANSWER_NO && i < stated->exceptions.count; i++) {
        answer = weaker(answer, (lw_answer)(LW_ANSWER_YES - fits(self, exceptions[i], layer)));
    }
    return answer;
}

/* By the selector's name, operator, kind and family, and by its clauses. */
static lw_answer is_selected(lw_checker *self, const lw_stated_layer *stated,
                             const lw_layer *layer) {
    return is_named(stated, layer) ? passes_clauses(self, stated, layer) : LW_ANSWER_NO;
}

/* By all that the selector says. */
static lw_answer is_matched(lw_checker *self, const lw_stated_layer *stated,
                            const lw_layer *layer) {
    lw_answer selected = is_selected(self, stated, layer);
    return selected == LW_ANSWER_NO ? selected : weaker(selected, fits(self, stated, layer));
}

/* The verdict must be the same however the layers in doubt turn out. */
static void check_count(lw_checker *self, const lw_stated_layer *stated, const size_t tally[3]) {
    if (self->ignores_counts) {
        return;
    }
    lw_judge *judge = &self->judge;
    size_t fewest = tally[LW_ANSWER_YES];
    size_t most = fewest + tally[LW_ANSWER_UNKNOWN];
    bool holds = stated->count != NULL || fewest > 0;
    for (size_t count = fewest; count <= most; count++) {
        holds = holds && lw_pattern_allows(stated->count, (int64_t)count);
    }
    lw_judge_about(judge, NULL);
    judge->line = stated->line;
    lw_text_append(&judge->field, "the count of matching layers");
    lw_text_format(&judge->actual, "%zu", fewest);
    if (most > fewest) {
        lw_text_format(&judge->actual, " (and %zu more that only a run can decide)", most - fewest);
    }
    if (stated->count != NULL) {
        lw_text_pattern(&judge->expected, stated->count, "");
    } else {
        lw_text_append(&judge->expected, "1 or more");
    }
    lw_judge_verdict(judge, holds);
}

static void check_every(lw_checker *self, const lw_stated_layer *stated) {
    size_t tally[3] = {0};
    for (size_t id = 0; id < lw_network_layer_count(self->network); id++) {
        const lw_layer *layer = lw_network_layer(self->network, id);
        lw_answer selected = is_selected(self, stated, layer);
        tally[selected]++;
        if (selected == LW_ANSWER_NO) {
            continue;
        }
        lw_judge_about(&self->judge, layer);
        lw_check_details(self, stated, layer);
    }
    check_count(self, stated, tally);
}

/* Sets `answers`, by layer id, if it is not NULL. */
static void check_some(lw_checker *self, const lw_stated_layer *stated, lw_answer *answers) {
    size_t tally[3] = {0};
    for (size_t id = 0; id < lw_network_layer_count(self->network); id++) {
        lw_answer answer = is_matched(self, stated, lw_network_layer(self->network, id));
        tally[answer]++;
        if (answers != NULL) {
            answers[id] = answer;
        }
    }
    check_count(self, stated, tally);
}

static void check_none(lw_checker *self, const lw_stated_layer *stated) {
    lw_judge *judge = &self->judge;
    size_t misses = judge->misses;
    for (size_t id = 0; id < lw_network_layer_count(self->network); id++) {
        const lw_layer *layer = lw_network_layer(self->network, id);
        judge->advice = NULL;
        lw_answer answer = is_matched(self, stated, layer);
        if (answer == LW_ANSWER_NO) {
            continue;
        }
        char doubt[128] = "not ruled out before a run";
        if (judge->advice != NULL) {
            snprintf(doubt, sizeof doubt, "not ruled out (%s)", judge->advice);
        }
        lw_judge_about(judge, layer);
        judge->line = stated->line;
        lw_judge_word(judge, "such a layer", "absent", answer == LW_ANSWER_YES ? "present" : doubt);
    }
    if (judge->misses == misses) {
        lw_judge_verdict(judge, true);
    }
}

static void check_glob(lw_judge *judge, const char *field, const char *glob, const char *name) {
    if (glob != NULL) {
        lw_judge_name(judge, field, lw_glob_matches(glob, name) ? name : glob, name);
    }
}

/* The steps into which Layerwalk spells an operator out are no operators of the file. */
static void check_only(lw_checker *self, const lw_stated_layer *stated) {
    lw_judge *judge = &self->judge;
    size_t tally[3] = {0};
    for (size_t id = 0; id < lw_network_layer_count(self->network); id++) {
        const lw_layer *layer = lw_network_layer(self->network, id);
        bool is_step =
            lw_layer_source_op(layer)[0] == '\0' && lw_network_format(self->network)[0] != '\0';
        lw_answer selected = is_step ? LW_ANSWER_NO : passes_clauses(self, stated, layer);
        tally[selected]++;
        if (selected == LW_ANSWER_NO) {
            continue;
        }
        lw_judge_about(judge, layer);
        judge->line = stated->line;
        check_glob(judge, "name", stated->name, lw_layer_name(layer));
        check_glob(judge, "module", stated->module, lw_layer_origin(layer)->module);
        check_glob(judge, "source-op", stated->source_op, lw_layer_source_op(layer));
        if (lw_check_kind(judge, stated, layer)) {
            lw_check_details(self, stated, layer);
        }
    }
    check_count(self, stated, tally);
}

/* Each array is by layer id. */
typedef struct flow {
    const lw_answer *earlier; /* Whether it matches the step before. */
    bool *follows;            /* Whether one that does leads to it. */
    bool *leads;              /* Whether one that does leads to its results. */
} flow;

static bool carries(const flow *self, const lw_tensor *tensor) {
    const lw_layer *producer = tensor != NULL ? lw_tensor_producer(tensor) : NULL;
    return producer != NULL && self->leads[lw_layer_id(producer)];
}

/* Whether anything in the graph leads on. All of a sub-graph follows what its owner is given. */
static bool trace_flow(const flow *self, const lw_graph *graph, bool inherited) {
    for (size_t i = 0; i < lw_graph_layer_count(graph); i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        size_t id = lw_layer_id(layer);
        bool follows = inherited;
        for (size_t j = 0; j < lw_layer_input_count(layer); j++) {
            follows |= carries(self, lw_layer_input(layer, j));
        }
        bool given = follows || self->earlier[id] == LW_ANSWER_YES;
        for (size_t j = 0; j < lw_layer_capture_count(layer); j++) {
            follows |= carries(self, lw_layer_capture(layer, j));
        }
        self->follows[id] = follows;
        self->leads[id] = follows || given;
        for (size_t j = 0; j < lw_layer_subgraph_count(layer); j++) {
            self->leads[id] |= trace_flow(self, lw_layer_subgraph(layer, j), given);
        }
    }
    bool leads = false;
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        leads |= carries(self, lw_graph_output(graph, i));
    }
    return leads;
}

static void check_step(lw_checker *self, const flow *before, const lw_answer *answers,
                       const lw_stated_layer *const steps[2]) {
    lw_judge *judge = &self->judge;
    trace_flow(before, lw_network_graph(self->network), false);
    for (size_t id = 0; id < lw_network_layer_count(self->network); id++) {
        if (answers[id] != LW_ANSWER_NO && !before->follows[id]) {
            const lw_layer *layer = lw_network_layer(self->network, id);
            lw_judge_about(judge, layer);
            judge->line = steps[1]->line;
            lw_text_format(&judge->field, "a path from the step on line %d", steps[0]->line);
            lw_judge_presence(judge, "", true, false);
        }
    }
}

static lw_status check_order(lw_checker *self, const lw_rule *rule, lw_error *error) {
    const lw_stated_layer *const *steps = rule->steps.items;
    size_t count = lw_network_layer_count(self->network) + 1;
    lw_answer *answers = calloc(2 * count, sizeof *answers);
    bool *flags = calloc(2 * count, sizeof *flags);
    bool allocated = answers != NULL && flags != NULL;
    for (size_t i = 0; allocated && i < rule->steps.count; i++) {
        lw_answer *current = answers + i % 2 * count;
        check_some(self, steps[i], current);
        if (i > 0) {
            flow before = {answers + (i - 1) % 2 * count, flags, flags + count};
            check_step(self, &before, current, &steps[i - 1]);
        }
    }
    free(answers);
    free(flags);
    return allocated ? LW_OK : LW_NO_MEMORY(error);
}

static lw_status check_total(lw_checker *self, const lw_rule *rule, lw_error *error) {
    lw_network_cost cost;
    LW_TRY(lw_network_get_cost(self->network, &cost, error));
    const double totals[LW_TOTAL_COUNT] = {
        [LW_TOTAL_LAYERS] = (double)cost.total.layers,
        [LW_TOTAL_PARAMETERS] = cost.total.parameters,
        [LW_TOTAL_WEIGHT_BYTES] = cost.total.parameter_bytes,
        [LW_TOTAL_MULTIPLY_ADDS] = cost.total.multiply_adds,
        [LW_TOTAL_ACTIVATION_BYTES] = cost.peak_activation_bytes,
    };
    for (int i = 0; i < LW_TOTAL_COUNT; i++) {
        if (rule->totals[i] == NULL) {
            continue;
        }
        /* As a whole number, so that no rounding to float32 lets it past a limit. */
        int64_t total = totals[i] < 0x1p62 ? (int64_t)ceil(totals[i]) : INT64_MAX;
        lw_values values = lw_values_of_ints(&total, 1);
        values.is_unknown = isnan(totals[i]);
        lw_text_append(&self->judge.actual,
                       values.is_unknown ? "unknown while some shapes are open" : "");
        lw_judge_values(&self->judge, lw_totals[i].name, rule->totals[i], &values);
    }
    return LW_OK;
}

static lw_status apply(lw_checker *self, const lw_rule *rule, lw_error *error) {
    const lw_stated_layer *const *steps = rule->steps.items;
    switch (rule->type) {
    case LW_RULE_EVERY:
        check_every(self, steps[0]);
        return LW_OK;
    case LW_RULE_SOME:
        check_some(self, steps[0], NULL);
        return LW_OK;
    case LW_RULE_NONE:
        check_none(self, steps[0]);
        return LW_OK;
    case LW_RULE_ONLY:
        check_only(self, steps[0]);
        return LW_OK;
    case LW_RULE_ORDER:
        return check_order(self, rule, error);
    default:
        return check_total(self, rule, error);
    }
}

lw_status lw_check_rule(lw_checker *self, const lw_rule *rule, lw_error *error) {
    lw_text title = {0};
    if (rule->title != NULL) {
        lw_text_append(&title, rule->title);
    } else {
        lw_text_format(&title, "<%s> on line %d", lw_rule_names[rule->type], rule->line);
    }
    lw_judge_subject(&self->judge, lw_text_string(&title), NULL);
    self->judge.is_in_rule = true;
    self->judge.has_title = rule->title != NULL;
    self->judge.failed |= title.failed;
    self->judge.line = rule->line;
    lw_text_free(&title);
    return apply(self, rule, error);
}
