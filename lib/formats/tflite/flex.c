/* A FlexBuffer ends with its root, the root's type and its width. Offsets point backwards. A map is
 * its values and then their types, after the offset of its keys, their width and the count. */
#include "formats/tflite/flex.h"

#include <layerwalk/array.h>

#include <string.h>

enum {
    TYPE_INT = 1,
    TYPE_UINT = 2,
    TYPE_FLOAT = 3,
    TYPE_MAP = 9,
    TYPE_BOOL = 26,
};

/* A place before the start has wrapped around, and is past the end too. */
static bool read_unsigned(lw_bytes bytes, uint64_t at, uint64_t width, uint64_t *value) {
    *value = 0;
    if (width == 0 || width > sizeof *value || at > bytes.size || width > bytes.size - at) {
        return false;
    }
    memcpy(value, bytes.data + at, width);
    return true;
}

static bool follow(lw_bytes bytes, uint64_t at, uint64_t width, uint64_t *target) {
    bool found = read_unsigned(bytes, at, width, target) && *target <= at;
    *target = at - *target;
    return found;
}

static lw_dtype number_type(uint64_t type, unsigned width_code) {
    static const lw_dtype types[][4] = {
        [TYPE_INT] = {LW_INT8, LW_INT16, LW_INT32, LW_INT64},
        [TYPE_UINT] = {LW_UINT8, LW_UINT16, LW_UINT32, LW_UINT64},
        [TYPE_FLOAT] = {LW_DTYPE_UNKNOWN, LW_DTYPE_UNKNOWN, LW_FLOAT32, LW_FLOAT64},
    };
    type = type == TYPE_BOOL ? TYPE_UINT : type;
    return type < LW_COUNT(types) ? types[type][width_code] : LW_DTYPE_UNKNOWN;
}

bool tflite_flex_entry_at(lw_bytes bytes, size_t index, tflite_flex_entry *entry) {
    if (bytes.size < 3 || bytes.data[bytes.size - 2] >> 2 != TYPE_MAP) {
        return false;
    }
    uint64_t root_width = bytes.data[bytes.size - 1];
    unsigned width_code = bytes.data[bytes.size - 2] & 3;
    uint64_t width = UINT64_C(1) << width_code;
    uint64_t values = 0;
    uint64_t count = 0;
    uint64_t keys = 0;
    uint64_t key_width = 0;
    uint64_t key = 0;
    uint64_t type = 0;
    uint64_t bits = 0;
    bool found = follow(bytes, bytes.size - 2 - root_width, root_width, &values) &&
                 read_unsigned(bytes, values - width, width, &count) && index < count &&
                 count < bytes.size &&
                 read_unsigned(bytes, values - 2 * width, width, &key_width) &&
                 follow(bytes, values - 3 * width, width, &keys) &&
                 follow(bytes, keys + index * key_width, key_width, &key) &&
                 memchr(bytes.data + key, 0, bytes.size - key) != NULL &&
                 read_unsigned(bytes, values + count * width + index, 1, &type) &&
                 read_unsigned(bytes, values + index * width, width, &bits);
    if (found) {
        lw_array number = {.dtype = number_type(type >> 2, width_code), .data = &bits};
        bool is_number = number.dtype != LW_DTYPE_UNKNOWN;
        *entry = (tflite_flex_entry){(const char *)bytes.data + key, is_number,
                                     is_number ? lw_array_get(&number, 0) : 0};
    }
    return found;
}

double tflite_flex_number(lw_bytes bytes, const char *key, double fallback) {
    tflite_flex_entry entry;
    for (size_t i = 0; tflite_flex_entry_at(bytes, i, &entry); i++) {
        if (entry.is_number && strcmp(entry.key, key) == 0) {
            return entry.number;
        }
    }
    return fallback;
}
