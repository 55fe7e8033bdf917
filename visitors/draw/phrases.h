/* Names and shapes, spelt to fit a picture. */
#ifndef LW_VISITORS_DRAW_PHRASES_H
#define LW_VISITORS_DRAW_PHRASES_H

#include <layerwalk/network.h>

enum {
    LW_LONGEST_NAME = 32, /* In characters. */
    LW_LONGEST_VALUE = 28,
};

/* Hands over the text, printable and short, and clears it. NULL if memory ran out. */
char *lw_take_text(lw_text *text, size_t most);

/* Names are often paths, which differ at their ends: so a long one loses its start. */
void lw_text_tail(lw_text *text, const char *name, size_t most);
/* "past.{0…11}.key" for two names that differ in one word. False if they differ otherwise. */
bool lw_text_range(lw_text *text, const char *first, const char *last, bool with_rest);

/* "1×3×224×224", and the same after the element type. */
void lw_text_sizes(lw_text *text, const lw_network *network, const lw_shape *shape);
void lw_text_type(lw_text *text, const lw_network *network, const lw_tensor *tensor);

#endif
