/* Reading and checking the messages of the runner protocol. */
#include "backends/runner/message.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

lw_status lw_message_parse(const char *line, size_t length, json_t **message, lw_error *error) {
    const size_t quoted = 80;
    *message = json_loadb(line, length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    if (lw_message_type(*message) != NULL) {
        return LW_OK;
    }
    json_decref(*message);
    *message = NULL;
    return LW_FAIL(error, LW_ERROR_FORMAT, "a line is not a JSON object with a type: %.*s",
                   (int)(length < quoted ? length : quoted), line);
}

const char *lw_message_type(const json_t *message) {
    return json_string_value(json_object_get(message, "type"));
}

bool lw_message_is(const json_t *message, const char *type) {
    return strcmp(lw_message_type(message), type) == 0;
}

bool lw_message_has(const json_t *message, const char *key) {
    const json_t *field = json_object_get(message, key);
    return field != NULL && !json_is_null(field);
}

static lw_status wrong(lw_message_reader reader, const char *key, const char *wanted) {
    return LW_FAIL(reader.error, LW_ERROR_FORMAT, "\"%s\" must be %s", key, wanted);
}

static lw_status decode(lw_message_reader reader, const char *key, const json_t *string,
                        const char **value) {
    const char *source = json_string_value(string);
    if (source == NULL) {
        return wrong(reader, key, "text");
    }
    size_t length = json_string_length(string);
    char *target = lw_arena_alloc(reader.arena, length + 1, 1);
    if (target == NULL) {
        return LW_NO_MEMORY(reader.error);
    }
    *value = target;
    for (size_t i = 0; i < length; i++) {
        if (source[i] != '\0') {
            *target++ = source[i];
            continue;
        }
        if (length - i < 3 || !isxdigit((unsigned char)source[i + 1]) ||
            !isxdigit((unsigned char)source[i + 2])) {
            return wrong(reader, key, "text in which two hex digits follow each NUL");
        }
        char digits[] = {source[i + 1], source[i + 2], '\0'};
        *target++ = (char)strtol(digits, NULL, 16);
        i += 2;
    }
    return LW_OK;
}

lw_status lw_message_string(lw_message_reader reader, const char *key, const char **value) {
    return decode(reader, key, json_object_get(reader.message, key), value);
}

/* Makes room for the items of a list. */
static lw_status open_list(lw_message_reader reader, const char *key, size_t item_size,
                           const json_t **list, void **items) {
    *list = json_object_get(reader.message, key);
    if (!json_is_array(*list)) {
        return wrong(reader, key, "a list");
    }
    *items = lw_arena_alloc(reader.arena, json_array_size(*list), item_size);
    return *items != NULL ? LW_OK : LW_NO_MEMORY(reader.error);
}

lw_status lw_message_strings(lw_message_reader reader, const char *key, lw_strings *value) {
    const json_t *list = NULL;
    void *items = NULL;
    LW_TRY(open_list(reader, key, sizeof(char *), &list, &items));
    *value = (lw_strings){items, json_array_size(list)};
    for (size_t i = 0; i < value->count; i++) {
        LW_TRY(decode(reader, key, json_array_get(list, i), &value->values[i]));
    }
    return LW_OK;
}

lw_status lw_message_count(lw_message_reader reader, const char *key, size_t *value) {
    const json_t *field = json_object_get(reader.message, key);
    if (!json_is_integer(field) || json_integer_value(field) < 0) {
        return wrong(reader, key, "a whole number from 0");
    }
    *value = (size_t)json_integer_value(field);
    return LW_OK;
}

lw_status lw_message_number(lw_message_reader reader, const char *key, double *value) {
    const json_t *field = json_object_get(reader.message, key);
    *value = json_number_value(field);
    return json_is_number(field) ? LW_OK : wrong(reader, key, "a number");
}

lw_status lw_message_ints(lw_message_reader reader, const char *key, lw_ints *value) {
    const json_t *list = NULL;
    void *items = NULL;
    LW_TRY(open_list(reader, key, sizeof(int64_t), &list, &items));
    int64_t *ints = items;
    *value = (lw_ints){ints, json_array_size(list)};
    for (size_t i = 0; i < value->count; i++) {
        if (!json_is_integer(json_array_get(list, i))) {
            return wrong(reader, key, "a list of whole numbers");
        }
        ints[i] = json_integer_value(json_array_get(list, i));
    }
    return LW_OK;
}

static lw_status read_floats(lw_message_reader reader, const char *key, lw_floats *value) {
    const json_t *list = NULL;
    void *items = NULL;
    LW_TRY(open_list(reader, key, sizeof(double), &list, &items));
    double *floats = items;
    *value = (lw_floats){floats, json_array_size(list)};
    for (size_t i = 0; i < value->count; i++) {
        if (!json_is_number(json_array_get(list, i))) {
            return wrong(reader, key, "a list of numbers");
        }
        floats[i] = json_number_value(json_array_get(list, i));
    }
    return LW_OK;
}

lw_status lw_message_dtype(lw_message_reader reader, const char *key, lw_dtype *value) {
    const char *name = json_string_value(json_object_get(reader.message, key));
    *value = name != NULL ? lw_dtype_from_name(name) : LW_DTYPE_UNKNOWN;
    return lw_dtype_is_numeric(*value) ? LW_OK : wrong(reader, key, "the name of a numeric type");
}

lw_status lw_message_attributes(lw_message_reader reader, const char *key, lw_attributes *value) {
    json_t *object = json_object_get(reader.message, key);
    if (!json_is_object(object)) {
        return wrong(reader, key, "an object");
    }
    lw_attribute *items = lw_arena_alloc(reader.arena, json_object_size(object), sizeof *items);
    if (items == NULL) {
        return LW_NO_MEMORY(reader.error);
    }
    *value = (lw_attributes){items, json_object_size(object)};
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        items->name = lw_arena_string(reader.arena, json_object_iter_key(at));
        if (items->name == NULL) {
            return LW_NO_MEMORY(reader.error);
        }
        LW_TRY(decode(reader, items->name, json_object_iter_value(at), &items->value));
        items++;
    }
    return LW_OK;
}

