/* Running statements. */
#include "trace/database.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lw_status lw_sql_failure(const lw_trace *trace, lw_error *error) {
    switch (sqlite3_errcode(trace->database)) {
    case SQLITE_NOMEM:
        return LW_NO_MEMORY(error);
    case SQLITE_NOTADB:
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s is not a trace: it is not an SQLite file",
                       trace->path);
    case SQLITE_CORRUPT:
        return lw_trace_damaged(trace, "it is truncated or was overwritten", error);
    case SQLITE_BUSY:
        return LW_FAIL(error, LW_ERROR_IO, "%s is in use by another process", trace->path);
    case SQLITE_READONLY:
        return LW_FAIL(error, LW_ERROR_IO, "%s: it or its folder is read-only%s", trace->path,
                       sqlite3_extended_errcode(trace->database) == SQLITE_READONLY_ROLLBACK
                           ? ", and an interrupted run must first be rolled back; copy it "
                             "elsewhere with its -journal file"
                           : "");
    case SQLITE_CANTOPEN:
        return LW_FAIL(error, LW_ERROR_IO, "%s: %s", trace->path,
                       strerror(sqlite3_system_errno(trace->database)));
    default:
        return LW_FAIL(error, LW_ERROR_IO, "%s: %s", trace->path, sqlite3_errmsg(trace->database));
    }
}

lw_status lw_trace_damaged(const lw_trace *trace, const char *what, lw_error *error) {
    return LW_FAIL(error, LW_ERROR_FORMAT, "%s is damaged: %s", trace->path, what);
}

static int bind(sqlite3_stmt *statement, int position, const lw_sql_value *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, position, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, position, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, position, value->bytes, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, position, value->bytes, value->size, SQLITE_STATIC);
    case SQLITE_NULL:
        return sqlite3_bind_null(statement, position);
    default:
        return sqlite3_bind_value(statement, position, value->bytes);
    }
}

static lw_status prepare(lw_trace *trace, const char *sql, sqlite3_stmt **statement,
                         lw_error *error) {
    *statement = lw_map_get(&trace->statements, sql);
    if (*statement != NULL) {
        return LW_OK;
    }
    if (sqlite3_prepare_v2(trace->database, sql, -1, statement, NULL) != SQLITE_OK) {
        return lw_sql_failure(trace, error);
    }
    return lw_map_put(&trace->statements, sql, *statement, error);
}

lw_status lw_sql_each(lw_trace *trace, const char *sql, lw_sql_values parameters, lw_sql_row on_row,
                      void *context, lw_error *error) {
    sqlite3_stmt *statement = NULL;
    LW_TRY(prepare(trace, sql, &statement, error));
    for (size_t i = 0; i < parameters.count; i++) {
        if (bind(statement, (int)i + 1, &parameters.values[i]) != SQLITE_OK) {
            return lw_sql_failure(trace, error);
        }
    }
    lw_status status = LW_OK;
    int code = SQLITE_ROW;
    while (status == LW_OK && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        status = on_row != NULL ? on_row(context, statement, error) : LW_OK;
    }
    if (status == LW_OK && code != SQLITE_DONE) {
        status = lw_sql_failure(trace, error);
    }
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

lw_status lw_sql_run(lw_trace *trace, const char *sql, lw_sql_values parameters, lw_error *error) {
    return lw_sql_each(trace, sql, parameters, NULL, NULL, error);
}

static lw_status take_integer(void *result, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    *(int64_t *)result = sqlite3_column_int64(row, 0);
    return LW_OK;
}

lw_status lw_sql_integer(lw_trace *trace, const char *sql, lw_sql_values parameters,
                         int64_t *result, lw_error *error) {
    *result = 0;
    return lw_sql_each(trace, sql, parameters, take_integer, result, error);
}

const char *lw_sql_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text != NULL ? text : "";
}

lw_status lw_sql_copy_texts(sqlite3_stmt *row, int first, lw_arena *arena,
                            const char **const *places, size_t count, lw_error *error) {
    for (size_t i = 0; i < count; i++) {
        *places[i] = lw_arena_string(arena, lw_sql_text(row, first + (int)i));
        if (*places[i] == NULL) {
            return LW_NO_MEMORY(error);
        }
    }
    return LW_OK;
}

lw_hash_text lw_sql_hash(sqlite3_stmt *row, int column) {
    lw_hash_text hash;
    snprintf(hash.digits, sizeof hash.digits, "%s", lw_sql_text(row, column));
    return hash;
}

bool lw_parse_shape(const char *text, lw_shape *shape) {
    *shape = (lw_shape){0};
    for (text += strspn(text, "["); *text != ']'; text += strspn(text, ", ")) {
        char *end = NULL;
        int64_t dim = strtoll(text, &end, 10);
        if (end == text || shape->rank == LW_MAX_RANK) {
            return false;
        }
        shape->dims[shape->rank++] = dim;
        text = end;
    }
    return lw_shape_count(shape) >= 0;
}
