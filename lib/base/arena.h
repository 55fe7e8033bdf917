/* Memory with one owner: many allocations, all released together. Start from {0}. */
#ifndef LW_BASE_ARENA_H
#define LW_BASE_ARENA_H

#include <layerwalk/error.h>

#include <stdarg.h>
#include <stddef.h>

typedef struct lw_arena {
    struct lw_arena_block *blocks;
} lw_arena;

/* Zeroed and aligned for any type. NULL means out of memory, also when `count` is 0. */
void *lw_arena_alloc(lw_arena *arena, size_t count, size_t size);
/* The same, but not zeroed. */
void *lw_arena_reserve(lw_arena *arena, size_t bytes);
void *lw_arena_copy(lw_arena *arena, const void *items, size_t count, size_t size);
/* A NULL string is copied as "". */
char *lw_arena_string(lw_arena *arena, const char *string);
char *lw_arena_substring(lw_arena *arena, const void *start, size_t length);
char *lw_arena_format(lw_arena *arena, const char *format, ...) LW_PRINTF(2);
char *lw_arena_format_list(lw_arena *arena, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Releases everything, but keeps a block for reuse. */
void lw_arena_reset(lw_arena *arena);
void lw_arena_free(lw_arena *arena);

#endif
