/* Operators that run sub-graphs, which they refer to by name. */
#include "formats/mnn/convert/tables.h"
#include "ops/support/rule.h"

#include <inttypes.h>
#include <string.h>

enum {
    SUBGRAPH_NAME,
    SUBGRAPH_INPUTS,
    SUBGRAPH_OUTPUTS,
    SUBGRAPH_TENSORS,
};
enum {
    WHILE_PARAMETERS = 85,
    WHILE_CONDITION = 0,
    WHILE_BODY = 1,
    IF_PARAMETERS = 86,
    IF_INPUT_ALIASES = 2,
    IF_OUTPUT_ALIASES = 3,
    ALIAS_NAMES = 0,
    LOOP_STATE = 2, /* Where it starts among the inputs, after the count and the condition. */
};

/* A sub-graph while it is being read. */
typedef struct callee {
    lw_fb_table table;
    lw_array inputs; /* Indices of slots. */
    lw_array outputs;
    mnn_scope caller;
} callee;

static lw_status find_callee(const mnn_op *op, unsigned field, callee *self) {
    mnn_reader *reader = op->reader;
    lw_bytes name = lw_fb_bytes(op->parameters, field);
    for (size_t i = 0; i < lw_fb_count(reader->net, MNN_NET_SUBGRAPHS); i++) {
        LW_TRY(mnn_spend(reader, 1 + name.size));
        lw_fb_table table = lw_fb_child_at(reader->net, MNN_NET_SUBGRAPHS, i);
        if (lw_same_bytes(lw_fb_bytes(table, SUBGRAPH_NAME), name)) {
            *self = (callee){table, lw_fb_array(table, SUBGRAPH_INPUTS, LW_INT32),
                             lw_fb_array(table, SUBGRAPH_OUTPUTS, LW_INT32), reader->scope};
            return mnn_spend(reader,
                             lw_array_bytes(&self->inputs) + lw_array_bytes(&self->outputs));
        }
    }
    return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                   "the file is damaged: %s runs a sub-graph that it lacks", op->draft.type);
}

static lw_status check_ports(const mnn_reader *reader, const lw_array *ports) {
    for (size_t i = 0; i < lw_array_count(ports); i++) {
        int64_t index = lw_array_get_int(ports, i);
        if (index < 0 || (size_t)index >= reader->scope.slot_count) {
            return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                           "the file is damaged: a sub-graph has no tensor %" PRId64, index);
        }
    }
    return LW_OK;
}

static lw_status enter(const mnn_op *op, unsigned field, const char *role, callee *self) {
    mnn_reader *reader = op->reader;
    LW_TRY(find_callee(op, field, self));
    LW_TRY(lw_builder_begin_graph(reader->builder, role, reader->error));
    LW_TRY(mnn_open_scope(reader, self->table, SUBGRAPH_TENSORS, MNN_SUBGRAPH_OPERATORS));
    LW_TRY(check_ports(reader, &self->inputs));
    return check_ports(reader, &self->outputs);
}

static lw_status leave(mnn_op *op, const callee *self) {
    lw_draft *draft = &op->draft;
    op->reader->scope = self->caller;
    LW_TRY(draft->status);
    return lw_builder_end_graph(draft->builder, &draft->subgraphs[draft->subgraph_count++],
                                draft->error);
}

static mnn_slot *port_at(const mnn_op *op, const lw_array *ports, size_t place) {
    return &op->reader->scope.slots[lw_array_get_int(ports, place)];
}

/* NULL if none of the ports has that name. */
static mnn_slot *find_port(mnn_op *op, const callee *self, const lw_array *ports, lw_bytes name) {
    for (size_t i = 0; i < lw_array_count(ports); i++) {
        size_t index = (size_t)lw_array_get_int(ports, i);
        if (!lw_draft_try(&op->draft, mnn_spend(op->reader, 1 + name.size))) {
            break;
        }
        if (lw_same_bytes(lw_fb_bytes_at(self->table, SUBGRAPH_TENSORS, index), name)) {
            return port_at(op, ports, i);
        }
    }
    return NULL;
}

/* The slot then stands for one of the operator's own inputs, whatever the sub-graph says of it. */
static void pass_in(mnn_op *op, const callee *self, size_t input, mnn_slot *slot) {
    lw_draft_absorb(&op->draft, LW_INTS((int64_t)input));
    slot->name = mnn_input(op, input);
    slot->order = self->caller.slots[lw_array_get_int(&op->inputs, input)].order;
    slot->is_defined = true;
}

