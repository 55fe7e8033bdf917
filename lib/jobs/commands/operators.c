/* layerwalk operators */
#include "jobs/commands/commands.h"

#include <layerwalk/formats.h>

#include <stdlib.h>
#include <string.h>

static int compare_types(const void *a, const void *b) {
    return strcmp(((const lw_operator *)a)->type, ((const lw_operator *)b)->type);
}

static const char *kind_of(const lw_operator *row) {
    return row->kind < LW_KIND_COUNT ? lw_kind_name(row->kind) : "-";
}

static lw_status print_format(size_t format, lw_list *rows, FILE *stream, lw_error *error) {
    const lw_operator *row = NULL;
    for (rows->count = 0; (row = lw_format_operator(format, rows->count)) != NULL;) {
        LW_TRY(lw_list_push(rows, row, sizeof *row, error));
    }
    if (rows->count > 1) {
        qsort(rows->items, rows->count, sizeof *row, compare_types);
    }
    for (size_t i = 0; i < rows->count; i++) {
        row = (const lw_operator *)rows->items + i;
        fprintf(stream, "%-10s %-46s %s\n", lw_format_name(format), row->type, kind_of(row));
    }
    return LW_OK;
}

static lw_status run(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    const char *wanted = request->operand_count > 0 ? request->operands[0] : NULL;
    lw_list rows = {0};
    lw_text names = {0};
    lw_status status = LW_OK;
    for (size_t format = 0; status == LW_OK && lw_format_name(format) != NULL; format++) {
        lw_text_format(&names, "%s%s", format > 0 ? ", " : "", lw_format_name(format));
        if (wanted == NULL || strcmp(wanted, lw_format_name(format)) == 0) {
            status = print_format(format, &rows, request->console.text, error);
        }
    }
    if (status == LW_OK && rows.count == 0) {
        status = LW_FAIL(error, LW_ERROR_INVALID, "there is no format \"%s\"; the formats are: %s",
                         wanted, lw_text_string(&names));
    }
    lw_list_free(&rows);
    lw_text_free(&names);
    return status;
}

const lw_command lw_operators_command = {
    .name = "operators",
    .operands = "[FORMAT]",
    .most_operands = 1,
    .summary = "List the operators that each format's reader understands, with their kinds.",
    .examples = "  layerwalk operators tflite\n",
    .options = (const lw_command_option *const[]){NULL},
    .run = run,
};
