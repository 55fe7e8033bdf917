/* An operator's operands, the numbers that they give, and the layers that prepare them. */
#include "formats/paddle/operator.h"

enum {
    MOST_NUMBERS = 4096
};

const lw_paddle_variable *lw_paddle_operand(const lw_paddle_op *op, size_t operand) {
    static const lw_paddle_variable absent = {.shape.rank = LW_RANK_UNKNOWN};
    return op->operands[operand].count > 0 ? op->operands[operand].variables[0] : &absent;
}

const char *lw_paddle_name(const lw_paddle_op *op, size_t operand) {
    return lw_paddle_operand(op, operand)->tensor;
}

int64_t lw_paddle_axis(lw_paddle_op *op, int64_t axis) {
    int rank = lw_paddle_operand(op, 0)->shape.rank;
    if (rank <= 0 || axis < -rank || axis >= rank) {
        lw_draft_decline(&op->draft);
        return 0;
    }
    return axis < 0 ? axis + rank : axis;
}

static const lw_array *constant_of(const lw_paddle_op *op, const lw_paddle_variable *variable) {
    const lw_tensor *tensor = lw_builder_find_tensor(op->draft.builder, variable->tensor);
    return tensor != NULL ? lw_tensor_constant(tensor) : NULL;
}

lw_paddle_numbers lw_paddle_numbers_of(lw_paddle_op *op, size_t operand, const char *names) {
    const lw_paddle_slot *slot = &op->operands[operand];
    if (slot->count == 0) {
        const lw_paddle_attribute *found = lw_paddle_find(op->node, names);
        return found != NULL ? (lw_paddle_numbers){true, found->ints, found->floats,
                                                   (int64_t)found->ints.count}
                             : (lw_paddle_numbers){.known = true};
    }
    lw_paddle_numbers numbers = {.known = true};
    for (size_t i = 0; i < slot->count; i++) {
        const lw_array *constant = constant_of(op, slot->variables[i]);
        int64_t count =
            lw_shape_count(constant != NULL ? &constant->shape : &slot->variables[i]->shape);
        if (count < 0 || count > MOST_NUMBERS) {
            return (lw_paddle_numbers){.count = -1};
        }
        numbers.count += count;
        numbers.known = numbers.known && constant != NULL;
    }
    int64_t *ints = lw_draft_scratch(&op->draft, (size_t)numbers.count, sizeof *ints);
    double *floats = lw_draft_scratch(&op->draft, (size_t)numbers.count, sizeof *floats);
    numbers.known = numbers.known && ints != NULL && floats != NULL;
    for (size_t i = 0, at = 0; numbers.known && i < slot->count; i++) {
        const lw_array *constant = constant_of(op, slot->variables[i]);
        lw_array_read_ints(constant, 0, lw_array_count(constant), ints + at);
        lw_array_read(constant, 0, lw_array_count(constant), floats + at);
        at += lw_array_count(constant);
        numbers.ints = (lw_ints){ints, at};
        numbers.floats = (lw_floats){floats, at};
    }
    return numbers;
}

double lw_paddle_fixed(lw_paddle_op *op, size_t operand, const char *names, double usual) {
    lw_paddle_numbers numbers = lw_paddle_numbers_of(op, operand, names);
    if (!numbers.known || numbers.count > 1) {
        lw_draft_decline(&op->draft);
    }
    return numbers.floats.count > 0 ? numbers.floats.values[0] : usual;
}

static const char *as_list(lw_paddle_op *op, const lw_paddle_variable *member, lw_dtype dtype) {
    const lw_array *constant = constant_of(op, member);
    if (constant != NULL && lw_array_count(constant) == 1 && lw_dtype_is_integer(dtype)) {
        int64_t value = lw_array_get_int(constant, 0);
        int64_t storage = 0;
        lw_array_set_int(&(lw_array){dtype, LW_SHAPE(1), &storage}, 0, value);
        lw_tensor_spec spec = {.dtype = dtype, .shape = LW_SHAPE(1), .data = &storage};
        return lw_draft_add_constant(&op->draft, "size", spec);
    }
    const char *name = member->tensor;
    name = member->shape.rank != 1 ? lw_step_reshape(&op->draft, name, LW_INTS(-1)) : name;
    return member->dtype != dtype ? lw_step_cast(&op->draft, name, dtype) : name;
}

const char *lw_paddle_joined(lw_paddle_op *op, size_t operand) {
    const lw_paddle_slot *slot = &op->operands[operand];
    const char **members = lw_draft_scratch(&op->draft, slot->count, sizeof *members);
    if (members == NULL || slot->count == 0) {
        return NULL;
    }
    lw_dtype dtype = slot->variables[0]->dtype;
    for (size_t i = 0; i < slot->count; i++) {
        dtype = slot->variables[i]->dtype != dtype ? LW_INT64 : dtype;
    }
    for (size_t i = 0; i < slot->count; i++) {
        members[i] = as_list(op, slot->variables[i], dtype);
    }
    return lw_step_concat(&op->draft, (lw_names){members, slot->count}, 0);
}

void lw_paddle_bind(lw_paddle_op *op, const char *field, const char *tensor) {
    op->draft.bindings[op->draft.binding_count++] = (lw_field_input){field, tensor};
}

void lw_paddle_supply(lw_paddle_op *op, const char *field, size_t operand, const char *names) {
    const lw_field *row = lw_kind_find_field(op->draft.descriptor.kind, field);
    lw_paddle_numbers numbers = lw_paddle_numbers_of(op, operand, names);
    if (!numbers.known) {
        bool is_list = row->type == LW_FIELD_INTS || row->type == LW_FIELD_FLOATS;
        lw_paddle_bind(op, field,
                       is_list ? lw_paddle_joined(op, operand) : lw_paddle_name(op, operand));
    } else if (numbers.ints.count > 0) {
        lw_field_value value = {.integer = numbers.ints.values[0],
                                .real = numbers.floats.values[0],
                                .ints = numbers.ints,
                                .floats = numbers.floats};
        lw_field_set(&op->draft.descriptor, row, value);
    }
}

void lw_paddle_become(lw_paddle_op *op, lw_kind kind, lw_names inputs) {
    lw_draft_open(&op->draft, kind);
    lw_draft_set_inputs(&op->draft, inputs);
}
