/* Convolutions and matrix products. */
#include "formats/mnn/convert/tables.h"

enum {
    COMMON,
    WEIGHTS,
    BIAS,
    CODED,
    INT8_CODES,
    SPARSITY,
    EXTERNAL
};
enum {
    PAD_X,
    PAD_Y,
    KERNEL_X,
    KERNEL_Y,
    STRIDE_X,
    STRIDE_Y,
    DILATE_X,
    DILATE_Y,
    PAD_MODE,
    GROUPS,
    OUTPUTS,
    INPUTS,
    RELU,
    RELU6,
    PADS,
    OUTPUT_PADS,
    HAS_OUTPUT_SHAPE
};
enum {
    PAD_VALID = 1,
    PAD_SAME = 2,
    DEPTHWISE = 1
};

static lw_ints read_pair(mnn_op *op, lw_fb_table common, unsigned across, int64_t fallback) {
    return lw_draft_ints(&op->draft, LW_INTS(lw_fb_int(common, across + 1, LW_INT32, fallback),
                                             lw_fb_int(common, across, LW_INT32, fallback)));
}

static lw_ints read_pads(mnn_op *op, lw_fb_table common) {
    lw_ints pads = mnn_ints(op, common, PADS);
    pads = pads.count > 0 ? pads : read_pair(op, common, PAD_X, 0);
    if (pads.count != 2) {
        lw_draft_require(&op->draft, pads.count == 4);
        return pads;
    }
    return lw_draft_ints(&op->draft,
                         LW_INTS(pads.values[0], pads.values[1], pads.values[0], pads.values[1]));
}

/* MNN takes an input of three axes to have a width of 1, and gives a result of three axes. */
static void drop_width(mnn_op *op, lw_conv_descriptor *conv) {
    const int64_t *pads = conv->pads.values;
    if (mnn_known(op, 0).shape.rank != 3 || !lw_draft_is_well(&op->draft) ||
        !lw_draft_require(&op->draft,
                          conv->kernel.values[1] == 1 &&
                              (conv->pads.count == 0 || (pads[1] == 0 && pads[3] == 0)))) {
        return;
    }
    conv->kernel.count = conv->strides.count = conv->dilations.count = 1;
    if (conv->pads.count > 0) {
        conv->pads = lw_draft_ints(&op->draft, LW_INTS(pads[0], pads[2]));
    }
}

static lw_conv_descriptor read_window(mnn_op *op, lw_fb_table common) {
    lw_conv_descriptor conv = lw_descriptor_default(LW_KIND_CONV).as.conv;
    /* MNN goes by the weights' sizes, and by one of the ways to pad and to rectify. */
    LW_FB_IGNORE(common, PAD_X, PAD_Y, GROUPS, OUTPUTS, INPUTS, RELU, PADS, OUTPUT_PADS,
                 HAS_OUTPUT_SHAPE);
    /* It takes one form of the weights. The sparsity only chooses a faster kernel. */
    LW_FB_IGNORE(op->parameters, WEIGHTS, BIAS, CODED, INT8_CODES, SPARSITY, EXTERNAL);
    conv.kernel = read_pair(op, common, KERNEL_X, 1);
    conv.strides = read_pair(op, common, STRIDE_X, 1);
    conv.dilations = read_pair(op, common, DILATE_X, 1);
    int64_t padding = lw_fb_int(common, PAD_MODE, LW_UINT8, 0);
    if (padding == PAD_SAME) {
        conv.padding = LW_PADDING_SAME_UPPER;
    } else {
        conv.pads = read_pads(op, common);
    }
    /* MNN would move the windows by such pads, but not count them in the result's size. */
    if (padding == PAD_VALID && op->draft.descriptor.kind == LW_KIND_CONV) {
        mnn_require_no_pads(op, conv.pads);
    }
    conv.groups = lw_fb_int(common, op->variant == DEPTHWISE ? OUTPUTS : GROUPS, LW_INT32, 1);
    conv.layout = mnn_layout(op);
    if (lw_fb_bool(common, RELU6, false)) {
        conv.activation = LW_ACTIVATION_CLIP;
        conv.activation_beta = 6;
    } else if (lw_fb_bool(common, RELU, false)) {
        conv.activation = LW_ACTIVATION_RELU;
    }
    if (lw_draft_require(&op->draft, conv.groups > 0)) {
        lw_draft_require(&op->draft, conv.kernel.values[0] > 0 && conv.kernel.values[1] > 0);
    }
    drop_width(op, &conv);
    return conv;
}

