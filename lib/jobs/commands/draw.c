/* layerwalk draw: a picture of a model. */
#include "jobs/commands/commands.h"

#include <layerwalk/draw.h>
#include <layerwalk/output.h>
#include <layerwalk/report.h>

#include <string.h>
#include <strings.h>

enum {
    USUAL_RADIUS = 4,
};

static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE",
    .help = "Write the picture here, as .svg, .png, .pdf, .dot or .html.",
    .required = true,
};
static const lw_command_option expand_option = {.name = "expand", .help = "Draw every layer."};
static const lw_command_option fold_option = {
    .name = "fold",
    .help = "Draw repeated blocks once, as is done from 101 layers up.",
};
static const lw_command_option overview_option = {
    .name = "overview",
    .help = "Fit one page, with a box for each idiom or stage.",
};
static const lw_command_option names_option = {
    .name = "names",
    .help = "Show each layer's name, as is done in parts and for culprits.",
};
static const lw_command_option no_names_option = {.name = "no-names",
                                                  .help = "Show no layer's name."};
static const lw_command_option direction_option = {
    .name = "direction",
    .value = "WAY",
    .help = "The way that data flows: down or right (down).",
};
static const lw_command_option from_option = {
    .name = "from",
    .value = "NAME",
    .help = "Draw only what follows this layer or tensor.",
    .repeats = true,
};
static const lw_command_option to_option = {
    .name = "to",
    .value = "NAME",
    .help = "Draw only what leads to it.",
    .repeats = true,
};
static const lw_command_option around_option = {
    .name = "around",
    .value = "NAME",
    .help = "Draw only the layers just before and after it.",
    .repeats = true,
};
static const lw_command_option radius_option = {
    .name = "radius",
    .value = "N",
    .help = "How many layers --around reaches (4).",
};
static const lw_command_option overlay_option = {
    .name = "overlay",
    .value = "WHAT",
    .help = "Colour the layers by error, time or multiply-adds.",
};
static const lw_command_option trace_option = {
    .name = "trace",
    .value = "TRACE",
    .help = "The run to take times from. For error, two runs to diff, or one to audit.",
    .repeats = true,
};
static const lw_command_option theme_option = {
    .name = "theme",
    .value = "THEME",
    .help = "light, dark, or auto, with which an SVG follows its viewer (auto).",
};

typedef struct drawing {
    const lw_request *request;
    lw_draw_options options;
    lw_list names[3]; /* const char *: of --from, --to and --around. */
    lw_network *network;
    lw_recording *runs[2];
    lw_diff *diff;
    lw_overlay *overlay;
} drawing;

static lw_status read_part(drawing *self, lw_error *error) {
    lw_part *part = &self->options.part;
    const lw_command_option *options[] = {&from_option, &to_option, &around_option};
    lw_names *names[] = {&part->from, &part->to, &part->around};
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        LW_TRY(lw_request_values(self->request, options[i], &self->names[i], error));
        *names[i] = (lw_names){self->names[i].items, self->names[i].count};
    }
    if (part->around.count == 0 && lw_request_count(self->request, &radius_option) > 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--radius needs --around");
    }
    int64_t radius = USUAL_RADIUS;
    LW_TRY(lw_request_integer(self->request, &radius_option, 0, &radius, error));
    part->radius = (size_t)radius;
    return LW_OK;
}

static lw_status read_view(drawing *self, lw_error *error) {
    lw_draw_options *options = &self->options;
    bool names = lw_request_count(self->request, &names_option) > 0;
    bool hides = lw_request_count(self->request, &no_names_option) > 0;
    if (names && hides) {
        return LW_FAIL(error, LW_ERROR_INVALID, "give --names or --no-names, not both");
    }
    options->naming = names ? LW_NAMES_ALWAYS : hides ? LW_NAMES_NEVER : LW_NAMES_AUTO;
    options->is_overview = lw_request_count(self->request, &overview_option) > 0;
    if (options->is_overview && options->folding != LW_FOLD_LARGE) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--overview does not go with --expand or --fold");
    }
    const char *way = lw_request_value(self->request, &direction_option, 0);
    if (way != NULL && strcmp(way, "down") != 0 && strcmp(way, "right") != 0) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--direction is \"%s\"; it must be down or right",
                       way);
    }
    options->direction = way != NULL && strcmp(way, "right") == 0 ? LW_FLOW_RIGHT : LW_FLOW_DOWN;
    return LW_OK;
}

