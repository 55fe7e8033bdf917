/* Each sort of claim holds when it is true, and is worded when it is not. */
#include "../support/support.h"

#include <layerwalk/check.h>

static const int8_t codes[] = {1, -2, 3, 4, 5, -6};
static lw_network *network;

/* x -> "product" (dense, with int8 weights) -> y -> an unnamed reshape to a shape from outside. */
static void build(void) {
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(LW_DIM_UNKNOWN, 2));
    add_input(builder, "sizes", LW_INT64, LW_SHAPE(1));
    lw_tensor_spec weights = {
        .name = "w",
        .dtype = LW_INT8,
        .shape = LW_SHAPE(2, 3),
        .quantisation = {LW_FLOATS(0.1F, 0.5, 2), LW_INTS(0, 0, 1), 1},
        .data = codes,
    };
    ASSERT_OK(lw_builder_add_constant(builder, &weights, &error));
    add_layer(builder, "product", lw_descriptor_default(LW_KIND_DENSE), LW_NAMES("x", "w"),
              LW_NAMES("y"));
    lw_layer_spec reshape = {
        .source_op = "Reshape",
        .descriptor = lw_descriptor_default(LW_KIND_RESHAPE),
        .inputs = LW_NAMES("y"),
        .outputs = LW_NAMES("z"),
        .field_inputs = &(lw_field_input){"shape", "sizes"},
        .field_input_count = 1,
    };
    ASSERT_OK(lw_builder_add_layer(builder, &reshape, &error));
    network = finish(builder, "z");
}

static void release(void) {
    lw_network_free(network);
}

static void assert_report(const char *name, lw_claims claims, const char *expected) {
    lw_text report = {0};
    ck_assert(!lw_layer_holds(network, name, claims, &report));
    ck_assert_str_eq(lw_text_string(&report), expected);
    lw_text_free(&report);
}

#define ASSERT_WRONG(claim, message)                                                               \
    assert_report("product", LW_CLAIMS(claim), "product (dense): " message)

START_TEST(true_claims_hold) {
    lw_array array = {LW_INT8, LW_SHAPE(2, 3), (void *)codes};
    lw_ck_assert_layer(
        network, "product", LW_OF_KIND(dense), LW_DENSE(.transpose_weights = false, .alpha = 1),
        LW_NAMED("product"), LW_ID(0), LW_SAME_AS(lw_network_layer(network, 0)), LW_INPUT_COUNT(2),
        LW_INPUT(0, .from = NULL, .shape = LW_SHAPE(LW_DIM_UNKNOWN, 2), .constant = false),
        LW_INPUT(1, .quantised = true, .scales = LW_FLOATS(0.1, 0.5, 2), .axis = 1,
                 .zero_points = LW_INTS(0, 0, 1), .array = &array),
        LW_INPUT(1, .values = LW_FLOATS(1, -2, 3, 4, 5, -6.5), .tolerance = 0.5),
        LW_INPUT(2, .name = NULL), LW_OUTPUT(0, .to = "z", .shape = LW_SHAPE(LW_DIM_ANY, 3)));
    lw_ck_assert_layer(network, "z", LW_UNNAMED, LW_SOURCE_OP("Reshape"), LW_AT_RUN_TIME(shape),
                       LW_INPUT(0, .from = "product"), LW_OUTPUT(0, .to = NULL));
}
END_TEST

