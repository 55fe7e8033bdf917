/* The visitor that prints each layer of a run as it happens, on any backend. It only looks: put it
 * in an lw_visitor_stack with others, and they see the run as they would without it. */
#ifndef LAYERWALK_VERBOSE_H
#define LAYERWALK_VERBOSE_H

#include <layerwalk/run.h>

#include <stdio.h>

LW_BEGIN_DECLS

/* The visitor's `self`. Start from {.stream}. Errors in writing stay on the stream. */
typedef struct lw_verbose {
    FILE *stream;

    /* The visitor's own. */
    const lw_network *network;
    const lw_run_info *info;
    lw_array *types; /* By tensor id: the type and shape that it last had. */
    bool *printed;   /* By layer id, in the current sample. */
    lw_text text;
} lw_verbose;

LW_API const lw_visitor *lw_verbose_visitor(void);

LW_END_DECLS

#endif
