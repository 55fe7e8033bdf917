/* Open addressing with linear probing, kept at most half full. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct lw_map_slot {
    const char *key;
    void *value;
    XXH64_hash_t hash;
};

static XXH64_hash_t hash_of(const char *key) {
    return XXH3_64bits(key, strlen(key));
}

static struct lw_map_slot *find_slot(const lw_map *map, const char *key, XXH64_hash_t hash) {
    for (size_t i = hash;; i++) {
        struct lw_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (slot->key == NULL || (slot->hash == hash && strcmp(slot->key, key) == 0)) {
            return slot;
        }
    }
}

static lw_status grow(lw_map *map, lw_error *error) {
    lw_map larger = {.count = map->count, .capacity = map->capacity > 0 ? 2 * map->capacity : 16};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (larger.slots == NULL) {
        return LW_NO_MEMORY(error);
    }
    for (size_t i = 0; i < map->capacity; i++) {
        const struct lw_map_slot *slot = &map->slots[i];
        if (slot->key != NULL) {
            *find_slot(&larger, slot->key, slot->hash) = *slot;
        }
    }
    free(map->slots);
    *map = larger;
    return LW_OK;
}

void *lw_map_get(const lw_map *map, const char *key) {
    return map->count > 0 ? find_slot(map, key, hash_of(key))->value : NULL;
}

lw_status lw_map_put(lw_map *map, const char *key, void *value, lw_error *error) {
    if (2 * map->count >= map->capacity) {
        LW_TRY(grow(map, error));
    }
    XXH64_hash_t hash = hash_of(key);
    struct lw_map_slot *slot = find_slot(map, key, hash);
    map->count += slot->key == NULL;
    *slot = (struct lw_map_slot){key, value, hash};
    return LW_OK;
}

void lw_map_forget(lw_map *map, const char *key) {
    if (map->count > 0) {
        find_slot(map, key, hash_of(key))->value = NULL;
    }
}

void lw_map_free(lw_map *map) {
    free(map->slots);
    *map = (lw_map){0};
}
