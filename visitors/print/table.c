/* A network as a summary and a table of layers. One walk measures the columns, a second prints. */
#include <layerwalk/print.h>
#include <layerwalk/visitor.h>
#include <layerwalk/wording.h>

#include "summary.h"

#include <string.h>

enum {
    COLUMN_NAME,
    COLUMN_TITLE,
    COLUMN_OUTPUT,
    COLUMN_PARAMETERS,
    COLUMN_WORK,
    COLUMN_DETAILS,
    COLUMN_COUNT,
};

enum {
    WIDEST_COLUMN = 64, /* A longer cell pushes the rest of its own row along. */
    LONGEST_VALUE = 60,
    INDENT = 2,
};

typedef struct table {
    const lw_network *network;
    FILE *stream; /* NULL while measuring. */
    size_t widths[COLUMN_COUNT];
    lw_text cells[COLUMN_COUNT];
    lw_text value;
    int depth;
} table;

static lw_status finish_row(table *self, lw_error *error) {
    size_t padding = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const char *cell = lw_make_printable(&self->cells[i]);
        LW_TRY(lw_text_status(&self->cells[i], error));
        size_t width = lw_character_count(cell);
        if (self->stream == NULL && width > self->widths[i]) {
            self->widths[i] = width < WIDEST_COLUMN ? width : WIDEST_COLUMN;
        }
        if (self->stream != NULL && width > 0) {
            fprintf(self->stream, "%*s%s", (int)padding, "", cell);
            padding = 0;
        }
        padding += 2 + (width < self->widths[i] ? self->widths[i] - width : 0);
        lw_text_clear(&self->cells[i]);
    }
    if (self->stream != NULL) {
        fputc('\n', self->stream);
    }
    return lw_text_status(&self->value, error);
}

static void add_detail(table *self, const char *name) {
    lw_text *details = &self->cells[COLUMN_DETAILS];
    lw_make_printable(&self->value);
    lw_shorten(&self->value, LONGEST_VALUE);
    lw_text_format(details, "%s%s=%s", details->length > 0 ? " " : "", name,
                   lw_text_string(&self->value));
    lw_text_clear(&self->value);
}

static void add_costs(table *self, const lw_layer *layer) {
    lw_cost cost = lw_layer_cost(self->network, layer);
    if (cost.parameters != 0) {
        lw_text_quantity(&self->cells[COLUMN_PARAMETERS], cost.parameters);
    }
    if (cost.multiply_adds != 0) {
        lw_text_quantity(&self->cells[COLUMN_WORK], cost.multiply_adds);
    }
}

static lw_status add_layer(void *state, const lw_layer *layer, lw_error *error) {
    table *self = state;
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    lw_text_format(&self->cells[COLUMN_NAME], "%*s%s", self->depth, "", lw_layer_label(layer));
    lw_text_title(&self->cells[COLUMN_TITLE], descriptor);
    if (strcmp(kind->title, "{}") == 0 && kind->fields[0].type == LW_FIELD_TEXT) {
        lw_text_format(&self->cells[COLUMN_TITLE], " (%s)", kind->name);
    }
    lw_text *outputs = &self->cells[COLUMN_OUTPUT];
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        if (lw_layer_output(layer, i) != NULL) {
            lw_text_append(outputs, outputs->length > 0 ? ", " : "");
            lw_text_tensor_type(outputs, self->network, lw_layer_output(layer, i));
        }
    }
    add_costs(self, layer);
    for (size_t i = 0; i < kind->field_count; i++) {
        if (lw_field_is_notable(descriptor, &kind->fields[i])) {
            lw_text_field(&self->value, descriptor, &kind->fields[i]);
            add_detail(self, kind->fields[i].name);
        }
    }
    if (lw_layer_problem(layer) != NULL) {
        lw_text *details = &self->cells[COLUMN_DETAILS];
        lw_text_format(details, "%sPROBLEM: %s", details->length > 0 ? " " : "",
                       lw_layer_problem(layer));
    }
    return finish_row(self, error);
}

static lw_status enter_graph(void *state, const lw_graph *graph, lw_error *error) {
    table *self = state;
    lw_text_format(&self->cells[COLUMN_NAME], "%*s%s:", self->depth + INDENT, "",
                   lw_graph_role(graph));
    self->depth += 2 * INDENT;
    return finish_row(self, error);
}

static lw_status leave_graph(void *state, const lw_graph *graph, lw_error *error) {
    (void)graph;
    (void)error;
    ((table *)state)->depth -= 2 * INDENT;
    return LW_OK;
}

static lw_status add_heading(void *state, const lw_network *network, lw_error *error) {
    (void)network;
    table *self = state;
    const char *const headings[COLUMN_COUNT] = {"LAYER",  "OPERATION", "OUTPUT",
                                                "PARAMS", "MULT-ADDS", "FIELDS"};
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        lw_text_append(&self->cells[i], headings[i]);
    }
    return finish_row(self, error);
}

static lw_status print_all(table *self, FILE *stream, lw_error *error) {
    static const lw_visitor visitor = {
        .begin = add_heading,
        .layer = add_layer,
        .enter_graph = enter_graph,
        .leave_graph = leave_graph,
    };
    lw_network_cost cost;
    LW_TRY(lw_network_get_cost(self->network, &cost, error));
    LW_TRY(lw_walk(self->network, &visitor, self, error));
    self->stream = stream;
    lw_text_summary(&self->value, self->network, &cost);
    fprintf(stream, "%s\n", lw_text_string(&self->value));
    lw_text_clear(&self->value);
    LW_TRY(lw_walk(self->network, &visitor, self, error));
    lw_text_totals_by_kind(&self->value, &cost);
    fprintf(stream, "\n%s", lw_text_string(&self->value));
    return lw_text_status(&self->value, error);
}

lw_status lw_print(const lw_network *network, FILE *stream, lw_error *error) {
    table self = {.network = network};
    lw_status status = print_all(&self, stream, error);
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        lw_text_free(&self.cells[i]);
    }
    lw_text_free(&self.value);
    return status;
}
