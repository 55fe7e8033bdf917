/* What a file does not state of its array, which follows from the model and the file's length. */
#include "base/arrays.h"
#include "jobs/import/saved.h"
#include "ops/rounding/behaviour.h"

#include <string.h>

static size_t bytes_of(lw_dtype dtype, int64_t count) {
    return lw_array_bytes(&(lw_array){dtype, LW_SHAPE(count), NULL});
}

/* An array that states its shape gives each open size. */
static void take_open_sizes(lw_arrangement *arrangement, const lw_shape *stated) {
    lw_shape *shape = &arrangement->shape;
    if (shape->rank == LW_RANK_UNKNOWN) {
        *shape = *stated;
        return;
    }
    /* By whether the model has channels last: the other layout's axis for each of the model's. */
    static const int moved_axes[2][4] = {{0, 3, 1, 2}, {0, 2, 3, 1}};
    bool is_last = arrangement->in_model->channels_last;
    bool moves = shape->rank == 4 && arrangement->in_file->channels_last != is_last;
    for (int axis = 0; axis < shape->rank && shape->rank <= stated->rank; axis++) {
        if (shape->dims[axis] < 0) {
            shape->dims[axis] = stated->dims[moves ? moved_axes[is_last][axis] : axis];
        }
    }
}

/* A length gives one open size. An open batch beside it is 1. */
static void fit_open_size(lw_arrangement *arrangement, int64_t count) {
    lw_arrangement least = *arrangement;
    int open_axis = -1;
    for (int axis = 0; axis < least.shape.rank; axis++) {
        if (least.shape.dims[axis] >= 0) {
            continue;
        }
        if (open_axis > 0) {
            return;
        }
        least.shape.dims[axis] = 1;
        open_axis = axis;
    }
    lw_shape unit = lw_shape_in_file(&least);
    if (open_axis >= 0 && lw_shape_count(&unit) > 0 && count > lw_shape_count(&unit)) {
        least.shape.dims[open_axis] = count / lw_shape_count(&unit);
    }
    *arrangement = least;
}

/* The type of which `count` elements fill the file: the tensor's, or one that devices keep such a
 * tensor in. Unknown if there is none. */
static lw_dtype type_by_length(const lw_saved_set *set, const lw_saved *saved,
                               const lw_tensor *tensor, int64_t count) {
    lw_dtype own = tensor->array.dtype;
    lw_dtype types[] = {own, LW_DTYPE_UNKNOWN, LW_DTYPE_UNKNOWN};
    if (saved->stated.dtype != LW_DTYPE_UNKNOWN) {
        types[0] = saved->stated.dtype;
    } else if (lw_is_precision(own)) {
        types[1] = LW_FLOAT32;
        types[2] = set->conventions.half;
    } else if (own == LW_INT64) {
        types[1] = LW_INT32;
    }
    for (size_t i = 0; i < LW_COUNT(types); i++) {
        if (lw_dtype_is_numeric(types[i]) && bytes_of(types[i], count) == saved->bytes.size) {
            return types[i];
        }
    }
    return LW_DTYPE_UNKNOWN;
}

static bool fits_by_shape(const lw_saved *saved, lw_reading *reading) {
    lw_arrangement as_model = reading->arrangement;
    as_model.in_file = as_model.in_model;
    const lw_arrangement arrangements[] = {reading->arrangement, as_model};
    for (size_t i = 0; i < LW_COUNT(arrangements); i++) {
        reading->arrangement = arrangements[i];
        take_open_sizes(&reading->arrangement, &saved->stored.shape);
        lw_shape shape = lw_shape_in_file(&reading->arrangement);
        if (lw_shape_count(&reading->arrangement.shape) >= 0 &&
            lw_shape_equal(&shape, &saved->stored.shape)) {
            return true;
        }
    }
    return false;
}

/* The type that a file without one has, unless its length says otherwise. */
static lw_dtype likely_type(const lw_saved *saved, const lw_tensor *tensor) {
    if (saved->stated.dtype != LW_DTYPE_UNKNOWN) {
        return saved->stated.dtype;
    }
    return lw_dtype_is_numeric(tensor->array.dtype) ? tensor->array.dtype : LW_FLOAT32;
}

static bool fits_by_length(const lw_saved_set *set, const lw_saved *saved, const lw_tensor *tensor,
                           lw_reading *reading) {
    size_t bits = (size_t)lw_dtype_describe(likely_type(saved, tensor))->bits;
    size_t length = saved->form == LW_SAVED_TEXT ? lw_array_count(&saved->stored)
                                                 : saved->bytes.size * 8 / bits;
    fit_open_size(&reading->arrangement, (int64_t)length);
    if (lw_shape_count(&reading->arrangement.shape) < 0) {
        return false;
    }
    lw_shape shape = lw_shape_in_file(&reading->arrangement);
    int64_t count = lw_shape_count(&shape);
    if (saved->form == LW_SAVED_TEXT || count < 0) {
        return count == (int64_t)length;
    }
    lw_dtype dtype = type_by_length(set, saved, tensor, count);
    reading->elements = (lw_array){dtype, shape, (void *)saved->bytes.data};
    return dtype != LW_DTYPE_UNKNOWN;
}

