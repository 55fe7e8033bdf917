/* layerwalk manual: the man page, from the table of commands. */
#include "cli.h"

/* No line may start with a request's dot or quote. */
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text != '\0'; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                                             : NULL;
        if (escape != NULL) {
            fputs(escape, stdout);
        } else {
            putchar(*text);
        }
        fputs(*text == '\n' && text[1] != '\0' ? "\\&" : "", stdout);
    }
}

static void print_option(const lw_command_option *option) {
    fputs(".TP\n", stdout);
    if (option->letter != 0) {
        printf("\\fB\\-%c\\fR, ", option->letter);
    }
    fputs("\\fB\\-\\-", stdout);
    print_text(option->name);
    fputs("\\fR \\fI", stdout);
    print_text(option->value != NULL ? option->value : "");
    fputs("\\fR\n", stdout);
    print_text(option->help);
    fputs(option->required ? " Required.\n" : "\n", stdout);
}

static void print_command(const lw_command *command) {
    printf(".SS \"layerwalk %s %s\"\n", command->name, command->operands);
    print_text(command->summary);
    putchar('\n');
    for (size_t i = 0; command->options[i] != NULL; i++) {
        print_option(command->options[i]);
    }
    fputs(".PP\n.EX\n", stdout);
    print_text(command->examples);
    fputs(".EE\n", stdout);
}

static const char ending[] =
    ".SH EXIT STATUS\n"
    "0 if done or the runs agree, 1 if they differ or a check fails, and 2 for trouble.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B LAYERWALK_RUNNER_PATH\nFolders in which to look for runners first.\n"
    ".TP\n.BR LAYERWALK_ONNXRUNTIME_LIB \", \" LAYERWALK_OPENVINO_LIB\nThe library of that "
    "runtime.\n"
    ".TP\n.B NO_COLOR\nIf it is not empty, nothing is coloured.\n"
    ".TP\n.B LAYERWALK_PYTHON\nThe interpreter whose runtimes are used, in place of python3.\n"
    ".TP\n.B TMPDIR\nWhere temporary traces and models go.\n";

static lw_status print_manual(const lw_request *request, bool *differ, lw_error *error) {
    (void)request;
    (void)differ;
    (void)error;
    printf(".TH LAYERWALK 1 \"\" \"Layerwalk %s\"\n"
           ".SH NAME\nlayerwalk \\- draw, check, trace and diff neural networks\n"
           ".SH SYNOPSIS\n.B layerwalk\n.I COMMAND\n.RI [ ARGUMENTS ]\n"
           ".SH DESCRIPTION\n%s\n.SH COMMANDS\n",
           lw_version(), cli_purpose);
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        print_command(cli_command_at(i));
    }
    fputs(ending, stdout);
    return LW_OK;
}

const lw_command cli_manual_command = {
    .name = "manual",
    .operands = "",
    .summary = "Print the man page.",
    .examples = "  layerwalk manual | man -l -\n",
    .options = (const lw_command_option *const[]){NULL},
    .run = print_manual,
};
