/* An operator that no converter takes keeps its options as attributes, and its sub-graphs. */
#include "formats/tflite/flex.h"
#include "formats/tflite/operator.h"

#include <string.h>

enum {
    MOST_ATTRIBUTES = 64,
};

typedef struct collection {
    tflite_op *op;
    lw_attribute *attributes;
    size_t count;
} collection;

static void add(collection *self, lw_attribute attribute) {
    if (self->count < MOST_ATTRIBUTES) {
        self->attributes[self->count++] = attribute;
    }
}

static void add_number(collection *self, const char *name, double value) {
    lw_text text = {0};
    lw_text_number(&text, value);
    add(self, (lw_attribute){name, lw_draft_take_text(&self->op->draft, &text)});
}

static void add_hash(collection *self, const char *name, lw_bytes bytes) {
    if (bytes.size > 0) {
        add(self, lw_draft_pin(&self->op->draft, name, bytes));
    }
}

static void add_builtin_options(collection *self) {
    lw_fb_table table = self->op->options;
    unsigned count =
        lw_fb_field_count(table) < MOST_ATTRIBUTES ? lw_fb_field_count(table) : MOST_ATTRIBUTES;
    for (unsigned place = 0; place < count; place++) {
        const uint8_t *start = lw_fb_struct(table, place, 1).data;
        if (start != NULL) {
            add_number(self, lw_draft_format(&self->op->draft, "option_%u", place),
                       (double)lw_fb_guess_int(table, place));
        }
    }
}

/* What cannot be spelt out is pinned by a hash. */
static void add_custom_options(collection *self) {
    lw_bytes bytes = self->op->custom_options;
    tflite_flex_entry entry;
    size_t count = 0;
    bool is_whole = true;
    for (; is_whole && tflite_flex_entry_at(bytes, count, &entry); count++) {
        is_whole = entry.is_number && count < MOST_ATTRIBUTES / 2;
        if (is_whole) {
            add_number(self, entry.key, entry.number);
        }
    }
    if (count == 0 || !is_whole) {
        add_hash(self, "options", bytes);
    }
}

/* The options that give the index of a sub-graph, or a list of them. */
static const struct reference {
    const char *type;
    const char *role;
    unsigned option;
    bool is_list;
} references[] = {
    {"CALL", "body", 0, false},
    {"CALL_ONCE", "body", 0, false},
    {"IF", "then", 0, false},
    {"IF", "else", 1, false},
    {"STABLEHLO_CASE", "branch", 0, true},
    {"STABLEHLO_COMPOSITE", "body", 1, false},
    {"STABLEHLO_CUSTOM_CALL", "body", 4, true},
    {"STABLEHLO_REDUCE", "body", 1, false},
    {"STABLEHLO_REDUCE_WINDOW", "body", 5, false},
    {"STABLEHLO_SCATTER", "body", 6, false},
    {"STABLEHLO_SORT", "body", 2, false},
    {"STABLEHLO_WHILE", "condition", 0, false},
    {"STABLEHLO_WHILE", "body", 1, false},
    {"WHILE", "condition", 0, false},
    {"WHILE", "body", 1, false},
};

static lw_status attach(tflite_op *op, int64_t index, const char *role, lw_list *graphs) {
    tflite_reader *reader = op->scope->reader;
    tflite_scope scope;
    const lw_graph *graph = NULL;
    LW_TRY(tflite_open_scope(reader, index, &scope));
    LW_TRY(lw_builder_begin_graph(reader->builder, role, reader->error));
    for (size_t i = 0; i < lw_array_count(&scope.inputs); i++) {
        LW_TRY(tflite_add_input(&scope, i));
    }
    LW_TRY(tflite_read_operators(&scope));
    for (size_t i = 0; i < lw_array_count(&scope.outputs); i++) {
        const tflite_slot *output = tflite_slot_at(&scope, &scope.outputs, i);
        LW_TRY(lw_builder_add_output(reader->builder, output->name, reader->error));
    }
    LW_TRY(lw_builder_end_graph(reader->builder, &graph, reader->error));
    return lw_list_push(graphs, &graph, sizeof graph, reader->error);
}

/* Sub-graph 0 is the main one, and is what an option that was left out reads as. */
static lw_status attach_all(tflite_op *op, const struct reference *row, lw_list *graphs) {
    lw_ints indices = LW_INTS(tflite_int(op, row->option, 0));
    if (row->is_list) {
        lw_array list = lw_fb_array(op->options, row->option, LW_INT32);
        indices = lw_draft_read_ints(&op->draft, &list);
    }
    for (size_t i = 0; i < indices.count; i++) {
        LW_TRY(indices.values[i] != 0 ? attach(op, indices.values[i], row->role, graphs) : LW_OK);
    }
    return LW_OK;
}

lw_status tflite_add_opaque(tflite_op *op) {
    lw_list graphs = {0};
    for (size_t i = 0; i < LW_COUNT(references); i++) {
        if (op->draft.status == LW_OK && !op->code->is_custom &&
            strcmp(references[i].type, op->code->type) == 0) {
            lw_draft_try(&op->draft, attach_all(op, &references[i], &graphs));
        }
    }
    lw_layer_spec spec = lw_draft_spec(&op->draft);
    spec.subgraphs = graphs.items;
    spec.subgraph_count = graphs.count;
    if (op->draft.status == LW_OK) {
        op->draft.status = lw_builder_add_layer(op->draft.builder, &spec, op->draft.error);
    }
    lw_list_free(&graphs);
    return op->draft.status;
}

void tflite_make_opaque(tflite_op *op) {
    collection self = {op, lw_draft_scratch(&op->draft, MOST_ATTRIBUTES, sizeof *self.attributes),
                       0};
    if (self.attributes == NULL) {
        return;
    }
    add_number(&self, "operator_version", (double)op->code->version);
    add_custom_options(&self);
    add_hash(&self, "contents", op->option_contents);
    add_builtin_options(&self);
    lw_draft_make_opaque(&op->draft, self.attributes, self.count);
}
