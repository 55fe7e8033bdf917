/* Following the offsets of a FlatBuffer. Position 0 holds the root's offset, so it means "absent".
 */
#include "base/flatbuffers.h"

#include <string.h>

enum {
    OFFSET_SIZE = 4,
    VTABLE_HEADER = 4, /* Its own size, then the table's. */
    ASKED_BITS = 64,
    MOST_FIELDS = 128, /* More than any schema has. Guessing at fields takes the square of it. */
};

static bool holds(lw_fb_file *file, size_t at, size_t size) {
    bool inside = at <= file->bytes.size && size <= file->bytes.size - at;
    file->damaged = file->damaged || !inside;
    return inside;
}

static uint32_t read_unsigned(lw_fb_file *file, size_t at, size_t size) {
    uint32_t value = 0;
    if (holds(file, at, size)) {
        memcpy(&value, file->bytes.data + at, size);
    }
    return value;
}

static size_t follow(lw_fb_file *file, size_t at) {
    size_t distance = read_unsigned(file, at, OFFSET_SIZE);
    file->damaged = file->damaged || distance == 0;
    return distance != 0 && holds(file, at + distance, OFFSET_SIZE) ? at + distance : 0;
}

lw_fb_table lw_fb_root(lw_fb_file *file) {
    return (lw_fb_table){.file = file, .at = follow(file, 0)};
}

lw_status lw_fb_status(const lw_fb_file *file, const char *format, lw_error *error) {
    if (file->damaged) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the %s file is truncated or damaged: it refers to something outside its "
                       "%zu bytes",
                       format, file->bytes.size);
    }
    return LW_OK;
}

static size_t vtable_of(lw_fb_table table) {
    return table.at - (size_t)(int64_t)(int32_t)read_unsigned(table.file, table.at, OFFSET_SIZE);
}

unsigned lw_fb_field_count(lw_fb_table table) {
    uint32_t size = table.at != 0 ? read_unsigned(table.file, vtable_of(table), 2) : 0;
    unsigned count = size > VTABLE_HEADER ? (size - VTABLE_HEADER) / 2 : 0;
    return count < MOST_FIELDS ? count : MOST_FIELDS;
}

/* NULL if the table is absent, or is not watched. */
static uint64_t *asked_of(lw_fb_table table) {
    lw_fb_watch *watch = table.watch;
    if (watch == NULL || table.at == 0) {
        return NULL;
    }
    size_t index = 0;
    while (index < watch->count && watch->tables[index].at != table.at) {
        index++;
    }
    if (index == LW_FB_MOST_WATCHED) {
        watch->has_overflowed = true;
        return NULL;
    }
    watch->tables[index].at = table.at;
    watch->count += index == watch->count;
    return &watch->tables[index].asked;
}

static size_t locate(lw_fb_table table, unsigned field) {
    uint64_t *asked = asked_of(table);
    if (asked != NULL && field < ASKED_BITS) {
        *asked |= UINT64_C(1) << field;
    }
    if (field >= lw_fb_field_count(table)) {
        return 0;
    }
    size_t place =
        read_unsigned(table.file, vtable_of(table) + VTABLE_HEADER + 2 * (size_t)field, 2);
    return place != 0 ? table.at + place : 0;
}

bool lw_fb_has(lw_fb_table table, unsigned field) {
    return locate(table, field) != 0;
}

lw_fb_table lw_fb_watched(lw_fb_table table, lw_fb_watch *watch) {
    *watch = (lw_fb_watch){.file = table.file};
    table.watch = watch;
    asked_of(table);
    return table;
}

bool lw_fb_has_unread(const lw_fb_watch *watch) {
    for (size_t i = 0; i < watch->count; i++) {
        lw_fb_table table = {.file = watch->file, .at = watch->tables[i].at};
        for (unsigned field = 0; field < lw_fb_field_count(table); field++) {
            bool was_asked = field < ASKED_BITS && (watch->tables[i].asked >> field & 1) != 0;
            if (!was_asked && lw_fb_has(table, field)) {
                return true;
            }
        }
    }
    return watch->has_overflowed;
}

void lw_fb_ignore(lw_fb_table table, lw_ints fields) {
    for (size_t i = 0; i < fields.count; i++) {
        locate(table, (unsigned)fields.values[i]);
    }
}

lw_bytes lw_fb_struct(lw_fb_table table, unsigned field, size_t size) {
    size_t at = locate(table, field);
    bool found = at != 0 && holds(table.file, at, size);
    return found ? (lw_bytes){table.file->bytes.data + at, size} : (lw_bytes){0};
}

static size_t size_of(lw_dtype dtype) {
    return (size_t)lw_dtype_describe(dtype)->bits / 8;
}

static lw_array scalar(lw_fb_table table, unsigned field, lw_dtype dtype) {
    return (lw_array){.dtype = dtype,
                      .data = (void *)lw_fb_struct(table, field, size_of(dtype)).data};
}

int64_t lw_fb_int(lw_fb_table table, unsigned field, lw_dtype dtype, int64_t fallback) {
    lw_array value = scalar(table, field, dtype);
    return value.data != NULL ? lw_array_get_int(&value, 0) : fallback;
}

bool lw_fb_bool(lw_fb_table table, unsigned field, bool fallback) {
    return lw_fb_int(table, field, LW_UINT8, fallback) != 0;
}

