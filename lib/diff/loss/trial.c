/* Computing a link's layers in real numbers, on the values that the quantised twin gave them. */
#include "diff/loss/loss.h"

#include <math.h>

void lw_clip_inherited(const lw_twins *twins, const lw_link *link, lw_array *real) {
    const lw_steps *steps = &lw_guest_of(twins, link)->steps;
    const lw_spot *host = lw_host_of(twins, link);
    if (steps->scale == 0 || host->value == NULL || host->steps.holds_codes ||
        !lw_is_precision(real->dtype)) {
        return;
    }
    double lowest = fmin(steps->lowest, host->value->statistics.min);
    double highest = fmax(steps->highest, host->value->statistics.max);
    for (size_t i = 0, count = lw_array_count(real); i < count; i++) {
        double value = lw_array_get(real, i);
        if (isfinite(value) && (value < lowest || value > highest)) {
            lw_array_set(real, i, value < lowest ? lowest : highest);
        }
    }
}

static lw_status compute_results(lw_loss_trial *self) {
    lw_twins *twins = self->twins;
    lw_spot *host = lw_host_of(twins, self->link);
    const lw_spot *guest = lw_guest_of(twins, self->link);
    lw_array *real = &self->results[twins->host->side];
    if (guest->value == NULL) {
        return LW_OK;
    }
    if (host->recorded->producer != NULL) {
        bool is_lent = false;
        LW_TRY(lw_find_stretch(twins, self->link, &self->stretch));
        LW_TRY(lw_lend_sources(twins, &self->stretch, &is_lent));
        LW_TRY(is_lent ? lw_compute(twins, twins->host, host, real) : LW_OK);
    } else if (host->value != NULL) {
        LW_TRY(lw_read_real(twins, twins->host, host->value, real));
    }
    if (real->data == NULL) {
        return LW_OK;
    }
    lw_clip_inherited(twins, self->link, real);
    LW_TRY(lw_read_real(twins, twins->guest, guest->value, &self->results[twins->guest->side]));
    LW_TRY(lw_make_comparable(twins, self->link, self->results));
    self->has_results = lw_is_precision(real->dtype) &&
                        lw_shape_equal(&self->results[0].shape, &self->results[1].shape);
    return LW_OK;
}

lw_status lw_loss_trial_open(lw_twins *twins, lw_link *link, lw_loss_trial *trial) {
    *trial = (lw_loss_trial){.twins = twins, .link = link};
    LW_TRY(compute_results(trial));
    return trial->has_results
               ? lw_find_link_cuts(twins, link, &trial->results[0].shape, &trial->cuts)
               : LW_OK;
}

void lw_loss_trial_close(lw_loss_trial *trial) {
    lw_take_back_sources(&trial->stretch);
    lw_stretch_free(&trial->stretch);
    lw_array_free(&trial->results[0]);
    lw_array_free(&trial->results[1]);
    lw_cuts_free(&trial->cuts);
}

lw_status lw_loss_trial_measure(const lw_loss_trial *trial, const lw_array *actual,
                                lw_tensor_part *worst) {
    lw_tensor_part whole;
    return lw_measure_parts(&trial->results[trial->twins->host->side], actual, &trial->cuts, &whole,
                            worst, trial->twins->error);
}

lw_status lw_loss_trial_compute(const lw_loss_trial *trial, lw_array *result) {
    lw_twins *twins = trial->twins;
    LW_TRY(lw_compute(twins, twins->host, lw_host_of(twins, trial->link), result));
    if (result->data != NULL) {
        lw_clip_inherited(twins, trial->link, result);
    }
    return lw_lay_out_as_a(twins, trial->link, twins->host->side, &trial->results[0].shape, result);
}
