/* The page of a diff or an audit: finding the models, and handing over what it shows. */
#include "diff/locate.h"
#include "jobs/overlays.h"
#include "jobs/page/outline.h"
#include "jobs/page/rows.h"
#include "report/lookup.h"

typedef struct gatherer {
    const lw_recording *runs[2];
    lw_evidence evidence;
    lw_network *owned[2];
    lw_overlay *overlays[2];
    lw_tabulator *rows;
    lw_error *error;
} gatherer;

/* Where the model is gone, the trace's outline of it stands in. */
static lw_status find_network(gatherer *self, const lw_diff_options *options,
                              lw_page_model *model) {
    const lw_recording *run = self->runs[model->side];
    lw_network **owned = &self->owned[model->side];
    model->network = options->networks[model->side];
    if (model->network != NULL) {
        return LW_OK;
    }
    if (lw_locate_model(run, options->models, owned, NULL) == LW_ERROR_MEMORY) {
        return LW_NO_MEMORY(self->error);
    }
    model->is_outline = *owned == NULL;
    LW_TRY(model->is_outline ? lw_outline_run(run, owned, self->error) : LW_OK);
    model->network = *owned;
    return LW_OK;
}

static lw_status add_model(gatherer *self, const lw_diff_options *options, lw_side side) {
    const lw_diff *diff = self->evidence.diff;
    lw_page_model *model = &self->evidence.models[self->evidence.model_count++];
    *model = (lw_page_model){.path = diff->sides[side].run.model_path, .side = side};
    LW_TRY(find_network(self, options, model));
    LW_TRY(lw_overlay_side_error(model->network, diff, side, &self->overlays[side], self->error));
    model->options.overlay = self->overlays[side];
    return LW_OK;
}

static lw_status gather_and_write(gatherer *self, const lw_diff_options *options, FILE *stream) {
    lw_evidence *evidence = &self->evidence;
    LW_TRY(add_model(self, options, LW_SIDE_A));
    LW_TRY(lw_diff_has_two_models(evidence->diff) ? add_model(self, options, LW_SIDE_B) : LW_OK);
    LW_TRY(lw_tabulate(evidence, self->runs, &self->rows, self->error));
    return lw_page_write_diff(evidence, stream, self->error);
}

lw_status lw_report_diff_html(const lw_diff *diff, const lw_recording *a, const lw_recording *b,
                              const lw_diff_options *options, FILE *stream, lw_error *error) {
    if (a == NULL || (b != NULL) != (diff->side_count == 2)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the report needs the runs that were compared");
    }
    gatherer self = {.runs = {a, b}, .evidence.diff = diff, .error = error};
    lw_status status =
        gather_and_write(&self, options != NULL ? options : &(lw_diff_options){0}, stream);
    lw_tabulator_free(self.rows);
    for (size_t side = 0; side < 2; side++) {
        lw_overlay_free(self.overlays[side]);
        lw_network_free(self.owned[side]);
    }
    return status;
}
