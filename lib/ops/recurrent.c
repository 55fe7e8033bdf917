/* Plain, gated (GRU) and long short-term memory (LSTM) cells, run along a sequence in float64. */
#include "ops/recurrent.h"

#include "ops/support/activate.h"
#include "ops/support/nested.h"
#include "ops/support/product.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <string.h>

enum {
    INPUT,
    WEIGHTS,
    RECURRENCE,
    BIAS,
    LENGTHS,
    HIDDEN,
    CELL,
    PEEPHOLES,
};

static const struct cell {
    size_t gates;
    size_t activation_count;
    lw_activation activations[3];
} cells[] = {
    [LW_CELL_RNN] = {1, 1, {LW_ACTIVATION_TANH}},
    [LW_CELL_GRU] = {3, 2, {LW_ACTIVATION_SIGMOID, LW_ACTIVATION_TANH}},
    [LW_CELL_LSTM] = {4, 3, {LW_ACTIVATION_SIGMOID, LW_ACTIVATION_TANH, LW_ACTIVATION_TANH}},
};

static lw_status default_parameters(lw_call *call, const char *what, lw_floats *list,
                                    size_t count) {
    if (list->count == 0) {
        double *zeros = NULL;
        LW_SCRATCH(call, zeros, count);
        *list = (lw_floats){zeros, count};
    }
    return lw_require_length(call, what, list->count, count);
}

static lw_status settle_activations(lw_call *call, size_t directions) {
    lw_recurrent_descriptor *layer = &call->descriptor.as.recurrent;
    const struct cell *cell = &cells[layer->cell];
    size_t count = directions * cell->activation_count;
    if (layer->activations.count == 0) {
        int64_t *usual = NULL;
        LW_SCRATCH(call, usual, count);
        for (size_t i = 0; i < count; i++) {
            usual[i] = cell->activations[i % cell->activation_count];
        }
        layer->activations = (lw_ints){usual, count};
    }
    LW_TRY(lw_require_length(call, "activations", layer->activations.count, count));
    LW_TRY(default_parameters(call, "activation_alphas", &layer->activation_alphas, count));
    return default_parameters(call, "activation_betas", &layer->activation_betas, count);
}

static lw_status infer_shapes(lw_call *call, int64_t directions) {
    const lw_recurrent_descriptor *layer = &call->descriptor.as.recurrent;
    const lw_array *const *inputs = call->inputs;
    lw_shape input = lw_shape_or_open(&inputs[INPUT]->shape, 3);
    int64_t steps = input.dims[layer->batch_first ? 1 : 0];
    int64_t batch = input.dims[layer->batch_first ? 0 : 1];
    int64_t size = layer->hidden_size > 0 ? layer->hidden_size : LW_DIM_UNKNOWN;
    int64_t rows = lw_dim_multiply(size, (int64_t)cells[layer->cell].gates);
    lw_shape state =
        layer->batch_first ? LW_SHAPE(batch, directions, size) : LW_SHAPE(directions, batch, size);
    const struct {
        const char *name;
        lw_shape shape;
    } expected[] = {
        [WEIGHTS] = {"weights", LW_SHAPE(directions, rows, input.dims[2])},
        [RECURRENCE] = {"recurrence", LW_SHAPE(directions, rows, size)},
        [BIAS] = {"bias", LW_SHAPE(directions, lw_dim_multiply(rows, 2))},
        [LENGTHS] = {"lengths", LW_SHAPE(batch)},
        [HIDDEN] = {"hidden", state},
        [CELL] = {"cell", state},
        [PEEPHOLES] = {"peepholes", LW_SHAPE(directions, lw_dim_multiply(size, 3))},
    };
    for (size_t i = WEIGHTS; i <= PEEPHOLES; i++) {
        LW_TRY(lw_require_shape(call, expected[i].name, inputs[i], expected[i].shape));
    }
    call->outputs[0].shape = layer->batch_first ? LW_SHAPE(batch, steps, directions, size)
                                                : LW_SHAPE(steps, directions, batch, size);
    call->outputs[1].shape = state;
    call->outputs[2].shape = state;
    return LW_OK;
}

