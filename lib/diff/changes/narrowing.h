/* The steps by which a link's suspects are found. */
#ifndef LW_DIFF_CHANGES_NARROWING_H
#define LW_DIFF_CHANGES_NARROWING_H

#include "diff/changes/changes.h"

typedef struct lw_narrowing {
    lw_twins *twins;
    const lw_link *link;
    lw_stretch stretch;
    lw_suspects *found;
} lw_narrowing;

/* suspects.c */

const lw_layer *lw_layer_in(const lw_narrowing *self, int side, const lw_list *ids, size_t index);
void lw_remove_id(lw_list *ids, size_t index);

/* equals.c */

/* Acquits each two suspects that are equal, and read the same. */
void lw_cancel_equal_layers(const lw_narrowing *self);
/* Layers that work out a shape or a weight are no clue where the other side has only the result. */
void lw_drop_folded_constants(const lw_narrowing *self, int side);
/* Where the same kinds are left on both sides, the files' own fields and weights say it best. */
LW_MUST_USE lw_status lw_restate_literally(const lw_narrowing *self);

/* tables.c */

/* Acquits the layers that only work out sizes. */
void lw_acquit_sizes(const lw_narrowing *self);
/* Acquits the layers that work out a table which the other side has too, however it does. */
LW_MUST_USE lw_status lw_acquit_equal_tables(const lw_narrowing *self);
/* Where a table that was worked out when loading differs, adds the layer that made it. */
LW_MUST_USE lw_status lw_suspect_tables(const lw_narrowing *self);

/* turns.c */

/* The canonical form carries a permute past layers that do not mind it. This goes back to it, and
 * leaves the stretch as it is if there is none. */
LW_MUST_USE lw_status lw_find_turn(lw_narrowing *self, const lw_link *link);
/* If some are among the suspects, they explain another order of axes. */
void lw_keep_only_permutes(const lw_narrowing *self);
/* Slices of a tensor that one side has transposed change places, as if wrongly connected. */
LW_MUST_USE lw_status lw_suspect_permute_before(const lw_narrowing *self);

#endif
