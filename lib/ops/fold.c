/* Evaluating shape arithmetic while a network is built. Weights are too large to qualify, so
 * loading a model does not read them. */
#include "ops/fold.h"

#include "graph/descriptor.h"
#include "ops/real.h"

enum {
    LARGEST_FOLDED = 64, /* Elements. */
};

static bool is_small(const lw_array *array) {
    int64_t count = lw_shape_count(&array->shape);
    return lw_dtype_is_numeric(array->dtype) && count >= 0 && count <= LARGEST_FOLDED;
}

/* A list whose length alone is known still tells a rule the rank of its result. */
static lw_status fill_with_symbols(lw_call *call, const lw_field *field, const lw_array *list) {
    int64_t elements[LARGEST_FOLDED];
    for (size_t i = 0; i < LARGEST_FOLDED; i++) {
        elements[i] = lw_dim_to_element(LW_DIM_UNKNOWN);
    }
    lw_array symbols = {LW_INT64, list->shape, elements};
    return lw_field_fill(&call->descriptor, field, &symbols, call->scratch, call->error);
}

lw_status lw_fold_fields(lw_call *call, const lw_facts *facts) {
    const lw_kind_info *kind = lw_kind_describe(call->descriptor.kind);
    unsigned traits = lw_op_of(call->descriptor.kind)->traits;
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        const lw_tensor *input = lw_layer_field_input(call->layer, field);
        if (input == NULL) {
            continue;
        }
        const lw_facts *known = &facts[input->id];
        bool takes_symbols = (traits & LW_OP_FIELDS_TAKE_SYMBOLS) && field->type == LW_FIELD_INTS;
        if (known->array.data != NULL && (!known->symbolic || takes_symbols)) {
            LW_TRY(
                lw_field_fill(&call->descriptor, field, &known->array, call->scratch, call->error));
            call->symbolic = call->symbolic || known->symbolic;
        } else if (takes_symbols && is_small(&known->array)) {
            LW_TRY(fill_with_symbols(call, field, &known->array));
            call->symbolic = true;
        }
    }
    return LW_OK;
}

static bool can_fold(const lw_call *call, const lw_op *op) {
    unsigned needed = LW_OP_READS_SHAPES | LW_OP_FOLDS_SYMBOLS | (call->symbolic ? 0 : LW_OP_FOLDS);
    bool possible = op->run != NULL && (op->traits & needed) != 0 &&
                    call->descriptor.runtime_fields == 0 && call->layer->subgraph_count == 0 &&
                    !lw_layer_takes_reals(call->layer);
    for (size_t i = 0; possible && i < call->input_count; i++) {
        const lw_array *input = call->inputs[i];
        if (input != NULL) {
            possible = (op->traits & LW_OP_READS_SHAPES) ? input->shape.rank >= 0
                                                         : input->data != NULL && is_small(input);
        }
    }
    for (size_t i = 0; possible && i < call->output_count; i++) {
        /* Only these types can hold a symbol. */
        lw_dtype dtype = call->outputs[i].dtype;
        possible = is_small(&call->outputs[i]) &&
                   (!call->symbolic || dtype == LW_INT64 || dtype == LW_INT32);
    }
    return possible;
}

static bool holds_symbols(const lw_array *array) {
    for (size_t i = 0; i < lw_array_count(array); i++) {
        if (lw_dim_is_symbol(lw_array_get_int(array, i))) {
            return true;
        }
    }
    return false;
}

lw_status lw_fold_outputs(lw_call *call, lw_facts *facts, lw_arena *arena) {
    const lw_op *op = lw_op_of(call->descriptor.kind);
    if (!can_fold(call, op)) {
        return LW_OK;
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].data = lw_arena_alloc(arena, lw_array_bytes(&call->outputs[i]), 1);
        if (call->outputs[i].data == NULL) {
            return LW_NO_MEMORY(call->error);
        }
    }
    if (lw_call_run(call) != LW_OK) {
        return LW_OK;
    }
    bool may_be_symbolic = call->symbolic || (op->traits & LW_OP_READS_SHAPES);
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_tensor *tensor = call->layer->outputs[i];
        if (tensor != NULL) {
            facts[tensor->id].array.data = call->outputs[i].data;
            facts[tensor->id].symbolic = may_be_symbolic && holds_symbols(&call->outputs[i]);
        }
    }
    return LW_OK;
}
