/* Recurrent cells and sequences. Their gates, bias and result are laid out otherwise than those of
 * the recurrent kind, so each is a body around one. */
#include "formats/openvino/convert/tables.h"

enum {
    MOST_ACTIVATIONS = 6,
};

typedef struct operands {
    const char *input;
    const char *hidden;
    const char *cell;
    const char *lengths;
    const char *weights;
    const char *recurrence;
    const char *bias;
} operands;

static lw_ints read_activations(lw_ir_node *node, lw_direction direction) {
    static const lw_ir_option functions[] = {{"sigmoid", LW_ACTIVATION_SIGMOID},
                                             {"tanh", LW_ACTIVATION_TANH},
                                             {"relu", LW_ACTIVATION_RELU}};
    lw_names words = lw_ir_words(node, "activations");
    size_t count = words.count * (direction == LW_BIDIRECTIONAL ? 2 : 1);
    int64_t chosen[MOST_ACTIVATIONS];
    count = lw_draft_require(&node->draft, count <= MOST_ACTIVATIONS) ? count : 0;
    for (size_t i = 0; i < count; i++) {
        chosen[i] =
            lw_ir_choose(node, words.values[i % words.count], functions, LW_COUNT(functions));
    }
    return lw_draft_ints(&node->draft, (lw_ints){chosen, count});
}

static lw_descriptor describe(lw_ir_node *node, lw_cell cell) {
    static const lw_ir_option directions[] = {
        {"forward", LW_FORWARD}, {"reverse", LW_REVERSE}, {"bidirectional", LW_BIDIRECTIONAL}};
    lw_descriptor descriptor = lw_descriptor_default(LW_KIND_RECURRENT);
    lw_recurrent_descriptor *layer = &descriptor.as.recurrent;
    layer->cell = cell;
    layer->hidden_size = lw_ir_int(node, "hidden_size", 0);
    layer->direction = LW_IR_CHOICE(node, "direction", directions);
    layer->activations = read_activations(node, layer->direction);
    layer->clip = lw_ir_float(node, "clip", 0);
    layer->linear_before_reset = lw_ir_bool(node, "linear_before_reset", false);
    layer->batch_first = true;
    lw_draft_require(&node->draft, layer->hidden_size > 0 && layer->hidden_size <= INT32_MAX);
    return descriptor;
}

/* A cell's operands lack the axis of steps or of directions. */
static const char *take(lw_ir_node *node, size_t *place, bool is_sequence, int64_t axis) {
    const char *name = lw_ir_input(node, (*place)++);
    return is_sequence ? name : lw_step_unsqueeze(&node->draft, name, LW_INTS(axis));
}

static operands take_operands(lw_ir_node *node, lw_cell cell, bool is_sequence) {
    size_t place = 0;
    operands taken = {0};
    taken.input = take(node, &place, is_sequence, 1);
    taken.hidden = take(node, &place, is_sequence, 1);
    taken.cell = cell == LW_CELL_LSTM ? take(node, &place, is_sequence, 1) : NULL;
    taken.lengths = is_sequence ? take(node, &place, true, 0) : NULL;
    taken.weights = take(node, &place, is_sequence, 0);
    taken.recurrence = take(node, &place, is_sequence, 0);
    taken.bias = take(node, &place, is_sequence, 0);
    return taken;
}

/* From forget, input, cell, output. */
static const char *reorder_gates(lw_ir_node *node, const char *stacked, int64_t size) {
    static const int64_t order[] = {1, 3, 0, 2};
    const char *gates[LW_COUNT(order)];
    for (size_t i = 0; i < LW_COUNT(order); i++) {
        gates[i] = lw_step_slice(&node->draft, stacked, 1, order[i] * size, (order[i] + 1) * size);
    }
    return lw_step_concat(&node->draft, (lw_names){gates, LW_COUNT(gates)}, 1);
}

