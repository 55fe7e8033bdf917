/* layerwalk draw: a picture of a model. */
#include "commands.h"

#include <layerwalk/draw.h>
#include <layerwalk/output.h>

static const cli_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE",
    .help = "Write the picture here, as .svg or .dot.",
    .required = true,
};

static const cli_option expand_option = {
    .name = "expand",
    .help = "Draw every layer, which is also the default.",
};

static lw_status write_picture(const lw_network *network, const lw_draw_options *options,
                               const char *path, lw_error *error) {
    lw_output output;
    LW_TRY(cli_protect_model(network, path, error));
    LW_TRY(lw_output_open(&output, path, error));
    return lw_output_close(&output, lw_draw(network, options, output.stream, error), error);
}

static lw_status draw(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)differ;
    const char *path = cli_value(arguments, &output_option, 0);
    lw_draw_options options = {0};
    LW_TRY(lw_picture_format_of(path, &options.format, error));
    lw_network *network = NULL;
    LW_TRY(cli_load_model(arguments, arguments->operands[0], &network, error));
    lw_status status = write_picture(network, &options, path, error);
    lw_network_free(network);
    return status;
}

const cli_command cli_draw_command = {
    .name = "draw",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Draw a model.",
    .examples = "  layerwalk draw model.onnx -o model.svg\n"
                "  layerwalk draw model.onnx --shape image=1x3x224x224 -o model.dot\n",
    .options = (const cli_option *const[]){&output_option, &expand_option, &cli_shape_option,
                                           &cli_weights_option, NULL},
    .run = draw,
};
