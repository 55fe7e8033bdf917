/* The table of limits, and the user's overrides. */
#include "replay/limits.h"

#include "trace/recording.h"

#include <layerwalk/nearest.h>

/* The unit roundoffs are 2^-53, 2^-24, 2^-11 and 2^-8. The wide types also accumulate in
 * themselves, and so are given more units than the narrow ones, which accumulate in float32.
 * A quick exponential stops at exp(-87), which is a little above the least normal number. */
static const lw_precision_limits table[] = {
    [LW_FLOAT64] = {0x1p-44, 0x1p-42, 0x1p-46, 0x1p-1022, 1e-9, 20, 1e-8, 1e-2},
    [LW_FLOAT32] = {0x1p-17, 0x1p-15, 0x1p-19, 0x1p-125, 2e-4, 20, 5e-4, 1e-2},
    [LW_FLOAT16] = {0x1p-10, 0x1p-9, 0x1p-9, 0x1p-24, 1e-2, 10, 3e-2, 1e-1},
    [LW_BFLOAT16] = {0x1p-7, 0x1p-7, 0x1p-6, 0x1p-125, 5e-2, 10, 1e-1, 3e-1},
};

bool lw_is_precision(lw_dtype dtype) {
    return lw_dtype_is_float(dtype) && lw_dtype_describe(dtype)->bits >= 16;
}

const lw_precision_limits *lw_limits_of(lw_dtype precision) {
    return &table[lw_is_precision(precision) ? precision : LW_FLOAT32];
}

lw_dtype lw_coarser(lw_dtype a, lw_dtype b) {
    if (!lw_is_precision(b)) {
        return lw_is_precision(a) ? a : LW_DTYPE_UNKNOWN;
    }
    if (!lw_is_precision(a)) {
        return b;
    }
    return lw_dtype_describe(a)->epsilon > lw_dtype_describe(b)->epsilon ? a : b;
}

const lw_tolerance *lw_find_tolerance(const lw_diff_options *options, const char *layer,
                                      const char *tensor) {
    for (size_t i = options->tolerance_count; i-- > 0;) {
        const char *pattern = options->tolerances[i].pattern;
        if (pattern == NULL || lw_name_matches(pattern, layer) ||
            lw_name_matches(pattern, tensor)) {
            return &options->tolerances[i];
        }
    }
    return NULL;
}

lw_status lw_check_limits(double absolute, double relative, lw_error *error) {
    if (absolute >= 0 && relative >= 0) {
        return LW_OK;
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "the tolerance is %g absolute and %g relative; each must be a number from 0",
                   absolute, relative);
}

static bool matches_any(const char *pattern, const lw_recording *run, lw_nearest_name *nearest) {
    for (size_t id = 0; run != NULL && id < run->layer_count + run->tensor_count; id++) {
        const char *name =
            id < run->layer_count ? run->layers[id].name : run->tensors[id - run->layer_count].name;
        if (lw_name_matches(pattern, name)) {
            return true;
        }
        lw_offer_name(nearest, name);
    }
    return false;
}

lw_status lw_check_tolerances(const lw_diff_options *options, const lw_recording *a,
                              const lw_recording *b, lw_error *error) {
    for (size_t i = 0; i < options->tolerance_count; i++) {
        LW_TRY(lw_check_limits(options->tolerances[i].absolute, options->tolerances[i].relative,
                               error));
        const char *pattern = options->tolerances[i].pattern;
        lw_nearest_name nearest = {.given = pattern};
        if (pattern != NULL && !matches_any(pattern, a, &nearest) &&
            !matches_any(pattern, b, &nearest)) {
            lw_error_set(error, LW_ERROR_INVALID,
                         "the tolerance for \"%s\" matches no layer and no tensor", pattern);
            return lw_suggest_nearest(&nearest, error);
        }
    }
    return LW_OK;
}
