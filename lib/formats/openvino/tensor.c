/* Parameters and constants. */
#include "formats/openvino/node.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

static lw_status parse_shape(lw_ir_reader *reader, const char *text, lw_shape *shape) {
    *shape = (lw_shape){.rank = strstr(text, "...") != NULL ? LW_RANK_UNKNOWN : 0};
    char *rest = lw_arena_string(&reader->document.arena, text);
    if (rest == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    while (rest != NULL && shape->rank >= 0) {
        const char *size = strsep(&rest, ", []");
        if (size[0] == '\0') {
            continue;
        }
        if (shape->rank == LW_MAX_RANK) {
            return LW_FAIL(reader->error, LW_ERROR_LIMIT, "it has more than %d axes", LW_MAX_RANK);
        }
        if (!lw_ir_parse_dim(size, &shape->dims[shape->rank++])) {
            return LW_FAIL(reader->error, LW_ERROR_FORMAT, "\"%.200s\" is not a shape", text);
        }
    }
    return LW_OK;
}

/* The first files of version 10 state these only on the port. */
lw_status lw_ir_describe(lw_ir_reader *reader, const lw_ir_layer *layer, lw_tensor_spec *spec) {
    const xmlNode *data = lw_ir_child(layer->element, "data");
    const char *type = lw_ir_property(data, "element_type", NULL);
    const char *shape = lw_ir_property(data, "shape", NULL);
    *spec = (lw_tensor_spec){
        .name = layer->outputs[0].tensor,
        .dtype = type != NULL ? lw_ir_dtype(type) : layer->outputs[0].dtype,
        .shape = layer->outputs[0].shape,
    };
    return shape != NULL ? parse_shape(reader, shape, &spec->shape) : LW_OK;
}

static lw_status locate(const lw_ir_reader *reader, const xmlNode *data, lw_tensor_spec *spec) {
    int64_t offset = 0;
    int64_t size = 0;
    if (!lw_parse_int(lw_ir_property(data, "offset", ""), &offset) ||
        !lw_parse_int(lw_ir_property(data, "size", ""), &size) || offset < 0 || size < 0 ||
        lw_shape_count(&spec->shape) < 0) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "it lacks an offset, a size or a fixed shape");
    }
    size_t needed = lw_array_bytes(&(lw_array){spec->dtype, spec->shape, NULL});
    if ((uint64_t)size < needed) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "its size is %" PRId64 " bytes, and its shape needs %zu", size, needed);
    }
    if ((uint64_t)offset + (uint64_t)size > reader->weights.size) {
        return LW_FAIL(
            reader->error, LW_ERROR_FORMAT,
            "it ends at byte %" PRIu64
            " of a weights file of %zu bytes, which is cut short or belongs to another model",
            (uint64_t)offset + (uint64_t)size, reader->weights.size);
    }
    if (!lw_dtype_is_numeric(spec->dtype)) {
        spec->missing = "its type is not one that Layerwalk reads";
        spec->fingerprint =
            XXH3_64bits(size > 0 ? reader->weights.data + offset : NULL, (size_t)size);
        return LW_OK;
    }
    spec->data = needed > 0 ? reader->weights.data + offset : NULL;
    spec->borrow = true;
    return LW_OK;
}

lw_status lw_ir_add_constant(lw_ir_reader *reader, const lw_ir_layer *layer) {
    lw_tensor_spec spec;
    LW_TRY(lw_ir_describe(reader, layer, &spec));
    spec.missing = reader->missing;
    if (spec.missing == NULL) {
        LW_TRY(locate(reader, lw_ir_child(layer->element, "data"), &spec));
    }
    return lw_builder_add_constant(reader->builder, &spec, reader->error);
}
