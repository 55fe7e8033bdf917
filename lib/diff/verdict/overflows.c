/* Overflow of float16 is a finding where it changes an output, whether or not the run shows it. */
#include "diff/inquiry.h"

#include <math.h>

lw_status lw_excuse_overflow(lw_inquiry *self, lw_party *party, const lw_recorded_value *value,
                             bool *is_excused) {
    const lw_overflow *overflow = NULL;
    LW_TRY(lw_replay_overflow(party->replayer, value, true, &overflow, self->error));
    const lw_recorded_layer *producer = lw_producer_of(party, value);
    *is_excused = overflow->first != NULL && producer != NULL &&
                  (overflow->harmful == NULL || producer->id < overflow->harmful->id);
    party->has_excused_overflow |= *is_excused;
    if (*is_excused && !lw_sample_is_added(self)) {
        lw_diff_note(self->storage, "Layer \"%s\" overflows float16, but that changes no output.",
                     overflow->first->name);
    }
    return LW_OK;
}

lw_status lw_rehear_overflow(lw_inquiry *self, lw_party *party, const lw_recorded_value *value,
                             lw_replay *replay) {
    bool is_excused = false;
    LW_TRY(replay->cause == LW_CAUSE_OVERFLOW ? lw_excuse_overflow(self, party, value, &is_excused)
                                              : LW_OK);
    if (is_excused) {
        return lw_replay_without_overflow(party->replayer, value, replay, self->error);
    }
    if (!isfinite(replay->measure.expected)) {
        /* A runtime may leave out a cast that overflows. lw_check_own_types() judges the file. */
        lw_replay uncast;
        LW_TRY(lw_replay_without_overflow(party->replayer, value, &uncast, self->error));
        *replay = uncast.judgement <= LW_REPLAY_TIE ? uncast : *replay;
    }
    /* Minus infinity is what a mask should give, so a run that lacks it is wrong. */
    bool is_out_of_range =
        replay->cause == LW_CAUSE_OVERFLOW || !(replay->measure.expected < INFINITY);
    if (is_out_of_range && lw_sample_is_added(self)) {
        /* The sample is extreme on purpose, and what follows from this says nothing. */
        party->poisoned = true;
        replay->judgement = LW_REPLAY_CLEAN;
    }
    return LW_OK;
}

static bool computes_halves(const lw_recording *recording) {
    bool found = false;
    for (size_t id = 0; id < recording->tensor_count; id++) {
        found |=
            recording->tensors[id].dtype == LW_FLOAT16 && recording->tensors[id].producer != NULL;
    }
    return found;
}

static lw_status check_file(lw_inquiry *self, lw_side side) {
    lw_party *party = &self->parties[side];
    const lw_recorded_value *value = lw_recording_value(party->recording, party->end_value - 1);
    lw_replayer *replayer = NULL;
    const lw_overflow *overflow = NULL;
    LW_TRY(lw_party_replayer(self, side, &replayer));
    LW_TRY(replayer != NULL ? lw_replay_overflow(replayer, value, false, &overflow, self->error)
                            : LW_OK);
    if (overflow == NULL || overflow->harmful == NULL) {
        party->has_excused_overflow |= overflow != NULL && overflow->first != NULL;
        return LW_OK;
    }
    const lw_recorded_value *output =
        lw_recording_find_final(party->recording, self->sample, overflow->output->key, "");
    lw_culprit culprit = {
        .side = self->party_count == 2 && !self->models_differ ? LW_SIDE_BOTH : side,
        .cause = LW_CAUSE_OVERFLOW,
        .measure = overflow->measure,
        .against_replay = true,
        .detail =
            lw_arena_format(&self->arena,
                            "The model overflows in its own types: this layer reaches %.6g, and "
                            "the largest float16 is 65504. Output \"%s\" then changes as shown, "
                            "unless a runtime hides that by computing in a wider type.",
                            overflow->peak, overflow->output->name),
    };
    return lw_accuse(self, &(lw_accusation){party, output != NULL ? output : value,
                                            &overflow->harmful->id, 1, .culprit = culprit});
}

lw_status lw_check_own_types(lw_inquiry *inquiry) {
    size_t files = inquiry->models_differ ? 2 : 1;
    for (size_t side = 0; side < files && !inquiry->sample_has_culprit; side++) {
        if (computes_halves(inquiry->parties[side].recording) && !lw_sample_is_added(inquiry)) {
            LW_TRY(check_file(inquiry, (lw_side)side));
        }
    }
    return LW_OK;
}
