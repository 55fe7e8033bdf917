/* What shape rules share. Each check passes while what it looks at is still unknown, since the rule
 * runs again on the real inputs. `what` names a field or an input for the message. */
#ifndef LW_OPS_SUPPORT_RULE_H
#define LW_OPS_SUPPORT_RULE_H

#include "ops/op.h"

#include <inttypes.h>

/* Requires each of a list of inputs, from `first` on, to be given. */
LW_MUST_USE lw_status lw_require_inputs(lw_call *call, size_t first);

/* Types. A float of one width may stand in for a float of another. */
LW_MUST_USE lw_status lw_require_float(lw_call *call, const char *what, const lw_array *array);
LW_MUST_USE lw_status lw_require_integer(lw_call *call, const char *what, const lw_array *array);
LW_MUST_USE lw_status lw_require_bool(lw_call *call, const char *what, const lw_array *array);
/* Requires `array` to have the type of `model`. */
LW_MUST_USE lw_status lw_require_like(lw_call *call, const char *what, const lw_array *array,
                                      const lw_array *model);
/* Requires like types of the inputs from `first` on, and gives the widest of them. */
LW_MUST_USE lw_status lw_common_dtype(lw_call *call, size_t first, lw_dtype *dtype);

/* Shapes. `array` may be NULL, for an input that is left out. */
LW_MUST_USE lw_status lw_require_rank(lw_call *call, const char *what, const lw_array *array,
                                      int lowest, int highest);
LW_MUST_USE lw_status lw_require_shape(lw_call *call, const char *what, const lw_array *array,
                                       lw_shape expected);
LW_MUST_USE lw_status lw_require_count(lw_call *call, const char *what, const lw_array *array,
                                       int64_t count);
/* Gives `shape` this many unknown dimensions, unless that is above LW_MAX_RANK. */
LW_MUST_USE lw_status lw_set_rank(lw_call *call, lw_shape *shape, size_t rank);
/* The shape itself, or `rank` unknown dimensions if not even its rank is known. */
lw_shape lw_shape_or_open(const lw_shape *shape, int rank);
/* Keeps of `shape` only what also holds for `other`. */
void lw_keep_shared_sizes(lw_shape *shape, const lw_shape *other);
/* Broadcasts `other` into `shape`. */
LW_MUST_USE lw_status lw_broadcast(lw_call *call, lw_shape *shape, const lw_shape *other);
/* Requires `operand`, unless it is NULL, to broadcast to `shape` without enlarging it. */
LW_MUST_USE lw_status lw_require_broadcast(lw_call *call, const char *what, const lw_array *operand,
                                           const lw_shape *shape);
/* Sets the first output's shape to that of all inputs, broadcast. */
LW_MUST_USE lw_status lw_broadcast_inputs(lw_call *call);
/* Unless `axis` is negative, gives the second input further axes of size 1, so that its first axis
 * meets this axis of the first input. The kernel sees it so too. */
LW_MUST_USE lw_status lw_align_second_input(lw_call *call, int64_t axis);
/* A list of sizes, which may hold symbols, as a shape. */
LW_MUST_USE lw_status lw_shape_from_list(lw_call *call, const char *what, lw_ints list,
                                         lw_shape *shape);

/* Dimensions. A result that cannot be known, or that overflows, is LW_DIM_UNKNOWN. */
int64_t lw_dim_add(int64_t a, int64_t b);
int64_t lw_dim_multiply(int64_t a, int64_t b);
int64_t lw_dim_product(const lw_shape *shape, int first_axis, int end_axis);
/* Requires the positive `divisor` to leave no rest. */
LW_MUST_USE lw_status lw_divide_dim(lw_call *call, const char *what, int64_t *dim, int64_t divisor);
/* Requires `other` to equal `*dim`, and keeps whichever says more. */
LW_MUST_USE lw_status lw_merge_dim(lw_call *call, const char *what, int64_t *dim, int64_t other);

/* Fields. These rewrite a negative axis as a positive one; `rank` must be known. */
LW_MUST_USE lw_status lw_resolve_axis(lw_call *call, const char *what, int64_t *axis, int rank);
/* Keeps the order, and rejects an axis that occurs twice. */
LW_MUST_USE lw_status lw_resolve_axes(lw_call *call, const char *what, lw_ints *axes, int rank);
/* Sorts them, drops repeats, and sets the bit of each in `set`. */
LW_MUST_USE lw_status lw_resolve_axis_set(lw_call *call, const char *what, lw_ints *axes, int rank,
                                          unsigned *set);
/* The axes whose bits are set, in order. */
LW_MUST_USE lw_status lw_list_axes(lw_call *call, unsigned set, lw_ints *axes);
LW_MUST_USE lw_status lw_require_length(lw_call *call, const char *what, size_t length,
                                        size_t expected);
/* Fills an empty list with `count` times `usual`; requires that many values of any other. */
LW_MUST_USE lw_status lw_default_list(lw_call *call, const char *what, lw_ints *list, size_t count,
                                      int64_t usual);
/* Requires each value to be from `lowest` to INT32_MAX, so that a product of two fits. */
LW_MUST_USE lw_status lw_require_range(lw_call *call, const char *what, lw_ints list,
                                       int64_t lowest);

static inline bool lw_has_bit(uint64_t set, size_t bit) {
    return bit < 64 && ((set >> bit) & 1) != 0;
}

/* Whether an element of a run-time list stands for a number that is not known yet. */
static inline bool lw_is_open(const lw_call *call, int64_t element) {
    return call->symbolic && lw_dim_is_symbol(element);
}

static inline int lw_channel_axis(lw_layout layout, int rank) {
    return layout == LW_CHANNELS_FIRST ? 1 : rank - 1;
}

static inline int lw_first_spatial_axis(lw_layout layout) {
    return layout == LW_CHANNELS_FIRST ? 2 : 1;
}

/* The rule and the kernel of a layer that passes its first input on. */
LW_MUST_USE lw_status lw_infer_same(lw_call *call);
LW_MUST_USE lw_status lw_run_copy(lw_call *call);

#endif
