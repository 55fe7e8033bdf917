/* Computing a culprit's layers once in full, and then in part under each hypothesis. */
#include "explain/rig.h"

#include "graph/descriptor.h"
#include "ops/real.h"
#include "ops/work.h"
#include "replay/measure.h"

#include <stdalign.h>

static lw_engine *engine_of(const lw_rig *self) {
    return &self->replayer->interpreter.engine;
}

const lw_array *lw_rig_value(const lw_rig *self, const lw_tensor *tensor) {
    for (size_t i = 0; i < self->known.count; i++) {
        const lw_value *value = ((const lw_value **)self->known.items)[i];
        if (value->tensor == tensor) {
            return &value->array;
        }
    }
    return NULL;
}

static lw_status remember(lw_rig *self, const lw_tensor *tensor, lw_array array, bool is_owned,
                          lw_error *error) {
    if (is_owned && lw_list_push(&self->owned, &array, sizeof array, error) != LW_OK) {
        lw_array_free(&array);
        return LW_NO_MEMORY(error);
    }
    lw_value *value = lw_arena_copy(&self->arena, &(lw_value){.tensor = tensor, .array = array}, 1,
                                    sizeof *value);
    return value != NULL ? lw_list_push(&self->known, &value, sizeof value, error)
                         : LW_NO_MEMORY(error);
}

/* A kernel would convert or align it at each call. */
static lw_status adopt(lw_rig *self, const lw_tensor *tensor, const lw_array *given, bool aligns,
                       lw_error *error) {
    lw_dtype dtype = lw_engine_dtype(engine_of(self), given->dtype);
    lw_array array = *given;
    bool copies = dtype != given->dtype || (aligns && (uintptr_t)given->data % alignof(float) != 0);
    LW_TRY(copies ? lw_array_convert(given, dtype, &array, error) : LW_OK);
    return remember(self, tensor, array, copies, error);
}

static lw_status gather_operands(lw_rig *self, lw_stage *stage, lw_error *error) {
    const lw_layer *layer = stage->stated;
    stage->operands = lw_arena_alloc(&self->arena, layer->input_count, sizeof *stage->operands);
    LW_TRY(stage->operands != NULL ? LW_OK : LW_NO_MEMORY(error));
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_tensor *tensor = layer->inputs[i];
        if (tensor != NULL && lw_rig_value(self, tensor) == NULL) {
            LW_TRY(
                adopt(self, tensor, &tensor->array, lw_multiplies(layer->descriptor.kind), error));
        }
        stage->operands[i] = tensor != NULL ? lw_rig_value(self, tensor) : NULL;
    }
    return LW_OK;
}

static lw_status keep_results(lw_rig *self, lw_stage *stage, const lw_call *call, lw_error *error) {
    const lw_layer *layer = stage->stated;
    lw_status status = LW_OK;
    for (size_t i = 0; i < layer->output_count; i++) {
        lw_status kept = remember(self, layer->outputs[i], call->outputs[i], true, error);
        status = status == LW_OK ? kept : status;
    }
    stage->layer = *layer;
    stage->layer.descriptor = call->descriptor;
    stage->layer.input_count = lw_layer_data_input_count(layer);
    if (lw_layer_takes_reals(layer) && layer->descriptor.kind == LW_KIND_QUANTISE) {
        stage->layer.descriptor = layer->descriptor; /* The call had it as a copy. */
    }
    stage->results =
        lw_arena_copy(&self->arena, call->outputs, layer->output_count, sizeof(lw_array));
    stage->tried = lw_arena_alloc(&self->arena, layer->output_count, sizeof(lw_array));
    LW_TRY(stage->results != NULL && stage->tried != NULL ? status : LW_NO_MEMORY(error));
    return lw_descriptor_own(&stage->layer.descriptor, &self->arena, error);
}

/* The replay has already given the last layer's result. */
static lw_status compute_rightly(lw_rig *self, lw_stage *stage, lw_error *error) {
    LW_TRY(gather_operands(self, stage, error));
    lw_engine *engine = engine_of(self);
    bool is_last = stage->stated == self->replayer->region.target->producer;
    engine->focus = (lw_range){0, is_last};
    lw_arena scratch = {0};
    lw_call call;
    lw_status status =
        lw_call_execute(&call, stage->stated, stage->operands, engine, &scratch, error);
    engine->focus = (lw_range){0};
    status = status == LW_OK ? keep_results(self, stage, &call, error) : status;
    lw_arena_free(&scratch);
    return status;
}

