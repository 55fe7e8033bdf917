/* `layerwalk diff` on two models. */
#ifndef LW_JOBS_COMMANDS_CHANGES_H
#define LW_JOBS_COMMANDS_CHANGES_H

#include "jobs/commands/request.h"

extern const lw_command_option lw_picture_option;
extern const lw_command_option lw_normalise_option;
extern const lw_command_option lw_literal_option;
extern const lw_command_option lw_allow_missing_option;

#define LW_CHANGES_OPTIONS                                                                         \
    &lw_picture_option, &lw_normalise_option, &lw_literal_option, &lw_allow_missing_option,        \
        &lw_shape_option, &lw_weights_option

lw_status lw_run_on_models(const lw_request *request, bool *differ, lw_error *error);

#endif
