/* Whole commands, from the names of files and options as text to a report. The `layerwalk` program
 * and the Python package are both no more than callers of these. */
#ifndef LAYERWALK_COMMAND_H
#define LAYERWALK_COMMAND_H

#include <layerwalk/caller.h>
#include <layerwalk/diff.h>

#include <stdio.h>

LW_BEGIN_DECLS

/* Where a command's words go. Only `text` is needed. */
typedef struct lw_console {
    FILE *text; /* The report; or its JSON, if the option `json` is given. */
    FILE *json; /* Also gets the JSON, of a command that has any. */
    /* Gets the verdict on one run or two in place of its JSON. Free it with lw_diff_free(). */
    lw_diff **verdict;
    bool has_colours;
    /* What is no part of the report, such as the inputs that were generated. Not yet printable. */
    void (*remark)(void *self, const char *remark);
    /* Told often what share of a task is done, and 1 when it has ended. */
    void (*progress)(void *self, const char *task, double done, const char *detail);
    void *self;
} lw_console;

typedef struct lw_request {
    const char *const *operands;
    size_t operand_count;
    /* In the order given, by their long names without the dashes. A flag's value is NULL. */
    lw_attributes options;
    lw_console console;
    lw_caller caller;
    bool opens_sizes; /* As in lw_load_options. It is tried by itself once the inputs need it. */
} lw_request;

typedef struct lw_command_option {
    const char *name;
    char letter;       /* 0 if it has none. */
    const char *value; /* What its value is called in the help; NULL for a flag. */
    const char *help;
    bool repeats;
    bool required;
} lw_command_option;

typedef struct lw_command {
    const char *name;
    const char *operands; /* For the help: "MODEL SPEC.xml". */
    size_t fewest_operands;
    size_t most_operands;
    const char *summary;
    const char *examples;                    /* Whole lines. */
    const lw_command_option *const *options; /* Ends in NULL. */
    /* For lw_command_run() to call, with a request that it has checked. */
    lw_status (*run)(const lw_request *request, bool *differ, lw_error *error);
} lw_command;

/* In the order of the help; NULL past the last. */
LW_API const lw_command *lw_command_at(size_t index);

/* Sets `differ` where the program's exit status is 1: for a difference, or a check that failed. */
LW_API LW_MUST_USE lw_status lw_command_run(const lw_command *command, const lw_request *request,
                                            bool *differ, lw_error *error);

LW_END_DECLS

#endif
