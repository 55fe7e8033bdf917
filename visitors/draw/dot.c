/* A scene in the DOT language, for Graphviz's own tools to lay out. Identifiers are generated, and
 * a model's names appear only inside quoted strings. */
#include "../wording.h"
#include "captions.h"
#include "style.h"

typedef struct writer {
    const lw_network *network;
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
    write_escaped(stream, box->subtitle != NULL ? box->subtitle : "");
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        write_escaped(stream, row->label);
        fputs("  ", stream);
        write_escaped(stream, row->value);
        fputs("\\l", stream);
    }
    fputc('"', stream);
}

static void write_box(writer *self, size_t diagram, const lw_box *box) {
    lw_colours colours = lw_box_colours(box);
    fprintf(self->stream, "  n%zu_%zu [", diagram, box->position);
    write_label(self->stream, box);
    fprintf(self->stream, ", color=\"%s\", fillcolor=\"%s\"", colours.line, colours.fill);
    fputs(colours.is_dark ? ", fontcolor=white" : "", self->stream);
    fputs(box->role == LW_BOX_REFERENCE ? ", style=\"rounded,dashed\"" : "", self->stream);
    if (box->layer != NULL) {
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
    lw_caption_edge(&self->text, self->network, edge);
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
    write_escaped(self->stream, inner->title);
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
    for (size_t i = 0; i < diagram->boxes.count; i++) {
        const lw_box *box = lw_diagram_box(diagram, i);
        write_box(self, number, box);
        for (size_t j = 0; j < box->frames.count; j++) {
            write_frame(self, number, box, lw_box_frame(box, j));
        }
    }
    for (size_t i = 0; i < diagram->edges.count; i++) {
        write_edge(self, number, lw_diagram_edge(diagram, i));
    }
}

lw_status lw_render_dot(const lw_network *network, const lw_diagram *diagram, FILE *stream,
                        lw_error *error) {
    writer self = {.network = network, .stream = stream};
    fputs("digraph network {\n"
          "  graph [compound=true, ranksep=0.25, fontname=Helvetica, fontsize=10, labeljust=l,\n"
          "         style=rounded, color=\"#c5ccd3\"];\n"
          "  node [shape=box, style=\"rounded,filled\", height=0.3, fontname=Helvetica,\n"
          "        fontsize=10];\n"
          "  edge [color=\"#6e7781\", arrowsize=0.6, fontname=Helvetica, fontsize=9,\n"
          "        fontcolor=\"#59636e\"];\n",
          stream);
    write_diagram(&self, diagram);
    fputs("}\n", stream);
    lw_status status = lw_text_status(&self.text, error);
    lw_text_free(&self.text);
    return status;
}
