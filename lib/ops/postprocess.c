/* The last step of an SSD detector: decoding its boxes, and suppressing those that overlap. */
#include "ops/support/nested.h"
#include "ops/support/rank.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_postprocess(lw_call *call) {
    const lw_detection_postprocess_descriptor *rules = &call->descriptor.as.detection_postprocess;
    LW_TRY(lw_require_float(call, "offsets", call->inputs[0]));
    LW_TRY(lw_require_length(call, "scales", rules->scales.count, 4));
    LW_TRY(lw_require_range(call, "each count",
                            LW_INTS(rules->classes, rules->max_detections, rules->max_per_class,
                                    rules->classes_per_box),
                            1));
    LW_TRY(lw_require_rank(call, "offsets", call->inputs[0], 3, 3));
    lw_shape offsets = lw_shape_or_open(&call->inputs[0]->shape, 3);
    LW_TRY(lw_require_shape(call, "offsets", call->inputs[0],
                            LW_SHAPE(1, LW_DIM_UNKNOWN, LW_DIM_UNKNOWN)));
    LW_TRY(lw_require_shape(call, "scores", call->inputs[1],
                            LW_SHAPE(1, offsets.dims[1], LW_DIM_UNKNOWN)));
    LW_TRY(lw_require_shape(call, "anchors", call->inputs[2], LW_SHAPE(offsets.dims[1], 4)));
    int64_t columns = lw_shape_or_open(&call->inputs[1]->shape, 3).dims[2];
    if ((offsets.dims[2] >= 0 && offsets.dims[2] < 4) ||
        (columns >= 0 && columns < rules->classes)) {
        return LW_REJECT(call, "offsets needs 4 columns, and scores one for each class");
    }
    int64_t rows = rules->max_detections * rules->classes_per_box;
    call->outputs[0] = (lw_array){LW_FLOAT32, LW_SHAPE(1, rows, 4), NULL};
    call->outputs[1] = (lw_array){LW_FLOAT32, LW_SHAPE(1, rows), NULL};
    call->outputs[2] = call->outputs[1];
    call->outputs[3] = (lw_array){LW_FLOAT32, LW_SHAPE(1), NULL};
    return LW_OK;
}

typedef struct job {
    lw_call *call;
    const lw_detection_postprocess_descriptor *rules;
    size_t anchors;
    size_t classes;
    lw_array boxes;  /* [1, anchors, 4] */
    lw_array scores; /* [1, classes, anchors] */
    lw_array kept;   /* Rows of sample, class and box. */
} job;

static lw_status decode(job *self) {
    const lw_call *call = self->call;
    const double *scales = self->rules->scales.values;
    size_t columns = (size_t)call->inputs[1]->shape.dims[2];
    self->boxes = (lw_array){LW_FLOAT32, LW_SHAPE(1, (int64_t)self->anchors, 4), NULL};
    self->scores =
        (lw_array){LW_FLOAT32, LW_SHAPE(1, self->rules->classes, (int64_t)self->anchors), NULL};
    LW_TRY(lw_scratch_array(self->call, &self->boxes));
    LW_TRY(lw_scratch_array(self->call, &self->scores));
    for (size_t i = 0; i < self->anchors; i++) {
        double offset[4];
        double anchor[4];
        lw_array_read(call->inputs[0], i * (size_t)call->inputs[0]->shape.dims[2], 4, offset);
        lw_array_read(call->inputs[2], i * 4, 4, anchor);
        for (size_t axis = 0; axis < 2; axis++) {
            double centre = anchor[axis] + offset[axis] / scales[axis] * anchor[2 + axis];
            double half = exp(offset[2 + axis] / scales[2 + axis]) * anchor[2 + axis] / 2;
            lw_array_set(&self->boxes, i * 4 + axis, centre - half);
            lw_array_set(&self->boxes, i * 4 + 2 + axis, centre + half);
        }
        for (size_t label = 0; label < self->classes; label++) {
            lw_array_set(&self->scores, label * self->anchors + i,
                         lw_array_get(call->inputs[1], (i + 1) * columns - self->classes + label));
        }
    }
    return LW_OK;
}

