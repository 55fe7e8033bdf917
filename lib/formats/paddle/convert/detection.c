/* The post-processing of detectors, as calls of plainer layers. */
#include "formats/paddle/convert/tables.h"

#include <math.h>

#define COMPUTE(op, operation, a, b) lw_paddle_compute(op, LW_ARITHMETIC_##operation, a, b)

static const char *real(lw_paddle_op *op, double value) {
    return lw_paddle_scalar(op, LW_FLOAT32, value);
}

static const char *table_of(lw_paddle_op *op, lw_floats values, lw_shape shape) {
    float *elements = lw_draft_scratch(&op->draft, values.count, sizeof *elements);
    for (size_t i = 0; elements != NULL && i < values.count; i++) {
        elements[i] = (float)values.values[i];
    }
    lw_tensor_spec spec = {.dtype = LW_FLOAT32, .shape = shape, .data = elements};
    return lw_draft_add_constant(&op->draft, "table", spec);
}

static lw_floats read_floats(const lw_paddle_op *op, const char *names) {
    const lw_paddle_attribute *found = lw_paddle_find(op->node, names);
    return found != NULL ? found->floats : (lw_floats){0};
}

static const char *sigmoid(lw_paddle_op *op, const char *input) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_ACTIVATION);
    step.as.activation.function = LW_ACTIVATION_SIGMOID;
    return lw_paddle_step(op, step, LW_NAMES(input));
}

static const char *exponential(lw_paddle_op *op, const char *input) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_UNARY);
    step.as.unary.function = LW_UNARY_EXP;
    return lw_paddle_step(op, step, LW_NAMES(input));
}

/* The width and the height of an NCHW tensor. */
static const char *extent_of(lw_paddle_op *op, const char *image) {
    const char *sizes[] = {lw_paddle_size_of(op, image, 3), lw_paddle_size_of(op, image, 2)};
    return lw_paddle_cast(op, lw_paddle_concat(op, (lw_names){sizes, 2}, 0), LW_FLOAT32);
}

/* The column and the row of each cell of an NCHW tensor, as [height, width, 2]. */
static const char *cells_of(lw_paddle_op *op, const char *image) {
    const char *terms[2];
    for (int64_t i = 0; i < 2; i++) {
        const char *places =
            lw_paddle_cast(op, lw_paddle_places_along(op, image, 3 - i), LW_FLOAT32);
        places = lw_paddle_reshape(op, places, i == 0 ? LW_INTS(1, -1, 1) : LW_INTS(-1, 1, 1));
        terms[i] =
            COMPUTE(op, MULTIPLY, places, table_of(op, LW_FLOATS(i == 0, i == 1), LW_SHAPE(2)));
    }
    return COMPUTE(op, ADD, terms[0], terms[1]);
}

