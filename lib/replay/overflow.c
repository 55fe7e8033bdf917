/* Running a whole model in wide floats, with some of its layers held to the range of float16. */
#include "replay/overflow.h"

#include "backends/reference/range.h"
#include "replay/measure.h"

typedef struct search {
    const lw_region *region;
    lw_half_range range;
    lw_interpreter interpreter;
    lw_arena arena;
    lw_array *inputs;
    lw_array *right; /* The outputs where nothing overflows. */
} search;

/* The outputs stay in the interpreter until the next run. */
static lw_status run(search *self, size_t held) {
    self->range.held = held;
    return lw_interpreter_run_main(&self->interpreter, self->inputs);
}

/* Sets `is_harmed`, and if so fills in the first output that is. */
static lw_status try_holding(search *self, size_t held, lw_overflow *found, bool *is_harmed) {
    const lw_graph *graph = self->region->network->main;
    LW_TRY(run(self, held));
    *is_harmed = false;
    for (size_t i = 0; !*is_harmed && i < graph->output_names.count; i++) {
        lw_measure measure = lw_measure_arrays(
            &self->right[i], lw_interpreter_get(&self->interpreter, graph->outputs[i]),
            lw_close_limit(self->right[i].dtype, LW_FLOAT16));
        *is_harmed = !lw_measure_passes(&measure);
        found->output = *is_harmed ? graph->outputs[i] : found->output;
        found->measure = *is_harmed ? measure : found->measure;
    }
    return LW_OK;
}

static lw_status investigate(search *self, lw_overflow *found) {
    const lw_graph *graph = self->region->network->main;
    LW_TRY(run(self, 0));
    for (size_t i = 0; self->range.excess_count > 0 && i < graph->output_names.count; i++) {
        const lw_array *output = lw_interpreter_get(&self->interpreter, graph->outputs[i]);
        LW_TRY(lw_array_convert(output, output->dtype, &self->right[i], self->interpreter.error));
    }
    size_t harmless = 0;
    size_t harmful = self->range.excess_count;
    bool is_harmed = false;
    LW_TRY(harmful > 0 ? try_holding(self, harmful, found, &is_harmed) : LW_OK);
    while (found->output != NULL && harmful - harmless > 1) {
        size_t middle = (harmless + harmful) / 2;
        LW_TRY(try_holding(self, middle, found, &is_harmed));
        *(is_harmed ? &harmful : &harmless) = middle;
    }
    found->first = self->range.excesses[0].layer;
    if (found->output != NULL) {
        found->harmful = self->range.excesses[harmful - 1].layer;
        found->peak = self->range.excesses[harmful - 1].peak;
    }
    return LW_OK;
}

static lw_status open_search(search *self, const lw_recorded_value *value, lw_error *error) {
    const lw_network *network = self->region->network;
    const lw_graph *graph = network->main;
    LW_TRY(lw_interpreter_open(&self->interpreter, network, error));
    self->interpreter.engine.precision = LW_FLOAT32;
    self->interpreter.interference = lw_half_range_interference(&self->range);
    self->inputs = lw_arena_alloc(&self->arena, graph->inputs.count, sizeof *self->inputs);
    self->right = lw_arena_alloc(&self->arena, graph->output_names.count, sizeof *self->right);
    self->range.excesses =
        lw_arena_alloc(&self->arena, network->layers.count + 1, sizeof(lw_excess));
    self->range.place_of = lw_arena_alloc(&self->arena, network->layers.count, sizeof(size_t));
    if (self->inputs == NULL || self->right == NULL || self->range.excesses == NULL ||
        self->range.place_of == NULL) {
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
    search self = {.region = region, .range.everywhere = everywhere};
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
