/* layerwalk audit */
#include "jobs/commands/commands.h"
#include "jobs/commands/verdict.h"

const lw_command lw_audit_command = {
    .name = "audit",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Replay every layer of one recorded run against the reference.",
    .examples = "  layerwalk audit device.db\n"
                "  layerwalk audit device.db --model moved/model.onnx\n",
    .options = (const lw_command_option *const[]){LW_VERDICT_OPTIONS, &lw_model_option,
                                                  &lw_witness_option, NULL},
    .run = lw_run_on_traces,
};
