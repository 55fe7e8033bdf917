/* The scores of outputs, and what quantisation destroyed, in words and as JSON. */
#ifndef LW_REPORT_LOSS_H
#define LW_REPORT_LOSS_H

#include "report/json.h"

/* Each appends one or two sentences, with names as they are. */

/* Which part of which output is destroyed. */
void lw_text_lost_part(lw_text *text, const lw_loss *loss);
/* Why; nothing if that is not known. */
void lw_text_loss_reason(lw_text *text, const lw_loss *loss);
/* By how much a culprit missed its mark. */
void lw_text_missed_mark(lw_text *text, const lw_culprit *culprit);

/* A printable table of the outputs' scores; nothing if there are none. */
void lw_text_scores(lw_text *text, const lw_diff *diff, bool in_full);

/* null for NULL. */
json_t *lw_json_loss(const lw_loss *loss);
/* null unless the culprit missed a mark. */
json_t *lw_json_missed_mark(const lw_culprit *culprit);
json_t *lw_json_scores(const lw_diff *diff);

#endif
