/* Read-only mapped files. */
#ifndef LW_BASE_MAPPING_H
#define LW_BASE_MAPPING_H

#include <layerwalk/error.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Borrowed bytes. */
typedef struct lw_bytes {
    const uint8_t *data;
    size_t size;
} lw_bytes;

bool lw_same_bytes(lw_bytes a, lw_bytes b);
bool lw_bytes_equal(lw_bytes bytes, const char *string);

/* An empty file gives no bytes. The error's message leaves the path to the caller. */
LW_MUST_USE lw_status lw_file_map(const char *path, lw_bytes *bytes, lw_error *error);
void lw_file_unmap(lw_bytes *bytes);

/* Text in UTF-8, without the mark that some programs put in front of it. */
lw_bytes lw_without_byte_order_mark(lw_bytes text);

/* Whether it is a plain file with these first bytes. It is not mapped, so it may be larger than
 * `ulimit -v`. */
bool lw_file_starts_with(const char *path, const char *magic, size_t size);

#endif
