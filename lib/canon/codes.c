/* Seeing through two ways of stating quantisation. One format gives tensors a scale and a zero
 * point, and another puts quantise and dequantise layers around them. Both become a node's coding.
 */
#include "canon/normalise.h"

#include <math.h>

lw_coding lw_coding_of(const lw_node *node, size_t output) {
    if (node->is_real) {
        return (lw_coding){0};
    }
    if (node->codings != NULL && node->codings[output].codes != NULL) {
        return node->codings[output];
    }
    const lw_tensor *tensor = node->role != LW_NODE_LAYER ? node->tensor
                              : node->last != NULL        ? lw_layer_output(node->last, output)
                                                          : NULL;
    return tensor != NULL ? (lw_coding){lw_tensor_quantisation(tensor), tensor->array.dtype}
                          : (lw_coding){0};
}

bool lw_codings_agree(lw_coding a, lw_coding b) {
    return lw_quantisation_equal(a.codes, b.codes) && (a.codes == NULL || a.dtype == b.dtype);
}

bool lw_is_raw(const lw_tensor *tensor) {
    return lw_dtype_is_integer(tensor->array.dtype) && lw_tensor_quantisation(tensor) == NULL;
}

bool lw_keeps_coding(const lw_node *node) {
    const lw_operand *input = &node->operands[0];
    return input->node != NULL &&
           (lw_coding_of(node, 0).codes == NULL ||
            lw_codings_agree(lw_coding_of(node, 0), lw_coding_of(input->node, input->output)));
}

static bool read_one(const lw_node *draft, size_t index, double *value) {
    const lw_operand *operand = index < draft->input_count ? &draft->operands[index] : NULL;
    const lw_weight *weight = operand != NULL ? operand->weight : NULL;
    if (weight != NULL && lw_weight_is_readable(weight) && lw_array_count(&weight->array) == 1) {
        *value = lw_array_get(&weight->array, 0);
        return isfinite(*value);
    }
    return operand == NULL || operand->tensor == NULL;
}

/* Leaves `coding` without codes unless there is one constant scale for the whole of `tensor`. */
static lw_status read_coding(lw_outline *self, const lw_node *draft, const lw_tensor *tensor,
                             lw_coding *coding) {
    struct held {
        lw_quantisation codes;
        double scale;
        int64_t zero_point;
    };
    double scale = 1;
    double zero_point = 0;
    if (!lw_dtype_is_integer(tensor->array.dtype) || !read_one(draft, 1, &scale) ||
        !read_one(draft, 2, &zero_point) || fabs(zero_point) > 0x1p32) {
        return LW_OK;
    }
    struct held *held = lw_arena_alloc(&self->arena, 1, sizeof *held);
    if (held == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    *held =
        (struct held){{{&held->scale, 1}, {&held->zero_point, 1}, 0}, scale, (int64_t)zero_point};
    const lw_quantisation *own = lw_tensor_quantisation(tensor);
    if (own == NULL || lw_quantisation_equal(own, &held->codes)) {
        *coding = (lw_coding){&held->codes, tensor->array.dtype};
    }
    return LW_OK;
}

static lw_status give_coding(lw_outline *self, lw_node *node, size_t output, lw_coding coding) {
    size_t count = node->layer != NULL ? node->layer->output_count : 1;
    if (node->codings == NULL) {
        node->codings = lw_arena_alloc(&self->arena, count, sizeof *node->codings);
    }
    if (node->codings == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    node->codings[output] = coding;
    return LW_OK;
}

static lw_status take_in_quantise(lw_outline *self, lw_node *draft, lw_coding coding,
                                  lw_operand *result) {
    lw_coding given = lw_coding_of(result->node, result->output);
    if (given.codes == NULL && !result->is_shared && result->node->role == LW_NODE_LAYER &&
        result->node->graph == draft->graph) {
        return give_coding(self, result->node, result->output, coding);
    }
    if (lw_codings_agree(given, coding)) {
        return LW_OK;
    }
    lw_axis_order order = result->order;
    draft->descriptor = lw_descriptor_default(LW_KIND_QUANTISE);
    draft->input_count = draft->operand_count = 1;
    draft->frame = lw_order_inverse(order);
    draft->operands[0].order = (lw_axis_order){0};
    LW_TRY(give_coding(self, draft, 0, coding));
    LW_TRY(lw_outline_add(self, draft, result));
    result->order = order;
    return LW_OK;
}

lw_status lw_take_in_codes(lw_outline *self, lw_node *draft, bool *taken) {
    const lw_layer *layer = draft->layer;
    lw_kind kind = draft->descriptor.kind;
    lw_operand result = draft->input_count > 0 ? draft->operands[0] : (lw_operand){0};
    lw_coding coding = {0};
    *taken = false;
    if (result.node == NULL || draft->descriptor.runtime_fields != 0) {
        return LW_OK;
    }
    bool is_real = layer->inputs[0]->array.dtype == LW_FLOAT32 ||
                   lw_tensor_quantisation(layer->inputs[0]) != NULL;
    if (kind == LW_KIND_QUANTISE && is_real &&
        draft->descriptor.as.quantise.precision == LW_DTYPE_UNKNOWN) {
        LW_TRY(read_coding(self, draft, layer->outputs[0], &coding));
        *taken = coding.codes != NULL;
        LW_TRY(*taken ? take_in_quantise(self, draft, coding, &result) : LW_OK);
    } else if (kind == LW_KIND_DEQUANTISE && layer->outputs[0]->array.dtype == LW_FLOAT32) {
        LW_TRY(read_coding(self, draft, layer->inputs[0], &coding));
        if (coding.codes != NULL && result.node->role == LW_NODE_INPUT &&
            result.node->graph->owner == NULL && lw_coding_of(result.node, 0).codes == NULL) {
            LW_TRY(give_coding(self, result.node, 0, coding));
        }
        *taken = coding.codes != NULL &&
                 lw_codings_agree(lw_coding_of(result.node, result.output), coding);
    }
    if (*taken) {
        lw_outline_define(self, layer->outputs[0], result);
    }
    return LW_OK;
}
