/* A convolution or a product as a converter would have folded it. */
#ifndef LW_DIFF_TWINS_FOLDED_H
#define LW_DIFF_TWINS_FOLDED_H

#include "diff/twins/explain.h"

/* output = scale * (weights * padded input) + bias, with a row of weights for each channel. */
typedef struct lw_folded {
    lw_side side;
    lw_stretch *stretch;
    size_t place;
    lw_descriptor descriptor; /* Of the float kind, if the layer's is a quantised one. */
    int64_t pads[2 * LW_MAX_RANK];
    size_t pad_place; /* Of a pad layer that it takes in, or SIZE_MAX. */
    const lw_tensor *stored;
    lw_array weights;
    bool lacks_scale; /* The weights are codes, whose sums a later layer scales. */
    size_t channels;
    size_t width;
    double *scale;
    double *bias;
    size_t end_place;     /* After the last layer that it takes in. */
    const lw_layer *norm; /* A batch norm among those. */
    lw_array variance;
} lw_folded;

static inline const lw_layer *lw_folded_layer(const lw_folded *self) {
    return self->stretch->layers[self->place];
}

static inline double *lw_folded_row(const lw_folded *self, size_t channel) {
    return (double *)self->weights.data + channel * self->width;
}

/* `usual` if the list is absent. */
static inline double lw_channel_value(const lw_array *list, size_t channel, double usual) {
    return list->data != NULL ? ((const double *)list->data)[channel % lw_array_count(list)]
                              : usual;
}

/* The anchor at a place in one side's stretch, by itself. `weights` has no data if they cannot be
 * had as rows; the functions below need them. All memory is the explainer's. */
LW_MUST_USE lw_status lw_fold_anchor(lw_explainer *explainer, lw_side side, size_t place,
                                     lw_folded *self);
/* Takes in a pad of zeros before a convolution. */
void lw_fold_pads(lw_folded *self);
/* Takes in its bias, and the layers after it that scale or shift each channel. */
LW_MUST_USE lw_status lw_fold_tail(lw_explainer *explainer, lw_folded *self);
/* Sets the size of each scale so that its row comes nearest to the other's, of the same width. */
void lw_fold_to_fit(const lw_folded *self, const lw_folded *other);
/* Multiplies each row by its scale, and gives the largest magnitude. */
double lw_fold_scales(const lw_folded *self);

/* The factor that brings one row nearest to another; NaN if it is all zeros. */
double lw_fitting_factor(const double *from, const double *to, size_t width);

#endif
