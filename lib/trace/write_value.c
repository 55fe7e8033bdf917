/* Storing what one execution of a layer gave: values and timings. */
#include "trace/chunks.h"
#include "trace/extensions.h"
#include "trace/write.h"

#include <inttypes.h>
#include <string.h>

static void append_iteration(lw_text *text, lw_ints iteration) {
    for (size_t i = 0; i < iteration.count; i++) {
        lw_text_format(text, "%s%" PRId64, i > 0 ? "." : "", iteration.values[i]);
    }
}

lw_status lw_trace_add_timing(lw_trace *trace, const lw_layer *layer, const lw_step *step,
                              lw_error *error) {
    LW_TRY(lw_trace_require_run(trace, error));
    if (step->seconds < 0 && step->bytes_alive < 0) {
        return LW_OK;
    }
    bool taken = false;
    LW_TRY(lw_series_add_timing(trace, lw_layer_id(layer), step, &taken, error));
    return taken ? LW_OK : lw_trace_write_timing(trace, lw_layer_id(layer), step, error);
}

lw_status lw_trace_write_timing(lw_trace *trace, size_t layer, const lw_step *step,
                                lw_error *error) {
    lw_text_clear(&trace->text);
    append_iteration(&trace->text, step->iteration);
    LW_TRY(lw_text_status(&trace->text, error));
    return lw_sql_run(trace, "INSERT INTO timings VALUES (?, ?, ?, ?, ?, ?)",
                      SQL_VALUES(SQL_INT(trace->run), SQL_INT(step->sample), SQL_INT(layer),
                                 SQL_TEXT(lw_text_string(&trace->text)),
                                 step->seconds >= 0 ? SQL_REAL(step->seconds) : SQL_NULL,
                                 step->bytes_alive >= 0 ? SQL_INT(step->bytes_alive) : SQL_NULL),
                      error);
}

/* A trace holds numbers. A hash of each string is enough to tell whether two runs had the same. */
static lw_status add_strings(lw_trace *trace, const lw_value_key *key, const lw_value *value,
                             lw_error *error) {
    const char *const *strings = (const char *const *)value->array.data;
    lw_value hashes = {.tensor = value->tensor, .array = {LW_UINT32, value->array.shape, NULL}};
    LW_TRY(lw_array_allocate(&hashes.array, error));
    for (size_t i = 0; i < lw_array_count(&hashes.array); i++) {
        lw_array_set_int(&hashes.array, i, XXH32(strings[i], strlen(strings[i]), 0));
    }
    lw_status status = lw_trace_add_value(trace, key, &hashes, true, error);
    lw_array_free(&hashes.array);
    return status;
}

lw_status lw_trace_add_value(lw_trace *trace, const lw_value_key *key, const lw_value *value,
                             bool with_elements, lw_error *error) {
    LW_TRY(lw_trace_require_run(trace, error));
    const lw_array *array = &value->array;
    if (array->dtype == LW_STRING && array->data != NULL) {
        return add_strings(trace, key, value, error);
    }
    if (!lw_dtype_is_numeric(array->dtype) || lw_shape_count(&array->shape) < 0 ||
        (array->data == NULL && lw_array_count(array) > 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the value of \"%s\" is not an array of numbers",
                       lw_tensor_key(value->tensor));
    }
    lw_value_row row = {trace->next_value++, *key, *value};
    bool taken = false;
    LW_TRY(with_elements ? lw_series_add_value(trace, &row, &taken, error) : LW_OK);
    return taken ? LW_OK : lw_trace_write_value(trace, &row, with_elements, error);
}

lw_status lw_trace_write_value(lw_trace *trace, const lw_value_row *row, bool with_elements,
                               lw_error *error) {
    const lw_value_key *key = &row->key;
    const lw_value *value = &row->value;
    const lw_array *array = &value->array;
    lw_recorded_value stored = {.id = row->id,
                                .tensor_id = lw_tensor_id(value->tensor),
                                .tensor = lw_tensor_key(value->tensor),
                                .sample = key->sample,
                                .role = key->role};
    LW_TRY(with_elements && key->iteration.count == 0
               ? lw_elements_write(trace, &stored, array, error)
               : lw_chunks_write(trace, with_elements ? row->id : 0, array, &stored.hash, error));
    lw_statistics statistics = lw_array_statistics(array);

    lw_text_clear(&trace->text);
    lw_text_shape(&trace->text, NULL, &array->shape);
    size_t iteration = lw_trace_start_string(trace);
    append_iteration(&trace->text, key->iteration);
    size_t quantisation = lw_trace_start_string(trace);
    if (value->quantisation != NULL) {
        lw_text_quantisation(&trace->text, value->quantisation);
    }
    LW_TRY(lw_text_status(&trace->text, error));
    return lw_sql_run(
        trace,
        "INSERT INTO tensor_values"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, ?, ?, ?)",
        SQL_VALUES(SQL_INT(row->id), SQL_INT(trace->run), SQL_INT(key->sample),
                   SQL_INT(lw_tensor_id(value->tensor)),
                   SQL_TEXT(lw_trace_string(trace, iteration)),
                   SQL_TEXT(lw_value_role_names[key->role]), SQL_TEXT(lw_dtype_name(array->dtype)),
                   SQL_TEXT(lw_trace_string(trace, 0)), SQL_TEXT(value->executed_name),
                   SQL_TEXT(value->executed_layout), SQL_TEXT(lw_trace_string(trace, quantisation)),
                   SQL_REAL(statistics.min), SQL_REAL(statistics.max), SQL_REAL(statistics.mean),
                   SQL_INT(statistics.nan_count), SQL_INT(statistics.infinity_count),
                   SQL_TEXT(stored.hash.digits), SQL_INT(with_elements)),
        error);
}
