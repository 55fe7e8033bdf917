/* Asserting descriptors with a visitor, and proof that every field's assertion can fail. */
#include "../support/support.h"

#include "../../visitors/check/findings.h"
#include "../../visitors/check/spelling.h"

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
                  "steam: layer is absent, expected present\n");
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

/* False for a choice of only one word, which cannot differ. */
static bool alter(lw_descriptor *descriptor, const lw_field *field) {
    static const int64_t zero = 0;
    static const double tenth = 0.1F;
    static const lw_attribute attribute = {"mode", "fast"};
    lw_field_value value = lw_field_get(descriptor, field);
    value.integer = value.integer == 0;
    value.real = value.real == tenth ? 0 : tenth;
    value.ints = (lw_ints){&zero, 1};
    value.floats = (lw_floats){&tenth, 1};
    value.text = " a\\x41\n";
    value.attributes = (lw_attributes){&attribute, 1};
    lw_field_set(descriptor, field, value);
    return field->type != LW_FIELD_CHOICE || field->words[1] != NULL;
}

/* The descriptor with one field replaced by what a specification would read back for it. */
static void assert_spelling_reads_back(const lw_descriptor *descriptor, const lw_field *field) {
    lw_text spelt = {0};
    lw_list elements = {0};
    lw_descriptor read_back = lw_descriptor_default(descriptor->kind);
    lw_spell_field(&spelt, descriptor, field);
    ASSERT_OK(lw_read_field(spelt.data, &read_back, field, &elements, &error));
    ck_assert_msg(lw_descriptor_equal(descriptor, &read_back), "%s", field->name);
    lw_list_free(&elements);
    lw_text_free(&spelt);
}

/* Goes to the comparison that the visitor and the XML check share, since the builder would refuse
 * most of these descriptors. */
START_TEST(altering_any_one_field_is_named) {
    const lw_descriptor usual = lw_descriptor_default((lw_kind)_i);
    const lw_kind_info *kind = lw_kind_describe(usual.kind);
    for (size_t i = 0; i < kind->field_count; i++) {
        const lw_field *field = &kind->fields[i];
        /* A specification's <layer> has attributes of its own by these names. */
        ck_assert_str_ne(field->name, "name");
        ck_assert_str_ne(field->name, "kind");
        lw_descriptor altered = usual;
        if (!alter(&altered, field)) {
            continue;
        }
        lw_findings findings = {0};
        lw_judge judge = {.findings = &findings};
        lw_judge_subject(&judge, "layer", NULL);
        lw_judge_descriptor(&judge, &altered, ~(UINT32_C(1) << i), &usual);
        ck_assert_uint_eq(lw_findings_count(&findings), 0);
        lw_judge_descriptor(&judge, &altered, UINT32_MAX, &usual);
        ASSERT_OK(lw_judge_finish(&judge, &error));
        ck_assert_uint_eq(lw_findings_count(&findings), 1);
        const lw_mismatch *mismatch = lw_findings_mismatch(&findings, 0);
        ck_assert_str_eq(mismatch->field, field->name);
        ck_assert_str_ne(mismatch->expected, mismatch->actual);
        lw_findings_free(&findings);
        if (field->type != LW_FIELD_ATTRIBUTES) {
            assert_spelling_reads_back(&altered, field);
        }
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_built_layer_meets_its_expectation);
    tcase_add_test(tests, every_wrong_field_is_reported_and_zero_can_be_stated);
    tcase_add_test(tests, an_absent_layer_and_another_kind_are_mismatches);
    tcase_add_test(tests, an_expectation_that_cannot_be_compared_is_an_error);
    tcase_add_loop_test(tests, altering_any_one_field_is_named, 0, LW_KIND_COUNT);
}
