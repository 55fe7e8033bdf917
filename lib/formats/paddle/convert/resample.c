/* Interpolation and sampling. */
#include "formats/paddle/convert/tables.h"

#include <math.h>

enum {
    OUT_SIZE = 1,
    SIZE_LIST,
    SCALE
};
enum {
    MOST_AXES = 3
};

static void set_grid(lw_paddle_op *op, lw_resize_descriptor *resize) {
    resize->method = (lw_resize_method)op->variant;
    resize->layout = lw_paddle_layout(op);
    bool aligns = lw_paddle_int(op, "align_corners", 1) != 0;
    bool is_centred =
        resize->method == LW_RESIZE_CUBIC ||
        (resize->method == LW_RESIZE_LINEAR && lw_paddle_int(op, "align_mode", 1) == 0);
    resize->coordinates = is_centred ? LW_HALF_PIXEL : LW_ASYMMETRIC;
    resize->coordinates = aligns ? LW_ALIGN_CORNERS : resize->coordinates;
    if (resize->method == LW_RESIZE_NEAREST) {
        resize->rounding = aligns ? LW_NEAREST_HALF_UP : LW_NEAREST_FLOOR;
    }
}

static int64_t input_size(const lw_paddle_op *op, size_t axis) {
    size_t first = lw_paddle_layout(op) == LW_CHANNELS_FIRST ? 2 : 1;
    return lw_paddle_operand(op, 0)->shape.dims[first + axis];
}

/* The result's size on a spatial axis; negative if it is not known. */
static double result_size(const lw_paddle_op *op, const lw_resize_descriptor *resize, size_t axis) {
    if (axis < resize->sizes.count) {
        return (double)resize->sizes.values[axis];
    }
    int64_t cells = input_size(op, axis);
    return axis < resize->scales.count && cells >= 0
               ? floor((double)cells * resize->scales.values[axis])
               : -1;
}

/* Paddle copies an input whose sizes all stay, whatever the scales. It samples an image's axis that
 * ends up with one cell at the start, and with a cubic filter before it, which no grid expresses.
 */
static void settle_small_results(lw_paddle_op *op, lw_resize_descriptor *resize, size_t axes) {
    int64_t sizes[MOST_AXES];
    bool keeps_sizes = true;
    bool has_one_cell = false;
    bool may_have_one_cell = false;
    for (size_t axis = 0; axis < axes; axis++) {
        double size = result_size(op, resize, axis);
        bool doubles = axis < resize->scales.count && resize->scales.values[axis] >= 2;
        sizes[axis] = input_size(op, axis);
        keeps_sizes = keeps_sizes && size >= 0 && size == (double)sizes[axis];
        has_one_cell = has_one_cell || (size == 1 && sizes[axis] != 1);
        may_have_one_cell = may_have_one_cell || (size < 0 && !doubles);
    }
    bool is_centred_image = axes == 2 && resize->coordinates == LW_HALF_PIXEL;
    if (keeps_sizes) {
        resize->scales = (lw_floats){0};
        resize->sizes = lw_draft_ints(&op->draft, (lw_ints){sizes, axes});
    } else if (is_centred_image && resize->method == LW_RESIZE_CUBIC) {
        lw_draft_require(&op->draft, !has_one_cell);
    } else if (is_centred_image && (has_one_cell || may_have_one_cell)) {
        resize->coordinates = LW_HALF_PIXEL_OR_ZERO;
    }
}

/* A list of sizes wins over a tensor of sizes, that over a scale, and that over the attributes. */
static void convert_resize(lw_paddle_op *op) {
    lw_resize_descriptor *resize = &op->draft.descriptor.as.resize;
    int spatial = lw_paddle_operand(op, 0)->shape.rank - 2;
    lw_paddle_numbers scale = lw_paddle_numbers_of(op, SCALE, "scale");
    if (spatial < 1 || spatial > MOST_AXES || (!scale.known && scale.count != spatial)) {
        lw_draft_decline(&op->draft);
        return;
    }
    set_grid(op, resize);
    if (op->operands[SIZE_LIST].count + op->operands[OUT_SIZE].count > 0) {
        lw_paddle_supply(op, "sizes", op->operands[SIZE_LIST].count > 0 ? SIZE_LIST : OUT_SIZE, "");
    } else if (!scale.known) {
        lw_paddle_supply(op, "scales", SCALE, "");
    } else if (scale.floats.count > 0 && scale.floats.values[0] > 0) {
        double scales[MOST_AXES];
        for (size_t i = 0; i < (size_t)spatial; i++) {
            scales[i] = scale.floats.values[i % scale.floats.count];
        }
        resize->scales = lw_draft_floats(&op->draft, (lw_floats){scales, (size_t)spatial});
    } else {
        int64_t sizes[] = {lw_paddle_int(op, "out_d", -1), lw_paddle_int(op, "out_h", -1),
                           lw_paddle_int(op, "out_w", -1)};
        resize->sizes =
            lw_draft_ints(&op->draft, (lw_ints){sizes + MOST_AXES - spatial, (size_t)spatial});
    }
    settle_small_results(op, resize, (size_t)spatial);
}

