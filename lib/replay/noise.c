/* Disturbing a layer's operands and results. */
#include "replay/noise.h"

#include "ops/real.h"
#include "replay/behaviour.h"
#include "replay/fixed_point.h"
#include "replay/limits.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

enum {
    BLOCK = 1024,
};

typedef struct disturbance {
    double relative;
    double underflow; /* Added to magnitudes that are not zero. */
    double absolute;
} disturbance;

double lw_noise_draw(double value, unsigned trial) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits ^ (bits >> 29)) + (uint64_t)((trial + 1) / 2) * UINT64_C(0x9e3779b97f4a7c15);
    bits *= UINT64_C(0xd1342543de82ef95);
    bits = (bits ^ (bits >> 32)) * UINT64_C(0xaf251af3b0f025b5);
    double unit = (double)(int32_t)(bits >> 32) * 0x1p-31;
    return trial % 2 == 1 ? unit : -unit;
}

static void disturb(const lw_array *source, lw_array *target, disturbance size, unsigned trial) {
    size_t count = lw_array_count(source);
    for (size_t start = 0; start < count; start += BLOCK) {
        double values[BLOCK];
        size_t length = count - start < BLOCK ? count - start : BLOCK;
        lw_array_read(source, start, length, values);
        for (size_t i = 0; i < length; i++) {
            double unit = lw_noise_draw(values[i], trial);
            double magnitude = fabs(values[i]) * (1 + unit * size.relative);
            magnitude += magnitude > 0 ? unit * size.underflow : 0;
            values[i] = copysign(magnitude < 0 ? 0 : magnitude, values[i]) + unit * size.absolute;
        }
        lw_array_write(target, start, length, values);
    }
}

static lw_dtype precision_of(const lw_noise *noise, const lw_layer *layer) {
    lw_dtype precision = noise->precision;
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL) {
            precision = lw_coarser(precision, layer->outputs[i]->array.dtype);
        }
    }
    for (size_t i = 0;
         layer->descriptor.kind != LW_KIND_CAST && i < lw_layer_data_input_count(layer); i++) {
        if (layer->inputs[i] != NULL) {
            precision = lw_coarser(precision, layer->inputs[i]->array.dtype);
        }
    }
    return precision;
}

static disturbance rounding_in(lw_dtype precision) {
    return (disturbance){lw_limits_of(precision)->noise, lw_limits_of(precision)->absolute, 0};
}

static bool should_disturb(const lw_layer *layer, size_t position, const lw_array *operand,
                           lw_dtype precision) {
    const lw_tensor *tensor = layer->inputs[position];
    lw_behaviour behaviour = lw_behaviour_of(layer);
    if (!behaviour.rounds) {
        /* Even an exact layer sees inputs and weights only after they were brought to its type. */
        return behaviour.steps && tensor->producer == NULL && precision != tensor->array.dtype &&
               precision == lw_coarser(precision, tensor->array.dtype);
    }
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&layer->descriptor);
    if (arithmetic != NULL && arithmetic->operation == LW_ARITHMETIC_POWER && position == 1) {
        return false;
    }
    /* A constant such as 1 or 0.5 is never rounded, and disturbing it would shift all results
     * alike. */
    bool is_plain_number =
        tensor->role == LW_TENSOR_CONSTANT && lw_array_count(operand) == 1 &&
        lw_dtype_round(precision, lw_array_get(operand, 0)) == lw_array_get(operand, 0);
    return behaviour.steps || !is_plain_number;
}

/* The first trials round as runtimes do. The others are off by as much, for a runtime whose rows or
 * ties differ from those. */
static void disturb_hybrid_input(const lw_layer *layer, const lw_array *input, lw_array *disturbed,
                                 unsigned trial) {
    lw_round_hybrid_input(layer, input, (lw_hybrid_scheme)((trial - 1) % LW_HYBRID_SCHEME_COUNT),
                          disturbed);
    if (trial <= LW_HYBRID_SCHEME_COUNT) {
        return;
    }
    for (size_t i = 0; i < lw_array_count(input); i++) {
        double value = lw_array_get(input, i);
        double error = lw_array_get(disturbed, i) - value;
        lw_array_set(disturbed, i, value + (lw_noise_draw(value, trial) < 0 ? -error : error));
    }
}

bool lw_noise_is_narrow(const lw_noise *noise) {
    return lw_coarser(noise->precision, LW_FLOAT32) != LW_FLOAT32;
}

