/* Layers that exporters spell out in several, where their format or opset lacks the one. */
#include "canon/normalise.h"

#include <string.h>

bool lw_is_number(const lw_operand *operand, double number) {
    const lw_weight *weight = operand->weight;
    double value = lw_weight_number(weight);
    return lw_number_equal(value, number) || (weight != NULL && weight->stored_as == LW_FLOAT16 &&
                                              value == lw_dtype_round(LW_FLOAT16, number));
}

/* Whether the node has real results, which its user takes as they are. */
static bool is_plain(const lw_operand *operand) {
    const lw_node *node = operand->node;
    return node != NULL && node->role == LW_NODE_LAYER && operand->order.rank == 0 &&
           lw_coding_of(node, 0).codes == NULL && node->descriptor.runtime_fields == 0 &&
           node->input_count > 0 && node->operands[0].node != NULL &&
           lw_holds_reals(node, operand->tensor);
}

static bool does(const lw_node *node, lw_arithmetic_operation operation) {
    const lw_arithmetic_descriptor *arithmetic = lw_as_arithmetic(&node->descriptor);
    return arithmetic != NULL && arithmetic->operation == operation && node->input_count == 2 &&
           arithmetic->activation == LW_ACTIVATION_NONE;
}

/* Each of these gives x if the operand is that function of it, and otherwise NULL. */
static const lw_operand *activation_of(const lw_operand *operand, lw_activation function,
                                       double alpha, double beta) {
    const lw_activation_descriptor *found =
        is_plain(operand) ? lw_as_activation(&operand->node->descriptor) : NULL;
    return found != NULL && found->function == function && lw_number_equal(found->alpha, alpha) &&
                   lw_number_equal(found->beta, beta)
               ? &operand->node->operands[0]
               : NULL;
}

/* clip(x + 3, 0, 6) */
static const lw_operand *ramp_of(const lw_operand *operand) {
    const lw_operand *sum = activation_of(operand, LW_ACTIVATION_CLIP, 0, 6);
    return sum != NULL && is_plain(sum) && does(sum->node, LW_ARITHMETIC_ADD) &&
                   lw_is_number(&sum->node->operands[1], 3)
               ? &sum->node->operands[0]
               : NULL;
}

static const lw_operand *sigmoid_of(const lw_operand *operand) {
    return activation_of(operand, LW_ACTIVATION_SIGMOID, 0, 0);
}

static const lw_operand *hard_sigmoid_of(const lw_operand *operand) {
    return activation_of(operand, LW_ACTIVATION_HARD_SIGMOID, 1.0 / 6, 0.5);
}

/* x, if the node is x * gate(x). */
static const lw_operand *gated(const lw_node *node, const lw_operand *gate(const lw_operand *)) {
    for (size_t i = 0; does(node, LW_ARITHMETIC_MULTIPLY) && i < 2; i++) {
        const lw_operand *x = &node->operands[i];
        const lw_operand *inner = gate(&node->operands[!i]);
        if (inner != NULL && inner->node == x->node && inner->output == x->output &&
            lw_orders_agree(inner->order, x->order)) {
            return x;
        }
    }
    return NULL;
}

static bool become(lw_node *draft, const lw_operand *input, lw_activation function, double alpha,
                   double beta) {
    if (input != NULL) {
        draft->descriptor = lw_descriptor_default(LW_KIND_ACTIVATION);
        draft->descriptor.as.activation = (lw_activation_descriptor){function, alpha, beta};
        draft->operands[0] = *input;
        draft->input_count = draft->operand_count = 1;
    }
    return input != NULL;
}

