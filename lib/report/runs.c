/* A run's options, and the list of a trace's runs. */
#include "report/runs.h"

#include "report/json.h"
#include "report/plain.h"

#include <inttypes.h>
#include <string.h>

bool lw_text_next_option(lw_text *text, const char **options, bool with_paths) {
    while (**options != '\0') {
        const char *option = *options;
        size_t length = strcspn(option, ",");
        *options += length + (option[length] == ',');
        bool has_value = length > 0 && option[length - 1] != '=';
        if (has_value && (with_paths || memchr(option, '/', length) == NULL)) {
            lw_text_append_bytes(text, option, length);
            return true;
        }
    }
    return false;
}

static void append_line(lw_text *text, const char *label, const char *first, const char *second) {
    lw_text_format(text, "   %-9s", label);
    lw_text_printable(text, first);
    lw_text_append(text, second[0] != '\0' ? ", " : "");
    lw_text_printable(text, second);
    lw_text_append(text, "\n");
}

static void append_run(lw_text *text, const lw_run_summary *run) {
    lw_text_format(text, "%-2" PRId64 " ", run->id);
    lw_text_printable(text, run->name);
    lw_text_format(text, ": %zu values in %zu sample%s\n", run->value_count, run->sample_count,
                   lw_plural(run->sample_count));
    append_line(text, "model", run->model_path[0] != '\0' ? run->model_path : "built in memory",
                "");
    append_line(text, "backend", run->backend, run->version);
    append_line(text, "options", run->options[0] != '\0' ? run->options : "none", "");
    lw_text numerics = {0};
    lw_text_numerics(&numerics, run->numerics);
    if (numerics.length > 0) {
        append_line(text, "numerics", lw_text_string(&numerics), "");
    }
    lw_text_free(&numerics);
    append_line(text, "method", run->method,
                run->fidelity == LW_FIDELITY_CHANGED ? "which changed the outputs" : "");
    append_line(text, "recorded", run->created, run->cpu);
}

lw_status lw_report_runs(const lw_run_summary *runs, size_t count, FILE *stream, lw_error *error) {
    lw_text text = {0};
    for (size_t i = 0; i < count; i++) {
        append_run(&text, &runs[i]);
    }
    return lw_print_report(&text, stream, error);
}

lw_status lw_report_runs_json(const lw_run_summary *runs, size_t count, FILE *stream,
                              lw_error *error) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        list = lw_json_push(list, lw_json_run(&runs[i]));
    }
    return lw_json_print(list, stream, error);
}
