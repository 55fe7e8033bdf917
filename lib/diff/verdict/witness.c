/* Asking whether another runtime sides with a blamed run against the reference. */
#include "diff/inquiry.h"

#include <layerwalk/witness.h>

#include <string.h>

static lw_status check_witness(const lw_run_summary *blamed, const lw_run_summary *witness,
                               lw_error *error) {
    if (strcmp(blamed->model_hash, witness->model_hash) != 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the witness is a run of another model");
    }
    /* Imported runs can come from any two devices. */
    if (lw_run_is_reference(witness) ||
        (strcmp(witness->backend, blamed->backend) == 0 && !lw_run_is_import(witness))) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the witness is not independent: it ran on %s too",
                       witness->backend);
    }
    return LW_OK;
}

static bool is_blamed(const lw_culprit *culprit, const lw_recording *run, lw_side side) {
    return culprit->against_replay && (culprit->side == side || culprit->side == LW_SIDE_BOTH) &&
           !lw_run_is_reference(&run->summary);
}

static const lw_comparison *find_comparison(const lw_diff *second, const lw_culprit *culprit) {
    for (size_t i = 0; i < second->comparison_count; i++) {
        const lw_comparison *next = &second->comparisons[i];
        if (next->sample == culprit->sample && next->outcome != LW_OUTCOME_NOT_COMPARABLE &&
            strcmp(next->tensor, culprit->tensors.values[0]) == 0 &&
            strcmp(next->iteration, culprit->iteration) == 0) {
            return next;
        }
    }
    return NULL;
}

static const char *testimony(const lw_diff *second, const lw_culprit *culprit) {
    const lw_comparison *found = find_comparison(second, culprit);
    if (found == NULL) {
        return "lacks this value.";
    }
    const lw_measure *gap = &found->measure;
    bool alike = !lw_measure_is_unbounded(gap);
    bool shares = culprit->measure.max_error > 0 && !lw_measure_has_nonfinite(&culprit->measure)
                      ? gap->max_error * lw_witness_nearer < culprit->measure.max_error
                      : found->outcome <= LW_OUTCOME_CLOSE;
    return alike && shares ? "has the same values: two independent runtimes agree against the "
                             "reference, which may itself be wrong."
                           : "has other values, and so does not share this fault.";
}

static lw_status consult(const lw_recording *run, lw_side side, const lw_recording *witness,
                         const lw_diff_options *options, lw_diff_storage *storage,
                         lw_error *error) {
    lw_case *cases = storage->cases.items;
    lw_diff *second = NULL;
    for (size_t i = 0; i < storage->cases.count; i++) {
        lw_culprit *culprit = &cases[i].culprit;
        if (!is_blamed(culprit, run, side)) {
            continue;
        }
        if (second == NULL) {
            LW_TRY(check_witness(&run->summary, &witness->summary, error));
            lw_diff_options own = {.networks = {options->networks[side], options->networks[side]},
                                   .allow_unjudged = true};
            LW_TRY(lw_inquire(run, witness, &own, NULL, &second, error));
        }
        culprit->detail = lw_arena_format(
            &storage->arena, "%s%sThe witness (%s)%s%s %s",
            culprit->detail != NULL ? culprit->detail : "", culprit->detail != NULL ? " " : "",
            witness->summary.name, culprit->side == LW_SIDE_BOTH ? ", against run " : "",
            culprit->side == LW_SIDE_BOTH ? (side == LW_SIDE_A ? "a," : "b,") : "",
            testimony(second, culprit));
        storage->out_of_memory |= culprit->detail == NULL;
    }
    lw_diff_free(second);
    return LW_OK;
}

lw_status lw_consult_witness(const lw_recording *const runs[2], const lw_recording *witness,
                             const lw_diff_options *options, lw_diff *diff, lw_error *error) {
    lw_diff_storage *storage = (lw_diff_storage *)diff;
    const lw_diff_options defaults = {0};
    for (size_t side = 0; side < diff->side_count; side++) {
        lw_status status = consult(runs[side], (lw_side)side, witness,
                                   options != NULL ? options : &defaults, storage, error);
        if (status != LW_OK) {
            lw_error_prefix(error, "cannot consult run \"%s\"", witness->summary.name);
            return status;
        }
    }
    return lw_diff_publish(storage, error);
}
