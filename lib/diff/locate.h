/* Finding the model that a run was recorded on. */
#ifndef LW_DIFF_LOCATE_H
#define LW_DIFF_LOCATE_H

#include "trace/recording.h"

#include <layerwalk/builder.h>

/* Loads the model at `path`, and gives NULL if its hash is not the run's. The caller frees it. */
LW_MUST_USE lw_status lw_load_model_of(const lw_recording *run, const char *path,
                                       lw_network **network, lw_error *error);

/* Tries `paths`, the path that was recorded, and the same file name beside the trace. If none has
 * the model, the error says what is at the recorded path. The caller frees the network. */
LW_MUST_USE lw_status lw_locate_model(const lw_recording *run, lw_names paths, lw_network **network,
                                      lw_error *error);

#endif
