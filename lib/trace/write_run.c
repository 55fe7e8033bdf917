/* Beginning and committing a run. */
#include "trace/provenance.h"
#include "trace/series.h"
#include "trace/write.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

lw_status lw_trace_require_run(const lw_trace *trace, lw_error *error) {
    /* After a full disk, SQLite may have rolled the transaction back by itself. */
    if (trace->run == 0 || sqlite3_get_autocommit(trace->database)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s: no run is being written", trace->path);
    }
    return LW_OK;
}

size_t lw_trace_start_string(lw_trace *trace) {
    lw_text_append_bytes(&trace->text, "", 1);
    return trace->text.length;
}

const char *lw_trace_string(const lw_trace *trace, size_t offset) {
    return lw_text_string(&trace->text) + offset;
}

static lw_status choose_name(lw_trace *trace, const char *given, const char *backend,
                             const char **name, lw_error *error) {
    int64_t number = 0;
    if (given != NULL &&
        (given[0] == '\0' || strpbrk(given, "@/") != NULL || lw_parse_int(given, &number))) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "\"%s\" cannot name a run: it must not be a number or hold @ or /", given);
    }
    LW_TRY(lw_trace_free_run_name(trace, given != NULL ? given : backend, name, error));
    if (given != NULL && strcmp(given, *name) != 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s already has a run \"%s\"", trace->path, given);
    }
    return LW_OK;
}

/* Links are not resolved: a model's weights lie beside the link, not beside its target. */
static const char *full_path(lw_arena *arena, const char *path) {
    char *folder = path != NULL && path[0] != '/' ? getcwd(NULL, 0) : NULL;
    const char *full = folder != NULL ? lw_arena_format(arena, "%s/%s", folder, path)
                                      : lw_arena_string(arena, path);
    free(folder);
    return full;
}

static lw_status insert_run(lw_trace *trace, const char *given, const lw_network *network,
                            const lw_run_info *info, lw_error *error) {
    const char *path = full_path(&trace->arena, lw_network_file(network, 0));
    const char *weights = full_path(&trace->arena, lw_network_named_weights(network));
    if (path == NULL || weights == NULL) {
        return LW_NO_MEMORY(error);
    }
    const char *name = NULL;
    lw_hash_text hash;
    LW_TRY(choose_name(trace, given, info->backend, &name, error));
    LW_TRY(lw_network_hash(network, &hash, error));
    lw_text_clear(&trace->text);
    lw_text_cpu(&trace->text);
    LW_TRY(
        lw_sql_run(trace,
                   "INSERT INTO runs (name, created, model_path, model_hash, model_format,"
                   " backend, cpu, layerwalk_version, weights_path)"
                   " VALUES (?, strftime('%Y-%m-%dT%H:%M:%SZ'), ?, ?, ?, ?, ?, ?, nullif(?, ''))",
                   SQL_VALUES(SQL_TEXT(name), SQL_TEXT(path), SQL_TEXT(hash.digits),
                              SQL_TEXT(lw_network_format(network)), SQL_TEXT(info->backend),
                              SQL_TEXT(lw_text_string(&trace->text)), SQL_TEXT(lw_version()),
                              SQL_TEXT(weights)),
                   error));
    trace->run = sqlite3_last_insert_rowid(trace->database);
    LW_TRY(lw_trace_find_next_value(trace, error));
    return lw_trace_add_tensors(trace, network, error);
}

/* Where sizes are open, the weights tell how large a model is. */
static double known_bytes(const lw_network *network) {
    double bytes = 0;
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        const lw_tensor *tensor = lw_network_tensor(network, id);
        int64_t count = lw_shape_count(lw_tensor_shape(tensor));
        bytes +=
            count > 0 ? (double)count * lw_dtype_describe(lw_tensor_dtype(tensor))->bits / 8 : 0;
    }
    return bytes;
}

lw_status lw_trace_begin_run(lw_trace *trace, const char *name, const lw_network *network,
                             const lw_run_info *info, lw_error *error) {
    LW_TRY(lw_trace_begin_writing(trace, known_bytes(network), error));
    lw_status status = insert_run(trace, name, network, info, error);
    if (status != LW_OK) {
        lw_trace_abandon_run(trace);
    }
    return status;
}

