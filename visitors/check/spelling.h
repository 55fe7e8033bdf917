/* How a specification spells names, shapes and the values of fields. What is spelt here is read
 * back exactly, and is printable. */
#ifndef LW_VISITORS_CHECK_SPELLING_H
#define LW_VISITORS_CHECK_SPELLING_H

#include <layerwalk/list.h>
#include <layerwalk/network.h>

enum {
    LW_SPECIFICATION_VERSION = 1,
    LW_DIM_ANY = -2,
};

/* Each dimension is a size, LW_DIM_UNKNOWN or LW_DIM_ANY, unless it has a name. */
typedef struct lw_shape_pattern {
    lw_shape shape;
    const char *names[LW_MAX_RANK];
} lw_shape_pattern;

void lw_spell_name(lw_text *text, const char *name);
/* `open` stands for a dimension that has neither size nor name. */
void lw_spell_shape(lw_text *text, const lw_network *network, const lw_shape *shape,
                    const char *open);
/* For any field but a list of attributes. */
void lw_spell_field(lw_text *text, const lw_descriptor *descriptor, const lw_field *field);

/* The readers rewrite `spelt`, and their results point into it. */
char *lw_read_name(char *spelt);
LW_MUST_USE lw_status lw_read_flag(char *spelt, bool *flag, lw_error *error);
LW_MUST_USE lw_status lw_read_dtype(char *spelt, lw_dtype *dtype, lw_error *error);
LW_MUST_USE lw_status lw_read_shape(char *spelt, lw_shape_pattern *pattern, lw_error *error);
/* A list's elements go into `elements`, which the caller frees, whatever the outcome. */
LW_MUST_USE lw_status lw_read_field(char *spelt, lw_descriptor *descriptor, const lw_field *field,
                                    lw_list *elements, lw_error *error);

#endif
