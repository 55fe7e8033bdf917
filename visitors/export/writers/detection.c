/* The heads of SSD detectors, around NonMaxSuppression. */
#include "writers.h"

#include <math.h>

/* Rows of sample, class and box. */
static const char *suppress(lw_scribe *self, const char *boxes, const char *scores, int64_t most,
                            double overlap, double exceeded_score) {
    return LW_NODE(self, "NonMaxSuppression", boxes, scores, lw_constant_ints(self, LW_INTS(most)),
                   lw_repeated(self, LW_FLOAT32, 1, overlap),
                   lw_repeated(self, LW_FLOAT32, 1, exceeded_score));
}

static const char *column(lw_scribe *self, const char *rows, int64_t index) {
    return lw_gather(self, rows,
                     lw_constant(self, LW_INT64, (lw_shape){0}, LW_FLOATS((double)index)), 1);
}

/* The places of the best `most` in a list of scores, or of all if there are fewer. */
static const char *best_places(lw_scribe *self, const char *scores, int64_t most) {
    const char *all = lw_slice_axis(self, scores, 0, 0, most);
    const char **best =
        lw_node_with_results(self, "TopK", LW_NAMES(scores, LW_NODE(self, "Shape", all)), 2);
    lw_need(self, 11);
    return best != NULL ? best[1] : "";
}

/* Adds rows of zeros up to a count. */
static const char *fill_rows(lw_scribe *self, const char *rows, int64_t count, int64_t width) {
    const char *zeros = lw_constant(self, LW_FLOAT32, LW_SHAPE(count, width), LW_FLOATS(0));
    rows = lw_concat(self, LW_NAMES(lw_reshape(self, rows, LW_INTS(-1, width)), zeros), 0);
    return lw_slice_axis(self, rows, 0, 0, count);
}

/* [anchors, 4] */
static const char *decode_offsets(lw_scribe *self, lw_floats scales) {
    const char *offsets =
        lw_slice_axis(self, lw_squeeze(self, lw_input(self, 0), LW_INTS(0)), 1, 0, 4);
    offsets = LW_NODE(self, "Div", offsets, lw_constant(self, LW_FLOAT32, LW_SHAPE(4), scales));
    const char *anchors = lw_operand(self, 2);
    const char *sizes = lw_slice_axis(self, anchors, 1, 2, 4);
    const char *shift = LW_NODE(self, "Mul", lw_slice_axis(self, offsets, 1, 0, 2), sizes);
    const char *centres = LW_NODE(self, "Add", lw_slice_axis(self, anchors, 1, 0, 2), shift);
    const char *growth = LW_NODE(self, "Exp", lw_slice_axis(self, offsets, 1, 2, 4));
    const char *halves = lw_times(self, LW_NODE(self, "Mul", growth, sizes), 0.5);
    return lw_concat(
        self,
        LW_NAMES(LW_NODE(self, "Sub", centres, halves), LW_NODE(self, "Add", centres, halves)), 1);
}

typedef struct detections {
    const char *anchors; /* An index for each row. */
    const char *classes;
    const char *scores;
    const char *counted; /* Has an element for each that the count counts. */
} detections;

/* `scores` is [anchors, classes]. */
static detections detect_per_class(lw_scribe *self,
                                   const lw_detection_postprocess_descriptor *rules,
                                   const char *boxes, const char *scores, double exceeded) {
    const char *by_class =
        lw_unsqueeze(self, lw_transpose(self, scores, LW_INTS(1, 0)), LW_INTS(0));
    const char *kept =
        suppress(self, boxes, by_class, rules->max_per_class, rules->iou_threshold, exceeded);
    const char *kept_scores = LW_NODE(self, "GatherND", by_class, kept);
    const char *best = best_places(self, kept_scores, rules->max_detections);
    kept = lw_gather(self, kept, best, 0);
    return (detections){column(self, kept, 2), column(self, kept, 1),
                        lw_gather(self, kept_scores, best, 0), best};
}

static detections detect_by_best_score(lw_scribe *self,
                                       const lw_detection_postprocess_descriptor *rules,
                                       const char *boxes, const char *scores, double exceeded) {
    const char *best = lw_reshape(
        self, lw_reduce_over(self, "ReduceMax", scores, LW_INTS(1), false), LW_INTS(1, 1, -1));
    const char *kept = column(
        self, suppress(self, boxes, best, rules->max_detections, rules->iou_threshold, exceeded),
        2);
    const char *each = lw_constant_ints(self, LW_INTS(rules->classes_per_box));
    const char **top = lw_node_with_results(self, "TopK", LW_NAMES(scores, each), 2);
    if (top == NULL) {
        return (detections){"", "", "", ""};
    }
    const char *repeats = lw_constant_ints(self, LW_INTS(1, rules->classes_per_box));
    return (detections){LW_NODE(self, "Tile", lw_unsqueeze(self, kept, LW_INTS(1)), repeats),
                        lw_gather(self, top[1], kept, 0), lw_gather(self, top[0], kept, 0), kept};
}

static void write_detection_postprocess(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_detection_postprocess_descriptor *rules = &descriptor->as.detection_postprocess;
    int64_t rows = rules->max_detections * rules->classes_per_box;
    const char *boxes = decode_offsets(self, rules->scales);
    const char *scores = lw_squeeze(self, lw_operand(self, 1), LW_INTS(0));
    scores = lw_slice_axis(self, scores, 1, -rules->classes, INT64_MAX);
    lw_need(self, 11);
    detections found = (rules->per_class ? detect_per_class : detect_by_best_score)(
        self, rules, lw_unsqueeze(self, boxes, LW_INTS(0)), scores,
        nextafterf((float)rules->score_threshold, -INFINITY));
    const char *classes = lw_cast(self, found.classes, LW_INT64, LW_FLOAT32);
    boxes = fill_rows(self, lw_gather(self, boxes, found.anchors, 0), rows, 4);
    lw_give(self, 0, lw_unsqueeze(self, boxes, LW_INTS(0)));
    lw_give(self, 1, lw_reshape(self, fill_rows(self, classes, rows, 1), LW_INTS(1, rows)));
    lw_give(self, 2, lw_reshape(self, fill_rows(self, found.scores, rows, 1), LW_INTS(1, rows)));
    lw_give(self, 3, lw_cast(self, LW_NODE(self, "Shape", found.counted), LW_INT64, LW_FLOAT32));
}

const lw_writer_row lw_detection_writers[] = {
    {LW_KIND_DETECTION_POSTPROCESS, write_detection_postprocess},
    {0},
};
