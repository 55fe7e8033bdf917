/* The types, values and attributes of a JSON program. */
#include "formats/paddle/json_values.h"

#include <math.h>
#include <string.h>

const char *lw_paddle_json_tag(const json_t *object) {
    const char *tag = json_string_value(json_object_get(object, "#"));
    return tag != NULL ? tag : "";
}

static lw_dtype dtype_of(const json_t *type) {
    static const struct {
        const char *tag;
        lw_dtype dtype;
    } rows[] = {
        {"0.t_bool", LW_BOOL},   {"0.t_i8", LW_INT8},       {"0.t_ui8", LW_UINT8},
        {"0.t_i16", LW_INT16},   {"0.t_i32", LW_INT32},     {"0.t_i64", LW_INT64},
        {"0.t_f16", LW_FLOAT16}, {"0.t_bf16", LW_BFLOAT16}, {"0.t_f32", LW_FLOAT32},
        {"0.t_f64", LW_FLOAT64}, {"0.t_c64", LW_COMPLEX64}, {"0.t_c128", LW_COMPLEX128},
    };
    for (size_t i = 0; i < LW_COUNT(rows); i++) {
        if (strcmp(lw_paddle_json_tag(type), rows[i].tag) == 0) {
            return rows[i].dtype;
        }
    }
    return LW_DTYPE_UNKNOWN;
}

static lw_status new_variable(lw_paddle_reader *reader, const char *name, const json_t *type,
                              lw_paddle_variable **variable) {
    if (name == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    LW_PADDLE_ALLOCATE(reader, *variable, 1);
    **variable = (lw_paddle_variable){.name = name, .writes = 1, .shape.rank = LW_RANK_UNKNOWN};
    if (strcmp(lw_paddle_json_tag(type), "0.t_dtensor") != 0) {
        return LW_OK;
    }
    const json_t *dims = json_array_get(json_object_get(type, "D"), 1);
    if (json_array_size(dims) > LW_MAX_RANK) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT, "\"%s\" has rank %zu; the limit is %d", name,
                       json_array_size(dims), LW_MAX_RANK);
    }
    (*variable)->dtype = dtype_of(json_array_get(json_object_get(type, "D"), 0));
    (*variable)->shape.rank = (int)json_array_size(dims);
    for (size_t axis = 0; axis < json_array_size(dims); axis++) {
        int64_t size = json_integer_value(json_array_get(dims, axis));
        (*variable)->shape.dims[axis] = size < 0 ? LW_DIM_UNKNOWN : size;
    }
    return LW_OK;
}

/* Results count up from 1 and arguments down from -1. 0 is a value that is left out. */
static long long number_of(const json_t *value) {
    const json_t *number = json_object_get(value, "%");
    return json_integer_value(number != NULL ? number : json_object_get(value, "#"));
}

lw_status lw_paddle_alias_value(lw_paddle_reader *reader, const json_t *value,
                                lw_paddle_variable *variable) {
    const char *key = lw_arena_format(&reader->arena, "%lld", number_of(value));
    return key != NULL ? lw_map_put(&reader->variables, key, variable, reader->error)
                       : LW_NO_MEMORY(reader->error);
}

lw_status lw_paddle_define_value(lw_paddle_reader *reader, const json_t *value, const char *stem,
                                 lw_paddle_variable **variable) {
    const json_t *type = json_object_get(value, "TT");
    const char *name = lw_arena_format(&reader->arena, "%s_%lld", stem, number_of(value));
    LW_TRY(new_variable(reader, name, type, variable));
    if (strcmp(lw_paddle_json_tag(type), "0.t_vec") == 0) {
        const json_t *types = json_object_get(type, "D");
        lw_paddle_slot *members = &(*variable)->members;
        (*variable)->is_list = true;
        members->count = json_array_size(types);
        LW_PADDLE_ALLOCATE(reader, members->variables, members->count);
        for (size_t i = 0; i < members->count; i++) {
            LW_TRY(new_variable(reader, lw_arena_format(&reader->arena, "%s.%zu", name, i),
                                json_array_get(types, i), &members->variables[i]));
        }
    }
    return lw_paddle_alias_value(reader, value, *variable);
}

static lw_status fill_slot(lw_paddle_reader *reader, lw_paddle_variable *variable,
                           lw_paddle_slot *slot) {
    if (variable->is_list) {
        *slot = variable->members;
        return LW_OK;
    }
    LW_PADDLE_ALLOCATE(reader, slot->variables, 1);
    slot->variables[slot->count++] = variable;
    return LW_OK;
}

