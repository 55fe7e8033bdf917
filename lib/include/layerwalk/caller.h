/* What a long call knows of the program that it works for. */
#ifndef LAYERWALK_CALLER_H
#define LAYERWALK_CALLER_H

#include <layerwalk/error.h>

#include <stdbool.h>
#include <stddef.h>

LW_BEGIN_DECLS

/* {0} cannot be stopped, and uses the interpreter in $LAYERWALK_PYTHON or else `python3`. */
typedef struct lw_caller {
    /* Once another thread or a signal handler makes it true, the call fails with LW_ERROR_STOPPED:
     * after the layer at hand, and at once where it waits for a runtime. */
    const volatile bool *stop;
    const char *python; /* The interpreter whose runtimes are to be used. */
} lw_caller;

static inline lw_status lw_heed_stop(lw_caller caller, lw_error *error) {
    return caller.stop != NULL && *caller.stop ? LW_FAIL(error, LW_ERROR_STOPPED, "interrupted")
                                               : LW_OK;
}

LW_END_DECLS

#endif
