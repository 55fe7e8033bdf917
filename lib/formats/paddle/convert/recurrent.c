/* The rnn operator, a stack of recurrent layers, as a body with a `recurrent` layer for each. */
#include "formats/paddle/convert/tables.h"

enum {
    INPUT,
    STATES,
    WEIGHTS,
    LENGTHS,
    MOST_LAYERS = 64
};

typedef struct stack {
    lw_paddle_op *op;
    lw_descriptor cell;
    size_t layers;
    size_t directions;
    size_t state_count;
    const char *order; /* For each of the kind's gates, which of Paddle's it is. */
    const char *lengths;
    const char *last_states[2][MOST_LAYERS];
} stack;

/* Gives Paddle's number for each gate, or none if the mode is unknown. */
static lw_ints choose_cell(lw_paddle_op *op, lw_recurrent_descriptor *cell) {
    static const int64_t lstm[] = {0, 3, 1, 2};
    static const int64_t gru[] = {1, 0, 2};
    static const int64_t relu[] = {LW_ACTIVATION_RELU, LW_ACTIVATION_RELU};
    if (lw_paddle_says(op, "mode", "LSTM")) {
        cell->cell = LW_CELL_LSTM;
        return (lw_ints){lstm, LW_COUNT(lstm)};
    }
    if (lw_paddle_says(op, "mode", "GRU")) {
        cell->cell = LW_CELL_GRU;
        cell->linear_before_reset = true;
        return (lw_ints){gru, LW_COUNT(gru)};
    }
    cell->cell = LW_CELL_RNN;
    if (lw_paddle_says(op, "mode", "RNN_RELU")) {
        cell->activations = (lw_ints){relu, cell->direction == LW_BIDIRECTIONAL ? 2 : 1};
    }
    return (lw_ints){lstm, cell->activations.count > 0 || lw_paddle_says(op, "mode", "RNN_TANH")};
}

/* The list has two weights for each direction of each layer, and then two biases for each. */
static const char *regated(const stack *self, size_t index) {
    lw_paddle_op *op = self->op;
    int64_t size = self->cell.as.recurrent.hidden_size;
    const lw_paddle_variable *weight = op->operands[WEIGHTS].variables[index];
    const char *gates = lw_step_reshape(&op->draft, weight->tensor,
                                        LW_INTS(weight->shape.dims[0] / size, size, -1));
    gates = lw_step_gather(&op->draft, gates, self->order, 0);
    return lw_step_reshape(&op->draft, gates,
                           weight->shape.rank == 1 ? LW_INTS(1, -1)
                                                   : LW_INTS(1, weight->shape.dims[0], -1));
}

static void add_layer(stack *self, size_t layer, const char **sequence) {
    lw_paddle_op *op = self->op;
    lw_draft *draft = &op->draft;
    const char *parts[3][2] = {{NULL}};
    for (size_t way = 0; way < self->directions; way++) {
        size_t weight = 2 * (layer * self->directions + way);
        size_t bias = weight + 2 * self->layers * self->directions;
        parts[0][way] = regated(self, weight);
        parts[1][way] = regated(self, weight + 1);
        const char *first = regated(self, bias);
        parts[2][way] = lw_step_concat(draft, LW_NAMES(first, regated(self, bias + 1)), 1);
    }
    const char *inputs[7] = {*sequence, [4] = self->lengths};
    const char *outputs[3] = {NULL};
    for (size_t i = 0; i < 3; i++) {
        inputs[1 + i] = lw_step_concat(draft, (lw_names){parts[i], self->directions}, 0);
        outputs[i] = lw_draft_format(draft, "%s.%zu", inputs[1], i);
    }
    for (size_t i = 0; i < self->state_count; i++) {
        int64_t first = (int64_t)(layer * self->directions);
        inputs[5 + i] = lw_step_slice(draft, op->operands[STATES].variables[i]->tensor, 0, first,
                                      first + (int64_t)self->directions);
        self->last_states[i][layer] = outputs[1 + i];
    }
    lw_draft_step(draft, (lw_layer_spec){.descriptor = self->cell,
                                         .inputs = {inputs, LW_COUNT(inputs)},
                                         .outputs = {outputs, 1 + self->state_count}});
    const char *by_sample = lw_step_permute(draft, outputs[0], LW_INTS(0, 2, 1, 3));
    *sequence = lw_step_reshape(draft, by_sample, LW_INTS(0, 0, -1));
}

static void convert_rnn(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    stack self = {
        .op = op,
        .cell = lw_descriptor_default(LW_KIND_RECURRENT),
        .layers = (size_t)lw_paddle_int(op, "num_layers", 1),
        .directions = lw_paddle_int(op, "is_bidirec", 0) ? 2 : 1,
    };
    lw_recurrent_descriptor *cell = &self.cell.as.recurrent;
    cell->hidden_size = lw_paddle_int(op, "hidden_size", 0);
    cell->direction = self.directions == 2 ? LW_BIDIRECTIONAL : LW_FORWARD;
    lw_ints gates = choose_cell(op, cell);
    self.state_count = cell->cell == LW_CELL_LSTM ? 2 : 1;
    bool drops = !lw_paddle_int(op, "is_test", 0) && lw_paddle_float(op, "dropout_prob", 0) != 0;
    if (gates.count == 0 || drops || cell->hidden_size < 1 || self.layers < 1 ||
        self.layers > MOST_LAYERS || op->operands[STATES].count != self.state_count ||
        op->operands[WEIGHTS].count != 4 * self.layers * self.directions ||
        op->draft.outputs.count != 1 + self.state_count) {
        lw_draft_decline(draft);
        return;
    }
    lw_draft_begin_body(draft);
    self.order = lw_step_list(draft, "sizes", gates);
    if (lw_paddle_name(op, LENGTHS) != NULL) {
        self.lengths = lw_step_cast(draft, lw_paddle_name(op, LENGTHS), LW_INT32);
    }
    const char *results[3] = {lw_paddle_name(op, INPUT)};
    for (size_t layer = 0; layer < self.layers; layer++) {
        add_layer(&self, layer, &results[0]);
    }
    for (size_t i = 0; i < self.state_count; i++) {
        results[1 + i] = lw_step_concat(draft, (lw_names){self.last_states[i], self.layers}, 0);
    }
    lw_draft_end_body(draft, (lw_names){results, 1 + self.state_count});
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("rnn", "rnn", CALL, convert_rnn, 0,
                   "Input PreState WeightList SequenceLength DropoutState", "Out - State"),
};

const lw_operator_table lw_paddle_recurrent = LW_OPERATOR_TABLE(rows);
