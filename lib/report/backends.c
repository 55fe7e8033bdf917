/* The list of backends. */
#include "report/commands.h"
#include "report/json.h"
#include "report/plain.h"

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

lw_status lw_report_backends(const lw_backend_status *backends, size_t count, FILE *stream,
                             lw_error *error) {
    lw_text text = {0};
    for (size_t i = 0; i < count; i++) {
        append_column(&text, backends[i].name, 14);
        append_column(&text, backends[i].available ? backends[i].version : "missing", 10);
        append_lines(&text, backends[i].detail, "                        ");
        lw_text_append(&text, "\n");
    }
    return lw_print_report(&text, stream, error);
}

static json_t *json_lines(const char *lines) {
    lw_text text = {0};
    append_lines(&text, lines, "");
    json_t *string = text.failed ? NULL : json_string(lw_text_string(&text));
    lw_text_free(&text);
    return string;
}

lw_status lw_report_backends_json(const lw_backend_status *backends, size_t count, FILE *stream,
                                  lw_error *error) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const lw_backend_status *backend = &backends[i];
        const lw_json_member members[] = {
            {"name", json_lines(backend->name)},
            {"available", json_boolean(backend->available)},
            {"version", backend->available ? json_lines(backend->version) : json_null()},
            {"detail", json_lines(backend->detail)},
        };
        list = lw_json_push(list, lw_json_object(members, LW_COUNT(members)));
    }
    return lw_json_print(list, stream, error);
}
