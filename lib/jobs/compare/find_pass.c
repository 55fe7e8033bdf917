/* Bisecting a backend's list of passes. The list has the likeliest first, so the first pass whose
 * absence removes a fault is the wrong one, and not one that only prepares the ground for it. */
#include "jobs/compare/retrial.h"

#include <string.h>

/* Tries without the passes `found` and the first `count` of the list. `found` has room for both. */
static lw_status try_first(lw_retrial *self, const char **found, size_t found_count, size_t count,
                           bool *cured) {
    lw_defendant *side = &self->sides[self->side];
    memcpy(found + found_count, side->optimiser.passes, count * sizeof *found);
    lw_sighting seen;
    LW_TRY(lw_retry_once(self, lw_backend_without(side, (lw_names){found, found_count + count}),
                         &seen));
    *cured = seen.fate == LW_FATE_CURED;
    return LW_OK;
}

/* The last pass of the shortest curing prefix is needed. If it is not enough, what else is needed
 * lies before it. */
lw_status lw_find_passes(lw_retrial *self, lw_names *passes) {
    lw_defendant *side = &self->sides[self->side];
    size_t enough = side->optimiser.pass_count;
    const char **found = lw_arena_alloc(&side->arena, enough, sizeof *found);
    if (found == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    size_t count = 0;
    bool cured = false;
    LW_TRY(enough > 0 ? try_first(self, found, 0, enough, &cured) : LW_OK);
    for (bool wanting = cured; wanting && enough > 0; wanting = !cured) {
        for (size_t too_few = 0; enough - too_few > 1;) {
            size_t middle = too_few + (enough - too_few) / 2;
            LW_TRY(try_first(self, found, count, middle, &cured));
            *(cured ? &enough : &too_few) = middle;
        }
        found[count++] = side->optimiser.passes[--enough];
        LW_TRY(try_first(self, found, count, 0, &cured));
    }
    lw_sighting seen = {LW_FATE_VARIES, 0};
    LW_TRY(cured ? lw_retry(self, lw_backend_without(side, (lw_names){found, count}), &seen)
                 : LW_OK);
    *passes = (lw_names){found, seen.fate == LW_FATE_CURED ? count : 0};
    return LW_OK;
}
