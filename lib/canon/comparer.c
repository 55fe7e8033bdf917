/* Comparing the fields, results and places of two nodes. */
#include "canon/comparer.h"

#include "canon/normalise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Open dimensions are alike, whatever they are called. */
static bool shapes_agree(const lw_shape *a, const lw_shape *b) {
    bool agree = a->rank == b->rank;
    for (int axis = 0; agree && axis < a->rank; axis++) {
        agree = a->dims[axis] == b->dims[axis] || (a->dims[axis] < 0 && b->dims[axis] < 0);
    }
    return agree;
}

/* Whether the two are given other shapes or types, by some difference further back. */
static bool inherits(const lw_node *a, const lw_node *b) {
    bool differs = false;
    for (size_t i = 0; i < a->input_count && i < b->input_count; i++) {
        const lw_tensor *given[2] = {a->operands[i].tensor, b->operands[i].tensor};
        if (a->operands[i].node != NULL && b->operands[i].node != NULL) {
            lw_shape shapes[2] = {lw_shape_in_frame(a, given[0]), lw_shape_in_frame(b, given[1])};
            differs |= !shapes_agree(&shapes[0], &shapes[1]) ||
                       given[0]->array.dtype != given[1]->array.dtype;
        }
    }
    return differs || a->layer->subgraph_count > 0;
}

static void compare_attributes(lw_comparer *self, lw_attributes a, lw_attributes b) {
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = i == a.count   ? 1
                    : j == b.count ? -1
                                   : strcmp(a.values[i].name, b.values[j].name);
        if (order != 0 || strcmp(a.values[i].value, b.values[j].value) != 0) {
            lw_text_append(&self->field, "attributes.");
            lw_note_words(self, LW_DIFFERS_IN_FIELD,
                          order <= 0 ? a.values[i].name : b.values[j].name,
                          order <= 0 ? a.values[i].value : "absent",
                          order >= 0 ? b.values[j].value : "absent");
        }
        i += order <= 0;
        j += order >= 0;
    }
}

/* Loading works some fields out from shapes. If both files stated the same for one, it differs only
 * because the shapes do. */
static bool follows_from_shapes(const lw_comparer *self, const lw_node *a, const lw_node *b,
                                const lw_field *field) {
    const lw_descriptor *stated[2] = {a->layer->stated, b->layer->stated};
    if (self->sides[0].reading != LW_OUTLINE_LITERAL) {
        return strcmp(field->name, "origins") == 0;
    }
    return lw_field_equal(stated[0] != NULL ? stated[0] : &a->descriptor,
                          stated[1] != NULL ? stated[1] : &b->descriptor, field);
}

static bool are_other_epsilons(const lw_comparer *self, double a, double b) {
    return fmax(a, b) > self->limits.other_epsilon * fmin(a, b);
}

static void compare_fields(lw_comparer *self, const lw_node *a, const lw_node *b) {
    const lw_kind_info *kind = lw_kind_describe(a->descriptor.kind);
    if (a->descriptor.kind != b->descriptor.kind) {
        lw_note_words(self, LW_DIFFERS_IN_KIND, "kind", kind->name,
                      lw_kind_name(b->descriptor.kind));
        return;
    }
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        if (lw_field_equal(&a->descriptor, &b->descriptor, field) ||
            (self->has_found_any && follows_from_shapes(self, a, b, field))) {
            continue;
        }
        if (field->type == LW_FIELD_ATTRIBUTES) {
            compare_attributes(self, lw_field_get(&a->descriptor, field).attributes,
                               lw_field_get(&b->descriptor, field).attributes);
            continue;
        }
        lw_text_field(&self->values[0], &a->descriptor, field);
        lw_text_field(&self->values[1], &b->descriptor, field);
        bool is_epsilon = strcmp(field->name, "epsilon") == 0 &&
                          are_other_epsilons(self, lw_field_get(&a->descriptor, field).real,
                                             lw_field_get(&b->descriptor, field).real);
        lw_note(self, is_epsilon ? LW_DIFFERS_IN_EPSILON : LW_DIFFERS_IN_FIELD, field->name);
    }
}

