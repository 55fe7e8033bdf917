/* Values that depend on a random draw cannot be compared, but some things hold of any draw: its
 * type, a shape that the model fixes, and that it gives numbers. */
#include "diff/inquiry.h"

static size_t count_nonfinite(const lw_recorded_value *value) {
    return value->statistics.nan_count + value->statistics.infinity_count;
}

/* A generator makes only finite numbers. After a draw, or in a dropout, luck can spoil some. */
static bool is_spoilt(const lw_recorded_layer *producer, const lw_recorded_value *value,
                      const lw_recorded_value *other) {
    bool generates = lw_recorded_kind(producer) == LW_KIND_RANDOM;
    size_t count = count_nonfinite(value);
    return count > 0 && count_nonfinite(other) == 0 &&
           (generates || (count > 1 && count == (size_t)lw_shape_count(&value->shape)));
}

/* Sets the side whose shape is not the model's, if the model gives it one. */
static lw_status find_misshapen(lw_inquiry *self, const lw_pair *pair, lw_side *side) {
    lw_replayer *replayer = NULL;
    LW_TRY(lw_party_replayer(self, LW_SIDE_A, &replayer));
    const lw_tensor *tensor =
        replayer != NULL ? lw_network_find_tensor(replayer->region.network, pair->values[0]->tensor)
                         : NULL;
    for (size_t right = 0; tensor != NULL && !self->models_differ && right < 2; right++) {
        if (lw_shape_equal(&tensor->array.shape, &pair->values[right]->shape)) {
            *side = right == LW_SIDE_A ? LW_SIDE_B : LW_SIDE_A;
        }
    }
    return LW_OK;
}

static lw_status check_draw(lw_inquiry *self, const lw_pair *pair,
                            const lw_recorded_layer *producer) {
    const lw_recorded_value *const *values = pair->values;
    lw_culprit culprit = {.side = LW_SIDE_UNKNOWN, .measure = lw_measure_types(pair)};
    LW_TRY(culprit.measure.shapes_differ ? find_misshapen(self, pair, &culprit.side) : LW_OK);
    for (size_t side = 0; !culprit.measure.shapes_differ && side < 2; side++) {
        if (is_spoilt(producer, values[side], values[1 - side])) {
            culprit.side = (lw_side)side;
            culprit.measure.nan_count = values[side]->statistics.nan_count;
            culprit.measure.infinity_count = values[side]->statistics.infinity_count;
        }
    }
    if (culprit.side == LW_SIDE_UNKNOWN && !culprit.measure.types_differ) {
        return LW_OK;
    }
    culprit.cause = lw_measure_cause(&culprit.measure);
    culprit.is_estimate = true;
    culprit.detail = "It depends on a random draw, but no draw explains this.";
    lw_comparison_of(self, pair)->measure = culprit.measure;
    lw_comparison_of(self, pair)->reason = NULL;
    return lw_accuse(
        self, &(lw_accusation){&self->parties[0], values[0], &producer->id, 1, .culprit = culprit});
}

lw_status lw_check_draws(lw_inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->pairs.count && !inquiry->sample_has_culprit; i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        const lw_recorded_layer *producer = lw_producer_of(&inquiry->parties[0], pair->values[0]);
        if (pair->values[1] != NULL && producer != NULL &&
            (producer->is_random || pair->after_random) &&
            lw_comparison_of(inquiry, pair)->outcome == LW_OUTCOME_NOT_COMPARABLE) {
            LW_TRY(check_draw(inquiry, pair, producer));
        }
    }
    return LW_OK;
}
