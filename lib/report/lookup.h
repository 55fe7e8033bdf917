/* Questions about a diff that several pictures and pages ask. */
#ifndef LW_REPORT_LOOKUP_H
#define LW_REPORT_LOOKUP_H

#include <layerwalk/diff.h>

/* The relative L2 error. Infinite where the two differ otherwise than by degree; NaN if unknown. */
double lw_comparison_error(const lw_comparison *comparison);

/* Whether the two runs are of different files. */
bool lw_diff_has_two_models(const lw_diff *diff);

/* The layer of one side's network that a blamed layer is, or NULL. */
const lw_layer *lw_find_blamed(const lw_network *network, const lw_diff *diff, lw_side side,
                               const lw_culprit *culprit, size_t index);

#endif
