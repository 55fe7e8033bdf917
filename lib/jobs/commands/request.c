/* Checking a request against its command's table of options, running it, and reading from it. */
#include "jobs/commands/request.h"

#include <layerwalk/nearest.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const lw_command_option lw_json_option = {.name = "json", .help = "Print JSON."};
const lw_command_option lw_junit_option = {
    .name = "junit",
    .value = "FILE",
    .help = "Also write a JUnit report.",
};

static bool is_use_of(const lw_request *request, size_t place, const lw_command_option *option) {
    return strcmp(request->options.values[place].name, option->name) == 0;
}

size_t lw_request_count(const lw_request *request, const lw_command_option *option) {
    size_t count = 0;
    for (size_t i = 0; i < request->options.count; i++) {
        count += is_use_of(request, i, option);
    }
    return count;
}

const char *lw_request_value(const lw_request *request, const lw_command_option *option,
                             size_t index) {
    for (size_t i = 0; i < request->options.count; i++) {
        if (is_use_of(request, i, option) && index-- == 0) {
            return request->options.values[i].value;
        }
    }
    return NULL;
}

lw_status lw_request_values(const lw_request *request, const lw_command_option *option,
                            lw_list *values, lw_error *error) {
    for (size_t i = 0; i < request->options.count; i++) {
        const char *value = request->options.values[i].value;
        LW_TRY(is_use_of(request, i, option) ? lw_list_push(values, &value, sizeof value, error)
                                             : LW_OK);
    }
    return LW_OK;
}

lw_status lw_request_integer(const lw_request *request, const lw_command_option *option,
                             int64_t lowest, int64_t *value, lw_error *error) {
    const char *given = lw_request_value(request, option, 0);
    if (given != NULL && (!lw_parse_int(given, value) || *value < lowest)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "--%s is \"%s\"; it must be a whole number from %" PRId64, option->name,
                       given, lowest);
    }
    return LW_OK;
}

void lw_remark(const lw_request *request, const char *format, ...) {
    const lw_console *console = &request->console;
    char *remark = NULL;
    va_list values;
    va_start(values, format);
    if (console->remark != NULL && vasprintf(&remark, format, values) >= 0) {
        console->remark(console->self, remark);
        free(remark);
    }
    va_end(values);
}

static lw_status check_option(const lw_command *command, lw_attribute given, lw_error *error) {
    const lw_command_option *const *option = command->options;
    lw_nearest_name nearest = {.given = given.name};
    for (; *option != NULL && strcmp((*option)->name, given.name) != 0; option++) {
        lw_offer_name(&nearest, (*option)->name);
    }
    if (*option == NULL) {
        lw_error_set(error, LW_ERROR_INVALID, "%s has no option \"%s\"", command->name, given.name);
        return lw_suggest_nearest(&nearest, error);
    }
    if (((*option)->value == NULL) != (given.value == NULL)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "--%s %s", given.name,
                       given.value == NULL ? "needs a value" : "takes no value");
    }
    if (given.value != NULL && given.value[0] == '\0') {
        return LW_FAIL(error, LW_ERROR_INVALID, "--%s needs a value, and it is empty", given.name);
    }
    return LW_OK;
}

static lw_status check_request(const lw_command *command, const lw_request *request,
                               lw_error *error) {
    for (size_t i = 0; i < request->options.count; i++) {
        LW_TRY(check_option(command, request->options.values[i], error));
    }
    if (request->operand_count < command->fewest_operands ||
        request->operand_count > command->most_operands) {
        return LW_FAIL(
            error, LW_ERROR_INVALID, "%s takes %s; see `layerwalk %s --help`", command->name,
            command->most_operands > 0 ? command->operands : "no operands", command->name);
    }
    for (size_t i = 0; command->options[i] != NULL; i++) {
        const lw_command_option *option = command->options[i];
        size_t count = lw_request_count(request, option);
        if (!option->repeats && count > 1) {
            return LW_FAIL(error, LW_ERROR_INVALID, "--%s is given twice", option->name);
        }
        if (option->required && count == 0) {
            return LW_FAIL(error, LW_ERROR_INVALID, "%s needs -%c %s", command->name,
                           option->letter, option->value);
        }
    }
    return LW_OK;
}

lw_status lw_command_run(const lw_command *command, const lw_request *request, bool *differ,
                         lw_error *error) {
    *differ = false;
    LW_TRY(check_request(command, request, error));
    lw_request own = *request;
    if (lw_request_count(request, &lw_json_option) > 0) {
        own.console.json = own.console.text;
        own.console.text = NULL;
    }
    lw_status status = command->run(&own, differ, error);
    if (status == LW_ERROR_SIZES && !own.opens_sizes) {
        own.opens_sizes = true;
        status = command->run(&own, differ, error);
    }
    /* A run that was stopped may have passed for one that failed. */
    LW_TRY(lw_heed_stop(request->caller, error));
    return status;
}
