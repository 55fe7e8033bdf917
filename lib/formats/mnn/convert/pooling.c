/* Pooling. */
#include "formats/mnn/convert/tables.h"

enum {
    PAD_EXPLICIT,
    PAD_VALID,
    PAD_SAME
};

enum {
    POOL_PAD_X,
    POOL_PAD_Y,
    POOL_IS_GLOBAL,
    POOL_KERNEL_X,
    POOL_KERNEL_Y,
    POOL_STRIDE_X,
    POOL_STRIDE_Y,
    POOL_TYPE,
    POOL_PAD_TYPE,
    POOL_ROUNDS_UP = 10,
    POOL_PADS,
    POOL_COUNTING,
};

static lw_pool_type read_type(const mnn_op *op, unsigned field) {
    return mnn_byte(op, field) == 0 ? LW_POOL_MAX : LW_POOL_AVERAGE;
}

static void make_global(mnn_op *op, lw_pool_type type) {
    lw_draft_open(&op->draft, LW_KIND_GLOBAL_POOL);
    MNN_FIELDS(op, global_pool)->type = type;
    MNN_FIELDS(op, global_pool)->layout = mnn_layout(op);
}

/* MNN shrinks a window that is larger than the input, and keeps a last one that starts outside. */
static void fit_window(mnn_op *op, lw_pool_descriptor *pool) {
    int64_t size[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t extent = mnn_extent(op, axis);
        int64_t before = pool->pads.values[axis];
        int64_t padded = extent + before + pool->pads.values[axis + 2];
        int64_t stride = pool->strides.values[axis];
        size[axis] =
            extent > 0 && padded < pool->size.values[axis] ? padded : pool->size.values[axis];
        if (extent > 0 && stride > 0 && pool->rounding == LW_ROUND_CEIL) {
            lw_draft_require(&op->draft, (padded - size[axis] + stride - 1) / stride * stride <
                                             extent + before);
        }
    }
    pool->size = lw_draft_ints(&op->draft, (lw_ints){size, 2});
}

/* Four, with the height's first. A list of two is for the height alone. */
static lw_ints read_pads(mnn_op *op) {
    lw_ints pads = mnn_ints(op, op->parameters, POOL_PADS);
    if (pads.count == 0) {
        int64_t down = mnn_int(op, POOL_PAD_Y, 0);
        int64_t across = mnn_int(op, POOL_PAD_X, 0);
        return lw_draft_ints(&op->draft, LW_INTS(down, across, down, across));
    }
    if (pads.count == 2) {
        return lw_draft_ints(&op->draft, LW_INTS(pads.values[0], 0, pads.values[1], 0));
    }
    return pads;
}

static bool counts_pads(const mnn_op *op) {
    enum {
        COUNT_USUAL,
        COUNT_PADS
    };
    lw_array pads = lw_fb_array(op->parameters, POOL_PADS, LW_INT32);
    bool is_caffe = mnn_byte(op, POOL_PAD_TYPE) == PAD_EXPLICIT && lw_array_count(&pads) == 0;
    int64_t counting = mnn_byte(op, POOL_COUNTING);
    return counting == COUNT_PADS || (counting == COUNT_USUAL && is_caffe);
}

static void pad_window(mnn_op *op, lw_pool_descriptor *pool) {
    int64_t padding = mnn_byte(op, POOL_PAD_TYPE);
    if (padding == PAD_SAME) {
        pool->padding = LW_PADDING_SAME_UPPER;
        return;
    }
    pool->pads = read_pads(op);
    if (padding == PAD_VALID) {
        mnn_require_no_pads(op, pool->pads);
    } else if (padding == PAD_EXPLICIT && lw_fb_bool(op->parameters, POOL_ROUNDS_UP, true)) {
        pool->rounding = LW_ROUND_CEIL;
    }
    if (lw_draft_require(&op->draft, pool->pads.count == 4)) {
        fit_window(op, pool);
    }
}

/* The one spatial axis of a sequence counts as the height. */
static void drop_width(mnn_op *op, lw_pool_descriptor *pool) {
    if (!lw_draft_require(&op->draft, mnn_int(op, POOL_KERNEL_X, 0) == 1)) {
        return;
    }
    pool->size.count = 1;
    pool->strides.count = 1;
    if (pool->pads.count > 0) {
        const int64_t *sides = pool->pads.values;
        mnn_require_no_pads(op, LW_INTS(sides[1], sides[3]));
        pool->pads = lw_draft_ints(&op->draft, LW_INTS(sides[0], sides[2]));
    }
}

static void convert_pool(mnn_op *op) {
    /* A global pooling has no window, and a window has one of the ways to pad. */
    LW_FB_IGNORE(op->parameters, POOL_PAD_X, POOL_PAD_Y, POOL_KERNEL_X, POOL_KERNEL_Y,
                 POOL_STRIDE_X, POOL_STRIDE_Y, POOL_PAD_TYPE, POOL_ROUNDS_UP, POOL_PADS,
                 POOL_COUNTING);
    if (mnn_expect(op, 1, 1) && mnn_byte(op, POOL_IS_GLOBAL)) {
        make_global(op, read_type(op, POOL_TYPE));
        return;
    }
    lw_pool_descriptor *pool = MNN_FIELDS(op, pool);
    pool->type = read_type(op, POOL_TYPE);
    pool->layout = mnn_layout(op);
    pool->size = lw_draft_ints(
        &op->draft, LW_INTS(mnn_int(op, POOL_KERNEL_Y, 0), mnn_int(op, POOL_KERNEL_X, 0)));
    pool->strides = lw_draft_ints(
        &op->draft, LW_INTS(mnn_int(op, POOL_STRIDE_Y, 0), mnn_int(op, POOL_STRIDE_X, 0)));
    pool->count_pads = pool->type == LW_POOL_AVERAGE && counts_pads(op);
    pad_window(op, pool);
    if (mnn_known(op, 0).shape.rank == 3) {
        drop_width(op, pool);
    }
}

/* The converter also writes the global pooling of images as this. Padded windows are declined. */
static void convert_pool_3d(mnn_op *op) {
    enum {
        STRIDES,
        KERNEL,
        PADS,
        TYPE,
        PAD_TYPE,
        IS_GLOBAL
    };
    if (mnn_expect(op, 1, 1) && mnn_byte(op, IS_GLOBAL)) {
        LW_FB_IGNORE(op->parameters, STRIDES, KERNEL, PADS, PAD_TYPE);
        make_global(op, read_type(op, TYPE));
        return;
    }
    mnn_require_no_pads(op, mnn_ints(op, op->parameters, PADS));
    lw_draft_require(&op->draft, mnn_byte(op, PAD_TYPE) != PAD_SAME);
    MNN_FIELDS(op, pool)->type = read_type(op, TYPE);
    MNN_FIELDS(op, pool)->size = mnn_ints(op, op->parameters, KERNEL);
    MNN_FIELDS(op, pool)->strides = mnn_ints(op, op->parameters, STRIDES);
}

static const mnn_converter rows[] = {
    {{"Pooling", LW_KIND_POOL}, convert_pool, 0},
    {{"Pooling3D", LW_KIND_POOL}, convert_pool_3d, 0},
};

const lw_operator_table mnn_pooling_table = LW_OPERATOR_TABLE(rows);
