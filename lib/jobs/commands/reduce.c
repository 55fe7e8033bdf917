/* layerwalk reduce */
#include "jobs/commands/commands.h"
#include "jobs/commands/verdict.h"
#include "report/commands.h"

#include <layerwalk/reduce.h>

#include <string.h>

static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "DIR",
    .help = "A new folder for the model and its test data.",
    .required = true,
};
static const lw_command_option culprit_option = {
    .name = "culprit",
    .value = "N",
    .help = "Which of the culprits that `diff` lists, from 1 (default: the first).",
};

static lw_status choose_culprit(const lw_request *request, const lw_diff *diff,
                                const lw_culprit **culprit, lw_error *error) {
    int64_t number = 1;
    LW_TRY(lw_request_integer(request, &culprit_option, 1, &number, error));
    if (diff->culprit_count == 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "the runs agree, so there is nothing to reduce");
    }
    if ((size_t)number > diff->culprit_count) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--culprit can be from 1 to %zu",
                       diff->culprit_count);
    }
    *culprit = &diff->culprits[number - 1];
    if (lw_spares_backends((*culprit)->cause)) {
        return LW_FAIL(
            error, LW_ERROR_INVALID,
            "the models differ and neither backend is wrong, so there is nothing to reduce");
    }
    return LW_OK;
}

/* Where the blame is open, it is the side that is not the reference. */
static lw_side side_to_reduce(const lw_diff *diff, const lw_culprit *culprit) {
    if (culprit->side == LW_SIDE_A || diff->side_count == 1) {
        return LW_SIDE_A;
    }
    bool b_is_reference = strcmp(diff->sides[LW_SIDE_B].run.backend, "reference") == 0;
    return culprit->side != LW_SIDE_B && b_is_reference ? LW_SIDE_A : LW_SIDE_B;
}

static lw_status reduce(const lw_request *request, lw_judging *judging, lw_error *error) {
    const char *folder = lw_request_value(request, &output_option, 0);
    const lw_culprit *culprit = NULL;
    lw_reduction_result result;
    LW_TRY(lw_judge_traces(request, judging, error));
    LW_TRY(choose_culprit(request, judging->diff, &culprit, error));
    lw_side side = side_to_reduce(judging->diff, culprit);
    LW_TRY(lw_reduce(judging->recordings[side], judging->recordings[side == LW_SIDE_A], culprit,
                     &judging->options, folder, &result, error));
    const lw_console *console = &request->console;
    LW_TRY(console->json != NULL ? lw_report_reduction_json(&result, console->json, error) : LW_OK);
    return lw_report_reduction(&result, &judging->diff->sides[side], folder, console->text, error);
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_judging judging = {0};
    lw_status status = reduce(request, &judging, error);
    lw_close_judging(&judging);
    return status;
}

const lw_command lw_reduce_command = {
    .name = "reduce",
    .operands = "TRACE [TRACE]",
    .fewest_operands = 1,
    .most_operands = 2,
    .summary = "Cut a culprit out as the smallest model that still shows the fault.",
    .examples = "  layerwalk reduce runs.db@reference runs.db@onnxruntime -o report\n",
    .options =
        (const lw_command_option *const[]){&output_option, &culprit_option, &lw_model_option,
                                           &lw_atol_option, &lw_rtol_option, &lw_tolerance_option,
                                           &lw_allow_unjudged_option, NULL},
    .run = run,
};