static lw_status infer_recurrent(lw_call *call) {
    lw_recurrent_descriptor *layer = &call->descriptor.as.recurrent;
    const lw_shape *recurrence = &call->inputs[RECURRENCE]->shape;
    LW_TRY(lw_require_float(call, "input", call->inputs[INPUT]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[INPUT], 3, 3));
    if (layer->cell != LW_CELL_LSTM && (call->input_count > CELL || call->output_count > 2)) {
        return LW_REJECT(call, "only an lstm has a cell state and peepholes");
    }
    if (layer->hidden_size == 0 && recurrence->rank == 3 && recurrence->dims[2] >= 0) {
        layer->hidden_size = recurrence->dims[2];
        LW_TRY(lw_require_range(call, "hidden_size", LW_INTS(layer->hidden_size), 1));
    }
    LW_TRY(lw_require_range(call, "hidden_size", LW_INTS(layer->hidden_size), 0));
    for (size_t i = 0; i < 3; i++) {
        call->outputs[i].dtype = call->inputs[INPUT]->dtype;
    }
    size_t directions = layer->direction == LW_BIDIRECTIONAL ? 2 : 1;
    LW_TRY(settle_activations(call, directions));
    return infer_shapes(call, (int64_t)directions);
}

typedef struct job {
    lw_call *call;
    const lw_recurrent_descriptor *layer;
    lw_rounder *round_operand;
    size_t steps;
    size_t batch;
    size_t directions;
    size_t size; /* Of the state, and of each gate. */
    size_t rows; /* Of all gates. */
    lw_array input;
    lw_array weights;
    lw_array recurrence;

    /* For the direction in hand. */
    size_t direction;
    lw_array driven; /* The weights times each step of each sample. */
    double *biases;
    double *peepholes;

    /* For the sample in hand. */
    double *hidden;
    double *rounded;
    double *cell;
    double *gates;
    double *feedback; /* The recurrence times the state, plus its bias. */
} job;

static void activate(const job *self, size_t which, double *values, size_t count) {
    const lw_recurrent_descriptor *layer = self->layer;
    size_t index = self->direction * cells[layer->cell].activation_count + which;
    bool is_gate = which < 2;
    if (is_gate && layer->clip > 0) {
        lw_activate(&(lw_activation_descriptor){LW_ACTIVATION_CLIP, -layer->clip, layer->clip},
                    values, count);
    }
    lw_activation_descriptor activation = {(lw_activation)layer->activations.values[index],
                                           layer->activation_alphas.values[index],
                                           layer->activation_betas.values[index]};
    lw_activate(&activation, values, count);
}

/* Fills the feedback of `count` gates from `gate` on. */
static lw_status feed_back(const job *self, double *state, size_t gate, size_t count) {
    size_t first = gate * self->size;
    size_t rows = count * self->size;
    if (self->round_operand != NULL) {
        state = memcpy(self->rounded, state, self->size * sizeof *state);
        self->round_operand(self->call, state, self->size);
    }
    lw_array vector = {.dtype = LW_FLOAT64, .data = state};
    lw_array result = {.dtype = LW_FLOAT64, .data = self->feedback};
    lw_matrix recurrence = {&self->recurrence, (self->direction * self->rows + first) * self->size,
                            true};
    lw_product product = {{&vector, 0, false}, recurrence, 1, self->size, rows};
    LW_TRY(lw_multiply(self->call, &product, &result, first));
    for (size_t i = first; i < first + rows; i++) {
        self->feedback[i] += self->biases[self->rows + i];
    }
    return LW_OK;
}

static lw_status add_feedback(const job *self, size_t gate_count) {
    LW_TRY(feed_back(self, self->hidden, 0, gate_count));
    for (size_t i = 0; i < gate_count * self->size; i++) {
        self->gates[i] += self->feedback[i];
    }
    return LW_OK;
}

