/* A node's module and source line, from the metadata that PyTorch's exporter gives it. */
#include "graph/origin.h"

#include "formats/onnx/reader.h"

#include <string.h>

enum {
    NODE_METADATA = 9,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
};

/* The scopes are a Python list of strings, such as "['', 'layers.0', 'layers.0.mlp', 'linear_4']".
 * The last is the operator's name, and the one before it the whole path of its module. */
static lw_bytes innermost_module(lw_bytes scopes) {
    lw_bytes module = {0};
    lw_bytes last = {0};
    for (size_t i = 0; i < scopes.size; i++) {
        uint8_t quote = scopes.data[i];
        if (quote != '\'' && quote != '"') {
            continue;
        }
        size_t start = ++i;
        while (i < scopes.size && scopes.data[i] != quote) {
            i += scopes.data[i] == '\\' ? 2 : 1;
        }
        if (i < scopes.size) {
            module = last;
            last = (lw_bytes){scopes.data + start, i - start};
        }
    }
    return module;
}

/* A product that has taken in a batch norm has the norm's metadata. Its weight has kept the name of
 * its own module, whose line is lost. */
static lw_status take_module_of_weight(lw_draft *draft) {
    static const char suffix[] = ".weight";
    const char *name = draft->inputs.count > 1 ? draft->inputs.values[1] : "";
    size_t length = strlen(name) > strlen(suffix) ? strlen(name) - strlen(suffix) : 0;
    if (length == 0 || strcmp(name + length, suffix) != 0) {
        return LW_OK;
    }
    draft->origin = (lw_origin){.module = lw_arena_substring(draft->scratch, name, length)};
    return draft->origin.module != NULL ? LW_OK : LW_NO_MEMORY(draft->error);
}

lw_status lw_onnx_read_origin(lw_draft *draft, lw_bytes message) {
    static const char fusion[] = "FuseBatchNormInto";
    bool has_norm = false;
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field entry; lw_pb_find(&cursor, NODE_METADATA, &entry);) {
        lw_bytes key = lw_pb_first(entry.bytes, ENTRY_KEY).bytes;
        lw_bytes value = lw_pb_first(entry.bytes, ENTRY_VALUE).bytes;
        if (lw_bytes_equal(key, "pkg.torch.onnx.stack_trace")) {
            LW_TRY(lw_origin_from_stack(&draft->origin, value, draft->scratch, draft->error));
        }
        has_norm |= lw_bytes_equal(key, "pkg.onnxscript.rewriter.rule_name") && value.size > 0 &&
                    memmem(value.data, value.size, fusion, strlen(fusion)) != NULL;
        lw_bytes module = lw_bytes_equal(key, "pkg.torch.onnx.name_scopes")
                              ? innermost_module(value)
                              : (lw_bytes){0};
        if (module.size > 0) {
            draft->origin.module = lw_arena_substring(draft->scratch, module.data, module.size);
            LW_TRY(draft->origin.module != NULL ? LW_OK : LW_NO_MEMORY(draft->error));
        }
    }
    return has_norm ? take_module_of_weight(draft) : LW_OK;
}
