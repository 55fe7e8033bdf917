/* Choosing the fewest layers that still show a fault. */
#ifndef LW_JOBS_REDUCE_SEARCH_H
#define LW_JOBS_REDUCE_SEARCH_H

#include "jobs/reduce/reduction.h"

/* Leaves the choice outlined. Fails if no choice shows the fault. */
LW_MUST_USE lw_status lw_reducer_search(lw_reducer *reducer);

#endif
