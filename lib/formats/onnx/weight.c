/* Weights: in the file, in external files, sparse, or the values of Constant nodes. */
#include "base/tensor_proto.h"
#include "formats/onnx/reader.h"

#include <inttypes.h>
#include <string.h>

enum {
    SPARSE_VALUES = 1,
    SPARSE_INDICES = 2,
    SPARSE_DIMS = 3,
};

/* A few bytes of file must not be able to ask for any amount of memory. */
static const size_t largest_sparse_weight = (size_t)1 << 30;

static bool stays_in_folder(const char *location) {
    if (location[0] == '/') {
        return false;
    }
    for (const char *part = location; *part != '\0';) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            return false;
        }
        part += length + strspn(part + length, "/");
    }
    return true;
}

/* A model whose weights file is absent can still be looked at, so that is not an error here. */
static lw_status map_location(lw_onnx_reader *reader, const lw_tensor_proto *tensor, lw_bytes *file,
                              lw_tensor_spec *spec) {
    lw_error *error = reader->error;
    if (!stays_in_folder(tensor->location)) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "the data of \"%s\" is at \"%s\", outside the model's folder", tensor->name,
                       tensor->location);
    }
    const char *path = lw_arena_format(&reader->arena, "%s%s", reader->folder, tensor->location);
    if (path == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_status status = lw_map_companion(reader->builder, path, file, error);
    if (status == LW_ERROR_IO) {
        spec->missing = lw_arena_format(&reader->arena, "%s: %s", path, error->message);
        return spec->missing != NULL ? LW_OK : LW_NO_MEMORY(error);
    }
    return status;
}

static lw_status find_elements(lw_onnx_reader *reader, const lw_tensor_proto *tensor, lw_bytes file,
                               lw_tensor_spec *spec) {
    lw_error *error = reader->error;
    size_t bytes = lw_array_bytes(&tensor->array);
    if (tensor->length > 0 && (size_t)tensor->length != bytes) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "\"%s\" has %" PRId64 " bytes of external data, and its shape needs %zu",
                       tensor->name, tensor->length, bytes);
    }
    size_t end = (size_t)tensor->offset + bytes;
    if (end > file.size) {
        return LW_FAIL(
            error, LW_ERROR_FORMAT,
            "%s%s is truncated, or is a Git LFS pointer: it has %zu bytes, and \"%s\" ends "
            "at byte %zu",
            reader->folder, tensor->location, file.size, tensor->name, end);
    }
    spec->data = bytes > 0 ? (const void *)(file.data + tensor->offset) : "";
    return LW_OK;
}

lw_status lw_onnx_read_weight(lw_onnx_reader *reader, lw_bytes message, lw_tensor_spec *spec) {
    lw_tensor_proto tensor;
    LW_TRY(lw_tensor_proto_read(message, &reader->builder->network->arena, &tensor, reader->error));
    *spec = (lw_tensor_spec){
        .name = tensor.name,
        .dtype = tensor.array.dtype,
        .shape = tensor.array.shape,
        .data = tensor.array.data,
        .borrow = true,
    };
    /* Also for elements that only a runtime would read. */
    lw_bytes file = reader->container;
    LW_TRY(tensor.location != NULL && file.data == NULL ? map_location(reader, &tensor, &file, spec)
                                                        : LW_OK);
    if (!lw_dtype_is_numeric(spec->dtype)) {
        spec->missing = "its elements are not real numbers";
        spec->fingerprint = tensor.fingerprint;
        return LW_OK;
    }
    bool is_external = tensor.location != NULL && spec->missing == NULL;
    return is_external ? find_elements(reader, &tensor, file, spec) : LW_OK;
}

/* An index is either flat, or a row of coordinates. Returns -1 if it is out of range. */
static int64_t sparse_position(const lw_array *indices, size_t entry, const lw_shape *shape) {
    if (indices->shape.rank == 1) {
        int64_t position = lw_array_get_int(indices, entry);
        return position < lw_shape_count(shape) ? position : -1;
    }
    int64_t position = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t coordinate = lw_array_get_int(indices, entry * (size_t)shape->rank + (size_t)axis);
        if (coordinate < 0 || coordinate >= shape->dims[axis]) {
            return -1;
        }
        position = position * shape->dims[axis] + coordinate;
    }
    return position;
}

static lw_status densify(lw_onnx_reader *reader, const lw_array *values, const lw_array *indices,
                         lw_tensor_spec *spec) {
    lw_array dense = {spec->dtype, spec->shape, NULL};
    size_t count = lw_array_count(values);
    size_t per_entry = indices->shape.rank == 1 ? 1 : (size_t)dense.shape.rank;
    if (lw_shape_count(&dense.shape) < 0 || lw_array_bytes(&dense) > largest_sparse_weight) {
        return LW_FAIL(reader->error, LW_ERROR_LIMIT, "sparse weight \"%s\" expands past 1 GiB",
                       spec->name);
    }
    dense.data = lw_arena_alloc(&reader->builder->network->arena, lw_array_bytes(&dense), 1);
    if (dense.data == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    bool fits = indices->data != NULL && lw_array_count(indices) == count * per_entry;
    for (size_t i = 0; i < count; i++) {
        int64_t position = fits ? sparse_position(indices, i, &dense.shape) : -1;
        if (position < 0) {
            return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                           "the indices of sparse weight \"%s\" do not fit it", spec->name);
        }
        lw_array_copy(&dense, (size_t)position, values, i, 1);
    }
    spec->data = dense.data;
    return LW_OK;
}

