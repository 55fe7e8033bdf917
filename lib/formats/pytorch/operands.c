/* Arguments as a layer's inputs and fields. PyTorch mixes types, and numbers with tensors, where
 * layers do not, so some get a cast before them, or a layer that gathers sizes into a list. */
#include "formats/pytorch/operator.h"

const char *lw_torch_as(lw_torch_op *op, lw_torch_item item, lw_dtype dtype) {
    lw_draft *draft = &op->draft;
    if (item.tensor != NULL) {
        bool fits = lw_torch_item_dtype(item) == dtype;
        return fits ? item.tensor : lw_step_cast(draft, item.tensor, dtype);
    }
    lw_draft_require(draft, lw_torch_is_given(item));
    if (dtype == LW_INT64 && item.literal == LW_INT64) {
        lw_tensor_spec exact = {.dtype = LW_INT64, .data = &item.whole};
        return lw_draft_add_constant(draft, "number", exact);
    }
    return lw_step_number(draft, dtype, dtype == LW_BOOL ? item.real != 0 : item.real);
}

lw_names lw_torch_all_as(lw_torch_op *op, lw_torch_list list, lw_dtype dtype) {
    const char **names = lw_draft_scratch(&op->draft, list.count, sizeof *names);
    for (size_t i = 0; names != NULL && i < list.count; i++) {
        names[i] = lw_torch_as(op, list.items[i], dtype);
    }
    return (lw_names){names, names != NULL ? list.count : 0};
}

const char *lw_torch_tensor(lw_torch_op *op, const char *names) {
    lw_torch_item item = lw_torch_item_of(op, names);
    return lw_torch_as(op, item, lw_torch_item_dtype(item));
}

const char *lw_torch_operand(lw_torch_op *op, const char *names) {
    return lw_torch_as(op, lw_torch_item_of(op, names), op->result->dtype);
}

const char *lw_torch_optional(lw_torch_op *op, const char *names) {
    return lw_torch_has(op, names) ? lw_torch_operand(op, names) : NULL;
}

const char *lw_torch_number(lw_torch_op *op, double number) {
    return lw_step_number(&op->draft, op->result->dtype, number);
}

lw_torch_list lw_torch_new_list(lw_torch_op *op, size_t count) {
    lw_torch_item *items = lw_draft_scratch(&op->draft, count, sizeof *items);
    for (size_t i = 0; items != NULL && i < count; i++) {
        items[i] = lw_torch_whole(0);
    }
    return (lw_torch_list){items, items != NULL ? count : 0};
}

lw_torch_item lw_torch_size(lw_torch_op *op, lw_torch_item tensor, int axis) {
    lw_shape shape = lw_torch_shape_of(tensor);
    if (!lw_draft_require(&op->draft, axis >= 0 && axis < shape.rank)) {
        return lw_torch_whole(1);
    }
    if (shape.dims[axis] >= 0) {
        return lw_torch_whole(shape.dims[axis]);
    }
    const char *list = lw_step_size_of(&op->draft, tensor.tensor, axis);
    return (lw_torch_item){.tensor = lw_step_squeeze(&op->draft, list, LW_INTS(0))};
}

lw_torch_list lw_torch_sizes(lw_torch_op *op, lw_torch_item tensor) {
    lw_torch_list sizes = lw_torch_new_list(op, (size_t)lw_torch_shape_of(tensor).rank);
    for (size_t axis = 0; axis < sizes.count; axis++) {
        sizes.items[axis] = lw_torch_size(op, tensor, (int)axis);
    }
    return sizes;
}

lw_torch_item lw_torch_combine(lw_torch_op *op, lw_arithmetic_operation operation, lw_torch_item a,
                               lw_torch_item b) {
    int64_t result = 0;
    bool are_literals = a.tensor == NULL && b.tensor == NULL;
    if (are_literals && operation == LW_ARITHMETIC_ADD &&
        !__builtin_add_overflow(a.whole, b.whole, &result)) {
        return lw_torch_whole(result);
    }
    const char *first = lw_torch_as(op, a, LW_INT64);
    const char *second = lw_torch_as(op, b, LW_INT64);
    return (lw_torch_item){.tensor = lw_step_arithmetic(&op->draft, operation, first, second)};
}

