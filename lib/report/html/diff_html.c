/* The page of a diff or an audit: the verdict as data. */
#include "report/culprit.h"
#include "report/html/page.h"
#include "report/lookup.h"
#include "report/runs.h"

#include <stdlib.h>

enum {
    MOST_UNMATCHED = 200, /* Names that are listed. */
};

typedef struct reporter {
    const lw_evidence *evidence;
    lw_page page;
    char *verdict;
    lw_error *error;
} reporter;

/* Lines that are printable already. */
static json_t *lines_json(const reporter *self, lw_text *text) {
    lw_text shown = {0};
    lw_page_hide_paths(&self->page, &shown, lw_text_string(text));
    json_t *string = text->failed || shown.failed ? NULL : json_string(lw_text_string(&shown));
    lw_text_free(&shown);
    lw_text_clear(text);
    return string;
}

static json_t *culprit_json(const reporter *self, const lw_culprit *culprit, lw_text *text) {
    const lw_diff *diff = self->evidence->diff;
    json_t *by_model = json_array();
    for (size_t i = 0; i < self->page.model_count; i++) {
        const lw_page_model *model = &self->page.models[i];
        json_t *ids = json_array();
        for (size_t j = 0; j < culprit->layer_count; j++) {
            const lw_layer *layer = lw_find_blamed(model->network, diff, model->side, culprit, j);
            ids = layer != NULL ? lw_json_push(ids, lw_json_count(lw_layer_id(layer))) : ids;
        }
        by_model = lw_json_push(by_model, ids);
    }
    lw_text_headline(text, diff, culprit);
    json_t *headline = lines_json(self, text);
    lw_text_evidence(text, diff, culprit, false);
    const lw_json_member members[] = {
        {"headline", headline},
        {"evidence", lines_json(self, text)},
        {"side", json_string(lw_side_name(culprit->side))},
        {"estimate", json_boolean(culprit->is_estimate)},
        {"layers", by_model},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *names_json(lw_names names, size_t most) {
    json_t *list = json_array();
    for (size_t i = 0; i < names.count && i < most; i++) {
        list = lw_json_push(list, lw_page_name(names.values[i]));
    }
    return list;
}

static json_t *options_json(const char *options) {
    json_t *list = json_array();
    lw_text text = {0};
    while (lw_text_next_option(&text, &options, false)) {
        list = lw_json_push(list, lw_page_text(&text, SIZE_MAX));
    }
    lw_text_free(&text);
    return list;
}

static json_t *side_json(const lw_page *page, const lw_diff_side *side) {
    const lw_json_member members[] = {
        {"backend", lw_page_prose(page, side->run.backend)},
        {"version", lw_page_prose(page, side->run.version)},
        {"options", options_json(side->run.options)},
        {"name", lw_page_prose(page, side->run.name)},
        {"model", lw_page_name(lw_page_file_name(side->run.model_path))},
        {"cpu", lw_page_name(side->run.cpu)},
        {"layers", lw_json_count(side->layer_count)},
        {"replayed", lw_json_count(side->replayed_layers)},
        {"unmatchedCount", lw_json_count(side->unmatched.count)},
        {"unmatched", names_json(side->unmatched, MOST_UNMATCHED)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

/* Takes over the rows. */
static json_t *diff_json(const reporter *self, json_t *rows) {
    const lw_diff *diff = self->evidence->diff;
    json_t *culprits = json_array();
    json_t *sides = json_array();
    lw_text text = {0};
    for (size_t i = 0; i < diff->culprit_count; i++) {
        culprits = lw_json_push(culprits, culprit_json(self, &diff->culprits[i], &text));
    }
    lw_text_tokens(&text, &diff->steps);
    json_t *tokens = lines_json(self, &text);
    lw_text_free(&text);
    for (size_t side = 0; side < diff->side_count; side++) {
        sides = lw_json_push(sides, side_json(&self->page, &diff->sides[side]));
    }
    json_t *notes = json_array();
    for (size_t i = 0; i < diff->notes.count; i++) {
        notes = lw_json_push(notes, lw_page_prose(&self->page, diff->notes.values[i]));
    }
    const lw_json_member members[] = {
        {"differ", json_boolean(diff->differ)},
        {"compared", lw_json_count(diff->compared)},
        {"samples", lw_json_count(diff->sample_count)},
        {"unjudged", lw_json_name(diff->unjudged)},
        {"leftOut", lw_json_name(diff->left_out)},
        {"sides", sides},
        {"tokens", tokens},
        {"notes", notes},
        {"culprits", culprits},
        {"rows", rows},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static lw_status word_verdict(reporter *self) {
    size_t size = 0;
    FILE *memory = open_memstream(&self->verdict, &size);
    if (memory == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    lw_status status = lw_report_diff(self->evidence->diff, false, memory, self->error);
    return fclose(memory) != 0 && status == LW_OK ? LW_NO_MEMORY(self->error) : status;
}

static lw_status add_rows(const reporter *self, json_t *rows) {
    const lw_evidence *evidence = self->evidence;
    for (size_t i = 0; i < evidence->row_count; i++) {
        lw_page_row row;
        LW_TRY(evidence->row(evidence->self, i, &row, self->error));
        if (json_array_append_new(rows, lw_page_row_json(&self->page, &row)) != 0) {
            return LW_NO_MEMORY(self->error);
        }
    }
    return LW_OK;
}

static lw_status report(reporter *self, FILE *stream) {
    LW_TRY(word_verdict(self));
    json_t *rows = json_array();
    lw_status status = add_rows(self, rows);
    self->page.verdict = self->verdict;
    self->page.diff = diff_json(self, rows);
    LW_TRY(status);
    return self->page.diff != NULL ? lw_page_write(&self->page, stream, self->error)
                                   : LW_NO_MEMORY(self->error);
}

lw_status lw_page_write_diff(const lw_evidence *evidence, FILE *stream, lw_error *error) {
    reporter self = {
        .evidence = evidence,
        .page = {.models = evidence->models, .model_count = evidence->model_count},
        .error = error,
    };
    lw_status status = report(&self, stream);
    json_decref(self.page.diff);
    free(self.verdict);
    return status;
}
