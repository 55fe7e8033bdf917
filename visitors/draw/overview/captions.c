/* The text and the size of each box in an overview, and the shapes beside its edges. */
#include "../captions.h"
#include "../phrases.h"
#include "overview.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_TITLE = 60,
    LONGEST_MODULE = 34,
    LONGEST_SHAPE = 24,
    LONGEST_DIMENSION = 8, /* A longer name is one that an exporter made up, as a rule. */
};

static const lw_detail in_full = {true, true};

static lw_family family_of(const lw_group *group) {
    switch (group->idiom) {
    case LW_IDIOM_DENSE:
    case LW_IDIOM_MLP:
    case LW_IDIOM_GATED_MLP:
        return LW_FAMILY_MATRIX;
    case LW_IDIOM_EMBEDDING:
    case LW_IDIOM_POSITIONS:
    case LW_IDIOM_PYRAMID:
        return LW_FAMILY_RESAMPLING;
    case LW_IDIOM_ATTENTION:
    case LW_IDIOM_ROTARY:
    case LW_IDIOM_TRANSFORMER:
        return LW_FAMILY_ATTENTION;
    case LW_IDIOM_ACTIVATION:
        return LW_FAMILY_ACTIVATION;
    case LW_IDIOM_NORM:
        return LW_FAMILY_NORMALISATION;
    case LW_IDIOM_SQUEEZE_EXCITE:
        return LW_FAMILY_POOLING;
    case LW_IDIOM_JOIN:
    case LW_IDIOM_ARITHMETIC:
        return LW_FAMILY_ELEMENTWISE;
    case LW_IDIOM_SECTION:
    case LW_IDIOM_GRAPH:
        return LW_FAMILY_CONTROL;
    case LW_IDIOM_LAYER:
    case LW_IDIOM_CONV:
    case LW_IDIOM_SEPARABLE:
    case LW_IDIOM_INVERTED:
    case LW_IDIOM_SHUFFLE:
    case LW_IDIOM_CONTROL:
        return lw_kind_describe(group->descriptor->kind)->family;
    default:
        break;
    }
    /* A block has the colour of its first part that has weights. */
    for (size_t i = 0; i < group->child_count; i++) {
        lw_family family = family_of(group->children[i]);
        if (family <= LW_FAMILY_RECURRENT) {
            return family;
        }
    }
    return family_of(group->children[0]);
}

static bool has_function(const lw_group *group, lw_unary_function function) {
    const lw_unary_descriptor *unary =
        group->child_count == 0 ? lw_as_unary(group->descriptor) : NULL;
    bool has = unary != NULL && unary->function == function;
    for (size_t i = 0; !has && i < group->child_count; i++) {
        has = has_function(group->children[i], function);
    }
    return has;
}

/* Arithmetic that goes from the inputs into attention alone is known by that; else NULL. */
static const char *purpose_of(const lw_diagram *diagram, const lw_box *box) {
    bool serves_attention = false;
    for (size_t i = 0; box->group->idiom == LW_IDIOM_ARITHMETIC && i < diagram->edges.count; i++) {
        const lw_edge *edge = lw_diagram_edge(diagram, i);
        bool is_attention = edge->to->group != NULL && edge->to->group->idiom == LW_IDIOM_ATTENTION;
        if ((edge->from == box && !is_attention) ||
            (edge->to == box && (edge->from->role != LW_BOX_INPUT ||
                                 lw_dtype_is_float(lw_tensor_dtype(edge->tensor))))) {
            return NULL;
        }
        serves_attention |= edge->from == box;
    }
    if (serves_attention && has_function(box->group, LW_UNARY_COS)) {
        return "rotary angles";
    }
    return serves_attention ? "attention mask" : NULL;
}

static void add_lines(lw_box_writer *self, const lw_group *group) {
    lw_text lines = {0};
    lw_text_contents(&lines, group, in_full);
    for (const char *rest = lw_text_string(&lines); rest[strspn(rest, "\n")] != '\0';) {
        size_t length = strcspn(rest, "\n");
        lw_text_append_bytes(&self->label, rest, length);
        lw_push_row(self, LW_ROW_LINE);
        rest += length + (rest[length] != '\0');
    }
    self->failed |= lines.failed;
    lw_text_free(&lines);
}

/* Blocks and stages have their modules' names, and with --names all boxes have one. */
static void add_module(lw_box_writer *self, const lw_overview *overview) {
    const lw_box *box = self->box;
    lw_naming naming = self->plan->options.naming;
    bool is_large =
        box->group->idiom >= LW_IDIOM_RESIDUAL || box->group->idiom == LW_IDIOM_INVERTED;
    bool is_wanted = naming == LW_NAMES_AUTO ? is_large && box->group->idiom != LW_IDIOM_ARITHMETIC
                                             : naming == LW_NAMES_ALWAYS;
    lw_text module = {0};
    if (is_wanted && box->layer_count != 1) {
        lw_text_module(&module, overview, box->group);
    }
    if (is_wanted && module.length == 0 && box->group->idiom == LW_IDIOM_SECTION) {
        lw_text_main_module(&module, overview, box);
    }
    if (box->mark != NULL && naming != LW_NAMES_NEVER) {
        lw_add_name(self, lw_layer_label(box->mark->layer));
    } else if (module.length > 0) {
        lw_text_tail(&self->label, lw_text_string(&module), LONGEST_MODULE);
        lw_push_row(self, LW_ROW_NAME);
    } else if (naming == LW_NAMES_ALWAYS && box->layer != NULL) {
        lw_add_name(self, lw_layer_label(box->layer));
    }
    self->failed |= module.failed;
    lw_text_free(&module);
}

