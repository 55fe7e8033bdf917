/* A feed for one network that passes on the inputs of another, in its own layouts and types. */
#ifndef LW_JOBS_INPUTS_RELAY_H
#define LW_JOBS_INPUTS_RELAY_H

#include <layerwalk/compare.h>

typedef struct lw_relay {
    lw_feed feed;
    const lw_feed *source;
    const lw_graph *from;
    const lw_graph *to;
    const lw_network *receiver;
    bool layouts_differ;
    lw_array *given;     /* One for each input of `from`. */
    size_t *sources;     /* For each input of `to`: its place among those. */
    lw_array *converted; /* Likewise. */
} lw_relay;

/* For the side that the options' feed is not for. The relay must not move. Close it even if this
 * fails. */
LW_MUST_USE lw_status lw_relay_open(lw_relay *relay, const lw_compare_options *options,
                                    lw_error *error);
void lw_relay_close(lw_relay *relay);

/* Replaces an owned array of one tensor by the same real numbers, in another's type and codes. */
LW_MUST_USE lw_status lw_recode(const lw_tensor *from, const lw_tensor *to, lw_array *array,
                                lw_error *error);

#endif
