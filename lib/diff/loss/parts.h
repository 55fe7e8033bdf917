/* The error of a tensor by token, by channel, and by each part of a concatenation. A few large
 * values dominate the error of the whole, and hide what becomes of the rest. */
#ifndef LW_DIFF_LOSS_PARTS_H
#define LW_DIFF_LOSS_PARTS_H

#include <layerwalk/list.h>
#include <layerwalk/loss.h>

/* The ways in which a tensor is taken apart. */
typedef struct lw_cuts {
    bool is_cut[LW_MAX_RANK]; /* The rows of a picture, for one, are no parts. */
    lw_slice_kind slices[LW_MAX_RANK];
    bool spares_single_slices;
    int joined_axis;
    lw_list joined_sizes; /* size_t: of the inputs of a concatenation, along that axis. */
    lw_list is_masked;    /* bool: by token, which is the first two axes. Empty for none. */
} lw_cuts;

void lw_cuts_free(lw_cuts *cuts);

/* Whether the element at a flat index is of a masked token. */
static inline bool lw_is_masked(const lw_cuts *cuts, size_t index, size_t element_count) {
    size_t tokens = cuts->is_masked.count;
    return tokens > 0 && ((const bool *)cuts->is_masked.items)[index / (element_count / tokens)];
}

/* Its error as a multiple of the most that such a part may have. */
double lw_severity(const lw_tensor_part *part);

/* Of two arrays of one shape: the whole, and the severest part, which may be the whole. Elements
 * that should not be finite are left out. */
LW_MUST_USE lw_status lw_measure_parts(const lw_array *expected, const lw_array *actual,
                                       const lw_cuts *cuts, lw_tensor_part *whole,
                                       lw_tensor_part *worst, lw_error *error);

/* The token or channel whose peak lies furthest above that of a typical one, which `typical_peak`
 * gets. It is the whole if none stands out. */
LW_MUST_USE lw_status lw_find_outlier(const lw_array *array, const lw_cuts *cuts,
                                      lw_tensor_part *outlier, double *typical_peak,
                                      lw_error *error);

#endif
