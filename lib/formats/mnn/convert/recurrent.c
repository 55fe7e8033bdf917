/* Recurrent layers, in the forms that come from ONNX. */
#include "formats/mnn/convert/tables.h"

static void set_cell(mnn_op *op, lw_cell cell, int64_t hidden_size, int64_t directions) {
    MNN_FIELDS(op, recurrent)->cell = cell;
    MNN_FIELDS(op, recurrent)->hidden_size = hidden_size;
    MNN_FIELDS(op, recurrent)->direction = directions == 2 ? LW_BIDIRECTIONAL : LW_FORWARD;
}

/* The file has the sum of the two biases, so the second is zero here. */
static const char *spread_bias(mnn_op *op, int64_t directions) {
    lw_array sums = mnn_known(op, 3);
    if (sums.data == NULL) {
        const char *rows = lw_step_reshape(&op->draft, mnn_input(op, 3), LW_INTS(directions, -1));
        const char *zeros = lw_step_fill(&op->draft, rows, LW_FLOAT32, 0);
        return lw_step_concat(&op->draft, LW_NAMES(rows, zeros), 1);
    }
    lw_draft_absorb(&op->draft, LW_INTS(3));
    size_t width = lw_array_count(&sums) / (size_t)directions;
    mnn_stored bias = mnn_make(op, LW_FLOAT32, 2 * width * (size_t)directions);
    for (size_t i = 0; bias.array.data != NULL && i < (size_t)directions; i++) {
        lw_array_copy(&bias.array, 2 * i * width, &sums, i * width, width);
    }
    return mnn_add_weight(op, "bias", bias, LW_SHAPE(directions, 2 * (int64_t)width));
}

static void convert_summed(mnn_op *op) {
    enum {
        UNITS
    };
    lw_shape recurrence = mnn_known(op, 2).shape;
    size_t inputs = op->draft.inputs.count;
    size_t outputs = op->draft.outputs.count;
    size_t states = op->variant == LW_CELL_LSTM ? 2 : 1;
    if (!lw_draft_require(&op->draft, inputs >= 4 && inputs <= 4 + states && outputs > 0 &&
                                          outputs <= 1 + states && recurrence.rank == 3 &&
                                          mnn_int(op, UNITS, 0) == recurrence.dims[2] &&
                                          (recurrence.dims[0] == 1 || recurrence.dims[0] == 2))) {
        return;
    }
    set_cell(op, (lw_cell)op->variant, recurrence.dims[2], recurrence.dims[0]);
    const char *bias = spread_bias(op, recurrence.dims[0]);
    lw_draft_set_inputs(&op->draft, LW_NAMES(mnn_input(op, 0), mnn_input(op, 1), mnn_input(op, 2),
                                             bias, NULL, mnn_input(op, 4), mnn_input(op, 5)));
}

/* A direction's inputs. Each matrix has rows for the input, and then for the state. */
enum {
    GATE_WEIGHTS,
    GATE_BIAS,
    NEW_WEIGHTS,
    NEW_BIAS,
    RECURRENT_BIAS,
    PARTS
};

typedef struct gru {
    size_t features;
    size_t hidden;
    mnn_stored weights;
    mnn_stored recurrence;
    mnn_stored bias;
} gru;

static void copy_direction(mnn_op *op, gru *self, size_t direction) {
    size_t hidden = self->hidden;
    size_t rows = self->features + hidden;
    const size_t counts[PARTS] = {rows * 2 * hidden, 2 * hidden, rows * hidden, hidden, 3 * hidden};
    lw_array parts[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = mnn_known(op, 1 + direction * PARTS + i);
        lw_draft_absorb(&op->draft, LW_INTS((int64_t)(1 + direction * PARTS + i)));
        if (!lw_draft_require(&op->draft,
                              parts[i].data != NULL && lw_array_count(&parts[i]) == counts[i])) {
            return;
        }
    }
    for (size_t unit = 0; unit < 3 * hidden; unit++) {
        size_t line = direction * 3 * hidden + unit;
        for (size_t row = 0; row < rows; row++) {
            double value =
                unit < 2 * hidden
                    ? lw_array_get(&parts[GATE_WEIGHTS], row * 2 * hidden + unit)
                    : lw_array_get(&parts[NEW_WEIGHTS], row * hidden + unit - 2 * hidden);
            if (row < self->features) {
                lw_array_set(&self->weights.array, line * self->features + row, value);
            } else {
                lw_array_set(&self->recurrence.array, line * hidden + row - self->features, value);
            }
        }
    }
    size_t start = direction * 6 * hidden;
    lw_array_copy(&self->bias.array, start, &parts[GATE_BIAS], 0, 2 * hidden);
    lw_array_copy(&self->bias.array, start + 2 * hidden, &parts[NEW_BIAS], 0, hidden);
    lw_array_copy(&self->bias.array, start + 3 * hidden, &parts[RECURRENT_BIAS], 0, 3 * hidden);
}

static void convert_gru(mnn_op *op) {
    enum {
        UNITS,
        IS_BIDIRECTIONAL,
        LINEAR_BEFORE_RESET,
        KEEPS_ALL
    };
    int64_t hidden = mnn_int(op, UNITS, 0);
    int64_t directions = mnn_byte(op, IS_BIDIRECTIONAL) ? 2 : 1;
    lw_array candidate = mnn_known(op, 1 + NEW_WEIGHTS);
    int64_t features = hidden > 0 ? (int64_t)lw_array_count(&candidate) / hidden - hidden : 0;
    size_t outputs = op->draft.outputs.count;
    if (!lw_draft_require(&op->draft, features > 0 && candidate.data != NULL &&
                                          mnn_byte(op, KEEPS_ALL) && outputs >= 1 &&
                                          outputs <= 2)) {
        return;
    }
    int64_t lines = directions * 3 * hidden;
    gru self = {(size_t)features, (size_t)hidden,
                mnn_make(op, LW_FLOAT32, (size_t)(lines * features)),
                mnn_make(op, LW_FLOAT32, (size_t)(lines * hidden)),
                mnn_make(op, LW_FLOAT32, (size_t)(2 * lines))};
    for (size_t i = 0; i < (size_t)directions; i++) {
        copy_direction(op, &self, i);
    }
    if (!lw_draft_is_well(&op->draft)) {
        return;
    }
    set_cell(op, LW_CELL_GRU, hidden, directions);
    MNN_FIELDS(op, recurrent)->linear_before_reset = mnn_byte(op, LINEAR_BEFORE_RESET) != 0;
    const char *weights =
        mnn_add_weight(op, "weights", self.weights, LW_SHAPE(directions, 3 * hidden, features));
    const char *recurrence =
        mnn_add_weight(op, "recurrence", self.recurrence, LW_SHAPE(directions, 3 * hidden, hidden));
    const char *bias = mnn_add_weight(op, "bias", self.bias, LW_SHAPE(directions, 6 * hidden));
    lw_draft_set_inputs(&op->draft, LW_NAMES(mnn_input(op, 0), weights, recurrence, bias, NULL,
                                             mnn_input(op, 1 + (size_t)directions * PARTS)));
}

static const mnn_converter rows[] = {
    {{"LSTM", LW_KIND_RECURRENT}, convert_summed, LW_CELL_LSTM},
    {{"RNN", LW_KIND_RECURRENT}, convert_summed, LW_CELL_RNN},
    {{"RNNSequenceGRU", LW_KIND_RECURRENT}, convert_gru, 0},
};

const lw_operator_table mnn_recurrent_table = LW_OPERATOR_TABLE(rows);
