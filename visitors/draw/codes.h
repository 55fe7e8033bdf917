/* The scales and zero points of quantised tensors, as a picture spells them. */
#ifndef LW_VISITORS_DRAW_CODES_H
#define LW_VISITORS_DRAW_CODES_H

#include "plan.h"

#include <layerwalk/ports.h>

/* "0.0235, -128" for one of a layer's tensors, and nothing if it is not quantised. Numbers that
 * differ among channels, or among the blocks of `within`, become a range. */
void lw_text_codes(lw_text *text, const lw_plan *plan, const lw_repeat *within, lw_ports ports,
                   size_t index);
/* ", scale 0.0235, zero -128", or nothing. */
void lw_text_tensor_codes(lw_text *text, const lw_plan *plan, const lw_tensor *tensor);

#endif