static lw_status pass_out(mnn_op *op, const mnn_slot *slot, mnn_result *result) {
    mnn_reader *reader = op->reader;
    if (slot == NULL || !slot->is_defined) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "the file is damaged: %s lacks a result of its sub-graph", op->draft.type);
    }
    *result = (mnn_result){mnn_foreseen(reader, slot->name), slot->order};
    result->array.data = NULL;
    return lw_builder_add_output(reader->builder, slot->name, reader->error);
}

static lw_status read_branch(mnn_op *op, unsigned side, mnn_result *results) {
    callee self;
    LW_TRY(enter(op, side, side == 0 ? "then" : "else", &self));
    size_t count = lw_fb_count(op->parameters, IF_INPUT_ALIASES);
    for (size_t i = 0; i < count && i < op->draft.inputs.count; i++) {
        lw_fb_table aliases = lw_fb_child_at(op->parameters, IF_INPUT_ALIASES, i);
        LW_TRY(mnn_spend(op->reader, lw_fb_count(aliases, ALIAS_NAMES)));
        for (size_t k = 0; k < lw_fb_count(aliases, ALIAS_NAMES); k++) {
            mnn_slot *slot =
                find_port(op, &self, &self.inputs, lw_fb_bytes_at(aliases, ALIAS_NAMES, k));
            if (slot != NULL) {
                pass_in(op, &self, i, slot);
            }
        }
    }
    LW_TRY(op->draft.status);
    LW_TRY(mnn_read_operators(op->reader, self.table, MNN_SUBGRAPH_OPERATORS));
    for (size_t i = 0; i < op->draft.outputs.count; i++) {
        const mnn_slot *slot =
            i < lw_array_count(&self.outputs) ? port_at(op, &self.outputs, i) : NULL;
        if (lw_fb_has(op->parameters, IF_OUTPUT_ALIASES)) {
            lw_fb_table aliases = lw_fb_child_at(op->parameters, IF_OUTPUT_ALIASES, i);
            slot = find_port(op, &self, &self.outputs, lw_fb_bytes_at(aliases, ALIAS_NAMES, side));
        }
        LW_TRY(op->draft.status);
        LW_TRY(pass_out(op, slot, &results[i]));
    }
    return leave(op, &self);
}

static lw_status read_branches(mnn_op *op) {
    size_t count = op->draft.outputs.count;
    lw_array condition = mnn_known(op, 0);
    bool is_known = condition.data != NULL && lw_array_count(&condition) == 1;
    unsigned likely = is_known && lw_array_get(&condition, 0) == 0 ? 1 : 0;
    mnn_result *sides[2];
    for (unsigned side = 0; side < LW_COUNT(sides); side++) {
        sides[side] = lw_draft_scratch(&op->draft, count, sizeof(mnn_result));
        LW_TRY(op->draft.status);
        LW_TRY(read_branch(op, side, sides[side]));
    }
    op->results = sides[likely];
    for (size_t i = 0; !is_known && i < count; i++) {
        lw_keep_shared_sizes(&op->results[i].array.shape, &sides[1][i].array.shape);
    }
    return LW_OK;
}

static void convert_if(mnn_op *op) {
    lw_draft *draft = &op->draft;
    if (lw_draft_require(draft, op->parameter_type == IF_PARAMETERS && draft->inputs.count > 0)) {
        lw_draft_set_inputs(draft, LW_NAMES(lw_step_cast(draft, mnn_input(op, 0), LW_BOOL)));
        lw_draft_try(draft, read_branches(op));
    }
}

/* MNN holds the iteration's number and the condition as int32. */
static lw_status add_counter(mnn_op *op, mnn_slot *slot, lw_dtype dtype) {
    lw_draft *draft = &op->draft;
    const char *own = lw_draft_format(draft, "%s/%s", slot->name, lw_dtype_name(dtype));
    lw_descriptor cast = lw_descriptor_default(LW_KIND_CAST);
    cast.as.cast.to = LW_INT32;
    lw_draft_add_graph_input(draft, (lw_tensor_spec){.name = own, .dtype = dtype});
    lw_draft_step(draft, (lw_layer_spec){.descriptor = cast,
                                         .inputs = LW_NAMES(own),
                                         .outputs = LW_NAMES(slot->name)});
    LW_TRY(draft->status);
    slot->is_defined = true;
    return mnn_foretell(op->reader, slot->name, (lw_array){.dtype = LW_INT32});
}

