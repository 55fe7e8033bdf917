/* A bump allocator over a chain of blocks. */
#include "base/arena.h"

#include "base/memory.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are seen. */
#ifdef LW_SANITISED
static const size_t block_size = 0;
#else
static const size_t block_size = (size_t)64 * 1024;
#endif

struct lw_arena_block {
    struct lw_arena_block *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) unsigned char bytes[];
};

/* A large allocation goes behind the current block, whose free space stays in use. */
static void *allocate_alone(lw_arena *arena, size_t bytes, bool zeroed) {
    size_t size = sizeof(struct lw_arena_block) + bytes;
    struct lw_arena_block *block =
        lw_prefer_huge_pages(zeroed ? calloc(1, size) : malloc(size), size);
    if (block == NULL) {
        return NULL;
    }
    *block = (struct lw_arena_block){0};
    struct lw_arena_block **link = arena->blocks != NULL ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return block->bytes;
}

void *lw_arena_alloc(lw_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        return NULL;
    }
    if (bytes >= block_size / 4) {
        return allocate_alone(arena, bytes, true);
    }
    bytes += -bytes % alignof(max_align_t);
    struct lw_arena_block *block = arena->blocks;
    if (block == NULL || block->capacity - block->used < bytes) {
        block = malloc(sizeof *block + block_size);
        if (block == NULL) {
            return NULL;
        }
        *block = (struct lw_arena_block){.next = arena->blocks, .capacity = block_size};
        arena->blocks = block;
    }
    void *memory = block->bytes + block->used;
    block->used += bytes;
    return memset(memory, 0, bytes);
}

void *lw_arena_reserve(lw_arena *arena, size_t bytes) {
    bool is_large = bytes >= block_size / 4 && bytes <= SIZE_MAX / 2;
    return is_large ? allocate_alone(arena, bytes, false) : lw_arena_alloc(arena, bytes, 1);
}

void *lw_arena_copy(lw_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = lw_arena_alloc(arena, count, size);
    if (copy != NULL && count > 0) {
        memcpy(copy, items, count * size);
    }
    return copy;
}

char *lw_arena_substring(lw_arena *arena, const void *start, size_t length) {
    char *copy = lw_arena_alloc(arena, length + 1, 1);
    if (copy != NULL && length > 0) {
        memcpy(copy, start, length);
    }
    return copy;
}

char *lw_arena_string(lw_arena *arena, const char *string) {
    return lw_arena_substring(arena, string, string != NULL ? strlen(string) : 0);
}

char *lw_arena_format_list(lw_arena *arena, const char *format, va_list arguments) {
    char *formatted = NULL;
    if (vasprintf(&formatted, format, arguments) < 0) {
        return NULL;
    }
    char *copy = lw_arena_string(arena, formatted);
    free(formatted);
    return copy;
}

char *lw_arena_format(lw_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = lw_arena_format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

void lw_arena_reset(lw_arena *arena) {
    struct lw_arena_block *kept = arena->blocks;
    if (kept == NULL || kept->capacity == 0) {
        lw_arena_free(arena);
        return;
    }
    lw_arena rest = {kept->next};
    lw_arena_free(&rest);
    kept->next = NULL;
    kept->used = 0;
}

void lw_arena_free(lw_arena *arena) {
    while (arena->blocks != NULL) {
        struct lw_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
