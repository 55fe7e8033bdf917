/* Steps that several of PyTorch's operators are made of. */
#include "formats/pytorch/operator.h"

#include <math.h>

const char *lw_torch_step_shaped(lw_draft *draft, lw_kind kind, const char *input,
                                 const char *shape) {
    lw_descriptor step = lw_descriptor_default(kind);
    if (kind == LW_KIND_RESHAPE) {
        step.as.reshape.allow_zero = true;
    }
    return lw_step_bound(draft, step, input, (lw_field_input){"shape", shape});
}

const char *lw_torch_step_like(lw_draft *draft, lw_kind kind, const char *input, const char *like) {
    const char *shape = lw_step_plain(draft, LW_KIND_SHAPE, LW_NAMES(like));
    return lw_torch_step_shaped(draft, kind, input, shape);
}

const char *lw_torch_step_count(lw_draft *draft, const char *start, const char *end) {
    const char *one = lw_step_number(draft, LW_INT64, 1);
    return lw_step_plain(draft, LW_KIND_RANGE, LW_NAMES(start, end, one));
}

const char *lw_torch_step_places(lw_draft *draft, const char *like) {
    const char *zero = lw_step_number(draft, LW_INT64, 0);
    const char *count = lw_step_plain(draft, LW_KIND_SIZE, LW_NAMES(like));
    return lw_torch_step_like(draft, LW_KIND_RESHAPE, lw_torch_step_count(draft, zero, count),
                              like);
}

const char *lw_torch_step_write(lw_draft *draft, const char *input, const char *places,
                                const char *updates, lw_combination combination) {
    const char *operands[] = {input, places,
                              lw_torch_step_like(draft, LW_KIND_EXPAND, updates, places)};
    for (size_t i = 0; i < LW_COUNT(operands); i++) {
        operands[i] = lw_step_reshape(draft, operands[i], LW_INTS(-1));
    }
    lw_descriptor scatter =
        LW_STEP_FIELDS(SCATTER_ELEMENTS, scatter_elements, .combination = combination);
    const char *written = lw_step_layer(draft, scatter, (lw_names){operands, LW_COUNT(operands)});
    return lw_torch_step_like(draft, LW_KIND_RESHAPE, written, input);
}

const char *lw_torch_step_safe_softmax(lw_draft *draft, const char *scores, lw_dtype dtype,
                                       int64_t axis) {
    lw_descriptor softmax = lw_descriptor_default(LW_KIND_SOFTMAX);
    softmax.as.softmax.axis = axis;
    lw_descriptor largest = LW_STEP_FIELDS(REDUCE, reduce, .operation = LW_REDUCE_MAX,
                                           .axes = {&axis, 1}, .keep_dims = true);
    const char *peak = lw_step_layer(draft, largest, LW_NAMES(scores));
    const char *lowest = lw_step_number(draft, dtype, -INFINITY);
    const char *is_masked = lw_step_compare(draft, LW_RELATION_EQUAL, peak, lowest);
    const char *zero = lw_step_number(draft, dtype, 0);
    /* The scores of such a row are replaced first, so that no step gives NaN. */
    const char *finite = lw_step_where(draft, is_masked, zero, scores);
    return lw_step_where(draft, is_masked, zero, lw_step_layer(draft, softmax, LW_NAMES(finite)));
}
