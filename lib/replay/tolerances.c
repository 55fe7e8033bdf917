/* Finding and checking the user's tolerances. */
#include "replay/tolerances.h"

#include "graph/origin.h"

#include <layerwalk/nearest.h>

static bool names_layer(const char *pattern, const lw_recorded_layer *layer) {
    return lw_names_match(pattern, layer->name, layer->label, layer->origin.module);
}

/* Only the names of `producer` are read. */
static const lw_tolerance *find(const lw_diff_options *options, const char *tensor,
                                const lw_recorded_layer *producer) {
    for (size_t i = options->tolerance_count; i-- > 0;) {
        const char *pattern = options->tolerances[i].pattern;
        if (pattern == NULL || lw_name_matches(pattern, tensor) ||
            (producer != NULL && names_layer(pattern, producer))) {
            return &options->tolerances[i];
        }
    }
    return NULL;
}

const lw_tolerance *lw_find_tolerance(const lw_diff_options *options, const lw_tensor *tensor) {
    const lw_layer *layer = tensor->producer;
    if (layer == NULL) {
        return find(options, tensor->key, NULL);
    }
    lw_recorded_layer names = {.name = layer->name, .label = layer->label, .origin = layer->origin};
    return find(options, tensor->key, &names);
}

const lw_tolerance *lw_find_recorded_tolerance(const lw_diff_options *options,
                                               const lw_recorded_tensor *tensor) {
    return find(options, tensor->name, tensor->producer);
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
    for (size_t id = 0; run != NULL && id < run->layer_count; id++) {
        if (names_layer(pattern, &run->layers[id])) {
            return true;
        }
        lw_offer_name(nearest, run->layers[id].name);
        lw_offer_name(nearest, run->layers[id].label);
    }
    for (size_t id = 0; run != NULL && id < run->tensor_count; id++) {
        if (lw_name_matches(pattern, run->tensors[id].name)) {
            return true;
        }
        lw_offer_name(nearest, run->tensors[id].name);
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
