/* Running sums, products and logarithms of sums of exponentials. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_cumulative(lw_call *call) {
    lw_cumulative_descriptor *running = &call->descriptor.as.cumulative;
    int rank = call->inputs[0]->shape.rank;
    if (running->operation == LW_REDUCE_LOG_SUM_EXP) {
        LW_TRY(lw_require_float(call, "input", call->inputs[0]));
    } else if (running->operation != LW_REDUCE_SUM && running->operation != LW_REDUCE_PRODUCT) {
        return LW_REJECT(call, "operation must be sum, product or log_sum_exp");
    }
    if (rank >= 0 && LW_IS_KNOWN(call, axis)) {
        LW_TRY(lw_resolve_axis(call, "axis", &running->axis, rank));
    }
    return lw_infer_same(call);
}

static void total_integers(lw_call *call, lw_line line, bool adds, bool exclusive) {
    uint64_t total = adds ? 0 : 1;
    for (size_t i = 0; i < line.count; i++) {
        size_t place = lw_line_at(line, i);
        uint64_t value = (uint64_t)lw_array_get_int(call->inputs[0], place);
        uint64_t next = adds ? total + value : total * value;
        lw_array_set_int(&call->outputs[0], place, (int64_t)(exclusive ? total : next));
        total = next;
    }
}

/* log(exp(a) + exp(b)), without overflow. */
static double add_logarithms(double a, double b) {
    double larger = lw_max(a, b);
    return isinf(larger) ? larger : larger + log1p(exp(-fabs(a - b)));
}

static void total_floats(lw_call *call, lw_line line, bool adds, bool exclusive) {
    bool is_logarithmic = call->descriptor.as.cumulative.operation == LW_REDUCE_LOG_SUM_EXP;
    double total = is_logarithmic ? -INFINITY : (double)!adds;
    for (size_t i = 0; i < line.count; i++) {
        size_t place = lw_line_at(line, i);
        double value = lw_array_get(call->inputs[0], place);
        double next = adds ? total + value : total * value;
        next = is_logarithmic ? add_logarithms(total, value) : next;
        lw_array_set(&call->outputs[0], place, exclusive ? total : next);
        total = next;
    }
}

static lw_status run_cumulative(lw_call *call) {
    const lw_cumulative_descriptor *running = &call->descriptor.as.cumulative;
    lw_around around = lw_around_axes(&call->inputs[0]->shape, running->axis, running->axis + 1);
    bool adds = running->operation == LW_REDUCE_SUM;
    for (size_t i = 0; i < around.outer * around.inner; i++) {
        lw_line line = lw_around_line(around, i);
        if (running->reverse) {
            line.start += ((int64_t)line.count - 1) * line.step;
            line.step = -line.step;
        }
        if (lw_dtype_is_integer(call->inputs[0]->dtype)) {
            total_integers(call, line, adds, running->exclusive);
        } else {
            total_floats(call, line, adds, running->exclusive);
        }
    }
    return LW_OK;
}

const lw_op lw_op_cumulative = {infer_cumulative, run_cumulative, LW_OP_FOLDS};
