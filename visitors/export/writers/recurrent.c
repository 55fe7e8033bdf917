/* Recurrent layers, with the steps first as runtimes prefer. */
#include "writers.h"

static const struct function {
    const char *name;
    int parameters;
} functions[] = {
    [LW_ACTIVATION_NONE] = {"Affine", 2},
    [LW_ACTIVATION_RELU] = {"Relu", 0},
    [LW_ACTIVATION_LEAKY_RELU] = {"LeakyRelu", 1},
    [LW_ACTIVATION_THRESHOLDED_RELU] = {"ThresholdedRelu", 1},
    [LW_ACTIVATION_SIGMOID] = {"Sigmoid", 0},
    [LW_ACTIVATION_HARD_SIGMOID] = {"HardSigmoid", 2},
    [LW_ACTIVATION_TANH] = {"Tanh", 0},
    [LW_ACTIVATION_SCALED_TANH] = {"ScaledTanh", 2},
    [LW_ACTIVATION_ELU] = {"Elu", 1},
    [LW_ACTIVATION_SOFTPLUS] = {"Softplus", 0},
    [LW_ACTIVATION_SOFTSIGN] = {"Softsign", 0},
    [LW_ACTIVATION_AFFINE] = {"Affine", 2},
};

/* ONNX lists parameters only for the activations that have them. */
static void set_activations(lw_scribe *self, const lw_recurrent_descriptor *layer) {
    enum {
        MOST = 6
    };
    const char *names[MOST];
    double parameters[2][MOST];
    size_t counts[2] = {0};
    size_t count = layer->activations.count < MOST ? layer->activations.count : MOST;
    for (size_t i = 0; i < count; i++) {
        size_t function = (size_t)layer->activations.values[i];
        if (function >= LW_COUNT(functions) || functions[function].name == NULL) {
            lw_refuse(self, "an activation that ONNX's recurrent layers lack");
            return;
        }
        names[i] = functions[function].name;
        for (int which = 0; which < functions[function].parameters; which++) {
            lw_floats stated = which == 0 ? layer->activation_alphas : layer->activation_betas;
            parameters[which][counts[which]++] = function == LW_ACTIVATION_NONE ? which == 0
                                                 : i < stated.count             ? stated.values[i]
                                                                                : 0;
        }
    }
    lw_set_strings(self, "activations", (lw_names){names, count});
    lw_set_floats(self, "activation_alpha", (lw_floats){parameters[0], counts[0]});
    lw_set_floats(self, "activation_beta", (lw_floats){parameters[1], counts[1]});
}

static void write_recurrent(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_recurrent_descriptor *layer = &descriptor->as.recurrent;
    static const char *const cells[] = {
        [LW_CELL_RNN] = "RNN", [LW_CELL_GRU] = "GRU", [LW_CELL_LSTM] = "LSTM"};
    static const char *const directions[] = {
        [LW_FORWARD] = "forward", [LW_REVERSE] = "reverse", [LW_BIDIRECTIONAL] = "bidirectional"};
    lw_ints swap = layer->batch_first ? LW_INTS(1, 0, 2) : (lw_ints){0};
    lw_names inputs = LW_NAMES(lw_permuted_operand(self, 0, swap), lw_operand(self, 1),
                               lw_operand(self, 2), lw_operand(self, 3),
                               lw_cast(self, lw_input(self, 4), lw_input_dtype(self, 4), LW_INT32),
                               lw_permuted_operand(self, 5, swap),
                               lw_permuted_operand(self, 6, swap), lw_operand(self, 7));
    size_t count = layer->cell == LW_CELL_LSTM ? 3 : 2;
    const char **results = lw_node_with_results(self, cells[layer->cell], inputs, count);
    lw_set_int(self, "hidden_size", layer->hidden_size);
    lw_set_string(self, "direction", directions[layer->direction]);
    set_activations(self, layer);
    if (layer->clip != 0) {
        lw_set_float(self, "clip", layer->clip);
    }
    lw_set_new_int(self, 7, "input_forget", layer->cell == LW_CELL_LSTM && layer->couple_gates,
                   false);
    lw_set_new_int(self, 7, "linear_before_reset",
                   layer->cell == LW_CELL_GRU && layer->linear_before_reset, false);
    for (size_t i = 0; results != NULL && i < count; i++) {
        if (lw_layer_output(self->now.layer, i) != NULL) {
            lw_give(self, i,
                    lw_transpose(self, results[i],
                                 i == 0 && layer->batch_first ? LW_INTS(2, 0, 1, 3) : swap));
        }
    }
}

const lw_writer_row lw_recurrent_writers[] = {
    {LW_KIND_RECURRENT, write_recurrent},
    {0},
};
