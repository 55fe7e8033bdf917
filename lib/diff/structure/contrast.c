/* Comparing two paired nodes in full. */
#include "diff/structure/contrast.h"

#include "diff/structure/normalise.h"
#include "graph/signature.h"

#include <math.h>
#include <string.h>

enum {
    FARTHEST_SOURCE = 64, /* Nodes looked at, when an operand comes from one that has no partner. */
    LONGEST_LIST = 4,
};

/* TensorFlow raises a batch norm's epsilon from 1e-5 to 1.001e-5, which moves a factor this much.
 */
static const double most_drift = 5.1e-4;
static const double rounding_drift = 2e-6;

lw_difference *lw_contrast_note(lw_contrast *self, const char *field) {
    lw_text_append(&self->field, field);
    lw_difference difference = {.field =
                                    lw_arena_string(self->arena, lw_text_string(&self->field))};
    self->failed |= self->field.failed || difference.field == NULL;
    lw_text_clear(&self->field);
    for (int side = 0; side < 2; side++) {
        difference.values[side] = lw_arena_string(self->arena, lw_text_string(&self->values[side]));
        self->failed |= self->values[side].failed || difference.values[side] == NULL;
        lw_text_clear(&self->values[side]);
    }
    self->failed |= lw_list_push(&self->differences, &difference, sizeof difference, NULL) != LW_OK;
    return self->failed ? NULL
                        : (lw_difference *)self->differences.items + self->differences.count - 1;
}

static void note_words(lw_contrast *self, const char *field, const char *a, const char *b) {
    lw_text_append(&self->values[0], a);
    lw_text_append(&self->values[1], b);
    lw_contrast_note(self, field);
}

static void note_counts(lw_contrast *self, const char *field, size_t a, size_t b) {
    lw_text_format(&self->values[0], "%zu", a);
    lw_text_format(&self->values[1], "%zu", b);
    lw_contrast_note(self, field);
}

static void note_shapes(lw_contrast *self, const char *field, const lw_shape *a,
                        const lw_shape *b) {
    lw_text_shape(&self->values[0], self->sides[0].network, a);
    lw_text_shape(&self->values[1], self->sides[1].network, b);
    lw_contrast_note(self, field);
}

/* Open dimensions are alike, whatever they are called. */
static bool shapes_agree(const lw_shape *a, const lw_shape *b) {
    bool agree = a->rank == b->rank;
    for (int axis = 0; agree && axis < a->rank; axis++) {
        agree = a->dims[axis] == b->dims[axis] || (a->dims[axis] < 0 && b->dims[axis] < 0);
    }
    return agree;
}

static bool orders_agree(lw_axis_order a, lw_axis_order b) {
    return lw_order_then(a, lw_order_inverse(b)).rank == 0;
}

static void note_orders(lw_contrast *self, const char *field, lw_axis_order a, lw_axis_order b) {
    size_t rank = (size_t)(a.rank > b.rank ? a.rank : b.rank);
    for (int side = 0; side < 2; side++) {
        int64_t axes[LW_MAX_RANK];
        for (size_t axis = 0; axis < rank; axis++) {
            axes[axis] = lw_order_axis(side == 0 ? a : b, (int)axis);
        }
        lw_text_ints(&self->values[side], (lw_ints){axes, rank});
    }
    lw_contrast_note(self, field);
}

static void append_codes(lw_text *text, const lw_quantisation *codes) {
    if (codes == NULL) {
        lw_text_append(text, "none");
        return;
    }
    if (codes->scales.count > LONGEST_LIST) {
        lw_text_format(text, "%zu scales from ", codes->scales.count);
        lw_text_number(text, codes->scales.values[0]);
    } else {
        lw_text_append(text, "scale ");
        lw_text_floats(text, codes->scales);
        lw_text_append(text, ", zero point ");
        lw_text_ints(text, codes->zero_points);
    }
    if (codes->scales.count > 1) {
        lw_text_format(text, " on axis %d", codes->axis);
    }
}

static void note_codes(lw_contrast *self, const char *field, const lw_quantisation *a,
                       const lw_quantisation *b) {
    append_codes(&self->values[0], a);
    append_codes(&self->values[1], b);
    if (strcmp(lw_text_string(&self->values[0]), lw_text_string(&self->values[1])) == 0) {
        lw_text_append(&self->values[1], ", with other scales or zero points");
    }
    lw_contrast_note(self, field);
}

