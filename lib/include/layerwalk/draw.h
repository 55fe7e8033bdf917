/* Pictures of a network. Graphviz keeps global state, so only one thread may draw at a time. */
#ifndef LAYERWALK_DRAW_H
#define LAYERWALK_DRAW_H

#include <layerwalk/network.h>

#include <stdio.h>

LW_BEGIN_DECLS

typedef enum lw_picture_format {
    LW_PICTURE_SVG,
    LW_PICTURE_DOT,
} lw_picture_format;

/* {0} gives the defaults. */
typedef struct lw_draw_options {
    lw_picture_format format;
} lw_draw_options;

/* The format that a file's extension calls for. Fails if there is none. */
LW_API LW_MUST_USE lw_status lw_picture_format_of(const char *path, lw_picture_format *format,
                                                  lw_error *error);

/* `options` may be NULL. Errors in writing stay on the stream, for its owner to find. */
LW_API LW_MUST_USE lw_status lw_draw(const lw_network *network, const lw_draw_options *options,
                                     FILE *stream, lw_error *error);

LW_END_DECLS

#endif
