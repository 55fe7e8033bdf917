/* Comparing two recorded runs, or one with the reference, and naming the layers that are wrong.
 *
 * Where two runs differ, the layer is replayed: computed by the reference kernels from the inputs
 * that the run itself recorded. Error that survives was made there; the rest is inherited. */
#ifndef LAYERWALK_DIFF_H
#define LAYERWALK_DIFF_H

#include <layerwalk/builder.h>
#include <layerwalk/caller.h>
#include <layerwalk/explanation.h>
#include <layerwalk/loss.h>
#include <layerwalk/trace.h>

LW_BEGIN_DECLS

typedef enum lw_side {
    LW_SIDE_A,
    LW_SIDE_B,
    LW_SIDE_BOTH,
    LW_SIDE_UNKNOWN,
} lw_side;

/* How `actual` elements differ from `expected` ones. */
typedef struct lw_measure {
    lw_dtype expected_dtype;
    lw_dtype actual_dtype;
    lw_shape expected_shape;
    lw_shape actual_shape;
    /* If either is set, the elements were not compared. Float types all match one another. */
    bool shapes_differ;
    bool types_differ;

    size_t count;
    size_t outside;        /* Elements beyond their limit, the next two included. */
    size_t nan_count;      /* NaN on one side only. */
    size_t infinity_count; /* Infinite on one side only, or with the other sign. */
    /* On each axis, the first and the last index of the elements that are outside. */
    int64_t first[LW_MAX_RANK];
    int64_t last[LW_MAX_RANK];

    /* The worst element: of those outside, if there are any. */
    size_t index;
    double expected;
    double actual;
    double limit;

    /* Over the elements that are finite on both sides. */
    double max_error;
    double peak; /* The largest expected magnitude. */
    double relative_l2;
    double cosine;
    double sqnr; /* In decibels. */
} lw_measure;

typedef enum lw_outcome {
    LW_OUTCOME_IDENTICAL,
    LW_OUTCOME_CLOSE,     /* Within rounding. */
    LW_OUTCOME_INHERITED, /* It differs only because its inputs do. */
    LW_OUTCOME_TIE,       /* A rounding tie went the other way. */
    LW_OUTCOME_WRONG,
    LW_OUTCOME_NOT_COMPARABLE,
    LW_OUTCOME_COUNT,
} lw_outcome;

/* How it is known that two tensors are the same one. */
typedef enum lw_pairing {
    LW_PAIRED_BY_NAME,
    LW_PAIRED_BY_STRUCTURE, /* Layers and weights lead to both from the same pairs. */
    LW_PAIRED_BY_VALUES,
    LW_PAIRED_BY_MAPPING,
    LW_PAIRING_COUNT,
} lw_pairing;

/* One value in both runs; in an audit, one value against its replay. */
typedef struct lw_comparison {
    const char *tensor;
    const char *layer; /* "" if no layer computes it. */
    const char *title;
    size_t sample;
    const char *iteration;
    bool is_output;
    lw_outcome outcome;
    const char *reason; /* Why it is not comparable, or NULL. */
    lw_measure measure; /* With side a as expected. */
    double own_error; /* The relative L2 error that survived replay; NaN if it was not replayed. */
    const char *partner; /* Its name in run b. */
    lw_pairing pairing;
    bool is_reordered; /* Run b has its axes in another order. */
    /* Where a model is quantised: the SQNR of what these layers add by themselves, in decibels, and
     * the share of their results that lay outside the range of the codes. Otherwise NaN. */
    double added_sqnr;
    double saturated;
    const char *main_layer; /* The convolution or product among those layers, or else `layer`. */
    /* Between twins, by side: codes were compared as scale * (code - zero point). Otherwise 0. */
    double scales[2];
    double zero_points[2];
    bool is_added;          /* Its sample is one that `compare` added to stress the model. */
    bool adds_error;        /* Its layers are quantised, and add more than a float's rounding. */
    const char *label;      /* Of `layer`, */
    const char *main_label; /* and of `main_layer`. */
} lw_comparison;

