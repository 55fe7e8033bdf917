/* A layer's attributes and ports, as converters read them. */
#include "formats/openvino/node.h"

#include <string.h>
#include <strings.h>

const char *lw_ir_text(const lw_ir_node *node, const char *name, const char *fallback) {
    xmlAttr *attribute = node->data != NULL ? xmlHasProp(node->data, BAD_CAST name) : NULL;
    if (attribute != NULL) {
        attribute->_private = attribute; /* libxml2 leaves this member to its user. */
    }
    return lw_ir_property(node->data, name, fallback);
}

bool lw_ir_says(const lw_ir_node *node, const char *name, const char *word) {
    return strcasecmp(lw_ir_text(node, name, ""), word) == 0;
}

static void reject(lw_ir_node *node, const char *name, const char *expected) {
    if (node->draft.status == LW_OK) {
        node->draft.status =
            LW_FAIL(node->draft.error, LW_ERROR_FORMAT, "%s is \"%.200s\", and must be %s", name,
                    lw_ir_text(node, name, ""), expected);
    }
}

bool lw_ir_bool(lw_ir_node *node, const char *name, bool fallback) {
    bool is_true = lw_ir_says(node, name, "true") || lw_ir_says(node, name, "1");
    bool is_false = lw_ir_says(node, name, "false") || lw_ir_says(node, name, "0");
    if (!is_true && !is_false && !lw_ir_says(node, name, "")) {
        reject(node, name, "true or false");
    }
    return is_true || (fallback && !is_false);
}

int64_t lw_ir_int(lw_ir_node *node, const char *name, int64_t fallback) {
    int64_t value = fallback;
    if (!lw_ir_says(node, name, "") && !lw_parse_int(lw_ir_text(node, name, ""), &value)) {
        reject(node, name, "a whole number");
    }
    return value;
}

double lw_ir_float(lw_ir_node *node, const char *name, double fallback) {
    double value = fallback;
    if (!lw_ir_says(node, name, "") && !lw_parse_double(lw_ir_text(node, name, ""), &value)) {
        reject(node, name, "a number");
    }
    return lw_dtype_round(LW_FLOAT32, value);
}

lw_names lw_ir_words(lw_ir_node *node, const char *name) {
    const char *text = lw_ir_text(node, name, "");
    size_t length = strlen(text);
    char *rest = lw_draft_scratch(&node->draft, length + 1, 1);
    const char **words = lw_draft_scratch(&node->draft, length / 2 + 1, sizeof *words);
    if (rest == NULL || words == NULL) {
        return (lw_names){0};
    }
    memcpy(rest, text, length + 1);
    size_t count = 0;
    while (rest != NULL) {
        const char *word = strsep(&rest, ", ");
        if (word[0] != '\0') {
            words[count++] = word;
        }
    }
    return (lw_names){words, count};
}

lw_ints lw_ir_ints(lw_ir_node *node, const char *name) {
    lw_names words = lw_ir_words(node, name);
    int64_t *values = lw_draft_scratch(&node->draft, words.count, sizeof *values);
    for (size_t i = 0; values != NULL && i < words.count; i++) {
        if (!lw_parse_int(words.values[i], &values[i])) {
            reject(node, name, "a list of whole numbers");
        }
    }
    return (lw_ints){values, values != NULL ? words.count : 0};
}

lw_floats lw_ir_floats(lw_ir_node *node, const char *name) {
    lw_names words = lw_ir_words(node, name);
    double *values = lw_draft_scratch(&node->draft, words.count, sizeof *values);
    for (size_t i = 0; values != NULL && i < words.count; i++) {
        if (!lw_parse_double(words.values[i], &values[i])) {
            reject(node, name, "a list of numbers");
        }
        values[i] = lw_dtype_round(LW_FLOAT32, values[i]);
    }
    return (lw_floats){values, values != NULL ? words.count : 0};
}

int lw_ir_choose(lw_ir_node *node, const char *word, const lw_ir_option *options, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (word == NULL || strcasecmp(word, options[i].word) == 0) {
            return options[i].value;
        }
    }
    lw_draft_decline(&node->draft);
    return options[0].value;
}

static const lw_ir_port absent = {.tensor = "", .shape.rank = LW_RANK_UNKNOWN};

const lw_ir_port *lw_ir_input_port(const lw_ir_node *node, size_t index) {
    return index < node->layer->input_count ? node->layer->inputs[index] : &absent;
}

const lw_ir_port *lw_ir_output_port(const lw_ir_node *node, size_t index) {
    return index < node->layer->output_count ? &node->layer->outputs[index] : &absent;
}

const char *lw_ir_input(const lw_ir_node *node, size_t index) {
    return lw_ir_input_port(node, index)->tensor;
}

int64_t lw_ir_input_dim(const lw_ir_node *node, size_t index, int64_t axis) {
    const lw_shape *shape = &lw_ir_input_port(node, index)->shape;
    axis += axis < 0 && shape->rank > 0 ? shape->rank : 0;
    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : LW_DIM_UNKNOWN;
}

lw_ints lw_ir_constant_ints(lw_ir_node *node, size_t index) {
    return lw_draft_read_ints(&node->draft, lw_draft_constant_input(&node->draft, index));
}

const char *lw_ir_step_name(lw_ir_node *node, const char *role) {
    return lw_draft_format(&node->draft, "%s/%s", lw_ir_output_port(node, 0)->tensor, role);
}

lw_ints lw_ir_join(lw_ir_node *node, lw_ints first, lw_ints second) {
    size_t count = first.count + second.count;
    int64_t *values = lw_draft_scratch(&node->draft, count, sizeof *values);
    for (size_t i = 0; values != NULL && i < count; i++) {
        values[i] = i < first.count ? first.values[i] : second.values[i - first.count];
    }
    return (lw_ints){values, values != NULL ? count : 0};
}

bool lw_ir_is_padded(lw_ir_node *node) {
    lw_ints pads = lw_ir_join(node, lw_ir_ints(node, "pads_begin"), lw_ir_ints(node, "pads_end"));
    bool padded = false;
    for (size_t i = 0; i < pads.count; i++) {
        padded = padded || pads.values[i] != 0;
    }
    return padded;
}
