/* A scene that has been laid out, as SVG. Coordinates are absolute, and styles are attributes,
 * which editors and converters all understand. */
#include "../xml.h"
#include "captions.h"
#include "style.h"

#include <math.h>

enum {
    MARGIN = 16,
    CORNER = 5,
};

static const char ink[] = "#1b222a";
static const char faint_ink[] = "#59636e";
static const char edge_ink[] = "#6e7781";
static const char paper[] = "#ffffff";

typedef struct canvas {
    const lw_network *network;
    lw_xml xml;
    lw_text tooltip;
} canvas;

typedef struct lettering {
    int size;
    bool is_bold;
    const char *anchor; /* NULL for the start. */
    const char *colour;
} lettering;

static double rounded(double length) {
    return round(length * 10) / 10 + 0.0; /* Adding zero drops the sign of -0. */
}

static void set_length(lw_xml *xml, const char *attribute, double length) {
    lw_text_format(&xml->value, "%.12g", rounded(length));
    lw_xml_set_value(xml, attribute);
}

static lw_area moved(lw_area area, lw_point by) {
    return (lw_area){area.left + by.x, area.top + by.y, area.width, area.height};
}

/* Leaves the element open. */
static void start_rectangle(lw_xml *xml, lw_area area, double corner, const char *fill) {
    lw_xml_start(xml, "rect");
    set_length(xml, "x", area.left);
    set_length(xml, "y", area.top);
    set_length(xml, "width", area.width);
    set_length(xml, "height", area.height);
    set_length(xml, "rx", corner);
    lw_xml_set(xml, "fill", fill);
}

/* The text is centred on the height `middle`. */
static void write_text(lw_xml *xml, double x, double middle, lettering style, const char *text) {
    lw_xml_start(xml, "text");
    set_length(xml, "x", x);
    set_length(xml, "y", middle + 0.34 * style.size);
    set_length(xml, "font-size", style.size);
    if (style.is_bold) {
        lw_xml_set(xml, "font-weight", "bold");
    }
    if (style.anchor != NULL) {
        lw_xml_set(xml, "text-anchor", style.anchor);
    }
    lw_xml_set(xml, "fill", style.colour);
    lw_xml_text(xml, text);
    lw_xml_end(xml);
}

static void start_group(lw_xml *xml, const char *class, const char *key, const char *name) {
    lw_xml_start(xml, "g");
    lw_xml_set(xml, "class", class);
    lw_text_printable(&xml->value, name);
    lw_xml_set_value(xml, key);
}

static void write_tooltip(canvas *self) {
    lw_xml_start(&self->xml, "title");
    lw_xml_text(&self->xml, lw_text_string(&self->tooltip));
    lw_xml_end(&self->xml);
}

static void write_edge(canvas *self, const lw_edge *edge, lw_point origin) {
    lw_xml *xml = &self->xml;
    start_group(xml, "edge", "data-tensor", lw_tensor_key(edge->tensor));
    if (edge->to->layer != NULL) {
        lw_text_printable(&xml->value, lw_layer_name(edge->to->layer));
        lw_xml_set_value(xml, "data-to");
    }
    lw_tooltip_tensor(&self->tooltip, self->network, edge->tensor);
    write_tooltip(self);
    lw_xml_start(xml, "path");
    const lw_point *points = edge->curve.items;
    for (size_t i = 0; i < edge->curve.count; i++) {
        const char *command = i == 1 ? "C" : " ";
        lw_text_format(&xml->value, "%s%.12g,%.12g", i == 0 ? "M" : command,
                       rounded(origin.x + points[i].x), rounded(origin.y + points[i].y));
    }
    lw_xml_set_value(xml, "d");
    lw_xml_set(xml, "fill", "none");
    lw_xml_set(xml, "stroke", edge_ink);
    if (edge->is_capture) {
        lw_xml_set(xml, "stroke-dasharray", "4 3");
    }
    lw_xml_set(xml, "marker-end", "url(#arrow)");
    lw_xml_end(xml);
    if (edge->label != NULL) {
        lw_area area = moved(edge->label_area, origin);
        write_text(xml, area.left, area.top + area.height / 2,
                   (lettering){.size = LW_LABEL_SIZE, .colour = faint_ink}, edge->label);
    }
    lw_xml_end(xml);
}

