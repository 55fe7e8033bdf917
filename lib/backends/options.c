/* The options that a user gave a backend. */
#include "backends/options.h"

#include <layerwalk/nearest.h>

#include <string.h>

static lw_status no_such_option(const char *name, const lw_attribute *options, size_t count,
                                lw_error *error) {
    lw_text names = {0};
    lw_nearest_name nearest = {.given = name};
    for (size_t i = 0; i < count; i++) {
        lw_offer_name(&nearest, options[i].name);
        if (i > 0) {
            lw_text_append(&names, i + 1 < count ? ", " : " and ");
        }
        lw_text_append(&names, options[i].name);
    }
    lw_error_set(error, LW_ERROR_INVALID, "there is no option \"%s\"; there are %s", name,
                 lw_text_string(&names));
    lw_text_free(&names);
    return lw_suggest_nearest(&nearest, error);
}

lw_status lw_options_merge(lw_attributes chosen, lw_attribute *options, size_t count,
                           lw_error *error) {
    for (size_t i = 0; i < chosen.count; i++) {
        const lw_attribute *given = &chosen.values[i];
        size_t known = 0;
        while (known < count && strcmp(options[known].name, given->name) != 0) {
            known++;
        }
        if (known == count) {
            return no_such_option(given->name, options, count, error);
        }
        options[known].value = given->value;
    }
    return LW_OK;
}

lw_status lw_parse_threads(const char *option, int *threads, lw_error *error) {
    const int most = 1024;
    int64_t count = 0;
    if (!lw_parse_int(option, &count) || count < 0 || count > most) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "threads is \"%s\"; it must be a whole number from 0 to %d", option, most);
    }
    *threads = (int)count;
    return LW_OK;
}