static lw_status step_rnn(const job *self) {
    LW_TRY(add_feedback(self, 1));
    activate(self, 0, self->gates, self->size);
    memcpy(self->hidden, self->gates, self->size * sizeof *self->hidden);
    return LW_OK;
}

static lw_status step_gru(const job *self) {
    size_t size = self->size;
    double *update = self->gates;
    double *reset = update + size;
    double *fresh = reset + size;
    bool resets_after = self->layer->linear_before_reset;
    LW_TRY(add_feedback(self, 2));
    activate(self, 0, self->gates, 2 * size);
    for (size_t i = 0; !resets_after && i < size; i++) {
        reset[i] *= self->hidden[i];
    }
    LW_TRY(feed_back(self, resets_after ? self->hidden : reset, 2, 1));
    for (size_t i = 0; i < size; i++) {
        fresh[i] += self->feedback[2 * size + i] * (resets_after ? reset[i] : 1);
    }
    activate(self, 1, fresh, size);
    for (size_t i = 0; i < size; i++) {
        self->hidden[i] = (1 - update[i]) * fresh[i] + update[i] * self->hidden[i];
    }
    return LW_OK;
}

/* Lets one of an lstm's first three gates see the cell, and activates it. */
static void open_gate(const job *self, size_t gate) {
    double *values = self->gates + gate * self->size;
    for (size_t i = 0; self->call->inputs[PEEPHOLES] != NULL && i < self->size; i++) {
        values[i] += self->peepholes[gate * self->size + i] * self->cell[i];
    }
    activate(self, 0, values, self->size);
}

static lw_status step_lstm(const job *self) {
    size_t size = self->size;
    const double *input = self->gates;
    const double *output = input + size;
    const double *forget = output + size;
    double *fresh = self->gates + 3 * size;
    LW_TRY(add_feedback(self, 4));
    open_gate(self, 0);
    open_gate(self, 2);
    activate(self, 1, fresh, size);
    for (size_t i = 0; i < size; i++) {
        double kept = self->layer->couple_gates ? 1 - input[i] : forget[i];
        self->cell[i] = kept * self->cell[i] + input[i] * fresh[i];
        self->hidden[i] = self->cell[i];
    }
    open_gate(self, 1);
    activate(self, 2, self->hidden, size);
    for (size_t i = 0; i < size; i++) {
        self->hidden[i] *= output[i];
    }
    return LW_OK;
}

static lw_status take_step(const job *self, size_t sample, size_t step) {
    bool batch_first = self->layer->batch_first;
    size_t row = batch_first ? sample * self->steps + step : step * self->batch + sample;
    lw_array_read(&self->driven, row * self->rows, self->rows, self->gates);
    for (size_t i = 0; i < self->rows; i++) {
        self->gates[i] += self->biases[i];
    }
    static lw_status (*const steppers[])(const job *) = {
        [LW_CELL_RNN] = step_rnn, [LW_CELL_GRU] = step_gru, [LW_CELL_LSTM] = step_lstm};
    LW_TRY(steppers[self->layer->cell](self));
    size_t place = batch_first ? row * self->directions + self->direction
                               : (step * self->directions + self->direction) * self->batch + sample;
    lw_array_write(&self->call->outputs[0], place * self->size, self->size, self->hidden);
    return LW_OK;
}

/* An input that is left out reads as zeros. */
static void read_row(const lw_array *array, size_t row, size_t length, double *values) {
    if (array != NULL) {
        lw_array_read(array, row * length, length, values);
    } else {
        memset(values, 0, length * sizeof *values);
    }
}

