/* Following the optimiser where it has replaced an If by the branch that is always taken. The same
 * is done to the source graph, so that the branch's tensors can be identified like any others.
 *
 * The runtime names them "_if_then_branch_t", with one such prefix for each If that it inlined, and
 * their nodes "_if_then_branch_Relu". */
#include "backends/onnxruntime/identify.h"

#include <string.h>

static const char *const roles[] = {"then_branch", "else_branch"};
static const char *const prefixes[] = {"_if_then_branch_", "_if_else_branch_"};

static int prefix_at(const char *name) {
    for (int i = 0; i < 2; i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            return i;
        }
    }
    return -1;
}

const char *ort_innermost_name(const char *name) {
    while (prefix_at(name) >= 0 && prefix_at(name + strlen(prefixes[0])) >= 0) {
        name += strlen(prefixes[0]);
    }
    return name;
}

typedef struct inliner {
    ort_graph *source;
    const ort_graph *executed;
    lw_map claims;  /* An inlined name, to its tensor, or to `shared` if several would have it. */
    lw_map present; /* The innermost names of the executed tensors. */
    ort_tensor shared;
    lw_list nodes;
} inliner;

static lw_status claim_names(inliner *self, const ort_graph *graph, int branch) {
    lw_error *error = self->source->error;
    for (size_t i = 0; branch >= 0 && i < graph->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&graph->all_tensors, i);
        if (tensor->producer == NULL) {
            continue;
        }
        tensor->inlined_name =
            lw_arena_format(&self->source->arena, "%s%s", prefixes[branch], tensor->name);
        LW_TRY(tensor->inlined_name != NULL ? LW_OK : LW_NO_MEMORY(error));
        bool taken = lw_map_get(&self->claims, tensor->inlined_name) != NULL;
        LW_TRY(
            lw_map_put(&self->claims, tensor->inlined_name, taken ? &self->shared : tensor, error));
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        for (int role = 0; role < 2; role++) {
            const ort_graph *inner = ort_body(ort_graph_node(graph, i), roles[role]);
            LW_TRY(inner != NULL ? claim_names(self, inner, role) : LW_OK);
        }
    }
    return LW_OK;
}

static bool owns_name(const inliner *self, const ort_tensor *tensor) {
    return tensor->inlined_name != NULL &&
           lw_map_get(&self->claims, tensor->inlined_name) == tensor;
}

static bool left_tensors(const inliner *self, const ort_graph *branch) {
    for (size_t i = 0; branch != NULL && i < branch->all_tensors.count; i++) {
        const ort_tensor *tensor = ort_tensor_at(&branch->all_tensors, i);
        if (tensor->producer != NULL &&
            ((owns_name(self, tensor) && lw_map_get(&self->present, tensor->inlined_name)) ||
             left_tensors(self, ort_body(tensor->producer, roles[0])) ||
             left_tensors(self, ort_body(tensor->producer, roles[1])))) {
            return true;
        }
    }
    return false;
}

/* A branch that was fused into one node leaves only that node's name. */
static bool left_node(const ort_node *heir, ort_graph *const *branches, int branch) {
    const ort_node *last = ort_tensor_at(&branches[branch]->outputs, 0)->producer;
    const ort_node *other = ort_tensor_at(&branches[1 - branch]->outputs, 0)->producer;
    return heir != NULL && last != NULL && !ort_is(other, "If") &&
           prefix_at(heir->name) == branch &&
           strncmp(heir->name + strlen(prefixes[branch]), last->op, strlen(last->op)) == 0 &&
           (!ort_is(other, "Identity") || !ort_is(last, "Identity"));
}

/* NULL unless it is an If, and it is certain which of its branches replaced it. */
static ort_graph *branch_taken(const inliner *self, const ort_node *node, bool is_nested) {
    ort_graph *branches[] = {ort_body(node, roles[0]), ort_body(node, roles[1])};
    if (!ort_is(node, "If") || branches[0] == NULL || branches[1] == NULL ||
        node->outputs[0] == NULL || ort_input(node, 0) == NULL ||
        branches[0]->outputs.count != node->output_count ||
        branches[1]->outputs.count != node->output_count) {
        return NULL;
    }
    const ort_tensor *result =
        is_nested ? NULL : lw_map_get(&self->executed->tensors, node->outputs[0]->name);
    const ort_node *heir = result != NULL ? result->producer : NULL;
    if (heir != NULL && ort_is(heir, "If") && strcmp(heir->name, node->name) == 0) {
        return NULL;
    }
    if (node->inputs[0]->is_folded) {
        return branches[node->inputs[0]->truth ? 0 : 1];
    }
    const lw_array *condition = &node->inputs[0]->weight;
    if (condition->data != NULL && lw_array_count(condition) == 1 && !node->inputs[0]->is_input) {
        return branches[lw_array_get_int(condition, 0) != 0 ? 0 : 1];
    }
    bool seen[] = {left_tensors(self, branches[0]), left_tensors(self, branches[1])};
    if (!seen[0] && !seen[1]) {
        seen[0] = left_node(heir, branches, 0);
        seen[1] = left_node(heir, branches, 1);
    }
    return seen[0] == seen[1] ? NULL : branches[seen[0] ? 0 : 1];
}

