/* Phrases and measures of text for visitors and reports. */
#ifndef LAYERWALK_WORDING_H
#define LAYERWALK_WORDING_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

/* Replaces the text by its printable form, and returns that. */
LW_API const char *lw_make_printable(lw_text *text);

/* These take valid UTF-8. */
LW_API size_t lw_character_count(const char *string);
/* Cuts the text to at most `most` characters, of which the last is then an ellipsis. */
LW_API void lw_shorten(lw_text *text, size_t most);

/* A value made printable and cut short. It loses its start if that would hide where it parts from
 * `other`. */
LW_API void lw_text_excerpt(lw_text *text, const char *value, const char *other, size_t most);

/* Quoted for a command that a user may paste into a shell. It is not yet printable. */
LW_API void lw_text_shell_word(lw_text *text, const char *word);

/* "4.1 G" and "3.6 kB"; "?" for NaN. */
LW_API void lw_text_quantity(lw_text *text, double quantity);
LW_API void lw_text_bytes(lw_text *text, double bytes);

/* "float32 [batch, 3]" */
LW_API void lw_text_tensor_type(lw_text *text, const lw_network *network, const lw_tensor *tensor);

/* "model.py:12: y = self.up(x)"; nothing if the file is not known. It is not yet printable. */
LW_API void lw_text_source(lw_text *text, const lw_origin *origin);

/* An opaque layer's attribute, for a picture or a report. A list that is long, or is of real
 * numbers, may be weights, so it gives only its length. */
LW_API void lw_text_attribute(lw_text *text, const lw_attribute *attribute);

/* Whether a field tells more than the layer's title and the kind's defaults do. */
LW_API bool lw_field_is_notable(const lw_descriptor *descriptor, const lw_field *field);

LW_END_DECLS

#endif
