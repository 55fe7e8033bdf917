/* The table of formats, and their operators. */
#include "formats/format.h"

#include <string.h>

/* clang-format off */
const lw_format *const lw_formats[] = {
    /* Those with a mark of their own come before those known only by their structure. */
    &lw_format_openvino,
    &lw_format_tflite,
    &lw_format_pytorch,
    &lw_format_barracuda,
    &lw_format_armnn,
    &lw_format_mnn,
    &lw_format_paddle,
    &lw_format_onnx,
    NULL,
};
/* clang-format on */

static const lw_format *format_at(size_t format) {
    return format < LW_COUNT(lw_formats) ? lw_formats[format] : NULL;
}

const char *lw_format_name(size_t format) {
    return format_at(format) != NULL ? format_at(format)->name : NULL;
}

static const lw_operator *operator_at(const lw_format *format, size_t index) {
    for (const lw_operator_table *const *table = format->tables; *table != NULL; table++) {
        if (index < (*table)->count) {
            return (const void *)((const char *)(*table)->rows + index * (*table)->row_size);
        }
        index -= (*table)->count;
    }
    return NULL;
}

const lw_operator *lw_format_operator(size_t format, size_t index) {
    return format_at(format) != NULL ? operator_at(format_at(format), index) : NULL;
}

lw_status lw_index_operators(const lw_format *format, lw_map *index, lw_error *error) {
    const lw_operator *row = NULL;
    for (size_t i = 0; (row = operator_at(format, i)) != NULL; i++) {
        LW_TRY(lw_map_put(index, row->type, (void *)row, error));
    }
    return LW_OK;
}

bool lw_is_listed(const char *word, const char *list) {
    size_t wanted = strlen(word);
    while (*list != '\0') {
        size_t length = strcspn(list, " ");
        if (length == wanted && memcmp(list, word, length) == 0) {
            return true;
        }
        list += length + strspn(list + length, " ");
    }
    return false;
}