static lw_status read_look(drawing *self, lw_error *error) {
    static const char *const themes[] = {
        [LW_THEME_AUTO] = "auto", [LW_THEME_LIGHT] = "light", [LW_THEME_DARK] = "dark"};
    bool expands = lw_request_count(self->request, &expand_option) > 0;
    bool folds = lw_request_count(self->request, &fold_option) > 0;
    if (expands && folds) {
        return LW_FAIL(error, LW_ERROR_INVALID, "give --expand or --fold, not both");
    }
    self->options.folding = expands ? LW_FOLD_NEVER : folds ? LW_FOLD_ALWAYS : LW_FOLD_LARGE;
    const char *theme = lw_request_value(self->request, &theme_option, 0);
    for (size_t i = 0; i < LW_COUNT(themes); i++) {
        if (strcmp(theme != NULL ? theme : "auto", themes[i]) == 0) {
            self->options.theme = (lw_theme)i;
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID, "--theme is \"%s\"; it must be light, dark or auto",
                   theme);
}

static lw_status show_multiply_adds(drawing *self, lw_error *error) {
    return lw_overlay_multiply_adds(self->network, &self->overlay, error);
}

static lw_status show_time(drawing *self, lw_error *error) {
    return lw_overlay_time(self->network, self->runs[0], &self->overlay, error);
}

static lw_status show_error(drawing *self, lw_error *error) {
    lw_diff_options options = {.models = {self->request->operands, 1},
                               .allow_unjudged = true,
                               .no_explain = true,
                               .caller = self->request->caller};
    LW_TRY(self->runs[1] != NULL
               ? lw_diff_runs(self->runs[0], self->runs[1], &options, &self->diff, error)
               : lw_audit_run(self->runs[0], &options, &self->diff, error));
    return lw_overlay_error(self->network, self->diff, &self->overlay, error);
}

static const struct overlay {
    const char *name;
    size_t fewest_traces;
    size_t most_traces;
    const char *needs;
    lw_status (*make)(drawing *self, lw_error *error);
} overlays[] = {
    {"error", 1, 2, "--trace once or twice", show_error},
    {"time", 1, 1, "--trace once", show_time},
    {"multiply-adds", 0, 0, "no --trace", show_multiply_adds},
};

static lw_status make_overlay(drawing *self, lw_error *error) {
    const char *name = lw_request_value(self->request, &overlay_option, 0);
    size_t traces = lw_request_count(self->request, &trace_option);
    if (name == NULL) {
        return traces == 0
                   ? LW_OK
                   : LW_FAIL(error, LW_ERROR_INVALID, "--trace needs --overlay error or time");
    }
    const struct overlay *chosen = NULL;
    for (size_t i = 0; i < LW_COUNT(overlays); i++) {
        chosen = strcmp(name, overlays[i].name) == 0 ? &overlays[i] : chosen;
    }
    if (chosen == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--overlay is \"%s\"; it must be error, time or multiply-adds", name);
    }
    if (traces < chosen->fewest_traces || traces > chosen->most_traces) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--overlay %s takes %s", name, chosen->needs);
    }
    for (size_t i = 0; i < traces; i++) {
        LW_TRY(lw_recording_open(lw_request_value(self->request, &trace_option, i), &self->runs[i],
                                 error));
    }
    return chosen->make(self, error);
}

static lw_status draw(drawing *self, lw_error *error) {
    const char *path = lw_request_value(self->request, &output_option, 0);
    const char *extension = strrchr(path, '.');
    bool is_page = extension != NULL && strcasecmp(extension, ".html") == 0;
    if (!is_page && lw_picture_format_of(path, &self->options.format, NULL) != LW_OK) {
        return LW_FAIL(error, LW_ERROR_UNSUPPORTED,
                       "cannot draw %s: the name must end in .svg, .png, .pdf, .dot or .html",
                       path);
    }
    LW_TRY(read_look(self, error));
    LW_TRY(read_view(self, error));
    LW_TRY(read_part(self, error));
    LW_TRY(lw_load_model(self->request, self->request->operands[0], &self->network, error));
    LW_TRY(lw_protect_model(self->network, path, error));
    LW_TRY(make_overlay(self, error));
    self->options.overlay = self->overlay;
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    lw_status status = (is_page ? lw_report_model_html : lw_draw)(self->network, &self->options,
                                                                  output.stream, error);
    status = status == LW_OK ? lw_heed_stop(self->request->caller, error) : status;
    return lw_output_close(&output, status, error);
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    drawing self = {.request = request};
    lw_status status = draw(&self, error);
    lw_overlay_free(self.overlay);
    lw_diff_free(self.diff);
    lw_recording_free(self.runs[0]);
    lw_recording_free(self.runs[1]);
    lw_network_free(self.network);
    for (size_t i = 0; i < LW_COUNT(self.names); i++) {
        lw_list_free(&self.names[i]);
    }
    return status;
}

const lw_command lw_draw_command = {
    .name = "draw",
    .operands = "MODEL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Draw a model.",
    .examples = "  layerwalk draw model.onnx -o model.svg\n"
                "  layerwalk draw model.onnx -o model.html\n"
                "  layerwalk draw model.onnx --overview --direction right -o slide.pdf\n"
                "  layerwalk draw model.onnx --around pool -o part.png\n"
                "  layerwalk draw model.onnx --overlay time --trace run.db -o time.pdf\n",
    .options = (const lw_command_option *const[]){&output_option, &overview_option, &expand_option,
                                                  &fold_option, &from_option, &to_option,
                                                  &around_option, &radius_option, &overlay_option,
                                                  &trace_option, &names_option, &no_names_option,
                                                  &direction_option, &theme_option,
                                                  &lw_shape_option, &lw_weights_option, NULL},
    .run = run,
};
