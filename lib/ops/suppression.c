/* Non-maximum suppression. Overlaps are worked out in float32, the type of the boxes and of the
 * threshold, so that an overlap which equals the threshold is seen to. */
#include "ops/support/rank.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_suppression(lw_call *call) {
    const lw_array *scores = call->inputs[1];
    double threshold = call->descriptor.as.non_max_suppression.iou_threshold;
    LW_TRY(lw_require_rank(call, "scores", scores, 3, 3));
    lw_shape shape = lw_shape_or_open(&scores->shape, 3);
    LW_TRY(lw_require_shape(call, "boxes", call->inputs[0],
                            LW_SHAPE(shape.dims[0], shape.dims[2], 4)));
    if (!(threshold >= 0 && threshold <= 1)) {
        return LW_REJECT(call, "iou_threshold is %g, and must be from 0 to 1", threshold);
    }
    call->outputs[0] = (lw_array){LW_INT64, LW_SHAPE(LW_DIM_UNKNOWN, 3), NULL};
    return LW_OK;
}

typedef struct box {
    float low[2];
    float high[2];
} box;

static box read_box(const lw_call *call, size_t index) {
    double numbers[4];
    lw_array_read(call->inputs[0], 4 * index, 4, numbers);
    bool centred = call->descriptor.as.non_max_suppression.centred;
    box result;
    for (size_t axis = 0; axis < 2; axis++) {
        float a = (float)numbers[axis];
        float b = (float)numbers[2 + axis];
        result.low[axis] = centred ? a - b / 2 : fminf(a, b);
        result.high[axis] = centred ? a + b / 2 : fmaxf(a, b);
    }
    return result;
}

static float area_of(const box *self) {
    return (self->high[0] - self->low[0]) * (self->high[1] - self->low[1]);
}

static float intersection_over_union(const box *a, const box *b) {
    box shared;
    for (size_t axis = 0; axis < 2; axis++) {
        shared.low[axis] = fmaxf(a->low[axis], b->low[axis]);
        shared.high[axis] = fminf(a->high[axis], b->high[axis]);
        if (shared.high[axis] <= shared.low[axis]) {
            return 0;
        }
    }
    return area_of(&shared) / (area_of(a) + area_of(b) - area_of(&shared));
}

typedef struct job {
    lw_call *call;
    size_t classes;
    size_t boxes;
    uint64_t *keys;
    lw_ranked *candidates;
    box *taken;
    int64_t *rows;
    size_t row_count;
} job;

/* `list` counts the classes of all samples. Gives the number of candidates. */
static size_t rank_candidates(job *self, size_t list) {
    const lw_array *scores = self->call->inputs[1];
    double threshold = self->call->descriptor.as.non_max_suppression.score_threshold;
    size_t count = 0;
    for (size_t i = 0; i < self->boxes; i++) {
        if (threshold == -INFINITY || lw_array_get(scores, list * self->boxes + i) > threshold) {
            self->keys[i] = ~lw_rank_key(scores, list * self->boxes + i);
            self->candidates[count++] = (lw_ranked){&self->keys[i], 1, i};
        }
    }
    lw_sort_ranked(self->candidates, count);
    return count;
}

static void take_boxes(job *self, size_t list) {
    const lw_non_max_suppression_descriptor *rules = &self->call->descriptor.as.non_max_suppression;
    size_t count = rank_candidates(self, list);
    size_t sample = list / self->classes;
    int64_t taken = 0;
    for (size_t i = 0; i < count && taken < rules->max_boxes; i++) {
        size_t index = self->candidates[i].index;
        box candidate = read_box(self->call, sample * self->boxes + index);
        bool overlaps = false;
        for (int64_t j = 0; !overlaps && j < taken; j++) {
            overlaps =
                intersection_over_union(&candidate, &self->taken[j]) > (float)rules->iou_threshold;
        }
        if (!overlaps) {
            self->taken[taken++] = candidate;
            int64_t *row = self->rows + 3 * self->row_count++;
            row[0] = (int64_t)sample;
            row[1] = (int64_t)(list % self->classes);
            row[2] = (int64_t)index;
        }
    }
}

static lw_status run_suppression(lw_call *call) {
    lw_around scores = lw_around_axes(&call->inputs[1]->shape, 1, 2);
    job self = {.call = call, .classes = scores.size, .boxes = scores.inner};
    size_t lists = self.boxes > 0 ? scores.outer * scores.size : 0;
    LW_SCRATCH(call, self.keys, self.boxes);
    LW_SCRATCH(call, self.candidates, self.boxes);
    LW_SCRATCH(call, self.taken, self.boxes);
    LW_SCRATCH(call, self.rows, 3 * lists * self.boxes);
    for (size_t list = 0; list < lists; list++) {
        take_boxes(&self, list);
    }
    call->outputs[0].shape.dims[0] = (int64_t)self.row_count;
    LW_TRY(lw_call_allocate(call, 0));
    lw_array_write_ints(&call->outputs[0], 0, 3 * self.row_count, self.rows);
    return LW_OK;
}

const lw_op lw_op_non_max_suppression = {infer_suppression, run_suppression, LW_OP_SIZES_ITSELF};
