/* Computing a recorded value again from the run's own recorded inputs, and judging the difference.
 */
#ifndef LW_REPLAY_REPLAY_H
#define LW_REPLAY_REPLAY_H

#include "replay/memo.h"
#include "replay/noise.h"
#include "replay/overflow.h"

typedef enum lw_judgement {
    LW_REPLAY_CLEAN,
    LW_REPLAY_TIE, /* Different, but only where a tie was within reach of rounding. */
    LW_REPLAY_FAULT,
    LW_REPLAY_IMPOSSIBLE,
} lw_judgement;

typedef struct lw_replay {
    lw_judgement judgement;
    lw_cause cause;          /* Of a fault. */
    const lw_tensor *weight; /* One that is too large for the precision, if that is the cause. */
    lw_measure measure;      /* With the replay as expected. */
    lw_dtype precision;
    size_t long_sum; /* The terms of a running sum, if it takes one so long to explain the error. */
    /* It passes, but a product is further off than a narrow type with wide sums should be. */
    bool is_coarse;
    double explained; /* By lw_replay_drift(): the relative L2 error that rounding can cause. */
} lw_replay;

typedef struct lw_replayer {
    lw_region region; /* Of the last replay; its `obstacle` says why that was impossible. */
    lw_interpreter interpreter;
    lw_noise noise;
    const lw_diff_options *options;
    lw_list arrays; /* lw_array: the elements of the region's inputs. */
    /* The last value that was judged, and its elements, which the next region most often takes. */
    const lw_recorded_value *kept_value;
    lw_array kept;
    /* After a replay that found a fault or was coarse, and until the next: its result. `arrays` and
     * `kept` then still hold its inputs and the recorded elements. */
    lw_array expected;
    const lw_recorded_value *first_fault; /* Of an int8 device, in the last sample that had one. */
    size_t *last_use; /* By tensor id: the place in the region of the last layer that needs it. */
    bool uses_memo;   /* While drift is judged. An input is then read only once it is needed. */
    lw_memo memo;
    lw_error failure; /* What a kernel last refused. */
    /* In the model's own types, and in float16 throughout; each with 1 + its sample. */
    lw_overflow overflows[2];
    size_t overflow_samples[2];
} lw_replayer;

/* The network need not be the one that was run: tensors are matched by name. `lender` may be NULL.
 * The caller frees the replayer. */
LW_MUST_USE lw_status lw_replayer_new(const lw_network *network, const lw_recording *recording,
                                      const lw_recording *lender, const lw_diff_options *options,
                                      lw_replayer **replayer, lw_error *error);
void lw_replayer_free(lw_replayer *replayer);

/* Judges each element of the value whose region was just found. */
LW_MUST_USE lw_status lw_replay_region(lw_replayer *replayer, const lw_recorded_value *value,
                                       lw_replay *replay, lw_error *error);

/* The same again, straight after a fault, but with the layers computed by `substitute`, and as if
 * the run had declared `storage` unless that is unknown. What the fault left in the replayer stays.
 */
LW_MUST_USE lw_status lw_replay_hypothesis(lw_replayer *replayer, const lw_recorded_value *value,
                                           lw_substitute substitute, lw_dtype storage,
                                           lw_replay *replay, lw_error *error);

/* The same as lw_replay_region(), but what is too large for float16 may be kept, infinite, or the
 * highest float16. */
LW_MUST_USE lw_status lw_replay_without_overflow(lw_replayer *replayer,
                                                 const lw_recorded_value *value, lw_replay *replay,
                                                 lw_error *error);

/* Judges the size of the error as a whole, which suits what has gathered over many layers.
 * `has_ties` says that the run is known to have tipped some. The region must be found from the
 * inputs. A sample's outputs are judged quickest from the last to the first; see memo.h. */
LW_MUST_USE lw_status lw_replay_drift(lw_replayer *replayer, const lw_recorded_value *value,
                                      bool has_ties, lw_replay *replay, lw_error *error);

/* Judges the statistics of a value that has no elements. Sets only the judgement. */
LW_MUST_USE lw_status lw_replay_statistics(lw_replayer *replayer, const lw_recorded_value *value,
                                           lw_replay *replay, lw_error *error);

/* What overflows in the value's sample, in the model's own types or else `as_run`. The result is
 * borrowed until another sample is asked about. */
LW_MUST_USE lw_status lw_replay_overflow(lw_replayer *self, const lw_recorded_value *value,
                                         bool as_run, const lw_overflow **overflow,
                                         lw_error *error);

/* Allocates what the region that was just found gives without any disturbance, or leaves `result`
 * without data if it cannot be computed. */
LW_MUST_USE lw_status lw_replayer_compute(lw_replayer *self, const lw_recorded_value *value,
                                          lw_array *result, lw_error *error);

/* cause.c */

/* Sets the replay's `cause` and `weight` from its measure. `expected` is what the replay gave. */
void lw_find_cause(const lw_region *region, const lw_array *expected, lw_replay *replay);

/* Whether the region is a cast to integers that is right for every number that they can hold. For
 * the others, formats define no result. */
LW_MUST_USE lw_status lw_is_undefined_cast(const lw_region *region, const lw_recorded_value *value,
                                           const lw_replay *replay, bool *is_undefined,
                                           lw_error *error);

/* The steps of a replay, for the region that was just found. */

LW_MUST_USE lw_status lw_replayer_load(lw_replayer *self, const lw_recorded_value *value,
                                       lw_error *error);
void lw_replayer_unload(lw_replayer *self);
/* Allocates `result`, or leaves it without data if a kernel refuses. */
LW_MUST_USE lw_status lw_replayer_evaluate(lw_replayer *self, unsigned trial, lw_array *result,
                                           lw_error *error);

#endif
