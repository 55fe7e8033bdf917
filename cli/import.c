/* layerwalk import */
#include "commands.h"
#include "traces.h"

#include <layerwalk/import.h>

static const cli_option model_option = {
    .name = "model",
    .letter = 'm',
    .value = "MODEL",
    .help = "The model that the arrays came from.",
    .required = true,
};
static const cli_option precision_option = {
    .name = "precision",
    .value = "fp16",
    .help = "How the device computed: f64, f32, fp16, bf16, tf32, int8, or a sum such as "
            "fp16+accumulate-fp16+flush-to-zero.",
};
static const cli_option layout_option = {
    .name = "layout",
    .value = "nhwc",
    .help = "How the device keeps tensors of four axes: nchw, nhwc, padded as nhwc8, or in blocks "
            "as nchw8c. By default it is found from the values.",
};
static const cli_option map_option = {
    .name = "map",
    .value = "FILE.csv",
    .help = "A table with the columns file, and any of tensor, type, layout, scale and zero_point.",
};

static lw_status import(const cli_arguments *arguments, lw_network **network,
                        cli_recording *recording, lw_error *error) {
    lw_import_options options = {
        .sets = {(const char *const *)arguments->operands, arguments->operand_count},
        .layout = cli_value(arguments, &layout_option, 0),
        .map = cli_value(arguments, &map_option, 0),
    };
    const char *precision = cli_value(arguments, &precision_option, 0);
    if (precision != NULL) {
        LW_TRY(lw_parse_numerics(precision, &options.numerics, error));
    }
    LW_TRY(cli_load_unsized(arguments, cli_value(arguments, &model_option, 0), 0, network, error));
    LW_TRY(cli_open_recording(arguments, *network, recording, error));
    LW_TRY(lw_import(*network, &options, lw_record_visitor(), &recording->recorder, error));
    return cli_report_recording(recording, error);
}

static lw_status run(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    cli_recording recording = {0};
    lw_status status = import(arguments, &network, &recording, error);
    cli_close_recording(&recording);
    lw_network_free(network);
    return status;
}

const cli_command cli_import_command = {
    .name = "import",
    .operands = "ARRAYS...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Record arrays from any device or framework as a run.",
    .examples = "  layerwalk import device.npz --model model.onnx -o device.db --precision fp16\n"
                "  layerwalk import dumps/first dumps/second --model model.onnx -o runs.db@phone\n"
                "  layerwalk import dumps --model model.onnx -o npu.db --precision int8\n",
    .options =
        (const cli_option *const[]){&model_option, &cli_weights_option, CLI_RECORDING_OPTIONS,
                                    &precision_option, &layout_option, &map_option, NULL},
    .run = run,
};
