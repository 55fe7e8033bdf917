/* Opening the trace that a command writes, and reporting a finished run. */
#include "traces.h"

#include <stdlib.h>
#include <string.h>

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

lw_status cli_report_run(lw_trace *trace, const char *address, const lw_run_summary *run,
                         lw_error *error) {
    lw_recording *recording = NULL;
    LW_TRY(lw_trace_load(trace, run->name, &recording, error));
    for (size_t i = 0; lw_recording_note(recording, i) != NULL; i++) {
        cli_say(lw_recording_note(recording, i));
    }
    lw_recording_free(recording);
    lw_text text = {0};
    lw_text_format(&text, "recorded %zu values in %zu sample%s as %.*s@%s", run->value_count,
                   run->sample_count, run->sample_count == 1 ? "" : "s",
                   (int)lw_trace_path_length(address), address, run->name);
    cli_say(lw_text_string(&text));
    lw_text_free(&text);
    return LW_OK;
}
