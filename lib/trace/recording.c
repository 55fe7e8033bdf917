/* Loading a run, and finding and reading its values. */
#include "trace/recording.h"

#include "trace/chunks.h"
#include "trace/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static lw_status list_choices(const lw_trace *trace, const char *wanted, const lw_run_summary *runs,
                              size_t count, lw_error *error) {
    lw_text names = {0};
    for (size_t i = 0; i < count; i++) {
        lw_text_format(&names, "%s%s", i > 0 ? ", " : "", runs[i].name);
    }
    if (wanted != NULL) {
        lw_error_set(error, LW_ERROR_INVALID, "%s has no run \"%s\"; it has: %s", trace->path,
                     wanted, lw_text_string(&names));
    } else {
        lw_error_set(error, LW_ERROR_INVALID, "%s holds %zu runs; name one as %s@RUN, from: %s",
                     trace->path, count, trace->path, lw_text_string(&names));
    }
    lw_text_free(&names);
    return LW_ERROR_INVALID;
}

static lw_status select_run(lw_recording *self, const char *wanted, lw_error *error) {
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    LW_TRY(lw_trace_runs(self->trace, &runs, &count, error));
    int64_t id = 0;
    bool by_id = wanted != NULL && lw_parse_int(wanted, &id);
    for (size_t i = 0; i < count; i++) {
        if (wanted == NULL ? count == 1
                           : (by_id ? runs[i].id == id : strcmp(runs[i].name, wanted) == 0)) {
            self->summary = runs[i];
            return LW_OK;
        }
    }
    return list_choices(self->trace, wanted, runs, count, error);
}

static double real_or_nan(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) != SQLITE_NULL ? sqlite3_column_double(row, column)
                                                           : NAN;
}

#define VALUES_QUERY(columns_of_format_2)                                                          \
    "SELECT id, sample, tensor, iteration, role, dtype, shape, min, max, mean, nan_count,"         \
    " infinity_count, hash, has_elements, quantisation IS NOT NULL AND dtype != 'float32',"        \
    " executed_name IS '" LW_LENT_VALUE "',"                                                       \
    " CASE WHEN dtype = 'float32' AND json_valid(quantisation)"                                    \
    " THEN json_extract(quantisation, '$.scales[0]') END, " columns_of_format_2                    \
    " FROM tensor_values WHERE run = ?"

static const char values_query[] = VALUES_QUERY(
    "id IN (SELECT value FROM extensions), (SELECT id_step FROM series WHERE value = id)");
static const char values_query_of_format_1[] = VALUES_QUERY("0, NULL");

static lw_status read_value(void *context, sqlite3_stmt *row, lw_error *error) {
    lw_recording *self = context;
    lw_recorded_value value = {
        .id = sqlite3_column_int64(row, 0),
        .sample = (size_t)sqlite3_column_int64(row, 1),
        .tensor_id = (size_t)sqlite3_column_int64(row, 2),
        .iteration = lw_arena_string(&self->arena, lw_sql_text(row, 3)),
        .dtype = lw_dtype_from_name(lw_sql_text(row, 5)),
        .statistics = {real_or_nan(row, 7), real_or_nan(row, 8), real_or_nan(row, 9),
                       (size_t)sqlite3_column_int64(row, 10),
                       (size_t)sqlite3_column_int64(row, 11)},
        .hash = lw_sql_hash(row, 12),
        .has_elements = sqlite3_column_int(row, 13) != 0,
        .requantised = sqlite3_column_int(row, 14) != 0,
        .is_lent = sqlite3_column_int(row, 15) != 0,
        .step = sqlite3_column_double(row, 16),
        .is_extension = sqlite3_column_int(row, 17) != 0,
    };
    while (value.role < LW_VALUE_OUTPUT &&
           strcmp(lw_value_role_names[value.role], lw_sql_text(row, 4)) != 0) {
        value.role++;
    }
    if (value.iteration == NULL) {
        return LW_NO_MEMORY(error);
    }
    if (value.tensor_id >= self->tensor_count || !lw_dtype_is_numeric(value.dtype) ||
        !lw_parse_shape(lw_sql_text(row, 6), &value.shape)) {
        return lw_trace_damaged(self->trace, "a value has no valid tensor, type or shape", error);
    }
    value.tensor = self->tensors[value.tensor_id].name;
    int64_t id_step = sqlite3_column_int64(row, 18);
    return id_step != 0 ? lw_series_load(self, &value, id_step, error)
                        : lw_list_push(&self->values, &value, sizeof value, error);
}

static lw_status read_note(void *context, sqlite3_stmt *row, lw_error *error) {
    lw_recording *self = context;
    const char *note = lw_arena_string(&self->arena, lw_sql_text(row, 0));
    return note != NULL ? lw_list_push(&self->notes, &note, sizeof note, error)
                        : LW_NO_MEMORY(error);
}

static int compare_keys(const void *left, const void *right) {
    const lw_recorded_value *a = *(const lw_recorded_value *const *)left;
    const lw_recorded_value *b = *(const lw_recorded_value *const *)right;
    if (a->sample != b->sample) {
        return a->sample < b->sample ? -1 : 1;
    }
    if (a->tensor_id != b->tensor_id) {
        return a->tensor_id < b->tensor_id ? -1 : 1;
    }
    int order = strcmp(a->iteration, b->iteration);
    return order != 0 ? order : (int)a->role - (int)b->role;
}

