/* What converters use to read a node. */
#include "base/tensor_proto.h"
#include "formats/onnx/reader.h"

#include <string.h>

static lw_onnx_attribute *find(lw_onnx_node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) == 0) {
            return &node->attributes[i];
        }
    }
    return NULL;
}

static const lw_onnx_attribute *take(lw_onnx_node *node, const char *name,
                                     lw_onnx_attribute_type type) {
    lw_onnx_attribute *attribute = find(node, name);
    if (attribute == NULL || attribute->type != type) {
        return NULL;
    }
    attribute->was_read = true;
    return attribute;
}

bool lw_onnx_has(lw_onnx_node *node, const char *name) {
    return find(node, name) != NULL;
}

void lw_onnx_ignore(lw_onnx_node *node, const char *name) {
    lw_onnx_attribute *attribute = find(node, name);
    if (attribute != NULL) {
        attribute->was_read = true;
    }
}

/* A writer may leave out a single value that is zero or empty. */

int64_t lw_onnx_int(lw_onnx_node *node, const char *name, int64_t fallback) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_INT);
    if (attribute == NULL) {
        return fallback;
    }
    return attribute->ints.count > 0 ? attribute->ints.values[0] : 0;
}

double lw_onnx_float(lw_onnx_node *node, const char *name, double fallback) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_FLOAT);
    if (attribute == NULL) {
        return fallback;
    }
    return attribute->floats.count > 0 ? attribute->floats.values[0] : 0;
}

static const char *copy_string(lw_onnx_node *node, lw_bytes bytes) {
    char *copy = lw_draft_scratch(&node->draft, bytes.size + 1, 1);
    return copy != NULL ? memcpy(copy, bytes.data, bytes.size) : "";
}

const char *lw_onnx_string(lw_onnx_node *node, const char *name, const char *fallback) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_STRING);
    if (attribute == NULL) {
        return fallback;
    }
    return attribute->item_count > 0 ? copy_string(node, attribute->items[0]) : "";
}

lw_ints lw_onnx_ints(lw_onnx_node *node, const char *name) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_INTS);
    return attribute != NULL ? attribute->ints : (lw_ints){0};
}

lw_floats lw_onnx_floats(lw_onnx_node *node, const char *name) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_FLOATS);
    return attribute != NULL ? attribute->floats : (lw_floats){0};
}

lw_names lw_onnx_strings(lw_onnx_node *node, const char *name) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_STRINGS);
    const char **strings =
        attribute != NULL ? lw_draft_scratch(&node->draft, attribute->item_count, sizeof *strings)
                          : NULL;
    if (strings == NULL) {
        return (lw_names){0};
    }
    for (size_t i = 0; i < attribute->item_count; i++) {
        strings[i] = copy_string(node, attribute->items[i]);
    }
    return (lw_names){strings, attribute->item_count};
}

lw_array lw_onnx_tensor(lw_onnx_node *node, const char *name) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_TENSOR);
    if (attribute == NULL || node->draft.status != LW_OK) {
        return (lw_array){0};
    }
    lw_tensor_spec spec = {0};
    if (attribute->item_count > 0) {
        node->draft.status = lw_onnx_read_weight(node->reader, attribute->items[0], &spec);
    }
    if (node->draft.status != LW_OK || spec.data == NULL) {
        lw_draft_decline(&node->draft);
        return (lw_array){0};
    }
    return (lw_array){spec.dtype, spec.shape, (void *)spec.data};
}

lw_dtype lw_onnx_dtype(lw_onnx_node *node, const char *name, lw_dtype fallback) {
    int64_t number = lw_onnx_int(node, name, 0);
    if (number != 0 && lw_dtype_from_onnx(number) == LW_DTYPE_UNKNOWN) {
        lw_draft_decline(&node->draft);
    }
    return number != 0 ? lw_dtype_from_onnx(number) : fallback;
}

int lw_onnx_choice(lw_onnx_node *node, const char *name, const lw_onnx_word *words, int fallback) {
    const char *word = lw_onnx_string(node, name, NULL);
    if (word == NULL) {
        return fallback;
    }
    for (; words->word != NULL; words++) {
        if (strcmp(words->word, word) == 0) {
            return words->value;
        }
    }
    lw_draft_decline(&node->draft);
    return fallback;
}

void lw_onnx_subgraph(lw_onnx_node *node, const char *name, const char *role) {
    const lw_onnx_attribute *attribute = take(node, name, LW_ONNX_GRAPH);
    if (attribute == NULL || attribute->item_count != 1) {
        lw_draft_decline(&node->draft);
        return;
    }
    node->graphs[node->graph_count] = attribute;
    node->graph_roles[node->graph_count++] = role;
}
