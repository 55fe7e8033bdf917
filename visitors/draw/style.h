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
    LW_TAG_HEIGHT = 16, /* A category, above the title. */
    LW_ROW_HEIGHT = 13,
    LW_ROW_MARGIN = 4, /* Above and below the rows. */
    LW_PADDING = 9,
    LW_FRAME_HEADING = 22,
    LW_RANK_GAP = 28,
    LW_BOX_GAP = 26,
    LW_ARROW_LENGTH = 6,
    LW_PORT_SIZE = 6,
    LW_BADGE_WIDTH = 52,
    LW_BLOCK_HEADING = 34,
    LW_BLOCK_PADDING = 16,
    LW_OUTLINE_PADDING = 12,
    LW_MARGIN = 20,
    LW_MOST_OBLONG = 2, /* An overview's long side, over its short one. */
};

/* A tone is a pair of colours: one for each family, step of heat and hue, and these. */
enum {
    LW_TONE_HEAT = LW_FAMILY_COUNT,
    LW_TONE_HUE = LW_TONE_HEAT + LW_HEAT_STEPS,
    LW_TONE_PLAIN = LW_TONE_HUE + LW_HUE_COUNT, /* What an overlay says nothing of. */
    LW_TONE_INPUT,
    LW_TONE_OUTPUT,
    LW_TONE_INNER_INPUT,
    LW_TONE_INNER_OUTPUT,
    LW_TONE_BLOCK,
    LW_TONE_COUNT,
};

typedef struct lw_colours {
    uint32_t line;
    uint32_t fill;
    bool is_strong; /* Text on it has the paper's colour. */
} lw_colours;

typedef struct lw_palette {
    uint32_t paper;
    uint32_t ink;
    uint32_t faint_ink;
    uint32_t edge;
    uint32_t rule;
} lw_palette;

const lw_palette *lw_palette_of(bool is_dark);
lw_colours lw_tone_colours(int tone, bool is_dark);
int lw_box_tone(const lw_plan *plan, const lw_box *box);

/* At least the width of valid UTF-8 in any font of LW_FONT_FAMILY but the last. */
double lw_string_width(const char *string, double size, bool is_bold);

#endif
