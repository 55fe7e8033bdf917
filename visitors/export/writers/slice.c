/* The strided slice, whose masks become bounds, a Squeeze and an Unsqueeze. */
#include "writers.h"

typedef struct plan {
    lw_axes entries; /* Those of the lists that take a range. */
    lw_axes axes;    /* The axis of each of them. */
    lw_axes dropped;
    lw_axes added; /* In the output. */
} plan;

static bool has_bit(int64_t mask, size_t bit) {
    return bit < 64 && ((uint64_t)mask >> bit & 1) != 0;
}

static size_t count_entries(lw_scribe *self, const lw_strided_slice_descriptor *slice) {
    size_t count = slice->begin.count > slice->end.count ? slice->begin.count : slice->end.count;
    count = slice->steps.count > count ? slice->steps.count : count;
    const lw_tensor *begin = lw_runtime_field(self, "begin");
    int64_t length = begin != NULL ? lw_shape_count(lw_tensor_shape(begin)) : (int64_t)count;
    if (length < 0 && count == 0) {
        lw_refuse(self, "masks over lists of unknown length");
    }
    return length > 0 && length <= INT64_C(2) * LW_MAX_RANK ? (size_t)length : count;
}

static plan make_plan(lw_scribe *self, const lw_strided_slice_descriptor *slice) {
    plan found = {0};
    size_t count = count_entries(self, slice);
    int64_t spare = slice->ellipsis_mask != 0 ? lw_input_rank(self, 0) : 0;
    for (size_t i = 0; i < count; i++) {
        spare -= !has_bit(slice->ellipsis_mask | slice->new_axis_mask, i);
    }
    int64_t axis = 0;
    int64_t output_axis = 0;
    for (size_t i = 0; i < count; i++) {
        if (has_bit(slice->ellipsis_mask, i)) {
            axis += spare;
            output_axis += spare;
            spare = 0;
        } else if (has_bit(slice->new_axis_mask, i)) {
            found.added.values[found.added.count++] = output_axis++;
        } else {
            int64_t taken = slice->axes.count > 0 ? slice->axes.values[i] : axis++;
            found.entries.values[found.entries.count++] = (int64_t)i;
            found.axes.values[found.axes.count++] = taken;
            if (has_bit(slice->shrink_axis_mask, i)) {
                found.dropped.values[found.dropped.count++] = taken;
            } else {
                output_axis++;
            }
        }
    }
    return found;
}

/* For each range: what a mask puts in the place of its bounds, and whether they stay. */
typedef struct bounds {
    lw_axes begin;
    lw_axes end;
    lw_axes steps;
    lw_axes keeps_begin;
    lw_axes keeps_end;
    lw_axes shrinks;
} bounds;

static bounds apply_masks(const lw_strided_slice_descriptor *slice, const plan *ranges) {
    lw_axes zeros = {.count = ranges->entries.count};
    bounds found = {zeros, zeros, zeros, zeros, zeros, zeros};
    for (size_t i = 0; i < zeros.count; i++) {
        size_t entry = (size_t)ranges->entries.values[i];
        bool shrinks = has_bit(slice->shrink_axis_mask, entry);
        int64_t step = entry < slice->steps.count ? slice->steps.values[entry] : 1;
        found.steps.values[i] = shrinks ? 1 : step;
        found.shrinks.values[i] = shrinks;
        found.keeps_begin.values[i] = !has_bit(slice->begin_mask, entry);
        found.keeps_end.values[i] = !has_bit(slice->end_mask, entry) && !shrinks;
        found.begin.values[i] = found.keeps_begin.values[i] || shrinks || step > 0 ? 0 : -1;
        found.end.values[i] = found.keeps_end.values[i] || shrinks ? 0
                              : step > 0                           ? INT64_MAX
                                                                   : INT64_MIN;
    }
    return found;
}

