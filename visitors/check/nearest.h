/* Finding the valid name that a misspelt one was most likely meant to be. */
#ifndef LW_VISITORS_CHECK_NEAREST_H
#define LW_VISITORS_CHECK_NEAREST_H

#include <stddef.h>

/* Start with only `given`. `name` stays NULL until a name is offered. */
typedef struct lw_nearest_name {
    const char *given;
    const char *name;
    size_t distance;
} lw_nearest_name;

void lw_offer_name(lw_nearest_name *nearest, const char *name);

#endif
