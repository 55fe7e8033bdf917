/* The open trace, and statements on it. */
#ifndef LW_TRACE_DATABASE_H
#define LW_TRACE_DATABASE_H

#include "base/arena.h"
#include "base/map.h"

#include <layerwalk/list.h>
#include <layerwalk/trace.h>

#include <sqlite3.h>

struct lw_trace {
    sqlite3 *database;
    const char *path;
    bool created;       /* By this handle, and nothing has been committed to it. */
    bool is_writing;    /* A transaction was begun, and has been neither committed nor abandoned. */
    int64_t run;        /* The one being written, or 0. */
    int64_t format;     /* As lw_trace_check_format() last found it. */
    int64_t next_value; /* The id that it gets. */
    lw_list value_series; /* By tensor, and by layer: see series.h. */
    lw_list timing_series;
    lw_map statements; /* SQL to its prepared statement. */
    lw_arena arena;
    lw_text text; /* Scratch. */
};

typedef struct lw_sql_value {
    int type; /* SQLITE_INTEGER and so on, or 0 for a column of another statement's row. */
    int64_t integer;
    double real;
    const void *bytes; /* NULL text is stored as NULL, as NaN is. */
    size_t size;
} lw_sql_value;

#define SQL_INT(value) ((lw_sql_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SQL_REAL(value) ((lw_sql_value){.type = SQLITE_FLOAT, .real = (value)})
#define SQL_TEXT(value) ((lw_sql_value){.type = SQLITE_TEXT, .bytes = (value)})
#define SQL_BLOB(data, length)                                                                     \
    ((lw_sql_value){.type = SQLITE_BLOB, .bytes = (data), .size = (length)})
#define SQL_COLUMN(row, column) ((lw_sql_value){.bytes = sqlite3_column_value(row, column)})
#define SQL_NULL ((lw_sql_value){.type = SQLITE_NULL})
#define SQL_VALUES(...)                                                                            \
    ((lw_sql_values){(lw_sql_value[]){__VA_ARGS__}, LW_COUNT(((lw_sql_value[]){__VA_ARGS__}))})
#define SQL_NO_VALUES ((lw_sql_values){0})

typedef struct lw_sql_values {
    const lw_sql_value *values;
    size_t count;
} lw_sql_values;

typedef lw_status (*lw_sql_row)(void *context, sqlite3_stmt *row, lw_error *error);

/* Each runs one statement. `sql` must be a literal: it is prepared once and kept. */
LW_MUST_USE lw_status lw_sql_each(lw_trace *trace, const char *sql, lw_sql_values parameters,
                                  lw_sql_row on_row, void *context, lw_error *error);
LW_MUST_USE lw_status lw_sql_run(lw_trace *trace, const char *sql, lw_sql_values parameters,
                                 lw_error *error);
/* The first column of the last row; 0 if there is no row. */
LW_MUST_USE lw_status lw_sql_integer(lw_trace *trace, const char *sql, lw_sql_values parameters,
                                     int64_t *result, lw_error *error);

/* Fails with what SQLite last said of this trace. */
LW_MUST_USE lw_status lw_sql_failure(const lw_trace *trace, lw_error *error);
LW_MUST_USE lw_status lw_trace_damaged(const lw_trace *trace, const char *what, lw_error *error);

/* A text column, with NULL as "". Valid until the next row. */
const char *lw_sql_text(sqlite3_stmt *row, int column);
lw_hash_text lw_sql_hash(sqlite3_stmt *row, int column);
/* Reads "[1, 3]". False unless it is a shape whose sizes are all known. */
bool lw_parse_shape(const char *text, lw_shape *shape);
/* Copies consecutive text columns into the arena, one for each of `count` places. */
LW_MUST_USE lw_status lw_sql_copy_texts(sqlite3_stmt *row, int first, lw_arena *arena,
                                        const char **const *places, size_t count, lw_error *error);

/* Checks that the file is a trace of a format that is understood. Sets `empty` if it is a database
 * with nothing in it. */
LW_MUST_USE lw_status lw_trace_check_format(lw_trace *trace, bool *empty, lw_error *error);
/* Starts a transaction that writes, with the tables in place and in today's format. A new file is
 * laid out for about `bytes` of values. */
LW_MUST_USE lw_status lw_trace_begin_writing(lw_trace *trace, double bytes, lw_error *error);
/* Sets `next_value` past the ids that are taken. */
LW_MUST_USE lw_status lw_trace_find_next_value(lw_trace *trace, lw_error *error);
LW_MUST_USE lw_status lw_trace_commit(lw_trace *trace, lw_error *error);

/* Format 1 stored no numerics: its backend's name stood for them. This is the `numerics` column of
 * such a run. */
#define LW_NUMERICS_OF_FORMAT_1                                                                    \
    "CASE backend WHEN 'mnn' THEN 'fast-convolution+floored-means'"                                \
    " WHEN 'openvino' THEN 'skipped-roundings' END"
/* It counted an import's unplaced arrays only in a note for each sample, which began with the
 * number. This is the `unplaced` column. */
#define LW_UNPLACED_OF_FORMAT_1                                                                    \
    "(SELECT coalesce(sum(CAST(text AS INTEGER)), 0) FROM notes WHERE run = runs.id"               \
    " AND text GLOB '[0-9]* array* named after no tensor of the model, such as *')"

/* Stores the columns of the run with this `id` that format 2 added. */
LW_MUST_USE lw_status lw_trace_declare(lw_trace *trace, lw_run_summary run, lw_error *error);

/* `wanted`, or the first of wanted-2, wanted-3 and so on that no run has. In the trace's arena. */
LW_MUST_USE lw_status lw_trace_free_run_name(lw_trace *trace, const char *wanted, const char **name,
                                             lw_error *error);

/* The words by which files store lw_value_role. */
extern const char *const lw_value_role_names[LW_VALUE_OUTPUT + 1];

#endif
