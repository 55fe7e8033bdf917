/* The strided slice. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

enum {
    MOST_ENTRIES = 2 * LW_MAX_RANK,
    WHOLE = -1,    /* In place of an entry: no range is taken on this axis. */
    NEW_AXIS = -1, /* In place of an axis. */
};

/* The input's axes and the new ones, in order, each with the entry of the lists that is about it.
 */
typedef struct plan {
    struct {
        int axis;
        int entry;
    } items[MOST_ENTRIES + LW_MAX_RANK];
    size_t count;
} plan;

typedef struct range {
    int64_t first;
    int64_t step;
    int64_t count; /* A dimension, which may be open. */
} range;

static bool is_positional(const lw_strided_slice_descriptor *slice) {
    return slice->ellipsis_mask != 0 || slice->new_axis_mask != 0;
}

/* Gives the number of entries, or SIZE_MAX if no list tells it yet. */
static lw_status count_entries(lw_call *call, size_t *count) {
    const lw_strided_slice_descriptor *slice = &call->descriptor.as.strided_slice;
    const struct {
        const char *name;
        size_t count;
        bool tells;
    } lists[] = {
        {"begin", slice->begin.count, LW_IS_KNOWN(call, begin)},
        {"end", slice->end.count, LW_IS_KNOWN(call, end)},
        {"steps", slice->steps.count, slice->steps.count > 0},
        {"axes", slice->axes.count, slice->axes.count > 0},
    };
    *count = SIZE_MAX;
    for (size_t i = 0; i < LW_COUNT(lists); i++) {
        if (lists[i].tells) {
            *count = *count == SIZE_MAX ? lists[i].count : *count;
            LW_TRY(lw_require_length(call, lists[i].name, lists[i].count, *count));
        }
    }
    size_t most = is_positional(slice) ? MOST_ENTRIES : LW_MAX_RANK;
    if (*count != SIZE_MAX && *count > most) {
        return LW_REJECT(call, "it has %zu ranges; the limit is %zu", *count, most);
    }
    return LW_OK;
}

static lw_status fill_defaults(lw_call *call, size_t count) {
    lw_strided_slice_descriptor *slice = &call->descriptor.as.strided_slice;
    if (LW_IS_KNOWN(call, steps)) {
        LW_TRY(lw_default_list(call, "steps", &slice->steps, count, 1));
    }
    for (size_t i = 0; i < slice->steps.count; i++) {
        if (slice->steps.values[i] == 0) {
            return LW_REJECT(call, "steps has 0");
        }
    }
    if (is_positional(slice) && slice->axes.count > 0) {
        return LW_REJECT(call, "axes cannot be given with ellipsis_mask or new_axis_mask");
    }
    if (!is_positional(slice) && LW_IS_KNOWN(call, axes) && slice->axes.count == 0) {
        return lw_list_axes(call, (1U << count) - 1, &slice->axes);
    }
    return LW_OK;
}

static void add_item(plan *self, int axis, int entry) {
    self->items[self->count].axis = axis;
    self->items[self->count++].entry = entry;
}

static lw_status plan_by_position(lw_call *call, size_t count, int rank, plan *self) {
    const lw_strided_slice_descriptor *slice = &call->descriptor.as.strided_slice;
    uint64_t takes_no_axis = (uint64_t)slice->ellipsis_mask | (uint64_t)slice->new_axis_mask;
    int spare = rank;
    for (size_t i = 0; i < count; i++) {
        spare -= !lw_has_bit(takes_no_axis, i);
    }
    if (spare < 0) {
        return LW_REJECT(call, "it has %d ranges for an input of rank %d", rank - spare, rank);
    }
    int axis = 0;
    for (size_t i = 0; i < count; i++) {
        if (lw_has_bit((uint64_t)slice->ellipsis_mask, i)) {
            for (; spare > 0; spare--) {
                add_item(self, axis++, WHOLE);
            }
        } else {
            add_item(self, lw_has_bit(takes_no_axis, i) ? NEW_AXIS : axis++, (int)i);
        }
    }
    while (axis < rank) {
        add_item(self, axis++, WHOLE);
    }
    return LW_OK;
}

static lw_status plan_by_axes(lw_call *call, int rank, plan *self) {
    lw_ints *axes = &call->descriptor.as.strided_slice.axes;
    LW_TRY(lw_resolve_axes(call, "axes", axes, rank));
    for (int axis = 0; axis < rank; axis++) {
        add_item(self, axis, WHOLE);
    }
    for (size_t i = 0; i < axes->count; i++) {
        self->items[axes->values[i]].entry = (int)i;
    }
    return LW_OK;
}

static int64_t clamp_index(int64_t index, int64_t size, int64_t lowest, int64_t highest) {
    index += index < 0 ? size : 0;
    index = index < lowest ? lowest : index;
    return index > highest ? highest : index;
}

static range clamp_range(int64_t begin, int64_t end, int64_t step, int64_t size) {
    int64_t highest = step > 0 ? size : size - 1;
    int64_t first = clamp_index(begin, size, 0, highest);
    int64_t distance = clamp_index(end, size, step > 0 ? 0 : -1, highest) - first;
    if (step > 0 ? distance <= 0 : distance >= 0) {
        return (range){0, 1, 0};
    }
    int64_t count = (distance - (step > 0 ? 1 : -1)) / step + 1;
    return (range){first, count > 1 ? step : 1, count};
}

