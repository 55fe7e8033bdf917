/* The command line: commands and options as rows of tables, from which parsing and help follow. */
#ifndef LW_CLI_CLI_H
#define LW_CLI_CLI_H

#include <layerwalk/list.h>
#include <layerwalk/network.h>
#include <layerwalk/trace.h>

#include <stdio.h>

typedef struct cli_option {
    const char *name;
    char letter;       /* 0 if it has none. */
    const char *value; /* What its value is called in the help; NULL for a flag. */
    const char *help;
    bool repeats;
    bool required;
} cli_option;

typedef struct cli_arguments {
    char **operands;
    size_t operand_count;
    lw_list settings; /* cli_setting, in the order given. */
    bool opens_sizes; /* The inputs have proved to need it. */
} cli_arguments;

typedef struct cli_setting {
    const cli_option *option;
    const char *value;
} cli_setting;

typedef struct cli_command {
    const char *name;
    const char *operands; /* For the help: "MODEL SPEC.xml". */
    size_t fewest_operands;
    size_t most_operands;
    const char *summary;
    const char *examples;             /* Whole lines. */
    const cli_option *const *options; /* Ends in NULL. */
    /* An error gives exit status 2. Otherwise it is 1 if the command sets `differ`, else 0. */
    lw_status (*run)(const cli_arguments *arguments, bool *differ, lw_error *error);
} cli_command;

/* Options that several commands share. */
extern const cli_option cli_json_option;
extern const cli_option cli_junit_option;
extern const cli_option cli_shape_option;
extern const cli_option cli_weights_option;

/* Reads a command's own words, of which the first is its name. Sets `help` instead of checking them
 * if they ask for it. The caller frees `arguments->settings`. */
lw_status cli_parse(const cli_command *command, int count, char **words, cli_arguments *arguments,
                    bool *help, lw_error *error);
void cli_print_command_help(const cli_command *command, FILE *stream);

size_t cli_count(const cli_arguments *arguments, const cli_option *option);
/* The value given at the option's `index`th use, or NULL. */
const char *cli_value(const cli_arguments *arguments, const cli_option *option, size_t index);
/* Appends each value (const char *) that the option was given. */
lw_status cli_all_values(const cli_arguments *arguments, const cli_option *option, lw_list *values,
                         lw_error *error);
/* Leaves `value` alone if the option was not given. */
lw_status cli_integer(const cli_arguments *arguments, const cli_option *option, int64_t lowest,
                      int64_t *value, lw_error *error);

/* Appends the lw_named_shape of each --shape; release them with cli_free_shapes(). */
lw_status cli_read_shapes(const cli_arguments *arguments, lw_list *shapes, lw_error *error);
void cli_free_shapes(lw_list *shapes);

/* Loads a command's first or second model, with its --weights. */
lw_status cli_load_unsized(const cli_arguments *arguments, const char *path, size_t index,
                           lw_network **network, lw_error *error);
/* Loads a model with the sizes that --shape gives. */
lw_status cli_load_model(const cli_arguments *arguments, const char *path, lw_network **network,
                         lw_error *error);
/* Fails if writing to `path` would replace one of the model's own files. */
lw_status cli_protect_model(const lw_network *network, const char *path, lw_error *error);
/* The same for the model that a run was made of, if it is still there. */
lw_status cli_protect_run(const lw_run_summary *run, const char *path, lw_error *error);
/* How many weights have no values: the model was saved without them, or they are out of reach. */
size_t cli_count_missing(const lw_network *network);

/* Writes "layerwalk: message" to standard error, with names made printable. */
void cli_say(const char *message);

#endif
