/* A growing array of equal-sized items. Start from {0}. */
#ifndef LAYERWALK_LIST_H
#define LAYERWALK_LIST_H

#include <layerwalk/error.h>

#include <stddef.h>

LW_BEGIN_DECLS

typedef struct lw_list {
    void *items;
    size_t count;
    size_t capacity;
} lw_list;

/* Appends a copy of the `size` bytes at `item`. Earlier items may move. */
LW_API LW_MUST_USE lw_status lw_list_push(lw_list *list, const void *item, size_t size,
                                          lw_error *error);
LW_API void lw_list_free(lw_list *list);

LW_END_DECLS

#endif