static mnn_stored find_weights(mnn_op *op) {
    return lw_fb_has(op->parameters, CODED) && !lw_fb_has(op->parameters, WEIGHTS)
               ? mnn_decode(op, lw_fb_child(op->parameters, CODED), mnn_external(op, EXTERNAL))
               : mnn_find(op, op->parameters, WEIGHTS, LW_FLOAT32, mnn_external(op, EXTERNAL), 0);
}

/* As OIHW. The stated number of inputs is 0 in old files, and that of one group in some. */
static lw_shape find_shape(mnn_op *op, const lw_conv_descriptor *conv, size_t weights) {
    lw_fb_table common = lw_fb_child(op->parameters, COMMON);
    int64_t outputs = lw_fb_int(common, OUTPUTS, LW_INT32, 0);
    const int64_t *kernel = conv->kernel.values;
    if (!lw_draft_require(&op->draft, outputs > 0 && outputs % conv->groups == 0)) {
        return (lw_shape){0};
    }
    int64_t inputs =
        mnn_channels(op) > 0 ? mnn_channels(op) : lw_fb_int(common, INPUTS, LW_INT32, 0);
    inputs =
        weights > 0 ? (int64_t)weights / outputs / kernel[0] / kernel[1] : inputs / conv->groups;
    lw_draft_require(&op->draft, inputs > 0);
    return conv->kernel.count == 1 ? LW_SHAPE(outputs, inputs, kernel[0])
                                   : LW_SHAPE(outputs, inputs, kernel[0], kernel[1]);
}

static void add_weights(mnn_op *op, mnn_stored weights, lw_shape shape, int64_t outputs) {
    mnn_stored bias = mnn_find(op, op->parameters, BIAS, LW_FLOAT32, mnn_external(op, EXTERNAL),
                               lw_fb_has(op->parameters, CODED) ? 2 : 1);
    const char *kernel = mnn_add_weight(op, "weights", weights, shape);
    bool has_bias = bias.array.data != NULL || weights.array.data == NULL;
    lw_draft_set_inputs(
        &op->draft,
        LW_NAMES(mnn_input(op, 0), kernel,
                 has_bias ? mnn_add_weight(op, "bias", bias, LW_SHAPE(outputs)) : NULL));
}

static void convert_conv(mnn_op *op) {
    lw_conv_descriptor *conv = MNN_FIELDS(op, conv);
    *conv = read_window(op, lw_fb_child(op->parameters, COMMON));
    if (!mnn_expect(op, 1, 3) || op->draft.inputs.count > 1) {
        return;
    }
    if (mnn_known(op, 0).dtype == LW_INT8) {
        lw_fb_table codes = lw_fb_child(op->parameters, INT8_CODES);
        mnn_finish_int8_conv(op, codes, find_shape(op, conv, lw_fb_bytes(codes, 0).size));
        return;
    }
    mnn_stored weights = find_weights(op);
    lw_shape shape = find_shape(op, conv, lw_array_count(&weights.array));
    bool has_only_codes =
        weights.array.data == NULL && lw_fb_has(lw_fb_child(op->parameters, INT8_CODES), 0);
    if (lw_draft_require(&op->draft, !has_only_codes)) {
        add_weights(op, weights, shape, shape.dims[0]);
    }
}

static void convert_deconv(mnn_op *op) {
    lw_fb_table common = lw_fb_child(op->parameters, COMMON);
    lw_conv_descriptor conv = read_window(op, common);
    lw_conv_transpose_descriptor *fields = MNN_FIELDS(op, conv_transpose);
    fields->kernel = conv.kernel;
    fields->strides = conv.strides;
    fields->dilations = conv.dilations;
    fields->pads = conv.pads;
    fields->padding = conv.padding;
    fields->groups = conv.groups;
    fields->layout = conv.layout;
    fields->activation = conv.activation;
    fields->activation_beta = conv.activation_beta;
    fields->output_padding = mnn_ints(op, common, OUTPUT_PADS);
    if (fields->output_padding.count > conv.kernel.count) {
        fields->output_padding.count = conv.kernel.count;
    }
    size_t count = op->draft.inputs.count;
    if (mnn_expect(op, 1, 4) && lw_fb_bool(common, HAS_OUTPUT_SHAPE, false)) {
        lw_array stated = mnn_known(op, --count);
        lw_ints sizes = lw_draft_read_ints(&op->draft, &stated);
        if (lw_draft_require(&op->draft, count > 0 && sizes.count == 4)) {
            fields->output_size = (lw_ints){sizes.values + 1, 2};
            op->draft.layer_input_count = count;
            lw_draft_absorb(&op->draft, LW_INTS((int64_t)count));
        }
    }
    if (!lw_draft_require(&op->draft, count <= 3) || count > 1) {
        return;
    }
    mnn_stored weights = find_weights(op);
    lw_shape shape = find_shape(op, &conv, lw_array_count(&weights.array));
    if (lw_draft_is_well(&op->draft)) {
        int64_t outputs = shape.dims[0];
        shape.dims[0] = shape.dims[1] * conv.groups;
        shape.dims[1] = outputs / conv.groups;
        add_weights(op, weights, shape, outputs);
    }
}

