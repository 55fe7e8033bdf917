/* Ranking the layers of a quantised model by the error that each adds. */
#include "report/culprit.h"
#include "report/plain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANKS_SHOWN = 5,
};

static int by_added_error(const void *left, const void *right) {
    const lw_comparison *a = *(const lw_comparison *const *)left;
    const lw_comparison *b = *(const lw_comparison *const *)right;
    return a->added_sqnr != b->added_sqnr ? (a->added_sqnr > b->added_sqnr ? 1 : -1)
                                          : (a > b) - (a < b);
}

/* A tensor's worst sample stands for it. */
static bool is_ranked_already(const lw_comparison *const *ranked, size_t place) {
    for (size_t i = 0; i < place; i++) {
        if (strcmp(ranked[i]->tensor, ranked[place]->tensor) == 0) {
            return true;
        }
    }
    return false;
}

void lw_text_ranking(lw_text *text, const lw_diff *diff, bool in_full) {
    const lw_comparison **ranked = calloc(diff->comparison_count + 1, sizeof *ranked);
    if (ranked == NULL) {
        text->failed = true;
        return;
    }
    size_t count = 0;
    for (size_t i = 0; i < diff->comparison_count; i++) {
        if (diff->comparisons[i].added_sqnr < INFINITY) {
            ranked[count++] = &diff->comparisons[i];
        }
    }
    qsort(ranked, count, sizeof *ranked, by_added_error);
    if (count > 0) {
        lw_text_format(text, "\nWhere quantisation adds the most error\n%10s %11s %10s  %s\n",
                       "own SQNR", "SQNR so far", "saturated", "layer");
    }
    for (size_t i = 0, shown = 0; i < count && (in_full || shown < RANKS_SHOWN); i++) {
        if (diff->sample_count == 1 || !is_ranked_already(ranked, i)) {
            lw_text_format(text, "%7.1f dB %8.1f dB %9.2f%%  ", ranked[i]->added_sqnr + 0.0,
                           ranked[i]->measure.sqnr + 0.0, 100 * ranked[i]->saturated);
            lw_text_short_name(text, ranked[i]->main_label, in_full);
            if (strcmp(ranked[i]->main_layer, ranked[i]->layer) != 0) {
                lw_text_append(text, ", up to ");
                lw_text_short_name(text, ranked[i]->label, in_full);
            }
            lw_text_append(text, "\n");
            shown++;
        }
    }
    if (count > 0) {
        lw_text_append(text, "`advise` ranks the layers by what keeping them in float gains.\n");
    }
    free(ranked);
}
