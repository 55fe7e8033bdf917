/* What stands above a diagram: the overlay's title, scale and categories, and a line on the layers
 * that are not drawn. One pass measures it or writes it. */
#include "canvas.h"
#include "captions.h"

#include <layerwalk/wording.h>

#include <math.h>

enum {
    LINE = 18,
    STEP_WIDTH = 42,
    SWATCH = 10,
    LONGEST_TITLE = 100,
};

typedef struct pen {
    const lw_scene *scene;
    lw_xml *xml; /* NULL to measure. */
    lw_text text;
    lw_area area; /* So far. */
} pen;

/* Writes the pen's text in the current line, and returns its width. */
static double put_text(pen *self, double x, const char *class) {
    lw_make_printable(&self->text);
    lw_shorten(&self->text, LONGEST_TITLE);
    const char *text = lw_text_string(&self->text);
    double width = lw_string_width(text, LW_SMALL_SIZE, class[0] == 'b');
    if (self->xml != NULL) {
        lw_svg_text(self->xml, self->area.left + x, self->area.top + self->area.height + LINE / 2.0,
                    class, text);
    }
    lw_text_clear(&self->text);
    return width;
}

static void put_swatch(pen *self, double x, double width, int tone) {
    if (self->xml != NULL) {
        double top = self->area.top + self->area.height + (LINE - SWATCH) / 2.0;
        lw_svg_rectangle(self->xml, (lw_area){self->area.left + x, top, width, SWATCH}, 2);
        lw_svg_tone(self->xml, tone, NULL);
        lw_xml_end(self->xml);
    }
}

static void end_line(pen *self, double width, double height) {
    self->area.width = fmax(self->area.width, ceil(width));
    self->area.height += height;
}

static void put_scale(pen *self) {
    const lw_plan *plan = &self->scene->plan;
    for (int step = 0; step < LW_HEAT_STEPS; step++) {
        put_swatch(self, step * STEP_WIDTH, STEP_WIDTH - 2, LW_TONE_HEAT + step);
    }
    end_line(self, LW_HEAT_STEPS * STEP_WIDTH, LINE - 4);
    for (int step = 1; step < LW_HEAT_STEPS; step++) {
        lw_text_figure(&self->text, plan, lw_heat_start(plan, step));
        put_text(self, step * STEP_WIDTH - 1, "shape mid");
    }
    end_line(self, 0, LINE);
}

static void put_categories(pen *self) {
    const lw_overlay *overlay = self->scene->plan.options.overlay;
    double x = 0;
    for (size_t i = 0; i < overlay->category_count; i++) {
        if (x > LW_HEAT_STEPS * STEP_WIDTH) {
            end_line(self, x, LINE);
            x = 0;
        }
        put_swatch(self, x, SWATCH, LW_TONE_HUE + (int)(overlay->categories[i].hue % LW_HUE_COUNT));
        lw_text_append(&self->text, overlay->categories[i].label);
        x += SWATCH + 5;
        x += put_text(self, x, "plain") + 14;
    }
    end_line(self, x, x > 0 ? LINE : 0);
}

/* Each part is a group, so that the report can set them side by side. */
static void put_part(pen *self, void (*put)(pen *self)) {
    if (self->xml != NULL) {
        lw_xml_start(self->xml, "g");
    }
    put(self);
    if (self->xml != NULL) {
        lw_xml_end(self->xml);
    }
}

static void put_line(pen *self) {
    end_line(self, put_text(self, 0, "faint"), LINE);
}

static void put_title(pen *self) {
    lw_text_append(&self->text, self->scene->plan.options.overlay->title);
    end_line(self, put_text(self, 0, "bold"), LINE);
}

static void put_legend(pen *self) {
    const lw_plan *plan = &self->scene->plan;
    const lw_overlay *overlay = plan->options.overlay;
    if (overlay != NULL && overlay->title != NULL) {
        put_part(self, put_title);
    }
    if (plan->has_values) {
        put_part(self, put_scale);
    }
    if (overlay != NULL && overlay->category_count > 0) {
        put_part(self, put_categories);
    }
    lw_caption_scene(&self->text, self->scene);
    if (self->text.length > 0) {
        put_part(self, put_line);
    }
    lw_text_custom(&self->text, plan);
    if (self->text.length > 0) {
        put_part(self, put_line);
    }
    if (self->xml != NULL) {
        self->xml->failed |= self->text.failed;
    }
    lw_text_free(&self->text);
}

lw_area lw_legend_area(const lw_scene *scene) {
    pen self = {.scene = scene};
    put_legend(&self);
    return self.area;
}

void lw_svg_legend(lw_canvas *canvas, lw_point corner) {
    pen self = {canvas->scene, &canvas->xml, .area = {.left = corner.x, .top = corner.y}};
    lw_svg_group(&canvas->xml, "legend");
    put_legend(&self);
    lw_xml_end(&canvas->xml);
}
