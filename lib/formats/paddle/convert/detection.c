/* The boxes of detectors, from their anchors and offsets, as calls of plainer layers. */
#include "formats/paddle/convert/tables.h"

#include <math.h>

#define COMPUTE(draft, operation, a, b) lw_step_arithmetic(draft, LW_ARITHMETIC_##operation, a, b)

static const char *real(lw_draft *draft, double value) {
    return lw_step_number(draft, LW_FLOAT32, value);
}

static const char *table_of(lw_draft *draft, lw_floats values, lw_shape shape) {
    float *elements = lw_draft_scratch(draft, values.count, sizeof *elements);
    for (size_t i = 0; elements != NULL && i < values.count; i++) {
        elements[i] = (float)values.values[i];
    }
    lw_tensor_spec spec = {.dtype = LW_FLOAT32, .shape = shape, .data = elements};
    return lw_draft_add_constant(draft, "table", spec);
}

static const char *sigmoid(lw_draft *draft, const char *input) {
    return lw_step_activate(draft, input, (lw_activation_descriptor){LW_ACTIVATION_SIGMOID, 0, 0});
}

/* The width and the height of an NCHW tensor. */
static const char *extent_of(lw_draft *draft, const char *image) {
    const char *width = lw_step_size_of(draft, image, 3);
    const char *height = lw_step_size_of(draft, image, 2);
    return lw_step_cast(draft, lw_step_concat(draft, LW_NAMES(width, height), 0), LW_FLOAT32);
}

/* The column and the row of each cell of an NCHW tensor, as [height, width, 2]. */
static const char *cells_of(lw_draft *draft, const char *image) {
    const char *terms[2];
    for (int64_t i = 0; i < 2; i++) {
        const char *places =
            lw_step_cast(draft, lw_step_places_along(draft, image, 3 - i), LW_FLOAT32);
        places = lw_step_reshape(draft, places, i == 0 ? LW_INTS(1, -1, 1) : LW_INTS(-1, 1, 1));
        terms[i] = COMPUTE(draft, MULTIPLY, places,
                           table_of(draft, LW_FLOATS(i == 0, i == 1), LW_SHAPE(2)));
    }
    return COMPUTE(draft, ADD, terms[0], terms[1]);
}

/* `rows` is [batch, anchors, cells, 5 + classes]. The input's first `overlaps` channels may
 * foretell how well each anchor's box fits. */
static const char *yolo_confidence(lw_paddle_op *op, const char *rows, int64_t overlaps) {
    lw_draft *draft = &op->draft;
    const char *input = lw_paddle_name(op, 0);
    const char *confidence = sigmoid(draft, lw_step_slice(draft, rows, 3, 4, 5));
    if (overlaps > 0) {
        double share = lw_paddle_float(op, "iou_aware_factor", 0.5);
        const char *overlap = sigmoid(draft, lw_step_slice(draft, input, 1, 0, overlaps));
        overlap = lw_step_reshape(draft, overlap, LW_INTS(0, overlaps, -1, 1));
        confidence = COMPUTE(draft, POWER, confidence, real(draft, 1 - share));
        confidence = COMPUTE(draft, MULTIPLY, confidence,
                             COMPUTE(draft, POWER, overlap, real(draft, share)));
    }
    return confidence;
}

