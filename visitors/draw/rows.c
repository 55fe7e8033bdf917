/* Weights, fields, figures and notes as rows. */
#include "rows.h"

#include "codes.h"
#include "phrases.h"

#include <layerwalk/wording.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = 12,
    MOST_STEPS = 12, /* From a weight back to what is stored. */
    LONGEST_NOTE = 48,
    MOST_NOTES = 6,
    NAME_ROW = 36, /* Characters. */
    LONGEST_NAME = 3 * NAME_ROW - 12,
};

void lw_push_row(lw_box_writer *self, lw_row_role role) {
    lw_row row = {role,
                  lw_take_text(&self->label, role >= LW_ROW_NOTE ? LONGEST_NOTE : LW_LONGEST_VALUE),
                  lw_take_text(&self->value, LW_LONGEST_VALUE)};
    if (row.label == NULL || row.value == NULL ||
        lw_list_push(&self->box->rows, &row, sizeof row, NULL) != LW_OK) {
        free(row.label);
        free(row.value);
        self->failed = true;
    }
}

/* The bytes of the next row: up to a separator if there is one late enough. */
static size_t name_row_length(const char *name) {
    size_t length = 0;
    size_t separated = 0;
    for (size_t count = 1; name[length] != '\0' && count <= NAME_ROW; count++) {
        bool separates = strchr("/._;", name[length]) != NULL;
        do {
            length++;
        } while ((name[length] & 0xc0) == 0x80);
        separated = separates && count > NAME_ROW / 2 ? length : separated;
    }
    return name[length] != '\0' && separated > 0 ? separated : length;
}

void lw_add_name(lw_box_writer *self, const char *name) {
    lw_text whole = {0};
    lw_text_tail(&whole, name, LONGEST_NAME);
    for (const char *rest = lw_text_string(&whole); rest[0] != '\0';) {
        size_t length = name_row_length(rest);
        lw_text_append_bytes(&self->label, rest, length);
        lw_push_row(self, LW_ROW_NAME);
        rest += length;
    }
    self->failed |= whole.failed;
    lw_text_free(&whole);
}