static void note_codings(lw_contrast *self, lw_coding a, lw_coding b) {
    const lw_coding codings[2] = {a, b};
    for (int side = 0; side < 2; side++) {
        if (codings[side].codes != NULL) {
            lw_text_format(&self->values[side], "%s, ", lw_dtype_name(codings[side].dtype));
        }
    }
    note_codes(self, "quantisation", a.codes, b.codes);
}

/* Starts a difference's field with what the operand is to its node. */
static lw_contrast *about_operand(lw_contrast *self, const lw_node *node, size_t index) {
    if (node->role != LW_NODE_LAYER) {
        lw_text_append(&self->field, "source");
        return self;
    }
    lw_layer shown = {.descriptor = node->descriptor, .input_count = node->input_count};
    const char *roles = lw_kind_describe(node->descriptor.kind)->inputs;
    lw_slot slot = lw_signature_slot(roles, index);
    if (index < node->input_count &&
        (index >= lw_layer_data_input_count(&shown) || (!slot.repeats && slot.name_length > 1))) {
        lw_text_input_role(&self->field, &shown, index);
    }
    if (self->field.length == 0) {
        lw_text_format(&self->field, "input %zu", index);
    }
    return self;
}

/* Whether a convolution's weights, or then its bias, differ only as they do when two converters
 * have folded one batch norm into them. */
static bool differs_by_folding(lw_contrast *self, const lw_node *node, size_t index,
                               const lw_weight *a, const lw_weight *b) {
    lw_kind kind = node->descriptor.kind;
    if (!self->totals->normalised || node->role != LW_NODE_LAYER ||
        (kind != LW_KIND_CONV && kind != LW_KIND_DENSE && kind != LW_KIND_SCALE_BIAS) ||
        a->stored_as != LW_FLOAT32 || b->stored_as != LW_FLOAT32) {
        return false;
    }
    if (index == 1) {
        /* A channel of one element has such a factor whatever its value is. */
        double drift = lw_array_count(&a->array) > (size_t)lw_weight_shape(a).dims[0] ||
                               a->is_computed || b->is_computed
                           ? lw_weights_channel_drift(a, b)
                           : INFINITY;
        bool is_tensorflow = strcmp(self->sides[0].network->format, "tflite") == 0 ||
                             strcmp(self->sides[1].network->format, "tflite") == 0;
        bool is_slight = drift <= (is_tensorflow ? most_drift : rounding_drift);
        self->drift = is_slight ? drift : 0;
        return is_slight;
    }
    /* The factor also scales the batch norm's mean, which is a few times the bias at most. */
    lw_changes_options wider = *self->options;
    wider.absolute += (4 * self->drift + rounding_drift) * lw_weight_largest(a);
    lw_difference measured = {0};
    lw_weights_measure(a, b, &wider, &measured);
    return index == 2 && measured.differing == 0;
}

static void compare_values(lw_contrast *self, const lw_node *node, size_t index, const lw_weight *a,
                           const lw_weight *b) {
    bool readable[2] = {lw_weight_is_readable(a), lw_weight_is_readable(b)};
    if (readable[0] != readable[1]) {
        note_words(about_operand(self, node, index), " values", readable[0] ? "present" : "missing",
                   readable[1] ? "present" : "missing");
    }
    if (!readable[0] || !readable[1]) {
        self->totals->weights_unread += readable[0] == readable[1];
        return;
    }
    self->totals->weights_compared++;
    lw_difference measured = {0};
    lw_weights_measure(a, b, self->options, &measured);
    if (measured.differing == 0) {
        return;
    }
    if (differs_by_folding(self, node, index, a, b)) {
        self->totals->weights_refolded++;
        return;
    }
    if (self->totals->normalised && a->stored_as != b->stored_as) {
        note_words(about_operand(self, node, index), " dtype", lw_dtype_name(a->stored_as),
                   lw_dtype_name(b->stored_as));
    }
    lw_text_append(&self->values[0], a->name);
    lw_text_append(&self->values[1], b->name);
    lw_difference *noted = lw_contrast_note(about_operand(self, node, index), "");
    if (noted != NULL) {
        measured.field = noted->field;
        memcpy(measured.values, noted->values, sizeof measured.values);
        *noted = measured;
    }
}

