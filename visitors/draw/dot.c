/* A scene in the DOT language, for Graphviz's own tools to lay out. Identifiers are generated, and
 * a model's names appear only inside quoted strings. */
#include "captions.h"
#include "style.h"

#include <layerwalk/wording.h>

typedef struct writer {
    const lw_plan *plan;
    bool is_dark;
    FILE *stream;
    lw_text text;
    size_t diagram_count;
} writer;

enum {
    LONGEST_TOOLTIP = 200,
};

/* Graphviz reads both backslash escapes and character entities in a string. */
static void write_escaped(FILE *stream, const char *string) {
    for (; *string != '\0'; string++) {
        if (*string == '&') {
            fputs("&amp;", stream);
        } else {
            fprintf(stream, "%s%c", *string == '"' || *string == '\\' ? "\\" : "", *string);
        }
    }
}

static void write_label(FILE *stream, const lw_box *box) {
    fputs("label=\"", stream);
    write_escaped(stream, box->title);
    fputs("\\n", stream);
    if (box->subtitle != NULL) {
        write_escaped(stream, box->subtitle);
        fputs("\\n", stream);
    }
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        write_escaped(stream, row->label);
        fputs("  ", stream);
        write_escaped(stream, row->value);
        fputs(row->role >= LW_ROW_LINE ? "\\n" : "\\l", stream);
    }
    fputc('"', stream);
}

static void write_tone(const writer *self, int tone) {
    lw_colours colours = lw_tone_colours(tone, self->is_dark);
    fprintf(self->stream, ", color=\"#%06x\", fillcolor=\"#%06x\"", colours.line, colours.fill);
    if (colours.is_strong) {
        fprintf(self->stream, ", fontcolor=\"#%06x\"", lw_palette_of(self->is_dark)->paper);
    }
}

static void write_box(writer *self, size_t diagram, const lw_box *box) {
    bool is_tagged = box->mark != NULL && box->mark->category != NULL;
    fprintf(self->stream, "  n%zu_%zu [", diagram, box->position);
    write_label(self->stream, box);
    write_tone(self, is_tagged ? LW_TONE_HUE + (int)box->mark->category->hue
                               : lw_box_tone(self->plan, box));
    if (box->role == LW_BOX_REFERENCE || box->role == LW_BOX_ABSENT) {
        fputs(", style=\"rounded,filled,dashed\"", self->stream);
    }
    fputs(box->role == LW_BOX_PORT ? ", shape=point, height=0.08" : "", self->stream);
    fputs(box->role == LW_BOX_GROUP ? ", class=layer" : "", self->stream);
    if (box->role == LW_BOX_LAYER) {
        lw_text_clear(&self->text);
        lw_text_printable(&self->text, lw_layer_name(box->layer));
        lw_shorten(&self->text, LONGEST_TOOLTIP);
        fputs(", class=layer, tooltip=\"", self->stream);
        write_escaped(self->stream, lw_text_string(&self->text));
        fputc('"', self->stream);
    }
    fputs("];\n", self->stream);
}

static void write_edge(writer *self, size_t diagram, const lw_edge *edge) {
    lw_caption_edge(&self->text, self->plan->network, edge);
    fprintf(self->stream, "  n%zu_%zu -> n%zu_%zu [label=\" ", diagram, edge->from->position,
            diagram, edge->to->position);
    write_escaped(self->stream, lw_text_string(&self->text));
    fputs(edge->is_capture ? "\", style=dashed];\n" : "\"];\n", self->stream);
}

static void write_diagram(writer *self, const lw_diagram *diagram);

/* A cluster, and a dotted line to it from its layer. */
static void write_frame(writer *self, size_t outer, const lw_box *box, const lw_diagram *inner) {
    size_t number = self->diagram_count;
    fprintf(self->stream, "  subgraph cluster%zu {\n  label=\"", number);
    write_escaped(self->stream, box->role == LW_BOX_BLOCK ? box->title : inner->title);
    fputs("\";\n", self->stream);
    write_diagram(self, inner);
    fputs("  }\n", self->stream);
    if (inner->boxes.count > 0) {
        fprintf(self->stream, "  n%zu_%zu -> n%zu_0 [lhead=cluster%zu, style=dotted, minlen=2];\n",
                outer, box->position, number, number);
    }
}

