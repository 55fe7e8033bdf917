/* Element types and arrays. Expected values follow from each type's definition. */
#include "../support/support.h"

#include <math.h>

static const lw_dtype small_floats[] = {
    LW_FLOAT4_E2M1,     LW_FLOAT8_E4M3FN, LW_FLOAT8_E4M3FNUZ, LW_FLOAT8_E5M2,
    LW_FLOAT8_E5M2FNUZ, LW_FLOAT8_E8M0,   LW_FLOAT16,         LW_BFLOAT16,
};

START_TEST(every_small_float_survives_a_round_trip) {
    const lw_dtype_info *type = lw_dtype_describe(small_floats[_i]);
    double highest = 0;
    double smallest = INFINITY;
    for (uint32_t code = 0; code < UINT32_C(1) << type->bits; code++) {
        uint32_t again = 0;
        double value = lw_array_get(&(lw_array){small_floats[_i], {0}, &code}, 0);
        lw_array_set(&(lw_array){small_floats[_i], {0}, &again}, 0, value);
        if (!isnan(value) && again != code) {
            ck_abort_msg("%s: %#x became %#x", type->name, code, again);
        }
        highest = isfinite(value) ? fmax(highest, value) : highest;
        smallest = value > 0 ? fmin(smallest, value) : smallest;
    }
    ck_assert_double_eq(highest, type->highest);
    ck_assert_double_eq(smallest, type->smallest);
}
END_TEST

START_TEST(float16_rounds_to_nearest_even) {
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, 2049), 2048);
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, 2051), 2052);
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, 2049.0000001), 2050);
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, 65519.9), 65504);
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, -65520), -INFINITY);
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, 0x1p-25), 0);
    ck_assert_double_eq(lw_dtype_round(LW_FLOAT16, 0x1.8p-24), 0x1p-23);
    ck_assert_double_eq(lw_dtype_round(LW_BFLOAT16, 257), 256);
    ck_assert_double_nan(lw_dtype_round(LW_FLOAT8_E4M3FN, 480));
}
END_TEST

START_TEST(packed_elements_start_in_the_low_bits) {
    uint8_t bytes[2] = {0x8f, 0x07};
    lw_array array = {LW_INT4, LW_SHAPE(3), bytes};
    ck_assert_uint_eq(lw_array_bytes(&array), 2);
    ck_assert_int_eq(lw_array_get_int(&array, 0), -1);
    ck_assert_int_eq(lw_array_get_int(&array, 1), -8);
    lw_array_set_int(&array, 0, 3);
    ck_assert_uint_eq(bytes[0], 0x83);
}
END_TEST

START_TEST(integers_convert_without_passing_through_double) {
    int64_t big = (INT64_C(1) << 60) + 1;
    lw_array converted;
    ASSERT_OK(lw_array_convert(&(lw_array){LW_INT64, {0}, &big}, LW_UINT64, &converted, &error));
    ck_assert_int_eq(lw_array_get_int(&converted, 0), big);
    lw_array_free(&converted);
}
END_TEST

START_TEST(a_huge_array_is_refused) {
    lw_array array = {LW_FLOAT32, LW_SHAPE(1 << 24, 1 << 24), NULL};
    ASSERT_FAILS(lw_array_allocate(&array, &error), "of memory that this process may use");
    array.shape = LW_SHAPE(INT64_MAX, 2);
    ASSERT_FAILS(lw_array_allocate(&array, &error), "too large");
}
END_TEST

START_TEST(numbers_are_short_and_names_are_printable) {
    lw_text text = {0};
    lw_text_floats(&text, LW_FLOATS(1e-5F, 0.1, 100, -INFINITY, 1.0 / 3));
    lw_text_printable(&text, " \xc3\xa9\x1b[m\xff\xe2\x80\xa8");
    ck_assert_str_eq(lw_text_string(&text), "[1e-05, 0.1, 100, -inf, 0.3333333333333333]"
                                            " \xc3\xa9\\x1b[m\\xff\\xe2\\x80\\xa8");
    lw_text_free(&text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, every_small_float_survives_a_round_trip, 0, LW_COUNT(small_floats));
    tcase_add_test(tests, float16_rounds_to_nearest_even);
    tcase_add_test(tests, packed_elements_start_in_the_low_bits);
    tcase_add_test(tests, integers_convert_without_passing_through_double);
    tcase_add_test(tests, a_huge_array_is_refused);
    tcase_add_test(tests, numbers_are_short_and_names_are_printable);
}
