/* Choosing the executed tensor that delivers each wanted tensor, and pairing the bodies. */
#include "backends/onnxruntime/identify.h"
#include "backends/onnxruntime/tracer.h"

#include <math.h>
#include <string.h>

static bool same_parameter(const ort_tensor *held, const ort_tensor *wanted) {
    return held == NULL || wanted == NULL ? held == wanted
                                          : held->meaning.root == wanted->meaning.root;
}

static bool is_one_number(const ort_tensor *tensor) {
    return tensor->weight.data != NULL && lw_array_count(&tensor->weight) == 1;
}

static bool is_shifted(const ort_tensor *held, const ort_tensor *wanted) {
    const ort_tensor *zero = held->zero_point;
    const ort_tensor *stated = wanted->zero_point;
    return same_parameter(held->scale, wanted->scale) && zero != NULL && stated != NULL &&
           is_one_number(zero) && is_one_number(stated) && zero->weight.dtype == LW_UINT8 &&
           stated->weight.dtype == LW_INT8 &&
           lw_array_get_int(&zero->weight, 0) == lw_array_get_int(&stated->weight, 0) - INT8_MIN;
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
    delivery->is_shifted = is_shifted(held, wanted);
    if (delivery->is_shifted) {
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
static ort_tensor *holder_of(const ort_tensor *wanted) {
    if (wanted->own != NULL || wanted->meaning.root == NULL) {
        return wanted->own;
    }
    return wanted->meaning.order.rank == 0 ? wanted->meaning.root->holder : NULL;
}

static lw_status plan_delivery(ort_tracer *tracer, ort_plan *plan, const ort_tensor *wanted) {
    ort_tensor *held = wanted != NULL && wanted->key != NULL ? holder_of(wanted) : NULL;
    if (held == NULL || held->producer == NULL) {
        return LW_OK;
    }
    ort_step step = {
        .node = held->producer,
        .delivery = {wanted->key, held, held->producer->seconds,
                     .order = ort_order_between(held->meaning.order, wanted->meaning.order)},
    };
    if (!describe_quantisation(held, wanted, &step.delivery)) {
        return LW_OK;
    }
    held->producer->seconds = NULL;
    tracer->has_blocks |= held->form == ORT_BLOCKED;
    return lw_list_push(&plan->steps, &step, sizeof step, tracer->error);
}

static bool is_wanted(const ort_graph *body) {
    bool wanted = false;
    for (size_t i = 0; !wanted && i < body->all_tensors.count; i++) {
        wanted = ort_tensor_at(&body->all_tensors, i)->key != NULL;
    }
    for (size_t i = 0; !wanted && i < body->bodies.count; i++) {
        wanted = is_wanted(((ort_graph **)body->bodies.items)[i]);
    }
    return wanted;
}

static bool same_body(const ort_graph *source, const ort_graph *executed) {
    bool same = source != NULL && executed != NULL &&
                source->inputs.count == executed->inputs.count &&
                source->outputs.count == executed->outputs.count;
    for (size_t i = 0; same && i < source->outputs.count; i++) {
        const ort_tensor *output = ort_tensor_at(&source->outputs, i);
        same = output->outer != NULL ||
               strcmp(output->name, ort_tensor_at(&executed->outputs, i)->name) == 0;
    }
    return same;
}

/* The executed node that stands for a source node with bodies. Inlining renames nodes. */
static const ort_node *counterpart(const ort_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        const ort_tensor *held = node->outputs[i] != NULL ? holder_of(node->outputs[i]) : NULL;
        if (held != NULL && ort_is(held->producer, node->op) &&
            (node->was_inlined || strcmp(held->producer->name, node->name) == 0)) {
            return held->producer;
        }
    }
    return NULL;
}

lw_status ort_note_untraced(ort_tracer *tracer, const ort_node *node, const char *reason) {
    const size_t most_notes = 10;
    if (tracer->untraced_bodies++ >= most_notes) {
        return LW_OK;
    }
    const char *name =
        node->name[0] == '\0' && node->outputs[0] != NULL ? node->outputs[0]->name : node->name;
    return lw_server_note(tracer->server, "values inside \"%s\" (%s) are missing: %s", name,
                          node->op, reason);
}

/* A node with no counterpart was folded away, or its result is replayed whole like any fusion's. */
static lw_status plan_bodies(ort_tracer *tracer, ort_plan *plan, const ort_node *node) {
    bool branches = ort_is(node, "If");
    const char *roles[] = {branches ? "then_branch" : "body", "else_branch"};
    ort_step step = {.node = counterpart(node)};
    bool wanted = false;
    bool paired = true;
    for (size_t i = 0; step.node != NULL && i < (branches ? 2 : 1); i++) {
        const ort_graph *body = ort_body(node, roles[i]);
        wanted |= body != NULL && is_wanted(body);
        paired &= same_body(body, ort_body(step.node, roles[i]));
    }
    if (!wanted || !paired) {
        return wanted ? ort_note_untraced(tracer, node, "the optimiser has changed its outputs")
                      : LW_OK;
    }
    for (size_t i = 0; i < (branches ? 2 : 1); i++) {
        LW_TRY(ort_plan_graph(tracer, ort_body(node, roles[i]), ort_body(step.node, roles[i]),
                              &step.bodies[i]));
    }
    return lw_list_push(&plan->steps, &step, sizeof step, tracer->error);
}

lw_status ort_plan_graph(ort_tracer *tracer, ort_graph *source, ort_graph *executed,
                         ort_plan **plan) {
    *plan = lw_arena_copy(&executed->arena, &(ort_plan){.source = source, .executed = executed}, 1,
                          sizeof **plan);
    if (*plan == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    LW_TRY(lw_list_push(&tracer->plans, plan, sizeof *plan, tracer->error));
    LW_TRY(tracer->is_optimised ? ort_identify(source, executed) : LW_OK);
    for (size_t i = 0; !tracer->is_optimised && i < source->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&source->all_tensors, i);
        tensor->own = lw_map_get(&executed->tensors, tensor->name);
    }
    for (size_t i = 0; i < source->nodes.count; i++) {
        const ort_node *node = ort_graph_node(source, i);
        LW_TRY(ort_is(node, "If Loop Scan") ? plan_bodies(tracer, *plan, node) : LW_OK);
        for (size_t j = 0; j < node->output_count; j++) {
            LW_TRY(plan_delivery(tracer, *plan, node->outputs[j]));
        }
    }
    return ort_cut_into_pieces(tracer, *plan);
}
