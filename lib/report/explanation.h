/* A culprit's explanations and cures in words. None of this text is printable yet. */
#ifndef LW_REPORT_EXPLANATION_H
#define LW_REPORT_EXPLANATION_H

#include <layerwalk/diff.h>

/* One of its explanations. */
void lw_text_mistake(lw_text *text, const lw_culprit *culprit, size_t index);
/* The first, and whether there are others. It must have one. */
void lw_text_mistakes(lw_text *text, const lw_culprit *culprit);
/* What to change in the model, which has not been tried; or NULL. */
const char *lw_cure_in_model(const lw_culprit *culprit);

#endif
