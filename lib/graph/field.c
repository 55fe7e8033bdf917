/* Reading, writing and comparing the fields of any descriptor. */
#include "graph/descriptor.h"

#include <math.h>
#include <string.h>

uint32_t lw_field_bit(lw_kind kind, const lw_field *field) {
    return UINT32_C(1) << (field - lw_kind_describe(kind)->fields);
}

bool lw_field_is_runtime(const lw_descriptor *descriptor, const lw_field *field) {
    return (descriptor->runtime_fields & lw_field_bit(descriptor->kind, field)) != 0;
}

lw_field_value lw_field_get(const lw_descriptor *descriptor, const lw_field *field) {
    const void *member = (const char *)&descriptor->as + field->offset;
    lw_field_value value = {.text = ""};
    switch (field->type) {
    case LW_FIELD_BOOL:
        value.integer = *(const bool *)member;
        break;
    case LW_FIELD_INT:
        value.integer = *(const int64_t *)member;
        break;
    case LW_FIELD_DTYPE:
    case LW_FIELD_CHOICE:
        value.integer = *(const int *)member;
        break;
    case LW_FIELD_FLOAT:
        value.real = *(const double *)member;
        break;
    case LW_FIELD_INTS:
    case LW_FIELD_CHOICES:
        value.ints = *(const lw_ints *)member;
        break;
    case LW_FIELD_FLOATS:
        value.floats = *(const lw_floats *)member;
        break;
    case LW_FIELD_TEXT:
        value.text = *(const char *const *)member != NULL ? *(const char *const *)member : "";
        break;
    case LW_FIELD_ATTRIBUTES:
        value.attributes = *(const lw_attributes *)member;
        break;
    }
    return value;
}

lw_field_value lw_field_named(const lw_descriptor *descriptor, const char *name) {
    const lw_field *field = lw_kind_find_field(descriptor->kind, name);
    return field != NULL ? lw_field_get(descriptor, field) : (lw_field_value){0};
}

void lw_field_set(lw_descriptor *descriptor, const lw_field *field, lw_field_value value) {
    void *member = (char *)&descriptor->as + field->offset;
    switch (field->type) {
    case LW_FIELD_BOOL:
        *(bool *)member = value.integer != 0;
        break;
    case LW_FIELD_INT:
        *(int64_t *)member = value.integer;
        break;
    case LW_FIELD_DTYPE:
    case LW_FIELD_CHOICE:
        *(int *)member = (int)value.integer;
        break;
    case LW_FIELD_FLOAT:
        *(double *)member = value.real;
        break;
    case LW_FIELD_INTS:
    case LW_FIELD_CHOICES:
        *(lw_ints *)member = value.ints;
        break;
    case LW_FIELD_FLOATS:
        *(lw_floats *)member = value.floats;
        break;
    case LW_FIELD_TEXT:
        *(const char **)member = value.text;
        break;
    case LW_FIELD_ATTRIBUTES:
        *(lw_attributes *)member = value.attributes;
        break;
    }
}

bool lw_number_equal(double a, double b) {
    return a == b || (isnan(a) && isnan(b)) ||
           (isfinite(a) && isfinite(b) && a != 0 && b != 0 && ((float)a == b || (float)b == a));
}

bool lw_field_is_default(const lw_descriptor *descriptor, const lw_field *field) {
    if (lw_field_is_runtime(descriptor, field)) {
        return false;
    }
    lw_field_value value = lw_field_get(descriptor, field);
    bool usual = value.text[0] == '\0' && value.attributes.count == 0;
    for (size_t i = 0; i < value.ints.count; i++) {
        usual = usual && (double)value.ints.values[i] == field->usual;
    }
    for (size_t i = 0; i < value.floats.count; i++) {
        usual = usual && value.floats.values[i] == field->usual;
    }
    switch (field->type) {
    case LW_FIELD_FLOAT:
        return !isnan(field->usual) && lw_number_equal(value.real, field->usual);
    case LW_FIELD_BOOL:
    case LW_FIELD_INT:
    case LW_FIELD_DTYPE:
    case LW_FIELD_CHOICE:
        return (double)value.integer == field->usual;
    default:
        return usual;
    }
}