static void convert_conv_3d(mnn_op *op) {
    enum {
        DILATIONS_3D,
        STRIDES_3D,
        KERNEL_3D,
        PADS_3D,
        PAD_MODE_3D,
        INPUTS_3D,
        OUTPUTS_3D,
        RELU_3D,
        RELU6_3D,
        GROUPS_3D,
        EXTERNAL_3D = 3
    };
    lw_fb_table common = lw_fb_child(op->parameters, COMMON);
    lw_conv_descriptor *conv = MNN_FIELDS(op, conv);
    conv->dilations = mnn_ints(op, common, DILATIONS_3D);
    conv->strides = mnn_ints(op, common, STRIDES_3D);
    conv->kernel = mnn_ints(op, common, KERNEL_3D);
    conv->groups = lw_fb_int(common, GROUPS_3D, LW_INT32, 1);
    conv->activation = lw_fb_bool(common, RELU_3D, false) ? LW_ACTIVATION_RELU : LW_ACTIVATION_NONE;
    if (lw_fb_bool(common, RELU6_3D, false)) {
        conv->activation = LW_ACTIVATION_CLIP;
        conv->activation_beta = 6;
    }
    conv->pads = mnn_ints(op, common, PADS_3D);
    if (lw_fb_int(common, PAD_MODE_3D, LW_UINT8, 0) == PAD_SAME) {
        conv->pads = (lw_ints){0};
        conv->padding = LW_PADDING_SAME_UPPER;
    } else if (conv->pads.count == 3) {
        const int64_t *pad = conv->pads.values;
        conv->pads =
            lw_draft_ints(&op->draft, LW_INTS(pad[0], pad[1], pad[2], pad[0], pad[1], pad[2]));
    }
    int64_t outputs = lw_fb_int(common, OUTPUTS_3D, LW_INT32, 0);
    LW_FB_IGNORE(common, INPUTS_3D);
    if (!mnn_expect(op, 1, 1) ||
        !lw_draft_require(&op->draft, conv->kernel.count == 3 && op->order != MNN_NHWC)) {
        return;
    }
    lw_ints external = mnn_external(op, EXTERNAL_3D);
    mnn_stored weights = mnn_find(op, op->parameters, WEIGHTS, LW_FLOAT32, external, 0);
    mnn_stored bias = mnn_find(op, op->parameters, BIAS, LW_FLOAT32, external, 1);
    const int64_t *kernel = conv->kernel.values;
    lw_shape shape = LW_SHAPE(outputs, 1, kernel[0], kernel[1], kernel[2]);
    int64_t for_each_input = lw_shape_count(&shape);
    if (lw_draft_require(&op->draft, for_each_input > 0 && weights.array.data != NULL)) {
        shape.dims[1] = (int64_t)lw_array_count(&weights.array) / for_each_input;
        const char *name = mnn_add_weight(op, "weights", weights, shape);
        lw_draft_set_inputs(
            &op->draft,
            LW_NAMES(mnn_input(op, 0), name, mnn_add_weight(op, "bias", bias, LW_SHAPE(outputs))));
    }
}

/* The cell of every window that one tap of the kernel meets, in a padded image. */
static const char *step_tap(lw_draft *draft, const lw_conv_descriptor *window, const char *padded,
                            const int64_t tap[2]) {
    int64_t begin[2];
    int64_t end[2];
    for (size_t i = 0; i < 2; i++) {
        int64_t later_taps = window->kernel.values[i] - 1 - tap[i];
        begin[i] = tap[i] * window->dilations.values[i];
        end[i] = later_taps > 0 ? -later_taps * window->dilations.values[i] : INT32_MAX;
    }
    lw_descriptor slice =
        LW_STEP_FIELDS(STRIDED_SLICE, strided_slice, .begin = {begin, 2}, .end = {end, 2},
                       .steps = window->strides, .axes = LW_INTS(2, 3));
    return lw_step_layer(draft, slice, LW_NAMES(padded));
}

