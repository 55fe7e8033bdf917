/* Phrases and measures of text for visitors and reports. */
#include <layerwalk/wording.h>

#include <math.h>
#include <string.h>

const char *lw_make_printable(lw_text *text) {
    lw_text printable = {.failed = text->failed};
    lw_text_printable(&printable, lw_text_string(text));
    lw_text_free(text);
    *text = printable;
    return lw_text_string(text);
}

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xc0) != 0x80;
}

size_t lw_character_count(const char *string) {
    size_t count = 0;
    for (; *string != '\0'; string++) {
        count += starts_character(*string);
    }
    return count;
}

void lw_shorten(lw_text *text, size_t most) {
    size_t count = 0;
    size_t cut = 0;
    for (size_t i = 0; i < text->length && count <= most; i++) {
        if (starts_character(text->data[i]) && ++count == most) {
            cut = i;
        }
    }
    if (count > most) {
        text->length = cut;
        lw_text_append(text, "…");
    }
}

void lw_text_excerpt(lw_text *text, const char *value, const char *other, size_t most) {
    const size_t lead_in = 24; /* Bytes kept before the point at which the two part. */
    size_t shared = 0;
    while (value[shared] != '\0' && value[shared] == other[shared]) {
        shared++;
    }
    size_t skipped = shared > lead_in && shared + lead_in > most ? shared - lead_in : 0;
    while (skipped > 0 && !starts_character(value[skipped])) {
        skipped--;
    }
    lw_text shown = {0};
    lw_text_append(&shown, skipped > 0 ? "…" : "");
    lw_text_printable(&shown, value + skipped);
    lw_shorten(&shown, most);
    lw_text_append(text, lw_text_string(&shown));
    text->failed |= shown.failed;
    lw_text_free(&shown);
}

void lw_text_shell_word(lw_text *text, const char *word) {
    lw_text_append(text, "'");
    for (; *word != '\0'; word++) {
        if (*word == '\'') {
            lw_text_append(text, "'\\''");
        } else {
            lw_text_append_bytes(text, word, 1);
        }
    }
    lw_text_append(text, "'");
}

static void append_scaled(lw_text *text, double figure, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t prefix = 0;
    for (; figure >= 999.95 && prefix + 1 < LW_COUNT(prefixes); prefix++) {
        figure /= 1000;
    }
    if (isnan(figure)) {
        lw_text_append(text, "?");
    } else {
        lw_text_format(text, "%.*f%s%s%s", prefix > 0, figure,
                       prefix > 0 || unit[0] != '\0' ? " " : "", prefixes[prefix], unit);
    }
}

void lw_text_quantity(lw_text *text, double quantity) {
    append_scaled(text, quantity, "");
}

void lw_text_bytes(lw_text *text, double bytes) {
    append_scaled(text, bytes, "B");
}

void lw_text_tensor_type(lw_text *text, const lw_network *network, const lw_tensor *tensor) {
    lw_text_format(text, "%s ", lw_dtype_name(lw_tensor_dtype(tensor)));
    lw_text_shape(text, network, lw_tensor_shape(tensor));
}

bool lw_field_is_notable(const lw_descriptor *descriptor, const lw_field *field) {
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    bool is_in_title = field == kind->fields && strstr(kind->title, "{}") != NULL;
    return !is_in_title && !lw_field_is_default(descriptor, field);
}

void lw_text_attribute(lw_text *text, const lw_attribute *attribute) {
    enum {
        MOST_SHOWN = 8
    };
    const char *value = attribute->value;
    size_t count = 1;
    for (const char *next = value; value[0] == '[' && *next != '\0'; next++) {
        count += *next == ',';
    }
    if (count > MOST_SHOWN || (count > 1 && strchr(value, '.') != NULL)) {
        lw_text_format(text, "\u2039%zu values\u203a", count);
    } else {
        lw_text_append(text, value);
    }
}

void lw_text_source(lw_text *text, const lw_origin *origin) {
    if (origin->file[0] != '\0') {
        lw_text_format(text, "%s:%d%s%s", origin->file, origin->line,
                       origin->code[0] != '\0' ? ": " : "", origin->code);
    }
}
