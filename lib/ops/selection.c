/* Kinds that choose elements by their values. */
#include "ops/rounding/trial.h"
#include "ops/support/rank.h"
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status infer_top_k(lw_call *call) {
    lw_top_k_descriptor *top = &call->descriptor.as.top_k;
    lw_shape shape = call->inputs[0]->shape;
    if (!LW_IS_KNOWN(call, axis)) {
        shape.rank = LW_RANK_UNKNOWN;
    }
    if (shape.rank >= 0) {
        LW_TRY(lw_resolve_axis(call, "axis", &top->axis, shape.rank));
        int64_t *size = &shape.dims[top->axis];
        if (top->k < 0 || (*size >= 0 && top->k > *size)) {
            return LW_REJECT(call, "k is %" PRId64 " for an axis of size %" PRId64, top->k, *size);
        }
        *size = LW_IS_KNOWN(call, k) ? top->k : LW_DIM_UNKNOWN;
    }
    call->outputs[0] = (lw_array){call->inputs[0]->dtype, shape, NULL};
    call->outputs[1] = (lw_array){top->dtype, shape, NULL};
    return LW_OK;
}

/* Where ties may go any way, a trial breaks them as the run did if that is known, else by lot.
 * `keys` has two for each element of the line, of which this sets the second. */
static void break_ties(const lw_call *call, lw_line kept, uint64_t *keys, size_t count) {
    const lw_trial *trial = call->engine->trial;
    for (size_t i = 0; i < count; i++) {
        double lot = lw_trial_draw(trial->number, (double)((size_t)kept.start + i));
        keys[2 * i + 1] = count + (uint64_t)((lot + 1) * UINT32_MAX);
    }
    bool is_known = call->output_count > 1 && trial->target != NULL &&
                    trial->target == call->layer->outputs[1] &&
                    lw_shape_equal(&trial->recorded->shape, &call->outputs[1].shape);
    for (size_t i = 0; is_known && i < kept.count; i++) {
        int64_t index = lw_array_get_int(trial->recorded, lw_line_at(kept, i));
        if (index >= 0 && (size_t)index < count) {
            keys[2 * index + 1] = i;
        }
    }
}

static lw_status run_top_k(lw_call *call) {
    const lw_top_k_descriptor *top = &call->descriptor.as.top_k;
    const lw_array *input = call->inputs[0];
    lw_around all = lw_around_axes(&input->shape, top->axis, top->axis + 1);
    lw_around kept = {all.outer, (size_t)top->k, all.inner};
    uint64_t *keys = NULL;
    lw_ranked *items = NULL;
    LW_SCRATCH(call, keys, 2 * all.size);
    LW_SCRATCH(call, items, all.size);
    for (size_t line = 0; line < all.outer * all.inner; line++) {
        size_t from = (size_t)lw_around_line(all, line).start;
        size_t to = (size_t)lw_around_line(kept, line).start;
        for (size_t i = 0; i < all.size; i++) {
            uint64_t key = lw_rank_key(input, from + i * all.inner);
            keys[2 * i] = top->extreme == LW_EXTREME_MAX ? ~key : key;
            items[i] = (lw_ranked){&keys[2 * i], 2, i};
        }
        if (top->any_tie_order && call->engine->trial != NULL) {
            break_ties(call, lw_around_line(kept, line), keys, all.size);
        }
        lw_sort_ranked(items, all.size);
        for (size_t i = 0; i < kept.size; i++) {
            size_t place = to + i * all.inner;
            lw_array_copy(&call->outputs[0], place, input, from + items[i].index * all.inner, 1);
            if (call->output_count > 1) {
                lw_array_set_int(&call->outputs[1], place, (int64_t)items[i].index);
            }
        }
    }
    return LW_OK;
}

const lw_op lw_op_top_k = {infer_top_k, run_top_k, LW_OP_EXACT};

static lw_status infer_non_zero(lw_call *call) {
    int rank = call->inputs[0]->shape.rank;
    call->outputs[0].dtype = LW_INT64;
    call->outputs[0].shape = LW_SHAPE(rank >= 0 ? rank : LW_DIM_UNKNOWN, LW_DIM_UNKNOWN);
    return LW_OK;
}

/* The flat indices of the elements that are not zero. */
static lw_status find_non_zero(lw_call *call, const lw_array *array, size_t **places,
                               size_t *count) {
    size_t total = lw_array_count(array);
    LW_SCRATCH(call, *places, total);
    for (size_t i = 0; i < total; i++) {
        if (lw_array_get(array, i) != 0) {
            (*places)[(*count)++] = i;
        }
    }
    return LW_OK;
}

static lw_status run_non_zero(lw_call *call) {
    const lw_shape *shape = &call->inputs[0]->shape;
    size_t *places = NULL;
    size_t count = 0;
    LW_TRY(find_non_zero(call, call->inputs[0], &places, &count));
    call->outputs[0].shape.dims[1] = (int64_t)count;
    LW_TRY(lw_call_allocate(call, 0));
    for (size_t i = 0; i < count; i++) {
        int64_t rest = (int64_t)places[i];
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            lw_array_set_int(&call->outputs[0], (size_t)axis * count + i, rest % shape->dims[axis]);
            rest /= shape->dims[axis];
        }
    }
    return LW_OK;
}

const lw_op lw_op_non_zero = {infer_non_zero, run_non_zero, LW_OP_EXACT | LW_OP_SIZES_ITSELF};

/* What compress and unique share: the first output is some slices of the input. */

