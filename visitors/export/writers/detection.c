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
    return lw_gather(self, rows, lw_typed_number(self, LW_INT64, (double)index), 1);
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

/* The centres of the cells on one axis, in those two of a box's four edges that lie on it. */
static const char *cell_centres(lw_scribe *self, const char *grid, const char *steps, double offset,
                                int64_t axis) {
    const char *count = lw_squeeze(self, lw_slice_axis(self, grid, 0, axis, axis + 1), LW_INTS(0));
    const char *cells = LW_NODE(self, "Range", lw_number(self, 0), count, lw_number(self, 1));
    cells = LW_NODE(self, "Add", cells, lw_number(self, offset));
    cells = LW_NODE(self, "Mul", cells, lw_slice_axis(self, steps, 0, axis, axis + 1));
    double is_across = (double)axis;
    lw_floats edges = LW_FLOATS(is_across, 1 - is_across, is_across, 1 - is_across);
    return LW_NODE(self, "Mul",
                   lw_reshape(self, cells, axis == 0 ? LW_INTS(-1, 1, 1, 1) : LW_INTS(1, -1, 1, 1)),
                   lw_constant(self, LW_FLOAT32, LW_SHAPE(4), edges));
}

static void write_prior_boxes(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_prior_boxes_descriptor *boxes = &descriptor->as.prior_boxes;
    self->now.dtype = LW_FLOAT32;
    lw_need(self, 11);
    const char *grid = lw_field_list(self, "grid", LW_FLOAT32);
    const char *image = lw_field_list(self, "image", LW_FLOAT32);
    const char *steps = boxes->steps.count > 0 ? lw_field_list(self, "steps", LW_FLOAT32)
                                               : LW_NODE(self, "Div", image, grid);
    const char *across = lw_unsqueeze(self, lw_field_list(self, "widths", LW_FLOAT32), LW_INTS(1));
    const char *down = lw_unsqueeze(self, lw_field_list(self, "heights", LW_FLOAT32), LW_INTS(1));
    const char *edges =
        LW_NODE(self, "Mul", lw_concat(self, LW_NAMES(across, down, across, down), 1),
                lw_constant(self, LW_FLOAT32, LW_SHAPE(4), LW_FLOATS(-0.5, -0.5, 0.5, 0.5)));
    for (int64_t axis = 0; axis < 2; axis++) {
        edges = LW_NODE(self, "Add", edges, cell_centres(self, grid, steps, boxes->offset, axis));
    }
    edges = LW_NODE(self, "Div", edges,
                    lw_gather(self, image, lw_constant_ints(self, LW_INTS(1, 0, 1, 0)), 0));
    edges = lw_unsqueeze(self, boxes->clip ? lw_clip(self, edges, 0, 1) : edges, LW_INTS(0));
    const char *variances = LW_NODE(self, "Expand", lw_field_list(self, "variances", LW_FLOAT32),
                                    LW_NODE(self, "Shape", edges));
    lw_give(self, 0,
            lw_reshape(self, lw_concat(self, LW_NAMES(edges, variances), 0), LW_INTS(2, -1)));
}

/* One sample of a detection_output, in float32. */
typedef struct head {
    const lw_detection_output_descriptor *rules;
    int64_t sample;
    int64_t priors;
    int64_t classes;
} head;

static const char *sample_of(lw_scribe *self, size_t input, int64_t sample, lw_ints shape) {
    const char *all = lw_cast(self, lw_input(self, input), lw_input_dtype(self, input), LW_FLOAT32);
    bool is_shared = lw_input_shape(self, input)->dims[0] == 1;
    return lw_reshape(self, is_shared ? all : lw_slice_axis(self, all, 0, sample, sample + 1),
                      shape);
}

/* [classes, priors, 4] */
static const char *move_priors(lw_scribe *self, const head *own) {
    const char *rows = sample_of(self, 2, own->sample, LW_INTS(-1, own->priors, 4));
    const char *boxes = lw_slice_axis(self, rows, 0, 0, 1);
    const char *offsets = sample_of(self, 0, own->sample, LW_INTS(own->priors, -1, 4));
    offsets = lw_transpose(self, offsets, LW_INTS(1, 0, 2));
    if (lw_input_shape(self, 2)->dims[1] == 2) {
        offsets = LW_NODE(self, "Mul", offsets, lw_slice_axis(self, rows, 0, 1, 2));
    }
    if (own->rules->coding == LW_BOX_CORNER) {
        boxes = LW_NODE(self, "Add", boxes, offsets);
    } else {
        const char *low = lw_slice_axis(self, boxes, 2, 0, 2);
        const char *sizes = LW_NODE(self, "Sub", lw_slice_axis(self, boxes, 2, 2, 4), low);
        const char *shift = lw_plus(self, lw_slice_axis(self, offsets, 2, 0, 2), 0.5);
        const char *centres = LW_NODE(self, "Add", low, LW_NODE(self, "Mul", shift, sizes));
        const char *growth = LW_NODE(self, "Exp", lw_slice_axis(self, offsets, 2, 2, 4));
        const char *halves = lw_times(self, LW_NODE(self, "Mul", growth, sizes), 0.5);
        boxes = lw_concat(
            self,
            LW_NAMES(LW_NODE(self, "Sub", centres, halves), LW_NODE(self, "Add", centres, halves)),
            2);
    }
    boxes = own->rules->clip_before ? lw_clip(self, boxes, 0, 1) : boxes;
    return LW_NODE(self, "Expand", boxes, lw_constant_ints(self, LW_INTS(own->classes, 1, 1)));
}

