/* Cutting a culprit out of its model, as a small model that a runtime's maker can run. */
#ifndef LAYERWALK_REDUCE_H
#define LAYERWALK_REDUCE_H

#include <layerwalk/diff.h>

LW_BEGIN_DECLS

typedef struct lw_reduction_result {
    size_t layer_count;
    /* Whether the backend was run on the small model and showed the fault again. An imported run
     * has no backend to ask, and some backends read no ONNX. */
    bool confirmed;
} lw_reduction_result;

/* Writes model.onnx, test_data_set_0/ with the recorded inputs and the right outputs, and
 * README.txt into `folder`, which must be new or empty. It appears whole or not at all.
 *
 * `run` is the side that is wrong. If the culprit's layers do not show the fault on their own,
 * their neighbours are added until they do; then every layer that is not needed is dropped. */
LW_API LW_MUST_USE lw_status lw_reduce(const lw_recording *run, const lw_recording *other,
                                       const lw_culprit *culprit, const lw_diff_options *options,
                                       const char *folder, lw_reduction_result *result,
                                       lw_error *error);

LW_END_DECLS

#endif
