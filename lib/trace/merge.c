/* Copying runs from one trace into another, and joining the shards of a run. */
#include "trace/chunks.h"

#include <layerwalk/output.h>

#include <string.h>
#include <sys/stat.h>

enum {
    MOST_COLUMNS = 24,
};

typedef struct merger {
    lw_trace *target;
    lw_trace *source;
    int64_t first_new_run; /* Runs before this one were there already, and are left alone. */
    int64_t target_run;
    const char *insert; /* For the rows being copied. */
    lw_list samples;    /* int64_t: those of the source run. */
    lw_error *error;
} merger;

/* The first parameter of each statement is the run's id in the target, and is not selected. */
typedef struct table {
    const char *select;
    const char *insert;
    bool every_shard; /* Otherwise shards have the same rows, and the first gives them. */
} table;

static const table tables[] = {
    {"SELECT id, name, kind, title, source_op, owner, graph, is_random FROM layers WHERE run = ?",
     "INSERT INTO layers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", false},
    {"SELECT layer, position, name, value, is_default FROM fields WHERE run = ?",
     "INSERT INTO fields VALUES (?, ?, ?, ?, ?, ?)", false},
    {"SELECT layer, position, tensor, role FROM layer_inputs WHERE run = ?",
     "INSERT INTO layer_inputs VALUES (?, ?, ?, ?, ?)", false},
    {"SELECT id, name, role, dtype, shape, producer, is_output, quantisation FROM tensors WHERE "
     "run = ?",
     "INSERT INTO tensors VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", false},
    {"SELECT id, name, op, inputs, outputs FROM executed_nodes WHERE run = ?",
     "INSERT INTO executed_nodes VALUES (?, ?, ?, ?, ?, ?)", false},
    {"SELECT sample, layer, iteration, seconds, bytes_alive FROM timings WHERE run = ?",
     "INSERT INTO timings VALUES (?, ?, ?, ?, ?, ?)", true},
    {"SELECT text FROM notes WHERE run = ? ORDER BY rowid",
     "INSERT INTO notes SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM notes WHERE run = ?1 AND "
     "text = ?2)",
     true},
};

/* Runs `sql` on the target with `first`, then the row's columns from `skip` on. */
static lw_status pass_row(merger *self, const char *sql, lw_sql_value first, sqlite3_stmt *row,
                          int skip, int64_t *result) {
    lw_sql_value values[MOST_COLUMNS] = {first};
    size_t count = 1;
    for (int column = skip; column < sqlite3_column_count(row); column++) {
        values[count++] = SQL_COLUMN(row, column);
    }
    return lw_sql_integer(self->target, sql, (lw_sql_values){values, count}, result, self->error);
}

static lw_status copy_row(void *context, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    merger *self = context;
    int64_t unused = 0;
    return pass_row(self, self->insert, SQL_INT(self->target_run), row, 0, &unused);
}

typedef struct value_copy {
    merger *owner;
    int64_t id; /* In the target. */
} value_copy;

static lw_status copy_chunk(void *context, sqlite3_stmt *row, lw_error *error) {
    const value_copy *value = context;
    lw_array bytes = {LW_UINT8, {.rank = 1}, (void *)sqlite3_column_blob(row, 2)};
    bytes.shape.dims[0] = sqlite3_column_bytes(row, 2);
    XXH128_canonical_t hash = lw_chunk_hash(bytes.data, lw_array_bytes(&bytes));
    const void *stored = sqlite3_column_blob(row, 1);
    if (sqlite3_column_bytes(row, 1) != sizeof hash || memcmp(stored, &hash, sizeof hash) != 0) {
        return lw_trace_damaged(value->owner->source, "a chunk does not match its hash", error);
    }
    return lw_chunk_store(value->owner->target, value->id, (size_t)sqlite3_column_int64(row, 0),
                          &bytes, &hash, error);
}