static void write_tensor_box(canvas *self, const lw_box *box, lw_area area) {
    static const char *const classes[] = {
        [LW_BOX_INPUT] = "input",
        [LW_BOX_OUTPUT] = "output",
        [LW_BOX_REFERENCE] = "reference",
    };
    lw_xml *xml = &self->xml;
    lw_colours colours = lw_box_colours(box);
    start_group(xml, classes[box->role], "data-tensor", lw_tensor_key(box->tensor));
    write_tooltip(self);
    start_rectangle(xml, area, area.height / 2, colours.fill);
    lw_xml_set(xml, "stroke", colours.line);
    lettering title = {LW_NAME_SIZE, true, "middle", colours.is_dark ? paper : ink};
    lettering small = {LW_SMALL_SIZE, false, "middle", colours.is_dark ? "#d5dbe1" : faint_ink};
    if (box->role == LW_BOX_REFERENCE) {
        lw_xml_set(xml, "stroke-dasharray", "3 2");
        title = small;
    }
    lw_xml_end(xml);
    double x = area.left + area.width / 2;
    double middle = area.top + area.height / 2;
    double offset = box->subtitle != NULL ? LW_ROW_HEIGHT / 2.0 : 0;
    write_text(xml, x, middle - offset, title, box->title);
    if (box->subtitle != NULL) {
        write_text(xml, x, middle + offset, small, box->subtitle);
    }
    lw_xml_end(xml);
}

/* A band across the top of a box, round only at its upper corners. */
static void write_band(lw_xml *xml, lw_area area, const char *fill) {
    lw_xml_start(xml, "path");
    lw_text_format(&xml->value, "M%.12g,%.12g v%d q0,%d %d,%d h%.12g q%d,0 %d,%d v%d z",
                   rounded(area.left + 0.5), rounded(area.top + LW_TITLE_HEIGHT),
                   CORNER - LW_TITLE_HEIGHT, -CORNER, CORNER, -CORNER,
                   rounded(area.width - 2 * CORNER - 1), CORNER, CORNER, CORNER,
                   LW_TITLE_HEIGHT - CORNER);
    lw_xml_set_value(xml, "d");
    lw_xml_set(xml, "fill", fill);
    lw_xml_end(xml);
}

static void write_layer_box(canvas *self, const lw_box *box, lw_area area) {
    lw_xml *xml = &self->xml;
    lw_colours colours = lw_box_colours(box);
    start_group(xml, "layer", "data-name", lw_layer_name(box->layer));
    lw_xml_set(xml, "data-kind", lw_kind_name(lw_layer_kind(box->layer)));
    write_tooltip(self);
    bool has_body = area.height > LW_TITLE_HEIGHT;
    if (has_body) {
        write_band(xml, area, colours.fill);
    }
    /* Transparent rather than unfilled, so that the whole box shows the tooltip. */
    start_rectangle(xml, area, CORNER, has_body ? paper : colours.fill);
    if (has_body) {
        lw_xml_set(xml, "fill-opacity", "0");
    }
    bool has_problem = lw_layer_problem(box->layer) != NULL;
    lw_xml_set(xml, "stroke", has_problem ? "#c1121f" : colours.line);
    if (has_problem) {
        lw_xml_set(xml, "stroke-width", "2.5");
    }
    lw_xml_end(xml);
    write_text(xml, area.left + area.width / 2, area.top + LW_TITLE_HEIGHT / 2.0,
               (lettering){LW_TITLE_SIZE, true, "middle", ink}, box->title);
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        double middle =
            area.top + LW_TITLE_HEIGHT + LW_ROW_MARGIN + ((double)i + 0.5) * LW_ROW_HEIGHT;
        write_text(xml, area.left + LW_PADDING, middle,
                   (lettering){.size = LW_SMALL_SIZE, .colour = faint_ink}, row->label);
        write_text(xml, area.left + area.width - LW_PADDING, middle,
                   (lettering){.size = LW_SMALL_SIZE, .anchor = "end", .colour = ink}, row->value);
    }
    lw_xml_end(xml);
}

