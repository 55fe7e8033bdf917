/* Descriptors as text. */
#include <layerwalk/descriptor.h>

#include <inttypes.h>
#include <string.h>

static const char *word_of(const lw_field *field, int64_t choice) {
    for (int64_t i = 0; field->words[i] != NULL; i++) {
        if (i == choice) {
            return field->words[i];
        }
    }
    return "invalid";
}

static void append_choices(lw_text *text, const lw_field *field, lw_ints choices) {
    lw_text_append(text, "[");
    for (size_t i = 0; i < choices.count; i++) {
        lw_text_format(text, "%s%s", i > 0 ? ", " : "", word_of(field, choices.values[i]));
    }
    lw_text_append(text, "]");
}

static void append_attributes(lw_text *text, lw_attributes attributes) {
    lw_text_append(text, "{");
    for (size_t i = 0; i < attributes.count; i++) {
        lw_text_format(text, "%s%s: %s", i > 0 ? ", " : "", attributes.values[i].name,
                       attributes.values[i].value);
    }
    lw_text_append(text, "}");
}

void lw_text_field(lw_text *text, const lw_descriptor *descriptor, const lw_field *field) {
    if (lw_field_is_runtime(descriptor, field)) {
        lw_text_append(text, "runtime");
        return;
    }
    lw_field_value value = lw_field_get(descriptor, field);
    switch (field->type) {
    case LW_FIELD_BOOL:
        lw_text_append(text, value.integer != 0 ? "true" : "false");
        break;
    case LW_FIELD_INT:
        lw_text_format(text, "%" PRId64, value.integer);
        break;
    case LW_FIELD_FLOAT:
        lw_text_number(text, value.real);
        break;
    case LW_FIELD_INTS:
        lw_text_ints(text, value.ints);
        break;
    case LW_FIELD_FLOATS:
        lw_text_floats(text, value.floats);
        break;
    case LW_FIELD_TEXT:
        lw_text_append(text, value.text);
        break;
    case LW_FIELD_DTYPE:
        lw_text_append(text, lw_dtype_name((lw_dtype)value.integer));
        break;
    case LW_FIELD_CHOICE:
        lw_text_append(text, word_of(field, value.integer));
        break;
    case LW_FIELD_CHOICES:
        append_choices(text, field, value.ints);
        break;
    case LW_FIELD_ATTRIBUTES:
        append_attributes(text, value.attributes);
        break;
    }
}

void lw_text_title(lw_text *text, const lw_descriptor *descriptor) {
    const lw_kind_info *info = lw_kind_describe(descriptor->kind);
    const char *slot = strstr(info->title, "{}");
    if (slot == NULL) {
        lw_text_append(text, info->title);
        return;
    }
    lw_text_append_bytes(text, info->title, (size_t)(slot - info->title));
    lw_text_field(text, descriptor, &info->fields[0]);
    lw_text_append(text, slot + strlen("{}"));
}
