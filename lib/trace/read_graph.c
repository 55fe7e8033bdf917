/* Loading the graph that was stored with a run. Ids come from a file, so each is checked. */
#include "trace/recording.h"

#include <string.h>

static lw_status read_id(const lw_recording *self, sqlite3_stmt *row, int column, size_t count,
                         size_t *id, lw_error *error) {
    *id = (size_t)sqlite3_column_int64(row, column);
    return *id < count ? LW_OK : lw_trace_damaged(self->trace, "an id is out of range", error);
}

/* `limit` is the id that the layer must come before. */
static lw_status read_layer_reference(const lw_recording *self, sqlite3_stmt *row, int column,
                                      size_t limit, const lw_recorded_layer **layer,
                                      lw_error *error) {
    size_t id = 0;
    if (sqlite3_column_type(row, column) != SQLITE_NULL) {
        LW_TRY(read_id(self, row, column, limit, &id, error));
        *layer = &self->layers[id];
    }
    return LW_OK;
}

static lw_status read_layer(void *context, sqlite3_stmt *row, lw_error *error) {
    lw_recording *self = context;
    size_t id = 0;
    LW_TRY(read_id(self, row, 0, self->layer_count, &id, error));
    lw_recorded_layer *layer = &self->layers[id];
    if (layer->name != NULL) {
        return lw_trace_damaged(self->trace, "two layers have the same id", error);
    }
    layer->id = id;
    layer->is_random = sqlite3_column_int(row, 1) != 0;
    LW_TRY(read_layer_reference(self, row, 2, id, &layer->owner, error));
    const char **texts[] = {&layer->name, &layer->kind, &layer->title, &layer->source_op};
    LW_TRY(lw_sql_copy_texts(row, 3, &self->arena, texts, LW_COUNT(texts), error));
    layer->label = layer->name;
    layer->origin = (lw_origin){.module = "", .file = "", .code = ""};
    return LW_OK;
}

static lw_status read_origin(void *context, sqlite3_stmt *row, lw_error *error) {
    lw_recording *self = context;
    size_t id = 0;
    LW_TRY(read_id(self, row, 0, self->layer_count, &id, error));
    lw_recorded_layer *layer = &self->layers[id];
    lw_origin *origin = &layer->origin;
    origin->line = sqlite3_column_int(row, 1);
    const char **texts[] = {&layer->label, &origin->module, &origin->file, &origin->code};
    return lw_sql_copy_texts(row, 2, &self->arena, texts, LW_COUNT(texts), error);
}

static lw_status read_tensor(void *context, sqlite3_stmt *row, lw_error *error) {
    lw_recording *self = context;
    size_t id = 0;
    LW_TRY(read_id(self, row, 0, self->tensor_count, &id, error));
    lw_recorded_tensor *tensor = &self->tensors[id];
    if (tensor->name != NULL || lw_map_get(&self->tensors_by_name, lw_sql_text(row, 5)) != NULL) {
        return lw_trace_damaged(self->trace, "two tensors have the same id or name", error);
    }
    tensor->dtype = lw_dtype_from_name(lw_sql_text(row, 1));
    tensor->is_constant = strcmp(lw_sql_text(row, 2), "constant") == 0;
    tensor->is_output = sqlite3_column_int(row, 3) != 0;
    LW_TRY(read_layer_reference(self, row, 4, self->layer_count, &tensor->producer, error));
    const char **texts[] = {&tensor->name};
    LW_TRY(lw_sql_copy_texts(row, 5, &self->arena, texts, LW_COUNT(texts), error));
    return lw_map_put(&self->tensors_by_name, tensor->name, tensor, error);
}

typedef struct edge_reader {
    lw_recording *recording;
    size_t *next;
    size_t room;
} edge_reader;

