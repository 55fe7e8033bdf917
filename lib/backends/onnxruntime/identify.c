/* Going through the optimised graph in order. A tensor that has a source tensor's name is that
 * tensor if the nodes around it bear that out; the others are identified by structure alone. */
#include "backends/onnxruntime/identify.h"

#include <string.h>

typedef struct identifier {
    ort_graph *source;
    const ort_tensor **stack; /* With a place for each source tensor. */
    size_t search;
    lw_map nodes; /* The source's, by name. */
} identifier;

static bool is_blocked_operator(const ort_node *node) {
    return strcmp(node->domain, "com.microsoft.nchwc") == 0;
}

static int64_t int_attribute(const ort_node *node, const char *name) {
    return (int64_t)lw_pb_first(ort_attribute(node, name), ATTRIBUTE_INT).value;
}

static ort_meaning transposed(ort_meaning meaning, ort_order order) {
    return (ort_meaning){meaning.root, ort_order_then(meaning.order, order)};
}

/* What a sub-graph uses is not known here, so a node that has one may follow from anything. */
static bool follows_from(identifier *state, ort_tensor *root, const ort_tensor *ancestor) {
    size_t earliest = ancestor->producer != NULL ? ancestor->producer->position : 0;
    size_t depth = 0;
    state->stack[depth++] = root;
    root->visited = ++state->search;
    while (depth > 0) {
        const ort_tensor *tensor = state->stack[--depth];
        const ort_node *node = tensor->producer;
        if (tensor == ancestor || (node != NULL && node->has_subgraphs)) {
            return true;
        }
        for (size_t i = 0; node != NULL && node->position > earliest && i < node->input_count;
             i++) {
            ort_tensor *input = node->inputs[i] != NULL ? node->inputs[i]->meaning.root : NULL;
            if (input != NULL && input->visited != state->search) {
                input->visited = state->search;
                state->stack[depth++] = input;
            }
        }
    }
    return false;
}

static bool is_rewritten(const ort_tensor *weight, const ort_tensor *original) {
    if (weight == NULL || original == NULL || !weight->is_weight || !original->is_weight) {
        return false;
    }
    const lw_array *a = &weight->weight;
    const lw_array *b = &original->weight;
    bool are_readable = a->data != NULL && b->data != NULL && a->dtype == b->dtype;
    return !lw_shape_equal(&a->shape, &b->shape) ||
           (are_readable && memcmp(a->data, b->data, lw_array_bytes(a)) != 0);
}

/* The optimiser can move a batch norm, or a rounding, back across layers that only move elements,
 * and transpose a weight's codes. The tensors keep their names and get other values. */
static bool is_altered(const ort_node *node, const ort_tensor *named) {
    const ort_node *origin = named != NULL ? named->meaning.root->producer : NULL;
    if (ort_is(node, "Gemm FusedGemm") && ort_input(node, 2) != NULL) {
        return ort_is(origin, "MatMul");
    }
    if (ort_is(node, "DequantizeLinear")) {
        return named != NULL ? !ort_is(origin, "DequantizeLinear") ||
                                   is_rewritten(ort_input(node, 0), ort_input(origin, 0))
                             : ort_match(node).root == NULL;
    }
    bool reorders = ort_is(node, "ReorderInput ReorderOutput") && ort_input(node, 0) != NULL;
    return (reorders || ort_moves_elements(node)) && node->inputs[0]->altered;
}

/* A name that the optimiser has made up can be that of a source tensor which it had removed. */
static bool deserves_name(identifier *state, const ort_node *node, const ort_tensor *named) {
    const ort_node *origin = named->producer;
    if (origin != NULL && ort_is(origin, node->op) && strcmp(origin->name, node->name) == 0) {
        return true;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const ort_tensor *input = node->inputs[i];
        if (input != NULL && !input->is_static && input->meaning.root != NULL &&
            !follows_from(state, named->meaning.root, input->meaning.root)) {
            return false;
        }
    }
    return true;
}

static bool identify_by_name(identifier *state, const ort_node *node, ort_tensor *output) {
    ort_tensor *named = ort_source_named(state->source, output->name);
    output->altered = is_altered(node, named);
    if (named == NULL || output->form != ORT_PLAIN ||
        (!output->is_output && (output->altered || !deserves_name(state, node, named)))) {
        return false;
    }
    output->meaning = named->meaning;
    if (named->own == NULL || strcmp(named->name, output->name) == 0) {
        named->own = output;
    }
    return true;
}

static ort_form form_of_result(const identifier *state, const ort_node *node) {
    if (is_blocked_operator(node)) {
        /* In a model that was saved after optimisation, the blocks are the model's own layout. */
        const ort_tensor *named = lw_map_get(&state->source->tensors, node->outputs[0]->name);
        bool in_source = named != NULL && named->producer && is_blocked_operator(named->producer);
        return in_source || ort_is(node, "ReorderOutput") ? ORT_PLAIN : ORT_BLOCKED;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        ort_form form = node->inputs[i] != NULL ? node->inputs[i]->form : ORT_PLAIN;
        if (form != ORT_PLAIN && ort_is(node, "Reshape")) {
            return form == ORT_BLOCKED ? ORT_BLOCKED_OPEN : ORT_BLOCKED;
        }
        if (form != ORT_PLAIN) {
            return form;
        }
    }
    return ORT_PLAIN;
}

