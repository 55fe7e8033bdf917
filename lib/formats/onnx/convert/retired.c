/* Experimental operators that ONNX has retired, and that old files still hold. Those which are
 * another spelling of a current operator are in its family's table. */
#include "formats/onnx/convert/tables.h"

/* The border is left, top, right, bottom. A "scale" is the height and width that are kept. */
static void convert_crop(lw_onnx_node *node, int variant) {
    (void)variant;
    static const int64_t axes[] = {2, 3};
    lw_ints border = lw_onnx_ints(node, "border");
    lw_ints sizes = lw_onnx_ints(node, "scale");
    int64_t *bounds = lw_draft_scratch(&node->draft, 4, sizeof *bounds);
    bool fits = bounds != NULL && border.count == 4 && (sizes.count == 0 || sizes.count == 2);
    for (size_t i = 0; fits && i < 4 + sizes.count; i++) {
        int64_t value = i < 4 ? border.values[i] : sizes.values[i - 4];
        fits = value >= 0 && value <= INT32_MAX;
    }
    if (!fits) {
        lw_draft_decline(&node->draft);
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        int64_t cut = border.values[3 - i];
        bounds[i] = border.values[1 - i];
        bounds[2 + i] =
            sizes.count > 0 ? bounds[i] + sizes.values[i] : (cut > 0 ? -cut : INT64_MAX);
    }
    lw_strided_slice_descriptor *slice = &node->draft.descriptor.as.strided_slice;
    slice->begin = (lw_ints){bounds, 2};
    slice->end = (lw_ints){bounds + 2, 2};
    slice->axes = (lw_ints){axes, 2};
}

static void convert_image_scaler(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_scale_bias_descriptor *affine = &node->draft.descriptor.as.scale_bias;
    affine->scales = lw_draft_floats(&node->draft, LW_FLOATS(lw_onnx_float(node, "scale", 1)));
    affine->biases = lw_onnx_floats(node, "bias");
}

static void convert_scale(lw_onnx_node *node, int variant) {
    (void)variant;
    node->draft.descriptor.as.activation.function = LW_ACTIVATION_AFFINE;
    node->draft.descriptor.as.activation.alpha = lw_onnx_float(node, "scale", 1);
}

/* The input gives the shape by its elements or by its own shape; only the latter can be extended.
 */
static void convert_constant_fill(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_fill_descriptor *fill = &node->draft.descriptor.as.fill;
    fill->dtype = lw_onnx_dtype(node, "dtype", LW_FLOAT32);
    fill->value = lw_onnx_float(node, "value", 0);
    if (lw_onnx_int(node, "input_as_shape", 0) != 0) {
        lw_draft_bind(&node->draft, "shape", 0);
    } else {
        fill->shape =
            lw_onnx_ints(node, lw_draft_has_input(&node->draft, 0) ? "extra_shape" : "shape");
    }
}

static const lw_onnx_operator rows[] = {
    {{"ConstantFill", LW_KIND_FILL}, convert_constant_fill, 0},
    {{"Crop", LW_KIND_STRIDED_SLICE}, convert_crop, 0},
    {{"ImageScaler", LW_KIND_SCALE_BIAS}, convert_image_scaler, 0},
    {{"Scale", LW_KIND_ACTIVATION}, convert_scale, 0},
};

const lw_operator_table lw_onnx_retired_table = LW_OPERATOR_TABLE(rows);
