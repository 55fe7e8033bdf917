/* Further hearings for a value that failed its replay from the nearest recorded values. */
#ifndef LW_REPLAY_APPEALS_H
#define LW_REPLAY_APPEALS_H

#include "replay/replay.h"

/* A runtime may compute a formula of one tensor at once, such as a GELU, and its steps again only
 * to show them. Where terms cancel, the result then does not follow from the recorded steps. So a
 * value that is within rounding as a whole is replayed from that tensor, and `replay` is replaced
 * if that clears it. The region is left as it was. */
LW_MUST_USE lw_status lw_appeal_as_fused(lw_replayer *replayer, const lw_recorded_value *value,
                                         lw_replay *replay, lw_error *error);

/* Whether the region is a cast to integers that is right for every number that they can hold. For
 * the others, formats define no result. */
LW_MUST_USE lw_status lw_is_undefined_cast(const lw_region *region, const lw_recorded_value *value,
                                           const lw_replay *replay, bool *is_undefined,
                                           lw_error *error);

#endif
