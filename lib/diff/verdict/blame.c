/* Choosing what to replay on each side, and drawing the conclusions. */
#include "diff/inquiry.h"

#include <math.h>

typedef struct suspect {
    lw_side side;
    lw_party *party;
    const lw_recorded_value *value;
    lw_pair *pair; /* NULL if the other run lacks it. */
    /* It is an untouched output that tracing changed, so the traced values do not explain it. */
    bool is_changed_output;
} suspect;

static lw_pair *pair_of(const lw_inquiry *self, const lw_party *party,
                        const lw_recorded_value *value) {
    size_t place = party->pair_of[value - lw_recording_value(party->recording, 0)];
    return place > 0 ? lw_pair_at(self, place - 1) : NULL;
}

/* An output is recorded twice, as traced and as untouched. If the two are the same, it is replayed
 * at its place among the traced values. Returns false for the second time. */
static bool identify(const lw_inquiry *self, suspect *who) {
    const lw_recording *recording = who->party->recording;
    const lw_recorded_value *value = who->value;
    lw_value_role other_role = value->role == LW_VALUE_OUTPUT ? LW_VALUE_TRACED : LW_VALUE_OUTPUT;
    const lw_recorded_value *twin =
        lw_recording_find(recording, value->sample, value->tensor, value->iteration, other_role);
    bool same = twin != NULL && twin->has_elements && value->has_elements &&
                lw_values_identical(value, twin);
    if (same && value->role == LW_VALUE_OUTPUT) {
        return false;
    }
    who->value = same ? twin : value;
    who->is_changed_output =
        value->role == LW_VALUE_OUTPUT && !same &&
        (twin != NULL ? twin->has_elements : recording->summary.fidelity == LW_FIDELITY_CHANGED);
    who->pair = pair_of(self, who->party, who->value);
    return true;
}

static bool needs_replay(const lw_inquiry *self, const suspect *who) {
    if (who->value->role == LW_VALUE_INPUT || !who->value->has_elements ||
        who->value->requantised) {
        return false;
    }
    bool is_repeat = self->party_count == 2 && lw_party_is_reference(who->party);
    if (who->pair == NULL || who->pair->by_statistics) {
        /* A later layer can hide a fault in a tensor whose elements the other side lacks. */
        return !is_repeat && lw_producer_of(who->party, who->value) != NULL;
    }
    const lw_comparison *comparison = lw_comparison_of(self, who->pair);
    if (comparison->outcome <= LW_OUTCOME_CLOSE ||
        comparison->outcome == LW_OUTCOME_NOT_COMPARABLE) {
        return false;
    }
    /* The reference can overflow a narrow type, as any backend can. */
    return !is_repeat || lw_measure_has_nonfinite(&comparison->measure);
}

static bool holds_culprit(const lw_party *party, const lw_region *region) {
    bool holds = false;
    for (size_t i = 0; i < region->layers.count; i++) {
        holds = holds || party->holds_culprit[((const lw_layer **)region->layers.items)[i]->id];
    }
    return holds;
}

static const char *describe_overflow(lw_arena *arena, const lw_replay *replay) {
    const lw_dtype_info *type = lw_dtype_describe(lw_coarser(replay->precision, LW_FLOAT64));
    if (replay->weight == NULL) {
        return lw_arena_format(arena, "The largest %s is %.6g.", type->name, type->highest);
    }
    return lw_arena_format(arena, "Weight \"%s\" does not fit: the largest %s is %.6g.",
                           replay->weight->name, type->name, type->highest);
}

static lw_status convict(lw_inquiry *self, const suspect *who, lw_region *region,
                         const lw_replay *replay) {
    if (holds_culprit(who->party, region) || (who->is_changed_output && self->sample_has_culprit)) {
        return LW_OK;
    }
    /* A layer may have turned an earlier fault's NaN into the largest number. */
    if (who->party->poisoned && !isfinite(replay->measure.expected)) {
        return LW_OK;
    }
    /* Through a whole network, a narrow type makes anything of an added sample's large values. */
    bool is_narrow = lw_coarser(replay->precision, LW_FLOAT32) != LW_FLOAT32;
    if (who->is_changed_output && lw_sample_is_added(self) && is_narrow &&
        !replay->measure.shapes_differ) {
        return LW_OK;
    }
    lw_culprit culprit = {
        .side = replay->cause == LW_CAUSE_UNSPECIFIED_NAN ? LW_SIDE_UNKNOWN : who->side,
        .cause = who->is_changed_output ? LW_CAUSE_HIDDEN_BY_TRACING : replay->cause,
        .measure = replay->measure,
        .against_replay = true,
    };
    if (culprit.cause == LW_CAUSE_OVERFLOW) {
        culprit.detail = describe_overflow(&self->arena, replay);
    }
    if (region->target->producer != NULL) {
        who->party->is_culprit[region->target->producer->id] = true;
    }
    who->party->poisoned |= lw_measure_has_nonfinite(&replay->measure);
    size_t place = self->storage->cases.count;
    LW_TRY(lw_accuse_region(self, region,
                            (lw_accusation){who->party, who->value, .culprit = culprit}));
    lw_fault fault = {place, who->side, false, who->party->replayer, who->value, replay};
    bool is_new = self->storage->cases.count > place;
    return is_new && self->hooks != NULL ? self->hooks->found(self->hooks, self, &fault) : LW_OK;
}

