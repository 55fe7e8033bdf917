/* Misread operands: left out, swapped, or with their elements in other places. */
#include "explain/search.h"

#include "graph/signature.h"

#include <string.h>

enum {
    MOST_OPERANDS = 8, /* Of a concatenation, later ones are not tried. */
};

static size_t count_operands(const lw_stage *stage) {
    return lw_smaller(stage->layer.input_count, MOST_OPERANDS);
}

static lw_status leave_out(lw_attempt *attempt) {
    size_t operand = attempt->hypothesis->operands[0];
    attempt->operands[operand] = NULL;
    attempt->layer->inputs[operand] = NULL;
    return LW_OK;
}

static void zeros(const lw_hypothesis *self, const lw_array *right, lw_range part, double *values) {
    (void)self;
    (void)right;
    for (size_t i = 0; i < part.end - part.first; i++) {
        values[i] = 0;
    }
}

/* One that the kind requires is taken for zeros. Without an operand of two, a layer is skipped. */
void lw_propose_dropped(lw_search *search, const lw_stage *stage) {
    const char *signature = lw_kind_describe(stage->layer.descriptor.kind)->inputs;
    for (size_t i = 1; i < lw_smaller(stage->layer.input_count, LW_CALL_SLOTS); i++) {
        lw_slot slot = lw_signature_slot(signature, i);
        if (stage->operands[i] == NULL || (!slot.optional && (i < 2 || slot.repeats))) {
            continue;
        }
        lw_explanation words = {LW_MISTAKE_DROPPED, .subject = lw_say_role(search, stage, i)};
        bool is_zero_point = strstr(words.subject, "zero_point") != NULL;
        if (slot.optional && !is_zero_point) {
            lw_try(search,
                   &(lw_hypothesis){words, stage->stated, .prepare = leave_out, .operands = {i}});
        } else if (!is_zero_point || lw_array_count(stage->operands[i]) > 1) {
            lw_try(search, &(lw_hypothesis){words, stage->stated, .edit = zeros,
                                            .edited_operands = 1U << i});
        }
    }
}

static lw_status swap(lw_attempt *attempt) {
    const size_t *places = attempt->hypothesis->operands;
    const lw_array *operand = attempt->operands[places[0]];
    lw_tensor *tensor = attempt->layer->inputs[places[0]];
    attempt->operands[places[0]] = attempt->operands[places[1]];
    attempt->layer->inputs[places[0]] = attempt->layer->inputs[places[1]];
    attempt->operands[places[1]] = operand;
    attempt->layer->inputs[places[1]] = tensor;
    return LW_OK;
}

static bool may_swap(const lw_stage *stage, size_t i, size_t j) {
    const lw_array *a = stage->operands[i];
    const lw_array *b = stage->operands[j];
    if (a == NULL || b == NULL || a == b || a->dtype != b->dtype) {
        return false;
    }
    lw_family family = lw_kind_describe(stage->layer.descriptor.kind)->family;
    return family == LW_FAMILY_ELEMENTWISE || family == LW_FAMILY_MOVEMENT ||
           lw_shape_equal(&a->shape, &b->shape);
}

void lw_propose_swapped(lw_search *search, const lw_stage *stage) {
    for (size_t j = 1; j < count_operands(stage); j++) {
        for (size_t i = 0; i < j; i++) {
            if (may_swap(stage, i, j)) {
                lw_explanation words = {LW_MISTAKE_SWAPPED,
                                        .subject = lw_say_role(search, stage, i),
                                        .with = lw_say_role(search, stage, j)};
                lw_try(search,
                       &(lw_hypothesis){words, stage->stated, .prepare = swap, .operands = {i, j}});
            }
        }
    }
}

static lw_hypothesis *aim(lw_search *search, const lw_stage *stage, size_t operand,
                          lw_hypothesis *move) {
    move->words.subject = lw_say_role(search, stage, operand);
    move->layer = stage->stated;
    move->edited_operands = 1U << operand;
    return move;
}

static void try_on_operand(lw_search *search, const lw_stage *stage, size_t operand,
                           lw_moves *moves) {
    for (lw_hypothesis *move = moves->items; move < moves->items + moves->count; move++) {
        aim(search, stage, operand, move);
    }
    lw_try_moves(search, moves);
}