/* Rows come grouped by layer, so each layer's inputs are one stretch of a shared array. */
static lw_status read_edge(void *context, sqlite3_stmt *row, lw_error *error) {
    edge_reader *reader = context;
    lw_recording *self = reader->recording;
    size_t id = 0;
    LW_TRY(read_id(self, row, 0, reader->room > 0 ? self->layer_count : 0, &id, error));
    LW_TRY(read_id(self, row, 1, self->tensor_count, reader->next, error));
    lw_recorded_layer *layer = &self->layers[id];
    if (layer->input_count++ == 0) {
        layer->inputs = reader->next;
    }
    if (layer->inputs + layer->input_count != reader->next + 1) {
        return lw_trace_damaged(self->trace, "its layers' inputs are out of order", error);
    }
    reader->next++;
    reader->room--;
    return LW_OK;
}

static lw_status allocate_rows(lw_recording *self, const char *counting, size_t size, void *rows,
                               size_t *count, lw_error *error) {
    int64_t found = 0;
    LW_TRY(lw_sql_integer(self->trace, counting, SQL_VALUES(SQL_INT(self->summary.id)), &found,
                          error));
    void *memory = lw_arena_alloc(&self->arena, (size_t)found, size);
    memcpy(rows, &memory, sizeof memory);
    *count = (size_t)found;
    return memory != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static lw_status check_whole(const lw_recording *self, lw_error *error) {
    bool is_whole = true;
    for (size_t id = 0; id < self->layer_count; id++) {
        is_whole = is_whole && self->layers[id].name != NULL;
    }
    for (size_t id = 0; id < self->tensor_count; id++) {
        is_whole = is_whole && self->tensors[id].name != NULL;
    }
    return is_whole ? LW_OK
                    : lw_trace_damaged(self->trace, "a layer or a tensor is missing", error);
}

lw_status lw_recording_load_graph(lw_recording *self, lw_error *error) {
    lw_sql_value id = SQL_INT(self->summary.id);
    lw_sql_values run = {&id, 1};
    edge_reader edges = {.recording = self};
    LW_TRY(allocate_rows(self, "SELECT count(*) FROM layers WHERE run = ?", sizeof *self->layers,
                         &self->layers, &self->layer_count, error));
    LW_TRY(allocate_rows(self, "SELECT count(*) FROM tensors WHERE run = ?", sizeof *self->tensors,
                         &self->tensors, &self->tensor_count, error));
    LW_TRY(allocate_rows(self, "SELECT count(*) FROM layer_inputs WHERE run = ?", sizeof(size_t),
                         &edges.next, &edges.room, error));
    LW_TRY(lw_sql_each(self->trace,
                       "SELECT id, is_random, owner, name, kind, title, source_op FROM layers"
                       " WHERE run = ?",
                       run, read_layer, self, error));
    LW_TRY(lw_sql_each(
        self->trace, "SELECT id, dtype, role, is_output, producer, name FROM tensors WHERE run = ?",
        run, read_tensor, self, error));
    LW_TRY(check_whole(self, error));
    if (self->trace->format > 1) {
        LW_TRY(lw_sql_each(
            self->trace, "SELECT layer, line, label, module, file, code FROM origins WHERE run = ?",
            run, read_origin, self, error));
    }
    return lw_sql_each(
        self->trace,
        "SELECT layer, tensor FROM layer_inputs WHERE run = ? ORDER BY layer, position", run,
        read_edge, &edges, error);
}

static lw_status append_field(void *context, sqlite3_stmt *row, lw_error *error) {
    lw_text *text = context;
    lw_text_format(text, "%s%s=%s", text->length > 0 ? " " : "", lw_sql_text(row, 0),
                   lw_sql_text(row, 1));
    return lw_text_status(text, error);
}

lw_status lw_recording_describe_layer(const lw_recording *recording, const lw_recorded_layer *layer,
                                      lw_text *text, lw_error *error) {
    lw_text_clear(text);
    return lw_sql_each(
        recording->trace,
        "SELECT name, value FROM fields WHERE run = ? AND layer = ? AND NOT is_default"
        " ORDER BY position",
        SQL_VALUES(SQL_INT(recording->summary.id), SQL_INT(layer->id)), append_field, text, error);
}