static lw_status copy_value(void *context, sqlite3_stmt *row, lw_error *error) {
    value_copy value = {context, 0};
    merger *self = context;
    LW_TRY(pass_row(self,
                    "INSERT INTO tensor_values VALUES (?2, ?1, ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                    "?, ?, ?, ?, ?)",
                    SQL_INT(self->target_run), row, 1, &value.id));
    value.id = sqlite3_last_insert_rowid(self->target->database);
    return lw_sql_each(self->source,
                       "SELECT position, hash, data FROM value_chunks LEFT JOIN chunks ON id = "
                       "chunk WHERE value = ?",
                       SQL_VALUES(SQL_COLUMN(row, 0)), copy_chunk, &value, error);
}

/* These refer to values by id, and have no column for the run. */
static const table value_tables[] = {
    {"SELECT value + ?2, base + ?2, kept, e.hash, seal FROM extensions e"
     " JOIN tensor_values ON id = value WHERE run = ?1",
     "INSERT INTO extensions VALUES (?2, ?3, ?4, ?5, ?6)", true},
    {"SELECT value + ?2, count, id_step FROM series JOIN tensor_values ON id = value WHERE run = "
     "?1",
     "INSERT INTO series VALUES (?2, ?3, ?4)", true},
};

/* All ids move by the same amount, which keeps the members of a series in their places. */
static lw_status copy_values(merger *self, lw_sql_value run) {
    int64_t shift = 0;
    LW_TRY(lw_trace_find_next_value(self->target, self->error));
    LW_TRY(lw_sql_integer(self->source, "SELECT ?2 - min(id) FROM tensor_values WHERE run = ?1",
                          SQL_VALUES(run, SQL_INT(self->target->next_value)), &shift, self->error));
    for (size_t i = 0; self->source->format > 1 && i < LW_COUNT(value_tables); i++) {
        self->insert = value_tables[i].insert;
        LW_TRY(lw_sql_each(self->source, value_tables[i].select, SQL_VALUES(run, SQL_INT(shift)),
                           copy_row, self, self->error));
    }
    return lw_sql_each(
        self->source,
        "SELECT id, id + ?2, sample, tensor, iteration, role, dtype, shape, executed_name,"
        " executed_layout, quantisation, min, max, mean, nan_count, infinity_count, hash,"
        " has_elements FROM tensor_values WHERE run = ?1 ORDER BY id",
        SQL_VALUES(run, SQL_INT(shift)), copy_value, self, self->error);
}

static lw_status note_sample(void *context, sqlite3_stmt *row, lw_error *error) {
    int64_t sample = sqlite3_column_int64(row, 0);
    return lw_list_push(context, &sample, sizeof sample, error);
}

/* Takes the first run that was made the same way and has none of the same samples. */
static lw_status consider_sibling(void *context, sqlite3_stmt *row, lw_error *error) {
    merger *self = context;
    int64_t shared = self->target_run;
    for (size_t i = 0; shared == 0 && i < self->samples.count; i++) {
        LW_TRY(lw_sql_integer(
            self->target, "SELECT 1 FROM tensor_values WHERE run = ? AND sample = ? LIMIT 1",
            SQL_VALUES(SQL_COLUMN(row, 0), SQL_INT(((int64_t *)self->samples.items)[i])), &shared,
            error));
    }
    self->target_run = shared == 0 ? sqlite3_column_int64(row, 0) : self->target_run;
    return LW_OK;
}

static lw_status find_sibling(merger *self, const lw_run_summary *run) {
    self->target_run = 0;
    self->samples.count = 0;
    /* Added samples are known by being a run's last, so such a run is never joined to another. */
    if (run->added_count > 0) {
        return LW_OK;
    }
    LW_TRY(lw_sql_each(self->source, "SELECT DISTINCT sample FROM tensor_values WHERE run = ?",
                       SQL_VALUES(SQL_INT(run->id)), note_sample, &self->samples, self->error));
    /* Names that differ only by the number that made them unique count as the same. */
    return lw_sql_each(
        self->target,
        "SELECT id FROM runs WHERE id >= ?1 AND model_hash = ?3 AND model_hash != ''"
        " AND added_samples = 0"
        " AND backend = ?4 AND coalesce(backend_version, '') = ?5 AND options = ?6"
        " AND rtrim(name, '-0123456789') = rtrim(?2, '-0123456789') ORDER BY name != ?2, id",
        SQL_VALUES(SQL_INT(self->first_new_run), SQL_TEXT(run->name), SQL_TEXT(run->model_hash),
                   SQL_TEXT(run->backend), SQL_TEXT(run->version), SQL_TEXT(run->options)),
        consider_sibling, self, self->error);
}

