/* layerwalk export */
#include "jobs/commands/commands.h"

#include <layerwalk/export.h>

static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE.onnx",
    .help = "The file to write. Past 2 GB, the weights go to FILE.onnx.data.",
    .required = true,
};

static const lw_command_option opset_option = {
    .name = "opset",
    .value = "N",
    .help = "ONNX's opset, from 7. By default the lowest that can express every layer.",
};

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    int64_t opset = 0;
    LW_TRY(lw_request_integer(request, &opset_option, 1, &opset, error));
    lw_export_options options = {.opset = opset < INT16_MAX ? (int)opset : INT16_MAX};
    LW_TRY(lw_load_model(request, request->operands[0], &network, error));
    lw_status status =
        lw_export(network, &options, lw_request_value(request, &output_option, 0), error);
    lw_network_free(network);
    return status;
}

const lw_command lw_export_command = {
    .name = "export",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Write a model of any format as ONNX.",
    .examples = "  layerwalk export model.tflite -o model.onnx\n"
                "  layerwalk export model.onnx -o older.onnx --opset 11\n",
    .options = (const lw_command_option *const[]){&output_option, &opset_option, &lw_shape_option,
                                                  &lw_weights_option, NULL},
    .run = run,
};