void lw_mark_replayed(lw_party *party, const lw_region *region) {
    for (size_t i = 0; i < region->layers.count; i++) {
        party->layer_replayed[((const lw_layer **)region->layers.items)[i]->id] = true;
    }
}

static void give_up(lw_inquiry *self, const suspect *who, const char *reason, bool is_random) {
    if (who->pair == NULL || who->pair->by_statistics) {
        return;
    }
    lw_comparison *comparison = lw_comparison_of(self, who->pair);
    who->pair->after_random |= is_random;
    if (self->party_count == 1 || is_random) {
        comparison->outcome = LW_OUTCOME_NOT_COMPARABLE;
        comparison->reason = lw_diff_string(self->storage, reason);
    } else {
        who->pair->unexplained = true;
    }
}

void lw_note_tie(lw_inquiry *self, const lw_region *region) {
    self->sample_has_tie = true;
    for (size_t i = 0; i < region->layers.count; i++) {
        const lw_layer *layer = ((const lw_layer **)region->layers.items)[i];
        self->sample_has_choice |= layer->subgraph_count > 0 || lw_chooses(layer);
    }
}

static void note_replay(lw_inquiry *self, const suspect *who, const lw_replay *replay) {
    if (who->pair == NULL || who->pair->by_statistics) {
        return;
    }
    lw_comparison *comparison = lw_comparison_of(self, who->pair);
    comparison->own_error = fmax(comparison->own_error, replay->measure.relative_l2);
    if (self->party_count == 1) {
        comparison->measure = replay->measure;
        comparison->outcome =
            replay->measure.max_error > 0 ? LW_OUTCOME_CLOSE : LW_OUTCOME_IDENTICAL;
    }
    if (self->party_count == 1 && replay->judgement == LW_REPLAY_FAULT) {
        comparison->outcome = LW_OUTCOME_INHERITED;
    }
    if (replay->judgement == LW_REPLAY_TIE && comparison->outcome != LW_OUTCOME_WRONG) {
        comparison->outcome = LW_OUTCOME_TIE;
    }
}

/* Each side can be exactly right by its own inputs, with a step between the two. An integer result
 * has no precision of its own, so that of the floats which it was made from counts. */
static bool is_tie_between_runs(const lw_inquiry *self, const suspect *who,
                                const lw_region *region) {
    if (self->party_count != 2 || who->pair->by_statistics || !region->behaviour.steps) {
        return false;
    }
    bool chooses = lw_chooses(region->target->producer);
    if (who->is_changed_output && lw_is_precision(who->value->dtype) && !chooses) {
        /* Its region is the whole network, in which any step would count. */
        return false;
    }
    lw_dtype precision = lw_pair_precision(self, who->pair);
    for (size_t i = 0; i < region->inputs.count; i++) {
        const lw_region_input *input = &((const lw_region_input *)region->inputs.items)[i];
        precision =
            lw_coarser(precision, lw_coarser(input->tensor->array.dtype, input->value->dtype));
    }
    /* A choice is made among scores that a whole network has rounded, so any drift can tip it. */
    const lw_precision_limits *limits = lw_limits_of(precision);
    return who->pair->error_in <= (chooses ? limits->drift : limits->close);
}

/* Models do cast an infinity and then discard the result, as T5 does the logarithm of 0. */
static void suspend_cast(lw_inquiry *self, const suspect *who, const lw_layer *cast,
                         const lw_replay *replay) {
    lw_diff_note(self->storage,
                 "Layer \"%s\" casts numbers that %s cannot hold. The result is not defined, so it "
                 "counts only if an output differs.",
                 cast->name, lw_dtype_name(who->value->dtype));
    if (self->undefined_cast.party == NULL) {
        lw_culprit culprit = {.side = who->side,
                              .cause = replay->cause,
                              .measure = replay->measure,
                              .against_replay = true};
        self->undefined_cast =
            (lw_accusation){who->party, who->value, &cast->id, 1, .culprit = culprit};
    }
}

