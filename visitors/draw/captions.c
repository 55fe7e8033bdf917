/* The words inside boxes, beside edges, and above the picture. */
#include "captions.h"

#include "codes.h"
#include "phrases.h"
#include "rows.h"

#include <layerwalk/wording.h>

#include <math.h>
#include <string.h>

enum {
    LONGEST_INNER_NAME = 24,
};

static void set_subtitle(lw_box_writer *self, size_t most) {
    if (self->value.length > 0) {
        self->box->subtitle = lw_take_text(&self->value, most);
        self->failed |= self->box->subtitle == NULL;
    }
}

void lw_add_overlay(lw_box_writer *self) {
    const lw_box *box = self->box;
    if (!isnan(box->value)) {
        lw_add_figure(self);
    }
    if (box->mark != NULL && box->mark->category != NULL) {
        lw_add_notes(self, box->mark->note);
        lw_text_append(&self->value, box->mark->category->label);
        set_subtitle(self, LW_LONGEST_NAME);
    }
}

/* In a folded block, the name is that of all its layers if they differ in one word. */
static void name_layer(lw_box_writer *self) {
    const lw_box *box = self->box;
    lw_naming naming = self->plan->options.naming;
    if (naming == LW_NAMES_NEVER ||
        (naming == LW_NAMES_AUTO && box->mark == NULL && !lw_plan_is_part(self->plan))) {
        return;
    }
    const char *name = lw_layer_label(box->layer);
    size_t count = lw_member_count(box->within);
    lw_text names = {0};
    if (count == 1 || box->role != LW_BOX_LAYER) {
        lw_text_append(&names, name);
    } else if (!lw_text_range(
                   &names, name,
                   lw_layer_label(lw_member(self->plan, box->within, box->layer, count - 1)),
                   true)) {
        lw_text_format(&names, "%s and others", name);
    }
    lw_add_name(self, lw_text_string(&names));
    self->failed |= names.failed;
    lw_text_free(&names);
}

static void word_layer(lw_box_writer *self) {
    lw_box *box = self->box;
    lw_text_title(&self->value, lw_layer_descriptor(box->layer));
    box->title = lw_take_text(&self->value, LW_LONGEST_NAME);
    name_layer(self);
    if (box->role == LW_BOX_LAYER) {
        lw_add_facts(self, box->layer);
        size_t count = self->plan->has_values ? lw_member_count(box->within) : 0;
        for (size_t i = 0; i < count; i++) {
            const lw_layer *member = lw_member(self->plan, box->within, box->layer, i);
            box->value = fmax(box->value, lw_plan_of(self->plan, member)->value);
        }
    }
    lw_add_overlay(self);
}