static const char *slice_by_constants(lw_scribe *self, const lw_strided_slice_descriptor *slice,
                                      const plan *ranges) {
    bounds masked = apply_masks(slice, ranges);
    for (size_t i = 0; i < ranges->entries.count; i++) {
        int64_t *begin = &masked.begin.values[i];
        *begin += masked.keeps_begin.values[i] * slice->begin.values[ranges->entries.values[i]];
        masked.end.values[i] +=
            masked.keeps_end.values[i] * slice->end.values[ranges->entries.values[i]];
        if (masked.shrinks.values[i]) {
            masked.end.values[i] = *begin == -1 || *begin == INT64_MAX ? INT64_MAX : *begin + 1;
        }
    }
    return lw_slice(self, lw_input(self, 0), lw_listed(&masked.begin), lw_listed(&masked.end),
                    lw_listed(&ranges->axes), lw_listed(&masked.steps));
}

static const char *times_list(lw_scribe *self, const char *list, const lw_axes *factors) {
    return LW_NODE(self, "Mul", list, lw_constant_ints(self, lw_listed(factors)));
}

static const char *masked_list(lw_scribe *self, const char *field, const plan *ranges,
                               const lw_axes *keeps, const lw_axes *instead) {
    const char *entries = lw_constant_ints(self, lw_listed(&ranges->entries));
    const char *list = lw_gather(self, lw_field_list(self, field, LW_INT64), entries, 0);
    return LW_NODE(self, "Add", times_list(self, list, keeps),
                   lw_constant_ints(self, lw_listed(instead)));
}

static const char *slice_by_tensors(lw_scribe *self, const lw_strided_slice_descriptor *slice,
                                    const plan *ranges) {
    bounds masked = apply_masks(slice, ranges);
    const char *x = lw_input(self, 0);
    self->now.dtype = LW_INT64;
    const char *begin = masked_list(self, "begin", ranges, &masked.keeps_begin, &masked.begin);
    const char *end = masked_list(self, "end", ranges, &masked.keeps_end, &masked.end);
    if (ranges->dropped.count > 0) {
        /* The range of the last element ends past any size, and not at 0. */
        const char *is_last =
            lw_cast(self, lw_equal(self, begin, lw_number(self, -1)), LW_BOOL, LW_INT64);
        const char *next =
            LW_NODE(self, "Add", lw_plus(self, begin, 1), lw_times(self, is_last, 0x1p60));
        end = LW_NODE(self, "Add", end, times_list(self, next, &masked.shrinks));
    }
    return LW_NODE(self, "Slice", x, begin, end, lw_constant_ints(self, lw_listed(&ranges->axes)),
                   lw_constant_ints(self, lw_listed(&masked.steps)));
}

static void write_strided_slice(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_strided_slice_descriptor *slice = &descriptor->as.strided_slice;
    bool has_masks = (slice->begin_mask | slice->end_mask | slice->ellipsis_mask |
                      slice->new_axis_mask | slice->shrink_axis_mask) != 0;
    lw_need(self, descriptor->runtime_fields != 0 ? 10 : 0);
    if (descriptor->runtime_fields != 0 && !has_masks) {
        lw_need(self, lw_runtime_field(self, "axes") != NULL || lw_input_shape(self, 0)->rank < 0
                          ? 11
                          : 0);
        lw_final_node(self, "Slice",
                      LW_NAMES(lw_input(self, 0), lw_field_list(self, "begin", LW_INT64),
                               lw_field_list(self, "end", LW_INT64),
                               lw_field_list(self, "axes", LW_INT64),
                               lw_field_list(self, "steps", LW_INT64)));
        return;
    }
    plan ranges = make_plan(self, slice);
    const char *x = descriptor->runtime_fields == 0 ? slice_by_constants(self, slice, &ranges)
                                                    : slice_by_tensors(self, slice, &ranges);
    x = lw_squeeze(self, x, lw_listed(&ranges.dropped));
    lw_give(self, 0, lw_unsqueeze(self, x, lw_listed(&ranges.added)));
}

const lw_writer_row lw_slice_writers[] = {
    {LW_KIND_STRIDED_SLICE, write_strided_slice},
    {0},
};
