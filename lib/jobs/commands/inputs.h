/* The options that say what a model is run on. */
#ifndef LW_JOBS_COMMANDS_INPUTS_H
#define LW_JOBS_COMMANDS_INPUTS_H

#include "jobs/commands/request.h"

#include <layerwalk/inputs.h>
#include <layerwalk/ports.h>

extern const lw_command_option lw_input_option;
extern const lw_command_option lw_inputs_option;
extern const lw_command_option lw_value_option;
extern const lw_command_option lw_seed_option;
extern const lw_command_option lw_samples_option;
extern const lw_command_option lw_shard_option;
extern const lw_command_option lw_mean_option;
extern const lw_command_option lw_scale_option;
extern const lw_command_option lw_bgr_option;

enum {
    LW_MOST_CHANNELS = 4,
};

#define LW_INPUT_OPTIONS                                                                           \
    &lw_input_option, &lw_inputs_option, &lw_value_option, &lw_shape_option, &lw_seed_option,      \
        &lw_samples_option, &lw_shard_option, &lw_mean_option, &lw_scale_option, &lw_bgr_option,   \
        &lw_weights_option

/* A model with its inputs. Start from {0}. */
typedef struct lw_fed_model {
    lw_network *network;
    lw_inputs *inputs;
    lw_list files;  /* lw_attribute */
    lw_list values; /* lw_attribute */
    lw_list sets;   /* const char * */
    lw_list shapes; /* lw_named_shape */
    double mean[LW_MOST_CHANNELS];
    double scale[LW_MOST_CHANNELS];
    /* As in lw_input_options, for the caller to set. */
    bool adds_samples;
    const lw_network *other;
    size_t step_count;
} lw_fed_model;

/* Loads the model and its inputs, and says what was generated. Close the subject even on failure.
 */
lw_status lw_open_fed_model(const lw_request *request, const char *model, lw_fed_model *subject,
                            lw_error *error);
/* The same for a model that the caller keeps. */
lw_status lw_open_inputs(const lw_request *request, const lw_network *network,
                         lw_fed_model *subject, lw_error *error);
void lw_close_fed_model(lw_fed_model *subject);

/* From "I/N", with `index` from 0. Leaves both alone if the option was not given. */
lw_status lw_read_shard(const lw_request *request, const lw_command_option *option, size_t *index,
                        size_t *shard_count, lw_error *error);

/* Names and values can both hold "=". This finds the one in NAME=VALUE that ends the name of one of
 * the ports, or gives NULL. */
const char *lw_equals_after_port(lw_ports ports, const char *given);

/* Adds an lw_attribute to a list, which takes over the allocated name. NULL is out of memory. */
lw_status lw_push_pair(lw_list *pairs, char *name, const char *value, lw_error *error);
void lw_free_pairs(lw_list *pairs);

#endif
