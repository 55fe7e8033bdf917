/* Finding a runtime's shared library, for the runners that are written in C. */
#ifndef LW_BACKENDS_RUNNER_CHILD_LIBRARY_H
#define LW_BACKENDS_RUNNER_CHILD_LIBRARY_H

#include <layerwalk/error.h>

typedef struct lw_library {
    const char *title;          /* What is needed, for the message when it is absent. */
    const char *variable;       /* In the environment; names the file. */
    const char *const *sonames; /* For the library path, the plainest last; ends in NULL. */
    const char *package;        /* The maker's, for Python. */
    const char *pattern;        /* A glob for the file inside that package. */
    /* Takes what the runner needs from a library that dlopen() gave, or says why it will not do. */
    lw_status (*adopt)(void *handle, const char *path, void *api, lw_error *error);
} lw_library;

/* Tries `wanted`, which is the option lib or NULL, then the variable, then the library path and the
 * python3 on PATH. An interpreter that LAYERWALK_PYTHON names takes the place of that python3, and
 * is asked first. The library stays loaded for good. */
LW_MUST_USE lw_status lw_library_load(const lw_library *library, const char *wanted, void *api,
                                      lw_error *error);

#endif
