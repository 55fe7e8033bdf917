/* Weights. An entry of the archive holds raw memory, and each weight is a strided view of one. */
#include "formats/pytorch/reader.h"
#include "ops/support/view.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* A stride of 0 repeats elements. A weight may have so many more than its entry. */
    MOST_REPEATED = 1 << 24,
};

static const char *const folders[] = {"weights", "constants"};

static lw_status refuse_pickles(lw_torch_reader *reader, json_t *payloads) {
    const char *path = NULL;
    const json_t *payload = NULL;
    json_object_foreach(payloads, path, payload) {
        if (!json_is_false(json_object_get(payload, "use_pickle"))) {
            return LW_FAIL(reader->error, LW_ERROR_UNSUPPORTED,
                           "weight \"%s\" is a pickle, which could run code; export the model with "
                           "plain tensors in place of subclasses and objects",
                           path);
        }
    }
    return LW_OK;
}

static lw_status require_little_endian(lw_torch_reader *reader) {
    lw_bytes order = {0};
    if (lw_torch_archive_has(&reader->archive, "byteorder")) {
        LW_TRY(lw_torch_archive_read(&reader->archive, "byteorder", &order, reader->error));
    }
    if (order.size >= strlen("big") && memcmp(order.data, "big", strlen("big")) == 0) {
        return LW_FAIL(reader->error, LW_ERROR_UNSUPPORTED, "its weights are big-endian");
    }
    return LW_OK;
}

lw_status lw_torch_open_weights(lw_torch_reader *reader) {
    lw_torch_archive *archive = &reader->archive;
    for (size_t i = 0; i < LW_COUNT(folders); i++) {
        const char *name = NULL;
        LW_TORCH_FORMAT(reader, name, "data/%s/%s.pt", folders[i], archive->model);
        if (lw_torch_archive_has(archive, name)) {
            return LW_FAIL(reader->error, LW_ERROR_UNSUPPORTED,
                           "its %s are a pickle, \"%s\", which could run code; save the program "
                           "with a current PyTorch",
                           folders[i], name);
        }
        LW_TORCH_FORMAT(reader, name, "data/%s/%s_%s_config.json", folders[i], archive->model,
                        folders[i]);
        LW_TRY(lw_torch_archive_read_json(archive, name, &reader->payloads[i], reader->error));
        LW_TRY(refuse_pickles(reader, json_object_get(reader->payloads[i], "config")));
    }
    return require_little_endian(reader);
}

static lw_status read_entry(lw_torch_reader *reader, const char *name, lw_bytes *bytes) {
    lw_bytes *known = lw_map_get(&reader->entries, name);
    if (known == NULL) {
        LW_TORCH_ALLOCATE(reader, known, 1);
        LW_TRY(lw_torch_archive_read(&reader->archive, name, known, reader->error));
        LW_TRY(lw_map_put(&reader->entries, name, known, reader->error));
    }
    *bytes = *known;
    return LW_OK;
}

/* For a weight that has elements. */
static bool lies_within(const lw_torch_type *type, int64_t stored) {
    int64_t room = stored - 1 - type->offset;
    bool fits = type->offset >= 0 && room >= 0;
    for (int axis = 0; fits && axis < type->shape.rank; axis++) {
        int64_t steps = type->shape.dims[axis] - 1;
        int64_t stride = type->strides[axis];
        fits = stride >= 0 && (steps == 0 || stride <= room / steps);
        room -= fits ? steps * stride : 0;
    }
    return fits && lw_shape_count(&type->shape) <= stored + MOST_REPEATED;
}

/* Arrays are dense, so a weight that is stored in another order is copied. */
static lw_status copy_in_order(lw_torch_reader *reader, const lw_torch_type *type,
                               const lw_array *stored, lw_tensor_spec *spec) {
    lw_array dense = {type->dtype, type->shape, NULL};
    lw_view view = {.start = type->offset};
    for (int axis = 0; axis < type->shape.rank; axis++) {
        view.strides[axis] = type->shape.dims[axis] > 1 ? type->strides[axis] : 0;
    }
    dense.data = lw_arena_reserve(&reader->builder->network->arena, lw_array_bytes(&dense));
    if (dense.data == NULL) {
        return LW_NO_MEMORY(reader->error);
    }
    lw_view_copy(&dense, &type->shape, stored, view);
    spec->data = dense.data;
    return LW_OK;
}

