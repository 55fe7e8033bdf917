/* A row of the page's table as JSON, with its histograms and its map of error. */
#include "report/culprit.h"
#include "report/html/page.h"
#include "report/lookup.h"

#include <math.h>

enum {
    LEVELS_IN_A_DECADE = 7, /* As in charts.js. */
};

static json_t *value_json(const lw_page_value *value) {
    if (!value->is_known) {
        return json_null();
    }
    const lw_json_member members[] = {
        {"dtype", json_string(lw_dtype_name(value->dtype))},
        {"shape", lw_json_ints(value->shape.dims, (size_t)value->shape.rank)},
        {"min", lw_json_number(value->statistics.min)},
        {"mean", lw_json_number(value->statistics.mean)},
        {"max", lw_json_number(value->statistics.max)},
        {"nan", lw_json_count(value->statistics.nan_count)},
        {"infinite", lw_json_count(value->statistics.infinity_count)},
        {"decoded", json_boolean(value->is_decoded)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

/* The greatest error at each place along an axis; returns the number of places. */
static size_t profile_of(const lw_error_map *map, int axis, double *profile) {
    size_t count =
        lw_cell_count(map->shape.dims[axis], axis < map->last ? LW_MAP_ROWS : LW_MAP_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        profile[i] = axis < map->last ? 0 : map->cells[axis][0][i];
        for (size_t column = 0; axis < map->last && column < LW_MAP_COLUMNS; column++) {
            profile[i] = fmax(profile[i], map->cells[axis][i][column]);
        }
    }
    return count;
}

/* A letter for each cell: "0" for no error, on to "z" for the peak, and "!" beyond all bounds. The
 * scale is logarithmic, so that a small fault beside a large one is not taken for rounding. */
static json_t *letters_json(const double *errors, size_t count, double peak) {
    static const char levels[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    const double top = sizeof levels - 2;
    char letters[LW_MAP_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        double level = errors[i] > 0 && isfinite(errors[i])
                           ? fmax(1, top + ceil(log10(errors[i] / peak) * LEVELS_IN_A_DECADE))
                           : 0;
        letters[i] = (char)(isinf(errors[i]) ? '!' : levels[(size_t)level]);
    }
    return json_stringn(letters, count);
}

static double peak_of(const lw_error_map *map) {
    double peak = 0;
    for (int axis = 0; axis <= map->last; axis++) {
        for (size_t row = 0; row < LW_MAP_ROWS; row++) {
            for (size_t column = 0; column < LW_MAP_COLUMNS; column++) {
                double cell = map->cells[axis][row][column];
                peak = isfinite(cell) ? fmax(peak, cell) : peak;
            }
        }
    }
    return peak;
}

/* The rows are the last axis but one, unless the error is far more confined along another. */
static json_t *map_json(const lw_error_map *map) {
    double peak = peak_of(map);
    json_t *profiles = json_array();
    int chosen = map->last;
    double least_spread = INFINITY;
    for (int axis = map->last; axis >= 0; axis--) {
        double profile[LW_MAP_COLUMNS];
        size_t count = profile_of(map, axis, profile);
        double spread = 0;
        for (size_t i = 0; i < count; i++) {
            spread += (profile[i] > 0 ? fmin(1, profile[i] / peak) : 0) / (double)count;
        }
        if (axis < map->last && count > 1 && spread < least_spread / 2) {
            chosen = axis;
            least_spread = spread;
        }
        profiles = lw_json_push(profiles, letters_json(profile, count, peak));
    }
    json_t *rows = json_array();
    size_t columns = lw_cell_count(map->shape.dims[map->last], LW_MAP_COLUMNS);
    for (size_t row = 0;
         row < (chosen < map->last ? lw_cell_count(map->shape.dims[chosen], LW_MAP_ROWS) : 1);
         row++) {
        rows = lw_json_push(rows, letters_json(map->cells[chosen][row], columns, peak));
    }
    const lw_json_member members[] = {
        {"shape", lw_json_ints(map->shape.dims, (size_t)map->shape.rank)},
        {"rowAxis", json_integer(chosen)},
        {"columnAxis", json_integer(map->last)},
        {"peak", lw_json_number(peak)},
        {"rows", rows},
        {"profiles", profiles}, /* From the columns' axis down to the first. */
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *summary_json(const lw_summary *summary) {
    json_t *bins = json_array();
    for (size_t side = 0; side < 2; side++) {
        bins = lw_json_push(bins, summary->has_bins[side]
                                      ? lw_json_ints(summary->bins[side], LW_HISTOGRAM_BINS)
                                      : json_null());
    }
    const lw_json_member members[] = {
        {"lowest", lw_json_number(summary->lowest)},
        {"highest", lw_json_number(summary->highest)},
        {"bins", bins},
        {"map", summary->has_map ? map_json(&summary->map) : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

json_t *lw_page_row_json(const lw_page *page, const lw_page_row *row) {
    const lw_comparison *comparison = row->worst;
    const lw_measure *measure = &comparison->measure;
    bool is_measured = comparison->outcome != LW_OUTCOME_NOT_COMPARABLE &&
                       !measure->shapes_differ && !measure->types_differ;
    json_t *sides = lw_json_push(json_array(), value_json(&row->sides[0]));
    const lw_json_member members[] = {
        {"tensor", lw_page_name(comparison->tensor)},
        {"partner", lw_page_name(comparison->partner)},
        {"pairedBy", json_string(lw_pairing_name(comparison->pairing))},
        {"title", lw_page_name(comparison->title)},
        {"outcome", json_string(lw_outcome_word(comparison))},
        {"reason", lw_page_prose(page, comparison->reason)},
        {"sample", lw_json_count(comparison->sample)},
        {"iteration", lw_page_name(comparison->iteration)},
        {"values", lw_json_count(row->value_count)},
        {"blamed", json_boolean(row->is_blamed)},
        {"error", lw_json_number_or_null(lw_comparison_error(comparison))},
        {"own", lw_json_number_or_null(comparison->own_error)},
        {"maxError", lw_json_number_or_null(is_measured ? measure->max_error : NAN)},
        {"sqnr", lw_json_number_or_null(is_measured ? measure->sqnr : NAN)},
        {"addedSqnr", lw_json_number_or_null(comparison->added_sqnr)},
        {"saturated", lw_json_number_or_null(comparison->saturated)},
        {"sides", lw_json_push(sides, value_json(&row->sides[1]))},
        {"summary", row->summary != NULL ? summary_json(row->summary) : json_null()},
    };
    return lw_json_object(members, LW_COUNT(members));
}
