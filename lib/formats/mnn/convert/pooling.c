/* Pooling. */
#include "formats/mnn/convert/tables.h"

enum {
    PAD_EXPLICIT,
    PAD_VALID,
    PAD_SAME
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

static void convert_pool(mnn_op *op) {
    enum {
        PAD_X,
        PAD_Y,
        IS_GLOBAL,
        KERNEL_X,
        KERNEL_Y,
        STRIDE_X,
        STRIDE_Y,
        TYPE,
        PAD_TYPE,
        ROUNDS_UP = 10,
        PADS,
        COUNTING
    };
    enum {
        COUNT_USUAL,
        COUNT_PADS
    };
    if (mnn_expect(op, 1, 1) && mnn_byte(op, IS_GLOBAL)) {
        make_global(op, read_type(op, TYPE));
        return;
    }
    lw_pool_descriptor *pool = MNN_FIELDS(op, pool);
    int64_t padding = mnn_byte(op, PAD_TYPE);
    lw_ints pads = mnn_ints(op, op->parameters, PADS);
    pool->type = read_type(op, TYPE);
    pool->layout = mnn_layout(op);
    pool->size =
        lw_draft_ints(&op->draft, LW_INTS(mnn_int(op, KERNEL_Y, 0), mnn_int(op, KERNEL_X, 0)));
    pool->strides =
        lw_draft_ints(&op->draft, LW_INTS(mnn_int(op, STRIDE_Y, 0), mnn_int(op, STRIDE_X, 0)));
    pool->count_pads =
        pool->type == LW_POOL_AVERAGE &&
        (mnn_byte(op, COUNTING) == COUNT_PADS ||
         (mnn_byte(op, COUNTING) == COUNT_USUAL && padding == PAD_EXPLICIT && pads.count == 0));
    if (padding == PAD_SAME) {
        pool->padding = LW_PADDING_SAME_UPPER;
        return;
    }
    if (pads.count == 0) {
        int64_t down = mnn_int(op, PAD_Y, 0);
        int64_t across = mnn_int(op, PAD_X, 0);
        pads = lw_draft_ints(&op->draft, LW_INTS(down, across, down, across));
    } else if (pads.count == 2) {
        pads = lw_draft_ints(&op->draft, LW_INTS(pads.values[0], 0, pads.values[1], 0));
    }
    pool->pads = pads;
    if (padding == PAD_EXPLICIT && lw_fb_bool(op->parameters, ROUNDS_UP, true)) {
        pool->rounding = LW_ROUND_CEIL;
    }
    if (lw_draft_require(&op->draft, pads.count == 4)) {
        fit_window(op, pool);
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
        make_global(op, read_type(op, TYPE));
        return;
    }
    lw_ints pads = mnn_ints(op, op->parameters, PADS);
    for (size_t i = 0; i < pads.count; i++) {
        lw_draft_require(&op->draft, pads.values[i] == 0);
    }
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
