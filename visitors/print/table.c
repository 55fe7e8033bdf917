/* A network as a summary and a table of layers. One walk measures the columns, a second prints. */
#include <layerwalk/print.h>
#include <layerwalk/visitor.h>

#include "../wording.h"

#include <inttypes.h>
#include <string.h>

enum {
    COLUMN_NAME,
    COLUMN_TITLE,
    COLUMN_OUTPUT,
    COLUMN_DETAILS,
    COLUMN_COUNT,
};

enum {
    WIDEST_COLUMN = 48, /* A longer cell pushes the rest of its own row along. */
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

static lw_status add_layer(void *state, const lw_layer *layer, lw_error *error) {
    table *self = state;
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    lw_text_format(&self->cells[COLUMN_NAME], "%*s%s", self->depth, "", lw_layer_name(layer));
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
    const char *const headings[COLUMN_COUNT] = {"LAYER", "OPERATION", "OUTPUT", "FIELDS"};
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        lw_text_append(&self->cells[i], headings[i]);
    }
    return finish_row(self, error);
}

/* Prints the value that has been gathered, after its label. */
static void print_fact(table *self, const char *label) {
    lw_text line = {.failed = self->value.failed};
    lw_text_format(&line, "%-10s %s", label, lw_text_string(&self->value));
    fprintf(self->stream, "%s\n", lw_make_printable(&line));
    self->value.failed = line.failed;
    lw_text_clear(&self->value);
    lw_text_free(&line);
}

static void print_tensor(table *self, const char *label, const lw_tensor *tensor) {
    lw_text_format(&self->value, "%s  ", lw_tensor_name(tensor));
    lw_text_tensor_type(&self->value, self->network, tensor);
    print_fact(self, label);
}

static void print_weights(table *self) {
    size_t tensors = 0;
    size_t missing = 0;
    uint64_t elements = 0;
    double bytes = 0;
    for (size_t i = 0; i < lw_network_tensor_count(self->network); i++) {
        const lw_tensor *tensor = lw_network_tensor(self->network, i);
        if (lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT) {
            lw_array array = {lw_tensor_dtype(tensor), *lw_tensor_shape(tensor), NULL};
            tensors++;
            missing += lw_tensor_missing(tensor) != NULL;
            elements += lw_array_count(&array);
            bytes += (double)lw_array_bytes(&array);
        }
    }
    const char *const units[] = {"B", "kB", "MB", "GB"};
    size_t unit = 0;
    for (; bytes >= 1000 && unit + 1 < LW_COUNT(units); unit++) {
        bytes /= 1000;
    }
    lw_text_format(&self->value, "%" PRIu64 " in %zu tensor%s, %.*f %s", elements, tensors,
                   tensors == 1 ? "" : "s", unit > 0, bytes, units[unit]);
    if (missing > 0) {
        lw_text_format(&self->value, "; the data of %zu cannot be read", missing);
    }
    print_fact(self, "weights");
}

static void print_summary(table *self) {
    if (lw_network_format(self->network)[0] != '\0') {
        lw_text_append(&self->value, lw_network_format(self->network));
        print_fact(self, "format");
    }
    lw_attributes properties = lw_network_properties(self->network);
    for (size_t i = 0; i < properties.count; i++) {
        lw_text_printable(&self->value, properties.values[i].value);
        lw_shorten(&self->value, LONGEST_VALUE);
        print_fact(self, properties.values[i].name);
    }
    const lw_graph *graph = lw_network_graph(self->network);
    for (size_t i = 0; i < lw_graph_input_count(graph); i++) {
        print_tensor(self, "input", lw_graph_input(graph, i));
    }
    for (size_t i = 0; i < lw_graph_output_count(graph); i++) {
        print_tensor(self, "output", lw_graph_output(graph, i));
    }
    print_weights(self);
    lw_text_format(&self->value, "%zu", lw_network_layer_count(self->network));
    print_fact(self, "layers");
    fputc('\n', self->stream);
}

lw_status lw_print(const lw_network *network, FILE *stream, lw_error *error) {
    static const lw_visitor visitor = {
        .begin = add_heading,
        .layer = add_layer,
        .enter_graph = enter_graph,
        .leave_graph = leave_graph,
    };
    table self = {.network = network};
    lw_status status = lw_walk(network, &visitor, &self, error);
    if (status == LW_OK) {
        self.stream = stream;
        print_summary(&self);
        status = lw_walk(network, &visitor, &self, error);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        lw_text_free(&self.cells[i]);
    }
    lw_text_free(&self.value);
    return status;
}
