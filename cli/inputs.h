/* The options that say what a model is run on. */
#ifndef LW_CLI_INPUTS_H
#define LW_CLI_INPUTS_H

#include "cli.h"

#include <layerwalk/inputs.h>

extern const cli_option cli_input_option;
extern const cli_option cli_inputs_option;
extern const cli_option cli_value_option;
extern const cli_option cli_seed_option;
extern const cli_option cli_samples_option;
extern const cli_option cli_shard_option;
extern const cli_option cli_mean_option;
extern const cli_option cli_scale_option;
extern const cli_option cli_bgr_option;

enum {
    CLI_MOST_CHANNELS = 4,
};

#define CLI_INPUT_OPTIONS                                                                          \
    &cli_input_option, &cli_inputs_option, &cli_value_option, &cli_shape_option, &cli_seed_option, \
        &cli_samples_option, &cli_shard_option, &cli_mean_option, &cli_scale_option,               \
        &cli_bgr_option, &cli_weights_option

/* A model with its inputs. Start from {0}. */
typedef struct cli_subject {
    lw_network *network;
    lw_inputs *inputs;
    lw_list files;  /* lw_attribute */
    lw_list values; /* lw_attribute */
    lw_list sets;   /* const char * */
    lw_list shapes; /* lw_named_shape */
    double mean[CLI_MOST_CHANNELS];
    double scale[CLI_MOST_CHANNELS];
    /* As in lw_input_options, for the caller to set. */
    bool adds_samples;
    const lw_network *other;
    size_t step_count;
} cli_subject;

/* Loads the model and its inputs, and says what was generated. Close the subject even on failure.
 */
lw_status cli_open_subject(const cli_arguments *arguments, const char *model, cli_subject *subject,
                           lw_error *error);
/* The same for a model that the caller keeps. */
lw_status cli_open_inputs(const cli_arguments *arguments, const lw_network *network,
                          cli_subject *subject, lw_error *error);
void cli_close_subject(cli_subject *subject);

/* Adds an lw_attribute to a list, which takes over the allocated name. NULL is out of memory. */
lw_status cli_push_pair(lw_list *pairs, char *name, const char *value, lw_error *error);
void cli_free_pairs(lw_list *pairs);

#endif
