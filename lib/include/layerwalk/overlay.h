/* Overlays: what a picture says of layers beyond their descriptors. A mark gives a layer a value,
 * which colours it on a scale, or a category, which tags it; the picture has a legend of both. */
#ifndef LAYERWALK_OVERLAY_H
#define LAYERWALK_OVERLAY_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

/* Colour-blind readers can tell these apart, in light and in dark pictures. */
typedef enum lw_hue {
    LW_HUE_RED,
    LW_HUE_BLUE,
    LW_HUE_GREEN,
    LW_HUE_AMBER,
    LW_HUE_PURPLE,
    LW_HUE_COUNT,
} lw_hue;

typedef struct lw_category {
    const char *label; /* A word or two: "culprit", "added". */
    lw_hue hue;
} lw_category;

typedef struct lw_mark {
    const lw_layer *layer;
    double value; /* If `has_value`: from 0. NaN counts as infinite. */
    /* NULL, or one of the overlay's. Such a layer is never folded or tucked away. */
    const lw_category *category;
    const char *note; /* NULL, or short lines for the box of a layer that has a category. */
    /* If `is_absent`, `layer` is of another network. It is drawn dashed, below this layer of this
     * network, or at the top if that is NULL. */
    const lw_layer *after;
    bool has_value;
    bool is_absent;
} lw_mark;

typedef enum lw_unit {
    LW_UNIT_NUMBER,  /* "3.1e-05" */
    LW_UNIT_SECONDS, /* "1.2 ms" */
    LW_UNIT_COUNT,   /* "4.1 G" */
} lw_unit;

/* Everything is borrowed, and text need not be printable. */
typedef struct lw_overlay {
    const char *title;    /* Of the legend; may be NULL. */
    const lw_mark *marks; /* Of two for one layer, the last counts. */
    size_t mark_count;
    const lw_category *categories;
    size_t category_count;

    /* If any mark has a value: */
    const char *label; /* What boxes call it: "error". */
    lw_unit unit;
    bool adds_up; /* Several layers together have the sum of their values, and not the greatest. */
    /* The ends of the scale, which is logarithmic. If both are 0, the values decide. */
    double lowest;
    double highest;
} lw_overlay;

/* These make an overlay for a network, which must outlive it. The caller frees it. */

LW_API LW_MUST_USE lw_status lw_overlay_multiply_adds(const lw_network *network,
                                                      lw_overlay **overlay, lw_error *error);

/* Each layer's mean time for a sample. Fails if the run is of another model, or has no times. */
struct lw_recording;
LW_API LW_MUST_USE lw_status lw_overlay_time(const lw_network *network,
                                             const struct lw_recording *run, lw_overlay **overlay,
                                             lw_error *error);

/* Each layer's worst relative L2 error, with the culprits tagged. Fails unless the network is the
 * model of one of the runs. */
struct lw_diff;
LW_API LW_MUST_USE lw_status lw_overlay_error(const lw_network *network, const struct lw_diff *diff,
                                              lw_overlay **overlay, lw_error *error);

/* Only for what those three made. */
LW_API void lw_overlay_free(lw_overlay *overlay);

LW_END_DECLS

#endif
