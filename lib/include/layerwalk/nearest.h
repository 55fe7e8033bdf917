/* Finding the valid name that a misspelt one was most likely meant to be. */
#ifndef LAYERWALK_NEAREST_H
#define LAYERWALK_NEAREST_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

/* Start with only `given`. `name` stays NULL until a name is offered. Both are borrowed. */
typedef struct lw_nearest_name {
    const char *given;
    const char *name;
    size_t distance;
} lw_nearest_name;

LW_API void lw_offer_name(lw_nearest_name *nearest, const char *name);
/* Offers the name of every layer, and of every tensor that is no weight. */
LW_API void lw_offer_network(lw_nearest_name *nearest, const lw_network *network);

/* Whether a name was near enough for the given one to be a slip. */
LW_API bool lw_is_slip(const lw_nearest_name *nearest);
/* If so, ends the error's message with "; did you mean ...?". Gives the error's status. */
LW_API lw_status lw_suggest_nearest(const lw_nearest_name *nearest, lw_error *error);

LW_END_DECLS

#endif