static int compare_order(const void *left, const void *right) {
    const lw_recorded_value *a = left;
    const lw_recorded_value *b = right;
    if (a->sample != b->sample) {
        return a->sample < b->sample ? -1 : 1;
    }
    return (a->id > b->id) - (a->id < b->id);
}

static lw_status load(lw_recording *self, const char *run, lw_error *error) {
    LW_TRY(select_run(self, run, error));
    LW_TRY(lw_recording_load_graph(self, error));
    lw_sql_value id = SQL_INT(self->summary.id);
    LW_TRY(lw_sql_each(self->trace, "SELECT text FROM notes WHERE run = ? ORDER BY rowid",
                       SQL_VALUES(id), read_note, self, error));
    const char *query = self->trace->format < 2 ? values_query_of_format_1 : values_query;
    LW_TRY(lw_sql_each(self->trace, query, SQL_VALUES(id), read_value, self, error));
    if (self->values.count > 1) {
        qsort(self->values.items, self->values.count, sizeof(lw_recorded_value), compare_order);
    }
    self->index = lw_arena_alloc(&self->arena, self->values.count, sizeof *self->index);
    if (self->index == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < self->values.count; i++) {
        self->index[i] = lw_recording_value(self, i);
    }
    qsort(self->index, self->values.count, sizeof *self->index, compare_keys);
    return LW_OK;
}

lw_status lw_trace_load(lw_trace *trace, const char *run, lw_recording **recording,
                        lw_error *error) {
    *recording = calloc(1, sizeof **recording);
    if (*recording == NULL) {
        return LW_NO_MEMORY(error);
    }
    (*recording)->trace = trace;
    lw_status status = load(*recording, run, error);
    if (status != LW_OK) {
        lw_recording_free(*recording);
        *recording = NULL;
    }
    return status;
}

lw_status lw_recording_open(const char *address, lw_recording **recording, lw_error *error) {
    *recording = NULL;
    size_t length = lw_trace_path_length(address);
    char *path = strndup(address, length);
    lw_trace *trace = NULL;
    lw_status status =
        path != NULL ? lw_trace_open(path, LW_TRACE_READ, &trace, error) : LW_NO_MEMORY(error);
    free(path);
    if (status == LW_OK) {
        status = lw_trace_load(trace, address[length] != '\0' ? address + length + 1 : NULL,
                               recording, error);
    }
    if (*recording != NULL) {
        (*recording)->owns_trace = true;
    } else {
        lw_trace_close(trace);
    }
    return status;
}

void lw_recording_free(lw_recording *recording) {
    if (recording == NULL) {
        return;
    }
    if (recording->owns_trace) {
        lw_trace_close(recording->trace);
    }
    lw_list_free(&recording->notes);
    lw_list_free(&recording->values);
    lw_map_free(&recording->tensors_by_name);
    lw_arena_free(&recording->arena);
    free(recording);
}

const lw_run_summary *lw_recording_summary(const lw_recording *recording) {
    return &recording->summary;
}

const char *lw_recording_note(const lw_recording *recording, size_t index) {
    return index < recording->notes.count ? ((const char **)recording->notes.items)[index] : NULL;
}

size_t lw_recording_value_count(const lw_recording *recording) {
    return recording->values.count;
}

const lw_recorded_value *lw_recording_value(const lw_recording *recording, size_t index) {
    const lw_recorded_value *values = recording->values.items;
    return index < recording->values.count ? &values[index] : NULL;
}

const lw_recorded_value *lw_recording_find(const lw_recording *recording, size_t sample,
                                           const char *tensor, const char *iteration,
                                           lw_value_role role) {
    if (recording->lender.find != NULL) {
        return iteration[0] == '\0' ? recording->lender.find(recording->lender.context, tensor)
                                    : NULL;
    }
    const lw_recorded_tensor *known = lw_map_get(&recording->tensors_by_name, tensor);
    if (known == NULL) {
        return NULL;
    }
    const lw_recorded_value *key = &(lw_recorded_value){
        .sample = sample,
        .tensor_id = (size_t)(known - recording->tensors),
        .iteration = iteration,
        .role = role,
    };
    const lw_recorded_value *const *found =
        bsearch(&key, recording->index, recording->values.count, sizeof key, compare_keys);
    return found != NULL ? *found : NULL;
}

const lw_recorded_value *lw_recording_find_final(const lw_recording *recording, size_t sample,
                                                 const char *tensor, const char *iteration) {
    static const lw_value_role roles[] = {LW_VALUE_INPUT, LW_VALUE_OUTPUT, LW_VALUE_TRACED};
    const lw_recorded_value *value = NULL;
    for (size_t i = 0; value == NULL && i < LW_COUNT(roles); i++) {
        value = lw_recording_find(recording, sample, tensor, iteration, roles[i]);
    }
    return value;
}

bool lw_values_identical(const lw_recorded_value *a, const lw_recorded_value *b) {
    return a->dtype == b->dtype && lw_shape_equal(&a->shape, &b->shape) &&
           strcmp(a->hash.digits, b->hash.digits) == 0;
}

lw_status lw_recording_read(const lw_recording *recording, const lw_recorded_value *value,
                            lw_array *array, lw_error *error) {
    *array = (lw_array){value->dtype, value->shape, NULL};
    if (recording->lender.read != NULL) {
        return recording->lender.read(recording->lender.context, value, array, error);
    }
    if (!value->has_elements) {
        return LW_FAIL(error, LW_ERROR_INVALID, "only the statistics of \"%s\" were recorded",
                       value->tensor);
    }
    return lw_value_read(recording->trace, value, array, error);
}