/* The caller frees the JSON text; NULL means out of memory. */
static char *names_as_json(lw_text *scratch, const char *const *names, size_t count) {
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; i < count; i++) {
        lw_text_clear(scratch);
        lw_text_printable(scratch, names[i]);
        complete =
            json_array_append_new(list, json_string(lw_text_string(scratch))) == 0 && complete;
    }
    char *text = complete ? json_dumps(list, 0) : NULL;
    json_decref(list);
    return text;
}

static lw_status insert_node(lw_trace *trace, size_t id, const lw_executed_node *node,
                             lw_error *error) {
    char *inputs = names_as_json(&trace->text, node->inputs, node->input_count);
    char *outputs = names_as_json(&trace->text, node->outputs, node->output_count);
    lw_status status =
        inputs == NULL || outputs == NULL
            ? LW_NO_MEMORY(error)
            : lw_sql_run(trace, "INSERT INTO executed_nodes VALUES (?, ?, ?, ?, ?, ?)",
                         SQL_VALUES(SQL_INT(trace->run), SQL_INT(id), SQL_TEXT(node->name),
                                    SQL_TEXT(node->op), SQL_TEXT(inputs), SQL_TEXT(outputs)),
                         error);
    free(inputs);
    free(outputs);
    return status;
}

lw_status lw_trace_declare(lw_trace *trace, lw_run_summary run, lw_error *error) {
    run.numerics.storage = LW_DTYPE_UNKNOWN; /* It has a column of its own. */
    lw_text_clear(&trace->text);
    lw_text_numerics(&trace->text, run.numerics);
    LW_TRY(lw_text_status(&trace->text, error));
    return lw_sql_run(trace,
                      "UPDATE runs SET numerics = nullif(?, ''), added_samples = ?, unplaced = ?,"
                      " carries_state = ? WHERE id = ?",
                      SQL_VALUES(SQL_TEXT(lw_text_string(&trace->text)), SQL_INT(run.added_count),
                                 SQL_INT(run.unplaced_count), SQL_INT(run.carries_state),
                                 SQL_INT(run.id)),
                      error);
}

static lw_status store_info(lw_trace *trace, const lw_run_info *info, lw_error *error) {
    for (size_t i = 0; i < info->node_count; i++) {
        LW_TRY(insert_node(trace, i, &info->nodes[i], error));
    }
    for (size_t i = 0; i < info->note_count; i++) {
        LW_TRY(lw_sql_run(trace, "INSERT INTO notes VALUES (?, ?)",
                          SQL_VALUES(SQL_INT(trace->run), SQL_TEXT(info->notes[i])), error));
    }
    lw_run_summary declared = {.id = trace->run,
                               .numerics = info->numerics,
                               .added_count = info->added_count,
                               .unplaced_count = info->unplaced_count,
                               .carries_state = info->carries_state};
    LW_TRY(lw_trace_declare(trace, declared, error));
    lw_text_clear(&trace->text);
    for (size_t i = 0; i < info->options.count; i++) {
        lw_text_format(&trace->text, "%s%s=%s", i > 0 ? "," : "", info->options.values[i].name,
                       info->options.values[i].value);
    }
    LW_TRY(lw_text_status(&trace->text, error));
    bool uniform = info->precision != LW_DTYPE_UNKNOWN;
    return lw_sql_run(trace,
                      "UPDATE runs SET backend_version = ?, options = ?, precision = ?, method = ?,"
                      " fidelity = ? WHERE id = ?",
                      SQL_VALUES(SQL_TEXT(info->version), SQL_TEXT(lw_text_string(&trace->text)),
                                 SQL_TEXT(uniform ? lw_dtype_name(info->precision) : NULL),
                                 SQL_TEXT(info->method), SQL_TEXT(lw_fidelity_name(info->fidelity)),
                                 SQL_INT(trace->run)),
                      error);
}

lw_status lw_trace_commit_run(lw_trace *trace, const lw_run_info *info,
                              const lw_run_summary **summary, lw_error *error) {
    LW_TRY(lw_trace_require_run(trace, error));
    LW_TRY(lw_series_write_all(trace, error));
    lw_series_forget(trace);
    LW_TRY(store_info(trace, info, error));
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    LW_TRY(lw_trace_runs(trace, &runs, &count, error));
    *summary = &runs[count - 1];
    return lw_trace_commit(trace, error);
}
