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
    for (size_t i = 0; tensor != NULL && i < self->known.count; i++) {
        const lw_value *value = ((const lw_value **)self->known.items)[i];
        if (value->tensor == tensor) {
            return &value->array;
        }
    }
    return NULL;
}

/* The model's weights and the replayer's inputs stay where they are. */
static bool outlasts_call(const lw_rig *self, const lw_tensor *tensor, const lw_array *operand) {
    const lw_list *inputs = &self->replayer->arrays;
    bool outlasts = operand->data == tensor->array.data;
    for (size_t i = 0; i < inputs->count; i++) {
        outlasts |= operand->data == ((const lw_array *)inputs->items)[i].data;
    }
    return outlasts;
}

/* A product would align its weights at each call. */
static lw_status remember(lw_rig *self, const lw_layer *user, const lw_tensor *tensor,
                          const lw_array *operand, lw_error *error) {
    lw_value *value = lw_arena_copy(&self->arena, &(lw_value){.tensor = tensor, .array = *operand},
                                    1, sizeof *value);
    LW_TRY(value != NULL ? lw_list_push(&self->known, &value, sizeof value, error)
                         : LW_NO_MEMORY(error));
    bool aligns =
        lw_multiplies(user->descriptor.kind) && (uintptr_t)operand->data % alignof(float) != 0;
    if (aligns || !outlasts_call(self, tensor, operand)) {
        value->array.data = lw_arena_copy(&self->arena, operand->data, lw_array_bytes(operand), 1);
    }
    return value->array.data != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static lw_status add_stage(lw_rig *self, const lw_call *call, const lw_array **operands) {
    const lw_layer *layer = call->layer;
    lw_stage stage = {
        .stated = layer,
        .layer = *layer,
        .operands = lw_arena_alloc(&self->arena, layer->input_count, sizeof *operands),
        .results =
            lw_arena_copy(&self->arena, call->outputs, layer->output_count, sizeof(lw_array)),
        .tried = lw_arena_alloc(&self->arena, layer->output_count, sizeof(lw_array)),
    };
    if (stage.operands == NULL || stage.results == NULL || stage.tried == NULL) {
        return LW_NO_MEMORY(call->error);
    }
    stage.layer.input_count = lw_layer_data_input_count(layer);
    for (size_t i = 0; i < stage.layer.input_count; i++) {
        const lw_tensor *tensor = layer->inputs[i];
        bool is_new = tensor != NULL && lw_rig_value(self, tensor) == NULL;
        LW_TRY(is_new ? remember(self, layer, tensor, operands[i], call->error) : LW_OK);
        stage.operands[i] = lw_rig_value(self, tensor);
    }
    /* A call takes a quantise from codes to codes for a copy. */
    if (call->descriptor.kind == layer->descriptor.kind) {
        stage.layer.descriptor = call->descriptor;
    }
    LW_TRY(lw_descriptor_own(&stage.layer.descriptor, &self->arena, call->error));
    self->stages[self->stage_count++] = stage;
    return LW_OK;
}

static bool needs_stage(const lw_rig *self, const lw_layer *layer) {
    bool needs = self->is_nested && layer->subgraph_count == 0;
    for (size_t i = 0; !self->is_nested && i < self->data_layers.count; i++) {
        needs |= ((const lw_layer **)self->data_layers.items)[i] == layer;
    }
    for (size_t i = 0; i < self->stage_count; i++) {
        needs &= self->stages[i].stated != layer;
    }
    return needs && layer->output_count > 0 && self->stage_count < LW_MOST_EXPLAINED_LAYERS;
}

static void free_results(lw_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        lw_array_free(&call->outputs[i]);
    }
}

