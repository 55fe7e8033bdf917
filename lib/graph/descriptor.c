/* Operations on whole descriptors, each a loop over the kind's fields. */
#include "graph/descriptor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

lw_descriptor lw_descriptor_default(lw_kind kind) {
    lw_descriptor descriptor;
    memset(&descriptor, 0, sizeof descriptor);
    descriptor.kind = kind;
    const lw_kind_info *info = lw_kind_describe(kind);
    for (size_t i = 0; info != NULL && i < info->field_count; i++) {
        double usual = isnan(info->fields[i].usual) ? 0 : info->fields[i].usual;
        lw_field_value value = {.integer = fabs(usual) < 0x1p63 ? (int64_t)usual : 0,
                                .real = usual};
        lw_field_set(&descriptor, &info->fields[i], value);
    }
    return descriptor;
}

bool lw_descriptor_equal(const lw_descriptor *a, const lw_descriptor *b) {
    const lw_kind_info *info = lw_kind_describe(a->kind);
    bool equal = info != NULL && a->kind == b->kind;
    for (size_t i = 0; equal && i < info->field_count; i++) {
        equal = lw_field_equal(a, b, &info->fields[i]);
    }
    return equal;
}

static lw_status validate_choice(const lw_field *field, int64_t choice, lw_error *error) {
    for (int64_t i = 0; field->words[i] != NULL; i++) {
        if (i == choice) {
            return LW_OK;
        }
    }
    return LW_FAIL(error, LW_ERROR_INVALID, "%" PRId64 " is not a value of %s", choice,
                   field->name);
}

lw_status lw_descriptor_validate(const lw_descriptor *descriptor, lw_error *error) {
    const lw_kind_info *info = lw_kind_describe(descriptor->kind);
    if (info == NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID, "%d is not a kind", (int)descriptor->kind);
    }
    for (size_t i = 0; i < info->field_count; i++) {
        const lw_field *field = &info->fields[i];
        lw_field_value value = lw_field_get(descriptor, field);
        if (field->type == LW_FIELD_CHOICE) {
            LW_TRY(validate_choice(field, value.integer, error));
        }
        for (size_t j = 0; field->type == LW_FIELD_CHOICES && j < value.ints.count; j++) {
            LW_TRY(validate_choice(field, value.ints.values[j], error));
        }
    }
    return LW_OK;
}

static bool own_attributes(lw_attributes *attributes, lw_arena *arena) {
    lw_attribute *copies = lw_arena_alloc(arena, attributes->count, sizeof *copies);
    bool copied = copies != NULL;
    for (size_t i = 0; copied && i < attributes->count; i++) {
        copies[i].name = lw_arena_string(arena, attributes->values[i].name);
        copies[i].value = lw_arena_string(arena, attributes->values[i].value);
        copied = copies[i].name != NULL && copies[i].value != NULL;
    }
    attributes->values = copies;
    return copied;
}

static bool own_value(lw_field_type type, lw_field_value *value, lw_arena *arena) {
    switch (type) {
    case LW_FIELD_INTS:
    case LW_FIELD_CHOICES:
        value->ints.values =
            lw_arena_copy(arena, value->ints.values, value->ints.count, sizeof(int64_t));
        return value->ints.values != NULL;
    case LW_FIELD_FLOATS:
        value->floats.values =
            lw_arena_copy(arena, value->floats.values, value->floats.count, sizeof(double));
        return value->floats.values != NULL;
    case LW_FIELD_TEXT:
        value->text = lw_arena_string(arena, value->text);
        return value->text != NULL;
    case LW_FIELD_ATTRIBUTES:
        return own_attributes(&value->attributes, arena);
    default:
        return true;
    }
}

lw_status lw_descriptor_own(lw_descriptor *descriptor, lw_arena *arena, lw_error *error) {
    const lw_kind_info *info = lw_kind_describe(descriptor->kind);
    for (size_t i = 0; i < info->field_count; i++) {
        lw_field_value value = lw_field_get(descriptor, &info->fields[i]);
        if (!own_value(info->fields[i].type, &value, arena)) {
            return LW_NO_MEMORY(error);
        }
        lw_field_set(descriptor, &info->fields[i], value);
    }
    return LW_OK;
}
