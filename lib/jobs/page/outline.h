/* The graph that a trace holds, as a network that can be drawn when the model is gone. */
#ifndef LW_JOBS_PAGE_OUTLINE_H
#define LW_JOBS_PAGE_OUTLINE_H

#include "trace/recording.h"

/* Every layer is opaque, with its title as its type. The caller frees the network. */
LW_MUST_USE lw_status lw_outline_run(const lw_recording *run, lw_network **network,
                                     lw_error *error);

#endif
