/* The last layer of a single-shot detector: decoding boxes, and choosing among them. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

#include <stdlib.h>

enum {
    OFFSETS,
    SCORES,
    PRIORS,
    ROW = 7,
};

typedef struct sizes {
    int64_t samples;
    int64_t priors;
    int64_t classes;
} sizes;

static lw_status find_sizes(lw_call *call, sizes *found) {
    bool shared = call->descriptor.as.detection_output.shared_offsets;
    LW_TRY(lw_require_rank(call, "scores", call->inputs[SCORES], 2, 2));
    LW_TRY(lw_require_rank(call, "priors", call->inputs[PRIORS], 3, 3));
    lw_shape scores = lw_shape_or_open(&call->inputs[SCORES]->shape, 2);
    lw_shape priors = lw_shape_or_open(&call->inputs[PRIORS]->shape, 3);
    *found = (sizes){scores.dims[0], LW_DIM_UNKNOWN, LW_DIM_UNKNOWN};
    if (priors.dims[0] != 1) {
        LW_TRY(lw_merge_dim(call, "the batches of scores and priors", &found->samples,
                            priors.dims[0]));
    }
    if (priors.dims[1] == 0 || priors.dims[1] > 2) {
        return LW_REJECT(call, "priors has %" PRId64 " rows, and must have 1 or 2", priors.dims[1]);
    }
    if (priors.dims[2] < 0 || scores.dims[1] < 0) {
        return LW_OK;
    }
    found->priors = priors.dims[2] / 4;
    if (found->priors == 0 || priors.dims[2] % 4 != 0 || scores.dims[1] % found->priors != 0) {
        return LW_REJECT(call, "%" PRId64 " scores do not go with %" PRId64 " corners of priors",
                         scores.dims[1], priors.dims[2]);
    }
    found->classes = scores.dims[1] / found->priors;
    int64_t offsets = lw_dim_multiply(priors.dims[2], shared ? 1 : found->classes);
    return lw_require_shape(call, "offsets", call->inputs[OFFSETS],
                            LW_SHAPE(found->samples, offsets));
}

static lw_status infer_detection_output(lw_call *call) {
    const lw_detection_output_descriptor *rules = &call->descriptor.as.detection_output;
    sizes found;
    LW_TRY(lw_require_float(call, "offsets", call->inputs[OFFSETS]));
    LW_TRY(find_sizes(call, &found));
    int64_t each = rules->candidates > 0 ? rules->candidates : found.priors;
    int64_t rows = rules->max_boxes > 0 ? rules->max_boxes : lw_dim_multiply(each, found.classes);
    call->outputs[0].dtype = call->inputs[OFFSETS]->dtype;
    call->outputs[0].shape = LW_SHAPE(1, 1, lw_dim_multiply(found.samples, rows), ROW);
    return LW_OK;
}

typedef struct detection {
    double score;
    int64_t label;
    int64_t prior;
    double box[4];
} detection;

static int by_score(const void *left, const void *right) {
    const detection *a = left;
    const detection *b = right;
    if (a->score != b->score) {
        return a->score > b->score ? -1 : 1;
    }
    return a->prior != b->prior ? (a->prior > b->prior) - (a->prior < b->prior)
                                : (a->label > b->label) - (a->label < b->label);
}

static int by_label(const void *left, const void *right) {
    const detection *a = left;
    const detection *b = right;
    return a->label != b->label ? (a->label > b->label) - (a->label < b->label) : by_score(a, b);
}

static void clip_box(double *box) {
    for (size_t i = 0; i < 4; i++) {
        box[i] = fmin(fmax(box[i], 0), 1);
    }
}

static void decode(const lw_call *call, const sizes *size, int64_t sample, detection *found) {
    const lw_detection_output_descriptor *rules = &call->descriptor.as.detection_output;
    const lw_array *priors = call->inputs[PRIORS];
    int64_t place = sample * size->priors + found->prior;
    int64_t row = priors->shape.dims[0] > 1 ? sample * priors->shape.dims[1] : 0;
    double offsets[4];
    double variances[4] = {1, 1, 1, 1};
    place = rules->shared_offsets ? place : place * size->classes + found->label;
    lw_array_read(call->inputs[OFFSETS], 4 * (size_t)place, 4, offsets);
    lw_array_read(priors, 4 * (size_t)(row * size->priors + found->prior), 4, found->box);
    if (priors->shape.dims[1] == 2) {
        lw_array_read(priors, 4 * (size_t)((row + 1) * size->priors + found->prior), 4, variances);
    }
    for (size_t axis = 0; axis < 2; axis++) {
        double *low = &found->box[axis];
        double *high = &found->box[2 + axis];
        double first = offsets[axis] * variances[axis];
        double second = offsets[2 + axis] * variances[2 + axis];
        double centre = (*low + *high) / 2 + first * (*high - *low);
        double reach = exp(second) * (*high - *low) / 2;
        *low = rules->coding == LW_BOX_CORNER ? *low + first : centre - reach;
        *high = rules->coding == LW_BOX_CORNER ? *high + second : centre + reach;
    }
    if (rules->clip_before) {
        clip_box(found->box);
    }
}

static double overlap(const double *a, const double *b) {
    double width = fmin(a[2], b[2]) - fmax(a[0], b[0]);
    double height = fmin(a[3], b[3]) - fmax(a[1], b[1]);
    double areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]);
    return width > 0 && height > 0 ? width * height / (areas - width * height) : 0;
}

/* Leaves the boxes that a class keeps at the start of `list`, which has room for all priors. */
static size_t detect_class(const lw_call *call, const sizes *size, int64_t sample, int64_t label,
                           detection *list) {
    const lw_detection_output_descriptor *rules = &call->descriptor.as.detection_output;
    size_t count = 0;
    for (int64_t prior = 0; prior < size->priors; prior++) {
        size_t place = (size_t)((sample * size->priors + prior) * size->classes + label);
        double score = lw_array_get(call->inputs[SCORES], place);
        if (score > (float)rules->score_threshold) {
            list[count++] = (detection){.score = score, .label = label, .prior = prior};
        }
    }
    qsort(list, count, sizeof *list, by_score);
    count = rules->candidates >= 0 ? lw_smaller(count, (size_t)rules->candidates) : count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        decode(call, size, sample, &list[i]);
        size_t better = 0;
        while (better < kept && overlap(list[better].box, list[i].box) <= rules->iou_threshold) {
            better++;
        }
        if (better == kept) {
            list[kept++] = list[i];
        }
    }
    return kept;
}

