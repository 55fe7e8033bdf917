/* Working out the results that are the same in every run. */
#include "canon/normalise.h"

#include <math.h>

enum {
    MOST_GROWTH = 1 << 22, /* Elements that a result may have beyond those of its inputs. */
    MOST_SKETCHED = 16,    /* Elements that a sketch works out. */
};

lw_status lw_set_weight(lw_outline *self, lw_operand *operand, lw_weight weight) {
    operand->node = NULL;
    operand->weight = lw_arena_copy(&self->arena, &weight, 1, sizeof weight);
    return operand->weight != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

lw_status lw_define_weight(lw_outline *self, const lw_tensor *tensor, lw_weight weight) {
    lw_operand value = {0};
    weight.tensor = NULL;
    LW_TRY(lw_set_weight(self, &value, weight));
    lw_outline_define(self, tensor, value);
    return LW_OK;
}

static lw_status fold_shape(lw_outline *self, const lw_layer *layer, bool *folded) {
    const lw_shape_descriptor *wanted = lw_as_shape(&layer->descriptor);
    const lw_shape *shape = &layer->inputs[0]->array.shape;
    lw_array sizes = layer->outputs[0]->array;
    size_t count = lw_array_count(&sizes);
    *folded =
        count > 0 && wanted->first_axis >= 0 && wanted->first_axis + (int64_t)count <= shape->rank;
    for (size_t i = 0; *folded && i < count; i++) {
        *folded = shape->dims[(size_t)wanted->first_axis + i] >= 0;
    }
    if (!*folded) {
        return LW_OK;
    }
    sizes.data = lw_arena_alloc(&self->arena, count, sizeof(int64_t));
    if (sizes.data == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    lw_array_write_ints(&sizes, 0, count, shape->dims + wanted->first_axis);
    return lw_define_weight(self, layer->outputs[0], lw_weight_of(layer->outputs[0], &sizes));
}

static bool can_fold(const lw_node *draft) {
    const lw_layer *layer = draft->layer;
    int64_t growth = 0;
    for (size_t i = 0; i < draft->input_count; i++) {
        const lw_operand *operand = &draft->operands[i];
        if (operand->node != NULL ||
            (operand->weight != NULL && operand->weight->array.data == NULL)) {
            return false;
        }
        growth -= operand->weight != NULL ? (int64_t)lw_array_count(&operand->weight->array) : 0;
    }
    int64_t count = lw_shape_count(&layer->outputs[0]->array.shape);
    return !layer->is_random && lw_op_of(layer->descriptor.kind)->run != NULL && count >= 0 &&
           growth + count <= MOST_GROWTH;
}

/* The largest step between the codes behind a layer's result, or 0 if it has none. */
static double step_after(const lw_node *draft) {
    const lw_descriptor *descriptor = &draft->descriptor;
    const lw_operand *operands = draft->operands;
    const lw_weight *source = operands[0].weight;
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(descriptor);
    if (descriptor->kind == LW_KIND_FAKE_QUANTISE) {
        double range =
            lw_weight_largest(operands[3].weight) + lw_weight_largest(operands[4].weight);
        return range / fmax(1, (double)descriptor->as.fake_quantise.levels - 1);
    }
    if (descriptor->kind == LW_KIND_DEQUANTISE) {
        bool has_steps = lw_dtype_is_integer(source->array.dtype);
        return has_steps ? lw_weight_largest(operands[1].weight) : 0;
    }
    if (arithmetic != NULL && arithmetic->operation == LW_ARITHMETIC_MULTIPLY &&
        draft->input_count == 2) {
        /* Integers that were widened and then scaled are codes. */
        bool are_codes = lw_dtype_is_integer(source->stored_as) && source->step == 0 &&
                         lw_dtype_is_float(source->array.dtype) &&
                         lw_dtype_describe(source->stored_as)->bits <= 8;
        return (are_codes ? 1 : source->step) * lw_weight_largest(operands[1].weight);
    }
    return source->step;
}

static lw_status define_result(lw_outline *self, const lw_node *draft, const lw_tensor *tensor,
                               const lw_array *array) {
    lw_kind kind = draft->descriptor.kind;
    const lw_weight *source = draft->input_count > 0 ? draft->operands[0].weight : NULL;
    lw_weight weight = lw_weight_of(tensor, array);
    weight.is_computed = (lw_op_of(kind)->traits & LW_OP_EXACT) == 0 && kind != LW_KIND_CAST;
    bool makes = weight.is_computed || kind == LW_KIND_GATHER;
    weight.maker = makes ? draft->layer : NULL;
    if (source != NULL) {
        weight.name = source->name;
        weight.maker = makes ? draft->layer : source->maker;
        bool narrows =
            lw_dtype_is_float(array->dtype) && lw_dtype_describe(array->dtype)->bits == 16;
        weight.stored_as = narrows ? array->dtype : source->stored_as;
        weight.is_computed |= source->is_computed || source->codes != NULL;
        weight.step = fmax(weight.step, step_after(draft));
    }
    return lw_define_weight(self, tensor, weight);
}

/* LW_SKIP if the kernel refuses. */
static lw_status execute(lw_outline *self, const lw_node *draft, lw_arena *scratch) {
    const lw_layer *layer = draft->layer;
    const lw_array **operands = lw_arena_alloc(scratch, layer->input_count, sizeof *operands);
    if (operands == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < layer->input_count; i++) {
        operands[i] = draft->operands[i].weight != NULL ? &draft->operands[i].weight->array : NULL;
    }
    lw_call call;
    lw_status status = lw_call_execute(&call, layer, operands, &self->engine, scratch, self->error);
    if (status != LW_OK) {
        return status == LW_ERROR_MEMORY ? status : LW_SKIP;
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        lw_array *result = &call.outputs[i];
        if (status != LW_OK ||
            lw_list_push(&self->computed, result, sizeof *result, NULL) != LW_OK) {
            lw_array_free(result);
            status = LW_NO_MEMORY(self->error);
        } else if (layer->outputs[i] != NULL) {
            status = define_result(self, draft, layer->outputs[i], result);
        }
    }
    return status;
}

static lw_status compute(lw_outline *self, lw_node *draft, bool *folded) {
    if (draft->descriptor.kind == LW_KIND_SHAPE) {
        return fold_shape(self, draft->layer, folded);
    }
    lw_arena scratch = {0};
    lw_status status = can_fold(draft) ? execute(self, draft, &scratch) : LW_SKIP;
    lw_arena_free(&scratch);
    *folded = status == LW_OK;
    return status == LW_SKIP ? LW_OK : status;
}

/* A layer that gives an output stays a node, so that the output has a source. */
static lw_status sketch(lw_outline *self, lw_node *draft, bool *folded) {
    const lw_layer *layer = draft->layer;
    lw_kind kind = draft->descriptor.kind;
    bool is_fixed =
        !layer->is_random && kind != LW_KIND_OPAQUE &&
        (kind == LW_KIND_SHAPE || kind == LW_KIND_SIZE || lw_node_source(draft) == NULL);
    for (size_t i = 0; i < layer->output_count; i++) {
        is_fixed &= layer->outputs[i] == NULL || !layer->outputs[i]->is_output;
    }
    *folded = false;
    if (is_fixed && lw_shape_count(&layer->outputs[0]->array.shape) <= MOST_SKETCHED) {
        LW_TRY(compute(self, draft, folded));
    }
    for (size_t i = 0; is_fixed && !*folded && i < layer->output_count; i++) {
        const lw_tensor *result = layer->outputs[i];
        LW_TRY(result != NULL ? lw_define_weight(self, result, lw_weight_of(result, &result->array))
                              : LW_OK);
    }
    *folded = is_fixed;
    return LW_OK;
}

lw_status lw_fold_constants(lw_outline *self, lw_node *draft, bool *folded) {
    return (self->reading == LW_OUTLINE_SKETCHED ? sketch : compute)(self, draft, folded);
}
