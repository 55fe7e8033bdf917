/* Running a whole model in wide floats, with some of its layers held to the range of float16. */
#include "replay/overflow.h"

#include "backends/reference/interpreter.h"
#include "replay/measure.h"

#include <math.h>

typedef struct suspect {
    const lw_layer *layer;
    double peak;
} suspect;

typedef struct search {
    const lw_region *region;
    bool everywhere;
    lw_interpreter interpreter;
    lw_arena arena;
    lw_array *inputs;
    lw_array *right;   /* The outputs where nothing overflows. */
    suspect *suspects; /* In the order in which they first overflow. */
    size_t suspect_count;
    size_t *place_of; /* By layer id: 1 + its place among the suspects, or 0. */
    size_t held;      /* How many of the first suspects overflow in this run. */
} search;

/* Notes a layer whose array does not fit, and says whether it is to overflow in this run. */
static bool overflows(search *self, const lw_layer *layer, const lw_tensor *tensor,
                      const lw_array *array) {
    if (tensor == NULL || array->data == NULL || !lw_is_precision(array->dtype) ||
        (!self->everywhere && tensor->array.dtype != LW_FLOAT16)) {
        return false;
    }
    double peak = lw_peak_of(lw_array_statistics(array));
    if (!isinf(lw_dtype_round(LW_FLOAT16, peak))) {
        return false;
    }
    if (self->place_of[layer->id] == 0) {
        self->suspects[self->suspect_count++] = (suspect){layer, peak};
        self->place_of[layer->id] = self->suspect_count;
    }
    return self->place_of[layer->id] <= self->held;
}

static void hold_to_range(lw_array *array) {
    double highest = lw_dtype_describe(LW_FLOAT16)->highest;
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        double value = lw_array_get(array, i);
        if (fabs(value) > highest) {
            lw_array_set(array, i, lw_dtype_round(LW_FLOAT16, value));
        }
    }
}

/* Weights and inputs overflow in the layer that takes them. */
static lw_status before_kernel(void *context, const lw_layer *layer, const lw_array **operands,
                               lw_arena *scratch, lw_error *error) {
    search *self = context;
    for (size_t i = 0; self->everywhere && i < lw_layer_data_input_count(layer); i++) {
        const lw_tensor *tensor = layer->inputs[i];
        if (tensor != NULL && tensor->producer == NULL &&
            overflows(self, layer, tensor, operands[i])) {
            lw_array *copy = NULL;
            LW_TRY(lw_copy_operand(&operands[i], scratch, &copy, error));
            hold_to_range(copy);
        }
    }
    return LW_OK;
}

static void after_kernel(void *context, const lw_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        if (overflows(context, call->layer, call->layer->outputs[i], &call->outputs[i])) {
            hold_to_range(&call->outputs[i]);
        }
    }
}

/* The outputs stay in the interpreter until the next run. */
static lw_status run(search *self, size_t held) {
    const lw_graph *graph = self->region->network->main;
    self->held = held;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        LW_TRY(lw_interpreter_set(&self->interpreter, lw_graph_input(graph, i), &self->inputs[i]));
    }
    return lw_interpreter_run_graph(&self->interpreter, graph);
}

/* Sets `is_harmed`, and if so fills in the first output that is. */
static lw_status try_holding(search *self, size_t held, lw_overflow *found, bool *is_harmed) {
    const lw_graph *graph = self->region->network->main;
    const lw_precision_limits *limits = lw_limits_of(LW_FLOAT16);
    LW_TRY(run(self, held));
    *is_harmed = false;
    for (size_t i = 0; !*is_harmed && i < graph->output_names.count; i++) {
        lw_limit limit = {limits->absolute, limits->close, limits->close, NULL};
        lw_measure measure = lw_measure_arrays(
            &self->right[i], lw_interpreter_get(&self->interpreter, graph->outputs[i]),
            lw_is_precision(self->right[i].dtype) ? limit : (lw_limit){0});
        *is_harmed = !lw_measure_passes(&measure);
        found->output = *is_harmed ? graph->outputs[i] : found->output;
        found->measure = *is_harmed ? measure : found->measure;
    }
    return LW_OK;
}

static lw_status investigate(search *self, lw_overflow *found) {
    const lw_graph *graph = self->region->network->main;
    LW_TRY(run(self, 0));
    for (size_t i = 0; self->suspect_count > 0 && i < graph->output_names.count; i++) {
        const lw_array *output = lw_interpreter_get(&self->interpreter, graph->outputs[i]);
        LW_TRY(lw_array_convert(output, output->dtype, &self->right[i], self->interpreter.error));
    }
    size_t harmless = 0;
    size_t harmful = self->suspect_count;
    bool is_harmed = false;
    LW_TRY(harmful > 0 ? try_holding(self, harmful, found, &is_harmed) : LW_OK);
    while (found->output != NULL && harmful - harmless > 1) {
        size_t middle = (harmless + harmful) / 2;
        LW_TRY(try_holding(self, middle, found, &is_harmed));
        *(is_harmed ? &harmful : &harmless) = middle;
    }
    found->first = self->suspects[0].layer;
    if (found->output != NULL) {
        found->harmful = self->suspects[harmful - 1].layer;
        found->peak = self->suspects[harmful - 1].peak;
    }
    return LW_OK;
}

static lw_status open_search(search *self, const lw_recorded_value *value, lw_error *error) {
    const lw_network *network = self->region->network;
    const lw_graph *graph = network->main;
    LW_TRY(lw_interpreter_open(&self->interpreter, network, error));
    self->interpreter.engine.precision = LW_FLOAT32;
    self->interpreter.interference = (lw_interference){before_kernel, after_kernel, self};
    self->inputs = lw_arena_alloc(&self->arena, graph->inputs.count, sizeof *self->inputs);
    self->right = lw_arena_alloc(&self->arena, graph->output_names.count, sizeof *self->right);
    self->suspects = lw_arena_alloc(&self->arena, network->layers.count + 1, sizeof(suspect));
    self->place_of = lw_arena_alloc(&self->arena, network->layers.count, sizeof(size_t));
    if (self->inputs == NULL || self->right == NULL || self->suspects == NULL ||
        self->place_of == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        lw_region_input input = lw_region_lookup(self->region, lw_graph_input(graph, i), value);
        LW_TRY(input.value != NULL ? lw_region_read(&input, &self->inputs[i], error)
                                   : LW_FAIL(error, LW_ERROR_INVALID, "an input is not recorded"));
    }
    return LW_OK;
}

lw_status lw_find_overflow(const lw_region *region, const lw_recorded_value *value, bool everywhere,
                           lw_overflow *overflow, lw_error *error) {
    const lw_graph *graph = region->network->main;
    search self = {.region = region, .everywhere = everywhere};
    lw_error failure;
    lw_overflow found = {0};
    lw_status status = open_search(&self, value, &failure);
    status = status == LW_OK ? investigate(&self, &found) : status;
    *overflow = status == LW_OK ? found : (lw_overflow){0};
    lw_interpreter_close(&self.interpreter);
    for (size_t i = 0; self.inputs != NULL && i < graph->inputs.count; i++) {
        lw_array_free(&self.inputs[i]);
    }
    for (size_t i = 0; self.right != NULL && i < graph->output_names.count; i++) {
        lw_array_free(&self.right[i]);
    }
    lw_arena_free(&self.arena);
    return status == LW_ERROR_MEMORY ? LW_NO_MEMORY(error) : LW_OK;
}
