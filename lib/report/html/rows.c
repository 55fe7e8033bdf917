/* Choosing the value that stands for each tensor, and fetching the two sides of it. */
#include "report/html/rows.h"

#include "diff/twins/order.h"
#include "jobs/overlays.h"
#include "replay/replay.h"
#include "report/html/page.h"
#include "report/html/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SUMMARIES = 1500, /* These bound the size of a page, and the time that it takes. */
    MOST_REPLAYS = 100,
    MOST_WHOLE = 1 << 24, /* Elements of a tensor that is held whole, to reorder or replay it. */
};

typedef struct row {
    const lw_comparison *worst;
    size_t values;
    size_t rank; /* 0 for the worst row. */
    bool is_blamed;
} row;

typedef struct tabulator {
    const lw_page *page;
    const lw_evidence *evidence;
    row *rows;
    size_t count;
    lw_replayer *replayer;
    lw_error *error;
} tabulator;

static int compare_badness(const row *a, const row *b) {
    int gravity[2];
    double errors[2];
    for (size_t i = 0; i < 2; i++) {
        const row *own = i == 0 ? a : b;
        errors[i] = fmax(lw_comparison_error(own->worst), -1);
        gravity[i] = own->is_blamed ? 2 : own->worst->outcome == LW_OUTCOME_WRONG;
    }
    if (gravity[0] != gravity[1]) {
        return gravity[0] - gravity[1];
    }
    return (errors[0] > errors[1]) - (errors[0] < errors[1]);
}

static int worst_first(const void *first, const void *second) {
    const row *a = *(const row *const *)first;
    const row *b = *(const row *const *)second;
    int order = compare_badness(b, a);
    return order != 0 ? order : (a > b) - (a < b);
}

static bool is_blamed(const lw_map *culprits, const lw_comparison *comparison) {
    const lw_culprit *culprit = lw_map_get(culprits, comparison->tensor);
    culprit = culprit != NULL ? culprit : lw_map_get(culprits, comparison->partner);
    return culprit != NULL && culprit->sample == comparison->sample &&
           strcmp(culprit->iteration, comparison->iteration) == 0;
}

static lw_status gather(tabulator *self, lw_map *culprits, lw_map *by_tensor, row **ranked) {
    const lw_diff *diff = self->evidence->diff;
    for (size_t i = diff->culprit_count; i-- > 0;) {
        const lw_culprit *culprit = &diff->culprits[i];
        for (size_t j = 0; j < culprit->tensors.count; j++) {
            LW_TRY(lw_map_put(culprits, culprit->tensors.values[j], (void *)culprit, self->error));
        }
    }
    for (size_t i = 0; i < diff->comparison_count; i++) {
        const lw_comparison *comparison = &diff->comparisons[i];
        row next = {.worst = comparison, .is_blamed = is_blamed(culprits, comparison)};
        row *known = lw_map_get(by_tensor, comparison->tensor);
        if (known == NULL) {
            known = ranked[self->count] = &self->rows[self->count];
            self->count++;
            LW_TRY(lw_map_put(by_tensor, comparison->tensor, known, self->error));
        }
        next.values = ++known->values;
        *known = known->worst == NULL || compare_badness(&next, known) > 0 ? next : *known;
    }
    qsort(ranked, self->count, sizeof *ranked, worst_first);
    for (size_t i = 0; i < self->count; i++) {
        ranked[i]->rank = i;
    }
    return LW_OK;
}

static lw_specimen find_specimen(const lw_evidence *evidence, const lw_comparison *comparison,
                                 lw_side side) {
    const char *name = side == LW_SIDE_A ? comparison->tensor : comparison->partner;
    const lw_recording *run = evidence->runs[side];
    return (lw_specimen){
        .run = run,
        .value = lw_recording_find_final(run, comparison->sample, name, comparison->iteration),
        .scale = comparison->scales[side],
        .zero_point = comparison->zero_points[side],
    };
}