lw_status lw_message_shape(lw_message_reader reader, lw_shape *shape) {
    lw_ints dims = {0};
    LW_TRY(lw_message_ints(reader, "shape", &dims));
    if (dims.count > LW_MAX_RANK) {
        return LW_FAIL(reader.error, LW_ERROR_FORMAT, "\"shape\" has more than %d dimensions",
                       LW_MAX_RANK);
    }
    shape->rank = (int)dims.count;
    for (size_t i = 0; i < dims.count; i++) {
        shape->dims[i] = dims.values[i];
    }
    if (lw_shape_count(shape) < 0) {
        return wrong(reader, "shape", "neither negative nor too large for any memory");
    }
    return LW_OK;
}

lw_status lw_message_array(lw_message_reader reader, lw_array *array) {
    *array = (lw_array){0};
    size_t bytes = 0;
    LW_TRY(lw_message_dtype(reader, "dtype", &array->dtype));
    LW_TRY(lw_message_shape(reader, &array->shape));
    LW_TRY(lw_message_count(reader, "bytes", &bytes));
    if (bytes != lw_array_bytes(array)) {
        return LW_FAIL(reader.error, LW_ERROR_FORMAT,
                       "\"bytes\" is %zu, and the type and shape need %zu", bytes,
                       lw_array_bytes(array));
    }
    return LW_OK;
}

lw_status lw_message_quantisation(lw_message_reader reader, const lw_array *array,
                                  const lw_quantisation **value) {
    lw_quantisation *quantisation = lw_arena_alloc(reader.arena, 1, sizeof *quantisation);
    if (quantisation == NULL) {
        return LW_NO_MEMORY(reader.error);
    }
    *value = quantisation;
    reader.message = json_object_get(reader.message, "quantisation");
    LW_TRY(read_floats(reader, "scales", &quantisation->scales));
    LW_TRY(lw_message_ints(reader, "zero_points", &quantisation->zero_points));
    size_t count = quantisation->scales.count;
    if (count == 0 || quantisation->zero_points.count != count) {
        return wrong(reader, "zero_points", "as many as the scales, and at least one");
    }
    if (count > 1) {
        size_t axis = 0;
        LW_TRY(lw_message_count(reader, "axis", &axis));
        if (axis >= (size_t)array->shape.rank || (size_t)array->shape.dims[axis] != count) {
            return wrong(reader, "axis", "one whose size is the number of scales");
        }
        quantisation->axis = (int)axis;
    }
    return LW_OK;
}