static lw_status infer_slices(lw_call *call, int64_t *axis, bool flatten) {
    lw_shape *shape = &call->outputs[0].shape;
    LW_TRY(lw_infer_same(call));
    if (call->descriptor.runtime_fields != 0) {
        shape->rank = LW_RANK_UNKNOWN;
    } else if (flatten) {
        *axis = 0;
        *shape = LW_SHAPE(LW_DIM_UNKNOWN);
    } else if (shape->rank >= 0) {
        LW_TRY(lw_resolve_axis(call, "axis", axis, shape->rank));
        shape->dims[*axis] = LW_DIM_UNKNOWN;
    }
    return LW_OK;
}

static lw_around slices_of(const lw_call *call, int64_t axis, bool flatten) {
    const lw_shape *shape = &call->inputs[0]->shape;
    return lw_around_axes(shape, axis, flatten ? shape->rank : axis + 1);
}

static lw_status keep_slices(lw_call *call, lw_around slices, int64_t axis, const size_t *kept,
                             size_t count) {
    call->outputs[0].shape.dims[axis] = (int64_t)count;
    LW_TRY(lw_call_allocate(call, 0));
    size_t blocks = count > 0 && slices.inner > 0 ? slices.outer : 0;
    for (size_t outer = 0; outer < blocks; outer++) {
        for (size_t i = 0; i < count; i++) {
            lw_array_copy(&call->outputs[0], (outer * count + i) * slices.inner, call->inputs[0],
                          (outer * slices.size + kept[i]) * slices.inner, slices.inner);
        }
    }
    return LW_OK;
}

static lw_status infer_compress(lw_call *call) {
    lw_compress_descriptor *compress = &call->descriptor.as.compress;
    LW_TRY(lw_require_bool(call, "condition", call->inputs[1]));
    return infer_slices(call, &compress->axis, compress->flatten);
}

static lw_status run_compress(lw_call *call) {
    const lw_compress_descriptor *compress = &call->descriptor.as.compress;
    lw_around slices = slices_of(call, compress->axis, compress->flatten);
    size_t *kept = NULL;
    size_t count = 0;
    LW_TRY(find_non_zero(call, call->inputs[1], &kept, &count));
    while (count > 0 && kept[count - 1] >= slices.size) {
        count--;
    }
    return keep_slices(call, slices, compress->axis, kept, count);
}

const lw_op lw_op_compress = {infer_compress, run_compress, LW_OP_EXACT | LW_OP_SIZES_ITSELF};

static lw_status infer_unique(lw_call *call) {
    lw_unique_descriptor *unique = &call->descriptor.as.unique;
    for (size_t i = 1; i <= 3; i++) {
        call->outputs[i] = (lw_array){LW_INT64, LW_SHAPE(LW_DIM_UNKNOWN), NULL};
    }
    return infer_slices(call, &unique->axis, unique->flatten);
}

typedef struct distinct {
    size_t *firsts;  /* Where each distinct slice first occurs. */
    size_t *inverse; /* Which of them each slice is. */
    size_t *counts;
    size_t count;
} distinct;

/* `items` are sorted. */
static void number_slices(distinct *self, const lw_ranked *items, size_t count, bool sorted) {
    size_t *numbers = self->inverse; /* At first, the earliest slice that equals each. */
    for (size_t i = 0; i < count; i++) {
        bool repeats = i > 0 && lw_compare_keys(&items[i - 1], &items[i]) == 0;
        numbers[items[i].index] = repeats ? numbers[items[i - 1].index] : items[i].index;
    }
    for (size_t i = 0; i < count; i++) {
        size_t slice = sorted ? items[i].index : i;
        if (numbers[slice] == slice) {
            self->firsts[self->count] = slice;
            numbers[slice] = self->count++;
        } else {
            numbers[slice] = numbers[numbers[slice]];
        }
        self->counts[numbers[slice]]++;
    }
}

static lw_status give_list(lw_call *call, size_t output, const size_t *values, size_t count) {
    if (output >= call->output_count) {
        return LW_OK;
    }
    call->outputs[output].shape = LW_SHAPE((int64_t)count);
    LW_TRY(lw_call_allocate(call, output));
    for (size_t i = 0; i < count; i++) {
        lw_array_set_int(&call->outputs[output], i, (int64_t)values[i]);
    }
    return LW_OK;
}

static lw_status run_unique(lw_call *call) {
    const lw_unique_descriptor *unique = &call->descriptor.as.unique;
    lw_around slices = slices_of(call, unique->axis, unique->flatten);
    size_t width = slices.outer * slices.inner;
    uint64_t *keys = NULL;
    lw_ranked *items = NULL;
    distinct found = {0};
    LW_SCRATCH(call, keys, slices.size * width);
    LW_SCRATCH(call, items, slices.size);
    LW_SCRATCH(call, found.firsts, slices.size);
    LW_SCRATCH(call, found.inverse, slices.size);
    LW_SCRATCH(call, found.counts, slices.size);
    for (size_t slice = 0; slice < slices.size; slice++) {
        items[slice] = (lw_ranked){keys + slice * width, width, slice};
        for (size_t i = 0; i < width; i++) {
            size_t place = (size_t)lw_around_line(slices, i).start + slice * slices.inner;
            keys[slice * width + i] = lw_rank_key(call->inputs[0], place);
        }
    }
    lw_sort_ranked(items, slices.size);
    number_slices(&found, items, slices.size, unique->sorted);
    LW_TRY(keep_slices(call, slices, unique->axis, found.firsts, found.count));
    LW_TRY(give_list(call, 1, found.firsts, found.count));
    LW_TRY(give_list(call, 2, found.inverse, slices.size));
    return give_list(call, 3, found.counts, found.count);
}

const lw_op lw_op_unique = {infer_unique, run_unique, LW_OP_EXACT | LW_OP_SIZES_ITSELF};