bool lw_field_equal(const lw_descriptor *a, const lw_descriptor *b, const lw_field *field) {
    if (lw_field_is_runtime(a, field) || lw_field_is_runtime(b, field)) {
        return lw_field_is_runtime(a, field) == lw_field_is_runtime(b, field);
    }
    /* The members that a type does not use are empty on both sides. */
    lw_field_value left = lw_field_get(a, field);
    lw_field_value right = lw_field_get(b, field);
    bool equal = left.integer == right.integer && lw_number_equal(left.real, right.real) &&
                 strcmp(left.text, right.text) == 0 && left.ints.count == right.ints.count &&
                 left.floats.count == right.floats.count &&
                 left.attributes.count == right.attributes.count;
    for (size_t i = 0; equal && i < left.ints.count; i++) {
        equal = left.ints.values[i] == right.ints.values[i];
    }
    for (size_t i = 0; equal && i < left.floats.count; i++) {
        equal = lw_number_equal(left.floats.values[i], right.floats.values[i]);
    }
    for (size_t i = 0; equal && i < left.attributes.count; i++) {
        equal = strcmp(left.attributes.values[i].name, right.attributes.values[i].name) == 0 &&
                strcmp(left.attributes.values[i].value, right.attributes.values[i].value) == 0;
    }
    return equal;
}

static lw_status fill_list(const lw_field *field, const lw_array *array, lw_arena *arena,
                           lw_field_value *value, lw_error *error) {
    size_t count = lw_array_count(array);
    void *items = lw_arena_alloc(arena, count, sizeof(int64_t));
    if (items == NULL) {
        return LW_NO_MEMORY(error);
    }
    if (field->type == LW_FIELD_INTS) {
        lw_array_read_ints(array, 0, count, items);
        value->ints = (lw_ints){items, count};
    } else {
        lw_array_read(array, 0, count, items);
        value->floats = (lw_floats){items, count};
    }
    return LW_OK;
}

static lw_status fill_scalar(const lw_field *field, const lw_array *array, lw_field_value *value,
                             lw_error *error) {
    if (lw_array_count(array) != 1) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s has %zu elements, and must have one",
                       field->name, lw_array_count(array));
    }
    value->integer = lw_array_get_int(array, 0);
    value->real = lw_array_get(array, 0);
    if (field->type == LW_FIELD_FLOAT && lw_dtype_is_integer(array->dtype)) {
        int64_t storage = 0;
        lw_array stored = {.dtype = array->dtype, .data = &storage};
        lw_array_set(&stored, 0, value->real);
        if (lw_array_get_int(&stored, 0) != value->integer) {
            return LW_FAIL(error, LW_ERROR_LIMIT, "%s is an integer of more than 53 bits",
                           field->name);
        }
    }
    return LW_OK;
}

lw_status lw_field_fill(lw_descriptor *descriptor, const lw_field *field, const lw_array *array,
                        lw_arena *arena, lw_error *error) {
    lw_field_value value = {0};
    bool is_list = field->type == LW_FIELD_INTS || field->type == LW_FIELD_FLOATS;
    bool is_scalar = field->type == LW_FIELD_BOOL || field->type == LW_FIELD_INT ||
                     field->type == LW_FIELD_FLOAT;
    if (!lw_dtype_is_numeric(array->dtype) || !(is_list || is_scalar)) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%s cannot come from a tensor of type %s",
                       field->name, lw_dtype_name(array->dtype));
    }
    LW_TRY(is_list ? fill_list(field, array, arena, &value, error)
                   : fill_scalar(field, array, &value, error));
    lw_field_set(descriptor, field, value);
    descriptor->runtime_fields &= ~lw_field_bit(descriptor->kind, field);
    return LW_OK;
}