static void convert_yolo_box(lw_paddle_op *op) {
    lw_floats anchors = read_floats(op, "anchors");
    int64_t count = (int64_t)anchors.count / 2;
    int64_t classes = lw_paddle_int(op, "class_num", 0);
    if (count == 0 || anchors.count % 2 != 0 || classes < 1 || classes > INT32_MAX ||
        lw_paddle_name(op, 1) == NULL) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_draft_begin_body(&op->draft);
    const char *input = lw_paddle_name(op, 0);
    int64_t overlaps = lw_paddle_int(op, "iou_aware", 0) ? count : 0;
    const char *rows = lw_paddle_cut(op, input, 1, overlaps, overlaps + count * (5 + classes));
    rows = lw_paddle_permute(op, lw_paddle_reshape(op, rows, LW_INTS(0, count, 5 + classes, -1)),
                             LW_INTS(0, 1, 3, 2));
    const char *confidence = sigmoid(op, lw_paddle_cut(op, rows, 3, 4, 5));
    if (overlaps > 0) {
        double share = lw_paddle_float(op, "iou_aware_factor", 0.5);
        const char *overlap = sigmoid(op, lw_paddle_cut(op, input, 1, 0, count));
        overlap = lw_paddle_reshape(op, overlap, LW_INTS(0, count, -1, 1));
        confidence = COMPUTE(op, POWER, confidence, real(op, 1 - share));
        confidence =
            COMPUTE(op, MULTIPLY, confidence, COMPUTE(op, POWER, overlap, real(op, share)));
    }
    const char *image = lw_paddle_cast(op, lw_paddle_name(op, 1), LW_FLOAT32);
    const char *height = lw_paddle_cut(op, image, 1, 0, 1);
    image = lw_paddle_concat(op, LW_NAMES(lw_paddle_cut(op, image, 1, 1, 2), height), 1);
    image = lw_paddle_reshape(op, image, LW_INTS(-1, 1, 1, 2));
    const char *cell = COMPUTE(op, DIVIDE, image, extent_of(op, input));

    double stretch = lw_paddle_float(op, "scale_x_y", 1);
    const char *centre = sigmoid(op, lw_paddle_cut(op, rows, 3, 0, 2));
    centre = COMPUTE(op, MULTIPLY, centre, real(op, stretch));
    centre = COMPUTE(op, ADD, centre, real(op, (1 - stretch) / 2));
    centre = COMPUTE(op, ADD, centre, lw_paddle_reshape(op, cells_of(op, input), LW_INTS(-1, 2)));
    const char *reach = exponential(op, lw_paddle_cut(op, rows, 3, 2, 4));
    reach = COMPUTE(op, MULTIPLY, reach, table_of(op, anchors, LW_SHAPE(count, 1, 2)));
    reach = COMPUTE(op, DIVIDE, reach, real(op, 2 * lw_paddle_float(op, "downsample_ratio", 32)));
    const char *first = COMPUTE(op, MULTIPLY, COMPUTE(op, SUBTRACT, centre, reach), cell);
    const char *last = COMPUTE(op, MULTIPLY, COMPUTE(op, ADD, centre, reach), cell);
    if (lw_paddle_int(op, "clip_bbox", 1)) {
        first = COMPUTE(op, MAX, first, real(op, 0));
        last = COMPUTE(op, MIN, last, COMPUTE(op, SUBTRACT, image, real(op, 1)));
    }
    const char *is_faint = lw_paddle_relate(op, LW_RELATION_LESS, confidence,
                                            real(op, lw_paddle_float(op, "conf_thresh", 0.01)));
    const char *scores = sigmoid(op, lw_paddle_cut(op, rows, 3, 5, 5 + classes));
    const char *results[] = {lw_paddle_concat(op, LW_NAMES(first, last), 3),
                             COMPUTE(op, MULTIPLY, scores, confidence)};
    for (size_t i = 0; i < 2; i++) {
        results[i] = lw_paddle_choose(op, is_faint, real(op, 0), results[i]);
        results[i] = lw_paddle_reshape(op, results[i], LW_INTS(0, -1, i == 0 ? 4 : classes));
    }
    lw_draft_end_body(&op->draft, (lw_names){results, 2});
}

static size_t add_box(double *corners, size_t count, double width, double height) {
    const double box[] = {-width / 2, -height / 2, width / 2, height / 2};
    for (size_t i = 0; i < 4; i++) {
        corners[count + i] = box[i];
    }
    return count + 4;
}

/* The corners of each of a cell's boxes, in pixels from its centre. */
static lw_floats list_priors(lw_paddle_op *op, lw_floats least, lw_floats most, lw_floats stated) {
    double *ratios = lw_draft_scratch(&op->draft, 1 + 2 * stated.count, sizeof *ratios);
    double *corners =
        lw_draft_scratch(&op->draft, 8 * least.count * (1 + stated.count), sizeof *corners);
    if (ratios == NULL || corners == NULL) {
        return (lw_floats){0};
    }
    size_t kinds = 0;
    ratios[kinds++] = 1;
    for (size_t i = 0; i < stated.count; i++) {
        bool is_new = true;
        for (size_t j = 0; j < kinds; j++) {
            is_new = is_new && fabs(ratios[j] - stated.values[i]) >= 1e-6;
        }
        ratios[kinds] = stated.values[i];
        ratios[kinds + 1] = 1 / stated.values[i];
        kinds += is_new ? 1 + (lw_paddle_int(op, "flip", 1) != 0) : 0;
    }
    size_t large_after = lw_paddle_int(op, "min_max_aspect_ratios_order", 0) ? 0 : kinds - 1;
    size_t count = 0;
    for (size_t i = 0; i < least.count * kinds; i++) {
        double size = least.values[i / kinds];
        count =
            add_box(corners, count, size * sqrt(ratios[i % kinds]), size / sqrt(ratios[i % kinds]));
        if (most.count > 0 && i % kinds == large_after) {
            size = sqrt(size * most.values[i / kinds]);
            count = add_box(corners, count, size, size);
        }
    }
    return (lw_floats){corners, count};
}

