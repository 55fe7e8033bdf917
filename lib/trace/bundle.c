/* Listing and reading the arrays of a file or a folder. */
#include "trace/bundle.h"

#include "base/tensor_proto.h"
#include "trace/npy.h"
#include "trace/polygraphy.h"
#include "trace/safetensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

bool lw_is_array_file(const char *path) {
    return lw_has_extension(path, ".npy") || lw_has_extension(path, ".pb");
}

bool lw_is_raw_file(const char *path) {
    return lw_has_extension(path, ".bin") || lw_has_extension(path, ".raw") ||
           lw_has_extension(path, ".dat");
}

static const char *without_extension(lw_arena *arena, const char *name) {
    size_t length = lw_is_array_file(name) ? (size_t)(strrchr(name, '.') - name) : strlen(name);
    return lw_arena_substring(arena, name, length);
}

static lw_status decode_proto(lw_bytes file, lw_arena *arena, lw_tensor_proto *tensor,
                              lw_error *error) {
    if (lw_tensor_proto_read(file, arena, tensor, error) != LW_OK || tensor->array.data == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT,
                       "it is not a numpy array, an .npz file or a whole, numeric ONNX tensor");
    }
    return LW_OK;
}

/* Gives the name in a .pb file, the array, or both. */
static lw_status read_file(const char *path, lw_arena *names, const char **name, lw_array *array,
                           lw_error *error) {
    lw_bytes file = {0};
    lw_arena scratch = {0};
    lw_status status = lw_file_map(path, &file, error);
    if (status == LW_OK && lw_npy_recognise(file)) {
        status = array != NULL ? lw_npy_decode(file, array, error) : LW_OK;
    } else if (status == LW_OK) {
        lw_tensor_proto tensor;
        status = decode_proto(file, &scratch, &tensor, error);
        if (status == LW_OK && array != NULL) {
            status = lw_array_convert(&tensor.array, tensor.array.dtype, array, error);
        } else if (status == LW_OK && tensor.name[0] != '\0') {
            *name = lw_arena_string(names, tensor.name);
        }
    }
    lw_arena_free(&scratch);
    lw_file_unmap(&file);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", path);
    }
    return status;
}

static lw_status add_file(lw_bundle *bundle, const char *path, lw_error *error) {
    const char *slash = strrchr(path, '/');
    const char *stem = without_extension(&bundle->arena, slash != NULL ? slash + 1 : path);
    lw_bundle_entry entry = {.name = stem, .stem = stem, .path = path};
    LW_TRY(read_file(path, &bundle->arena, &entry.name, NULL, error));
    if (entry.name == NULL || stem == NULL) {
        return LW_NO_MEMORY(error);
    }
    return lw_list_push(&bundle->entries, &entry, sizeof entry, error);
}

static lw_status add_folder(lw_bundle *bundle, lw_error *error) {
    lw_list paths = {0};
    lw_status status = lw_list_folder(bundle->path, &bundle->arena, &paths, error);
    for (size_t i = 0; status == LW_OK && i < paths.count; i++) {
        const char *path = ((const char **)paths.items)[i];
        status = lw_is_array_file(path) ? add_file(bundle, path, error) : LW_OK;
    }
    lw_list_free(&paths);
    return status;
}

static lw_status add_archive(lw_bundle *bundle, lw_error *error) {
    for (zip_int64_t i = 0; i < zip_get_num_entries(bundle->archive, 0); i++) {
        const char *name = zip_get_name(bundle->archive, (zip_uint64_t)i, 0);
        if (name == NULL || !lw_has_extension(name, ".npy")) {
            continue;
        }
        const char *key = without_extension(&bundle->arena, name);
        lw_bundle_entry entry = {.name = key, .stem = key, .zip_index = (size_t)i};
        LW_TRY(key != NULL ? lw_list_push(&bundle->entries, &entry, sizeof entry, error)
                           : LW_NO_MEMORY(error));
    }
    return LW_OK;
}

lw_status lw_bundle_open(lw_bundle *bundle, const char *path, lw_error *error) {
    *bundle = (lw_bundle){0};
    return lw_bundle_reopen(bundle, path, error);
}

