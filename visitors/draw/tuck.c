/* The visitor that finds the layers which only prepare another layer's operands. */
#include "plan.h"

#include <layerwalk/visitor.h>

enum {
    MOST_ELEMENTS = 4, /* Of a list of integers that is shown by value. */
};

lw_fate lw_tensor_fate(const lw_plan *plan, const lw_tensor *tensor) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    if (producer != NULL) {
        return lw_plan_of(plan, producer)->fate;
    }
    return lw_tensor_get_role(tensor) == LW_TENSOR_CONSTANT ? LW_FATE_WEIGHT : LW_FATE_DRAWN;
}

const lw_tensor *lw_plan_flow(const lw_plan *plan, const lw_layer *layer, size_t operand) {
    const lw_tensor *tensor = lw_layer_operand(layer, operand);
    while (tensor != NULL && lw_tensor_fate(plan, tensor) == LW_FATE_ROUNDING) {
        tensor = lw_layer_input(lw_tensor_producer(tensor), 0);
    }
    return tensor != NULL && lw_tensor_fate(plan, tensor) <= LW_FATE_LEFT_OUT ? tensor : NULL;
}

bool lw_shows_elements(const lw_tensor *tensor) {
    const lw_array *array = lw_tensor_constant(tensor);
    size_t count = array != NULL && lw_dtype_is_numeric(array->dtype) ? lw_array_count(array) : 0;
    return count == 1 || (count > 0 && count <= MOST_ELEMENTS && array->shape.rank == 1 &&
                          (array->dtype == LW_INT64 || array->dtype == LW_INT32));
}

/* Nothing but its users may need its results. */
static bool may_tuck(const lw_plan *plan, const lw_layer *layer) {
    const lw_layer_plan *own = lw_plan_of(plan, layer);
    if (own->fate != LW_FATE_DRAWN || own->is_pinned || lw_layer_subgraph_count(layer) > 0 ||
        lw_layer_problem(layer) != NULL || lw_layer_is_random(layer) ||
        lw_layer_kind(layer) == LW_KIND_OPAQUE || lw_layer_output_count(layer) != 1) {
        return false;
    }
    const lw_tensor *output = lw_layer_output(layer, 0);
    if (output == NULL || lw_tensor_is_output(output)) {
        return false;
    }
    for (size_t i = 0; i < lw_tensor_user_count(output); i++) {
        if (lw_plan_of(plan, lw_tensor_user(output, i))->fate == LW_FATE_LEFT_OUT) {
            return false;
        }
    }
    return true;
}

/* The fates of the inputs from `first` on, a bit for each. */
static unsigned input_fates(const lw_plan *plan, const lw_layer *layer, size_t first) {
    unsigned fates = 0;
    for (size_t i = first; i < lw_layer_input_count(layer); i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        fates |= input != NULL ? 1U << lw_tensor_fate(plan, input) : 0;
    }
    return fates;
}

static bool could_be_a_shape(const lw_layer *layer) {
    const lw_tensor *output = lw_layer_output(layer, 0);
    int64_t count = lw_shape_count(lw_tensor_shape(output));
    if (count >= 0) {
        return count <= (int64_t)2 * LW_MAX_RANK;
    }
    return lw_tensor_shape(output)->rank <= 1 && lw_dtype_is_integer(lw_tensor_dtype(output)) &&
           lw_layer_kind(layer) != LW_KIND_RANGE && lw_layer_kind(layer) != LW_KIND_FILL;
}

static bool has_fixed_steps(const lw_plan *plan, const lw_layer *layer) {
    return (input_fates(plan, layer, 1) & ~(1U << LW_FATE_WEIGHT)) == 0;
}

/* Whether a quantisation is undone at once by each of its users. */
static bool is_undone(const lw_plan *plan, const lw_layer *layer) {
    const lw_tensor *codes = lw_layer_output(layer, 0);
    for (size_t i = 0; i < lw_tensor_user_count(codes); i++) {
        const lw_layer *user = lw_tensor_user(codes, i);
        if (lw_layer_kind(user) != LW_KIND_DEQUANTISE || !may_tuck(plan, user) ||
            !has_fixed_steps(plan, user)) {
            return false;
        }
    }
    return true;
}

static bool only_rounds(const lw_plan *plan, const lw_layer *layer) {
    lw_kind kind = lw_layer_kind(layer);
    if (kind == LW_KIND_DEQUANTISE) {
        const lw_tensor *codes = lw_layer_input(layer, 0);
        return lw_tensor_fate(plan, codes) == LW_FATE_ROUNDING &&
               lw_layer_kind(lw_tensor_producer(codes)) == LW_KIND_QUANTISE;
    }
    return (kind == LW_KIND_FAKE_QUANTISE ||
            (kind == LW_KIND_QUANTISE && is_undone(plan, layer))) &&
           has_fixed_steps(plan, layer);
}

static lw_fate choose_fate(const lw_plan *plan, const lw_layer *layer) {
    lw_kind kind = lw_layer_kind(layer);
    lw_family family = lw_kind_describe(kind)->family;
    unsigned fates = input_fates(plan, layer, 0);
    if (kind == LW_KIND_SHAPE || kind == LW_KIND_SIZE ||
        ((fates & ~(1U << LW_FATE_WEIGHT)) == 1U << LW_FATE_SHAPE && could_be_a_shape(layer))) {
        return LW_FATE_SHAPE;
    }
    if ((fates & ~(1U << LW_FATE_WEIGHT)) == 0 &&
        (family == LW_FAMILY_QUANTISATION || family == LW_FAMILY_SHAPE ||
         family == LW_FAMILY_MOVEMENT || family == LW_FAMILY_ELEMENTWISE)) {
        return LW_FATE_WEIGHT;
    }
    return lw_tensor_user_count(lw_layer_output(layer, 0)) > 0 && only_rounds(plan, layer)
               ? LW_FATE_ROUNDING
               : LW_FATE_DRAWN;
}

static lw_status visit_layer(void *state, const lw_layer *layer, lw_error *error) {
    (void)error;
    lw_plan *plan = state;
    if (may_tuck(plan, layer)) {
        lw_plan_of(plan, layer)->fate = choose_fate(plan, layer);
    }
    return LW_OK;
}

/* Users have greater ids, so theirs are known by then. What nothing uses has no host. */
static lw_status find_hosts(void *state, lw_status outcome, lw_error *error) {
    (void)outcome;
    (void)error;
    lw_plan *plan = state;
    for (size_t id = lw_network_layer_count(plan->network); id-- > 0;) {
        const lw_layer *layer = lw_network_layer(plan->network, id);
        lw_layer_plan *own = &plan->layers[id];
        if (own->fate > LW_FATE_LEFT_OUT) {
            const lw_layer *user = lw_tensor_user(lw_layer_output(layer, 0), 0);
            bool is_tucked = user != NULL && lw_plan_of(plan, user)->fate > LW_FATE_LEFT_OUT;
            own->host = is_tucked ? lw_plan_of(plan, user)->host : user;
            plan->tucked_count++;
        }
        if (own->host != NULL) {
            own->next_tucked = lw_plan_of(plan, own->host)->next_tucked;
            lw_plan_of(plan, own->host)->next_tucked = layer;
        }
    }
    return LW_OK;
}

lw_status lw_plan_tuck(lw_plan *plan, lw_error *error) {
    static const lw_visitor visitor = {.layer = visit_layer, .end = find_hosts};
    return lw_walk(plan->network, &visitor, plan, error);
}