/* In pixels of the image. */
static const char *yolo_corners(lw_paddle_op *op, const char *rows, lw_floats anchors) {
    lw_draft *draft = &op->draft;
    const char *input = lw_paddle_name(op, 0);
    int64_t count = (int64_t)anchors.count / 2;
    const char *image = lw_step_cast(draft, lw_paddle_name(op, 1), LW_FLOAT32);
    const char *height = lw_step_slice(draft, image, 1, 0, 1);
    image = lw_step_concat(draft, LW_NAMES(lw_step_slice(draft, image, 1, 1, 2), height), 1);
    image = lw_step_reshape(draft, image, LW_INTS(-1, 1, 1, 2));
    const char *cell = COMPUTE(draft, DIVIDE, image, extent_of(draft, input));

    double stretch = lw_paddle_float(op, "scale_x_y", 1);
    const char *centre = sigmoid(draft, lw_step_slice(draft, rows, 3, 0, 2));
    centre = COMPUTE(draft, MULTIPLY, centre, real(draft, stretch));
    centre = COMPUTE(draft, ADD, centre, real(draft, (1 - stretch) / 2));
    centre =
        COMPUTE(draft, ADD, centre, lw_step_reshape(draft, cells_of(draft, input), LW_INTS(-1, 2)));
    const char *reach = lw_step_unary(draft, LW_UNARY_EXP, lw_step_slice(draft, rows, 3, 2, 4));
    reach = COMPUTE(draft, MULTIPLY, reach, table_of(draft, anchors, LW_SHAPE(count, 1, 2)));
    reach =
        COMPUTE(draft, DIVIDE, reach, real(draft, 2 * lw_paddle_float(op, "downsample_ratio", 32)));
    const char *first = COMPUTE(draft, MULTIPLY, COMPUTE(draft, SUBTRACT, centre, reach), cell);
    const char *last = COMPUTE(draft, MULTIPLY, COMPUTE(draft, ADD, centre, reach), cell);
    if (lw_paddle_int(op, "clip_bbox", 1)) {
        first = COMPUTE(draft, MAX, first, real(draft, 0));
        last = COMPUTE(draft, MIN, last, COMPUTE(draft, SUBTRACT, image, real(draft, 1)));
    }
    return lw_step_concat(draft, LW_NAMES(first, last), 3);
}

static void convert_yolo_box(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_floats anchors = lw_paddle_floats(op, "anchors");
    int64_t count = (int64_t)anchors.count / 2;
    int64_t classes = lw_paddle_int(op, "class_num", 0);
    if (count == 0 || anchors.count % 2 != 0 || classes < 1 || classes > INT32_MAX ||
        lw_paddle_name(op, 1) == NULL) {
        lw_draft_decline(draft);
        return;
    }
    lw_draft_begin_body(draft);
    const char *input = lw_paddle_name(op, 0);
    int64_t overlaps = lw_paddle_int(op, "iou_aware", 0) ? count : 0;
    const char *rows = lw_step_slice(draft, input, 1, overlaps, overlaps + count * (5 + classes));
    rows = lw_step_permute(draft, lw_step_reshape(draft, rows, LW_INTS(0, count, 5 + classes, -1)),
                           LW_INTS(0, 1, 3, 2));
    const char *confidence = yolo_confidence(op, rows, overlaps);
    const char *corners = yolo_corners(op, rows, anchors);
    const char *is_faint = lw_step_compare(draft, LW_RELATION_LESS, confidence,
                                           real(draft, lw_paddle_float(op, "conf_thresh", 0.01)));
    const char *scores = sigmoid(draft, lw_step_slice(draft, rows, 3, 5, 5 + classes));
    const char *results[] = {corners, COMPUTE(draft, MULTIPLY, scores, confidence)};
    for (size_t i = 0; i < 2; i++) {
        results[i] = lw_step_where(draft, is_faint, real(draft, 0), results[i]);
        results[i] = lw_step_reshape(draft, results[i], LW_INTS(0, -1, i == 0 ? 4 : classes));
    }
    lw_draft_end_body(draft, (lw_names){results, 2});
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
    lw_draft *draft = &op->draft;
    enum {
        MOST_KINDS = 256
    };
    lw_floats least = lw_paddle_floats(op, "min_sizes");
    lw_floats most = lw_paddle_floats(op, "max_sizes");
    lw_floats ratios = lw_paddle_floats(op, "aspect_ratios");
    lw_floats variances = lw_paddle_floats(op, "variances");
    if (least.count == 0 || least.count + ratios.count > MOST_KINDS || variances.count != 4 ||
        (most.count > 0 && most.count != least.count) || lw_paddle_name(op, 1) == NULL) {
        lw_draft_decline(draft);
        return;
    }
    lw_floats corners = list_priors(op, least, most, ratios);
    lw_draft_begin_body(draft);
    const char *image = extent_of(draft, lw_paddle_name(op, 1));
    double steps[] = {lw_paddle_float(op, "step_w", 0), lw_paddle_float(op, "step_h", 0)};
    const char *step = steps[0] != 0 && steps[1] != 0
                           ? table_of(draft, (lw_floats){steps, 2}, LW_SHAPE(2))
                           : COMPUTE(draft, DIVIDE, image, extent_of(draft, lw_paddle_name(op, 0)));
    const char *centre = cells_of(draft, lw_paddle_name(op, 0));
    centre = COMPUTE(draft, ADD, centre, real(draft, lw_paddle_float(op, "offset", 0.5)));
    centre = lw_step_reshape(draft, COMPUTE(draft, MULTIPLY, centre, step), LW_INTS(0, 0, 1, 2));
    const char *boxes = lw_step_concat(draft, LW_NAMES(centre, centre), 3);
    boxes = COMPUTE(draft, ADD, boxes,
                    table_of(draft, corners, LW_SHAPE((int64_t)corners.count / 4, 4)));
    boxes = COMPUTE(draft, DIVIDE, boxes, lw_step_concat(draft, LW_NAMES(image, image), 0));
    if (lw_paddle_int(op, "clip", 1)) {
        boxes = COMPUTE(draft, MAX, boxes, real(draft, 0));
        boxes = COMPUTE(draft, MIN, boxes, real(draft, 1));
    }
    const char *zeros = lw_step_fill(draft, boxes, LW_FLOAT32, 0);
    const char *spreads = COMPUTE(draft, ADD, zeros, table_of(draft, variances, LW_SHAPE(4)));
    lw_draft_end_body(draft, LW_NAMES(boxes, spreads));
}