/* Beside large variances, an epsilon leaves no mark on the weights that it is folded into. */
static void compare_folded_epsilons(lw_comparer *self, const lw_layer *a, const lw_layer *b) {
    if (a != NULL && b != NULL && !self->explains_bias &&
        are_other_epsilons(self, a->descriptor.as.batch_norm.epsilon,
                           b->descriptor.as.batch_norm.epsilon)) {
        lw_text_number(&self->values[0], a->descriptor.as.batch_norm.epsilon);
        lw_text_number(&self->values[1], b->descriptor.as.batch_norm.epsilon);
        lw_note(self, LW_DIFFERS_IN_EPSILON, "epsilon");
    }
}

static const lw_tensor *result_of(const lw_node *node, size_t index) {
    return node->last != NULL ? lw_layer_output(node->last, index) : NULL;
}

/* A result's type and shape are reported only where nothing else explains them. */
static void compare_results(lw_comparer *self, const lw_node *a, const lw_node *b) {
    bool is_explained = self->differences.count > 0 || (self->has_found_any && inherits(a, b));
    bool is_literal = self->sides[0].reading == LW_OUTLINE_LITERAL;
    bool is_reshaped = false;
    if (a->layer->output_count != b->layer->output_count &&
        (is_literal || a->descriptor.kind != LW_KIND_DROPOUT)) {
        lw_note_counts(self, "output count", a->layer->output_count, b->layer->output_count);
    }
    for (size_t i = 0; i < a->layer->output_count && i < b->layer->output_count; i++) {
        const lw_tensor *x = result_of(a, i);
        const lw_tensor *y = result_of(b, i);
        lw_coding codings[2] = {lw_coding_of(a, i), lw_coding_of(b, i)};
        self->totals.tensors_compared++;
        if (!lw_codings_agree(codings[0], codings[1])) {
            lw_text_format(&self->field, "output %zu ", i);
            lw_note_codings(self, codings[0], codings[1]);
        }
        if (is_literal && (x == NULL) != (y == NULL)) {
            lw_text_format(&self->field, "output %zu", i);
            lw_note_words(self, LW_DIFFERS_IN_FORM, "", x != NULL ? "present" : "absent",
                          y != NULL ? "present" : "absent");
        }
        if (x == NULL || y == NULL) {
            continue;
        }
        if (!is_explained && codings[0].codes == NULL && codings[1].codes == NULL &&
            x->array.dtype != y->array.dtype && x->array.dtype != LW_DTYPE_UNKNOWN &&
            y->array.dtype != LW_DTYPE_UNKNOWN) {
            lw_text_format(&self->field, "output %zu", i);
            lw_note_words(self, LW_DIFFERS_IN_FORM, " dtype", lw_dtype_name(x->array.dtype),
                          lw_dtype_name(y->array.dtype));
        }
        is_reshaped |= is_literal && !shapes_agree(&x->array.shape, &y->array.shape);
    }
    self->totals.layers_reshaped += is_reshaped && self->differences.count == 0;
}

static size_t index_in_owner(const lw_graph *graph) {
    size_t index = 0;
    while (graph->owner != NULL && graph->owner->subgraphs[index] != graph) {
        index++;
    }
    return index;
}

static void compare_places(lw_comparer *self, const lw_node *a, const lw_node *b) {
    const lw_graph *graphs[2] = {a->graph, b->graph};
    const lw_node *owners[2];
    for (int side = 0; side < 2; side++) {
        const lw_layer *owner = graphs[side]->owner;
        owners[side] = owner != NULL ? self->sides[side].owners[owner->id] : NULL;
    }
    bool is_same = owners[0] != NULL && owners[1] != NULL ? owners[0]->partner == owners[1]
                                                          : owners[0] == owners[1];
    if (is_same && index_in_owner(graphs[0]) == index_in_owner(graphs[1])) {
        return;
    }
    for (int side = 0; side < 2; side++) {
        if (owners[side] == NULL) {
            lw_text_append(&self->values[side], "the main graph");
        } else {
            lw_text_format(&self->values[side], "%s of \"%s\"", graphs[side]->role,
                           owners[side]->name);
        }
    }
    lw_note(self, LW_DIFFERS_IN_FORM, "place");
}

