/* Flushing to zero: kernels neither see nor give a subnormal number. */
#ifndef LW_BACKENDS_REFERENCE_FLUSH_H
#define LW_BACKENDS_REFERENCE_FLUSH_H

#include "backends/reference/interpreter.h"

lw_interference lw_flushing_interference(void);

#endif