/* A state keeps its type and rank. Only one that is handed back as it came keeps its sizes. */
static lw_status add_state(mnn_op *op, const callee *self, size_t input) {
    mnn_slot *slot = port_at(op, &self->inputs, input);
    lw_array known = mnn_foreseen(op->reader, mnn_input(op, input));
    if (port_at(op, &self->outputs, input - 1) != slot) {
        known.data = NULL;
        for (int axis = 0; axis < known.shape.rank; axis++) {
            known.shape.dims[axis] = LW_DIM_UNKNOWN;
        }
    }
    pass_in(op, self, input, slot);
    slot->name = slot->stated_name;
    lw_tensor_spec spec = {.name = slot->name, .shape.rank = LW_RANK_UNKNOWN};
    LW_TRY(lw_builder_add_input(op->draft.builder, &spec, op->draft.error));
    return mnn_foretell(op->reader, slot->name, known);
}

static void stack(lw_shape *shape) {
    if (shape->rank < 0 || shape->rank == LW_MAX_RANK) {
        shape->rank = LW_RANK_UNKNOWN;
        return;
    }
    memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
    shape->dims[0] = LW_DIM_UNKNOWN;
}

static lw_status read_loop(mnn_op *op) {
    lw_draft *draft = &op->draft;
    callee self;
    op->results = lw_draft_scratch(draft, draft->outputs.count, sizeof *op->results);
    LW_TRY(draft->status);
    LW_TRY(enter(op, WHILE_BODY, "body", &self));
    if (lw_array_count(&self.inputs) != draft->inputs.count ||
        lw_array_count(&self.outputs) != 1 + draft->outputs.count) {
        return LW_FAIL(draft->error, LW_ERROR_FORMAT,
                       "the file is damaged: While and its body have other inputs or outputs");
    }
    LW_TRY(add_counter(op, port_at(op, &self.inputs, 0), LW_INT64));
    LW_TRY(add_counter(op, port_at(op, &self.inputs, 1), LW_BOOL));
    for (size_t i = LOOP_STATE; i < draft->inputs.count; i++) {
        LW_TRY(add_state(op, &self, i));
    }
    LW_TRY(mnn_read_operators(op->reader, self.table, MNN_SUBGRAPH_OPERATORS));
    lw_draft_add_graph_output(draft,
                              lw_step_cast(draft, port_at(op, &self.outputs, 0)->name, LW_BOOL));
    LW_TRY(draft->status);
    for (size_t i = 0; i < draft->outputs.count; i++) {
        LW_TRY(pass_out(op, port_at(op, &self.outputs, 1 + i), &op->results[i]));
        lw_shape *shape = &op->results[i].array.shape;
        if (LOOP_STATE + i < draft->inputs.count) {
            lw_array initial = mnn_foreseen(op->reader, mnn_input(op, LOOP_STATE + i));
            lw_keep_shared_sizes(shape, &initial.shape);
        } else {
            stack(shape);
        }
    }
    return leave(op, &self);
}

/* The form without a graph for its condition, which is what ONNX's Loop becomes. */
static void convert_while(mnn_op *op) {
    lw_draft *draft = &op->draft;
    size_t count = draft->inputs.count;
    if (lw_draft_require(draft, op->parameter_type == WHILE_PARAMETERS &&
                                    !lw_fb_has(op->parameters, WHILE_CONDITION) &&
                                    count >= LOOP_STATE &&
                                    count - LOOP_STATE <= draft->outputs.count)) {
        draft->layer_inputs[0] = lw_step_cast(draft, mnn_input(op, 0), LW_INT64);
        draft->layer_inputs[1] = lw_step_cast(draft, mnn_input(op, 1), LW_BOOL);
        lw_draft_try(draft, read_loop(op));
    }
}

static lw_status attach(mnn_op *op, unsigned field, const char *role) {
    callee self;
    LW_TRY(enter(op, field, role, &self));
    LW_TRY(mnn_read_operators(op->reader, self.table, MNN_SUBGRAPH_OPERATORS));
    for (size_t i = 0; i < lw_array_count(&self.outputs); i++) {
        LW_TRY(pass_out(op, port_at(op, &self.outputs, i), &(mnn_result){0}));
    }
    return leave(op, &self);
}

void mnn_attach_subgraphs(mnn_op *op) {
    static const char *const roles[][2] = {{"condition", "body"}, {"then", "else"}};
    bool is_if = op->parameter_type == IF_PARAMETERS;
    for (unsigned field = 0; field < 2; field++) {
        if ((is_if || op->parameter_type == WHILE_PARAMETERS) && op->draft.status == LW_OK &&
            lw_fb_has(op->parameters, field)) {
            lw_draft_try(&op->draft, attach(op, field, roles[is_if][field]));
        }
    }
}

static const mnn_converter rows[] = {
    {{"If", LW_KIND_BRANCH}, convert_if, 0},
    {{"While", LW_KIND_LOOP}, convert_while, 0},
};

const lw_operator_table mnn_control_table = LW_OPERATOR_TABLE(rows);
