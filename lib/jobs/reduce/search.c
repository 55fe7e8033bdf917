/* The search starts at the culprit's region, grows until the fault shows, and then shrinks. */
#include "jobs/reduce/reduction.h"

#include <layerwalk/source.h>

#include <string.h>

/* The layer itself, or the call of the function that it is in, since only that is in the file. */
static const lw_layer *writable(const lw_layer *layer) {
    const lw_layer *outermost = layer;
    for (const lw_layer *owner = layer->graph->owner; owner != NULL; owner = owner->graph->owner) {
        outermost = lw_layer_get_source(owner)->graph_attributes == NULL ? owner : outermost;
    }
    return outermost;
}

static lw_status choose_culprit(lw_reducer *self, const lw_graph **graph) {
    const lw_culprit *culprit = self->culprit;
    lw_region *region = &self->replayer->region;
    lw_recorded_value place = {.tensor = culprit->tensors.values[0],
                               .sample = culprit->sample,
                               .iteration = culprit->iteration};
    bool is_spread =
        culprit->cause == LW_CAUSE_DRIFT || culprit->cause == LW_CAUSE_HIDDEN_BY_TRACING;
    LW_TRY(
        lw_region_find(region, &place, is_spread ? LW_FROM_INPUTS : LW_FROM_NEAREST, self->error));
    if (region->obstacle != NULL || region->layers.count == 0) {
        return LW_FAIL(self->error, LW_ERROR_UNSUPPORTED,
                       "the right value of \"%s\" is not known: %s", place.tensor,
                       region->obstacle != NULL ? region->obstacle : "no layer computes it");
    }
    for (size_t i = 0; i < region->layers.count; i++) {
        self->chosen[writable(((const lw_layer **)region->layers.items)[i])->id] = true;
    }
    *graph = writable(region->target->producer)->graph;
    return LW_OK;
}

/* Adds the layers of the graph that feed a chosen one or are fed by one. False if there are none.
 */
static bool add_neighbours(lw_reducer *self, const lw_graph *graph, bool *before) {
    size_t count = self->network->layers.count;
    memcpy(before, self->chosen, count * sizeof *before);
    for (size_t i = 0; i < graph->layers.count; i++) {
        const lw_layer *layer = lw_graph_layer(graph, i);
        for (size_t j = 0; j < lw_layer_operand_count(layer); j++) {
            const lw_tensor *input = lw_layer_operand(layer, j);
            const lw_layer *source =
                input != NULL && input->graph == graph ? input->producer : NULL;
            if (source != NULL && (before[source->id] || before[layer->id])) {
                self->chosen[source->id] = true;
                self->chosen[layer->id] = true;
            }
        }
    }
    return memcmp(before, self->chosen, count * sizeof *before) != 0;
}

/* Unless `must_run`, a choice that a backend refuses just does not show the fault. */
static lw_status try_choice(lw_reducer *self, bool must_run, bool *shows_fault) {
    bool complete = false;
    *shows_fault = false;
    LW_TRY(lw_reducer_outline(self, &complete));
    if (!complete) {
        return must_run ? LW_FAIL(self->error, LW_ERROR_INVALID,
                                  "the run lacks values that the culprit needs")
                        : LW_OK;
    }
    lw_status status = self->backend != NULL ? lw_reducer_try(self, shows_fault) : LW_OK;
    return must_run || status == LW_ERROR_MEMORY || status == LW_ERROR_IO ? status : LW_OK;
}

static lw_status grow(lw_reducer *self, const lw_graph *graph, bool *scratch) {
    bool shows_fault = false;
    LW_TRY(try_choice(self, true, &shows_fault));
    for (size_t steps = 1; !shows_fault; steps *= 2) {
        bool grew = add_neighbours(self, graph, scratch);
        for (size_t step = 1; step < steps && add_neighbours(self, graph, scratch); step++) {
        }
        if (!grew) {
            return LW_FAIL(
                self->error, LW_ERROR_BACKEND,
                "%s does not show the fault here, even with all the layers around it; it may "
                "need the machine or the version that the run was recorded on, which "
                "LAYERWALK_ONNXRUNTIME_LIB or LAYERWALK_OPENVINO_LIB can name",
                self->backend);
        }
        LW_TRY(try_choice(self, false, &shows_fault));
    }
    return LW_OK;
}

/* Drops runs of chosen layers that prove not to be needed: long runs first, then single layers. */
static lw_status shrink(lw_reducer *self, bool *kept) {
    size_t count = self->network->layers.count;
    for (size_t length = (self->layers.count + 1) / 2; length > 0; length /= 2) {
        for (size_t next = 0; next < count;) {
            memcpy(kept, self->chosen, count * sizeof *kept);
            size_t dropped = 0;
            for (; next < count && dropped < length; next++) {
                dropped += self->chosen[next];
                self->chosen[next] = false;
            }
            bool shows_fault = false;
            LW_TRY(dropped > 0 ? try_choice(self, false, &shows_fault) : LW_OK);
            if (!shows_fault) {
                memcpy(self->chosen, kept, count * sizeof *kept);
            }
        }
    }
    bool complete = false;
    return lw_reducer_outline(self, &complete);
}

lw_status lw_reducer_search(lw_reducer *reducer) {
    const lw_graph *graph = NULL;
    bool *scratch =
        lw_arena_alloc(&reducer->arena, reducer->network->layers.count, sizeof *scratch);
    if (scratch == NULL) {
        return LW_NO_MEMORY(reducer->error);
    }
    LW_TRY(choose_culprit(reducer, &graph));
    if (reducer->backend == NULL) {
        bool unknown = false;
        return try_choice(reducer, true, &unknown);
    }
    LW_TRY(grow(reducer, graph, scratch));
    return shrink(reducer, scratch);
}
