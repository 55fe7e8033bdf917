/* A culprit in words, for the screen and for test reports. */
#ifndef LW_REPORT_CULPRIT_H
#define LW_REPORT_CULPRIT_H

#include <layerwalk/diff.h>

/* All of these append printable text. */

/* One line, without its end: what is wrong, where, and on which side. */
void lw_text_headline(lw_text *text, const lw_diff *diff, const lw_culprit *culprit);
/* Indented lines: the layers, the error's size and place, and the cause if it is known. */
void lw_text_evidence(lw_text *text, const lw_diff *diff, const lw_culprit *culprit, bool in_full);
/* "max error 0.5, relative L2 0.01, cosine 0.9999, SQNR 40 dB" */
void lw_text_error_size(lw_text *text, const lw_measure *measure);
/* Whether the sides would choose the same tokens; nothing if none were compared. */
void lw_text_tokens(lw_text *text, const lw_diff_steps *steps);
/* The name, with its sample and iteration where they matter. */
void lw_text_value_name(lw_text *text, const lw_diff *diff, const char *tensor, size_t sample,
                        const char *iteration);

/* Whether it is no fault, and its error is not only inherited: quantised layers add their own. */
static inline bool lw_has_own_error(const lw_comparison *comparison) {
    return comparison->adds_error &&
           (comparison->outcome == LW_OUTCOME_INHERITED || comparison->outcome == LW_OUTCOME_TIE);
}

/* The outcome as a reader is shown it. */
static inline const char *lw_outcome_word(const lw_comparison *comparison) {
    return lw_has_own_error(comparison) ? "quantised" : lw_outcome_name(comparison->outcome);
}

/* The worst element's index on each axis. */
lw_shape lw_measure_position(const lw_measure *measure);

/* The table of what quantisation adds in each layer, the worst first; nothing if it adds none. */
void lw_text_ranking(lw_text *text, const lw_diff *diff, bool in_full);

#endif
