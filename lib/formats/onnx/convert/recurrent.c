/* ONNX's RNN, GRU and LSTM, and the LSTM of ONNX Runtime's quantiser. */
#include "formats/onnx/convert/activation.h"
#include "formats/onnx/convert/tables.h"

#include <strings.h>

static lw_activation find_activation(lw_onnx_node *node, const char *name) {
    static const lw_onnx_word words[] = {
        {"Affine", LW_ACTIVATION_AFFINE},
        {"Elu", LW_ACTIVATION_ELU},
        {"HardSigmoid", LW_ACTIVATION_HARD_SIGMOID},
        {"LeakyRelu", LW_ACTIVATION_LEAKY_RELU},
        {"Relu", LW_ACTIVATION_RELU},
        {"ScaledTanh", LW_ACTIVATION_SCALED_TANH},
        {"Sigmoid", LW_ACTIVATION_SIGMOID},
        {"Softplus", LW_ACTIVATION_SOFTPLUS},
        {"Softsign", LW_ACTIVATION_SOFTSIGN},
        {"Tanh", LW_ACTIVATION_TANH},
        {"ThresholdedRelu", LW_ACTIVATION_THRESHOLDED_RELU},
    };
    for (size_t i = 0; i < LW_COUNT(words); i++) {
        if (strcasecmp(words[i].word, name) == 0) {
            return (lw_activation)words[i].value;
        }
    }
    lw_draft_decline(&node->draft);
    return LW_ACTIVATION_NONE;
}

static double take_parameter(lw_floats *list, double fallback) {
    if (list->count == 0) {
        return fallback;
    }
    list->count--;
    return *list->values++;
}

/* The file lists parameters only for the activations that have them. */
static void read_activations(lw_onnx_node *node, lw_recurrent_descriptor *layer) {
    lw_names names = lw_onnx_strings(node, "activations");
    lw_floats stated_alphas = lw_onnx_floats(node, "activation_alpha");
    lw_floats stated_betas = lw_onnx_floats(node, "activation_beta");
    if (layer->cell == LW_CELL_RNN && layer->direction != LW_BIDIRECTIONAL && names.count == 2) {
        names.count = 1; /* The operator's own default has two, whatever the direction. */
    }
    int64_t *functions = lw_draft_scratch(&node->draft, names.count, sizeof *functions);
    double *alphas = lw_draft_scratch(&node->draft, names.count, sizeof *alphas);
    double *betas = lw_draft_scratch(&node->draft, names.count, sizeof *betas);
    if (functions == NULL || alphas == NULL || betas == NULL) {
        return;
    }
    for (size_t i = 0; i < names.count; i++) {
        lw_activation function = find_activation(node, names.values[i]);
        const lw_onnx_parameters *usual = lw_onnx_parameters_of(function);
        functions[i] = function;
        alphas[i] = usual->alpha_name != NULL ? take_parameter(&stated_alphas, usual->alpha) : 0;
        betas[i] = usual->beta_name != NULL ? take_parameter(&stated_betas, usual->beta) : 0;
    }
    layer->activations = (lw_ints){functions, names.count};
    layer->activation_alphas = (lw_floats){alphas, names.count};
    layer->activation_betas = (lw_floats){betas, names.count};
}

static void read_fields(lw_onnx_node *node, lw_cell cell, lw_recurrent_descriptor *layer) {
    static const lw_onnx_word directions[] = {
        {"forward", LW_FORWARD}, {"reverse", LW_REVERSE}, {"bidirectional", LW_BIDIRECTIONAL}, {0}};
    layer->cell = cell;
    layer->hidden_size = lw_onnx_int(node, "hidden_size", 0);
    layer->direction = lw_onnx_choice(node, "direction", directions, LW_FORWARD);
    layer->clip = lw_onnx_float(node, "clip", 0);
    layer->couple_gates = lw_onnx_int(node, "input_forget", 0) != 0;
    layer->linear_before_reset = lw_onnx_int(node, "linear_before_reset", 0) != 0;
    layer->batch_first = lw_onnx_int(node, "layout", 0) != 0;
    lw_onnx_ignore(node, "output_sequence");
    read_activations(node, layer);
}

static void convert_recurrent(lw_onnx_node *node, int cell) {
    read_fields(node, (lw_cell)cell, &node->draft.descriptor.as.recurrent);
}

static void convert_quantised_lstm(lw_onnx_node *node, int cell) {
    lw_recurrent_descriptor plain = {0};
    read_fields(node, (lw_cell)cell, &plain);
    lw_draft_require(&node->draft, !plain.batch_first);
    node->draft.descriptor.as.quantised_lstm = (lw_quantised_lstm_descriptor){
        .hidden_size = plain.hidden_size,
        .direction = plain.direction,
        .activations = plain.activations,
        .activation_alphas = plain.activation_alphas,
        .activation_betas = plain.activation_betas,
        .clip = plain.clip,
        .couple_gates = plain.couple_gates,
    };
}

static const lw_onnx_operator rows[] = {
    {{"GRU", LW_KIND_RECURRENT}, convert_recurrent, LW_CELL_GRU},
    {{"LSTM", LW_KIND_RECURRENT}, convert_recurrent, LW_CELL_LSTM},
    {{"RNN", LW_KIND_RECURRENT}, convert_recurrent, LW_CELL_RNN},
    {{"com.microsoft:DynamicQuantizeLSTM", LW_KIND_QUANTISED_LSTM},
     convert_quantised_lstm,
     LW_CELL_LSTM},
};

const lw_operator_table lw_onnx_recurrent_table = LW_OPERATOR_TABLE(rows);
