/* Filling errors and adding context to them. */
#include <layerwalk/error.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void lw_error_set(lw_error *error, lw_status status, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    /* The arguments may include the old message, so it is replaced only afterwards. */
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, strlen(message) + 1);
    error->status = status;
}

void lw_error_prefix(lw_error *error, const char *format, ...) {
    if (error == NULL) {
        return;
    }
    /* Shorter than a message, so that a long name cannot push the cause out. */
    char context[sizeof error->message / 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    lw_error_set(error, error->status, "%s: %s", context, error->message);
}

const char *lw_version(void) {
    return LW_VERSION;
}
