/* Choosing the value that stands for each tensor, and fetching the two sides of it. */
#include "jobs/page/rows.h"

#include "canon/order.h"
#include "jobs/page/summary.h"
#include "replay/replay.h"
#include "report/lookup.h"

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

struct lw_tabulator {
    const lw_diff *diff;
    const lw_recording *const *runs;
    const lw_network *network; /* Side a's; NULL if the model is gone. */
    row *rows;
    size_t count;
    lw_replayer *replayer;
    lw_summary summary; /* Of the row that was served last. */
    lw_error *error;
};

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

static lw_status gather(lw_tabulator *self, lw_map *culprits, lw_map *by_tensor, row **ranked) {
    const lw_diff *diff = self->diff;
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

static lw_specimen find_specimen(const lw_tabulator *self, const lw_comparison *comparison,
                                 lw_side side) {
    const char *name = side == LW_SIDE_A ? comparison->tensor : comparison->partner;
    const lw_recording *run = self->runs[side];
    return (lw_specimen){
        .run = run,
        .value = lw_recording_find_final(run, comparison->sample, name, comparison->iteration),
        .scale = comparison->scales[side],
        .zero_point = comparison->zero_points[side],
    };
}

static double relative_error(const lw_specimen *specimens, const lw_array *a, const lw_array *b,
                             lw_axis_order order) {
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
static lw_status align(const lw_tabulator *self, const lw_comparison *comparison,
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
            relative_error(specimens, &specimens[0].whole, &specimens[1].whole, orders.items[i]));
        best = gap < nearest ? i : best;
        nearest = fmin(nearest, gap);
    }
    return *aligned ? lw_reorder(&specimens[1].whole, orders.items[best], &a->shape, self->error)
                    : LW_OK;
}

/* In an audit, the other side is what the reference makes of the run's own inputs. */
static lw_status replay(lw_tabulator *self, const lw_recorded_value *value, lw_array *result) {
    static const lw_diff_options defaults = {0};
    if (self->replayer == NULL) {
        LW_TRY(lw_replayer_new(self->network, self->runs[LW_SIDE_A], NULL, &defaults,
                               &self->replayer, self->error));
    }
    lw_region *region = &self->replayer->region;
    LW_TRY(lw_region_find(region, value, LW_FROM_NEAREST, self->error));
    if (region->is_random || region->is_unordered) {
        return LW_OK;
    }
    return lw_replayer_compute(self->replayer, value, result, self->error);
}

static bool is_readable(const lw_specimen *specimen) {
    return specimen->value != NULL && specimen->value->has_elements;
}

/* `replayed` is room for the description of a replay's result. */
static lw_status fetch(lw_tabulator *self, const row *own, lw_specimen *specimens,
                       lw_recorded_value *replayed, bool *aligned) {
    const lw_comparison *comparison = own->worst;
    *aligned =
        comparison->outcome != LW_OUTCOME_NOT_COMPARABLE && !comparison->measure.shapes_differ;
    if (self->diff->side_count == 2) {
        specimens[0] = find_specimen(self, comparison, LW_SIDE_A);
        specimens[1] = find_specimen(self, comparison, LW_SIDE_B);
        return *aligned && comparison->is_reordered && own->rank < MOST_SUMMARIES &&
                       is_readable(&specimens[0]) && is_readable(&specimens[1])
                   ? align(self, comparison, specimens, aligned)
                   : LW_OK;
    }
    specimens[1] = find_specimen(self, comparison, LW_SIDE_A);
    if (own->rank < MOST_REPLAYS && comparison->outcome != LW_OUTCOME_NOT_COMPARABLE &&
        self->network != NULL && is_readable(&specimens[1]) &&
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

static lw_status serve_row(void *context, size_t index, lw_page_row *served, lw_error *error) {
    lw_tabulator *self = context;
    const row *own = &self->rows[index];
    lw_specimen specimens[2] = {0};
    lw_recorded_value replayed;
    bool aligned = false;
    self->error = error;
    lw_status status = fetch(self, own, specimens, &replayed, &aligned);
    *served = (lw_page_row){
        .worst = own->worst,
        .value_count = own->values,
        .is_blamed = own->is_blamed,
        .sides = {lw_specimen_describe(&specimens[0]), lw_specimen_describe(&specimens[1])},
    };
    if (status == LW_OK && own->rank < MOST_SUMMARIES) {
        status = lw_summarise(specimens, aligned, &self->summary, error);
        served->summary = &self->summary;
    }
    lw_array_free(&specimens[0].whole);
    lw_array_free(&specimens[1].whole);
    return status;
}

lw_status lw_tabulate(lw_evidence *evidence, const lw_recording *const runs[2],
                      lw_tabulator **tabulator, lw_error *error) {
    lw_tabulator *self = *tabulator = calloc(1, sizeof *self);
    if (self == NULL) {
        return LW_NO_MEMORY(error);
    }
    size_t most = evidence->diff->comparison_count + 1;
    self->diff = evidence->diff;
    self->runs = runs;
    self->network = evidence->models[0].is_outline ? NULL : evidence->models[0].network;
    self->rows = calloc(most, sizeof(row));
    self->error = error;
    row **ranked = calloc(most, sizeof *ranked);
    lw_map culprits = {0};
    lw_map by_tensor = {0};
    lw_status status = self->rows != NULL && ranked != NULL
                           ? gather(self, &culprits, &by_tensor, ranked)
                           : LW_NO_MEMORY(error);
    lw_map_free(&culprits);
    lw_map_free(&by_tensor);
    free(ranked);
    evidence->row_count = self->count;
    evidence->row = serve_row;
    evidence->self = self;
    return status;
}

void lw_tabulator_free(lw_tabulator *tabulator) {
    if (tabulator != NULL) {
        lw_replayer_free(tabulator->replayer);
        free(tabulator->rows);
        free(tabulator);
    }
}