/* The first version spaces its samples by the sizes, which only a whole scale is sure to equal. */
static void convert_old_resize(lw_paddle_op *op) {
    convert_resize(op);
    lw_floats scales = op->draft.descriptor.as.resize.scales;
    if (op->operands[SCALE].count > 0 ||
        (scales.count > 0 && scales.values[0] != floor(scales.values[0]))) {
        lw_draft_decline(&op->draft);
    }
}

static void convert_grid_sample(lw_paddle_op *op) {
    lw_grid_sample_descriptor *sample = &op->draft.descriptor.as.grid_sample;
    sample->method = lw_paddle_says(op, "mode", "nearest") ? LW_RESIZE_NEAREST : LW_RESIZE_LINEAR;
    sample->align_corners = lw_paddle_int(op, "align_corners", 1) != 0;
    if (lw_paddle_says(op, "padding_mode", "border")) {
        sample->outside = LW_PAD_EDGE;
    } else if (lw_paddle_says(op, "padding_mode", "reflection")) {
        /* The mirrors stand at -1 and 1. */
        sample->outside = sample->align_corners ? LW_PAD_REFLECT : LW_PAD_SYMMETRIC;
    }
}

/* Paddle says how many regions each sample has. A region's sample is the number of samples whose
 * regions end before it. */
static const char *sample_of_each_region(lw_paddle_op *op) {
    lw_draft *draft = &op->draft;
    lw_descriptor total = LW_STEP_FIELDS(CUMULATIVE, cumulative, .operation = LW_REDUCE_SUM);
    const char *counts = lw_step_cast(draft, lw_paddle_name(op, 2), LW_INT64);
    const char *ends = lw_step_layer(draft, total, LW_NAMES(counts));
    const char *column = lw_step_slice(draft, lw_paddle_name(op, 1), 1, 0, 1);
    const char *places =
        lw_step_layer(draft, total, LW_NAMES(lw_step_fill(draft, column, LW_INT64, 1)));
    const char *passed = lw_step_compare(draft, LW_RELATION_GREATER, places, ends);
    return lw_step_sum(draft, lw_step_cast(draft, passed, LW_INT64), 1, false);
}

static void convert_roi_align(lw_paddle_op *op) {
    if (lw_paddle_name(op, 2) == NULL) {
        lw_draft_decline(&op->draft);
        return;
    }
    lw_descriptor align = lw_descriptor_default(LW_KIND_ROI_ALIGN);
    int64_t samples = lw_paddle_int(op, "sampling_ratio", -1);
    align.as.roi_align.size =
        LW_INTS(lw_paddle_int(op, "pooled_height", 1), lw_paddle_int(op, "pooled_width", 1));
    align.as.roi_align.sampling_ratio = samples > 0 ? samples : 0;
    align.as.roi_align.spatial_scale = lw_paddle_float(op, "spatial_scale", 1);
    align.as.roi_align.half_pixel = lw_paddle_int(op, "aligned", 0) != 0;
    lw_draft_begin_body(&op->draft);
    const char *indices = sample_of_each_region(op);
    const char *result = lw_step_layer(
        &op->draft, align, LW_NAMES(lw_paddle_name(op, 0), lw_paddle_name(op, 1), indices));
    lw_draft_end_body(&op->draft, LW_NAMES(result));
}

#define INPUTS "X;OutSize SizeTensor Scale"
#define RESIZE(type, method)                                                                       \
    LW_PADDLE_ROWS(type "_v2", type, RESIZE, convert_resize, LW_RESIZE_##method, INPUTS, "Out")

static const lw_paddle_converter rows[] = {
    RESIZE("nearest_interp", NEAREST),
    RESIZE("linear_interp", LINEAR),
    RESIZE("bilinear_interp", LINEAR),
    RESIZE("trilinear_interp", LINEAR),
    RESIZE("bicubic_interp", CUBIC),
    LW_PADDLE_ROW("nearest_interp", RESIZE, convert_old_resize, LW_RESIZE_NEAREST, INPUTS, "Out"),
    LW_PADDLE_ROW("bilinear_interp", RESIZE, convert_old_resize, LW_RESIZE_LINEAR, INPUTS, "Out"),
    LW_PADDLE_ROWS("roi_align", "roi_align", CALL, convert_roi_align, 0, "X ROIs RoisNum", "Out"),
    LW_PADDLE_ROWS("grid_sampler", "grid_sample", GRID_SAMPLE, convert_grid_sample, 0, "X Grid",
                   "Output"),
};

const lw_operator_table lw_paddle_resampling = LW_OPERATOR_TABLE(rows);
