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
    LONGEST_INNER_NAME = 20,
    MOST_STEPS = 12, /* From a weight back to what is stored. */
    LONGEST_NOTE = 48,
    MOST_NOTES = 6,
    FIGURE_WIDTH = 44, /* Room for any figure, so that blocks with other values look the same. */
    COLUMN_GAP = 12,
    NARROWEST_BOX = 56,
};

typedef struct writer {
    const lw_plan *plan;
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

static void push_row(writer *self, lw_row_role role) {
    lw_row row = {role, take(&self->label, role == LW_ROW_NOTE ? LONGEST_NOTE : LONGEST_VALUE),
                  take(&self->value, LONGEST_VALUE)};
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
        push_row(self, LW_ROW_FACT);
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
    const char *slash = count > most ? strchr(tail, '/') : NULL;
    tail = slash != NULL && strlen(slash) > most / 2 ? slash : tail;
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
static void append_weight(writer *self, const lw_tensor *tensor) {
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
    append_sizes(&self->value, self->plan->network, lw_tensor_shape(tensor));
    lw_text_append(&self->value, "›");
}

static void add_field(writer *self, const lw_descriptor *descriptor, const lw_field *field) {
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

/* Weights of one shape, such as a batch norm's, share a row. */
static void join_last_row(writer *self) {
    lw_list *rows = &self->box->rows;
    lw_row *last = rows->count > 0 ? (lw_row *)rows->items + rows->count - 1 : NULL;
    const char *value = lw_text_string(&self->value);
    if (last == NULL || strncmp(value, "‹", strlen("‹")) != 0 || strcmp(last->value, value) != 0 ||
        strlen(last->label) + 2 + self->label.length > LONGEST_VALUE) {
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
static bool is_listed(const writer *self, const lw_layer *layer, const lw_field *field) {
    const lw_tensor *input = lw_layer_field_input(layer, field);
    lw_fate fate = input != NULL ? lw_tensor_fate(self->plan, input) : LW_FATE_DRAWN;
    return fate == LW_FATE_SHAPE || fate == LW_FATE_WEIGHT;
}

static void add_facts(writer *self, const lw_layer *layer) {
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
    }
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        if (lw_field_is_notable(descriptor, &kind->fields[i]) &&
            !is_listed(self, layer, &kind->fields[i])) {
            add_field(self, descriptor, &kind->fields[i]);
        }
    }
    if (self->rows_left_out > 0) {
        lw_text_format(&self->label, "and %zu more", self->rows_left_out);
        push_row(self, LW_ROW_FACT);
    }
}

static void add_figure(writer *self) {
    lw_box *box = self->box;
    const char *label = self->plan->options.overlay->label;
    for (size_t i = 0; i < lw_member_count(box->within); i++) {
        const lw_layer *member = lw_member(self->plan, box->within, box->layer, i);
        box->value = fmax(box->value, lw_plan_of(self->plan, member)->value);
    }
    if (!isnan(box->value)) {
        lw_text_append(&self->label, label != NULL ? label : "value");
        lw_text_figure(&self->value, self->plan, box->value);
        push_row(self, LW_ROW_FIGURE);
    }
}

static void add_notes(writer *self, const char *note) {
    for (size_t count = 1; note != NULL && note[0] != '\0' && count <= MOST_NOTES; count++) {
        size_t length = strcspn(note, "\n");
        const char *next = note + length + (note[length] != '\0');
        if (count == MOST_NOTES && next[0] != '\0') {
            lw_text_append(&self->label, "and more");
        } else {
            lw_text_append_bytes(&self->label, note, length);
        }
        push_row(self, LW_ROW_NOTE);
        note = next;
    }
}

static void set_subtitle(writer *self, size_t most) {
    if (self->value.length > 0) {
        self->box->subtitle = take(&self->value, most);
        self->failed |= self->box->subtitle == NULL;
    }
}

static void word_layer(writer *self) {
    lw_box *box = self->box;
    lw_text_title(&self->value, lw_layer_descriptor(box->layer));
    box->title = take(&self->value, LONGEST_NAME);
    if (box->role == LW_BOX_LAYER) {
        add_facts(self, box->layer);
    }
    if (box->role == LW_BOX_LAYER && self->plan->has_values) {
        add_figure(self);
    }
    if (box->mark != NULL && box->mark->category != NULL) {
        add_notes(self, box->mark->note);
        lw_text_append(&self->value, box->mark->category->label);
        set_subtitle(self, LONGEST_NAME);
    }
}

static bool is_in_word(char byte) {
    return (byte & 0x80) != 0 || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* Where the first word in which two names differ begins. */
static size_t common_start(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] != '\0' && a[length] == b[length]) {
        length++;
    }
    while (length > 0 && is_in_word(a[length - 1])) {
        length--;
    }
    return length;
}

static size_t word_length(const char *word) {
    size_t length = 0;
    while (is_in_word(word[length])) {
        length++;
    }
    return length;
}

/* "past.{0…11}.key" for two names that differ in one word. False if they differ otherwise. */
static bool append_range(lw_text *text, const char *first, const char *last, bool with_rest) {
    size_t start = common_start(first, last);
    size_t lengths[] = {word_length(first + start), word_length(last + start)};
    const char *rest = first + start + lengths[0];
    if (lengths[0] == 0 || lengths[1] == 0 || strcmp(rest, last + start + lengths[1]) != 0) {
        return false;
    }
    rest = with_rest ? rest : "";
    bool is_bare = start == 0 && rest[0] == '\0';
    lw_text_format(text, is_bare ? "%.*s%.*s … %.*s%s" : "%.*s{%.*s…%.*s}%s", (int)start, first,
                   (int)lengths[0], first + start, (int)lengths[1], last + start, rest);
    return true;
}

static void word_tensor(writer *self) {
    lw_box *box = self->box;
    const char *name = lw_tensor_name(box->tensor);
    if (box->twin == NULL || box->twin == box->tensor) {
        lw_text_append(&self->label, name);
    } else if (!append_range(&self->label, name, lw_tensor_name(box->twin), true)) {
        lw_text_format(&self->label, "%s and others", name);
    }
    append_tail(&self->value, lw_text_string(&self->label),
                box->is_nested ? LONGEST_INNER_NAME : LONGEST_NAME);
    box->title = take(&self->value, LONGEST_NAME);
    if ((box->role == LW_BOX_INPUT || box->role == LW_BOX_OUTPUT) &&
        (!box->is_nested || lw_tensor_shape(box->tensor)->rank != LW_RANK_UNKNOWN)) {
        append_type(&self->value, self->plan->network, box->tensor);
        set_subtitle(self, (size_t)2 * LONGEST_NAME);
    }
}

static double total_of(const lw_plan *plan, const lw_layer *layer) {
    /* The time of a layer with sub-graphs includes theirs. */
    double total = lw_plan_of(plan, layer)->value;
    if (!isnan(total)) {
        return total;
    }
    total = 0;
    for (size_t i = 0; i < lw_layer_subgraph_count(layer); i++) {
        const lw_graph *graph = lw_layer_subgraph(layer, i);
        for (size_t j = 0; j < lw_graph_layer_count(graph); j++) {
            const lw_layer *inner = lw_graph_layer(graph, j);
            total += lw_plan_of(plan, inner)->host == NULL ? total_of(plan, inner) : 0;
        }
    }
    return total;
}

static void word_block(writer *self) {
    lw_box *box = self->box;
    const lw_repeat *repeat = box->repeat;
    const lw_layer *first = repeat->order[repeat->start];
    const lw_layer *last = lw_repeat_shift(self->plan, repeat, first, repeat->count - 1);
    lw_text_format(&self->value, "× %zu", repeat->count);
    box->title = take(&self->value, LONGEST_NAME);
    if (self->plan->has_values && self->plan->options.overlay->adds_up && repeat->outer == NULL) {
        double total = 0;
        for (size_t i = 0; i < repeat->count * repeat->period; i++) {
            total += total_of(self->plan, repeat->order[repeat->start + i]);
        }
        lw_text_figure(&self->value, self->plan, total);
        lw_text_append(&self->value, " in all");
    } else if (repeat->entry == NULL) {
        lw_text_append(&self->value, "side by side");
    } else if (append_range(&self->label, lw_layer_name(first), lw_layer_name(last), false)) {
        append_tail(&self->value, lw_text_string(&self->label), LONGEST_VALUE);
    }
    set_subtitle(self, LONGEST_VALUE);
}

double lw_heading_height(const lw_box *box) {
    return LW_TITLE_HEIGHT + (box->subtitle != NULL ? LW_TAG_HEIGHT : 0);
}

static void measure_layer(lw_box *box) {
    double width = lw_string_width(box->title, LW_TITLE_SIZE, true);
    if (box->subtitle != NULL) {
        width = fmax(width, lw_string_width(box->subtitle, LW_SMALL_SIZE, true));
    }
    for (size_t i = 0; i < box->rows.count; i++) {
        const lw_row *row = (const lw_row *)box->rows.items + i;
        double value = lw_string_width(row->value, LW_SMALL_SIZE, row->role == LW_ROW_FIGURE);
        width = fmax(width, lw_string_width(row->label, LW_SMALL_SIZE, row->role == LW_ROW_NOTE) +
                                COLUMN_GAP +
                                fmax(value, row->role == LW_ROW_FIGURE ? FIGURE_WIDTH : 0));
    }
    box->area.width = fmax(NARROWEST_BOX, width + 2 * LW_PADDING);
    box->text_width = 2 * ceil(box->area.width / 2);
    box->area.height = lw_heading_height(box);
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

static void measure_port(lw_box *box) {
    box->area.width = box->area.height = LW_PORT_SIZE;
}

/* The count is on the left of the middle, and the names on its right. Layout adds the frame. */
static void measure_block(lw_box *box) {
    double names = box->subtitle != NULL ? lw_string_width(box->subtitle, LW_SMALL_SIZE, false) : 0;
    box->text_width = ceil(names) + 2 * LW_PADDING;
}

typedef struct captioner {
    void (*word)(writer *self);
    void (*measure)(lw_box *box);
} captioner;

static const captioner captioners[] = {
    [LW_BOX_LAYER] = {word_layer, measure_layer},
    [LW_BOX_INPUT] = {word_tensor, measure_tensor},
    [LW_BOX_OUTPUT] = {word_tensor, measure_tensor},
    [LW_BOX_REFERENCE] = {word_tensor, measure_tensor},
    [LW_BOX_BLOCK] = {word_block, measure_block},
    [LW_BOX_PORT] = {word_tensor, measure_port},
    [LW_BOX_ABSENT] = {word_layer, measure_layer},
};

lw_status lw_caption_box(const lw_plan *plan, lw_box *box, lw_error *error) {
    writer self = {.plan = plan, .box = box};
    box->value = NAN;
    captioners[box->role].word(&self);
    self.failed |= self.label.failed;
    lw_text_free(&self.label);
    lw_text_free(&self.value);
    if (self.failed || box->title == NULL) {
        return LW_NO_MEMORY(error);
    }
    captioners[box->role].measure(box);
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
    return input != NULL && lw_layer_subgraph_count(producer) == 0 &&
           lw_tensor_dtype(input) != LW_DTYPE_UNKNOWN &&
           lw_tensor_dtype(input) != lw_tensor_dtype(tensor);
}

void lw_caption_edge(lw_text *text, const lw_network *network, const lw_edge *edge) {
    bool is_stated = edge->from->role == LW_BOX_INPUT || edge->from->role == LW_BOX_PORT ||
                     edge->to->role == LW_BOX_OUTPUT || edge->to->role == LW_BOX_PORT;
    lw_text_clear(text);
    if (edge->to->role == LW_BOX_ABSENT) {
        return;
    }
    if (edge->bundled > 0) {
        lw_text_format(text, "%zu tensors", edge->bundled + 1);
    } else if (edge->is_capture && edge->from->role == LW_BOX_LAYER) {
        append_tail(text, lw_tensor_name(edge->tensor), LONGEST_INNER_NAME);
    } else if (!is_stated && changes_dtype(edge->tensor)) {
        append_type(text, network, edge->tensor);
    } else if (!is_stated) {
        append_sizes(text, network, lw_tensor_shape(edge->tensor));
    }
    if (edge->rounding != LW_DTYPE_UNKNOWN) {
        lw_text_append(text, text->length > 0 ? ", " : "");
        lw_text_format(text, "via %s",
                       lw_dtype_is_integer(edge->rounding) ||
                               lw_dtype_describe(edge->rounding)->bits <= 8
                           ? lw_dtype_name(edge->rounding)
                           : "steps");
    }
    lw_shorten(text, (size_t)2 * LONGEST_NAME);
}

void lw_caption_scene(lw_text *text, const lw_scene *scene) {
    const lw_plan *plan = &scene->plan;
    size_t all = lw_network_layer_count(plan->network);
    size_t untucked = plan->layer_count - plan->tucked_count;
    /* A report's blocks open. */
    size_t drawn = plan->options.format == LW_PICTURE_ELEMENT ? untucked : scene->layer_boxes;
    const size_t counts[] = {untucked - drawn, plan->tucked_count, all - plan->layer_count};
    static const char *const words[] = {"folded", "tucked away", "outside this part"};
    lw_text_clear(text);
    if (drawn < all) {
        lw_text_format(text, "%zu layers: %zu drawn", all, drawn);
    }
    for (size_t i = 0; i < LW_COUNT(counts); i++) {
        if (counts[i] > 0) {
            lw_text_format(text, ", %zu %s", counts[i], words[i]);
        }
    }
}
