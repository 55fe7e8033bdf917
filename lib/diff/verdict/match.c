/* Pairing the values of two runs, and measuring each pair a chunk at a time. */
#include "diff/inquiry.h"
#include "diff/pairing/twins.h"
#include "trace/chunks.h"

#include <math.h>

static const char statistics_only[] = "only its statistics were recorded";

static lw_link *link_of(const lw_twins *twins, const lw_recorded_value *in_a) {
    return twins != NULL ? twins->sides[LW_SIDE_A].spots[in_a->tensor_id].shown : NULL;
}

/* Whether the two can be compared as they were recorded. */
static bool lie_alike(const lw_link *link, const lw_recorded_value *const *values) {
    return link == NULL ||
           (link->order.rank == 0 && lw_shape_equal(&values[0]->shape, &values[1]->shape) &&
            values[0]->dtype == values[1]->dtype && !link->spots[0]->steps.holds_codes &&
            !link->spots[1]->steps.holds_codes);
}

static lw_status measure_twins(lw_twins *twins, const lw_pair *pair, lw_limit limit,
                               lw_measure *measure) {
    lw_array arrays[2];
    lw_status status = lw_read_pair(twins, link_of(twins, pair->values[0]), pair->values, arrays);
    if (status == LW_OK) {
        *measure = lw_measure_arrays(&arrays[0], &arrays[1], limit);
    }
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

/* Equal hashes say what was recorded, and not that it is still there. */
static lw_status check_stored(lw_inquiry *self, size_t side, const lw_recorded_value *value) {
    for (size_t position = 0; value->has_elements && position < lw_chunk_count(&value->shape);
         position++) {
        lw_array chunk;
        LW_TRY(lw_chunk_read(self->parties[side].recording->trace, value, position,
                             self->buffers[side], &chunk, self->error));
    }
    return LW_OK;
}

/* Whether it is an inner value of a framework's module, which was recorded without any model. */
static bool may_hold_mask(const lw_inquiry *self, const lw_recorded_value *value) {
    const lw_party *party = &self->parties[0];
    return party->network == NULL && party->recording->summary.model_path[0] == '\0' &&
           !party->recording->tensors[value->tensor_id].is_output;
}

static lw_status measure_values(lw_inquiry *self, const lw_recorded_value *const *values,
                                lw_limit limit, lw_measure *measure) {
    lw_array chunks[2] = {{values[0]->dtype, values[0]->shape, NULL},
                          {values[1]->dtype, values[1]->shape, NULL}};
    lw_meter meter;
    bool comparable = lw_meter_start(&meter, &chunks[0], &chunks[1], limit);
    if (lw_values_identical(values[0], values[1])) {
        LW_TRY(check_stored(self, 0, values[0]));
        LW_TRY(check_stored(self, 1, values[1]));
        meter.measure.count = lw_array_count(&chunks[0]);
        meter.measure.peak = fmax(0, lw_peak_of(values[0]->statistics));
        comparable = false;
    }
    for (size_t position = 0; comparable && position < lw_chunk_count(&values[0]->shape);
         position++) {
        for (size_t side = 0; side < 2; side++) {
            LW_TRY(lw_chunk_read(self->parties[side].recording->trace, values[side], position,
                                 self->buffers[side], &chunks[side], self->error));
        }
        if (may_hold_mask(self, values[0])) {
            lw_equate_lowest(chunks);
        }
        lw_meter_add(&meter, &chunks[0], &chunks[1], position * LW_CHUNK_ELEMENTS);
    }
    *measure = lw_meter_finish(&meter);
    return LW_OK;
}

static lw_dtype precision_of(const lw_inquiry *self, const lw_recorded_value *const *values) {
    lw_dtype precision = self->twins != NULL ? self->twins->precision : LW_DTYPE_UNKNOWN;
    for (size_t side = 0; side < 2 && values[side] != NULL; side++) {
        const lw_recording *recording = self->parties[side].recording;
        lw_dtype declared = recording->summary.precision;
        lw_dtype own = recording->tensors[values[side]->tensor_id].dtype;
        precision = lw_coarser(precision, declared != LW_DTYPE_UNKNOWN ? declared : own);
        precision = lw_coarser(precision, values[side]->dtype);
    }
    return precision;
}

static lw_status relate_inputs(const lw_inquiry *self, const lw_recorded_value *const inputs[2],
                               lw_text *text) {
    lw_array arrays[2] = {0};
    lw_status status = LW_OK;
    for (size_t side = 0; status == LW_OK && side < 2; side++) {
        status = lw_recording_read(self->parties[side].recording, inputs[side], &arrays[side],
                                   self->error);
    }
    status = status == LW_OK ? self->hooks->relate(arrays, text, self->error) : status;
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

lw_status lw_refuse_inputs(const lw_inquiry *inquiry, const lw_recorded_value *const inputs[2],
                           const char *how) {
    lw_text relation = {0};
    bool may_relate = inquiry->hooks != NULL && inputs[0]->has_elements && inputs[1]->has_elements;
    lw_status status = may_relate ? relate_inputs(inquiry, inputs, &relation) : LW_OK;
    if (status == LW_OK) {
        status = LW_FAIL(
            inquiry->error, LW_ERROR_INVALID,
            "the runs had different inputs, so their layers cannot be compared: \"%s\" of "
            "sample %zu has %s\n%s%sto use one run's inputs for the other, `dump` it and pass "
            "that file to --inputs",
            inputs[0]->tensor, inquiry->sample, how, lw_text_string(&relation),
            relation.length > 0 ? "\n" : "");
    }
    lw_text_free(&relation);
    return status;
}

/* A run may hold its inputs as it rounded them. */
static lw_status check_same_input(lw_inquiry *self, const lw_recorded_value *const *values) {
    const lw_dtype_info *type = lw_dtype_describe(precision_of(self, values));
    lw_limit limit = {0};
    if (lw_is_precision(values[0]->dtype)) {
        limit = (lw_limit){.absolute = type->smallest, .relative = type->epsilon / 2};
    }
    lw_measure measure;
    LW_TRY(measure_values(self, values, limit, &measure));
    if (lw_measure_passes(&measure)) {
        return LW_OK;
    }
    return lw_refuse_inputs(self, values,
                            measure.shapes_differ || measure.types_differ ? "another shape or type"
                                                                          : "other values");
}

static const char *why_not_comparable(const lw_inquiry *self, const lw_pair *pair) {
    for (size_t side = 0; side < 2 && pair->values[side] != NULL; side++) {
        const lw_recorded_layer *producer =
            lw_producer_of(&self->parties[side], pair->values[side]);
        if (producer != NULL && producer->is_random) {
            return "it is drawn at random";
        }
        if (pair->values[side]->requantised) {
            return "the runtime gave it another scale";
        }
    }
    bool identical =
        pair->values[1] != NULL && lw_values_identical(pair->values[0], pair->values[1]);
    for (size_t side = 0; side < 2 && pair->values[side] != NULL && !identical; side++) {
        if (!pair->values[side]->has_elements) {
            return statistics_only;
        }
    }
    return NULL;
}

static lw_status screen(lw_inquiry *self, const lw_pair *pair, lw_comparison *comparison) {
    const lw_tolerance *tolerance = lw_pair_tolerance(self, pair);
    lw_limit limit = lw_close_limit(pair->values[0]->dtype, pair->precision);
    if (tolerance != NULL) {
        limit = (lw_limit){.absolute = tolerance->absolute, .relative = tolerance->relative};
    }
    LW_TRY(lie_alike(link_of(self->twins, pair->values[0]), pair->values)
               ? measure_values(self, pair->values, limit, &comparison->measure)
               : measure_twins(self->twins, pair, limit, &comparison->measure));
    if (!lw_measure_passes(&comparison->measure)) {
        self->sample_differs = true;
    } else {
        comparison->outcome =
            comparison->measure.max_error > 0 ? LW_OUTCOME_CLOSE : LW_OUTCOME_IDENTICAL;
    }
    return LW_OK;
}

lw_measure lw_measure_types(const lw_pair *pair) {
    const lw_recorded_value *const *values = pair->values;
    lw_meter meter;
    lw_meter_start(&meter, &(lw_array){values[0]->dtype, values[0]->shape, NULL},
                   &(lw_array){values[1]->dtype, values[1]->shape, NULL}, (lw_limit){0});
    meter.measure.max_error = NAN;
    meter.measure.relative_l2 = NAN;
    meter.measure.cosine = NAN;
    meter.measure.sqnr = NAN;
    return meter.measure;
}

/* Statistics can show that two tensors differ, though never that they agree. The measure is a lower
 * bound, and the pair is left to be estimated. */
static void compare_statistics(lw_inquiry *self, lw_pair *pair, lw_comparison *comparison) {
    const lw_statistics *a = &pair->values[0]->statistics;
    const lw_statistics *b = &pair->values[1]->statistics;
    lw_measure *measure = &comparison->measure;
    *measure = lw_measure_types(pair);
    measure->nan_count =
        (a->nan_count == 0) != (b->nan_count == 0) ? a->nan_count + b->nan_count : 0;
    measure->infinity_count = (a->infinity_count == 0) != (b->infinity_count == 0)
                                  ? a->infinity_count + b->infinity_count
                                  : 0;
    measure->max_error = fmax(0, lw_statistics_gap(*a, *b));
    measure->peak = fmax(0, lw_peak_of(*a));
    pair->by_statistics = true;
    self->sample_differs |= lw_pair_error(measure) > lw_limits_of(pair->precision)->growth_floor;
}

static void note_pairing(lw_inquiry *self, const lw_pair *pair, lw_comparison *comparison) {
    lw_link *link = link_of(self->twins, pair->values[LW_SIDE_A]);
    const lw_shape *shape = &pair->values[self->twins->host->side]->shape;
    link->pair = link->pair > 0 ? link->pair : self->pairs.count + 1;
    comparison->partner = lw_diff_string(self->storage, pair->values[LW_SIDE_B]->tensor);
    comparison->pairing = link->pairing;
    comparison->is_reordered = !lw_moves_no_element(link->order, shape);
    comparison->is_output |= link->spots[LW_SIDE_B]->recorded->is_output;
    for (lw_side side = LW_SIDE_A; side <= LW_SIDE_B; side++) {
        const lw_steps *steps = &link->spots[side]->steps;
        if (steps->holds_codes && lw_dtype_is_integer(pair->values[side]->dtype)) {
            comparison->scales[side] = steps->scale;
            comparison->zero_points[side] = steps->zero_point;
        }
    }
}

static lw_status add_pair(lw_inquiry *self, lw_pair pair) {
    lw_diff_storage *storage = self->storage;
    const lw_recorded_value *first = pair.values[0];
    const lw_recorded_layer *producer = lw_producer_of(&self->parties[0], first);
    pair.comparison = storage->comparisons.count;
    pair.precision = precision_of(self, pair.values);
    lw_comparison comparison = {
        .tensor = lw_diff_string(storage, first->tensor),
        .layer = lw_diff_string(storage, producer != NULL ? producer->name : ""),
        .label = lw_diff_string(storage, producer != NULL ? producer->label : ""),
        .title = lw_diff_string(storage, producer != NULL ? producer->title : ""),
        .sample = self->sample,
        .is_added = lw_sample_is_added(self),
        .iteration = lw_diff_string(storage, first->iteration),
        .is_output = self->parties[0].recording->tensors[first->tensor_id].is_output,
        /* Until it is screened or replayed. */
        .outcome = LW_OUTCOME_INHERITED,
        .reason = why_not_comparable(self, &pair),
        .own_error = NAN,
        .added_sqnr = NAN,
        .saturated = NAN,
    };
    comparison.partner = comparison.tensor;
    comparison.main_layer = comparison.layer;
    comparison.main_label = comparison.label;
    if (self->twins != NULL) {
        note_pairing(self, &pair, &comparison);
    }
    if (comparison.reason != NULL) {
        comparison.outcome = LW_OUTCOME_NOT_COMPARABLE;
    }
    if (comparison.reason == statistics_only && pair.values[1] != NULL &&
        lie_alike(link_of(self->twins, first), pair.values)) {
        compare_statistics(self, &pair, &comparison);
    } else if (comparison.reason == NULL && pair.values[1] != NULL) {
        LW_TRY(screen(self, &pair, &comparison));
    }
    LW_TRY(lw_list_push(&storage->comparisons, &comparison, sizeof comparison, self->error));
    LW_TRY(lw_list_push(&self->pairs, &pair, sizeof pair, self->error));
    for (size_t side = 0; side < 2 && pair.values[side] != NULL; side++) {
        const lw_party *party = &self->parties[side];
        party->pair_of[pair.values[side] - lw_recording_value(party->recording, 0)] =
            self->pairs.count;
    }
    return LW_OK;
}

static bool is_given(const lw_party *party, const lw_recorded_value *value) {
    return lw_producer_of(party, value) == NULL &&
           !party->recording->tensors[value->tensor_id].is_constant;
}

static lw_status match_value(lw_inquiry *self, const lw_recorded_value *value) {
    const lw_recording *own = self->parties[0].recording;
    const lw_recording *other = self->parties[1].recording;
    if (value != lw_recording_find_final(own, self->sample, value->tensor, value->iteration)) {
        return LW_OK;
    }
    if (other == NULL) {
        return is_given(&self->parties[0], value) ? LW_OK
                                                  : add_pair(self, (lw_pair){.values = {value}});
    }
    const lw_link *link = link_of(self->twins, value);
    if (self->twins != NULL && (link == NULL || link->is_dropped || link->spots[1]->shown != link ||
                                value->role == LW_VALUE_INPUT)) {
        return LW_OK;
    }
    const char *name = link != NULL ? link->spots[LW_SIDE_B]->recorded->name : value->tensor;
    lw_pair pair = {
        .values = {value, lw_recording_find_final(other, self->sample, name, value->iteration)}};
    if (pair.values[1] == NULL) {
        if (value->role == LW_VALUE_INPUT) {
            lw_diff_note(self->storage,
                         "Run b did not record input \"%s\"; it is taken to be run a's.",
                         value->tensor);
        }
        return LW_OK;
    }
    if (link == NULL && (value->role == LW_VALUE_INPUT || pair.values[1]->role == LW_VALUE_INPUT)) {
        return check_same_input(self, pair.values);
    }
    return is_given(&self->parties[0], value) ? LW_OK : add_pair(self, pair);
}

lw_status lw_match_sample(lw_inquiry *inquiry) {
    LW_TRY(inquiry->twins != NULL ? lw_pair_twins(inquiry->twins) : LW_OK);
    const lw_party *party = &inquiry->parties[0];
    for (size_t i = party->first_value; i < party->end_value; i++) {
        LW_TRY(match_value(inquiry, lw_recording_value(party->recording, i)));
    }
    return LW_OK;
}