static void compare_interface(lw_comparer *self, const lw_node *a, const lw_node *b) {
    const lw_array *x = &a->tensor->array;
    const lw_array *y = &b->tensor->array;
    const lw_quantisation *codes[2] = {lw_coding_of(a, 0).codes, lw_coding_of(b, 0).codes};
    self->totals.tensors_compared++;
    if (x->dtype != y->dtype) {
        lw_note_words(self, LW_DIFFERS_IN_FORM, "dtype", lw_dtype_name(x->dtype),
                      lw_dtype_name(y->dtype));
    }
    if (!shapes_agree(&x->shape, &y->shape)) {
        lw_note_shapes(self, "shape", &x->shape, &y->shape);
    } else if (!lw_orders_agree(a->frame, b->frame)) {
        lw_note_orders(self, "axis order", a->frame, b->frame);
    }
    if (!lw_quantisation_equal(codes[0], codes[1])) {
        lw_note_codes(self, "quantisation", codes[0], codes[1]);
    }
}

static void take_up(lw_comparer *self, const lw_node *a, const lw_node *b) {
    self->nodes[0] = a;
    self->nodes[1] = b;
    self->drift = 0;
    self->explains_bias = false;
}

void lw_compare_nodes(lw_comparer *self, const lw_node *a, const lw_node *b) {
    take_up(self, a, b);
    compare_places(self, a, b);
    if (a->role == LW_NODE_LAYER) {
        compare_fields(self, a, b);
        lw_compare_operands(self);
        compare_folded_epsilons(self, a->norm, b->norm);
        if (a->layer->subgraph_count != b->layer->subgraph_count) {
            lw_note_counts(self, "graph count", a->layer->subgraph_count, b->layer->subgraph_count);
        }
        if (!a->is_real) {
            compare_results(self, a, b);
        }
    } else if (a->role == LW_NODE_OUTPUT) {
        lw_compare_operands(self);
    } else if (a->graph->owner == NULL) {
        compare_interface(self, a, b);
    }
}

void lw_compare_layers(lw_comparer *self, const lw_layer *a, const lw_layer *b) {
    lw_node nodes[2] = {{.layer = a, .descriptor = a->descriptor, .input_count = a->input_count},
                        {.layer = b, .descriptor = b->descriptor, .input_count = b->input_count}};
    take_up(self, &nodes[0], &nodes[1]);
    compare_fields(self, &nodes[0], &nodes[1]);
    for (size_t i = 0; i < a->input_count || i < b->input_count; i++) {
        const lw_weight *weights[2];
        for (int side = 0; side < 2; side++) {
            const lw_tensor *input = lw_layer_input(nodes[side].layer, i);
            weights[side] = input != NULL ? self->sides[side].values[input->id].weight : NULL;
        }
        if (weights[0] != NULL && weights[1] != NULL) {
            lw_compare_weights(self, i, weights[0], weights[1]);
        } else if (weights[0] != NULL || weights[1] != NULL) {
            lw_note_words(lw_about_operand(self, i), LW_DIFFERS_IN_FORM, "",
                          weights[0] != NULL ? "a weight" : "no weight",
                          weights[1] != NULL ? "a weight" : "no weight");
        }
    }
    take_up(self, NULL, NULL);
}

void lw_comparer_close(lw_comparer *self) {
    lw_list_free(&self->differences);
    lw_text_free(&self->field);
    lw_text_free(&self->values[0]);
    lw_text_free(&self->values[1]);
    free(self->compared_with);
}
