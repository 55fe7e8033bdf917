/* What rounding costs a caller: how each output scores, and what quantisation destroyed. */
#ifndef LAYERWALK_LOSS_H
#define LAYERWALK_LOSS_H

#include <layerwalk/array.h>

LW_BEGIN_DECLS

typedef enum lw_metric {
    LW_METRIC_SQNR, /* In decibels. */
    LW_METRIC_TOP1, /* The share of rows in which side a's best class is also b's best, */
    LW_METRIC_TOP5, /* or among b's best five. */
    LW_METRIC_KL,   /* The mean Kullback-Leibler divergence of b's rows from a's, in nats. */
    LW_METRIC_COUNT,
} lw_metric;

/* One output over all samples, without its masked positions. */
typedef struct lw_score {
    const char *output;
    double values[LW_METRIC_COUNT]; /* NaN where a metric does not suit the output. */
    size_t worst_sample;
    double worst_sqnr;
} lw_score;

/* The least that a metric may be; for the divergence, the most. */
typedef struct lw_pass_mark {
    const char *pattern; /* A glob for the names of outputs; NULL for all that the metric suits. */
    lw_metric metric;
    double value;
} lw_pass_mark;

typedef struct lw_pass_marks {
    const lw_pass_mark *values;
    size_t count;
} lw_pass_marks;

/* A slice is all that has one index along an axis. */
typedef enum lw_slice_kind {
    LW_SLICE_OTHER,
    LW_SLICE_CHANNEL,
    LW_SLICE_TOKEN,
} lw_slice_kind;

typedef enum lw_part_kind {
    LW_PART_WHOLE,
    LW_PART_MOST_SLICES, /* `count` of them, anywhere along the axis. */
    LW_PART_ONE_SLICE,   /* That at `first`. */
    LW_PART_JOINED,      /* An input of a concatenation: `count` slices from `first`. */
} lw_part_kind;

typedef struct lw_tensor_part {
    lw_part_kind kind;
    lw_slice_kind slices;
    int axis;
    size_t first;
    size_t count;
    size_t axis_size; /* Without masked slices. */
    double error;     /* Relative L2; of most slices, the median. */
    double peak;      /* The largest magnitude that it should have; of most slices, the median. */
} lw_tensor_part;

typedef enum lw_loss_reason {
    LW_LOSS_UNKNOWN,
    LW_LOSS_CLIPPED,       /* Values lie outside the calibrated range. */
    LW_LOSS_SHARED_SCALE,  /* The parts of a concatenation have unlike sizes and one scale. */
    LW_LOSS_OUTLIER,       /* One token or channel sets the scale of all. */
    LW_LOSS_COARSE,        /* The step is too large for the values, with no such reason. */
    LW_LOSS_WEIGHT_SCALE,  /* Weights have one scale, and need one for each channel. */
    LW_LOSS_WEIGHTS,       /* Weights are rounded too coarsely, with no such reason. */
    LW_LOSS_BIAS_OVERFLOW, /* A bias does not fit its 32-bit codes. */
    LW_LOSS_REASON_COUNT,
} lw_loss_reason;

/* What a quantised layer destroys, and why. */
typedef struct lw_loss {
    const char *victim;  /* An output, or a concatenation that becomes one. */
    lw_tensor_part part; /* Of the victim. */
    double
        error_alone; /* What the victim's worst part loses to this layer alone; NaN if untried. */

    lw_loss_reason reason;
    const char *subject; /* The tensor or the weight whose rounding it is, or NULL. */
    bool is_input;       /* The subject is one of the model's. */
    double step;
    double calibrated[2]; /* The lowest and the highest that its codes stand for, */
    double seen[2];       /* and that it should have held. */
    double outside;       /* The share of its elements beyond the codes. */
    /* By reason: the part that shares the scale, the outlier, or how many channels lose by it. */
    lw_tensor_part subject_part;
    double typical_peak; /* Of the slices beside an outlier. */
} lw_loss;

/* The words that reports use: "top1", "shared_scale". */
LW_API const char *lw_metric_name(lw_metric metric);
LW_API const char *lw_loss_reason_name(lw_loss_reason reason);

LW_END_DECLS

#endif