const lw_stage *lw_rig_producer(const lw_rig *self, const lw_tensor *tensor) {
    for (size_t i = 0; tensor != NULL && i < self->stage_count; i++) {
        if (self->stages[i].stated == tensor->producer) {
            return &self->stages[i];
        }
    }
    return NULL;
}

static bool passes_focus_on(const lw_rig *self, const lw_stage *stage, const lw_stage *user) {
    const lw_array *result = &stage->results[0];
    bool passes = true;
    for (size_t i = 0; i < user->layer.input_count; i++) {
        if (lw_rig_producer(self, user->layer.inputs[i]) == stage) {
            passes &= user->layer.inputs[i] == stage->layer.outputs[0] && user->takes_focus &&
                      lw_is_elementwise(&user->layer) &&
                      lw_array_count(result) == lw_array_count(&user->results[0]);
        }
    }
    return passes;
}

static void spread_focus(lw_rig *self) {
    const lw_stage *end = self->stages + self->stage_count;
    for (size_t i = self->stage_count; i-- > 0;) {
        lw_stage *stage = &self->stages[i];
        stage->takes_focus =
            stage + 1 < end || stage->layer.outputs[0] == self->replayer->region.target;
        for (const lw_stage *user = stage + 1; user < end; user++) {
            stage->takes_focus &= passes_focus_on(self, stage, user);
        }
    }
}

static lw_status compute_stages(lw_rig *self, const lw_list *data_layers, lw_error *error) {
    const lw_region *region = &self->replayer->region;
    self->stages = lw_arena_alloc(&self->arena, data_layers->count, sizeof *self->stages);
    LW_TRY(self->stages != NULL ? LW_OK : LW_NO_MEMORY(error));
    for (size_t i = 0; i < region->inputs.count; i++) {
        LW_TRY(adopt(self, ((lw_region_input *)region->inputs.items)[i].tensor,
                     (lw_array *)self->replayer->arrays.items + i, false, error));
    }
    for (size_t i = 0; i < region->layers.count; i++) {
        lw_stage stage = {.stated = ((const lw_layer **)region->layers.items)[i]};
        LW_TRY(compute_rightly(self, &stage, error));
        if (stage.stated == ((const lw_layer **)data_layers->items)[self->stage_count]) {
            self->stages[self->stage_count++] = stage;
        }
    }
    spread_focus(self);
    return LW_OK;
}

lw_status lw_rig_open(lw_rig *self, lw_replayer *replayer, lw_error *error) {
    *self = (lw_rig){.replayer = replayer};
    lw_region *region = &replayer->region;
    bool suits = region->layers.count <= LW_MOST_EXPLAINED_LAYERS;
    for (size_t i = 0; suits && i < region->layers.count; i++) {
        suits = ((const lw_layer **)region->layers.items)[i]->subgraph_count == 0;
    }
    engine_of(self)->trial = NULL;
    lw_list data_layers = {0};
    lw_status status = suits ? lw_region_data_layers(region, &data_layers, error) : LW_OK;
    status = suits && status == LW_OK ? compute_stages(self, &data_layers, error) : status;
    lw_list_free(&data_layers);
    /* Replay rounds at a cast, so it may have run where these do not. */
    self->stage_count = status == LW_OK ? self->stage_count : 0;
    return status == LW_ERROR_MEMORY ? status : LW_OK;
}

void lw_rig_close(lw_rig *self) {
    for (size_t i = 0; i < self->owned.count; i++) {
        lw_array_free((lw_array *)self->owned.items + i);
    }
    lw_list_free(&self->owned);
    lw_list_free(&self->known);
    lw_arena_free(&self->arena);
}

/* NULL if the hypothesis has not reached the stage that computes it. */
static const lw_array *tried_value(const lw_rig *self, const lw_tensor *tensor) {
    const lw_stage *producer = lw_rig_producer(self, tensor);
    for (size_t i = 0; producer != NULL && producer->is_reached && i < producer->layer.output_count;
         i++) {
        if (producer->layer.outputs[i] == tensor) {
            return &producer->tried[i];
        }
    }
    return NULL;
}

