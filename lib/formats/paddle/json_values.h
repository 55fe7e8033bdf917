/* The types, values and attributes of a JSON program. */
#ifndef LW_FORMATS_PADDLE_JSON_VALUES_H
#define LW_FORMATS_PADDLE_JSON_VALUES_H

#include "formats/paddle/reader.h"

#include <jansson.h>

/* The "#" of an operator, a type or an attribute; "" if it has none. */
const char *lw_paddle_json_tag(const json_t *object);
/* Defines the variable for a result or a block's argument. It is called "STEM_NUMBER". */
LW_MUST_USE lw_status lw_paddle_define_value(lw_paddle_reader *reader, const json_t *value,
                                             const char *stem, lw_paddle_variable **variable);
/* Makes a result another name for a variable. */
LW_MUST_USE lw_status lw_paddle_alias_value(lw_paddle_reader *reader, const json_t *value,
                                            lw_paddle_variable *variable);
/* Reads an operator's type, operands and attributes, and defines its results. */
LW_MUST_USE lw_status lw_paddle_read_json_node(lw_paddle_reader *reader, const json_t *source,
                                               lw_paddle_node *node);

#endif
