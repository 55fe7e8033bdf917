/* Presenting saved arrays to a visitor in the order in which a backend would compute them. */
#include "graph/walk.h"
#include "jobs/import/saved.h"
#include "jobs/inputs/inputs.h"
#include "ops/infer.h"
#include "ops/rounding/behaviour.h"

#include <layerwalk/import.h>

#include <stdlib.h>

typedef struct item {
    lw_saved *saved;
    const lw_tensor *tensor;
    lw_ints iteration;
    size_t order;
} item;

typedef struct importer {
    const lw_network *network;
    lw_visit visit;
    lw_run_info info;
    lw_array_names names;
    lw_list sets;       /* const char * */
    lw_list input_sets; /* The same, for inputs that were saved apart. */
    lw_list rows;       /* lw_map_row */
    bool is_layout_stated;
    lw_import_notes notes;
    size_t *finish_order; /* By layer id: from 1, with a layer after those inside it. */
    lw_arena arena;

    lw_saved_set set; /* The current sample's. */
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

static lw_status check_items(const importer *self, const char *stranger) {
    const item *items = self->items.items;
    size_t count = self->items.count;
    if (count == 0 || items[count - 1].order == 0) {
        const lw_tensor *output = lw_graph_output(self->network->main, 0);
        return LW_FAIL(
            self->visit.error, LW_ERROR_INVALID,
            "%s has no array named after a tensor that the model computes, such as \"%s\"%s%s",
            self->set.path, output != NULL ? output->key : "", stranger != NULL ? "; it has " : "",
            stranger != NULL ? stranger : "");
    }
    for (size_t i = 1; i < count; i++) {
        if (compare_items(&items[i - 1], &items[i]) == 0) {
            return LW_FAIL(self->visit.error, LW_ERROR_INVALID,
                           "%s has two arrays for tensor \"%s\": %s and %s", self->set.path,
                           items[i].tensor->key, items[i - 1].saved->entry.stem,
                           items[i].saved->entry.stem);
        }
    }
    return LW_OK;
}

static bool is_model_output(const lw_tensor *tensor) {
    return tensor->is_output && tensor->graph->parent == NULL;
}

static lw_status list_items(importer *self) {
    const char *first_stranger = NULL;
    for (size_t i = 0; i < self->set.arrays.count; i++) {
        lw_saved *saved = lw_saved_at(&self->set, i);
        item found = {saved, saved->tensor, saved->iteration, 0};
        if (found.tensor == NULL) {
            first_stranger = first_stranger == NULL ? saved->entry.name : first_stranger;
        } else if (found.tensor->role != LW_TENSOR_CONSTANT || is_model_output(found.tensor)) {
            found.order =
                found.tensor->producer != NULL ? self->finish_order[found.tensor->producer->id] : 0;
            LW_TRY(lw_list_push(&self->items, &found, sizeof found, self->visit.error));
        }
    }
    if (self->items.count > 1) {
        qsort(self->items.items, self->items.count, sizeof(item), compare_items);
    }
    return check_items(self, first_stranger);
}

/* The map may list some files of a dump whose names say nothing. */
static bool needs_values(const lw_saved_set *set) {
    bool has_unnamed = false;
    for (size_t i = 0; i < set->arrays.count; i++) {
        const lw_saved *saved = lw_saved_at(set, i);
        if (saved->tensor != NULL && saved->tensor->producer != NULL &&
            saved->placing != LW_PLACED_BY_MAP) {
            return false;
        }
        has_unnamed |= saved->placing == LW_LEFT_UNNAMED;
    }
    return has_unnamed;
}

/* Whether only the reference can tell the shape of some array. */
static bool needs_shapes(const lw_saved_set *set) {
    for (size_t i = 0; i < set->arrays.count; i++) {
        const lw_saved *saved = lw_saved_at(set, i);
        bool is_plain = saved->form == LW_SAVED_TYPED && saved->stated.layout == NULL &&
                        set->conventions.layout == set->model_layout;
        if (saved->tensor != NULL && !is_plain && lw_shape_count(&saved->tensor->array.shape) < 0) {
            return true;
        }
    }
    return false;
}

/* The first sample decides the conventions for all. */
static lw_status place_arrays(importer *self, bool is_first) {
    lw_saved_set *set = &self->set;
    LW_TRY(lw_place_by_names(set, &self->names, &self->rows));
    if (needs_values(set)) {
        LW_TRY(lw_place_by_values(set, self->is_layout_stated || !is_first));
    }
    LW_TRY(list_items(self));
    if (is_first) {
        const lw_memory_layout *rival = NULL;
        LW_TRY(lw_find_conventions(set, self->is_layout_stated, &rival));
        LW_TRY(lw_note_placed(&self->notes, set));
        LW_TRY(lw_note_conventions(&self->notes, set, rival));
    }
    LW_TRY(needs_shapes(set) ? lw_follow_dump(set, NULL, NULL) : LW_OK);
    return lw_note_left(&self->notes, set, &self->info.unplaced_count);
}

static bool is_model_input(const item *found) {
    return lw_is_model_input(found->tensor);
}

/* Appends the item's value to a list that owns it. */
static lw_status keep(importer *self, const item *found, lw_list *values) {
    LW_TRY(lw_list_push(values, &(lw_value){.tensor = found->tensor}, sizeof(lw_value),
                        self->visit.error));
    lw_value *value = &((lw_value *)values->items)[values->count - 1];
    LW_TRY(lw_saved_read(&self->set, found->saved, &value->array));
    const lw_map_row *stated = &found->saved->stated;
    if (stated->scale > 0 && value->array.dtype == LW_FLOAT32) {
        lw_quantisation grid = {{&stated->scale, 1}, {&stated->zero_point, 1}, 0};
        value->quantisation = lw_arena_copy(&self->set.arena, &grid, 1, sizeof grid);
        return value->quantisation != NULL ? LW_OK : LW_NO_MEMORY(self->visit.error);
    }
    return LW_OK;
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
            self->set.path, found->saved->entry.name);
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
    const char **inputs = self->input_sets.items;
    LW_TRY(lw_saved_set_open(&self->set, ((const char **)self->sets.items)[index],
                             inputs != NULL ? inputs[index] : NULL));
    lw_status placed = place_arrays(self, index == 0);
    self->info.notes = self->notes.sentences.items;
    self->info.note_count = self->notes.sentences.count;
    LW_TRY(placed);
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
    lw_saved_set_close(&self->set);
}