/* The suppression sizes its own result, which the caller frees. */
static lw_status suppress(job *self, const lw_array *scores, int64_t most) {
    lw_call inner = *self->call;
    inner.descriptor = lw_descriptor_default(LW_KIND_NON_MAX_SUPPRESSION);
    inner.descriptor.as.non_max_suppression = (lw_non_max_suppression_descriptor){
        .max_boxes = most,
        .iou_threshold = self->rules->iou_threshold,
        .score_threshold =
            nextafter(lw_dtype_round(LW_FLOAT32, self->rules->score_threshold), -HUGE_VAL),
    };
    inner.inputs = (const lw_array *[]){&self->boxes, scores};
    inner.input_count = 2;
    inner.outputs = &self->kept;
    inner.output_count = 1;
    LW_TRY(lw_op_non_max_suppression.infer(&inner));
    return lw_op_non_max_suppression.run(&inner);
}

/* Writes the best `most` of some places in the scores to the outputs, from a row on. */
static lw_status report_best(job *self, lw_ints places, size_t most, size_t row) {
    uint64_t *keys = NULL;
    lw_ranked *order = NULL;
    LW_SCRATCH(self->call, keys, places.count);
    LW_SCRATCH(self->call, order, places.count);
    for (size_t i = 0; i < places.count; i++) {
        keys[i] = ~lw_rank_key(&self->scores, (size_t)places.values[i]);
        order[i] = (lw_ranked){&keys[i], 1, i};
    }
    lw_sort_ranked(order, places.count);
    lw_array *outputs = self->call->outputs;
    for (size_t i = 0; i < places.count && i < most; i++) {
        size_t place = (size_t)places.values[order[i].index];
        size_t label = place / self->anchors;
        lw_array_copy(&outputs[0], (row + i) * 4, &self->boxes, place % self->anchors * 4, 4);
        lw_array_set(&outputs[1], row + i, (double)label);
        lw_array_copy(&outputs[2], row + i, &self->scores, place, 1);
    }
    return LW_OK;
}

static lw_status detect_per_class(job *self) {
    size_t most = (size_t)self->rules->max_detections;
    LW_TRY(suppress(self, &self->scores,
                    (int64_t)lw_smaller((size_t)self->rules->max_per_class, most)));
    size_t count = (size_t)self->kept.shape.dims[0];
    int64_t *places = NULL;
    LW_SCRATCH(self->call, places, count);
    for (size_t i = 0; i < count; i++) {
        places[i] = lw_array_get_int(&self->kept, 3 * i + 1) * (int64_t)self->anchors +
                    lw_array_get_int(&self->kept, 3 * i + 2);
    }
    lw_array_set(&self->call->outputs[3], 0, (double)lw_smaller(count, most));
    return report_best(self, (lw_ints){places, count}, most, 0);
}

static lw_status detect_by_best_score(job *self) {
    lw_descriptor largest = lw_descriptor_default(LW_KIND_REDUCE);
    largest.as.reduce =
        (lw_reduce_descriptor){.operation = LW_REDUCE_MAX, .axes = LW_INTS(1), .keep_dims = true};
    lw_array best = {0};
    LW_TRY(lw_nested_run(self->call, largest, LW_OPERANDS(&self->scores), &best));
    LW_TRY(suppress(self, &best, self->rules->max_detections));
    size_t each = (size_t)self->rules->classes_per_box;
    int64_t *places = NULL;
    LW_SCRATCH(self->call, places, self->classes);
    for (size_t i = 0; i < (size_t)self->kept.shape.dims[0]; i++) {
        for (size_t label = 0; label < self->classes; label++) {
            places[label] =
                (int64_t)(label * self->anchors) + lw_array_get_int(&self->kept, 3 * i + 2);
        }
        LW_TRY(report_best(self, (lw_ints){places, self->classes}, each, i * each));
    }
    lw_array_set(&self->call->outputs[3], 0, (double)self->kept.shape.dims[0]);
    return LW_OK;
}

static lw_status run_postprocess(lw_call *call) {
    job self = {.call = call, .rules = &call->descriptor.as.detection_postprocess};
    self.anchors = (size_t)call->inputs[0]->shape.dims[1];
    self.classes = (size_t)self.rules->classes;
    for (size_t i = 0; i < call->output_count; i++) {
        lw_array_fill(&call->outputs[i], 0);
    }
    LW_TRY(decode(&self));
    lw_status status =
        self.rules->per_class ? detect_per_class(&self) : detect_by_best_score(&self);
    lw_array_free(&self.kept);
    return status;
}

const lw_op lw_op_detection_postprocess = {infer_postprocess, run_postprocess, 0};
