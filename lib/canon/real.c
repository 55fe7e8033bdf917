/* A quantised or narrowed network as the real-valued one that it stands for. */
#include "canon/normalise.h"

#include "canon/steps.h"
#include "graph/signature.h"

#include <math.h>
#include <string.h>

bool lw_holds_reals(const lw_node *draft, const lw_tensor *tensor) {
    return lw_dtype_is_float(tensor->array.dtype) ||
           (draft->is_real &&
            (lw_tensor_quantisation(tensor) != NULL || lw_steps_of(tensor).holds_codes));
}

static const lw_weight *weight_at(const lw_node *draft, size_t index) {
    const lw_weight *weight = index < draft->input_count ? draft->operands[index].weight : NULL;
    return weight != NULL && lw_weight_is_readable(weight) ? weight : NULL;
}

/* Whether the scale and the zero point after an operand are those that its codes were made with,
 * as far as that is known. */
static bool decodes_rightly(const lw_node *draft, size_t index) {
    lw_steps steps = lw_steps_of(draft->operands[index].tensor);
    bool has_zero_point =
        index + 2 < draft->input_count && draft->operands[index + 2].tensor != NULL;
    if (!steps.holds_codes || weight_at(draft, index + 1) == NULL) {
        return true;
    }
    return lw_is_number(&draft->operands[index + 1], steps.scale) &&
           (has_zero_point ? lw_is_number(&draft->operands[index + 2], steps.zero_point)
                           : steps.zero_point == 0);
}

static bool have_same_bytes(const lw_weight *a, const lw_weight *b) {
    return a != NULL && b != NULL && lw_weight_hash(a, false) == lw_weight_hash(b, false);
}

static bool works_on_codes(const lw_node *node) {
    lw_kind kind = node->layer != NULL ? node->layer->descriptor.kind : LW_KIND_OPAQUE;
    return (kind == LW_KIND_QUANTISED_CONV || kind == LW_KIND_QUANTISED_MATMUL) &&
           node->descriptor.kind != kind;
}

static bool only_rounds(const lw_node *draft) {
    const lw_tensor *input = draft->layer->inputs[0];
    switch (draft->descriptor.kind) {
    case LW_KIND_QUANTISE:
    case LW_KIND_DYNAMIC_QUANTISE:
        return true;
    case LW_KIND_DEQUANTISE:
        return decodes_rightly(draft, 0);
    case LW_KIND_FAKE_QUANTISE:
        return have_same_bytes(weight_at(draft, 1), weight_at(draft, 3)) &&
               have_same_bytes(weight_at(draft, 2), weight_at(draft, 4));
    case LW_KIND_CAST:
        return lw_dtype_is_float(draft->layer->outputs[0]->array.dtype) &&
               (lw_dtype_is_float(input->array.dtype) || works_on_codes(draft->operands[0].node));
    default:
        return false;
    }
}

/* Codes that are made at run time are taken to be the numbers themselves, with a scale of 1. */
static lw_status define_unit_steps(lw_outline *self, const lw_layer *layer) {
    static const float scale = 1;
    static const uint8_t zero_point = 0;
    const lw_array arrays[] = {{LW_FLOAT32, {0}, (void *)&scale},
                               {LW_UINT8, {0}, (void *)&zero_point}};
    for (size_t i = 0; i < LW_COUNT(arrays); i++) {
        const lw_tensor *tensor = lw_layer_output(layer, i + 1);
        LW_TRY(tensor != NULL ? lw_define_weight(self, tensor, lw_weight_of(tensor, &arrays[i]))
                              : LW_OK);
    }
    return LW_OK;
}