static lw_status read_options(importer *self, const lw_import_options *options) {
    lw_saved_set *set = &self->set;
    *set = (lw_saved_set){self->network, lw_layout_of_network(self->network), self->info.numerics,
                          .error = self->visit.error};
    const lw_memory_layout *layout = set->model_layout;
    self->is_layout_stated = options->layout != NULL;
    if (self->is_layout_stated) {
        LW_TRY(lw_parse_memory_layout(options->layout, &layout, set->error));
    }
    lw_dtype half = set->numerics.storage == LW_BFLOAT16 ? LW_BFLOAT16 : LW_FLOAT16;
    set->conventions = (lw_conventions){layout, layout, half};
    return options->map != NULL ? lw_read_dump_map(options->map, self->network, &self->arena,
                                                   &self->rows, set->error)
                                : LW_OK;
}

/* For a model of one input, each file in a folder may be a sample. */
static lw_status list_inputs(importer *self, const char *path) {
    lw_error *error = self->visit.error;
    lw_list *sets = &self->input_sets;
    LW_TRY(lw_list_dump_samples(path, &self->names, &self->arena, sets, error));
    if (sets->count == 1 && self->sets.count > 1 && lw_is_folder(path) &&
        lw_graph_input_count(self->network->main) == 1) {
        sets->count = 0;
        LW_TRY(lw_list_array_files(path, &self->arena, sets, error));
    }
    return sets->count == self->sets.count
               ? LW_OK
               : LW_FAIL(error, LW_ERROR_INVALID,
                         "%s has the inputs of %zu samples, and the dump has %zu", path,
                         sets->count, self->sets.count);
}

static lw_status import_all(importer *self, const lw_import_options *options) {
    lw_names sets = options->sets;
    LW_TRY(lw_visit_begin(&self->visit, self->network));
    LW_TRY(read_options(self, options));
    self->finish_order = lw_arena_alloc(&self->arena, self->network->layers.count, sizeof(size_t));
    if (self->finish_order == NULL) {
        return LW_NO_MEMORY(self->visit.error);
    }
    size_t numbered = 0;
    number_layers(self, self->network->main, &numbered);
    for (size_t i = 0; i < sets.count; i++) {
        LW_TRY(lw_list_dump_samples(sets.values[i], &self->names, &self->arena, &self->sets,
                                    self->visit.error));
    }
    LW_TRY(options->inputs != NULL ? list_inputs(self, options->inputs) : LW_OK);
    LW_TRY(lw_visit_prepared(&self->visit, &self->info));
    for (size_t i = 0; i < self->sets.count; i++) {
        lw_status status = import_sample(self, i);
        end_sample(self);
        LW_TRY(status);
    }
    return LW_OK;
}

/* Whether the model states the steps of its tensors, and not only of its weights. */
static bool quantises_tensors(const lw_network *network) {
    for (size_t id = 0; id < network->layers.count; id++) {
        if (lw_roundings_in(lw_network_layer(network, id)) > 0) {
            return true;
        }
    }
    return false;
}

lw_status lw_import(const lw_network *network, const lw_import_options *options,
                    const lw_visitor *visitor, void *self, lw_error *error) {
    lw_error unread = {0};
    lw_text words = {0};
    lw_numerics numerics = options->numerics;
    numerics.int8 = numerics.int8 && !quantises_tensors(network);
    lw_text_numerics(&words, numerics);
    lw_attribute precision = {"precision", lw_text_string(&words)};
    importer job = {
        .network = network,
        .visit = {visitor, self, error != NULL ? error : &unread, options->caller},
        .info =
            {
                .backend = options->source != NULL ? options->source : "import",
                .version = options->version != NULL ? options->version : "",
                .options = {&precision, words.length > 0},
                .numerics = numerics,
                .method = "arrays saved elsewhere",
                .fidelity = LW_FIDELITY_UNKNOWN,
            },
        .names = {.network = network},
    };
    lw_status status = options->note != NULL
                           ? lw_import_note(&job.notes, job.visit.error, "%s", options->note)
                           : LW_OK;
    status = lw_visit_end(&job.visit, status == LW_OK ? import_all(&job, options) : status);
    lw_text_free(&words);
    lw_bundle_close(&job.set.bundles[0]);
    lw_bundle_close(&job.set.bundles[1]);
    lw_array_names_free(&job.names);
    lw_list_free(&job.sets);
    lw_list_free(&job.input_sets);
    lw_list_free(&job.rows);
    lw_list_free(&job.notes.sentences);
    lw_arena_free(&job.notes.arena);
    lw_list_free(&job.items);
    lw_list_free(&job.inputs);
    lw_list_free(&job.outputs);
    lw_arena_free(&job.arena);
    return status;
}
