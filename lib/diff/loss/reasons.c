/* Why a quantised layer loses. Each rounding that the twin does there is simulated by itself in the
 * float layers, with the twin's own scale and zero point, and is the reason if it loses as much. */
#include "diff/loss/loss.h"

#include <math.h>

enum {
    DYNAMIC_STEPS = 255,
};

/* One tensor that the guest rounds. */
typedef struct rounding {
    lw_link *link;
    const lw_array *values; /* Real numbers. */
    lw_steps steps;
} rounding;

/* Over the least range that holds 0 and every element. */
static lw_steps dynamic_steps(const lw_array *values) {
    lw_statistics statistics = lw_array_statistics(values);
    double lowest = fmin(statistics.min, 0);
    double scale = (fmax(statistics.max, 0) - lowest) / DYNAMIC_STEPS;
    if (!(scale > 0 && isfinite(scale))) {
        return (lw_steps){0};
    }
    double zero_point = round(-lowest / scale);
    return (lw_steps){scale, zero_point, -zero_point * scale, (DYNAMIC_STEPS - zero_point) * scale,
                      false};
}

/* The steps to which the guest's layers in the stretch first round a source; {0} if they do not. */
static lw_steps steps_on_entry(const lw_loss_trial *self, const lw_link *source) {
    const lw_twin *guest = self->twins->guest;
    const lw_list *layers = &self->stretch.layers[guest->side];
    const lw_tensor *tensor = source->spots[guest->side]->declared;
    for (size_t i = 0; tensor != NULL && i < layers->count; i++) {
        const lw_layer *layer = lw_network_layer(guest->party->network, lw_id_in(layers, i));
        lw_kind kind = layer->descriptor.kind;
        if (lw_layer_input(layer, 0) != tensor) {
            continue;
        }
        if (kind == LW_KIND_DYNAMIC_QUANTISE) {
            return dynamic_steps(&source->loan);
        }
        if (kind == LW_KIND_QUANTISE || kind == LW_KIND_FAKE_QUANTISE) {
            return lw_steps_of(layer->outputs[0]);
        }
        tensor = lw_only_rearranges(layer) ? layer->outputs[0] : tensor;
    }
    return (lw_steps){0};
}

/* Allocates the values as they are once they are clipped to the codes' range, or else rounded. */
static lw_status apply(const rounding *self, bool clips, lw_array *result, lw_error *error) {
    const lw_steps *steps = &self->steps;
    LW_TRY(lw_array_convert(self->values, self->values->dtype, result, error));
    for (size_t i = 0, count = lw_array_count(result); i < count; i++) {
        double value = lw_array_get(result, i);
        double rounded =
            steps->lowest + steps->scale * round((value - steps->lowest) / steps->scale);
        lw_array_set(result, i, clips ? fmin(fmax(value, steps->lowest), steps->highest) : rounded);
    }
    return LW_OK;
}

/* The worst part of the result under that alone. It has no error if it cannot be computed. */
static lw_status simulate(const lw_loss_trial *self, const rounding *one, bool clips,
                          lw_tensor_part *worst) {
    lw_array changed = {0};
    lw_array result = {0};
    *worst = (lw_tensor_part){0};
    lw_status status = apply(one, clips, &changed, self->twins->error);
    if (status == LW_OK && one->link == self->link) {
        status = lw_loss_trial_measure(self, &changed, worst);
    } else if (status == LW_OK) {
        lw_array loan = one->link->loan;
        one->link->loan = changed;
        status = lw_loss_trial_compute(self, &result);
        one->link->loan = loan;
    }
    if (status == LW_OK && result.data != NULL) {
        status = lw_loss_trial_measure(self, &result, worst);
    }
    lw_array_free(&changed);
    lw_array_free(&result);
    return status;
}

static void describe_subject(const lw_loss_trial *self, const rounding *one, lw_loss *loss) {
    const lw_recorded_tensor *tensor = lw_host_of(self->twins, one->link)->recorded;
    lw_statistics statistics = lw_array_statistics(one->values);
    size_t count = lw_array_count(one->values);
    size_t outside = 0;
    for (size_t i = 0; i < count; i++) {
        double value = lw_array_get(one->values, i);
        outside += value < one->steps.lowest - one->steps.scale / 2 ||
                   value > one->steps.highest + one->steps.scale / 2;
    }
    loss->subject = tensor->name;
    loss->is_input = tensor->producer == NULL;
    loss->step = one->steps.scale;
    loss->calibrated[0] = one->steps.lowest;
    loss->calibrated[1] = one->steps.highest;
    loss->seen[0] = statistics.min;
    loss->seen[1] = statistics.max;
    loss->outside = (double)outside / (double)count;
}

