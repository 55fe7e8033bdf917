/* Operators on int8 codes. A convolution states only the ratio of its scales, so the file does not
 * say what real numbers its codes stand for; each tensor of codes has a scale of 1. */
#include "formats/mnn/convert/tables.h"

#include <math.h>

enum {
    WEIGHTS,
    BIAS,
    SCALES,
    TENSOR_SCALES,
    METHOD,
    BITS,
    ZERO_POINT,
    OUTPUT_ZERO_POINT,
    LOWEST,
    HIGHEST,
    FLOAT_ZERO_POINTS = 12
};

static lw_quantisation whole_steps(mnn_op *op, int64_t zero_point) {
    return (lw_quantisation){lw_draft_floats(&op->draft, LW_FLOATS(1)),
                             lw_draft_ints(&op->draft, LW_INTS(zero_point)), 0};
}

static const char *add_codes(mnn_op *op, const char *role, mnn_stored codes, lw_shape shape,
                             lw_floats scales) {
    lw_tensor_spec spec = mnn_weight(op, codes, shape);
    const int64_t *zeros = lw_draft_scratch(&op->draft, scales.count, sizeof *zeros);
    spec.quantisation = (lw_quantisation){scales, {zeros, scales.count}, 0};
    return lw_draft_add_constant(&op->draft, role, spec);
}

void mnn_finish_int8_conv(mnn_op *op, lw_fb_table codes, lw_shape shape) {
    lw_floats scales = mnn_floats(op, codes, SCALES);
    LW_FB_IGNORE(codes, METHOD, BITS); /* They say how the codes were chosen. */
    const lw_quantisation *given = &lw_draft_input(&op->draft, 0)->quantisation;
    if (!lw_draft_require(&op->draft, scales.count == (size_t)shape.dims[0] &&
                                          given->zero_points.count == 1 &&
                                          given->zero_points.values[0] ==
                                              lw_fb_int(codes, ZERO_POINT, LW_INT8, 0))) {
        return;
    }
    lw_conv_descriptor *conv = MNN_FIELDS(op, conv);
    int64_t zero = lw_fb_int(codes, OUTPUT_ZERO_POINT, LW_INT8, 0);
    int64_t lowest = lw_fb_int(codes, LOWEST, LW_INT8, INT8_MIN);
    int64_t highest = lw_fb_int(codes, HIGHEST, LW_INT8, INT8_MAX);
    /* The range of the codes takes the place of relu6's upper bound. */
    bool rectifies = conv->activation != LW_ACTIVATION_NONE;
    conv->activation = rectifies ? LW_ACTIVATION_RELU : LW_ACTIVATION_NONE;
    conv->activation_beta = 0;
    if (highest < INT8_MAX || (!rectifies && lowest > INT8_MIN)) {
        conv->activation = LW_ACTIVATION_CLIP;
        conv->activation_alpha = rectifies ? 0 : (double)(lowest - zero);
        conv->activation_beta = (double)(highest - zero);
    }
    op->steps = whole_steps(op, zero);
    mnn_stored weights = mnn_find(op, codes, WEIGHTS, LW_INT8, (lw_ints){0}, 0);
    mnn_stored bias = mnn_find(op, codes, BIAS, LW_INT32, (lw_ints){0}, 0);
    const char *kernel = add_codes(op, "weights", weights, shape, scales);
    lw_draft_set_inputs(&op->draft,
                        LW_NAMES(mnn_input(op, 0), kernel,
                                 add_codes(op, "bias", bias, LW_SHAPE(shape.dims[0]), scales)));
}

/* One for all channels, or one for each. */
static lw_floats read_zero_points(mnn_op *op) {
    lw_floats zeros = mnn_floats(op, op->parameters, FLOAT_ZERO_POINTS);
    LW_FB_IGNORE(op->parameters, METHOD, BITS, ZERO_POINT, LOWEST, HIGHEST);
    if (zeros.count == 0) {
        double zero = (double)lw_fb_int(op->parameters, ZERO_POINT, LW_INT8, 0);
        return lw_draft_floats(&op->draft, LW_FLOATS(zero));
    }
    for (size_t i = 0; i < zeros.count; i++) {
        double zero = zeros.values[i];
        lw_draft_require(&op->draft, zero == round(zero) && zero >= INT8_MIN && zero <= INT8_MAX);
    }
    return zeros;
}

/* How many entries of a list matter: 1 if all are equal. */
static size_t needed_length(lw_floats list) {
    for (size_t i = 1; i < list.count; i++) {
        if (list.values[i] != list.values[0]) {
            return list.count;
        }
    }
    return 1;
}

