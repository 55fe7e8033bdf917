/* What the fuzzers do with an input. A target may refuse it, but must not crash, leak or hang. */
#ifndef LW_TESTS_FUZZ_TARGETS_H
#define LW_TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tells whether the input was understood, so that a pass which only meets refusals can be seen. */
typedef bool fuzz_target(const uint8_t *data, size_t size);

/* "array", "stream", "trace", or the name of a model format. Makes a folder to work in, which is
 * removed at exit. */
fuzz_target *fuzz_open(const char *name);

#endif
