/* Rounding operands before a kernel, and results after it. */
#include "explain/cost/simulator.h"

#include "base/simd.h"
#include "ops/support/view.h"
#include "replay/limits.h"

#include <math.h>
#include <stdlib.h>

static bool is_selected(const lw_simulator *self, const lw_error_source *source) {
    const lw_error_source *first = self->selection.only;
    return source != NULL &&
           (first == NULL || (source >= first && source < first + self->selection.only_count));
}

static bool is_narrow(const lw_simulator *self, const lw_layer *layer) {
    return layer != NULL && self->scheme->layers[layer->id].is_narrow &&
           (self->selection.kept == NULL || !self->selection.kept[layer->id]);
}

/* Whether all its readers get it rounded. */
static bool rounds_result(const lw_simulator *self, const lw_tensor *tensor) {
    const lw_tensor_rounding *own = tensor != NULL ? &self->scheme->tensors[tensor->id] : NULL;
    if (own == NULL || !is_selected(self, own->source)) {
        return false;
    }
    bool rounds = is_narrow(self, own->maker) || own->source->holders.count == 0;
    for (size_t i = 0; self->scheme->rounds_for_all_readers && i < tensor->user_count; i++) {
        rounds |= is_narrow(self, tensor->users[i]);
    }
    return rounds;
}

static bool rounds_operand(const lw_simulator *self, const lw_layer *layer, size_t input) {
    const lw_tensor *tensor = layer->inputs[input];
    if (tensor == NULL || !is_selected(self, self->scheme->tensors[tensor->id].source)) {
        return false;
    }
    return rounds_result(self, tensor) ? tensor->producer == NULL : is_narrow(self, layer);
}

/* Adding and subtracting the bias rounds to the nearest whole number, in a loop that vectorises. */
LW_VECTORISED static void round_to_steps(lw_array *array, const lw_steps *steps) {
    const float bias = 0x1.8p23F;
    float scale = (float)steps->scale;
    float zero_point = (float)steps->zero_point;
    float lowest = (float)steps->lowest;
    float highest = (float)steps->highest;
    float *values = array->data;
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        float value = values[i] < lowest ? lowest : values[i];
        value = value > highest ? highest : value;
        values[i] = (value / scale + zero_point + bias - bias - zero_point) * scale;
    }
}

/* To bytes, over the least range that holds 0 and every element. */
static void round_to_own_range(lw_array *array) {
    const float *values = array->data;
    float lowest = 0;
    float highest = 0;
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        lowest = values[i] < lowest ? values[i] : lowest;
        highest = values[i] > highest ? values[i] : highest;
    }
    double scale = highest > lowest ? (highest - lowest) / UINT8_MAX : 1;
    double zero_point = nearbyint(-lowest / scale);
    round_to_steps(array, &(lw_steps){scale, zero_point, -zero_point * scale,
                                      (UINT8_MAX - zero_point) * scale, false});
}

static float safe_limit(const lw_scheme *scheme) {
    return (float)(lw_dtype_describe(scheme->precision)->highest / lw_overflow_headroom);
}

bool lw_nears_overflow(const lw_scheme *scheme, const lw_array *value) {
    return scheme->precision != LW_DTYPE_UNKNOWN && lw_array_peak(value) > safe_limit(scheme);
}

static void round_tensor(const lw_simulator *self, const lw_tensor *tensor, lw_array *array) {
    const lw_scheme *scheme = self->scheme;
    if (scheme->precision == LW_DTYPE_UNKNOWN) {
        round_to_steps(array, &scheme->tensors[tensor->id].steps);
        return;
    }
    float *values = array->data;
    float limit = safe_limit(scheme);
    for (size_t i = 0, count = lw_array_count(array); self->selection.wants_headroom && i < count;
         i++) {
        values[i] = fabsf(values[i]) > limit ? copysignf(INFINITY, values[i]) : values[i];
    }
    lw_round_to_precision(array, scheme->precision);
}

static bool requantises(const lw_simulator *self, const lw_layer *layer) {
    return self->selection.requantises &&
           lw_is_requantised(self->scheme, self->selection.kept, layer);
}