static void compare_weights(lw_contrast *self, const lw_node *node, size_t index,
                            const lw_weight *a, const lw_weight *b) {
    bool is_literal = !self->totals->normalised;
    /* A weight that many layers share is one change, at the first of them. */
    if (is_literal && self->compared_with[a->tensor->id] == b->tensor) {
        return;
    }
    if (is_literal) {
        self->compared_with[a->tensor->id] = b->tensor;
    }
    if (is_literal && a->array.dtype != b->array.dtype) {
        note_words(about_operand(self, node, index), " dtype", lw_dtype_name(a->array.dtype),
                   lw_dtype_name(b->array.dtype));
    }
    if (is_literal && !lw_quantisation_equal(a->codes, b->codes)) {
        note_codes(about_operand(self, node, index), " quantisation", a->codes, b->codes);
    }
    lw_shape shapes[2] = {lw_weight_shape(a), lw_weight_shape(b)};
    if (lw_shape_equal(&shapes[0], &shapes[1])) {
        compare_values(self, node, index, a, b);
    } else {
        note_shapes(about_operand(self, node, index), " shape", &shapes[0], &shapes[1]);
    }
}

typedef struct sources {
    const lw_operand *items[FARTHEST_SOURCE];
    size_t count;
    bool is_partial;
} sources;

/* The operand, and those behind it for as long as their nodes have no partner. */
static void find_sources(const lw_operand *operand, sources *found) {
    *found = (sources){.items = {operand}, .count = 1};
    for (size_t i = 0; i < found->count; i++) {
        const lw_node *node = found->items[i]->node;
        for (size_t j = 0; node != NULL && node->partner == NULL && j < node->input_count; j++) {
            if (found->count == FARTHEST_SOURCE) {
                found->is_partial = true;
                return;
            }
            found->items[found->count++] = &node->operands[j];
        }
    }
}

static bool is_same_result(const lw_operand *a, const lw_operand *b) {
    return a->node != NULL && b->node != NULL && a->node->partner == b->node &&
           a->output == b->output;
}

/* Whether the two are the same result, once added and removed layers are passed over. Those are
 * changes in their own right, so where that cannot be told, no more is reported. */
static bool are_connected_alike(const lw_operand *a, const lw_operand *b) {
    if (is_same_result(a, b)) {
        return true;
    }
    sources found[2];
    find_sources(a, &found[0]);
    find_sources(b, &found[1]);
    bool has_pair[2] = {false, false};
    for (size_t i = 0; i < found[0].count; i++) {
        for (size_t j = 0; j < found[1].count; j++) {
            const lw_operand *x = found[0].items[i];
            const lw_operand *y = found[1].items[j];
            if (is_same_result(x, y)) {
                return true;
            }
            has_pair[0] |= x->node != NULL && x->node->partner != NULL;
            has_pair[1] |= y->node != NULL && y->node->partner != NULL;
        }
    }
    return found[0].is_partial || found[1].is_partial || (!has_pair[0] && !has_pair[1]);
}

static void append_operand(lw_text *text, const lw_operand *operand) {
    if (operand->weight != NULL) {
        lw_text_format(text, "the weight \"%s\"", operand->weight->name);
    } else if (operand->node == NULL) {
        lw_text_append(text, "absent");
    } else if (operand->output > 0) {
        lw_text_format(text, "output %zu of \"%s\"", operand->output, operand->node->name);
    } else {
        lw_text_format(text, "from \"%s\"", operand->node->name);
    }
}