START_TEST(false_claims_of_the_layer_are_worded) {
    ASSERT_WRONG(LW_DENSE(.alpha = 0), "alpha is 1, expected 0");
    ASSERT_WRONG(LW_CONV(.groups = 1), "kind is dense, expected conv");
    ASSERT_WRONG(LW_UNNAMED, "name is \"product\", expected absent");
    ASSERT_WRONG(LW_ID(1), "id is 0, expected 1");
    ASSERT_WRONG(LW_SAME_AS(lw_network_layer(network, 1)),
                 "identity is layer 0, expected layer 1, \"z\"");
    ASSERT_WRONG(LW_SOURCE_OP("Gemm"), "source operator is \"\", expected \"Gemm\"");
    ASSERT_WRONG(LW_AT_RUN_TIME(alpha), "alpha is 1, expected runtime");
    ASSERT_WRONG(LW_INPUT_COUNT(3), "input count is 2, expected 3");
    ASSERT_WRONG(LW_OUTPUT_COUNT(0), "output count is 1, expected 0");
    assert_report("z", LW_CLAIMS(LW_NAMED("z"), LW_RESHAPE(.shape = {0})),
                  "z (reshape): name is absent, expected \"z\"\n"
                  "z (reshape): shape is runtime, expected []");
    assert_report("products", LW_CLAIMS(LW_ID(0)),
                  "products: layer is absent, expected present; did you mean \"product\"?");
}
END_TEST

START_TEST(false_claims_of_tensors_are_worded) {
    lw_array flat = {LW_INT8, LW_SHAPE(6), (void *)codes};
    ASSERT_WRONG(LW_INPUT(0, .name = NULL), "input 0 name is \"x\", expected absent");
    ASSERT_WRONG(LW_INPUT(2, .dtype = LW_INT32), "input 2 is absent, expected present");
    ASSERT_WRONG(LW_INPUT(0, .from = "z"), "input 0 from is absent, expected \"z\"");
    ASSERT_WRONG(LW_OUTPUT(0, .to = NULL), "output 0 to is \"z\", expected absent");
    ASSERT_WRONG(LW_INPUT(1, .dtype = LW_UINT8), "input 1 dtype is int8, expected uint8");
    ASSERT_WRONG(LW_INPUT(0, .shape = LW_SHAPE(1, 2)), "input 0 shape is [?, 2], expected [1, 2]");
    ASSERT_WRONG(LW_INPUT(1, .constant = false), "input 1 constant is true, expected false");
    ASSERT_WRONG(LW_INPUT(1, .quantised = false), "input 1 quantised is true, expected false");
    ASSERT_WRONG(LW_INPUT(1, .scales = LW_FLOATS(0.1)), "input 1 scales count is 3, expected 1");
    ASSERT_WRONG(LW_INPUT(1, .zero_points = LW_INTS(0, 0, 0)),
                 "input 1 zero_points[2] is 1, expected 0");
    ASSERT_WRONG(LW_INPUT(1, .axis = 0), "input 1 axis is 1, expected 0");
    ASSERT_WRONG(LW_INPUT(0, .axis = 0), "input 0 axis is absent, expected present");
    ASSERT_WRONG(LW_INPUT(0, .values = LW_FLOATS(0)), "input 0 values is absent, expected present");
    ASSERT_WRONG(LW_INPUT(1, .values = LW_FLOATS(1, 2, 3, 4, 5, 6), .tolerance = 1),
                 "input 1 values[1], the first of 2 that differ, is -2, expected 2");
    ASSERT_WRONG(LW_INPUT(1, .array = &flat), "input 1 shape is [2, 3], expected [6]");
}
END_TEST

#define WRONG_FIELDS .alpha = 0, .beta = 2

START_TEST(the_stated_members_are_found_however_they_are_written) {
    assert_report("product", LW_CLAIMS(LW_DENSE(WRONG_FIELDS)),
                  "product (dense): alpha is 1, expected 0\n"
                  "product (dense): beta is 1, expected 2");
    ASSERT_WRONG(LW_INPUT(0, .name = &"\"(, .to = x"[10], .shape.rank = '(' - ')' + 1),
                 "input 0 shape is [?, 2], expected []");
    assert_report("product", LW_CLAIMS(LW_DENSE(.alpha = 1, 2)),
                  "\"2\" names no member; write each as .member = value");
    assert_report("product", (lw_claims){0}, "nothing is claimed of \"product\"");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, build, release);
    tcase_add_test(tests, true_claims_hold);
    tcase_add_test(tests, false_claims_of_the_layer_are_worded);
    tcase_add_test(tests, false_claims_of_tensors_are_worded);
    tcase_add_test(tests, the_stated_members_are_found_however_they_are_written);
}
