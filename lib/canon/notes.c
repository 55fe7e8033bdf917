/* Wording the two sides of a difference. */
#include "canon/contrast.h"

#include <string.h>

enum {
    LONGEST_LIST = 4,
};

lw_difference *lw_contrast_note(lw_contrast *self, const char *field) {
    lw_text_append(&self->field, field);
    lw_difference difference = {.field =
                                    lw_arena_string(self->arena, lw_text_string(&self->field))};
    self->failed |= self->field.failed || difference.field == NULL;
    lw_text_clear(&self->field);
    for (int side = 0; side < 2; side++) {
        difference.values[side] = lw_arena_string(self->arena, lw_text_string(&self->values[side]));
        self->failed |= self->values[side].failed || difference.values[side] == NULL;
        lw_text_clear(&self->values[side]);
    }
    self->failed |= lw_list_push(&self->differences, &difference, sizeof difference, NULL) != LW_OK;
    return self->failed ? NULL
                        : (lw_difference *)self->differences.items + self->differences.count - 1;
}

void lw_note_words(lw_contrast *self, const char *field, const char *a, const char *b) {
    lw_text_append(&self->values[0], a);
    lw_text_append(&self->values[1], b);
    lw_contrast_note(self, field);
}

void lw_note_counts(lw_contrast *self, const char *field, size_t a, size_t b) {
    lw_text_format(&self->values[0], "%zu", a);
    lw_text_format(&self->values[1], "%zu", b);
    lw_contrast_note(self, field);
}

void lw_note_shapes(lw_contrast *self, const char *field, const lw_shape *a, const lw_shape *b) {
    lw_text_shape(&self->values[0], self->sides[0].network, a);
    lw_text_shape(&self->values[1], self->sides[1].network, b);
    lw_contrast_note(self, field);
}

void lw_note_orders(lw_contrast *self, const char *field, lw_axis_order a, lw_axis_order b) {
    size_t rank = (size_t)(a.rank > b.rank ? a.rank : b.rank);
    for (int side = 0; side < 2; side++) {
        int64_t axes[LW_MAX_RANK];
        for (size_t axis = 0; axis < rank; axis++) {
            axes[axis] = lw_order_axis(side == 0 ? a : b, (int)axis);
        }
        lw_text_ints(&self->values[side], (lw_ints){axes, rank});
    }
    lw_contrast_note(self, field);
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

void lw_note_codes(lw_contrast *self, const char *field, const lw_quantisation *a,
                   const lw_quantisation *b) {
    append_codes(&self->values[0], a);
    append_codes(&self->values[1], b);
    if (strcmp(lw_text_string(&self->values[0]), lw_text_string(&self->values[1])) == 0) {
        lw_text_append(&self->values[1], ", with other scales or zero points");
    }
    lw_contrast_note(self, field);
}

void lw_note_codings(lw_contrast *self, lw_coding a, lw_coding b) {
    const lw_coding codings[2] = {a, b};
    for (int side = 0; side < 2; side++) {
        if (codings[side].codes != NULL) {
            lw_text_format(&self->values[side], "%s, ", lw_dtype_name(codings[side].dtype));
        }
    }
    lw_note_codes(self, "quantisation", a.codes, b.codes);
}
