/* Building a network from the tables of a trace. */
#include "jobs/page/outline.h"

#include <layerwalk/builder.h>

#include <stdlib.h>
#include <string.h>

typedef struct sketched_tensor {
    lw_shape shape;
    bool is_defined;
    size_t next_output; /* 1 + the id of its layer's next output, or 0. */
} sketched_tensor;

typedef struct sketched_layer {
    const char *role; /* Of its graph. */
    size_t first_output;
    size_t captures; /* The last of its inputs. */
    lw_list attributes;
} sketched_layer;

typedef struct sketcher {
    const lw_recording *run;
    lw_builder *builder;
    lw_arena arena;
    sketched_tensor *tensors;
    sketched_layer *layers;
    size_t next; /* The id of the layer to add. */
    lw_error *error;
} sketcher;

/* "[batch, 3, ?]", or "?". */
static lw_status parse_shape(sketcher *self, const char *text, lw_shape *shape) {
    *shape = (lw_shape){.rank = text[0] == '[' ? 0 : LW_RANK_UNKNOWN};
    char *words = lw_arena_string(&self->arena, text);
    if (words == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (char *word; shape->rank >= 0 && (word = strsep(&words, "[],")) != NULL;) {
        word += strspn(word, " ");
        if (word[0] != '\0' && shape->rank < LW_MAX_RANK) {
            int64_t *dim = &shape->dims[shape->rank++];
            if (!lw_parse_int(word, dim) || *dim < 0) {
                *dim = LW_DIM_UNKNOWN;
                LW_TRY(word[0] != '?' ? lw_builder_dim(self->builder, word, dim, self->error)
                                      : LW_OK);
            }
        }
    }
    return LW_OK;
}

static lw_status read_shape(void *context, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    sketcher *self = context;
    size_t id = (size_t)sqlite3_column_int64(row, 0);
    return id < self->run->tensor_count
               ? parse_shape(self, lw_sql_text(row, 1), &self->tensors[id].shape)
               : LW_OK;
}

static lw_status read_role(void *context, sqlite3_stmt *row, lw_error *error) {
    sketcher *self = context;
    size_t id = (size_t)sqlite3_column_int64(row, 0);
    if (id >= self->run->layer_count) {
        return LW_OK;
    }
    const char **places[] = {&self->layers[id].role};
    return lw_sql_copy_texts(row, 1, &self->arena, places, LW_COUNT(places), error);
}

static lw_status read_captures(void *context, sqlite3_stmt *row, lw_error *error) {
    (void)error;
    sketcher *self = context;
    size_t id = (size_t)sqlite3_column_int64(row, 0);
    if (id < self->run->layer_count) {
        self->layers[id].captures = (size_t)sqlite3_column_int64(row, 1);
    }
    return LW_OK;
}

static lw_status read_field(void *context, sqlite3_stmt *row, lw_error *error) {
    sketcher *self = context;
    size_t id = (size_t)sqlite3_column_int64(row, 0);
    lw_attribute field;
    const char **places[] = {&field.name, &field.value};
    LW_TRY(lw_sql_copy_texts(row, 1, &self->arena, places, LW_COUNT(places), error));
    bool is_new =
        id < self->run->layer_count && strcmp(field.value, self->run->layers[id].title) != 0;
    return is_new ? lw_list_push(&self->layers[id].attributes, &field, sizeof field, error) : LW_OK;
}

static lw_tensor_spec spec_of(const sketcher *self, size_t id) {
    const lw_recorded_tensor *tensor = &self->run->tensors[id];
    return (lw_tensor_spec){
        .name = tensor->name, .dtype = tensor->dtype, .shape = self->tensors[id].shape};
}

/* What no layer makes belongs to the graph that uses it first. */
static lw_status define(sketcher *self, size_t id) {
    const lw_recorded_tensor *tensor = &self->run->tensors[id];
    lw_tensor_spec spec = spec_of(self, id);
    if (tensor->producer != NULL || self->tensors[id].is_defined) {
        return LW_OK;
    }
    self->tensors[id].is_defined = true;
    if (!tensor->is_constant) {
        return lw_builder_add_input(self->builder, &spec, self->error);
    }
    spec.missing = "a trace holds no weights";
    return lw_builder_add_constant(self->builder, &spec, self->error);
}

static lw_status add_graph(sketcher *self, const lw_recorded_layer *owner, const char *role);

static lw_status add_subgraphs(sketcher *self, const lw_recorded_layer *owner, lw_list *graphs) {
    while (self->next < self->run->layer_count && self->run->layers[self->next].owner == owner) {
        const char *role = self->layers[self->next].role;
        const lw_graph *graph = NULL;
        LW_TRY(lw_builder_begin_graph(self->builder, role, self->error));
        LW_TRY(add_graph(self, owner, role));
        LW_TRY(lw_builder_end_graph(self->builder, &graph, self->error));
        LW_TRY(lw_list_push(graphs, &graph, sizeof graph, self->error));
    }
    return LW_OK;
}

/* `names` gets the inputs and then the outputs. */
static lw_status add_layer(sketcher *self, lw_list *names, lw_list *graphs) {
    const lw_recorded_layer *layer = &self->run->layers[self->next];
    const sketched_layer *own = &self->layers[self->next++];
    for (size_t i = 0; i < layer->input_count; i++) {
        LW_TRY(define(self, layer->inputs[i]));
        LW_TRY(lw_list_push(names, &self->run->tensors[layer->inputs[i]].name, sizeof(char *),
                            self->error));
    }
    for (size_t next = own->first_output; next > 0; next = self->tensors[next - 1].next_output) {
        LW_TRY(
            lw_list_push(names, &self->run->tensors[next - 1].name, sizeof(char *), self->error));
    }
    LW_TRY(add_subgraphs(self, layer, graphs));
    const char *const *all = names->items;
    lw_layer_spec spec = {
        .name = layer->name,
        .origin = layer->origin,
        .source_op = layer->source_op,
        .descriptor = lw_descriptor_default(LW_KIND_OPAQUE),
        .inputs = {all,
                   own->captures < layer->input_count ? layer->input_count - own->captures : 0},
        .outputs = {all != NULL ? all + layer->input_count : NULL,
                    names->count - layer->input_count},
        .subgraphs = graphs->items,
        .subgraph_count = graphs->count,
    };
    spec.descriptor.as.opaque.type = layer->title;
    spec.descriptor.as.opaque.attributes =
        (lw_attributes){own->attributes.items, own->attributes.count};
    LW_TRY(lw_builder_add_layer(self->builder, &spec, self->error));
    for (size_t next = own->first_output; next > 0; next = self->tensors[next - 1].next_output) {
        lw_tensor_spec output = spec_of(self, next - 1);
        LW_TRY(lw_builder_declare(self->builder, &output, self->error));
    }
    return LW_OK;
}

static lw_status add_graph(sketcher *self, const lw_recorded_layer *owner, const char *role) {
    lw_status status = LW_OK;
    while (status == LW_OK && self->next < self->run->layer_count &&
           self->run->layers[self->next].owner == owner &&
           (owner == NULL || strcmp(self->layers[self->next].role, role) == 0)) {
        lw_list names = {0};
        lw_list graphs = {0};
        status = add_layer(self, &names, &graphs);
        lw_list_free(&names);
        lw_list_free(&graphs);
    }
    return status;
}

static lw_status sketch(sketcher *self, lw_network **network) {
    const lw_recording *run = self->run;
    lw_sql_value id = SQL_INT(run->summary.id);
    LW_TRY(lw_builder_new(&self->builder, self->error));
    LW_TRY(lw_sql_each(run->trace, "SELECT id, shape FROM tensors WHERE run = ?", SQL_VALUES(id),
                       read_shape, self, self->error));
    LW_TRY(lw_sql_each(run->trace, "SELECT id, graph FROM layers WHERE run = ?", SQL_VALUES(id),
                       read_role, self, self->error));
    LW_TRY(lw_sql_each(run->trace,
                       "SELECT layer, name, value FROM fields WHERE run = ? AND NOT is_default"
                       " ORDER BY layer, position",
                       SQL_VALUES(id), read_field, self, self->error));
    LW_TRY(lw_sql_each(run->trace,
                       "SELECT layer, count(*) FROM layer_inputs WHERE run = ? AND role = 'capture'"
                       " GROUP BY layer",
                       SQL_VALUES(id), read_captures, self, self->error));
    for (size_t i = run->tensor_count; i-- > 0;) {
        if (run->tensors[i].producer != NULL) {
            sketched_layer *producer = &self->layers[run->tensors[i].producer->id];
            self->tensors[i].next_output = producer->first_output;
            producer->first_output = i + 1;
        }
    }
    LW_TRY(add_graph(self, NULL, ""));
    for (size_t i = 0; i < run->tensor_count; i++) {
        if (run->tensors[i].is_output) {
            LW_TRY(define(self, i));
            LW_TRY(lw_builder_add_output(self->builder, run->tensors[i].name, self->error));
        }
    }
    return lw_builder_finish(self->builder, network, self->error);
}

lw_status lw_outline_run(const lw_recording *run, lw_network **network, lw_error *error) {
    sketcher self = {
        .run = run,
        .tensors = calloc(run->tensor_count + 1, sizeof *self.tensors),
        .layers = calloc(run->layer_count + 1, sizeof *self.layers),
        .error = error,
    };
    *network = NULL;
    lw_status status =
        self.tensors != NULL && self.layers != NULL ? sketch(&self, network) : LW_NO_MEMORY(error);
    for (size_t id = 0; self.layers != NULL && id < run->layer_count; id++) {
        lw_list_free(&self.layers[id].attributes);
    }
    lw_builder_free(self.builder);
    lw_arena_free(&self.arena);
    free(self.tensors);
    free(self.layers);
    return status;
}
