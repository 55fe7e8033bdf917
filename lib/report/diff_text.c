/* The verdict of a diff, on one screen. */
#include "report/culprit.h"
#include "report/loss.h"
#include "report/plain.h"
#include "report/runs.h"

#include <layerwalk/report.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CULPRITS_IN_DETAIL = 2,
    CULPRITS_IN_BRIEF = 8,
    NAMES_SHOWN = 3,
    NOTES_SHOWN = 6,
};

typedef struct report {
    const lw_diff *diff;
    bool in_full;
    size_t outcomes[LW_OUTCOME_COUNT];
    lw_text text;
} report;

/* Paths are long, and the version says which library it was. */
static void append_options(report *self, const char *options) {
    lw_text option = {0};
    size_t count = 0;
    while (lw_text_next_option(&option, &options, self->in_full)) {
        lw_text_append(&self->text, count++ == 0 ? " (" : ",");
        lw_text_printable(&self->text, lw_text_string(&option));
        lw_text_clear(&option);
    }
    lw_text_append(&self->text, count > 0 ? ")" : "");
    self->text.failed |= option.failed;
    lw_text_free(&option);
}

static void append_run(report *self, const char *label, const lw_run_summary *run) {
    const char *slash = strrchr(run->model_path, '/');
    lw_text_format(&self->text, "  %s  ", label);
    lw_text_printable(&self->text, run->backend);
    lw_text_append(&self->text, run->version[0] != '\0' ? " " : "");
    lw_text_printable(&self->text, run->version);
    append_options(self, run->options);
    lw_text_append(&self->text, run->model_path[0] != '\0' ? " on " : "");
    lw_text_printable(&self->text, slash != NULL ? slash + 1 : run->model_path);
    lw_text_append(&self->text, "\n");
}

static size_t count_places(const lw_diff *diff) {
    size_t places = diff->culprit_count;
    for (size_t i = 0; i < diff->culprit_count; i++) {
        places += diff->culprits[i].repeat_count;
    }
    return places;
}

static void append_verdict(report *self) {
    const lw_diff *diff = self->diff;
    if (diff->differ) {
        lw_text_format(&self->text, "differ: %zu culprit%s", diff->culprit_count,
                       lw_plural(diff->culprit_count));
        if (count_places(diff) > diff->culprit_count) {
            lw_text_format(&self->text, ", in %zu places", count_places(diff));
        }
        lw_text_append(&self->text, "\n");
    } else {
        lw_text_format(&self->text, "agree: %zu tensor%s compared", diff->compared,
                       lw_plural(diff->compared));
        const char *omitted[] = {diff->unjudged, diff->left_out};
        const char *separator = "; not judged: ";
        for (size_t i = 0; i < LW_COUNT(omitted); i++) {
            if (omitted[i] != NULL) {
                lw_text_append(&self->text, separator);
                lw_text_printable(&self->text, omitted[i]);
                separator = "; ";
            }
        }
        lw_text_append(&self->text, "\n");
    }
    for (size_t side = 0; side < diff->side_count; side++) {
        append_run(self, diff->side_count == 2 ? lw_side_name((lw_side)side) : "run",
                   &diff->sides[side].run);
    }
}

static void append_culprits(report *self) {
    const lw_diff *diff = self->diff;
    for (size_t i = 0; i < diff->culprit_count; i++) {
        if (!self->in_full && i == CULPRITS_IN_DETAIL + CULPRITS_IN_BRIEF) {
            lw_text_format(&self->text, "and %zu more; --all lists them\n",
                           diff->culprit_count - i);
            break;
        }
        lw_text_append(&self->text, self->in_full || i <= CULPRITS_IN_DETAIL ? "\n" : "");
        lw_text_headline(&self->text, diff, &diff->culprits[i]);
        lw_text_append(&self->text, "\n");
        if (self->in_full || i < CULPRITS_IN_DETAIL) {
            lw_text_evidence(&self->text, diff, &diff->culprits[i], self->in_full);
        }
    }
}

static void start_line(report *self, const char *label) {
    lw_text_format(&self->text, "%-14s", label);
}

static void append_name(report *self, const lw_comparison *comparison) {
    lw_text_value_name(&self->text, self->diff, comparison->tensor, comparison->sample,
                       comparison->iteration);
}

static int by_tensor(const void *left, const void *right) {
    return strcmp(((const lw_comparison *)left)->tensor, ((const lw_comparison *)right)->tensor);
}

/* A tensor has the worst outcome of its values. Unless that is wrong, it is counted in `with_own`
 * if it adds error of its own. */