static bool recognise_activation(lw_node *draft) {
    const lw_operand *first = &draft->operands[0];
    bool takes_a_sixth = (does(draft, LW_ARITHMETIC_DIVIDE) && lw_is_number(first + 1, 6)) ||
                         (does(draft, LW_ARITHMETIC_MULTIPLY) && lw_is_number(first + 1, 1.0 / 6));
    if (takes_a_sixth && is_plain(first) &&
        first->tensor->array.shape.rank == draft->layer->outputs[0]->array.shape.rank) {
        return become(draft, ramp_of(first), LW_ACTIVATION_HARD_SIGMOID, 1.0 / 6, 0.5) ||
               become(draft, gated(first->node, ramp_of), LW_ACTIVATION_HARD_SWISH, 0, 0);
    }
    return become(draft, gated(draft, hard_sigmoid_of), LW_ACTIVATION_HARD_SWISH, 0, 0) ||
           become(draft, gated(draft, sigmoid_of), LW_ACTIVATION_SWISH, 1, 0);
}

static size_t count_activations(const lw_network *network, lw_activation function) {
    size_t count = 0;
    for (size_t id = 0; id < network->layers.count; id++) {
        const lw_activation_descriptor *activation =
            lw_as_activation(&lw_network_layer(network, id)->descriptor);
        count += activation != NULL && activation->function == function;
    }
    return count;
}

lw_outline_reading lw_reading_of_twins(const lw_network *a, const lw_network *b) {
    static const lw_activation idioms[] = {LW_ACTIVATION_HARD_SIGMOID, LW_ACTIVATION_HARD_SWISH,
                                           LW_ACTIVATION_SWISH};
    bool spell_alike = strcmp(a->format, b->format) == 0;
    for (size_t i = 0; i < LW_COUNT(idioms); i++) {
        spell_alike &= count_activations(a, idioms[i]) == count_activations(b, idioms[i]);
    }
    return spell_alike ? LW_OUTLINE_STEPWISE : LW_OUTLINE_REAL;
}

static bool is_all_zeros(const lw_weight *weight) {
    bool zeros = lw_weight_is_readable(weight) && weight->codes == NULL;
    for (size_t i = 0; zeros && i < lw_array_count(&weight->array); i++) {
        zeros = lw_array_get(&weight->array, i) == 0;
    }
    return zeros;
}

/* One result joined with zeros is padded. */
static lw_status recognise_pad(lw_outline *self, lw_node *draft) {
    int64_t axis = draft->descriptor.as.concat.axis;
    int rank = draft->layer->outputs[0]->array.shape.rank;
    int64_t pads[2 * LW_MAX_RANK] = {0};
    const lw_operand *input = NULL;
    for (size_t i = 0; i < draft->input_count; i++) {
        const lw_operand *operand = &draft->operands[i];
        if (operand->node != NULL && input == NULL) {
            input = operand;
        } else if (axis >= 0 && axis < rank && operand->weight != NULL &&
                   operand->weight->shape.rank == rank && is_all_zeros(operand->weight)) {
            pads[axis + (input != NULL ? rank : 0)] += lw_weight_shape(operand->weight).dims[axis];
        } else {
            return LW_OK;
        }
    }
    if (input == NULL || rank < 1) {
        return LW_OK;
    }
    size_t count = 2 * (size_t)rank;
    draft->descriptor = lw_descriptor_default(LW_KIND_PAD);
    draft->descriptor.as.pad.pads =
        (lw_ints){lw_arena_copy(&self->arena, pads, count, sizeof *pads), count};
    draft->operands[0] = *input;
    draft->input_count = draft->operand_count = 1;
    return draft->descriptor.as.pad.pads.values != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

lw_status lw_recognise_idiom(lw_outline *self, lw_node *draft) {
    if (draft->descriptor.runtime_fields != 0 || !lw_holds_reals(draft, draft->layer->outputs[0])) {
        return LW_OK;
    }
    if (draft->descriptor.kind == LW_KIND_ARITHMETIC && self->reading != LW_OUTLINE_STEPWISE) {
        recognise_activation(draft);
    }
    return draft->descriptor.kind == LW_KIND_CONCAT ? recognise_pad(self, draft) : LW_OK;
}
