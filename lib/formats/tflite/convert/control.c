/* Operators that call sub-graphs. */
#include "formats/tflite/convert/tables.h"

/* Slots for the inputs or the outputs of a sub-graph. */
typedef struct ports {
    tflite_slot *slots;
    size_t count;
} ports;

static lw_status gather_ports(tflite_op *op, const tflite_scope *scope, const lw_array *list,
                              size_t first, ports *result) {
    size_t count = lw_array_count(list) > first ? lw_array_count(list) - first : 0;
    *result = (ports){lw_draft_scratch(&op->draft, count, sizeof *result->slots), count};
    LW_TRY(op->draft.status);
    for (size_t i = 0; i < count; i++) {
        const tflite_slot *slot = tflite_slot_at(scope, list, first + i);
        if (slot == NULL) {
            return LW_FAIL(op->draft.error, LW_ERROR_FORMAT,
                           "%s leaves out an input of its sub-graph", op->draft.type);
        }
        result->slots[i] = *slot;
    }
    return LW_OK;
}

/* The operator's own inputs from `first` on. */
static lw_status gather_arguments(tflite_op *op, size_t first, ports *arguments) {
    LW_TRY(gather_ports(op, op->scope, &op->inputs, first, arguments));
    for (size_t i = 0; i < arguments->count; i++) {
        /* An output may have taken over the slot already. */
        arguments->slots[i].name = op->draft.inputs.values[first + i];
        lw_draft_absorb(&op->draft, LW_INTS((int64_t)(first + i)));
    }
    return LW_OK;
}

static lw_status open_callee(tflite_op *op, unsigned option, size_t inputs, size_t outputs,
                             tflite_scope *scope) {
    LW_TRY(tflite_open_scope(op->scope->reader, tflite_int(op, option, 0), scope));
    if (lw_array_count(&scope->inputs) != inputs || lw_array_count(&scope->outputs) != outputs) {
        return LW_FAIL(
            op->draft.error, LW_ERROR_FORMAT,
            "%s needs a sub-graph with %zu inputs and %zu outputs, and has one with %zu and %zu",
            op->draft.type, inputs, outputs, lw_array_count(&scope->inputs),
            lw_array_count(&scope->outputs));
    }
    return LW_OK;
}

/* Reads the sub-graph that an option names into the open graph, with its inputs standing for the
 * arguments. */
static lw_status splice(tflite_op *op, unsigned option, ports arguments, size_t outputs,
                        ports *results) {
    tflite_scope scope;
    LW_TRY(open_callee(op, option, arguments.count, outputs, &scope));
    for (size_t i = 0; i < arguments.count; i++) {
        *tflite_slot_at(&scope, &scope.inputs, i) = arguments.slots[i];
    }
    LW_TRY(tflite_read_operators(&scope));
    return gather_ports(op, &scope, &scope.outputs, 0, results);
}

/* Gives the open graph these outputs, and hands it to the layer. Handles pass out through it. */
static lw_status end_graph(tflite_op *op, ports results) {
    lw_draft *draft = &op->draft;
    for (size_t i = 0; i < results.count; i++) {
        tflite_slot *output = tflite_slot_at(op->scope, &op->outputs, i);
        if (output != NULL) {
            output->variable = results.slots[i].variable;
        }
        LW_TRY(lw_builder_add_output(draft->builder, results.slots[i].name, draft->error));
    }
    return lw_builder_end_graph(draft->builder, &draft->subgraphs[draft->subgraph_count++],
                                draft->error);
}

static lw_status read_branches(tflite_op *op) {
    static const char *const roles[] = {"then", "else"};
    ports arguments;
    LW_TRY(gather_arguments(op, 1, &arguments));
    for (unsigned i = 0; i < LW_COUNT(roles); i++) {
        ports results;
        LW_TRY(lw_builder_begin_graph(op->draft.builder, roles[i], op->draft.error));
        LW_TRY(splice(op, i, arguments, op->draft.outputs.count, &results));
        LW_TRY(end_graph(op, results));
    }
    return LW_OK;
}

static void convert_if(tflite_op *op) {
    lw_draft_select_inputs(&op->draft, LW_INTS(0));
    lw_draft_try(&op->draft, read_branches(op));
}

