/* An exercise for a reader: the verdict, each fault, and the table by kind. */
#include "report/culprit.h"
#include "report/exercise.h"
#include "report/plain.h"

#include <layerwalk/report.h>
#include <layerwalk/wording.h>

#include <inttypes.h>
#include <string.h>

const char *lw_case_result_name(lw_case_result result) {
    static const char *const names[] = {"right", "wrong", "refused", "crashed", "unjudged"};
    return names[result];
}

const char *lw_symptom_name(lw_symptom symptom) {
    static const char *const names[] = {"wrong", "crash", "hang"};
    return names[symptom];
}

static void append_message(lw_text *text, const char *message) {
    lw_text line = {0};
    for (const char *next = message; *next != '\0'; next += *next == '\n') {
        size_t length = strcspn(next, "\n");
        lw_text_clear(&line);
        lw_text_append_bytes(&line, next, length);
        lw_text_format(text, "  %-8s%s\n", next == message ? "cause" : "",
                       lw_make_printable(&line));
        next += length;
    }
    text->failed |= line.failed;
    lw_text_free(&line);
}

void lw_text_fault(lw_text *text, const lw_exercise_fault *fault) {
    static const char *const headlines[] = {"Wrong result", "Crash", "Hang"};
    lw_text_format(text, "%s in ", headlines[fault->symptom]);
    for (size_t i = 0; i < fault->operators.count; i++) {
        lw_text_format(text, "%s%s", i > 0 ? " + " : "", fault->operators.values[i]);
    }
    lw_text_format(text, "\n  %-8s%zu", "case", fault->first_case);
    if (fault->case_count > 1) {
        lw_text_format(text, " and %zu more", fault->case_count - 1);
    }
    lw_text_format(text, ", opset %d%s%s\n", fault->opset, fault->input[0] != '\0' ? ", on " : "",
                   fault->input);
    if (fault->diff != NULL) {
        lw_text_evidence(text, fault->diff, &fault->diff->culprits[0], false);
    }
    append_message(text, fault->message);
    if (!fault->repeats) {
        lw_text_format(text, "  %-8sIt did not come back when the case was run again.\n", "note");
    }
    if (fault->folder != NULL) {
        lw_text_format(text, "  %-8s", "model");
        lw_text_printable(text, fault->folder);
        lw_text_append(text, "\n");
    }
}

lw_status lw_write_fault_readme(const lw_exercise_fault *fault, const char *backend, FILE *stream,
                                lw_error *error) {
    lw_text text = {0};
    lw_text_append(&text, "model.onnx was generated to test a backend, which fails on it. "
                          "test_data_set_0 holds\nthe inputs, and the right outputs.\n\n");
    if (backend != NULL) {
        lw_text word = {0};
        lw_text_shell_word(&word, backend);
        lw_text_format(&text,
                       "To see it: layerwalk compare model.onnx --inputs test_data_set_0 -b %s\n"
                       "If it does not show, the backend reads memory that it never wrote. "
                       "Set\nMALLOC_PERTURB_=170 to fill that.\n\n",
                       lw_make_printable(&word));
        text.failed |= word.failed;
        lw_text_free(&word);
    }
    /* The folder may be sent to others, who have no use for its path. */
    lw_exercise_fault unplaced = *fault;
    unplaced.folder = NULL;
    lw_text_fault(&text, &unplaced);
    return lw_print_report(&text, stream, error);
}

static void append_verdict(lw_text *text, const lw_exercise_result *result) {
    const size_t *counts = result->total.counts;
    size_t failed = counts[LW_CASE_WRONG] + counts[LW_CASE_CRASHED];
    size_t all =
        failed + counts[LW_CASE_RIGHT] + counts[LW_CASE_REFUSED] + counts[LW_CASE_UNJUDGED];
    lw_text_printable(text, result->backend);
    lw_text_append(text, result->version[0] != '\0' ? " " : "");
    lw_text_printable(text, result->version);
    if (result->fault_count > 0) {
        lw_text_format(text, " has %zu fault%s, in %zu", result->fault_count,
                       lw_plural(result->fault_count), failed);
    } else {
        lw_text_format(text, " shows no fault: it is right in %zu", counts[LW_CASE_RIGHT]);
    }
    lw_text_format(text, " of %zu case%s with seed %" PRIu64 ".", all, lw_plural(all),
                   result->seed);
    if (counts[LW_CASE_REFUSED] > 0) {
        lw_text_format(text, " It refused %zu.", counts[LW_CASE_REFUSED]);
    }
    if (counts[LW_CASE_UNJUDGED] > 0) {
        lw_text_format(text, "\n%zu could not be judged, first ", counts[LW_CASE_UNJUDGED]);
        lw_text_printable(text, result->unjudged);
    }
    lw_text_append(text, "\n\n");
}

static void append_table(lw_text *text, const lw_exercise_result *result) {
    bool has_unjudged = result->total.counts[LW_CASE_UNJUDGED] > 0;
    size_t columns = has_unjudged ? LW_CASE_RESULT_COUNT : LW_CASE_UNJUDGED;
    lw_text_format(text, "%-20s", "kind");
    for (size_t column = 0; column < columns; column++) {
        lw_text_format(text, "%9s", lw_case_result_name((lw_case_result)column));
    }
    for (size_t i = 0; i <= result->row_count; i++) {
        const lw_exercise_row *row = i < result->row_count ? &result->rows[i] : &result->total;
        lw_text_format(text, "\n%-20s", row->kind);
        for (size_t column = 0; column < columns; column++) {
            lw_text_format(text, "%9zu", row->counts[column]);
        }
    }
    lw_text_append(text, "\n");
}

lw_status lw_report_exercise(const lw_exercise_result *result, FILE *stream, lw_error *error) {
    lw_text text = {0};
    append_verdict(&text, result);
    for (size_t i = 0; i < result->fault_count; i++) {
        lw_text_format(&text, "%zu. ", i + 1);
        lw_text_fault(&text, &result->faults[i]);
        lw_text_append(&text, "\n");
    }
    append_table(&text, result);
    return lw_print_report(&text, stream, error);
}
