/* The one table of limits: every threshold that a verdict depends on, with its reason. What is
 * particular to a kind of layer is with its kernel, in ops/rounding. */
#ifndef LW_REPLAY_LIMITS_H
#define LW_REPLAY_LIMITS_H

#include "ops/rounding/behaviour.h"
#include "replay/tolerances.h"

#include <layerwalk/diff.h>

/* An element may be off by absolute + relative * |expected| + spread * a typical magnitude of its
 * neighbours + its own allowance. */
typedef struct lw_limit {
    double absolute;
    double relative;
    double spread;
    const double *allowance; /* By flat index; may be NULL. */
} lw_limit;

/* By the precision that results were computed in. limits.c has the figures. */
typedef struct lw_precision_limits {
    double own;      /* What a layer may add, before its conditioning is looked at. */
    double close;    /* Runs that are nearer than this need no explaining. */
    double noise;    /* The size of the disturbance that measures conditioning. */
    double absolute; /* What underflow may lose. */
    /* Without replay: a layer is suspect if its error is above the floor and grew by the factor. */
    double growth_floor;
    double growth_factor;
    double drift;         /* Without replay: the relative L2 error that outputs may have. */
    double drift_ceiling; /* What no conditioning excuses. */
} lw_precision_limits;

/* Those of float32 for any type that is not a float of 16 bits or more. */
const lw_precision_limits *lw_limits_of(lw_dtype precision);

/* The type whose limits suit the coarsest arithmetic that a run declares; unknown if none. */
lw_dtype lw_coarsest_of(lw_numerics numerics);

/* Trials of simulated rounding. */

enum {
    /* Eight draws, each with its mirror, leave an honest element beyond them once in ten million.
     */
    LW_TRIALS = 16,
    /* Codes that were rounded more than once need several ties to tip together. These many trials
     * are only for a near miss: few codes are off, and none by more than a few steps. */
    LW_TRIALS_OF_CHAINED_CODES = 256,
    LW_NEAR_MISS_STEPS = 4,
    LW_NEAR_MISS_ONE_IN = 16,
    /* Through this many roundings to a grid, one tipped tie tips others, and no trials meet every
     * way. Only the size of the error then tells. */
    LW_CASCADE_ROUNDINGS = 3,
    /* Where rounding swamps a result, one element in so many may stray beyond the trials. */
    LW_STRAY_ONE_IN = 256,
    /* A running sum of fewer terms loses too little to deserve a note. */
    LW_LONG_SUM = 1 << 12,
};

/* A few trials fall short of the full range of a smooth result, so it may move this much further.
 */
static const double lw_trial_margin = 2;
/* Without steps, the chance that n draws all fall short by a factor f is below 1 / f^n. Trials end
 * once the odds against their reaching the error are this long. */
static const double lw_hopeless_odds = 1e4;
/* The size of a cascade's error is a mean over many ties, so it needs less of a margin. */
static const double lw_cascade_margin = 1.4;
/* A trial that moves a result this far is past the range in which layers are about linear. It may
 * saturate an element in one direction, and so not show how far less rounding takes it in the
 * other. */
static const double lw_swamping_error = 0.05;
/* An error that is `close` as a whole may gather where results are small, as it does when a kernel
 * fuses layers or rearranges its terms. Each element may then be off by the rounding of the
 * largest, or of terms of size 1 such as an activation's. But the largest may be a mask or an
 * outlier, so it excuses no more than this share of a typical element. */
static const double lw_faint_ceiling = 0x1p-10;

/* The typical magnitude of a tensor's elements. */

enum {
    LW_NEIGHBOURHOOD = 1 << 18, /* Elements that share one: a chunk of a trace. */
    LW_PROBES = 256,            /* Of these, so many find a decile to within a fifth. */
};

/* Of bell-shaped values, the deviation is these multiples of the lowest decile and of the median of
 * their magnitudes. The lesser is taken, so that huge values such as a mask's excuse nothing. */
static const double lw_deviation_per_decile = 8;
static const double lw_deviation_per_median = 1.5;

/* Verdicts. */

/* Common runtimes approximate activations to this absolute accuracy. So a smaller error is no
 * evidence without replay, and no drift, however tiny the tensor's values are. */
static const double lw_negligible_error = 1e-6;
/* Beyond this relative error, ties that only round have left little of an output. */
static const double lw_drowned_error = 0.3;
/* Without replay: the share of a tensor's codes that healthy ties tip at most. */
static const double lw_tipped_share = 0.01;
/* A relative error is capped here, since infinity means an error that is not one of degree. */
static const double lw_largest_error = 1e6;
/* A witness shares a fault if it is this many times nearer to the run than the reference is. */
static const double lw_witness_nearer = 10;

enum {
    LW_MANY_ELEMENTS = 64, /* One tie cannot simply be most of so many. */
    LW_CODE_LEVELS = 256,  /* A relative error in floats tips at most this many times its share. */
};

/* A device that quantises a float model. */

enum {
    LW_STEP_PROBES = 1 << 14, /* So many values hold two neighbours on a grid of 8 bits. */
    LW_CLIPPED_ONE_IN = 64,   /* Calibration leaves fewer results than this beyond its range. */
};

