/* The state behind lw_inputs, and its parts. */
#ifndef LW_JOBS_INPUTS_INPUTS_H
#define LW_JOBS_INPUTS_INPUTS_H

#include "graph/network.h"
#include "jobs/inputs/decoder.h"
#include "trace/bundle.h"

#include <layerwalk/inputs.h>

/* Which elements make sense for an input, going by how the model uses it. */
typedef struct lw_input_domain {
    bool is_mask;  /* Ones, then zeros, along the last axis. */
    bool is_range; /* Whole numbers from `lowest` to `highest`. */
    int64_t lowest;
    int64_t highest;
    bool is_lengths; /* Of each row of another input. */
    int64_t longest; /* The size of those rows in the current sample; 0 if it is not known. */
    bool is_factor;  /* A setting that scales other tensors, such as a speed. */
    bool is_data;    /* Real numbers that may be large: no mask, setting or source of sizes. */
} lw_input_domain;

typedef struct lw_input {
    const lw_tensor *tensor;
    lw_list files;     /* const char *: one for all samples, or one for each. */
    const char *value; /* From lw_input_options.values. */
    lw_shape shape;    /* As declared, or as the options say. */
    lw_input_domain domain;
    lw_array array;          /* In the current sample. */
    bool is_sized_by_length; /* A raw file's length gave it an open size. */
    bool is_made;            /* Its elements in that sample came from no file. */
    /* In the sample that was last sized: `shape` with the sizes that weights fix, and all sizes. */
    lw_shape asked;
    lw_shape usual;
    lw_shape stressed; /* In the added sample. */
} lw_input;

struct lw_inputs {
    const lw_network *network;
    lw_input_options options;
    lw_input *inputs;
    size_t count;
    lw_list sets; /* const char *: one for all samples, or one for each. */
    lw_bundle current_set;
    lw_decoder decoder;
    lw_feed feed;
    size_t current;     /* The sample in the inputs' arrays, or SIZE_MAX. */
    size_t sized;       /* The sample that the `usual` shapes are of, or SIZE_MAX. */
    size_t passed_over; /* Files in the folders of samples that are no input. */
    const char *first_passed_over;
    lw_text choices;
    lw_arena arena;
};

static inline bool lw_input_is_generated(const lw_input *input) {
    return input->is_made && input->value == NULL;
}

/* Adds a list of what the model expects to the error's message. */
lw_status lw_inputs_refuse(const lw_inputs *self, lw_error *error);

/* Adds a sample for a file, or for each file in a folder that is named as an input can be. */
LW_MUST_USE lw_status lw_input_add_files(lw_inputs *self, lw_input *input, const char *path,
                                         lw_error *error);
/* Reads the arrays that files give for a sample, in the model's types. */
LW_MUST_USE lw_status lw_inputs_read(lw_inputs *self, size_t sample, lw_error *error);

/* Gives each input that has no array a size, and makes its elements. */
LW_MUST_USE lw_status lw_inputs_make(lw_inputs *self, size_t sample, lw_error *error);
/* The same with the `stressed` shapes, and the elements of an added sample. */
LW_MUST_USE lw_status lw_inputs_make_stressed(lw_inputs *self, lw_error *error);
/* Whether the model works out with those shapes. It may replace the arrays that are made. */
LW_MUST_USE lw_status lw_inputs_try_stressed(lw_inputs *self, bool *fits, lw_error *error);
/* Sets those shapes. The first sample must be the current one, and its arrays may be replaced. */
LW_MUST_USE lw_status lw_inputs_choose_stressed(lw_inputs *inputs, lw_error *error);

/* Sizes for a decode step, or else for a prefill, as far as the model and the user leave them open.
 * Returns false if the model is no decoder, or if no sizes add up. */
bool lw_inputs_choose_spans(const lw_inputs *self, bool decodes, lw_spans *spans);
/* Makes a decoder's generated mask, positions and lengths agree with the sizes of its arrays. */
void lw_inputs_reconcile(lw_inputs *self, bool is_stressed);

bool lw_may_be_batch(const lw_network *network, const lw_shape *shape, int axis);

/* Bare elements of the input's type. */
LW_MUST_USE lw_status lw_input_read_raw(lw_input *input, lw_bytes file, lw_error *error);
/* Gives the input an array of float64. */
LW_MUST_USE lw_status lw_input_read_image(lw_input *input, const lw_image_options *options,
                                          lw_bytes file, lw_error *error);

lw_input_domain lw_input_find_domain(const lw_tensor *input);
/* Sets `is_data` in the domain of each input. */
LW_MUST_USE lw_status lw_inputs_find_data(lw_inputs *self, lw_error *error);
/* Allocates the input's array, and fills it from its value, or at random. */
LW_MUST_USE lw_status lw_input_fill(lw_input *input, uint64_t seed, size_t sample, bool is_stressed,
                                    lw_error *error);
/* Whether an added sample gives it another sort of elements than other samples do. */
bool lw_input_is_stressed(const lw_input *input);

/* Replaces `array` by its elements as `dtype`. Fails if a value would change by more than rounding
 * in a float type. */
LW_MUST_USE lw_status lw_array_adapt(lw_array *array, lw_dtype dtype, lw_error *error);

#endif
