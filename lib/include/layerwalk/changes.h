/* What changed between two networks, in structure and weights. Neither is run. */
#ifndef LAYERWALK_CHANGES_H
#define LAYERWALK_CHANGES_H

#include <layerwalk/overlay.h>

#include <stdio.h>

LW_BEGIN_DECLS

typedef enum lw_reading {
    LW_READ_BY_FORMAT, /* Literally if both are of one format, and otherwise normalised. */
    LW_READ_LITERALLY, /* Every layer counts, as it is in its file. */
    /* Layouts, fused activations, pads and folded batch norms make no difference. */
    LW_READ_NORMALISED,
} lw_reading;

/* {0} gives the defaults. */
typedef struct lw_changes_options {
    lw_reading reading;
    /* Real weights count as the same within absolute + relative * |a|. */
    double absolute;
    double relative;
    /* Lets networks agree although some weights are out of reach, which is otherwise an error. */
    bool allow_missing;
} lw_changes_options;

/* Text is as in the models, and not yet printable. */
typedef struct lw_difference {
    const char *field;     /* A field of the descriptor, or a phrase such as "weights shape". */
    const char *values[2]; /* In a and in b. For the values of a weight, its names. */

    /* For the values of a weight; otherwise 0. */
    size_t count;
    size_t differing;
    double max_error;
    double relative_l2;
} lw_difference;

typedef enum lw_change_type {
    LW_CHANGE_ADDED,
    LW_CHANGE_REMOVED,
    LW_CHANGE_CHANGED,
} lw_change_type;

/* One layer, input or output. Each pair is for a and b, with NULL on a side that lacks it. */
typedef struct lw_change {
    lw_change_type type;
    const char *kind;  /* In b if it is there. Or else "input" or "output". */
    const char *title; /* "max pool" */
    const char *names[2];
    const lw_layer *layers[2];   /* NULL for an input or an output. */
    const lw_tensor *tensors[2]; /* That input or output, or the layer's first result. */
    const lw_layer *after;       /* The nearest layer before it that b has; may be NULL. */
    const lw_difference *differences;
    size_t difference_count;
} lw_change;

typedef struct lw_renaming {
    const char *what; /* "layer", "input" or "output". */
    const char *names[2];
} lw_renaming;

/* It borrows from both networks. */
typedef struct lw_changes {
    const lw_network *networks[2];
    bool normalised;
    const lw_change *changes; /* In the order of b. None means that the two agree. */
    size_t change_count;
    const lw_renaming *renamings; /* These are no changes. */
    size_t renaming_count;
    size_t layers_paired;
    size_t layers_reshaped; /* Not changed themselves, but given other shapes by a change. */
    size_t tensors_compared;
    size_t weights_compared;
    size_t weights_refolded; /* They differ only as two foldings of one batch norm do. */
    size_t weights_unread;   /* Their values are missing from both sides. */
    size_t weights_rounded;  /* One is the other, rounded to a narrower type or to a grid. */
} lw_changes;

/* `options` may be NULL. The caller frees the changes. */
LW_API LW_MUST_USE lw_status lw_diff_networks(const lw_network *a, const lw_network *b,
                                              const lw_changes_options *options,
                                              lw_changes **changes, lw_error *error);
LW_API void lw_changes_free(lw_changes *changes);

/* "added", "removed" or "changed". */
LW_API const char *lw_change_type_name(lw_change_type type);
/* "strides: [2, 2] -> [1, 1]". Long values are cut to where they differ. Not yet printable. */
LW_API void lw_text_difference(lw_text *text, const lw_difference *difference);

/* Without `all`, a long list is cut. Errors in writing stay on the stream. */
LW_API LW_MUST_USE lw_status lw_report_changes(const lw_changes *changes, bool all, FILE *stream,
                                               lw_error *error);
LW_API LW_MUST_USE lw_status lw_report_changes_json(const lw_changes *changes, FILE *stream,
                                                    lw_error *error);

/* Draws network b with its changes tagged, and the layers that it lost dashed. `options` is as for
 * lw_draw(), whose overlay is replaced. */
struct lw_draw_options;
LW_API LW_MUST_USE lw_status lw_draw_changes(const lw_changes *changes,
                                             const struct lw_draw_options *options, FILE *stream,
                                             lw_error *error);

LW_END_DECLS

#endif
