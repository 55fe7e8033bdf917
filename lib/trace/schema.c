/* The trace format: its identity, its version and its tables, as docs/trace-format.md describes
 * them. */
#include "trace/series.h"

#include <inttypes.h>

enum {
    APPLICATION_ID = 0x4c574c4b, /* "LWLK" */
    FORMAT_VERSION = 2,
};

const char *const lw_value_role_names[] = {
    [LW_VALUE_INPUT] = "input",
    [LW_VALUE_TRACED] = "traced",
    [LW_VALUE_OUTPUT] = "output",
};

/* The tables that format 2 added. */
#define LATER_TABLES                                                                               \
    "CREATE TABLE origins (\n"                                                                     \
    "  run INTEGER, layer INTEGER, label TEXT NOT NULL, module TEXT NOT NULL,\n"                   \
    "  file TEXT NOT NULL, line INTEGER NOT NULL, code TEXT NOT NULL,\n"                           \
    "  PRIMARY KEY (run, layer)) WITHOUT ROWID;\n"                                                 \
    "CREATE TABLE extensions (\n"                                                                  \
    "  value INTEGER PRIMARY KEY, base INTEGER NOT NULL, kept INTEGER NOT NULL,\n"                 \
    "  hash TEXT NOT NULL, seal TEXT NOT NULL);\n"                                                 \
    "CREATE TABLE series (\n"                                                                      \
    "  value INTEGER PRIMARY KEY, count INTEGER NOT NULL, id_step INTEGER NOT NULL);\n"

static const char tables[] =
    "CREATE TABLE runs (\n"
    "  id INTEGER PRIMARY KEY, name TEXT NOT NULL, created TEXT NOT NULL,\n"
    "  model_path TEXT NOT NULL, model_hash TEXT NOT NULL, model_format TEXT NOT NULL,\n"
    "  backend TEXT NOT NULL, backend_version TEXT, options TEXT, precision TEXT, method TEXT,\n"
    "  fidelity TEXT, cpu TEXT, layerwalk_version TEXT NOT NULL, weights_path TEXT,\n"
    "  numerics TEXT, added_samples INTEGER NOT NULL DEFAULT 0,\n"
    "  unplaced INTEGER NOT NULL DEFAULT 0, carries_state INTEGER NOT NULL DEFAULT 0);\n"
    "CREATE TABLE notes (run INTEGER NOT NULL, text TEXT NOT NULL);\n"
    "CREATE TABLE layers (\n"
    "  run INTEGER, id INTEGER, name TEXT NOT NULL, kind TEXT NOT NULL, title TEXT NOT NULL,\n"
    "  source_op TEXT NOT NULL, owner INTEGER, graph TEXT NOT NULL, is_random INTEGER NOT NULL,\n"
    "  PRIMARY KEY (run, id)) WITHOUT ROWID;\n"
    "CREATE TABLE fields (\n"
    "  run INTEGER, layer INTEGER, position INTEGER, name TEXT NOT NULL, value TEXT NOT NULL,\n"
    "  is_default INTEGER NOT NULL, PRIMARY KEY (run, layer, position)) WITHOUT ROWID;\n"
    "CREATE TABLE layer_inputs (\n"
    "  run INTEGER, layer INTEGER, position INTEGER, tensor INTEGER NOT NULL, role TEXT NOT NULL,\n"
    "  PRIMARY KEY (run, layer, position)) WITHOUT ROWID;\n"
    "CREATE TABLE tensors (\n"
    "  run INTEGER, id INTEGER, name TEXT NOT NULL, role TEXT NOT NULL, dtype TEXT NOT NULL,\n"
    "  shape TEXT NOT NULL, producer INTEGER, is_output INTEGER NOT NULL, quantisation TEXT,\n"
    "  PRIMARY KEY (run, id)) WITHOUT ROWID;\n"
    "CREATE TABLE executed_nodes (\n"
    "  run INTEGER, id INTEGER, name TEXT NOT NULL, op TEXT NOT NULL, inputs TEXT NOT NULL,\n"
    "  outputs TEXT NOT NULL, PRIMARY KEY (run, id)) WITHOUT ROWID;\n"
    "CREATE TABLE timings (\n"
    "  run INTEGER NOT NULL, sample INTEGER NOT NULL, layer INTEGER NOT NULL,\n"
    "  iteration TEXT NOT NULL, seconds REAL, bytes_alive INTEGER);\n"
    "CREATE TABLE tensor_values (\n"
    "  id INTEGER PRIMARY KEY, run INTEGER NOT NULL, sample INTEGER NOT NULL,\n"
    "  tensor INTEGER NOT NULL, iteration TEXT NOT NULL, role TEXT NOT NULL,\n"
    "  dtype TEXT NOT NULL, shape TEXT NOT NULL, executed_name TEXT, executed_layout TEXT,\n"
    "  quantisation TEXT, min REAL, max REAL, mean REAL, nan_count INTEGER NOT NULL,\n"
    "  infinity_count INTEGER NOT NULL, hash TEXT NOT NULL, has_elements INTEGER NOT NULL,\n"
    "  UNIQUE (run, sample, tensor, iteration, role));\n"
    "CREATE TABLE value_chunks (\n"
    "  value INTEGER, position INTEGER, chunk INTEGER NOT NULL,\n"
    "  PRIMARY KEY (value, position)) WITHOUT ROWID;\n"
    "CREATE TABLE chunks (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, data BLOB NOT "
    "NULL);\n" LATER_TABLES;

