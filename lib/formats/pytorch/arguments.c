/* Reading a node's arguments. */
#include "formats/pytorch/operator.h"

#include <string.h>

lw_torch_argument *lw_torch_argument_of(const lw_torch_node *node, const char *names) {
    for (size_t i = 0; i < node->argument_count; i++) {
        lw_torch_argument *argument = &node->arguments[i];
        if (names == LW_TORCH_SELF || lw_is_listed(argument->name, names)) {
            return strcmp(argument->tag, "as_none") != 0 ? argument : NULL;
        }
    }
    return NULL;
}

bool lw_torch_has(const lw_torch_op *op, const char *names) {
    return lw_torch_argument_of(op->node, names) != NULL;
}

void lw_torch_ignore(lw_torch_op *op, const char *names) {
    for (size_t i = 0; i < op->node->argument_count; i++) {
        op->node->arguments[i].was_read |= lw_is_listed(op->node->arguments[i].name, names);
    }
}

lw_torch_list lw_torch_list_of(lw_torch_op *op, const char *names) {
    lw_torch_argument *argument = lw_torch_argument_of(op->node, names);
    if (argument == NULL) {
        return (lw_torch_list){0};
    }
    argument->was_read = true;
    return (lw_torch_list){argument->items, argument->count};
}

lw_torch_item lw_torch_item_of(lw_torch_op *op, const char *names) {
    lw_torch_list list = lw_torch_list_of(op, names);
    bool is_one = list.count == 1 && lw_torch_is_given(list.items[0]);
    lw_draft_require(&op->draft, is_one);
    return is_one ? list.items[0] : lw_torch_whole(0);
}

lw_torch_item lw_torch_item_or(lw_torch_op *op, const char *names, int64_t fallback) {
    return lw_torch_has(op, names) ? lw_torch_item_of(op, names) : lw_torch_whole(fallback);
}

static int64_t whole_of(lw_torch_op *op, lw_torch_item item) {
    lw_draft_require(&op->draft, lw_dtype_is_integer(item.literal));
    return item.whole;
}

int64_t lw_torch_int(lw_torch_op *op, const char *names, int64_t fallback) {
    return whole_of(op, lw_torch_item_or(op, names, fallback));
}

double lw_torch_real(lw_torch_op *op, const char *names, double fallback) {
    if (!lw_torch_has(op, names)) {
        return fallback;
    }
    lw_torch_item item = lw_torch_item_of(op, names);
    lw_draft_require(&op->draft, item.tensor == NULL);
    return item.real;
}

bool lw_torch_flag(lw_torch_op *op, const char *names, bool fallback) {
    return lw_torch_int(op, names, fallback) != 0;
}

const char *lw_torch_text(lw_torch_op *op, const char *names, const char *fallback) {
    lw_torch_argument *argument = lw_torch_argument_of(op->node, names);
    if (argument == NULL || !json_is_string(argument->content)) {
        return fallback;
    }
    argument->was_read = true;
    return json_string_value(argument->content);
}

lw_ints lw_torch_ints(lw_torch_op *op, const char *names) {
    lw_torch_list list = lw_torch_list_of(op, names);
    int64_t *values = lw_draft_scratch(&op->draft, list.count, sizeof *values);
    for (size_t i = 0; values != NULL && i < list.count; i++) {
        values[i] = whole_of(op, list.items[i]);
    }
    return (lw_ints){values, values != NULL ? list.count : 0};
}

lw_ints lw_torch_ints_for(lw_torch_op *op, const char *names, size_t count, int64_t fallback) {
    lw_ints given = lw_torch_ints(op, names);
    if (given.count == count) {
        return given;
    }
    lw_draft_require(&op->draft, given.count <= 1);
    int64_t *values = lw_draft_scratch(&op->draft, count, sizeof *values);
    for (size_t i = 0; values != NULL && i < count; i++) {
        values[i] = given.count == 1 ? given.values[0] : fallback;
    }
    return (lw_ints){values, values != NULL ? count : 0};
}

int lw_torch_wrap_axis(lw_torch_op *op, int64_t axis, int rank) {
    bool fits = axis >= -rank && axis < rank && rank <= LW_MAX_RANK;
    lw_draft_require(&op->draft, fits);
    return fits ? (int)(axis < 0 ? axis + rank : axis) : 0;
}

int lw_torch_axis(lw_torch_op *op, const char *names, int64_t fallback) {
    int rank = lw_torch_input_shape(op).rank;
    return lw_torch_wrap_axis(op, lw_torch_int(op, names, fallback), rank);
}

lw_shape lw_torch_shape_of(lw_torch_item item) {
    return item.value != NULL ? item.value->type.shape : (lw_shape){0};
}

lw_dtype lw_torch_item_dtype(lw_torch_item item) {
    if (item.value != NULL) {
        return item.value->type.dtype;
    }
    return item.tensor != NULL ? LW_INT64 : item.literal; /* Steps give only sizes as items. */
}

lw_shape lw_torch_input_shape(lw_torch_op *op) {
    return lw_torch_shape_of(lw_torch_item_of(op, LW_TORCH_SELF));
}