/* Replaces an operand by a copy in float64, and gives its elements; NULL if there is no memory. */
static double *widen(const lw_array **operand, lw_arena *scratch) {
    size_t count = lw_array_count(*operand);
    lw_array *copy = lw_arena_copy(scratch, *operand, 1, sizeof *copy);
    double *values = lw_arena_alloc(scratch, count, sizeof *values);
    if (copy == NULL || values == NULL) {
        return NULL;
    }
    lw_array_read(*operand, 0, count, values);
    *copy = (lw_array){LW_FLOAT64, copy->shape, values};
    *operand = copy;
    return values;
}

/* Runtimes list the equally scored classes of a box in no stated order. Each box keeps its best
 * score, and so its place among the others. */
static lw_status shuffle_equal_classes(const lw_layer *layer, const lw_array **operands,
                                       unsigned trial, lw_arena *scratch, lw_error *error) {
    const lw_detection_postprocess_descriptor *rules =
        lw_as_detection_postprocess(&layer->descriptor);
    if (rules == NULL || rules->per_class || rules->classes_per_box < 2 ||
        operands[1]->shape.rank != 3 || operands[1]->shape.dims[2] < rules->classes) {
        return LW_OK;
    }
    double *scores = widen(&operands[1], scratch);
    if (scores == NULL) {
        return LW_NO_MEMORY(error);
    }
    size_t columns = (size_t)operands[1]->shape.dims[2];
    for (size_t end = columns; end <= lw_array_count(operands[1]); end += columns) {
        size_t best = end - 1;
        double highest = -INFINITY;
        for (size_t i = end - (size_t)rules->classes; i < end; i++) {
            highest = fmax(highest, scores[i]);
            scores[i] -=
                fmax(fabs(scores[i]), 0x1p-8) * 0x1p-18 * (1.5 + lw_noise_draw((double)i, trial));
        }
        for (size_t i = end - (size_t)rules->classes; i < end; i++) {
            best = scores[i] > scores[best] ? i : best;
        }
        scores[best] = highest;
    }
    return LW_OK;
}

/* The result holds fractions of codes, which the layer dequantises like whole ones. */
static lw_status disturb_codes(const lw_noise *noise, const lw_tensor *tensor,
                               const lw_array **operand, lw_arena *scratch, lw_error *error) {
    double *codes = widen(operand, scratch);
    if (codes == NULL) {
        return LW_NO_MEMORY(error);
    }
    double zero = (double)tensor->quantisation.zero_points.values[0];
    double relative = lw_limits_of(noise->precision)->noise;
    for (size_t i = 0, count = lw_array_count(*operand); i < count; i++) {
        codes[i] += (codes[i] - zero) * relative * lw_noise_draw(codes[i] - zero, noise->trial);
    }
    return LW_OK;
}

static bool holds_counts(const lw_array *array, lw_dtype precision) {
    double highest = fmin(1 / lw_dtype_describe(precision)->epsilon, UINT16_MAX);
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        double value = lw_array_get(array, i);
        if (value != trunc(value) || fabs(value) > highest) {
            return false;
        }
    }
    return true;
}

/* Floats add and multiply small whole numbers exactly, and models work out sizes that way. */
static bool is_counting(const lw_layer *layer, const lw_array *const *operands,
                        lw_dtype precision) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&layer->descriptor);
    const lw_reduce_descriptor *reduce = lw_as_reduce(&layer->descriptor);
    lw_kind kind = layer->descriptor.kind;
    bool counts = kind == LW_KIND_CUMULATIVE || kind == LW_KIND_RANGE ||
                  (reduce != NULL && reduce->operation == LW_REDUCE_SUM) ||
                  (arithmetic != NULL && (arithmetic->operation == LW_ARITHMETIC_ADD ||
                                          arithmetic->operation == LW_ARITHMETIC_SUBTRACT ||
                                          arithmetic->operation == LW_ARITHMETIC_MULTIPLY));
    for (size_t i = 0; counts && i < lw_layer_data_input_count(layer); i++) {
        counts = operands[i] == NULL ||
                 (!lw_is_quantised(layer->inputs[i]) && holds_counts(operands[i], precision));
    }
    return counts;
}

/* A runtime may compute on the codes behind such an operand, and take off their zero point later.
 * Its error is then in proportion to the whole range, also where the element is 0. */
