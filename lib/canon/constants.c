/* Working out the results that are the same in every run. */
#include "canon/normalise.h"

enum {
    MOST_GROWTH = 1 << 22, /* Elements that a result may have beyond those of its inputs. */
};

lw_status lw_set_weight(lw_outline *self, lw_operand *operand, lw_weight weight) {
    operand->node = NULL;
    operand->weight = lw_arena_copy(&self->arena, &weight, 1, sizeof weight);
    return operand->weight != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

static lw_status define_weight(lw_outline *self, const lw_tensor *tensor, const lw_weight *source,
                               bool is_computed) {
    lw_weight weight = lw_weight_of(tensor, lw_interpreter_get(&self->interpreter, tensor));
    weight.tensor = NULL;
    weight.is_computed = is_computed;
    if (source != NULL) {
        weight.name = source->name;
        weight.stored_as = source->stored_as;
    }
    lw_operand value = {0};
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
    LW_TRY(lw_interpreter_set(&self->interpreter, layer->outputs[0], &sizes));
    return define_weight(self, layer->outputs[0], NULL, false);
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

lw_status lw_fold_constants(lw_outline *self, lw_node *draft, bool *folded) {
    const lw_layer *layer = draft->layer;
    lw_kind kind = layer->descriptor.kind;
    if (kind == LW_KIND_SHAPE) {
        return fold_shape(self, layer, folded);
    }
    lw_status status =
        can_fold(draft) ? lw_interpreter_execute(&self->interpreter, layer) : LW_SKIP;
    *folded = status == LW_OK;
    if (!*folded) {
        return status == LW_ERROR_MEMORY ? status : LW_OK;
    }
    bool is_exact = (lw_op_of(kind)->traits & LW_OP_EXACT) != 0 || kind == LW_KIND_CAST;
    const lw_weight *source = draft->input_count > 0 ? draft->operands[0].weight : NULL;
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            LW_TRY(define_weight(
                self, layer->outputs[i], source,
                !is_exact || (source != NULL && (source->is_computed || source->codes != NULL))));
        }
    }
    return LW_OK;
}
