/* Values for which ONNX does not say what a layer gives. The reference gives something for them,
 * and a backend that gives something else is not wrong. */
#include "jobs/exercise/specimen.h"
#include "ops/op.h"

#include <layerwalk/trace.h>

#include <math.h>

static const lw_array *operand(const lw_specimen *specimen, const lw_layer *layer, size_t index) {
    const lw_tensor *tensor = lw_layer_input(layer, index);
    return tensor != NULL ? &specimen->values[tensor->id] : NULL;
}

static bool lies_within(const lw_array *array, double lowest, double highest) {
    lw_statistics statistics = lw_array_statistics(array);
    return statistics.nan_count == 0 && statistics.infinity_count == 0 &&
           !(statistics.min < lowest) && !(statistics.max > highest);
}

static bool fits(const lw_array *array, lw_dtype dtype) {
    return lies_within(array, lw_dtype_describe(dtype)->lowest, lw_dtype_describe(dtype)->highest);
}

/* Such a layer computes in floats, which past 53 bits can no longer tell what is whole. */
static bool may_give_fractions(const lw_descriptor *descriptor) {
    const lw_reduce_descriptor *reduce = lw_as_reduce(descriptor);
    return (reduce != NULL && reduce->operation == LW_REDUCE_MEAN) ||
           descriptor->kind == LW_KIND_DENSE || descriptor->kind == LW_KIND_RESIZE;
}

static bool is_whole(const lw_array *array, const lw_descriptor *descriptor) {
    bool whole = !may_give_fractions(descriptor) || lies_within(array, -0x1p52, 0x1p52);
    for (size_t i = 0; i < lw_array_count(array); i++) {
        whole &= lw_array_get(array, i) == trunc(lw_array_get(array, i));
    }
    return whole;
}

/* The layer's first result on other operands, which the caller frees. Without data if it fails. */
static lw_array compute(lw_specimen *specimen, const lw_layer *layer, const lw_array *operands) {
    const lw_array *pointers[LW_CALL_SLOTS] = {0};
    for (size_t i = 0; i < layer->input_count; i++) {
        pointers[i] = layer->inputs[i] != NULL ? &operands[i] : NULL;
    }
    lw_engine engine = {.threads = 1};
    lw_call call;
    lw_error unread;
    if (lw_call_execute(&call, layer, pointers, &engine, &specimen->arena, &unread) != LW_OK) {
        return (lw_array){0};
    }
    for (size_t i = 1; i < call.output_count; i++) {
        lw_array_free(&call.outputs[i]);
    }
    return call.outputs[0];
}

/* Without data if memory has run out. */
static lw_array as_reals(lw_specimen *specimen, const lw_array *array) {
    lw_array reals = {LW_FLOAT64, array->shape, NULL};
    reals.data = lw_arena_alloc(&specimen->arena, lw_array_count(array), sizeof(double));
    if (reals.data != NULL) {
        lw_array_copy(&reals, 0, array, 0, lw_array_count(array));
    }
    return reals;
}

/* Integers must give what real numbers would: no overflow, no division by zero, and no fraction but
 * that of a quotient. An operation on bits has no such twin. */
static bool is_exact(lw_specimen *specimen, const lw_layer *layer, lw_dtype dtype) {
    lw_array operands[LW_CALL_SLOTS] = {0};
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_array *given = operand(specimen, layer, i);
        bool is_index =
            i == 1 && lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_MOVEMENT;
        if (given != NULL) {
            operands[i] = given->dtype == dtype && !is_index ? as_reals(specimen, given) : *given;
        }
        if (given != NULL && operands[i].data == NULL) {
            return false;
        }
    }
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&layer->descriptor);
    bool divides = arithmetic != NULL && arithmetic->operation == LW_ARITHMETIC_DIVIDE;
    lw_array result = compute(specimen, layer, operands);
    bool exact = result.data == NULL ||
                 (fits(&result, dtype) && (divides || is_whole(&result, &layer->descriptor)));
    lw_array_free(&result);
    return exact;
}

static void fill(lw_array *array, double value) {
    for (size_t i = 0; i < lw_array_count(array); i++) {
        lw_array_set(array, i, value);
    }
}

