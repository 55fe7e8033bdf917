/* The parts of advice that its reports share. */
#ifndef LW_REPORT_ADVICE_H
#define LW_REPORT_ADVICE_H

#include "report/json.h"

/* advice_text.c */
void lw_text_advice_headline(lw_text *text, const lw_advice *advice);
void lw_text_advice(lw_text *text, const lw_advice *advice, bool in_full);
/* A line for each thing that limits what the advice is worth. */
void lw_text_advice_notes(lw_text *text, const lw_advice *advice, const char *label);

/* advice_json.c */
json_t *lw_json_advice(const lw_advice *advice);

#endif
