/* `layerwalk backends`: the backends on this machine, and how to get those that are missing. */
#include "jobs/commands/commands.h"

#include <layerwalk/backend.h>

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the lines of a message, with `indent` before each but the first. */
static void append_lines(lw_text *text, const char *lines, const char *indent) {
    char *copy = strdup(lines);
    text->failed |= copy == NULL;
    for (char *rest = copy; rest != NULL;) {
        lw_text_printable(text, strsep(&rest, "\n"));
        if (rest != NULL) {
            lw_text_format(text, "\n%s", indent);
        }
    }
    free(copy);
}

static void append_column(lw_text *text, const char *word, size_t width) {
    size_t end = text->length + width;
    lw_text_printable(text, word);
    lw_text_format(text, "%*s", text->length < end ? (int)(end - text->length) : 1, "");
}

static lw_status print_table(const lw_backend_status *backends, size_t count, FILE *stream,
                             lw_error *error) {
    lw_text text = {0};
    for (size_t i = 0; i < count; i++) {
        append_column(&text, backends[i].name, 14);
        append_column(&text, backends[i].available ? backends[i].version : "missing", 10);
        append_lines(&text, backends[i].detail, "                        ");
        lw_text_append(&text, "\n");
    }
    fputs(lw_text_string(&text), stream);
    lw_status status = lw_text_status(&text, error);
    lw_text_free(&text);
    return status;
}

static json_t *json_lines(const char *lines) {
    lw_text text = {0};
    append_lines(&text, lines, "");
    json_t *string = text.failed ? NULL : json_string(lw_text_string(&text));
    lw_text_free(&text);
    return string;
}

static lw_status print_json(const lw_backend_status *backends, size_t count, FILE *stream,
                            lw_error *error) {
    json_t *list = json_array();
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        const lw_backend_status *backend = &backends[i];
        json_t *version = backend->available ? json_lines(backend->version) : json_null();
        json_t *item = json_pack("{so sb so so}", "name", json_lines(backend->name), "available",
                                 backend->available, "version", version, "detail",
                                 json_lines(backend->detail));
        whole &= json_array_append_new(list, item) == 0;
    }
    if (whole) {
        json_dumpf(list, stream, JSON_INDENT(2));
        fputs("\n", stream);
    }
    json_decref(list);
    return whole ? LW_OK : LW_NO_MEMORY(error);
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    lw_backend_status *backends = NULL;
    size_t count = 0;
    LW_TRY(lw_backends_probe_for(request->caller, &backends, &count, error));
    const lw_console *console = &request->console;
    lw_status status =
        console->json != NULL ? print_json(backends, count, console->json, error) : LW_OK;
    if (status == LW_OK && console->text != NULL) {
        status = print_table(backends, count, console->text, error);
    }
    free(backends);
    return status;
}

const lw_command lw_backends_command = {
    .name = "backends",
    .operands = "",
    .summary = "List the backends, their versions, and how to install missing ones.",
    .examples = "  layerwalk backends\n",
    .options = (const lw_command_option *const[]){&lw_json_option, NULL},
    .run = run,
};
