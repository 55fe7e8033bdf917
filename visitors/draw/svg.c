/* A scene that has been laid out, as SVG. Coordinates are absolute. A box's frames follow it, as
 * groups beside its own. */
#include "canvas.h"
#include "captions.h"

#include <math.h>

enum {
    CORNER = 5,
    BLOCK_CORNER = 10,
    BADGE_HEIGHT = 20,
};

static void set_name(lw_xml *xml, const char *attribute, const char *name) {
    lw_text_printable(&xml->value, name);
    lw_xml_set_value(xml, attribute);
}

static void write_tooltip(lw_canvas *self) {
    lw_xml_start(&self->xml, "title");
    lw_xml_text(&self->xml, lw_text_string(&self->text));
    lw_xml_end(&self->xml);
}

static void append_point(lw_text *text, const char *before, double x, double y) {
    lw_text_append(text, before);
    lw_text_length(text, x);
    lw_text_append(text, ",");
    lw_text_length(text, y);
}

static void write_curve(lw_xml *xml, const lw_edge *edge, lw_point origin) {
    const lw_point *points = edge->curve.items;
    lw_xml_start(xml, "path");
    for (size_t i = 0; i < edge->curve.count; i++) {
        const char *command = i == 1 ? "C" : " ";
        append_point(&xml->value, i == 0 ? "M" : command, origin.x + points[i].x,
                     origin.y + points[i].y);
    }
    lw_xml_set_value(xml, "d");
    lw_xml_set(xml, "class", edge->is_capture ? "wire dashed" : "wire");
    lw_xml_end(xml);
}

static void write_edge(lw_canvas *self, const lw_edge *edge, lw_point origin) {
    lw_xml *xml = &self->xml;
    lw_svg_group(xml, "edge");
    if (self->is_element) {
        lw_text_format(&xml->value, "%zu %zu", edge->from->position, edge->to->position);
        lw_xml_set_value(xml, "data-ends");
    } else if (edge->to->role != LW_BOX_ABSENT) {
        set_name(xml, "data-tensor", lw_tensor_key(edge->tensor));
        if (edge->to->layer != NULL) {
            set_name(xml, "data-to", lw_layer_name(edge->to->layer));
        }
        lw_tooltip_tensor(&self->text, self->plan->network, edge->tensor);
        write_tooltip(self);
    }
    write_curve(xml, edge, origin);
    if (edge->label_area.width > 0) {
        lw_area area = lw_area_moved(edge->label_area, origin);
        lw_svg_text(xml, area.left, area.top + area.height / 2, "shape", edge->label);
    }
    lw_xml_end(xml);
}

static void write_pill(lw_canvas *self, const lw_box *box, lw_area area) {
    lw_xml *xml = &self->xml;
    int tone = lw_box_tone(self->plan, box);
    bool is_strong = lw_tone_colours(tone, false).is_strong;
    bool is_reference = box->role == LW_BOX_REFERENCE;
    lw_svg_rectangle(xml, area, area.height / 2);
    lw_svg_tone(xml, tone, is_reference ? "dashed" : NULL);
    lw_xml_end(xml);
    double x = area.left + area.width / 2;
    double middle = area.top + area.height / 2;
    double offset = box->subtitle != NULL ? LW_ROW_HEIGHT / 2.0 : 0;
    const char *small = is_strong ? "mid reversed" : "mid faint";
    const char *name = is_strong ? "name reversed" : "name";
    lw_svg_text(xml, x, middle - offset, is_reference ? small : name, box->title);
    if (box->subtitle != NULL) {
        lw_svg_text(xml, x, middle + offset, small, box->subtitle);
    }
}

static void write_port(lw_canvas *self, const lw_box *box, lw_area area) {
    (void)box;
    lw_svg_rectangle(&self->xml, area, area.height / 2);
    lw_xml_set(&self->xml, "class", "tip");
    lw_xml_end(&self->xml);
}

/* A band across the top of a box, inside its outline, and round only at its upper corners. */
static void write_band(lw_xml *xml, lw_area area, double height, int tone) {
    const double corner = CORNER - 0.5;
    lw_xml_start(xml, "path");
    append_point(&xml->value, "M", area.left + 0.5, area.top + height);
    append_point(&xml->value, "l", 0, CORNER - height);
    append_point(&xml->value, "a4.5,4.5 0 0 1 ", corner, -corner);
    append_point(&xml->value, "l", area.width - 2 * CORNER, 0);
    append_point(&xml->value, "a4.5,4.5 0 0 1 ", corner, corner);
    append_point(&xml->value, "l", 0, height - CORNER);
    lw_xml_set_value(xml, "d");
    lw_svg_tone(xml, tone, "band");
    lw_xml_end(xml);
}

