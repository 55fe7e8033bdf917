/* `layerwalk diff` on two models. */
#ifndef LW_CLI_CHANGES_H
#define LW_CLI_CHANGES_H

#include "cli.h"

extern const cli_option cli_picture_option;
extern const cli_option cli_normalise_option;
extern const cli_option cli_literal_option;
extern const cli_option cli_allow_missing_option;

#define CLI_CHANGES_OPTIONS                                                                        \
    &cli_picture_option, &cli_normalise_option, &cli_literal_option, &cli_allow_missing_option,    \
        &cli_shape_option, &cli_weights_option

lw_status cli_run_on_models(const cli_arguments *arguments, bool *differ, lw_error *error);

#endif
