/* The visitor that records a run in a trace. */
#ifndef LAYERWALK_RECORD_H
#define LAYERWALK_RECORD_H

#include <layerwalk/builder.h>
#include <layerwalk/trace.h>

LW_BEGIN_DECLS

/* The visitor's `self`. Set `trace`, and leave what is not wanted at zero. */
typedef struct lw_recorder {
    lw_trace *trace;
    const char *run_name;
    /* Globs. If there are any, a layer's result is recorded only if one matches its name or the
     * layer's. The model's inputs and outputs are always recorded in full. */
    lw_names only;
    bool statistics_only; /* Leaves out the elements of what lies between them. */

    /* Set once the run is committed, which it is unless the run fails or is stopped. */
    const lw_run_summary *summary;

    /* The visitor's own. */
    const lw_network *network;
    const lw_run_info *info;
} lw_recorder;

LW_API const lw_visitor *lw_record_visitor(void);

LW_END_DECLS

#endif