/* Why the step is too large, given the part that rounding alone destroys. */
static lw_status explain_step(const lw_loss_trial *self, const rounding *one,
                              const lw_tensor_part *worst, lw_loss *loss) {
    double peak = fmax(fabs(loss->seen[0]), fabs(loss->seen[1]));
    if (one->link == self->link && worst->kind == LW_PART_JOINED &&
        peak > lw_outlier_ratio * worst->peak) {
        loss->reason = LW_LOSS_SHARED_SCALE;
        loss->subject_part = *worst;
        return LW_OK;
    }
    lw_cuts cuts;
    lw_status status = lw_find_link_cuts(self->twins, one->link, &one->values->shape, &cuts);
    bool has_known_axes = one->link == self->link || one->link->order.rank == 0;
    loss->subject_part = (lw_tensor_part){.kind = LW_PART_WHOLE};
    if (status == LW_OK && has_known_axes) {
        status = lw_find_outlier(one->values, &cuts, &loss->subject_part, &loss->typical_peak,
                                 self->twins->error);
    }
    loss->reason = loss->subject_part.kind == LW_PART_WHOLE ? LW_LOSS_COARSE : LW_LOSS_OUTLIER;
    lw_cuts_free(&cuts);
    return status;
}

/* Takes the rounding for the reason if its clipping or its step is severer than `to_beat`. */
static lw_status try_rounding(const lw_loss_trial *self, const rounding *one, double *to_beat,
                              lw_loss *loss) {
    if (one->steps.scale == 0 || !lw_is_precision(one->values->dtype)) {
        return LW_OK;
    }
    for (int clips = 0; clips < 2; clips++) {
        lw_tensor_part worst;
        LW_TRY(simulate(self, one, clips, &worst));
        if (lw_severity(&worst) > *to_beat) {
            *to_beat = lw_severity(&worst);
            describe_subject(self, one, loss);
            loss->reason = LW_LOSS_CLIPPED;
            LW_TRY(clips ? LW_OK : explain_step(self, one, &worst, loss));
        }
    }
    return LW_OK;
}

/* What no rounding of values explains is left to the weights, if those are coarse enough. */
static void try_weights(const lw_loss_trial *self, const lw_tensor_part *own, lw_loss *loss) {
    const lw_list *differences = &self->link->differences;
    for (size_t i = 0; i < differences->count; i++) {
        const lw_node_difference *difference = lw_difference_in(differences, i);
        const lw_gap *gap = &difference->gap;
        bool needs_more_scales = difference->is_matrix && gap->has_one_step && gap->coarse_rows > 0;
        bool is_by_channel = own->kind != LW_PART_WHOLE && own->axis_size == gap->rows;
        size_t lost = is_by_channel ? own->count : gap->rows;
        bool explains_channels =
            needs_more_scales && (double)gap->coarse_rows > lw_main_share * (double)lost;
        if ((difference->is_matrix || difference->is_table) &&
            gap->rounding == LW_WEIGHT_QUANTISED &&
            (explains_channels || gap->relative_l2 > lw_main_share * own->error)) {
            loss->reason = needs_more_scales ? LW_LOSS_WEIGHT_SCALE : LW_LOSS_WEIGHTS;
            loss->subject = difference->worded.values[self->twins->host->side];
            loss->subject_part = (lw_tensor_part){.kind = LW_PART_MOST_SLICES,
                                                  .slices = LW_SLICE_CHANNEL,
                                                  .count = gap->coarse_rows,
                                                  .axis_size = gap->rows,
                                                  .error = gap->relative_l2};
        } else if (gap->overflowing > 0) {
            loss->reason = LW_LOSS_BIAS_OVERFLOW;
            loss->subject = difference->worded.values[self->twins->host->side];
            loss->subject_part = (lw_tensor_part){.kind = LW_PART_MOST_SLICES,
                                                  .slices = LW_SLICE_CHANNEL,
                                                  .count = gap->overflowing,
                                                  .axis_size = gap->count};
        }
    }
}

lw_status lw_find_reason(lw_loss_trial *trial, lw_loss *loss) {
    const lw_twins *twins = trial->twins;
    lw_tensor_part own;
    LW_TRY(lw_loss_trial_measure(trial, &trial->results[twins->guest->side], &own));
    double to_beat = lw_main_share * lw_severity(&own);
    for (size_t i = 0; i < trial->stretch.sources.count; i++) {
        lw_link *source = lw_link_in(&trial->stretch.sources, i);
        rounding entry = {source, &source->loan, steps_on_entry(trial, source)};
        LW_TRY(try_rounding(trial, &entry, &to_beat, loss));
    }
    rounding last = {trial->link, &trial->results[twins->host->side],
                     lw_guest_of(twins, trial->link)->steps};
    LW_TRY(try_rounding(trial, &last, &to_beat, loss));
    if (loss->reason == LW_LOSS_UNKNOWN) {
        try_weights(trial, &own, loss);
    }
    return LW_OK;
}
