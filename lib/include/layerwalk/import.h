/* Arrays that were saved elsewhere, such as on a device, presented as a run of a network. */
#ifndef LAYERWALK_IMPORT_H
#define LAYERWALK_IMPORT_H

#include <layerwalk/builder.h>
#include <layerwalk/caller.h>
#include <layerwalk/run.h>

LW_BEGIN_DECLS

typedef struct lw_import_options {
    /* Each an .npz or .safetensors file, Polygraphy's JSON, or a folder with a file for each array,
     * which is one sample; or a folder of those. Any of the tensors may be absent. */
    lw_names sets;
    union {
        lw_numerics numerics; /* How the device computed. */
        lw_dtype precision;   /* Short for `numerics.storage`. */
    };
    /* What computed them, such as "torch", and its version. NULL records "import". */
    const char *source;
    const char *version;
    const char *layout; /* Of the tensors of four axes, such as "nhwc". NULL finds it. */
    const char *map;    /* The path of a CSV file that states what files hold, or NULL. */
    const char *note;   /* What whoever judges the run should be told, or NULL. */
    lw_caller caller;
    /* Where the model's inputs are, if not among the other arrays: as one of `sets`, with a sample
     * for each of theirs. May be NULL. */
    const char *inputs;
} lw_import_options;

/* Takes the visitor through the layers as lw_run() does. Fails if a sample has no array that a
 * layer of the network computes; other arrays that match nothing are named in the run's notes. */
LW_API LW_MUST_USE lw_status lw_import(const lw_network *network, const lw_import_options *options,
                                       const lw_visitor *visitor, void *self, lw_error *error);

LW_END_DECLS

#endif
