/* Identifying the result of a convolution or a blocked operator.
 *
 * A blocked node is named after the tensor that it gave when it was made. By then it had absorbed
 * any batch norm, bias or scale after it, and perhaps an activation. Afterwards, and under the same
 * name, it may absorb a residual sum, which shows as a fourth input, and then an activation. */
#include "backends/onnxruntime/identify.h"

#include <string.h>

static const char activations[] = "Relu LeakyRelu Clip Sigmoid HardSigmoid HardSwish Tanh";

typedef struct region {
    const ort_node *executed;
    const char *first_ops; /* What the source's first layer can be. */
    const ort_node *first;
    ort_meaning last; /* How far it is known to reach. */
    bool named;       /* `last` comes from the node's name. */
    bool activated;   /* `last` is past the activation. */
} region;

static bool cut_suffix(char *name, const char *suffix) {
    size_t length = strlen(name);
    size_t cut = strlen(suffix);
    if (length < cut || strcmp(name + length - cut, suffix) != 0) {
        return false;
    }
    name[length - cut] = '\0';
    return true;
}

/* Takes off the "_token_12" that makes a name unique, and then "_nchwc". */
static bool cut_blocked_suffix(char *name) {
    char *last = strrchr(name, '_');
    if (last != NULL && last[1] != '\0' && last[1 + strspn(last + 1, "0123456789")] == '\0') {
        *last = '\0';
        cut_suffix(name, "_token");
    }
    return cut_suffix(name, "_nchwc");
}

/* The input that carries the activations, if just one does. */
static const ort_tensor *live_input(const ort_node *node) {
    const ort_tensor *live = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] != NULL && !node->inputs[i]->is_static) {
            if (live != NULL) {
                return NULL;
            }
            live = node->inputs[i];
        }
    }
    return live;
}

/* Its other inputs need not look static: the optimiser also folds what follows from shapes. */
static const ort_tensor *data_input(const ort_node *node) {
    return ort_is(node, "Add Mul") ? live_input(node) : ort_input(node, 0);
}

/* Accepts the tensor that the name gives if the layers before it could be this node. */
static void start_from_name(region *fused, const ort_tensor *named) {
    const ort_node *node = named != NULL ? named->meaning.root->producer : NULL;
    bool activated = ort_is(node, activations);
    while (node != NULL && !ort_is(node, fused->first_ops)) {
        bool absorbed = ort_is(node, "BatchNormalization Add Mul") || ort_is(node, activations);
        const ort_tensor *input = absorbed ? data_input(node) : NULL;
        node =
            input != NULL && ort_is(fused->executed, "Conv") ? input->meaning.root->producer : NULL;
    }
    if (node != NULL) {
        fused->first = node;
        fused->last = named->meaning;
        fused->named = true;
        fused->activated = activated;
    }
}

static bool keeps_bias(const ort_node *executed, const ort_node *source) {
    const ort_tensor *held = ort_input(executed, 2);
    const ort_tensor *wanted = ort_input(source, 2);
    return held != NULL && wanted != NULL && strcmp(held->name, wanted->name) == 0;
}

/* Whether the optimiser could remove this layer, and leave one of `ops` in its place. */
static bool may_hide(const ort_node *node, const char *ops, int depth) {
    const int deepest = 4;
    bool removable = ort_is(node, "Pad Cast Slice Expand Reshape") ||
                     (ort_is(node, "Add Sub Mul Div") && live_input(node) != NULL);
    if (!removable || depth == deepest) {
        return removable;
    }
    for (const ort_use *use = node->outputs[0]->meaning.root->users; use; use = use->next) {
        if (ort_is(use->node, ops) || may_hide(use->node, ops, depth + 1)) {
            return true;
        }
    }
    return false;
}

/* The one user of the root that can be the node's first layer. A bias that is the source's own
 * rules out the convolutions that have another. */
static const ort_node *only_candidate(const region *fused, const ort_tensor *root, bool by_bias) {
    const ort_node *first = NULL;
    for (const ort_use *use = root->users; use != NULL; use = use->next) {
        const ort_node *user = use->node;
        if (ort_is(user, fused->first_ops) && (!by_bias || keeps_bias(fused->executed, user))) {
            if (first != NULL &&
                first->outputs[0]->meaning.root != user->outputs[0]->meaning.root) {
                return NULL;
            }
            first = user;
        } else if (may_hide(user, fused->first_ops, 0)) {
            return NULL;
        }
    }
    return first;
}

static bool has_unshared_bias(const ort_node *executed) {
    const ort_tensor *bias = ort_input(executed, 2);
    return bias != NULL && bias->meaning.root != NULL && ort_sole_user(bias->meaning.root) != NULL;
}

/* For a node whose name tells nothing, as when transposes have been moved across it. */
static void start_from_input(region *fused) {
    const ort_tensor *input = ort_input(fused->executed, 0);
    if (input == NULL || input->meaning.root == NULL) {
        return;
    }
    const ort_node *first =
        only_candidate(fused, input->meaning.root, has_unshared_bias(fused->executed));
    const ort_tensor *data = first != NULL ? data_input(first) : NULL;
    if (data != NULL && data->meaning.root == input->meaning.root) {
        fused->first = first;
        fused->last = ort_apply(first, data, input->meaning);
    }
}

