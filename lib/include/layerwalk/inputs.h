/* A model's inputs: read from files, given as values, or generated. */
#ifndef LAYERWALK_INPUTS_H
#define LAYERWALK_INPUTS_H

#include <layerwalk/backend.h>

LW_BEGIN_DECLS

typedef struct lw_inputs lw_inputs;

/* An element is (pixel - mean) * scale, with pixels from 0 to 255, or to 65535 in a picture of 16
 * bits. Each list has one number, or one for each of the model's channels. Unless it is given, the
 * scale makes white 1 for a float input. A quantised input gets the codes of those numbers. */
typedef struct lw_image_options {
    lw_floats mean;
    lw_floats scale;
    bool bgr;
} lw_image_options;

/* {0} generates one sample. All of it is borrowed until the inputs are freed. */
typedef struct lw_input_options {
    /* An input's name and a file: .npy, .npz, .pb, raw bytes (.bin, .raw, .dat), or a
     * picture, which is resized to fit. A name that is repeated, or a folder of such files, gives
     * further samples. */
    lw_attributes files;
    /* Each an .npz file, or a folder of .npy or .pb files, with every input of one sample; or a
     * folder of those. */
    const char *const *sets;
    size_t set_count;
    /* An input's name and its numbers: one for all elements, or one for each, between commas. */
    lw_attributes values;
    /* Sizes for generated inputs. Other open dimensions are given sizes that work. */
    const lw_named_shape *shapes;
    size_t shape_count;
    uint64_t seed;
    size_t sample_count; /* 0 for as many as the files hold, or else one. */
    lw_image_options image;
    /* Serves only every `shard_count`th sample, starting at `shard`, which counts from 0. */
    size_t shard;
    size_t shard_count;
    /* For lw_compare(): where something is generated, adds a sample that is made to find faults. It
     * has a batch above 1, small open sizes that differ, masks padded at either end, and large
     * values. None is added that would repeat the first, or with `sample_count` or `shard_count`.
     */
    bool adds_samples;
    /* Optional: the other model of the comparison. The added sample keeps the sizes that it fixes,
     * and may have sizes that only it can run. */
    const lw_network *other;
    /* For lw_compare() with as many steps, in place of `sample_count`: serves a sample for each, or
     * only one if they would all be the same. None is added. */
    size_t step_count;
} lw_input_options;

/* Checks the options against the model and prepares the first sample. The caller frees the inputs,
 * before the network. */
LW_API LW_MUST_USE lw_status lw_inputs_open(const lw_network *network,
                                            const lw_input_options *options, lw_inputs **inputs,
                                            lw_error *error);
LW_API void lw_inputs_free(lw_inputs *inputs);

/* Borrowed from the inputs. */
LW_API const lw_feed *lw_inputs_feed(const lw_inputs *inputs);

/* What was generated, sized by a raw file's length or passed over; "" if nothing was. Borrowed, and
 * not yet printable. */
LW_API const char *lw_inputs_choices(const lw_inputs *inputs);

LW_END_DECLS

#endif
