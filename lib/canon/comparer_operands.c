/* Comparing what two paired nodes are given: their weights, and their connections. */
#include "canon/comparer.h"

enum {
    FARTHEST_SOURCE = 64, /* Nodes looked at, when an operand comes from one that has no partner. */
};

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

/* What an activation that only one side has is given, which lies in the same order as its result.
 */
static const lw_operand *before_lone_activation(const lw_operand *operand) {
    const lw_node *node = operand->node;
    bool is_lone = node != NULL && node->partner == NULL && node->input_count == 1 &&
                   node->descriptor.kind == LW_KIND_ACTIVATION && node->operands[0].order.rank == 0;
    return is_lone ? &node->operands[0] : operand;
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

static void compare_operands(lw_comparer *self, size_t index, const lw_operand *a,
                             const lw_operand *b) {
    if (a->weight != NULL && b->weight != NULL) {
        lw_compare_weights(self, index, a->weight, b->weight);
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
        lw_compare_weights(self, index, ends[0]->weight, ends[1]->weight);
    } else if ((a->node == NULL) != (b->node == NULL) ||
               (a->weight == NULL) != (b->weight == NULL) || !are_connected_alike(a, b)) {
        append_operand(&self->values[0], a);
        append_operand(&self->values[1], b);
        lw_note(lw_about_operand(self, index), LW_DIFFERS_IN_CONNECTION, "");
    } else if (is_same_result(before_lone_activation(a), before_lone_activation(b)) &&
               !lw_orders_agree(a->order, b->order)) {
        lw_note_orders(lw_about_operand(self, index), " axis order", a->order, b->order);
    }
    if (self->sides[0].reading == LW_OUTLINE_NORMALISED && is_same_result(a, b) &&
        lw_coding_of(a->node, a->output).codes != NULL &&
        lw_coding_of(b->node, b->output).codes != NULL) {
        bool are_codes[2];
        for (int side = 0; side < 2; side++) {
            const lw_tensor *tensor = (side == 0 ? a : b)->tensor;
            are_codes[side] = self->nodes[0]->role == LW_NODE_OUTPUT
                                  ? lw_dtype_is_integer(tensor->array.dtype)
                                  : lw_is_raw(tensor);
        }
        if (are_codes[0] != are_codes[1]) {
            lw_note_words(lw_about_operand(self, index), LW_DIFFERS_IN_FORM, "",
                          are_codes[0] ? "codes" : "real numbers",
                          are_codes[1] ? "codes" : "real numbers");
        }
    }
}

void lw_compare_operands(lw_comparer *self) {
    const lw_node *a = self->nodes[0];
    const lw_node *b = self->nodes[1];
    static const lw_operand absent = {0};
    bool crossed = self->sides[0].reading != LW_OUTLINE_LITERAL && lw_node_commutes(a) &&
                   lw_node_commutes(b) && a->operands[1].node != NULL &&
                   b->operands[1].node != NULL &&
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
        compare_operands(self, i, i < counts[0] ? &a->operands[i ^ crossed] : &absent,
                         i < counts[1] ? &b->operands[i] : &absent);
    }
}
