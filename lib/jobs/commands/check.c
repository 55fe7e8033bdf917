/* layerwalk check: a model against a specification. */
#include "jobs/commands/commands.h"
#include "report/commands.h"

#include <layerwalk/output.h>
#include <layerwalk/specification.h>

static const lw_command_option update_option = {
    .name = "update",
    .help = "Rewrite a snapshot to fit the model. Its rules and comments stay.",
};

static lw_status write_junit(const lw_network *network, const lw_findings *findings,
                             const char *specification, const char *path, lw_error *error) {
    LW_TRY(lw_protect_model(network, path, error));
    if (lw_same_file(specification, path)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s is the specification; choose another output",
                       path);
    }
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    lw_status status = lw_findings_write_junit(findings, specification, output.stream, error);
    return lw_output_close(&output, status, error);
}

static lw_status find(const lw_network *network, const char *path, lw_findings *findings,
                      lw_error *error) {
    lw_specification *specification = NULL;
    LW_TRY(lw_specification_load(path, &specification, error));
    lw_status status = lw_check(network, specification, findings, error);
    lw_specification_free(specification);
    return status;
}

/* A weights file that was left behind must not erase the hashes that pin it. */
static lw_status require_weights(const lw_findings *findings, lw_error *error) {
    for (size_t i = 0; i < lw_findings_count(findings); i++) {
        const lw_tensor *tensor = lw_findings_mismatch(findings, i)->missing;
        if (tensor != NULL && lw_tensor_fingerprint(tensor) == LW_FINGERPRINT_NONE) {
            return LW_FAIL(error, LW_ERROR_INVALID, "the update would unpin \"%s\": %s",
                           lw_tensor_name(tensor), lw_tensor_missing(tensor));
        }
    }
    return LW_OK;
}

/* Prints what is accepted, and leaves in `findings` what an update cannot mend. */
static lw_status update(const lw_network *network, const char *path, lw_findings *findings,
                        FILE *stream, lw_error *error) {
    lw_output output;
    LW_TRY(require_weights(findings, error));
    LW_TRY(lw_output_open(&output, path, error));
    LW_TRY(
        lw_output_close(&output, lw_snapshot_update(network, path, output.stream, error), error));
    LW_TRY(lw_report_mismatches(findings, path, stream, error));
    fputs("updated the snapshot\n", stream);
    lw_findings_free(findings);
    return find(network, path, findings, error);
}

static lw_status judge(const lw_request *request, const lw_network *network, lw_findings *findings,
                       lw_error *error) {
    const char *path = request->operands[1];
    const char *junit = lw_request_value(request, &lw_junit_option, 0);
    LW_TRY(find(network, path, findings, error));
    if (lw_request_count(request, &update_option) > 0 && lw_findings_count(findings) > 0) {
        LW_TRY(update(network, path, findings, request->console.text, error));
    }
    if (junit != NULL) {
        LW_TRY(write_junit(network, findings, path, junit, error));
    }
    return lw_report_check(findings, path, lw_count_missing(network), request->console.text, error);
}

static lw_status check(const lw_request *request, bool *differ, lw_error *error) {
    lw_network *network = NULL;
    lw_findings findings = {0};
    LW_TRY(lw_load_model(request, request->operands[0], &network, error));
    lw_status status = judge(request, network, &findings, error);
    *differ = lw_findings_count(&findings) > 0;
    lw_findings_free(&findings);
    lw_network_free(network);
    return status;
}

const lw_command lw_check_command = {
    .name = "check",
    .operands = "MODEL SPEC.xml",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = "Check a model's layers against a specification.",
    .examples = "  layerwalk check model.onnx model.xml\n"
                "  layerwalk check model.onnx model.xml --junit report.xml\n"
                "  layerwalk check model.onnx model.xml --update\n",
    .options = (const lw_command_option *const[]){&lw_junit_option, &update_option,
                                                  &lw_shape_option, &lw_weights_option, NULL},
    .run = check,
};