static double error_of_codes(const lw_tensor *tensor, const lw_array *operand) {
    lw_kind source = tensor->producer != NULL ? tensor->producer->descriptor.kind : LW_KIND_OPAQUE;
    if (source != LW_KIND_FAKE_QUANTISE && source != LW_KIND_DEQUANTISE) {
        return 0;
    }
    /* Where the bounds of the result are not stated, the operand's own peak stands for them. */
    const lw_array *ranges[3] = {operand};
    for (size_t i = 1; source == LW_KIND_FAKE_QUANTISE && i < LW_COUNT(ranges); i++) {
        ranges[i] = lw_tensor_constant(tensor->producer->inputs[2 + i]);
    }
    double peak = 0;
    for (size_t i = 0; i < LW_COUNT(ranges); i++) {
        lw_statistics range =
            ranges[i] != NULL ? lw_array_statistics(ranges[i]) : (lw_statistics){0};
        peak = fmax(peak, fmax(fabs(range.min), fabs(range.max)));
    }
    return isfinite(peak) ? 4 * FLT_EPSILON * peak : 0;
}

static lw_status before_kernel(void *context, const lw_layer *layer, const lw_array **operands,
                               lw_arena *scratch, lw_error *error) {
    const lw_noise *noise = context;
    lw_dtype precision = lw_coarser(precision_of(noise, layer), LW_FLOAT64);
    if (noise->trial == 0 || is_counting(layer, operands, precision)) {
        return LW_OK;
    }
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        if (lw_noise_is_narrow(noise) && lw_is_quantised(layer->inputs[i]) &&
            lw_layer_takes_reals(layer)) {
            LW_TRY(disturb_codes(noise, layer->inputs[i], &operands[i], scratch, error));
            continue;
        }
        if (operands[i] == NULL || !lw_is_precision(operands[i]->dtype) ||
            !should_disturb(layer, i, operands[i], precision)) {
            continue;
        }
        lw_array *copy = lw_arena_copy(scratch, operands[i], 1, sizeof *copy);
        void *data = lw_arena_alloc(scratch, lw_array_bytes(operands[i]), 1);
        if (copy == NULL || data == NULL) {
            return LW_NO_MEMORY(error);
        }
        copy->data = data;
        disturbance size = rounding_in(precision);
        size.absolute = error_of_codes(layer->inputs[i], operands[i]) + lw_unit_of_bias(layer, i);
        disturb(operands[i], copy, size, noise->trial);
        if (i == 0 && lw_layer_is_hybrid(layer)) {
            disturb_hybrid_input(layer, operands[i], copy, noise->trial);
        }
        operands[i] = copy;
    }
    return shuffle_equal_classes(layer, operands, noise->trial, scratch, error);
}

static void round_to(lw_array *array, lw_dtype dtype) {
    size_t count = lw_array_count(array);
    for (size_t i = 0; i < count; i++) {
        lw_array_set(array, i, lw_dtype_round(dtype, lw_array_get(array, i)));
    }
}

/* What the user allows a layer is taken in full and in one direction, as a fault would take it. */
static void use_tolerance(lw_array *array, const lw_tolerance *tolerance, unsigned trial) {
    double sign = trial % 2 == 1 ? 1 : -1;
    size_t count = lw_array_count(array);
    for (size_t i = 0; i < count; i++) {
        double value = lw_array_get(array, i);
        lw_array_set(array, i, value + sign * (tolerance->relative * value + tolerance->absolute));
    }
}

/* These are the input times a gate, or the input plus a term, so their error grows with it. */
static bool errs_with_input(const lw_layer *layer) {
    const lw_activation_descriptor *activation = lw_as_activation(&layer->descriptor);
    lw_activation function = activation != NULL ? activation->function : LW_ACTIVATION_NONE;
    return function == LW_ACTIVATION_GELU || function == LW_ACTIVATION_GELU_TANH ||
           function == LW_ACTIVATION_SWISH || function == LW_ACTIVATION_MISH ||
           function == LW_ACTIVATION_SOFTPLUS;
}

static void disturb_by_input(const lw_array *input, lw_array *output, double absolute,
                             unsigned trial) {
    const double saturated = 8;
    for (size_t i = 0, count = lw_array_count(output); i < count; i++) {
        double operand = lw_array_get(input, i);
        double further = fmin(fmax(fabs(operand), 1), saturated) - 1;
        lw_array_set(output, i,
                     lw_array_get(output, i) + lw_noise_draw(operand, trial) * absolute * further);
    }
}