/* Gives whether it is a real number. Those that JSON cannot write are spelt out. */
static bool read_number(const json_t *item, int64_t *whole, double *real) {
    const json_t *number = json_is_object(item) ? json_object_get(item, "D") : item;
    const char *word = json_string_value(json_object_get(item, "VD"));
    if (word != NULL) {
        double infinity = word[0] == '-' ? -INFINITY : INFINITY;
        *real = strcmp(word, "NaN") == 0 ? NAN : infinity;
        return true;
    }
    if (json_is_real(number)) {
        *real = json_real_value(number);
        *whole = fabs(*real) < 0x1p63 ? (int64_t)*real : 0;
        return true;
    }
    *whole = json_is_true(number) ? 1 : json_integer_value(number);
    *real = (double)*whole;
    return false;
}

static const char *text_at(const json_t *list, size_t index) {
    return json_string_value(json_object_get(json_array_get(list, index), "D"));
}

static lw_status read_texts(lw_paddle_reader *reader, const json_t *list, const char **joined) {
    lw_text text = {0};
    for (size_t i = 0; text_at(list, i) != NULL; i++) {
        lw_text_format(&text, "%s%s", i > 0 ? ", " : "", text_at(list, i));
    }
    *joined = text.failed ? NULL : lw_arena_format(&reader->arena, "[%s]", lw_text_string(&text));
    lw_text_free(&text);
    return *joined != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
}

static lw_status read_attribute(lw_paddle_reader *reader, const json_t *source,
                                lw_paddle_attribute *attribute) {
    const json_t *value = json_object_get(source, "AT");
    const json_t *data = json_object_get(value, "D");
    attribute->name = json_string_value(json_object_get(source, "N"));
    if (attribute->name == NULL) {
        return LW_PADDLE_DAMAGED(reader, "an attribute has no name");
    }
    attribute->text = json_string_value(data);
    if (attribute->text != NULL) {
        return LW_OK;
    }
    if (text_at(data, 0) != NULL) {
        return read_texts(reader, data, &attribute->text);
    }
    if (strcmp(lw_paddle_json_tag(value), "1.a_scalar") == 0) {
        value = json_array_get(data, 1); /* After the name of its type. */
        data = value;
    }
    attribute->is_list = json_is_array(data);
    size_t count = attribute->is_list ? json_array_size(data) : 1;
    int64_t *ints = NULL;
    double *floats = NULL;
    LW_PADDLE_ALLOCATE(reader, ints, count);
    LW_PADDLE_ALLOCATE(reader, floats, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = attribute->is_list ? json_array_get(data, i) : value;
        attribute->is_real = read_number(item, &ints[i], &floats[i]) || attribute->is_real;
    }
    attribute->ints = (lw_ints){ints, count};
    attribute->floats = (lw_floats){floats, count};
    return LW_OK;
}

static lw_status read_operand(lw_paddle_reader *reader, const json_t *value, lw_paddle_slot *slot) {
    if (number_of(value) == 0) {
        return LW_OK;
    }
    const char *key = lw_arena_format(&reader->arena, "%lld", number_of(value));
    lw_paddle_variable *variable = key != NULL ? lw_map_get(&reader->variables, key) : NULL;
    if (variable == NULL) {
        return LW_PADDLE_DAMAGED(reader, "value %lld is used before it is made", number_of(value));
    }
    return fill_slot(reader, variable, slot);
}

lw_status lw_paddle_read_json_node(lw_paddle_reader *reader, const json_t *source,
                                   lw_paddle_node *node) {
    const json_t *inputs = json_object_get(source, "I");
    const json_t *outputs = json_object_get(source, "O");
    const json_t *attributes = json_object_get(source, "A");
    *node = (lw_paddle_node){
        .type = lw_paddle_json_tag(source),
        .input_count = json_array_size(inputs),
        .output_count = json_array_size(outputs),
        .attribute_count = json_array_size(attributes),
    };
    LW_PADDLE_ALLOCATE(reader, node->inputs, node->input_count);
    LW_PADDLE_ALLOCATE(reader, node->outputs, node->output_count);
    LW_PADDLE_ALLOCATE(reader, node->attributes, node->attribute_count);
    for (size_t i = 0; i < node->input_count; i++) {
        LW_TRY(read_operand(reader, json_array_get(inputs, i), &node->inputs[i]));
    }
    const char *dot = strchr(node->type, '.');
    for (size_t i = 0; i < node->output_count; i++) {
        const json_t *value = json_array_get(outputs, i);
        lw_paddle_variable *variable = NULL;
        if (number_of(value) != 0) {
            LW_TRY(lw_paddle_define_value(reader, value, dot != NULL ? dot + 1 : node->type,
                                          &variable));
            LW_TRY(fill_slot(reader, variable, &node->outputs[i]));
        }
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        LW_TRY(read_attribute(reader, json_array_get(attributes, i), &node->attributes[i]));
    }
    return LW_OK;
}
