/* Running a side again, and looking for the fault in the result. A fault may come and go, so
 * nothing is said on the strength of one run. */
#include "jobs/compare/retrial.h"

#include "diff/inquiry.h"

#include <string.h>

enum {
    REPEATS = 2, /* Runs that must all show the same, for it to be stated. */
};

/* A backend may add in another order each time, which moves an error by less than this share. */
static const double same_error = 0.01;

typedef struct trial {
    const char *backend;
    lw_side side;
    size_t sample;
    bool audited;
    int repeat;
    lw_sighting *sightings; /* For each culprit of the comparison. */
} trial;

/* Whether a layer is the other, or lies inside it. */
static bool is_within(const lw_network *network, const char *inner, const char *outer) {
    const lw_layer *layer = lw_network_find_layer(network, inner);
    while (layer != NULL && strcmp(lw_layer_name(layer), outer) != 0) {
        layer = lw_graph_owner(lw_layer_graph(layer));
    }
    return layer != NULL || strcmp(inner, outer) == 0;
}

static bool overlap(const lw_network *network, const lw_culprit *a, const lw_culprit *b) {
    for (size_t i = 0; i < a->layer_count; i++) {
        for (size_t j = 0; j < b->layer_count; j++) {
            if (is_within(network, a->layers[i].name, b->layers[j].name) ||
                is_within(network, b->layers[j].name, a->layers[i].name)) {
                return true;
            }
        }
    }
    /* These are found at the outputs, and have no fixed place. */
    return a->cause == b->cause &&
           (a->cause == LW_CAUSE_DRIFT || a->layer_count == 0 || b->layer_count == 0);
}

bool lw_may_be_on(const lw_culprit *culprit, lw_side side) {
    return !lw_spares_backends(culprit->cause) &&
           (culprit->side == side || culprit->side > LW_SIDE_B);
}

/* Other options may fuse the tensor away. The outputs then tell what is left. */
static double error_left(const lw_diff *again, const lw_culprit *culprit) {
    double in_outputs = 0;
    for (const lw_comparison *next = again->comparisons;
         next < again->comparisons + again->comparison_count; next++) {
        double error =
            next->outcome != LW_OUTCOME_NOT_COMPARABLE ? lw_relative_error(&next->measure) : NAN;
        bool is_own = strcmp(next->tensor, culprit->tensors.values[0]) == 0 ||
                      strcmp(next->partner, culprit->tensors.values[0]) == 0;
        if (is_own && !isnan(error) && strcmp(next->iteration, culprit->iteration) == 0) {
            return culprit->against_replay && !isnan(next->own_error) ? next->own_error : error;
        }
        in_outputs = next->is_output ? fmax(in_outputs, error) : in_outputs;
    }
    return in_outputs;
}

static lw_sighting look_for(const lw_retrial *self, const trial *run, const lw_diff *again,
                            const lw_culprit *culprit) {
    lw_sighting seen = {LW_FATE_CURED, error_left(again, culprit)};
    for (const lw_culprit *found = again->culprits; found < again->culprits + again->culprit_count;
         found++) {
        if ((run->audited || lw_may_be_on(found, run->side)) &&
            overlap(self->sides[run->side].network, culprit, found)) {
            bool is_proved = found->side != LW_SIDE_UNKNOWN && !found->is_estimate;
            bool is_first = seen.fate == LW_FATE_CURED;
            seen.fate = is_proved || seen.fate == LW_FATE_WRONG ? LW_FATE_WRONG : LW_FATE_DIFFERS;
            if (is_first || strcmp(found->tensors.values[0], culprit->tensors.values[0]) == 0) {
                seen.error = lw_relative_error(&found->measure);
            }
        }
    }
    return seen;
}

static lw_status judge(const lw_retrial *self, const lw_recording *recording, trial *run,
                       lw_error *error) {
    const lw_recording *runs[2] = {self->sides[0].recording, self->sides[1].recording};
    runs[run->side] = recording;
    lw_diff *again = NULL;
    lw_diff_options options = *self->options;
    if (run->audited) {
        lw_defendant *side = &self->sides[run->side];
        LW_TRY(lw_trial_options(self->options, side->network, &side->arena, &options, error));
    }
    LW_TRY(run->audited ? lw_inquire(recording, NULL, &options, NULL, &again, error)
                        : lw_inquire(runs[0], runs[1], &options, NULL, &again, error));
    for (size_t i = 0; i < self->diff->culprit_count; i++) {
        run->sightings[i] = look_for(self, run, again, &self->diff->culprits[i]);
    }
    lw_diff_free(again);
    return LW_OK;
}