static void convert_prior_box(lw_paddle_op *op) {
    enum {
        MOST_KINDS = 256
    };
    lw_floats least = read_floats(op, "min_sizes");
    lw_floats most = read_floats(op, "max_sizes");
    lw_floats ratios = read_floats(op, "aspect_ratios");
    lw_floats variances = read_floats(op, "variances");
    if (least.count == 0 || least.count + ratios.count > MOST_KINDS || variances.count != 4 ||
        (most.count > 0 && most.count != least.count) || lw_paddle_name(op, 1) == NULL) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_floats corners = list_priors(op, least, most, ratios);
    lw_draft_begin_body(&op->draft);
    const char *image = extent_of(op, lw_paddle_name(op, 1));
    double steps[] = {lw_paddle_float(op, "step_w", 0), lw_paddle_float(op, "step_h", 0)};
    const char *step = steps[0] != 0 && steps[1] != 0
                           ? table_of(op, (lw_floats){steps, 2}, LW_SHAPE(2))
                           : COMPUTE(op, DIVIDE, image, extent_of(op, lw_paddle_name(op, 0)));
    const char *centre = cells_of(op, lw_paddle_name(op, 0));
    centre = COMPUTE(op, ADD, centre, real(op, lw_paddle_float(op, "offset", 0.5)));
    centre = lw_paddle_reshape(op, COMPUTE(op, MULTIPLY, centre, step), LW_INTS(0, 0, 1, 2));
    const char *boxes = lw_paddle_concat(op, LW_NAMES(centre, centre), 3);
    boxes = COMPUTE(op, ADD, boxes, table_of(op, corners, LW_SHAPE((int64_t)corners.count / 4, 4)));
    boxes = COMPUTE(op, DIVIDE, boxes, lw_paddle_concat(op, LW_NAMES(image, image), 0));
    if (lw_paddle_int(op, "clip", 1)) {
        boxes = COMPUTE(op, MIN, COMPUTE(op, MAX, boxes, real(op, 0)), real(op, 1));
    }
    const char *zeros = lw_paddle_filled(op, boxes, LW_FLOAT32, 0);
    lw_draft_end_body(
        &op->draft, LW_NAMES(boxes, COMPUTE(op, ADD, zeros, table_of(op, variances, LW_SHAPE(4)))));
}

