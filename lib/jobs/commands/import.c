/* layerwalk import */
#include "jobs/commands/commands.h"
#include "jobs/commands/traces.h"

#include <layerwalk/import.h>

static const lw_command_option model_option = {
    .name = "model",
    .letter = 'm',
    .value = "MODEL",
    .help = "The model that the arrays came from.",
    .required = true,
};
static const lw_command_option precision_option = {
    .name = "precision",
    .value = "fp16",
    .help = "How the device computed: f64, f32, fp16, bf16, tf32, int8, or a sum such as "
            "fp16+accumulate-fp16+flush-to-zero.",
};
static const lw_command_option layout_option = {
    .name = "layout",
    .value = "nhwc",
    .help = "How the device keeps tensors of four axes: nchw, nhwc, padded as nhwc8, or in blocks "
            "as nchw8c. By default it is found from the values.",
};
static const lw_command_option map_option = {
    .name = "map",
    .value = "FILE.csv",
    .help = "A table with the columns file, and any of tensor, type, layout, scale and zero_point.",
};

static const lw_command_option inputs_option = {
    .name = "inputs",
    .value = "ARRAYS",
    .help = "The model's inputs, if they were saved apart: a sample for each one of the dump.",
};

static lw_status import(const lw_request *request, lw_network **network, lw_new_run *recording,
                        lw_error *error) {
    lw_import_options options = {
        .sets = {request->operands, request->operand_count},
        .caller = request->caller,
        .layout = lw_request_value(request, &layout_option, 0),
        .map = lw_request_value(request, &map_option, 0),
        .inputs = lw_request_value(request, &inputs_option, 0),
    };
    const char *precision = lw_request_value(request, &precision_option, 0);
    if (precision != NULL) {
        LW_TRY(lw_parse_numerics(precision, &options.numerics, error));
    }
    LW_TRY(
        lw_load_unsized(request, lw_request_value(request, &model_option, 0), 0, network, error));
    LW_TRY(lw_open_new_run(request, *network, recording, error));
    LW_TRY(lw_import(*network, &options, lw_record_visitor(), &recording->recorder, error));
    return lw_report_new_run(request, recording, error);
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_network *network = NULL;
    lw_new_run recording = {0};
    lw_status status = import(request, &network, &recording, error);
    lw_close_new_run(&recording);
    lw_network_free(network);
    return status;
}

const lw_command lw_import_command = {
    .name = "import",
    .operands = "ARRAYS...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Record arrays from any device or framework as a run.",
    .examples = "  layerwalk import device.npz --model model.onnx -o device.db --precision fp16\n"
                "  layerwalk import dumps/first dumps/second --model model.onnx -o runs.db@phone\n"
                "  layerwalk import dumps --model model.onnx -o npu.db --precision int8\n",
    .options =
        (const lw_command_option *const[]){&model_option, &lw_weights_option, LW_RECORDING_OPTIONS,
                                           &precision_option, &layout_option, &map_option,
                                           &inputs_option, NULL},
    .run = run,
};
