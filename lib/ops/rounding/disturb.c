/* Which of a layer's operands and results a trial disturbs, and by how much. */
#include "base/simd.h"
#include "ops/real.h"
#include "ops/rounding/behaviour.h"
#include "ops/rounding/fixed_point.h"
#include "ops/rounding/trial.h"
#include "ops/support/view.h"

#include <float.h>

/* The absolute accuracy of an approximated function, in units of the type's epsilon. */
static const double approximation_units = 4;

LW_VECTORISED
static void disturb_block(double *restrict values, size_t count, lw_disturbance size,
                          unsigned number) {
    /* The first trials flush everything that can be, and the others about half of it. */
    double flushed_from = number <= 2 ? -INFINITY : 0;
    for (size_t i = 0; i < count; i++) {
        double unit = lw_trial_draw(number, values[i]);
        double magnitude = fabs(values[i]);
        double least = unit > flushed_from ? size.flush : 0;
        double underflow = magnitude > 0 ? size.underflow : 0;
        magnitude = magnitude * (1 + unit * size.relative) + unit * underflow;
        values[i] = copysign(magnitude < least ? 0 : magnitude, values[i]) + unit * size.absolute;
    }
}

static void disturb(const lw_trial *trial, const lw_array *source, lw_array *target,
                    lw_disturbance size) {
    size_t count = lw_array_count(source);
    for (size_t start = 0; start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(source, start, length, values);
        disturb_block(values, length, size, trial->number);
        lw_array_write(target, start, length, values);
    }
}

/* Whether the first `count` elements are whole numbers that the precision holds exactly. */
static bool holds_counts(const lw_array *array, size_t count, lw_dtype precision) {
    double highest = fmin(1 / lw_dtype_describe(precision)->epsilon, UINT16_MAX);
    for (size_t i = 0; i < lw_smaller(count, lw_array_count(array)); i++) {
        double value = lw_array_get(array, i);
        if (value != trunc(value) || fabs(value) > highest) {
            return false;
        }
    }
    return true;
}

