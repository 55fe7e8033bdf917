/* The operator sets that a model or a function imports. */
#include "formats/onnx/reader.h"

#include <string.h>

enum {
    OPSET_DOMAIN = 1,
    OPSET_VERSION = 2,
};

bool lw_onnx_is_newer(const char *domain, int64_t version) {
    const int64_t newest_default = 29;
    const int64_t newest_ml = 5;
    if (strcmp(domain, "ai.onnx.ml") == 0) {
        return version > newest_ml;
    }
    return version > (domain[0] == '\0' ? newest_default : 1);
}

const char *lw_onnx_plain_domain(const char *domain) {
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static lw_status read_opset(lw_onnx_reader *reader, lw_bytes message, lw_onnx_opset *opset) {
    opset->domain = "";
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == OPSET_DOMAIN) {
            LW_TRY(lw_pb_string(&field, &reader->arena, &opset->domain, reader->error));
        } else if (field.number == OPSET_VERSION) {
            opset->version = (int64_t)field.value;
        }
    }
    opset->domain = lw_onnx_plain_domain(opset->domain);
    return lw_pb_status(&cursor, reader->error);
}

lw_status lw_onnx_read_opsets(lw_onnx_reader *reader, lw_bytes message, uint32_t number,
                              lw_onnx_opsets *opsets) {
    lw_onnx_opset *items =
        lw_arena_alloc(&reader->arena, lw_pb_count(message, number), sizeof *items);
    if (items == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    *opsets = (lw_onnx_opsets){items, 0};
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_find(&cursor, number, &field);) {
        LW_TRY(read_opset(reader, field.bytes, &items[opsets->count++]));
    }
    return LW_OK;
}

int64_t lw_onnx_opset_of(lw_onnx_opsets opsets, const char *domain) {
    int64_t version = 0;
    for (size_t i = 0; i < opsets.count; i++) {
        if (strcmp(opsets.items[i].domain, domain) == 0) {
            version = opsets.items[i].version;
        }
    }
    return version;
}
