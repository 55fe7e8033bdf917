/* Recurrent operators. Each gate has weights and scales of its own, and cells may be clipped,
 * projected and normalised, so they become a `call` that spells out the cell. */
#include "formats/tflite/convert/tables.h"

enum {
    GATE_INPUT,
    GATE_FORGET,
    GATE_CELL,
    GATE_OUTPUT,
};

/* The places of an LSTM's inputs, from that of the first of its weights. */
enum {
    LSTM_WEIGHTS = 0,
    LSTM_RECURRENCE = 4,
    LSTM_PEEPHOLES = 8,
    LSTM_BIASES = 11,
    LSTM_PROJECTION = 15,
    LSTM_PROJECTION_BIAS = 16,
    LSTM_INPUTS = 17,
    LSTM_NORMS = 19,
};

/* One direction of an operator. */
typedef struct cell {
    tflite_op *op;
    bool is_lstm;
    size_t weights; /* The place of the first among the inputs. */
    size_t state;   /* The place of the hidden state; an LSTM's cell state follows it. */
    bool has_norms;
    lw_activation_descriptor activation;
    const char *input;
    const char *states[2];
} cell;

static const char *weight(const cell *self, size_t place) {
    return tflite_input(self->op, self->weights + place);
}

static const char *multiply(tflite_op *op, const char *a, const char *b) {
    return lw_step_arithmetic(&op->draft, LW_ARITHMETIC_MULTIPLY, a, b);
}

/* A bias may be left out. */
static const char *add(tflite_op *op, const char *a, const char *b) {
    return b != NULL ? lw_step_arithmetic(&op->draft, LW_ARITHMETIC_ADD, a, b) : a;
}

static const char *clip(tflite_op *op, const char *input, unsigned option) {
    double bound = lw_fb_float(op->options, option, 0);
    return bound > 0
               ? lw_step_activate(&op->draft, input,
                                  (lw_activation_descriptor){LW_ACTIVATION_CLIP, -bound, bound})
               : input;
}

static lw_tensor_spec spec_of(const tflite_op *op, size_t place) {
    const lw_tensor *state = lw_draft_input(&op->draft, place);
    return (lw_tensor_spec){.dtype = state->array.dtype,
                            .shape = state->array.shape,
                            .quantisation = state->quantisation};
}

/* An integer cell without a norm keeps each partial sum of a gate in 16 bits, so within [-8, 8). */
static const char *hold(tflite_op *op, const char *sum, bool is_narrow) {
    lw_tensor_spec fixed = {.dtype = LW_INT16, .quantisation = {LW_FLOATS(0x1p-12), LW_INTS(0), 0}};
    return is_narrow ? tflite_round_like(op, sum, fixed) : sum;
}

static const char *gate(const cell *self, size_t which, const char *memory) {
    tflite_op *op = self->op;
    lw_draft *draft = &op->draft;
    const char *norm = self->has_norms ? weight(self, LSTM_NORMS + which) : NULL;
    const char *bias = weight(self, LSTM_BIASES + which);
    const char *peephole = which != GATE_CELL
                               ? weight(self, LSTM_PEEPHOLES + (which == GATE_OUTPUT ? 2 : which))
                               : NULL;
    bool is_narrow = norm == NULL && lw_dtype_is_integer(tflite_stated(op, 0).dtype);
    const char *sum = lw_step_dense(draft, self->input, weight(self, LSTM_WEIGHTS + which),
                                    norm == NULL ? bias : NULL);
    const char *recurrent =
        lw_step_dense(draft, self->states[0], weight(self, LSTM_RECURRENCE + which), NULL);
    sum = hold(op, add(op, hold(op, sum, is_narrow), recurrent), is_narrow);
    if (peephole != NULL) {
        sum = hold(op, add(op, sum, multiply(op, memory, peephole)), is_narrow);
    }
    if (norm != NULL) {
        lw_descriptor normalise = lw_descriptor_default(LW_KIND_LAYER_NORM);
        normalise.as.layer_norm.epsilon = 1e-8;
        sum = lw_step_layer(draft, normalise, LW_NAMES(sum, norm, bias));
    }
    return lw_step_activate(draft, sum,
                            which == GATE_CELL
                                ? self->activation
                                : (lw_activation_descriptor){LW_ACTIVATION_SIGMOID, 0, 0});
}

