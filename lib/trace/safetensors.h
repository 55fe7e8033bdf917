/* The safetensors format. */
#ifndef LW_TRACE_SAFETENSORS_H
#define LW_TRACE_SAFETENSORS_H

#include "trace/bundle.h"

/* Maps the bundle's file, and adds an entry for each array in it. */
LW_MUST_USE lw_status lw_safetensors_list(lw_bundle *bundle, lw_error *error);

#endif
