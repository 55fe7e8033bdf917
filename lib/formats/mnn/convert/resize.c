/* Resampling. */
#include "formats/mnn/convert/tables.h"

/* Factors in the parameters only choose the sizes, and the sizes align the grids. */
static void scale_by(mnn_op *op, double down, double across) {
    lw_resize_descriptor *resize = MNN_FIELDS(op, resize);
    if (!lw_draft_require(&op->draft,
                          down > 0 && down < INT16_MAX && across > 0 && across < INT16_MAX)) {
        return;
    }
    if (mnn_extent(op, 0) > 0 && mnn_extent(op, 0) < INT32_MAX && mnn_extent(op, 1) > 0 &&
        mnn_extent(op, 1) < INT32_MAX) {
        resize->sizes =
            lw_draft_ints(&op->draft, LW_INTS((int64_t)((float)mnn_extent(op, 0) * (float)down),
                                              (int64_t)((float)mnn_extent(op, 1) * (float)across)));
    } else {
        resize->scales = lw_draft_floats(&op->draft, LW_FLOATS(down, across));
    }
}

static void convert_interp(mnn_op *op) {
    enum {
        WIDTH_SCALE,
        HEIGHT_SCALE,
        WIDTH,
        HEIGHT,
        METHOD,
        ALIGNS_CORNERS,
        HALF_PIXEL,
        CUBIC = 9,
        COORDINATES
    };
    enum {
        NEAREST_FLOOR = 1,
        LINEAR,
        BICUBIC,
        NEAREST_ROUND
    };
    static const lw_coordinates grids[] = {LW_ASYMMETRIC, LW_ALIGN_CORNERS,
                                           LW_HALF_PIXEL, LW_HALF_PIXEL_OR_ZERO,
                                           LW_ASYMMETRIC, LW_HALF_PIXEL_UNSHIFTED};
    lw_resize_descriptor *resize = MNN_FIELDS(op, resize);
    int64_t method = mnn_int(op, METHOD, 0);
    size_t grid = (size_t)mnn_byte(op, COORDINATES);
    if (!mnn_expect(op, 1, 2) ||
        !lw_draft_require(&op->draft, method >= NEAREST_FLOOR && method <= NEAREST_ROUND &&
                                          grid < LW_COUNT(grids))) {
        return;
    }
    /* Of the ways to state the grid and the size, the newest that is given counts. */
    LW_FB_IGNORE(op->parameters, WIDTH_SCALE, HEIGHT_SCALE, WIDTH, HEIGHT, ALIGNS_CORNERS,
                 HALF_PIXEL);
    resize->layout = mnn_layout(op);
    resize->method = method == LINEAR    ? LW_RESIZE_LINEAR
                     : method == BICUBIC ? LW_RESIZE_CUBIC
                                         : LW_RESIZE_NEAREST;
    resize->rounding = method == NEAREST_FLOOR ? LW_NEAREST_FLOOR : LW_NEAREST_HALF_DOWN;
    resize->cubic_coefficient = mnn_float(op, CUBIC, -0.75);
    resize->coordinates = grids[grid];
    if (grid == 0 && mnn_byte(op, HALF_PIXEL) && method != NEAREST_FLOOR) {
        resize->coordinates = LW_HALF_PIXEL;
    } else if (grid == 0 && mnn_byte(op, ALIGNS_CORNERS)) {
        resize->coordinates = LW_ALIGN_CORNERS;
    }
    if (op->draft.inputs.count == 2) {
        lw_array list = mnn_known(op, 1);
        lw_draft_require(&op->draft, list.dtype == LW_INT32 ||
                                         (list.dtype == LW_FLOAT32 && lw_array_count(&list) > 2));
        lw_draft_bind(&op->draft, list.dtype == LW_INT32 ? "sizes" : "scales", 1);
    } else if (mnn_int(op, WIDTH, 0) != 0 && mnn_int(op, HEIGHT, 0) != 0) {
        resize->sizes =
            lw_draft_ints(&op->draft, LW_INTS(mnn_int(op, HEIGHT, 0), mnn_int(op, WIDTH, 0)));
    } else {
        scale_by(op, mnn_float(op, HEIGHT_SCALE, 0), mnn_float(op, WIDTH_SCALE, 0));
    }
}

static void convert_resize(mnn_op *op) {
    mnn_expect(op, 1, 1);
    MNN_FIELDS(op, resize)->method = LW_RESIZE_LINEAR;
    MNN_FIELDS(op, resize)->coordinates = LW_ASYMMETRIC;
    MNN_FIELDS(op, resize)->layout = mnn_layout(op);
    scale_by(op, mnn_float(op, 1, 0), mnn_float(op, 0, 0));
}

static void convert_grid_sample(mnn_op *op) {
    enum {
        METHOD,
        OUTSIDE,
        ALIGNS_CORNERS,
        IS_BACKWARD
    };
    enum {
        NEAREST = 1,
        REFLECTION = 2
    };
    mnn_expect(op, 2, 2);
    lw_draft_require(&op->draft, mnn_byte(op, METHOD) <= NEAREST &&
                                     mnn_byte(op, OUTSIDE) <= REFLECTION &&
                                     !mnn_byte(op, IS_BACKWARD) && op->order != MNN_NHWC);
    MNN_FIELDS(op, grid_sample)->method =
        mnn_byte(op, METHOD) == 0 ? LW_RESIZE_LINEAR : LW_RESIZE_NEAREST;
    bool aligns_corners = mnn_byte(op, ALIGNS_CORNERS) != 0;
    /* MNN's kernel takes the border for a reflection, which is a fault to be found. */
    const lw_pad_mode outsides[] = {LW_PAD_CONSTANT, LW_PAD_EDGE,
                                    aligns_corners ? LW_PAD_REFLECT : LW_PAD_SYMMETRIC};
    MNN_FIELDS(op, grid_sample)->outside = outsides[op->draft.declined ? 0 : mnn_byte(op, OUTSIDE)];
    MNN_FIELDS(op, grid_sample)->align_corners = aligns_corners;
}

static const mnn_converter rows[] = {
    {{"Interp", LW_KIND_RESIZE}, convert_interp, 0},
    {{"Resize", LW_KIND_RESIZE}, convert_resize, 0},
    {{"GridSample", LW_KIND_GRID_SAMPLE}, convert_grid_sample, 0},
};

const lw_operator_table mnn_resize_table = LW_OPERATOR_TABLE(rows);
