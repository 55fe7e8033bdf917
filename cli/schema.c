/* layerwalk schema: the XML Schema of specifications. */
#include "commands.h"

#include <layerwalk/specification.h>

static lw_status print_schema(const cli_arguments *arguments, bool *differ, lw_error *error) {
    (void)arguments;
    (void)differ;
    return lw_specification_write_schema(stdout, error);
}

const cli_command cli_schema_command = {
    .name = "schema",
    .operands = "",
    .summary = "Print the XML Schema of specifications, for an editor.",
    .examples = "  layerwalk schema > specification.xsd\n",
    .options = (const cli_option *const[]){NULL},
    .run = print_schema,
};