/* The weights of a convolution, and the first of their spatial axes. */
static bool find_kernel(const lw_stage *stage, size_t *operand, int *first_axis) {
    static const int firsts[] = {
        [LW_WEIGHTS_OIHW] = 2,  [LW_WEIGHTS_IOHW] = 2,  [LW_WEIGHTS_OHWI] = 1,
        [LW_WEIGHTS_IHWO] = 1,  [LW_WEIGHTS_HWIO] = 0,  [LW_WEIGHTS_HWOI] = 0,
        [LW_WEIGHTS_GOIHW] = 3, [LW_WEIGHTS_GIOHW] = 3,
    };
    const lw_descriptor *descriptor = &stage->layer.descriptor;
    const lw_field *layout = lw_kind_find_field(descriptor->kind, "weight_layout");
    *operand = lw_weights_operand(descriptor->kind);
    *first_axis =
        firsts[layout != NULL ? lw_field_get(descriptor, layout).integer : LW_WEIGHTS_OIHW];
    return lw_kind_find_field(descriptor->kind, "kernel") != NULL &&
           lw_kind_describe(descriptor->kind)->family == LW_FAMILY_CONVOLUTION;
}

void lw_propose_turned_kernels(lw_search *search, const lw_stage *stage) {
    size_t operand = 0;
    int first = 0;
    if (find_kernel(stage, &operand, &first)) {
        lw_moves moves = {.arena = &search->arena};
        const lw_shape *shape = &stage->operands[operand]->shape;
        lw_add_turned_kernels(&moves, shape, first, first + stage->operands[0]->shape.rank - 2);
        try_on_operand(search, stage, operand, &moves);
    }
}

/* Moving the only operand of an element-wise layer moves its result, or that of the layer before.
 */
static bool moves_result(const lw_stage *stage, size_t operand) {
    bool is_alone = lw_is_elementwise(&stage->layer);
    for (size_t i = 0; i < stage->layer.input_count; i++) {
        is_alone &=
            i == operand || stage->operands[i] == NULL || lw_array_count(stage->operands[i]) == 1;
    }
    return is_alone;
}

void lw_propose_moved_operands(lw_search *search, const lw_stage *stage) {
    for (size_t i = 0; i < count_operands(stage); i++) {
        if (stage->operands[i] == NULL || moves_result(stage, i)) {
            continue;
        }
        const lw_shape *shape = &stage->operands[i]->shape;
        bool is_data = i == 0 || stage->layer.inputs[i]->role != LW_TENSOR_CONSTANT;
        lw_moves moves = {.arena = &search->arena};
        lw_add_reversals(&moves, shape, is_data ? lw_find_channels(&stage->layer, shape) : -1);
        lw_add_layouts(&moves, shape);
        if (is_data) {
            lw_add_blocked_layouts(&moves, shape);
        }
        try_on_operand(search, stage, i, &moves);
    }
}

/* Scales, slopes and biases have one element for each channel, or one for all. */
void lw_propose_first_for_all(lw_search *search, const lw_stage *stage) {
    for (size_t i = 0; i < count_operands(stage); i++) {
        const lw_array *operand = stage->operands[i];
        bool is_list = false;
        for (int axis = 0; operand != NULL && axis < operand->shape.rank; axis++) {
            is_list |= (size_t)operand->shape.dims[axis] == lw_array_count(operand);
        }
        lw_moves moves = {.arena = &search->arena};
        if (is_list && stage->layer.input_count > 1) {
            lw_add_first_for_all(&moves, &operand->shape);
        }
        for (size_t j = 0; j < moves.count; j++) {
            lw_try(search, aim(search, stage, i, &moves.items[j]));
        }
    }
}

void lw_propose_shifted_input(lw_search *search, const lw_stage *stage) {
    if (stage->layer.input_count == 0 || stage->operands[0] == NULL || moves_result(stage, 0)) {
        return;
    }
    const lw_shape *shape = &stage->operands[0]->shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        lw_moves moves = {.arena = &search->arena};
        lw_add_shifts(&moves, shape, axis);
        try_on_operand(search, stage, 0, &moves);
    }
}
