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

static const cli_option opset_option = {
    .name = "opset",
    .value = "N",
    .help = "ONNX's opset, from 7. By default the lowest that can express every layer.",
};

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    int64_t opset = 0;
    LW_TRY(cli_integer(arguments, &opset_option, 1, &opset, error));
    lw_export_options options = {.opset = opset < INT16_MAX ? (int)opset : INT16_MAX};
    LW_TRY(cli_load_model(arguments, arguments->operands[0], &network, error));
    lw_status status = lw_export(network, &options, cli_value(arguments, &output_option, 0), error);
    lw_network_free(network);
    return status;
}

const cli_command cli_export_command = {
    .name = "export",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Write a model of any format as ONNX.",
    .examples = "  layerwalk export model.tflite -o model.onnx\n"
                "  layerwalk export model.onnx -o older.onnx --opset 11\n",
    .options = (const cli_option *const[]){&output_option, &opset_option, &cli_shape_option,
                                           &cli_weights_option, NULL},
    .run = run,
};