/* Whether it changes only the layout of its input, and to which order. */
static bool rearranges(const ort_node *node, ort_order *order) {
    if (ort_input(node, 0) == NULL) {
        return false;
    }
    if (is_blocked_operator(node) && ort_is(node, "ReorderInput ReorderOutput")) {
        if (int_attribute(node, "channels_last") != 0) {
            *order = ort_is(node, "ReorderInput") ? ORT_TO_NCHW : ORT_TO_NHWC;
        }
        return true;
    }
    return (ort_is(node, "Reshape") && node->inputs[0]->form != ORT_PLAIN) ||
           ort_transposes(node, order);
}

static lw_status identify_by_structure(identifier *state, const ort_node *node) {
    ort_tensor *output = node->outputs[0];
    ort_order order = {0};
    bool only_rearranges = rearranges(node, &order);
    if (!only_rearranges && (is_blocked_operator(node) || ort_is(node, "Conv FusedConv"))) {
        return ort_match_fused(state->source, node, &output->meaning);
    }
    output->meaning =
        only_rearranges ? transposed(node->inputs[0]->meaning, order) : ort_match(node);
    /* Only whole blocks are joined, and the pools that follow a ReorderInput need them too. */
    if (output->channels <= 0 && !ort_is(node, "Concat ReorderInput") && ort_input(node, 0)) {
        output->channels = node->inputs[0]->channels;
    }
    return LW_OK;
}

/* The optimiser renames each int8 tensor that it shifts to uint8, but not the node that makes it.
 */
static bool identify_shifted(const identifier *state, const ort_node *node, size_t index) {
    static const char prefix[] = "qdq_s8_to_u8_quant";
    ort_tensor *output = node->outputs[index];
    const ort_node *namesake = lw_map_get(&state->nodes, node->name);
    /* An operator that states no scale for its result keeps that of its input. */
    const ort_tensor *scaled = output->scale != NULL ? output : ort_input(node, 0);
    if (namesake == NULL || strncmp(output->name, prefix, sizeof prefix - 1) != 0 ||
        ort_is(node, "QuantizeLinear") || scaled == NULL || scaled->scale == NULL) {
        return false;
    }
    output->meaning = ort_match_on_codes(node, namesake, index);
    output->scale = scaled->scale;
    output->zero_point = scaled->zero_point;
    return output->meaning.root != NULL;
}

static void offer_as_holder(ort_tensor *tensor, bool by_name) {
    ort_tensor *root = tensor->meaning.root;
    bool readable = tensor->form == ORT_PLAIN ||
                    (tensor->form == ORT_BLOCKED && tensor->channels != ORT_CHANNELS_UNKNOWN);
    /* A named transpose is a layer's result in its own right, and no witness of its input. */
    if (root != NULL && root->holder == NULL && readable &&
        (!by_name || tensor->meaning.order.rank == 0)) {
        root->holder = tensor;
    }
}

static lw_status identify_node(identifier *state, const ort_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        ort_tensor *output = node->outputs[i];
        if (output == NULL) {
            continue;
        }
        output->form = i == 0 ? form_of_result(state, node) : ORT_PLAIN;
        bool by_name = identify_by_name(state, node, output);
        if (!by_name && !output->altered && !identify_shifted(state, node, i) && i == 0) {
            LW_TRY(identify_by_structure(state, node));
        }
        if (output->form != ORT_PLAIN && output->plain_meaning.root != NULL && !output->altered) {
            output->meaning = output->plain_meaning;
        }
        offer_as_holder(output, by_name);
    }
    return LW_OK;
}

/* Where a blocked tensor is also needed plain, the copy has the source's name and channel count. */
static void learn_from_plain_copy(const ort_graph *source, const ort_node *node) {
    ort_order order = {0};
    if (!ort_is(node, "ReorderOutput") || !rearranges(node, &order) || node->outputs[0] == NULL) {
        return;
    }
    const ort_tensor *named = ort_source_named(source, node->outputs[0]->name);
    node->inputs[0]->channels = int_attribute(node, "channels");
    if (named != NULL) {
        node->inputs[0]->plain_meaning =
            transposed(named->meaning, ort_order_between(order, (ort_order){0}));
    }
}

static lw_status identify_nodes(identifier *state, const ort_graph *executed) {
    for (size_t i = 0; i < state->source->nodes.count; i++) {
        ort_node *node = ort_graph_node(state->source, i);
        if (node->name[0] != '\0') {
            LW_TRY(lw_map_put(&state->nodes, node->name, node, state->source->error));
        }
    }
    for (size_t i = 0; i < executed->nodes.count; i++) {
        LW_TRY(identify_node(state, ort_graph_node(executed, i)));
    }
    return LW_OK;
}

lw_status ort_identify(ort_graph *source, ort_graph *executed) {
    LW_TRY(ort_inline_branches(source, executed));
    identifier state = {
        .source = source,
        .stack = lw_arena_alloc(&source->arena, source->all_tensors.count, sizeof *state.stack),
    };
    if (state.stack == NULL) {
        return LW_NO_MEMORY(source->error);
    }
    LW_TRY(ort_find_roots(source, executed));
    for (size_t i = 0; i < executed->nodes.count; i++) {
        learn_from_plain_copy(source, ort_graph_node(executed, i));
    }
    lw_status status = identify_nodes(&state, executed);
    lw_map_free(&state.nodes);
    return status;
}
