/* A hash table from borrowed strings to pointers. Start from {0}. */
#ifndef LW_BASE_MAP_H
#define LW_BASE_MAP_H

#include <layerwalk/error.h>

#include <stddef.h>

typedef struct lw_map {
    struct lw_map_slot *slots;
    size_t count;
    size_t capacity;
} lw_map;

/* NULL if the key is absent. */
void *lw_map_get(const lw_map *map, const char *key);
/* Adds or replaces. The key must outlive the map. */
LW_MUST_USE lw_status lw_map_put(lw_map *map, const char *key, void *value, lw_error *error);
/* The key then gives NULL. It must still outlive the map. */
void lw_map_forget(lw_map *map, const char *key);
void lw_map_free(lw_map *map);

#endif