static lw_status round_operands(void *context, const lw_layer *layer, const lw_array **operands,
                                lw_arena *scratch, lw_error *error) {
    const lw_simulator *self = context;
    const lw_layer_rounding *own = &self->scheme->layers[layer->id];
    bool rounds_weights = is_narrow(self, layer) && is_selected(self, own->of_weights);
    bool rounds_inputs = is_narrow(self, layer) && is_selected(self, own->of_inputs);
    /* Bit i: input i. */
    unsigned by_own_range =
        rounds_inputs ? own->dynamic_inputs : (unsigned)requantises(self, layer) << 1;
    for (size_t i = 0; i < layer->input_count; i++) {
        lw_array *copy = NULL;
        if (rounds_weights && own->weights[i].data != NULL) {
            operands[i] = &own->weights[i];
        } else if (rounds_operand(self, layer, i)) {
            LW_TRY(lw_copy_operand(&operands[i], scratch, &copy, error));
            round_tensor(self, layer->inputs[i], copy);
        } else if (i < 2 && (by_own_range >> i & 1) != 0 && operands[i]->dtype == LW_FLOAT32) {
            LW_TRY(lw_copy_operand(&operands[i], scratch, &copy, error));
            round_to_own_range(copy);
        }
    }
    return LW_OK;
}

static void round_results(void *context, const lw_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        if (rounds_result(context, call->layer->outputs[i])) {
            round_tensor(context, call->layer->outputs[i], &call->outputs[i]);
        }
    }
}

/* A size stays what it was, and so does all that is worked out from sizes alone. */
static bool changes_operand(const lw_simulator *self, const lw_layer *layer, size_t index) {
    const lw_tensor *tensor = lw_layer_operand(layer, index);
    if (tensor == NULL || !self->is_changed[tensor->id]) {
        return false;
    }
    return (lw_op_of(layer->descriptor.kind)->traits & LW_OP_READS_SHAPES) == 0 ||
           !lw_shape_equal(&lw_interpreter_get(&self->interpreter, tensor)->shape,
                           &lw_interpreter_get(self->exact, tensor)->shape);
}

static bool is_reached(const lw_simulator *self, const lw_layer *layer) {
    const lw_layer_rounding *own = &self->scheme->layers[layer->id];
    bool is = is_narrow(self, layer) &&
              (is_selected(self, own->of_weights) || is_selected(self, own->of_inputs));
    is |= requantises(self, layer);
    for (size_t i = 0; !is && i < lw_layer_operand_count(layer); i++) {
        is = changes_operand(self, layer, i) ||
             (i < lw_layer_data_input_count(layer) && rounds_operand(self, layer, i));
    }
    for (size_t i = 0; !is && i < layer->output_count; i++) {
        is = rounds_result(self, layer->outputs[i]);
    }
    return is;
}

static lw_status compute(lw_simulator *self, const lw_layer *layer) {
    lw_interpreter *interpreter = &self->interpreter;
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *tensor = lw_layer_operand(layer, i);
        if (tensor != NULL && tensor->role != LW_TENSOR_CONSTANT && !self->is_changed[tensor->id]) {
            LW_TRY(
                lw_interpreter_set(interpreter, tensor, lw_interpreter_get(self->exact, tensor)));
        }
    }
    LW_TRY(lw_interpreter_execute(interpreter, layer));
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            self->is_changed[layer->outputs[i]->id] = true;
        }
    }
    return LW_OK;
}

lw_status lw_simulate(lw_simulator *self, lw_selection selection) {
    const lw_network *network = self->scheme->network;
    lw_interpreter *interpreter = &self->interpreter;
    for (size_t id = 0; id < network->tensors.count; id++) {
        lw_interpreter_release(interpreter, lw_network_tensor(network, id));
        self->is_changed[id] = false;
    }
    self->selection = selection;
    interpreter->sample = self->exact->sample;
    interpreter->engine.blas = self->exact->engine.blas;
    for (size_t index = 0; index < network->main->layers.count; index++) {
        const lw_layer *layer = lw_graph_layer(network->main, index);
        LW_TRY(is_reached(self, layer) ? compute(self, layer) : LW_OK);
        lw_interpreter_release_after(interpreter, layer);
    }
    return LW_OK;
}

const lw_array *lw_simulated_output(const lw_simulator *self, const lw_tensor *output) {
    return lw_interpreter_get(self->is_changed[output->id] ? &self->interpreter : self->exact,
                              output);
}

lw_status lw_simulator_open(lw_simulator *self, const lw_scheme *scheme,
                            const lw_interpreter *exact) {
    *self = (lw_simulator){.scheme = scheme, .exact = exact};
    LW_TRY(lw_interpreter_open(&self->interpreter, scheme->network, &self->error));
    self->interpreter.engine.threads = 1;
    self->interpreter.interference = (lw_interference){round_operands, round_results, self};
    self->is_changed = calloc(scheme->network->tensors.count + 1, sizeof *self->is_changed);
    return self->is_changed != NULL ? LW_OK : LW_NO_MEMORY(&self->error);
}

void lw_simulator_close(lw_simulator *self) {
    lw_interpreter_close(&self->interpreter);
    free(self->is_changed);
}
