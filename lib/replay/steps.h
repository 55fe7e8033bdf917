/* A device that quantises a float model to 8 bits: what its steps do to each tensor. */
#ifndef LW_REPLAY_STEPS_H
#define LW_REPLAY_STEPS_H

#include "ops/rounding/trial.h"
#include "replay/region.h"

/* Moves the elements of a float array as rounding them to a grid might, for which `levels` steps
 * cover their largest magnitude. */
void lw_disturb_by_steps(const lw_trial *trial, lw_array *array, double levels);

/* The step of the grid that a device's values for the region lie on. `expected` bounds it. */
LW_MUST_USE lw_status lw_find_step(const lw_region *region, const lw_array *recorded,
                                   const lw_array *expected, double *step, lw_error *error);

typedef struct lw_bounds {
    double lowest;
    double highest;
} lw_bounds;

/* A range is calibrated on other inputs, so results may lie beyond it. An end of the recorded
 * values is taken for the device's bound if clipping there concerns few of the expected elements or
 * loses little. Behind a fault, results may lie anywhere, and both ends are. */
lw_bounds lw_find_bounds(const lw_array *recorded, const lw_array *expected, double step,
                         bool follows_fault);
void lw_clip_to_bounds(lw_array *array, lw_bounds bounds);

#endif