static void finish_output(const lw_noise *noise, const lw_call *call, const lw_tensor *tensor,
                          lw_array *output) {
    const lw_layer *layer = call->layer;
    lw_behaviour behaviour = lw_behaviour_of(layer);
    /* The interpreter keeps every float wide, but a cast to a narrow one is part of the model. */
    bool narrows = layer->descriptor.kind == LW_KIND_CAST && lw_is_precision(tensor->array.dtype) &&
                   tensor->array.dtype != output->dtype;
    if (narrows) {
        round_to(output, tensor->array.dtype);
    }
    if (noise->trial == 0) {
        return;
    }
    lw_dtype precision = lw_coarser(precision_of(noise, layer), LW_FLOAT64);
    bool is_exact = is_counting(layer, call->inputs, precision) && holds_counts(output, precision);
    /* A row of detections also holds whole numbers, which no rounding moves. */
    if ((behaviour.rounds || narrows) && !is_exact &&
        layer->descriptor.kind != LW_KIND_DETECTION_OUTPUT) {
        disturbance size = rounding_in(precision_of(noise, layer));
        size.relative += behaviour.sums ? lw_summation_error(layer, call->inputs[0], output) : 0;
        size.absolute =
            behaviour.is_approximated ? 4 * lw_dtype_describe(output->dtype)->epsilon : 0;
        size.absolute += lw_chirp_error(call, output);
        disturb(output, output, size, noise->trial);
        lw_disturb_as_running_sum(call, output, noise->trial);
        if (errs_with_input(layer)) {
            disturb_by_input(call->inputs[0], output, size.absolute, noise->trial);
        }
        if (noise->uses_winograd) {
            lw_disturb_as_winograd(call, output, noise->trial);
        }
    }
    const lw_tolerance *tolerance = lw_find_tolerance(noise->options, layer->name, tensor->key);
    if (tolerance != NULL) {
        use_tolerance(output, tolerance, noise->trial);
    }
}

static void after_kernel(void *context, const lw_call *call) {
    lw_noise *noise = context;
    lw_behaviour behaviour = lw_behaviour_of(call->layer);
    /* One that also rounds is taken to decide otherwise in each trial. */
    noise->decisions += behaviour.steps && behaviour.rounds ? noise->trial : 0;
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_tensor *tensor = call->layer->outputs[i];
        lw_array *output = &call->outputs[i];
        if (tensor != NULL && output->data != NULL && lw_is_precision(output->dtype)) {
            finish_output(noise, call, tensor, output);
        }
        if (behaviour.steps && !behaviour.rounds && output->data != NULL) {
            noise->decisions =
                XXH3_64bits_withSeed(output->data, lw_array_bytes(output), noise->decisions);
        }
    }
}

/* The first two trials use all of the slack, so that they tip every tie within its reach. Any
 * after the sixteenth use a part, as real kernels mostly do: a recurrence that keeps using all of
 * it strays from their path. */
static void before_rounding(void *context, const lw_tensor *tensor, double *steps, size_t count) {
    const lw_noise *noise = context;
    if (noise->trial == 0) {
        return;
    }
    if (tensor == NULL) {
        /* A runtime may take the range over other elements, which puts the levels elsewhere. */
        for (size_t i = 0; i < count; i++) {
            steps[i] += lw_noise_draw(steps[i], noise->trial);
        }
        return;
    }
    lw_slack slack = lw_slack_of(tensor);
    slack.relative += lw_noise_is_narrow(noise) ? lw_limits_of(noise->precision)->own : 0;
    bool floors = noise->floors_means && lw_takes_means(&tensor->producer->descriptor);
    double share = noise->trial <= 16 ? 1 : 1.0 / (1 << (noise->trial - 1) / 2 % 4);
    for (size_t i = 0; i < count; i++) {
        double side =
            noise->trial <= 2 ? 1.5 - noise->trial : lw_noise_draw(steps[i], noise->trial);
        steps[i] += share * copysign(slack.absolute + slack.relative * fabs(steps[i]), side);
        steps[i] -= floors ? 0.5 : 0;
    }
}

lw_interference lw_noise_interference(lw_noise *noise) {
    return (lw_interference){before_kernel, after_kernel, before_rounding, noise};
}
