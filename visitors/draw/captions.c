/* The words inside boxes and beside edges. */
#include "captions.h"

#include "../wording.h"
#include "style.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 32,
    LONGEST_VALUE = 28,
    MOST_ROWS = 10,
    MOST_ELEMENTS = 4, /* Of a list of integers that is shown by value. */
    COLUMN_GAP = 12,
    NARROWEST_BOX = 56,
};

typedef struct writer {
    const lw_network *network;
    lw_box *box;
    lw_text label;
    lw_text value;
    size_t rows_left_out;
    bool failed;
} writer;

/* Hands over the text, printable and short, and clears it. NULL if memory ran out. */
static char *take(lw_text *text, size_t most) {
    lw_make_printable(text);
    lw_shorten(text, most);
    char *copy = text->failed ? NULL : strdup(lw_text_string(text));
    lw_text_clear(text);
    return copy;
}

static void push_row(writer *self) {
    lw_row row = {take(&self->label, LONGEST_VALUE), take(&self->value, LONGEST_VALUE)};
    if (row.label == NULL || row.value == NULL ||
        lw_list_push(&self->box->rows, &row, sizeof row, NULL) != LW_OK) {
        free(row.label);
        free(row.value);
        self->failed = true;
    }
}

static void add_row(writer *self, const char *label) {
    lw_text_append(&self->label, label);
    if (self->box->rows.count < MOST_ROWS) {
        push_row(self);
        return;
    }
    self->rows_left_out++;
    lw_text_clear(&self->label);
    lw_text_clear(&self->value);
}

/* Names are often paths, which differ at their ends: so a long one loses its start. */
static void append_tail(lw_text *text, const char *name, size_t most) {
    lw_text printable = {0};
    lw_text_printable(&printable, name);
    const char *tail = lw_text_string(&printable);
    size_t count = lw_character_count(tail);
    for (size_t surplus = count > most ? count - most + 1 : 0; surplus > 0;) {
        surplus -= ((unsigned char)*++tail & 0xc0) != 0x80;
    }
    lw_text_format(text, "%s%s", count > most ? "…" : "", tail);
    text->failed |= printable.failed;
    lw_text_free(&printable);
}

/* "1×3×224×224" */
static void append_sizes(lw_text *text, const lw_network *network, const lw_shape *shape) {
    lw_text_append(text, shape->rank == 0 ? "scalar" : "");
    for (int i = 0; i < shape->rank; i++) {
        const char *name = lw_network_dim_name(network, shape->dims[i]);
        lw_text_append(text, i > 0 ? "×" : "");
        if (shape->dims[i] >= 0) {
            lw_text_format(text, "%" PRId64, shape->dims[i]);
        } else {
            append_tail(text, name != NULL ? name : "?", LONGEST_NAME / 2);
        }
    }
}

static void append_type(lw_text *text, const lw_network *network, const lw_tensor *tensor) {
    if (lw_tensor_dtype(tensor) != LW_DTYPE_UNKNOWN) {
        lw_text_append(text, lw_dtype_name(lw_tensor_dtype(tensor)));
        lw_text_append(text, lw_tensor_shape(tensor)->rank != LW_RANK_UNKNOWN ? " " : "");
    }
    append_sizes(text, network, lw_tensor_shape(tensor));
}

/* Files write "to the end" as the largest integer, whose digits would only widen a box. */
static void append_integers(lw_text *text, lw_ints list) {
    lw_text_append(text, "[");
    for (size_t i = 0; i < list.count; i++) {
        int64_t value = list.values[i];
        lw_text_append(text, i > 0 ? ", " : "");
        if (value == INT64_MAX || value <= -INT64_MAX) {
            lw_text_append(text, value > 0 ? "max" : "min");
        } else {
            lw_text_format(text, "%" PRId64, value);
        }
    }
    lw_text_append(text, "]");
}

static void append_weight(writer *self, const lw_tensor *tensor) {
    const lw_array *array = lw_tensor_constant(tensor);
    size_t count = array != NULL && lw_dtype_is_numeric(array->dtype) ? lw_array_count(array) : 0;
    bool is_index = count > 0 && (array->dtype == LW_INT64 || array->dtype == LW_INT32);
    if (is_index && count <= MOST_ELEMENTS && array->shape.rank == 1) {
        int64_t values[MOST_ELEMENTS];
        lw_array_read_ints(array, 0, count, values);
        append_integers(&self->value, (lw_ints){values, count});
    } else if (count == 1 && is_index) {
        lw_text_format(&self->value, "%" PRId64, lw_array_get_int(array, 0));
    } else if (count == 1) {
        lw_text_format(&self->value, "%.6g", lw_array_get(array, 0));
    } else {
        lw_text_append(&self->value, "‹");
        if (lw_tensor_dtype(tensor) != LW_FLOAT32) {
            lw_text_format(&self->value, "%s ", lw_dtype_name(lw_tensor_dtype(tensor)));
        }
        append_sizes(&self->value, self->network, lw_tensor_shape(tensor));
        lw_text_append(&self->value, "›");
    }
}

static void add_field(writer *self, const lw_descriptor *descriptor, const lw_field *field) {
    if (field->type != LW_FIELD_ATTRIBUTES) {
        if (field->type == LW_FIELD_INTS && !lw_field_is_runtime(descriptor, field)) {
            append_integers(&self->value, lw_field_get(descriptor, field).ints);
        } else {
            lw_text_field(&self->value, descriptor, field);
        }
        add_row(self, field->name);
        return;
    }
    lw_attributes attributes = lw_field_get(descriptor, field).attributes;
    for (size_t i = 0; i < attributes.count; i++) {
        lw_text_append(&self->value, attributes.values[i].value);
        add_row(self, attributes.values[i].name);
    }
}