/* Without weights for it, the input gate is what the forget gate leaves. */
static void advance_lstm(cell *self) {
    enum {
        CELL_CLIP = 1,
        PROJECTION_CLIP = 2
    };
    tflite_op *op = self->op;
    const char *memory = self->states[1];
    const char *forget = gate(self, GATE_FORGET, memory);
    const char *admit =
        weight(self, LSTM_WEIGHTS + GATE_INPUT) != NULL
            ? gate(self, GATE_INPUT, memory)
            : lw_step_activate(&op->draft, forget,
                               (lw_activation_descriptor){LW_ACTIVATION_AFFINE, -1, 1});
    const char *admitted = multiply(op, admit, gate(self, GATE_CELL, memory));
    memory = clip(op, add(op, multiply(op, forget, memory), admitted), CELL_CLIP);
    self->states[1] = tflite_round_like(op, memory, spec_of(op, self->state + 1));
    const char *shown = gate(self, GATE_OUTPUT, memory);
    const char *hidden =
        multiply(op, shown, lw_step_activate(&op->draft, memory, self->activation));
    if (weight(self, LSTM_PROJECTION) != NULL) {
        hidden = lw_step_dense(&op->draft, hidden, weight(self, LSTM_PROJECTION),
                               weight(self, LSTM_PROJECTION_BIAS));
        hidden = clip(op, hidden, PROJECTION_CLIP);
    }
    self->states[0] = hidden;
}

static void advance(cell *self) {
    tflite_op *op = self->op;
    if (self->is_lstm) {
        advance_lstm(self);
    } else {
        const char *sum = lw_step_dense(&op->draft, self->input, weight(self, 0), weight(self, 2));
        sum = add(op, sum, lw_step_dense(&op->draft, self->states[0], weight(self, 1), NULL));
        self->states[0] = lw_step_activate(&op->draft, sum, self->activation);
    }
    tflite_round_like(op, self->states[0], spec_of(op, self->state));
}

static void spend_state(tflite_op *op, size_t place) {
    tflite_slot *slot = tflite_slot_at(op->scope, &op->inputs, place);
    if (slot == NULL || lw_draft_input(&op->draft, place) == NULL) {
        lw_draft_decline(&op->draft);
    } else {
        slot->is_spent = true;
        lw_builder_lose_state(op->draft.builder, slot->name);
    }
}

static cell open_cell(tflite_op *op, bool is_lstm, size_t weights, size_t state,
                      unsigned activation) {
    cell self = {op,
                 is_lstm,
                 weights,
                 state,
                 .activation = tflite_activation(op, activation),
                 .input = tflite_input(op, 0)};
    for (size_t i = 0; i < (is_lstm ? 2U : 1U); i++) {
        spend_state(op, state + i);
        self.states[i] = tflite_input(op, state + i);
    }
    op->draft.declined |=
        lw_draft_input(&op->draft, 0) == NULL || weight(&self, 1) == NULL ||
        tflite_stated(op, weights + 1).dtype == LW_UINT8 ||
        (is_lstm && tflite_stated(op, weights + LSTM_RECURRENCE + GATE_FORGET).shape.rank != 2);
    return self;
}

static const char *take_name(tflite_op *op, const char *wanted) {
    tflite_reader *reader = op->scope->reader;
    const char *name = tflite_take_name(reader, wanted);
    return lw_draft_try(&op->draft, name != NULL ? LW_OK : LW_NO_MEMORY(reader->error)) ? name : "";
}

static const char *add_parameter(tflite_op *op, const char *role, size_t place) {
    lw_tensor_spec spec = spec_of(op, place);
    spec.name = take_name(op, role);
    lw_draft_add_graph_input(&op->draft, spec);
    return spec.name;
}

/* Runs a cell along the operator's first input, and gives its hidden state at each step. */
static const char *scan(cell self, bool time_major, bool reversed) {
    static const char *const roles[] = {"hidden", "cell"};
    tflite_op *op = self.op;
    lw_draft *draft = &op->draft;
    size_t count = self.is_lstm ? 2 : 1;
    const char *inputs[3] = {self.states[0], self.states[1]};
    const char *outputs[3] = {0};
    inputs[count] = self.input;
    outputs[count] = take_name(op, "sequence");
    lw_draft_begin_graph(draft, "body");
    for (size_t i = 0; i < count; i++) {
        self.states[i] = add_parameter(op, roles[i], self.state + i);
    }
    self.input = add_parameter(op, "step", 0);
    advance(&self);
    for (size_t i = 0; i < count; i++) {
        lw_draft_add_graph_output(draft, self.states[i]);
    }
    lw_draft_add_graph_output(draft, self.states[0]);
    const lw_graph *body = lw_draft_end_graph(draft);
    lw_ints axis = LW_INTS(time_major ? 0 : 1);
    lw_ints backwards = LW_INTS(reversed);
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_SCAN);
    descriptor.as.scan = (lw_scan_descriptor){1, axis, backwards, axis, backwards};
    lw_draft_step(draft, (lw_layer_spec){.descriptor = descriptor,
                                         .inputs = {inputs, count + 1},
                                         .outputs = {outputs, count + 1},
                                         .subgraphs = &body,
                                         .subgraph_count = 1});
    return tflite_round_like(op, outputs[count], spec_of(op, self.state));
}