static lw_status run_sample(const job *self, size_t sample) {
    lw_call *call = self->call;
    const lw_array *lengths = call->inputs[LENGTHS];
    int64_t length = lengths != NULL ? lw_array_get_int(lengths, sample) : (int64_t)self->steps;
    if (length < 0 || (size_t)length > self->steps) {
        return LW_REJECT(call, "lengths has %" PRId64 ", with %zu steps", length, self->steps);
    }
    size_t state = self->layer->batch_first ? sample * self->directions + self->direction
                                            : self->direction * self->batch + sample;
    read_row(call->inputs[HIDDEN], state, self->size, self->hidden);
    read_row(call->inputs[CELL], state, self->size, self->cell);
    bool backwards = self->direction == 1 || self->layer->direction == LW_REVERSE;
    for (int64_t i = 0; i < length; i++) {
        LW_TRY(take_step(self, sample, (size_t)(backwards ? length - 1 - i : i)));
    }
    for (size_t i = 1; i < call->output_count && i <= 2; i++) {
        lw_array_write(&call->outputs[i], state * self->size, self->size,
                       i == 1 ? self->hidden : self->cell);
    }
    return LW_OK;
}

static lw_status run_direction(job *self) {
    size_t features = (size_t)self->input.shape.dims[2];
    lw_matrix weights = {&self->weights, self->direction * self->rows * features, true};
    lw_product product = {
        {&self->input, 0, false}, weights, self->steps * self->batch, features, self->rows};
    LW_TRY(lw_multiply(self->call, &product, &self->driven, 0));
    read_row(self->call->inputs[BIAS], self->direction, 2 * self->rows, self->biases);
    read_row(self->call->inputs[PEEPHOLES], self->direction, 3 * self->size, self->peepholes);
    for (size_t sample = 0; sample < self->batch; sample++) {
        LW_TRY(run_sample(self, sample));
    }
    return LW_OK;
}

lw_status lw_run_recurrent(lw_call *call, lw_rounder *round_operand) {
    const lw_recurrent_descriptor *layer = &call->descriptor.as.recurrent;
    const int64_t *dims = call->inputs[INPUT]->shape.dims;
    job self = {
        .call = call,
        .layer = layer,
        .round_operand = round_operand,
        .steps = (size_t)dims[layer->batch_first ? 1 : 0],
        .batch = (size_t)dims[layer->batch_first ? 0 : 1],
        .directions = layer->direction == LW_BIDIRECTIONAL ? 2 : 1,
        .size = (size_t)layer->hidden_size,
        .rows = (size_t)layer->hidden_size * cells[layer->cell].gates,
    };
    self.driven = (lw_array){LW_FLOAT64, LW_SHAPE(dims[0], dims[1], (int64_t)self.rows), NULL};
    LW_TRY(lw_scratch_array(call, &self.driven));
    LW_TRY(lw_working_copy(call, call->inputs[INPUT], LW_FLOAT64, &self.input));
    if (round_operand != NULL) {
        round_operand(call, self.input.data, lw_array_count(&self.input));
    }
    LW_TRY(lw_arrange(call, call->inputs[WEIGHTS], LW_FLOAT64, NULL, &self.weights));
    LW_TRY(lw_arrange(call, call->inputs[RECURRENCE], LW_FLOAT64, NULL, &self.recurrence));
    LW_SCRATCH(call, self.biases, 2 * self.rows);
    LW_SCRATCH(call, self.peepholes, 3 * self.size);
    LW_SCRATCH(call, self.hidden, self.size);
    LW_SCRATCH(call, self.rounded, self.size);
    LW_SCRATCH(call, self.cell, self.size);
    LW_SCRATCH(call, self.gates, self.rows);
    LW_SCRATCH(call, self.feedback, self.rows);
    lw_array_fill(&call->outputs[0], 0); /* What stays past a sample's length. */
    for (; self.direction < self.directions; self.direction++) {
        LW_TRY(run_direction(&self));
    }
    return LW_OK;
}

static lw_status run_recurrent(lw_call *call) {
    return lw_run_recurrent(call, NULL);
}

const lw_op lw_op_recurrent = {infer_recurrent, run_recurrent, 0};
