/* Reading and writing the elements of arrays of any numeric type, at any alignment. */
#include "base/minifloat.h"
#include "base/simd.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK = 256,
};

static uint64_t load_bits(const void *data, int bits, size_t index) {
    const uint8_t *bytes = data;
    uint16_t half = 0;
    uint32_t word = 0;
    uint64_t wide = 0;
    switch (bits) {
    case 8:
        return bytes[index];
    case 16:
        memcpy(&half, bytes + index * sizeof half, sizeof half);
        return half;
    case 32:
        memcpy(&word, bytes + index * sizeof word, sizeof word);
        return word;
    case 64:
        memcpy(&wide, bytes + index * sizeof wide, sizeof wide);
        return wide;
    default:
        return (bytes[index * bits / 8] >> (index * bits % 8)) & ((1U << bits) - 1);
    }
}

static void store_bits(void *data, int bits, size_t index, uint64_t value) {
    uint8_t *byte = (uint8_t *)data + index * bits / 8;
    if (bits < 8) {
        unsigned shift = index * bits % 8;
        unsigned mask = ((1U << bits) - 1) << shift;
        *byte = (uint8_t)((*byte & ~mask) | ((value << shift) & mask));
    } else if (bits == 8) {
        *byte = (uint8_t)value;
    } else if (bits == 16) {
        memcpy(byte, &value, 2);
    } else if (bits == 32) {
        memcpy(byte, &value, 4);
    } else {
        memcpy(byte, &value, 8);
    }
}