typedef enum lw_cause {
    LW_CAUSE_VALUES,
    LW_CAUSE_SHAPE,
    LW_CAUSE_TYPE,
    LW_CAUSE_NAN,
    LW_CAUSE_INFINITY,
    LW_CAUSE_OVERFLOW,        /* The right result is too large for the precision. */
    LW_CAUSE_UNSPECIFIED_NAN, /* A NaN came in, and the specification does not say what comes out.
                               */
    LW_CAUSE_MODELS_DIFFER,
    LW_CAUSE_DRIFT,             /* No layer is beyond its limit, but the outputs are. */
    LW_CAUSE_HIDDEN_BY_TRACING, /* The untouched run is wrong, and the traced one is not. */
    LW_CAUSE_QUANTISATION,      /* The twins compute the same, but rounding destroys a result. */
    LW_CAUSE_MISSED_MARK,       /* An output scores worse than the user allows. */
} lw_cause;

typedef struct lw_blamed_layer {
    const char *name;
    const char *kind;
    const char *title;
    const char *source_op;
    const char *descriptor; /* The fields that are not at their defaults. */
    lw_side side;      /* Whose model it is in, if the two have different layers; else unknown. */
    const char *label; /* See lw_layer_label(). */
    lw_origin origin;
} lw_blamed_layer;

typedef struct lw_culprit {
    lw_side side;
    lw_cause cause;
    /* Found by how much the error grows, because it could not be replayed. */
    bool is_estimate;
    /* Several where the backend fused them, in order; the last computes the tensors. Where the
     * models have different layers, those of a are followed by those of b. */
    const lw_blamed_layer *layers;
    size_t layer_count;
    lw_names tensors;
    /* Where it was first seen, and in how many values. */
    size_t sample;
    const char *iteration;
    size_t occurrences;
    /* Against the replay; or side b against side a, if `against_replay` is not set. */
    lw_measure measure;
    bool against_replay;
    const char *detail; /* A sentence or two more, or NULL. */
    /* Set by lw_compare(): the optimiser passes at fault, and the backend setting that avoids them.
     */
    lw_names passes;
    const char *workaround;
    /* Mistakes that give the wrong values, the simplest first. */
    const lw_explanation *explanations;
    size_t explanation_count;
    lw_side explained_side; /* The one that makes them, which matters if both are wrong. */
    /* Set by lw_compare(): the narrowest first. */
    const lw_cure *cures;
    size_t cure_count;
    /* In how many further places the same fault was found. Their layers are the last
     * `repeated_layer_count` of `layers`, and their tensors follow the first place's. */
    size_t repeat_count;
    size_t repeated_layer_count;
    /* The relative L2 error that it alone gives the worst output. NaN unless that was needed to put
     * the culprits in order. */
    double effect;
    const lw_loss *loss; /* Between quantised twins, what is destroyed; or NULL. */
    lw_pass_mark mark;   /* The mark that was missed, without its pattern, */
    double score;        /* and what the output scored. */
} lw_culprit;

typedef struct lw_diff_side {
    lw_run_summary run;
    lw_names unmatched; /* Tensors that only this side has. */
    size_t layer_count;
    size_t replayed_layers;
} lw_diff_side;

/* Set by lw_compare() where it ran a model in a loop. Each sample is then a step. */
typedef struct lw_diff_steps {
    size_t count; /* 0 if there was no loop. */
    /* In how many steps, from the first, both sides were seen to have the same best tokens. */
    size_t same_choices;
    bool diverges;     /* In the step after those they have not, */
    int64_t tokens[2]; /* and these are each side's, in the first row that differs. */
    const char *layer; /* The first that is wrong in that step, or NULL. */
} lw_diff_steps;