/* Steps from 0 to the largest magnitude. Weights have one symmetric grid at the coarsest. So may
 * other tensors, and calibration may have met values twice as large as this sample's. */
static const double lw_levels_of_weights = 127;
static const double lw_levels_of_tensors = 64;
/* In a small tensor, clipping may concern more elements, and lose up to this relative error. */
static const double lw_clipping_loss = 0.1;
/* The gaps in a tensor of few values are no steps. Without a stated scale, a grid is taken to have
 * at least so many levels up to the largest right result. */
static const double lw_fewest_levels = 8;
/* An element may be off by this many times the most that trials moved it, and as many times what
 * they moved a typical one. Unlike the noise of floats, that of steps is simulated at its real
 * size.
 */
static const double lw_step_margin = 4;

/* The files of a dump. A distance is an error over the deviation of the right values. */

enum {
    LW_MOST_UNLIKE_TENSORS = 15,   /* Under a layout that is still taken for the dump's. */
    LW_MOST_PLACING_ROUNDS = 16,   /* Each costs a run of the reference; a fault takes two. */
    LW_MOST_PLACING_GUESSES = 256, /* Of where a faulty array belongs. Each costs such a run too. */
};

/* Floats of 16 bits stay this near over many layers. */
static const double lw_rounded_distance = 0.02;
/* Rounding stays far below this distance, and elements in another order lie near 1.4. */
static const double lw_unlike_distance = 0.5;
/* From here on, the mean of the right values would be as near. */
static const double lw_unrelated_distance = 1;
/* An array belongs to a tensor if every other is this many times as far from it. */
static const double lw_plainly_nearer = 2;
/* A deviation counts as at least this share of the values' size, which 8 bits can resolve. */
static const double lw_least_deviation = 1.0 / 32;

/* Explanations. */

enum {
    /* A hypothesis is first tried on a few excerpts of the tensor, each of so many elements. */
    LW_EXCERPT = 256,
    LW_EXCERPT_COUNT = 3,
    LW_MOST_EXPLANATIONS = 4, /* Of one culprit. */
    LW_PROOF_OF_FIT = 3,      /* Wrong elements that a fit must get right beyond its own numbers. */
    LW_LEAST_REPLAYS = 3,     /* That a culprit gets until it is explained, however large it is. */
    LW_MOST_FITTING_STEPS = 16,
    LW_MOST_PRECEDENTS = 8, /* Earlier causes that are tried before the table. */
    /* The largest fused kernels, such as attention, have fewer layers. */
    LW_MOST_EXPLAINED_LAYERS = 64,
    /* Faults that look alike in fewer places may well have different causes. */
    LW_MANY_PLACES = 3,
    /* Each finding whose effect on the outputs is measured costs a run of the reference. */
    LW_MOST_RANKED = 6,
    LW_MOST_KEPT_ERROR = 1 << 26, /* Elements of culprits' errors that are held for that. */
    LW_MOST_RELATED =
        1 << 22, /* Elements of an input whose relation to the other run's is sought. */

    /* Work is counted in elements that are read and written, so that results do not depend on the
     * clock. A culprit gets enough for all hypotheses on a small layer, and the culprits share as
     * much again as the runs have elements. */
    LW_WORK_OF_A_CALL = 1 << 11,
    LW_PRODUCTS_PER_WORK = 32,
    LW_WORK_FOR_A_CULPRIT = 1 << 24,
};

static const double lw_work_of_a_replay = 4; /* For each element. */
/* An excerpt is only a sieve, so it allows this many times what is `close`, */
static const double lw_excerpt_margin = 4;
/* or this share of the fault, since a layer may be ill-conditioned, */
static const double lw_unexplained_share = 1.0 / 16;
/* or for this share of its wrong codes to be ties. */
static const double lw_tied_share = 0.5;
/* An explanation brings the worst element this many times nearer. */
static const double lw_much_nearer = 4;
/* A fit ends when a step leaves this share of its miss, which is also what a rounder number may
 * add. */
static const double lw_fit_stall = 0.8;

/* Advice on what to keep in float. */

enum {
    LW_USUAL_KEPT = 5,
    LW_TWIN_SAMPLES = 4, /* On which the twin itself is run, to check its simulation. */
    /* So many choices are made by simulating their rivals. Of later ones, so many are verified in
     * one pass over the samples. */
    LW_MOST_STEPS = 6,
    LW_MOST_RIVALS = 10,
    /* For each layer to keep, so many sources of error are measured on every sample. */
    LW_CONTENDERS = 3,
    /* Up to so many sources of error are each measured alone. More are measured in so many groups,
     * of which so many of the costliest are then halved, again and again. */
    LW_MOST_SOURCES_ALONE = 512,
    LW_GROUPS = 192,
    LW_HALVED_GROUPS = 32,
};

/* A weight that is further than this, in relative L2, from the float model's is another one. */
static const double lw_coarsest_rounding = 0.7;
/* Other inputs may give values that are this many times larger. */
static const double lw_overflow_headroom = 2;
/* Further layers must take this share of the error away to be worth keeping. */
static const double lw_least_gain = 0.005;
/* Errors add up while they are small. Two sources that each destroy an output cost twice what both
 * together do, and this is halfway there. */
