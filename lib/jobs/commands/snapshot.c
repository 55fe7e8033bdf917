/* layerwalk snapshot: a specification that pins a model as it is. */
#include "jobs/commands/commands.h"

#include <layerwalk/output.h>
#include <layerwalk/specification.h>

static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "SPEC.xml",
    .help = "Write the specification here.",
    .required = true,
};

static const lw_command_option graph_only_option = {
    .name = "graph-only",
    .help = "Leave out weights' values and scales, so that a retrained model still passes.",
};

static lw_status write_snapshot(const lw_network *network, const lw_snapshot_options *options,
                                const char *path, lw_error *error) {
    lw_output output;
    LW_TRY(lw_protect_model(network, path, error));
    LW_TRY(lw_output_open(&output, path, error));
    return lw_output_close(&output, lw_snapshot(network, options, output.stream, error), error);
}

static lw_status snapshot(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    LW_TRY(lw_load_model(request, request->operands[0], &network, error));
    lw_snapshot_options options = {.graph_only = lw_request_count(request, &graph_only_option) > 0};
    lw_status status =
        write_snapshot(network, &options, lw_request_value(request, &output_option, 0), error);
    size_t missing = lw_count_missing(network);
    if (status == LW_OK && !options.graph_only && missing > 0) {
        lw_remark(request, "the values of %zu weight%s are missing, and are not pinned", missing,
                  missing == 1 ? "" : "s");
    }
    lw_network_free(network);
    return status;
}

const lw_command lw_snapshot_command = {
    .name = "snapshot",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Pin a model's layers and weights in a specification, for `check`.",
    .examples = "  layerwalk snapshot model.onnx -o model.xml\n"
                "  layerwalk snapshot model.onnx -o model.xml --graph-only\n",
    .options = (const lw_command_option *const[]){&output_option, &graph_only_option,
                                                  &lw_shape_option, &lw_weights_option, NULL},
    .run = snapshot,
};
