/* Comparing lists of detections, whose order and length a little rounding upstream can change. */
#ifndef LW_REPLAY_DETECTIONS_H
#define LW_REPLAY_DETECTIONS_H

#include <layerwalk/array.h>

/* How far two results of detection_output, of one shape, are apart as sets. Each row of either has
 * a distance to the nearest row of its sample and class in the other, or its own score if that is
 * less. Their square roots are summed, so that a few lost rows cannot hide a shift of all. */
double lw_detections_distance(const lw_array *a, const lw_array *b);

#endif