static int64_t load_integer(const lw_array *array, const lw_dtype_info *type, size_t index) {
    uint64_t bits = load_bits(array->data, type->bits, index);
    if (array->dtype == LW_BOOL) {
        return bits != 0;
    }
    uint64_t sign = type->is_signed ? UINT64_C(1) << (type->bits - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

static int64_t truncate_double(double value, lw_dtype dtype) {
    if (dtype == LW_BOOL) {
        return value != 0;
    }
    if (dtype == LW_UINT64 && value >= 0x1p63) {
        return (int64_t)(value >= 0x1p64 ? UINT64_MAX : (uint64_t)value);
    }
    if (fabs(value) < 0x1p63) {
        return (int64_t)value;
    }
    if (isnan(value)) {
        return 0;
    }
    return value > 0 ? INT64_MAX : INT64_MIN;
}

LW_VECTORISED
static void read_singles(const uint8_t *restrict bytes, size_t count, double *restrict values) {
    for (size_t i = 0; i < count; i++) {
        float single = 0;
        memcpy(&single, bytes + i * sizeof single, sizeof single);
        values[i] = single;
    }
}

LW_VECTORISED
static void write_singles(uint8_t *restrict bytes, size_t count, const double *restrict values) {
    for (size_t i = 0; i < count; i++) {
        float single = (float)values[i];
        memcpy(bytes + i * sizeof single, &single, sizeof single);
    }
}

LW_VECTORISED
static void read_bytes(const uint8_t *restrict bytes, bool is_signed, size_t count,
                       double *restrict values) {
    int sign = is_signed ? 0x80 : 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = (bytes[i] ^ sign) - sign;
    }
}

void lw_array_read(const lw_array *array, size_t start, size_t count, double *values) {
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    const uint8_t *bytes = array->data;
    if (array->dtype == LW_FLOAT32) {
        read_singles(bytes + start * sizeof(float), count, values);
    } else if (array->dtype == LW_FLOAT64) {
        memcpy(values, bytes + start * sizeof(double), count * sizeof(double));
    } else if (array->dtype == LW_UINT8 || array->dtype == LW_INT8) {
        read_bytes(bytes + start, type->is_signed, count, values);
    } else if (type->is_float && type->bits == 16) {
        lw_halves_decode(array->dtype, bytes + start * sizeof(uint16_t), count, values);
    } else if (type->is_float) {
        for (size_t i = 0; i < count; i++) {
            values[i] = lw_minifloat_decode(array->dtype, load_bits(bytes, type->bits, start + i));
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            int64_t integer = load_integer(array, type, start + i);
            values[i] = type->is_signed ? (double)integer : (double)(uint64_t)integer;
        }
    }
}

void lw_array_write(lw_array *array, size_t start, size_t count, const double *values) {
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    uint8_t *bytes = array->data;
    if (array->dtype == LW_FLOAT32) {
        write_singles(bytes + start * sizeof(float), count, values);
    } else if (array->dtype == LW_FLOAT64) {
        memcpy(bytes + start * sizeof(double), values, count * sizeof(double));
    } else if (type->is_float && type->bits == 16) {
        lw_halves_encode(array->dtype, bytes + start * sizeof(uint16_t), count, values);
    } else if (type->is_float) {
        for (size_t i = 0; i < count; i++) {
            store_bits(bytes, type->bits, start + i, lw_minifloat_encode(array->dtype, values[i]));
        }
    } else {
        for (size_t i = 0; i < count; i++) {
            int64_t integer = truncate_double(values[i], array->dtype);
            store_bits(bytes, type->bits, start + i, (uint64_t)integer);
        }
    }
}

void lw_array_read_ints(const lw_array *array, size_t start, size_t count, int64_t *values) {
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    for (size_t i = 0; i < count; i++) {
        values[i] = type->is_float ? truncate_double(lw_array_get(array, start + i), LW_INT64)
                                   : load_integer(array, type, start + i);
    }
}

void lw_array_write_ints(lw_array *array, size_t start, size_t count, const int64_t *values) {
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    for (size_t i = 0; i < count; i++) {
        if (type->is_float || array->dtype == LW_BOOL) {
            lw_array_set(array, start + i, (double)values[i]);
        } else {
            store_bits(array->data, type->bits, start + i, (uint64_t)values[i]);
        }
    }
}

double lw_array_get(const lw_array *array, size_t index) {
    double value = 0;
    lw_array_read(array, index, 1, &value);
    return value;
}

void lw_array_set(lw_array *array, size_t index, double value) {
    lw_array_write(array, index, 1, &value);
}

int64_t lw_array_get_int(const lw_array *array, size_t index) {
    int64_t value = 0;
    lw_array_read_ints(array, index, 1, &value);
    return value;
}

void lw_array_set_int(lw_array *array, size_t index, int64_t value) {
    lw_array_write_ints(array, index, 1, &value);
}

static void copy_by_value(lw_array *target, size_t target_start, const lw_array *source,
                          size_t source_start, size_t count) {
    bool integers = lw_dtype_is_integer(source->dtype) && lw_dtype_is_integer(target->dtype);
    for (size_t done = 0; done < count; done += BLOCK) {
        size_t length = count - done < BLOCK ? count - done : BLOCK;
        if (integers) {
            int64_t block[BLOCK];
            lw_array_read_ints(source, source_start + done, length, block);
            lw_array_write_ints(target, target_start + done, length, block);
        } else {
            double block[BLOCK];
            lw_array_read(source, source_start + done, length, block);
            lw_array_write(target, target_start + done, length, block);
        }
    }
}

void lw_array_copy(lw_array *target, size_t target_start, const lw_array *source,
                   size_t source_start, size_t count) {
    int bits = lw_dtype_describe(source->dtype)->bits;
    if (target->dtype != source->dtype) {
        copy_by_value(target, target_start, source, source_start, count);
    } else if (bits < 8) {
        for (size_t i = 0; i < count; i++) {
            uint64_t element = load_bits(source->data, bits, source_start + i);
            store_bits(target->data, bits, target_start + i, element);
        }
    } else if (count > 0) {
        size_t size = (size_t)bits / 8;
        memcpy((uint8_t *)target->data + target_start * size,
               (const uint8_t *)source->data + source_start * size, count * size);
    }
}
