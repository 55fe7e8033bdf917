/* The built-in overlays: multiply-adds, time, and error. */
#include "jobs/overlays.h"

#include "report/lookup.h"
#include "trace/recording.h"

#include <layerwalk/cost.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One allocation, with a mark for each layer by id. */
typedef struct storage {
    lw_overlay overlay;
    lw_mark marks[];
} storage;

static lw_status create(const lw_network *network, lw_overlay model, storage **self,
                        lw_error *error) {
    size_t count = lw_network_layer_count(network);
    *self = calloc(1, sizeof **self + count * sizeof(lw_mark));
    if (*self == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t id = 0; id < count; id++) {
        (*self)->marks[id].layer = lw_network_layer(network, id);
    }
    model.marks = (*self)->marks;
    model.mark_count = count;
    (*self)->overlay = model;
    return LW_OK;
}

void lw_overlay_free(lw_overlay *overlay) {
    free(overlay);
}

lw_status lw_overlay_multiply_adds(const lw_network *network, lw_overlay **overlay,
                                   lw_error *error) {
    lw_overlay model = {
        .title = "Multiply-adds", .label = "mul-adds", .unit = LW_UNIT_COUNT, .adds_up = true};
    storage *self = NULL;
    *overlay = NULL;
    LW_TRY(create(network, model, &self, error));
    for (size_t id = 0; id < self->overlay.mark_count; id++) {
        lw_mark *mark = &self->marks[id];
        mark->value = lw_layer_cost(network, mark->layer).multiply_adds;
        mark->has_value = mark->value > 0;
        if (isnan(mark->value)) {
            self->overlay.title = "Multiply-adds, where shapes are known; see --shape";
        }
    }
    *overlay = &self->overlay;
    return LW_OK;
}

static lw_status is_model_of(const lw_network *network, const lw_run_summary *run, bool *same,
                             lw_error *error) {
    lw_hash_text hash;
    LW_TRY(lw_network_hash(network, &hash, error));
    *same = strcmp(hash.digits, run->model_hash) == 0;
    return LW_OK;
}

static lw_status read_time(void *context, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    storage *self = context;
    size_t id = (size_t)sqlite3_column_int64(row, 0);
    if (id < self->overlay.mark_count) {
        self->marks[id].has_value = true;
        self->marks[id].value = sqlite3_column_double(row, 1);
    }
    return LW_OK;
}

lw_status lw_overlay_time(const lw_network *network, const lw_recording *run, lw_overlay **overlay,
                          lw_error *error) {
    bool same = false;
    int64_t samples = 0;
    lw_sql_value id = SQL_INT(run->summary.id);
    *overlay = NULL;
    LW_TRY(is_model_of(network, &run->summary, &same, error));
    LW_TRY(lw_sql_integer(
        run->trace, "SELECT count(DISTINCT sample) FROM timings WHERE run = ? AND seconds > 0",
        SQL_VALUES(id), &samples, error));
    if (!same || samples == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "run \"%s\" %s", run->summary.name,
                       same ? "has no times for its layers" : "is of another model");
    }
    lw_overlay model = {
        .title = "Time for one sample", .label = "time", .unit = LW_UNIT_SECONDS, .adds_up = true};
    storage *self = NULL;
    LW_TRY(create(network, model, &self, error));
    lw_status status = lw_sql_each(run->trace,
                                   "SELECT layer, total(seconds) / ? FROM timings"
                                   " WHERE run = ? AND seconds > 0 GROUP BY layer",
                                   SQL_VALUES(SQL_INT(samples), id), read_time, self, error);
    if (status != LW_OK) {
        free(self);
        return status;
    }
    *overlay = &self->overlay;
    return LW_OK;
}

static const lw_category verdicts[] = {{"culprit", LW_HUE_RED}, {"suspect", LW_HUE_PURPLE}};

static void mark_culprits(storage *self, const lw_network *network, const lw_diff *diff,
                          lw_side side) {
    bool is_used[2] = {false, false};
    for (size_t i = diff->culprit_count; i-- > 0;) {
        const lw_culprit *culprit = &diff->culprits[i];
        for (size_t j = 0; j < culprit->layer_count; j++) {
            const lw_layer *layer = lw_find_blamed(network, diff, side, culprit, j);
            if (layer != NULL) {
                self->marks[lw_layer_id(layer)].category = &verdicts[culprit->is_estimate];
                is_used[culprit->is_estimate] = true;
            }
        }
    }
    self->overlay.categories = &verdicts[!is_used[0]];
    self->overlay.category_count = (size_t)is_used[0] + is_used[1];
}

/* The scale is fixed, so that rounding stays pale even where there is nothing worse. */
lw_status lw_overlay_side_error(const lw_network *network, const lw_diff *diff, lw_side side,
                                lw_overlay **overlay, lw_error *error) {
    lw_overlay model = {
        .title = diff->side_count == 2 ? "Relative L2 error between the runs"
                                       : "Relative L2 error against the reference",
        .label = "error",
        .lowest = 1e-7,
        .highest = 1,
    };
    storage *self = NULL;
    *overlay = NULL;
    LW_TRY(create(network, model, &self, error));
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const lw_comparison *comparison = &diff->comparisons[i];
        const lw_tensor *tensor = lw_network_find_tensor(
            network, side == LW_SIDE_A ? comparison->tensor : comparison->partner);
        const lw_layer *layer = tensor != NULL ? lw_tensor_producer(tensor) : NULL;
        if (layer != NULL && !isnan(lw_comparison_error(comparison))) {
            lw_mark *mark = &self->marks[lw_layer_id(layer)];
            mark->has_value = true;
            mark->value = fmax(mark->value, lw_comparison_error(comparison));
        }
    }
    mark_culprits(self, network, diff, side);
    *overlay = &self->overlay;
    return LW_OK;
}

lw_status lw_overlay_error(const lw_network *network, const lw_diff *diff, lw_overlay **overlay,
                           lw_error *error) {
    *overlay = NULL;
    for (size_t side = 0; side < diff->side_count; side++) {
        bool same = false;
        LW_TRY(is_model_of(network, &diff->sides[side].run, &same, error));
        if (same) {
            return lw_overlay_side_error(network, diff, (lw_side)side, overlay, error);
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID, "the model is not the one that was run");
}