bool lw_saved_fits(const lw_saved_set *set, const lw_saved *saved, const lw_tensor *tensor,
                   lw_reading *reading) {
    const lw_map_row *stated = &saved->stated;
    const lw_memory_layout *usual =
        lw_is_model_input(tensor) ? set->conventions.input_layout : set->conventions.layout;
    *reading = (lw_reading){
        .elements = saved->stored,
        .arrangement = {set->shapes[tensor->id], set->model_layout,
                        stated->layout != NULL ? stated->layout : usual},
    };
    bool fits = saved->form == LW_SAVED_TYPED ? fits_by_shape(saved, reading)
                                              : fits_by_length(set, saved, tensor, reading);
    lw_dtype dtype =
        saved->form == LW_SAVED_TEXT ? likely_type(saved, tensor) : reading->elements.dtype;
    if (lw_dtype_is_integer(dtype) && lw_is_precision(tensor->array.dtype)) {
        reading->scale = stated->scale;
        reading->zero_point = (double)stated->zero_point;
    }
    return fits;
}

double lw_reading_get(const lw_reading *reading, size_t index) {
    double value = lw_array_get(&reading->elements, lw_index_in_file(&reading->arrangement, index));
    return reading->scale > 0 ? (value - reading->zero_point) * reading->scale : value;
}

lw_status lw_reading_restore(const lw_reading *reading, lw_array *array, lw_error *error) {
    const lw_arrangement *arrangement = &reading->arrangement;
    *array = (lw_array){reading->scale > 0 ? LW_FLOAT32 : reading->elements.dtype,
                        arrangement->shape, NULL};
    LW_TRY(lw_array_allocate(array, error));
    size_t count = lw_array_count(array);
    if (reading->scale > 0) {
        for (size_t i = 0; i < count; i++) {
            lw_array_set(array, i, lw_reading_get(reading, i));
        }
    } else if (lw_is_rearranged(arrangement)) {
        for (size_t i = 0; i < count; i++) {
            lw_array_copy(array, i, &reading->elements, lw_index_in_file(arrangement, i), 1);
        }
    } else if (count > 0) {
        memcpy(array->data, reading->elements.data, lw_array_bytes(array));
    }
    return LW_OK;
}

static lw_status refuse_codes(const lw_saved_set *set, const lw_saved *saved) {
    return LW_FAIL(set->error, LW_ERROR_INVALID,
                   "%s: \"%s\" holds codes, and tensor \"%s\" real numbers; state their type, "
                   "scale and zero point with --map",
                   set->path, saved->entry.stem, saved->tensor->key);
}

static lw_status refuse_length(const lw_saved_set *set, const lw_saved *saved,
                               const lw_reading *reading) {
    const lw_arrangement *arrangement = &reading->arrangement;
    if (lw_shape_count(&arrangement->shape) < 0) {
        return LW_FAIL(set->error, LW_ERROR_INVALID,
                       "%s: its length does not give the open sizes of tensor \"%s\"; save the "
                       "model's inputs with the dump, as .npy files",
                       saved->entry.path, saved->tensor->key);
    }
    lw_shape shape = lw_shape_in_file(arrangement);
    size_t count = (size_t)lw_shape_count(&shape);
    bool is_text = saved->form == LW_SAVED_TEXT;
    size_t length = is_text ? lw_array_count(&saved->stored) : saved->bytes.size;
    if (!is_text && length == count && lw_is_precision(saved->tensor->array.dtype) &&
        saved->stated.dtype == LW_DTYPE_UNKNOWN) {
        return refuse_codes(set, saved);
    }
    return LW_FAIL(set->error, LW_ERROR_INVALID,
                   "%s: it has %zu %s, and tensor \"%s\" has %zu elements of %s in %s; if the file "
                   "is whole, state its tensor, type or layout with --map or --layout",
                   saved->entry.path, length, is_text ? "numbers" : "bytes", saved->tensor->key,
                   count, lw_dtype_name(likely_type(saved, saved->tensor)),
                   arrangement->in_file->name);
}

static lw_status read_loaded(const lw_saved_set *set, lw_saved *saved, lw_array *array) {
    lw_reading reading;
    bool fits = lw_saved_fits(set, saved, saved->tensor, &reading);
    if (saved->form != LW_SAVED_TYPED && !fits) {
        return refuse_length(set, saved, &reading);
    }
    if (!fits) {
        reading.arrangement = (lw_arrangement){saved->stored.shape, NULL, NULL};
    }
    if (saved->form == LW_SAVED_TYPED && reading.scale == 0 &&
        !lw_is_rearranged(&reading.arrangement)) {
        *array = saved->stored;
        saved->stored = (lw_array){0};
        return LW_OK;
    }
    LW_TRY(lw_reading_restore(&reading, array, set->error));
    return saved->form == LW_SAVED_TEXT && reading.scale == 0
               ? lw_retype(array, likely_type(saved, saved->tensor), set->error)
               : LW_OK;
}

lw_status lw_saved_read(const lw_saved_set *set, lw_saved *saved, lw_array *array) {
    lw_status status = lw_saved_load(set, saved);
    status = status == LW_OK ? read_loaded(set, saved, array) : status;
    lw_saved_unload(saved);
    LW_TRY(status);
    bool expects_codes = set->numerics.int8 || lw_dtype_is_integer(saved->stated.dtype);
    return expects_codes && lw_dtype_is_integer(array->dtype) &&
                   lw_is_precision(saved->tensor->array.dtype) && !lw_is_model_input(saved->tensor)
               ? refuse_codes(set, saved)
               : LW_OK;
}
