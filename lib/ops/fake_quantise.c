/* Rounding real numbers to the levels that quantising would leave. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    INPUT,
    INPUT_LOW,
    INPUT_HIGH,
    OUTPUT_LOW,
    OUTPUT_HIGH,
    OPERANDS,
};

static lw_status infer_fake_quantise(lw_call *call) {
    int64_t levels = call->descriptor.as.fake_quantise.levels;
    if (levels < 2) {
        return LW_REJECT(call, "levels is %" PRId64 ", and must be at least 2", levels);
    }
    call->outputs[0].dtype = call->inputs[INPUT]->dtype;
    return lw_broadcast_inputs(call);
}

/* A range may be upside down, where a negative scale was folded into it. */
static double fraction_of_range(double x, double low, double high, double steps) {
    if (x <= fmin(low, high)) {
        return 0;
    }
    if (x > fmax(low, high)) {
        return 1;
    }
    return nearbyint((x - low) / (high - low) * steps) / steps;
}

static void compute_fake_quantise(lw_call *call, const lw_runs *runs) {
    double steps = (double)(call->descriptor.as.fake_quantise.levels - 1);
    double values[OPERANDS][LW_BLOCK];
    for (size_t i = 0; i < OPERANDS; i++) {
        lw_line_read(call->inputs[i], lw_runs_line(runs, i), values[i]);
    }
    for (size_t i = 0; i < runs->count; i++) {
        double fraction =
            fraction_of_range(values[INPUT][i], values[INPUT_LOW][i], values[INPUT_HIGH][i], steps);
        values[INPUT][i] =
            values[OUTPUT_LOW][i] + fraction * (values[OUTPUT_HIGH][i] - values[OUTPUT_LOW][i]);
    }
    lw_array_write(&call->outputs[0], runs->start, runs->count, values[INPUT]);
}

static lw_status run_fake_quantise(lw_call *call) {
    return lw_for_each_run(call, compute_fake_quantise);
}

const lw_op lw_op_fake_quantise = {infer_fake_quantise, run_fake_quantise, 0};