/* The input, scale and zero point of a quantise or dequantise. The file states a multiplier. */
static lw_names add_parameters(mnn_op *op, const char *input, lw_fb_table table, bool inverts,
                               lw_floats zero_points) {
    lw_floats stated = mnn_floats(op, table, TENSOR_SCALES);
    size_t count = needed_length(stated) > 1 ? stated.count : needed_length(zero_points);
    mnn_stored scales = mnn_make(op, LW_FLOAT32, count);
    mnn_stored zeros = mnn_make(op, LW_INT8, count);
    const char **names = lw_draft_scratch(&op->draft, 3, sizeof *names);
    if (op->draft.status != LW_OK) {
        return (lw_names){0};
    }
    for (size_t i = 0; i < count; i++) {
        double scale = stated.values[i % stated.count];
        lw_array_set(&scales.array, i, inverts ? 1 / scale : scale);
        lw_array_set(&zeros.array, i, zero_points.values[i % zero_points.count]);
    }
    lw_shape shape = count > 1 ? scales.array.shape : (lw_shape){0};
    names[0] = input;
    names[1] = mnn_add_weight(op, "scale", scales, shape);
    names[2] = mnn_add_weight(op, "zero_point", zeros, shape);
    return (lw_names){names, 3};
}

static bool has_scales(lw_fb_table table) {
    lw_array scales = lw_fb_array(table, TENSOR_SCALES, LW_FLOAT32);
    return lw_array_count(&scales) > 0;
}

static const char *quantise_within(mnn_op *op, lw_names operands, int64_t lowest, int64_t highest) {
    lw_activation_descriptor clip = {LW_ACTIVATION_CLIP, (double)lowest, (double)highest};
    return lw_step_activate(&op->draft, lw_step_plain(&op->draft, LW_KIND_QUANTISE, operands),
                            clip);
}

static void convert_to_codes(mnn_op *op) {
    lw_floats zeros = read_zero_points(op);
    int64_t lowest = lw_fb_int(op->parameters, LOWEST, LW_INT8, INT8_MIN);
    int64_t highest = lw_fb_int(op->parameters, HIGHEST, LW_INT8, INT8_MAX);
    if (!mnn_expect(op, 1, 1) || !lw_draft_require(&op->draft, has_scales(op->parameters))) {
        return;
    }
    op->steps = whole_steps(op, needed_length(zeros) == 1 ? (int64_t)zeros.values[0] : 0);
    lw_names operands = add_parameters(op, mnn_input(op, 0), op->parameters, true, zeros);
    lw_draft_set_inputs(&op->draft, operands);
    if (lowest > INT8_MIN || highest < INT8_MAX) {
        lw_draft_begin_body(&op->draft);
        lw_draft_end_body(&op->draft, LW_NAMES(quantise_within(op, operands, lowest, highest)));
    }
}

static void convert_from_codes(mnn_op *op) {
    lw_floats zeros = read_zero_points(op);
    if (mnn_expect(op, 1, 1) && lw_draft_require(&op->draft, has_scales(op->parameters))) {
        lw_draft_set_inputs(&op->draft,
                            add_parameters(op, mnn_input(op, 0), op->parameters, false, zeros));
    }
}

/* MNN adds, whatever operation the file names; its quantiser left that field unset. */
static void convert_sum(mnn_op *op) {
    lw_draft *draft = &op->draft;
    enum {
        FIRST = 1,
        RESULT = 3
    };
    for (unsigned field = FIRST; field <= RESULT; field++) {
        lw_draft_require(draft, has_scales(lw_fb_child(op->parameters, field)));
    }
    if (!mnn_expect(op, 2, 2)) {
        return;
    }
    op->steps = whole_steps(op, 0);
    lw_draft_begin_body(draft);
    const char *terms[2];
    for (unsigned i = 0; i < 2; i++) {
        terms[i] = lw_step_plain(draft, LW_KIND_DEQUANTISE,
                                 add_parameters(op, mnn_input(op, i),
                                                lw_fb_child(op->parameters, FIRST + i), false,
                                                LW_FLOATS(0)));
    }
    const char *sum = lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, terms[0], terms[1]);
    lw_names operands =
        add_parameters(op, sum, lw_fb_child(op->parameters, RESULT), true, LW_FLOATS(0));
    lw_draft_end_body(draft, LW_NAMES(quantise_within(op, operands, -INT8_MAX, INT8_MAX)));
}

static const mnn_converter rows[] = {
    {{"FloatToInt8", LW_KIND_QUANTISE}, convert_to_codes, 0},
    {{"Int8ToFloat", LW_KIND_DEQUANTISE}, convert_from_codes, 0},
    {{"EltwiseInt8", LW_KIND_CALL}, convert_sum, 0},
};

const lw_operator_table mnn_quantisation_table = LW_OPERATOR_TABLE(rows);
