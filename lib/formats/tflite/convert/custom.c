/* The custom operators that many published models hold. */
#include "formats/tflite/convert/tables.h"
#include "formats/tflite/flex.h"

#include <string.h>

static int64_t read_count(const tflite_op *op, const char *key, double fallback) {
    double count = tflite_flex_number(op->custom_options, key, fallback);
    return count >= 0 && count <= INT32_MAX ? (int64_t)count : -1;
}

/* Keys that start with an underscore are TensorFlow's notes, such as the shapes of the results. */
static void require_known_keys(tflite_op *op, lw_names keys) {
    tflite_flex_entry entry;
    for (size_t i = 0; tflite_flex_entry_at(op->custom_options, i, &entry); i++) {
        bool is_known = entry.key[0] == '_';
        for (size_t k = 0; k < keys.count; k++) {
            is_known = is_known || (entry.is_number && strcmp(keys.values[k], entry.key) == 0);
        }
        lw_draft_require(&op->draft, is_known);
    }
}

static void convert_postprocess(tflite_op *op) {
    lw_bytes options = op->custom_options;
    require_known_keys(op, LW_NAMES("num_classes", "max_detections", "use_regular_nms",
                                    "detections_per_class", "max_classes_per_detection",
                                    "nms_score_threshold", "nms_iou_threshold", "y_scale",
                                    "x_scale", "h_scale", "w_scale"));
    *TFLITE_FIELDS(op, detection_postprocess) = (lw_detection_postprocess_descriptor){
        .classes = read_count(op, "num_classes", 0),
        .max_detections = read_count(op, "max_detections", 0),
        .per_class = read_count(op, "use_regular_nms", 0) != 0,
        .max_per_class = read_count(op, "detections_per_class", 100),
        .classes_per_box = read_count(op, "max_classes_per_detection", 0),
        .score_threshold = tflite_flex_number(options, "nms_score_threshold", 0),
        .iou_threshold = tflite_flex_number(options, "nms_iou_threshold", 0),
        .scales = lw_draft_floats(&op->draft, LW_FLOATS(tflite_flex_number(options, "y_scale", 0),
                                                        tflite_flex_number(options, "x_scale", 0),
                                                        tflite_flex_number(options, "h_scale", 0),
                                                        tflite_flex_number(options, "w_scale", 0))),
    };
}

/* MediaPipe's options are a C struct: the padding, then the strides in width and in height. */
static void convert_transposed_with_bias(tflite_op *op) {
    enum {
        SAME = 1,
        VALID = 2
    };
    int32_t options[3] = {0};
    lw_shape input = tflite_stated(op, 0).shape;
    lw_shape weights = tflite_stated(op, 1).shape;
    if (op->custom_options.size == sizeof options) {
        memcpy(options, op->custom_options.data, sizeof options);
    }
    if ((options[0] != SAME && options[0] != VALID) || options[1] < 1 || options[2] < 1 ||
        input.rank != 4 || weights.rank != 4) {
        lw_draft_decline(&op->draft);
        return;
    }
    int64_t pads[4] = {0};
    for (size_t i = 0; options[0] == SAME && i < 2; i++) {
        int64_t size = input.dims[1 + i];
        int64_t total = weights.dims[1 + i] - (size - 1) % options[2 - i] - 1;
        pads[i] = total > 0 ? total / 2 : 0;
        pads[2 + i] = total > 0 ? total - pads[i] : 0;
        op->draft.declined |= size < 1;
    }
    lw_conv_transpose_descriptor *conv = TFLITE_FIELDS(op, conv_transpose);
    conv->strides = lw_draft_ints(&op->draft, LW_INTS(options[2], options[1]));
    conv->pads = lw_draft_ints(&op->draft, (lw_ints){pads, LW_COUNT(pads)});
    conv->layout = LW_CHANNELS_LAST;
    conv->weight_layout = LW_WEIGHTS_OHWI;
}

static const tflite_converter rows[] = {
    {{"TFLite_Detection_PostProcess", LW_KIND_DETECTION_POSTPROCESS}, convert_postprocess, 0},
    {{"Convolution2DTransposeBias", LW_KIND_CONV_TRANSPOSE}, convert_transposed_with_bias, 0},
};

const lw_operator_table tflite_custom_table = LW_OPERATOR_TABLE(rows);