/* Layers that could have been folded into the weights surely were if something later was absorbed,
 * and surely were not if the bias is the source's own. */
static bool pass_folded_layers(region *fused, bool absorbs_more) {
    const ort_node *user = ort_sole_user(fused->last.root);
    while (ort_is(user, "BatchNormalization Add Mul") && data_input(user) != NULL) {
        if (!absorbs_more) {
            return !ort_is(fused->first, "Conv") || keeps_bias(fused->executed, fused->first);
        }
        fused->last = ort_apply(user, data_input(user), fused->last);
        user = ort_sole_user(fused->last.root);
    }
    return true;
}

static bool pass_sum(region *fused, const ort_tensor *addend) {
    const ort_node *sum = ort_sole_user(fused->last.root);
    if (!ort_is(sum, "Add Sum") || sum->input_count != 2 || !sum->inputs[0] || !sum->inputs[1]) {
        return false;
    }
    size_t own = sum->inputs[0]->meaning.root == fused->last.root ? 0 : 1;
    const ort_tensor *other = sum->inputs[1 - own];
    if (other->is_static ||
        (addend->meaning.root != NULL && addend->meaning.root != other->meaning.root)) {
        return false;
    }
    fused->last = ort_apply(sum, sum->inputs[own], fused->last);
    return true;
}

static bool pass_activation(region *fused, lw_bytes activation) {
    const ort_node *user = ort_sole_user(fused->last.root);
    if (user == NULL || ort_input(user, 0) == NULL || !lw_bytes_equal(activation, user->op)) {
        return false;
    }
    fused->last = ort_apply(user, user->inputs[0], fused->last);
    return true;
}

static bool reach_end(region *fused) {
    const ort_node *executed = fused->executed;
    const ort_tensor *addend = ort_is(executed, "Conv FusedConv") ? ort_input(executed, 3) : NULL;
    lw_bytes activation =
        lw_pb_first(ort_attribute(executed, "activation"), ATTRIBUTE_STRING).bytes;
    if (fused->activated) {
        return addend == NULL && lw_bytes_equal(activation, fused->last.root->producer->op);
    }
    return (fused->named || pass_folded_layers(fused, addend != NULL || activation.size > 0)) &&
           (addend == NULL || pass_sum(fused, addend)) &&
           (activation.size == 0 || pass_activation(fused, activation));
}

static int64_t first_dimension(const ort_tensor *weight) {
    while (weight != NULL && ort_is(weight->producer, "Cast Identity DequantizeLinear")) {
        weight = ort_input(weight->producer, 0);
    }
    return weight != NULL && weight->weight.shape.rank > 0 ? weight->weight.shape.dims[0]
                                                           : ORT_CHANNELS_UNKNOWN;
}

static int64_t count_channels(const region *fused) {
    const ort_tensor *input = ort_input(fused->executed, 0);
    if (strcmp(fused->first_ops, "Conv") != 0) {
        return input != NULL ? input->channels : ORT_CHANNELS_UNKNOWN;
    }
    return fused->first != NULL ? first_dimension(ort_input(fused->first, 1))
                                : ORT_CHANNELS_UNKNOWN;
}

/* A batch norm or a scale on blocked channels runs as a convolution, and its name says so. */
static void read_name(region *fused, const ort_graph *source, char *name) {
    static const struct disguise {
        const char *suffix;
        const char *op;
    } disguises[] = {{"_bn", "BatchNormalization"}, {"_mul", "Mul"}};
    if (!cut_blocked_suffix(name)) {
        return;
    }
    const ort_tensor *named = ort_source_named(source, name);
    const ort_tensor *weights = ort_input(fused->executed, 1);
    for (size_t i = 0; weights != NULL && i < LW_COUNT(disguises); i++) {
        /* A real convolution's weights are always "reorder", whatever its tensor is called. */
        if (strncmp(weights->name, "reorder", strlen("reorder")) != 0 &&
            cut_suffix(name, disguises[i].suffix)) {
            fused->first_ops = disguises[i].op;
            named = ort_source_named(source, name);
            break;
        }
    }
    start_from_name(fused, named);
}

lw_status ort_match_fused(ort_graph *source, const ort_node *executed, ort_meaning *meaning) {
    region fused = {.executed = executed, .first_ops = executed->op};
    if (ort_is(executed, "Upsample FusedConv")) {
        fused.first_ops = ort_is(executed, "Upsample") ? "Upsample Resize" : "Conv";
    }
    char *name = lw_arena_string(&source->arena, executed->name);
    if (name == NULL) {
        return LW_NO_MEMORY(source->error);
    }
    read_name(&fused, source, name);
    if (fused.first == NULL) {
        start_from_input(&fused);
    }
    *meaning = fused.first != NULL && reach_end(&fused) ? fused.last : (ort_meaning){0};
    if (executed->outputs[0]->channels <= 0) {
        executed->outputs[0]->channels = count_channels(&fused);
    }
    return LW_OK;
}
