/* The program around the library's commands: words in, and help, remarks and progress out. */
#ifndef LW_CLI_CLI_H
#define LW_CLI_CLI_H

#include <layerwalk/command.h>
#include <layerwalk/list.h>

/* main.c */

extern const char cli_purpose[];
/* The library's commands, and then those that describe the program; NULL past the last. */
const lw_command *cli_command_at(size_t index);

extern const lw_command cli_manual_command;
extern const lw_command cli_completions_command;

/* arguments.c */

/* Reads a command's own words, of which the first is its name, and stops if they ask for `help`.
 * The request borrows the words, and the lw_attribute that are added to `options`. */
lw_status cli_parse(const lw_command *command, int count, char **words, lw_list *options,
                    lw_request *request, bool *help, lw_error *error);
void cli_print_command_help(const lw_command *command, FILE *stream);

/* terminal.c */

typedef struct cli_bar {
    double last_drawn; /* In seconds. */
    bool is_drawn;
} cli_bar;

/* Standard output and standard error, with colours and a bar where they are terminals. */
lw_console cli_open_console(cli_bar *bar);
/* Writes "layerwalk: message" to standard error, with names made printable. */
void cli_say(const char *message);

#endif
