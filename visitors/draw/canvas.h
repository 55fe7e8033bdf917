/* The shapes and the lettering that an SVG is made of. Colours are classes of one style sheet, so
 * that a picture can follow its viewer's theme. */
#ifndef LW_VISITORS_DRAW_CANVAS_H
#define LW_VISITORS_DRAW_CANVAS_H

#include "style.h"

#include <layerwalk/xml.h>

typedef struct lw_canvas {
    const lw_scene *scene;
    const lw_plan *plan;
    bool is_element; /* For a report's script. */
    lw_xml xml;
    lw_text text; /* Scratch. */
} lw_canvas;

/* Rounded to tenths. */
void lw_text_length(lw_text *text, double length);
void lw_svg_length(lw_xml *xml, const char *attribute, double length);
/* Sets `class` to a tone's, and `more` if that is not NULL. */
void lw_svg_tone(lw_xml *xml, int tone, const char *more);
/* These two leave the element open. */
void lw_svg_group(lw_xml *xml, const char *class);
void lw_svg_rectangle(lw_xml *xml, lw_area area, double corner);
/* The text is centred on the height `middle`. */
void lw_svg_text(lw_xml *xml, double x, double middle, const char *class, const char *text);
/* The style sheet and the arrowhead. */
void lw_svg_definitions(lw_xml *xml, lw_theme theme);

/* legend.c: what is above the diagram. */
lw_area lw_legend_area(const lw_scene *scene);
void lw_svg_legend(lw_canvas *canvas, lw_point corner);

#endif