static void convert_box_coder(lw_paddle_op *op) {
    lw_floats variances = read_floats(op, "variance");
    if (!lw_paddle_says(op, "code_type", "decode_center_size") || lw_paddle_name(op, 2) == NULL ||
        (variances.count != 0 && variances.count != 4)) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_draft_begin_body(&op->draft);
    lw_ints each = lw_paddle_int(op, "axis", 0) == 0 ? LW_INTS(1, -1, 4) : LW_INTS(-1, 1, 4);
    const char *priors = lw_paddle_reshape(op, lw_paddle_name(op, 0), each);
    const char *offsets = lw_paddle_name(op, 2);
    if (lw_paddle_name(op, 1) != NULL) {
        offsets =
            COMPUTE(op, MULTIPLY, offsets, lw_paddle_reshape(op, lw_paddle_name(op, 1), each));
    } else if (variances.count > 0) {
        offsets = COMPUTE(op, MULTIPLY, offsets, table_of(op, variances, LW_SHAPE(4)));
    }
    /* In pixels, a box includes its last row and column. */
    const char *edge = real(op, lw_paddle_int(op, "box_normalized", 1) ? 0 : 1);
    const char *corner = lw_paddle_cut(op, priors, 2, 0, 2);
    const char *size = COMPUTE(op, SUBTRACT, lw_paddle_cut(op, priors, 2, 2, 4), corner);
    size = COMPUTE(op, ADD, size, edge);
    const char *centre = COMPUTE(op, ADD, lw_paddle_cut(op, offsets, 2, 0, 2), real(op, 0.5));
    centre = COMPUTE(op, ADD, COMPUTE(op, MULTIPLY, centre, size), corner);
    const char *reach = exponential(op, lw_paddle_cut(op, offsets, 2, 2, 4));
    reach = COMPUTE(op, MULTIPLY, reach, size);
    reach = COMPUTE(op, MULTIPLY, reach, real(op, 0.5));
    const char *first = COMPUTE(op, SUBTRACT, centre, reach);
    const char *last = COMPUTE(op, SUBTRACT, COMPUTE(op, ADD, centre, reach), edge);
    lw_draft_end_body(&op->draft, LW_NAMES(lw_paddle_concat(op, LW_NAMES(first, last), 2)));
}

/* 1 for the highest `most` along the last axis, and 0 for the rest. */
static const char *mark_best(lw_paddle_op *op, const char *scores, int64_t axis, int64_t most) {
    lw_field_input count = {
        "k", COMPUTE(op, MIN, lw_paddle_size_of(op, scores, axis), lw_paddle_whole(op, most))};
    const char *best = lw_arena_format(op->draft.scratch, "%s/best", count.tensor);
    lw_draft_try(&op->draft, best != NULL ? LW_OK : LW_NO_MEMORY(op->draft.error));
    lw_layer_spec search = {.descriptor = lw_descriptor_default(LW_KIND_TOP_K),
                            .inputs = LW_NAMES(scores),
                            .outputs = LW_NAMES("", best),
                            .field_inputs = &count,
                            .field_input_count = 1};
    lw_draft_step(&op->draft, search);
    lw_descriptor scatter = lw_descriptor_default(LW_KIND_SCATTER_ELEMENTS);
    scatter.as.scatter_elements.axis = axis;
    const char *zeros = lw_paddle_filled(op, scores, LW_FLOAT32, 0);
    return lw_paddle_step(op, scatter,
                          LW_NAMES(zeros, best, lw_paddle_filled(op, best, LW_FLOAT32, 1)));
}

static const char *pick_rows(lw_paddle_op *op, const char *input, const char *indices) {
    return lw_paddle_step(op, lw_descriptor_default(LW_KIND_GATHER_ND), LW_NAMES(input, indices));
}

/* Rows of sample, class and box. A box that is inside out overlaps nothing. */
static const char *suppress(lw_paddle_op *op, const char *lowest) {
    const char *scores = lw_paddle_name(op, 1);
    int64_t candidates = lw_paddle_int(op, "nms_top_k", -1);
    if (candidates >= 0) {
        const char *marks = mark_best(op, scores, 2, candidates);
        scores = lw_paddle_choose(op, lw_paddle_relate(op, LW_RELATION_GREATER, marks, real(op, 0)),
                                  scores, lowest);
    }
    const char *labels =
        lw_paddle_reshape(op, lw_paddle_places_along(op, scores, 1), LW_INTS(-1, 1));
    const char *background = lw_paddle_whole(op, lw_paddle_int(op, "background_label", 0));
    scores = lw_paddle_choose(op, lw_paddle_relate(op, LW_RELATION_EQUAL, labels, background),
                              lowest, scores);
    const char *first = lw_paddle_cut(op, lw_paddle_name(op, 0), 2, 0, 2);
    const char *last = COMPUTE(op, MAX, lw_paddle_cut(op, lw_paddle_name(op, 0), 2, 2, 4), first);
    int64_t most = lw_paddle_int(op, "keep_top_k", -1);
    lw_descriptor step = lw_descriptor_default(LW_KIND_NON_MAX_SUPPRESSION);
    step.as.non_max_suppression.max_boxes = most >= 0 ? most : INT32_MAX;
    step.as.non_max_suppression.iou_threshold = lw_paddle_float(op, "nms_threshold", 0.3);
    step.as.non_max_suppression.score_threshold = lw_paddle_float(op, "score_threshold", 0);
    return lw_paddle_step(op, step,
                          LW_NAMES(lw_paddle_concat(op, LW_NAMES(first, last), 2), scores));
}

