/* Making the messages of the runner protocol. */
#include "backends/runner/message.h"

const char *lw_fidelity_word(lw_fidelity fidelity) {
    static const char *const words[] = {[LW_FIDELITY_EXACT] = "exact",
                                        [LW_FIDELITY_CHANGED] = "changed",
                                        [LW_FIDELITY_UNKNOWN] = "unknown"};
    return words[fidelity];
}

json_t *lw_json_string(const char *string) {
    json_t *plain = json_string(string);
    if (plain != NULL) {
        return plain;
    }
    /* JSON holds only Unicode. No name holds a NUL, so that can mark a raw byte. */
    lw_text text = {0};
    for (const unsigned char *byte = (const unsigned char *)string; *byte != 0; byte++) {
        if (*byte < 0x80) {
            lw_text_append_bytes(&text, byte, 1);
        } else {
            lw_text_append_bytes(&text, "", 1);
            lw_text_format(&text, "%02x", *byte);
        }
    }
    json_t *escaped = text.failed ? NULL : json_stringn(lw_text_string(&text), text.length);
    lw_text_free(&text);
    return escaped;
}

/* Takes both references. */
static json_t *appended(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) != 0) {
        json_decref(list);
        return NULL;
    }
    return list;
}

json_t *lw_json_strings(const char *const *strings, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        list = appended(list, lw_json_string(strings[i]));
    }
    return list;
}

json_t *lw_json_int_list(lw_ints ints) {
    json_t *list = json_array();
    for (size_t i = 0; i < ints.count; i++) {
        list = appended(list, json_integer(ints.values[i]));
    }
    return list;
}

json_t *lw_json_attributes(lw_attributes attributes) {
    json_t *object = json_object();
    for (size_t i = 0; i < attributes.count; i++) {
        const lw_attribute *attribute = &attributes.values[i];
        if (json_object_set_new(object, attribute->name, lw_json_string(attribute->value)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

json_t *lw_json_quantisation(const lw_quantisation *quantisation) {
    json_t *scales = json_array();
    for (size_t i = 0; i < quantisation->scales.count; i++) {
        scales = appended(scales, json_real(quantisation->scales.values[i]));
    }
    return json_pack("{so so si}", "scales", scales, "zero_points",
                     lw_json_int_list(quantisation->zero_points), "axis", quantisation->axis);
}

json_t *lw_message_for_array(const char *type, const char *tensor, const lw_array *array) {
    lw_ints dims = {array->shape.dims, (size_t)array->shape.rank};
    return json_pack("{ss so ss so sI}", "type", type, "tensor", lw_json_string(tensor), "dtype",
                     lw_dtype_name(array->dtype), "shape", lw_json_int_list(dims), "bytes",
                     (json_int_t)lw_array_bytes(array));
}

static int append_to_line(const char *bytes, size_t count, void *line) {
    lw_text_append_bytes(line, bytes, count);
    return 0;
}

lw_status lw_message_format(json_t *message, lw_text *line, lw_error *error) {
    int failed = json_dump_callback(message, append_to_line, line, JSON_COMPACT);
    json_decref(message);
    lw_text_append(line, "\n");
    return failed ? LW_NO_MEMORY(error) : lw_text_status(line, error);
}
