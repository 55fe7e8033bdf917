/* Listing and naming the runs of a trace. */
#include "trace/database.h"

#include <string.h>

bool lw_run_is_reference(const lw_run_summary *run) {
    return strcmp(run->backend, "reference") == 0;
}

bool lw_run_is_import(const lw_run_summary *run) {
    return strcmp(run->backend, "import") == 0;
}

const char *lw_fidelity_name(lw_fidelity fidelity) {
    if (fidelity == LW_FIDELITY_EXACT) {
        return "exact";
    }
    return fidelity == LW_FIDELITY_CHANGED ? "changed" : "unknown";
}

static lw_fidelity fidelity_from_name(const char *name) {
    if (strcmp(name, lw_fidelity_name(LW_FIDELITY_EXACT)) == 0) {
        return LW_FIDELITY_EXACT;
    }
    bool changed = strcmp(name, lw_fidelity_name(LW_FIDELITY_CHANGED)) == 0;
    return changed ? LW_FIDELITY_CHANGED : LW_FIDELITY_UNKNOWN;
}

typedef struct listing {
    lw_trace *trace;
    lw_list runs;
} listing;

#define RUNS_QUERY(further_members, columns_of_format_2)                                           \
    "SELECT id, precision, fidelity,"                                                              \
    " (SELECT count(DISTINCT sample) FROM tensor_values WHERE run = runs.id),"                     \
    " (SELECT count(*) FROM (SELECT DISTINCT sample, tensor, iteration FROM tensor_values"         \
    "  WHERE run = runs.id)) + " further_members ", " columns_of_format_2 ","                      \
    " name, created, model_path, model_hash, backend, backend_version, options, method, cpu,"      \
    " weights_path FROM runs ORDER BY id"

static const char runs_query[] = RUNS_QUERY(
    "(SELECT coalesce(sum(count - 1), 0) FROM series CROSS JOIN tensor_values v ON v.id = value"
    " WHERE v.run = runs.id)",
    "numerics, added_samples, unplaced, carries_state");
/* Reading leaves an older file as it is. */
static const char runs_query_of_format_1[] =
    RUNS_QUERY("0", LW_NUMERICS_OF_FORMAT_1 ", 0, " LW_UNPLACED_OF_FORMAT_1 ", 0");

static lw_status read_run(void *context, sqlite3_stmt *row, lw_error *error) {
    listing *self = context;
    lw_run_summary run = {
        .id = sqlite3_column_int64(row, 0),
        .fidelity = fidelity_from_name(lw_sql_text(row, 2)),
        .sample_count = (size_t)sqlite3_column_int64(row, 3),
        .value_count = (size_t)sqlite3_column_int64(row, 4),
        .added_count = (size_t)sqlite3_column_int64(row, 6),
        .unplaced_count = (size_t)sqlite3_column_int64(row, 7),
        .carries_state = sqlite3_column_int(row, 8) != 0,
    };
    const char *numerics = lw_sql_text(row, 5);
    if (numerics[0] != '\0' && lw_parse_numerics(numerics, &run.numerics, NULL) != LW_OK) {
        return lw_trace_damaged(self->trace, "a run has unknown numerics", error);
    }
    if (run.added_count > run.sample_count) {
        return lw_trace_damaged(self->trace, "a run has more added samples than samples", error);
    }
    run.numerics.storage = lw_dtype_from_name(lw_sql_text(row, 1));
    const char **texts[] = {&run.name,    &run.created,     &run.model_path, &run.model_hash,
                            &run.backend, &run.version,     &run.options,    &run.method,
                            &run.cpu,     &run.weights_path};
    LW_TRY(lw_sql_copy_texts(row, 9, &self->trace->arena, texts, LW_COUNT(texts), error));
    return lw_list_push(&self->runs, &run, sizeof run, error);
}

lw_status lw_trace_runs(lw_trace *trace, const lw_run_summary **runs, size_t *count,
                        lw_error *error) {
    listing self = {.trace = trace};
    bool empty = false;
    lw_status status = lw_trace_check_format(trace, &empty, error);
    if (status == LW_OK && !empty) {
        const char *query = trace->format < 2 ? runs_query_of_format_1 : runs_query;
        status = lw_sql_each(trace, query, SQL_NO_VALUES, read_run, &self, error);
    }
    *count = self.runs.count;
    *runs = lw_arena_copy(&trace->arena, self.runs.items, self.runs.count, sizeof **runs);
    lw_list_free(&self.runs);
    return status == LW_OK && *runs == NULL ? LW_NO_MEMORY(error) : status;
}

lw_status lw_trace_free_run_name(lw_trace *trace, const char *wanted, const char **name,
                                 lw_error *error) {
    *name = lw_arena_string(&trace->arena, wanted);
    for (size_t number = 2; *name != NULL; number++) {
        int64_t holder = 0;
        LW_TRY(lw_sql_integer(trace, "SELECT id FROM runs WHERE name = ?",
                              SQL_VALUES(SQL_TEXT(*name)), &holder, error));
        if (holder == 0) {
            return LW_OK;
        }
        *name = lw_arena_format(&trace->arena, "%s-%zu", wanted, number);
    }
    return LW_NO_MEMORY(error);
}
