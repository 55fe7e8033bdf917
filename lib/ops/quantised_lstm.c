/* An LSTM whose weights are codes, and which quantises what it multiplies them by as it goes. */
#include "ops/recurrent.h"
#include "ops/rounding/trial.h"
#include "ops/support/codes.h"
#include "ops/support/nested.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    WEIGHTS = 1,
    RECURRENCE = 2,
    PLAIN_INPUTS = 8, /* A scale and a zero point follow for each of the two. */
};

/* Gives [directions, rows, features], as the plain kind has them. */
static lw_status dequantise(lw_call *call, size_t place, bool with_data, lw_array *reals) {
    const lw_array *codes = call->inputs[place];
    const lw_array *const *steps = call->inputs + PLAIN_INPUTS + 2 * (place - WEIGHTS);
    LW_TRY(lw_require_codes(call, "a weight", codes));
    LW_TRY(lw_require_rank(call, "a weight", codes, 3, 3));
    lw_shape shape = lw_shape_or_open(&codes->shape, 3);
    *reals = (lw_array){LW_FLOAT32, LW_SHAPE(shape.dims[0], shape.dims[2], shape.dims[1]), NULL};
    if (with_data) {
        lw_array turned;
        LW_TRY(lw_arrange(call, codes, LW_FLOAT32, (int64_t[]){0, 2, 1}, &turned));
        LW_TRY(lw_working_copy(call, &turned, LW_FLOAT32, reals));
    }
    static const lw_arithmetic_operation operations[] = {LW_ARITHMETIC_MULTIPLY,
                                                         LW_ARITHMETIC_SUBTRACT};
    for (size_t i = LW_COUNT(operations); i-- > 0;) {
        lw_array each = *steps[i];
        bool by_row = each.shape.rank == 2;
        LW_TRY(lw_require_shape(call, i == 0 ? "a scale" : "a zero point", &each,
                                by_row ? LW_SHAPE(shape.dims[0], shape.dims[2])
                                       : LW_SHAPE(shape.dims[0])));
        each.shape = LW_SHAPE(shape.dims[0], by_row ? shape.dims[2] : 1, 1);
        LW_TRY(with_data ? lw_apply(call, reals, operations[i], &each) : LW_OK);
    }
    return LW_OK;
}

/* Makes the call of the plain kind, which shares the outputs. */
static lw_status open_plain(lw_call *call, bool with_data, lw_call *plain) {
    const lw_quantised_lstm_descriptor *fields = &call->descriptor.as.quantised_lstm;
    *plain = *call;
    plain->descriptor = lw_descriptor_default(LW_KIND_RECURRENT);
    plain->descriptor.as.recurrent = (lw_recurrent_descriptor){
        .cell = LW_CELL_LSTM,
        .hidden_size = fields->hidden_size,
        .direction = fields->direction,
        .activations = fields->activations,
        .activation_alphas = fields->activation_alphas,
        .activation_betas = fields->activation_betas,
        .clip = fields->clip,
        .couple_gates = fields->couple_gates,
    };
    lw_array *reals = NULL;
    LW_SCRATCH(call, reals, RECURRENCE + 1);
    LW_SCRATCH(call, plain->inputs, LW_CALL_SLOTS);
    plain->input_count = PLAIN_INPUTS;
    for (size_t i = 0; i < PLAIN_INPUTS; i++) {
        bool is_codes = i == WEIGHTS || i == RECURRENCE;
        LW_TRY(is_codes ? dequantise(call, i, with_data, &reals[i]) : LW_OK);
        plain->inputs[i] = is_codes ? &reals[i] : call->inputs[i];
    }
    return LW_OK;
}

static lw_status infer_quantised_lstm(lw_call *call) {
    lw_call plain;
    LW_TRY(open_plain(call, false, &plain));
    LW_TRY(lw_op_of(LW_KIND_RECURRENT)->infer(&plain));
    const lw_recurrent_descriptor *settled = &plain.descriptor.as.recurrent;
    lw_quantised_lstm_descriptor *fields = &call->descriptor.as.quantised_lstm;
    fields->hidden_size = settled->hidden_size;
    fields->activations = settled->activations;
    fields->activation_alphas = settled->activation_alphas;
    fields->activation_betas = settled->activation_betas;
    return LW_OK;
}

/* To 256 levels, of which one is 0, over the least range that holds all of the values. */
static void round_to_range(const lw_call *call, double *values, size_t count) {
    float lowest = 0;
    float highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = fminf(lowest, (float)values[i]);
        highest = fmaxf(highest, (float)values[i]);
    }
    float step = (highest - lowest) / UINT8_MAX;
    if (step == 0) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)values[i] / step;
    }
    /* A runtime may take the range over other elements, which puts the levels elsewhere. */
    const lw_trial *trial = call->engine->trial;
    for (size_t i = 0; trial != NULL && i < count; i++) {
        values[i] += lw_trial_draw(trial->number, values[i]);
    }
    double zero = nearbyintf(-lowest / step);
    for (size_t i = 0; i < count; i++) {
        values[i] = lw_min(lw_max(nearbyint(values[i]), -zero), UINT8_MAX - zero) * step;
    }
}

static lw_status run_quantised_lstm(lw_call *call) {
    lw_call plain;
    LW_TRY(open_plain(call, true, &plain));
    return lw_run_recurrent(&plain, round_to_range);
}

const lw_op lw_op_quantised_lstm = {infer_quantised_lstm, run_quantised_lstm, 0};