/* Inputs that share a role, as a concat's do, are told apart by their places. */
static void append_role(lw_text *text, const lw_layer *layer, size_t index) {
    lw_text before = {0};
    lw_text after = {0};
    lw_text_input_role(text, layer, index);
    if (index > 0) {
        lw_text_input_role(&before, layer, index - 1);
    }
    lw_text_input_role(&after, layer, index + 1);
    if (strcmp(lw_text_string(text), lw_text_string(&before)) == 0 ||
        strcmp(lw_text_string(text), lw_text_string(&after)) == 0) {
        lw_text_clear(text);
        lw_text_format(text, "input %zu", index);
    }
    text->failed |= before.failed || after.failed;
    lw_text_free(&before);
    lw_text_free(&after);
}

static void add_rows(writer *self, const lw_layer *layer) {
    if (lw_layer_problem(layer) != NULL) {
        lw_text_append(&self->value, lw_layer_problem(layer));
        add_row(self, "problem");
    }
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        if (input != NULL && lw_tensor_get_role(input) == LW_TENSOR_CONSTANT) {
            append_role(&self->label, layer, i);
            append_weight(self, input);
            add_row(self, "");
        }
    }
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        if (lw_field_is_notable(descriptor, &kind->fields[i])) {
            add_field(self, descriptor, &kind->fields[i]);
        }
    }
    if (self->rows_left_out > 0) {
        lw_text_format(&self->label, "and %zu more", self->rows_left_out);
        push_row(self);
    }
}

static void measure_layer(lw_box *box) {
    double width = lw_string_width(box->title, LW_TITLE_SIZE, true);
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        width = fmax(width, lw_string_width(row->label, LW_SMALL_SIZE, false) + COLUMN_GAP +
                                lw_string_width(row->value, LW_SMALL_SIZE, false));
    }
    box->area.width = fmax(NARROWEST_BOX, width + 2 * LW_PADDING);
    box->area.height = LW_TITLE_HEIGHT;
    if (box->rows.count > 0) {
        box->area.height += (double)box->rows.count * LW_ROW_HEIGHT + 2 * LW_ROW_MARGIN;
    }
}

static void measure_tensor(lw_box *box) {
    bool is_reference = box->role == LW_BOX_REFERENCE;
    double width = is_reference ? lw_string_width(box->title, LW_SMALL_SIZE, false)
                                : lw_string_width(box->title, LW_NAME_SIZE, true);
    box->area.height = is_reference ? LW_TITLE_HEIGHT - LW_ROW_MARGIN : LW_TITLE_HEIGHT;
    if (box->subtitle != NULL) {
        width = fmax(width, lw_string_width(box->subtitle, LW_SMALL_SIZE, false));
        box->area.height += LW_ROW_HEIGHT;
    }
    box->area.width = fmax(NARROWEST_BOX, width + box->area.height * 0.8);
}

lw_status lw_caption_box(const lw_network *network, lw_box *box, lw_error *error) {
    writer self = {.network = network, .box = box};
    if (box->role == LW_BOX_LAYER) {
        lw_text_title(&self.value, lw_layer_descriptor(box->layer));
        box->title = take(&self.value, LONGEST_NAME);
        add_rows(&self, box->layer);
    } else {
        append_tail(&self.value, lw_tensor_name(box->tensor), LONGEST_NAME);
        box->title = take(&self.value, LONGEST_NAME);
    }
    if (box->role == LW_BOX_INPUT || box->role == LW_BOX_OUTPUT) {
        append_type(&self.value, network, box->tensor);
    }
    if (self.value.length > 0) {
        box->subtitle = take(&self.value, (size_t)2 * LONGEST_NAME);
        self.failed |= box->subtitle == NULL;
    }
    lw_text_free(&self.label);
    lw_text_free(&self.value);
    if (self.failed || box->title == NULL) {
        return LW_NO_MEMORY(error);
    }
    (box->role == LW_BOX_LAYER ? measure_layer : measure_tensor)(box);
    /* Even sizes keep centred boxes on whole coordinates. */
    box->area.width = 2 * ceil(box->area.width / 2);
    box->area.height = 2 * ceil(box->area.height / 2);
    return LW_OK;
}

lw_status lw_caption_frame(lw_diagram *diagram, lw_error *error) {
    lw_text text = {0};
    lw_text_append(&text, lw_graph_role(diagram->graph));
    diagram->title = take(&text, LONGEST_NAME);
    lw_text_free(&text);
    return diagram->title != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static bool changes_dtype(const lw_tensor *tensor) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    const lw_tensor *input = producer != NULL ? lw_layer_input(producer, 0) : NULL;
    return input != NULL && lw_tensor_dtype(input) != LW_DTYPE_UNKNOWN &&
           lw_tensor_dtype(input) != lw_tensor_dtype(tensor);
}

void lw_caption_edge(lw_text *text, const lw_network *network, const lw_edge *edge) {
    lw_text_clear(text);
    if (edge->is_capture && edge->from->role == LW_BOX_LAYER) {
        append_tail(text, lw_tensor_name(edge->tensor), LONGEST_NAME);
    } else if (edge->from->role == LW_BOX_INPUT || edge->to->role == LW_BOX_OUTPUT) {
        return;
    } else if (changes_dtype(edge->tensor)) {
        append_type(text, network, edge->tensor);
    } else {
        append_sizes(text, network, lw_tensor_shape(edge->tensor));
    }
    lw_shorten(text, (size_t)2 * LONGEST_NAME);
}
