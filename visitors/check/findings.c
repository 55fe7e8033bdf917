/* Comparing what is expected with what is there, and keeping the mismatches. */
#include "findings.h"

#include <layerwalk/nearest.h>
#include <layerwalk/wording.h>

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_VALUE = 160,
    MOST_SUGGESTIONS = 10, /* Each one reads the names of all layers. */
};

size_t lw_findings_count(const lw_findings *findings) {
    return findings->mismatches.count;
}

const lw_mismatch *lw_findings_mismatch(const lw_findings *findings, size_t index) {
    const lw_mismatch *mismatches = findings->mismatches.items;
    return index < findings->mismatches.count ? &mismatches[index] : NULL;
}

static void free_mismatch(const lw_mismatch *mismatch) {
    free((char *)mismatch->layer);
    free((char *)mismatch->field);
    free((char *)mismatch->expected);
    free((char *)mismatch->actual);
    free((char *)mismatch->meant);
}

void lw_findings_free(lw_findings *findings) {
    for (size_t i = 0; i < findings->mismatches.count; i++) {
        free_mismatch(lw_findings_mismatch(findings, i));
    }
    for (size_t i = 0; i < findings->subjects.count; i++) {
        free(((lw_subject *)findings->subjects.items)[i].name);
    }
    lw_list_free(&findings->mismatches);
    lw_list_free(&findings->subjects);
    findings->compared = 0;
}

void lw_text_mismatch(lw_text *text, const lw_mismatch *mismatch) {
    lw_text_append(text, mismatch->layer[0] != '\0' ? mismatch->layer : "network");
    if (mismatch->kind[0] != '\0') {
        lw_text_format(text, " (%s)", mismatch->kind);
    }
    lw_text_format(text, ": %s is ", mismatch->field);
    lw_text_excerpt(text, mismatch->actual, mismatch->expected, LONGEST_VALUE);
    lw_text_append(text, ", expected ");
    lw_text_excerpt(text, mismatch->expected, mismatch->actual, LONGEST_VALUE);
    if (mismatch->rule[0] != '\0') {
        lw_text_format(text, " (%s)", mismatch->rule);
    }
    if (mismatch->meant != NULL) {
        lw_text_format(text, "; did you mean \"%s\"?", mismatch->meant);
    }
}

void lw_text_findings(lw_text *text, const lw_findings *findings) {
    for (size_t i = 0; i < lw_findings_count(findings); i++) {
        const lw_mismatch *mismatch = lw_findings_mismatch(findings, i);
        lw_text_append(text, i > 0 ? "\n" : "");
        if (mismatch->line > 0) {
            lw_text_format(text, "line %d: ", mismatch->line);
        }
        lw_text_mismatch(text, mismatch);
    }
}

bool lw_findings_conclude(lw_findings *findings, lw_status status, const lw_error *error,
                          lw_text *report) {
    bool holds = status == LW_OK && lw_findings_count(findings) == 0;
    if (status == LW_OK) {
        lw_text_findings(report, findings);
    } else {
        lw_text_printable(report, error->message);
    }
    lw_findings_free(findings);
    return holds;
}

/* NULL if memory runs out. */
static char *printable_copy(const char *string) {
    lw_text text = {0};
    lw_text_printable(&text, string);
    char *copy = text.failed ? NULL : strdup(lw_text_string(&text));
    lw_text_free(&text);
    return copy;
}

void lw_judge_subject(lw_judge *judge, const char *name, const lw_layer *layer) {
    lw_subject subject = {printable_copy(name), judge->findings->mismatches.count};
    judge->layer = layer;
    judge->is_in_rule = judge->has_title = false;
    if (subject.name == NULL ||
        lw_list_push(&judge->findings->subjects, &subject, sizeof subject, NULL) != LW_OK) {
        free(subject.name);
        judge->failed = true;
    }
}

void lw_judge_about(lw_judge *judge, const lw_layer *layer) {
    judge->layer = layer;
}

static void keep_mismatch(lw_judge *judge) {
    lw_findings *findings = judge->findings;
    const lw_layer *layer = judge->layer;
    const lw_subject *subject =
        (lw_subject *)findings->subjects.items + findings->subjects.count - 1;
    lw_mismatch mismatch = {
        .layer = printable_copy(layer != NULL       ? lw_layer_name(layer)
                                : judge->is_in_rule ? ""
                                                    : subject->name),
        .kind = layer != NULL ? lw_kind_name(lw_layer_kind(layer)) : "",
        .rule = judge->has_title ? subject->name : "",
        .field = printable_copy(lw_text_string(&judge->field)),
        .expected = printable_copy(lw_text_string(&judge->expected)),
        .actual = printable_copy(lw_text_string(&judge->actual)),
        .line = judge->line,
        .missing = judge->missing,
    };
    if (mismatch.layer == NULL || mismatch.field == NULL || mismatch.expected == NULL ||
        mismatch.actual == NULL ||
        lw_list_push(&findings->mismatches, &mismatch, sizeof mismatch, NULL) != LW_OK) {
        free_mismatch(&mismatch);
        judge->failed = true;
    }
}

