/* Presenting saved arrays to a visitor in the order in which a backend would compute them. */
#include "graph/walk.h"
#include "jobs/import/names.h"
#include "jobs/inputs/inputs.h"
#include "ops/infer.h"
#include "trace/bundle.h"

#include <layerwalk/import.h>

#include <stdlib.h>

typedef struct item {
    const lw_bundle_entry *entry;
    const lw_tensor *tensor;
    lw_ints iteration;
    size_t order;
} item;

typedef struct importer {
    const lw_network *network;
    lw_visit visit;
    lw_run_info info;
    lw_array_names names;
    lw_list sets;         /* const char * */
    lw_list notes;        /* const char * */
    size_t *finish_order; /* By layer id: from 1, with a layer after those inside it. */
    lw_arena arena;

    lw_bundle bundle; /* The current sample's. */
    lw_list items;
    lw_list inputs; /* lw_value, with owned arrays. */
    lw_list outputs;
} importer;

static void number_layers(importer *self, const lw_graph *graph, size_t *next) {
    for (size_t i = 0; i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        for (size_t j = 0; j < layer->subgraph_count; j++) {
            number_layers(self, layer->subgraphs[j], next);
        }
        self->finish_order[layer->id] = ++*next;
    }
}

static int compare_items(const void *left, const void *right) {
    const item *a = left;
    const item *b = right;
    if (a->order != b->order) {
        return a->order < b->order ? -1 : 1;
    }
    if (a->tensor != b->tensor) {
        return a->tensor->id < b->tensor->id ? -1 : 1;
    }
    for (size_t i = 0; i < a->iteration.count && i < b->iteration.count; i++) {
        if (a->iteration.values[i] != b->iteration.values[i]) {
            return a->iteration.values[i] < b->iteration.values[i] ? -1 : 1;
        }
    }
    return (int)a->iteration.count - (int)b->iteration.count;
}

static lw_status note_strangers(importer *self, size_t count, const char *first) {
    const char *note = lw_arena_format(
        &self->arena, "%zu array%s in %s named after no tensor of the model, such as \"%s\"", count,
        count == 1 ? "" : "s", self->bundle.path, first);
    if (note == NULL) {
        return LW_NO_MEMORY(self->visit.error);
    }
    LW_TRY(lw_list_push(&self->notes, &note, sizeof note, self->visit.error));
    self->info.unplaced_count += count;
    self->info.notes = self->notes.items;
    self->info.note_count = self->notes.count;
    return LW_OK;
}

static lw_status check_items(const importer *self, const char *stranger) {
    const item *items = self->items.items;
    size_t count = self->items.count;
    if (count == 0 || items[count - 1].order == 0) {
        const lw_tensor *output = lw_graph_output(self->network->main, 0);
        return LW_FAIL(
            self->visit.error, LW_ERROR_INVALID,
            "%s has no array named after a tensor that the model computes, such as \"%s\"%s%s",
            self->bundle.path, output != NULL ? output->key : "",
            stranger != NULL ? "; it has " : "", stranger != NULL ? stranger : "");
    }
    for (size_t i = 1; i < count; i++) {
        if (compare_items(&items[i - 1], &items[i]) == 0) {
            return LW_FAIL(self->visit.error, LW_ERROR_INVALID,
                           "%s has two arrays for tensor \"%s\": %s and %s", self->bundle.path,
                           items[i].tensor->key, items[i - 1].entry->stem, items[i].entry->stem);
        }
    }
    return LW_OK;
}

static bool is_model_output(const lw_tensor *tensor) {
    return tensor->is_output && tensor->graph->parent == NULL;
}

static lw_status list_items(importer *self) {
    lw_error *error = self->visit.error;
    size_t strangers = 0;
    const char *first_stranger = NULL;
    for (size_t i = 0; i < self->bundle.entries.count; i++) {
        item found = {.entry = &((const lw_bundle_entry *)self->bundle.entries.items)[i]};
        LW_TRY(lw_array_names_find(&self->names, found.entry->name, &found.tensor, &found.iteration,
                                   error));
        if (found.tensor == NULL) {
            first_stranger = strangers++ == 0 ? found.entry->name : first_stranger;
        } else if (found.tensor->role != LW_TENSOR_CONSTANT || is_model_output(found.tensor)) {
            found.order =
                found.tensor->producer != NULL ? self->finish_order[found.tensor->producer->id] : 0;
            LW_TRY(lw_list_push(&self->items, &found, sizeof found, error));
        }
    }
    if (self->items.count > 1) {
        qsort(self->items.items, self->items.count, sizeof(item), compare_items);
    }
    LW_TRY(check_items(self, first_stranger));
    return strangers > 0 ? note_strangers(self, strangers, first_stranger) : LW_OK;
}

static bool is_model_input(const item *found) {
    return found->tensor->role == LW_TENSOR_INPUT && found->tensor->graph->parent == NULL;
}

/* Appends the item's value to a list that owns it. */
static lw_status keep(importer *self, const item *found, lw_list *values) {
    lw_value value = {.tensor = found->tensor};
    LW_TRY(lw_list_push(values, &value, sizeof value, self->visit.error));
    return lw_bundle_read(&self->bundle, found->entry,
                          &((lw_value *)values->items)[values->count - 1].array, self->visit.error);
}