static lw_status add_counter(tflite_op *op, const char *wanted, lw_dtype dtype) {
    tflite_reader *reader = op->scope->reader;
    lw_tensor_spec spec = {.name = tflite_take_name(reader, wanted), .dtype = dtype};
    return spec.name != NULL ? lw_builder_add_input(reader->builder, &spec, reader->error)
                             : LW_NO_MEMORY(reader->error);
}

enum {
    WHILE_CONDITION,
    WHILE_BODY,
};

static lw_status read_loop_body(tflite_op *op, ports initial) {
    tflite_scope scope;
    ports state;
    ports condition;
    LW_TRY(lw_builder_begin_graph(op->draft.builder, "body", op->draft.error));
    LW_TRY(open_callee(op, WHILE_BODY, initial.count, initial.count, &scope));
    LW_TRY(add_counter(op, "iteration", LW_INT64));
    LW_TRY(add_counter(op, "condition", LW_BOOL));
    for (size_t i = 0; i < initial.count; i++) {
        LW_TRY(tflite_add_input(&scope, i));
        tflite_slot_at(&scope, &scope.inputs, i)->variable = initial.slots[i].variable;
    }
    LW_TRY(tflite_read_operators(&scope));
    LW_TRY(gather_ports(op, &scope, &scope.outputs, 0, &state));
    LW_TRY(splice(op, WHILE_CONDITION, state, 1, &condition));
    LW_TRY(lw_builder_add_output(op->draft.builder, condition.slots[0].name, op->draft.error));
    return end_graph(op, state);
}

/* A loop's body gives the next condition, so the condition's layers stand before the loop and again
 * at the end of its body. */
static lw_status read_loop(tflite_op *op) {
    ports initial;
    ports condition;
    LW_TRY(gather_arguments(op, 0, &initial));
    LW_TRY(splice(op, WHILE_CONDITION, initial, 1, &condition));
    const char **inputs = lw_draft_scratch(&op->draft, initial.count + 2, sizeof *inputs);
    LW_TRY(op->draft.status);
    inputs[1] = condition.slots[0].name;
    for (size_t i = 0; i < initial.count; i++) {
        inputs[i + 2] = initial.slots[i].name;
    }
    lw_draft_set_inputs(&op->draft, (lw_names){inputs, initial.count + 2});
    return read_loop_body(op, initial);
}

static void convert_while(tflite_op *op) {
    lw_draft_try(&op->draft, read_loop(op));
}

static lw_status read_composite(tflite_op *op) {
    enum {
        NAME,
        DECOMPOSITION
    };
    ports arguments;
    ports results;
    lw_bytes name = lw_fb_bytes(op->options, NAME);
    LW_TRY(gather_arguments(op, 0, &arguments));
    lw_draft_begin_body(&op->draft);
    LW_TRY(op->draft.status);
    const char *function = name.size > 0
                               ? lw_arena_substring(op->draft.scratch, name.data, name.size)
                               : op->draft.type;
    if (function == NULL) {
        return LW_NO_MEMORY(op->draft.error);
    }
    TFLITE_FIELDS(op, call)->function = function;
    LW_TRY(splice(op, DECOMPOSITION, arguments, op->draft.outputs.count, &results));
    return end_graph(op, results);
}

static void convert_composite(tflite_op *op) {
    lw_draft_try(&op->draft, read_composite(op));
}

/* What is called once is simply part of the graph: it gives the variables their initial values. */
static void convert_call_once(tflite_op *op) {
    tflite_reader *reader = op->scope->reader;
    size_t index = (size_t)tflite_int(op, 0, 0);
    /* What it assigns to variables could not be taken back. */
    op->draft.declined |=
        index >= lw_fb_count(reader->model, MODEL_GRAPHS) || lw_fb_has_unread(&op->draft.options);
    op->has_no_layer = tflite_expect(op, 0, 0);
    if (op->has_no_layer && !reader->was_called[index]) {
        ports results;
        reader->was_called[index] = true;
        reader->is_initialising = true;
        lw_draft_try(&op->draft, splice(op, 0, (ports){0}, 0, &results));
        reader->is_initialising = false;
    }
}

static const tflite_converter rows[] = {
    {{"IF", LW_KIND_BRANCH}, convert_if, 0},
    {{"WHILE", LW_KIND_LOOP}, convert_while, 0},
    {{"STABLEHLO_COMPOSITE", LW_KIND_CALL}, convert_composite, 0},
    {{"CALL_ONCE", LW_KIND_CALL}, convert_call_once, 0},
};

const lw_operator_table tflite_control_table = LW_OPERATOR_TABLE(rows);
