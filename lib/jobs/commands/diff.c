/* layerwalk diff: two traces, or two models, told apart by their content. */
#include "jobs/commands/changes.h"
#include "jobs/commands/commands.h"
#include "jobs/commands/verdict.h"

#include <layerwalk/output.h>
#include <layerwalk/trace.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The options that both forms take. */
static const lw_command_option *const common[] = {&lw_json_option, &lw_all_option, &lw_atol_option,
                                                  &lw_rtol_option};
static const lw_command_option *const for_models[] = {LW_CHANGES_OPTIONS};

static lw_status is_trace(const char *address, bool *answer, lw_error *error) {
    char *path = strndup(address, lw_trace_path_length(address));
    if (path == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = access(path, R_OK) == 0 ? LW_OK
                                               : LW_FAIL(error, LW_ERROR_IO, "cannot read %s: %s",
                                                         path, strerror(errno));
    *answer = lw_is_database(path);
    free(path);
    return status;
}

static bool is_among(const char *option, const lw_command_option *const *options, size_t count) {
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        found |= strcmp(options[i]->name, option) == 0;
    }
    return found;
}

static lw_status refuse_other_options(const lw_request *request, bool are_traces, lw_error *error) {
    for (size_t i = 0; i < request->options.count; i++) {
        const char *option = request->options.values[i].name;
        if (!is_among(option, common, LW_COUNT(common)) &&
            is_among(option, for_models, LW_COUNT(for_models)) == are_traces) {
            return LW_FAIL(error, LW_ERROR_INVALID, "--%s is for %s, and these are %s", option,
                           are_traces ? "models" : "traces", are_traces ? "traces" : "models");
        }
    }
    return LW_OK;
}

static lw_status refuse_mixture(const char *trace, const char *other, lw_error *error) {
    lw_network *network = NULL;
    bool is_model = lw_network_load(other, NULL, &network, NULL) == LW_OK;
    lw_network_free(network);
    if (!is_model) {
        /* It may be a trace whose first run was interrupted, and opening it says so. */
        lw_recording *opened = NULL;
        LW_TRY(lw_recording_open(other, &opened, error));
        lw_recording_free(opened);
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s is not a trace, as %s is", other, trace);
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "%s is a trace and %s is a model; give two traces or two models, or use "
                   "`layerwalk audit` on the trace",
                   trace, other);
}

static lw_status diff(const lw_request *request, bool *differ, lw_error *error) {
    const char *const *operands = request->operands;
    bool traces[2] = {false, false};
    LW_TRY(is_trace(operands[0], &traces[0], error));
    LW_TRY(is_trace(operands[1], &traces[1], error));
    if (traces[0] != traces[1]) {
        return refuse_mixture(operands[traces[1]], operands[traces[0]], error);
    }
    LW_TRY(refuse_other_options(request, traces[0], error));
    return (traces[0] ? lw_run_on_traces : lw_run_on_models)(request, differ, error);
}

const lw_command lw_diff_command = {
    .name = "diff",
    .operands = "TRACE TRACE | MODEL MODEL",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = "Name the layers that are wrong in two runs, or that differ in two models.",
    .examples = "  layerwalk diff good.db device.db\n"
                "  layerwalk diff runs.db@reference runs.db@onnxruntime --json\n"
                "  layerwalk diff old.onnx new.onnx -o changes.svg\n",
    .options = (const lw_command_option *const[]){LW_VERDICT_OPTIONS, LW_MARK_OPTIONS,
                                                  &lw_model_option, &lw_pairs_option,
                                                  &lw_witness_option, LW_CHANGES_OPTIONS, NULL},
    .run = diff,
};
