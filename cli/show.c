/* layerwalk show: a model's inputs, outputs and layers. */
#include "commands.h"

#include <layerwalk/print.h>

static lw_status show(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    LW_TRY(cli_load_model(arguments, arguments->operands[0], &network, error));
    lw_status status = cli_count(arguments, &cli_json_option) > 0
                           ? lw_print_json(network, stdout, error)
                           : lw_print(network, stdout, error);
    lw_network_free(network);
    return status;
}

const cli_command cli_show_command = {
    .name = "show",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List a model's inputs, outputs, layers and costs.",
    .examples = "  layerwalk show model.onnx\n"
                "  layerwalk show model.onnx --shape image=8x3x32x32 --json\n",
    .options =
        (const cli_option *const[]){&cli_json_option, &cli_shape_option, &cli_weights_option, NULL},
    .run = show,
};