void lw_judge_verdict(lw_judge *judge, bool holds) {
    judge->findings->compared += !judge->is_quiet;
    judge->misses += !holds;
    if (!holds && !judge->failed && !judge->is_quiet) {
        keep_mismatch(judge);
    }
    lw_text_clear(&judge->field);
    lw_text_clear(&judge->expected);
    lw_text_clear(&judge->actual);
    judge->missing = NULL;
}

void lw_judge_doubtful(lw_judge *judge, bool holds, bool is_known) {
    judge->doubts += !holds && !is_known;
    lw_judge_verdict(judge, holds);
}

lw_question lw_ask(lw_judge *judge) {
    lw_question question = {judge->is_quiet, judge->misses, judge->doubts};
    judge->is_quiet = true;
    return question;
}

lw_answer lw_hear(lw_judge *judge, lw_question question) {
    size_t misses = judge->misses - question.misses;
    size_t doubts = judge->doubts - question.doubts;
    judge->is_quiet = question.was_quiet;
    judge->misses = question.misses;
    judge->doubts = question.doubts;
    return misses == 0 ? LW_ANSWER_YES : misses == doubts ? LW_ANSWER_UNKNOWN : LW_ANSWER_NO;
}

lw_status lw_judge_finish(lw_judge *judge, lw_error *error) {
    bool failed =
        judge->failed || judge->field.failed || judge->expected.failed || judge->actual.failed;
    lw_text_free(&judge->field);
    lw_text_free(&judge->expected);
    lw_text_free(&judge->actual);
    return failed ? LW_NO_MEMORY(error) : LW_OK;
}

bool lw_judge_word(lw_judge *judge, const char *field, const char *expected, const char *actual) {
    bool holds = strcmp(expected, actual) == 0;
    lw_text_append(&judge->field, field);
    lw_text_append(&judge->expected, expected);
    lw_text_append(&judge->actual, actual);
    lw_judge_verdict(judge, holds);
    return holds;
}

static void append_name(lw_text *text, const char *name) {
    if (name == NULL) {
        lw_text_append(text, "absent");
    } else {
        lw_text_format(text, "\"%s\"", name);
    }
}

bool lw_judge_name(lw_judge *judge, const char *field, const char *expected, const char *actual) {
    bool holds =
        expected != NULL && actual != NULL ? strcmp(expected, actual) == 0 : expected == actual;
    lw_text_append(&judge->field, field);
    if (!holds) {
        append_name(&judge->expected, expected);
        append_name(&judge->actual, actual);
    }
    lw_judge_verdict(judge, holds);
    return holds;
}

bool lw_judge_presence(lw_judge *judge, const char *field, bool expected, bool actual) {
    return lw_judge_word(judge, field, expected ? "present" : "absent",
                         actual ? "present" : "absent");
}

void lw_judge_layer(lw_judge *judge, const char *name, const lw_layer *layer,
                    const lw_network *network) {
    lw_list *mismatches = &judge->findings->mismatches;
    size_t index = mismatches->count;
    lw_judge_subject(judge, name, layer);
    lw_judge_presence(judge, "layer", true, layer != NULL);
    if (network == NULL || mismatches->count == index || index >= MOST_SUGGESTIONS) {
        return;
    }
    lw_nearest_name nearest = {.given = name};
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        lw_offer_name(&nearest, lw_layer_name(lw_network_layer(network, id)));
    }
    if (lw_is_slip(&nearest)) {
        ((lw_mismatch *)mismatches->items)[index].meant = printable_copy(nearest.name);
    }
}

void lw_judge_number(lw_judge *judge, const char *field, int64_t expected, int64_t actual) {
    lw_text_append(&judge->field, field);
    lw_text_number(&judge->expected, (double)expected);
    lw_text_number(&judge->actual, (double)actual);
    lw_judge_verdict(judge, expected == actual);
}

void lw_judge_descriptor(lw_judge *judge, const lw_descriptor *expected, uint32_t stated,
                         const lw_descriptor *actual) {
    const lw_kind_info *kind = lw_kind_describe(expected->kind);
    if (!lw_judge_word(judge, "kind", kind->name, lw_kind_name(actual->kind))) {
        return;
    }
    for (size_t i = 0; i < kind->field_count; i++) {
        if ((stated >> i & 1) == 0) {
            continue;
        }
        bool holds = lw_field_equal(expected, actual, &kind->fields[i]);
        if (!holds) {
            lw_text_append(&judge->field, kind->fields[i].name);
            lw_text_field(&judge->expected, expected, &kind->fields[i]);
            lw_text_field(&judge->actual, actual, &kind->fields[i]);
        }
        lw_judge_verdict(judge, holds);
    }
}
