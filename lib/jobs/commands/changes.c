/* `layerwalk diff` on two models: what changed in structure and weights. */
#include "jobs/commands/changes.h"

#include "jobs/commands/verdict.h"

#include <layerwalk/changes.h>
#include <layerwalk/draw.h>
#include <layerwalk/output.h>

const lw_command_option lw_picture_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE",
    .help = "For models: also draw the changes, as .svg, .png, .pdf or .dot.",
};
const lw_command_option lw_normalise_option = {
    .name = "normalise",
    .help = "For models: see through layouts and fusions, as is done across formats.",
};
const lw_command_option lw_allow_missing_option = {
    .name = "allow-missing",
    .help = "For models: let them agree although both lack their weights files.",
};
const lw_command_option lw_literal_option = {
    .name = "literal",
    .help = "For models: count every layer as its file has it, as is done within a format.",
};

typedef struct contrast {
    const lw_request *request;
    lw_list shapes; /* lw_named_shape */
    lw_network *networks[2];
    lw_changes *changes;
} contrast;

static lw_status read_options(const lw_request *request, lw_changes_options *options,
                              lw_error *error) {
    options->allow_missing = lw_request_count(request, &lw_allow_missing_option) > 0;
    bool normalises = lw_request_count(request, &lw_normalise_option) > 0;
    bool is_literal = lw_request_count(request, &lw_literal_option) > 0;
    if (normalises && is_literal) {
        return LW_FAIL(error, LW_ERROR_INVALID, "give --normalise or --literal, not both");
    }
    options->reading = normalises   ? LW_READ_NORMALISED
                       : is_literal ? LW_READ_LITERALLY
                                    : LW_READ_BY_FORMAT;
    return lw_read_tolerance(request, &options->absolute, &options->relative, error);
}

static bool has_input(const lw_network *network, const char *name) {
    const lw_tensor *tensor = lw_network_find_tensor(network, name);
    return tensor != NULL && lw_tensor_get_role(tensor) == LW_TENSOR_INPUT;
}

/* Loads a model again, with those of the shapes that are for its own inputs. */
static lw_status give_shapes(contrast *self, size_t side, lw_error *error) {
    const lw_named_shape *shapes = self->shapes.items;
    lw_list own = {0};
    lw_status status = LW_OK;
    for (size_t i = 0; status == LW_OK && i < self->shapes.count; i++) {
        if (has_input(self->networks[side], shapes[i].name) ||
            !has_input(self->networks[!side], shapes[i].name)) {
            status = lw_list_push(&own, &shapes[i], sizeof *shapes, error);
        }
    }
    if (status == LW_OK && own.count > 0) {
        lw_load_options options = {.shapes = own.items,
                                   .shape_count = own.count,
                                   .weights =
                                       lw_request_value(self->request, &lw_weights_option, side)};
        lw_network_free(self->networks[side]);
        self->networks[side] = NULL;
        status =
            lw_network_load(self->request->operands[side], &options, &self->networks[side], error);
    }
    lw_list_free(&own);
    return status;
}

static lw_status draw(const contrast *self, const char *path, const lw_draw_options *options,
                      lw_error *error) {
    LW_TRY(lw_protect_model(self->networks[0], path, error));
    LW_TRY(lw_protect_model(self->networks[1], path, error));
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    return lw_output_close(&output, lw_draw_changes(self->changes, options, output.stream, error),
                           error);
}

static lw_status run(contrast *self, lw_error *error) {
    const lw_request *request = self->request;
    const char *picture = lw_request_value(request, &lw_picture_option, 0);
    const lw_console *console = &request->console;
    bool in_full = lw_request_count(request, &lw_all_option) > 0;
    lw_changes_options options = {0};
    lw_draw_options look = {0};
    LW_TRY(read_options(request, &options, error));
    LW_TRY(picture != NULL ? lw_picture_format_of(picture, &look.format, error) : LW_OK);
    LW_TRY(lw_read_shapes(request, &self->shapes, error));
    for (size_t side = 0; side < 2; side++) {
        LW_TRY(
            lw_load_unsized(request, request->operands[side], side, &self->networks[side], error));
    }
    LW_TRY(give_shapes(self, 0, error));
    LW_TRY(give_shapes(self, 1, error));
    LW_TRY(lw_diff_networks(self->networks[0], self->networks[1], &options, &self->changes, error));
    LW_TRY(picture != NULL ? draw(self, picture, &look, error) : LW_OK);
    LW_TRY(console->json != NULL ? lw_report_changes_json(self->changes, console->json, error)
                                 : LW_OK);
    return console->text != NULL ? lw_report_changes(self->changes, in_full, console->text, error)
                                 : LW_OK;
}

lw_status lw_run_on_models(const lw_request *request, bool *differ, lw_error *error) {
    contrast self = {.request = request};
    lw_status status = run(&self, error);
    *differ = self.changes != NULL && self.changes->change_count > 0;
    lw_changes_free(self.changes);
    lw_network_free(self.networks[0]);
    lw_network_free(self.networks[1]);
    lw_free_shapes(&self.shapes);
    return status;
}
