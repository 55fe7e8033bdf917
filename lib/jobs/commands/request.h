/* What the commands share: reading a request's options, and loading the models that it names. */
#ifndef LW_JOBS_COMMANDS_REQUEST_H
#define LW_JOBS_COMMANDS_REQUEST_H

#include <layerwalk/command.h>
#include <layerwalk/list.h>
#include <layerwalk/trace.h>

/* request.c. A command's `run` has a console whose `text` is NULL if only JSON is wanted. */

extern const lw_command_option lw_json_option;
extern const lw_command_option lw_junit_option;

size_t lw_request_count(const lw_request *request, const lw_command_option *option);
/* The value given at the option's `index`th use, or NULL. */
const char *lw_request_value(const lw_request *request, const lw_command_option *option,
                             size_t index);
/* Appends each value (const char *) that the option was given. */
lw_status lw_request_values(const lw_request *request, const lw_command_option *option,
                            lw_list *values, lw_error *error);
/* Leaves `value` alone if the option was not given. */
lw_status lw_request_integer(const lw_request *request, const lw_command_option *option,
                             int64_t lowest, int64_t *value, lw_error *error);
void lw_remark(const lw_request *request, const char *format, ...) LW_PRINTF(2);

/* model.c */

extern const lw_command_option lw_shape_option;
extern const lw_command_option lw_weights_option;

/* Appends the lw_named_shape of each --shape; release them with lw_free_shapes(). */
lw_status lw_read_shapes(const lw_request *request, lw_list *shapes, lw_error *error);
void lw_free_shapes(lw_list *shapes);

/* Loads a command's first or second model, with its --weights. */
lw_status lw_load_unsized(const lw_request *request, const char *path, size_t index,
                          lw_network **network, lw_error *error);
/* Loads a model with the sizes that --shape gives. */
lw_status lw_load_model(const lw_request *request, const char *path, lw_network **network,
                        lw_error *error);
/* As lw_protect_model(), for the model that a run was made of, if it is still there. */
lw_status lw_protect_run(const lw_run_summary *run, const char *path, lw_error *error);
/* How many weights have no values: the model was saved without them, or they are out of reach. */
size_t lw_count_missing(const lw_network *network);

#endif