static bool all_hold_counts(const lw_layer *layer, const lw_array *const *operands, size_t count,
                            lw_dtype precision) {
    bool counts = true;
    for (size_t i = 0; counts && i < lw_layer_data_input_count(layer); i++) {
        counts = operands[i] == NULL || (!lw_is_quantised(layer->inputs[i]) &&
                                         holds_counts(operands[i], count, precision));
    }
    return counts;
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
    /* A glance at each operand comes first, as one of them may be millions of codes. */
    return counts && all_hold_counts(layer, operands, 1, precision) &&
           all_hold_counts(layer, operands, SIZE_MAX, precision);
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

/* An array of the operand's shape in `scratch`, without values; NULL if there is no memory. */
static lw_array *allocate_like(const lw_array *operand, lw_dtype dtype, lw_arena *scratch) {
    lw_array *copy =
        lw_arena_copy(scratch, &(lw_array){dtype, operand->shape, NULL}, 1, sizeof *copy);
    if (copy != NULL) {
        copy->data = lw_arena_reserve(scratch, lw_array_bytes(copy));
    }
    return copy != NULL && copy->data != NULL ? copy : NULL;
}

/* Runtimes list the equally scored classes of a box in no stated order. Each box keeps its best
 * score, and so its place among the others. */
static lw_status shuffle_equal_classes(const lw_trial *trial, const lw_layer *layer,
                                       const lw_array **operands, lw_arena *scratch,
                                       lw_error *error) {
    const lw_detection_postprocess_descriptor *rules =
        lw_as_detection_postprocess(&layer->descriptor);
    if (rules == NULL || rules->per_class || rules->classes_per_box < 2 ||
        operands[1]->shape.rank != 3 || operands[1]->shape.dims[2] < rules->classes) {
        return LW_OK;
    }
    lw_array *copy = allocate_like(operands[1], LW_FLOAT64, scratch);
    if (copy == NULL) {
        return LW_NO_MEMORY(error);
    }
    double *scores = copy->data;
    lw_array_read(operands[1], 0, lw_array_count(copy), scores);
    operands[1] = copy;
    size_t columns = (size_t)copy->shape.dims[2];
    for (size_t end = columns; end <= lw_array_count(copy); end += columns) {
        size_t best = end - 1;
        double highest = -INFINITY;
        for (size_t i = end - (size_t)rules->classes; i < end; i++) {
            /* GCC 12 for aarch64 crashes on fmax() here. */
            highest = scores[i] > highest ? scores[i] : highest;
            double nudge = fmax(fabs(scores[i]), 0x1p-8) * 0x1p-18;
            scores[i] -= nudge * (1.5 + lw_trial_draw(trial->number, (double)i));
        }
        for (size_t i = end - (size_t)rules->classes; i < end; i++) {
            best = scores[i] > scores[best] ? i : best;
        }
        scores[best] = highest;
    }
    return LW_OK;
}

/* The result holds fractions of codes, which the layer dequantises like whole ones. */
static lw_status disturb_codes(const lw_trial *trial, const lw_layer *layer, size_t position,
                               const lw_array **operand, double relative, lw_arena *scratch,
                               lw_error *error) {
    relative = lw_trial_is_narrow(trial) ? relative : 0;
    double skipped = lw_skipped_step(trial, layer, position) > 0 ? 0.5 : 0;
    if (relative == 0 && skipped == 0) {
        return LW_OK;
    }
    lw_array *copy = allocate_like(*operand, LW_FLOAT64, scratch);
    if (copy == NULL) {
        return LW_NO_MEMORY(error);
    }
    double *codes = copy->data;
    lw_array_read(*operand, 0, lw_array_count(copy), codes);
    *operand = copy;
    double zero = (double)layer->inputs[position]->quantisation.zero_points.values[0];
    for (size_t i = 0, count = lw_array_count(copy); i < count; i++) {
        double unit = lw_trial_draw(trial->number, codes[i] - zero);
        codes[i] += (codes[i] - zero) * relative * unit + copysign(skipped, unit);
    }
    return LW_OK;
}

/* What was not rounded may lie anywhere within half a step. A trial and its mirror take the ends.
 */
static void undo_rounding(const lw_trial *trial, lw_array *operand, double step) {
    for (size_t start = 0, count = lw_array_count(operand); start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(operand, start, length, values);
        for (size_t i = 0; i < length; i++) {
            values[i] +=
                copysign(step / 2, lw_trial_draw(trial->number, (double)(start + i) + step));
        }
        lw_array_write(operand, start, length, values);
    }
}

static lw_status disturb_reals(const lw_trial *trial, const lw_layer *layer, size_t position,
                               const lw_array **operand, lw_disturbance size, lw_arena *scratch,
                               lw_error *error) {
    lw_array *copy = allocate_like(*operand, (*operand)->dtype, scratch);
    if (copy == NULL) {
        return LW_NO_MEMORY(error);
    }
    size.absolute += lw_error_of_codes(layer->inputs[position], *operand);
    disturb(trial, *operand, copy, size);
    if (position == 0 && lw_layer_is_hybrid(layer)) {
        lw_round_hybrid_input(trial, layer, *operand, copy);
    }
    double step = lw_skipped_step(trial, layer, position);
    if (step > 0) {
        undo_rounding(trial, copy, step);
    }
    *operand = copy;
    return LW_OK;
}

lw_status lw_disturb_operands(const lw_trial *trial, const lw_layer *layer,
                              const lw_array **operands, lw_dtype precision, lw_disturbance size,
                              lw_arena *scratch, lw_error *error) {
    if (is_counting(layer, operands, precision)) {
        return LW_OK;
    }
    double unit_of_bias = lw_unit_of_bias(layer, operands);
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        size.absolute = i == 2 ? unit_of_bias : 0;
        if (lw_is_quantised(layer->inputs[i]) && lw_layer_takes_reals(layer)) {
            LW_TRY(disturb_codes(trial, layer, i, &operands[i], size.relative, scratch, error));
        } else if (operands[i] != NULL && lw_is_precision(operands[i]->dtype) &&
                   (size.absolute > 0 || should_disturb(layer, i, operands[i], precision))) {
            LW_TRY(disturb_reals(trial, layer, i, &operands[i], size, scratch, error));
        }
    }
    return shuffle_equal_classes(trial, layer, operands, scratch, error);
}

void lw_disturb_result(const lw_trial *trial, const lw_call *call, lw_array *result,
                       lw_dtype precision, lw_disturbance size) {
    const lw_layer *layer = call->layer;
    /* A row of detections also holds whole numbers, which no rounding moves. */
    if (layer->descriptor.kind == LW_KIND_DETECTION_OUTPUT ||
        (is_counting(layer, call->inputs, precision) &&
         holds_counts(result, SIZE_MAX, precision))) {
        return;
    }
    if (lw_behaviour_of(layer).is_approximated) {
        size.absolute = approximation_units * lw_dtype_describe(result->dtype)->epsilon;
    }
    disturb(trial, result, result, size);
    lw_disturb_by_algorithm(trial, call, result);
}

void lw_disturb_inner_step(const lw_trial *trial, const lw_descriptor *step, lw_array *reals) {
    if (trial != NULL && lw_is_approximated(step)) {
        disturb(trial, reals, reals,
                (lw_disturbance){.absolute = approximation_units * FLT_EPSILON});
    }
}
