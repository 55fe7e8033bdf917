/* Stacks of recurrent layers. Each layer of a stack becomes a step. */
#include "formats/pytorch/convert/tables.h"

enum {
    /* The weights that each direction of each layer has, in this order. */
    OF_INPUT,
    OF_STATE,
    INPUT_BIAS,
    STATE_BIAS,
    WEIGHT_COUNT,
    MOST_LAYERS = 64,
    MOST_STATES = 2, /* An lstm also has its cell. */
};

typedef struct stack {
    lw_torch_op *op;
    lw_descriptor cell;
    lw_torch_list weights;
    lw_torch_list states;
    size_t directions;
    size_t each; /* How many of those weights there are: without biases, two. */
} stack;

/* PyTorch stacks the gates input, forget, cell, output; or reset, update, new. */
static const char *step_reorder_gates(const stack *self, lw_torch_item weight) {
    lw_draft *draft = &self->op->draft;
    const lw_recurrent_descriptor *cell = &self->cell.as.recurrent;
    const char *given = lw_torch_as(self->op, weight, self->op->result->dtype);
    if (cell->cell == LW_CELL_RNN) {
        return given;
    }
    lw_ints order = cell->cell == LW_CELL_LSTM ? LW_INTS(0, 3, 1, 2) : LW_INTS(1, 0, 2);
    const char *gates[4];
    for (size_t i = 0; i < order.count; i++) {
        int64_t start = order.values[i] * cell->hidden_size;
        gates[i] = lw_step_slice(draft, given, 0, start, start + cell->hidden_size);
    }
    return lw_step_concat(draft, (lw_names){gates, order.count}, 0);
}

/* One of a layer's weights, for all directions. */
static const char *step_weights(const stack *self, size_t layer, size_t which) {
    const char *parts[2];
    for (size_t i = 0; i < self->directions; i++) {
        size_t place = (layer * self->directions + i) * self->each + which;
        parts[i] = step_reorder_gates(self, self->weights.items[place]);
    }
    return lw_step_layer(&self->op->draft, LW_STEP_FIELDS(STACK, stack, .axis = 0),
                         (lw_names){parts, self->directions});
}

/* Gives the sequence, as [steps, batch, directions * hidden], and then the last states. */
static void step_layer(const stack *self, size_t layer, const char *input,
                       const char *results[1 + MOST_STATES]) {
    lw_draft *draft = &self->op->draft;
    const char *weights = step_weights(self, layer, OF_INPUT);
    const char *recurrence = step_weights(self, layer, OF_STATE);
    const char *bias = NULL;
    if (self->each == WEIGHT_COUNT) {
        const char *first = step_weights(self, layer, INPUT_BIAS);
        bias = lw_step_concat(draft, LW_NAMES(first, step_weights(self, layer, STATE_BIAS)), 1);
    }
    const char *states[MOST_STATES] = {0};
    int64_t start = (int64_t)(layer * self->directions);
    for (size_t i = 0; i < self->states.count; i++) {
        const char *all = lw_torch_as(self->op, self->states.items[i], self->op->result->dtype);
        states[i] = lw_step_slice(draft, all, 0, start, start + (int64_t)self->directions);
    }
    for (size_t i = 0; i <= self->states.count; i++) {
        results[i] = lw_draft_format(draft, "%s/layer_%zu_%zu", draft->name, layer, i);
    }
    lw_layer_spec spec = {
        .descriptor = self->cell,
        .inputs = LW_NAMES(input, weights, recurrence, bias, NULL, states[0], states[1]),
        .outputs = {results, 1 + self->states.count},
    };
    const char *turned = lw_step_permute(draft, lw_draft_step(draft, spec), LW_INTS(0, 2, 1, 3));
    results[0] = lw_step_reshape(draft, turned, LW_INTS(0, 0, -1));
}

static bool read_stack(stack *self, size_t layers) {
    lw_torch_op *op = self->op;
    lw_recurrent_descriptor *cell = &self->cell.as.recurrent;
    self->weights = lw_torch_list_of(op, "params");
    self->states = lw_torch_list_of(op, "hx");
    self->directions = lw_torch_flag(op, "bidirectional", false) ? 2 : 1;
    self->each = lw_torch_flag(op, "has_biases", true) ? WEIGHT_COUNT : INPUT_BIAS;
    bool drops = lw_torch_real(op, "dropout", 0) != 0;
    bool is_training = lw_torch_flag(op, "train", false);
    if (!lw_draft_require(&op->draft,
                          layers > 0 && layers <= MOST_LAYERS && !(drops && is_training) &&
                              self->weights.count == layers * self->directions * self->each &&
                              self->states.count == (cell->cell == LW_CELL_LSTM ? 2 : 1) &&
                              op->draft.outputs.count == 1 + self->states.count)) {
        return false;
    }
    cell->hidden_size = lw_torch_shape_of(self->weights.items[OF_STATE]).dims[1];
    cell->direction = self->directions == 2 ? LW_BIDIRECTIONAL : LW_FORWARD;
    cell->linear_before_reset = cell->cell == LW_CELL_GRU;
    return lw_draft_require(&op->draft, cell->hidden_size > 0 && cell->hidden_size < INT32_MAX);
}

/* The variant is the cell. */
static void convert_stack(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    stack self = {.op = op, .cell = lw_descriptor_default(LW_KIND_RECURRENT)};
    self.cell.as.recurrent.cell = (lw_cell)op->variant;
    size_t layers = (size_t)lw_torch_int(op, "num_layers", 1);
    bool is_batch_first = lw_torch_flag(op, "batch_first", false);
    if (!read_stack(&self, layers)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *results[1 + MOST_STATES] = {lw_torch_operand(op, LW_TORCH_SELF)};
    const char *last_states[MOST_STATES][MOST_LAYERS];
    results[0] = is_batch_first ? lw_step_permute(draft, results[0], LW_INTS(1, 0, 2)) : results[0];
    for (size_t layer = 0; layer < layers; layer++) {
        step_layer(&self, layer, results[0], results);
        for (size_t i = 0; i < self.states.count; i++) {
            last_states[i][layer] = results[1 + i];
        }
    }
    results[0] = is_batch_first ? lw_step_permute(draft, results[0], LW_INTS(1, 0, 2)) : results[0];
    for (size_t i = 0; i < self.states.count; i++) {
        results[1 + i] = lw_step_concat(draft, (lw_names){last_states[i], layers}, 0);
    }
    lw_draft_end_body(draft, (lw_names){results, 1 + self.states.count});
}

static const lw_torch_converter rows[] = {
    {{"aten.lstm", LW_KIND_CALL}, convert_stack, LW_CELL_LSTM},
    {{"aten.gru", LW_KIND_CALL}, convert_stack, LW_CELL_GRU},
    {{"aten.rnn_tanh", LW_KIND_CALL}, convert_stack, LW_CELL_RNN},
};

const lw_operator_table lw_torch_recurrent = LW_OPERATOR_TABLE(rows);
