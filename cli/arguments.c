/* Parsing a command's words by its table of options. */
#include "cli.h"

#include <layerwalk/nearest.h>

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

enum {
    MOST_OPTIONS = 48,
    OPERAND = 1, /* getopt's code for a word that is no option. */
    FIRST_LONG_CODE = 256,
};

const cli_option cli_json_option = {.name = "json", .help = "Print JSON."};
const cli_option cli_junit_option = {
    .name = "junit",
    .value = "FILE",
    .help = "Also write a JUnit report.",
};

size_t cli_count(const cli_arguments *arguments, const cli_option *option) {
    size_t count = 0;
    while (cli_value(arguments, option, count) != NULL) {
        count++;
    }
    return count;
}

const char *cli_value(const cli_arguments *arguments, const cli_option *option, size_t index) {
    const cli_setting *settings = arguments->settings.items;
    for (size_t i = 0; i < arguments->settings.count; i++) {
        if (settings[i].option == option && index-- == 0) {
            return settings[i].value;
        }
    }
    return NULL;
}

lw_status cli_all_values(const cli_arguments *arguments, const cli_option *option, lw_list *values,
                         lw_error *error) {
    const cli_setting *settings = arguments->settings.items;
    for (size_t i = 0; i < arguments->settings.count; i++) {
        if (settings[i].option == option) {
            LW_TRY(lw_list_push(values, &settings[i].value, sizeof settings[i].value, error));
        }
    }
    return LW_OK;
}

lw_status cli_integer(const cli_arguments *arguments, const cli_option *option, int64_t lowest,
                      int64_t *value, lw_error *error) {
    const char *given = cli_value(arguments, option, 0);
    if (given != NULL && (!lw_parse_int(given, value) || *value < lowest)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--%s is \"%s\"; it must be a whole number from %" PRId64, option->name,
                       given, lowest);
    }
    return LW_OK;
}

typedef struct getopt_tables {
    struct option rows[MOST_OPTIONS + 2];
    char letters[2 * MOST_OPTIONS + 4];
} getopt_tables;

static int code_of(const cli_command *command, size_t index) {
    char letter = command->options[index]->letter;
    return letter != 0 ? letter : FIRST_LONG_CODE + (int)index;
}

static void fill_tables(const cli_command *command, getopt_tables *tables) {
    *tables = (getopt_tables){.rows = {{"help", no_argument, NULL, 'h'}}, .letters = "-:h"};
    size_t length = strlen(tables->letters);
    for (size_t i = 0; i < MOST_OPTIONS && command->options[i] != NULL; i++) {
        const cli_option *option = command->options[i];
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

static lw_status no_such_option(const cli_command *command, const char *word, lw_error *error) {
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

static lw_status add_setting(const cli_command *command, int code, const char *word,
                             cli_arguments *arguments, lw_error *error) {
    if (code == ':') {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s needs a value", word);
    }
    for (size_t i = 0; command->options[i] != NULL; i++) {
        const cli_option *option = command->options[i];
        if (code_of(command, i) != code) {
            continue;
        }
        if (!option->repeats && cli_count(arguments, option) > 0) {
            return LW_FAIL(error, LW_ERROR_INVALID, "--%s is given twice", option->name);
        }
        if (optarg != NULL && optarg[0] == '\0') {
            return LW_FAIL(error, LW_ERROR_INVALID, "--%s needs a value, and it is empty",
                           option->name);
        }
        cli_setting setting = {option, optarg != NULL ? optarg : ""};
        return lw_list_push(&arguments->settings, &setting, sizeof setting, error);
    }
    return no_such_option(command, word, error);
}

static lw_status check_complete(const cli_command *command, const cli_arguments *arguments,
                                lw_error *error) {
    if (arguments->operand_count < command->fewest_operands ||
        arguments->operand_count > command->most_operands) {
        return LW_FAIL(
            error, LW_ERROR_INVALID, "%s takes %s; see `layerwalk %s --help`", command->name,
            command->most_operands > 0 ? command->operands : "no operands", command->name);
    }
    for (size_t i = 0; command->options[i] != NULL; i++) {
        const cli_option *option = command->options[i];
        if (option->required && cli_count(arguments, option) == 0) {
            return LW_FAIL(error, LW_ERROR_INVALID, "%s needs -%c %s", command->name,
                           option->letter, option->value);
        }
    }
    return LW_OK;
}

lw_status cli_parse(const cli_command *command, int count, char **words, cli_arguments *arguments,
                    bool *help, lw_error *error) {
    getopt_tables tables;
    fill_tables(command, &tables);
    /* The first "-" in the letters keeps the words in order, so that an error can quote its own. */
    arguments->operands = words + 1;
    for (int code = 0, word = optind;
         (code = getopt_long(count, words, tables.letters, tables.rows, NULL)) >= 0;
         word = optind) {
        if (code == 'h') {
            *help = true;
            return LW_OK;
        }
        if (code == OPERAND) {
            arguments->operands[arguments->operand_count++] = optarg;
        } else {
            LW_TRY(add_setting(command, code, words[word], arguments, error));
        }
    }
    while (optind < count) {
        arguments->operands[arguments->operand_count++] = words[optind++];
    }
    return check_complete(command, arguments, error);
}

void cli_print_command_help(const cli_command *command, FILE *stream) {
    fprintf(stream, "%s\n\nUsage: layerwalk %s%s%s", command->summary, command->name,
            command->operands[0] != '\0' ? " " : "", command->operands);
    for (size_t i = 0; command->options[i] != NULL; i++) {
        if (command->options[i]->required) {
            fprintf(stream, " -%c %s", command->options[i]->letter, command->options[i]->value);
        }
    }
    fputs(command->options[0] != NULL ? " [OPTIONS]\n\nOptions:\n" : "\n", stream);
    for (size_t i = 0; command->options[i] != NULL; i++) {
        const cli_option *option = command->options[i];
        int width = option->letter != 0 ? fprintf(stream, "  -%c, ", option->letter)
                                        : fprintf(stream, "      ");
        width +=
            fprintf(stream, "--%s %s", option->name, option->value != NULL ? option->value : "");
        fprintf(stream, "%*s%s\n", width < 30 ? 30 - width : 1, "", option->help);
    }
    fprintf(stream, "\nExamples:\n%s", command->examples);
}
