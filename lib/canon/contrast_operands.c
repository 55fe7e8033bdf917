/* Comparing what two paired nodes are given: their weights, and their connections. */
#include "canon/contrast.h"

#include "graph/signature.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    FARTHEST_SOURCE = 64, /* Nodes looked at, when an operand comes from one that has no partner. */
};

/* TensorFlow raises a batch norm's epsilon from 1e-5 to 1.001e-5, which moves a factor this much.
 */
static const double most_drift = 5.1e-4;
static const double rounding_drift = 2e-6;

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

static uint64_t fingerprint_of(const lw_weight *weight) {
    return weight->tensor != NULL ? lw_tensor_fingerprint(weight->tensor) : LW_FINGERPRINT_NONE;
}

/* For two weights that have no numbers to read. Each format stores those in its own way. */
static void compare_fingerprints(lw_contrast *self, const lw_node *node, size_t index,
                                 const lw_weight *a, const lw_weight *b) {
    uint64_t prints[2] = {fingerprint_of(a), fingerprint_of(b)};
    bool is_alike = strcmp(self->sides[0].network->format, self->sides[1].network->format) == 0;
    if (prints[0] == LW_FINGERPRINT_STRIPPED && prints[1] == LW_FINGERPRINT_STRIPPED) {
        self->totals->weights_unread++;
    } else if (prints[0] == LW_FINGERPRINT_NONE || prints[1] == LW_FINGERPRINT_NONE || !is_alike) {
        self->totals->weights_unread++;
        self->out_of_reach = prints[0] == LW_FINGERPRINT_NONE ? a : b;
    } else {
        self->totals->weights_compared++;
        if (prints[0] != prints[1]) {
            lw_text_format(&self->values[0], "hash %016" PRIx64, prints[0]);
            lw_text_format(&self->values[1], "hash %016" PRIx64, prints[1]);
            lw_contrast_note(about_operand(self, node, index), " values");
        }
    }
}

static void compare_values(lw_contrast *self, const lw_node *node, size_t index, const lw_weight *a,
                           const lw_weight *b) {
    bool readable[2] = {lw_weight_is_readable(a), lw_weight_is_readable(b)};
    if (readable[0] != readable[1]) {
        lw_note_words(about_operand(self, node, index), " values",
                      readable[0] ? "present" : "missing", readable[1] ? "present" : "missing");
    }
    if (!readable[0] && !readable[1]) {
        compare_fingerprints(self, node, index, a, b);
    }
    if (!readable[0] || !readable[1]) {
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
        lw_note_words(about_operand(self, node, index), " dtype", lw_dtype_name(a->stored_as),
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
        lw_note_words(about_operand(self, node, index), " dtype", lw_dtype_name(a->array.dtype),
                      lw_dtype_name(b->array.dtype));
    }
    if (is_literal && !lw_quantisation_equal(a->codes, b->codes)) {
        lw_note_codes(about_operand(self, node, index), " quantisation", a->codes, b->codes);
    }
    lw_shape shapes[2] = {lw_weight_shape(a), lw_weight_shape(b)};
    if (lw_shape_equal(&shapes[0], &shapes[1])) {
        compare_values(self, node, index, a, b);
    } else {
        lw_note_shapes(about_operand(self, node, index), " shape", &shapes[0], &shapes[1]);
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
    } else if (is_same_result(a, b) && !lw_orders_agree(a->order, b->order)) {
        lw_note_orders(about_operand(self, node, index), " axis order", a->order, b->order);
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
            lw_note_words(about_operand(self, node, index), "",
                          are_codes[0] ? "codes" : "real numbers",
                          are_codes[1] ? "codes" : "real numbers");
        }
    }
}

void lw_contrast_operands(lw_contrast *self, const lw_node *a, const lw_node *b) {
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
