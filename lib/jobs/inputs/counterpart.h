/* The same input in two files of one network. */
#ifndef LW_JOBS_INPUTS_COUNTERPART_H
#define LW_JOBS_INPUTS_COUNTERPART_H

#include "canon/order.h"

#include <layerwalk/compare.h>

/* For each input of the side that is not fed, the place of its counterpart among those that are: by
 * the options' pairs, by name, or as the only one that has its sizes. Never by position. */
LW_MUST_USE lw_status lw_find_counterparts(const lw_compare_options *options, size_t *sources,
                                           lw_error *error);

/* How an array for one input becomes one for the other. False if it cannot. */
bool lw_input_order(const lw_tensor *from, const lw_shape *given, const lw_tensor *to,
                    bool layouts_differ, lw_axis_order *order, lw_shape *shape);

#endif
