/* Most cases give outputs that are plainly right. Only the others are put before the judge, with
 * the very outputs that the backend gave, since a fault may not come twice. */
#include "jobs/exercise/attempt.h"

#include "backends/clock.h"
#include "replay/measure.h"

#include <layerwalk/compare.h>

#include <stdio.h>

typedef struct answer {
    lw_workshop *workshop;
    const lw_graph *graph;
    lw_array *outputs; /* In the graph's order; without data if the backend gave none. */
    lw_numerics numerics;
    lw_arena arena;
} answer;

static lw_status note_backend(void *context, const lw_run_info *info, lw_error *error) {
    (void)error;
    answer *self = context;
    self->numerics = info->numerics;
    snprintf(self->workshop->version, sizeof self->workshop->version, "%s", info->version);
    return LW_OK;
}

static lw_status keep_outputs(void *context, const lw_sample *sample, lw_error *error) {
    answer *self = context;
    for (size_t place = 0; place < lw_graph_output_count(self->graph); place++) {
        for (size_t i = 0; i < sample->output_count; i++) {
            lw_array *kept = &self->outputs[place];
            if (sample->outputs[i].tensor == lw_graph_output(self->graph, place)) {
                *kept = sample->outputs[i].array;
                kept->data = lw_arena_copy(&self->arena, kept->data, lw_array_bytes(kept), 1);
                LW_TRY(kept->data != NULL ? LW_OK : LW_NO_MEMORY(error));
            }
        }
    }
    return LW_OK;
}

static lw_status repeat_outputs(void *context, const lw_network *network, const lw_array *inputs,
                                lw_array *outputs, lw_error *error) {
    (void)network;
    (void)inputs;
    const answer *self = context;
    for (size_t i = 0; i < lw_graph_output_count(self->graph); i++) {
        LW_TRY(lw_array_convert(&self->outputs[i], self->outputs[i].dtype, &outputs[i], error));
    }
    return LW_OK;
}

/* Sets the result if the backend failed. Another failure is an error. */
static lw_status note_failure(lw_workshop *workshop, lw_status status, lw_attempt *attempt) {
    lw_failure failure = workshop->limits.harness->failure;
    if (status != LW_ERROR_BACKEND || failure == LW_FAILURE_NONE) {
        *workshop->error = attempt->reason;
        return status;
    }
    attempt->result = failure == LW_FAILURE_REFUSAL ? LW_CASE_REFUSED : LW_CASE_CRASHED;
    attempt->has_hung = failure == LW_FAILURE_HANG;
    return LW_OK;
}

static void clear(lw_attempt *attempt) {
    lw_diff_free(attempt->diff);
    attempt->diff = NULL;
    attempt->result = LW_CASE_RIGHT;
    attempt->has_hung = false;
}

/* A made-up model may be so ill-conditioned that rounding alone drowns its output, or its values
 * too large for the precision that the backend declares. Neither is the backend's fault. */
static bool blames_backend(const lw_diff *diff) {
    bool blames = false;
    for (size_t i = 0; i < diff->culprit_count; i++) {
        const lw_culprit *culprit = &diff->culprits[i];
        blames |= culprit->side != LW_SIDE_A && culprit->against_replay &&
                  culprit->cause != LW_CAUSE_OVERFLOW;
    }
    return blames;
}

static lw_status compare(lw_workshop *workshop, const lw_specimen *specimen, lw_run_limits limits,
                         lw_attempt *attempt) {
    lw_compare_options options = {
        .networks = {specimen->network},
        .backends = {"reference:threads=1", workshop->backend},
        .feed = &specimen->feed,
        .limits = limits,
    };
    lw_status status = lw_compare(&options, &attempt->diff, &attempt->reason);
    if (status == LW_ERROR_MEMORY || status == LW_ERROR_IO || status == LW_ERROR_STOPPED) {
        *workshop->error = attempt->reason;
        return status;
    }
    attempt->result = status != LW_OK                 ? LW_CASE_UNJUDGED
                      : blames_backend(attempt->diff) ? LW_CASE_WRONG
                                                      : LW_CASE_RIGHT;
    return LW_OK;
}

static lw_status judge(answer *self, const lw_specimen *specimen, lw_attempt *attempt) {
    bool is_close = true;
    for (size_t i = 0; i < lw_graph_output_count(self->graph); i++) {
        const lw_tensor *output = lw_graph_output(self->graph, i);
        const lw_array *right = &specimen->values[lw_tensor_id(output)];
        if (self->outputs[i].data == NULL) {
            attempt->result = LW_CASE_UNJUDGED;
            lw_error_set(&attempt->reason, LW_ERROR_BACKEND, "the backend gave no output \"%s\"",
                         lw_tensor_name(output));
            return LW_OK;
        }
        lw_measure measure =
            lw_measure_arrays(right, &self->outputs[i], lw_close_limit(right->dtype, right->dtype));
        is_close &= lw_measure_passes(&measure);
    }
    lw_own_backend echo = {.run = repeat_outputs, .self = self, .numerics = self->numerics};
    lw_harness harness = {.own = &echo};
    return is_close
               ? LW_OK
               : compare(self->workshop, specimen, (lw_run_limits){.harness = &harness}, attempt);
}

static lw_status ask(answer *self, const lw_specimen *specimen, lw_patience patience,
                     lw_error *error) {
    static const lw_visitor keeper = {
        .prepared = note_backend, .end_sample = keep_outputs, .wants = lw_wants_nothing};
    const double least_wait = 1;
    const double margin = 5;
    lw_workshop *workshop = self->workshop;
    lw_run_limits limits = workshop->limits;
    if (patience == LW_WAIT_BRIEFLY && workshop->slowest > 0) {
        limits.timeout = fmin(limits.timeout, fmax(least_wait, margin * workshop->slowest));
    }
    limits.harness->outputs_only = true;
    double start = lw_now();
    LW_TRY(lw_run_within(specimen->network, workshop->backend, limits, &specimen->feed, &keeper,
                         self, error));
    workshop->slowest = fmax(workshop->slowest, lw_now() - start);
    return LW_OK;
}

lw_status lw_attempt_outputs(lw_workshop *workshop, const lw_specimen *specimen,
                             lw_patience patience, lw_attempt *attempt) {
    clear(attempt);
    answer self = {.workshop = workshop, .graph = lw_network_graph(specimen->network)};
    self.outputs = lw_arena_alloc(&self.arena, lw_graph_output_count(self.graph), sizeof(lw_array));
    lw_status status = self.outputs != NULL ? ask(&self, specimen, patience, &attempt->reason)
                                            : LW_NO_MEMORY(&attempt->reason);
    status =
        status == LW_OK ? judge(&self, specimen, attempt) : note_failure(workshop, status, attempt);
    lw_arena_free(&self.arena);
    return status;
}

lw_status lw_attempt_traced(lw_workshop *workshop, const lw_specimen *specimen,
                            lw_attempt *attempt) {
    clear(attempt);
    workshop->limits.harness->outputs_only = false;
    return compare(workshop, specimen, workshop->limits, attempt);
}
