/* layerwalk dump */
#include "jobs/commands/commands.h"

#include <layerwalk/trace.h>

static const lw_command_option output_option = {
    .name = "output",
    .letter = 'o',
    .value = "FILE.npz",
    .help = "The file to write. Its keys are the tensors' names.",
    .required = true,
};
static const lw_command_option sample_option = {
    .name = "sample",
    .value = "N",
    .help = "Which sample to write, from 0 (default: the first).",
};

static lw_status dump(const lw_request *request, const lw_recording *recording, lw_error *error) {
    const char *path = lw_request_value(request, &output_option, 0);
    const lw_recorded_value *first = lw_recording_value(recording, 0);
    int64_t sample = first != NULL ? (int64_t)first->sample : 0;
    size_t count = 0;
    LW_TRY(lw_request_integer(request, &sample_option, 0, &sample, error));
    LW_TRY(lw_protect_run(lw_recording_summary(recording), path, error));
    LW_TRY(lw_recording_dump(recording, (size_t)sample, path, &count, error));
    lw_text text = {0};
    lw_text_format(&text, "wrote %zu array%s to %s", count, count == 1 ? "" : "s", path);
    size_t samples = lw_recording_summary(recording)->sample_count;
    if (samples > 1) {
        lw_text_format(&text, ": sample %zu, of the run's %zu; --sample chooses another",
                       (size_t)sample, samples);
    }
    lw_remark(request, "%s", lw_text_string(&text));
    lw_text_free(&text);
    return LW_OK;
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_recording *recording = NULL;
    LW_TRY(lw_recording_open(request->operands[0], &recording, error));
    lw_status status = dump(request, recording, error);
    lw_recording_free(recording);
    return status;
}

const lw_command lw_dump_command = {
    .name = "dump",
    .operands = "TRACE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Write a run's tensors as numpy arrays.",
    .examples = "  layerwalk dump good.db -o good.npz\n"
                "  layerwalk dump runs.db@onnxruntime --sample 2 -o third.npz\n",
    .options = (const lw_command_option *const[]){&output_option, &sample_option, NULL},
    .run = run,
};
