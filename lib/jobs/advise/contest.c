/* Rival choices, each simulated with every other rounding in place. The worse ones drop out as the
 * samples go on. */
#include "jobs/advise/study.h"

#include "ops/support/view.h"
#include "replay/limits.h"

#include <math.h>

enum {
    FINALISTS = 2,
};

size_t lw_count_rivals(size_t sample) {
    size_t count = 2 * (size_t)LW_MOST_RIVALS / (sample > 2 ? sample + 1 : 2);
    return count > FINALISTS ? count : FINALISTS;
}

/* The experiment after the rivals' is of no move. */
static lw_status enter_rivals(lw_study *self, const lw_contest *contest, lw_experiment **rivals) {
    size_t layers = self->scheme.network->layers.count;
    LW_TRY(lw_new_experiments(self, contest->count + 1, rivals));
    for (size_t i = 0; i < contest->count; i++) {
        const lw_list *added = contest->moves[i].layers;
        bool *kept = lw_arena_copy(self->arena, contest->kept, layers, sizeof *kept);
        LW_TRY(kept != NULL ? LW_OK : LW_NO_MEMORY(self->error));
        for (size_t j = 0; j < added->count; j++) {
            kept[((const size_t *)added->items)[j]] = true;
        }
        (*rivals)[i].selection.kept = kept;
    }
    (*rivals)[contest->count].selection.kept = contest->kept;
    return LW_OK;
}

/* Among moves of one size, the error without any makes no difference. */
static bool differ_in_size(const lw_contest *contest, const lw_experiment *rivals) {
    size_t size = 0;
    bool differ = false;
    for (size_t i = 0; i < contest->count; i++) {
        differ |= !rivals[i].is_idle && size != 0 && contest->moves[i].size != size;
        size = rivals[i].is_idle ? size : contest->moves[i].size;
    }
    return differ;
}

/* Advice should hold whether or not the runtime quantises some kept layers again. */
static double loss_of(const lw_study *self, const lw_experiment *rival) {
    return lw_relative_square(self, rival->errors) +
           lw_relative_square(self, rival->requantised_errors);
}

/* Leaves so many in the contest, of which the winner is the last. */
static void drop_the_worst(const lw_study *self, lw_contest *contest, lw_experiment *rivals,
                           double before, size_t most) {
    for (;;) {
        size_t left = 0;
        size_t worst = 0;
        double least = INFINITY;
        for (size_t i = 0; i < contest->count; i++) {
            double after = loss_of(self, &rivals[i]);
            double gain =
                ((isfinite(before) ? before : 0) - after) / (double)contest->moves[i].size;
            if (!rivals[i].is_idle && gain <= least) {
                least = gain;
                worst = i;
            }
            left += !rivals[i].is_idle;
        }
        contest->winner = worst;
        if (left <= most) {
            return;
        }
        rivals[worst].is_idle = true;
    }
}

lw_status lw_hold_contest(lw_study *self, lw_contest *contest) {
    lw_experiment *rivals = NULL;
    LW_TRY(enter_rivals(self, contest, &rivals));
    lw_experiment *none = &rivals[contest->count];
    for (size_t sample = 0; sample < self->options->feed->sample_count; sample++) {
        drop_the_worst(self, contest, rivals, none->is_idle ? 0 : loss_of(self, none),
                       lw_count_rivals(sample));
        /* Once no more drop out before the end, the loss over all samples serves. */
        none->is_idle = !differ_in_size(contest, rivals) || lw_count_rivals(sample) == FINALISTS;
        LW_TRY(lw_study_sample(self, sample));
        LW_TRY(lw_run_experiments(self, rivals, contest->count + 1));
    }
    drop_the_worst(self, contest, rivals, contest->loss_before, 1);
    contest->result = &rivals[contest->winner];
    return LW_OK;
}
