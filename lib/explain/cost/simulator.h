/* Runs a float model again with some of a scheme's roundings. Only the layers that those reach are
 * computed: the others keep their results from the exact run. */
#ifndef LW_EXPLAIN_COST_SIMULATOR_H
#define LW_EXPLAIN_COST_SIMULATOR_H

#include "backends/reference/interpreter.h"
#include "explain/cost/scheme.h"

typedef struct lw_selection {
    const bool *kept;            /* By layer id; NULL for none. */
    const lw_error_source *only; /* NULL for all; or the first of some in a row, */
    size_t only_count;           /* and how many. */
    bool wants_headroom;         /* A value overflows as soon as it comes near the limit. */
    bool requantises;            /* See lw_is_requantised(). */
} lw_selection;

typedef struct lw_simulator {
    const lw_scheme *scheme;
    const lw_interpreter *exact; /* It has the value of every tensor of the main graph. */
    lw_interpreter interpreter;
    lw_selection selection;
    bool *is_changed; /* By tensor id. */
    lw_error error;
} lw_simulator;

/* It must not move, and uses one thread. Close it even if this fails. */
LW_MUST_USE lw_status lw_simulator_open(lw_simulator *self, const lw_scheme *scheme,
                                        const lw_interpreter *exact);
void lw_simulator_close(lw_simulator *self);

LW_MUST_USE lw_status lw_simulate(lw_simulator *self, lw_selection selection);
/* Until the next run. */
const lw_array *lw_simulated_output(const lw_simulator *self, const lw_tensor *output);

/* Whether a value of the exact run overflows, with headroom. */
bool lw_nears_overflow(const lw_scheme *scheme, const lw_array *value);

#endif
