/* Moves between the spatial axes and the channels or the batch. */
#include "writers.h"

/* The channels and the spatial sizes of a tensor, in that order. */
static lw_axes sizes_of(lw_scribe *self, const lw_shape *shape, lw_layout layout) {
    lw_axes sizes = {.count = shape->rank > 1 ? (size_t)shape->rank - 1 : 0};
    for (size_t i = 0; i < sizes.count; i++) {
        sizes.values[i] = shape->dims[layout == LW_CHANNELS_FIRST ? i + 1
                                      : i == 0                    ? sizes.count
                                                                  : i];
        if (sizes.values[i] < 0) {
            sizes.count = 0;
        }
    }
    if (sizes.count == 0 || sizes.count > 5) {
        lw_refuse(self, "open sizes; give them with --shape");
        sizes.count = 0;
    }
    return sizes;
}

static void append(lw_axes *list, int64_t value) {
    list->values[list->count++] = value;
}

/* [batch, channels, (cells, block)...] is the spatial form. In the other, the blocks' axes are
 * together at `place`, and merge with the batch or the channels. */
typedef struct regrouping {
    lw_axes spread;       /* The spatial form's shape. */
    lw_axes order;        /* Its axes in the other form. */
    lw_axes spatial_side; /* The shapes before and after. */
    lw_axes other_side;
} regrouping;

/* `sizes` are those of the spatial side. */
static regrouping plan(const lw_axes *sizes, lw_ints blocks, size_t place) {
    regrouping self = {{{-1, sizes->values[0]}, 2},
                       {{0}, 0},
                       {{-1, sizes->values[0]}, 2},
                       {{-1, sizes->values[0]}, 2}};
    size_t count = sizes->count > 0 ? sizes->count - 1 : 0;
    for (size_t i = 0; i < count; i++) {
        int64_t block = blocks.values[i % blocks.count];
        append(&self.spread, sizes->values[1 + i] / block);
        append(&self.spread, block);
        append(&self.spatial_side, sizes->values[1 + i]);
        append(&self.other_side, sizes->values[1 + i] / block);
        self.other_side.values[1] *= place > 0 ? block : 1;
    }
    for (size_t axis = 0; axis <= 2; axis++) {
        for (size_t i = 0; axis == place && i < count; i++) {
            append(&self.order, (int64_t)(3 + 2 * i));
        }
        if (axis < 2) {
            append(&self.order, (int64_t)axis);
        }
    }
    for (size_t i = 0; i < count; i++) {
        append(&self.order, (int64_t)(2 + 2 * i));
    }
    return self;
}

static const char *out_of_space(lw_scribe *self, const char *x, regrouping moves) {
    x = lw_transpose(self, lw_reshape(self, x, lw_listed(&moves.spread)), lw_listed(&moves.order));
    return lw_reshape(self, x, lw_listed(&moves.other_side));
}

static const char *into_space(lw_scribe *self, const char *x, regrouping moves) {
    lw_axes gathered = moves.order;
    lw_axes back = moves.order;
    for (size_t i = 0; i < moves.order.count; i++) {
        gathered.values[i] = moves.spread.values[moves.order.values[i]];
        back.values[moves.order.values[i]] = (int64_t)i;
    }
    x = lw_transpose(self, lw_reshape(self, x, lw_listed(&gathered)), lw_listed(&back));
    return lw_reshape(self, x, lw_listed(&moves.spatial_side));
}

static void write_depth_to_space(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_depth_to_space_descriptor *move = &descriptor->as.depth_to_space;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), move->layout);
    int rank = lw_input_shape(self, 0)->rank;
    if (rank == 4 || rank < 0) {
        x = LW_NODE(self, "DepthToSpace", x);
        lw_set_int(self, "blocksize", move->block_size);
        if (move->order == LW_BLOCKS_LAST) {
            lw_need(self, 11);
            lw_set_string(self, "mode", "CRD");
        }
    } else {
        lw_axes sizes = sizes_of(self, lw_output_shape(self, 0), move->layout);
        x = into_space(
            self, x,
            plan(&sizes, LW_INTS(move->block_size), move->order == LW_BLOCKS_FIRST ? 1 : 2));
    }
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

static void write_space_to_depth(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_space_to_depth_descriptor *move = &descriptor->as.space_to_depth;
    const char *x = lw_to_channels_first(self, lw_input(self, 0), move->layout);
    int rank = lw_input_shape(self, 0)->rank;
    if ((rank == 4 || rank < 0) && move->order == LW_BLOCKS_FIRST) {
        x = LW_NODE(self, "SpaceToDepth", x);
        lw_set_int(self, "blocksize", move->block_size);
    } else {
        lw_axes sizes = sizes_of(self, lw_input_shape(self, 0), move->layout);
        x = out_of_space(
            self, x,
            plan(&sizes, LW_INTS(move->block_size), move->order == LW_BLOCKS_FIRST ? 1 : 2));
    }
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

/* Adds the margins to `sizes`, and gives them for every axis, times `sign`. */
static lw_axes widen(lw_axes *sizes, lw_ints margins, int64_t sign) {
    size_t count = margins.count / 2;
    size_t rank = sizes->count + 1;
    lw_axes pads = {.count = 2 * rank};
    for (size_t i = 0; i < count && i + 1 < sizes->count; i++) {
        sizes->values[1 + i] += margins.values[i] + margins.values[count + i];
        pads.values[2 + i] = sign * margins.values[i];
        pads.values[rank + 2 + i] = sign * margins.values[count + i];
    }
    return pads;
}

/* A spatial axis without a block has one of size 1. */
static lw_axes whole_blocks(lw_ints blocks) {
    lw_axes all = lw_axes_of(blocks);
    while (all.count < LW_MAX_RANK) {
        append(&all, 1);
    }
    return all;
}

static void write_space_to_batch(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_space_to_batch_descriptor *move = &descriptor->as.space_to_batch;
    lw_axes sizes = sizes_of(self, lw_input_shape(self, 0), move->layout);
    lw_axes pads = widen(&sizes, move->pads, 1);
    lw_axes blocks = whole_blocks(move->block_shape);
    const char *x = lw_to_channels_first(self, lw_input(self, 0), move->layout);
    x = out_of_space(self, lw_pad_zeros(self, x, lw_listed(&pads)),
                     plan(&sizes, lw_listed(&blocks), 0));
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

static void write_batch_to_space(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_batch_to_space_descriptor *move = &descriptor->as.batch_to_space;
    lw_axes sizes = sizes_of(self, lw_output_shape(self, 0), move->layout);
    lw_axes cuts = widen(&sizes, move->crops, -1);
    lw_axes blocks = whole_blocks(move->block_shape);
    const char *x = lw_to_channels_first(self, lw_input(self, 0), move->layout);
    x = lw_pad_zeros(self, into_space(self, x, plan(&sizes, lw_listed(&blocks), 0)),
                     lw_listed(&cuts));
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

const lw_writer_row lw_blocks_writers[] = {
    {LW_KIND_DEPTH_TO_SPACE, write_depth_to_space},
    {LW_KIND_SPACE_TO_DEPTH, write_space_to_depth},
    {LW_KIND_SPACE_TO_BATCH, write_space_to_batch},
    {LW_KIND_BATCH_TO_SPACE, write_batch_to_space},
    {0},
};
