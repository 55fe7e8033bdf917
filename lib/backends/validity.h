/* Telling a model that is invalid from one that was given the wrong sizes. */
#ifndef LW_BACKENDS_VALIDITY_H
#define LW_BACKENDS_VALIDITY_H

#include <layerwalk/backend.h>

/* Fails with the model's file and the layer's problem, which it must have. */
LW_MUST_USE lw_status lw_refuse_invalid(const lw_network *network, const lw_layer *layer,
                                        lw_error *error);

/* Fails if a layer that the outputs always need has a problem, and still has with these shapes, one
 * for each input. */
LW_MUST_USE lw_status lw_check_valid_at(const lw_network *network, const lw_shape *shapes,
                                        lw_error *error);
/* The same with the shapes of the feed's first sample. */
LW_MUST_USE lw_status lw_check_valid(const lw_network *network, const lw_feed *feed,
                                     lw_error *error);

/* Whether any layer has a problem, even one that may never run. */
bool lw_has_problems(const lw_network *network);

#endif
