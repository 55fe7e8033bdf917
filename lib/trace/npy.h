/* numpy's .npy format. */
#ifndef LW_TRACE_NPY_H
#define LW_TRACE_NPY_H

#include "base/mapping.h"

#include <layerwalk/text.h>

bool lw_npy_recognise(lw_bytes file);

/* Allocates `array`, in row-major order and little-endian whatever the file's is. */
LW_MUST_USE lw_status lw_npy_decode(lw_bytes file, lw_array *array, lw_error *error);

/* All that comes before the elements, for a type that numpy has. */
void lw_npy_header(lw_text *header, lw_dtype dtype, const lw_shape *shape);

/* Appends a tensor's key in an .npz file: its name, printable, and with no ".." that would lead an
 * unzipper out of its folder. */
void lw_npz_key(lw_text *key, const char *tensor);

#endif
