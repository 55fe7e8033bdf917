/* A network's facts and totals, for people. */
#include "summary.h"

#include <layerwalk/wording.h>

#include <math.h>
#include <stdlib.h>

enum {
    LONGEST_VALUE = 60,
};

/* Appends the value that has been gathered, after its label, and clears it. */
static void append_fact(lw_text *text, const char *label, lw_text *value) {
    lw_text line = {0};
    lw_text_format(&line, "%-14s %s", label, lw_text_string(value));
    lw_text_format(text, "%s\n", lw_make_printable(&line));
    text->failed |= value->failed || line.failed;
    lw_text_free(&line);
    lw_text_clear(value);
}

static void append_tensors(lw_text *text, const lw_network *network, lw_text *value) {
    const lw_graph *graph = lw_network_graph(network);
    size_t inputs = lw_graph_input_count(graph);
    for (size_t i = 0; i < inputs + lw_graph_output_count(graph); i++) {
        const lw_tensor *tensor =
            i < inputs ? lw_graph_input(graph, i) : lw_graph_output(graph, i - inputs);
        lw_text_format(value, "%s  ", lw_tensor_name(tensor));
        lw_text_tensor_type(value, network, tensor);
        append_fact(text, i < inputs ? "input" : "output", value);
    }
}

static size_t count_missing(const lw_network *network) {
    size_t missing = 0;
    for (size_t id = 0; id < lw_network_tensor_count(network); id++) {
        missing += lw_tensor_missing(lw_network_tensor(network, id)) != NULL;
    }
    return missing;
}

static void qualify(lw_text *value, double figure, const lw_network_cost *cost) {
    if (isnan(figure)) {
        lw_text_append(value, " (some shapes are open; --shape gives the inputs sizes)");
    } else if (cost->assumes_batch_of_one) {
        lw_text_append(value, " for a batch of 1");
    }
}

static void append_costs(lw_text *text, const lw_network *network, const lw_network_cost *cost,
                         lw_text *value) {
    lw_text_format(value, "%zu", cost->total.layers);
    append_fact(text, "layers", value);

    lw_text_format(value, "%.0f, in ", cost->total.parameters);
    lw_text_bytes(value, cost->total.parameter_bytes);
    if (count_missing(network) > 0) {
        lw_text_format(value, "; the data of %zu tensors cannot be read", count_missing(network));
    }
    append_fact(text, "parameters", value);

    lw_text_quantity(value, cost->total.multiply_adds);
    qualify(value, cost->total.multiply_adds, cost);
    if (cost->by_kind[LW_KIND_OPAQUE].layers > 0) {
        lw_text_append(value, ", without the opaque layers");
    }
    append_fact(text, "multiply-adds", value);

    lw_text_bytes(value, cost->peak_activation_bytes);
    lw_text_append(value, " at the peak");
    qualify(value, cost->peak_activation_bytes, cost);
    append_fact(text, "activations", value);
}

void lw_text_summary(lw_text *text, const lw_network *network, const lw_network_cost *cost) {
    lw_text value = {0};
    if (lw_network_format(network)[0] != '\0') {
        lw_text_append(&value, lw_network_format(network));
        append_fact(text, "format", &value);
    }
    lw_attributes properties = lw_network_properties(network);
    for (size_t i = 0; i < properties.count; i++) {
        lw_text_printable(&value, properties.values[i].value);
        lw_shorten(&value, LONGEST_VALUE);
        append_fact(text, properties.values[i].name, &value);
    }
    append_tensors(text, network, &value);
    append_costs(text, network, cost, &value);
    lw_text_free(&value);
}

static void append_cell(lw_text *text, void (*spell)(lw_text *, double), double figure) {
    lw_text cell = {0};
    spell(&cell, figure);
    lw_text_format(text, "%15s", figure != 0 ? lw_text_string(&cell) : "-");
    lw_text_free(&cell);
}

static void append_row(lw_text *text, const char *name, const lw_cost *cost) {
    lw_text_format(text, "%-24s%7zu", name, cost->layers);
    append_cell(text, lw_text_quantity, cost->parameters);
    append_cell(text, lw_text_bytes, cost->parameter_bytes);
    append_cell(text, lw_text_quantity, cost->multiply_adds);
    append_cell(text, lw_text_bytes, cost->output_bytes);
    lw_text_append(text, "\n");
}

/* The most work first, then the most layers, then the order of the table. */
static int compare_costs(const void *left, const void *right) {
    const lw_cost *a = *(const lw_cost *const *)left;
    const lw_cost *b = *(const lw_cost *const *)right;
    double a_work = isnan(a->multiply_adds) ? INFINITY : a->multiply_adds;
    double b_work = isnan(b->multiply_adds) ? INFINITY : b->multiply_adds;
    if (a_work != b_work) {
        return a_work < b_work ? 1 : -1;
    }
    if (a->layers != b->layers) {
        return a->layers < b->layers ? 1 : -1;
    }
    return a < b ? -1 : 1;
}

void lw_text_totals_by_kind(lw_text *text, const lw_network_cost *cost) {
    const lw_cost *rows[LW_KIND_COUNT];
    for (size_t kind = 0; kind < LW_KIND_COUNT; kind++) {
        rows[kind] = &cost->by_kind[kind];
    }
    qsort(rows, LW_KIND_COUNT, sizeof *rows, compare_costs);
    lw_text_format(text, "%-24s%7s%15s%15s%15s%15s\n", "KIND", "LAYERS", "PARAMETERS", "BYTES",
                   "MULTIPLY-ADDS", "OUTPUTS");
    for (size_t i = 0; i < LW_KIND_COUNT && rows[i]->layers > 0; i++) {
        append_row(text, lw_kind_name((lw_kind)(rows[i] - cost->by_kind)), rows[i]);
    }
    append_row(text, "total", &cost->total);
}
