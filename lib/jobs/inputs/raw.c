/* Files of bare elements. They state neither type nor shape, so their values are looked at for
 * signs that they were written as something else. */
#include "jobs/inputs/inputs.h"

#include <math.h>
#include <string.h>

enum {
    FEWEST_SIGNS = 4, /* Fewer elements than this show nothing. */
    MOST_LOOKED_AT = 1 << 16,
    WILD_SHARE = 8, /* One element in so many. */
};

/* No data is this large, or this small without being 0, more than now and then. */
static const double wild_magnitude = 1e15;

static bool is_one_of(uint8_t byte, const char *set) {
    return byte != 0 && strchr(set, byte) != NULL;
}

/* Digits and what stands between them. Bytes can be any characters by chance, so for those it takes
 * nothing but numbers. */
static bool is_text(lw_bytes file, lw_dtype dtype) {
    bool is_wide = file.size > 2 && memcmp(file.data, "\xff\xfe", 2) == 0;
    size_t start =
        file.size > 3 && memcmp(file.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 2 * (size_t)is_wide;
    bool allows_words = lw_dtype_describe(dtype)->bits > 16;
    size_t digits = 0;
    size_t gaps = 0;
    for (size_t i = start; i < file.size; i += is_wide ? 2 : 1) {
        uint8_t byte = file.data[i];
        bool is_digit = byte >= '0' && byte <= '9';
        bool is_gap = is_one_of(byte, " ,;\t\r\n");
        if (!is_digit && !is_gap && !is_one_of(byte, ".+-eE[]") &&
            !(allows_words && byte > ' ' && byte <= '~')) {
            return false;
        }
        digits += is_digit;
        gaps += is_gap;
    }
    return digits >= FEWEST_SIGNS && gaps > 0;
}

/* What the first elements are, if the file is read as some type. */
typedef struct census {
    size_t count;
    size_t zeros;
    size_t tiny;
    size_t huge;        /* Other than the first such value, which may be a mask's. */
    size_t invalid;     /* NaN, or subnormal. */
    size_t modest;      /* From a millionth to a million. */
    size_t zeros_at[2]; /* At even and at odd places. */
} census;

static census take_census(lw_bytes file, lw_dtype dtype) {
    const lw_dtype_info *type = lw_dtype_describe(dtype);
    size_t count = file.size * 8 / (size_t)type->bits;
    census found = {.count = count < MOST_LOOKED_AT ? count : MOST_LOOKED_AT};
    lw_array array = {dtype, LW_SHAPE((int64_t)found.count), (void *)file.data};
    double mask = 0;
    for (size_t i = 0; i < found.count; i++) {
        double size = fabs(lw_array_get(&array, i));
        mask = mask == 0 && size > wild_magnitude ? size : mask;
        found.zeros += size == 0;
        found.zeros_at[i % 2] += size == 0;
        found.tiny += size > 0 && size < 1 / wild_magnitude;
        found.huge += size > wild_magnitude && size != mask;
        found.invalid +=
            isnan(size) || (size > 0 && size < (dtype == LW_FLOAT64 ? 0x1p-1022 : 0x1p-126));
        found.modest += size >= 1e-6 && size <= 1e6;
    }
    return found;
}

/* Whether nearly all that is not 0 is modest, and none of it wild. */
static bool reads_well(lw_bytes file, lw_dtype dtype) {
    census found = take_census(file, dtype);
    size_t others = found.count - found.zeros - found.modest;
    return file.size % ((size_t)lw_dtype_describe(dtype)->bits / 8) == 0 &&
           found.modest >= FEWEST_SIGNS && others * 100 <= found.modest &&
           found.tiny + found.huge + found.invalid == 0;
}

static bool is_common(size_t part, const census *whole) {
    return part >= FEWEST_SIGNS && part * WILD_SHARE >= whole->count - whole->zeros;
}

static bool is_every_other_zero(const census *found, size_t parity) {
    return found->zeros_at[parity] == found->count / 2 &&
           found->count - found->zeros >= FEWEST_SIGNS;
}

static const char *instead_of_floats(lw_bytes file, lw_dtype dtype, bool may_be_twice) {
    census own = take_census(file, dtype);
    if (dtype == LW_FLOAT32 && reads_well(file, LW_FLOAT64) &&
        (own.tiny + own.huge > 0 || (may_be_twice && is_every_other_zero(&own, 0)))) {
        return "float64";
    }
    if (own.invalid >= FEWEST_SIGNS && own.invalid + own.zeros == own.count && own.tiny > 0) {
        return "integers";
    }
    return is_common(own.huge, &own) ? "another type" : NULL;
}

static const char *instead_of_integers(lw_bytes file, lw_dtype dtype, bool may_be_twice) {
    census own = take_census(file, dtype);
    if (own.modest == 0 && (reads_well(file, LW_FLOAT32) || reads_well(file, LW_FLOAT64))) {
        return "floats";
    }
    if (lw_dtype_describe(dtype)->bits == 64) {
        return own.modest * 2 < own.count - own.zeros && reads_well(file, LW_INT32) ? "int32"
                                                                                    : NULL;
    }
    return may_be_twice && is_every_other_zero(&own, 1) ? "int64" : NULL;
}

/* NULL if nothing speaks against the type. `unit` is the size of one step of an open axis, or 0: a
 * file of wider elements passes only as more of those. */
static const char *find_other_type(lw_bytes file, lw_dtype dtype, size_t unit) {
    const lw_dtype_info *type = lw_dtype_describe(dtype);
    if (type->bits >= 32) {
        bool may_be_twice = unit > 0 && file.size % (2 * unit) == 0;
        return (type->is_float ? instead_of_floats : instead_of_integers)(file, dtype,
                                                                          may_be_twice);
    }
    /* Any bytes are good integers, and most are good 16-bit floats. */
    bool may_be_wider =
        type->bits >= 8 && unit > 0 && file.size % (unit * 32 / (size_t)type->bits) == 0;
    census own = take_census(file, dtype);
    bool is_suspect =
        type->is_float ? own.invalid > 0 || is_every_other_zero(&own, 0) : own.count >= 64;
    /* The bytes of an even picture read as floats wherever one starts. */
    if (!may_be_wider || !is_suspect ||
        reads_well((lw_bytes){file.data + 1, file.size - 4}, LW_FLOAT32)) {
        return NULL;
    }
    if (reads_well(file, LW_FLOAT32)) {
        return "float32";
    }
    return reads_well(file, LW_FLOAT64) ? "float64" : NULL;
}

/* One open dimension takes the size that the file's length gives, and if there are more, the first
 * is 1. */
lw_status lw_input_read_raw(lw_input *input, lw_bytes file, lw_error *error) {
    lw_array raw = {input->tensor->array.dtype, input->shape, (void *)file.data};
    int open_axis = -1;
    bool decided = raw.shape.rank >= 0;
    for (int axis = 0; axis < raw.shape.rank; axis++) {
        if (raw.shape.dims[axis] < 0) {
            decided = decided && open_axis <= 0;
            raw.shape.dims[axis] = 1;
            open_axis = axis;
        }
    }
    if (!decided) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "raw bytes do not say what shape they have; give it with --shape");
    }
    if (is_text(file, raw.dtype)) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "it is text, and not bare elements of %s; save the numbers as .npy, or give "
                       "them with --value",
                       lw_dtype_name(raw.dtype));
    }
    size_t unit = lw_array_bytes(&raw);
    if (open_axis >= 0 && unit > 0) {
        raw.shape.dims[open_axis] = (int64_t)(file.size / unit);
    }
    if (file.size == 0 || lw_array_bytes(&raw) != file.size) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "it has %zu bytes, and \"%s\" needs %s%zu bytes of %s", file.size,
                       input->tensor->name, open_axis >= 0 ? "a multiple of " : "", unit,
                       lw_dtype_name(raw.dtype));
    }
    const char *other = find_other_type(file, raw.dtype, open_axis >= 0 ? unit : 0);
    if (other != NULL) {
        return LW_FAIL(error, LW_ERROR_INVALID,
                       "its values show it to hold %s, and \"%s\" needs %s; an .npy file states "
                       "its type, and is taken whatever its values",
                       other, input->tensor->name, lw_dtype_name(raw.dtype));
    }
    input->is_sized_by_length = open_axis >= 0;
    return lw_array_convert(&raw, raw.dtype, &input->array, error);
}
