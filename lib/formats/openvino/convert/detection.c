/* The heads of detectors. */
#include "formats/openvino/convert/tables.h"

#include <math.h>

enum {
    MOST_BOXES = 256, /* Around one cell. */
};

typedef struct boxes {
    double widths[MOST_BOXES];
    double heights[MOST_BOXES];
    size_t count;
} boxes;

static void read_grid(lw_ir_node *node, double down, double across) {
    lw_prior_boxes_descriptor *priors = &node->draft.descriptor.as.prior_boxes;
    lw_floats variances = lw_ir_floats(node, "variance");
    double one = variances.count > 0 ? variances.values[0] : 0.1F;
    priors->variances = variances.count > 1
                            ? variances
                            : lw_draft_floats(&node->draft, LW_FLOATS(one, one, one, one));
    priors->offset = lw_ir_float(node, "offset", 0);
    if (down != 0 || across != 0) {
        priors->steps = lw_draft_floats(&node->draft, LW_FLOATS(down, across));
    }
    lw_draft_bind(&node->draft, "grid", 0);
    lw_draft_bind(&node->draft, "image", 1);
}

static void convert_prior_box_clustered(lw_ir_node *node, int variant) {
    (void)variant;
    double step = lw_ir_float(node, "step", 0);
    double down = lw_ir_float(node, "step_h", 0);
    double across = lw_ir_float(node, "step_w", 0);
    read_grid(node, down != 0 ? down : step, across != 0 ? across : step);
    node->draft.descriptor.as.prior_boxes.widths = lw_ir_floats(node, "width");
    node->draft.descriptor.as.prior_boxes.heights = lw_ir_floats(node, "height");
    node->draft.descriptor.as.prior_boxes.clip = lw_ir_bool(node, "clip", true);
}

static void add_box(lw_ir_node *node, boxes *list, double size, double ratio) {
    if (lw_draft_require(&node->draft, list->count < MOST_BOXES)) {
        list->widths[list->count] = (float)(size * sqrt(ratio));
        list->heights[list->count++] = (float)(size / sqrt(ratio));
    }
}

/* The distinct ratios other than 1, each followed by its inverse if they are flipped. */
static size_t list_ratios(lw_ir_node *node, double *ratios) {
    lw_floats stated = lw_ir_floats(node, "aspect_ratio");
    bool flips = lw_ir_bool(node, "flip", false);
    size_t count = 0;
    for (size_t i = 0; i < stated.count && lw_draft_require(&node->draft, count + 2 <= MOST_BOXES);
         i++) {
        bool is_new = fabs(stated.values[i] - 1) >= 1e-6;
        for (size_t j = 0; j < count; j++) {
            is_new = is_new && fabs(stated.values[i] - ratios[j]) >= 1e-6;
        }
        ratios[count] = stated.values[i];
        ratios[count + 1] = 1 / stated.values[i];
        count += is_new ? 1 + (size_t)flips : 0;
    }
    return count;
}

static void convert_prior_box(lw_ir_node *node, int variant) {
    (void)variant;
    lw_floats least = lw_ir_floats(node, "min_size");
    lw_floats most = lw_ir_floats(node, "max_size");
    bool squares_first = lw_ir_bool(node, "min_max_aspect_ratios_order", true);
    double ratios[MOST_BOXES];
    size_t ratio_count = list_ratios(node, ratios);
    boxes list = {0};
    for (size_t i = 0; i < least.count && !node->draft.declined; i++) {
        double middle = i < most.count ? sqrt(least.values[i] * most.values[i]) : 0;
        add_box(node, &list, least.values[i], 1);
        if (i < most.count && squares_first) {
            add_box(node, &list, middle, 1);
        }
        for (size_t j = 0; j < ratio_count; j++) {
            add_box(node, &list, least.values[i], ratios[j]);
        }
        if (i < most.count && !squares_first) {
            add_box(node, &list, middle, 1);
        }
    }
    lw_draft_require(&node->draft, lw_ir_bool(node, "scale_all_sizes", true) &&
                                       lw_ir_floats(node, "fixed_size").count == 0 &&
                                       lw_ir_floats(node, "density").count == 0);
    lw_prior_boxes_descriptor *priors = &node->draft.descriptor.as.prior_boxes;
    read_grid(node, lw_ir_float(node, "step", 0), lw_ir_float(node, "step", 0));
    priors->offset = priors->steps.count > 0 ? priors->offset : 0.5;
    priors->widths = lw_draft_floats(&node->draft, (lw_floats){list.widths, list.count});
    priors->heights = lw_draft_floats(&node->draft, (lw_floats){list.heights, list.count});
    priors->clip = lw_ir_bool(node, "clip", false);
}

