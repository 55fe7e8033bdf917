/* Shapes, lettering and the style sheet. */
#include "canvas.h"

#include <math.h>

/* A large picture has millions of these, and printf would take most of its time. */
static void append_count(lw_text *text, uint64_t count) {
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + count % 10);
        count /= 10;
    } while (count > 0);
    lw_text_append_bytes(text, digits + first, sizeof digits - first);
}

void lw_text_length(lw_text *text, double length) {
    uint64_t tenths = (uint64_t)llround(fabs(length) * 10);
    lw_text_append(text, length < 0 && tenths > 0 ? "-" : "");
    append_count(text, tenths / 10);
    if (tenths % 10 != 0) {
        lw_text_append(text, ".");
        append_count(text, tenths % 10);
    }
}

void lw_svg_length(lw_xml *xml, const char *attribute, double length) {
    lw_text_length(&xml->value, length);
    lw_xml_set_value(xml, attribute);
}

static void append_tone(lw_text *text, int tone) {
    bool is_heat = tone >= LW_TONE_HEAT && tone < LW_TONE_HUE;
    lw_text_append(text, is_heat ? "heat" : "tone");
    append_count(text, (uint64_t)(is_heat ? tone - LW_TONE_HEAT : tone));
}

void lw_svg_tone(lw_xml *xml, int tone, const char *more) {
    append_tone(&xml->value, tone);
    if (more != NULL) {
        lw_text_append(&xml->value, " ");
        lw_text_append(&xml->value, more);
    }
    lw_xml_set_value(xml, "class");
}

void lw_svg_group(lw_xml *xml, const char *class) {
    lw_xml_start(xml, "g");
    lw_xml_set(xml, "class", class);
}

void lw_svg_rectangle(lw_xml *xml, lw_area area, double corner) {
    lw_xml_start(xml, "rect");
    lw_svg_length(xml, "x", area.left);
    lw_svg_length(xml, "y", area.top);
    lw_svg_length(xml, "width", area.width);
    lw_svg_length(xml, "height", area.height);
    lw_svg_length(xml, "rx", corner);
}

void lw_svg_text(lw_xml *xml, double x, double middle, const char *class, const char *text) {
    lw_xml_start(xml, "text");
    lw_svg_length(xml, "x", x);
    lw_svg_length(xml, "y", middle + (class[0] == 't' ? 4 : 3.5));
    lw_xml_set(xml, "class", class);
    lw_xml_text(xml, text);
    lw_xml_end(xml);
}

static void append_lettering(lw_text *css) {
    lw_text_format(css,
                   ".lw text{font-size:%dpx}\n"
                   ".lw .title{font-size:%dpx;font-weight:bold;text-anchor:middle}\n"
                   ".lw .name{font-size:%dpx;font-weight:bold;text-anchor:middle}\n"
                   ".lw .heading{font-size:%dpx;font-weight:bold}\n"
                   ".lw .shape{font-size:%dpx}\n"
                   ".lw .bold{font-weight:bold}\n"
                   ".lw .mid{text-anchor:middle}\n"
                   ".lw .end{text-anchor:end}\n"
                   ".lw .dashed{stroke-dasharray:4 3}\n"
                   ".lw .wire{fill:none;marker-end:url(#arrow)}\n"
                   ".lw path.band,.lw rect.patch{stroke:none}\n"
                   ".lw rect.ring{fill:none;stroke-width:2.5}\n",
                   LW_SMALL_SIZE, LW_TITLE_SIZE, LW_NAME_SIZE, LW_NAME_SIZE, LW_LABEL_SIZE);
}

static void append_colours(lw_text *css, bool is_dark) {
    const lw_palette *palette = lw_palette_of(is_dark);
    for (int tone = 0; tone < LW_TONE_COUNT; tone++) {
        lw_colours colours = lw_tone_colours(tone, is_dark);
        lw_text_append(css, ".lw .");
        append_tone(css, tone);
        lw_text_format(css, "{stroke:#%06x;fill:#%06x}\n", colours.line, colours.fill);
    }
    lw_text_format(css,
                   ".lw text,.lw rect.badge{fill:#%06x}\n"
                   ".lw text.faint,.lw text.shape{fill:#%06x}\n"
                   ".lw rect.paper,.lw text.reversed{fill:#%06x}\n"
                   ".lw .wire,.lw .stem{stroke:#%06x}\n"
                   ".lw .tip{fill:#%06x}\n"
                   ".lw .ruled{stroke:#%06x}\n",
                   palette->ink, palette->faint_ink, palette->paper, palette->edge, palette->edge,
                   palette->rule);
}

void lw_svg_definitions(lw_xml *xml, lw_theme theme) {
    lw_xml_start(xml, "style");
    append_lettering(&xml->value);
    append_colours(&xml->value, theme == LW_THEME_DARK);
    if (theme == LW_THEME_AUTO) {
        lw_text_append(&xml->value, "@media (prefers-color-scheme:dark){\n");
        append_colours(&xml->value, true);
        lw_text_append(&xml->value, "}\n");
    }
    lw_xml_text(xml, lw_text_string(&xml->value));
    lw_text_clear(&xml->value);
    lw_xml_end(xml);
    lw_xml_start(xml, "defs");
    lw_xml_start(xml, "marker");
    lw_xml_set(xml, "id", "arrow");
    lw_xml_set(xml, "viewBox", "0 -5 10 10");
    lw_svg_length(xml, "markerWidth", LW_ARROW_LENGTH);
    lw_svg_length(xml, "markerHeight", LW_ARROW_LENGTH);
    lw_xml_set(xml, "orient", "auto");
    lw_xml_start(xml, "path");
    lw_xml_set(xml, "d", "M0,-4.5 L10,0 L0,4.5 z");
    lw_xml_set(xml, "class", "tip");
    lw_xml_end(xml);
    lw_xml_end(xml);
    lw_xml_end(xml);
}