static void word_group(lw_box_writer *self, void *context) {
    const lw_overview *overview = context;
    lw_box *box = self->box;
    const lw_group *group = box->group;
    const char *purpose = purpose_of(overview->scene->diagram, box);
    /* A head of one layer goes by that. */
    group = group->idiom == LW_IDIOM_CHAIN && group->child_count == 1 ? group->children[0] : group;
    if (purpose != NULL) {
        lw_text_append(&self->value, purpose);
    } else if (group->idiom == LW_IDIOM_SECTION) {
        lw_text_format(&self->value, "%zu layers", lw_plan_of_group(overview, group)->layer_count);
    } else {
        lw_text_group(&self->value, group, in_full);
    }
    box->title = lw_take_text(&self->value, LONGEST_TITLE);
    box->family = purpose != NULL ? LW_FAMILY_MOVEMENT : family_of(group);
    if (purpose == NULL) {
        add_lines(self, group);
    }
    add_module(self, overview);
    lw_add_overlay(self);
}

static void word_outline(lw_box_writer *self, void *context) {
    const lw_group *group = self->box->group;
    if (group->idiom == LW_IDIOM_REPEAT || group->idiom == LW_IDIOM_HEADS) {
        lw_text_format(&self->value, group->idiom == LW_IDIOM_HEADS ? "%zu " : "%zu × ",
                       group->child_count);
    }
    lw_text_group_noun(&self->value, group);
    self->box->title = lw_take_text(&self->value, LW_LONGEST_NAME);
    add_module(self, context);
}

static void word_ports(lw_box_writer *self, void *context) {
    (void)context;
    lw_box *box = self->box;
    const char *name = lw_tensor_name(box->tensor);
    bool is_range =
        box->twin != NULL && lw_text_range(&self->label, name, lw_tensor_name(box->twin), true);
    if (!is_range) {
        lw_text_append(&self->label, name);
    }
    lw_text_tail(&self->value, lw_text_string(&self->label), LW_LONGEST_NAME);
    box->title = lw_take_text(&self->value, LW_LONGEST_NAME);
    lw_text_format(&self->value, is_range ? "%zu tensors" : "and %zu more",
                   box->layer_count - !is_range);
    box->subtitle = lw_take_text(&self->value, LW_LONGEST_NAME);
    self->failed |= box->subtitle == NULL;
}

/* A box has the sum of its layers, so the scale must reach further than for layers. */
static void rescale(lw_overview *self) {
    lw_plan *plan = self->plan;
    const lw_overlay *overlay = plan->options.overlay;
    if (!plan->has_values || !overlay->adds_up || overlay->highest > overlay->lowest) {
        return;
    }
    double span = plan->highest / plan->lowest;
    double highest = 0;
    for (size_t i = 0; i < self->scene->diagram->boxes.count; i++) {
        const lw_box *box = lw_diagram_box(self->scene->diagram, i);
        highest =
            box->members.count > 0 && isfinite(box->value) ? fmax(highest, box->value) : highest;
    }
    plan->highest = highest > 0 ? highest : 1;
    plan->lowest = plan->highest / span;
}

/* A shape is written where it changes, outside the outlines. */
static bool is_news(const lw_diagram *diagram, const lw_edge *edge) {
    const lw_shape *shape = lw_tensor_shape(edge->tensor);
    bool is_known = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        is_known |= shape->dims[axis] > 1;
    }
    for (size_t i = 0; is_known && i < diagram->edges.count; i++) {
        const lw_edge *other = lw_diagram_edge(diagram, i);
        if (lw_outermost(other->to) == lw_outermost(edge->from) &&
            lw_shape_equal(lw_tensor_shape(other->tensor), shape)) {
            return false;
        }
    }
    return is_known && edge->from->tensor == NULL && edge->to->role != LW_BOX_OUTPUT &&
           edge->bundled == 0 && lw_outermost(edge->from) != lw_outermost(edge->to);
}

static lw_status label_edges(const lw_overview *self) {
    const lw_diagram *diagram = self->scene->diagram;
    lw_text text = {0};
    for (size_t i = 0; i < diagram->edges.count; i++) {
        lw_edge *edge = lw_diagram_edge(diagram, i);
        if (is_news(diagram, edge)) {
            lw_shape shape = *lw_tensor_shape(edge->tensor);
            for (int axis = 0; axis < shape.rank; axis++) {
                const char *name = lw_network_dim_name(self->plan->network, shape.dims[axis]);
                bool is_long = name != NULL && strlen(name) > LONGEST_DIMENSION;
                shape.dims[axis] = is_long ? -1 : shape.dims[axis];
            }
            lw_text_sizes(&text, self->plan->network, &shape);
            edge->label = lw_take_text(&text, LONGEST_SHAPE);
            text.failed |= edge->label == NULL;
        }
    }
    lw_status status = lw_text_status(&text, self->error);
    lw_text_free(&text);
    return status;
}

lw_status lw_caption_overview(lw_overview *self) {
    rescale(self);
    for (size_t i = 0; i < self->scene->diagram->boxes.count; i++) {
        lw_box *box = lw_diagram_box(self->scene->diagram, i);
        if (box->group != NULL) {
            LW_TRY(lw_caption_box_with(self->plan, box,
                                       box->role == LW_BOX_GROUP ? word_group : word_outline, self,
                                       self->error));
        } else if (box->tensor != NULL && box->layer_count > 1) {
            LW_TRY(lw_caption_box_with(self->plan, box, word_ports, NULL, self->error));
        } else {
            LW_TRY(lw_caption_box(self->plan, box, self->error));
        }
    }
    return label_edges(self);
}
