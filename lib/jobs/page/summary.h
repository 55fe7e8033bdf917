/* What a page holds in place of two tensors: statistics, histograms, and a coarse map of where they
 * differ. Recorded tensors are read a chunk at a time. */
#ifndef LW_JOBS_PAGE_SUMMARY_H
#define LW_JOBS_PAGE_SUMMARY_H

#include "report/html/evidence.h"
#include "trace/recording.h"

/* One of the two tensors. */
typedef struct lw_specimen {
    const lw_recording *run;
    const lw_recorded_value *value; /* NULL if there is none. */
    lw_array whole;                 /* If it has data, that stands in for the recorded elements. */
    double scale;                   /* 0 unless it holds codes that stand for real numbers. */
    double zero_point;
} lw_specimen;

static inline double lw_decoded(const lw_specimen *specimen, double value) {
    return specimen->scale != 0 ? (value - specimen->zero_point) * specimen->scale : value;
}

/* Needs no elements. */
lw_page_value lw_specimen_describe(const lw_specimen *specimen);

/* Gives the histograms of those that have elements; and if `aligned`, which says that elements at
 * the same index belong together, the map. */
LW_MUST_USE lw_status lw_summarise(const lw_specimen specimens[2], bool aligned,
                                   lw_summary *summary, lw_error *error);

#endif
