/* How a layer treats rounding error, as far as judging it needs to know. */
#ifndef LW_REPLAY_BEHAVIOUR_H
#define LW_REPLAY_BEHAVIOUR_H

#include "graph/network.h"

typedef struct lw_behaviour {
    bool rounds; /* Its arithmetic is inexact. Otherwise it moves, selects or counts. */
    bool sums;   /* Each result gathers many terms, which can cancel. */
    bool steps;  /* Its result jumps, so a tiny change to an input can tip it. */
    /* Runtimes approximate it to an absolute accuracy, which is poor for tiny results. */
    bool is_approximated;
    bool selects; /* It chooses by comparing, for which a NaN has no agreed order. */
} lw_behaviour;

lw_behaviour lw_behaviour_of(const lw_layer *layer);
/* Whether integer kernels look it up in a table. */
bool lw_is_tabulated(const lw_descriptor *descriptor);

#endif
