/* Reading inputs from files, and bringing them to the model's types. */
#include "base/picture.h"
#include "jobs/inputs/inputs.h"
#include "ops/infer.h"
#include "trace/bundle.h"
#include "trace/npy.h"

#include <math.h>
#include <string.h>

static const char kinds_of_file[] = "an array (.npy, .npz, .pb), raw bytes (.bin, .raw, .dat), or "
                                    "a picture (PNG, JPEG, WebP, BMP, TIFF)";

static bool is_input_file(const char *path) {
    static const char *const endings[] = {".npz",  ".png", ".jpg", ".jpeg", ".jfif",
                                          ".webp", ".bmp", ".tif", ".tiff", ".jp2",
                                          ".pgm",  ".ppm", ".pnm"};
    bool is = lw_is_array_file(path) || lw_is_raw_file(path);
    for (size_t i = 0; i < LW_COUNT(endings); i++) {
        is = is || lw_has_extension(path, endings[i]);
    }
    return is;
}

lw_status lw_input_add_files(lw_inputs *self, lw_input *input, const char *path, lw_error *error) {
    if (!lw_is_folder(path)) {
        return lw_list_push(&input->files, &path, sizeof path, error);
    }
    lw_list entries = {0};
    size_t before = input->files.count;
    lw_status status = lw_list_folder(path, &self->arena, &entries, error);
    for (size_t i = 0; status == LW_OK && i < entries.count; i++) {
        const char *entry = ((const char **)entries.items)[i];
        if (is_input_file(entry)) {
            status = lw_list_push(&input->files, &entry, sizeof entry, error);
        } else if (self->passed_over++ == 0) {
            self->first_passed_over = entry;
        }
    }
    lw_list_free(&entries);
    if (status == LW_OK && input->files.count == before) {
        return LW_FAIL(error, LW_ERROR_INVALID, "no file in %s is %s", path, kinds_of_file);
    }
    return status;
}

static bool survives(const lw_array *before, const lw_array *after, size_t index) {
    double value = lw_array_get(before, index);
    if (lw_dtype_is_float(after->dtype)) {
        return !isfinite(value) || isfinite(lw_array_get(after, index));
    }
    return value == lw_array_get(after, index);
}

lw_status lw_array_adapt(lw_array *array, lw_dtype dtype, lw_error *error) {
    if (array->dtype == dtype) {
        return LW_OK;
    }
    lw_array converted;
    LW_TRY(lw_array_convert(array, dtype, &converted, error));
    size_t count = lw_array_count(array);
    for (size_t i = 0; i < count; i++) {
        if (!survives(array, &converted, i)) {
            lw_array_free(&converted);
            return LW_FAIL(error, LW_ERROR_INVALID, "element %zu is %.10g, which %s cannot hold", i,
                           lw_array_get(array, i), lw_dtype_name(dtype));
        }
    }
    lw_array_free(array);
    *array = converted;
    return LW_OK;
}

static lw_status fit_to_model(const lw_inputs *self, lw_input *input, const char *path,
                              lw_error *error) {
    lw_shape *shape = &input->array.shape;
    if (lw_shape_count(shape) == 1 && lw_shape_count(&input->shape) == 1) {
        *shape = input->shape;
    }
    if (!lw_shape_allows(&input->shape, shape)) {
        lw_text text = {0};
        lw_text_shape(&text, NULL, shape);
        lw_text_append(&text, ", and must be ");
        lw_text_shape(&text, self->network, &input->shape);
        lw_error_set(error, LW_ERROR_INVALID, "%s: the shape of \"%s\" is %s", path,
                     input->tensor->name, lw_text_string(&text));
        lw_text_free(&text);
        lw_inputs_refuse(self, error);
        return lw_blame_sizes(self->network, error);
    }
    lw_status status = lw_array_adapt(&input->array, input->tensor->array.dtype, error);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s: input \"%s\"", path, input->tensor->name);
    }
    return status;
}

/* By its name; as input_NAME; or by its position, as ONNX's test data and numpy.savez name them. */
static const lw_bundle_entry *find_entry(const lw_bundle *bundle, const lw_input *input,
                                         size_t position, lw_text *spelling) {
    const lw_bundle_entry *entries = bundle->entries.items;
    for (int way = 0; way < 4; way++) {
        lw_text_clear(spelling);
        if (way < 2) {
            lw_text_format(spelling, "%s%s", way == 0 ? "" : "input_", input->tensor->name);
        } else {
            lw_text_format(spelling, "%s_%zu", way == 2 ? "input" : "arr", position);
        }
        for (size_t i = 0; i < bundle->entries.count; i++) {
            if (strcmp(entries[i].name, lw_text_string(spelling)) == 0) {
                return &entries[i];
            }
        }
    }
    return NULL;
}

