/* What the file states of tensors, and the data of weights. */
#include "formats/armnn/node.h"

#include <xxhash.h>

enum {
    INFO_DIMS,
    INFO_TYPE,
    INFO_SCALE,
    INFO_OFFSET,
    INFO_SCALES,
    INFO_AXIS,
    INFO_DIMENSIONALITY,
    INFO_KNOWN_DIMS,
};

enum {
    CONSTANT_INFO,
    CONSTANT_WIDTH,
    CONSTANT_DATA,
};

enum {
    RANK_IS_OPEN,
    RANK_IS_STATED,
    RANK_IS_ZERO,
};

static const lw_dtype dtypes[] = {LW_FLOAT16, LW_FLOAT32, LW_UINT8, LW_INT32, LW_BOOL, LW_INT16,
                                  LW_UINT8,   LW_INT16,   LW_INT8,  LW_INT8,  LW_INT64};

/* Every tensor has a scale. That of a plain integer is 0 or 1. */
static lw_status read_quantisation(lw_fb_table info, lw_arena *scratch, lw_tensor_spec *spec,
                                   lw_error *error) {
    lw_array stored = lw_fb_array(info, INFO_SCALES, LW_FLOAT32);
    size_t count = lw_array_count(&stored) > 0 ? lw_array_count(&stored) : 1;
    double scale = lw_fb_float(info, INFO_SCALE, 1);
    bool is_plain =
        lw_array_count(&stored) == 0 && (scale == 0 || (spec->dtype == LW_INT32 && scale == 1));
    if (!lw_dtype_is_integer(spec->dtype) || spec->dtype == LW_BOOL || spec->dtype == LW_INT64 ||
        is_plain) {
        return LW_OK;
    }
    double *scales = lw_arena_alloc(scratch, count, sizeof *scales);
    int64_t *zeros = lw_arena_alloc(scratch, count, sizeof *zeros);
    if (scales == NULL || zeros == NULL) {
        return LW_NO_MEMORY(error);
    }
    if (lw_array_count(&stored) > 0) {
        lw_array_read(&stored, 0, count, scales);
    } else {
        scales[0] = scale;
        zeros[0] = lw_fb_int(info, INFO_OFFSET, LW_INT32, 0);
    }
    int axis = count > 1 && spec->shape.rank > 1 ? (int)lw_fb_int(info, INFO_AXIS, LW_INT32, 0) : 0;
    spec->quantisation = (lw_quantisation){{scales, count}, {zeros, count}, axis};
    return LW_OK;
}

lw_status armnn_describe(lw_fb_table info, lw_arena *scratch, lw_tensor_spec *spec,
                         lw_error *error) {
    lw_array dims = lw_fb_array(info, INFO_DIMS, LW_UINT32);
    lw_bytes known = lw_fb_bytes(info, INFO_KNOWN_DIMS);
    size_t type = (size_t)lw_fb_int(info, INFO_TYPE, LW_UINT8, 0);
    int64_t dimensionality = lw_fb_int(info, INFO_DIMENSIONALITY, LW_UINT32, RANK_IS_STATED);
    if (lw_array_count(&dims) > LW_MAX_RANK) {
        return LW_FAIL(error, LW_ERROR_LIMIT, "a tensor has rank %zu; the limit is %d",
                       lw_array_count(&dims), LW_MAX_RANK);
    }
    *spec = (lw_tensor_spec){.dtype = type < LW_COUNT(dtypes) ? dtypes[type] : LW_DTYPE_UNKNOWN};
    if (dimensionality == RANK_IS_OPEN) {
        spec->shape.rank = LW_RANK_UNKNOWN;
    } else if (dimensionality != RANK_IS_ZERO) {
        spec->shape.rank = (int)lw_array_count(&dims);
    }
    for (int axis = 0; axis < spec->shape.rank; axis++) {
        bool is_known = (size_t)axis >= known.size || known.data[axis] != 0;
        spec->shape.dims[axis] = is_known ? lw_array_get_int(&dims, (size_t)axis) : LW_DIM_UNKNOWN;
    }
    return read_quantisation(info, scratch, spec, error);
}

/* Elements of every type are stored as integers of their width. */
lw_status armnn_read_constant(lw_fb_table constant, lw_arena *scratch, lw_tensor_spec *spec,
                              lw_error *error) {
    static const lw_dtype widths[] = {LW_INT8, LW_INT8, LW_INT16, LW_INT32, LW_INT64};
    LW_TRY(armnn_describe(lw_fb_child(constant, CONSTANT_INFO), scratch, spec, error));
    size_t width = (size_t)lw_fb_int(constant, CONSTANT_WIDTH, LW_UINT8, 0);
    lw_array stored = lw_fb_array(lw_fb_child(constant, CONSTANT_DATA), 0,
                                  widths[width < LW_COUNT(widths) ? width : 0]);
    lw_array wanted = {spec->dtype, spec->shape, NULL};
    int64_t count = lw_shape_count(&spec->shape);
    if (spec->dtype == LW_DTYPE_UNKNOWN) {
        spec->missing = "its type is newer than this reader";
        spec->fingerprint = XXH3_64bits(stored.data, lw_array_bytes(&stored));
    } else if (count < 0 || (size_t)count > lw_array_bytes(&stored) ||
               lw_array_bytes(&wanted) > lw_array_bytes(&stored)) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the Arm NN file is damaged: a weight has less data than its shape needs");
    }
    spec->data = spec->missing == NULL ? stored.data : NULL;
    spec->borrow = true;
    return LW_OK;
}
