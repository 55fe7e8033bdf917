/* Telling what sort of fault a replay has found. */
#ifndef LW_REPLAY_CAUSE_H
#define LW_REPLAY_CAUSE_H

#include "replay/replay.h"

/* Sets the replay's `cause` and `weight` from its measure. `expected` is what the replay gave. */
void lw_find_cause(const lw_region *region, const lw_array *expected, lw_replay *replay);

/* Whether the region is a cast to integers that is right for every number that they can hold. For
 * the others, formats define no result. */
LW_MUST_USE lw_status lw_is_undefined_cast(const lw_region *region, const lw_recorded_value *value,
                                           const lw_replay *replay, bool *is_undefined,
                                           lw_error *error);

#endif
