/* Descriptors that several formats state alike: slices with a range for every axis, and resizes. */
#include "formats/draft.h"

void lw_draft_set_ranges(lw_draft *draft, lw_ranges given, lw_shape input, uint64_t dropped_axes) {
    lw_strided_slice_descriptor *slice = &draft->descriptor.as.strided_slice;
    int64_t axes[LW_MAX_RANK];
    size_t count = 0;
    for (size_t axis = 0; axis < given.count; axis++) {
        int64_t size =
            (int)axis < input.rank && input.dims[axis] >= 0 ? input.dims[axis] : INT32_MAX;
        int64_t is_dropped = (int64_t)(dropped_axes >> axis & 1);
        bool is_whole = given.begin[axis] == 0 && given.steps[axis] == 1 && given.end[axis] >= size;
        if (!is_whole || is_dropped || (count == 0 && axis + 1 == given.count)) {
            given.begin[count] = given.begin[axis];
            given.end[count] = given.end[axis];
            given.steps[count] = given.steps[axis];
            slice->shrink_axis_mask |= is_dropped << count;
            axes[count++] = (int64_t)axis;
        }
    }
    slice->begin = lw_draft_ints(draft, (lw_ints){given.begin, count});
    slice->end = lw_draft_ints(draft, (lw_ints){given.end, count});
    slice->steps = lw_draft_ints(draft, (lw_ints){given.steps, count});
    slice->axes = lw_draft_ints(draft, (lw_ints){axes, count});
}

void lw_ranges_open(lw_ranges *ranges, uint64_t begin_mask, uint64_t end_mask) {
    for (size_t i = 0; i < ranges->count; i++) {
        if (begin_mask >> i & 1) {
            ranges->begin[i] = ranges->steps[i] > 0 ? 0 : -1;
        }
        if (end_mask >> i & 1) {
            ranges->end[i] = ranges->steps[i] > 0 ? INT64_MAX : INT64_MIN;
        }
    }
}

void lw_draft_set_sampling(lw_draft *draft, lw_resize_method method, bool aligns_corners,
                           bool has_half_pixels) {
    lw_resize_descriptor *resize = &draft->descriptor.as.resize;
    bool is_nearest = method == LW_RESIZE_NEAREST;
    resize->method = method;
    resize->coordinates = aligns_corners ? LW_ALIGN_CORNERS : LW_ASYMMETRIC;
    if (has_half_pixels) {
        resize->coordinates = is_nearest ? LW_HALF_PIXEL_UNSHIFTED : LW_HALF_PIXEL;
    }
    if (is_nearest) {
        resize->rounding = aligns_corners ? LW_NEAREST_HALF_UP : LW_NEAREST_FLOOR;
    }
    lw_draft_require(draft, !aligns_corners || !has_half_pixels);
}
