/* How a specification spells names, shapes and values. What is spelt here is read back exactly, and
 * is printable. */
#ifndef LW_VISITORS_CHECK_SPELLING_H
#define LW_VISITORS_CHECK_SPELLING_H

#include <layerwalk/network.h>

enum {
    LW_SPECIFICATION_VERSION = 1,
};

void lw_spell_name(lw_text *text, const char *name);
/* `open` stands for a dimension that has neither size nor name. */
void lw_spell_shape(lw_text *text, const lw_network *network, const lw_shape *shape,
                    const char *open);
/* For any field but a list of attributes. */
void lw_spell_field(lw_text *text, const lw_descriptor *descriptor, const lw_field *field);
/* Of a constant's bytes, or "missing". */
void lw_spell_hash(lw_text *text, const lw_tensor *tensor);
/* Of the scales and the zero points, or "none". */
void lw_spell_quantisation_hash(lw_text *text, const lw_tensor *tensor);

/* Whether a word of a shape is a size or a pattern, and not a name. */
bool lw_starts_like_size(const char *word);

/* These rewrite `spelt`, and their results point into it. */
char *lw_trim(char *spelt);
char *lw_read_name(char *spelt);

#endif