/* Plain data, which needs neither the traces nor the models. */
typedef struct lw_diff {
    bool differ;
    lw_diff_side sides[2];
    size_t side_count; /* 1 in an audit. */
    size_t sample_count;
    size_t compared; /* Tensors, each counted once however many values it had. */
    const lw_comparison *comparisons;
    size_t comparison_count;
    const lw_culprit *culprits; /* In the order of their effect; estimates last, worst first. */
    size_t culprit_count;
    lw_names notes;
    /* Phrases, or NULL: what could not be judged, and what was random or left out of a run. */
    const char *unjudged;
    const char *left_out;
    /* Of the float outputs, where there are marks or the runs are of twins that round differently.
     */
    const lw_score *scores;
    size_t score_count;
    lw_diff_steps steps;
} lw_diff;

/* Allows |actual - expected| <= absolute + relative * |expected|, in place of the built-in limits.
 */
typedef struct lw_tolerance {
    const char *pattern; /* A glob for the name of a layer or a tensor; NULL for all. */
    double absolute;
    double relative;
} lw_tolerance;

/* A tensor of run a and the one of run b that it is. If one is NULL, the other stays unpaired. */
typedef struct lw_tensor_pair {
    const char *names[2];
} lw_tensor_pair;

typedef struct lw_tensor_pairs {
    const lw_tensor_pair *values;
    size_t count;
} lw_tensor_pairs;

/* Reads <pairs><pair a="x" b="y"/></pairs>. The caller frees `pairs->values`, and with it the
 * names. */
LW_API LW_MUST_USE lw_status lw_tensor_pairs_read(const char *path, lw_tensor_pairs *pairs,
                                                  lw_error *error);

/* Told often what share of the judging is done, from 0. It is told 1 only at the end, also where
 * that is a failure. */
typedef struct lw_progress {
    void (*report)(void *self, double done);
    void *self;
} lw_progress;

/* {0} gives the defaults. */
typedef struct lw_diff_options {
    /* Where else to look for the models. Each must be the model of one of the runs. */
    lw_names models;
    /* The networks that were run, if the caller still has them. */
    const lw_network *networks[2];
    const lw_tolerance *tolerances; /* The last that matches applies. */
    size_t tolerance_count;
    lw_tensor_pairs pairs; /* Override the pairs that would be found. */
    lw_progress progress;  /* Optional. */
    /* Lets runs agree although an output or a layer was not judged, which is otherwise an error. */
    bool allow_unjudged;
    /* Leaves the culprits without explanations, one for each place, in the order of the network. */
    bool no_explain;
    /* What outputs must score. Between twins that round differently, a mark takes the place of the
     * built-in limits for its outputs. An audit has no scores, and ignores them. */
    lw_pass_marks marks;
    lw_caller caller;
} lw_diff_options;

/* Pairs values by sample, tensor name and loop iteration; and between two files of one network, by
 * structure and values too. Fails if the runs had different inputs,
 * or if nothing can be compared. `options` may be NULL. The caller frees the result. */
LW_API LW_MUST_USE lw_status lw_diff_runs(const lw_recording *a, const lw_recording *b,
                                          const lw_diff_options *options, lw_diff **diff,
                                          lw_error *error);

/* Replays every value of one run, which is side a. Fails without the model. */
LW_API LW_MUST_USE lw_status lw_audit_run(const lw_recording *run, const lw_diff_options *options,
                                          lw_diff **diff, lw_error *error);

LW_API void lw_diff_free(lw_diff *diff);

/* Whether the cause lies in the models or the marks, and no backend is at fault. */
static inline bool lw_spares_backends(lw_cause cause) {
    return cause == LW_CAUSE_MODELS_DIFFER || cause == LW_CAUSE_QUANTISATION ||
           cause == LW_CAUSE_MISSED_MARK;
}

/* The words that reports use: "a", "inherited", "models_differ". */
LW_API const char *lw_side_name(lw_side side);
LW_API const char *lw_outcome_name(lw_outcome outcome);
LW_API const char *lw_pairing_name(lw_pairing pairing);
LW_API const char *lw_cause_name(lw_cause cause);

LW_END_DECLS

#endif
