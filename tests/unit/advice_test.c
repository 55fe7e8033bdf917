/* lw_advise(), on a network whose errors follow from arithmetic. */
#include "../support/support.h"

#include <layerwalk/advice.h>

#include <math.h>

/* Float16 rounds 1 + 2^-12 to 1, and 2 is exact. So y = 2 * gain * x loses by its gain alone. */
static lw_network *make_network(float gain) {
    lw_builder *builder = new_builder();
    lw_descriptor multiply = lw_descriptor_default(LW_KIND_ARITHMETIC);
    multiply.as.arithmetic.operation = LW_ARITHMETIC_MULTIPLY;
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(2));
    add_constant(builder, "two", LW_FLOAT32, LW_SHAPE(1), &(float){2});
    add_constant(builder, "gain", LW_FLOAT32, LW_SHAPE(1), &gain);
    add_layer(builder, "exact", multiply, LW_NAMES("x", "two"), LW_NAMES("t"));
    add_layer(builder, "lossy", multiply, LW_NAMES("t", "gain"), LW_NAMES("y"));
    return finish(builder, "y");
}

static lw_status give_sample(void *self, size_t index, lw_array *inputs, lw_error *error) {
    (void)index;
    (void)error;
    inputs[0] = (lw_array){LW_FLOAT32, LW_SHAPE(2), self};
    return LW_OK;
}

static void note_progress(void *last, double done) {
    ck_assert_double_ge(done, *(double *)last);
    *(double *)last = done;
}

START_TEST(the_layer_that_loses_digits_is_kept) {
    lw_network *network = make_network(1 + 0x1p-12F);
    float x[] = {1, -4};
    double done = 0;
    lw_feed feed = {3, give_sample, .self = x};
    lw_advice_options options = {network, .precision = LW_FLOAT16, .feed = &feed,
                                 .progress = {note_progress, &done}};
    lw_advice *advice = NULL;
    ASSERT_OK(lw_advise(&options, &advice, &error));
    ck_assert_double_eq_tol(advice->error_before, 1 / (0x1p12 + 1), 1e-9);
    ck_assert_double_eq(advice->error_after, 0);
    ck_assert_uint_eq(advice->keep_float_count, 1);
    ck_assert_str_eq(lw_layer_name(advice->keep_float[0]), "lossy");
    ck_assert_ptr_eq(advice->ranking[0].layer, advice->keep_float[0]);
    ck_assert_double_eq(advice->ranking[1].weights + advice->ranking[1].activations, 0);
    ck_assert_double_eq(done, 1);
    lw_advice_free(advice);
    lw_network_free(network);
}
END_TEST

START_TEST(both_ends_of_a_tensor_that_overflows_are_kept) {
    lw_network *network = make_network(0.25F);
    float x[] = {1, 40000};
    lw_feed feed = {1, give_sample, .self = x};
    lw_advice_options options = {network, .precision = LW_FLOAT16, .feed = &feed, .keep = 1};
    lw_advice *advice = NULL;
    ASSERT_OK(lw_advise(&options, &advice, &error));
    ck_assert(isinf(advice->error_before));
    ck_assert_double_eq(advice->error_after, 0);
    ck_assert_uint_eq(advice->overflowing_count, 2);
    lw_advice_free(advice);
    options.precision = LW_DTYPE_UNKNOWN;
    ASSERT_FAILS(lw_advise(&options, &advice, &error), "a quantised model or a precision");
    ck_assert_ptr_null(advice);
    lw_network_free(network);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_layer_that_loses_digits_is_kept);
    tcase_add_test(tests, both_ends_of_a_tensor_that_overflows_are_kept);
}
