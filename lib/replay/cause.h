/* Telling what sort of fault a replay has found. */
#ifndef LW_REPLAY_CAUSE_H
#define LW_REPLAY_CAUSE_H

#include "replay/replay.h"

/* Sets the replay's `cause` and `weight` from its measure. `expected` is what the replay gave. */
void lw_find_cause(const lw_region *region, const lw_array *expected, lw_replay *replay);

#endif