/* False unless all are literals. */
static bool as_ints(lw_torch_op *op, lw_torch_list list, lw_ints *ints) {
    int64_t *values = lw_draft_scratch(&op->draft, list.count, sizeof *values);
    *ints = (lw_ints){values, values != NULL ? list.count : 0};
    for (size_t i = 0; i < ints->count; i++) {
        if (list.items[i].literal != LW_INT64) {
            return false;
        }
        values[i] = list.items[i].whole;
    }
    return true;
}

const char *lw_torch_list_tensor(lw_torch_op *op, lw_torch_list list) {
    lw_ints ints;
    if (as_ints(op, list, &ints)) {
        return lw_step_list(&op->draft, "sizes", ints);
    }
    lw_names inputs = lw_torch_all_as(op, list, LW_INT64);
    return lw_step_layer(&op->draft, LW_STEP_FIELDS(STACK, stack, .axis = 0), inputs);
}

static void supply(lw_draft *draft, const char *field, const char *tensor) {
    draft->bindings[draft->binding_count++] = (lw_field_input){field, tensor};
}

static void set_field(lw_draft *draft, const char *field, lw_field_value value) {
    lw_field_set(&draft->descriptor, lw_kind_find_field(draft->descriptor.kind, field), value);
}

void lw_torch_set_list(lw_torch_op *op, const char *field, lw_torch_list list) {
    lw_ints ints;
    if (as_ints(op, list, &ints)) {
        set_field(&op->draft, field, (lw_field_value){.ints = ints});
    } else {
        supply(&op->draft, field, lw_torch_list_tensor(op, list));
    }
}

void lw_torch_set_number(lw_torch_op *op, const char *field, lw_torch_item number) {
    lw_draft *draft = &op->draft;
    if (number.tensor != NULL) {
        lw_draft_require(draft, lw_torch_shape_of(number).rank == 0);
        supply(draft, field, number.tensor);
    } else if (lw_kind_find_field(draft->descriptor.kind, field)->type == LW_FIELD_FLOAT) {
        set_field(draft, field, (lw_field_value){.real = number.real});
    } else {
        lw_draft_require(draft, number.literal == LW_INT64);
        set_field(draft, field, (lw_field_value){.integer = number.whole});
    }
}

void lw_torch_become(lw_torch_op *op, lw_descriptor descriptor, lw_names inputs) {
    op->draft.descriptor = descriptor;
    lw_draft_set_inputs(&op->draft, inputs);
}

void lw_torch_take_operand(lw_torch_op *op) {
    lw_draft_set_inputs(&op->draft, LW_NAMES(lw_torch_operand(op, LW_TORCH_SELF)));
}

void lw_torch_take_tensor(lw_torch_op *op) {
    lw_draft_set_inputs(&op->draft, LW_NAMES(lw_torch_tensor(op, LW_TORCH_SELF)));
}

bool lw_torch_uses_result(const lw_torch_op *op, size_t place) {
    return place < op->node->result_count && op->node->results[place].is_used;
}

void lw_torch_keep_results(lw_torch_op *op, size_t count) {
    for (size_t i = count; i < op->node->result_count; i++) {
        lw_draft_require(&op->draft, !lw_torch_uses_result(op, i));
    }
    if (lw_draft_require(&op->draft, count <= op->draft.outputs.count)) {
        op->draft.outputs.count = count;
    }
}

void lw_torch_end_body(lw_torch_op *op, const char *result) {
    lw_torch_keep_results(op, 1);
    lw_draft_end_body(&op->draft, LW_NAMES(result));
}
