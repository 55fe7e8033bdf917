/* Identifying a renamed tensor by finding the one source node that does the same to the same
 * inputs. */
#include "backends/onnxruntime/identify.h"

#include <string.h>

enum {
    QUANTISED_WEIGHTS = 3, /* Among the inputs of QLinearConv. */
};

typedef enum tolerance {
    SAME_OPERATOR, /* The source's node, with its inputs blocked or transposed. */
    REQUANTISED,   /* The same, but the optimiser may copy it and shift its zero point. */
    QUANTISED,     /* May also stand for DequantizeLinear, a float operator and QuantizeLinear. */
} tolerance;

/* Given transposed inputs, the optimiser makes each of these give a result in the same order. The
 * operands are the inputs `first`, `first + step` and so on, at most `count` of them. */
static const struct rule {
    const char *ops;
    const char *prefix; /* What the float operator's name lacks. */
    tolerance tolerance;
    size_t first;
    size_t step;
    size_t count;
} rules[] = {
    {"Abs Add Cast Ceil Clip Concat Div Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Log "
     "LogSoftmax Max Min Mul Neg Pad Pow PRelu Reciprocal Relu Resize Selu Sigmoid Softmax "
     "Softplus Sqrt Sub Sum Tanh",
     "", SAME_OPERATOR, 0, 1, SIZE_MAX},
    {"QuantizeLinear DequantizeLinear", "", REQUANTISED, 0, 1, 2},
    {"QLinearConv QLinearAdd QLinearMul", "QLinear", QUANTISED, 0, 3, 2},
    {"QLinearSigmoid QLinearLeakyRelu QLinearAveragePool QLinearGlobalAveragePool", "QLinear",
     QUANTISED, 0, 1, 1},
    {"QLinearConcat", "QLinear", QUANTISED, 2, 3, SIZE_MAX},
    {"NhwcMaxPool", "Nhwc", QUANTISED, 0, 1, 1},
};

typedef struct search {
    const ort_node *executed;
    const struct rule *rule;
    ort_meaning found;
    bool ambiguous;
    bool by_weights; /* A convolution whose input is unknown is told by its weights alone. */
} search;

/* The saved graph spells out defaults and renumbers axes, so this compares what the source states,
 * and of that only numbers that are not axes. */
static bool keeps_attributes(const ort_node *executed, const ort_node *source) {
    lw_pb_cursor stated = lw_pb_open(source->message);
    for (lw_pb_field a; lw_pb_find(&stated, NODE_ATTRIBUTE, &a);) {
        lw_bytes name = lw_pb_first(a.bytes, ATTRIBUTE_NAME).bytes;
        lw_pb_cursor saved = lw_pb_open(executed->message);
        for (lw_pb_field b; lw_pb_find(&saved, NODE_ATTRIBUTE, &b);) {
            if (lw_same_bytes(name, lw_pb_first(b.bytes, ATTRIBUTE_NAME).bytes) &&
                lw_pb_first(a.bytes, ATTRIBUTE_FLOAT).value !=
                    lw_pb_first(b.bytes, ATTRIBUTE_FLOAT).value) {
                return false;
            }
        }
    }
    return true;
}

static ort_meaning before_dequantising(const ort_tensor *tensor) {
    const ort_node *producer = tensor->meaning.root->producer;
    if (!ort_is(producer, "DequantizeLinear") || ort_input(producer, 0) == NULL) {
        return (ort_meaning){0};
    }
    ort_meaning stored = producer->inputs[0]->meaning;
    return (ort_meaning){stored.root, ort_order_then(stored.order, tensor->meaning.order)};
}

static ort_order convolution_order(const ort_node *executed) {
    int rank = executed->inputs[QUANTISED_WEIGHTS]->weight.shape.rank;
    uint64_t axes[LW_MAX_RANK] = {0};
    for (int i = 1; i < rank; i++) {
        axes[i] = i + 1 < rank ? (uint64_t)i + 1 : 1;
    }
    ort_order order = {0};
    if (lw_pb_first(ort_attribute(executed, "channels_last"), ATTRIBUTE_INT).value != 0) {
        ort_order_from(axes, (size_t)rank, &order);
    }
    return order;
}

/* Whether the operands are the source node's, all in one order, which it gives. */
static bool same_operands(const search *state, const ort_node *source, bool is_float,
                          ort_order *order) {
    const ort_node *executed = state->executed;
    const struct rule *rule = state->rule;
    bool same_name = executed->name[0] != '\0' && strcmp(executed->name, source->name) == 0;
    bool has_order = state->by_weights;
    if (state->by_weights) {
        *order = convolution_order(executed);
    }
    for (size_t i = state->by_weights ? 1 : 0; i < rule->count; i++) {
        size_t place = rule->first + i * rule->step;
        size_t source_place = is_float ? i : place;
        if (place >= executed->input_count && source_place >= source->input_count) {
            break;
        }
        const ort_tensor *held = ort_input(executed, place);
        const ort_tensor *wanted = ort_input(source, source_place);
        if (held == NULL || wanted == NULL) {
            if (held != wanted) {
                return false;
            }
            continue;
        }
        ort_meaning meaning = is_float ? before_dequantising(wanted) : wanted->meaning;
        bool same_root = meaning.root != NULL && meaning.root == held->meaning.root;
        /* A weight may have been transposed or converted, under a new name. */
        if (!same_root && !(held->is_static && same_name)) {
            return false;
        }
        if (!held->is_static) {
            ort_order own = ort_order_between(meaning.order, held->meaning.order);
            if (has_order && !ort_order_equal(own, *order)) {
                return false;
            }
            *order = own;
            has_order = true;
        }
    }
    return has_order;
}