static void convert_suppression(lw_paddle_op *op) {
    const lw_shape *given = &lw_paddle_operand(op, 0)->shape;
    if (given->rank != 3 || given->dims[2] != 4 || lw_paddle_operand(op, 1)->shape.rank != 3 ||
        lw_paddle_name(op, 2) != NULL || !lw_paddle_int(op, "normalized", 1) ||
        lw_paddle_float(op, "nms_eta", 1) < 1) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_draft_begin_body(&op->draft);
    const char *scores = lw_paddle_name(op, 1);
    const char *lowest = real(op, -INFINITY);
    const char *kept = suppress(op, lowest);
    const char *samples =
        lw_paddle_reshape(op, lw_paddle_places_along(op, scores, 0), LW_INTS(-1, 1));
    const char *owners = lw_paddle_permute(op, lw_paddle_cut(op, kept, 1, 0, 1), LW_INTS(1, 0));
    const char *belongs = lw_paddle_relate(op, LW_RELATION_EQUAL, samples, owners);
    const char *chosen = lw_paddle_cast(op, belongs, LW_FLOAT32);
    int64_t most = lw_paddle_int(op, "keep_top_k", -1);
    if (most >= 0) {
        const char *own = lw_paddle_choose(op, belongs, pick_rows(op, scores, kept), lowest);
        chosen = COMPUTE(op, MULTIPLY, chosen, mark_best(op, own, 1, most));
        const char *places =
            lw_paddle_step(op, lw_descriptor_default(LW_KIND_NON_ZERO), LW_NAMES(chosen));
        kept = lw_paddle_pick(op, kept, lw_paddle_pick(op, places, lw_paddle_whole(op, 1)));
    }
    const char *sample = lw_paddle_cut(op, kept, 1, 0, 1);
    const char *box = lw_paddle_cut(op, kept, 1, 2, 3);
    const char *columns[] = {
        lw_paddle_cast(op, lw_paddle_cut(op, kept, 1, 1, 2), LW_FLOAT32),
        lw_paddle_reshape(op, pick_rows(op, scores, kept), LW_INTS(-1, 1)),
        pick_rows(op, lw_paddle_name(op, 0), lw_paddle_concat(op, LW_NAMES(sample, box), 1)),
    };
    const char *index =
        COMPUTE(op, ADD, COMPUTE(op, MULTIPLY, sample, lw_paddle_size_of(op, scores, 2)), box);
    lw_draft_end_body(
        &op->draft, LW_NAMES(lw_paddle_concat(op, (lw_names){columns, 3}, 1),
                             lw_paddle_cast(op, index, LW_INT32),
                             lw_paddle_cast(op, lw_paddle_total(op, chosen, 1, false), LW_INT32)));
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("yolo_box", "yolo_box", CALL, convert_yolo_box, 0, "X ImgSize", "Boxes Scores"),
    LW_PADDLE_ROWS("prior_box", "prior_box", CALL, convert_prior_box, 0, "Input Image",
                   "Boxes Variances"),
    LW_PADDLE_ROWS("box_coder", "box_coder", CALL, convert_box_coder, 0,
                   "PriorBox PriorBoxVar TargetBox", "OutputBox"),
    LW_PADDLE_ROWS("multiclass_nms3", "multiclass_nms3", CALL, convert_suppression, 0,
                   "BBoxes Scores RoisNum", "Out Index NmsRoisNum"),
};

const lw_operator_table lw_paddle_detection = LW_OPERATOR_TABLE(rows);