lw_status lw_bundle_reopen(lw_bundle *bundle, const char *path, lw_error *error) {
    lw_parsed_json kept = bundle->json;
    bundle->json = (lw_parsed_json){0};
    lw_bundle_close(bundle);
    bundle->json = kept;
    bundle->path = lw_arena_string(&bundle->arena, path);
    if (bundle->path == NULL) {
        return LW_NO_MEMORY(error);
    }
    if (lw_is_folder(path)) {
        return add_folder(bundle, error);
    }
    if (lw_has_extension(path, ".safetensors")) {
        return lw_safetensors_list(bundle, error);
    }
    if (lw_is_polygraphy_address(path)) {
        return lw_polygraphy_list(bundle, error);
    }
    if (!lw_file_starts_with(path, "PK", 2)) {
        return add_file(bundle, bundle->path, error);
    }
    bundle->archive = zip_open(path, ZIP_RDONLY, NULL);
    if (bundle->archive == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s: the .npz file is truncated or damaged", path);
    }
    return add_archive(bundle, error);
}

void lw_bundle_close(lw_bundle *bundle) {
    if (bundle->archive != NULL) {
        zip_discard(bundle->archive);
    }
    lw_file_unmap(&bundle->file);
    lw_parsed_json_free(&bundle->json);
    lw_list_free(&bundle->entries);
    lw_arena_free(&bundle->arena);
    *bundle = (lw_bundle){0};
}

static lw_status unzip(zip_t *archive, size_t index, lw_array *bytes, lw_error *error) {
    zip_stat_t description;
    if (zip_stat_index(archive, index, 0, &description) != 0) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s", zip_strerror(archive));
    }
    /* Asking for one byte more reaches the end, which is when the checksum is verified. */
    *bytes = (lw_array){LW_UINT8, LW_SHAPE((int64_t)(description.size + 1)), NULL};
    LW_TRY(lw_array_allocate(bytes, error));
    zip_file_t *file = zip_fopen_index(archive, index, 0);
    if (file == NULL) {
        return LW_FAIL(error, LW_ERROR_FORMAT, "%s", zip_strerror(archive));
    }
    zip_int64_t size = zip_fread(file, bytes->data, description.size + 1);
    bool whole = size >= 0 && zip_fread(file, &description, 1) == 0;
    bytes->shape.dims[0] = size;
    lw_status status =
        whole ? LW_OK
              : LW_FAIL(error, LW_ERROR_FORMAT, "it is damaged: %s", zip_file_strerror(file));
    zip_fclose(file);
    return status;
}

lw_status lw_bundle_read(const lw_bundle *bundle, const lw_bundle_entry *entry, lw_array *array,
                         lw_error *error) {
    *array = (lw_array){0};
    if (entry->path != NULL) {
        return read_file(entry->path, NULL, NULL, array, error);
    }
    if (bundle->archive == NULL && entry->npy.size == 0) {
        return lw_array_convert(&entry->mapped, entry->mapped.dtype, array, error);
    }
    lw_array bytes = {0};
    lw_status status =
        bundle->archive != NULL ? unzip(bundle->archive, entry->zip_index, &bytes, error) : LW_OK;
    if (status == LW_OK) {
        lw_bytes unzipped = {bytes.data, lw_array_count(&bytes)};
        status = lw_npy_decode(bundle->archive != NULL ? unzipped : entry->npy, array, error);
    }
    lw_array_free(&bytes);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s: array \"%s\"", bundle->path, entry->name);
    }
    return status;
}

/* Polygraphy numbers the files of its iterations. Other JSON in a folder is no sample. */
static bool is_iteration_file(const char *path) {
    const char *name = strrchr(path, '/') + 1;
    return strspn(name, "0123456789") > 0 &&
           strcmp(name + strspn(name, "0123456789"), ".json") == 0;
}

lw_status lw_list_samples(const char *path, lw_arena *arena, lw_list *samples, lw_error *error) {
    if (lw_is_polygraphy_address(path)) {
        return lw_polygraphy_samples(path, arena, samples, error);
    }
    lw_list entries = {0};
    lw_status status = lw_is_folder(path) ? lw_list_folder(path, arena, &entries, error) : LW_OK;
    const char **paths = entries.items;
    bool has_arrays = false;
    for (size_t i = 0; i < entries.count; i++) {
        has_arrays = has_arrays || lw_is_array_file(paths[i]);
    }
    size_t before = samples->count;
    for (size_t i = 0; status == LW_OK && !has_arrays && i < entries.count; i++) {
        if (lw_has_extension(paths[i], ".npz") || lw_has_extension(paths[i], ".safetensors") ||
            is_iteration_file(paths[i]) || lw_is_folder(paths[i])) {
            status = lw_list_push(samples, &paths[i], sizeof paths[i], error);
        }
    }
    lw_list_free(&entries);
    LW_TRY(status);
    return samples->count > before ? LW_OK : lw_list_push(samples, &path, sizeof path, error);
}