static void write_diagram(canvas *self, const lw_diagram *diagram, lw_point corner);

static void write_frame(canvas *self, const lw_diagram *diagram, lw_area area) {
    lw_xml *xml = &self->xml;
    start_group(xml, "frame", "data-role", lw_graph_role(diagram->graph));
    start_rectangle(xml, area, CORNER - 2, paper);
    lw_xml_set(xml, "stroke", "#c5ccd3");
    lw_xml_end(xml);
    write_text(xml, area.left + LW_PADDING, area.top + LW_FRAME_HEADING / 2.0,
               (lettering){.size = LW_SMALL_SIZE, .is_bold = true, .colour = faint_ink},
               diagram->title);
    write_diagram(self, diagram,
                  (lw_point){area.left + floor((area.width - diagram->bounds.width) / 2),
                             area.top + LW_FRAME_HEADING});
    lw_xml_end(xml);
}

/* `corner` is where the top left of the diagram's bounds goes. */
static void write_diagram(canvas *self, const lw_diagram *diagram, lw_point corner) {
    lw_point origin = {corner.x - diagram->bounds.left, corner.y - diagram->bounds.top};
    for (size_t i = 0; i < diagram->edges.count; i++) {
        write_edge(self, lw_diagram_edge(diagram, i), origin);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        const lw_box *box = lw_diagram_box(diagram, i);
        lw_area area = moved(box->area, origin);
        lw_tooltip_box(&self->tooltip, self->network, box);
        (box->role == LW_BOX_LAYER ? write_layer_box : write_tensor_box)(self, box, area);
        for (size_t j = 0; j < box->frames.count; j++) {
            const lw_diagram *inner = lw_box_frame(box, j);
            write_frame(self, inner, moved(inner->frame, (lw_point){area.left, area.top}));
        }
    }
}

static void write_arrow(lw_xml *xml) {
    lw_xml_start(xml, "defs");
    lw_xml_start(xml, "marker");
    lw_xml_set(xml, "id", "arrow");
    lw_xml_set(xml, "viewBox", "0 -5 10 10");
    set_length(xml, "markerWidth", LW_ARROW_LENGTH);
    set_length(xml, "markerHeight", LW_ARROW_LENGTH);
    lw_xml_set(xml, "orient", "auto");
    lw_xml_start(xml, "path");
    lw_xml_set(xml, "d", "M0,-4.5 L10,0 L0,4.5 z");
    lw_xml_set(xml, "fill", edge_ink);
    lw_xml_end(xml);
    lw_xml_end(xml);
    lw_xml_end(xml);
}

lw_status lw_render_svg(const lw_network *network, const lw_diagram *diagram, FILE *stream,
                        lw_error *error) {
    canvas self = {.network = network};
    lw_xml *xml = &self.xml;
    lw_area page = {.width = diagram->bounds.width + 2 * MARGIN,
                    .height = diagram->bounds.height + 2 * MARGIN};
    lw_xml_open(xml, stream, "");
    lw_xml_start(xml, "svg");
    lw_xml_set(xml, "xmlns", "http://www.w3.org/2000/svg");
    set_length(xml, "width", page.width);
    set_length(xml, "height", page.height);
    lw_text_format(&xml->value, "0 0 %.0f %.0f", page.width, page.height);
    lw_xml_set_value(xml, "viewBox");
    lw_xml_set(xml, "font-family", LW_FONT_FAMILY);
    write_arrow(xml);
    start_rectangle(xml, page, 0, paper);
    lw_xml_end(xml);
    write_diagram(&self, diagram, (lw_point){MARGIN, MARGIN});
    xml->failed |= self.tooltip.failed;
    lw_text_free(&self.tooltip);
    return lw_xml_close(xml, error);
}
