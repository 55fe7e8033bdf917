/* Reading an operator's options and inputs. */
#include "formats/tflite/operator.h"

#include <string.h>

static const struct hint {
    const char *type;
    unsigned place;
} hints[] = {
    /* These repeat the types and the number of the operator's tensors. */
    {"ARG_MAX", 0},
    {"ARG_MIN", 0},
    {"CAST", 0},
    {"CAST", 1},
    {"PACK", 0},
    {"SHAPE", 0},
    {"SPLIT", 0},
    {"SPLIT_V", 0},
    {"UNIQUE", 0},
    {"UNPACK", 0},
    /* These choose between two ways to round: the width of the sums, how a hybrid layer quantises
     * its input, and whether scales are powers of two. */
    {"CONV_2D", 6},
    {"FULLY_CONNECTED", 4},
    {"TRANSPOSE_CONV", 4},
    {"BATCH_MATMUL", 2},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", 5},
    {"BIDIRECTIONAL_SEQUENCE_RNN", 3},
    {"FULLY_CONNECTED", 3},
    {"LSTM", 4},
    {"RNN", 1},
    {"SVDF", 2},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", 2},
    {"ADD", 1},
    {"SUB", 1},
    /* A second seed. No two backends draw the same numbers. */
    {"MULTINOMIAL", 1},
    {"RANDOM_STANDARD_NORMAL", 1},
    {"RANDOM_UNIFORM", 1},
    /* It asks for a check of the inputs. */
    {"SPARSE_TO_DENSE", 0},
    /* These are for a delegate that replaces the body, which alone says what is computed. */
    {"STABLEHLO_COMPOSITE", 2},
    {"STABLEHLO_COMPOSITE", 3},
    {"STABLEHLO_COMPOSITE", 4},
};

void tflite_ignore_hints(tflite_op *op) {
    if (!lw_fb_has_unread(&op->draft.options)) {
        return;
    }
    for (size_t i = 0; i < LW_COUNT(hints); i++) {
        if (strcmp(hints[i].type, op->code->type) == 0) {
            LW_FB_IGNORE(op->options, hints[i].place);
        }
    }
}

int64_t tflite_int(const tflite_op *op, unsigned place, int64_t fallback) {
    return lw_fb_int(op->options, place, LW_INT32, fallback);
}

int64_t tflite_byte(const tflite_op *op, unsigned place) {
    return lw_fb_int(op->options, place, LW_UINT8, 0);
}

lw_activation_descriptor tflite_activation(tflite_op *op, unsigned place) {
    static const lw_activation_descriptor functions[] = {
        {LW_ACTIVATION_NONE, 0, 0}, {LW_ACTIVATION_RELU, 0, 0}, {LW_ACTIVATION_CLIP, -1, 1},
        {LW_ACTIVATION_CLIP, 0, 6}, {LW_ACTIVATION_TANH, 0, 0},
    };
    size_t code = (size_t)tflite_byte(op, place);
    if (code >= LW_COUNT(functions)) {
        lw_draft_decline(&op->draft);
        return functions[0];
    }
    return functions[code];
}

const char *tflite_input(const tflite_op *op, size_t place) {
    return lw_draft_has_input(&op->draft, place) ? op->draft.inputs.values[place] : NULL;
}

lw_array tflite_stated(const tflite_op *op, size_t place) {
    const lw_tensor *input = lw_draft_input(&op->draft, place);
    return input != NULL ? input->array : (lw_array){.shape.rank = LW_RANK_UNKNOWN};
}

bool tflite_expect(tflite_op *op, size_t inputs, size_t outputs) {
    bool fits = op->draft.outputs.count == outputs;
    for (size_t i = 0; i < inputs; i++) {
        fits = fits && lw_draft_input(&op->draft, i) != NULL;
    }
    op->draft.declined |= !fits;
    return !op->draft.declined;
}
