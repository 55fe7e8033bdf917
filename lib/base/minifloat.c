/* One encoder and one decoder for all small floats, driven by a table of their layouts. */
#include "base/minifloat.h"

#include "base/simd.h"

#include <math.h>
#include <string.h>

typedef struct layout {
    int mantissa_bits;
    int bias;
    uint32_t sign;     /* The sign bit. */
    uint32_t largest;  /* The code of the largest finite value. */
    uint32_t overflow; /* The code for anything larger. */
    uint32_t nan;      /* Equal to `sign` in the types that use negative zero's code for NaN. */
} layout;

static const layout layouts[LW_DTYPE_COUNT] = {
    [LW_FLOAT4_E2M1] = {1, 1, 0x8, 0x7, 0x7, 0x8},
    [LW_FLOAT8_E4M3FN] = {3, 7, 0x80, 0x7e, 0x7f, 0x7f},
    [LW_FLOAT8_E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0x80, 0x80},
    [LW_FLOAT8_E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    [LW_FLOAT8_E5M2FNUZ] = {2, 16, 0x80, 0x7f, 0x80, 0x80},
    [LW_FLOAT16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
    [LW_BFLOAT16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
};

enum {
    DOUBLE_BIAS = 1023,
    DOUBLE_MANTISSA_BITS = 52,
    E8M0_BIAS = 127,
    E8M0_NAN = 0xff,
};

static inline uint64_t bits_of(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double from_bits(uint64_t bits) {
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double power_of_two(int exponent) {
    return from_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS);
}

static int exponent_of(double magnitude) {
    return (int)(bits_of(magnitude) >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS;
}

static bool has_negative_zero(const layout *type) {
    return type->overflow != type->sign;
}

double lw_minifloat_decode(lw_dtype dtype, uint32_t code) {
    if (dtype == LW_FLOAT8_E8M0) {
        return code == E8M0_NAN ? NAN : power_of_two((int)code - E8M0_BIAS);
    }
    const layout *type = &layouts[dtype];
    uint32_t magnitude = code & (type->sign - 1);
    double sign = (code & type->sign) != 0 ? -1 : 1;
    if (code == type->sign && !has_negative_zero(type)) {
        return NAN;
    }
    if (magnitude > type->largest) {
        return magnitude == type->overflow && magnitude != type->nan ? sign * INFINITY : NAN;
    }
    /* Subnormals share the exponent of the smallest normal values, without their leading 1. */
    uint32_t field = magnitude >> type->mantissa_bits;
    uint32_t binade = field > 0 ? field - 1 : 0;
    uint32_t steps = magnitude - (binade << type->mantissa_bits);
    return sign * steps * power_of_two((int)binade + 1 - type->bias - type->mantissa_bits);
}

static uint32_t encode_e8m0(double value) {
    if (!(value > 0 && value < 0x1.8p127)) {
        return E8M0_NAN;
    }
    int exponent = exponent_of(fmax(value, 0x1p-127));
    return (uint32_t)(exponent + E8M0_BIAS) + (value >= 1.5 * power_of_two(exponent));
}

uint32_t lw_minifloat_encode(lw_dtype dtype, double value) {
    if (dtype == LW_FLOAT8_E8M0) {
        return encode_e8m0(value);
    }
    const layout *type = &layouts[dtype];
    if (isnan(value)) {
        return type->nan;
    }
    uint32_t sign = signbit(value) ? type->sign : 0;
    double magnitude = fabs(value);
    if (magnitude > 0x1p128) {
        return sign | type->overflow;
    }
    int lowest = 1 - type->bias;
    int exponent = exponent_of(magnitude) > lowest ? exponent_of(magnitude) : lowest;
    /* A mantissa that rounds up to the next power of two carries into the exponent by itself. */
    uint32_t steps = (uint32_t)rint(magnitude * power_of_two(type->mantissa_bits - exponent));
    uint32_t code = ((uint32_t)(exponent - lowest) << type->mantissa_bits) + steps;
    if (code > type->largest) {
        return sign | type->overflow;
    }
    return code == 0 && !has_negative_zero(type) ? 0 : sign | code;
}

/* The next two have no branches, so that the compiler can vectorise them. */

LW_VECTORISED
void lw_halves_decode(lw_dtype dtype, const uint8_t *restrict bytes, size_t count,
                      double *restrict values) {
    const layout type = layouts[dtype];
    const double least_normal = power_of_two(1 - type.bias);
    const int shift = DOUBLE_MANTISSA_BITS - type.mantissa_bits;
    for (size_t i = 0; i < count; i++) {
        uint16_t code = 0;
        memcpy(&code, bytes + i * sizeof code, sizeof code);
        int64_t magnitude = code & (type.sign - 1);
        uint64_t fields = (uint64_t)magnitude << shift;
        double normal = from_bits(fields + bits_of(least_normal / 2));
        double subnormal = from_bits(fields + bits_of(least_normal)) - least_normal;
        uint64_t is_subnormal = 0 - (uint64_t)(normal < least_normal);
        uint64_t bits = (bits_of(subnormal) & is_subnormal) | (bits_of(normal) & ~is_subnormal);
        bits |= magnitude > type.largest ? bits_of(INFINITY) : 0;
        values[i] = from_bits(bits | (uint64_t)(code & type.sign) << 48);
    }
}

LW_VECTORISED
void lw_halves_encode(lw_dtype dtype, uint8_t *restrict bytes, size_t count,
                      const double *restrict values) {
    const layout type = layouts[dtype];
    const int64_t least_normal = (int64_t)bits_of(power_of_two(1 - type.bias));
    const int64_t too_large = (int64_t)bits_of(power_of_two(type.bias + 1));
    const int shift = DOUBLE_MANTISSA_BITS - type.mantissa_bits;
    for (size_t i = 0; i < count; i++) {
        int64_t given = (int64_t)bits_of(fabs(values[i]));
        int64_t magnitude = given < too_large ? given : too_large;
        uint64_t binade = (uint64_t)(magnitude > least_normal ? magnitude : least_normal);
        binade &= bits_of(INFINITY);
        /* Adding a number whose last place is one step of the binade rounds to whole steps. */
        uint64_t large = binade + ((uint64_t)shift << DOUBLE_MANTISSA_BITS);
        uint64_t steps = bits_of(from_bits((uint64_t)magnitude) + from_bits(large)) - large;
        uint64_t code = ((binade - (uint64_t)least_normal) >> shift) + steps;
        code |= (bits_of(values[i]) >> 48) & type.sign;
        uint64_t is_nan = 0 - (uint64_t)(given > (int64_t)bits_of(INFINITY));
        uint16_t half = (uint16_t)((type.nan & is_nan) | (code & ~is_nan));
        memcpy(bytes + i * sizeof half, &half, sizeof half);
    }
}
