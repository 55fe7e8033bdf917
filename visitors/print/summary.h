/* What `show` prints around its table of layers. */
#ifndef LW_VISITORS_PRINT_SUMMARY_H
#define LW_VISITORS_PRINT_SUMMARY_H

#include <layerwalk/cost.h>

/* Both append whole, printable lines. */
void lw_text_summary(lw_text *text, const lw_network *network, const lw_network_cost *cost);
void lw_text_totals_by_kind(lw_text *text, const lw_network_cost *cost);

#endif
