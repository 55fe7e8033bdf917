/* Moves between the spatial axes and the channels or the batch. */
#include "writers.h"

static void append(lw_axes *list, int64_t value) {
    list->values[list->count++] = value;
}

/* [batch, channels, (cells, block)...] is the spatial form. In the other, the blocks' axes are
 * together at `place`, and merge with the batch (0) or the channels (1 or 2). Sizes may be open, so
 * shapes are picked from a table: the other side's shape, the spatial side's, the blocks, and -1.
 */
typedef struct regrouping {
    lw_axes blocks;       /* For every axis. */
    lw_axes spread;       /* The spatial form's shape. */
    lw_axes order;        /* Its axes in the other form. */
    lw_axes spatial_side; /* The shapes before and after. */
    lw_axes other_side;
} regrouping;

static regrouping plan(lw_scribe *self, lw_ints blocks, size_t place) {
    int64_t rank = lw_input_rank(self, 0);
    if (rank > 6) {
        lw_refuse(self, "more than four spatial axes");
        rank = 0;
    }
    lw_axes ends = {{place == 0 ? 3 * rank : 0, place == 0 ? 1 : 3 * rank}, 2};
    regrouping moves = {{{1, 1}, 2}, ends, {{0}, 0}, ends, ends};
    for (int64_t axis = 2; axis < rank; axis++) {
        append(&moves.blocks, blocks.values[(size_t)(axis - 2) % blocks.count]);
        append(&moves.spread, axis);
        append(&moves.spread, 2 * rank + axis);
        append(&moves.spatial_side, rank + axis);
        append(&moves.other_side, axis);
    }
    for (size_t axis = 0; axis <= 2; axis++) {
        for (int64_t i = 2; axis == place && i < rank; i++) {
            append(&moves.order, 2 * i - 1);
        }
        if (axis < 2) {
            append(&moves.order, (int64_t)axis);
        }
    }
    for (int64_t i = 2; i < rank; i++) {
        append(&moves.order, 2 * i - 2);
    }
    return moves;
}

static const char *tabulate(lw_scribe *self, const char *x, const regrouping *moves,
                            bool is_spatial) {
    const char *blocks = lw_constant_ints(self, lw_listed(&moves->blocks));
    const char *own = LW_NODE(self, "Shape", x);
    const char *other = LW_NODE(self, is_spatial ? "Div" : "Mul", own, blocks);
    return lw_concat(self,
                     LW_NAMES(is_spatial ? other : own, is_spatial ? own : other, blocks,
                              lw_constant_ints(self, LW_INTS(-1))),
                     0);
}

static const char *reshape_from(lw_scribe *self, const char *x, const char *table,
                                const lw_axes *places) {
    return LW_NODE(self, "Reshape", x,
                   lw_gather(self, table, lw_constant_ints(self, lw_listed(places)), 0));
}

static const char *out_of_space(lw_scribe *self, const char *x, regrouping moves) {
    const char *table = tabulate(self, x, &moves, true);
    x = lw_transpose(self, reshape_from(self, x, table, &moves.spread), lw_listed(&moves.order));
    return reshape_from(self, x, table, &moves.other_side);
}

static const char *into_space(lw_scribe *self, const char *x, regrouping moves) {
    const char *table = tabulate(self, x, &moves, false);
    lw_axes gathered = moves.order;
    lw_axes back = moves.order;
    for (size_t i = 0; i < moves.order.count; i++) {
        gathered.values[i] = moves.spread.values[moves.order.values[i]];
        back.values[moves.order.values[i]] = (int64_t)i;
    }
    x = lw_transpose(self, reshape_from(self, x, table, &gathered), lw_listed(&back));
    return reshape_from(self, x, table, &moves.spatial_side);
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
        x = into_space(
            self, x, plan(self, LW_INTS(move->block_size), move->order == LW_BLOCKS_FIRST ? 1 : 2));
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
        x = out_of_space(
            self, x, plan(self, LW_INTS(move->block_size), move->order == LW_BLOCKS_FIRST ? 1 : 2));
    }
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

/* Adds the margins that a field lists to the spatial axes, or if `sign` is -1 cuts them off. */
static const char *widen(lw_scribe *self, const char *x, const char *field, lw_ints margins,
                         size_t count, int64_t sign) {
    size_t rank = (size_t)lw_input_rank(self, 0);
    bool is_known = lw_runtime_field(self, field) == NULL;
    lw_axes pads = {.count = 2 * rank};
    for (size_t i = 0; i < 2 * count && count + 2 <= rank && (!is_known || i < margins.count);
         i++) {
        pads.values[i / count * rank + 2 + i % count] =
            is_known ? sign * margins.values[i] : (int64_t)i + 1;
    }
    if (is_known) {
        return lw_pad_zeros(self, x, lw_listed(&pads));
    }
    lw_need(self, 11);
    const char *list = LW_NODE(self, "Mul", lw_field_list(self, field, LW_INT64),
                               lw_constant_ints(self, LW_INTS(sign)));
    list = lw_concat(self, LW_NAMES(lw_constant_ints(self, LW_INTS(0)), list), 0);
    return LW_NODE(self, "Pad", x,
                   lw_gather(self, list, lw_constant_ints(self, lw_listed(&pads)), 0));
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
    lw_axes blocks = whole_blocks(move->block_shape);
    const char *x = lw_to_channels_first(self, lw_input(self, 0), move->layout);
    x = widen(self, x, "pads", move->pads, move->block_shape.count, 1);
    x = out_of_space(self, x, plan(self, lw_listed(&blocks), 0));
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

static void write_batch_to_space(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_batch_to_space_descriptor *move = &descriptor->as.batch_to_space;
    lw_axes blocks = whole_blocks(move->block_shape);
    const char *x = lw_to_channels_first(self, lw_input(self, 0), move->layout);
    x = into_space(self, x, plan(self, lw_listed(&blocks), 0));
    x = widen(self, x, "crops", move->crops, move->block_shape.count, -1);
    lw_give(self, 0, lw_from_channels_first(self, x, move->layout));
}

const lw_writer_row lw_blocks_writers[] = {
    {LW_KIND_DEPTH_TO_SPACE, write_depth_to_space},
    {LW_KIND_SPACE_TO_DEPTH, write_space_to_depth},
    {LW_KIND_SPACE_TO_BATCH, write_space_to_batch},
    {LW_KIND_BATCH_TO_SPACE, write_batch_to_space},
    {0},
};