lw_status lw_onnx_read_sparse_weight(lw_onnx_reader *reader, lw_bytes message,
                                     lw_tensor_spec *spec) {
    *spec = (lw_tensor_spec){0};
    lw_tensor_spec indices = {0};
    lw_pb_cursor cursor = lw_pb_open(message);
    for (lw_pb_field field; lw_pb_next(&cursor, &field);) {
        if (field.number == SPARSE_VALUES || field.number == SPARSE_INDICES) {
            LW_TRY(lw_onnx_read_weight(reader, field.bytes,
                                       field.number == SPARSE_VALUES ? spec : &indices));
        }
    }
    lw_array values = {spec->dtype, spec->shape, (void *)spec->data};
    size_t rank = 0;
    LW_TRY(lw_pb_repeated(message, SPARSE_DIMS, LW_PB_VARINT, (uint64_t *)spec->shape.dims,
                          LW_MAX_RANK, &rank, reader->error));
    if (spec->name == NULL || rank > LW_MAX_RANK) {
        return LW_FAIL(reader->error, LW_ERROR_FORMAT,
                       "a sparse weight has no values, or more than %d axes", LW_MAX_RANK);
    }
    spec->shape.rank = (int)rank;
    spec->missing = spec->missing != NULL ? spec->missing : indices.missing;
    if (spec->missing != NULL) {
        return LW_OK;
    }
    return densify(reader, &values, &(lw_array){indices.dtype, indices.shape, (void *)indices.data},
                   spec);
}

/* A constant whose numbers are the attribute itself. */
static lw_status read_literal(lw_onnx_node *node, const lw_onnx_attribute *value,
                              lw_tensor_spec *spec) {
    bool is_list = value->type == LW_ONNX_INTS || value->type == LW_ONNX_FLOATS;
    bool is_float = value->type == LW_ONNX_FLOAT || value->type == LW_ONNX_FLOATS;
    size_t count = value->ints.count + value->floats.count;
    lw_array array = {is_float ? LW_FLOAT32 : LW_INT64, {is_list, {(int64_t)count}}, NULL};
    array.data = lw_draft_scratch(&node->draft, count + 1, sizeof(int64_t));
    LW_TRY(node->draft.status);
    if (is_float) {
        lw_array_write(&array, 0, count, value->floats.values);
    } else {
        lw_array_write_ints(&array, 0, count, value->ints.values);
    }
    *spec = (lw_tensor_spec){.dtype = array.dtype, .shape = array.shape, .data = array.data};
    return LW_OK;
}

/* A retired operator: a list of floats, and their shape. */
static lw_status add_given_tensor(lw_onnx_node *node, bool *added) {
    lw_ints dims = lw_onnx_ints(node, "shape");
    lw_floats values = lw_onnx_floats(node, "values");
    if (node->draft.inputs.count > 0 || node->attribute_count != 2 || dims.count > LW_MAX_RANK) {
        return LW_OK;
    }
    lw_tensor_spec spec = {.name = node->draft.outputs.values[0], .dtype = LW_FLOAT32};
    for (; (size_t)spec.shape.rank < dims.count; spec.shape.rank++) {
        spec.shape.dims[spec.shape.rank] = dims.values[spec.shape.rank];
    }
    lw_array array = {LW_FLOAT32, spec.shape,
                      lw_draft_scratch(&node->draft, values.count, sizeof(float))};
    LW_TRY(node->draft.status);
    if (lw_shape_count(&spec.shape) != (int64_t)values.count) {
        return LW_OK;
    }
    lw_array_write(&array, 0, values.count, values.values);
    spec.data = array.data;
    *added = true;
    return lw_builder_add_constant(node->reader->builder, &spec, node->reader->error);
}

lw_status lw_onnx_add_constant_node(lw_onnx_node *node, bool *added) {
    *added = false;
    if (node->draft.domain[0] != '\0' || node->draft.outputs.count != 1) {
        return LW_OK;
    }
    if (strcmp(node->draft.type, "GivenTensorFill") == 0) {
        return add_given_tensor(node, added);
    }
    if (strcmp(node->draft.type, "Constant") != 0 || node->attribute_count != 1) {
        return LW_OK;
    }
    const lw_onnx_attribute *value = &node->attributes[0];
    lw_tensor_spec spec;
    if (value->type == LW_ONNX_TENSOR && value->item_count == 1) {
        LW_TRY(lw_onnx_read_weight(node->reader, value->items[0], &spec));
    } else if (value->type == LW_ONNX_SPARSE_TENSOR && value->item_count == 1) {
        LW_TRY(lw_onnx_read_sparse_weight(node->reader, value->items[0], &spec));
    } else if (value->ints.values != NULL || value->floats.values != NULL) {
        LW_TRY(read_literal(node, value, &spec));
    } else {
        return LW_OK;
    }
    *added = true;
    spec.name = node->draft.outputs.values[0];
    return lw_builder_add_constant(node->reader->builder, &spec, node->reader->error);
}