/* It gives [channels * taps, batch * windows]. The converter builds 3D convolutions on it. */
static void convert_columns(mnn_op *op) {
    enum {
        MOST_TAPS = 1024
    };
    lw_draft *draft = &op->draft;
    lw_conv_descriptor window = read_window(op, lw_fb_child(op->parameters, COMMON));
    bool is_plain = window.kernel.count == 2 && window.pads.count == 4 &&
                    window.layout == LW_CHANNELS_FIRST && window.activation == LW_ACTIVATION_NONE;
    if (!mnn_expect(op, 1, 1) ||
        !lw_draft_require(draft, is_plain && window.kernel.values[0] * window.kernel.values[1] <=
                                                 MOST_TAPS)) {
        return;
    }
    const int64_t *kernel = window.kernel.values;
    const int64_t *pads = window.pads.values;
    size_t count = (size_t)(kernel[0] * kernel[1]);
    lw_descriptor pad = lw_descriptor_default(LW_KIND_PAD);
    pad.as.pad.pads = lw_draft_ints(draft, LW_INTS(0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]));
    const char *taps[MOST_TAPS];
    lw_draft_begin_body(draft);
    const char *padded = lw_step_layer(draft, pad, LW_NAMES(mnn_input(op, 0)));
    for (int64_t i = 0; i < (int64_t)count; i++) {
        taps[i] = step_tap(draft, &window, padded, (int64_t[]){i / kernel[1], i % kernel[1]});
    }
    const char *cells =
        lw_step_layer(draft, LW_STEP_FIELDS(STACK, stack, .axis = 2), (lw_names){taps, count});
    cells = lw_step_permute(draft, cells, LW_INTS(1, 2, 0, 3, 4));
    lw_descriptor flatten = lw_descriptor_default(LW_KIND_FLATTEN);
    flatten.as.flatten.axis = 2;
    lw_draft_end_body(draft, LW_NAMES(lw_step_layer(draft, flatten, LW_NAMES(cells))));
    op->order = MNN_NCHW;
}

static void convert_matmul(mnn_op *op) {
    lw_draft *draft = &op->draft;
    unsigned first = (unsigned)op->variant;
    MNN_FIELDS(op, matmul)->transpose_a = mnn_byte(op, first) != 0;
    MNN_FIELDS(op, matmul)->transpose_b = mnn_byte(op, first + 1) != 0;
    if (!mnn_expect(op, 2, 3) || op->draft.inputs.count == 2) {
        return;
    }
    lw_descriptor product = op->draft.descriptor;
    if (mnn_known(op, 0).shape.rank == 2 && mnn_known(op, 1).shape.rank == 2) {
        lw_draft_open(draft, LW_KIND_DENSE);
        MNN_FIELDS(op, dense)->transpose_input = product.as.matmul.transpose_a;
        MNN_FIELDS(op, dense)->transpose_weights = product.as.matmul.transpose_b;
        return;
    }
    lw_draft_begin_body(draft);
    const char *sums = lw_step_layer(draft, product, LW_NAMES(mnn_input(op, 0), mnn_input(op, 1)));
    lw_draft_end_body(
        draft, LW_NAMES(lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, sums, mnn_input(op, 2))));
}

static const mnn_converter rows[] = {
    {{"Convolution", LW_KIND_CONV}, convert_conv, 0},
    {{"ConvolutionDepthwise", LW_KIND_CONV}, convert_conv, DEPTHWISE},
    {{"Convolution3D", LW_KIND_CONV}, convert_conv_3d, 0},
    {{"Im2Col", LW_KIND_CALL}, convert_columns, 0},
    {{"ConvInt8", LW_KIND_CONV}, convert_conv, 0},
    {{"DepthwiseConvInt8", LW_KIND_CONV}, convert_conv, DEPTHWISE},
    {{"Deconvolution", LW_KIND_CONV_TRANSPOSE}, convert_deconv, 0},
    {{"DeconvolutionDepthwise", LW_KIND_CONV_TRANSPOSE}, convert_deconv, DEPTHWISE},
    {{"MatMul", LW_KIND_MATMUL}, convert_matmul, 1},
    {{"BatchMatMul", LW_KIND_MATMUL}, convert_matmul, 0},
};

const lw_operator_table mnn_convolution_table = LW_OPERATOR_TABLE(rows);
