/* Resource variables, whose values are tensors in the order of execution. */
#include "formats/tflite/convert/tables.h"

static lw_status find_variable(tflite_op *op, tflite_variable **variable) {
    tflite_reader *reader = op->scope->reader;
    lw_bytes container = lw_fb_bytes(op->options, 0);
    lw_bytes name = lw_fb_bytes(op->options, 1);
    const char *key = lw_arena_format(&reader->arena, "%.*s%s%.*s", (int)container.size,
                                      container.size > 0 ? (const char *)container.data : "",
                                      container.size > 0 ? "/" : "", (int)name.size,
                                      name.size > 0 ? (const char *)name.data : "");
    tflite_variable *fresh = lw_arena_alloc(&reader->arena, 1, sizeof *fresh);
    if (key == NULL || fresh == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    *variable = lw_map_get(&reader->variables, key);
    if (*variable != NULL) {
        return LW_OK;
    }
    fresh->name = key[0] != '\0' ? key : "variable";
    *variable = fresh;
    return lw_map_put(&reader->variables, key, fresh, reader->error);
}

/* A handle is a weight that holds nothing of use, so that loops can still pass it along. */
static void convert_handle(tflite_op *op) {
    tflite_slot *slot = tflite_slot_at(op->scope, &op->outputs, 0);
    op->has_no_layer = slot != NULL && op->draft.outputs.count == 1;
    op->draft.declined |= !op->has_no_layer;
    if (op->has_no_layer && lw_draft_try(&op->draft, find_variable(op, &slot->variable))) {
        lw_tensor_spec spec = {.name = slot->name, .dtype = LW_INT32, .data = &(int32_t){0}};
        lw_draft_try(&op->draft,
                     lw_builder_add_constant(op->draft.builder, &spec, op->draft.error));
    }
}

static tflite_variable *variable_of(tflite_op *op) {
    lw_draft_absorb(&op->draft, LW_INTS(0));
    const tflite_slot *handle = tflite_slot_at(op->scope, &op->inputs, 0);
    return handle != NULL ? handle->variable : NULL;
}

static void convert_read(tflite_op *op) {
    const tflite_variable *variable = variable_of(op);
    if (variable == NULL || variable->value == NULL) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_draft_set_inputs(&op->draft, LW_NAMES(variable->value));
}

/* The new value is a tensor named after the variable. One that is assigned inside a branch or a
 * loop would have to leave it, which is not modelled. */
static void convert_assign(tflite_op *op) {
    tflite_reader *reader = op->scope->reader;
    tflite_variable *variable = variable_of(op);
    if (variable == NULL || reader->builder->depth > 0 || !tflite_expect(op, 2, 0)) {
        lw_draft_decline(&op->draft);
        if (variable != NULL) {
            variable->value = NULL;
            if (variable->initial != NULL) {
                lw_builder_lose_state(reader->builder, variable->initial);
            }
        }
        return;
    }
    const lw_tensor *value = lw_draft_input(&op->draft, 1);
    variable->value = tflite_take_name(reader, variable->name);
    if (variable->value == NULL) {
        lw_draft_try(&op->draft, LW_NO_MEMORY(reader->error));
        return;
    }
    lw_draft_select_inputs(&op->draft, LW_INTS(1));
    if (reader->is_initialising) {
        variable->initial = variable->value;
    } else if (variable->initial != NULL) {
        lw_builder_carry(reader->builder, variable->initial, value->name);
    }
    op->draft.outputs = (lw_names){&variable->value, 1};
    op->results[0] = (lw_tensor_spec){.name = variable->value,
                                      .dtype = value->array.dtype,
                                      .shape = value->array.shape,
                                      .quantisation = value->quantisation};
}

static const tflite_converter rows[] = {
    {{"VAR_HANDLE", LW_KIND_COPY}, convert_handle, 0},
    {{"READ_VARIABLE", LW_KIND_COPY}, convert_read, 0},
    {{"ASSIGN_VARIABLE", LW_KIND_COPY}, convert_assign, 0},
};

const lw_operator_table tflite_variables_table = LW_OPERATOR_TABLE(rows);
