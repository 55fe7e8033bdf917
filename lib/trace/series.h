/* The later iterations of a long loop. A row for each of their small values would take many times
 * what the values do, so those of one tensor are stacked into a series, which is stored as one
 * value with a further axis. Their timings are summed. */
#ifndef LW_TRACE_SERIES_H
#define LW_TRACE_SERIES_H

#include "trace/recording.h"

enum {
    LW_SINGLE_ITERATIONS = 16, /* Of each loop, these first ones have rows of their own. */
    LW_LARGEST_MEMBER = 1024,  /* In bytes. A larger value outweighs its rows. */
    LW_LONGEST_SERIES = 1024,
};

/* What the row of a value states, besides what follows from its elements. */
typedef struct lw_value_row {
    int64_t id;
    lw_value_key key;
    lw_value value;
} lw_value_row;

/* Sets `taken` if the value goes into a series, which is written later. */
LW_MUST_USE lw_status lw_series_add_value(lw_trace *trace, const lw_value_row *row, bool *taken,
                                          lw_error *error);
/* Likewise for a timing. */
LW_MUST_USE lw_status lw_series_add_timing(lw_trace *trace, size_t layer, const lw_step *step,
                                           bool *taken, lw_error *error);
/* Writes all that was taken. */
LW_MUST_USE lw_status lw_series_write_all(lw_trace *trace, lw_error *error);
/* Drops it, and frees its memory. */
void lw_series_forget(lw_trace *trace);

/* Adds the members of a stored series to the recording's values. */
LW_MUST_USE lw_status lw_series_load(lw_recording *recording, const lw_recorded_value *series,
                                     int64_t id_step, lw_error *error);

#endif
