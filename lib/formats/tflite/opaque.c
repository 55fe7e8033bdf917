/* An operator that no converter takes keeps its options as attributes. */
#include "formats/tflite/flex.h"
#include "formats/tflite/operator.h"

enum {
    MOST_ATTRIBUTES = 64,
};

typedef struct collection {
    tflite_op *op;
    lw_attribute *attributes;
    size_t count;
} collection;

static void add(collection *self, lw_attribute attribute) {
    if (self->count < MOST_ATTRIBUTES) {
        self->attributes[self->count++] = attribute;
    }
}

static void add_number(collection *self, const char *name, double value) {
    lw_text text = {0};
    lw_text_number(&text, value);
    add(self, (lw_attribute){name, lw_draft_take_text(&self->op->draft, &text)});
}

static void add_hash(collection *self, const char *name, lw_bytes bytes) {
    if (bytes.size > 0) {
        add(self, lw_draft_pin(&self->op->draft, name, bytes));
    }
}

static void add_builtin_options(collection *self) {
    lw_fb_table table = self->op->options;
    unsigned count =
        lw_fb_field_count(table) < MOST_ATTRIBUTES ? lw_fb_field_count(table) : MOST_ATTRIBUTES;
    for (unsigned place = 0; place < count; place++) {
        const uint8_t *start = lw_fb_struct(table, place, 1).data;
        if (start != NULL) {
            add_number(self, lw_draft_format(&self->op->draft, "option_%u", place),
                       (double)lw_fb_guess_int(table, place));
        }
    }
}

/* What cannot be spelt out is pinned by a hash. */
static void add_custom_options(collection *self) {
    lw_bytes bytes = self->op->custom_options;
    tflite_flex_entry entry;
    size_t count = 0;
    bool is_whole = true;
    for (; is_whole && tflite_flex_entry_at(bytes, count, &entry); count++) {
        is_whole = entry.is_number && count < MOST_ATTRIBUTES / 2;
        if (is_whole) {
            add_number(self, entry.key, entry.number);
        }
    }
    if (count == 0 || !is_whole) {
        add_hash(self, "options", bytes);
    }
}

void tflite_make_opaque(tflite_op *op) {
    collection self = {op, lw_draft_scratch(&op->draft, MOST_ATTRIBUTES, sizeof *self.attributes),
                       0};
    if (self.attributes == NULL) {
        return;
    }
    add_number(&self, "operator_version", (double)op->code->version);
    add_custom_options(&self);
    add_hash(&self, "contents", op->option_contents);
    add_builtin_options(&self);
    lw_draft_make_opaque(&op->draft, self.attributes, self.count);
}