static double work_of(const lw_rig *self, const lw_stage *stage, const lw_call *call,
                      bool rounds_factors) {
    const lw_layer *layer = &stage->layer;
    bool converts = lw_layer_takes_reals(layer) || !lw_is_precision(stage->results[0].dtype);
    double work = LW_WORK_OF_A_CALL;
    for (size_t i = 0; i < layer->input_count; i++) {
        bool is_copied = call->inputs[i] != stage->operands[i] && !lw_is_elementwise(layer);
        is_copied |= i == 1 && rounds_factors &&
                     lw_kind_describe(layer->descriptor.kind)->family != LW_FAMILY_CONVOLUTION;
        if (stage->operands[i] != NULL &&
            (is_copied || (converts && lw_multiplies(layer->descriptor.kind)))) {
            work += (double)lw_array_count(stage->operands[i]);
        }
    }
    if (!call->is_focused) {
        double products = lw_multiply_adds(self->replayer->region.network, call->layer);
        work += (double)lw_array_count(&stage->results[0]);
        work += isfinite(products) ? products / LW_PRODUCTS_PER_WORK : 0;
    }
    return work;
}

static lw_status try_stage(lw_rig *self, lw_stage *stage, const lw_hypothesis *hypothesis,
                           lw_range focus, lw_arena *scratch) {
    const lw_layer *layer = &stage->layer;
    lw_error *failure = &self->replayer->failure;
    const lw_array **operands = lw_arena_alloc(scratch, layer->input_count, sizeof *operands);
    LW_TRY(operands != NULL ? LW_OK : LW_NO_MEMORY(failure));
    bool applies = lw_applies_to(hypothesis, layer);
    bool is_reached = applies;
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_array *tried = tried_value(self, layer->inputs[i]);
        is_reached |= tried != NULL;
        operands[i] = tried != NULL ? tried : stage->operands[i];
    }
    if (!is_reached) {
        return LW_OK;
    }
    lw_engine *engine = engine_of(self);
    engine->focus = stage->takes_focus ? focus : (lw_range){0};
    lw_call call;
    lw_attempt attempt = {.hypothesis = applies ? hypothesis : &(lw_hypothesis){.layer = NULL},
                          .operands = operands,
                          .source = lw_rig_value(self, hypothesis->source),
                          .engine = engine,
                          .scratch = scratch,
                          .error = failure};
    lw_status status = lw_attempt_layer(attempt, layer, lw_array_count(&stage->results[0]), &call);
    engine->focus = (lw_range){0};
    LW_TRY(status);
    self->work += work_of(self, stage, &call,
                          applies && hypothesis->quirks.factors != LW_FACTORS_AS_THEY_ARE);
    stage->is_reached = true;
    for (size_t i = 0; i < layer->output_count; i++) {
        stage->tried[i] = call.outputs[i];
    }
    /* With another size, the focus meant other elements. */
    bool keeps_size = lw_array_count(&call.outputs[0]) == lw_array_count(&stage->results[0]);
    return keeps_size || !call.is_focused || stage + 1 == self->stages + self->stage_count
               ? LW_OK
               : LW_ERROR_INVALID;
}

static bool fits_recorded(const lw_rig *self, const lw_array *array) {
    lw_meter meter;
    return lw_meter_start(&meter, array, &self->replayer->kept, (lw_limit){0});
}

static bool preview_result(const lw_rig *self, const lw_hypothesis *hypothesis, lw_range part,
                           double *values) {
    const lw_array *right = &self->replayer->expected;
    const lw_shape *shape =
        hypothesis->result_shape != NULL ? hypothesis->result_shape : &right->shape;
    if (!fits_recorded(self, &(lw_array){right->dtype, *shape, NULL})) {
        return false;
    }
    hypothesis->edit(hypothesis, right, part, values);
    for (size_t i = 0; !lw_is_precision(right->dtype) && i < part.end - part.first; i++) {
        values[i] = lw_dtype_round(right->dtype, values[i]);
    }
    return true;
}

bool lw_rig_preview(lw_rig *self, const lw_hypothesis *hypothesis, lw_range part, double *values) {
    if (lw_is_of_result(hypothesis)) {
        return preview_result(self, hypothesis, part, values);
    }
    lw_status status = LW_OK;
    engine_of(self)->trial = NULL;
    for (size_t i = 0; status == LW_OK && i < self->stage_count; i++) {
        lw_arena scratch = {0};
        status = try_stage(self, &self->stages[i], hypothesis, part, &scratch);
        lw_arena_free(&scratch);
    }
    const lw_array *result = tried_value(self, self->replayer->region.target);
    bool fits =
        status == LW_OK && result != NULL && result->data != NULL && fits_recorded(self, result);
    if (fits) {
        lw_array_read(result, part.first, part.end - part.first, values);
    }
    for (lw_stage *stage = self->stages; stage < self->stages + self->stage_count; stage++) {
        for (size_t i = 0; stage->is_reached && i < stage->layer.output_count; i++) {
            lw_array_free(&stage->tried[i]);
        }
        stage->is_reached = false;
    }
    return fits;
}
