/* Parsing a command's words by its table of options. */
#include "cli.h"

#include <layerwalk/nearest.h>

#include <getopt.h>
#include <string.h>

enum {
    MOST_OPTIONS = 48,
    OPERAND = 1, /* getopt's code for a word that is no option. */
    FIRST_LONG_CODE = 256,
};

typedef struct getopt_tables {
    struct option rows[MOST_OPTIONS + 2];
    char letters[2 * MOST_OPTIONS + 4];
} getopt_tables;

static int code_of(const lw_command *command, size_t index) {
    char letter = command->options[index]->letter;
    return letter != 0 ? letter : FIRST_LONG_CODE + (int)index;
}

static void fill_tables(const lw_command *command, getopt_tables *tables) {
    *tables = (getopt_tables){.rows = {{"help", no_argument, NULL, 'h'}}, .letters = "-:h"};
    size_t length = strlen(tables->letters);
    for (size_t i = 0; i < MOST_OPTIONS && command->options[i] != NULL; i++) {
        const lw_command_option *option = command->options[i];
        int takes = option->value != NULL ? required_argument : no_argument;
        tables->rows[i + 1] = (struct option){option->name, takes, NULL, code_of(command, i)};
        if (option->letter != 0) {
            tables->letters[length++] = option->letter;
        }
        if (option->letter != 0 && option->value != NULL) {
            tables->letters[length++] = ':';
        }
    }
}

static lw_status no_such_option(const lw_command *command, const char *word, lw_error *error) {
    char given[64];
    const char *start = word + strspn(word, "-");
    snprintf(given, sizeof given, "%.*s", (int)strcspn(start, "="), start);
    lw_nearest_name nearest = {.given = given};
    for (size_t i = 0; command->options[i] != NULL; i++) {
        lw_offer_name(&nearest, command->options[i]->name);
    }
    if (nearest.name != NULL && strcmp(nearest.name, given) == 0 && start == word + 2) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--%s takes no value", given);
    }
    lw_error_set(error, LW_ERROR_INVALID, "%s has no option %s; see `layerwalk %s --help`",
                 command->name, word, command->name);
    char spelt[sizeof given];
    if (nearest.name != NULL) {
        snprintf(spelt, sizeof spelt, "--%s", nearest.name);
        nearest.name = spelt;
    }
    return lw_suggest_nearest(&nearest, error);
}

static lw_status add_option(const lw_command *command, int code, const char *word, lw_list *options,
                            lw_error *error) {
    if (code == ':') {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s needs a value", word);
    }
    for (size_t i = 0; command->options[i] != NULL; i++) {
        if (code_of(command, i) == code) {
            lw_attribute given = {command->options[i]->name, optarg};
            return lw_list_push(options, &given, sizeof given, error);
        }
    }
    return no_such_option(command, word, error);
}

lw_status cli_parse(const lw_command *command, int count, char **words, lw_list *options,
                    lw_request *request, bool *help, lw_error *error) {
    getopt_tables tables;
    fill_tables(command, &tables);
    /* The first "-" in the letters keeps the words in order, so that an error can quote its own. */
    char **operands = words + 1;
    for (int code = 0, word = optind;
         (code = getopt_long(count, words, tables.letters, tables.rows, NULL)) >= 0;
         word = optind) {
        if (code == 'h') {
            *help = true;
            return LW_OK;
        }
        if (code == OPERAND) {
            operands[request->operand_count++] = optarg;
        } else {
            LW_TRY(add_option(command, code, words[word], options, error));
        }
    }
    while (optind < count) {
        operands[request->operand_count++] = words[optind++];
    }
    request->operands = (const char *const *)operands;
    request->options = (lw_attributes){options->items, options->count};
    return LW_OK;
}

void cli_print_command_help(const lw_command *command, FILE *stream) {
    fprintf(stream, "%s\n\nUsage: layerwalk %s%s%s", command->summary, command->name,
            command->operands[0] != '\0' ? " " : "", command->operands);
    for (size_t i = 0; command->options[i] != NULL; i++) {
        if (command->options[i]->required) {
            fprintf(stream, " -%c %s", command->options[i]->letter, command->options[i]->value);
        }
    }
    fputs(command->options[0] != NULL ? " [OPTIONS]\n\nOptions:\n" : "\n", stream);
    for (size_t i = 0; command->options[i] != NULL; i++) {
        const lw_command_option *option = command->options[i];
        int width = option->letter != 0 ? fprintf(stream, "  -%c, ", option->letter)
                                        : fprintf(stream, "      ");
        width +=
            fprintf(stream, "--%s %s", option->name, option->value != NULL ? option->value : "");
        fprintf(stream, "%*s%s\n", width < 30 ? 30 - width : 1, "", option->help);
    }
    fprintf(stream, "\nExamples:\n%s", command->examples);
}
