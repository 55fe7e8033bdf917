/* Names, numbers and runs as JSON. */
#include "report/json.h"

#include <math.h>

json_t *lw_json_name(const char *name) {
    if (name == NULL) {
        return json_null();
    }
    /* JSON escapes control characters itself, so only what is not UTF-8 needs changing. */
    json_t *string = json_string(name);
    if (string == NULL) {
        lw_text text = {0};
        lw_text_printable(&text, name);
        string = text.failed ? NULL : json_string(lw_text_string(&text));
        lw_text_free(&text);
    }
    return string;
}

json_t *lw_json_push(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) != 0) {
        json_decref(list);
        return NULL;
    }
    return list;
}

json_t *lw_json_names(const char *const *names, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        list = lw_json_push(list, lw_json_name(names[i]));
    }
    return list;
}

json_t *lw_json_number(double value) {
    if (isnan(value)) {
        return json_string("nan");
    }
    if (isinf(value)) {
        return json_string(value > 0 ? "inf" : "-inf");
    }
    return json_real(value);
}

json_t *lw_json_number_or_null(double value) {
    return isnan(value) ? json_null() : lw_json_number(value);
}

json_t *lw_json_ints(const int64_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        list = lw_json_push(list, json_integer(values[i]));
    }
    return list;
}

json_t *lw_json_count(size_t count) {
    return json_integer((json_int_t)count);
}

json_t *lw_json_object(const lw_json_member *members, size_t count) {
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        if (json_object_set_new(object, members[i].key, members[i].value) != 0) {
            json_decref(object);
            object = NULL;
        }
    }
    return object;
}

static json_t *numerics_json(const lw_numerics *numerics) {
    bool has_sums = numerics->accumulation != LW_DTYPE_UNKNOWN;
    const lw_json_member members[] = {
        {"accumulation", lw_json_name(has_sums ? lw_dtype_name(numerics->accumulation) : NULL)},
        {"tf32", json_boolean(numerics->tf32)},
        {"flush_to_zero", json_boolean(numerics->flush_to_zero)},
        {"fast_convolution", json_boolean(numerics->fast_convolution)},
        {"skipped_roundings", json_boolean(numerics->skipped_roundings)},
        {"floored_means", json_boolean(numerics->floored_means)},
        {"int8", json_boolean(numerics->int8)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

json_t *lw_json_run(const lw_run_summary *run) {
    bool uniform = run->precision != LW_DTYPE_UNKNOWN;
    const lw_json_member members[] = {
        {"id", json_integer(run->id)},
        {"name", lw_json_name(run->name)},
        {"created", lw_json_name(run->created)},
        {"model", lw_json_name(run->model_path)},
        {"model_hash", lw_json_name(run->model_hash)},
        {"backend", lw_json_name(run->backend)},
        {"version", lw_json_name(run->version)},
        {"options", lw_json_name(run->options)},
        {"precision", lw_json_name(uniform ? lw_dtype_name(run->precision) : NULL)},
        {"numerics", numerics_json(&run->numerics)},
        {"method", lw_json_name(run->method)},
        {"fidelity", lw_json_name(lw_fidelity_name(run->fidelity))},
        {"cpu", lw_json_name(run->cpu)},
        {"samples", lw_json_count(run->sample_count)},
        {"added_samples", lw_json_count(run->added_count)},
        {"values", lw_json_count(run->value_count)},
        {"unplaced", lw_json_count(run->unplaced_count)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

lw_status lw_json_print(json_t *document, FILE *stream, lw_error *error) {
    if (document == NULL) {
        return LW_NO_MEMORY(error);
    }
    int failed = json_dumpf(document, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    json_decref(document);
    fputc('\n', stream);
    return failed ? LW_FAIL(error, LW_ERROR_IO, "cannot write the output") : LW_OK;
}
