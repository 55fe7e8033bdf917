/* The commands, each defined in the file of its name. */
#ifndef LW_CLI_COMMANDS_H
#define LW_CLI_COMMANDS_H

#include "cli.h"

/* Ends in NULL. */
extern const cli_command *const cli_commands[];

#endif
