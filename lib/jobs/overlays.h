/* The overlay of a diff on one side's graph, which need not have come from that side's file. */
#ifndef LW_JOBS_OVERLAYS_H
#define LW_JOBS_OVERLAYS_H

#include <layerwalk/diff.h>
#include <layerwalk/overlay.h>

LW_MUST_USE lw_status lw_overlay_side_error(const lw_network *network, const lw_diff *diff,
                                            lw_side side, lw_overlay **overlay, lw_error *error);

#endif
