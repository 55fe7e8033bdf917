/* A value that starts as an earlier sample's did, and has grown along one axis, is stored as what
 * it adds to that base. A decoder's cache is one, as is all that is computed from it token by
 * token.
 *
 * The base of sample N is N without its lowest set bit. So a value is read from at most log N
 * parts, and on average holds what log N / 2 steps added. */
#ifndef LW_TRACE_EXTENSIONS_H
#define LW_TRACE_EXTENSIONS_H

#include "trace/database.h"

/* Stores the elements of a value from outside any loop, and fills in its hash. It is stored
 * whole if it extends nothing. */
LW_MUST_USE lw_status lw_elements_write(lw_trace *trace, lw_recorded_value *value,
                                        const lw_array *array, lw_error *error);

/* Reads `count` elements of an extension, starting at the index `first`. */
LW_MUST_USE lw_status lw_extension_read(lw_trace *trace, const lw_recorded_value *value,
                                        size_t first, size_t count, void *buffer, lw_error *error);

#endif
