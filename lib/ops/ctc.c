/* Greedy decoding of a network that was trained with connectionist temporal classification. */
#include "ops/support/rule.h"

enum {
    SCORES,
    LENGTHS,
    BLANK,
};

static lw_status infer_ctc_greedy(lw_call *call) {
    const lw_ctc_greedy_descriptor *fields = &call->descriptor.as.ctc_greedy;
    LW_TRY(lw_require_float(call, "scores", call->inputs[SCORES]));
    LW_TRY(lw_require_rank(call, "scores", call->inputs[SCORES], 3, 3));
    lw_shape scores = lw_shape_or_open(&call->inputs[SCORES]->shape, 3);
    LW_TRY(lw_require_count(call, "lengths", call->inputs[LENGTHS], scores.dims[0]));
    LW_TRY(lw_require_count(call, "blank", call->inputs[BLANK], 1));
    if (scores.dims[2] == 0) {
        return LW_REJECT(call, "scores has no classes");
    }
    call->outputs[0] = (lw_array){fields->dtype, LW_SHAPE(scores.dims[0], scores.dims[1]), NULL};
    call->outputs[1] = (lw_array){fields->length_dtype, LW_SHAPE(scores.dims[0]), NULL};
    return LW_OK;
}

/* Of equal scores, the first. */
static int64_t best_class(const lw_array *scores, size_t row) {
    size_t classes = (size_t)scores->shape.dims[2];
    size_t best = 0;
    double highest = lw_array_get(scores, row * classes);
    for (size_t i = 1; i < classes; i++) {
        double score = lw_array_get(scores, row * classes + i);
        if (score > highest) {
            highest = score;
            best = i;
        }
    }
    return (int64_t)best;
}

static lw_status run_ctc_greedy(lw_call *call) {
    const lw_array *scores = call->inputs[SCORES];
    size_t steps = (size_t)scores->shape.dims[1];
    int64_t blank = call->inputs[BLANK] != NULL ? lw_array_get_int(call->inputs[BLANK], 0)
                                                : scores->shape.dims[2] - 1;
    for (size_t sample = 0; sample < (size_t)scores->shape.dims[0]; sample++) {
        int64_t length = lw_array_get_int(call->inputs[LENGTHS], sample);
        if (length > (int64_t)steps) {
            return LW_REJECT(call, "lengths has %" PRId64 " for %zu steps", length, steps);
        }
        size_t kept = 0;
        int64_t before = -1;
        for (int64_t step = 0; step < length; step++) {
            int64_t best = best_class(scores, sample * steps + (size_t)step);
            bool repeats = best == before && call->descriptor.as.ctc_greedy.merges;
            if (best != blank && !repeats) {
                lw_array_set_int(&call->outputs[0], sample * steps + kept++, best);
            }
            before = best;
        }
        for (size_t step = kept; step < steps; step++) {
            lw_array_set_int(&call->outputs[0], sample * steps + step, -1);
        }
        if (call->outputs[1].data != NULL) {
            lw_array_set_int(&call->outputs[1], sample, (int64_t)kept);
        }
    }
    return LW_OK;
}

const lw_op lw_op_ctc_greedy = {infer_ctc_greedy, run_ctc_greedy, 0};