static size_t detect(const lw_call *call, const sizes *size, int64_t sample, detection *list) {
    const lw_detection_output_descriptor *rules = &call->descriptor.as.detection_output;
    size_t count = 0;
    for (int64_t label = 0; label < size->classes; label++) {
        count +=
            label != rules->background ? detect_class(call, size, sample, label, list + count) : 0;
    }
    if (rules->max_boxes >= 0 && count > (size_t)rules->max_boxes) {
        qsort(list, count, sizeof *list, by_score);
        count = (size_t)rules->max_boxes;
        qsort(list, count, sizeof *list, by_label);
    }
    return count;
}

static lw_status run_detection_output(lw_call *call) {
    lw_array *output = &call->outputs[0];
    sizes size;
    detection *list = NULL;
    LW_TRY(find_sizes(call, &size));
    LW_SCRATCH(call, list, (size_t)(size.priors * size.classes));
    lw_array_fill(output, 0);
    size_t written = 0;
    for (int64_t sample = 0; sample < size.samples; sample++) {
        size_t count = detect(call, &size, sample, list);
        for (detection *found = list; found < list + count; found++, written += ROW) {
            if (call->descriptor.as.detection_output.clip_after) {
                clip_box(found->box);
            }
            lw_array_write(output, written, 3,
                           (double[]){(double)sample, (double)found->label, found->score});
            lw_array_write(output, written + 3, 4, found->box);
        }
    }
    if (written < lw_array_count(output)) {
        lw_array_set(output, written, -1);
    }
    return LW_OK;
}

const lw_op lw_op_detection_output = {infer_detection_output, run_detection_output, 0};
