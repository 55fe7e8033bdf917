/* layerwalk export */
#include "commands.h"

#include <layerwalk/export.h>

static const cli_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE.onnx",
    .help = "The file to write. Past 2 GB, the weights go to FILE.onnx.data.",
    .required = true,
};

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    LW_TRY(cli_load_model(arguments, arguments->operands[0], &network, error));
    lw_status status = lw_export(network, NULL, cli_value(arguments, &output_option, 0), error);
    lw_network_free(network);
    return status;
}

const cli_command cli_export_command = {
    .name = "export",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Write a model as ONNX, sorted and without unused weights.",
    .examples = "  layerwalk export model.onnx -o tidy.onnx\n",
    .options =
        (const cli_option *const[]){&output_option, &cli_shape_option, &cli_weights_option, NULL},
    .run = run,
};