static const char from_format_1[] = LATER_TABLES
    "ALTER TABLE runs ADD COLUMN numerics TEXT;"
    "ALTER TABLE runs ADD COLUMN added_samples INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN unplaced INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE runs ADD COLUMN carries_state INTEGER NOT NULL DEFAULT 0;"
    "UPDATE runs SET numerics = " LW_NUMERICS_OF_FORMAT_1 ", unplaced = " LW_UNPLACED_OF_FORMAT_1;

lw_status lw_trace_check_format(lw_trace *trace, bool *empty, lw_error *error) {
    int64_t application = 0;
    int64_t version = 0;
    int64_t objects = 0;
    LW_TRY(lw_sql_integer(trace, "SELECT count(*) FROM sqlite_master", SQL_NO_VALUES, &objects,
                          error));
    LW_TRY(lw_sql_integer(trace, "PRAGMA application_id", SQL_NO_VALUES, &application, error));
    LW_TRY(lw_sql_integer(trace, "PRAGMA user_version", SQL_NO_VALUES, &version, error));
    trace->format = version;
    *empty = application == 0 && version == 0 && objects == 0;
    if (!*empty && application != APPLICATION_ID) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "%s is not a trace: it is another program's SQLite database", trace->path);
    }
    if (version > FORMAT_VERSION) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "%s is a trace of format %" PRId64
                       ", from a newer Layerwalk; this one reads up to format %d",
                       trace->path, version, FORMAT_VERSION);
    }
    return LW_OK;
}

static lw_status prepare_tables(lw_trace *trace, lw_error *error) {
    bool empty = false;
    LW_TRY(lw_trace_check_format(trace, &empty, error));
    trace->created &= empty;
    if (trace->format == FORMAT_VERSION) {
        return LW_OK;
    }
    lw_text_clear(&trace->text);
    lw_text_format(&trace->text, "PRAGMA application_id = %d; PRAGMA user_version = %d; %s",
                   APPLICATION_ID, FORMAT_VERSION, empty ? tables : from_format_1);
    LW_TRY(lw_text_status(&trace->text, error));
    int code = sqlite3_exec(trace->database, lw_text_string(&trace->text), NULL, NULL, NULL);
    return code == SQLITE_OK ? LW_OK : lw_sql_failure(trace, error);
}

/* Large pages write tensors about as fast as a plain file does, but each table and index takes at
 * least one. A file that has tables keeps its size of page. */
static lw_status choose_pages(lw_trace *trace, double bytes, lw_error *error) {
    const double outweighs_large_pages = 4e6;
    const char *setting =
        bytes < outweighs_large_pages ? "PRAGMA page_size = 4096" : "PRAGMA page_size = 65536";
    int code = sqlite3_exec(trace->database, setting, NULL, NULL, NULL);
    return code == SQLITE_OK ? LW_OK : lw_sql_failure(trace, error);
}

lw_status lw_trace_find_next_value(lw_trace *trace, lw_error *error) {
    LW_TRY(
        lw_sql_integer(trace,
                       "SELECT max((SELECT coalesce(max(id), 0) FROM tensor_values),"
                       " (SELECT coalesce(max(value + (count - 1) * id_step), 0) FROM series)) + 1",
                       SQL_NO_VALUES, &trace->next_value, error));
    return trace->next_value > 0 && trace->next_value < INT64_MAX / 2
               ? LW_OK
               : lw_trace_damaged(trace, "an id is out of range", error);
}

lw_status lw_trace_begin_writing(lw_trace *trace, double bytes, lw_error *error) {
    LW_TRY(choose_pages(trace, bytes, error));
    LW_TRY(lw_sql_run(trace, "BEGIN IMMEDIATE", SQL_NO_VALUES, error));
    trace->is_writing = true;
    lw_status status = prepare_tables(trace, error);
    if (status != LW_OK) {
        lw_trace_abandon_run(trace);
    }
    return status;
}

lw_status lw_trace_commit(lw_trace *trace, lw_error *error) {
    LW_TRY(lw_sql_run(trace, "COMMIT", SQL_NO_VALUES, error));
    trace->run = 0;
    trace->created = false;
    trace->is_writing = false;
    return LW_OK;
}

void lw_trace_abandon_run(lw_trace *trace) {
    lw_series_forget(trace);
    if (!sqlite3_get_autocommit(trace->database)) {
        sqlite3_exec(trace->database, "ROLLBACK", NULL, NULL, NULL);
    }
    /* After a failed write SQLite leaves the journal, and the run's pages, to the next reader. */
    if (trace->is_writing) {
        sqlite3_exec(trace->database, "PRAGMA schema_version", NULL, NULL, NULL);
    }
    trace->is_writing = false;
    trace->run = 0;
}