static void write_diagram(writer *self, const lw_diagram *diagram) {
    size_t number = self->diagram_count++;
    const lw_box *open = NULL; /* The boxes in an overview's outline follow it. */
    for (size_t i = 0; i <= diagram->boxes.count; i++) {
        const lw_box *box = i < diagram->boxes.count ? lw_diagram_box(diagram, i) : NULL;
        for (; open != NULL && (box == NULL || open != box->outline); open = open->outline) {
            fputs("  }\n", self->stream);
        }
        if (box == NULL) {
            break;
        }
        if (box->role == LW_BOX_OUTLINE) {
            fprintf(self->stream, "  subgraph cluster_outline%zu {\n  ", i);
            write_label(self->stream, box);
            fputs(";\n", self->stream);
            open = box;
            continue;
        }
        write_box(self, number, box);
        for (size_t j = 0; j < box->frames.count; j++) {
            write_frame(self, number, box, lw_box_frame(box, j));
        }
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        write_edge(self, number, lw_diagram_edge(diagram, i));
    }
}

static void write_text(writer *self) {
    write_escaped(self->stream, lw_make_printable(&self->text));
    lw_text_clear(&self->text);
}

static void write_key(writer *self, size_t number, int tone) {
    fprintf(self->stream, "  key%zu [label=\"", number);
    write_text(self);
    fputc('"', self->stream);
    write_tone(self, tone);
    fputs("];\n", self->stream);
    if (number > 0) {
        fprintf(self->stream, "  key%zu -> key%zu [style=invis];\n", number - 1, number);
    }
}

static void write_legend(writer *self, const lw_overlay *overlay) {
    size_t count = 0;
    lw_text_clear(&self->text);
    lw_text_append(&self->text, overlay->title != NULL ? overlay->title : "");
    fputs("  subgraph cluster_legend {\n  label=\"", self->stream);
    write_text(self);
    fputs("\";\n", self->stream);
    for (int step = 0; self->plan->has_values && step < LW_HEAT_STEPS; step++) {
        lw_text_append(&self->text, step > 0 ? "from " : "under ");
        lw_text_figure(&self->text, self->plan, lw_heat_start(self->plan, step > 0 ? step : 1));
        write_key(self, count++, LW_TONE_HEAT + step);
    }
    for (size_t i = 0; i < overlay->category_count; i++) {
        lw_text_append(&self->text, overlay->categories[i].label);
        write_key(self, count++, LW_TONE_HUE + (int)(overlay->categories[i].hue % LW_HUE_COUNT));
    }
    fputs("  }\n", self->stream);
}

lw_status lw_render_dot(const lw_scene *scene, FILE *stream, lw_error *error) {
    const lw_draw_options *options = &scene->plan.options;
    writer self = {&scene->plan, options->theme == LW_THEME_DARK, .stream = stream};
    const lw_palette *palette = lw_palette_of(self.is_dark);
    fprintf(stream,
            "digraph network {\n"
            "  graph [compound=true, ranksep=0.25, fontname=Helvetica, fontsize=10, labeljust=l,\n"
            "         style=rounded, color=\"#%06x\", bgcolor=\"#%06x\", fontcolor=\"#%06x\"];\n"
            "  node [shape=box, style=\"rounded,filled\", height=0.3, fontname=Helvetica,\n"
            "        fontsize=10, fontcolor=\"#%06x\"];\n"
            "  edge [color=\"#%06x\", arrowsize=0.6, fontname=Helvetica, fontsize=9,\n"
            "        fontcolor=\"#%06x\"];\n",
            palette->rule, palette->paper, palette->ink, palette->ink, palette->edge,
            palette->faint_ink);
    fputs(lw_plan_is_turned(self.plan) ? "  rankdir=LR;\n" : "", stream);
    write_diagram(&self, scene->diagram);
    lw_text_clear(&self.text);
    lw_text_custom(&self.text, self.plan);
    if (self.text.length > 0) {
        fputs("  label=\"", stream);
        write_text(&self);
        fputs("\";\n", stream);
    }
    if (options->overlay != NULL) {
        write_legend(&self, options->overlay);
    }
    fputs("}\n", stream);
    lw_status status = lw_text_status(&self.text, error);
    lw_text_free(&self.text);
    return status;
}
