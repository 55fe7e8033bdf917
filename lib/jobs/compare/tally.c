/* How often a fault shows that does not always, such as a race. One process runs the sample many
 * times, and an audit judges each. */
#include "jobs/compare/retrial.h"

#include "diff/inquiry.h"

#include <string.h>

enum {
    FIRST_BATCH = 16,
    MOST_RUNS = 1024,
    MOST_ELEMENTS = 1 << 27, /* That are recorded for one backend. */
    /* A backend that would have been wrong so often is right throughout by a chance of 1 in 400. */
    ENOUGH_FAULTS = 6,
};

static size_t most_runs(const lw_retrial *self) {
    const lw_recording *run = self->sides[self->side].recording;
    size_t elements = 1;
    for (size_t i = 0; i < run->values.count; i++) {
        const lw_recorded_value *value = lw_recording_value(run, i);
        if (value->sample == self->diff->culprits[self->culprit].sample) {
            elements += (size_t)lw_shape_count(&value->shape);
        }
    }
    size_t runs = MOST_ELEMENTS / elements;
    return runs > MOST_RUNS ? MOST_RUNS : runs > ENOUGH_FAULTS ? runs : ENOUGH_FAULTS;
}

static bool is_of(const lw_culprit *culprit, const lw_comparison *comparison) {
    bool is = culprit->cause == LW_CAUSE_HIDDEN_BY_TRACING && comparison->is_output;
    for (size_t i = 0; !is && i < culprit->tensors.count; i++) {
        is = strcmp(culprit->tensors.values[i], comparison->tensor) == 0;
    }
    return is;
}

static void add_audit(const lw_culprit *culprit, const lw_diff *audit, lw_tally *tally) {
    size_t last_wrong = SIZE_MAX;
    for (const lw_comparison *next = audit->comparisons;
         next < audit->comparisons + audit->comparison_count; next++) {
        if (next->outcome == LW_OUTCOME_NOT_COMPARABLE || !is_of(culprit, next)) {
            continue;
        }
        tally->error = fmax(tally->error, lw_relative_error(&next->measure));
        if (next->outcome == LW_OUTCOME_WRONG && next->sample != last_wrong) {
            last_wrong = next->sample;
            tally->wrong++;
        }
    }
    tally->runs += audit->sample_count;
}

/* False if the backend fails. */
static bool add_runs(lw_retrial *self, const char *backend, size_t count, lw_tally *tally) {
    lw_defendant *side = &self->sides[self->side];
    const lw_culprit *culprit = &self->diff->culprits[self->culprit];
    lw_trace *trace = NULL;
    lw_recording *recording = NULL;
    lw_diff *audit = NULL;
    lw_diff_options options;
    lw_error ignored;
    bool ran =
        lw_trial_options(self->options, side->network, &side->arena, &options, &ignored) == LW_OK &&
        lw_trace_open(NULL, LW_TRACE_APPEND, &trace, &ignored) == LW_OK &&
        lw_trial_run(side, backend, (lw_repetition){culprit->sample, count}, (lw_names){0}, trace,
                     &recording, &ignored) == LW_OK;
    options.allow_unjudged = true;
    ran = ran && lw_inquire(recording, NULL, &options, NULL, &audit, &ignored) == LW_OK;
    if (ran) {
        add_audit(culprit, audit, tally);
    }
    lw_diff_free(audit);
    lw_recording_free(recording);
    lw_trace_close(trace);
    return ran;
}

lw_tally lw_count_faults(lw_retrial *self) {
    lw_tally tally = {0};
    size_t most = most_runs(self);
    bool runs = true;
    for (size_t total = FIRST_BATCH; runs && tally.runs < most && tally.wrong < ENOUGH_FAULTS;
         total *= 4) {
        runs = add_runs(self, self->sides[self->side].backend,
                        (total < most ? total : most) - tally.runs, &tally);
    }
    return tally;
}

/* The rate is only an estimate, so the backend gets twice the runs that it calls for. */
bool lw_cures_rare_fault(lw_retrial *self, const char *backend, lw_tally usual, lw_tally *tally) {
    size_t needed = (usual.runs * ENOUGH_FAULTS + usual.wrong - 1) / usual.wrong;
    size_t most = 2 * most_runs(self);
    *tally = (lw_tally){0};
    return needed <= most &&
           add_runs(self, backend, 2 * needed < most ? 2 * needed : most, tally) &&
           tally->wrong == 0;
}
