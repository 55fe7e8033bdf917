/* What the writers of a run's parts share. */
#ifndef LW_TRACE_WRITE_H
#define LW_TRACE_WRITE_H

#include "trace/series.h"

LW_MUST_USE lw_status lw_trace_require_run(const lw_trace *trace, lw_error *error);
LW_MUST_USE lw_status lw_trace_add_tensors(lw_trace *trace, const lw_network *network,
                                           lw_error *error);

/* These write their rows at once. */
LW_MUST_USE lw_status lw_trace_write_value(lw_trace *trace, const lw_value_row *row,
                                           bool with_elements, lw_error *error);
LW_MUST_USE lw_status lw_trace_write_timing(lw_trace *trace, size_t layer, const lw_step *step,
                                            lw_error *error);

/* Several strings in the trace's scratch text, for one statement: start each, append to it, and
 * look them up by their offsets once all are there. */
size_t lw_trace_start_string(lw_trace *trace);
const char *lw_trace_string(const lw_trace *trace, size_t offset);

/* As a JSON object. */
void lw_text_quantisation(lw_text *text, const lw_quantisation *quantisation);

#endif
