/* layerwalk completions: a script for a shell, from the table of commands. */
#include "cli.h"

#include <string.h>

/* What follows an option's name, and operands, are completed as files. */
static void print_bash(void) {
    fputs("_layerwalk() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
          "    if ((COMP_CWORD == 1)); then\n        choices='",
          stdout);
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        printf("%s ", cli_command_at(i)->name);
    }
    fputs("--help --version'\n    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n",
          stdout);
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        printf("        %s) choices='", cli_command_at(i)->name);
        for (const lw_command_option *const *option = cli_command_at(i)->options; *option != NULL;
             option++) {
            printf("--%s ", (*option)->name);
        }
        fputs("--help' ;;\n", stdout);
    }
    fputs("        esac\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- "
          "\"$word\")\n}\n"
          "complete -o default -F _layerwalk layerwalk\n",
          stdout);
}

/* Inside single quotes, which both shells let one leave for a quote. */
static void print_quoted(const char *text, const char *escaped) {
    for (; *text != '\0'; text++) {
        if (*text == '\'') {
            fputs("'\\''", stdout);
        } else {
            printf("%s%c", strchr(escaped, *text) != NULL ? "\\" : "", *text);
        }
    }
}

static void print_zsh(void) {
    fputs("#compdef layerwalk\nif ((CURRENT == 2)); then\n    local -a names=(\n", stdout);
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        printf("        '%s:", cli_command_at(i)->name);
        print_quoted(cli_command_at(i)->summary, "");
        fputs("'\n", stdout);
    }
    fputs("    )\n    _describe command names\n    return\nfi\nshift words\n((CURRENT--))\ncase "
          "$words[1] in\n",
          stdout);
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        printf("%s) _arguments", cli_command_at(i)->name);
        for (const lw_command_option *const *option = cli_command_at(i)->options; *option != NULL;
             option++) {
            printf(" \\\n    '%s--%s[", (*option)->repeats ? "*" : "", (*option)->name);
            print_quoted((*option)->help, "[]:\\");
            fputs((*option)->value != NULL ? "]:value:_files'" : "]'", stdout);
        }
        fputs(" --help '*:file:_files' ;;\n", stdout);
    }
    fputs("esac\n", stdout);
}

static void print_fish(void) {
    for (size_t i = 0; cli_command_at(i) != NULL; i++) {
        const lw_command *command = cli_command_at(i);
        printf("complete -c layerwalk -f -n __fish_use_subcommand -a %s -d '", command->name);
        print_quoted(command->summary, "\\");
        fputs("'\n", stdout);
        for (const lw_command_option *const *option = command->options; *option != NULL; option++) {
            printf("complete -c layerwalk -n '__fish_seen_subcommand_from %s' -l %s%s -d '",
                   command->name, (*option)->name, (*option)->value != NULL ? " -r" : "");
            print_quoted((*option)->help, "\\");
            fputs("'\n", stdout);
        }
    }
}

static lw_status print_completions(const lw_request *request, bool *differ, lw_error *error) {
    static const struct {
        const char *name;
        void (*print)(void);
    } shells[] = {{"bash", print_bash}, {"fish", print_fish}, {"zsh", print_zsh}};
    (void)differ;
    for (size_t i = 0; i < LW_COUNT(shells); i++) {
        if (strcmp(request->operands[0], shells[i].name) == 0) {
            shells[i].print();
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID,
                   "there are no completions for \"%s\"; the shells are bash, fish and zsh",
                   request->operands[0]);
}

const lw_command cli_completions_command = {
    .name = "completions",
    .operands = "SHELL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Print the completions for bash, fish or zsh.",
    .examples = "  layerwalk completions bash > layerwalk.bash\n",
    .options = (const lw_command_option *const[]){NULL},
    .run = print_completions,
};