static void drop_last(lw_list *values) {
    lw_array_free(&((lw_value *)values->items)[--values->count].array);
}

static lw_status read_input(importer *self, const item *found) {
    LW_TRY(keep(self, found, &self->inputs));
    lw_array *array = &((lw_value *)self->inputs.items)[self->inputs.count - 1].array;
    const lw_array *declared = &found->tensor->array;
    if (!lw_shape_allows(&declared->shape, &array->shape)) {
        lw_error_set(
            self->visit.error, LW_ERROR_INVALID,
            "%s: \"%s\" does not have the shape of the model's input; `layerwalk show` gives it",
            self->bundle.path, found->entry->name);
        return lw_blame_sizes(self->network, self->visit.error);
    }
    /* A narrower float is kept, since it shows what the device was given. */
    bool narrower =
        lw_dtype_is_float(array->dtype) && lw_dtype_is_float(declared->dtype) &&
        lw_dtype_describe(array->dtype)->bits < lw_dtype_describe(declared->dtype)->bits;
    return narrower ? LW_OK : lw_array_adapt(array, declared->dtype, self->visit.error);
}

static lw_status present(importer *self, const item *found, size_t sample) {
    LW_TRY(keep(self, found, &self->outputs));
    const lw_tensor *tensor = found->tensor;
    lw_value *value = &((lw_value *)self->outputs.items)[self->outputs.count - 1];
    /* numpy has no types under 8 bits, so such integers are saved widened. */
    if (lw_dtype_is_integer(tensor->array.dtype) &&
        lw_dtype_describe(tensor->array.dtype)->bits < 8) {
        LW_TRY(lw_array_adapt(&value->array, tensor->array.dtype, self->visit.error));
    }
    if (tensor->role == LW_TENSOR_CONSTANT) {
        return LW_OK;
    }
    lw_step step = {sample, found->iteration, value, 1, -1, -1};
    LW_TRY(tensor->producer != NULL ? lw_visit_layer(&self->visit, tensor->producer, &step)
                                    : lw_visit_graph_inputs(&self->visit, tensor->graph, &step));
    if (!is_model_output(tensor)) {
        drop_last(&self->outputs);
    }
    return LW_OK;
}

static lw_status import_sample(importer *self, size_t index) {
    LW_TRY(
        lw_bundle_open(&self->bundle, ((const char **)self->sets.items)[index], self->visit.error));
    LW_TRY(list_items(self));
    const item *items = self->items.items;
    for (size_t i = 0; i < self->items.count; i++) {
        LW_TRY(is_model_input(&items[i]) ? read_input(self, &items[i]) : LW_OK);
    }
    lw_sample sample = {index, self->inputs.items, self->inputs.count, NULL, 0};
    LW_TRY(lw_visit_begin_sample(&self->visit, &sample));
    for (size_t i = 0; i < self->items.count; i++) {
        LW_TRY(is_model_input(&items[i]) ? LW_OK : present(self, &items[i], index));
    }
    sample.outputs = self->outputs.items;
    sample.output_count = self->outputs.count;
    return lw_visit_end_sample(&self->visit, &sample);
}

static void end_sample(importer *self) {
    while (self->inputs.count > 0) {
        drop_last(&self->inputs);
    }
    while (self->outputs.count > 0) {
        drop_last(&self->outputs);
    }
    self->items.count = 0;
    lw_bundle_close(&self->bundle);
}

static lw_status import_all(importer *self, lw_names sets) {
    LW_TRY(lw_visit_begin(&self->visit, self->network));
    self->finish_order = lw_arena_alloc(&self->arena, self->network->layers.count, sizeof(size_t));
    if (self->finish_order == NULL) {
        return LW_NO_MEMORY(self->visit.error);
    }
    size_t numbered = 0;
    number_layers(self, self->network->main, &numbered);
    for (size_t i = 0; i < sets.count; i++) {
        LW_TRY(lw_list_samples(sets.values[i], &self->arena, &self->sets, self->visit.error));
    }
    LW_TRY(lw_visit_prepared(&self->visit, &self->info));
    for (size_t i = 0; i < self->sets.count; i++) {
        lw_status status = import_sample(self, i);
        end_sample(self);
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_import(const lw_network *network, const lw_import_options *options,
                    const lw_visitor *visitor, void *self, lw_error *error) {
    lw_error unread = {0};
    lw_text words = {0};
    lw_text_numerics(&words, options->numerics);
    lw_attribute precision = {"precision", lw_text_string(&words)};
    importer job = {
        .network = network,
        .visit = {visitor, self, error != NULL ? error : &unread},
        .info =
            {
                .backend = options->source != NULL ? options->source : "import",
                .version = options->version != NULL ? options->version : "",
                .options = {&precision, words.length > 0},
                .numerics = options->numerics,
                .method = "arrays saved elsewhere",
                .fidelity = LW_FIDELITY_UNKNOWN,
            },
        .names = {.network = network},
    };
    lw_status status = lw_visit_end(&job.visit, import_all(&job, options->sets));
    lw_text_free(&words);
    lw_array_names_free(&job.names);
    lw_list_free(&job.sets);
    lw_list_free(&job.notes);
    lw_list_free(&job.items);
    lw_list_free(&job.inputs);
    lw_list_free(&job.outputs);
    lw_arena_free(&job.arena);
    return status;
}
