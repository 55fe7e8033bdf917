/* Colours in both themes, and the widths of characters. */
#include "style.h"

#include <math.h>
#include <string.h>

/* Hues from Okabe and Ito's and Paul Tol's palettes, which were made for colour-blind readers.
 * Layers that only move data are grey, so that those that compute stand out. */
static const uint32_t family_colours[LW_FAMILY_COUNT] = {
    [LW_FAMILY_CONVOLUTION] = 0x0072b2,  [LW_FAMILY_MATRIX] = 0x5b49c4,
    [LW_FAMILY_ATTENTION] = 0xaa4499,    [LW_FAMILY_RECURRENT] = 0x9c2a62,
    [LW_FAMILY_ACTIVATION] = 0xd55e00,   [LW_FAMILY_NORMALISATION] = 0x009e73,
    [LW_FAMILY_POOLING] = 0xaa4499,      [LW_FAMILY_ELEMENTWISE] = 0xc79a00,
    [LW_FAMILY_REDUCTION] = 0x2b8a45,    [LW_FAMILY_RESAMPLING] = 0x2fa3c4,
    [LW_FAMILY_SHAPE] = 0x939ba5,        [LW_FAMILY_MOVEMENT] = 0x6b7a8c,
    [LW_FAMILY_QUANTISATION] = 0xcc6677, [LW_FAMILY_CONTROL] = 0x56626f,
    [LW_FAMILY_OTHER] = 0x8c7b66,
};

/* In light and in dark. Each step is further from the paper in lightness, so hue is not needed.
 * Red is left for culprits, and green would read as "right". */
static const uint32_t heat_colours[2][LW_HEAT_STEPS] = {
    {0xf9fbe7, 0xe4f3c2, 0xbce4bb, 0x8ad0c4, 0x55b4cd, 0x2671b0, 0x1f3379},
    {0x22263c, 0x312d5e, 0x493277, 0x683a85, 0x8e447f, 0xf09a52, 0xfbdc8c},
};

static const uint32_t hue_colours[2][LW_HUE_COUNT] = {
    {0xc8102e, 0x0072b2, 0x007a5a, 0x9a6700, 0x8e3d9e},
    {0xff7b72, 0x56b4e9, 0x3fd0a0, 0xf0c244, 0xd9a0f0},
};

const lw_palette *lw_palette_of(bool is_dark) {
    static const lw_palette palettes[] = {
        {0xffffff, 0x1b222a, 0x59636e, 0x6e7781, 0xc5ccd3},
        {0x14181d, 0xe8edf2, 0x9aa5b1, 0x7d8793, 0x3c454f},
    };
    return &palettes[is_dark];
}

static uint32_t mix(uint32_t base, uint32_t colour, uint32_t percent) {
    uint32_t mixed = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        uint32_t sum =
            (base >> shift & 0xff) * (100 - percent) + (colour >> shift & 0xff) * percent;
        mixed |= sum / 100 << shift;
    }
    return mixed;
}

lw_colours lw_tone_colours(int tone, bool is_dark) {
    const lw_palette *palette = lw_palette_of(is_dark);
    if (tone < LW_TONE_HEAT) {
        uint32_t colour = family_colours[tone];
        return (lw_colours){mix(colour, palette->ink, is_dark ? 22 : 0),
                            mix(palette->paper, colour, is_dark ? 42 : 22), false};
    }
    if (tone < LW_TONE_HUE) {
        uint32_t colour = heat_colours[is_dark][tone - LW_TONE_HEAT];
        return (lw_colours){mix(colour, palette->ink, 28), colour, tone >= LW_TONE_HUE - 2};
    }
    if (tone < LW_TONE_PLAIN) {
        uint32_t colour = hue_colours[is_dark][tone - LW_TONE_HUE];
        return (lw_colours){colour, colour, true};
    }
    /* The network's own inputs and outputs are the boldest boxes; a sub-graph's are quieter. */
    uint32_t bold = mix(palette->ink, palette->paper, 8);
    uint32_t quiet = mix(palette->edge, palette->paper, 20);
    uint32_t shade = mix(palette->paper, palette->edge, 12);
    const lw_colours others[] = {
        {palette->rule, shade, false},
        {bold, palette->paper, false},
        {bold, bold, true},
        {quiet, palette->paper, false},
        {quiet, shade, false},
        {mix(palette->rule, 0x4f7cac, 35), mix(palette->paper, 0x4f7cac, is_dark ? 10 : 6), false},
    };
    return others[tone - LW_TONE_PLAIN];
}

int lw_box_tone(const lw_plan *plan, const lw_box *box) {
    if (box->role == LW_BOX_BLOCK || box->role == LW_BOX_OUTLINE) {
        return LW_TONE_BLOCK;
    }
    if (box->role == LW_BOX_OUTPUT) {
        return box->is_nested ? LW_TONE_INNER_OUTPUT : LW_TONE_OUTPUT;
    }
    if (box->tensor != NULL) {
        return box->role == LW_BOX_INPUT && !box->is_nested ? LW_TONE_INPUT : LW_TONE_INNER_INPUT;
    }
    if (plan->options.overlay == NULL) {
        return (int)(box->role == LW_BOX_GROUP
                         ? box->family
                         : lw_kind_describe(lw_layer_kind(box->layer))->family);
    }
    return isnan(box->value) ? LW_TONE_PLAIN : LW_TONE_HEAT + lw_heat_of(plan, box->value);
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