static lw_status find_elements(lw_torch_reader *reader, const char *entry,
                               const lw_torch_type *type, lw_tensor_spec *spec) {
    lw_bytes bytes;
    LW_TRY(read_entry(reader, entry, &bytes));
    int64_t count = lw_shape_count(&type->shape);
    if (!lw_dtype_is_numeric(type->dtype)) {
        spec->missing = "its elements are complex, sparse or of an unknown type";
        return LW_OK;
    }
    if (count > 0 && bytes.size == 0) {
        spec->missing = "the program was exported without its weights";
        return LW_OK;
    }
    int64_t width = lw_dtype_describe(type->dtype)->bits / 8;
    lw_array stored = {type->dtype, LW_SHAPE((int64_t)bytes.size / width), (void *)bytes.data};
    if (count < 0 || (count > 0 && !lies_within(type, stored.shape.dims[0]))) {
        return LW_TORCH_DAMAGED(reader, "weight \"%s\" does not fit the %zu bytes of \"%s\"",
                                spec->name, bytes.size, entry);
    }
    spec->borrow = true;
    spec->data = bytes.data + (count > 0 ? type->offset * width : 0);
    bool is_in_order = count == 0 || lw_torch_is_contiguous(type);
    return is_in_order ? LW_OK : copy_in_order(reader, type, &stored, spec);
}

/* A text that two weights share only if they are the same elements. */
static lw_status describe_place(lw_torch_reader *reader, const char *entry,
                                const lw_torch_type *type, const char **place) {
    lw_text text = {0};
    lw_text_format(&text, "%s %d %" PRId64, entry, (int)type->dtype, type->offset);
    lw_text_ints(&text, (lw_ints){type->shape.dims, (size_t)type->shape.rank});
    lw_text_ints(&text, (lw_ints){type->strides, (size_t)type->shape.rank});
    *place = text.failed ? NULL : lw_arena_string(&reader->arena, lw_text_string(&text));
    lw_text_free(&text);
    return *place != NULL ? LW_OK : LW_NO_MEMORY(reader->error);
}

static lw_status read_payload(lw_torch_reader *reader, const char *folder, const json_t *payload,
                              const char *name, lw_torch_value **value) {
    const char *entry = NULL;
    const char *place = NULL;
    lw_torch_type type;
    LW_TORCH_FORMAT(reader, entry, "data/%s/%s", folder, lw_torch_string(payload, "path_name"));
    LW_TRY(lw_torch_read_type(reader, json_object_get(payload, "tensor_meta"), &type));
    LW_TRY(describe_place(reader, entry, &type, &place));
    *value = lw_map_get(&reader->weights, place);
    if (*value != NULL) {
        return LW_OK;
    }
    lw_tensor_spec *spec = NULL;
    LW_TORCH_ALLOCATE(reader, spec, 1);
    LW_TORCH_ALLOCATE(reader, *value, 1);
    *spec = (lw_tensor_spec){.name = name, .dtype = type.dtype, .shape = type.shape};
    **value = (lw_torch_value){.name = name, .type = type, .tensor = name, .weight = spec};
    LW_TRY(find_elements(reader, entry, &type, spec));
    return spec->missing != NULL ? LW_OK
                                 : lw_map_put(&reader->weights, place, *value, reader->error);
}

lw_status lw_torch_find_weight(lw_torch_reader *reader, const char *path, const char *name,
                               lw_torch_value **value) {
    for (size_t i = 0; i < LW_COUNT(folders); i++) {
        const json_t *payload =
            json_object_get(json_object_get(reader->payloads[i], "config"), path);
        if (payload != NULL) {
            return read_payload(reader, folders[i], payload, name, value);
        }
    }
    return LW_TORCH_DAMAGED(reader, "the archive has no weight \"%s\"", path);
}
