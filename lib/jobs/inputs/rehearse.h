/* Running a model on the reference interpreter, only to see whether it can be run. */
#ifndef LW_JOBS_INPUTS_REHEARSE_H
#define LW_JOBS_INPUTS_REHEARSE_H

#include <layerwalk/network.h>

/* `arrays` has one for each input. LW_ERROR_INVALID means that the model, by its own definition,
 * cannot run them; `failed` is then the layer that cannot, or NULL if there is none to name. */
LW_MUST_USE lw_status lw_rehearse(const lw_network *network, const lw_array *arrays,
                                  const lw_layer **failed, lw_error *error);

#endif
