/* layerwalk diff */
#include "commands.h"
#include "verdict.h"

const cli_command cli_diff_command = {
    .name = "diff",
    .operands = "TRACE TRACE",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = "Compare two recorded runs, and name the layers that are wrong.",
    .examples = "  layerwalk diff good.db device.db\n"
                "  layerwalk diff runs.db@reference runs.db@onnxruntime --json\n",
    .options = (const cli_option *const[]){CLI_VERDICT_OPTIONS, &cli_model_option,
                                           &cli_pairs_option, &cli_witness_option, NULL},
    .run = cli_run_on_traces,
};
