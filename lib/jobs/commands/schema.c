/* layerwalk schema: the XML Schema of specifications. */
#include "jobs/commands/commands.h"

#include <layerwalk/specification.h>

static lw_status print_schema(const lw_request *request, bool *differ, lw_error *error) {
    (void)differ;
    return lw_specification_write_schema(request->console.text, error);
}

const lw_command lw_schema_command = {
    .name = "schema",
    .operands = "",
    .summary = "Print the XML Schema of specifications, for an editor.",
    .examples = "  layerwalk schema > specification.xsd\n",
    .options = (const lw_command_option *const[]){NULL},
    .run = print_schema,
};
