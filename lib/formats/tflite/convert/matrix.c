/* Matrix products, and what convolutions share with them. */
#include "formats/tflite/convert/tables.h"

#include <math.h>

/* Kernels take an integer bias to be in the units of the sums, whatever it says of itself. */
static void settle_bias(tflite_op *op, const lw_tensor *input, const lw_tensor *weights,
                        const lw_tensor *bias) {
    lw_floats given = bias->quantisation.scales;
    size_t count = weights->quantisation.scales.count;
    double *scales = lw_draft_scratch(&op->draft, count, sizeof *scales);
    int64_t *zeros = lw_draft_scratch(&op->draft, count, sizeof *zeros);
    bool is_right = given.count == count;
    for (size_t i = 0; op->draft.status == LW_OK && i < count; i++) {
        scales[i] = input->quantisation.scales.values[0] * weights->quantisation.scales.values[i];
        is_right = is_right && fabs(given.values[i] - scales[i]) <= scales[i] * 0x1p-22 &&
                   bias->quantisation.zero_points.values[i] == 0;
    }
    if (is_right || bias->missing != NULL) {
        return;
    }
    if (bias->role != LW_TENSOR_CONSTANT) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_tensor_spec spec = {.dtype = bias->array.dtype,
                           .shape = bias->array.shape,
                           .quantisation = {{scales, count}, {zeros, count}, 0},
                           .data = bias->array.data,
                           .borrow = true};
    lw_draft_note_taken(&op->draft, &(lw_layer_spec){.inputs = {&op->draft.layer_inputs[2], 1}});
    op->draft.layer_inputs[2] = lw_draft_add_constant(&op->draft, "bias", spec);
}

void tflite_finish_product(tflite_op *op) {
    const lw_tensor *operands[3] = {0};
    for (size_t i = 0; i < LW_COUNT(operands) && i < op->draft.layer_input_count; i++) {
        const char *name = op->draft.layer_inputs[i];
        operands[i] = name != NULL ? lw_builder_find_tensor(op->draft.builder, name) : NULL;
    }
    if (operands[0] == NULL || operands[1] == NULL || lw_tensor_quantisation(operands[1]) == NULL) {
        return;
    }
    if (lw_tensor_quantisation(operands[0]) == NULL) {
        /* The oldest hybrid models hold signed weights under the unsigned type. */
        op->draft.declined |= operands[1]->array.dtype == LW_UINT8;
    } else if (lw_dtype_is_integer(op->results[0].dtype) &&
               op->results[0].quantisation.scales.count == 0) {
        lw_draft_decline(&op->draft);
    } else if (operands[2] != NULL && lw_dtype_is_integer(operands[2]->array.dtype)) {
        settle_bias(op, operands[0], operands[1], operands[2]);
    }
}

static void convert_dense(tflite_op *op) {
    enum {
        ACTIVATION,
        SHUFFLED_WEIGHTS,
        KEEP_DIMS
    };
    lw_dense_descriptor *dense = TFLITE_FIELDS(op, dense);
    dense->transpose_weights = true;
    dense->rows = tflite_byte(op, KEEP_DIMS) != 0 ? LW_ROWS_LAST_AXIS : LW_ROWS_FLATTENED;
    TFLITE_FUSE(op, dense, ACTIVATION);
    op->draft.declined |= tflite_byte(op, SHUFFLED_WEIGHTS) != 0;
    tflite_finish_product(op);
}

static void convert_matmul(tflite_op *op) {
    TFLITE_FIELDS(op, matmul)->transpose_a = tflite_byte(op, 0) != 0;
    TFLITE_FIELDS(op, matmul)->transpose_b = tflite_byte(op, 1) != 0;
    tflite_finish_product(op);
}

static const tflite_converter rows[] = {
    {{"FULLY_CONNECTED", LW_KIND_DENSE}, convert_dense, 0},
    {{"BATCH_MATMUL", LW_KIND_MATMUL}, convert_matmul, 0},
};

const lw_operator_table tflite_matrix_table = LW_OPERATOR_TABLE(rows);
