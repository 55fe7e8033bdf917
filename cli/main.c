/* The `layerwalk` command: finds the command, runs it, and turns the result into an exit status. */
#include "cli.h"

#include <layerwalk/nearest.h>

#include <errno.h>
#include <string.h>

/* As diff(1). */
enum {
    EXIT_DONE = 0,
    EXIT_DIFFER = 1,
    EXIT_TROUBLE = 2,
};

const char cli_purpose[] =
    "Draw a neural network, pin its layers in tests, and find the layer that a backend gets wrong.";

const lw_command *cli_command_at(size_t index) {
    static const lw_command *const own[] = {&cli_manual_command, &cli_completions_command};
    size_t count = 0;
    while (lw_command_at(count) != NULL) {
        count++;
    }
    if (index < count) {
        return lw_command_at(index);
    }
    return index - count < LW_COUNT(own) ? own[index - count] : NULL;
}

static void print_overview(FILE *stream) {
    fprintf(stream, "%s\n\nUsage: layerwalk COMMAND [ARGUMENTS]\n\nCommands:\n", cli_purpose);
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        fprintf(stream, "  %-13s%s\n", cli_command_at(i)->name, cli_command_at(i)->summary);
    }
    fputs("\n`layerwalk COMMAND --help` gives its options and examples.\n"
          "Exit status: 0 done or agree, 1 differ or check failed, 2 trouble.\n",
          stream);
}

static lw_status run_command(const lw_command *command, int count, char **words, bool *differ,
                             lw_error *error) {
    cli_bar bar = {0};
    lw_request request = {.console = cli_open_console(&bar)};
    lw_list options = {0};
    bool help = false;
    lw_status status = cli_parse(command, count, words, &options, &request, &help, error);
    if (status == LW_OK && help) {
        cli_print_command_help(command, stdout);
    } else if (status == LW_OK) {
        status = lw_command_run(command, &request, differ, error);
    }
    lw_list_free(&options);
    return status;
}

static lw_status dispatch(int count, char **words, bool *differ, lw_error *error) {
    const char *name = words[0];
    if (strcmp(name, "help") == 0 && count == 2) {
        return dispatch(2, (char *[]){words[1], "--help", NULL}, differ, error);
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout);
        return LW_OK;
    }
    if (strcmp(name, "--version") == 0) {
        printf("layerwalk %s\n", lw_version());
        return LW_OK;
    }
    lw_nearest_name nearest = {.given = name};
    lw_offer_name(&nearest, "--help");
    lw_offer_name(&nearest, "--version");
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        lw_offer_name(&nearest, cli_command_at(i)->name);
        if (strcmp(cli_command_at(i)->name, name) == 0) {
            return run_command(cli_command_at(i), count, words, differ, error);
        }
    }
    lw_error_set(error, LW_ERROR_INVALID, "there is no command \"%s\"; see `layerwalk --help`",
                 name);
    return lw_suggest_nearest(&nearest, error);
}

int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return EXIT_TROUBLE;
    }
    lw_error error = {0};
    bool differ = false;
    lw_status status = dispatch(count - 1, words + 1, &differ, &error);
    if (status == LW_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        status = LW_FAIL(&error, LW_ERROR_IO, "cannot write the output: %s", strerror(errno));
    }
    if (status != LW_OK) {
        cli_say(error.message);
        return EXIT_TROUBLE;
    }
    return differ ? EXIT_DIFFER : EXIT_DONE;
}
