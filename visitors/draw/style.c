/* Colours by family, and the widths of characters. */
#include "style.h"

#include <string.h>

/* Hues from Okabe and Ito's and Paul Tol's palettes, which were made for colour-blind readers.
 * Layers that only move data are grey, so that those that compute stand out. */
static const uint32_t family_colours[LW_FAMILY_COUNT] = {
    [LW_FAMILY_CONVOLUTION] = 0x0072b2,  [LW_FAMILY_MATRIX] = 0x4b3ca7,
    [LW_FAMILY_ATTENTION] = 0xaa4499,    [LW_FAMILY_RECURRENT] = 0x882255,
    [LW_FAMILY_ACTIVATION] = 0xd55e00,   [LW_FAMILY_NORMALISATION] = 0x009e73,
    [LW_FAMILY_POOLING] = 0xaa4499,      [LW_FAMILY_ELEMENTWISE] = 0xc79a00,
    [LW_FAMILY_REDUCTION] = 0x117733,    [LW_FAMILY_RESAMPLING] = 0x2fa3c4,
    [LW_FAMILY_SHAPE] = 0x939ba5,        [LW_FAMILY_MOVEMENT] = 0x6b7a8c,
    [LW_FAMILY_QUANTISATION] = 0xcc6677, [LW_FAMILY_CONTROL] = 0x3d4752,
    [LW_FAMILY_OTHER] = 0x8c7b66,
};

static uint32_t tint(uint32_t colour) {
    uint32_t tinted = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        uint32_t channel = colour >> shift & 0xff;
        tinted |= (0xff - (0xff - channel) / 5) << shift;
    }
    return tinted;
}

lw_colours lw_box_colours(const lw_box *box) {
    /* The network's own inputs and outputs are the boldest boxes; a sub-graph's are quieter. */
    if (box->role == LW_BOX_REFERENCE || (box->role == LW_BOX_INPUT && box->is_nested)) {
        return (lw_colours){.line = "#8a929c", .fill = "#ffffff"};
    }
    if (box->role == LW_BOX_INPUT) {
        return (lw_colours){.line = "#2b333c", .fill = "#ffffff"};
    }
    if (box->role == LW_BOX_OUTPUT) {
        return box->is_nested ? (lw_colours){.line = "#8a929c", .fill = "#eef0f3"}
                              : (lw_colours){.line = "#2b333c", .fill = "#2b333c", .is_dark = true};
    }
    uint32_t colour = family_colours[lw_kind_describe(lw_layer_kind(box->layer))->family];
    lw_colours colours = {0};
    snprintf(colours.line, sizeof colours.line, "#%06x", colour & 0xffffff);
    snprintf(colours.fill, sizeof colours.fill, "#%06x", tint(colour) & 0xffffff);
    return colours;
}

/* From the space to the tilde, in hundredths of the font's size, rounded up. */
static const unsigned char regular_widths[] = {
    28, 28, 36, 56, 56, 89, 67, 20, 34,  34, 39, 59, 28, 34, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56,
    56, 56, 28, 28, 59, 59, 59, 56, 102, 67, 67, 73, 73, 67, 62, 78, 73, 28, 50, 67, 56, 84, 73, 78,
    67, 78, 73, 67, 62, 73, 67, 95, 67,  67, 62, 28, 28, 28, 47, 56, 34, 56, 56, 50, 56, 56, 28, 56,
    56, 23, 23, 50, 23, 84, 56, 56, 56,  56, 34, 50, 28, 56, 50, 73, 50, 50, 50, 34, 26, 34, 59};
static const unsigned char bold_widths[] = {
    28, 34, 48, 56, 56, 89, 73, 24, 34, 34, 39, 59, 28, 34, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56,
    56, 56, 34, 34, 59, 59, 59, 62, 98, 73, 73, 73, 73, 67, 62, 78, 73, 28, 56, 73, 62, 84, 73, 78,
    67, 78, 73, 67, 62, 73, 67, 95, 67, 67, 62, 34, 28, 34, 59, 56, 34, 56, 62, 56, 62, 56, 34, 62,
    62, 28, 28, 56, 28, 89, 62, 62, 62, 62, 39, 56, 34, 62, 56, 78, 56, 56, 50, 39, 28, 39, 59};

static int character_width(const char *character, bool is_bold) {
    unsigned char byte = (unsigned char)character[0];
    if (byte >= ' ' && byte <= '~') {
        return is_bold ? bold_widths[byte - ' '] : regular_widths[byte - ' '];
    }
    if (strncmp(character, "×", strlen("×")) == 0) {
        return 59;
    }
    /* Any other character counts once, by its first byte, and generously. */
    if (byte >= 0xf0) {
        return 140;
    }
    return byte >= 0xc0 ? 105 : 0;
}

double lw_string_width(const char *string, double size, bool is_bold) {
    double hundredths = 0;
    for (; *string != '\0'; string++) {
        hundredths += character_width(string, is_bold);
    }
    return hundredths * size / 100;
}