static void word_tensor(lw_box_writer *self) {
    lw_box *box = self->box;
    const char *name = lw_tensor_name(box->tensor);
    if (box->twin == NULL || box->twin == box->tensor) {
        lw_text_append(&self->label, name);
    } else if (!lw_text_range(&self->label, name, lw_tensor_name(box->twin), true)) {
        lw_text_format(&self->label, "%s and others", name);
    }
    lw_text_tail(&self->value, lw_text_string(&self->label),
                 box->is_nested ? LONGEST_INNER_NAME : LW_LONGEST_NAME);
    box->title = lw_take_text(&self->value, LW_LONGEST_NAME);
    if ((box->role == LW_BOX_INPUT || box->role == LW_BOX_OUTPUT) &&
        (!box->is_nested || lw_tensor_shape(box->tensor)->rank != LW_RANK_UNKNOWN)) {
        lw_text_type(&self->value, self->plan->network, box->tensor);
        lw_text_tensor_codes(&self->value, self->plan, box->tensor);
    }
    if (box->role == LW_BOX_INPUT && lw_tensor_user_count(box->tensor) == 0 &&
        !lw_tensor_is_output(box->tensor)) {
        lw_text_append(&self->value, self->value.length > 0 ? ", unused" : "unused");
    }
    set_subtitle(self, (size_t)3 * LW_LONGEST_NAME);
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

static void word_block(lw_box_writer *self) {
    lw_box *box = self->box;
    const lw_repeat *repeat = box->repeat;
    const lw_layer *first = repeat->order[repeat->start];
    const lw_layer *last = lw_repeat_shift(self->plan, repeat, first, repeat->count - 1);
    lw_text_format(&self->value, "× %zu", repeat->count);
    box->title = lw_take_text(&self->value, LW_LONGEST_NAME);
    if (self->plan->has_values && self->plan->options.overlay->adds_up && repeat->outer == NULL) {
        double total = 0;
        for (size_t i = 0; i < repeat->count * repeat->period; i++) {
            total += total_of(self->plan, repeat->order[repeat->start + i]);
        }
        lw_text_figure(&self->value, self->plan, total);
        lw_text_append(&self->value, " in all");
    } else if (repeat->entry == NULL) {
        lw_text_append(&self->value, "side by side");
    } else if (lw_text_range(&self->label, lw_layer_label(first), lw_layer_label(last), false)) {
        lw_text_tail(&self->value, lw_text_string(&self->label), LW_LONGEST_VALUE);
    }
    set_subtitle(self, LW_LONGEST_VALUE);
}

typedef struct captioner {
    void (*word)(lw_box_writer *self);
    void (*measure)(lw_box *box);
} captioner;

static const captioner captioners[] = {
    [LW_BOX_LAYER] = {word_layer, lw_measure_layer},
    [LW_BOX_INPUT] = {word_tensor, lw_measure_pill},
    [LW_BOX_OUTPUT] = {word_tensor, lw_measure_pill},
    [LW_BOX_REFERENCE] = {word_tensor, lw_measure_pill},
    [LW_BOX_BLOCK] = {word_block, lw_measure_block},
    [LW_BOX_PORT] = {word_tensor, lw_measure_port},
    [LW_BOX_ABSENT] = {word_layer, lw_measure_layer},
    [LW_BOX_GROUP] = {NULL, lw_measure_layer},
    [LW_BOX_OUTLINE] = {NULL, lw_measure_outline},
};

static void word_by_role(lw_box_writer *self, void *context) {
    (void)context;
    self->box->value = NAN;
    captioners[self->box->role].word(self);
}

lw_status lw_caption_box(const lw_plan *plan, lw_box *box, lw_error *error) {
    return lw_caption_box_with(plan, box, word_by_role, NULL, error);
}

lw_status lw_caption_box_with(const lw_plan *plan, lw_box *box,
                              void (*word)(lw_box_writer *self, void *context), void *context,
                              lw_error *error) {
    lw_box_writer self = {.plan = plan, .box = box};
    word(&self, context);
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
    diagram->title = lw_take_text(&text, LW_LONGEST_NAME);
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

static bool is_recurrent(const lw_box *box) {
    return box->role == LW_BOX_LAYER &&
           lw_kind_describe(lw_layer_kind(box->layer))->family == LW_FAMILY_RECURRENT;
}

/* A recurrent layer's tensors have like shapes, so only their roles tell them apart. */
static void append_roles(lw_text *text, const lw_edge *edge) {
    if (is_recurrent(edge->from)) {
        const char *word = lw_kind_describe(lw_layer_kind(edge->from->layer))->outputs;
        for (size_t i = 0; lw_layer_output(edge->from->layer, i) != edge->tensor && word[0] != '\0';
             i++) {
            word += strcspn(word, " ");
            word += strspn(word, " ");
        }
        lw_text_append_bytes(text, word, strcspn(word, "? "));
    }
    if (is_recurrent(edge->to) && edge->bundled == 0) {
        lw_text_append(text, text->length > 0 ? " → " : "");
        lw_text_input_role(text, edge->to->layer, edge->operand);
    }
}

void lw_caption_edge(lw_text *text, const lw_network *network, const lw_edge *edge) {
    bool is_stated = edge->from->role == LW_BOX_INPUT || edge->from->role == LW_BOX_PORT ||
                     edge->to->role == LW_BOX_OUTPUT || edge->to->role == LW_BOX_PORT;
    lw_text_clear(text);
    if (edge->to->role == LW_BOX_ABSENT) {
        return;
    }
    append_roles(text, edge);
    if (text->length > 0) {
        is_stated |= lw_tensor_shape(edge->tensor)->rank == LW_RANK_UNKNOWN;
        lw_text_append(text, !is_stated || edge->bundled > 0 ? ": " : "");
    }
    if (edge->bundled > 0) {
        lw_text_format(text, "%zu tensors", edge->bundled + 1);
    } else if (edge->is_capture && edge->from->role == LW_BOX_LAYER) {
        lw_text_tail(text, lw_tensor_name(edge->tensor), LONGEST_INNER_NAME);
    } else if (!is_stated && changes_dtype(edge->tensor)) {
        lw_text_type(text, network, edge->tensor);
    } else if (!is_stated) {
        lw_text_sizes(text, network, lw_tensor_shape(edge->tensor));
    }
    if (edge->rounding != LW_DTYPE_UNKNOWN) {
        lw_text_append(text, text->length > 0 ? ", " : "");
        lw_text_format(text, "via %s",
                       lw_dtype_is_integer(edge->rounding) ||
                               lw_dtype_describe(edge->rounding)->bits <= 8
                           ? lw_dtype_name(edge->rounding)
                           : "steps");
    }
    lw_shorten(text, (size_t)2 * LW_LONGEST_NAME);
}

static void caption_overview(lw_text *text, const lw_scene *scene) {
    const lw_plan *plan = &scene->plan;
    lw_text_clear(text);
    lw_text_format(text, "%zu layers: %zu in %zu box%s", plan->layer_count,
                   plan->layer_count - plan->tucked_count, scene->layer_boxes,
                   scene->layer_boxes == 1 ? "" : "es");
    if (plan->tucked_count > 0) {
        lw_text_format(text, ", %zu tucked away", plan->tucked_count);
    }
    if (scene->unused_ports > 0) {
        lw_text_format(text, "; %zu idle input%s or output%s not drawn", scene->unused_ports,
                       scene->unused_ports == 1 ? "" : "s", scene->unused_ports == 1 ? "" : "s");
    }
}

void lw_caption_scene(lw_text *text, const lw_scene *scene) {
    const lw_plan *plan = &scene->plan;
    if (plan->options.is_overview) {
        caption_overview(text, scene);
        return;
    }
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
