/* Describing a node that no converter understands. */
#include "formats/onnx/reader.h"

#include <inttypes.h>
#include <xxhash.h>

/* A tensor is too large to spell out, but a change to it must change the text. */
static lw_status append_tensor(lw_onnx_reader *reader, lw_text *text, lw_bytes message) {
    lw_tensor_spec spec;
    LW_TRY(lw_onnx_read_weight(reader, message, &spec));
    lw_array array = {spec.dtype, spec.shape, (void *)spec.data};
    lw_bytes content = spec.data != NULL ? (lw_bytes){spec.data, lw_array_bytes(&array)} : message;
    lw_text_append(text, lw_dtype_name(spec.dtype));
    lw_text_shape(text, NULL, &spec.shape);
    lw_text_format(text, " #%016" PRIx64,
                   spec.fingerprint != LW_FINGERPRINT_NONE
                       ? spec.fingerprint
                       : (uint64_t)XXH3_64bits(content.data, content.size));
    return LW_OK;
}

static lw_status append_item(lw_onnx_reader *reader, lw_text *text, lw_onnx_attribute_type type,
                             lw_bytes item) {
    if (type == LW_ONNX_TENSOR) {
        return append_tensor(reader, text, item);
    }
    if (type == LW_ONNX_GRAPH || type == LW_ONNX_GRAPHS) {
        lw_text_append(text, "graph");
    } else if (type != LW_ONNX_STRING && type != LW_ONNX_STRINGS) {
        lw_text_format(text, "#%016" PRIx64, (uint64_t)XXH3_64bits(item.data, item.size));
    } else {
        for (size_t i = 0; i < item.size; i++) {
            bool is_separator = type == LW_ONNX_STRINGS && item.data[i] == ',' &&
                                i + 1 < item.size && item.data[i + 1] == ' ';
            if (item.data[i] == 0 || is_separator) {
                lw_text_format(text, "\\x%02x", item.data[i]);
            } else {
                lw_text_append_bytes(text, &item.data[i], 1);
            }
        }
    }
    return LW_OK;
}

static lw_status append_value(lw_onnx_reader *reader, lw_text *text,
                              const lw_onnx_attribute *attribute) {
    switch (attribute->type) {
    case LW_ONNX_INT:
        lw_text_format(text, "%" PRId64, attribute->ints.count > 0 ? attribute->ints.values[0] : 0);
        return LW_OK;
    case LW_ONNX_FLOAT:
        lw_text_number(text, attribute->floats.count > 0 ? attribute->floats.values[0] : 0);
        return LW_OK;
    case LW_ONNX_INTS:
        lw_text_ints(text, attribute->ints);
        return LW_OK;
    case LW_ONNX_FLOATS:
        lw_text_floats(text, attribute->floats);
        return LW_OK;
    default:
        break;
    }
    bool is_list = attribute->type == LW_ONNX_STRINGS || attribute->item_count > 1;
    lw_text_append(text, is_list ? "[" : "");
    for (size_t i = 0; i < attribute->item_count; i++) {
        lw_text_append(text, i > 0 ? ", " : "");
        LW_TRY(append_item(reader, text, attribute->type, attribute->items[i]));
    }
    lw_text_append(text, is_list ? "]" : "");
    return LW_OK;
}

static lw_status describe_attributes(lw_onnx_node *node, lw_attribute *attributes, lw_text *text) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        lw_text_clear(text);
        LW_TRY(append_value(node->reader, text, &node->attributes[i]));
        attributes[i].name = node->attributes[i].name;
        attributes[i].value = lw_arena_string(node->draft.scratch, lw_text_string(text));
        if (attributes[i].value == NULL) {
            return LW_NO_MEMORY(node->reader->error);
        }
    }
    return lw_text_status(text, node->reader->error);
}

lw_status lw_onnx_make_opaque(lw_onnx_node *node) {
    lw_attribute *attributes =
        lw_draft_scratch(&node->draft, node->attribute_count + 2, sizeof *attributes);
    LW_TRY(node->draft.status);
    node->graph_count = 0;
    lw_text text = {0};
    lw_status status = describe_attributes(node, attributes, &text);
    lw_text_free(&text);
    LW_TRY(status);
    size_t count = node->attribute_count;
    if (node->overload[0] != '\0') {
        attributes[count++] = (lw_attribute){"operator_overload", node->overload};
    }
    if (lw_onnx_is_newer(node->draft.domain, node->opset)) {
        attributes[count++] = (lw_attribute){
            "operator_version", lw_draft_format(&node->draft, "%" PRId64, node->opset)};
    }
    lw_draft_make_opaque(&node->draft, attributes, count);
    return LW_OK;
}
