/* Kinds that draw random numbers. */
#include "base/random.h"

#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <xxhash.h>

/* The draws follow from the engine's seed and occasion, and the layer's seed and name. */
static lw_random stream_of(const lw_call *call, double seed) {
    uint64_t mixed = XXH3_64bits_withSeed(&seed, sizeof seed, call->engine->seed);
    return lw_random_stream(mixed ^ call->engine->occasion, call->layer->name);
}

static lw_status infer_random(lw_call *call) {
    lw_random_descriptor *random = &call->descriptor.as.random;
    const lw_array *like = call->inputs[0];
    lw_array *output = &call->outputs[0];
    if (like != NULL) {
        random->dtype = random->dtype != LW_DTYPE_UNKNOWN ? random->dtype : like->dtype;
        output->shape = like->shape;
    } else if (LW_IS_KNOWN(call, shape)) {
        LW_TRY(lw_shape_from_list(call, "shape", random->shape, &output->shape));
    }
    output->dtype = random->dtype;
    return lw_require_float(call, "dtype", output);
}

static lw_status run_random(lw_call *call) {
    const lw_random_descriptor *random = &call->descriptor.as.random;
    lw_array *output = &call->outputs[0];
    lw_random stream = stream_of(call, random->seed);
    size_t count = lw_array_count(output);
    for (size_t i = 0; i < count; i++) {
        if (random->distribution == LW_DISTRIBUTION_NORMAL) {
            lw_array_set(output, i, random->mean + random->deviation * lw_random_normal(&stream));
            continue;
        }
        double value = random->low + (random->high - random->low) * lw_random_uniform(&stream);
        bool rounds_to_high = lw_dtype_round(output->dtype, value) == random->high;
        lw_array_set(output, i, rounds_to_high ? random->low : value);
    }
    return LW_OK;
}

const lw_op lw_op_random = {infer_random, run_random, LW_OP_RANDOM | LW_OP_FIELDS_TAKE_SYMBOLS};

static lw_status infer_bernoulli(lw_call *call) {
    lw_dtype *dtype = &call->descriptor.as.bernoulli.dtype;
    *dtype = *dtype != LW_DTYPE_UNKNOWN ? *dtype : call->inputs[0]->dtype;
    call->outputs[0] = (lw_array){*dtype, call->inputs[0]->shape, NULL};
    return lw_require_float(call, "input", call->inputs[0]);
}

static lw_status run_bernoulli(lw_call *call) {
    lw_random stream = stream_of(call, call->descriptor.as.bernoulli.seed);
    size_t count = lw_array_count(call->inputs[0]);
    for (size_t i = 0; i < count; i++) {
        bool happens = lw_random_uniform(&stream) < lw_array_get(call->inputs[0], i);
        lw_array_set(&call->outputs[0], i, happens);
    }
    return LW_OK;
}

const lw_op lw_op_bernoulli = {infer_bernoulli, run_bernoulli, LW_OP_RANDOM};

static lw_status infer_multinomial(lw_call *call) {
    const lw_multinomial_descriptor *draw = &call->descriptor.as.multinomial;
    LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    LW_TRY(lw_require_rank(call, "input", call->inputs[0], 2, 2));
    LW_TRY(lw_require_range(call, "samples", LW_INTS(draw->samples), 0));
    lw_shape shape = lw_shape_or_open(&call->inputs[0]->shape, 2);
    if (shape.dims[1] == 0) {
        return LW_REJECT(call, "there are no classes to draw from");
    }
    shape.dims[1] = LW_IS_KNOWN(call, samples) ? draw->samples : LW_DIM_UNKNOWN;
    call->outputs[0] = (lw_array){draw->dtype, shape, NULL};
    return LW_OK;
}

/* Turns logits into running totals of weights. One that is not finite has no weight. */
static void accumulate_weights(double *values, size_t count) {
    double largest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        largest = isfinite(values[i]) ? fmax(largest, values[i]) : largest;
    }
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += isfinite(values[i]) ? exp(values[i] - largest) : 0;
        values[i] = total;
    }
}

/* The last one if none is. */
static size_t first_above(const double *totals, size_t count, double point) {
    size_t low = 0;
    size_t high = count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (totals[middle] > point) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static lw_status run_multinomial(lw_call *call) {
    const lw_multinomial_descriptor *draw = &call->descriptor.as.multinomial;
    lw_around rows = lw_around_axes(&call->inputs[0]->shape, 1, 2);
    lw_random stream = stream_of(call, draw->seed);
    double *totals = NULL;
    LW_SCRATCH(call, totals, rows.size);
    for (size_t row = 0; row < rows.outer; row++) {
        lw_array_read(call->inputs[0], row * rows.size, rows.size, totals);
        accumulate_weights(totals, rows.size);
        for (size_t i = 0; i < (size_t)draw->samples; i++) {
            double point = lw_random_uniform(&stream) * totals[rows.size - 1];
            size_t chosen = first_above(totals, rows.size, point);
            lw_array_set_int(&call->outputs[0], row * (size_t)draw->samples + i, (int64_t)chosen);
        }
    }
    return LW_OK;
}

const lw_op lw_op_multinomial = {infer_multinomial, run_multinomial, LW_OP_RANDOM};

static lw_status infer_dropout(lw_call *call) {
    const lw_dropout_descriptor *dropout = &call->descriptor.as.dropout;
    if (dropout->training && !(dropout->ratio >= 0 && dropout->ratio < 1)) {
        return LW_REJECT(call, "ratio is %g, and must be from 0 to below 1", dropout->ratio);
    }
    lw_dtype mask = dropout->typed_mask ? call->inputs[0]->dtype : LW_BOOL;
    call->outputs[1] = (lw_array){mask, call->inputs[0]->shape, NULL};
    return lw_infer_same(call);
}

static lw_status run_dropout(lw_call *call) {
    const lw_dropout_descriptor *dropout = &call->descriptor.as.dropout;
    if (!dropout->training || dropout->ratio == 0) {
        if (call->output_count > 1) {
            lw_array_fill(&call->outputs[1], !dropout->blank_mask);
        }
        return lw_run_copy(call);
    }
    lw_random stream = stream_of(call, (double)dropout->seed);
    size_t count = lw_array_count(call->inputs[0]);
    for (size_t i = 0; i < count; i++) {
        bool kept = lw_random_uniform(&stream) >= dropout->ratio;
        double scaled = lw_array_get(call->inputs[0], i) / (1 - dropout->ratio);
        lw_array_set(&call->outputs[0], i, kept ? scaled : 0);
        if (call->output_count > 1) {
            lw_array_set(&call->outputs[1], i, kept);
        }
    }
    return LW_OK;
}

/* It is exact unless it draws; see lw_descriptor_draws(). */
const lw_op lw_op_dropout = {infer_dropout, run_dropout, LW_OP_EXACT};

bool lw_descriptor_draws(const lw_descriptor *descriptor) {
    const lw_dropout_descriptor *dropout = lw_as_dropout(descriptor);
    if (dropout == NULL) {
        return (lw_op_of(descriptor->kind)->traits & LW_OP_RANDOM) != 0;
    }
    const lw_field *training = lw_kind_find_field(LW_KIND_DROPOUT, "training");
    const lw_field *ratio = lw_kind_find_field(LW_KIND_DROPOUT, "ratio");
    return (dropout->training || lw_field_is_runtime(descriptor, training)) &&
           (dropout->ratio != 0 || lw_field_is_runtime(descriptor, ratio));
}
