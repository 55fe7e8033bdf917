/* Looking up an operator's attributes. */
#include "formats/paddle/operator.h"

#include <string.h>

bool lw_paddle_is_among(const char *name, const char *names, size_t length) {
    size_t wanted = strlen(name);
    length = strnlen(names, length);
    for (size_t at = 0; at < length;) {
        size_t word = strcspn(names + at, "| ;");
        if (word == wanted && memcmp(names + at, name, word) == 0) {
            return true;
        }
        at += word + 1;
    }
    return false;
}

const lw_paddle_attribute *lw_paddle_find(const lw_paddle_node *node, const char *names) {
    for (; *names != '\0'; names += *names == '|') {
        size_t length = strcspn(names, "|");
        for (size_t i = 0; i < node->attribute_count; i++) {
            if (lw_paddle_is_among(node->attributes[i].name, names, length)) {
                node->attributes[i].was_read = true;
                return &node->attributes[i];
            }
        }
        names += length;
    }
    return NULL;
}

lw_ints lw_paddle_ints(const lw_paddle_op *op, const char *names) {
    const lw_paddle_attribute *found = lw_paddle_find(op->node, names);
    return found != NULL ? found->ints : (lw_ints){0};
}

int64_t lw_paddle_int(const lw_paddle_op *op, const char *names, int64_t usual) {
    lw_ints list = lw_paddle_ints(op, names);
    return list.count > 0 ? list.values[0] : usual;
}

lw_floats lw_paddle_floats(const lw_paddle_op *op, const char *names) {
    const lw_paddle_attribute *found = lw_paddle_find(op->node, names);
    return found != NULL ? found->floats : (lw_floats){0};
}

double lw_paddle_float(const lw_paddle_op *op, const char *names, double usual) {
    lw_floats list = lw_paddle_floats(op, names);
    return list.count > 0 ? list.values[0] : usual;
}

const char *lw_paddle_text(const lw_paddle_op *op, const char *names, const char *usual) {
    const lw_paddle_attribute *found = lw_paddle_find(op->node, names);
    return found != NULL && found->text != NULL ? found->text : usual;
}

bool lw_paddle_says(const lw_paddle_op *op, const char *names, const char *text) {
    return strcmp(lw_paddle_text(op, names, ""), text) == 0;
}

lw_layout lw_paddle_layout(const lw_paddle_op *op) {
    const char *layout = lw_paddle_text(op, "data_layout|data_format", "NCHW");
    return lw_paddle_is_among(layout, "NLC|NWC|NHWC|NDHWC", SIZE_MAX) ? LW_CHANNELS_LAST
                                                                      : LW_CHANNELS_FIRST;
}
