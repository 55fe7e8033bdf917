/* layerwalk show: a model's inputs, outputs and layers. */
#include "jobs/commands/commands.h"

#include <layerwalk/print.h>

static lw_status print(const lw_network *network, const lw_console *console, lw_error *error) {
    LW_TRY(console->json != NULL ? lw_print_json(network, console->json, error) : LW_OK);
    return console->text != NULL ? lw_print(network, console->text, error) : LW_OK;
}

static lw_status show(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    LW_TRY(lw_load_model(request, request->operands[0], &network, error));
    lw_status status = print(network, &request->console, error);
    lw_network_free(network);
    return status;
}

const lw_command lw_show_command = {
    .name = "show",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "List a model's inputs, outputs, layers and costs.",
    .examples = "  layerwalk show model.onnx\n"
                "  layerwalk show model.onnx --shape image=8x3x32x32 --json\n",
    .options = (const lw_command_option *const[]){&lw_json_option, &lw_shape_option,
                                                  &lw_weights_option, NULL},
    .run = show,
};