static double relative_error(const lw_specimen *specimens, const lw_array *a, const lw_array *b,
                             const lw_order *order) {
    double sums[2] = {0, 0};
    for (size_t i = 0, count = lw_array_count(b); i < count; i++) {
        double values[] = {
            lw_decoded(&specimens[0], lw_array_get(a, lw_order_locate(order, &b->shape, i))),
            lw_decoded(&specimens[1], lw_array_get(b, i)),
        };
        if (isfinite(values[0] - values[1])) {
            sums[0] += (values[0] - values[1]) * (values[0] - values[1]);
            sums[1] += values[0] * values[0];
        }
    }
    return sums[1] > 0 ? sqrt(sums[0] / sums[1]) : sqrt(sums[0]);
}

/* Puts side b in side a's layout. Where the shapes allow several, the diff's own is the one that
 * gives the error which it measured. */
static lw_status align(const tabulator *self, const lw_comparison *comparison,
                       lw_specimen *specimens, bool *aligned) {
    const lw_recorded_value *a = specimens[0].value;
    const lw_recorded_value *b = specimens[1].value;
    lw_orders orders = lw_find_orders(&b->shape, &a->shape);
    *aligned = orders.count > 1 && lw_shape_count(&a->shape) <= MOST_WHOLE;
    for (size_t side = orders.count > 2 ? 0 : 1; *aligned && side < 2; side++) {
        LW_TRY(lw_recording_read(specimens[side].run, specimens[side].value, &specimens[side].whole,
                                 self->error));
    }
    size_t best = 1;
    double nearest = INFINITY;
    for (size_t i = 1; *aligned && orders.count > 2 && i < orders.count; i++) {
        double gap = fabs(
            comparison->measure.relative_l2 -
            relative_error(specimens, &specimens[0].whole, &specimens[1].whole, &orders.items[i]));
        best = gap < nearest ? i : best;
        nearest = fmin(nearest, gap);
    }
    return *aligned ? lw_reorder(&specimens[1].whole, &orders.items[best], &a->shape, self->error)
                    : LW_OK;
}

/* In an audit, the other side is what the reference makes of the run's own inputs. */
static lw_status replay(tabulator *self, const lw_recorded_value *value, lw_array *result) {
    static const lw_diff_options defaults = {0};
    if (self->replayer == NULL) {
        LW_TRY(lw_replayer_new(self->evidence->networks[LW_SIDE_A], self->evidence->runs[LW_SIDE_A],
                               NULL, &defaults, &self->replayer, self->error));
    }
    lw_region *region = &self->replayer->region;
    LW_TRY(lw_region_find(region, value, LW_FROM_NEAREST, self->error));
    if (region->is_random || region->unordered != NULL) {
        return LW_OK;
    }
    return lw_replayer_compute(self->replayer, value, result, self->error);
}

static bool is_readable(const lw_specimen *specimen) {
    return specimen->value != NULL && specimen->value->has_elements;
}

/* `replayed` is room for the description of a replay's result. */
static lw_status fetch(tabulator *self, const row *own, lw_specimen *specimens,
                       lw_recorded_value *replayed, bool *aligned) {
    const lw_evidence *evidence = self->evidence;
    const lw_comparison *comparison = own->worst;
    *aligned =
        comparison->outcome != LW_OUTCOME_NOT_COMPARABLE && !comparison->measure.shapes_differ;
    if (evidence->diff->side_count == 2) {
        specimens[0] = find_specimen(evidence, comparison, LW_SIDE_A);
        specimens[1] = find_specimen(evidence, comparison, LW_SIDE_B);
        return *aligned && comparison->is_reordered && own->rank < MOST_SUMMARIES &&
                       is_readable(&specimens[0]) && is_readable(&specimens[1])
                   ? align(self, comparison, specimens, aligned)
                   : LW_OK;
    }
    specimens[1] = find_specimen(evidence, comparison, LW_SIDE_A);
    if (own->rank < MOST_REPLAYS && comparison->outcome != LW_OUTCOME_NOT_COMPARABLE &&
        evidence->networks[LW_SIDE_A] != NULL && is_readable(&specimens[1]) &&
        lw_shape_count(&specimens[1].value->shape) <= MOST_WHOLE) {
        LW_TRY(replay(self, specimens[1].value, &specimens[0].whole));
    }
    const lw_array *result = &specimens[0].whole;
    if (result->data != NULL) {
        *replayed = (lw_recorded_value){.dtype = result->dtype,
                                        .shape = result->shape,
                                        .statistics = lw_array_statistics(result)};
        specimens[0].value = replayed;
    }
    return LW_OK;
}