static void write_rows(lw_xml *xml, const lw_box *box, lw_area area) {
    double top = area.top + lw_heading_height(box) + LW_ROW_MARGIN;
    area.left += (area.width - box->text_width) / 2;
    area.width = box->text_width;
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        double middle = top + ((double)i + 0.5) * LW_ROW_HEIGHT;
        if (row->role >= LW_ROW_LINE) {
            lw_svg_text(xml, area.left + area.width / 2, middle,
                        row->role == LW_ROW_NAME ? "mid faint called" : "mid", row->label);
            continue;
        }
        lw_svg_text(xml, area.left + LW_PADDING, middle,
                    row->role == LW_ROW_NOTE ? "bold" : "faint", row->label);
        if (row->value[0] != '\0') {
            lw_svg_text(xml, area.left + area.width - LW_PADDING, middle,
                        row->role == LW_ROW_FIGURE ? "end bold figure" : "end", row->value);
        }
    }
}

static void write_layer(lw_canvas *self, const lw_box *box, lw_area area) {
    lw_xml *xml = &self->xml;
    int tone = lw_box_tone(self->plan, box);
    int hue = LW_TONE_HUE + (box->subtitle != NULL ? (int)box->mark->category->hue : LW_HUE_RED);
    double heading = lw_heading_height(box);
    bool has_body = area.height > heading;
    bool is_absent = box->role == LW_BOX_ABSENT;
    lw_svg_rectangle(xml, area, CORNER);
    lw_svg_tone(xml, tone, is_absent ? "paper dashed" : has_body ? "paper" : NULL);
    lw_xml_end(xml);
    if (has_body && !is_absent) {
        write_band(xml, area, heading, tone);
    }
    lw_svg_text(xml, area.left + area.width / 2, area.top + heading - LW_TITLE_HEIGHT / 2.0,
                lw_tone_colours(tone, false).is_strong ? "title reversed" : "title", box->title);
    write_rows(xml, box, area);
    if (box->subtitle != NULL) {
        write_band(xml, area, LW_TAG_HEIGHT, hue);
        lw_svg_text(xml, area.left + area.width / 2, area.top + LW_TAG_HEIGHT / 2.0,
                    "mid bold reversed", box->subtitle);
    }
    if (box->subtitle != NULL || (box->layer != NULL && lw_layer_problem(box->layer) != NULL)) {
        lw_svg_rectangle(xml, area, CORNER);
        lw_svg_tone(xml, hue, is_absent ? "ring dashed" : "ring");
        lw_xml_end(xml);
    }
}

static void write_block(lw_canvas *self, const lw_box *box, lw_area area) {
    lw_xml *xml = &self->xml;
    lw_svg_rectangle(xml, area, BLOCK_CORNER);
    lw_svg_tone(xml, LW_TONE_BLOCK, NULL);
    lw_xml_end(xml);
    double width = fmax(LW_BADGE_WIDTH, lw_string_width(box->title, LW_TITLE_SIZE, true) + 12);
    lw_area badge = {area.left + 7, area.top + 7, width, BADGE_HEIGHT};
    double middle = badge.top + badge.height / 2;
    lw_svg_rectangle(xml, badge, BADGE_HEIGHT / 2.0);
    lw_xml_set(xml, "class", "badge");
    lw_xml_end(xml);
    lw_svg_text(xml, badge.left + width / 2, middle, "title reversed", box->title);
    if (box->subtitle != NULL) {
        lw_svg_text(xml, area.left + area.width - LW_PADDING, middle, "end faint", box->subtitle);
    }
    const lw_diagram *inner = lw_box_frame(box, 0);
    if (inner->has_ports) {
        double x = area.left + inner->frame.left - inner->bounds.left + LW_PORT_SIZE / 2.0;
        double y = area.top + inner->frame.top - inner->bounds.top + LW_PORT_SIZE / 2.0;
        bool is_turned = lw_plan_is_turned(self->plan);
        lw_xml_start(xml, "path");
        append_point(&xml->value, "M", is_turned ? area.left : x, is_turned ? y : area.top);
        append_point(&xml->value, "l", is_turned ? inner->frame.left : 0,
                     is_turned ? 0 : inner->frame.top);
        lw_xml_set_value(xml, "d");
        lw_xml_set(xml, "class", "stem");
        lw_xml_end(xml);
    }
}

/* The outline itself lies under the edges. Its heading lies over them, on a patch of its tint. */
static void write_outline(lw_canvas *self, const lw_box *box, lw_area area) {
    lw_xml *xml = &self->xml;
    lw_area heading = lw_area_moved(
        box->heading, (lw_point){area.left - box->area.left, area.top - box->area.top});
    lw_svg_rectangle(xml, heading, 0);
    lw_svg_tone(xml, LW_TONE_BLOCK, "patch");
    lw_xml_end(xml);
    double middle = heading.top + LW_ROW_HEIGHT / 2.0;
    lw_svg_text(xml, heading.left, middle, "heading", box->title);
    for (size_t i = 0; i < box->rows.count; i++) {
        middle += LW_ROW_HEIGHT;
        lw_svg_text(xml, heading.left, middle, "faint", ((const lw_row *)box->rows.items)[i].label);
    }
}