static lw_status copy_header(void *context, sqlite3_stmt *row, lw_error *error) {
    merger *self = context;
    const char *name = NULL;
    LW_TRY(lw_trace_free_run_name(self->target, lw_sql_text(row, 0), &name, error));
    LW_TRY(pass_row(self,
                    "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
                    " NULL, 0, 0, 0)",
                    SQL_TEXT(name), row, 1, &self->target_run));
    self->target_run = sqlite3_last_insert_rowid(self->target->database);
    return LW_OK;
}

static lw_status merge_run(merger *self, const lw_run_summary *run) {
    lw_sql_value id = SQL_INT(run->id);
    LW_TRY(find_sibling(self, run));
    bool is_new = self->target_run == 0;
    if (is_new) {
        LW_TRY(lw_sql_each(
            self->source,
            "SELECT name, created, model_path, model_hash, model_format, backend, backend_version,"
            " options, precision, method, fidelity, cpu, layerwalk_version, weights_path"
            " FROM runs WHERE id = ?",
            SQL_VALUES(id), copy_header, self, self->error));
        lw_run_summary declared = *run;
        declared.id = self->target_run;
        LW_TRY(lw_trace_declare(self->target, declared, self->error));
    } else {
        LW_TRY(lw_sql_run(self->target,
                          "UPDATE runs SET unplaced = unplaced + ?1, fidelity = CASE"
                          " WHEN ?2 = 'exact' OR fidelity = 'changed' THEN fidelity ELSE ?2 END"
                          " WHERE id = ?3",
                          SQL_VALUES(SQL_INT(run->unplaced_count),
                                     SQL_TEXT(lw_fidelity_name(run->fidelity)),
                                     SQL_INT(self->target_run)),
                          self->error));
    }
    for (size_t i = 0; i < LW_COUNT(tables); i++) {
        self->insert = tables[i].insert;
        if (is_new || tables[i].every_shard) {
            LW_TRY(lw_sql_each(self->source, tables[i].select, SQL_VALUES(id), copy_row, self,
                               self->error));
        }
    }
    if (is_new && self->source->format > 1) {
        self->insert = "INSERT INTO origins VALUES (?, ?, ?, ?, ?, ?, ?)";
        LW_TRY(
            lw_sql_each(self->source,
                        "SELECT layer, label, module, file, line, code FROM origins WHERE run = ?",
                        SQL_VALUES(id), copy_row, self, self->error));
    }
    return copy_values(self, id);
}

static lw_status merge_file(merger *self, const char *path) {
    LW_TRY(lw_trace_open(path, LW_TRACE_READ, &self->source, self->error));
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    lw_status status = lw_trace_runs(self->source, &runs, &count, self->error);
    for (size_t i = 0; status == LW_OK && i < count; i++) {
        status = merge_run(self, &runs[i]);
    }
    lw_trace_close(self->source);
    return status;
}

static lw_status merge_all(merger *self, const char *const *paths, size_t count) {
    double bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat file;
        bytes += stat(paths[i], &file) == 0 ? (double)file.st_size : 0;
        if (lw_same_file(paths[i], self->target->path)) {
            return LW_FAIL(self->error, LW_ERROR_INVALID, "%s is also the output; choose another",
                           paths[i]);
        }
    }
    LW_TRY(lw_trace_begin_writing(self->target, bytes, self->error));
    LW_TRY(lw_sql_integer(self->target, "SELECT coalesce(max(id), 0) + 1 FROM runs", SQL_NO_VALUES,
                          &self->first_new_run, self->error));
    for (size_t i = 0; i < count; i++) {
        LW_TRY(merge_file(self, paths[i]));
    }
    return lw_trace_commit(self->target, self->error);
}

lw_status lw_trace_merge(lw_trace *trace, const char *const *paths, size_t count, lw_error *error) {
    merger self = {.target = trace, .error = error};
    lw_status status = merge_all(&self, paths, count);
    lw_trace_abandon_run(trace);
    lw_list_free(&self.samples);
    return status;
}