static void add_row(lw_box_writer *self, const char *label) {
    lw_text_append(&self->label, label);
    if (self->box->rows.count < MOST_ROWS) {
        lw_push_row(self, LW_ROW_FACT);
        return;
    }
    self->rows_left_out++;
    lw_text_clear(&self->label);
    lw_text_clear(&self->value);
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

static void append_elements(lw_text *text, const lw_array *array) {
    int64_t values[LW_MAX_RANK];
    if (array->dtype != LW_INT64 && array->dtype != LW_INT32) {
        lw_text_format(text, "%.6g", lw_array_get(array, 0));
    } else if (array->shape.rank == 1) {
        lw_array_read_ints(array, 0, lw_array_count(array), values);
        append_integers(text, (lw_ints){values, lw_array_count(array)});
    } else {
        lw_text_format(text, "%" PRId64, lw_array_get_int(array, 0));
    }
}

/* A weight that tucked layers prepare has the shape that they give, and the type that is stored. */
static void append_weight(lw_box_writer *self, const lw_tensor *tensor) {
    const lw_tensor *stored = tensor;
    bool is_unchanged = true;
    for (int step = 0; step < MOST_STEPS; step++) {
        const lw_layer *producer = lw_tensor_producer(stored);
        if (producer == NULL || lw_layer_input(producer, 0) == NULL) {
            break;
        }
        lw_kind kind = lw_layer_kind(producer);
        stored = lw_layer_input(producer, 0);
        is_unchanged &= kind == LW_KIND_CAST ? lw_dtype_is_float(lw_tensor_dtype(tensor))
                                             : kind == LW_KIND_COPY || kind == LW_KIND_RESHAPE ||
                                                   kind == LW_KIND_UNSQUEEZE;
    }
    if (is_unchanged && lw_shows_elements(stored)) {
        append_elements(&self->value, lw_tensor_constant(stored));
        return;
    }
    lw_text_append(&self->value, "‹");
    if (lw_tensor_dtype(stored) != LW_FLOAT32) {
        lw_text_format(&self->value, "%s ", lw_dtype_name(lw_tensor_dtype(stored)));
    }
    lw_text_sizes(&self->value, self->plan->network, lw_tensor_shape(tensor));
    lw_text_append(&self->value, "›");
}

static void add_field(lw_box_writer *self, const lw_descriptor *descriptor, const lw_field *field) {
    if (field->type != LW_FIELD_ATTRIBUTES) {
        if (field->type == LW_FIELD_INTS && !lw_field_is_runtime(descriptor, field)) {
            append_integers(&self->value, lw_field_get(descriptor, field).ints);
        } else if (field->type == LW_FIELD_FLOAT && !lw_field_is_runtime(descriptor, field)) {
            lw_text_format(&self->value, "%.6g", lw_field_get(descriptor, field).real);
        } else {
            lw_text_field(&self->value, descriptor, field);
        }
        add_row(self, field->name);
        return;
    }
    lw_attributes attributes = lw_field_get(descriptor, field).attributes;
    for (size_t i = 0; i < attributes.count; i++) {
        lw_text_attribute(&self->value, &attributes.values[i]);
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

/* Weights of one shape, such as a batch norm's, share a row. */
static void join_last_row(lw_box_writer *self) {
    lw_list *rows = &self->box->rows;
    lw_row *last = rows->count > 0 ? (lw_row *)rows->items + rows->count - 1 : NULL;
    const char *value = lw_text_string(&self->value);
    if (last == NULL || strncmp(value, "‹", strlen("‹")) != 0 || strcmp(last->value, value) != 0 ||
        strlen(last->label) + 2 + self->label.length > LW_LONGEST_VALUE) {
        return;
    }
    lw_text joined = {.failed = self->label.failed};
    lw_text_format(&joined, "%s, %s", last->label, lw_text_string(&self->label));
    lw_text_free(&self->label);
    self->label = joined;
    free(last->label);
    free(last->value);
    rows->count--;
}

/* Whether a field that is known only at run time has a row already, as one of the inputs. */
static bool is_listed(const lw_box_writer *self, const lw_layer *layer, const lw_field *field) {
    const lw_tensor *input = lw_layer_field_input(layer, field);
    lw_fate fate = input != NULL ? lw_tensor_fate(self->plan, input) : LW_FATE_DRAWN;
    return fate == LW_FATE_SHAPE || fate == LW_FATE_WEIGHT;
}

/* The two fields after an activation are its parameters. Those of clip are its bounds. */
static bool is_fixed_clip(const lw_descriptor *descriptor, size_t index) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    const lw_field *field = &kind->fields[index];
    return index + 2 < kind->field_count && field->type == LW_FIELD_CHOICE &&
           strcmp(field->words[lw_field_get(descriptor, field).integer], "clip") == 0 &&
           !lw_field_is_runtime(descriptor, &field[1]) &&
           !lw_field_is_runtime(descriptor, &field[2]);
}

static void add_fields(lw_box_writer *self, const lw_layer *layer) {
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        if (lw_shows_field(self->plan, descriptor, field) && !is_listed(self, layer, field)) {
            add_field(self, descriptor, field);
        }
        if (is_fixed_clip(descriptor, i)) {
            lw_text_format(&self->value, "[%.6g, %.6g]", lw_field_get(descriptor, &field[1]).real,
                           lw_field_get(descriptor, &field[2]).real);
            add_row(self, "bounds");
            i += 2;
        }
    }
}

/* The scale and zero point of a weight or a result, if it is quantised. */
static void add_codes(lw_box_writer *self, const lw_layer *layer, lw_ports ports, size_t index) {
    lw_text_codes(&self->value, self->plan, self->box->within, ports, index);
    if (self->value.length == 0) {
        return;
    }
    if (!ports.are_outputs) {
        append_role(&self->label, layer, index);
        lw_text_append(&self->label, " ");
    } else if (lw_layer_output_count(layer) > 1) {
        lw_text_format(&self->label, "output %zu ", index);
    }
    add_row(self, "scale, zero");
}

void lw_add_facts(lw_box_writer *self, const lw_layer *layer) {
    if (lw_layer_problem(layer) != NULL) {
        lw_text_append(&self->value, lw_layer_problem(layer));
        add_row(self, "problem");
    }
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        lw_fate fate = input != NULL ? lw_tensor_fate(self->plan, input) : LW_FATE_DRAWN;
        if (fate == LW_FATE_WEIGHT) {
            append_weight(self, input);
        } else if (fate == LW_FATE_SHAPE) {
            lw_text_append(&self->value, "from shapes");
        } else {
            continue;
        }
        append_role(&self->label, layer, i);
        join_last_row(self);
        add_row(self, "");
        add_codes(self, layer, (lw_ports){.layer = layer}, i);
    }
    add_fields(self, layer);
    for (size_t i = 0; i < lw_layer_output_count(layer); i++) {
        add_codes(self, layer, (lw_ports){.layer = layer, .are_outputs = true}, i);
    }
    if (self->rows_left_out > 0) {
        lw_text_format(&self->label, "and %zu more", self->rows_left_out);
        lw_push_row(self, LW_ROW_FACT);
    }
}

void lw_add_figure(lw_box_writer *self) {
    lw_box *box = self->box;
    const char *label = self->plan->options.overlay->label;
    if (!isnan(box->value)) {
        lw_text_append(&self->label, label != NULL ? label : "value");
        lw_text_figure(&self->value, self->plan, box->value);
        lw_push_row(self, LW_ROW_FIGURE);
    }
}

void lw_add_notes(lw_box_writer *self, const char *note) {
    for (size_t count = 1; note != NULL && note[0] != '\0' && count <= MOST_NOTES; count++) {
        size_t length = strcspn(note, "\n");
        const char *next = note + length + (note[length] != '\0');
        if (count == MOST_NOTES && next[0] != '\0') {
            lw_text_append(&self->label, "and more");
        } else {
            lw_text_append_bytes(&self->label, note, length);
        }
        lw_push_row(self, LW_ROW_NOTE);
        note = next;
    }
}