static void compare_operands(lw_contrast *self, const lw_node *node, size_t index,
                             const lw_operand *a, const lw_operand *b) {
    if (a->weight != NULL && b->weight != NULL) {
        compare_weights(self, node, index, a->weight, b->weight);
        return;
    }
    /* A layer that only one side has between a weight and its user, such as a cast. */
    const lw_operand *ends[2] = {a, b};
    for (int side = 0; side < 2; side++) {
        while (ends[side]->node != NULL && ends[side]->node->partner == NULL &&
               ends[side]->node->input_count > 0) {
            ends[side] = &ends[side]->node->operands[0];
        }
    }
    if (ends[0]->weight != NULL && ends[1]->weight != NULL) {
        compare_weights(self, node, index, ends[0]->weight, ends[1]->weight);
    } else if ((a->node == NULL) != (b->node == NULL) ||
               (a->weight == NULL) != (b->weight == NULL) || !are_connected_alike(a, b)) {
        append_operand(&self->values[0], a);
        append_operand(&self->values[1], b);
        lw_contrast_note(about_operand(self, node, index), "");
    } else if (is_same_result(a, b) && !orders_agree(a->order, b->order)) {
        note_orders(about_operand(self, node, index), " axis order", a->order, b->order);
    }
    if (self->totals->normalised && is_same_result(a, b) &&
        lw_coding_of(a->node, a->output).codes != NULL &&
        lw_coding_of(b->node, b->output).codes != NULL) {
        bool are_codes[2];
        for (int side = 0; side < 2; side++) {
            const lw_tensor *tensor = (side == 0 ? a : b)->tensor;
            are_codes[side] = node->role == LW_NODE_OUTPUT
                                  ? lw_dtype_is_integer(tensor->array.dtype)
                                  : lw_is_raw(tensor);
        }
        if (are_codes[0] != are_codes[1]) {
            note_words(about_operand(self, node, index), "",
                       are_codes[0] ? "codes" : "real numbers",
                       are_codes[1] ? "codes" : "real numbers");
        }
    }
}

static void compare_inputs(lw_contrast *self, const lw_node *a, const lw_node *b) {
    static const lw_operand absent = {0};
    bool crossed = self->totals->normalised && lw_node_commutes(a) && lw_node_commutes(b) &&
                   a->operands[1].node != NULL && b->operands[1].node != NULL &&
                   !(is_same_result(&a->operands[0], &b->operands[0]) ||
                     is_same_result(&a->operands[1], &b->operands[1])) &&
                   are_connected_alike(&a->operands[0], &b->operands[1]) &&
                   are_connected_alike(&a->operands[1], &b->operands[0]);
    size_t counts[2] = {a->input_count, b->input_count};
    /* A field that comes to be known only at run time is reported as that field. */
    if (a->descriptor.runtime_fields != b->descriptor.runtime_fields) {
        counts[0] -= (size_t)__builtin_popcount(a->descriptor.runtime_fields);
        counts[1] -= (size_t)__builtin_popcount(b->descriptor.runtime_fields);
    }
    for (size_t i = 0; i < counts[0] || i < counts[1]; i++) {
        compare_operands(self, i < counts[1] ? b : a, i,
                         i < counts[0] ? &a->operands[i ^ crossed] : &absent,
                         i < counts[1] ? &b->operands[i] : &absent);
    }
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

static void compare_attributes(lw_contrast *self, lw_attributes a, lw_attributes b) {
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = i == a.count   ? 1
                    : j == b.count ? -1
                                   : strcmp(a.values[i].name, b.values[j].name);
        if (order != 0 || strcmp(a.values[i].value, b.values[j].value) != 0) {
            lw_text_append(&self->field, "attributes.");
            note_words(self, order <= 0 ? a.values[i].name : b.values[j].name,
                       order <= 0 ? a.values[i].value : "absent",
                       order >= 0 ? b.values[j].value : "absent");
        }
        i += order <= 0;
        j += order >= 0;
    }
}

/* Loading works some fields out from shapes. If both files stated the same for one, it differs only
 * because the shapes do. */
static bool follows_from_shapes(const lw_contrast *self, const lw_node *a, const lw_node *b,
                                const lw_field *field) {
    const lw_descriptor *stated[2] = {a->layer->stated, b->layer->stated};
    if (self->totals->normalised) {
        return strcmp(field->name, "origins") == 0;
    }
    return lw_field_equal(stated[0] != NULL ? stated[0] : &a->descriptor,
                          stated[1] != NULL ? stated[1] : &b->descriptor, field);
}

static void compare_fields(lw_contrast *self, const lw_node *a, const lw_node *b) {
    const lw_kind_info *kind = lw_kind_describe(a->descriptor.kind);
    if (a->descriptor.kind != b->descriptor.kind) {
        note_words(self, "kind", kind->name, lw_kind_name(b->descriptor.kind));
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
        lw_contrast_note(self, field->name);
    }
}

