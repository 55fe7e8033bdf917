/* Asserting descriptors with a visitor. */
#include "../support/support.h"

#include <layerwalk/expect.h>

static lw_descriptor stem_descriptor(void) {
    lw_descriptor stem = lw_descriptor_default(LW_KIND_CONV);
    static const int64_t twos[] = {2, 2};
    stem.as.conv.strides = (lw_ints){twos, 2};
    return stem;
}

static lw_network *small_network(void) {
    static const float weights[4 * 3 * 3 * 3];
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(1, 3, 9, 9));
    add_constant(builder, "w", LW_FLOAT32, LW_SHAPE(4, 3, 3, 3), weights);
    add_layer(builder, "stem", stem_descriptor(), LW_NAMES("x", "w"), LW_NAMES("y"));
    add_layer(builder, "last", lw_descriptor_default(LW_KIND_COPY), LW_NAMES("y"), LW_NAMES("z"));
    return finish(builder, "z");
}

/* Walks the small network, and asserts its mismatches, a line each. */
static void assert_report(lw_expected_layer expected, const char *report) {
    lw_network *network = small_network();
    lw_expectations expectations = {.layers = &expected, .count = 1};
    ASSERT_OK(lw_walk(network, lw_expect_visitor(), &expectations, &error));
    lw_network_free(network);
    lw_text text = {0};
    for (size_t i = 0; i < lw_findings_count(&expectations.findings); i++) {
        lw_text_mismatch(&text, lw_findings_mismatch(&expectations.findings, i));
        lw_text_append(&text, "\n");
    }
    ck_assert_str_eq(lw_text_string(&text), report);
    ck_assert_uint_gt(expectations.findings.compared, 0);
    lw_text_free(&text);
    lw_findings_free(&expectations.findings);
}

START_TEST(a_built_layer_meets_its_expectation) {
    lw_descriptor stem = {
        .kind = LW_KIND_CONV,
        .as.conv = {.kernel = LW_INTS(3, 3), .strides = LW_INTS(2, 2), .groups = 1},
    };
    assert_report((lw_expected_layer){"stem", stem, "kernel strides groups"}, "");
}
END_TEST

START_TEST(every_wrong_field_is_reported_and_zero_can_be_stated) {
    lw_descriptor stem = {.kind = LW_KIND_CONV, .as.conv = {.strides = LW_INTS(1, 1)}};
    assert_report((lw_expected_layer){"stem", stem, "strides groups"},
                  "stem (conv): strides is [2, 2], expected [1, 1]\n"
                  "stem (conv): groups is 1, expected 0\n");
}
END_TEST

START_TEST(an_absent_layer_and_another_kind_are_mismatches) {
    assert_report((lw_expected_layer){"steam", stem_descriptor(), ""},
                  "steam: layer is absent, expected present; did you mean \"stem\"?\n");
    assert_report((lw_expected_layer){"last", stem_descriptor(), NULL},
                  "last (copy): kind is copy, expected conv\n");
}
END_TEST

START_TEST(an_expectation_that_cannot_be_compared_is_an_error) {
    lw_network *network = small_network();
    lw_expected_layer expected = {"stem", stem_descriptor(), "stride"};
    lw_expectations expectations = {.layers = &expected, .count = 1};
    ASSERT_FAILS(lw_walk(network, lw_expect_visitor(), &expectations, &error),
                 "conv has no field \"stride\"");
    expectations.count = 0;
    ASSERT_FAILS(lw_walk(network, lw_expect_visitor(), &expectations, &error), "no expectations");
    lw_findings_free(&expectations.findings);
    lw_network_free(network);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_built_layer_meets_its_expectation);
    tcase_add_test(tests, every_wrong_field_is_reported_and_zero_can_be_stated);
    tcase_add_test(tests, an_absent_layer_and_another_kind_are_mismatches);
    tcase_add_test(tests, an_expectation_that_cannot_be_compared_is_an_error);
}