static const double lw_saturated_costs = 1.5;
/* A simulation is in doubt if its error and the twin's are this many times apart. */
static const double lw_simulation_slack = 2;

/* The weights of two files. */

enum {
    LW_PROOF_OF_ROUNDING = 8, /* So many numbers do not fit a narrow type or a grid by chance. */
};

/* A converter that folds a batch norm in float32 rounds a few times over. */
static const double lw_folding_error = 2e-6;
/* Below the least normal float32 over its epsilon, products lose digits. */
static const double lw_folding_underflow = 0x1p-103;
/* Converters raise an epsilon of 1e-5 to 1.001e-5. That scales a channel by up to half as much, and
 * moves its bias by that share of a mean, which can be this many times the largest bias. */
static const double lw_epsilon_nudge = 1.02e-3;
static const double lw_nudged_bias = 20;
/* The epsilons that frameworks choose are at least this factor apart. */
static const double lw_other_epsilon = 2;
/* Codes times a float16 scale miss their grid by this share of a row's range. */
static const double lw_off_grid = 2e-4;
/* Weights are quantised to 8 bits or fewer, and to no fewer than 4. */
static const double lw_finest_grid = 1.0 / 256;
static const double lw_coarsest_grid = 1.0 / 7;
/* A quantiser that minimises error cuts up to this share off a row's largest weights. */
static const double lw_clipped_share = 0.25;
/* Quantisers have a least scale, and float16 converters a least number. */
static const double lw_vanishing_weight = 1e-7;
/* Masks add -10,000 or less to a score. Before a softmax, all such numbers do the same. */
static const double lw_faintest_mask = -9e3;
/* A factor that was folded in changes nearly every element. A weight of which no more than this
 * share differs has been changed in part. */
static const double lw_part_of_weight = 0.75;

/* The layers of two files. */

enum {
    /* A converter fuses, or moves a factor through, at most as many products as attention has. */
    LW_DEEPEST_FUSION = 4,
    /* It folds at most a bias, a norm, a scale and an activation into one. More layers than that on
     * one side alone were left out by a connection. */
    LW_MOST_FOLDED = 4,
    /* Other weights in so many layers are other training, and one finding. */
    LW_MANY_WEIGHTS = 8,
    /* The rest keep the work linear. Each is several times what public models need. */
    LW_LONGEST_STRETCH = 256,   /* Layers that are followed from one link to the next. */
    LW_MOST_USERS = 16,         /* Of one tensor, that are tried for an equal layer. */
    LW_SEARCH_WINDOW = 512,     /* Tensors from the last link on, that may have the same values. */
    LW_SAMPLED_ELEMENTS = 1024, /* That decide whether they have. */
    LW_MOST_GUESSES = 6,        /* For a tensor whose values none has. */
    LW_MOST_LINKS_CLEARED = 48, /* Between a difference and the layer that takes it back. */
    LW_MOST_FAILED_CLEARINGS = 64, /* After these, the models plainly differ. */
};

/* Made-up values, as multiples of the recorded ones. An epsilon shows in small ones and a bound in
 * large ones, and the largest outweigh a bias that keeps a channel off. */
static const double lw_probe_sizes[] = {1, 0x1p-9, 32, 4096};
/* Two approximations of one function stay within this share of the peak of its results. */
static const double lw_notable_error = 1e-3;
/* Quantised weights move a layer's result by a few hundredths. This is 12 dB. */
static const double lw_beyond_quantisation = 0.25;
/* Rounding moves a code by half a step, and adaptive rounding by one. */
static const double lw_few_steps = 2;
/* A quantiser keeps a bias far nearer than this share of the largest, unless it corrects it. */
static const double lw_bias_share = 0.05;
/* A quantiser that tunes a weight moves more than this share of its elements off the nearest code.
 */
static const double lw_stray_share = 0.125;
/* A later layer has taken a change back if going through both leaves under this share of its error.
 */
static const double lw_taken_back = 0.7;

/* What quantisation destroys. */

enum {
    LW_LEAST_PART = 8, /* Fewer elements may all be small by chance. */
};

/* Among many channels, tokens or parts, some are small, and so have more error than the whole. One
 * alone is destroyed only where it is at 3 dB: its error has half of its energy. */
static const double lw_destroyed_error = 0.7;
/* Where error is spread evenly, that of a typical slice is still this much above the whole's. */
static const double lw_slice_scatter = 1.25;
/* No decision rests on so little of a score from 0 to 1: two steps of 8 bits. */
static const double lw_faint_score = 2.0 / 256;
/* A slice that is this many times larger than the others takes three of their bits. */
static const double lw_outlier_ratio = 8;
/* A layer or a rounding is the cause of an error if it alone makes more than this share of it. */
static const double lw_main_share = 0.5;
/* Probabilities sum to 1 within this, even in bfloat16. */
static const double lw_distribution_slack = 0.01;
/* A probability that was rounded to 0 counts as this, so that a divergence stays finite. */
static const double lw_least_probability = 1e-7;

#endif
