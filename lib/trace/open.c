/* Opening and closing a trace. */
#include "trace/database.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUSY_MILLISECONDS = 60000,
};

static const char settings[] = "PRAGMA cache_size = -8192; PRAGMA trusted_schema = OFF;";

/* SQLite would go on to try reading the new file, and report that there is none. */
static lw_status require_folder(const char *path, lw_error *error) {
    char *copy = strdup(path);
    lw_status status =
        copy != NULL && access(dirname(copy), W_OK) == 0
            ? LW_OK
            : LW_FAIL(error, LW_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
    free(copy);
    return status;
}

static lw_status connect(lw_trace *trace, const char *path, lw_trace_mode mode, lw_error *error) {
    struct stat existing;
    bool exists = path != NULL && stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) {
        return LW_FAIL(error, LW_ERROR_IO, "%s is not a trace: it is not a plain file", path);
    }
    /* SQLite takes a file shorter than its header for an empty database, and would overwrite it. */
    if (exists && existing.st_size > 0 && existing.st_size < 100) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s is not a trace: it is not an SQLite file", path);
    }
    LW_TRY(path != NULL && !exists && mode == LW_TRACE_APPEND ? require_folder(path, error)
                                                              : LW_OK);
    /* The prefix keeps names such as ":memory:" and "file:x" from meaning anything to SQLite. */
    const char *name =
        path == NULL ? ""
                     : lw_arena_format(&trace->arena, "%s%s", path[0] == '/' ? "" : "./", path);
    trace->path = lw_arena_string(&trace->arena, path != NULL ? path : "the temporary trace");
    if (name == NULL || trace->path == NULL) {
        return LW_NO_MEMORY(error);
    }
    /* A reader asks to write too, so that it can roll back what a killed writer left. SQLite
     * settles for reading where the file allows no more. */
    int flags = SQLITE_OPEN_READWRITE | (mode == LW_TRACE_APPEND ? SQLITE_OPEN_CREATE : 0);
    if (sqlite3_open_v2(name, &trace->database, flags, NULL) != SQLITE_OK) {
        return lw_sql_failure(trace, error);
    }
    trace->created = path != NULL && !exists;
    sqlite3_busy_timeout(trace->database, BUSY_MILLISECONDS);
    /* A view or a trigger in a table's place would run the file's own SQL, perhaps for ever. */
    sqlite3_db_config(trace->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(trace->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    if (sqlite3_exec(trace->database, settings, NULL, NULL, NULL) != SQLITE_OK) {
        return lw_sql_failure(trace, error);
    }
    bool empty = false;
    LW_TRY(lw_trace_check_format(trace, &empty, error));
    if (mode == LW_TRACE_APPEND) {
        return LW_OK;
    }
    if (empty) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s is empty: no run was completed in it",
                       trace->path);
    }
    return lw_sql_run(trace, "PRAGMA query_only = ON", SQL_NO_VALUES, error);
}

lw_status lw_trace_open(const char *path, lw_trace_mode mode, lw_trace **trace, lw_error *error) {
    *trace = calloc(1, sizeof **trace);
    if (*trace == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = connect(*trace, path, mode, error);
    if (status != LW_OK) {
        lw_trace_close(*trace);
        *trace = NULL;
    }
    return status;
}

/* The lock shows that no other process has begun to use the file meanwhile. */
static void remove_if_unused(lw_trace *trace) {
    sqlite3_busy_timeout(trace->database, 0);
    bool empty = false;
    if (lw_sql_run(trace, "BEGIN EXCLUSIVE", SQL_NO_VALUES, NULL) == LW_OK &&
        lw_trace_check_format(trace, &empty, NULL) == LW_OK && empty) {
        unlink(trace->path);
    }
    lw_trace_abandon_run(trace);
}

void lw_trace_close(lw_trace *trace) {
    if (trace == NULL) {
        return;
    }
    if (trace->database != NULL) {
        lw_trace_abandon_run(trace);
        if (trace->created) {
            remove_if_unused(trace);
        }
        for (sqlite3_stmt *next = NULL;
             (next = sqlite3_next_stmt(trace->database, NULL)) != NULL;) {
            sqlite3_finalize(next);
        }
        sqlite3_close(trace->database);
    }
    lw_map_free(&trace->statements);
    lw_text_free(&trace->text);
    lw_arena_free(&trace->arena);
    free(trace);
}

/* Paths can hold "@" too, so it starts a run's name only after an existing file or ".db". */
size_t lw_trace_path_length(const char *address) {
    const char *at = strrchr(address, '@');
    if (at == NULL || strchr(at, '/') != NULL || access(address, F_OK) == 0) {
        return strlen(address);
    }
    size_t length = (size_t)(at - address);
    char *path = strndup(address, length);
    struct stat existing;
    bool is_path = (length > 3 && strncmp(at - 3, ".db", 3) == 0) ||
                   (path != NULL && stat(path, &existing) == 0 && S_ISREG(existing.st_mode));
    free(path);
    return is_path ? length : strlen(address);
}