/* The replay has already given the last layer's result, so one element of that will do. */
static lw_status capture(void *context, lw_call *call, const lw_layer *layer,
                         const lw_array **operands, lw_arena *scratch) {
    lw_rig *self = context;
    lw_engine *engine = engine_of(self);
    bool is_last = !self->is_nested && layer == self->replayer->region.target->producer;
    engine->focus = (lw_range){0, is_last};
    lw_status status =
        lw_call_execute(call, layer, operands, engine, scratch, &self->replayer->failure);
    engine->focus = (lw_range){0};
    LW_TRY(status);
    status = needs_stage(self, layer) ? add_stage(self, call, operands) : LW_OK;
    if (status != LW_OK) {
        free_results(call);
    }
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

static lw_status evaluate(lw_rig *self, lw_substitute substitute, lw_array *result,
                          lw_error *error) {
    self->replayer->interpreter.substitute = substitute;
    lw_status status = lw_replayer_evaluate(self->replayer, 0, result, error);
    self->replayer->interpreter.substitute = (lw_substitute){0};
    return status;
}

lw_status lw_rig_open(lw_rig *self, lw_replayer *replayer, lw_error *error) {
    *self = (lw_rig){.replayer = replayer};
    lw_region *region = &replayer->region;
    if (region->layers.count > LW_MOST_EXPLAINED_LAYERS) {
        return LW_OK;
    }
    for (size_t i = 0; i < region->layers.count; i++) {
        self->is_nested |= ((const lw_layer **)region->layers.items)[i]->subgraph_count > 0;
    }
    LW_TRY(lw_region_data_layers(region, &self->data_layers, error));
    size_t most = self->is_nested ? LW_MOST_EXPLAINED_LAYERS : self->data_layers.count;
    self->stages = lw_arena_alloc(&self->arena, most, sizeof *self->stages);
    lw_array result = {0};
    LW_TRY(self->stages != NULL ? evaluate(self, (lw_substitute){capture, self}, &result, error)
                                : LW_NO_MEMORY(error));
    self->stage_count = result.data != NULL ? self->stage_count : 0;
    lw_array_free(&result);
    if (!self->is_nested) {
        spread_focus(self);
    }
    return LW_OK;
}

void lw_rig_close(lw_rig *self) {
    lw_list_free(&self->data_layers);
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

static double work_of_call(const lw_rig *self, const lw_call *call) {
    if (call->is_focused) {
        return LW_WORK_OF_A_CALL;
    }
    double products = lw_multiply_adds(self->replayer->region.network, call->layer);
    return LW_WORK_OF_A_CALL + (double)lw_array_count(&call->outputs[0]) +
           (isfinite(products) ? products / LW_PRODUCTS_PER_WORK : 0);
}

/* What a focus does not spare: operands that a hypothesis or a kernel copies whole. */
static double work_of_copies(const lw_stage *stage, const lw_call *call, bool rounds_factors) {
    const lw_layer *layer = &stage->layer;
    lw_kind kind = layer->descriptor.kind;
    bool converts = lw_multiplies(kind) && !lw_is_precision(stage->results[0].dtype);
    bool copies_weights = rounds_factors && lw_kind_describe(kind)->family != LW_FAMILY_CONVOLUTION;
    double work = 0;
    for (size_t i = 0; i < layer->input_count; i++) {
        bool is_edited = call->inputs[i] != stage->operands[i] && !lw_is_elementwise(layer);
        if (stage->operands[i] != NULL && (is_edited || converts || (copies_weights && i == 1))) {
            work += (double)lw_array_count(stage->operands[i]);
        }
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
    self->work += work_of_call(self, &call) +
                  work_of_copies(stage, &call,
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

static lw_status edit_target(const lw_rig *self, lw_call *call) {
    lw_status status = LW_OK;
    for (size_t i = 0; i < call->output_count; i++) {
        if (call->layer->outputs[i] == self->replayer->region.target) {
            status = lw_edit_whole(self->hypothesis, &call->outputs[i], call->error);
        }
    }
    if (status != LW_OK) {
        free_results(call);
    }
    return status;
}

static lw_status execute(void *context, lw_call *call, const lw_layer *layer,
                         const lw_array **operands, lw_arena *scratch) {
    lw_rig *self = context;
    const lw_hypothesis *hypothesis = self->hypothesis;
    lw_attempt attempt = {.hypothesis = hypothesis,
                          .operands = operands,
                          .engine = engine_of(self),
                          .scratch = scratch,
                          .error = &self->replayer->failure};
    if (lw_applies_to(hypothesis, layer) && layer->subgraph_count == 0) {
        if (hypothesis->source != NULL) {
            attempt.source = lw_interpreter_get(&self->replayer->interpreter, hypothesis->source);
            LW_TRY(attempt.source != NULL ? LW_OK : LW_ERROR_INVALID);
        }
        LW_TRY(lw_attempt_layer(attempt, layer, 0, call));
    } else {
        LW_TRY(lw_call_execute(call, layer, operands, attempt.engine, scratch, attempt.error));
    }
    self->work += self->is_nested ? work_of_call(self, call) : 0;
    return lw_is_of_result(hypothesis) && hypothesis->edit != NULL ? edit_target(self, call)
                                                                   : LW_OK;
}

lw_substitute lw_rig_substitute(lw_rig *self, const lw_hypothesis *hypothesis) {
    self->hypothesis = hypothesis;
    return (lw_substitute){execute, self};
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

static bool read_part(const lw_rig *self, const lw_array *result, lw_range part, double *values) {
    bool fits = result != NULL && result->data != NULL && fits_recorded(self, result);
    if (fits) {
        lw_array_read(result, part.first, part.end - part.first, values);
    }
    return fits;
}

static bool preview_stages(lw_rig *self, const lw_hypothesis *hypothesis, lw_range part,
                           double *values) {
    lw_status status = LW_OK;
    engine_of(self)->trial = NULL;
    for (size_t i = 0; status == LW_OK && i < self->stage_count; i++) {
        lw_arena scratch = {0};
        status = try_stage(self, &self->stages[i], hypothesis, part, &scratch);
        lw_arena_free(&scratch);
    }
    bool fits = status == LW_OK &&
                read_part(self, tried_value(self, self->replayer->region.target), part, values);
    for (lw_stage *stage = self->stages; stage < self->stages + self->stage_count; stage++) {
        for (size_t i = 0; stage->is_reached && i < stage->layer.output_count; i++) {
            lw_array_free(&stage->tried[i]);
        }
        stage->is_reached = false;
    }
    return fits;
}

bool lw_rig_preview(lw_rig *self, const lw_hypothesis *hypothesis, lw_range part, double *values) {
    if (lw_is_of_result(hypothesis)) {
        return preview_result(self, hypothesis, part, values);
    }
    if (!self->is_nested) {
        return preview_stages(self, hypothesis, part, values);
    }
    lw_array result;
    bool fits = evaluate(self, lw_rig_substitute(self, hypothesis), &result, NULL) == LW_OK &&
                read_part(self, &result, part, values);
    lw_array_free(&result);
    return fits;
}
