/* A value's elements, stored in chunks. Equal chunks are stored once. */
#ifndef LW_TRACE_CHUNKS_H
#define LW_TRACE_CHUNKS_H

#include "trace/database.h"

#include <xxhash.h>

enum {
    /* The same for every type, so that two values' chunks line up. */
    LW_CHUNK_ELEMENTS = 1 << 18,
    LW_CHUNK_MAX_BYTES = LW_CHUNK_ELEMENTS * 8,
};

size_t lw_chunk_count(const lw_shape *shape);

XXH128_canonical_t lw_chunk_hash(const void *bytes, size_t size);

/* Stores one chunk of a value, unless an equal one is there. */
LW_MUST_USE lw_status lw_chunk_store(lw_trace *trace, int64_t value, size_t position,
                                     const lw_array *chunk, const XXH128_canonical_t *hash,
                                     lw_error *error);

/* Hashes the elements, and stores them for the value with this id unless it is 0. */
LW_MUST_USE lw_status lw_chunks_write(lw_trace *trace, int64_t value, const lw_array *array,
                                      lw_hash_text *hash, lw_error *error);

/* Reads one chunk into `buffer`, which must be large enough, and describes it as a flat array. */
LW_MUST_USE lw_status lw_chunk_read(lw_trace *trace, const lw_recorded_value *value,
                                    size_t position, void *buffer, lw_array *chunk,
                                    lw_error *error);
/* Allocates `array`, and reads all of a value into it. */
LW_MUST_USE lw_status lw_value_read(lw_trace *trace, const lw_recorded_value *value,
                                    lw_array *array, lw_error *error);

#endif
