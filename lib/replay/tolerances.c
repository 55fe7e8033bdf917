/* Finding and checking the user's tolerances. */
#include "replay/tolerances.h"

#include "trace/recording.h"

#include <layerwalk/nearest.h>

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