static void write_tints(lw_xml *xml, const lw_diagram *diagram, lw_point origin) {
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        const lw_box *box = lw_diagram_box(diagram, i);
        if (box->role == LW_BOX_OUTLINE) {
            lw_svg_rectangle(xml, lw_area_moved(box->area, origin), BLOCK_CORNER);
            lw_svg_tone(xml, LW_TONE_BLOCK, "tint");
            lw_xml_end(xml);
        }
    }
}

/* How many layers an overview's box stands for; and for a report, their ids. */
static void set_layers(lw_canvas *self, const lw_box *box) {
    lw_xml_set_count(&self->xml, "data-layers", box->layer_count);
    for (size_t i = 0; self->is_element && i < box->members.count; i++) {
        lw_text_append(&self->xml.value, i > 0 ? " " : "");
        lw_text_length(&self->xml.value, (double)((const size_t *)box->members.items)[i]);
    }
    if (self->is_element) {
        lw_xml_set_value(&self->xml, "data-ids");
    }
}

/* "ID,TUCKED IDS,HEAT,VALUE,FIGURE" for each layer that the box stands for, with ";" between. Each
 * block around it has an equal, consecutive share of them. */
static void set_members(lw_canvas *self, const lw_box *box) {
    lw_text *text = &self->xml.value;
    for (size_t i = 0; i < lw_member_count(box->within); i++) {
        const lw_layer *member = lw_member(self->plan, box->within, box->layer, i);
        const lw_layer_plan *own = lw_plan_of(self->plan, member);
        lw_text_format(text, "%s%zu,", i > 0 ? ";" : "", lw_layer_id(member));
        for (const lw_layer *tucked = own->next_tucked; tucked != NULL;
             tucked = lw_plan_of(self->plan, tucked)->next_tucked) {
            lw_text_format(text, "%s%zu", tucked != own->next_tucked ? " " : "",
                           lw_layer_id(tucked));
        }
        if (!isnan(own->value)) {
            lw_text_format(text, ",%d,%.4g,", lw_heat_of(self->plan, own->value),
                           fmin(own->value, 1e300));
            lw_text_figure(text, self->plan, own->value);
        }
    }
    lw_xml_set_value(&self->xml, "data-members");
}

typedef struct painter {
    const char *class;
    void (*write)(lw_canvas *self, const lw_box *box, lw_area area);
} painter;

static const painter painters[] = {
    [LW_BOX_LAYER] = {"layer", write_layer},       [LW_BOX_INPUT] = {"input", write_pill},
    [LW_BOX_OUTPUT] = {"output", write_pill},      [LW_BOX_REFERENCE] = {"reference", write_pill},
    [LW_BOX_BLOCK] = {"block", write_block},       [LW_BOX_PORT] = {"port", write_port},
    [LW_BOX_ABSENT] = {"absent", write_layer},     [LW_BOX_GROUP] = {"layer", write_layer},
    [LW_BOX_OUTLINE] = {"outline", write_outline},
};

static void write_box(lw_canvas *self, const lw_box *box, lw_area area) {
    lw_xml *xml = &self->xml;
    lw_svg_group(xml, painters[box->role].class);
    if (box->layer != NULL) {
        set_name(xml, "data-name", lw_layer_name(box->layer));
        lw_xml_set(xml, "data-kind", lw_kind_name(lw_layer_kind(box->layer)));
    } else if (box->tensor != NULL) {
        set_name(xml, "data-tensor", lw_tensor_key(box->tensor));
    } else if (box->repeat != NULL) {
        lw_xml_set_count(xml, "data-count", box->repeat->count);
    }
    if (box->group != NULL) {
        lw_xml_set(xml, "data-idiom", lw_idiom_name(box->group->idiom));
    }
    if (box->group != NULL &&
        (box->group->idiom == LW_IDIOM_REPEAT || box->group->idiom == LW_IDIOM_STAGE)) {
        lw_xml_set_count(xml, "data-count", box->group->child_count);
    }
    if (box->members.count > 0) {
        set_layers(self, box);
    }
    if (box->mark != NULL && box->subtitle != NULL) {
        lw_xml_set(xml, "data-category", box->subtitle);
    }
    if (!self->is_element) {
        lw_tooltip_box(&self->text, self->plan, box);
        write_tooltip(self);
    } else if (box->role == LW_BOX_LAYER && box->members.count == 0) {
        set_members(self, box);
    }
    painters[box->role].write(self, box, area);
    lw_xml_end(xml);
}

