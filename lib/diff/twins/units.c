/* MNN's int8 layers state only ratios of scales, so the real numbers that their codes stand for are
 * found from the other twin. A wrong ratio still shows, where codes become real numbers again. */
#include "diff/twins/twins.h"

#include <math.h>
#include <string.h>

/* Below this, one factor does not turn the codes into the other's values. */
static const double least_cosine = 0.97;

bool lw_is_mnn(const lw_network *network) {
    return network != NULL && network->format != NULL && strcmp(network->format, "mnn") == 0;
}

bool lw_lacks_units(const lw_twin *twin, const lw_spot *spot) {
    return spot->steps.holds_codes && spot->steps.scale == 1 && lw_is_mnn(twin->party->network);
}

/* By least squares over the codes that are not saturated; 0 if there is no such factor. */
static double find_factor(const lw_array *own, const lw_array *real, const lw_steps *steps) {
    double product = 0;
    double own_squares = 0;
    double real_squares = 0;
    size_t count = lw_shape_equal(&own->shape, &real->shape) ? lw_array_count(own) : 0;
    for (size_t i = 0; i < count; i++) {
        double value = lw_array_get(own, i);
        if (value > steps->lowest + 1.5 * steps->scale &&
            value < steps->highest - steps->scale / 2) {
            product += value * lw_array_get(real, i);
            own_squares += value * value;
            real_squares += pow(lw_array_get(real, i), 2);
        }
    }
    return product > least_cosine * sqrt(own_squares * real_squares) ? product / own_squares : 0;
}

static lw_status fit_spot(lw_twins *self, const lw_twin *twin, lw_spot *spot,
                          const lw_twin *other) {
    const lw_recorded_value *value = lw_recording_find_final(
        other->party->recording, self->inquiry->sample, spot->tensor->name, "");
    const lw_spot *namesake = value != NULL ? &other->spots[value->tensor_id] : NULL;
    if (namesake == NULL || namesake->value == NULL) {
        spot->value = NULL;
        return LW_OK;
    }
    if (lw_lacks_units(other, namesake)) {
        return LW_OK;
    }
    lw_array own = {0};
    lw_array real = {0};
    lw_status status = lw_read_real(self, twin, spot, &own);
    status = status == LW_OK ? lw_read_real(self, other, namesake, &real) : status;
    double factor = status == LW_OK ? find_factor(&own, &real, &spot->steps) : 0;
    if (factor > 0) {
        spot->steps.scale *= factor;
        spot->steps.lowest *= factor;
        spot->steps.highest *= factor;
    } else {
        spot->value = NULL;
    }
    lw_array_free(&own);
    lw_array_free(&real);
    return status;
}

lw_status lw_fit_units(lw_twins *self, const lw_twin *twin, const lw_twin *other) {
    for (size_t place = 0; place < twin->count; place++) {
        lw_spot *spot = twin->order[place];
        if (spot->value != NULL && lw_lacks_units(twin, spot)) {
            LW_TRY(fit_spot(self, twin, spot, other));
        }
    }
    return LW_OK;
}
