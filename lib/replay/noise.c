/* The size of a trial's disturbance, layer by layer. */
#include "replay/noise.h"

#include "replay/limits.h"
#include "replay/steps.h"

#include <math.h>
#include <xxhash.h>

lw_dtype lw_noise_storage(const lw_noise *noise, const lw_tensor *tensor) {
    /* A runtime may or may not carry out a cast, whatever it computes in. */
    bool is_cast = tensor->producer != NULL && tensor->producer->descriptor.kind == LW_KIND_CAST;
    lw_dtype own = noise->ignores_model_types && !is_cast ? LW_DTYPE_UNKNOWN : tensor->array.dtype;
    return lw_coarser(noise->trial.numerics.storage, own);
}

double lw_noise_flush(const lw_noise *noise, lw_dtype storage) {
    return noise->trial.numerics.flush_to_zero && lw_is_precision(storage)
               ? lw_least_normal(storage)
               : 0;
}

static lw_dtype storage_of(const lw_noise *noise, const lw_layer *layer) {
    lw_dtype storage = lw_coarser(noise->trial.numerics.storage, LW_FLOAT64);
    size_t inputs = layer->descriptor.kind != LW_KIND_CAST ? lw_layer_data_input_count(layer) : 0;
    for (size_t i = 0; i < inputs + layer->output_count; i++) {
        const lw_tensor *tensor = i < inputs ? layer->inputs[i] : layer->outputs[i - inputs];
        storage = tensor != NULL ? lw_coarser(storage, lw_noise_storage(noise, tensor)) : storage;
    }
    return storage;
}

/* The layer's factors and sums may be coarser than its tensors, but keep their range. */
static lw_disturbance rounding_of(const lw_noise *noise, const lw_layer *layer, lw_dtype storage) {
    lw_numerics numerics = noise->trial.numerics;
    numerics.storage =
        lw_has_single_constants(&layer->descriptor) ? lw_coarser(storage, LW_FLOAT32) : storage;
    numerics.tf32 &= lw_multiplies(layer->descriptor.kind);
    numerics.accumulation = lw_behaviour_of(layer).sums ? numerics.accumulation : LW_DTYPE_UNKNOWN;
    return (lw_disturbance){
        .relative = lw_limits_of(lw_coarsest_of(numerics))->noise,
        .underflow = lw_limits_of(storage)->absolute,
        .flush = lw_noise_flush(noise, storage),
    };
}

/* Whether it is a constant, perhaps reshaped, transposed or cast on its way. */
static bool is_constant_data(const lw_tensor *tensor) {
    while (tensor != NULL && tensor->producer != NULL &&
           lw_layer_data_input_count(tensor->producer) == 1) {
        tensor = tensor->producer->inputs[0];
    }
    return tensor != NULL && tensor->role == LW_TENSOR_CONSTANT;
}

/* The steps of the layer's weights, or 0 if a device keeps that operand as it is. Biases have 32
 * bits, a norm is folded into the layer before it, and one number fits any grid. */
static double levels_of_operand(const lw_layer *layer, size_t position, const lw_array *operand) {
    const lw_tensor *tensor = layer->inputs[position];
    lw_kind kind = layer->descriptor.kind;
    if (tensor->role == LW_TENSOR_INPUT) {
        return lw_levels_of_tensors;
    }
    bool is_weight = lw_multiplies(kind) ? operand->shape.rank > 1 : kind == LW_KIND_ARITHMETIC;
    return is_weight && lw_array_count(operand) > 1 && is_constant_data(tensor)
               ? lw_levels_of_weights
               : 0;
}

/* What the run recorded of other layers' results is on its grid already. */
static lw_status quantise_operands(const lw_noise *noise, const lw_layer *layer,
                                   const lw_array **operands, lw_arena *scratch, lw_error *error) {
    for (size_t i = 0; i < lw_layer_data_input_count(layer); i++) {
        bool is_float = operands[i] != NULL && lw_is_precision(operands[i]->dtype);
        double levels = is_float ? levels_of_operand(layer, i, operands[i]) : 0;
        if (levels > 0) {
            lw_array *copy = NULL;
            LW_TRY(lw_copy_operand(&operands[i], scratch, &copy, error));
            lw_disturb_by_steps(&noise->trial, copy, levels);
        }
    }
    return LW_OK;
}

static lw_status before_kernel(void *context, const lw_layer *layer, const lw_array **operands,
                               lw_arena *scratch, lw_error *error) {
    const lw_noise *noise = context;
    if (noise->trial.number == 0) {
        return LW_OK;
    }
    if (noise->trial.numerics.int8) {
        LW_TRY(quantise_operands(noise, layer, operands, scratch, error));
    }
    lw_dtype storage = storage_of(noise, layer);
    return lw_disturb_operands(&noise->trial, layer, operands, storage,
                               rounding_of(noise, layer, storage), scratch, error);
}

static void cast_to(const lw_noise *noise, lw_array *array, lw_dtype dtype) {
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        double rounded = lw_dtype_round(dtype, lw_array_get(array, i));
        if (!isinf(rounded) || !noise->casts_keep_range) {
            lw_array_set(array, i, rounded);
        }
    }
}

/* What the user allows a layer is taken in full and in one direction, as a fault would take it. */
static void use_tolerance(lw_array *array, const lw_tolerance *tolerance, unsigned trial) {
    double sign = trial % 2 == 1 ? 1 : -1;
    for (size_t i = 0, count = lw_array_count(array); i < count; i++) {
        double value = lw_array_get(array, i);
        lw_array_set(array, i, value + sign * (tolerance->relative * value + tolerance->absolute));
    }
}

static void finish_output(const lw_noise *noise, const lw_call *call, const lw_tensor *tensor,
                          lw_array *output) {
    const lw_layer *layer = call->layer;
    /* The interpreter keeps every float wide, but a cast to a narrow one is part of the model. */
    bool narrows = layer->descriptor.kind == LW_KIND_CAST && lw_is_precision(tensor->array.dtype) &&
                   tensor->array.dtype != output->dtype;
    if (narrows) {
        cast_to(noise, output, tensor->array.dtype);
    }
    if (noise->trial.number == 0) {
        return;
    }
    if (narrows || lw_behaviour_of(layer).rounds) {
        lw_dtype storage = storage_of(noise, layer);
        lw_disturb_result(&noise->trial, call, output, storage, rounding_of(noise, layer, storage));
    }
    /* The step of the tensor that is judged is known, and is allowed for there. */
    if (noise->trial.numerics.int8 && tensor != noise->trial.target &&
        lw_behaviour_of(layer).rounds) {
        lw_disturb_by_steps(&noise->trial, output, lw_levels_of_tensors);
    }
    const lw_tolerance *tolerance =
        noise->options != NULL ? lw_find_tolerance(noise->options, tensor) : NULL;
    if (tolerance != NULL) {
        use_tolerance(output, tolerance, noise->trial.number);
    }
}

static void after_kernel(void *context, const lw_call *call) {
    lw_noise *noise = context;
    lw_behaviour behaviour = lw_behaviour_of(call->layer);
    /* One that also rounds is taken to decide otherwise in each trial. */
    noise->decisions += behaviour.steps && behaviour.rounds ? noise->trial.number : 0;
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

lw_interference lw_noise_interference(lw_noise *noise) {
    return (lw_interference){before_kernel, after_kernel, noise};
}