/* The optimiser drops a Relu or a Clip that the quantisation after it makes redundant. */
static ort_meaning after_quantising(ort_meaning meaning) {
    const ort_node *user = ort_sole_user(meaning.root);
    while (ort_is(user, "Relu Clip QuantizeLinear") && ort_input(user, 0) != NULL) {
        meaning = ort_apply(user, user->inputs[0], meaning);
        if (ort_is(user, "QuantizeLinear")) {
            return meaning;
        }
        user = ort_sole_user(meaning.root);
    }
    return (ort_meaning){0};
}

static void consider(search *state, const ort_node *source, bool is_float) {
    const ort_node *executed = state->executed;
    ort_meaning meaning = {source->outputs[0]->meaning.root, {0}};
    if (state->rule->tolerance == SAME_OPERATOR && strcmp(executed->name, source->name) != 0 &&
        !source->was_inlined && executed->name[0] != '\0' && source->name[0] != '\0') {
        return;
    }
    if (!same_operands(state, source, is_float, &meaning.order) ||
        !keeps_attributes(executed, source)) {
        return;
    }
    if (is_float) {
        meaning = after_quantising(meaning);
    }
    state->ambiguous |=
        meaning.root == NULL || (state->found.root != NULL && state->found.root != meaning.root);
    state->found = meaning;
}

static void consider_users(search *state, const ort_tensor *root) {
    const char *op = state->executed->op;
    const char *plain_op = op + strlen(state->rule->prefix);
    for (const ort_use *use = root->users; use != NULL; use = use->next) {
        if (ort_is(use->node, op) || ort_is(use->node, plain_op)) {
            consider(state, use->node, false);
        }
        if (state->rule->tolerance != QUANTISED || !ort_is(use->node, "DequantizeLinear")) {
            continue;
        }
        const ort_tensor *real = use->node->outputs[0]->meaning.root;
        for (const ort_use *next = real->users; next != NULL; next = next->next) {
            if (ort_is(next->node, plain_op)) {
                consider(state, next->node, true);
            }
        }
    }
}

ort_meaning ort_match(const ort_node *executed) {
    search state = {.executed = executed};
    for (size_t i = 0; i < LW_COUNT(rules); i++) {
        if (ort_is(executed, rules[i].ops)) {
            state.rule = &rules[i];
        }
    }
    if (state.rule == NULL) {
        return (ort_meaning){0};
    }
    const ort_tensor *start = NULL;
    for (size_t i = state.rule->first; !start && i < executed->input_count; i += state.rule->step) {
        const ort_tensor *operand = executed->inputs[i];
        start = operand != NULL && !operand->is_static ? operand->meaning.root : NULL;
    }
    const ort_tensor *weights = ort_input(executed, QUANTISED_WEIGHTS);
    if (start == NULL && ort_is(executed, "QLinearConv") && weights != NULL &&
        weights->weight.shape.rank > 0) {
        state.by_weights = true;
        start = weights->meaning.root;
    }
    if (start != NULL) {
        consider_users(&state, start);
    }
    return state.ambiguous ? (ort_meaning){0} : state.found;
}

static bool same_meaning(ort_meaning a, ort_meaning b) {
    return a.root != NULL && a.root == b.root && ort_order_equal(a.order, b.order);
}

static bool is_operand_of(const ort_tensor *held, const ort_node *source) {
    for (size_t i = 0; i < source->input_count; i++) {
        const ort_tensor *wanted = source->inputs[i];
        if (wanted != NULL &&
            same_meaning(held->meaning,
                         held->scale != NULL ? before_dequantising(wanted) : wanted->meaning)) {
            return true;
        }
    }
    return false;
}

static bool same_operator(const ort_node *executed, const ort_node *source) {
    static const char prefix[] = "QLinear";
    ort_order held = {0};
    ort_order wanted = {0};
    if (ort_is(source, "Transpose")) {
        return ort_transposes(executed, &held) && ort_transposes(source, &wanted) &&
               ort_order_equal(held, wanted);
    }
    bool has_prefix = strncmp(executed->op, prefix, strlen(prefix)) == 0;
    return ort_is(source, executed->op + (has_prefix ? strlen(prefix) : 0)) ||
           (ort_is(executed, "QGemm") && ort_is(source, "Gemm"));
}

ort_meaning ort_match_on_codes(const ort_node *executed, const ort_node *namesake, size_t output) {
    if (!same_operator(executed, namesake) || output >= namesake->output_count ||
        namesake->outputs[output] == NULL) {
        return (ort_meaning){0};
    }
    for (size_t i = 0; i < executed->input_count; i++) {
        const ort_tensor *held = executed->inputs[i];
        if (held != NULL && !held->is_static && !is_operand_of(held, namesake)) {
            return (ort_meaning){0};
        }
    }
    return after_quantising(namesake->outputs[output]->meaning);
}
