/* The lists of inputs and outputs in the descriptor table, such as "input weights bias?". */
#ifndef LW_GRAPH_SIGNATURE_H
#define LW_GRAPH_SIGNATURE_H

#include <layerwalk/builder.h>

typedef struct lw_slot {
    const char *name;   /* Not terminated. */
    size_t name_length; /* 0 past the end of the signature. */
    bool optional;
    bool repeats;
} lw_slot;

lw_slot lw_signature_slot(const char *signature, size_t index);

/* Fails if a required name is left out, or if there are too many. `what` is "input" or "output". */
LW_MUST_USE lw_status lw_signature_check(const char *signature, lw_names names, const char *what,
                                         lw_error *error);

static inline bool lw_name_is_given(const char *name) {
    return name != NULL && name[0] != '\0';
}

/* Optional names that are left out at the end do not count. */
size_t lw_given_count(lw_names names);

/* Whether it has a place for each name that is given. */
bool lw_signature_has_room(const char *signature, lw_names names);

#endif