enum {
    RNN,
    LSTM,
};

static cell open_only_cell(tflite_op *op, unsigned rnn_activation) {
    cell self = op->variant == LSTM ? open_cell(op, true, 1, 1 + LSTM_INPUTS, 0)
                                    : open_cell(op, false, 1, 4, rnn_activation);
    self.has_norms = self.is_lstm;
    return self;
}

static void convert_step(tflite_op *op) {
    cell self = open_only_cell(op, 0);
    if (tflite_expect(op, 1, 1)) {
        lw_draft_begin_body(&op->draft);
        advance(&self);
        tflite_end_body(op, LW_NAMES(self.states[0]));
    }
}

static void convert_sequence(tflite_op *op) {
    cell self = open_only_cell(op, 1);
    if (tflite_expect(op, 1, 1)) {
        lw_draft_begin_body(&op->draft);
        tflite_end_body(op,
                        LW_NAMES(scan(self, tflite_byte(op, self.is_lstm ? 3 : 0) != 0, false)));
    }
}

/* With an auxiliary input it is declined. */
static void convert_bidirectional(tflite_op *op) {
    bool is_lstm = op->variant == LSTM;
    cell forward = is_lstm ? open_cell(op, true, 1, 35, 0) : open_cell(op, false, 1, 4, 1);
    cell backward =
        is_lstm ? open_cell(op, true, 1 + LSTM_INPUTS, 37, 0) : open_cell(op, false, 5, 8, 1);
    bool merges = tflite_byte(op, is_lstm ? 3 : 2) != 0;
    bool time_major = lw_fb_bool(op->options, is_lstm ? 4 : 0, is_lstm);
    op->draft.declined |= lw_draft_has_input(&op->draft, is_lstm ? 39 : 9);
    if (!tflite_expect(op, 1, merges ? 1 : 2)) {
        return;
    }
    lw_draft_begin_body(&op->draft);
    const char *first = scan(forward, time_major, false);
    lw_names both = LW_NAMES(first, scan(backward, time_major, true));
    tflite_end_body(op, merges ? LW_NAMES(lw_step_concat(&op->draft, both, 2)) : both);
}

/* Each filter's newest feature joins its memory, which is then weighted over time. The inputs are
 * the input, the weights of features and of time, the bias and the memory. */
static void convert_svdf(tflite_op *op) {
    lw_draft *draft = &op->draft;
    lw_shape time = tflite_stated(op, 2).shape;
    int64_t rank = tflite_int(op, 0, 0);
    lw_activation_descriptor activation = tflite_activation(op, 1);
    spend_state(op, 4);
    op->draft.declined |=
        time.rank != 2 || time.dims[0] < 1 || rank < 1 || tflite_stated(op, 1).dtype == LW_UINT8;
    if (!tflite_expect(op, 3, 1)) {
        return;
    }
    lw_draft_begin_body(draft);
    const char *newest = tflite_round_like(
        op, lw_step_dense(draft, tflite_input(op, 0), tflite_input(op, 1), NULL), spec_of(op, 4));
    newest = lw_step_reshape(draft, newest, LW_INTS(0, time.dims[0], 1));
    const char *memory =
        lw_step_reshape(draft, tflite_input(op, 4), LW_INTS(0, time.dims[0], time.dims[1]));
    const char *older = lw_step_slice(draft, memory, 2, 1, INT64_MAX);
    memory = lw_step_concat(draft, LW_NAMES(older, newest), 2);
    const char *terms = lw_step_reshape(draft, multiply(op, memory, tflite_input(op, 2)),
                                        LW_INTS(0, time.dims[0] / rank, -1));
    const char *result = add(op, lw_step_sum(draft, terms, 2, false), tflite_input(op, 3));
    tflite_end_body(op, LW_NAMES(lw_step_activate(draft, result, activation)));
}

static const tflite_converter rows[] = {
    {{"RNN", LW_KIND_CALL}, convert_step, RNN},
    {{"LSTM", LW_KIND_CALL}, convert_step, LSTM},
    {{"UNIDIRECTIONAL_SEQUENCE_RNN", LW_KIND_CALL}, convert_sequence, RNN},
    {{"UNIDIRECTIONAL_SEQUENCE_LSTM", LW_KIND_CALL}, convert_sequence, LSTM},
    {{"BIDIRECTIONAL_SEQUENCE_RNN", LW_KIND_CALL}, convert_bidirectional, RNN},
    {{"BIDIRECTIONAL_SEQUENCE_LSTM", LW_KIND_CALL}, convert_bidirectional, LSTM},
    {{"SVDF", LW_KIND_CALL}, convert_svdf, 0},
};

const lw_operator_table tflite_recurrent_table = LW_OPERATOR_TABLE(rows);
