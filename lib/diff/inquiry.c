/* A diff or an audit from start to finish. */
#include "diff/inquiry.h"

#include "diff/changes/changes.h"
#include "diff/loss/loss.h"
#include "trace/chunks.h"

#include <stdlib.h>
#include <string.h>

static lw_status prepare(lw_inquiry *self) {
    for (size_t side = 0; side < self->party_count; side++) {
        lw_party *party = &self->parties[side];
        const lw_recording *recording = party->recording;
        party->pair_of = lw_arena_alloc(&self->arena, recording->values.count, sizeof(size_t));
        party->layer_replayed = lw_arena_alloc(&self->arena, recording->layer_count, sizeof(bool));
        party->holds_culprit = lw_arena_alloc(&self->arena, recording->layer_count, sizeof(bool));
        party->is_culprit = lw_arena_alloc(&self->arena, recording->layer_count, sizeof(bool));
        party->coverage =
            lw_arena_alloc(&self->arena, recording->tensor_count, sizeof(lw_coverage));
        self->buffers[side] = lw_arena_alloc(&self->arena, LW_CHUNK_MAX_BYTES, 1);
        if (party->pair_of == NULL || party->holds_culprit == NULL || party->is_culprit == NULL ||
            party->layer_replayed == NULL || party->coverage == NULL ||
            self->buffers[side] == NULL) {
            return LW_NO_MEMORY(self->error);
        }
        for (size_t i = 0; i < recording->notes.count; i++) {
            lw_diff_note(self->storage, "Run %s: %s", lw_side_name((lw_side)side),
                         lw_recording_note(recording, i));
        }
    }
    self->models_differ =
        self->party_count == 2 && (strcmp(self->parties[0].recording->summary.model_hash,
                                          self->parties[1].recording->summary.model_hash) != 0 ||
                                   (self->parties[0].recording->summary.model_hash[0] == '\0' &&
                                    self->options.networks[0] != self->options.networks[1]));
    if (self->models_differ && self->parties[0].recording->summary.model_path[0] != '\0' &&
        self->parties[1].recording->summary.model_path[0] != '\0') {
        lw_diff_note(self->storage, "The runs are of different model files.");
    }
    LW_TRY(lw_adopt_models(self));
    return self->party_count == 2 ? lw_twins_open(self) : LW_OK;
}

/* Moves the party on to its first sample from `sample` on. False if it has none. */
static bool advance(lw_party *party, size_t *sample) {
    const lw_recorded_value *values = party->recording->values.items;
    size_t count = party->recording->values.count;
    while (party->first_value < count && values[party->first_value].sample < *sample) {
        party->first_value++;
    }
    if (party->first_value == count) {
        return false;
    }
    *sample = values[party->first_value].sample;
    party->end_value = party->first_value;
    while (party->end_value < count && values[party->end_value].sample == *sample) {
        party->end_value++;
    }
    return true;
}

static bool find_common_sample(lw_inquiry *self) {
    size_t agreed = 0;
    for (size_t side = 0; agreed < self->party_count; side = (side + 1) % self->party_count) {
        size_t before = self->sample;
        if (!advance(&self->parties[side], &self->sample)) {
            return false;
        }
        agreed = self->sample == before ? agreed + 1 : 1;
    }
    return true;
}

lw_status lw_report_progress(const lw_inquiry *inquiry, size_t side, size_t value) {
    const lw_progress *progress = &inquiry->options.progress;
    size_t done = 0;
    size_t total = 0;
    for (size_t i = 0; i < inquiry->party_count; i++) {
        const lw_party *party = &inquiry->parties[i];
        done += i == side ? value : i < side ? party->end_value : party->first_value;
        total += party->recording->values.count;
    }
    if (progress->report != NULL) {
        progress->report(progress->self, (double)done / (double)total);
    }
    return lw_heed_stop(inquiry->options.caller, inquiry->error);
}

static lw_status examine_sample(lw_inquiry *self) {
    LW_TRY(lw_report_progress(self, LW_SIDE_A, self->parties[LW_SIDE_A].first_value));
    self->pairs.count = 0;
    self->sample_differs = self->party_count == 1;
    self->sample_has_culprit = false;
    self->sample_has_tie = false;
    self->sample_has_masked_row = false;
    self->sample_has_choice = false;
    self->undefined_cast.party = NULL;
    for (size_t side = 0; side < self->party_count; side++) {
        lw_party *party = &self->parties[side];
        party->poisoned = false;
        party->has_excused_overflow = false;
        memset(party->is_culprit, 0, party->recording->layer_count * sizeof(bool));
        memset(party->holds_culprit, 0, party->recording->layer_count * sizeof(bool));
    }
    LW_TRY(lw_match_sample(self));
    LW_TRY(lw_score_sample(self));
    bool needs_replay = self->sample_differs || lw_has_unchecked_values(self);
    if (needs_replay) {
        /* Blame uses what the pairs show, and then adds what only replay finds. */
        LW_TRY(lw_trace_errors(self));
        LW_TRY(lw_blame_sample(self));
    }
    LW_TRY(self->twins != NULL ? lw_blame_twins(self->twins) : LW_OK);
    /* An added sample may lie far outside what the model is for, where any error grows. */
    if (needs_replay && !lw_sample_is_added(self)) {
        LW_TRY(lw_trace_errors(self));
        LW_TRY(lw_estimate_sample(self));
        LW_TRY(self->sample_has_culprit ? lw_check_loss_beside_faults(self) : lw_check_drift(self));
        bool is_up_to_marks = self->options.marks.count > 0;
        LW_TRY(self->twins != NULL && !is_up_to_marks ? lw_blame_unexplained_loss(self->twins)
                                                      : LW_OK);
    }
    LW_TRY(lw_check_draws(self));
    LW_TRY(lw_check_own_types(self));
    lw_note_coverage(self);
    return LW_OK;
}

