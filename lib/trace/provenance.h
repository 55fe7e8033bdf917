/* Where a run came from: hashes, and the machine. */
#ifndef LW_TRACE_PROVENANCE_H
#define LW_TRACE_PROVENANCE_H

#include <layerwalk/trace.h>

#include <xxhash.h>

lw_hash_text lw_hash_to_text(XXH128_hash_t hash);

/* The processor's name, or else its architecture. */
void lw_text_cpu(lw_text *text);

#endif
