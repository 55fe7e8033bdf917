/* layerwalk snapshot: a specification that pins a model as it is. */
#include "commands.h"

#include <layerwalk/output.h>
#include <layerwalk/specification.h>

static const cli_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "SPEC.xml",
    .help = "Write the specification here.",
    .required = true,
};

static const cli_option graph_only_option = {
    .name = "graph-only",
    .help = "Leave out weights' values and scales, so that a retrained model still passes.",
};

static lw_status write_snapshot(const lw_network *network, const lw_snapshot_options *options,
                                const char *path, lw_error *error) {
    lw_output output;
    LW_TRY(cli_protect_model(network, path, error));
    LW_TRY(lw_output_open(&output, path, error));
    return lw_output_close(&output, lw_snapshot(network, options, output.stream, error), error);
}

static lw_status snapshot(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    LW_TRY(cli_load_model(arguments, arguments->operands[0], &network, error));
    lw_snapshot_options options = {.graph_only = cli_count(arguments, &graph_only_option) > 0};
    lw_status status =
        write_snapshot(network, &options, cli_value(arguments, &output_option, 0), error);
    size_t missing = cli_count_missing(network);
    if (status == LW_OK && !options.graph_only && missing > 0) {
        lw_text text = {0};
        lw_text_format(&text, "the values of %zu weight%s are missing, and are not pinned", missing,
                       missing == 1 ? "" : "s");
        cli_say(lw_text_string(&text));
        lw_text_free(&text);
    }
    lw_network_free(network);
    return status;
}

const cli_command cli_snapshot_command = {
    .name = "snapshot",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Pin a model's layers and weights in a specification, for `check`.",
    .examples = "  layerwalk snapshot model.onnx -o model.xml\n"
                "  layerwalk snapshot model.onnx -o model.xml --graph-only\n",
    .options = (const cli_option *const[]){&output_option, &graph_only_option, &cli_shape_option,
                                           &cli_weights_option, NULL},
    .run = snapshot,
};
