/* A growing array. */
#include <layerwalk/list.h>

#include <stdlib.h>
#include <string.h>

lw_status lw_list_push(lw_list *list, const void *item, size_t size, lw_error *error) {
    if (list->count == list->capacity) {
        size_t capacity = list->capacity > 0 ? 2 * list->capacity : 4;
        void *items = reallocarray(list->items, capacity, size);
        if (items == NULL) {
            return LW_NO_MEMORY(error);
        }
        list->items = items;
        list->capacity = capacity;
    }
    memcpy((char *)list->items + list->count * size, item, size);
    list->count++;
    return LW_OK;
}

void lw_list_free(lw_list *list) {
    free(list->items);
    *list = (lw_list){0};
}