static lw_status hear(lw_inquiry *self, const suspect *who, lw_replay *replay) {
    LW_TRY(lw_replay_region(who->party->replayer, who->value, replay, self->error));
    if (replay->judgement == LW_REPLAY_FAULT) {
        LW_TRY(lw_rehear_overflow(self, who->party, who->value, replay));
    }
    if (replay->long_sum > 0) {
        lw_diff_note(self->storage,
                     "Layer \"%s\" is off by what a running sum of %zu terms loses to rounding, "
                     "which is not a fault.",
                     lw_producer_of(who->party, who->value)->name, replay->long_sum);
    }
    lw_fault doubt = {0, who->side, false, who->party->replayer, who->value, replay};
    return replay->is_coarse && self->hooks != NULL
               ? self->hooks->doubted(self->hooks, self, &doubt)
               : LW_OK;
}

static lw_status examine(lw_inquiry *self, const suspect *who) {
    lw_replayer *replayer = NULL;
    LW_TRY(lw_party_replayer(self, who->side, &replayer));
    if (replayer == NULL) {
        give_up(self, who, "the model was not found", false);
        return LW_OK;
    }
    lw_region *region = &replayer->region;
    LW_TRY(lw_region_find(region, who->value,
                          who->is_changed_output ? LW_FROM_INPUTS : LW_FROM_NEAREST, self->error));
    /* Between two models, the first to make a NaN or an infinity is named for all that follows. */
    bool is_inherited = self->models_differ && who->pair != NULL && isinf(who->pair->error_in);
    if (region->has_nonfinite && (who->party->poisoned || is_inherited)) {
        if (self->party_count == 1) {
            give_up(self, who, "an earlier fault left NaN or infinity in its inputs", false);
        }
        return LW_OK;
    }
    lw_replay replay;
    LW_TRY(hear(self, who, &replay));
    if (replay.judgement == LW_REPLAY_IMPOSSIBLE) {
        give_up(self, who, region->obstacle, region->is_random);
        return LW_OK;
    }
    lw_mark_replayed(who->party, region);
    bool is_undefined = false;
    if (replay.judgement == LW_REPLAY_FAULT && !who->is_changed_output) {
        LW_TRY(lw_is_undefined_cast(region, who->value, &replay, &is_undefined, self->error));
    }
    if (region->is_unordered && who->pair != NULL) {
        /* What follows can differ as freely as what follows a draw. */
        who->pair->after_random = true;
        who->pair->is_unordered = true;
    }
    note_replay(self, who, &replay);
    if (replay.judgement == LW_REPLAY_TIE) {
        lw_note_tie(self, region);
    }
    if (replay.judgement == LW_REPLAY_CLEAN && who->pair != NULL &&
        is_tie_between_runs(self, who, region)) {
        lw_note_tie(self, region);
        lw_comparison *comparison = lw_comparison_of(self, who->pair);
        if (comparison->outcome == LW_OUTCOME_INHERITED) {
            comparison->outcome = LW_OUTCOME_TIE;
        }
    }
    if (is_undefined) {
        suspend_cast(self, who, region->target->producer, &replay);
        return LW_OK;
    }
    return replay.judgement == LW_REPLAY_FAULT ? convict(self, who, region, &replay) : LW_OK;
}

/* Returns false if the value at this place among the side's needs no replay. */
static bool find_suspect(const lw_inquiry *self, size_t side, size_t place, suspect *who) {
    const lw_party *party = &self->parties[side];
    *who = (suspect){.side = (lw_side)side,
                     .party = (lw_party *)party,
                     .value = lw_recording_value(party->recording, place)};
    return identify(self, who) && needs_replay(self, who);
}

bool lw_has_unchecked_values(const lw_inquiry *inquiry) {
    for (size_t side = 0; side < inquiry->party_count; side++) {
        const lw_party *party = &inquiry->parties[side];
        for (size_t i = party->first_value; i < party->end_value; i++) {
            suspect who;
            if (find_suspect(inquiry, side, i, &who)) {
                return true;
            }
        }
    }
    return false;
}

lw_status lw_blame_sample(lw_inquiry *inquiry) {
    for (size_t side = 0; side < inquiry->party_count; side++) {
        lw_party *party = &inquiry->parties[side];
        for (size_t i = party->first_value; i < party->end_value; i++) {
            suspect who;
            if (find_suspect(inquiry, side, i, &who)) {
                LW_TRY(lw_report_progress(inquiry, side, i));
                LW_TRY(examine(inquiry, &who));
            }
        }
    }
    return LW_OK;
}
