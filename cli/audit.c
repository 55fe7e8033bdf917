/* layerwalk audit */
#include "commands.h"
#include "verdict.h"

const cli_command cli_audit_command = {
    .name = "audit",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Replay every layer of one recorded run against the reference.",
    .examples = "  layerwalk audit device.db\n"
                "  layerwalk audit device.db --model moved/model.onnx\n",
    .options = (const cli_option *const[]){CLI_VERDICT_OPTIONS, &cli_model_option,
                                           &cli_witness_option, NULL},
    .run = cli_run_on_traces,
};
