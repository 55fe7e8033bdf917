/* Reading a backend's options, for the reference and for the runners that are written in C. */
#ifndef LW_BACKENDS_OPTIONS_H
#define LW_BACKENDS_OPTIONS_H

#include <layerwalk/descriptor.h>

/* Replaces the defaults in `options` by the user's values. Any other option is an error. */
LW_MUST_USE lw_status lw_options_merge(lw_attributes chosen, lw_attribute *options, size_t count,
                                       lw_error *error);
LW_MUST_USE lw_status lw_parse_threads(const char *option, int *threads, lw_error *error);

#endif