static size_t count_set(const bool *flags, size_t count) {
    size_t set = 0;
    for (size_t i = 0; i < count; i++) {
        set += flags[i];
    }
    return set;
}

/* The tensors that layers of this run computed, and of which no value found a partner. */
static lw_status list_unmatched(lw_inquiry *self, const lw_party *party, lw_names *unmatched) {
    const lw_recording *recording = party->recording;
    const char **names =
        lw_arena_alloc(&self->storage->arena, recording->tensor_count, sizeof *names);
    if (names == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    unmatched->values = names;
    for (size_t id = 0; id < recording->tensor_count; id++) {
        if (party->coverage[id] == LW_UNPAIRED && recording->tensors[id].producer != NULL) {
            names[unmatched->count++] = lw_diff_string(self->storage, recording->tensors[id].name);
        }
    }
    return LW_OK;
}

static lw_status refuse_nothing(const lw_inquiry *self) {
    const lw_comparison *first = self->storage->comparisons.items;
    if (self->storage->diff.sample_count == 0) {
        return LW_FAIL(self->error, LW_ERROR_INVALID,
                       "nothing was compared: the runs have no sample in common");
    }
    if (first == NULL) {
        return LW_FAIL(self->error, LW_ERROR_INVALID, "nothing was compared: %s",
                       self->party_count == 2
                           ? "no computed tensor of one run could be paired with one of the other"
                           : "the run has no computed tensor");
    }
    return LW_FAIL(self->error, LW_ERROR_INVALID,
                   "nothing was compared; \"%s\" was not, because %s", first->tensor,
                   first->reason);
}

static lw_status conclude(lw_inquiry *self) {
    lw_diff *diff = &self->storage->diff;
    diff->side_count = self->party_count;
    for (size_t id = 0; id < self->parties[0].recording->tensor_count; id++) {
        diff->compared += self->parties[0].coverage[id] == LW_COMPARED;
    }
    if (diff->compared == 0 && self->storage->cases.count == 0) {
        return refuse_nothing(self);
    }
    for (size_t side = 0; side < self->party_count; side++) {
        const lw_party *party = &self->parties[side];
        const lw_recording *recording = party->recording;
        diff->sides[side].run = lw_diff_copy_run(self->storage, &recording->summary);
        diff->sides[side].layer_count = recording->layer_count;
        diff->sides[side].replayed_layers =
            count_set(party->layer_replayed, recording->layer_count);
        LW_TRY(list_unmatched(self, party, &diff->sides[side].unmatched));
        if (recording->summary.sample_count > diff->sample_count) {
            lw_diff_note(
                self->storage, "Only %zu of the %zu samples of run %s are in the other run too.",
                diff->sample_count, recording->summary.sample_count, lw_side_name((lw_side)side));
        }
    }
    lw_state_coverage(self);
    LW_TRY(self->hooks != NULL ? self->hooks->finish(self->hooks, self) : LW_OK);
    LW_TRY(lw_check_marks(self));
    LW_TRY(lw_diff_publish(self->storage, self->error));
    return self->options.allow_unjudged ? LW_OK : lw_require_judged(diff, self->error);
}

static lw_status investigate(lw_inquiry *self) {
    LW_TRY(lw_check_tolerances(&self->options, self->parties[0].recording,
                               self->parties[1].recording, self->error));
    LW_TRY(prepare(self));
    for (; self->sample < SIZE_MAX && find_common_sample(self); self->sample++) {
        LW_TRY(examine_sample(self));
        self->storage->diff.sample_count++;
    }
    return conclude(self);
}

lw_status lw_inquire(const lw_recording *a, const lw_recording *b, const lw_diff_options *options,
                     lw_inquiry_hooks *hooks, lw_diff **diff, lw_error *error) {
    lw_error unread;
    lw_inquiry self = {
        .storage = calloc(1, sizeof *self.storage),
        .hooks = hooks,
        .parties = {{.recording = a}, {.recording = b}},
        .party_count = b != NULL ? 2 : 1,
        .error = error != NULL ? error : &unread,
    };
    if (options != NULL) {
        self.options = *options;
    }
    lw_status status = self.storage != NULL ? investigate(&self) : LW_NO_MEMORY(error);
    if (self.options.progress.report != NULL) {
        self.options.progress.report(self.options.progress.self, 1);
    }
    lw_twins_close(self.twins);
    lw_replayer_free(self.parties[0].replayer);
    lw_replayer_free(self.parties[1].replayer);
    lw_network_free(self.parties[0].loaded);
    lw_network_free(self.parties[1].loaded);
    lw_list_free(&self.pairs);
    lw_map_free(&self.case_places);
    lw_list_free(&self.tallies);
    lw_map_free(&self.tallies_by_output);
    lw_arena_free(&self.arena);
    *diff = (lw_diff *)self.storage;
    if (status != LW_OK) {
        lw_diff_free(*diff);
        *diff = NULL;
    }
    return status;
}

const lw_tolerance *lw_pair_tolerance(const lw_inquiry *inquiry, const lw_pair *pair) {
    const lw_recording *run = inquiry->parties[0].recording;
    return lw_find_recorded_tolerance(&inquiry->options, &run->tensors[pair->values[0]->tensor_id]);
}
