/* The Fourier transform, and what takes its complex results apart. */
#include "formats/tflite/convert/tables.h"

static const char *transform(lw_draft *draft, const char *input, int64_t axis, int64_t length,
                             bool one_sided) {
    lw_descriptor fourier =
        LW_STEP_FIELDS(FOURIER, fourier, .axis = axis, .length = length, .one_sided = one_sided);
    return lw_step_layer(draft, fourier, LW_NAMES(input));
}

/* Complex numbers exist only between the layers of one graph, so the steps stand before the layer,
 * and not in a body. */
static void convert_real_fourier(tflite_op *op) {
    lw_draft *draft = &op->draft;
    lw_ints lengths = lw_draft_read_ints(draft, lw_draft_constant_input(draft, 1));
    if (!tflite_expect(op, 2, 1) ||
        !lw_draft_require(draft,
                          lengths.count == 2 && lengths.values[0] > 0 && lengths.values[1] > 0)) {
        return;
    }
    const char *spectrum = lw_step_unsqueeze(draft, tflite_input(op, 0), LW_INTS(-1));
    spectrum = transform(draft, spectrum, -2, lengths.values[1], true);
    lw_draft_set_inputs(draft, LW_NAMES(transform(draft, spectrum, -3, lengths.values[0], false)));
}

static const char *step_pairs(tflite_op *op) {
    lw_draft_require(&op->draft, tflite_stated(op, 0).dtype == LW_COMPLEX64);
    return tflite_expect(op, 1, 1)
               ? lw_step_plain(&op->draft, LW_KIND_COMPLEX_VIEW, LW_NAMES(tflite_input(op, 0)))
               : NULL;
}

static void convert_magnitude(tflite_op *op) {
    lw_reduce_descriptor *reduce = TFLITE_FIELDS(op, reduce);
    reduce->operation = LW_REDUCE_L2;
    reduce->axes = lw_draft_ints(&op->draft, LW_INTS(-1));
    reduce->keep_dims = false;
    lw_draft_set_inputs(&op->draft, LW_NAMES(step_pairs(op)));
}

/* The variant is the part's place in a pair. */
static void convert_part(tflite_op *op) {
    const char *pairs = step_pairs(op);
    TFLITE_FIELDS(op, gather)->axis = -1;
    lw_draft_set_inputs(&op->draft,
                        LW_NAMES(pairs, lw_step_number(&op->draft, LW_INT64, op->variant)));
}

static const tflite_converter rows[] = {
    {{"RFFT2D", LW_KIND_COMPLEX_VIEW}, convert_real_fourier, 0},
    {{"COMPLEX_ABS", LW_KIND_REDUCE}, convert_magnitude, 0},
    {{"REAL", LW_KIND_GATHER}, convert_part, 0},
    {{"IMAG", LW_KIND_GATHER}, convert_part, 1},
};

const lw_operator_table tflite_signal_table = LW_OPERATOR_TABLE(rows);
