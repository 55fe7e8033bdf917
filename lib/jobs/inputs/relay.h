/* A feed for one network that passes on the inputs of another, by name and in its own types. */
#ifndef LW_JOBS_INPUTS_RELAY_H
#define LW_JOBS_INPUTS_RELAY_H

#include <layerwalk/backend.h>

typedef struct lw_relay {
    lw_feed feed;
    const lw_feed *source;
    const lw_graph *from;
    const lw_graph *to;
    lw_array *given;     /* One for each input of `from`. */
    lw_array *converted; /* One for each input of `to`. */
} lw_relay;

/* The relay must not move. Close it even if this fails. */
LW_MUST_USE lw_status lw_relay_open(lw_relay *relay, const lw_feed *source, const lw_network *from,
                                    const lw_network *to, lw_error *error);
void lw_relay_close(lw_relay *relay);

#endif