static void count_tensors(report *self, size_t *counts, size_t *with_own) {
    const lw_diff *diff = self->diff;
    lw_comparison *sorted = calloc(diff->comparison_count + 1, sizeof *sorted);
    if (sorted == NULL) {
        self->text.failed = true;
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < diff->comparison_count; i++) {
        if (diff->comparisons[i].outcome != LW_OUTCOME_NOT_COMPARABLE) {
            sorted[count++] = diff->comparisons[i];
        }
    }
    qsort(sorted, count, sizeof *sorted, by_tensor);
    lw_outcome worst = LW_OUTCOME_IDENTICAL;
    bool has_own = false;
    for (size_t i = 0; i < count; i++) {
        has_own |= lw_has_own_error(&sorted[i]);
        worst = sorted[i].outcome > worst ? sorted[i].outcome : worst;
        if (i + 1 == count || by_tensor(&sorted[i], &sorted[i + 1]) != 0) {
            size_t *tally = has_own && worst != LW_OUTCOME_WRONG ? with_own : &counts[worst];
            *tally += 1;
            has_own = false;
            worst = LW_OUTCOME_IDENTICAL;
        }
    }
    free(sorted);
}

static void append_counts(report *self) {
    static const char *const words[LW_OUTCOME_NOT_COMPARABLE] = {
        [LW_OUTCOME_IDENTICAL] = "identical",
        [LW_OUTCOME_CLOSE] = "within rounding",
        [LW_OUTCOME_INHERITED] = "with inherited error",
        [LW_OUTCOME_TIE] = "with ties",
        [LW_OUTCOME_WRONG] = "wrong",
    };
    const lw_diff *diff = self->diff;
    size_t counts[LW_OUTCOME_COUNT] = {0};
    size_t with_own = 0;
    count_tensors(self, counts, &with_own);
    start_line(self, "Compared");
    lw_text_format(&self->text, "%zu tensor%s", diff->compared, lw_plural(diff->compared));
    if (diff->sample_count > 1) {
        lw_text_format(&self->text, " in %zu samples", diff->sample_count);
    }
    const char *separator = ": ";
    for (size_t outcome = 0; outcome < LW_COUNT(words); outcome++) {
        if (outcome == LW_OUTCOME_WRONG && with_own > 0) {
            lw_text_format(&self->text, "%s%zu with error of their own", separator, with_own);
            separator = ", ";
        }
        if (counts[outcome] > 0) {
            lw_text_format(&self->text, "%s%zu %s", separator, counts[outcome], words[outcome]);
            separator = ", ";
        }
    }
    size_t wrong = counts[LW_OUTCOME_WRONG];
    size_t places = count_places(diff);
    if (wrong > places) {
        lw_text_format(&self->text, ", by %zu culprit%s", diff->culprit_count,
                       lw_plural(diff->culprit_count));
    } else if (wrong < places) {
        lw_text_format(&self->text, "; %zu%s fault%s in what could not be compared", places - wrong,
                       wrong > 0 ? " more" : "", lw_plural(places - wrong));
    }
    lw_text_append(&self->text, "\n");
}

static void append_pairings(report *self) {
    const lw_diff *diff = self->diff;
    size_t counts[LW_PAIRING_COUNT] = {0};
    size_t total = 0;
    size_t reordered = 0;
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const lw_comparison *next = &diff->comparisons[i];
        bool is_first = next->sample == diff->comparisons[0].sample;
        total += is_first;
        counts[next->pairing] += is_first;
        reordered += is_first && next->is_reordered;
    }
    if (counts[LW_PAIRED_BY_NAME] == total && reordered == 0) {
        return;
    }
    start_line(self, "Paired");
    const char *separator = "";
    for (size_t pairing = 0; pairing < LW_PAIRING_COUNT; pairing++) {
        if (counts[pairing] > 0) {
            lw_text_format(&self->text, "%s%zu by %s", separator, counts[pairing],
                           lw_pairing_name((lw_pairing)pairing));
            separator = ", ";
        }
    }
    if (reordered > 0) {
        lw_text_format(&self->text, "; %zu in another layout", reordered);
    }
    lw_text_append(&self->text, "\n");
}

static void append_not_compared(report *self) {
    const lw_diff *diff = self->diff;
    const char *label = "Not compared";
    for (size_t side = 0; side < diff->side_count; side++) {
        lw_names names = diff->sides[side].unmatched;
        if (names.count == 0) {
            continue;
        }
        start_line(self, label);
        label = "";
        lw_text_format(&self->text, "%zu only in %s", names.count, lw_side_name((lw_side)side));
        for (size_t i = 0; i < names.count && (self->in_full || i < NAMES_SHOWN); i++) {
            lw_text_append(&self->text, i == 0 ? ": " : ", ");
            lw_text_short_name(&self->text, names.values[i], self->in_full);
        }
        lw_text_append(&self->text, !self->in_full && names.count > NAMES_SHOWN ? ", ...\n" : "\n");
    }
    for (size_t i = 0; i < diff->comparison_count; i++) {
        if (diff->comparisons[i].outcome == LW_OUTCOME_NOT_COMPARABLE) {
            start_line(self, label);
            lw_text_format(&self->text, "%zu not comparable, such as ",
                           self->outcomes[LW_OUTCOME_NOT_COMPARABLE]);
            append_name(self, &diff->comparisons[i]);
            lw_text_append(&self->text, ": ");
            lw_text_printable(&self->text, diff->comparisons[i].reason);
            lw_text_append(&self->text, "\n");
            return;
        }
    }
    if (label[0] != '\0') {
        start_line(self, label);
        lw_text_append(&self->text, "none\n");
    }
}