static lw_status find_range(lw_call *call, size_t entry, int64_t size, range *result) {
    const lw_strided_slice_descriptor *slice = &call->descriptor.as.strided_slice;
    *result = (range){0, 1, LW_DIM_UNKNOWN};
    if (call->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    int64_t begin = slice->begin.values[entry];
    int64_t end = slice->end.values[entry];
    int64_t step = slice->steps.values[entry];
    bool shrinks = lw_has_bit((uint64_t)slice->shrink_axis_mask, entry);
    if (lw_has_bit((uint64_t)slice->begin_mask, entry)) {
        begin = step > 0 || shrinks ? 0 : -1;
    }
    if (lw_has_bit((uint64_t)slice->end_mask, entry)) {
        end = step > 0 ? INT64_MAX : INT64_MIN;
    }
    if (size < 0 && begin == 0 && end == INT64_MAX && step == 1) {
        result->count = size;
    }
    if (size < 0 || lw_is_open(call, begin) || lw_is_open(call, end) || lw_is_open(call, step)) {
        return LW_OK;
    }
    if (!shrinks) {
        *result = clamp_range(begin, end, step, size);
    } else if (begin >= -size && begin < size) {
        *result = (range){begin < 0 ? begin + size : begin, 1, 1};
    } else {
        return LW_REJECT(call, "begin has %" PRId64 " for an axis of size %" PRId64, begin, size);
    }
    return LW_OK;
}

/* The result's shape, and where it lies in the input if all of the input's sizes are known. */
static lw_status locate(lw_call *call, size_t count, lw_shape *shape, lw_view *view, bool *exact) {
    const lw_strided_slice_descriptor *slice = &call->descriptor.as.strided_slice;
    const lw_shape *input = &call->inputs[0]->shape;
    plan self = {0};
    LW_TRY(is_positional(slice) ? plan_by_position(call, count, input->rank, &self)
                                : plan_by_axes(call, input->rank, &self));
    *exact = lw_shape_count(input) >= 0;
    lw_view dense = *exact ? lw_view_dense(input) : (lw_view){0};
    *shape = (lw_shape){0};
    *view = (lw_view){0};
    for (size_t i = 0; i < self.count; i++) {
        int axis = self.items[i].axis;
        int entry = self.items[i].entry;
        bool ranged = axis != NEW_AXIS && entry != WHOLE;
        int64_t stride = axis != NEW_AXIS ? dense.strides[axis] : 0;
        range taken = {0, 1, axis != NEW_AXIS ? input->dims[axis] : 1};
        if (ranged) {
            LW_TRY(find_range(call, (size_t)entry, input->dims[axis], &taken));
            *exact = *exact && taken.count >= 0;
        }
        view->start += taken.first * stride;
        if (ranged && lw_has_bit((uint64_t)slice->shrink_axis_mask, (size_t)entry)) {
            continue;
        }
        if (shape->rank == LW_MAX_RANK) {
            return LW_REJECT(call, "the result has more than %d axes", LW_MAX_RANK);
        }
        view->strides[shape->rank] = taken.step * stride;
        shape->dims[shape->rank++] = taken.count;
    }
    return LW_OK;
}

static bool axes_are_known(const lw_call *call) {
    lw_ints axes = call->descriptor.as.strided_slice.axes;
    bool known = LW_IS_KNOWN(call, axes);
    for (size_t i = 0; i < axes.count; i++) {
        known = known && !lw_is_open(call, axes.values[i]);
    }
    return known;
}

static lw_status infer_strided_slice(lw_call *call) {
    const lw_strided_slice_descriptor *slice = &call->descriptor.as.strided_slice;
    int rank = call->inputs[0]->shape.rank;
    lw_array *output = &call->outputs[0];
    output->dtype = call->inputs[0]->dtype;
    size_t count = 0;
    LW_TRY(count_entries(call, &count));
    if (count != SIZE_MAX) {
        LW_TRY(fill_defaults(call, count));
    }
    if (rank < 0) {
        return LW_OK;
    }
    if (count == SIZE_MAX || !axes_are_known(call)) {
        bool keeps_rank = slice->new_axis_mask == 0 && slice->shrink_axis_mask == 0;
        return keeps_rank ? lw_set_rank(call, &output->shape, (size_t)rank) : LW_OK;
    }
    lw_view view;
    bool exact = false;
    return locate(call, count, &output->shape, &view, &exact);
}

static lw_status run_strided_slice(lw_call *call) {
    lw_shape shape;
    lw_view view;
    bool exact = false;
    LW_TRY(locate(call, call->descriptor.as.strided_slice.begin.count, &shape, &view, &exact));
    if (!exact) {
        return LW_REJECT(call, "a bound is an open dimension");
    }
    lw_view_copy(&call->outputs[0], &shape, call->inputs[0], view);
    return LW_OK;
}

const lw_op lw_op_strided_slice = {infer_strided_slice, run_strided_slice,
                                   LW_OP_FOLDS_SYMBOLS | LW_OP_FIELDS_TAKE_SYMBOLS | LW_OP_EXACT};
