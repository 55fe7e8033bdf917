/* Opening the trace that a command writes, and reporting a finished run. */
#include "traces.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const cli_option cli_trace_output_option = {
    .name = "output",
    .letter = 'o',
    .value = "TRACE",
    .help = "The file to add the run to: FILE.db, or FILE.db@NAME to name the run.",
    .required = true,
};
const cli_option cli_only_option = {
    .name = "only",
    .value = "GLOB",
    .help = "Record only these layers or tensors, and the model's inputs and outputs.",
    .repeats = true,
};
const cli_option cli_stats_only_option = {
    .name = "stats-only",
    .help = "Keep only statistics of the tensors between the inputs and the outputs.",
};
const cli_option cli_memory_option = {
    .name = "memory",
    .value = "SIZE",
    .help = "How much a runtime may hold of traced tensors at once (default: 512M).",
};
const cli_option cli_timeout_option = {
    .name = "timeout",
    .value = "SECONDS",
    .help = "How long a runtime may send nothing before it is stopped (default: 1800).",
};

static lw_status read_memory(const cli_arguments *arguments, size_t *memory, lw_error *error) {
    static const char units[] = "KMGT";
    const char *given = cli_value(arguments, &cli_memory_option, 0);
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

lw_status cli_read_limits(const cli_arguments *arguments, lw_run_limits *limits, lw_error *error) {
    const char *given = cli_value(arguments, &cli_timeout_option, 0);
    if (given != NULL && !(lw_parse_double(given, &limits->timeout) && limits->timeout > 0)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--timeout is \"%s\"; it must be a number of seconds above 0", given);
    }
    return read_memory(arguments, &limits->memory, error);
}

lw_status cli_open_trace(const char *address, lw_trace **trace, const char **run_name,
                         lw_error *error) {
    size_t length = lw_trace_path_length(address);
    *run_name = address[length] != '\0' ? address + length + 1 : NULL;
    char *path = strndup(address, length);
    lw_status status =
        path != NULL ? lw_trace_open(path, LW_TRACE_APPEND, trace, error) : LW_NO_MEMORY(error);
    free(path);
    return status;
}

lw_status cli_open_recording(const cli_arguments *arguments, const lw_network *network,
                             cli_recording *recording, lw_error *error) {
    lw_recorder *recorder = &recording->recorder;
    recording->address = cli_value(arguments, &cli_trace_output_option, 0);
    LW_TRY(cli_all_values(arguments, &cli_only_option, &recording->patterns, error));
    recorder->only = (lw_names){recording->patterns.items, recording->patterns.count};
    recorder->statistics_only = cli_count(arguments, &cli_stats_only_option) > 0;
    LW_TRY(cli_protect_model(network, recording->address, error));
    return cli_open_trace(recording->address, &recorder->trace, &recorder->run_name, error);
}

void cli_close_recording(cli_recording *recording) {
    lw_trace_close(recording->recorder.trace);
    lw_list_free(&recording->patterns);
}

lw_status cli_report_recording(const cli_recording *recording, lw_error *error) {
    const lw_run_summary *run = recording->recorder.summary;
    const char *address = recording->address;
    lw_recording *loaded = NULL;
    LW_TRY(lw_trace_load(recording->recorder.trace, run->name, &loaded, error));
    for (size_t i = 0; lw_recording_note(loaded, i) != NULL; i++) {
        cli_say(lw_recording_note(loaded, i));
    }
    lw_recording_free(loaded);
    lw_text text = {0};
    lw_text_format(&text, "recorded %zu values in %zu sample%s as %.*s@%s", run->value_count,
                   run->sample_count, run->sample_count == 1 ? "" : "s",
                   (int)lw_trace_path_length(address), address, run->name);
    cli_say(lw_text_string(&text));
    lw_text_free(&text);
    return LW_OK;
}
