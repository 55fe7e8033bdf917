/* A folder in the form of ONNX's own tests: a model, its inputs and its right outputs. */
#ifndef LW_JOBS_TEST_FOLDER_H
#define LW_JOBS_TEST_FOLDER_H

#include <layerwalk/backend.h>

/* Fails unless the folder is new or empty. */
LW_MUST_USE lw_status lw_require_empty_folder(const char *folder, lw_error *error);

/* Lets `fill` write into a temporary folder, which then takes the place of a new or empty one. */
LW_MUST_USE lw_status lw_fill_folder(const char *folder,
                                     lw_status (*fill)(void *self, const char *temporary,
                                                       lw_error *error),
                                     void *self, lw_error *error);

/* Writes test_data_set_0 into the folder, from a run of the feed's one sample on the reference. */
LW_MUST_USE lw_status lw_write_test_data(const lw_network *network, const lw_feed *feed,
                                         const char *folder, lw_error *error);

#endif
