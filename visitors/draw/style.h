/* The measures, type and colours of pictures. Lengths are in points. */
#ifndef LW_VISITORS_DRAW_STYLE_H
#define LW_VISITORS_DRAW_STYLE_H

#include "scene.h"

#define LW_FONT_FAMILY "Helvetica, Arial, 'Liberation Sans', sans-serif"

enum {
    LW_TITLE_SIZE = 12, /* Bold. */
    LW_NAME_SIZE = 11,  /* Bold. */
    LW_SMALL_SIZE = 10,
    LW_LABEL_SIZE = 9,
    LW_TITLE_HEIGHT = 24,
    LW_ROW_HEIGHT = 13,
    LW_ROW_MARGIN = 4, /* Above and below the rows. */
    LW_PADDING = 9,
    LW_FRAME_HEADING = 22,
    LW_RANK_GAP = 28,
    LW_BOX_GAP = 26,
    LW_ARROW_LENGTH = 6,
};

typedef struct lw_colours {
    char line[8]; /* "#rrggbb" */
    char fill[8];
    bool is_dark; /* Its text is light. */
} lw_colours;

lw_colours lw_box_colours(const lw_box *box);

/* At least the width of valid UTF-8 in any font of LW_FONT_FAMILY but the last. */
double lw_string_width(const char *string, double size, bool is_bold);

#endif