/* [classes, 1, priors], with the background's too low to be taken. */
static const char *class_scores(lw_scribe *self, const head *own) {
    const char *scores = sample_of(self, 1, own->sample, LW_INTS(own->priors, 1, own->classes));
    const char *labels = LW_NODE(self, "Range", lw_number(self, 0),
                                 lw_number(self, (double)own->classes), lw_number(self, 1));
    const char *is_background =
        LW_NODE(self, "Equal", labels, lw_number(self, (double)own->rules->background));
    scores = LW_NODE(self, "Where", is_background, lw_number(self, -INFINITY), scores);
    return lw_transpose(self, scores, LW_INTS(2, 1, 0));
}

/* Keeps only the best of each class. */
static void take_candidates(lw_scribe *self, const head *own, const char **boxes,
                            const char **scores) {
    const char *count = lw_constant_ints(self, LW_INTS(own->rules->candidates));
    const char **best = lw_node_with_results(self, "TopK", LW_NAMES(*scores, count), 2);
    if (best != NULL) {
        const char *places = LW_NODE(self, "Expand", lw_transpose(self, best[1], LW_INTS(0, 2, 1)),
                                     lw_constant_ints(self, LW_INTS(4)));
        *scores = best[0];
        *boxes = LW_NODE(self, "GatherElements", *boxes, places);
        lw_set_int(self, "axis", 1);
    }
}

/* The best rows, in the order that they had. */
static const char *keep_best(lw_scribe *self, const char *kept, const char *scores, int64_t most) {
    const char *places = best_places(self, LW_NODE(self, "GatherND", scores, kept), most);
    const char *earliness = LW_NODE(self, "Neg", lw_cast(self, places, LW_INT64, LW_FLOAT32));
    return lw_gather(self, kept, lw_gather(self, places, best_places(self, earliness, most), 0), 0);
}

/* Rows of sample, class, score and box. To the suppression, each class is a sample of its own. */
static const char *detect(lw_scribe *self, const head *own) {
    const lw_detection_output_descriptor *rules = own->rules;
    const char *boxes = move_priors(self, own);
    const char *scores = class_scores(self, own);
    if (rules->candidates >= 0 && rules->candidates < own->priors) {
        take_candidates(self, own, &boxes, &scores);
    }
    /* A box that is inside out overlaps nothing; ONNX would turn it round. */
    const char *low = lw_slice_axis(self, boxes, 2, 0, 2);
    const char *high = LW_NODE(self, "Max", low, lw_slice_axis(self, boxes, 2, 2, 4));
    const char *kept = suppress(self, lw_concat(self, LW_NAMES(low, high), 2), scores, own->priors,
                                rules->iou_threshold, rules->score_threshold);
    kept = rules->max_boxes >= 0 ? keep_best(self, kept, scores, rules->max_boxes) : kept;
    const char *labels = lw_cast(self, lw_slice_axis(self, kept, 1, 0, 1), LW_INT64, LW_FLOAT32);
    const char *samples = LW_NODE(self, "Expand", lw_number(self, (double)own->sample),
                                  LW_NODE(self, "Shape", labels));
    boxes = LW_NODE(self, "GatherND", lw_unsqueeze(self, boxes, LW_INTS(1)), kept);
    scores = lw_unsqueeze(self, LW_NODE(self, "GatherND", scores, kept), LW_INTS(1));
    return lw_concat(
        self,
        LW_NAMES(samples, labels, scores, rules->clip_after ? lw_clip(self, boxes, 0, 1) : boxes),
        1);
}

static void write_detection_output(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_shape *scores = lw_input_shape(self, 1);
    const lw_shape *priors = lw_input_shape(self, 2);
    if (lw_shape_count(scores) <= 0 || lw_shape_count(priors) <= 0) {
        lw_refuse(self, "open sizes, which --shape can fix");
        return;
    }
    head own = {&descriptor->as.detection_output, 0, priors->dims[2] / 4, 0};
    own.classes = scores->dims[1] / own.priors;
    self->now.dtype = LW_FLOAT32;
    lw_need(self, 11);
    const char *rows =
        lw_constant(self, LW_FLOAT32, LW_SHAPE(1, 7), LW_FLOATS(-1, 0, 0, 0, 0, 0, 0));
    for (own.sample = scores->dims[0] - 1; own.sample >= 0; own.sample--) {
        rows = lw_concat(self, LW_NAMES(detect(self, &own), rows), 0);
    }
    rows = fill_rows(self, rows, lw_output_shape(self, 0)->dims[2], 7);
    lw_give(self, 0,
            lw_cast(self, lw_unsqueeze(self, rows, LW_INTS(0, 1)), LW_FLOAT32,
                    lw_output_dtype(self, 0)));
}

const lw_writer_row lw_detection_writers[] = {
    {LW_KIND_DETECTION_POSTPROCESS, write_detection_postprocess},
    {LW_KIND_PRIOR_BOXES, write_prior_boxes},
    {LW_KIND_DETECTION_OUTPUT, write_detection_output},
    {0},
};