double lw_fb_float(lw_fb_table table, unsigned field, double fallback) {
    lw_array value = scalar(table, field, LW_FLOAT32);
    return value.data != NULL ? lw_array_get(&value, 0) : fallback;
}

lw_fb_table lw_fb_child(lw_fb_table table, unsigned field) {
    size_t at = locate(table, field);
    return (lw_fb_table){table.file, at != 0 ? follow(table.file, at) : 0, table.watch};
}

/* A vector starts with its length, and is reached as a table is. */
static lw_bytes elements(lw_fb_table vector, size_t element_size) {
    if (vector.at == 0) {
        return (lw_bytes){0};
    }
    size_t size = read_unsigned(vector.file, vector.at, OFFSET_SIZE) * element_size;
    size_t start = vector.at + OFFSET_SIZE;
    return holds(vector.file, start, size) ? (lw_bytes){vector.file->bytes.data + start, size}
                                           : (lw_bytes){0};
}

lw_bytes lw_fb_bytes(lw_fb_table table, unsigned field) {
    return elements(lw_fb_child(table, field), 1);
}

lw_array lw_fb_array(lw_fb_table table, unsigned field, lw_dtype dtype) {
    lw_bytes bytes = elements(lw_fb_child(table, field), size_of(dtype));
    return (lw_array){dtype, LW_SHAPE((int64_t)(bytes.size / size_of(dtype))), (void *)bytes.data};
}

size_t lw_fb_count(lw_fb_table table, unsigned field) {
    return elements(lw_fb_child(table, field), OFFSET_SIZE).size / OFFSET_SIZE;
}

lw_fb_table lw_fb_child_at(lw_fb_table table, unsigned field, size_t index) {
    lw_fb_table vector = lw_fb_child(table, field);
    if (index >= elements(vector, OFFSET_SIZE).size / OFFSET_SIZE) {
        if (table.file != NULL) {
            table.file->damaged = true;
        }
        return (lw_fb_table){.file = table.file};
    }
    return (lw_fb_table){.file = table.file,
                         .at = follow(table.file, vector.at + OFFSET_SIZE * (index + 1))};
}

lw_bytes lw_fb_bytes_at(lw_fb_table table, unsigned field, size_t index) {
    return elements(lw_fb_child_at(table, field, index), 1);
}

/* The bytes from a field to the next one, or to the end of its table. */
static size_t room_at(lw_fb_table table, size_t at) {
    size_t end = table.at + read_unsigned(table.file, vtable_of(table) + 2, 2);
    for (unsigned place = 0; place < lw_fb_field_count(table); place++) {
        size_t other = locate(table, place);
        end = other > at && other < end ? other : end;
    }
    return end > at ? end - at : 1;
}

/* A table does not say what its fields are. One is as wide as its alignment and its room allow,
 * unless the upper half of that could be padding. */
int64_t lw_fb_guess_int(lw_fb_table table, unsigned field) {
    size_t at = locate(table, field);
    size_t room = at != 0 ? room_at(table, at) : 0;
    if (at % 8 == 0 && room >= 8 && read_unsigned(table.file, at + 4, 4) != 0) {
        return lw_fb_int(table, field, LW_INT64, 0);
    }
    if (at % 4 == 0 && room >= 4) {
        return lw_fb_int(table, field, LW_INT32, 0);
    }
    bool is_short = at % 2 == 0 && room >= 2 && read_unsigned(table.file, at + 1, 1) != 0;
    return lw_fb_int(table, field, is_short ? LW_INT16 : LW_INT8, 0);
}

lw_fb_table lw_fb_start(lw_fb_table table) {
    bool is_adjacent =
        table.at != 0 &&
        vtable_of(table) + VTABLE_HEADER + 2 * (size_t)lw_fb_field_count(table) == table.at;
    return (lw_fb_table){.file = table.file, .at = is_adjacent ? vtable_of(table) : table.at};
}

lw_fb_table lw_fb_nearest_after(lw_fb_table table, lw_fb_table first, lw_fb_table second) {
    size_t nearest = table.file->bytes.size;
    nearest = first.at > table.at && first.at < nearest ? first.at : nearest;
    nearest = second.at > table.at && second.at < nearest ? second.at : nearest;
    return (lw_fb_table){.file = table.file, .at = nearest};
}

/* A file is written from its end, each table after what it refers to. */
lw_bytes lw_fb_guess_contents(lw_fb_table table, lw_fb_table older) {
    size_t start = older.at;
    for (unsigned place = 0; place < lw_fb_field_count(table); place++) {
        int64_t distance = lw_fb_guess_int(table, place);
        size_t target = locate(table, place) + (size_t)distance;
        size_t table_end = table.at + read_unsigned(table.file, vtable_of(table) + 2, 2);
        if (distance > 0 && target % OFFSET_SIZE == 0 && target >= table_end && target < start) {
            start = target;
        }
    }
    if (start == older.at) {
        return (lw_bytes){0};
    }
    lw_bytes contents = {table.file->bytes.data + start, older.at - start};
    while (contents.size > 0 && contents.data[contents.size - 1] == 0) {
        contents.size--; /* Padding depends on what else the file holds. */
    }
    return contents;
}
