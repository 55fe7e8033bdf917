/* Steps that many writers take, in the form that the opset calls for. Each gives its result's name,
 * which is `x` itself if there is nothing to do or `x` is "". */
#ifndef LW_VISITORS_EXPORT_IDIOMS_H
#define LW_VISITORS_EXPORT_IDIOMS_H

#include "operands.h"

/* A short list by value. */
typedef struct lw_axes {
    int64_t values[2 * LW_MAX_RANK];
    size_t count;
} lw_axes;

static inline lw_ints lw_listed(const lw_axes *axes) {
    return (lw_ints){axes->values, axes->count};
}

/* The start of a list, as far as it fits. */
lw_axes lw_axes_of(lw_ints list);
/* From `first`, up to but without `end`. */
lw_axes lw_axis_range(int64_t first, int64_t end);
bool lw_is_identity(lw_ints order);
bool lw_all_equal(lw_ints list, int64_t value);

const char *lw_cast(lw_scribe *self, const char *x, lw_dtype from, lw_dtype to);
const char *lw_transpose(lw_scribe *self, const char *x, lw_ints order);
const char *lw_reshape(lw_scribe *self, const char *x, lw_ints shape);
/* An input of the layer, as a list if it has several axes. */
const char *lw_flat_operand(lw_scribe *self, size_t index);
const char *lw_reshape_like(lw_scribe *self, const char *x, const char *model);
const char *lw_squeeze(lw_scribe *self, const char *x, lw_ints axes);
const char *lw_unsqueeze(lw_scribe *self, const char *x, lw_ints axes);
const char *lw_concat(lw_scribe *self, lw_names parts, int64_t axis);
const char *lw_gather(lw_scribe *self, const char *x, const char *indices, int64_t axis);
/* `steps` may be empty. */
const char *lw_slice(lw_scribe *self, const char *x, lw_ints begin, lw_ints end, lw_ints axes,
                     lw_ints steps);
const char *lw_slice_axis(lw_scribe *self, const char *x, int64_t axis, int64_t begin, int64_t end);
/* With zeros: the cells before each axis, then those after each. */
const char *lw_pad_zeros(lw_scribe *self, const char *x, lw_ints pads);
/* `type` is such as "ReduceMean". No axes means all. */
const char *lw_reduce_over(lw_scribe *self, const char *type, const char *x, lw_ints axes,
                           bool keep_dims);

/* Between a layout and ONNX's, for a tensor of the first input's rank. */
const char *lw_to_channels_first(lw_scribe *self, const char *x, lw_layout layout);
const char *lw_from_channels_first(lw_scribe *self, const char *x, lw_layout layout);
/* A list with an element for each channel, shaped to be broadcast over the first input. */
const char *lw_along_channels(lw_scribe *self, const char *list, lw_layout layout);

/* `x * factor`, `x + term`. */
const char *lw_times(lw_scribe *self, const char *x, double factor);
const char *lw_plus(lw_scribe *self, const char *x, double term);
const char *lw_clip(lw_scribe *self, const char *x, double lowest, double highest);
const char *lw_equal(lw_scribe *self, const char *a, const char *b);
/* One value, in the shape that a tensor lists. */
const char *lw_filled(lw_scribe *self, const char *shape, lw_dtype dtype, double value);
/* The second input, with axes added so that its first one meets this axis of the first input. */
const char *lw_aligned_operand(lw_scribe *self, int64_t broadcast_axis);

/* An axis or a list of them as an attribute; ONNX took negative ones from opset 11. */
void lw_set_axis(lw_scribe *self, const char *name, int64_t axis);
void lw_set_axes(lw_scribe *self, const char *name, lw_ints axes);
void lw_set_window(lw_scribe *self, lw_ints size, lw_ints strides, lw_padding padding,
                   lw_ints pads);

#endif
