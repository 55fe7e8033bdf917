/* Calling a layer's kernel as a hypothesis has it. */
#include "explain/hypothesis.h"

#include "base/arrays.h"

bool lw_applies_to(const lw_hypothesis *self, const lw_layer *layer) {
    return self->suits != NULL ? self->suits(layer)
                               : self->layer != NULL && self->layer->id == layer->id;
}

bool lw_is_elementwise(const lw_layer *layer) {
    lw_kind kind = layer->descriptor.kind;
    lw_family family = lw_kind_describe(kind)->family;
    bool is_softmax = kind == LW_KIND_SOFTMAX || kind == LW_KIND_QUANTISED_SOFTMAX;
    return family == LW_FAMILY_ELEMENTWISE || (family == LW_FAMILY_ACTIVATION && !is_softmax) ||
           kind == LW_KIND_QUANTISE || kind == LW_KIND_DEQUANTISE || kind == LW_KIND_BATCH_NORM ||
           kind == LW_KIND_FAKE_QUANTISE || kind == LW_KIND_COPY;
}

static void edit_part(const lw_hypothesis *self, const lw_array *right, lw_range part,
                      lw_array *edited) {
    for (size_t start = part.first; start < part.end; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t count = lw_smaller(part.end - start, LW_BLOCK);
        self->edit(self, right, (lw_range){start, start + count}, values);
        lw_array_write(edited, start, count, values);
    }
}

lw_status lw_edit_whole(const lw_hypothesis *self, lw_array *array, lw_error *error) {
    lw_array edited = {array->dtype, array->shape, NULL};
    LW_TRY(lw_array_allocate(&edited, error));
    edit_part(self, array, (lw_range){0, lw_array_count(array)}, &edited);
    lw_array_free(array);
    *array = edited;
    array->shape = self->result_shape != NULL ? *self->result_shape : array->shape;
    return LW_OK;
}

lw_status lw_copy_tensor(lw_attempt *attempt, lw_tensor **tensor) {
    *tensor = lw_arena_copy(attempt->scratch, *tensor, 1, sizeof **tensor);
    return *tensor != NULL ? LW_OK : LW_NO_MEMORY(attempt->error);
}

/* Points an operand at its elements in another type, edited if the hypothesis says so. */
static lw_status rewrite_operand(lw_attempt *self, size_t index, lw_dtype dtype, bool edits,
                                 size_t result_count) {
    const lw_array *right = self->operands[index];
    lw_array *copy =
        lw_arena_copy(self->scratch, &(lw_array){dtype, right->shape, NULL}, 1, sizeof *copy);
    if (copy == NULL ||
        (copy->data = lw_arena_reserve(self->scratch, lw_array_bytes(copy))) == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    size_t count = lw_array_count(right);
    /* The focus is in the recorded tensor, whose shape may be what is wrong. */
    lw_range focus = self->engine->focus;
    bool needs_only_focus = focus.end > 0 && focus.end <= count && count == result_count &&
                            lw_is_elementwise(self->layer);
    lw_range part = needs_only_focus ? focus : (lw_range){0, count};
    if (edits) {
        edit_part(self->hypothesis, right, part, copy);
    } else {
        lw_array_copy(copy, part.first, right, part.first, part.end - part.first);
    }
    self->operands[index] = copy;
    return LW_OK;
}

/* `integers` is the type of those that take the working type. */
static lw_status rewrite_operands(lw_attempt *self, lw_dtype integers, size_t result_count) {
    const lw_hypothesis *hypothesis = self->hypothesis;
    for (size_t i = 0; i < lw_layer_data_input_count(self->layer); i++) {
        const lw_array *operand = self->operands[i];
        bool edits = i < 32 && (hypothesis->edited_operands >> i & 1) != 0;
        bool converts = operand != NULL && operand->dtype == integers;
        if (operand != NULL && (edits || converts)) {
            lw_dtype dtype = converts ? hypothesis->working_type : operand->dtype;
            LW_TRY(rewrite_operand(self, i, dtype, edits, result_count));
        }
    }
    return LW_OK;
}

static lw_status copy_layer(lw_attempt *self, const lw_layer *layer) {
    const lw_hypothesis *hypothesis = self->hypothesis;
    self->layer = lw_arena_copy(self->scratch, layer, 1, sizeof *layer);
    lw_tensor **inputs =
        lw_arena_copy(self->scratch, layer->inputs, layer->input_count, sizeof *inputs);
    if (self->layer == NULL || inputs == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    self->layer->inputs = inputs;
    if (hypothesis->descriptor != NULL) {
        self->layer->descriptor = *hypothesis->descriptor;
        self->layer->input_count = lw_layer_data_input_count(layer);
    }
    if (hypothesis->source != NULL) {
        inputs[0] = (lw_tensor *)hypothesis->source;
        self->operands[0] = self->source;
        self->layer->input_count = self->layer->output_count = 1;
    }
    return LW_OK;
}

static lw_status execute(lw_attempt *self, lw_call *call) {
    const lw_hypothesis *hypothesis = self->hypothesis;
    lw_engine *engine = self->engine;
    lw_numerics before = engine->numerics;
    engine->numerics.accumulation = hypothesis->numerics.accumulation;
    engine->precision = hypothesis->working_type == LW_FLOAT64 ? LW_FLOAT64 : engine->precision;
    engine->quirks = self->quirks;
    lw_status status =
        lw_call_execute(call, self->layer, self->operands, engine, self->scratch, self->error);
    engine->numerics = before;
    engine->quirks = NULL;
    return status;
}

static lw_status finish_result(const lw_attempt *self, lw_dtype integers, lw_array *result) {
    const lw_hypothesis *hypothesis = self->hypothesis;
    lw_range focus = self->engine->focus;
    size_t count = lw_array_count(result);
    if (hypothesis->edits_result) {
        bool has_focus = focus.end > 0 && focus.end <= count;
        edit_part(hypothesis, result, has_focus ? focus : (lw_range){0, count}, result);
    }
    bool goes_back = integers != LW_DTYPE_UNKNOWN && result->dtype == hypothesis->working_type;
    return goes_back ? lw_retype(result, integers, self->error) : LW_OK;
}

lw_status lw_attempt_layer(lw_attempt attempt, const lw_layer *layer, size_t result_count,
                           lw_call *call) {
    const lw_hypothesis *hypothesis = attempt.hypothesis;
    lw_quirks quirks = hypothesis->quirks;
    attempt.quirks = &quirks;
    LW_TRY(copy_layer(&attempt, layer));
    LW_TRY(hypothesis->prepare != NULL ? hypothesis->prepare(&attempt) : LW_OK);
    lw_dtype integers = hypothesis->working_type != LW_DTYPE_UNKNOWN ? attempt.operands[0]->dtype
                                                                     : LW_DTYPE_UNKNOWN;
    LW_TRY(rewrite_operands(&attempt, integers, result_count));
    LW_TRY(execute(&attempt, call));
    lw_status status = call->outputs[0].data != NULL
                           ? finish_result(&attempt, integers, &call->outputs[0])
                           : LW_OK;
    for (size_t i = 0; status != LW_OK && i < call->output_count; i++) {
        lw_array_free(&call->outputs[i]);
    }
    return status;
}
