/* layerwalk advise */
#include "jobs/commands/commands.h"
#include "jobs/commands/inputs.h"
#include "jobs/commands/progress.h"
#include "jobs/commands/verdict.h"

#include <layerwalk/advice.h>
#include <layerwalk/output.h>
#include <layerwalk/report.h>

static const lw_command_option precision_option = {
    .name = "precision",
    .value = "fp16|bf16",
    .help = "Advise on half precision, in place of a quantised model.",
};
static const lw_command_option keep_option = {
    .name = "keep",
    .value = "N",
    .help = "Keep at most so many layers, beside any that overflow. Default: 5.",
};
static const lw_command_option target_option = {
    .name = "target-error",
    .value = "X",
    .help = "Keep as many as bring the relative L2 error down to this.",
};
static const lw_command_option at_option = {
    .name = "at",
    .value = "GLOB",
    .help = "Measure at these outputs. Default: all but caches.",
    .repeats = true,
};
static const lw_command_option all_option = {
    .name = "all",
    .help = "Rank every layer, with names in full.",
};

typedef struct advising {
    lw_fed_model subject;
    lw_network *network;
    lw_network *quantised;
    lw_list outputs; /* const char * */
    lw_advice *advice;
} advising;

static lw_status read_goal(const lw_request *request, lw_advice_options *options, lw_error *error) {
    const char *precision = lw_request_value(request, &precision_option, 0);
    const char *target = lw_request_value(request, &target_option, 0);
    int64_t keep = 0;
    LW_TRY(lw_request_integer(request, &keep_option, 1, &keep, error));
    options->keep = (size_t)keep;
    if (target != NULL &&
        !(lw_parse_double(target, &options->target_error) && options->target_error > 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--target-error is \"%s\"; it must be a number above 0, such as 0.01",
                       target);
    }
    return precision != NULL ? lw_parse_precision(precision, &options->precision, error) : LW_OK;
}

static lw_status write_page(const char *path, const lw_advice *advice, lw_error *error) {
    lw_output output;
    LW_TRY(lw_output_open(&output, path, error));
    return lw_output_close(&output, lw_report_advice_html(advice, output.stream, error), error);
}

static lw_status advise(const lw_request *request, advising *self, lw_error *error) {
    const char *page = lw_request_value(request, &lw_html_option, 0);
    const lw_console *console = &request->console;
    bool in_full = lw_request_count(request, &all_option) > 0;
    lw_advice_options options = {.caller = request->caller};
    LW_TRY(read_goal(request, &options, error));
    LW_TRY(lw_request_values(request, &at_option, &self->outputs, error));
    for (size_t i = 0; i < request->operand_count; i++) {
        lw_network **network = i == 0 ? &self->network : &self->quantised;
        LW_TRY(lw_load_unsized(request, request->operands[i], i, network, error));
        LW_TRY(page != NULL ? lw_protect_model(*network, page, error) : LW_OK);
    }
    LW_TRY(lw_open_inputs(request, self->network, &self->subject, error));
    lw_task_progress progress = {request, .task = "simulating"};
    options.network = self->network;
    options.quantised = self->quantised;
    options.feed = lw_inputs_feed(self->subject.inputs);
    options.has_generated_inputs =
        self->subject.files.count + self->subject.sets.count + self->subject.values.count == 0;
    options.outputs = (lw_names){self->outputs.items, self->outputs.count};
    options.progress = lw_judging_progress(&progress);
    LW_TRY(lw_advise(&options, &self->advice, error));
    LW_TRY(page != NULL ? write_page(page, self->advice, error) : LW_OK);
    LW_TRY(console->json != NULL ? lw_report_advice_json(self->advice, console->json, error)
                                 : LW_OK);
    return console->text != NULL ? lw_report_advice(self->advice, in_full, console->text, error)
                                 : LW_OK;
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    advising self = {0};
    lw_status status = advise(request, &self, error);
    *differ = status == LW_OK && self.advice->misses_target;
    lw_advice_free(self.advice);
    lw_list_free(&self.outputs);
    lw_close_fed_model(&self.subject);
    lw_network_free(self.quantised);
    lw_network_free(self.network);
    return status;
}

const lw_command lw_advise_command = {
    .name = "advise",
    .operands = "FLOAT [QUANTISED]",
    .fewest_operands = 1,
    .most_operands = 2,
    .summary = "Say which layers to keep in float, for int8 or half precision.",
    .examples = "  layerwalk advise float.onnx int8.onnx --inputs samples/ --keep 3\n"
                "  layerwalk advise float.onnx --precision fp16 --target-error 0.002\n",
    .options = (const lw_command_option *const[]){&precision_option, &keep_option, &target_option,
                                                  &at_option, LW_INPUT_OPTIONS, &all_option,
                                                  &lw_json_option, &lw_html_option, NULL},
    .run = run,
};