/* Each trial has a temporary trace of its own. */
static bool run_trial(const lw_retrial *self, trial *run) {
    lw_trace *trace = NULL;
    lw_recording *recording = NULL;
    lw_error ignored = {0};
    bool ran =
        (self->diff == NULL || lw_trace_open(NULL, LW_TRACE_APPEND, &trace, &ignored) == LW_OK) &&
        lw_trial_run(&self->sides[run->side], run->backend, (lw_repetition){run->sample, 1},
                     (lw_names){0}, trace, &recording, &ignored) == LW_OK &&
        (self->diff == NULL || judge(self, recording, run, &ignored) == LW_OK);
    lw_recording_free(recording);
    lw_trace_close(trace);
    return ran;
}

static lw_status try_backend(lw_retrial *self, const char *backend, int repeat, lw_sighting *seen) {
    lw_defendant *side = &self->sides[self->side];
    const lw_culprit *culprit = self->diff != NULL ? &self->diff->culprits[self->culprit] : NULL;
    size_t culprit_count = culprit != NULL ? self->diff->culprit_count : 1;
    trial run = {
        .backend = backend,
        .side = self->side,
        .sample = culprit != NULL ? culprit->sample
                                  : lw_sample_number(side->feed.numbering, side->last_fetched),
        /* To agree with a side that is wrong too is no cure, nor is it one to agree with another
         * model. */
        .audited = culprit != NULL &&
                   (culprit->side == LW_SIDE_BOTH ||
                    (culprit->against_replay && self->sides[0].network != self->sides[1].network)),
        .repeat = repeat,
        .sightings = lw_arena_alloc(&side->arena, culprit_count, sizeof(lw_sighting)),
    };
    if (backend == NULL || run.sightings == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < self->trials.count; i++) {
        const trial *known = (trial *)self->trials.items + i;
        if (known->side == run.side && known->sample == run.sample &&
            known->audited == run.audited && known->repeat == repeat &&
            strcmp(known->backend, backend) == 0) {
            *seen = known->sightings[self->culprit];
            return LW_OK;
        }
    }
    bool ran = run_trial(self, &run);
    for (size_t i = 0; !ran && i < culprit_count; i++) {
        run.sightings[i].fate = LW_FATE_FAILS;
    }
    *seen = run.sightings[self->culprit];
    return lw_list_push(&self->trials, &run, sizeof run, self->error);
}

lw_status lw_retry_once(lw_retrial *self, const char *backend, lw_sighting *seen) {
    return try_backend(self, backend, 0, seen);
}

lw_status lw_retry(lw_retrial *self, const char *backend, lw_sighting *seen) {
    LW_TRY(try_backend(self, backend, 0, seen));
    for (int repeat = 1; repeat < REPEATS && seen->fate != LW_FATE_VARIES; repeat++) {
        lw_sighting again;
        LW_TRY(try_backend(self, backend, repeat, &again));
        seen->fate = again.fate == seen->fate ? seen->fate : LW_FATE_VARIES;
    }
    return LW_OK;
}

static bool is_same_fault(const lw_retrial *self, lw_sighting seen) {
    if (self->diff == NULL) {
        return seen.fate == LW_FATE_FAILS;
    }
    double first = lw_relative_error(&self->diff->culprits[self->culprit].measure);
    return (seen.fate == LW_FATE_WRONG || seen.fate == LW_FATE_DIFFERS) &&
           (seen.error == first || fabs(seen.error / first - 1) <= same_error);
}

lw_status lw_fault_repeats(lw_retrial *self, bool *repeats) {
    *repeats = true;
    for (int repeat = 0; repeat < REPEATS && *repeats; repeat++) {
        lw_sighting seen;
        LW_TRY(try_backend(self, self->sides[self->side].backend, repeat, &seen));
        *repeats = is_same_fault(self, seen);
    }
    return LW_OK;
}