static void convert_detection_output(lw_ir_node *node, int variant) {
    (void)variant;
    static const lw_ir_option codings[] = {
        {"caffe.PriorBoxParameter.CORNER", LW_BOX_CORNER},
        {"caffe.PriorBoxParameter.CENTER_SIZE", LW_BOX_CENTRE_SIZE}};
    lw_ints keep = lw_ir_ints(node, "keep_top_k");
    node->draft.descriptor.as.detection_output = (lw_detection_output_descriptor){
        .coding = LW_IR_CHOICE(node, "code_type", codings),
        .background = lw_ir_int(node, "background_label_id", 0),
        .score_threshold = lw_ir_float(node, "confidence_threshold", 0),
        .iou_threshold = lw_ir_float(node, "nms_threshold", 0),
        .candidates = lw_ir_int(node, "top_k", -1),
        .max_boxes = keep.count > 0 ? keep.values[0] : -1,
        .shared_offsets = lw_ir_bool(node, "share_location", true),
        .clip_before = lw_ir_bool(node, "clip_before_nms", false),
        .clip_after = lw_ir_bool(node, "clip_after_nms", false),
    };
    int64_t rows = lw_ir_bool(node, "variance_encoded_in_target", false) ? 1 : 2;
    int64_t declared = lw_ir_input_dim(node, 2, 1);
    lw_draft_require(&node->draft, node->layer->input_count == 3 &&
                                       (declared < 0 || declared == rows) &&
                                       lw_ir_bool(node, "normalized", false) &&
                                       !lw_ir_bool(node, "decrease_label_id", false));
}

/* The further outputs are the rows again, with the score in place of the box, and their number. */
static void extend_suppression(lw_ir_node *node, bool sorts) {
    lw_draft *draft = &node->draft;
    lw_dtype index_type = lw_ir_says(node, "output_type", "i32") ? LW_INT32 : LW_INT64;
    const char *rows = lw_step_wrap(draft);
    const char *count = lw_step_size_of(draft, rows, 0);
    const char *scores =
        lw_step_plain(draft, LW_KIND_GATHER_ND, LW_NAMES(lw_ir_input(node, 1), rows));
    if (sorts) {
        const char *sorted[] = {lw_ir_step_name(node, "scores"), lw_ir_step_name(node, "order")};
        lw_layer_spec top = {.descriptor = lw_descriptor_default(LW_KIND_TOP_K),
                             .inputs = LW_NAMES(scores),
                             .outputs = {sorted, 2},
                             .field_inputs = &(lw_field_input){"k", count},
                             .field_input_count = 1};
        scores = lw_draft_step(draft, top);
        rows = lw_step_gather(draft, rows, sorted[1], 0);
    }
    const char *lists = lw_step_cast(draft, lw_step_slice(draft, rows, 1, 0, 2), LW_FLOAT32);
    const char *column =
        lw_step_cast(draft, lw_step_unsqueeze(draft, scores, LW_INTS(1)), LW_FLOAT32);
    const char *results[3];
    results[0] = lw_step_cast(draft, rows, index_type);
    results[1] = lw_step_concat(draft, LW_NAMES(lists, column), 1);
    results[2] = lw_step_cast(draft, count, index_type);
    lw_draft_end_body(draft, (lw_names){results, 3});
}

/* Before opset 5 the result was padded to a fixed size. A sixth input makes the suppression soft.
 */
static void convert_suppression(lw_ir_node *node, int variant) {
    (void)variant;
    lw_floats sigma = lw_draft_read_floats(&node->draft, lw_draft_constant_input(&node->draft, 5));
    bool is_hard =
        !lw_draft_has_input(&node->draft, 5) || (sigma.count == 1 && sigma.values[0] == 0);
    if (!lw_draft_require(&node->draft,
                          node->opset >= 5 && is_hard && node->layer->output_count == 3)) {
        return;
    }
    node->draft.descriptor.as.non_max_suppression =
        (lw_non_max_suppression_descriptor){.centred = lw_ir_says(node, "box_encoding", "center")};
    lw_draft_select_inputs(&node->draft, LW_INTS(0, 1));
    lw_draft_bind(&node->draft, "max_boxes", 2);
    lw_draft_bind(&node->draft, "iou_threshold", 3);
    lw_draft_bind(&node->draft, "score_threshold", 4);
    bool sorts = lw_ir_bool(node, "sort_result_descending", true);
    if (sorts || lw_ir_says(node, "output_type", "i32") || lw_ir_output_port(node, 1)->is_used ||
        lw_ir_output_port(node, 2)->is_used) {
        extend_suppression(node, sorts);
    } else {
        lw_draft_select_outputs(&node->draft, LW_INTS(0));
    }
}

static const lw_ir_operator rows[] = {
    {{"DetectionOutput", LW_KIND_DETECTION_OUTPUT}, convert_detection_output, 0},
    {{"NonMaxSuppression", LW_KIND_NON_MAX_SUPPRESSION}, convert_suppression, 0},
    {{"PriorBox", LW_KIND_PRIOR_BOXES}, convert_prior_box, 0},
    {{"PriorBoxClustered", LW_KIND_PRIOR_BOXES}, convert_prior_box_clustered, 0},
};

const lw_operator_table lw_ir_detection_table = LW_OPERATOR_TABLE(rows);
