/* Finding the tensor that a saved array is named after. */
#ifndef LW_JOBS_IMPORT_NAMES_H
#define LW_JOBS_IMPORT_NAMES_H

#include "graph/network.h"

/* Start from {.network}. */
typedef struct lw_array_names {
    const lw_network *network;
    lw_map spellings; /* Other spellings of the tensors' names; made when first needed. */
    lw_map words;     /* The same, with "_" for all punctuation. */
    lw_arena arena;
} lw_array_names;

/* `tensor` is NULL if the name is no tensor's, or could be several's. The iteration, from a name
 * such as "sum@3", lasts as long as `names`. */
LW_MUST_USE lw_status lw_array_names_find(lw_array_names *names, const char *name,
                                          const lw_tensor **tensor, lw_ints *iteration,
                                          lw_error *error);
/* The same for a name that has folders or a running number in front of the tensor's, or a suffix
 * behind it. `suffix` is "" for none, or else "_" and the suffix's letters, which last likewise. */
LW_MUST_USE lw_status lw_array_names_find_part(lw_array_names *names, const char *name,
                                               const lw_tensor **tensor, const char **suffix,
                                               lw_error *error);
void lw_array_names_free(lw_array_names *names);

#endif