/* Which of two updates of one place stays is open. Adding ones to zeros counts them. */
static bool writes_each_once(lw_specimen *specimen, const lw_layer *layer) {
    lw_array operands[] = {as_reals(specimen, operand(specimen, layer, 0)),
                           *operand(specimen, layer, 1),
                           as_reals(specimen, operand(specimen, layer, 2))};
    if (operands[0].data == NULL || operands[2].data == NULL) {
        return false;
    }
    fill(&operands[0], 0);
    fill(&operands[2], 1);
    lw_layer counting = *layer;
    lw_field_set(&counting.descriptor, lw_kind_find_field(layer->descriptor.kind, "combination"),
                 (lw_field_value){.integer = LW_COMBINE_ADD});
    lw_array counts = compute(specimen, &counting, operands);
    bool once = counts.data != NULL && lies_within(&counts, 0, 1);
    lw_array_free(&counts);
    return once;
}

/* A query that sees no key has a softmax of nothing. Values of 1 show the sum of its weights. */
static bool sees_keys(lw_specimen *specimen, const lw_layer *layer) {
    lw_array operands[LW_CALL_SLOTS] = {0};
    for (size_t i = 0; i < layer->input_count; i++) {
        const lw_array *given = operand(specimen, layer, i);
        operands[i] = given == NULL             ? (lw_array){0}
                      : given->dtype == LW_BOOL ? *given
                                                : as_reals(specimen, given);
        if (given != NULL && operands[i].data == NULL) {
            return false;
        }
    }
    fill(&operands[2], 1);
    lw_array sums = compute(specimen, layer, operands);
    bool sees = sums.data != NULL && lies_within(&sums, 0.5, INFINITY);
    lw_array_free(&sums);
    return sees;
}

/* Whether each region, as x1, y1, x2, y2, ends after it starts. */
static bool are_upright(const lw_array *regions) {
    bool upright = true;
    for (size_t i = 0; i < lw_array_count(regions); i++) {
        upright &= i % 4 < 2 || lw_array_get(regions, i) >= lw_array_get(regions, i - 2);
    }
    return upright;
}

static bool is_defined_for_kind(lw_specimen *specimen, const lw_layer *layer, lw_dtype result) {
    const lw_descriptor *descriptor = &layer->descriptor;
    const lw_array *input = operand(specimen, layer, 0);
    switch (descriptor->kind) {
    case LW_KIND_ARITHMETIC:
        return (descriptor->as.arithmetic.operation != LW_ARITHMETIC_SHIFT_LEFT &&
                descriptor->as.arithmetic.operation != LW_ARITHMETIC_SHIFT_RIGHT) ||
               lies_within(operand(specimen, layer, 1), 0, lw_dtype_describe(result)->bits - 1);
    case LW_KIND_ATTENTION:
        return sees_keys(specimen, layer);
    case LW_KIND_ROI_ALIGN:
        /* Its text takes the largest sample, and its evaluator the largest term of a sample. */
        return descriptor->as.roi_align.type != LW_POOL_MAX &&
               are_upright(operand(specimen, layer, 1));
    case LW_KIND_CAST:
        return result == LW_BOOL || !lw_dtype_is_float(input->dtype) || fits(input, result);
    case LW_KIND_SCATTER_ELEMENTS:
        return descriptor->as.scatter_elements.combination != LW_COMBINE_REPLACE ||
               writes_each_once(specimen, layer);
    case LW_KIND_SCATTER_ND:
        return descriptor->as.scatter_nd.combination != LW_COMBINE_REPLACE ||
               writes_each_once(specimen, layer);
    default:
        return true;
    }
}

bool lw_result_is_defined(lw_specimen *specimen, const lw_layer *layer) {
    if (layer->is_random || layer->input_count > LW_CALL_SLOTS) {
        return false;
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        if (layer->outputs[i] != NULL &&
            !lies_within(&specimen->values[layer->outputs[i]->id], -INFINITY, INFINITY)) {
            return false;
        }
    }
    const lw_array *input = layer->input_count > 0 ? operand(specimen, layer, 0) : NULL;
    if (input == NULL || layer->outputs[0] == NULL) {
        return true;
    }
    lw_dtype result = specimen->values[layer->outputs[0]->id].dtype;
    bool computes_integers = lw_dtype_is_integer(result) && result != LW_BOOL &&
                             input->dtype == result && layer->descriptor.kind != LW_KIND_CAST;
    return is_defined_for_kind(specimen, layer, result) &&
           (!computes_integers || is_exact(specimen, layer, result));
}
