/* A growing string, and the one way in which numbers and names become text. Appending cannot fail:
 * a failed allocation is remembered, and lw_text_status() reports it. Start from {0}. */
#ifndef LAYERWALK_TEXT_H
#define LAYERWALK_TEXT_H

#include <layerwalk/array.h>

LW_BEGIN_DECLS

typedef struct lw_text {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
} lw_text;

/* The text so far, never NULL; valid until the next change. */
LW_API const char *lw_text_string(const lw_text *text);
LW_API LW_MUST_USE lw_status lw_text_status(const lw_text *text, lw_error *error);
LW_API void lw_text_clear(lw_text *text);
LW_API void lw_text_free(lw_text *text);

LW_API void lw_text_append(lw_text *text, const char *string);
LW_API void lw_text_append_bytes(lw_text *text, const void *bytes, size_t count);
/* As printf, in the C locale whatever the program's is. */
LW_API void lw_text_format(lw_text *text, const char *format, ...) LW_PRINTF(2);

/* The shortest digits that read back as `value`, or as the float32 that it exactly is. */
LW_API void lw_text_number(lw_text *text, double value);

/* "[1, 2]" */
LW_API void lw_text_ints(lw_text *text, lw_ints list);
LW_API void lw_text_floats(lw_text *text, lw_floats list);

/* A name from a model as valid UTF-8 on one line: each byte of a control character, a direction
 * override, a non-character or an invalid sequence becomes \xNN. Markup is left to the syntax's own
 * escaper. */
LW_API void lw_text_printable(lw_text *text, const char *name);

/* Whether a glob matches a name. Names often hold brackets, so it also matches what it spells. */
LW_API bool lw_name_matches(const char *pattern, const char *name);

/* Reads a whole string as a number, in the C locale. Surrounding spaces are allowed. */
LW_API bool lw_parse_double(const char *string, double *value);
LW_API bool lw_parse_int(const char *string, int64_t *value);

LW_END_DECLS

#endif
