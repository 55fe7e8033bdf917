/* Wording the two sides of a difference. */
#include "canon/comparer.h"

#include "graph/signature.h"

#include <string.h>

enum {
    LONGEST_LIST = 4,
};

lw_comparer *lw_about_operand(lw_comparer *self, size_t index) {
    const lw_node *node = self->nodes[index < self->nodes[1]->input_count];
    if (node->role != LW_NODE_LAYER) {
        lw_text_append(&self->field, "source");
        return self;
    }
    lw_layer shown = {.descriptor = node->descriptor, .input_count = node->input_count};
    const char *roles = lw_kind_describe(node->descriptor.kind)->inputs;
    lw_slot slot = lw_signature_slot(roles, index);
    if (index < node->input_count &&
        (index >= lw_layer_data_input_count(&shown) || (!slot.repeats && slot.name_length > 1))) {
        lw_text_input_role(&self->field, &shown, index);
    }
    if (self->field.length == 0) {
        lw_text_format(&self->field, "input %zu", index);
    }
    return self;
}

static const char *take_text(lw_comparer *self, lw_text *text) {
    const char *copy = lw_arena_string(self->arena, lw_text_string(text));
    self->failed |= text->failed || copy == NULL;
    lw_text_clear(text);
    return copy;
}

lw_node_difference *lw_note(lw_comparer *self, lw_difference_type type, const char *field) {
    lw_text_append(&self->field, field);
    lw_node_difference noted = {.type = type, .worded.field = take_text(self, &self->field)};
    for (int side = 0; side < 2; side++) {
        noted.worded.values[side] = take_text(self, &self->values[side]);
        noted.layers[side] = self->nodes[side]->layer;
    }
    lw_list *all = &self->differences;
    self->failed |= lw_list_push(all, &noted, sizeof noted, NULL) != LW_OK;
    return self->failed ? NULL : (lw_node_difference *)all->items + all->count - 1;
}

void lw_note_words(lw_comparer *self, lw_difference_type type, const char *field, const char *a,
                   const char *b) {
    lw_text_append(&self->values[0], a);
    lw_text_append(&self->values[1], b);
    lw_note(self, type, field);
}

void lw_note_counts(lw_comparer *self, const char *field, size_t a, size_t b) {
    lw_text_format(&self->values[0], "%zu", a);
    lw_text_format(&self->values[1], "%zu", b);
    lw_note(self, LW_DIFFERS_IN_FORM, field);
}

void lw_note_shapes(lw_comparer *self, const char *field, const lw_shape *a, const lw_shape *b) {
    lw_text_shape(&self->values[0], self->sides[0].network, a);
    lw_text_shape(&self->values[1], self->sides[1].network, b);
    lw_note(self, LW_DIFFERS_IN_FORM, field);
}

void lw_note_orders(lw_comparer *self, const char *field, lw_axis_order a, lw_axis_order b) {
    size_t rank = (size_t)(a.rank > b.rank ? a.rank : b.rank);
    for (int side = 0; side < 2; side++) {
        int64_t axes[LW_MAX_RANK];
        for (size_t axis = 0; axis < rank; axis++) {
            axes[axis] = lw_order_axis(side == 0 ? a : b, (int)axis);
        }
        lw_text_ints(&self->values[side], (lw_ints){axes, rank});
    }
    lw_note(self, LW_DIFFERS_IN_AXIS_ORDER, field);
}

static void append_codes(lw_text *text, const lw_quantisation *codes) {
    if (codes == NULL) {
        lw_text_append(text, "none");
        return;
    }
    if (codes->scales.count > LONGEST_LIST) {
        lw_text_format(text, "%zu scales from ", codes->scales.count);
        lw_text_number(text, codes->scales.values[0]);
    } else {
        lw_text_append(text, "scale ");
        lw_text_floats(text, codes->scales);
        lw_text_append(text, ", zero point ");
        lw_text_ints(text, codes->zero_points);
    }
    if (codes->scales.count > 1) {
        lw_text_format(text, " on axis %d", codes->axis);
    }
}

void lw_note_codes(lw_comparer *self, const char *field, const lw_quantisation *a,
                   const lw_quantisation *b) {
    append_codes(&self->values[0], a);
    append_codes(&self->values[1], b);
    if (strcmp(lw_text_string(&self->values[0]), lw_text_string(&self->values[1])) == 0) {
        lw_text_append(&self->values[1], ", with other scales or zero points");
    }
    lw_note(self, LW_DIFFERS_IN_FORM, field);
}

void lw_note_codings(lw_comparer *self, lw_coding a, lw_coding b) {
    const lw_coding codings[2] = {a, b};
    for (int side = 0; side < 2; side++) {
        if (codings[side].codes != NULL) {
            lw_text_format(&self->values[side], "%s, ", lw_dtype_name(codings[side].dtype));
        }
    }
    lw_note_codes(self, "quantisation", a.codes, b.codes);
}