static void convert_box_coder(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_floats variances = lw_paddle_floats(op, "variance");
    if (!lw_paddle_says(op, "code_type", "decode_center_size") || lw_paddle_name(op, 2) == NULL ||
        (variances.count != 0 && variances.count != 4)) {
        lw_draft_decline(draft);
        return;
    }
    lw_draft_begin_body(draft);
    lw_ints each = lw_paddle_int(op, "axis", 0) == 0 ? LW_INTS(1, -1, 4) : LW_INTS(-1, 1, 4);
    const char *priors = lw_step_reshape(draft, lw_paddle_name(op, 0), each);
    const char *offsets = lw_paddle_name(op, 2);
    if (lw_paddle_name(op, 1) != NULL) {
        offsets =
            COMPUTE(draft, MULTIPLY, offsets, lw_step_reshape(draft, lw_paddle_name(op, 1), each));
    } else if (variances.count > 0) {
        offsets = COMPUTE(draft, MULTIPLY, offsets, table_of(draft, variances, LW_SHAPE(4)));
    }
    /* In pixels, a box includes its last row and column. */
    const char *edge = real(draft, lw_paddle_int(op, "box_normalized", 1) ? 0 : 1);
    const char *corner = lw_step_slice(draft, priors, 2, 0, 2);
    const char *size = COMPUTE(draft, SUBTRACT, lw_step_slice(draft, priors, 2, 2, 4), corner);
    size = COMPUTE(draft, ADD, size, edge);
    const char *shift = lw_step_slice(draft, offsets, 2, 0, 2);
    const char *centre = COMPUTE(draft, ADD, shift, real(draft, 0.5));
    centre = COMPUTE(draft, ADD, COMPUTE(draft, MULTIPLY, centre, size), corner);
    const char *reach = lw_step_unary(draft, LW_UNARY_EXP, lw_step_slice(draft, offsets, 2, 2, 4));
    reach = COMPUTE(draft, MULTIPLY, reach, size);
    reach = COMPUTE(draft, MULTIPLY, reach, real(draft, 0.5));
    const char *first = COMPUTE(draft, SUBTRACT, centre, reach);
    const char *last = COMPUTE(draft, SUBTRACT, COMPUTE(draft, ADD, centre, reach), edge);
    lw_draft_end_body(draft, LW_NAMES(lw_step_concat(draft, LW_NAMES(first, last), 2)));
}

static const lw_paddle_converter rows[] = {
    LW_PADDLE_ROWS("yolo_box", "yolo_box", CALL, convert_yolo_box, 0, "X ImgSize", "Boxes Scores"),
    LW_PADDLE_ROWS("prior_box", "prior_box", CALL, convert_prior_box, 0, "Input Image",
                   "Boxes Variances"),
    LW_PADDLE_ROWS("box_coder", "box_coder", CALL, convert_box_coder, 0,
                   "PriorBox PriorBoxVar TargetBox", "OutputBox"),
};

const lw_operator_table lw_paddle_detection = LW_OPERATOR_TABLE(rows);
