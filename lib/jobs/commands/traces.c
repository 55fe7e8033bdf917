/* Opening the trace that a command writes, and reporting a finished run. */
#include "jobs/commands/traces.h"

#include <layerwalk/report.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const lw_command_option lw_trace_output_option = {
    .name = "output",
    .letter = 'o',
    .value = "TRACE",
    .help = "The file to add the run to: FILE.db, or FILE.db@NAME to name the run.",
    .required = true,
};
const lw_command_option lw_only_option = {
    .name = "only",
    .value = "GLOB",
    .help = "Record only these layers or tensors, and the model's inputs and outputs.",
    .repeats = true,
};
const lw_command_option lw_stats_only_option = {
    .name = "stats-only",
    .help = "Keep only statistics of the tensors between the inputs and the outputs.",
};
const lw_command_option lw_memory_option = {
    .name = "memory",
    .value = "SIZE",
    .help = "How much a runtime may hold of traced tensors at once (default: 512M).",
};
const lw_command_option lw_timeout_option = {
    .name = "timeout",
    .value = "SECONDS",
    .help = "How long a runtime may send nothing before it is stopped (default: 1800).",
};

static lw_status read_memory(const lw_request *request, size_t *memory, lw_error *error) {
    static const char units[] = "KMGT";
    const char *given = lw_request_value(request, &lw_memory_option, 0);
    *memory = 0;
    if (given == NULL) {
        return LW_OK;
    }
    char *rest = NULL;
    double bytes = strtod(given, &rest);
    rest += strspn(rest, " ");
    const char *unit = rest[0] != '\0' ? strchr(units, toupper((unsigned char)rest[0])) : NULL;
    if (unit != NULL) {
        bytes *= (double)((uint64_t)1 << 10 * (unit - units + 1));
        rest += strcasecmp(rest + 1, "iB") == 0 ? 2 : 1;
    }
    if (!(bytes >= 1 && bytes < 0x1p62) || (rest[0] != '\0' && strcasecmp(rest, "B") != 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--memory is \"%s\"; it must be a size such as 200M or 1.5G", given);
    }
    *memory = (size_t)bytes;
    return LW_OK;
}

lw_status lw_read_timeout(const lw_request *request, const lw_command_option *option,
                          double *seconds, lw_error *error) {
    const char *given = lw_request_value(request, option, 0);
    if (given != NULL && !(lw_parse_double(given, seconds) && *seconds > 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--timeout is \"%s\"; it must be a number of seconds above 0", given);
    }
    return LW_OK;
}

lw_status lw_read_limits(const lw_request *request, lw_run_limits *limits, lw_error *error) {
    LW_TRY(lw_read_timeout(request, &lw_timeout_option, &limits->timeout, error));
    limits->caller = request->caller;
    return read_memory(request, &limits->memory, error);
}

lw_status lw_open_trace(const char *address, lw_trace **trace, const char **run_name,
                        lw_error *error) {
    size_t length = lw_trace_path_length(address);
    *run_name = address[length] != '\0' ? address + length + 1 : NULL;
    char *path = strndup(address, length);
    lw_status status =
        path != NULL ? lw_trace_open(path, LW_TRACE_APPEND, trace, error) : LW_NO_MEMORY(error);
    free(path);
    return status;
}

lw_status lw_open_new_run(const lw_request *request, const lw_network *network,
                          lw_new_run *recording, lw_error *error) {
    lw_recorder *recorder = &recording->recorder;
    recording->address = lw_request_value(request, &lw_trace_output_option, 0);
    LW_TRY(lw_request_values(request, &lw_only_option, &recording->patterns, error));
    recorder->only = (lw_names){recording->patterns.items, recording->patterns.count};
    recorder->statistics_only = lw_request_count(request, &lw_stats_only_option) > 0;
    LW_TRY(lw_protect_model(network, recording->address, error));
    return lw_open_trace(recording->address, &recorder->trace, &recorder->run_name, error);
}

void lw_close_new_run(lw_new_run *recording) {
    lw_trace_close(recording->recorder.trace);
    lw_list_free(&recording->patterns);
}

lw_status lw_report_new_run(const lw_request *request, const lw_new_run *recording,
                            lw_error *error) {
    const lw_run_summary *run = recording->recorder.summary;
    const char *address = recording->address;
    lw_recording *loaded = NULL;
    LW_TRY(lw_trace_load(recording->recorder.trace, run->name, &loaded, error));
    for (size_t i = 0; lw_recording_note(loaded, i) != NULL; i++) {
        lw_remark(request, "%s", lw_recording_note(loaded, i));
    }
    lw_recording_free(loaded);
    lw_remark(request, "recorded %zu values in %zu sample%s as %.*s@%s", run->value_count,
              run->sample_count, run->sample_count == 1 ? "" : "s",
              (int)lw_trace_path_length(address), address, run->name);
    FILE *json = request->console.json;
    return json != NULL ? lw_report_runs_json(run, 1, json, error) : LW_OK;
}

lw_status lw_list_runs(lw_trace *trace, const lw_console *console, lw_error *error) {
    const lw_run_summary *runs = NULL;
    size_t count = 0;
    LW_TRY(lw_trace_runs(trace, &runs, &count, error));
    LW_TRY(console->json != NULL ? lw_report_runs_json(runs, count, console->json, error) : LW_OK);
    return console->text != NULL ? lw_report_runs(runs, count, console->text, error) : LW_OK;
}
