/* The page of a diff or an audit: finding the models, and the verdict as data. */
#include "diff/locate.h"
#include "jobs/overlays.h"
#include "report/culprit.h"
#include "report/html/outline.h"
#include "report/html/page.h"
#include "report/html/rows.h"
#include "report/runs.h"

#include <stdlib.h>

enum {
    MOST_UNMATCHED = 200, /* Names that are listed. */
};

typedef struct reporter {
    lw_evidence evidence;
    lw_network *owned[2];
    lw_network *outlines[2];
    lw_overlay *overlays[2];
    lw_page_model models[2];
    lw_page page;
    char *verdict;
    lw_error *error;
} reporter;

static lw_status find_network(reporter *self, const lw_diff_options *options, lw_side side) {
    lw_evidence *evidence = &self->evidence;
    if (side == LW_SIDE_B && !lw_diff_has_two_models(evidence->diff)) {
        evidence->networks[side] = evidence->networks[LW_SIDE_A];
    } else {
        evidence->networks[side] = options->networks[side];
    }
    if (evidence->networks[side] == NULL) {
        lw_status status =
            lw_locate_model(evidence->runs[side], options->models, &self->owned[side], NULL);
        evidence->networks[side] = self->owned[side];
        return status == LW_ERROR_MEMORY ? LW_NO_MEMORY(self->error) : LW_OK;
    }
    return LW_OK;
}

static lw_status add_model(reporter *self, lw_side side) {
    const lw_evidence *evidence = &self->evidence;
    lw_page_model *model = &self->models[self->page.model_count++];
    *model = (lw_page_model){
        .network = evidence->networks[side],
        .path = evidence->diff->sides[side].run.model_path,
        .side = side,
    };
    if (model->network == NULL) {
        LW_TRY(lw_outline_run(evidence->runs[side], &self->outlines[side], self->error));
        model->network = self->outlines[side];
        model->is_outline = true;
    }
    LW_TRY(lw_overlay_side_error(model->network, evidence->diff, side, &self->overlays[side],
                                 self->error));
    model->options.overlay = self->overlays[side];
    return LW_OK;
}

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
    const lw_diff *diff = self->evidence.diff;
    json_t *by_model = json_array();
    for (size_t i = 0; i < self->page.model_count; i++) {
        const lw_page_model *model = &self->models[i];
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
    const lw_diff *diff = self->evidence.diff;
    json_t *culprits = json_array();
    json_t *sides = json_array();
    lw_text text = {0};
    for (size_t i = 0; i < diff->culprit_count; i++) {
        culprits = lw_json_push(culprits, culprit_json(self, &diff->culprits[i], &text));
    }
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
        {"sides", sides},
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
    lw_status status = lw_report_diff(self->evidence.diff, false, memory, self->error);
    return fclose(memory) != 0 && status == LW_OK ? LW_NO_MEMORY(self->error) : status;
}

static lw_status report(reporter *self, const lw_diff_options *options, FILE *stream) {
    const lw_diff *diff = self->evidence.diff;
    for (size_t side = 0; side < (diff->side_count == 2 ? 2U : 1U); side++) {
        LW_TRY(find_network(self, options, (lw_side)side));
    }
    LW_TRY(add_model(self, LW_SIDE_A));
    LW_TRY(lw_diff_has_two_models(diff) ? add_model(self, LW_SIDE_B) : LW_OK);
    LW_TRY(word_verdict(self));
    json_t *rows = NULL;
    self->page.models = self->models;
    lw_status status = lw_page_rows(&self->page, &self->evidence, &rows, self->error);
    self->page.verdict = self->verdict;
    self->page.diff = diff_json(self, rows);
    LW_TRY(status);
    return self->page.diff != NULL ? lw_page_write(&self->page, stream, self->error)
                                   : LW_NO_MEMORY(self->error);
}

lw_status lw_report_diff_html(const lw_diff *diff, const lw_recording *a, const lw_recording *b,
                              const lw_diff_options *options, FILE *stream, lw_error *error) {
    if (a == NULL || (b != NULL) != (diff->side_count == 2)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the report needs the runs that were compared");
    }
    reporter self = {.evidence = {.diff = diff, .runs = {a, b}}, .error = error};
    lw_status status = report(&self, options != NULL ? options : &(lw_diff_options){0}, stream);
    json_decref(self.page.diff);
    free(self.verdict);
    for (size_t side = 0; side < 2; side++) {
        lw_overlay_free(self.overlays[side]);
        lw_network_free(self.outlines[side]);
        lw_network_free(self.owned[side]);
    }
    return status;
}
