/* The suppression of overlapping boxes of several classes, as a call of plainer layers. */
#include "formats/paddle/convert/tables.h"

#include <math.h>

/* 1 for the highest `most` along the last axis, and 0 for the rest. */
static const char *mark_best(lw_draft *draft, const char *scores, int64_t axis, int64_t most) {
    const char *all = lw_step_size_of(draft, scores, axis);
    const char *limit = lw_step_number(draft, LW_INT64, (double)most);
    lw_field_input count = {"k", lw_step_arithmetic(draft, LW_ARITHMETIC_MIN, all, limit)};
    const char *best = lw_draft_format(draft, "%s/best", count.tensor);
    lw_layer_spec search = {.descriptor = lw_descriptor_default(LW_KIND_TOP_K),
                            .inputs = LW_NAMES(scores),
                            .outputs = LW_NAMES("", best),
                            .field_inputs = &count,
                            .field_input_count = 1};
    lw_draft_step(draft, search);
    lw_descriptor scatter = lw_descriptor_default(LW_KIND_SCATTER_ELEMENTS);
    scatter.as.scatter_elements.axis = axis;
    const char *zeros = lw_step_fill(draft, scores, LW_FLOAT32, 0);
    return lw_step_layer(draft, scatter,
                         LW_NAMES(zeros, best, lw_step_fill(draft, best, LW_FLOAT32, 1)));
}

static const char *pick_rows(lw_draft *draft, const char *input, const char *indices) {
    return lw_step_plain(draft, LW_KIND_GATHER_ND, LW_NAMES(input, indices));
}

/* Rows of sample, class and box. A box that is inside out overlaps nothing. */
static const char *suppress(lw_paddle_op *op, const char *lowest) {
    lw_draft *draft = &op->draft;
    const char *scores = lw_paddle_name(op, 1);
    int64_t candidates = lw_paddle_int(op, "nms_top_k", -1);
    if (candidates >= 0) {
        const char *marks = mark_best(draft, scores, 2, candidates);
        const char *zero = lw_step_number(draft, LW_FLOAT32, 0);
        const char *is_candidate = lw_step_compare(draft, LW_RELATION_GREATER, marks, zero);
        scores = lw_step_where(draft, is_candidate, scores, lowest);
    }
    const char *labels =
        lw_step_reshape(draft, lw_step_places_along(draft, scores, 1), LW_INTS(-1, 1));
    const char *background =
        lw_step_number(draft, LW_INT64, (double)lw_paddle_int(op, "background_label", 0));
    scores = lw_step_where(draft, lw_step_compare(draft, LW_RELATION_EQUAL, labels, background),
                           lowest, scores);
    const char *first = lw_step_slice(draft, lw_paddle_name(op, 0), 2, 0, 2);
    const char *last = lw_step_arithmetic(
        draft, LW_ARITHMETIC_MAX, lw_step_slice(draft, lw_paddle_name(op, 0), 2, 2, 4), first);
    int64_t most = lw_paddle_int(op, "keep_top_k", -1);
    lw_descriptor step = lw_descriptor_default(LW_KIND_NON_MAX_SUPPRESSION);
    step.as.non_max_suppression.max_boxes = most >= 0 ? most : INT32_MAX;
    step.as.non_max_suppression.iou_threshold = lw_paddle_float(op, "nms_threshold", 0.3);
    step.as.non_max_suppression.score_threshold = lw_paddle_float(op, "score_threshold", 0);
    return lw_step_layer(draft, step,
                         LW_NAMES(lw_step_concat(draft, LW_NAMES(first, last), 2), scores));
}

/* A row of class, score and corners for each box; its index among all boxes; and how many each
 * sample has, which are those that its row of `chosen` marks. */
static void give_results(lw_paddle_op *op, const char *kept, const char *chosen) {
    lw_draft *draft = &op->draft;
    const char *scores = lw_paddle_name(op, 1);
    const char *sample = lw_step_slice(draft, kept, 1, 0, 1);
    const char *box = lw_step_slice(draft, kept, 1, 2, 3);
    const char *label = lw_step_cast(draft, lw_step_slice(draft, kept, 1, 1, 2), LW_FLOAT32);
    const char *score = lw_step_reshape(draft, pick_rows(draft, scores, kept), LW_INTS(-1, 1));
    const char *place = lw_step_concat(draft, LW_NAMES(sample, box), 1);
    const char *corners = pick_rows(draft, lw_paddle_name(op, 0), place);
    const char *rows = lw_step_concat(draft, LW_NAMES(label, score, corners), 1);
    const char *index = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, sample,
                                           lw_step_size_of(draft, scores, 2));
    index = lw_step_cast(draft, lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, index, box), LW_INT32);
    const char *counts = lw_step_cast(draft, lw_step_sum(draft, chosen, 1, false), LW_INT32);
    lw_draft_end_body(draft, LW_NAMES(rows, index, counts));
}

static void convert_suppression(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    const lw_shape *given = &lw_paddle_operand(op, 0)->shape;
    if (given->rank != 3 || given->dims[2] != 4 || lw_paddle_operand(op, 1)->shape.rank != 3 ||
        lw_paddle_name(op, 2) != NULL || !lw_paddle_int(op, "normalized", 1) ||
        lw_paddle_float(op, "nms_eta", 1) < 1) {
        lw_draft_decline(draft);
        return;
    }
    lw_draft_begin_body(draft);
    const char *scores = lw_paddle_name(op, 1);
    const char *lowest = lw_step_number(draft, LW_FLOAT32, -INFINITY);
    const char *kept = suppress(op, lowest);
    const char *samples =
        lw_step_reshape(draft, lw_step_places_along(draft, scores, 0), LW_INTS(-1, 1));
    const char *owners = lw_step_permute(draft, lw_step_slice(draft, kept, 1, 0, 1), LW_INTS(1, 0));
    const char *belongs = lw_step_compare(draft, LW_RELATION_EQUAL, samples, owners);
    const char *chosen = lw_step_cast(draft, belongs, LW_FLOAT32);
    int64_t most = lw_paddle_int(op, "keep_top_k", -1);
    if (most >= 0) {
        const char *own = lw_step_where(draft, belongs, pick_rows(draft, scores, kept), lowest);
        chosen = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, chosen,
                                    mark_best(draft, own, 1, most));
        const char *places = lw_step_plain(draft, LW_KIND_NON_ZERO, LW_NAMES(chosen));
        const char *rows = lw_step_gather(draft, places, lw_step_number(draft, LW_INT64, 1), 0);
        kept = lw_step_gather(draft, kept, rows, 0);
    }
    give_results(op, kept, chosen);
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("multiclass_nms3", "multiclass_nms3", CALL, convert_suppression, 0,
                   "BBoxes Scores RoisNum", "Out Index NmsRoisNum"),
};

const lw_operator_table lw_paddle_suppression = LW_OPERATOR_TABLE(rows);