/* Makes a weight's view decode it. Either of `scales` and `zero_points` may be NULL. */
static lw_status attach_codes(lw_outline *self, lw_operand *operand, const lw_weight *scales,
                              double unit, const lw_weight *zero_points, int axis) {
    const lw_weight *given[] = {scales, zero_points};
    size_t counts[2];
    for (size_t i = 0; i < 2; i++) {
        counts[i] = given[i] != NULL ? lw_array_count(&given[i]->array) : 0;
    }
    size_t count = counts[0] > counts[1] ? counts[0] : counts[1] + (counts[1] == 0);
    lw_quantisation *codes = lw_arena_alloc(&self->arena, 1, sizeof *codes);
    double *steps = lw_arena_alloc(&self->arena, count, sizeof *steps);
    int64_t *zeros = lw_arena_alloc(&self->arena, count, sizeof *zeros);
    if (codes == NULL || steps == NULL || zeros == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    lw_weight weight = *operand->weight;
    for (size_t i = 0; i < count; i++) {
        steps[i] = unit * (counts[0] > 0 ? lw_array_get(&scales->array, i % counts[0]) : 1);
        zeros[i] = counts[1] > 0 ? lw_array_get_int(&zero_points->array, i % counts[1]) : 0;
        weight.step = fmax(weight.step, fabs(steps[i]));
    }
    *codes = (lw_quantisation){{steps, count}, {zeros, count}, axis};
    weight.codes = codes;
    return lw_set_weight(self, operand, weight);
}

/* A quantised table's rows are decoded only once they have been looked up. */
static bool looks_up_codes(const lw_node *node) {
    const lw_weight *table = node->descriptor.kind == LW_KIND_GATHER ? weight_at(node, 0) : NULL;
    return table != NULL && table->codes == NULL && lw_dtype_is_integer(table->array.dtype);
}

lw_status lw_skip_rounding(lw_outline *self, lw_node *draft, bool *skipped) {
    *skipped = draft->input_count > 0 && draft->operands[0].node != NULL && only_rounds(draft);
    if (!*skipped) {
        return LW_OK;
    }
    lw_outline_define(self, draft->layer->outputs[0], draft->operands[0]);
    lw_node *source = draft->operands[0].node;
    if (draft->descriptor.kind == LW_KIND_DEQUANTISE && looks_up_codes(source) &&
        weight_at(draft, 1) != NULL) {
        return attach_codes(self, &source->operands[0], weight_at(draft, 1), 1, weight_at(draft, 2),
                            0);
    }
    return draft->descriptor.kind == LW_KIND_DYNAMIC_QUANTISE
               ? define_unit_steps(self, draft->layer)
               : LW_OK;
}

/* Opaque for a kind that does not work on codes. */
static lw_kind real_kind_of(const lw_descriptor *descriptor) {
    switch (descriptor->kind) {
    case LW_KIND_QUANTISED_CONV:
        return LW_KIND_CONV;
    case LW_KIND_QUANTISED_MATMUL:
        return LW_KIND_MATMUL;
    case LW_KIND_QUANTISED_ARITHMETIC:
        return LW_KIND_ARITHMETIC;
    case LW_KIND_QUANTISED_ACTIVATION:
        return LW_KIND_ACTIVATION;
    case LW_KIND_QUANTISED_SOFTMAX:
        return LW_KIND_SOFTMAX;
    case LW_KIND_QUANTISED_POOL:
        return descriptor->as.quantised_pool.size.count > 0 ? LW_KIND_POOL : LW_KIND_GLOBAL_POOL;
    case LW_KIND_QUANTISED_CONCAT:
        return LW_KIND_CONCAT;
    case LW_KIND_QUANTISED_LSTM:
        return LW_KIND_RECURRENT;
    default:
        return LW_KIND_OPAQUE;
    }
}

static lw_descriptor restate_fields(const lw_descriptor *stated) {
    static const int64_t ones[LW_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const lw_kind_info *kind = lw_kind_describe(stated->kind);
    lw_descriptor real = lw_descriptor_default(real_kind_of(stated));
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        const lw_field *namesake = lw_kind_find_field(real.kind, field->name);
        if (namesake != NULL) {
            lw_field_set(&real, namesake, lw_field_get(stated, field));
        }
    }
    if (real.kind == LW_KIND_POOL) {
        real.as.pool.type = LW_POOL_AVERAGE;
        real.as.pool.dilations = (lw_ints){ones, real.as.pool.size.count};
    } else if (real.kind == LW_KIND_GLOBAL_POOL) {
        real.as.global_pool.type = LW_POOL_AVERAGE;
    } else if (real.kind == LW_KIND_RECURRENT) {
        real.as.recurrent.cell = LW_CELL_LSTM;
    }
    return real;
}

/* Whether the layer has codes at this place, which a scale and a zero point follow. */
static bool has_codes_at(const lw_node *draft, size_t index) {
    if (draft->descriptor.kind == LW_KIND_QUANTISED_CONCAT) {
        return index % 3 == 2;
    }
    const char *signature = lw_kind_describe(draft->descriptor.kind)->inputs;
    lw_slot own = lw_signature_slot(signature, index);
    return index % 3 == 0 && own.name_length > 0 &&
           strncmp(own.name, "output", strlen("output")) != 0;
}

static bool can_restate(const lw_node *draft) {
    bool can =
        real_kind_of(&draft->descriptor) != LW_KIND_OPAQUE && draft->descriptor.runtime_fields == 0;
    for (size_t i = 0; can && i < draft->input_count; i++) {
        const lw_operand *operand = &draft->operands[i];
        can = has_codes_at(draft, i) ? operand->node == NULL || decodes_rightly(draft, i)
                                     : operand->tensor == NULL || weight_at(draft, i) != NULL;
    }
    return can;
}

/* From codes of [directions, features, rows] to real numbers of [directions, rows, features]. There
 * is a scale for each direction, or for each of its rows, which no one axis can express. */
static lw_status decode_gates(lw_outline *self, lw_operand *operand, const lw_weight *scales,
                              const lw_weight *zero_points) {
    lw_weight weight = *operand->weight;
    const lw_array codes = weight.array;
    size_t count = lw_array_count(&codes);
    size_t rows = (size_t)codes.shape.dims[2];
    size_t per_direction = (size_t)codes.shape.dims[1] * rows;
    bool is_by_row = scales->array.shape.rank == 2;
    float *reals = lw_arena_alloc(&self->arena, count, sizeof *reals);
    LW_TRY(reals != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    for (size_t i = 0; i < count; i++) {
        size_t direction = i / per_direction;
        size_t own = is_by_row ? direction * rows + i % rows : direction;
        reals[i] = (float)((lw_array_get(&codes, i) - lw_array_get(&zero_points->array, own)) *
                           lw_array_get(&scales->array, own));
    }
    weight.array = (lw_array){LW_FLOAT32, codes.shape, reals};
    weight.order = (lw_axis_order){3, {0, 2, 1}};
    weight.step = lw_weight_largest(scales);
    weight.is_computed = true;
    return lw_set_weight(self, operand, weight);
}

static lw_status restate_lstm(lw_outline *self, lw_node *draft) {
    enum {
        WEIGHTS = 1,
        RECURRENCE = 2,
        PLAIN_INPUTS = 8 /* A scale and a zero point follow for each of the two. */
    };
    bool is_known = draft->layer->problem == NULL && weight_at(draft, WEIGHTS) != NULL &&
                    weight_at(draft, RECURRENCE) != NULL;
    for (size_t i = PLAIN_INPUTS; i < draft->input_count; i++) {
        is_known &= weight_at(draft, i) != NULL;
    }
    if (!is_known) {
        return LW_OK;
    }
    for (size_t i = WEIGHTS; i <= RECURRENCE; i++) {
        size_t scale = PLAIN_INPUTS + 2 * (i - WEIGHTS);
        LW_TRY(decode_gates(self, &draft->operands[i], weight_at(draft, scale),
                            weight_at(draft, scale + 1)));
    }
    draft->descriptor = restate_fields(&draft->descriptor);
    draft->input_count = PLAIN_INPUTS;
    while (draft->operands[draft->input_count - 1].tensor == NULL) {
        draft->input_count--;
    }
    draft->operand_count = draft->input_count;
    return LW_OK;
}

lw_status lw_restate_on_reals(lw_outline *self, lw_node *draft) {
    enum {
        INPUT_SCALE = 1,
        WEIGHT_SCALE = 4,
        BIAS = 8
    };
    if (draft->descriptor.kind == LW_KIND_QUANTISED_LSTM) {
        return restate_lstm(self, draft);
    }
    if (!can_restate(draft)) {
        return LW_OK;
    }
    lw_operand *operands = lw_arena_alloc(&self->arena, draft->input_count + 3, sizeof *operands);
    if (operands == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    const lw_quantised_matmul_descriptor *product = lw_as_quantised_matmul(&draft->descriptor);
    size_t count = 0;
    for (size_t i = 0; i < draft->input_count; i++) {
        if (!has_codes_at(draft, i)) {
            continue;
        }
        lw_operand *operand = &operands[count++];
        *operand = draft->operands[i];
        if (operand->node != NULL && looks_up_codes(operand->node)) {
            LW_TRY(attach_codes(self, &operand->node->operands[0], weight_at(draft, i + 1), 1,
                                weight_at(draft, i + 2), 0));
        } else if (operand->weight != NULL) {
            int axis =
                product != NULL && !product->transpose_b ? operand->weight->shape.rank - 1 : 0;
            LW_TRY(attach_codes(self, operand, weight_at(draft, i + 1), 1, weight_at(draft, i + 2),
                                axis));
        }
    }
    if (lw_multiplies(draft->descriptor.kind) && weight_at(draft, BIAS) != NULL) {
        lw_operand *bias = &operands[count++];
        *bias = draft->operands[BIAS];
        const lw_weight *input_scale = weight_at(draft, INPUT_SCALE);
        double unit = input_scale != NULL ? lw_weight_largest(input_scale) : 1;
        LW_TRY(lw_dtype_is_integer(bias->weight->array.dtype)
                   ? attach_codes(self, bias, weight_at(draft, WEIGHT_SCALE), unit, NULL,
                                  bias->weight->shape.rank - 1)
                   : LW_OK);
    }
    draft->descriptor = restate_fields(&draft->descriptor);
    draft->operands = operands;
    draft->input_count = draft->operand_count = count;
    return LW_OK;
}