/* What a tensor of a branch is in the graph that the branch has moved to. */
static ort_tensor *moved(ort_tensor *tensor) {
    while (tensor != NULL && tensor->is_dissolved) {
        tensor = tensor->outer;
    }
    return tensor;
}

static lw_status place(inliner *self, ort_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        node->inputs[i] = moved(node->inputs[i]);
    }
    for (size_t i = 0; i < node->capture_count; i++) {
        node->captures[i] = moved(node->captures[i]);
    }
    node->position = self->nodes.count + 1;
    ort_describe_outputs(node);
    return lw_list_push(&self->nodes, &node, sizeof node, self->source->error);
}

static lw_status place_copy(inliner *self, ort_tensor *from, ort_tensor *to) {
    ort_tensor **ends =
        lw_arena_copy(&self->source->arena, (ort_tensor *[]){from, to}, 2, sizeof *ends);
    ort_node *copy = lw_arena_alloc(&self->source->arena, 1, sizeof *copy);
    if (ends == NULL || copy == NULL) {
        return LW_NO_MEMORY(self->source->error);
    }
    *copy = (ort_node){"", "Identity", "", ends, 1, ends + 1, .output_count = 1};
    to->producer = copy;
    return place(self, copy);
}

static lw_status move_tensors(inliner *self, const ort_graph *branch) {
    ort_graph *source = self->source;
    for (size_t i = 0; i < branch->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&branch->all_tensors, i);
        tensor->is_dissolved = tensor->outer != NULL;
        if (!tensor->is_dissolved) {
            LW_TRY(lw_list_push(&source->all_tensors, &tensor, sizeof tensor, source->error));
        }
        if (owns_name(self, tensor) && lw_map_get(&source->tensors, tensor->inlined_name) == NULL) {
            LW_TRY(lw_map_put(&source->tensors, tensor->inlined_name, tensor, source->error));
        }
    }
    return LW_OK;
}

static lw_status place_nodes(inliner *self, const ort_graph *graph) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        ort_node *node = ort_graph_node(graph, i);
        const ort_graph *branch = branch_taken(self, node, graph != self->source);
        node->was_inlined = graph != self->source;
        if (branch == NULL) {
            LW_TRY(place(self, node));
            continue;
        }
        LW_TRY(move_tensors(self, branch));
        LW_TRY(place_nodes(self, branch));
        for (size_t j = 0; j < node->output_count; j++) {
            if (node->outputs[j] != NULL) {
                LW_TRY(place_copy(self, ort_tensor_at(&branch->outputs, j), node->outputs[j]));
            }
        }
    }
    return LW_OK;
}

/* A blocked tensor loses its name to its node, which has "_nchwc" and perhaps more after it. */
static lw_status note_present(inliner *self, ort_tensor *tensor) {
    lw_error *error = self->source->error;
    const char *name = tensor->name;
    const char *end = tensor->producer != NULL ? strstr(tensor->producer->name, "_nchwc") : NULL;
    if (end != NULL) {
        name = lw_arena_substring(&self->source->arena, tensor->producer->name,
                                  (size_t)(end - tensor->producer->name));
    }
    return name != NULL ? lw_map_put(&self->present, ort_innermost_name(name), tensor, error)
                        : LW_NO_MEMORY(error);
}

lw_status ort_inline_branches(ort_graph *source, const ort_graph *executed) {
    if (!source->has_subgraphs) {
        return LW_OK;
    }
    inliner self = {.source = source, .executed = executed};
    lw_status status = claim_names(&self, source, -1);
    for (size_t i = 0; status == LW_OK && i < executed->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&executed->all_tensors, i);
        if (tensor->outer == NULL) {
            status = note_present(&self, tensor);
        }
    }
    if (status == LW_OK) {
        status = place_nodes(&self, source);
    }
    lw_list_free(&source->nodes);
    source->nodes = self.nodes;
    lw_map_free(&self.claims);
    lw_map_free(&self.present);
    return status;
}
