/* Further steps for the bodies of calls. */
#include "formats/paddle/operator.h"

const char *lw_paddle_whole(lw_paddle_op *op, int64_t value) {
    return lw_paddle_scalar(op, LW_INT64, (double)value);
}

const char *lw_paddle_permute(lw_paddle_op *op, const char *input, lw_ints order) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_PERMUTE);
    step.as.permute.order = order;
    return lw_paddle_step(op, step, LW_NAMES(input));
}

const char *lw_paddle_relate(lw_paddle_op *op, lw_relation relation, const char *a, const char *b) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_COMPARE);
    step.as.compare.relation = relation;
    return lw_paddle_step(op, step, LW_NAMES(a, b));
}

const char *lw_paddle_choose(lw_paddle_op *op, const char *condition, const char *a,
                             const char *b) {
    return lw_paddle_step(op, lw_descriptor_default(LW_KIND_WHERE), LW_NAMES(condition, a, b));
}

const char *lw_paddle_filled(lw_paddle_op *op, const char *like, lw_dtype dtype, double value) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_FILL);
    step.as.fill.value = value;
    step.as.fill.dtype = dtype;
    return lw_paddle_step(op, step, LW_NAMES(like));
}

const char *lw_paddle_size_of(lw_paddle_op *op, const char *input, int64_t axis) {
    const char *shape = lw_paddle_step(op, lw_descriptor_default(LW_KIND_SHAPE), LW_NAMES(input));
    return lw_paddle_cut(op, shape, 0, axis, axis + 1);
}

const char *lw_paddle_pick(lw_paddle_op *op, const char *input, const char *indices) {
    return lw_paddle_step(op, lw_descriptor_default(LW_KIND_GATHER), LW_NAMES(input, indices));
}

const char *lw_paddle_places_along(lw_paddle_op *op, const char *input, int64_t axis) {
    const char *count =
        lw_paddle_pick(op, lw_paddle_size_of(op, input, axis), lw_paddle_whole(op, 0));
    return lw_paddle_step(op, lw_descriptor_default(LW_KIND_RANGE),
                          LW_NAMES(lw_paddle_whole(op, 0), count, lw_paddle_whole(op, 1)));
}

const char *lw_paddle_total(lw_paddle_op *op, const char *input, int64_t axis, bool keep_dims) {
    lw_descriptor step = lw_descriptor_default(LW_KIND_REDUCE);
    step.as.reduce = (lw_reduce_descriptor){
        .operation = LW_REDUCE_SUM, .axes = LW_INTS(axis), .keep_dims = keep_dims};
    return lw_paddle_step(op, step, LW_NAMES(input));
}
