/* All that the page of a diff shows, as plain data. lib/jobs/page gathers it. */
#ifndef LW_REPORT_HTML_EVIDENCE_H
#define LW_REPORT_HTML_EVIDENCE_H

#include <layerwalk/report.h>

enum {
    LW_HISTOGRAM_BINS = 40,
    LW_MAP_ROWS = 32, /* At most. */
    LW_MAP_COLUMNS = 40,
};

typedef struct lw_page_model {
    const lw_network *network;
    lw_draw_options options;
    const char *path;
    lw_side side;
    bool is_outline; /* Made from a trace, for want of the model. */
} lw_page_model;

/* The greatest error in each cell, for every axis against the last long one. */
typedef struct lw_error_map {
    lw_shape shape;
    int last;
    double cells[LW_MAX_RANK][LW_MAP_ROWS][LW_MAP_COLUMNS];
} lw_error_map;

/* The cells that an axis of this size is divided into. */
static inline size_t lw_cell_count(int64_t size, size_t most) {
    return (size_t)size < most ? (size_t)size : most;
}

/* What a page holds in place of the elements of two tensors. */
typedef struct lw_summary {
    double lowest; /* The range of both histograms. */
    double highest;
    bool has_bins[2];
    int64_t bins[2][LW_HISTOGRAM_BINS];
    bool has_map;
    lw_error_map map;
} lw_summary;

/* One side's value of a tensor. */
typedef struct lw_page_value {
    bool is_known;
    bool is_decoded; /* It holds codes, and the figures are of the numbers that they stand for. */
    lw_dtype dtype;
    lw_shape shape;
    lw_statistics statistics;
} lw_page_value;

/* A compared tensor, by its worst value among samples and iterations. */
typedef struct lw_page_row {
    const lw_comparison *worst;
    size_t value_count;
    bool is_blamed;
    lw_page_value sides[2];
    const lw_summary *summary; /* NULL if there is none. */
} lw_page_row;

typedef struct lw_evidence {
    const lw_diff *diff;
    lw_page_model models[2];
    size_t model_count;
    size_t row_count;
    /* Summaries are large, so rows are asked for one at a time. Each lasts until the next call. */
    lw_status (*row)(void *self, size_t index, lw_page_row *row, lw_error *error);
    void *self;
} lw_evidence;

LW_MUST_USE lw_status lw_page_write_diff(const lw_evidence *evidence, FILE *stream,
                                         lw_error *error);

#endif