static void append_replayed(report *self) {
    const lw_diff *diff = self->diff;
    start_line(self, "Replayed");
    size_t before = self->text.length;
    for (size_t side = 0; side < diff->side_count; side++) {
        const lw_diff_side *run = &diff->sides[side];
        if (run->replayed_layers > 0) {
            lw_text_format(&self->text, "%s%zu of %zu layers%s%s",
                           self->text.length > before ? ", " : "", run->replayed_layers,
                           run->layer_count, diff->side_count == 2 ? " in " : "",
                           diff->side_count == 2 ? lw_side_name((lw_side)side) : "");
        }
    }
    if (self->text.length == before) {
        bool needed = self->outcomes[LW_OUTCOME_INHERITED] + self->outcomes[LW_OUTCOME_WRONG] > 0;
        lw_text_format(&self->text, "0 of %zu layers%s", diff->sides[0].layer_count,
                       needed ? "" : ": none needed it");
    }
    lw_text_append(&self->text, "\n");
}

static void append_highlights(report *self) {
    const lw_comparison *output = NULL;
    const lw_comparison *tie = NULL;
    for (size_t i = 0; i < self->diff->comparison_count; i++) {
        const lw_comparison *next = &self->diff->comparisons[i];
        if (next->is_output && !next->is_added && next->measure.max_error > 0 &&
            (output == NULL || next->measure.relative_l2 > output->measure.relative_l2)) {
            output = next;
        }
        tie = tie == NULL && next->outcome == LW_OUTCOME_TIE && !next->adds_error ? next : tie;
    }
    if (tie != NULL) {
        start_line(self, "Ties");
        append_name(self, tie);
        lw_text_append(&self->text, ": some ties rounded the other way, which is not a fault\n");
    }
    if (output != NULL && self->diff->side_count == 2) {
        start_line(self, "Worst output");
        append_name(self, output);
        lw_text_append(&self->text, ": ");
        lw_text_error_size(&self->text, &output->measure);
        lw_text_append(&self->text, "\n");
    }
}

static void append_steps(report *self) {
    if (self->diff->steps.diverges || self->diff->steps.same_choices > 0) {
        start_line(self, "Tokens");
        lw_text_tokens(&self->text, &self->diff->steps);
        lw_text_append(&self->text, "\n");
    }
}

static void append_notes(report *self) {
    lw_names notes = self->diff->notes;
    for (size_t i = 0; i < notes.count; i++) {
        start_line(self, i == 0 ? "Note" : "");
        if (!self->in_full && i == NOTES_SHOWN) {
            lw_text_format(&self->text, "and %zu more; --all lists them\n", notes.count - i);
            return;
        }
        lw_text_printable(&self->text, notes.values[i]);
        lw_text_append(&self->text, "\n");
    }
}

static void append_number(lw_text *text, double value, bool known) {
    if (known && !isnan(value)) {
        lw_text_format(text, "%11.3g ", value);
    } else {
        lw_text_format(text, "%11s ", "-");
    }
}

static void append_table(report *self) {
    lw_text_format(&self->text, "\n%-15s%11s %11s %11s  %s\n", "outcome", "max error",
                   "relative L2", "own error", "tensor");
    for (size_t i = 0; i < self->diff->comparison_count; i++) {
        const lw_comparison *comparison = &self->diff->comparisons[i];
        bool measured = comparison->outcome != LW_OUTCOME_NOT_COMPARABLE;
        lw_text_format(&self->text, "%-15s", lw_outcome_word(comparison));
        append_number(&self->text, comparison->measure.max_error, measured);
        append_number(&self->text, comparison->measure.relative_l2, measured);
        append_number(&self->text, comparison->own_error, measured);
        lw_text_append(&self->text, " ");
        append_name(self, comparison);
        lw_text_append(&self->text, " (");
        lw_text_printable(&self->text, comparison->title);
        lw_text_append(&self->text, ")");
        if (comparison->pairing != LW_PAIRED_BY_NAME) {
            lw_text_append(&self->text, " = ");
            lw_text_printable(&self->text, comparison->partner);
            lw_text_format(&self->text, ", by %s", lw_pairing_name(comparison->pairing));
        }
        lw_text_append(&self->text, "\n");
    }
}

lw_status lw_report_diff(const lw_diff *diff, bool in_full, FILE *stream, lw_error *error) {
    report self = {.diff = diff, .in_full = in_full};
    for (size_t i = 0; i < diff->comparison_count; i++) {
        self.outcomes[diff->comparisons[i].outcome]++;
    }
    append_verdict(&self);
    append_culprits(&self);
    lw_text_append(&self.text, "\n");
    append_counts(&self);
    append_pairings(&self);
    append_not_compared(&self);
    append_replayed(&self);
    append_highlights(&self);
    append_steps(&self);
    append_notes(&self);
    lw_text_scores(&self.text, diff, in_full);
    lw_text_ranking(&self.text, diff, in_full);
    if (in_full) {
        append_table(&self);
    }
    return lw_print_report(&self.text, stream, error);
}
