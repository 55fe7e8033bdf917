/* Finding the source tensors that are sure to hold the same elements: copies, transposes, equal
 * small weights, and the results of identical nodes. The optimiser keeps one of each group. */
#include "backends/onnxruntime/identify.h"

#include <layerwalk/text.h>

#include <string.h>

typedef struct numbering {
    ort_graph *source;
    lw_map roots; /* By a text that says how they are computed. */
    lw_text key;
} numbering;

static void append_hex(lw_text *key, lw_bytes bytes) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        char pair[] = {digits[bytes.data[i] >> 4], digits[bytes.data[i] & 15]};
        lw_text_append_bytes(key, pair, sizeof pair);
    }
    lw_text_append(key, " ");
}

/* Gives the tensor the root of the key, which is itself if the key is new. */
static lw_status number(numbering *numbers, ort_tensor *tensor) {
    lw_error *error = numbers->source->error;
    LW_TRY(lw_text_status(&numbers->key, error));
    tensor->meaning.root = lw_map_get(&numbers->roots, lw_text_string(&numbers->key));
    if (tensor->meaning.root != NULL) {
        return LW_OK;
    }
    tensor->meaning.root = tensor;
    const char *key = lw_arena_string(&numbers->source->arena, lw_text_string(&numbers->key));
    return key != NULL ? lw_map_put(&numbers->roots, key, tensor, error) : LW_NO_MEMORY(error);
}

static bool describe_small_weight(lw_text *key, const ort_tensor *tensor) {
    const size_t most_elements = 8;
    const lw_array *array = &tensor->weight;
    if (array->data == NULL || lw_array_count(array) > most_elements) {
        return false;
    }
    lw_text_clear(key);
    lw_text_append(key, lw_dtype_name(array->dtype));
    lw_text_ints(key, (lw_ints){array->shape.dims, (size_t)array->shape.rank});
    append_hex(key, (lw_bytes){array->data, lw_array_bytes(array)});
    return true;
}

/* Only the standard's operators are known to give the same result twice, and not all of those. */
static bool describe_result(lw_text *key, const ort_node *node, size_t output) {
    const size_t longest_node = 4096;
    bool is_standard = node->domain[0] == '\0' || strcmp(node->domain, "ai.onnx") == 0;
    if (!is_standard || node->has_subgraphs || node->message.size > longest_node ||
        strncmp(node->op, "Random", strlen("Random")) == 0 ||
        ort_is(node, "Bernoulli Multinomial Dropout")) {
        return false;
    }
    lw_text_clear(key);
    lw_text_format(key, "%s %zu/%zu ", node->op, output, node->output_count);
    for (size_t i = 0; i < node->input_count; i++) {
        ort_meaning input = node->inputs[i] != NULL ? node->inputs[i]->meaning : (ort_meaning){0};
        lw_text_format(key, "%p:", (void *)input.root);
        append_hex(key, (lw_bytes){input.order.axes, input.order.rank});
    }
    lw_pb_cursor cursor = lw_pb_open(node->message);
    for (lw_pb_field field; lw_pb_find(&cursor, NODE_ATTRIBUTE, &field);) {
        append_hex(key, field.bytes);
    }
    return true;
}

static lw_status add_user(ort_graph *source, ort_tensor *root, const ort_node *node) {
    if (root->users != NULL && root->users->node == node) {
        return LW_OK;
    }
    ort_use *use = lw_arena_alloc(&source->arena, 1, sizeof *use);
    if (use == NULL) {
        return LW_NO_MEMORY(source->error);
    }
    *use = (ort_use){node, root->users};
    root->users = use;
    return LW_OK;
}

static lw_status number_node(numbering *numbers, const ort_node *node) {
    ort_order order = {0};
    bool copies = ort_is(node, "Identity Dropout") && ort_input(node, 2) == NULL;
    if (node->outputs[0] == NULL) {
        return LW_OK;
    }
    if ((copies && ort_input(node, 0) != NULL) || ort_transposes(node, &order)) {
        ort_meaning input = node->inputs[0]->meaning;
        node->outputs[0]->meaning = (ort_meaning){input.root, ort_order_then(input.order, order)};
        return LW_OK;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] != NULL && describe_result(&numbers->key, node, i)) {
            LW_TRY(number(numbers, node->outputs[i]));
        }
    }
    for (size_t i = 0; i < ort_operand_count(node); i++) {
        if (ort_operand(node, i) != NULL) {
            LW_TRY(add_user(numbers->source, ort_operand(node, i)->meaning.root, node));
        }
    }
    return LW_OK;
}

static lw_status number_source(numbering *numbers) {
    const ort_graph *source = numbers->source;
    ort_tensor **tensors = source->all_tensors.items;
    for (size_t i = 0; i < source->all_tensors.count; i++) {
        tensors[i]->meaning.root = tensors[i];
        if (describe_small_weight(&numbers->key, tensors[i])) {
            LW_TRY(number(numbers, tensors[i]));
        }
    }
    for (size_t i = 0; i < source->nodes.count; i++) {
        LW_TRY(number_node(numbers, ort_graph_node(source, i)));
    }
    return LW_OK;
}

static void name_executed_inputs(numbering *numbers, const ort_graph *executed) {
    ort_tensor **tensors = executed->all_tensors.items;
    for (size_t i = 0; i < executed->all_tensors.count; i++) {
        ort_tensor *tensor = tensors[i];
        const ort_tensor *named = lw_map_get(&numbers->source->tensors, tensor->name);
        if (describe_small_weight(&numbers->key, tensor)) {
            tensor->meaning.root = lw_map_get(&numbers->roots, lw_text_string(&numbers->key));
        } else if (tensor->producer == NULL && named != NULL) {
            tensor->meaning = named->meaning;
        }
    }
}

lw_status ort_find_roots(ort_graph *source, ort_graph *executed) {
    numbering numbers = {.source = source};
    lw_status status = number_source(&numbers);
    if (status == LW_OK) {
        name_executed_inputs(&numbers, executed);
        status = lw_text_status(&numbers.key, source->error);
    }
    lw_text_free(&numbers.key);
    lw_map_free(&numbers.roots);
    return status;
}

ort_tensor *ort_source_named(const ort_graph *source, const char *name) {
    /* A float16 tensor that the runtime computes in float32. */
    static const char widened[] = "InsertedPrecisionFreeCast_";
    ort_tensor *tensor = lw_map_get(&source->tensors, name);
    if (tensor == NULL && strncmp(name, widened, sizeof widened - 1) == 0) {
        name += sizeof widened - 1;
    }
    return tensor != NULL ? tensor : lw_map_get(&source->tensors, ort_innermost_name(name));
}

ort_meaning ort_apply(const ort_node *node, const ort_tensor *input, ort_meaning held) {
    return (ort_meaning){node->outputs[0]->meaning.root,
                         ort_order_between(input->meaning.order, held.order)};
}

const ort_node *ort_sole_user(const ort_tensor *root) {
    const ort_node *sole = NULL;
    for (const ort_use *use = root->users; use != NULL; use = use->next) {
        if (ort_is(use->node, "Shape Size")) {
            continue;
        }
        if (sole != NULL && sole->outputs[0]->meaning.root != use->node->outputs[0]->meaning.root) {
            return NULL;
        }
        sole = use->node;
    }
    return sole;
}
