/* Choosing the executed tensor that delivers each wanted tensor. */
#include "backends/onnxruntime/plan.h"

#include "backends/onnxruntime/encode.h"

#include <math.h>

typedef struct planner {
    ort_plan *plan;
    lw_map places; /* Exposed names to a size_t. */
    lw_error *error;
} planner;

static lw_status add_exposed(planner *state, const char *name, size_t **place) {
    ort_plan *plan = state->plan;
    const char *copy = lw_arena_string(&plan->arena, name);
    *place = lw_arena_copy(&plan->arena, &plan->exposed.count, 1, sizeof **place);
    if (copy == NULL || *place == NULL) {
        return LW_NO_MEMORY(state->error);
    }
    LW_TRY(lw_list_push(&plan->exposed, &copy, sizeof copy, state->error));
    return lw_map_put(&state->places, copy, *place, state->error);
}

static lw_status deliver(planner *state, const char *executed_name, ort_delivery delivery) {
    size_t *place = lw_map_get(&state->places, executed_name);
    if (place == NULL) {
        LW_TRY(add_exposed(state, executed_name, &place));
        ort_encode_output(&state->plan->suffix, executed_name);
    }
    delivery.result = *place;
    state->plan->has_blocks |= delivery.blocked;
    return lw_list_push(&state->plan->deliveries, &delivery, sizeof delivery, state->error);
}

static bool same_parameter(const ort_tensor *held, const ort_tensor *wanted) {
    return held == NULL || wanted == NULL ? held == wanted
                                          : held->meaning.root == wanted->meaning.root;
}

static bool is_one_number(const ort_tensor *tensor) {
    return tensor->weight.data != NULL && lw_array_count(&tensor->weight) == 1;
}

/* False if the tensor is quantised otherwise than in the source, and it cannot be said how. */
static bool describe_quantisation(const ort_tensor *held, const ort_tensor *wanted,
                                  ort_delivery *delivery) {
    const ort_tensor *zero = held->zero_point;
    /* Parameters that the model computes are not the optimiser's to change, only to fold. */
    if (held->scale == NULL || (wanted->scale != NULL && !wanted->scale->is_static) ||
        (wanted->scale == NULL && held == wanted->own) ||
        (same_parameter(held->scale, wanted->scale) && same_parameter(zero, wanted->zero_point))) {
        return true;
    }
    if (!is_one_number(held->scale) || (zero != NULL && !is_one_number(zero))) {
        return false;
    }
    delivery->requantised = true;
    delivery->scale = lw_array_get(&held->scale->weight, 0);
    delivery->zero_point = zero != NULL ? lw_array_get_int(&zero->weight, 0) : 0;
    return isfinite(delivery->scale);
}

/* A transpose that the optimiser removed was never computed, so it is not made up here. */
static const ort_tensor *holder_of(const ort_tensor *wanted) {
    if (wanted->own != NULL) {
        return wanted->own;
    }
    return wanted->meaning.order.rank == 0 ? wanted->meaning.root->holder : NULL;
}

static lw_status plan_identified(planner *state, const char *key, const ort_tensor *wanted) {
    const ort_tensor *held = holder_of(wanted);
    if (held == NULL) {
        return LW_OK;
    }
    ort_delivery delivery = {
        .tensor = key,
        .blocked = held->form == ORT_BLOCKED,
        .channels = held->channels,
        .order = ort_order_between(held->meaning.order, wanted->meaning.order),
    };
    return describe_quantisation(held, wanted, &delivery) ? deliver(state, held->name, delivery)
                                                          : LW_OK;
}

static lw_status mark_last_uses(ort_plan *plan, lw_error *error) {
    bool *used_later = lw_arena_alloc(&plan->arena, plan->exposed.count, sizeof *used_later);
    if (used_later == NULL) {
        return LW_NO_MEMORY(error);
    }
    ort_delivery *deliveries = plan->deliveries.items;
    for (size_t i = plan->deliveries.count; i-- > 0;) {
        size_t result = deliveries[i].result;
        deliveries[i].is_last_use = !used_later[result] && result >= plan->output_count;
        used_later[result] = true;
    }
    return LW_OK;
}

static lw_status fill(planner *state, const ort_graph *source, bool identified, lw_strings outputs,
                      lw_strings wanted) {
    for (size_t i = 0; i < outputs.count; i++) {
        size_t *place = NULL;
        LW_TRY(add_exposed(state, outputs.values[i], &place));
    }
    for (size_t i = 0; i < wanted.count; i++) {
        const char *key = wanted.values[i];
        const ort_tensor *tensor = lw_map_get(&source->tensors, key);
        if (tensor != NULL && tensor->producer != NULL) {
            LW_TRY(identified ? plan_identified(state, key, tensor)
                              : deliver(state, key, (ort_delivery){.tensor = key}));
        }
    }
    LW_TRY(mark_last_uses(state->plan, state->error));
    return lw_text_status(&state->plan->suffix, state->error);
}

lw_status ort_plan_make(ort_plan *plan, const ort_graph *source, const ort_graph *executed,
                        lw_strings outputs, lw_strings wanted) {
    *plan = (ort_plan){.output_count = outputs.count};
    planner state = {.plan = plan, .error = source->error};
    lw_status status = fill(&state, source, executed != NULL, outputs, wanted);
    lw_map_free(&state.places);
    return status;
}

void ort_plan_free(ort_plan *plan) {
    lw_arena_free(&plan->arena);
    lw_list_free(&plan->exposed);
    lw_list_free(&plan->deliveries);
    lw_text_free(&plan->suffix);
    *plan = (ort_plan){0};
}
