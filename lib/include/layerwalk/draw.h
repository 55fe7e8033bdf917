/* Pictures of a network. Graphviz keeps global state, so only one thread may draw at a time. */
#ifndef LAYERWALK_DRAW_H
#define LAYERWALK_DRAW_H

#include <layerwalk/builder.h>
#include <layerwalk/overlay.h>

#include <stdio.h>

LW_BEGIN_DECLS

typedef enum lw_picture_format {
    LW_PICTURE_SVG,
    LW_PICTURE_DOT,
    LW_PICTURE_PNG, /* This and PDF load librsvg when they are first used. */
    LW_PICTURE_PDF,
    /* An <svg> element for the script of an HTML report: it has layer ids, and no tooltips. */
    LW_PICTURE_ELEMENT,
} lw_picture_format;

/* Folding draws repeated blocks once, and tucks away arithmetic on shapes and weights. */
typedef enum lw_folding {
    LW_FOLD_LARGE, /* If there are over 100 layers to draw. */
    LW_FOLD_NEVER,
    LW_FOLD_ALWAYS,
} lw_folding;

typedef enum lw_theme {
    LW_THEME_AUTO, /* An SVG follows its viewer, and other formats are light. */
    LW_THEME_LIGHT,
    LW_THEME_DARK,
} lw_theme;

typedef enum lw_naming {
    LW_NAMES_AUTO, /* In a part, and for the layers that an overlay tags. */
    LW_NAMES_ALWAYS,
    LW_NAMES_NEVER,
} lw_naming;

typedef enum lw_flow {
    LW_FLOW_DOWN,
    LW_FLOW_RIGHT,
} lw_flow;

/* Each name is that of a layer, else of a tensor, else a glob for layers. {0} is everything. */
typedef struct lw_part {
    lw_names from;   /* Only what follows these, */
    lw_names to;     /* and leads to these. */
    lw_names around; /* Or else, what is at most `radius` layers before or after these. */
    size_t radius;
} lw_part;

/* {0} gives the defaults. */
typedef struct lw_draw_options {
    lw_picture_format format;
    lw_folding folding;
    lw_theme theme;
    lw_part part;
    const lw_overlay *overlay; /* May be NULL. */
    lw_naming naming;
    lw_flow direction;
    /* A box for each idiom or stage, on one page. It is of the whole network, so it takes no part
     * and no absent marks, and `folding` plays no role. */
    bool is_overview;
} lw_draw_options;

/* The format that a file's extension calls for. Fails if there is none. */
LW_API LW_MUST_USE lw_status lw_picture_format_of(const char *path, lw_picture_format *format,
                                                  lw_error *error);

/* `options` may be NULL. Fails with LW_ERROR_LIMIT if the picture is too large for PNG or PDF.
 * Errors in writing stay on the stream, for its owner to find. */
LW_API LW_MUST_USE lw_status lw_draw(const lw_network *network, const lw_draw_options *options,
                                     FILE *stream, lw_error *error);

LW_END_DECLS

#endif