static json_t *row_json(const lw_page *page, const row *own, const lw_specimen *specimens,
                        json_t *summary) {
    const lw_comparison *comparison = own->worst;
    const lw_measure *measure = &comparison->measure;
    bool is_measured = comparison->outcome != LW_OUTCOME_NOT_COMPARABLE &&
                       !measure->shapes_differ && !measure->types_differ;
    json_t *sides = lw_json_push(json_array(), lw_specimen_statistics(&specimens[0]));
    const lw_json_member members[] = {
        {"tensor", lw_page_name(comparison->tensor)},
        {"partner", lw_page_name(comparison->partner)},
        {"pairedBy", json_string(lw_pairing_name(comparison->pairing))},
        {"title", lw_page_name(comparison->title)},
        {"outcome", json_string(lw_outcome_name(comparison->outcome))},
        {"reason", lw_page_prose(page, comparison->reason)},
        {"sample", lw_json_count(comparison->sample)},
        {"iteration", lw_page_name(comparison->iteration)},
        {"values", lw_json_count(own->values)},
        {"blamed", json_boolean(own->is_blamed)},
        {"error", lw_json_number_or_null(lw_comparison_error(comparison))},
        {"own", lw_json_number_or_null(comparison->own_error)},
        {"maxError", lw_json_number_or_null(is_measured ? measure->max_error : NAN)},
        {"sqnr", lw_json_number_or_null(is_measured ? measure->sqnr : NAN)},
        {"addedSqnr", lw_json_number_or_null(comparison->added_sqnr)},
        {"saturated", lw_json_number_or_null(comparison->saturated)},
        {"sides", lw_json_push(sides, lw_specimen_statistics(&specimens[1]))},
        {"summary", summary != NULL ? summary : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static lw_status add_row(tabulator *self, const row *own, json_t *rows) {
    lw_specimen specimens[2] = {0};
    lw_recorded_value replayed;
    bool aligned = false;
    json_t *summary = NULL;
    lw_status status = fetch(self, own, specimens, &replayed, &aligned);
    if (status == LW_OK && own->rank < MOST_SUMMARIES) {
        status = lw_summarise(specimens, aligned, &summary, self->error);
    }
    if (status == LW_OK &&
        json_array_append_new(rows, row_json(self->page, own, specimens, summary)) != 0) {
        status = LW_NO_MEMORY(self->error);
    }
    lw_array_free(&specimens[0].whole);
    lw_array_free(&specimens[1].whole);
    return status;
}

lw_status lw_page_rows(const lw_page *page, const lw_evidence *evidence, json_t **rows,
                       lw_error *error) {
    size_t most = evidence->diff->comparison_count + 1;
    tabulator self = {page, evidence, calloc(most, sizeof(row)), .error = error};
    row **ranked = calloc(most, sizeof *ranked);
    lw_map culprits = {0};
    lw_map by_tensor = {0};
    *rows = json_array();
    lw_status status = self.rows != NULL && ranked != NULL && *rows != NULL
                           ? gather(&self, &culprits, &by_tensor, ranked)
                           : LW_NO_MEMORY(error);
    for (size_t i = 0; status == LW_OK && i < self.count; i++) {
        status = add_row(&self, &self.rows[i], *rows);
    }
    lw_replayer_free(self.replayer);
    lw_map_free(&culprits);
    lw_map_free(&by_tensor);
    free(ranked);
    free(self.rows);
    return status;
}