/* The file has the sum of the two biases, but for the one that a gru resets. */
static const char *widen_bias(lw_ir_node *node, const lw_recurrent_descriptor *layer,
                              const char *bias) {
    lw_draft *draft = &node->draft;
    static const int64_t gates[] = {[LW_CELL_RNN] = 1, [LW_CELL_GRU] = 3, [LW_CELL_LSTM] = 4};
    int64_t size = layer->hidden_size;
    if (!layer->linear_before_reset) {
        return lw_step_layer(
            draft, LW_STEP_FIELDS(PAD, pad, .pads = LW_INTS(0, 0, 0, gates[layer->cell] * size)),
            LW_NAMES(bias));
    }
    const char *sums = lw_step_slice(draft, bias, 1, 0, 3 * size);
    const char *padded = lw_step_layer(
        draft, LW_STEP_FIELDS(PAD, pad, .pads = LW_INTS(0, 0, 0, 2 * size)), LW_NAMES(sums));
    return lw_step_concat(draft,
                          LW_NAMES(padded, lw_step_slice(draft, bias, 1, 3 * size, 4 * size)), 1);
}

static void convert_recurrent(lw_ir_node *node, lw_cell cell, bool is_sequence) {
    lw_draft *draft = &node->draft;
    lw_descriptor descriptor = describe(node, cell);
    size_t states = cell == LW_CELL_LSTM ? 2 : 1;
    lw_draft_require(draft, node->layer->input_count == 4 + states + is_sequence &&
                                node->layer->output_count == states + is_sequence);
    if (node->draft.declined) {
        return;
    }
    lw_draft_begin_body(draft);
    operands given = take_operands(node, cell, is_sequence);
    if (cell == LW_CELL_LSTM) {
        given.weights = reorder_gates(node, given.weights, descriptor.as.recurrent.hidden_size);
        given.recurrence =
            reorder_gates(node, given.recurrence, descriptor.as.recurrent.hidden_size);
        given.bias = reorder_gates(node, given.bias, descriptor.as.recurrent.hidden_size);
    }
    given.bias = widen_bias(node, &descriptor.as.recurrent, given.bias);
    const char *results[] = {lw_ir_step_name(node, "output"), lw_ir_step_name(node, "hidden"),
                             lw_ir_step_name(node, "cell")};
    lw_draft_step(draft, (lw_layer_spec){.descriptor = descriptor,
                                         .inputs = LW_NAMES(
                                             given.input, given.weights, given.recurrence,
                                             given.bias, given.lengths, given.hidden, given.cell),
                                         .outputs = {results, 1 + states}});
    if (is_sequence) {
        results[0] = lw_step_permute(draft, results[0], LW_INTS(0, 2, 1, 3));
    }
    for (size_t i = 1; !is_sequence && i <= states; i++) {
        results[i] = lw_step_squeeze(draft, results[i], LW_INTS(1));
    }
    lw_draft_end_body(draft, (lw_names){results + !is_sequence, states + is_sequence});
}

static void convert_cell(lw_ir_node *node, int variant) {
    convert_recurrent(node, (lw_cell)variant, false);
}

static void convert_sequence(lw_ir_node *node, int variant) {
    convert_recurrent(node, (lw_cell)variant, true);
}

static const lw_ir_operator rows[] = {
    {{"GRUCell", LW_KIND_CALL}, convert_cell, LW_CELL_GRU},
    {{"GRUSequence", LW_KIND_CALL}, convert_sequence, LW_CELL_GRU},
    {{"LSTMCell", LW_KIND_CALL}, convert_cell, LW_CELL_LSTM},
    {{"LSTMSequence", LW_KIND_CALL}, convert_sequence, LW_CELL_LSTM},
    {{"RNNCell", LW_KIND_CALL}, convert_cell, LW_CELL_RNN},
    {{"RNNSequence", LW_KIND_CALL}, convert_sequence, LW_CELL_RNN},
};

const lw_operator_table lw_ir_recurrent_table = LW_OPERATOR_TABLE(rows);