static void write_diagram(lw_canvas *self, const lw_diagram *diagram, lw_point corner);

static void write_frame(lw_canvas *self, const lw_box *box, const lw_diagram *diagram,
                        lw_area area) {
    lw_xml *xml = &self->xml;
    lw_point corner = {area.left, area.top};
    lw_svg_group(xml, box->role == LW_BOX_BLOCK ? "repeat" : "frame");
    if (box->role != LW_BOX_BLOCK) {
        set_name(xml, "data-role", lw_graph_role(diagram->graph));
        lw_svg_rectangle(xml, area, CORNER - 2);
        lw_xml_set(xml, "class", "paper ruled");
        lw_xml_end(xml);
        lw_svg_text(xml, area.left + LW_PADDING, area.top + LW_FRAME_HEADING / 2.0, "bold faint",
                    diagram->title);
        corner.x += floor((area.width - diagram->bounds.width) / 2);
        corner.y += LW_FRAME_HEADING;
    }
    write_diagram(self, diagram, corner);
    lw_xml_end(xml);
}

/* `corner` is where the top left of the diagram's bounds goes. */
static void write_diagram(lw_canvas *self, const lw_diagram *diagram, lw_point corner) {
    lw_point origin = {corner.x - diagram->bounds.left, corner.y - diagram->bounds.top};
    write_tints(&self->xml, diagram, origin);
    for (size_t i = 0; i < diagram->edges.count; i++) {
        write_edge(self, lw_diagram_edge(diagram, i), origin);
    }
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        const lw_box *box = lw_diagram_box(diagram, i);
        lw_area area = lw_area_moved(box->area, origin);
        write_box(self, box, area);
        for (size_t j = 0; j < box->frames.count; j++) {
            const lw_diagram *inner = lw_box_frame(box, j);
            write_frame(self, box, inner,
                        lw_area_moved(inner->frame, (lw_point){area.left, area.top}));
        }
    }
}

lw_area lw_scene_extent(const lw_scene *scene) {
    lw_area legend = lw_legend_area(scene);
    lw_area bounds = scene->diagram->bounds;
    double above = legend.height > 0 ? legend.height + LW_MARGIN / 2.0 : 0;
    return (lw_area){.width = fmax(bounds.width, legend.width) + 2 * LW_MARGIN,
                     .height = above + bounds.height + 2 * LW_MARGIN};
}

lw_area lw_scene_page(const lw_scene *scene) {
    lw_area page = lw_scene_extent(scene);
    if (scene->plan.options.is_overview) {
        page.width = fmax(page.width, ceil(page.height / LW_MOST_OBLONG));
        page.height = fmax(page.height, ceil(page.width / LW_MOST_OBLONG));
    }
    return page;
}

lw_status lw_render_svg(const lw_scene *scene, FILE *stream, lw_error *error) {
    const lw_draw_options *options = &scene->plan.options;
    lw_canvas self = {scene, &scene->plan, .is_element = options->format == LW_PICTURE_ELEMENT};
    lw_xml *xml = &self.xml;
    lw_area page = lw_scene_page(scene);
    lw_area bounds = scene->diagram->bounds;
    (self.is_element ? lw_xml_open_fragment : lw_xml_open)(xml, stream, "");
    lw_xml_start(xml, "svg");
    lw_xml_set(xml, "xmlns", "http://www.w3.org/2000/svg");
    lw_xml_set(xml, "class", "lw");
    lw_svg_length(xml, "width", page.width);
    lw_svg_length(xml, "height", page.height);
    lw_text_format(&xml->value, "0 0 %.0f %.0f", page.width, page.height);
    lw_xml_set_value(xml, "viewBox");
    if (lw_plan_is_turned(self.plan)) {
        lw_xml_set(xml, "data-direction", "right");
    }
    lw_xml_set(xml, "font-family", LW_FONT_FAMILY);
    bool can_adapt = options->format == LW_PICTURE_SVG || self.is_element;
    lw_svg_definitions(xml, can_adapt || options->theme == LW_THEME_DARK ? options->theme
                                                                         : LW_THEME_LIGHT);
    lw_svg_rectangle(xml, page, 0);
    lw_xml_set(xml, "class", "paper");
    lw_xml_end(xml);
    if (lw_legend_area(scene).height > 0) {
        lw_svg_legend(&self, (lw_point){LW_MARGIN, LW_MARGIN - 6});
    }
    double spare = floor((page.height - lw_scene_extent(scene).height) / 2);
    write_diagram(&self, scene->diagram,
                  (lw_point){floor((page.width - bounds.width) / 2),
                             page.height - spare - LW_MARGIN - bounds.height});
    xml->failed |= self.text.failed;
    lw_text_free(&self.text);
    return lw_xml_close(xml, error);
}
