/* Reading an operator's options and inputs. */
#include "formats/tflite/operator.h"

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