static const lw_tensor *result_of(const lw_node *node, size_t index) {
    return node->last != NULL ? lw_layer_output(node->last, index) : NULL;
}

/* A result's type and shape are reported only where nothing else explains them. */
static void compare_results(lw_contrast *self, const lw_node *a, const lw_node *b) {
    bool is_explained = self->differences.count > 0 || (self->has_found_any && inherits(a, b));
    bool is_literal = !self->totals->normalised;
    bool is_reshaped = false;
    if (a->layer->output_count != b->layer->output_count &&
        (is_literal || a->descriptor.kind != LW_KIND_DROPOUT)) {
        note_counts(self, "output count", a->layer->output_count, b->layer->output_count);
    }
    for (size_t i = 0; i < a->layer->output_count && i < b->layer->output_count; i++) {
        const lw_tensor *x = result_of(a, i);
        const lw_tensor *y = result_of(b, i);
        lw_coding codings[2] = {lw_coding_of(a, i), lw_coding_of(b, i)};
        self->totals->tensors_compared++;
        if (!lw_codings_agree(codings[0], codings[1])) {
            lw_text_format(&self->field, "output %zu ", i);
            note_codings(self, codings[0], codings[1]);
        }
        if (is_literal && (x == NULL) != (y == NULL)) {
            lw_text_format(&self->field, "output %zu", i);
            note_words(self, "", x != NULL ? "present" : "absent",
                       y != NULL ? "present" : "absent");
        }
        if (x == NULL || y == NULL) {
            continue;
        }
        if (!is_explained && codings[0].codes == NULL && codings[1].codes == NULL &&
            x->array.dtype != y->array.dtype && x->array.dtype != LW_DTYPE_UNKNOWN &&
            y->array.dtype != LW_DTYPE_UNKNOWN) {
            lw_text_format(&self->field, "output %zu", i);
            note_words(self, " dtype", lw_dtype_name(x->array.dtype),
                       lw_dtype_name(y->array.dtype));
        }
        is_reshaped |= is_literal && !shapes_agree(&x->array.shape, &y->array.shape);
    }
    self->totals->layers_reshaped += is_reshaped && self->differences.count == 0;
}

static size_t index_in_owner(const lw_graph *graph) {
    size_t index = 0;
    while (graph->owner != NULL && graph->owner->subgraphs[index] != graph) {
        index++;
    }
    return index;
}

static void compare_places(lw_contrast *self, const lw_node *a, const lw_node *b) {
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
    lw_contrast_note(self, "place");
}

static void compare_interface(lw_contrast *self, const lw_node *a, const lw_node *b) {
    const lw_array *x = &a->tensor->array;
    const lw_array *y = &b->tensor->array;
    const lw_quantisation *codes[2] = {lw_coding_of(a, 0).codes, lw_coding_of(b, 0).codes};
    self->totals->tensors_compared++;
    if (x->dtype != y->dtype) {
        note_words(self, "dtype", lw_dtype_name(x->dtype), lw_dtype_name(y->dtype));
    }
    if (!shapes_agree(&x->shape, &y->shape)) {
        note_shapes(self, "shape", &x->shape, &y->shape);
    } else if (!orders_agree(a->frame, b->frame)) {
        note_orders(self, "axis order", a->frame, b->frame);
    }
    if (!lw_quantisation_equal(codes[0], codes[1])) {
        note_codes(self, "quantisation", codes[0], codes[1]);
    }
}

void lw_contrast_pair(lw_contrast *self, const lw_node *a) {
    const lw_node *b = a->partner;
    self->drift = 0;
    compare_places(self, a, b);
    if (a->role == LW_NODE_LAYER) {
        compare_fields(self, a, b);
        compare_inputs(self, a, b);
        if (a->layer->subgraph_count != b->layer->subgraph_count) {
            note_counts(self, "graph count", a->layer->subgraph_count, b->layer->subgraph_count);
        }
        compare_results(self, a, b);
    } else if (a->role == LW_NODE_OUTPUT) {
        compare_inputs(self, a, b);
    } else if (a->graph->owner == NULL) {
        compare_interface(self, a, b);
    }
}
