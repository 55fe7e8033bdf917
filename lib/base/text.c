/* Building strings, and turning numbers and names into text and back. */
#include <layerwalk/text.h>

#include <errno.h>
#include <float.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

const char *lw_text_string(const lw_text *text) {
    return text->length > 0 ? text->data : "";
}

lw_status lw_text_status(const lw_text *text, lw_error *error) {
    return text->failed ? LW_NO_MEMORY(error) : LW_OK;
}

void lw_text_clear(lw_text *text) {
    text->length = 0;
}

void lw_text_free(lw_text *text) {
    free(text->data);
    *text = (lw_text){0};
}

static bool reserve(lw_text *text, size_t count) {
    if (text->capacity - text->length > count) {
        return true;
    }
    size_t capacity = 2 * (text->length + count) + 64;
    char *data = realloc(text->data, capacity);
    if (data == NULL) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void lw_text_append_bytes(lw_text *text, const void *bytes, size_t count) {
    if (count > 0 && reserve(text, count)) {
        memcpy(text->data + text->length, bytes, count);
        text->length += count;
        text->data[text->length] = '\0';
    }
}

void lw_text_append(lw_text *text, const char *string) {
    lw_text_append_bytes(text, string, strlen(string));
}

/* Switches this thread to the C locale, and returns what leave_c_locale() restores. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    locale_t c_locale = uselocale(previous);
    if (c_locale != previous) {
        freelocale(c_locale);
    }
}

void lw_text_format(lw_text *text, const char *format, ...) {
    locale_t previous = enter_c_locale();
    size_t needed = 64;
    while (reserve(text, needed)) {
        size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(text->data + text->length, room, format, arguments);
        va_end(arguments);
        if (length < 0) {
            text->failed = true;
            break;
        }
        needed = (size_t)length;
        if (needed < room) {
            text->length += needed;
            break;
        }
    }
    leave_c_locale(previous);
}

void lw_text_number(lw_text *text, double value) {
    if (isnan(value)) {
        lw_text_append(text, "nan");
        return;
    }
    if (fabs(value) < 1e15 && value == trunc(value)) {
        lw_text_format(text, "%.0f", value);
        return;
    }
    bool is_single = (double)(float)value == value;
    char digits[32];
    locale_t previous = enter_c_locale();
    for (int precision = 1; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        double read_back = strtod(digits, NULL);
        if ((is_single ? (float)read_back : read_back) == value) {
            break;
        }
    }
    leave_c_locale(previous);
    lw_text_append(text, digits);
}

void lw_text_ints(lw_text *text, lw_ints list) {
    lw_text_append(text, "[");
    for (size_t i = 0; i < list.count; i++) {
        lw_text_format(text, "%s%" PRId64, i > 0 ? ", " : "", list.values[i]);
    }
    lw_text_append(text, "]");
}

void lw_text_floats(lw_text *text, lw_floats list) {
    lw_text_append(text, "[");
    for (size_t i = 0; i < list.count; i++) {
        lw_text_append(text, i > 0 ? ", " : "");
        lw_text_number(text, list.values[i]);
    }
    lw_text_append(text, "]");
}

static bool is_printable(utf8proc_int32_t character) {
    bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool moves_text = (character >= 0x2028 && character <= 0x202e) ||
                      (character >= 0x2066 && character <= 0x2069);
    bool is_noncharacter = (character & 0xfffe) == 0xfffe;
    return !is_control && !moves_text && !is_noncharacter;
}

void lw_text_printable(lw_text *text, const char *name) {
    const utf8proc_uint8_t *next = (const utf8proc_uint8_t *)name;
    const utf8proc_uint8_t *end = next + strlen(name);
    const utf8proc_uint8_t *unwritten = next;
    while (next < end) {
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t length = utf8proc_iterate(next, end - next, &character);
        if (length > 0 && is_printable(character)) {
            next += length;
            continue;
        }
        lw_text_append_bytes(text, unwritten, (size_t)(next - unwritten));
        lw_text_format(text, "\\x%02x", *next);
        unwritten = ++next;
    }
    lw_text_append_bytes(text, unwritten, (size_t)(end - unwritten));
}

bool lw_name_matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool is_blank(const char *string) {
    return string[strspn(string, " \t\r\n")] == '\0';
}

bool lw_parse_double(const char *string, double *value) {
    char *end = NULL;
    locale_t previous = enter_c_locale();
    *value = strtod(string, &end);
    leave_c_locale(previous);
    return end != string && is_blank(end);
}

bool lw_parse_int(const char *string, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(string, &end, 10);
    return errno == 0 && end != string && is_blank(end);
}