static lw_status refuse_missing(const lw_inputs *self, const lw_bundle *bundle,
                                const lw_input *input, lw_error *error) {
    const lw_bundle_entry *entries = bundle->entries.items;
    lw_text names = {0};
    for (size_t i = 0; i < bundle->entries.count && i < 12; i++) {
        lw_text_format(&names, "%s%s", i > 0 ? ", " : "", entries[i].name);
    }
    lw_error_set(error, LW_ERROR_INVALID, "%s has no array for input \"%s\"; it has: %s",
                 bundle->path, input->tensor->name,
                 names.length > 0 ? lw_text_string(&names)
                                  : "none (--input reads pictures and raw bytes)");
    lw_text_free(&names);
    return lw_inputs_refuse(self, error);
}

/* A file that is given for one input need not name it, if it holds one array alone. */
static lw_status read_from(const lw_inputs *self, const lw_bundle *bundle, lw_input *input,
                           bool is_its_own, lw_error *error) {
    lw_text spelling = {0};
    const lw_bundle_entry *entry =
        find_entry(bundle, input, (size_t)(input - self->inputs), &spelling);
    lw_text_free(&spelling);
    if (entry == NULL && is_its_own && bundle->entries.count == 1) {
        entry = bundle->entries.items;
    }
    if (entry == NULL) {
        return refuse_missing(self, bundle, input, error);
    }
    LW_TRY(lw_bundle_read(bundle, entry, &input->array, error));
    return fit_to_model(self, input, bundle->path, error);
}

static const char *path_for(const lw_list *paths, size_t sample) {
    return ((const char **)paths->items)[paths->count > 1 ? sample : 0];
}

/* Leaves the input without an array if the file is neither raw bytes nor a picture. */
static lw_status read_unnamed(const lw_inputs *self, lw_input *input, const char *path,
                              lw_error *error) {
    lw_bytes file = {0};
    lw_status status = lw_file_map(path, &file, error);
    if (status == LW_OK && lw_is_raw_file(path) && !lw_npy_recognise(file)) {
        status = lw_input_read_raw(input, file, error);
    } else if (status == LW_OK && lw_is_picture(file)) {
        status = lw_input_read_image(input, &self->options.image, file, error);
    }
    lw_file_unmap(&file);
    if (status != LW_OK) {
        lw_error_prefix(error, "%s", path);
    }
    return status;
}

static lw_status read_own_file(const lw_inputs *self, lw_input *input, const char *path,
                               lw_error *error) {
    LW_TRY(read_unnamed(self, input, path, error));
    if (input->array.data != NULL) {
        return fit_to_model(self, input, path, error);
    }
    lw_bundle bundle;
    lw_status status = lw_bundle_open(&bundle, path, error);
    if (status == LW_OK) {
        status = read_from(self, &bundle, input, true, error);
    } else if (status == LW_ERROR_FORMAT && !is_input_file(path)) {
        lw_error_set(error, status, "%s is not %s", path, kinds_of_file);
    }
    lw_bundle_close(&bundle);
    return status;
}

lw_status lw_inputs_read(lw_inputs *self, size_t sample, lw_error *error) {
    lw_bundle *set = &self->current_set;
    lw_status status =
        self->sets.count > 0 ? lw_bundle_reopen(set, path_for(&self->sets, sample), error) : LW_OK;
    for (size_t i = 0; status == LW_OK && i < self->count; i++) {
        lw_input *input = &self->inputs[i];
        bool has_file = input->files.count > 0 || (self->sets.count > 0 && input->value == NULL);
        if (has_file && input->tensor->array.dtype == LW_STRING) {
            status = LW_FAIL(
                error, LW_ERROR_UNSUPPORTED,
                "input \"%s\" takes strings, which are not read from files; give them with --value",
                input->tensor->name);
        } else if (input->files.count > 0) {
            status = read_own_file(self, input, path_for(&input->files, sample), error);
        } else if (has_file) {
            bool alone = self->count == 1 && lw_is_array_file(set->path);
            status = read_from(self, set, input, alone, error);
        }
    }
    return status;
}
